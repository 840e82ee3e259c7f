"""The settings of each kind of features, and which maps they give."""

from dataclasses import dataclass, fields
from typing import Any, Literal

from seldcli.errors import SeldError
from seldcli.microphones import STEREO, Array, as_array
from seldcli.spec.common import LABEL_RATE

# What follows an array's level maps. `encoded` is `intensity` after turning MIC into FOA.
Cue = Literal["intensity", "encoded", "gcc", "phase", "none"]


@dataclass(frozen=True)
class Group:
    """The maps that come from one array: a level in dB per channel, then the spatial cue."""

    array: Array
    cue: Cue
    levels: slice
    cues: slice


def _cue_maps(cue: Cue, channels: int) -> int:
    pairs = channels * (channels - 1) // 2
    return {"intensity": 3, "encoded": 3, "gcc": pairs, "phase": channels - 1, "none": 0}[cue]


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
        arrays = tuple(map(as_array, record["arrays"]))
        return cls(**{**record, "arrays": arrays, "cues": tuple(record["cues"])})

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "arrays": [array.to_json() for array in self.arrays]}

    @property
    def groups(self) -> list[Group]:
        groups, start = [], 0
        for array, cue in zip(self.arrays, self.cues, strict=True):
            middle = start + array.channels
            stop = middle + _cue_maps(cue, array.channels)
            groups.append(Group(array, cue, slice(start, middle), slice(middle, stop)))
            start = stop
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
            return "+".join(map(str, value)) if isinstance(value, tuple) else str(value)

        pairs = ((each.name, getattr(self, each.name), getattr(wanted, each.name)) for each in fields(self))
        unequal = [
            f"{name} is {show(ours)}, not {show(theirs)}" for name, ours, theirs in pairs if ours != theirs
        ]
        return "; ".join(unequal[:3])


_OFFICIAL_CUES: dict[str, Cue] = {"foa": "intensity", "mic": "gcc", "stereo": "none"}
_STEREO: dict[str, Any] = {"offset": 0.0, "closing_frame": True}
_MAZZON: dict[str, Any] = {
    **{"rate": 32_000, "hop": 320, "cue_fft": 2048, "window_length": 1024, "padding": "reflect"},
    **{"offset": 0.0, "bins": 96, "lowest_hz": 50.0, "floor_db": None},
}

# Each preset's cue for the arrays that it accepts, by their `format`, and its settings.
PRESETS: dict[str, tuple[dict[str, Cue], dict[str, Any]]] = {
    "dcase": (_OFFICIAL_CUES, {}),
    "mazzon": ({"foa": "gcc", "mic": "gcc", "array": "gcc"}, _MAZZON),
    "wang": (
        {"foa": "intensity", "mic": "gcc", "array": "gcc"},
        {"window": "hamming", "window_length": 1024},
    ),
    "salsa-lite": ({"mic": "phase"}, {"scale": "linear", "bins": 382, "floor_db": None}),
    "stereo": ({"stereo": "none"}, _STEREO),
    "encoded": ({"mic": "encoded"}, {}),
    "gcc": ({"mic": "gcc", "array": "gcc"}, {}),
}


def only_array(preset: str | None) -> Array | None:
    """The array that a preset implies, if it accepts just one."""
    arrays = list(PRESETS[preset][0]) if preset else []
    return as_array(arrays[0]) if len(arrays) == 1 else None


def feature_spec(preset: str, *given: Array | str) -> FeatureSpec:
    """A preset's settings for one array, or for FOA and MIC together."""
    arrays = tuple(map(as_array, given))
    if preset == "dcase" and arrays == (STEREO,):
        preset = "stereo"  # which is the official baseline's for stereo
    cues, settings = PRESETS[preset]
    if not cues.keys() >= {array.format for array in arrays}:
        raise SeldError(f"preset {preset} is for {' or '.join(cues)} audio, not {'+'.join(map(str, arrays))}")
    return FeatureSpec(preset, arrays, tuple(cues[array.format] for array in arrays), **settings)
