"""Names, limits and settings that commands and the library share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

STREAM = Path("-")  # standard input or output
LABEL_RATE = 10  # frames a second of labels and of every network's output
MAX_CLASSES = 1000
MAX_HOURS = 24  # of one recording or label file
MAX_ROWS = 5_000_000  # of one label file, with each frame of a listed event as a row
MAX_LABEL_BYTES = 256 << 20
MAX_SOURCES = 100  # rows that are matched with one another in one frame

ANGLE_THRESHOLD = 20.0  # degrees within which a detection counts
MAX_SCORED_ROWS = 50_000_000  # of all files in one `score`
MAX_SCORED_CELLS = 2_000_000  # files times classes
RATE_2019 = 50  # frames a second
EDITIONS = tuple(str(year) for year in range(2019, 2026))
TIMED_DIALECTS = ("2019-ref", "events", "audacity")  # a row is a whole event, so these cannot be streamed
DIALECTS = ("seld", *EDITIONS, "polar", "polar-cm", "polar-m", *TIMED_DIALECTS)
LABEL_SUFFIXES = (".csv", ".tsv", ".txt")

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


@dataclass(frozen=True)
class ScoreOptions:
    """The options of `seld score`."""

    edition: int | None = None
    classes: tuple[str, ...] | None = None
    threshold: float = ANGLE_THRESHOLD
    missing: str = "error"  # or "empty" or "skip"
    ref_dialect: str | None = None
    pred_dialect: str | None = None
    jackknife: bool = False
    per_class: bool = False
    per_file: bool = False
    groups: tuple[str, ...] = ()


def label_suffix(dialect: str | None) -> str:
    return ".txt" if dialect == "audacity" else ".csv"


SYNTH_RATE = 24_000
SPLITS = ("train", "val", "test")
MAX_SCENE_SECONDS = 600


@dataclass(frozen=True)
class SceneSettings:
    """What `synth` puts in a scene. Pairs are ranges to draw from."""

    seconds: float = 30.0
    polyphony: int = 2
    moving: float = 0.3  # share of sources
    same_class: float = 0.0  # chance that a source takes the class of one that it overlaps
    interferers: int = 0  # unlabelled sources at once
    snr: tuple[float, float] = (15.0, 30.0)  # dB
    rt60: tuple[float, float] = (0.15, 0.5)  # seconds


PRESET_NAMES = ("dcase", "mazzon", "wang", "salsa-lite", "stereo", "encoded")
INPUT_SUFFIXES = (*AUDIO_SUFFIXES, ".npy")

# Each network's module in `seldcli.nn.networks`, whose DESIGNS has it under the same name.
NETWORKS = {
    "bearing": "bearing",
    "seldnet": "seldnet",
    "mazzon": "mazzon",
    "cao": "mazzon",
    "resnet-gru": "wang",
    "resnet-gru-softmax": "wang",
    "resnet-tdnnf": "wang",
    "xception-gru": "wang",
    "xception-tdnnf": "wang",
    "resnet-conformer": "conformer",
}
HEADS = ("cartesian", "angles", "angles-literal", "softmax", "accdoa", "multi-accdoa")
AUGMENTATIONS = ("spatial", "spectral", "blend", "mask")
ENSEMBLE_METHODS = ("mean", "regression", "equal")


@dataclass(frozen=True)
class TrainingOptions:
    """None leaves a choice to the network's recipe, or to the model that training starts from."""

    model: str | None = None
    head: str | None = None
    width: float | None = None
    preset: str | None = None
    recipe: str = "ours"
    epochs: int | None = None
    steps: int | None = None
    minutes: float | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    patience: int | None = None
    augment: tuple[str, ...] = ()
    no_augment: tuple[str, ...] = ()
    mix: int = 0
    classes: tuple[str, ...] | None = None
    distance: bool = True  # if the labels have it
    seed: int = 0
