"""The settings of each kind of features, and which maps they give."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from math import comb
from typing import Any

import numpy as np

from seldcli import plugins
from seldcli.errors import SeldError
from seldcli.geometry import SOUND_SPEED
from seldcli.microphones import FOA, STEREO, Array, Microphones, as_array
from seldcli.spec.audio import CUE_NAMES
from seldcli.spec.common import LABEL_RATE

Cue = str  # what follows an array's level maps: one of CUE_NAMES, or a plug-in's
INTENSITY_CUES: tuple[Cue, ...] = ("intensity", "encoded", "steered", "direction")
FIRST_BIN = {"linear": 2, "spectrum": 1}  # of the FFT, for each scale that has no mel bands
PHASE_BINS = 85  # those of SALSA-Lite that have a phase; near 2 kHz the array aliases
_FORMATS = ("foa", "mic", "stereo", "array")  # that a preset can accept

MOST_GCC_MICROPHONES = 16  # whose 120 pairs already make 100 MB of features a minute
_MOST_DIFFERENCES = 3  # that a message lists


@dataclass(frozen=True)
class CueKind:
    """A plug-in's own kind of maps."""

    maps: Callable[[int], int]  # how many it gives for so many channels
    # From complex spectra (channels, frames, FFT bins) to (maps, frames, spec.bins), each frame on its own.
    compute: Callable[[np.ndarray, "FeatureSpec"], np.ndarray]
    # From its maps and a signed permutation (new channels, old channels) to the maps of the swapped audio.
    swap: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    by_frequency: bool = True  # whether its last axis is that of the level maps


def _cue_kind(cue: Cue) -> CueKind:
    return plugins.find(plugins.CUE, cue).instance_of(CueKind)


@dataclass(frozen=True)
class Group:
    """The maps that come from one array: a level in dB per channel, then the spatial cue."""

    array: Array
    cue: Cue
    levels: slice
    cues: slice

    @property
    def is_custom(self) -> bool:
        """Whether its cue is a plug-in's."""
        return self.cue not in CUE_NAMES

    @property
    def by_frequency(self) -> bool:
        """Whether the last axis of its cue is frequency. GCC's is lag."""
        return _cue_kind(self.cue).by_frequency if self.is_custom else self.cue != "gcc"


def _cue_maps(cue: Cue, channels: int) -> int:
    if cue in INTENSITY_CUES:
        return 3
    if cue in CUE_NAMES:
        return {"gcc": comb(channels, 2), "phase": channels - 1, "angle": channels, "none": 0}[cue]
    definition = plugins.find(plugins.CUE, cue)
    with definition.running("count its maps"):
        count = _cue_kind(cue).maps(channels)
    if not isinstance(count, int) or count < 1:
        raise definition.error(f"must have a whole number of maps above 0, not {count!r}")
    return count


@dataclass(frozen=True)
class FeatureSpec:
    """How audio becomes (maps, frames, bins). Defaults are those of the official baselines since 2022."""

    preset: str
    arrays: tuple[Array, ...]  # one, or FOA and its MIC twin
    cues: tuple[Cue, ...]  # one for each array
    rate: int = 24_000  # hertz
    hop: int = 480  # samples, as are the next two and `window_length`
    fft: int = 1024
    cue_fft: int = 1024  # if longer, cues come from a second transform with a window of this length
    window: str = "hann"
    window_length: int = 960
    padding: str = "constant"  # of both ends, as a mode of `numpy.pad`
    closing_frame: bool = False  # one more frame, centred on the end
    offset: float = 1e-8  # added to every sample
    scale: str = "mel"  # or one of FIRST_BIN
    bins: int = 64  # bands of a level map, and lags of a GCC map
    lowest_hz: float = 0.0  # of the mel bands
    floor_db: float | None = 80.0  # how far below a peak the levels end; see `features.floor`

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "FeatureSpec":
        """From what `to_json` gave. Raises KeyError, TypeError or ValueError if that was damaged."""
        arrays = tuple(map(as_array, record["arrays"]))
        spec = cls(**{**record, "arrays": arrays, "cues": tuple(record["cues"])})
        spec._check()
        return spec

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
    def level_maps(self) -> list[int]:
        """Which maps are levels in dB."""
        return [row for group in self.groups for row in range(group.levels.start, group.levels.stop)]

    @property
    def per_label(self) -> int:
        """Feature frames in one label frame."""
        return self.rate // self.hop // LABEL_RATE

    @property
    def can_be_swapped(self) -> bool:
        """Whether every cue has a rule under swaps of channels."""
        return all(_cue_kind(group.cue).swap for group in self.groups if group.is_custom)

    @property
    def for_foa(self) -> "FeatureSpec | None":
        """For MIC that is turned into FOA, the settings that give the same maps from FOA audio."""
        if self.cues not in (("encoded",), ("steered",)):
            return None
        return replace(self, preset="dcase", arrays=(FOA,), cues=("intensity",))

    def require_cues(self) -> None:
        """Refuse settings with the cue of a plug-in that is missing."""
        for cue in self.cues:
            plugins.require(plugins.CUE, cue)

    def label_frames(self, frames: int) -> int:
        """How many label frames these feature frames reach into."""
        return -(-(frames - self.closing_frame) // self.per_label)

    def differences(self, wanted: "FeatureSpec") -> str:
        """The first few settings that are not the wanted ones, in words; empty if there is none."""
        unequal = []
        for setting in fields(self):
            ours, theirs = getattr(self, setting.name), getattr(wanted, setting.name)
            if ours != theirs:
                unequal.append(f"{setting.name} is {_in_words(ours)}, not {_in_words(theirs)}")
        return "; ".join(unequal[:_MOST_DIFFERENCES])

    def _check(self) -> None:
        """Raise ValueError with the first rule that the settings break, or TypeError."""
        counts = (self.rate, self.hop, self.fft, self.cue_fft, self.window_length, self.bins)
        if not all(isinstance(count, int) and count > 0 for count in counts):
            raise ValueError("rate, hop, fft, cue_fft, window_length and bins must be whole and above 0")
        last_bin = FIRST_BIN[self.scale] + self.bins - 1 if self.scale in FIRST_BIN else 0
        rules = {
            "preset and cues must be names": all(isinstance(each, str) for each in (self.preset, *self.cues)),
            "each array needs one cue": 0 < len(self.arrays) == len(self.cues),
            "hop must divide the samples of 100 ms": self.rate % (self.hop * LABEL_RATE) == 0,
            "window_length <= fft <= cue_fft must hold": self.window_length <= self.fft <= self.cue_fft,
            "window must be hann or hamming": self.window in ("hann", "hamming"),
            "padding must be constant or reflect": self.padding in ("constant", "reflect"),
            "scale must be mel, linear or spectrum": self.scale in ("mel", *FIRST_BIN),
            "bins must fit in the spectrum": last_bin <= self.fft // 2,
            "closing_frame must be true or false": isinstance(self.closing_frame, bool),
            "offset cannot be negative": self.offset >= 0,
            "lowest_hz must lie under half the rate": 0 <= self.lowest_hz < self.rate / 2,
            "floor_db must be above 0, or None": self.floor_db is None or self.floor_db > 0,
        }
        for rule, holds in rules.items():
            if not holds:
                raise ValueError(rule)


def _in_words(setting: object) -> str:
    return "+".join(map(str, setting)) if isinstance(setting, tuple) else str(setting)


@dataclass(frozen=True)
class Preset:
    cues: dict[str, Cue]  # for each array that it accepts, by the array's `format`
    settings: dict[str, Any] = field(default_factory=dict)  # where they differ from FeatureSpec's defaults


_GCC_OF_MICROPHONES: dict[str, Cue] = {"mic": "gcc", "array": "gcc"}

# Models of format version 1 are checked against these, so other settings need another name.
PRESETS = {
    "dcase": Preset({"foa": "intensity", "mic": "gcc", "stereo": "none"}),
    "mazzon": Preset(
        {"foa": "gcc", **_GCC_OF_MICROPHONES},
        {
            "rate": 32_000,
            "hop": 320,
            "cue_fft": 2048,
            "window_length": 1024,
            "padding": "reflect",
            "offset": 0.0,
            "bins": 96,
            "lowest_hz": 50.0,
            "floor_db": None,
        },
    ),
    "wang": Preset({"foa": "intensity", **_GCC_OF_MICROPHONES}, {"window": "hamming", "window_length": 1024}),
    "salsa-lite": Preset({"mic": "phase"}, {"scale": "linear", "bins": 382, "floor_db": None}),
    "stereo": Preset({"stereo": "none"}, {"offset": 0.0, "closing_frame": True}),
    "encoded": Preset({"mic": "encoded"}),
    "steered": Preset({"mic": "steered"}),
    "gcc": Preset(_GCC_OF_MICROPHONES),
    "dcase-2019": Preset(
        {"foa": "angle", "mic": "angle", "array": "angle"},
        {
            "rate": 48_000,
            "hop": 960,
            "fft": 2048,
            "cue_fft": 2048,
            "window_length": 1920,
            "offset": 0.0,
            "scale": "spectrum",
            "bins": 1024,
            "floor_db": None,
        },
    ),
    "dcase-2020": Preset({"foa": "direction", **_GCC_OF_MICROPHONES}),
}


def preset_named(name: str) -> Preset:
    """A built-in preset, or a plug-in's once it has been checked."""
    if name in PRESETS:
        return PRESETS[name]
    definition = plugins.find(plugins.PRESET, name)
    preset = definition.instance_of(Preset)
    if not (isinstance(preset.cues, dict) and preset.cues and set(preset.cues) <= set(_FORMATS)):
        raise definition.error(f"needs a dict with a cue for some of {', '.join(_FORMATS)}")
    for format, cue in preset.cues.items():
        try:
            plugins.require(plugins.CUE, cue)
            spec = FeatureSpec(name, (FOA,), (cue,), **preset.settings)
            spec._check()
            _check_cue(cue, format, spec)
        except (TypeError, ValueError, SeldError) as error:
            raise definition.error(f"is impossible: {error}") from error
    return preset


def _check_cue(cue: Cue, format: str, spec: FeatureSpec) -> None:
    """Raise ValueError where a built-in cue would be wrong with these settings."""
    suits = {
        "intensity": format == "foa" and spec.scale == "mel",
        "direction": format == "foa" and spec.scale == "mel",
        "encoded": format == "mic" and spec.scale == "mel",
        "steered": format == "mic" and spec.scale == "mel",
        "gcc": spec.bins % 2 == 0 and spec.bins <= spec.cue_fft,
        "phase": spec.scale == "linear" and spec.cue_fft == spec.fft and spec.bins >= PHASE_BINS,
        "angle": spec.scale != "mel" and spec.cue_fft == spec.fft,
    }
    if not suits.get(cue, True):
        raise ValueError(f"the cue {cue} does not suit {format} audio with this scale, bins and cue_fft")


def only_array(preset: str | None) -> Array | None:
    """The array that a preset implies, if it accepts just one."""
    formats = list(preset_named(preset).cues) if preset else []
    return as_array(formats[0]) if len(formats) == 1 and formats != ["array"] else None


def feature_spec(preset: str, *given: Array | str) -> FeatureSpec:
    """A preset's settings for one array, or for FOA and MIC together."""
    arrays = tuple(map(as_array, given))
    if preset == "dcase" and arrays == (STEREO,):
        preset = "stereo"  # which is the official baseline's for stereo
    chosen = preset_named(preset)
    cues = chosen.cues
    if any(array.format not in cues for array in arrays):
        raise SeldError(f"preset {preset} is for {' or '.join(cues)} audio, not {_in_words(arrays)}")
    spec = FeatureSpec(preset, arrays, tuple(cues[array.format] for array in arrays), **chosen.settings)
    for group in spec.groups:
        if group.cue == "gcc" and isinstance(group.array, Microphones):
            _check_gcc(group.array, spec)
    return spec


def _check_gcc(array: Microphones, spec: FeatureSpec) -> None:
    """Refuse an array whose pairs are too many, or whose delays would lie outside the maps."""
    advice = "the preset dcase and the network bearing take any array"
    if array.channels > MOST_GCC_MICROPHONES:
        limit = f"at most {MOST_GCC_MICROPHONES} microphones"
        raise SeldError(f"preset {spec.preset} takes {limit}, not {array.channels}; {advice}")
    longest_lag = spec.bins // 2 - 1  # samples
    widest = SOUND_SPEED * longest_lag / spec.rate
    if array.aperture > widest:
        limit = f"microphones up to {widest:.2f} m apart"
        raise SeldError(f"preset {spec.preset} takes {limit}, not {array.aperture:.2f}; {advice}")
