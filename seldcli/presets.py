"""The settings of each kind of features, and which maps they give."""

from dataclasses import dataclass, fields
from typing import Any, Literal

from seldcli.errors import SeldError
from seldcli.spec import CHANNELS, LABEL_RATE, Array

# What follows an array's level maps. `encoded` is `intensity` after turning MIC into FOA.
Cue = Literal["intensity", "encoded", "gcc", "phase", "none"]
CUE_MAPS: dict[Cue, int] = {"intensity": 3, "encoded": 3, "gcc": 6, "phase": 3, "none": 0}


@dataclass(frozen=True)
class Group:
    """The maps that come from one array: a level in dB per channel, then the spatial cue."""

    array: Array
    cue: Cue
    levels: slice
    cues: slice


@dataclass(frozen=True)
class FeatureSpec:
    """Defaults are those of the official baselines since 2022."""

    preset: str
    arrays: tuple[Array, ...]
    cues: tuple[Cue, ...]
    rate: int = 24_000
    hop: int = 480
    fft: int = 1024
    cue_fft: int = 1024  # if longer, cues come from a second transform with a window of this length
    window: str = "hann"
    window_length: int = 960
    padding: str = "constant"
    closing_frame: bool = False  # one more frame, centred on the end
    offset: float = 1e-8  # added to every sample
    scale: str = "mel"
    bins: int = 64
    lowest_hz: float = 0.0
    floor_db: float | None = 80.0  # below the whole recording's peak

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "FeatureSpec":
        return cls(**{**record, "arrays": tuple(record["arrays"]), "cues": tuple(record["cues"])})

    @property
    def groups(self) -> list[Group]:
        groups, start = [], 0
        for array, cue in zip(self.arrays, self.cues, strict=True):
            middle = start + CHANNELS[array]
            groups.append(Group(array, cue, slice(start, middle), slice(middle, middle + CUE_MAPS[cue])))
            start = middle + CUE_MAPS[cue]
        return groups

    @property
    def maps(self) -> int:
        return self.groups[-1].cues.stop

    @property
    def per_label(self) -> int:
        """Feature frames in one label frame."""
        return self.rate // self.hop // LABEL_RATE

    def label_frames(self, frames: int) -> int:
        return -(-(frames - self.closing_frame) // self.per_label)

    def differences(self, wanted: "FeatureSpec") -> str:
        """Each setting that is not the wanted one, in words; empty if there is none."""

        def show(value: Any) -> str:
            return "+".join(value) if isinstance(value, tuple) else str(value)

        pairs = ((each.name, getattr(self, each.name), getattr(wanted, each.name)) for each in fields(self))
        unequal = [
            f"{name} is {show(ours)}, not {show(theirs)}" for name, ours, theirs in pairs if ours != theirs
        ]
        return "; ".join(unequal[:3])


_OFFICIAL_CUES: dict[Array, Cue] = {"foa": "intensity", "mic": "gcc", "stereo": "none"}
_STEREO: dict[str, Any] = {"offset": 0.0, "closing_frame": True}
_MAZZON: dict[str, Any] = {
    **{"rate": 32_000, "hop": 320, "cue_fft": 2048, "window_length": 1024, "padding": "reflect"},
    **{"offset": 0.0, "bins": 96, "lowest_hz": 50.0, "floor_db": None},
}

# Each preset's cue for the arrays it accepts, and its settings.
PRESETS: dict[str, tuple[dict[Array, Cue], dict[str, Any]]] = {
    "dcase": (_OFFICIAL_CUES, {}),
    "mazzon": ({"foa": "gcc", "mic": "gcc"}, _MAZZON),
    "wang": ({"foa": "intensity", "mic": "gcc"}, {"window": "hamming", "window_length": 1024}),
    "salsa-lite": ({"mic": "phase"}, {"scale": "linear", "bins": 382, "floor_db": None}),
    "stereo": ({"stereo": "none"}, _STEREO),
    "encoded": ({"mic": "encoded"}, {}),
}


def only_array(preset: str | None) -> Array | None:
    """The array that a preset implies, if it accepts just one."""
    arrays = list(PRESETS[preset][0]) if preset else []
    return arrays[0] if len(arrays) == 1 else None


def feature_spec(preset: str, *arrays: Array) -> FeatureSpec:
    """A preset's settings for one array, or for FOA and MIC together."""
    if preset == "dcase" and arrays == ("stereo",):
        preset = "stereo"  # which is the official baseline's for stereo
    cues, settings = PRESETS[preset]
    if not cues.keys() >= set(arrays):
        raise SeldError(f"preset {preset} is for {' or '.join(cues)} audio, not {'+'.join(arrays)}")
    return FeatureSpec(preset, arrays, tuple(cues[array] for array in arrays), **settings)
