"""The front door for Python: what the main commands do, on paths or on data in memory.

Each function imports what it needs, so that scoring and detecting never wait for torch.
"""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from seldcli.errors import SeldError
from seldcli.events import Events
from seldcli.io.audio import Samples
from seldcli.io.audio.arrayfile import load_array
from seldcli.microphones import Microphones
from seldcli.spec.audio import FORMATS, AudioOptions
from seldcli.spec.detection import NamingOptions
from seldcli.spec.labels import EventOptions
from seldcli.spec.scoring import ScoreOptions

if TYPE_CHECKING:
    from seldcli.predict import Predictor

AnyPath = str | os.PathLike[str]
Audio = AnyPath | ArrayLike  # a file, or samples shaped (samples, channels)
AnyArray = (
    AnyPath | Microphones | ArrayLike
)  # a product's name, a CSV file, or metres shaped (microphones, 3)
Labels = AnyPath | Events | Mapping[str, Events]  # a file or folder; one recording; or several, by name


class LoadedModel:
    """A model that is ready to predict. `seldcli.load` makes one."""

    def __init__(self, predictor: "Predictor") -> None:
        self._predictor = predictor

    @property
    def classes(self) -> tuple[str, ...]:
        """The class names by index; the indices as text, if the labels had no names."""
        return self._predictor.model.classes

    def predict(
        self,
        audio: Audio,
        rate: float | None = None,
        *,
        array: AnyArray | None = None,
        format: str | None = None,
        channels: Sequence[int] | None = None,
        orientation: Sequence[float] | None = None,
        mic: AnyPath | None = None,
        threshold: float | None = None,
        min_seconds: float | None = None,
        gap: float | None = None,
    ) -> Events:
        """The events in one recording, as `seld predict` finds them.

        `audio` is an audio or features file, or samples shaped (samples, channels) at `rate` hertz. The
        keywords are the command's options; `channels` count from 1, as they do there.
        """
        from seldcli.features.sources import Source

        recording = _recording(audio, rate)
        reading = _audio_options(array, format, channels, orientation)
        twin = _path(mic)
        if isinstance(recording, Samples):
            source = Source(recording.path, twin, reading, recording)
        else:
            source = Source(recording, twin, reading)
        return self._predictor.events(source, EventOptions(threshold, min_seconds, gap))


def load(path: AnyPath, *, device: str | None = None, tta: bool = False) -> LoadedModel:
    """Read a model file, trained or exported. `device` and `tta` are as for `seld predict`."""
    from seldcli.predict import read_predictor

    return LoadedModel(read_predictor(Path(path), device, tta))


def score(
    reference: Labels,
    prediction: Labels,
    *,
    edition: int | str | None = None,
    classes: AnyPath | Sequence[str] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """What `seld score --json` prints, such as `["micro"]["f"]`.

    `classes` are names in order, or what `--classes` takes. `options` are the other fields of `ScoreOptions`.
    """
    from seldcli.io.labels.classlist import load_classes
    from seldcli.metrics import scoring

    if isinstance(classes, str | os.PathLike):
        classes = load_classes(os.fspath(classes))
    year = int(edition) if edition else None
    settings = ScoreOptions(edition=year, classes=tuple(classes) if classes else None, **options)
    return scoring.score(reference, [prediction], settings)[0]


def train(
    inputs: AnyPath | Sequence[AnyPath] = (),
    labels: AnyPath | Sequence[AnyPath] = (),
    out: AnyPath | None = None,
    *,
    array: AnyArray | None = None,
    format: str | None = None,
    channels: Sequence[int] | None = None,
    orientation: Sequence[float] | None = None,
    **options: Any,
) -> Path:
    """Do what `seld train` does, and return the path of the model, which is `out`.

    `options` are the command's, such as `model`, `steps`, `minutes`, `val`, `classes`, `resume` and `force`.
    `parent` stands for `--from`, and `cores` for `-j`. With `sounds`, and perhaps `background`, it trains
    from clips and takes no `inputs`.
    """
    if out is None:
        raise TypeError("train() needs `out`, the path of the model")
    from seldcli.training import job

    reading = _audio_options(array, format, channels, orientation)
    return job.train(inputs, labels, out, reading=reading, **options)


def detect(
    audio: Audio,
    rate: float | None = None,
    *,
    array: AnyArray | None = None,
    format: str | None = None,
    channels: Sequence[int] | None = None,
    orientation: Sequence[float] | None = None,
    tagger: AnyPath | None = None,
    tagger_rate: int | None = None,
    only: str | Sequence[str] = (),
    tags: AnyPath | None = None,
    examples: AnyPath | None = None,
    threshold: float | None = None,
    min_seconds: float | None = None,
    gap: float | None = None,
) -> Events:
    """The named events in one recording, as `seld detect` finds them, with no trained model.

    `audio` is a file, or samples shaped (samples, channels) at `rate` hertz. The keywords are the command's
    options.
    """
    from seldcli.detection.detector import Detector

    recording = _recording(audio, rate)
    reading = _audio_options(array, format, channels, orientation)
    naming = NamingOptions(
        tagger=_path(tagger),
        tagger_rate=tagger_rate,
        only=(only,) if isinstance(only, str) else tuple(only),
        tags=_path(tags),
        examples=_path(examples),
    )
    return Detector(naming).detect(recording, reading, EventOptions(threshold, min_seconds, gap))


def _path(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)


def _recording(audio: Audio, rate: float | None) -> Path | Samples:
    if isinstance(audio, str | os.PathLike):
        if rate is not None:
            raise SeldError("a file knows its own rate", "give `rate` only with samples")
        return Path(audio)
    if rate is None:
        raise SeldError("samples need their rate", "give it in hertz, such as rate=48_000")
    return Samples(audio, rate)


def _audio_options(
    array: AnyArray | None,
    format: str | None,
    channels: Sequence[int] | None,
    orientation: Sequence[float] | None,
) -> AudioOptions:
    if array is not None and format:
        raise SeldError("array and format both say what the channels hold", "give only one")
    if format is not None and format not in FORMATS:
        raise SeldError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    return AudioOptions(
        format=format,
        channels=None if channels is None else _channel_indices(channels),
        orientation=None if orientation is None else _angles(orientation),
        array=None if array is None else _microphones(array),
    )


def _channel_indices(numbers: Sequence[int]) -> tuple[int, ...]:
    if min(numbers, default=0) < 1 or len(set(numbers)) < len(numbers):
        raise SeldError(f"channels must be different numbers from 1, not {numbers!r}")
    return tuple(int(number) - 1 for number in numbers)


def _angles(orientation: Sequence[float]) -> tuple[float, float, float]:
    if len(orientation) != 3 or not all(map(math.isfinite, orientation)):
        raise SeldError(f"orientation must be yaw, pitch and roll in degrees, not {orientation!r}")
    yaw, pitch, roll = map(float, orientation)
    return yaw, pitch, roll


def _microphones(array: AnyArray) -> Microphones:
    if isinstance(array, Microphones):
        return array
    if isinstance(array, str | os.PathLike):
        return load_array(os.fspath(array))
    return Microphones.at(array)
