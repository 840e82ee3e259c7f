"""Audio formats and features by name, and what a user may say about a recording."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seldcli.microphones import Microphones

AMBISONIC_FORMATS = ("foa", "n3d", "fuma", "aformat")  # the reader turns them all into `foa`, ACN/SN3D
FORMATS = (*AMBISONIC_FORMATS, "mic", "stereo")
# Only ffmpeg reads these. They count as audio, so that they are refused by name and not passed over.
FOREIGN_SUFFIXES = (
    *(".m4a", ".m4b", ".mp4", ".m4v", ".mov", ".3gp", ".aac", ".ac3", ".eac3", ".amr"),
    *(".mka", ".mkv", ".webm", ".avi", ".mts", ".wma", ".wv", ".ape", ".360", ".insv"),
)
AUDIO_SUFFIXES = (
    *(".wav", ".bwf", ".rf64", ".w64", ".amb", ".flac", ".ogg", ".oga", ".opus"),
    *(".aif", ".aiff", ".aifc", ".caf", ".au", ".mp3"),
    *FOREIGN_SUFFIXES,
)
MAX_CHANNELS = 64
INPUT_SUFFIXES = (*AUDIO_SUFFIXES, ".npy")
PRESET_NAMES = (
    *("dcase", "mazzon", "wang", "salsa-lite", "stereo", "encoded", "gcc", "steered"),
    *("dcase-2019", "dcase-2020"),
)
# What follows an array's level maps. `encoded` and `steered` are `intensity` after turning MIC into FOA: by
# linear filters, or as any array is. `direction` is intensity of length one. `phase` is SALSA-Lite's path
# differences, and `angle` each channel's own phase.
CUE_NAMES = ("intensity", "encoded", "steered", "direction", "gcc", "phase", "angle", "none")

# Mazzon's patterns: `m` mirrors left and right, then azimuth turns by the number; `z` negates elevation.
PATTERNS = tuple(f"r{turn}{flips}" for flips in ("", "m", "z", "mz") for turn in (0, 90, 180, 270))


# Encodings of raw samples, by the names of `arecord -f`.
RAW_ENCODINGS = {
    "S16_LE": "PCM_16",
    "S24_3LE": "PCM_24",
    "S24_LE": "PCM_24_IN_32",
    "S32_LE": "PCM_32",
    "U8": "PCM_U8",
    "FLOAT_LE": "FLOAT",
    "FLOAT64_LE": "DOUBLE",
}
MOST_WITNESSES = 12  # files of a folder whose sound is pooled, where one alone leaves its format in doubt


@dataclass(frozen=True)
class RawPcm:
    """What the header would say of a stream that has none."""

    rate: int
    channels: int
    encoding: str = "S16_LE"  # one of RAW_ENCODINGS


@dataclass(frozen=True)
class AudioOptions:
    """What the user says about audio files; None leaves it to the file or the default."""

    format: str | None = None
    channels: tuple[int, ...] | None = None  # counted from 0
    orientation: tuple[float, float, float] | None = None  # the recorder's yaw, pitch and roll in degrees
    array: "Microphones | None" = None  # in place of a format
    pcm: RawPcm | None = None
    # A few of the run's files in each folder, from `among`. They can refuse a file, but change no output.
    witnesses: Mapping[str, tuple[str, ...]] | None = field(default=None, compare=False, repr=False)

    def among(self, paths: Iterable[str | os.PathLike[str]]) -> "AudioOptions":
        """The same options for the files of one run, which then share their evidence of a wrong format.

        Nothing is read now. Files are grouped by folder; those alone in theirs form one group, under "".
        """
        folders: dict[str, list[str]] = {}
        for path in map(Path, paths):
            if path.suffix.lower() in AUDIO_SUFFIXES:
                folders.setdefault(str(path.parent), []).append(str(path))
        groups = {folder: files for folder, files in folders.items() if len(files) > 1}
        groups[""] = [files[0] for files in folders.values() if len(files) == 1]
        return replace(self, witnesses={name: _spread(files) for name, files in groups.items()})

    def to_json(self) -> dict[str, Any]:
        """All that an output depends on."""
        settings: dict[str, Any] = {
            "format": self.format,
            "channels": self.channels,
            "orientation": self.orientation,
        }
        if self.array:
            settings["array"] = self.array.to_json()
        if self.pcm:
            settings["pcm"] = vars(self.pcm)
        return settings


def _spread(files: list[str]) -> tuple[str, ...]:
    step = max(math.ceil(len(files) / MOST_WITNESSES), 1)
    return tuple(sorted(files)[::step])
