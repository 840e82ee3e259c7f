"""Whether a system's class indices follow another order than its references'.

Each reference event votes for the classes that were predicted at its time and near its direction. Under a
wrong order the votes fall on one other class for each; a system that is merely bad scatters them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seldcli.events import ragged_range
from seldcli.metrics.matching import angle_for, assign
from seldcli.metrics.rows import Rows, group
from seldcli.metrics.rules import Rules

# A sample is evidence enough, and keeps the search from slowing the score.
_SAMPLED_FILES = 2000
_SAMPLED_ROWS = 20_000
_MOST_RIVALS = 20  # predicted rows in a frame; more than these say nothing about any one event

_NEAR = 30  # degrees within which two rows are taken for one sound; wider than a hit, for weak systems
_CLEAR_LEAD = 1.5  # times the votes of any other pairing of either class
_CHANCE = 0.01  # at most, that random classes fit some order as well
_FAR_BETTER = 0.25  # share of the votes gained; two of eight equal classes that change places reach it
_NEARLY_ALL = 0.9
_FILE_SHIFT = 32  # bits for the frame, where one number stands for file and frame


@dataclass(frozen=True, eq=False)
class Reordering:
    order: np.ndarray  # for each predicted class, the references' class that it fits
    right_now: float  # share of the events found that have the right class
    right_then: float  # the same in the new order
    decisive: bool  # far better, and beyond chance; otherwise only one of the two


def better_order(pairs: Sequence[tuple[Rows, Rows]], classes: int, rules: Rules) -> Reordering | None:
    """The order of classes that explains the predictions best, if there is any sign that it is meant."""
    votes = _votes(pairs, classes, rules)
    voted = np.flatnonzero(votes.any(axis=0) | votes.any(axis=1))
    votes = votes[np.ix_(voted, voted)]
    if not len(voted) or (votes.diagonal() == votes.max(axis=1)).all():
        return None
    staying_bonus = 1e-6 * np.eye(len(voted))  # a class without evidence keeps its place
    partner = assign(-(votes + staying_bonus)[None])[0]
    fitting = votes[np.arange(len(voted)), partner]
    clear = _clear_moves(votes, partner)
    if clear.sum() < 2:  # one class taken for another is an ordinary mistake
        return None

    gain = (fitting - votes.diagonal())[clear].sum() / votes.sum()
    beyond_chance = _is_beyond_chance(votes, partner, clear, classes)
    if not beyond_chance and gain < _NEARLY_ALL:
        return None
    order = np.arange(classes)
    order[voted[partner]] = voted
    shares = votes.trace() / votes.sum(), fitting.sum() / votes.sum()
    return Reordering(order, *shares, decisive=beyond_chance and gain >= _FAR_BETTER)


def _clear_moves(votes: np.ndarray, partner: np.ndarray) -> np.ndarray:
    """Which true classes go to another predicted class that fits them, and only them."""
    true = np.arange(len(votes))
    others = votes.copy()
    others[true, partner] = 0
    runner_up = np.maximum(others.max(axis=1), others.max(axis=0)[partner])
    return (partner != true) & (votes[true, partner] > _CLEAR_LEAD * runner_up)


def _is_beyond_chance(votes: np.ndarray, partner: np.ndarray, clear: np.ndarray, classes: int) -> bool:
    """Whether classes that are drawn at random would hardly fit any order as well as this one."""
    by_true_class = votes.sum(axis=1)
    moved = np.flatnonzero((partner != np.arange(len(votes))) & (by_true_class > 0))
    events = by_true_class[moved].sum()
    share = votes[moved, partner[moved]].sum() / events
    # Classes that only trade places among themselves are the mark of a list in another order.
    closed = clear[moved].all() and clear[partner[moved]].all()
    if closed and len(moved) >= 3 and share >= _NEARLY_ALL:
        return True

    popularity = votes.sum(axis=0) / votes.sum()
    by_chance = by_true_class[moved] @ popularity[partner[moved]] / events
    if share <= by_chance:
        return False
    # Chernoff's bound on so high a share, times the number of orders that had a chance to reach it.
    divergence = share * math.log(share / by_chance)
    if share < 1:
        divergence += (1 - share) * math.log((1 - share) / (1 - by_chance))
    orders = math.perm(len(moved) if closed else classes, len(moved))
    return math.log(orders) - events * divergence < math.log(_CHANCE)


def _votes(pairs: Sequence[tuple[Rows, Rows]], classes: int, rules: Rules) -> np.ndarray:
    """Shaped (true classes, predicted classes). The frames of an event, being alike, share one vote."""
    pairs = pairs[:: math.ceil(len(pairs) / _SAMPLED_FILES)]
    step = 1 + sum(len(rows["frame"]) for pair in pairs for rows in pair) // _SAMPLED_ROWS
    reference, prediction = (_sample([pair[side] for pair in pairs], step, classes) for side in (0, 1))

    first = np.searchsorted(prediction["moment"], reference["moment"])
    rivals = np.searchsorted(prediction["moment"], reference["moment"], "right") - first
    ours, place = ragged_range(np.where(rivals <= _MOST_RIVALS, rivals, 0))
    theirs = first[ours] + place
    true = reference["azimuth"][ours], reference["elevation"][ours]
    guessed = prediction["azimuth"][theirs], prediction["elevation"][theirs]
    near = angle_for(rules)(*true, *guessed) <= _NEAR
    ours, theirs = ours[near], theirs[near]

    _, event = group(_event_numbers(reference)[ours])
    weight = 1 / np.bincount(event)[event]
    cell = reference["label"][ours] * classes + prediction["label"][theirs]
    return np.bincount(cell, weight, classes * classes).reshape(classes, classes)


def _sample(files: Sequence[Rows], step: int, classes: int) -> Rows:
    """The rows of every `step`-th frame, sorted by `moment`, which counts such frames through all files."""
    parts: dict[str, list[np.ndarray]] = {name: [] for name in ("moment", "label", "azimuth", "elevation")}
    for number, rows in enumerate(files):
        kept = np.flatnonzero((rows["frame"] % step == 0) & (rows["label"] >= 0) & (rows["label"] < classes))
        parts["moment"].append((number << _FILE_SHIFT) + rows["frame"][kept].astype(int) // step)
        for name in ("label", "azimuth", "elevation"):
            parts[name].append(rows[name][kept])
    order = np.argsort(np.concatenate(parts["moment"]), kind="stable")
    return {name: np.concatenate(columns)[order] for name, columns in parts.items()}


def _event_numbers(rows: Rows) -> np.ndarray:
    """For each row, the number of the unbroken run of its class that it lies in."""
    order = np.argsort(rows["label"], kind="stable")
    begins = np.ones(len(order), bool)
    begins[1:] = (np.diff(rows["label"][order]) != 0) | (np.diff(rows["moment"][order]) > 1)
    numbers = np.empty(len(order), int)
    numbers[order] = begins.cumsum()
    return numbers
