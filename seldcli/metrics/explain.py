"""What became of every source in every frame: the `explain` block of the scores.

Within a frame, rows of one class are paired as the metrics pair them. Then the rows that are left are paired
across classes, if they are within the threshold. So each row of either side has exactly one outcome.
"""

from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise
from typing import Any

import numpy as np

from seldcli.metrics.batches import ScoredRows
from seldcli.metrics.cells import Cells, distance_errors, matched_pairs
from seldcli.metrics.matching import angle_for
from seldcli.metrics.rows import Rows, take
from seldcli.metrics.rules import MAX_RELATIVE_ERROR, Rules
from seldcli.spec.labels import MAX_SOURCES

_ELEVATION_EDGES = (-90, -45, -30, -15, 0, 15, 30, 45, 90)  # degrees; a band holds its lower edge
_MOST_SOURCES = 6  # frames with more are counted with these
_TOO_FAR = 180.0 * (MAX_SOURCES + 1)  # costs more than all near pairs of a frame, so that most are found


class Outcome(IntEnum):
    """In lower case, these are the JSON's keys."""

    CORRECT = 0
    WRONG_DIRECTION = 1
    WRONG_DISTANCE = 2
    WRONG_CLASS = 3
    MISSES = 4
    FALSE_ALARMS = 5


def explain(scored: ScoredRows, class_names: Sequence[str | int]) -> dict[str, Any]:
    """The outcomes in all, by class, by the number of sources and by elevation; and the confusions."""
    rules, classes = scored.rules, scored.classes
    by_class = _Breakdown(classes, rules, has_figures=False)  # a confusion would lower the F of two
    by_sources = _Breakdown(_MOST_SOURCES + 1, rules)
    by_elevation = _Breakdown(len(_ELEVATION_EDGES) - 1, rules)
    confused = np.zeros((classes, classes), int)
    mistimed = np.zeros(len(Outcome), int)
    for reference, prediction in scored:
        cases = _cases(reference, prediction, classes, rules)
        by_class.add(cases, cases["label"])
        by_sources.add(cases, _occurrences(cases["moment"], reference["moment"]).clip(max=_MOST_SOURCES))
        by_elevation.add(cases, np.digitize(cases["elevation"].round(6), _ELEVATION_EDGES[1:-1]))
        wrong = take(cases, np.flatnonzero(cases["outcome"] == Outcome.WRONG_CLASS))
        np.add.at(confused, (wrong["label"], wrong["taken_for"]), 1)
        is_mistimed = _is_mistimed(cases, classes, rules.edition.segment)
        mistimed += np.bincount(cases["outcome"][is_mistimed], minlength=len(Outcome))

    has_elevation = not rules.stereo and all(fold.kind != "line" for fold in rules.folds)
    sources = [{"sources": count, "or_more": count == _MOST_SOURCES} for count in range(_MOST_SOURCES + 1)]
    bands = [{"low": low, "high": high} for low, high in pairwise(_ELEVATION_EDGES)]
    return {
        "frame_seconds": 1 / rules.edition.frame_rate,
        "threshold": rules.threshold,
        **by_sources.total(),
        "mistimed": {"misses": mistimed[Outcome.MISSES], "false_alarms": mistimed[Outcome.FALSE_ALARMS]},
        "confusions": _confusions(confused, by_class.references(), class_names),
        "by_class": by_class.listed([{"class": name} for name in class_names]),
        "by_sources": by_sources.listed(sources),
        "by_elevation": by_elevation.listed(bands) if has_elevation else None,
    }


def _cases(reference: Rows, prediction: Rows, classes: int, rules: Rules) -> Rows:
    """Each reference row, then each false alarm, with its `outcome`.

    `angle` is the error of a pair in the right class; `taken_for` is the class that a row was given.
    """
    outcome = np.full(len(reference["key"]), Outcome.MISSES)
    angle, taken_for = np.zeros(len(outcome)), reference["label"].copy()
    is_false = np.ones(len(prediction["key"]), bool)

    cells = Cells.of(reference["key"], prediction["key"])
    pairs = matched_pairs(reference, prediction, cells, classes, angle_for(rules))
    outcome[pairs["reference"]] = _judged(reference, prediction, pairs, rules)
    angle[pairs["reference"]] = pairs["angle"]
    is_false[pairs["prediction"]] = False

    missed, extra = np.flatnonzero(outcome == Outcome.MISSES), np.flatnonzero(is_false)
    ours, theirs = _near_pairs(take(reference, missed), take(prediction, extra), rules)
    outcome[missed[ours]] = Outcome.WRONG_CLASS
    taken_for[missed[ours]] = prediction["label"][extra[theirs]]
    is_false[extra[theirs]] = False

    true = {**reference, "outcome": outcome, "angle": angle, "taken_for": taken_for}
    false = take(prediction, np.flatnonzero(is_false))
    false["outcome"] = np.full(len(false["key"]), Outcome.FALSE_ALARMS)
    false |= {"angle": np.zeros(len(false["key"])), "taken_for": false["label"]}
    return {name: np.concatenate([true[name], false[name]]) for name in true}


def _judged(reference: Rows, prediction: Rows, pairs: Rows, rules: Rules) -> np.ndarray:
    """The outcome of each pair in the right class."""
    outcome = np.full(len(pairs["angle"]), Outcome.CORRECT)
    if _judges_distance(rules):
        _, relative = distance_errors(reference, prediction, pairs)
        outcome[relative > MAX_RELATIVE_ERROR] = Outcome.WRONG_DISTANCE
    outcome[~rules.is_near(pairs["angle"])] = Outcome.WRONG_DIRECTION
    return outcome


def _judges_distance(rules: Rules) -> bool:
    return rules.distance and rules.edition.judges_distance


def _near_pairs(reference: Rows, prediction: Rows, rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """The rows on both sides of as many pairs as share a frame and a direction, whatever their classes."""

    def cost(*directions: np.ndarray) -> np.ndarray:
        angle = angle_for(rules)(*directions)
        return np.where(rules.is_near(angle), angle, _TOO_FAR)

    pairs = matched_pairs(reference, prediction, Cells.of(reference["moment"], prediction["moment"]), 1, cost)
    is_near = pairs["angle"] < _TOO_FAR
    return pairs["reference"][is_near], pairs["prediction"][is_near]


def _occurrences(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """How often each value occurs in a sorted array."""
    return np.searchsorted(ordered, values, "right") - np.searchsorted(ordered, values, "left")


def _is_mistimed(cases: Rows, classes: int, segment: int) -> np.ndarray:
    """Whether a row's class has no pair in its frame, but has one in another frame of its segment."""
    is_paired = cases["outcome"] < Outcome.WRONG_CLASS
    unit = cases["moment"] // segment * classes + cases["label"]
    in_frame = _occurrences(cases["key"], np.sort(cases["key"][is_paired]))
    in_segment = _occurrences(unit, np.sort(unit[is_paired]))
    return (in_frame == 0) & (in_segment > 0)


def _confusions(
    confused: np.ndarray, references: np.ndarray, class_names: Sequence[str | int]
) -> list[dict[str, Any]]:
    """The commonest first. `share` is of the true class's rows."""
    pairs = np.argwhere(confused)[np.argsort(-confused[confused > 0], kind="stable")]
    return [
        {
            "reference": class_names[true],
            "prediction": class_names[guessed],
            "count": confused[true, guessed],
            "share": confused[true, guessed] / references[true],
        }
        for true, guessed in pairs.tolist()
    ]


class _Breakdown:
    """The outcomes in each of some parts, such as classes or bands of elevation."""

    def __init__(self, parts: int, rules: Rules, has_figures: bool = True) -> None:
        self.outcomes = np.zeros((parts, len(Outcome)), int)
        self.angle = np.zeros(parts)  # summed over the pairs in the right class
        self.has_distance, self.has_figures = _judges_distance(rules), has_figures

    def add(self, cases: Rows, part: np.ndarray) -> None:
        np.add.at(self.outcomes, (part, cases["outcome"]), 1)
        np.add.at(self.angle, part, cases["angle"])

    def references(self) -> np.ndarray:
        return self.outcomes[:, : Outcome.FALSE_ALARMS].sum(axis=1)

    def total(self) -> dict[str, Any]:
        return self._figures(self.outcomes.sum(axis=0), self.angle.sum())

    def listed(self, headings: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        """The parts that have any rows, each after its heading."""
        parts = zip(headings, self.outcomes, self.angle, strict=True)
        return [
            heading | self._figures(outcomes, angle) for heading, outcomes, angle in parts if outcomes.any()
        ]

    def _figures(self, outcomes: np.ndarray, angle: float) -> dict[str, Any]:
        counts = {outcome.name.lower(): outcomes[outcome] for outcome in Outcome}
        if not self.has_distance:
            del counts["wrong_distance"]
        references = outcomes.sum() - outcomes[Outcome.FALSE_ALARMS]
        if not self.has_figures:
            return {"references": references, **counts}
        predictions = outcomes.sum() - outcomes[Outcome.MISSES]
        paired = outcomes[: Outcome.WRONG_CLASS].sum()
        return {
            "references": references,
            **counts,
            "f": 2 * counts["correct"] / (references + predictions) if references else None,
            "le": angle / paired if paired else None,
            "lr": paired / references if references else None,
        }
