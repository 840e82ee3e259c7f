"""Several systems' events of one recording as one, by vote."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from seldcli.errors import SeldError
from seldcli.events import Events
from seldcli.events.folds import fold_name
from seldcli.geometry import angle_between, unit
from seldcli.linking import SAME_SOURCE, tidy_all
from seldcli.metrics.matching import match
from seldcli.spec.common import MAX_CLASSES
from seldcli.spec.labels import MAX_SOURCES, EventOptions

_TOO_FAR = SAME_SOURCE * (
    MAX_SOURCES + 1.0
)  # costs more than all near pairs of a cell, so that most are found


def majority(systems: int) -> int:
    return systems // 2 + 1


def vote(systems: Sequence[Events], min_votes: int | None = None) -> Events:
    """The sources that at least `min_votes` systems have in a frame, in one class and direction.

    The default is a majority. Each has its voters' mean direction and distance, and their share of all the
    systems as its confidence. The result has the highest frame rate, and any system's fold.
    """
    min_votes = majority(len(systems)) if min_votes is None else min_votes
    if not 1 <= min_votes <= len(systems):
        raise SeldError(f"{len(systems)} systems cannot give {min_votes} votes")
    voters = _comparable(systems)
    rows = Events.concatenate(voters)
    source = _sources(voters)
    votes = np.bincount(source)

    def mean(column: np.ndarray) -> np.ndarray:
        return np.bincount(source, column) / votes

    _, first_rows = np.unique(source, return_index=True)
    merged = Events(
        rows.frame[first_rows],
        rows.label[first_rows],
        np.zeros(len(votes), int),
        unit(np.column_stack([mean(axis) for axis in rows.direction.T])),
        None if rows.distance is None else mean(rows.distance),
        rows.frame_rate,
        rows.names,
        rows.fold,
        onscreen=None if rows.onscreen is None else (mean(rows.onscreen) > 0.5).astype(int),
        confidence=votes / len(systems),
    )
    # The systems' own track numbers mean nothing to one another, so the result's follow its directions.
    return tidy_all(merged.select(votes >= min_votes), EventOptions(gap=0))


def _comparable(systems: Sequence[Events]) -> list[Events]:
    """The systems that have any rows, with one class list, frame rate and fold."""
    folds = list(dict.fromkeys(each.fold for each in systems if each.fold))
    if len(folds) > 1:
        raise SeldError(f"the systems fold directions differently: {' and '.join(map(fold_name, folds))}")
    voters = [each for each in systems if len(each)] or [Events.concatenate(systems)]
    if len({each.names is None for each in voters}) > 1:
        raise SeldError("some systems have class names and others indices", "give --classes")
    names = Events.concatenate([each.select(slice(1)) for each in voters]).names
    rate = max(each.frame_rate for each in voters)

    def aligned(events: Events) -> Events:
        events = replace(events, notes=None).at_rate(rate).folded(folds[0] if folds else None)
        events = events.with_classes(names) if names else events
        return events.select(np.lexsort([*events.direction.T, _cells(events)]))

    # Systems join one by one. An order by their content keeps that of the arguments from mattering.
    return sorted(map(aligned, voters), key=lambda each: (-len(each), each.direction.tobytes()))


def _cells(events: Events) -> np.ndarray:
    """One number for each row's frame and class."""
    return events.frame.astype(np.int64) * MAX_CLASSES + events.label


def _sources(voters: Sequence[Events]) -> np.ndarray:
    """For the voters' rows end to end, the number of the source that each votes for."""
    cell, summed = np.zeros(0, np.int64), np.zeros((0, 3))  # of each source so far; its rows' vectors
    chosen = []
    for voter in voters:
        source = _matched_sources(cell, unit(summed), voter)
        is_new = source < 0
        source[is_new] = len(cell) + np.arange(is_new.sum())
        cell = np.concatenate([cell, _cells(voter)[is_new]])
        summed = np.concatenate([summed, np.zeros((is_new.sum(), 3))])
        summed[source] += voter.direction
        chosen.append(source)
    return np.concatenate(chosen)


def _matched_sources(cell: np.ndarray, direction: np.ndarray, voter: Events) -> np.ndarray:
    """For each of a voter's rows, which are sorted by cell, the source near it, or -1. No two share one."""
    cells, first_row, rows = np.unique(_cells(voter), return_index=True, return_counts=True)
    if rows.max(initial=0) > MAX_SOURCES:
        raise SeldError(f"more than {MAX_SOURCES} sources of a class sound at once, which is the limit")
    by_cell = np.argsort(cell, kind="stable")
    first_source = np.searchsorted(cell[by_cell], cells, "left")
    sources = np.searchsorted(cell[by_cell], cells, "right") - first_source

    def cost(which: np.ndarray, row: np.ndarray, source: np.ndarray) -> np.ndarray:
        ours, theirs = first_row[which] + row, by_cell[first_source[which] + source]
        angle = angle_between(voter.direction[ours], direction[theirs])
        return np.where(angle <= SAME_SOURCE, angle, _TOO_FAR)

    matched = np.full(len(voter), -1)
    for which, row, source, angle in match(rows, sources, cost):
        is_near = angle < _TOO_FAR
        matched[(first_row[which] + row)[is_near]] = by_cell[(first_source[which] + source)[is_near]]
    return matched
