"""Corrected metrics on events in memory, for training and the threshold search."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from seldcli.errors import SeldError
from seldcli.events import Events
from seldcli.metrics import figures
from seldcli.metrics.counts import count
from seldcli.metrics.rows import Rows, is_on_grid, on_nearest_cell, rows_of, wrapped
from seldcli.metrics.rules import Edition, Rules, edition_of
from seldcli.spec.scoring import DEFAULT_EDITION


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Micro averages, under the same names for every edition."""

    seld: float  # lower is better, and never NaN; 2025 has no such figure, and borrows that of 2024
    er: float
    f: float
    le: float  # degrees; 180 if nothing was found
    lr: float  # in 2019, the frame recall
    class_f: np.ndarray  # (classes,); 0 for a class that occurs on neither side
    rel_distance_error: float | None = None  # where distance counts, and something was found


def evaluate(
    pairs: Iterable[tuple[Events, Events]],
    classes: int,
    edition: int = DEFAULT_EDITION,
    seconds: Sequence[float] | None = None,
) -> Evaluation:
    """Score (reference, prediction) pairs by a year's corrected metrics.

    Named classes match by name. Where one side of a pair is folded, so is the other. Distance counts in the
    years that judge it, if both sides have it. `seconds` are the recordings' lengths, where known.
    """
    chosen = edition_of(edition)
    files = [_comparable(reference, prediction, classes, chosen) for reference, prediction in pairs]
    if chosen.on_grid:
        files = [(wrapped(reference), wrapped(prediction)) for reference, prediction in files]
        if all(is_on_grid(reference) for reference, _ in files):
            files = [(reference, on_nearest_cell(prediction)) for reference, prediction in files]
    rules = Rules(chosen, stereo=chosen.stereo, distance=chosen.judges_distance and _have_distances(files))
    counts = figures.total(count(files, classes, rules, seconds)[0])

    found = figures.every_micro_figure(counts, rules)
    if not chosen.joint:
        found["le"] = np.nan_to_num(found["doa_error"], nan=figures.WORST_ANGLE)
        found["lr"] = found["frame_recall"]
        found["seld"] = figures.seld_score(found["er"], found["f"], found["le"], found["lr"])
    relative = float(found.get("rel_distance_error", np.nan))
    return Evaluation(
        **{name: float(found[name]) for name in ("seld", "er", "f", "le", "lr")},
        class_f=np.nan_to_num(figures.per_class(counts, rules)["f"]),
        rel_distance_error=None if np.isnan(relative) else relative,
    )


def _comparable(reference: Events, prediction: Events, classes: int, edition: Edition) -> tuple[Rows, Rows]:
    """Both sides with the same class indices and folds, at the edition's frame rate."""
    if reference.names and prediction.names:
        reference = reference.with_classes(prediction.names)  # a file numbers only the names that it holds
    elif any(side.names and len(side.names) != classes for side in (reference, prediction)):
        raise SeldError("one side has class indices, so the other needs the whole list; use `with_classes`")
    for fold in dict.fromkeys([prediction.fold, reference.fold]):
        reference, prediction = reference.folded(fold), prediction.folded(fold)
    for side in (reference, prediction):
        if side.label.max(initial=-1) >= classes:
            raise SeldError(f"class {side.label.max()} is outside 0 to {classes - 1}")
    return rows_of(reference.at_rate(edition.frame_rate)), rows_of(prediction.at_rate(edition.frame_rate))


def _have_distances(files: Sequence[tuple[Rows, Rows]]) -> bool:
    """Whether every row has one, and every true one is above 0, so that errors relative to it exist."""
    if any("distance" not in rows for pair in files for rows in pair if len(rows["frame"])):
        return False
    return all((reference["distance"] > 0).all() for reference, _ in files if len(reference["frame"]))
