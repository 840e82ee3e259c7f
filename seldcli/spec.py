"""Names, limits and settings that commands and the library share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

STREAM = Path("-")  # standard input or output
LABEL_RATE = 10  # frames a second of labels and of every network's output
MAX_CLASSES = 1000
MAX_HOURS = 24  # of one recording or label file

# The reader turns every format into one of three arrays; `foa` is ACN/SN3D.
Array = Literal["foa", "mic", "stereo"]
CHANNELS: dict[Array, int] = {"foa": 4, "mic": 4, "stereo": 2}
FORMATS: dict[str, Array] = {
    "foa": "foa",
    "n3d": "foa",
    "fuma": "foa",
    "aformat": "foa",
    "mic": "mic",
    "stereo": "stereo",
}
AUDIO_SUFFIXES = (
    *(".wav", ".bwf", ".rf64", ".w64", ".amb", ".flac", ".ogg", ".oga", ".opus"),
    *(".aif", ".aiff", ".aifc", ".caf", ".au", ".mp3"),
)

# Mazzon's patterns: `m` mirrors left and right, then azimuth turns by the number; `z` negates elevation.
PATTERNS = tuple(f"r{turn}{flips}" for flips in ("", "m", "z", "mz") for turn in (0, 90, 180, 270))


@dataclass(frozen=True)
class AudioOptions:
    """What the user says about audio files; None leaves it to the file or the default."""

    format: str | None = None
    channels: tuple[int, ...] | None = None  # counted from 0
    orientation: tuple[float, float, float] | None = None  # the recorder's yaw, pitch and roll in degrees
