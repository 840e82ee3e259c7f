"""Labelled recordings as examples on disk, and how well a network does on them."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from seldcli.decode import decode
from seldcli.errors import SeldError
from seldcli.events import Events
from seldcli.features.windows import windows
from seldcli.io import featurefile
from seldcli.jobs.workers import attempt, in_workers
from seldcli.metrics.validation import evaluate
from seldcli.microphones import STEREO
from seldcli.model import Stage
from seldcli.nn.inference import infer
from seldcli.nn.network import Network
from seldcli.outputs import Outputs
from seldcli.presets import FeatureSpec
from seldcli.recordings.labelled import Labelled, all_or_none
from seldcli.targets import Labels
from seldcli.training.data import Example


def _prepare(spec: FeatureSpec, task: tuple[Labelled, Path]) -> Example:
    recording, scratch = task
    if featurefile.is_features(recording.source.path):
        features = recording.source.stored(spec)
    else:
        featurefile.write_blocks(scratch, recording.source.blocks(spec))
        features = featurefile.FeatureFile.open(scratch, spec)
    events = recording.within(spec.label_frames(features.frames))
    return Example(features, Labels.of(events.folded() if spec.arrays == (STEREO,) else events))


def prepare(
    recordings: Sequence[Labelled], spec: FeatureSpec, scratch: Path, workers: int, deadline: float = math.inf
) -> list[Example]:
    """Feature files are used where they are; the features of audio are written to `scratch`."""
    tasks = [(recording, scratch / f"{number}.npy") for number, recording in enumerate(recordings)]
    examples = []
    for example in in_workers(partial(attempt, partial(_prepare, spec)), tasks, workers):
        examples.append(example)
        if time.monotonic() > deadline:
            raise SeldError(
                "--minutes ran out before training began; give more, or run `seld features` first"
            )
    return all_or_none(examples)


def _outputs(network: Network, example: Example) -> Outputs:
    spans = windows([example.features.mapped()], example.features.spec, network.margin)
    return Outputs.concatenate([infer(network, window) for window in spans])


def _facing_front(events: Events) -> Events:
    return replace(events, direction=np.tile([1.0, 0, 0], (len(events), 1)))


class Scorer:
    """The default metrics. The first of two stages is scored as if its directions were right."""

    def __init__(
        self, examples: Sequence[Example], stage: Stage, threshold: float, detector: Network | None
    ) -> None:
        self.examples, self.stage, self.threshold = examples, stage, threshold
        self.activity = [_outputs(detector, example).activity for example in examples] if detector else None

    def __call__(self, network: Network) -> dict[str, float]:
        pairs = []
        for number, example in enumerate(self.examples):
            outputs = _outputs(network, example)
            if self.activity:
                outputs = replace(outputs, activity=self.activity[number])
            pair = example.labels.events, decode(outputs, self.threshold)
            pairs.append((_facing_front(pair[0]), _facing_front(pair[1])) if self.stage == "sed" else pair)
        scores = evaluate(pairs, network.spec.classes)
        names = ("seld", "er", "f", "lr") if self.stage == "sed" else ("seld", "er", "f", "le", "lr")
        return {name: getattr(scores, name) for name in names}
