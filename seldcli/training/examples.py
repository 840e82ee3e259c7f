"""Labelled recordings as examples: features on disk, with the labels that a network can learn from them."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from seldcli.errors import SeldError
from seldcli.io import featurefile
from seldcli.io.featurefile import FeatureFile
from seldcli.jobs.workers import attempt, in_workers
from seldcli.presets import FeatureSpec
from seldcli.recordings.labelled import Labelled, all_or_none
from seldcli.spec.common import LABEL_RATE
from seldcli.targets import Targets


@dataclass(frozen=True, eq=False)
class Example:
    features: FeatureFile
    targets: Targets
    weight: float = 1.0  # how often its segments are drawn, against other examples'

    @property
    def frames(self) -> int:
        """Its length in label frames."""
        return self.features.spec.label_frames(self.features.frames)


def seconds_of(examples: Sequence[Example]) -> float:
    return sum(each.frames for each in examples) / LABEL_RATE


def _prepare(spec: FeatureSpec, task: tuple[Labelled, Path]) -> Example:
    recording, scratch = task
    if recording.source.is_features:
        features = recording.source.stored(spec)
    else:
        featurefile.write_blocks(scratch, recording.source.blocks(spec))
        features = FeatureFile.open(scratch, spec)
    events = recording.events_for(spec.arrays[0], spec.label_frames(features.frames))
    return Example(features, Targets.of(events), recording.weight)


def prepare(
    recordings: Sequence[Labelled], spec: FeatureSpec, scratch: Path, workers: int, deadline: float = math.inf
) -> list[Example]:
    """An example for each recording. Feature files stay where they are; those of audio go to `scratch`."""
    tasks = [(recording, scratch / f"{number}.npy") for number, recording in enumerate(recordings)]
    examples = []
    for example in in_workers(partial(attempt, partial(_prepare, spec)), tasks, workers):
        examples.append(example)
        if time.monotonic() > deadline:
            raise SeldError(
                "--minutes ran out before training began", "give more, or run `seld features` first"
            )
    return all_or_none(examples)
