"""How well a network does on the validation examples."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from seldcli.decode import decode
from seldcli.events import Events
from seldcli.features.windows import Window, windows
from seldcli.metrics.validation import evaluate
from seldcli.model import Stage
from seldcli.nn.inference import infer
from seldcli.nn.network import Network
from seldcli.opinion import Opinion
from seldcli.outputs import Outputs
from seldcli.spec.common import LABEL_RATE
from seldcli.training.examples import Example

_ALARM_GAP = 5  # label frames without a class, after which its next report is a new event


def false_alarms(reference: Events, prediction: Events) -> int:
    """How many events were reported during which their class never sounds."""
    count = 0
    for label in np.unique(prediction.label):
        frames = np.unique(prediction.frame[prediction.label == label])
        is_true = np.isin(frames, reference.frame[reference.label == label])
        starts = np.flatnonzero(np.diff(frames, prepend=-np.inf) > _ALARM_GAP + 1)
        count += int(np.count_nonzero(~np.logical_or.reduceat(is_true, starts)))
    return count


def _outputs(run: Callable[[Window], Outputs], margin: int, example: Example) -> Outputs:
    spans = windows(example.features.blocks(), example.features.spec, margin)
    return Outputs.concatenate([run(window) for window in spans])


def _in_one_place(events: Events) -> Events:
    """With every source in front and a metre away, so that only detection counts."""
    return replace(events, direction=np.tile([1.0, 0, 0], (len(events), 1)), distance=np.ones(len(events)))


class Validation:
    """Scores by an edition's metrics. The first of two stages is scored as if its directions were right.

    The second stage takes its activity from the first, which is the `detector`.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        stage: Stage,
        threshold: float,
        edition: int,
        detector: Network | None = None,
        opinion: Opinion | None = None,
    ) -> None:
        self.examples = examples
        self.stage = stage
        self.threshold = threshold
        self.edition = edition
        self.frames = sum(each.frames for each in examples)
        self.detector = detector
        self.opinion = opinion
        self._activity = {}
        if detector:
            detect = partial(infer, detector)
            self._activity = {each: _outputs(detect, detector.margin, each).activity for each in examples}

    def _both_stages(self, network: Network, window: Window) -> Outputs:
        outputs = infer(network, window)
        return replace(outputs, activity=infer(self.detector, window).activity) if self.detector else outputs

    def _pair(self, network: Network, with_opinion: bool, example: Example) -> tuple[Events, Events]:
        """The reference and the prediction."""
        if with_opinion and self.opinion:
            revised = partial(self.opinion.revised, partial(self._both_stages, network))
            outputs = _outputs(revised, network.margin + self.opinion.reach, example)
        else:
            outputs = _outputs(partial(infer, network), network.margin, example)
            outputs = replace(outputs, activity=self._activity.get(example, outputs.activity))
        reference, prediction = example.targets.events, decode(outputs, self.threshold)
        if self.stage == "sed":
            return _in_one_place(reference), _in_one_place(prediction)
        return reference, prediction

    def score(
        self,
        network: Network,
        mapped: Callable[..., Iterable[tuple[Events, Events]]] = map,
        with_opinion: bool = False,
    ) -> dict[str, float]:
        """The figures by name. `seld` is among them, and lower is better.

        `mapped` may share the recordings out between processes.
        """
        pairs = list(mapped(partial(self._pair, network, with_opinion), self.examples))
        seconds = [each.frames / LABEL_RATE for each in self.examples]
        scores = evaluate(pairs, network.spec.classes, self.edition, seconds)
        figures = {"seld": scores.seld, "er": scores.er, "f": scores.f, "lr": scores.lr}
        if self.stage != "sed":
            figures["le"] = scores.le
            if scores.rel_distance_error is not None:
                figures["rel_distance_error"] = scores.rel_distance_error
        figures["false_alarms_per_hour"] = sum(false_alarms(*pair) for pair in pairs) * 3600 / sum(seconds)
        return figures
