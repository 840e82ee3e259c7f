"""From a model and a recording to events, in bounded memory.

A recording goes through `Predictor` from top to bottom: `windows` of its features, the networks' `outputs`
for each, `spans` of rows above the thresholds, and `pieces` of whole events.
"""

import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from seldcli.chunks import Runnable, run_in_chunks
from seldcli.combine import calibrated, combine, stack
from seldcli.decode import decode
from seldcli.errors import InputError, SeldError, naming
from seldcli.events import Events
from seldcli.features.patterns import feature_patterns
from seldcli.features.sources import Source
from seldcli.features.windows import SPAN, Window, windows
from seldcli.geometry import Fold
from seldcli.io.atomic import streaming
from seldcli.io.audio import Truncated
from seldcli.io.labels.writer import write_pieces
from seldcli.io.modelfile import read_model
from seldcli.io.rawfile import write_raw
from seldcli.io.spool import naming_tmpdir
from seldcli.linking import check_options, tidy
from seldcli.microphones import FOA, MIC
from seldcli.model import Model, Stage
from seldcli.outputs import Outputs
from seldcli.presets import FeatureSpec
from seldcli.spec.common import STREAM
from seldcli.spec.labels import EventOptions
from seldcli.spec.prediction import WHOLE_EVENTS

LIVE_SPAN = 10  # label frames of a stream that a network is given at once, beside their context
# Memory grows with a span's frames times the classes, so many classes get shorter spans.
_MOST_CELLS = 40_000
_SPAN_STEP = 40  # label frames; networks that take chunks then get the same ones from any span


class Predictor:
    """A single model or an ensemble, ready to run. With `tta` it averages over the array's patterns.

    `members` are an ensemble's, if they are loaded already. `cores` are for an exported model, and all by
    default; torch's threads belong to the process.
    """

    def __init__(
        self,
        model: Model,
        device: str | None = None,
        tta: bool = False,
        members: Sequence["Predictor"] = (),
        cores: int | None = None,
    ) -> None:
        model.require_directions()
        self.model = model
        self.device = _device(model, device)
        self.members = members or [Predictor(member, device, tta, cores=cores) for member in model.members]
        self.networks = [_network(model, stage, self.device, cores) for stage in model.networks]
        margins = [each.context.margin for each in self.networks] + [each.margin for each in self.members]
        self.margin: int = max(margins)  # label frames of context on each side of a span
        self.opinion = None
        if model.opinion:
            from seldcli.opinion import Opinion  # other models need no LiteRT

            self.opinion = Opinion(model.opinion)
            self.margin += self.opinion.reach
        gains_by_turning = any(not network.context.equivariant for network in self.networks)
        self.patterns = feature_patterns(model.features[0]) if tta and gains_by_turning else []

    def windows(self, source: Source) -> Iterator[dict[FeatureSpec, Window]]:
        """For consecutive spans, a window of each kind of features that the model needs."""
        self._check(source)
        specs = self.model.features
        with ExitStack() as opened:
            if len(specs) > 1 and source.is_stream:
                source = opened.enter_context(_saved_to_a_file(source))  # each kind reads the audio anew
            kinds = [self._windows_of(source, spec) for spec in specs]
            for of_each_kind in zip(*kinds, strict=False):  # frame rates may disagree on a last partial frame
                yield dict(zip(specs, of_each_kind, strict=True))

    def outputs(self, features: Mapping[FeatureSpec, Window], fold: Fold | None = None) -> Outputs:
        """What the model says about one span, before any threshold. `fold` is that of the recording."""
        if self.members:
            each = [
                calibrated(member.outputs(features, fold), member.model.thresholds) for member in self.members
            ]
            return combine(stack(each), self.model.tensors).folded(fold)
        window = features[self.model.features[0]]
        if self.opinion:
            return self.opinion.revised(lambda wider: self._run_networks(wider).folded(fold), window)
        if not self.patterns:
            return self._run_networks(window).folded(fold)
        views = []
        for pattern in self.patterns:
            turned = self._run_networks(replace(window, features=pattern(window.features)))
            turned_back = replace(turned, vectors=pattern.transform.inverse().apply(turned.vectors))
            views.append(turned_back.folded(fold))  # or mirror images would cancel in the mean
        return combine(stack(views)).folded(fold)

    def spans(self, source: Source, threshold: float | None = None) -> Iterator[tuple[Outputs, Events]]:
        """For consecutive spans, the outputs and their rows above `threshold`, else above the model's own."""
        microphones = source.microphones
        fold = (microphones or self.model.arrays[0]).fold
        thresholds = self.model.thresholds if threshold is None else threshold
        start = 0
        for features in self.windows(source):
            outputs = self.outputs(features, fold)
            yield outputs, decode(outputs, thresholds, start, self.model.names, fold)
            start += len(outputs)

    def pieces(
        self,
        source: Source,
        options: EventOptions = EventOptions(),
        keep_outputs: Callable[[Outputs], None] | None = None,
    ) -> Iterator[Events]:
        """The rows of whole events, as they become known. `keep_outputs` is given each span's outputs."""
        check_options(options)
        options = options.with_defaults(WHOLE_EVENTS)

        def rows() -> Iterator[Events]:
            for outputs, events in self.spans(source, options.threshold):
                if keep_outputs:
                    keep_outputs(outputs)
                yield events

        if not (options.gap or options.min_seconds):
            return rows()  # on the network's own tracks
        return tidy(rows(), replace(options, threshold=None))

    def events(self, source: Source, options: EventOptions = EventOptions()) -> Events:
        """All the events of a recording."""
        pieces = list(self.pieces(source, options))
        return replace(Events.concatenate(pieces), until=None)

    def _check(self, source: Source) -> None:
        """Refuse a source that cannot give all of the model's features."""
        if source.is_features:
            if len(self.model.features) > 1:
                raise InputError(
                    source.path, "the ensemble's members differ in their features, so it needs audio"
                )
        elif FOA in self.model.arrays and MIC in self.model.arrays and not source.twin:
            raise InputError(
                source.path, "the model needs its microphone-array twin too", advice="give --mic"
            )

    def _windows_of(self, source: Source, spec: FeatureSpec) -> Iterator[Window]:
        if source.is_stream:
            return _live_windows(source.blocks(spec), spec, self.margin)
        affordable = _MOST_CELLS // len(self.model.classes) // _SPAN_STEP * _SPAN_STEP
        return windows(source.blocks(spec), spec, self.margin, min(SPAN, affordable))

    def _run_networks(self, window: Window) -> Outputs:
        """The first stage's activity with the last one's directions."""
        stages = [run_in_chunks(network, window) for network in self.networks]
        return replace(stages[-1], activity=stages[0].activity)


def _device(model: Model, name: str | None) -> str:
    """Where the model will run. torch takes seconds to import, so only a model that needs it does that."""
    if not model.graph:
        from seldcli.nn.device import choose_device

        return str(choose_device(name))
    if name not in (None, "cpu"):
        advice = "give the model that it was exported from"
        raise SeldError(f"an exported model runs on the processor, not on {name}", advice)
    return "cpu"


def _network(model: Model, stage: Stage, device: str, cores: int | None) -> Runnable:
    if model.exported:
        from seldcli.runtime import OnnxNetwork

        return OnnxNetwork(model.exported[stage], model.networks[stage].distance, cores)
    from seldcli.nn.device import forced_bfloat16
    from seldcli.nn.inference import TorchNetwork, load_network

    return TorchNetwork(load_network(model, stage, device), fast=bool(forced_bfloat16()))


def _live_windows(blocks: Iterable[np.ndarray], spec: FeatureSpec, margin: int) -> Iterator[Window]:
    """A stream's windows. Ctrl-C or a cut is raised after those of all the audio that came before it."""
    interruption: BaseException | None = None

    def until_interrupted() -> Iterator[np.ndarray]:
        nonlocal interruption
        try:
            yield from blocks
        except (KeyboardInterrupt, Truncated) as error:
            interruption = error

    yield from windows(until_interrupted(), spec, margin, LIVE_SPAN)
    if interruption:
        raise interruption


@contextmanager
def _saved_to_a_file(stream: Source) -> Iterator[Source]:
    with NamedTemporaryFile(suffix=".wav") as copy, ExitStack() as opened:
        data = sys.stdin.buffer if stream.path == STREAM else opened.enter_context(stream.path.open("rb"))
        with naming_tmpdir():
            shutil.copyfileobj(data, copy)
            copy.flush()
        yield replace(stream, path=Path(copy.name))


def load_predictor(
    path: Path, device: str | None = None, tta: bool = False, cores: int | None = None
) -> Predictor:
    """The predictor of a model file. It is loaded once in each process, and again if the file changes."""
    status = path.stat()
    return _loaded(path, device, tta, cores, (status.st_ino, status.st_mtime_ns))


@cache
def _loaded(
    path: Path, device: str | None, tta: bool, cores: int | None, _stamp: tuple[int, int]
) -> Predictor:
    return read_predictor(path, device, tta, cores)


def read_predictor(
    path: Path, device: str | None = None, tta: bool = False, cores: int | None = None
) -> Predictor:
    model = read_model(path)
    _device(model, device)  # a missing device is not the file's fault
    with naming(path):
        return Predictor(model, device, tta, cores=cores)


def save_predictions(
    predictor: Predictor,
    source: Source,
    target: Path,
    dialect: str | None = None,
    raw: Path | None = None,
    options: EventOptions = EventOptions(),
) -> None:
    """Write a recording's events to `target`, and its outputs to `raw`. A stream's rows survive an error."""
    with ExitStack() as opened:
        file = opened.enter_context(streaming(target, live=source.is_stream))
        keep_outputs = opened.enter_context(write_raw(raw)).write if raw else None
        write_pieces(file, predictor.pieces(source, options, keep_outputs), dialect, source.path)
