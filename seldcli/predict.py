"""From a model and a recording to events, in bounded memory."""

import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from seldcli.combine import calibrated, combine, stack
from seldcli.decode import decode
from seldcli.errors import InputError, SeldError
from seldcli.events import Events
from seldcli.features.patterns import feature_patterns
from seldcli.features.sources import Source
from seldcli.features.windows import SPAN, Window, windows
from seldcli.io import featurefile
from seldcli.io.atomic import writing
from seldcli.io.labels.writer import write_pieces
from seldcli.io.modelfile import read_model
from seldcli.model import Model
from seldcli.nn.device import choose_device
from seldcli.nn.inference import infer, load_network
from seldcli.outputs import Outputs
from seldcli.presets import FeatureSpec
from seldcli.spec.common import STREAM

LIVE_SPAN = 10  # label frames of a stream that are answered at once


class Predictor:
    """A single model or an ensemble, ready to run. With `tta` it averages over the format's patterns."""

    def __init__(
        self, model: Model, device: str | None = None, tta: bool = False, members: Sequence["Predictor"] = ()
    ) -> None:
        model.require_directions()
        self.model, self.device = model, choose_device(device)
        self.members = members or [Predictor(member, device, tta) for member in model.members]
        self.networks = [load_network(model, stage, self.device) for stage in model.networks]
        self.margin: int = max(
            [each.margin for each in self.networks] + [each.margin for each in self.members]
        )
        turned = tta and not all(network.equivariant for network in self.networks)
        self.patterns = feature_patterns(model.features[0]) if turned else []

    def windows(self, source: Source) -> Iterator[dict[FeatureSpec, Window]]:
        """Consecutive spans of each kind of features that the model needs. Members share them."""
        specs = self.model.features
        if len(specs) > 1 and featurefile.is_features(source.path):
            raise InputError(
                source.path, "the ensemble's members differ in their features, so it needs audio"
            )
        if len(self.model.arrays) > 1 and not (source.twin or featurefile.is_features(source.path)):
            raise InputError(source.path, "the model needs its microphone-array twin too; give --mic")
        with _rereadable(source, len(specs) > 1) as source:
            span = LIVE_SPAN if source.path == STREAM else SPAN
            streams = [windows(source.blocks(spec), spec, self.margin, span) for spec in specs]
            # Frame rates may disagree on a last partial frame.
            yield from (dict(zip(specs, each, strict=True)) for each in zip(*streams, strict=False))

    def answer(self, features: Mapping[FeatureSpec, Window]) -> Outputs:
        if self.members:
            members = [calibrated(each.answer(features), each.model.thresholds) for each in self.members]
            return combine(stack(members), self.model.tensors)
        window = features[self.model.features[0]]
        if not self.patterns:
            return self._stages(window)
        views = []
        for pattern in self.patterns:
            outputs = self._stages(replace(window, features=pattern(window.features)))
            views.append(replace(outputs, vectors=pattern.transform.inverse().apply(outputs.vectors)))
        return combine(stack(views))

    def _stages(self, window: Window) -> Outputs:
        stages = [infer(network, window) for network in self.networks]
        return replace(stages[-1], activity=stages[0].activity)

    def spans(self, source: Source) -> Iterator[tuple[Outputs, Events]]:
        """The outputs and events of consecutive spans of a recording."""
        model, start = self.model, 0
        fold = (source.options.array or model.arrays[0]).fold
        for outputs in map(self.answer, self.windows(source)):
            yield outputs, decode(outputs, model.thresholds, start, model.names, fold)
            start += len(outputs)

    def events(self, source: Source) -> Events:
        return Events.concatenate([events for _, events in self.spans(source)])


@contextmanager
def _rereadable(source: Source, needed: bool) -> Iterator[Source]:
    if not (needed and source.path == STREAM):
        yield source
        return
    with NamedTemporaryFile(suffix=".wav") as copy:
        shutil.copyfileobj(sys.stdin.buffer, copy)
        copy.flush()
        yield replace(source, path=Path(copy.name))


def load_predictor(path: Path, device: str | None = None, tta: bool = False) -> Predictor:
    """Loaded once in each process, and again if the file changes."""
    status = path.stat()
    return _loaded(path, device, tta, (status.st_ino, status.st_mtime_ns))


@cache
def _loaded(path: Path, device: str | None, tta: bool, _stamp: tuple[int, int]) -> Predictor:
    model = read_model(path)
    choose_device(device)
    try:
        return Predictor(model, device, tta)
    except SeldError as error:
        raise InputError(path, str(error)) from None


def _packed(outputs: Outputs) -> np.ndarray:
    distance = [] if outputs.distance is None else [outputs.distance[..., None]]
    return np.concatenate(
        [outputs.activity[..., None], outputs.vectors, *distance], axis=-1, dtype=np.float32
    )


def save_predictions(
    predictor: Predictor, source: Source, target: Path, dialect: str | None = None, raw: Path | None = None
) -> None:
    """Write the events, and to `raw` an array (frames, tracks, classes, [activity, x, y, z, metres])."""
    packed = []

    def pieces() -> Iterator[Events]:
        for outputs, events in predictor.spans(source):
            if raw:
                packed.append(_packed(outputs))
            yield events

    with writing(target) as file:
        write_pieces(file, pieces(), dialect, source.path)
        if raw:
            with writing(raw) as raw_file:
                np.save(raw_file, np.concatenate(packed))
