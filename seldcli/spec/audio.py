"""Audio formats and features by name, and what a user may say about a recording."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from seldcli.microphones import Microphones

AMBISONIC_FORMATS = ("foa", "n3d", "fuma", "aformat")  # the reader turns them all into `foa`, ACN/SN3D
FORMATS = (*AMBISONIC_FORMATS, "mic", "stereo")
AUDIO_SUFFIXES = (
    *(".wav", ".bwf", ".rf64", ".w64", ".amb", ".flac", ".ogg", ".oga", ".opus"),
    *(".aif", ".aiff", ".aifc", ".caf", ".au", ".mp3"),
)
MAX_CHANNELS = 64
INPUT_SUFFIXES = (*AUDIO_SUFFIXES, ".npy")
PRESET_NAMES = ("dcase", "mazzon", "wang", "salsa-lite", "stereo", "encoded", "gcc")

# Mazzon's patterns: `m` mirrors left and right, then azimuth turns by the number; `z` negates elevation.
PATTERNS = tuple(f"r{turn}{flips}" for flips in ("", "m", "z", "mz") for turn in (0, 90, 180, 270))


@dataclass(frozen=True)
class AudioOptions:
    """What the user says about audio files; None leaves it to the file or the default."""

    format: str | None = None
    channels: tuple[int, ...] | None = None  # counted from 0
    orientation: tuple[float, float, float] | None = None  # the recorder's yaw, pitch and roll in degrees
    array: "Microphones | None" = None  # in place of a format
