"""The default metrics on events in memory, for training and the threshold search."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from seldcli.errors import SeldError
from seldcli.events import Events
from seldcli.geometry import to_angles
from seldcli.metrics import figures
from seldcli.metrics.counts import Rows, count
from seldcli.metrics.rules import Rules


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Micro averages, and the F-score of each class, which is 0 for a class that occurs on neither side."""

    seld: float
    er: float
    f: float
    le: float
    lr: float
    class_f: np.ndarray


def evaluate(pairs: Iterable[tuple[Events, Events]], classes: int) -> Evaluation:
    """Score (reference, prediction) pairs by the corrected 2023 metrics. Named classes match by name."""
    files = [(_numbered_as(reference, guess, classes), guess) for reference, guess in pairs]
    rules = Rules(fold=any(side.stereo for pair in files for side in pair))
    rows = [(_rows(reference, classes, rules), _rows(guess, classes, rules)) for reference, guess in files]
    counts = figures.total(count(rows, classes, rules)[0])
    overall = {name: float(value) for name, value in figures.micro(counts, rules).items()}
    return Evaluation(**overall, class_f=np.nan_to_num(figures.per_class(counts, rules)["f"]))


def _numbered_as(reference: Events, guess: Events, classes: int) -> Events:
    """A file numbers only the names that it holds."""
    if reference.names and guess.names:
        return reference.with_classes(guess.names)
    if any(side.names and len(side.names) != classes for side in (reference, guess)):
        raise SeldError("one side has class indices, so the other needs the whole list; use `with_classes`")
    return reference


def _rows(events: Events, classes: int, rules: Rules) -> Rows:
    events = events.at_rate(rules.frame_rate)
    if events.label.max(initial=-1) >= classes:
        raise SeldError(f"class {events.label.max()} is outside 0 to {classes - 1}")
    azimuth, elevation = to_angles(np.nan_to_num(events.direction.astype(float)))
    columns = {"frame": events.frame, "label": events.label, "track": events.track}
    return {**columns, "azimuth": azimuth, "elevation": elevation}
