"""The settings of each kind of features, and which maps they give."""

from dataclasses import dataclass, field, fields, replace
from math import comb
from typing import Any, Literal, get_args

from seldcli.errors import SeldError
from seldcli.geometry import SOUND_SPEED
from seldcli.microphones import FOA, STEREO, Array, Microphones, as_array
from seldcli.spec.common import LABEL_RATE

# What follows an array's level maps. `encoded` and `steered` are `intensity` after turning MIC into FOA: by
# linear filters, or as any array is.
Cue = Literal["intensity", "encoded", "steered", "gcc", "phase", "none"]
INTENSITY_CUES: tuple[Cue, ...] = ("intensity", "encoded", "steered")

MOST_GCC_MICROPHONES = 16  # whose 120 pairs already make 100 MB of features a minute
_MOST_DIFFERENCES = 3  # that a message lists


@dataclass(frozen=True)
class Group:
    """The maps that come from one array: a level in dB per channel, then the spatial cue."""

    array: Array
    cue: Cue
    levels: slice
    cues: slice


def _cue_maps(cue: Cue, channels: int) -> int:
    if cue in INTENSITY_CUES:
        return 3
    return {"gcc": comb(channels, 2), "phase": channels - 1, "none": 0}[cue]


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
    scale: str = "mel"  # or "linear"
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
    def for_foa(self) -> "FeatureSpec | None":
        """For MIC that is turned into FOA, the settings that give the same maps from FOA audio."""
        if self.cues not in (("encoded",), ("steered",)):
            return None
        return replace(self, preset="dcase", arrays=(FOA,), cues=("intensity",))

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
        counts = (self.rate, self.hop, self.fft, self.cue_fft, self.window_length, self.bins)
        is_valid = (
            isinstance(self.preset, str)
            and 0 < len(self.arrays) == len(self.cues)
            and set(self.cues) <= set(get_args(Cue))
            and all(isinstance(count, int) and count > 0 for count in counts)
            and self.rate % (self.hop * LABEL_RATE) == 0
            and self.window_length <= self.fft <= self.cue_fft
            and self.window in ("hann", "hamming")
            and self.padding in ("constant", "reflect")
            and self.scale in ("mel", "linear")
            and isinstance(self.closing_frame, bool)
            and self.offset >= 0
            and 0 <= self.lowest_hz < self.rate / 2
            and (self.floor_db is None or self.floor_db > 0)
        )
        if not is_valid:
            raise ValueError("the feature settings are impossible")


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
}


def only_array(preset: str | None) -> Array | None:
    """The array that a preset implies, if it accepts just one."""
    formats = list(PRESETS[preset].cues) if preset else []
    return as_array(formats[0]) if len(formats) == 1 else None


def feature_spec(preset: str, *given: Array | str) -> FeatureSpec:
    """A preset's settings for one array, or for FOA and MIC together."""
    arrays = tuple(map(as_array, given))
    if preset == "dcase" and arrays == (STEREO,):
        preset = "stereo"  # which is the official baseline's for stereo
    cues = PRESETS[preset].cues
    if any(array.format not in cues for array in arrays):
        raise SeldError(f"preset {preset} is for {' or '.join(cues)} audio, not {_in_words(arrays)}")
    spec = FeatureSpec(
        preset, arrays, tuple(cues[array.format] for array in arrays), **PRESETS[preset].settings
    )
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
