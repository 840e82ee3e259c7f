"""The rows that count under a year's rules, in batches of bounded size.

A row's `moment` is its frame on an axis that all files share, and its `key` is its frame and class.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from seldcli.geometry import GRID_2019
from seldcli.metrics.matching import fold_azimuth
from seldcli.metrics.rows import Rows, take
from seldcli.metrics.rules import Rules
from seldcli.spec.common import MAX_HOURS
from seldcli.spec.labels import RATE_2019

GRID_ELEVATION = 40  # degrees up and down that the grid of 2019 reaches
FILE_SPAN = MAX_HOURS * 3600 * RATE_2019  # files lie end to end on one axis of frames, this far apart
_ROWS_AT_ONCE = 100_000  # bounds the memory of counting


class _Piece(NamedTuple):
    """Both sides of a file, or of some whole minutes of a long one."""

    file: int
    reference: Rows
    prediction: Rows


class ScoredRows:
    """Iterates over (reference, prediction) batches, each sorted by `key`.

    `seconds` are the recordings' lengths, where known. Only corrected rules go by them.
    """

    def __init__(
        self, pairs: Sequence[tuple[Rows, Rows]], classes: int, rules: Rules, seconds: Sequence[float] | None
    ) -> None:
        self.pairs, self.classes, self.rules, self.edition = pairs, classes, rules, rules.edition
        self.faults: Counter[str] = Counter()  # how often each fault of the official scorer was met
        if seconds is not None and rules.corrected:
            self.lengths = np.array([frames_in(each, rules.edition.frame_rate) for each in seconds])
        else:
            self.lengths = np.array([_scored_frames(*pair, rules) for pair in pairs])

    def __iter__(self) -> Iterator[tuple[Rows, Rows]]:
        for batch in _batches(self.pairs, minute=60 * self.edition.frame_rate):
            files = [piece.file for piece in batch]
            reference = self._scored(self._join([piece.reference for piece in batch], files))
            prediction = self._scored(self._join([piece.prediction for piece in batch], files))
            if self.edition.on_grid:
                yield _on_grid(reference), _on_grid(prediction)
            else:
                yield self._ordered(reference, "reference"), self._ordered(prediction, "prediction")

    def _join(self, pieces: Sequence[Rows], files: Sequence[int]) -> Rows:
        names = ["frame", "label", "track", "azimuth", "elevation"]
        if self.rules.distance:
            names.append("distance")
        if self.rules.onscreen:
            names.append("onscreen")
        filled = [rows for rows in pieces if len(rows["frame"])] or [dict.fromkeys(names, np.zeros(0, int))]
        joined = {name: np.concatenate([rows[name] for rows in filled]) for name in names}
        return {**joined, "file": np.repeat(files, [len(rows["frame"]) for rows in pieces])}

    def _scored(self, rows: Rows) -> Rows:
        """The rows that count, sorted by their key."""
        if self.edition.wraps_negatives and self.edition.fixed_seconds:
            rows["label"] %= self.classes
            rows["frame"][rows["frame"] < 0] += self.edition.fixed_seconds * self.edition.frame_rate
        valid = (rows["frame"] >= 0) & (rows["label"] >= 0) & (rows["label"] < self.classes)
        in_time = rows["frame"] < self.lengths[rows["file"]]
        self.faults["late"] += int((valid & ~in_time).sum())
        rows["moment"] = rows.pop("file") * FILE_SPAN + rows.pop("frame")
        rows["key"] = rows["moment"] * self.classes + rows["label"]
        kept = np.flatnonzero(valid & in_time)
        return take(rows, kept[np.argsort(rows["key"][kept], kind="stable")])

    def _ordered(self, rows: Rows, side: str) -> Rows:
        """Rows that share a cell go by track and direction; officially they stay as written."""
        same_as_next = rows["key"][1:] == rows["key"][:-1]
        sharing = np.flatnonzero(np.r_[same_as_next, False] | np.r_[False, same_as_next])
        crowd = take(rows, sharing)
        if self.rules.stereo:
            azimuth = fold_azimuth(crowd["azimuth"])
        else:
            azimuth = (crowd["azimuth"].round(6) + 180) % 360
        last_resort = [crowd[name] for name in ("onscreen", "distance") if name in crowd]
        order = np.lexsort([*last_resort, crowd["elevation"], azimuth.round(6), crowd["track"], crowd["key"]])
        if self.rules.corrected:
            for name, column in rows.items():
                column[sharing] = crowd[name][order]
            return rows
        if side in self.edition.order_matters:
            self.faults["order"] += int((order != np.arange(len(order))).sum())
        return self._in_slots(rows, self.edition.slots) if self.edition.slots else rows

    def _in_slots(self, rows: Rows, slots: int) -> Rows:
        """A cell has so many slots, taken by track where free. A further row overwrites slot 0."""
        key = rows["key"]
        source = np.arange(len(key))  # the row that ends up in each place; -1 for none
        overfull = np.unique(key[slots:][key[slots:] == key[:-slots]])
        for cell in overfull:
            first, stop = np.searchsorted(key, [cell, cell + 1])
            free = list(range(slots))
            for row in range(first, first + slots):
                slot = rows["track"][row] if rows["track"][row] in free else free[0]
                free.remove(slot)
                source[row] = stop - 1 if slot == 0 else row
            source[first + slots : stop] = -1
        self.faults["slots"] += int((source < 0).sum())
        return take(rows, source[source >= 0])


def frames_in(seconds: float, frame_rate: int) -> int:
    """The frames that hold any audio."""
    return math.ceil(round(seconds * frame_rate, 6))


def _scored_frames(reference: Rows, prediction: Rows, rules: Rules) -> int:
    """How many frames of a file count, if its audio is not at hand."""
    edition = rules.edition
    last = int(reference["frame"].max(initial=0))
    if rules.corrected:
        return 1 + max(last, int(prediction["frame"].max(initial=0)))
    if edition.fixed_seconds:
        return edition.fixed_seconds * edition.frame_rate
    return math.ceil(last / edition.segment) * edition.segment


def _batches(pairs: Sequence[tuple[Rows, Rows]], minute: int) -> Iterator[list[_Piece]]:
    batch: list[_Piece] = []
    size = 0
    for file, pair in enumerate(pairs):
        for reference, prediction in _cut(*pair, minute):
            batch.append(_Piece(file, reference, prediction))
            size += len(reference["frame"]) + len(prediction["frame"])
            if size >= _ROWS_AT_ONCE:
                yield batch
                batch, size = [], 0
    if batch:
        yield batch


def _cut(reference: Rows, prediction: Rows, minute: int) -> Iterator[tuple[Rows, Rows]]:
    """A long file in runs of whole minutes, so that no segment is split. `minute` is in frames."""
    sides = reference, prediction
    if sum(len(rows["frame"]) for rows in sides) <= _ROWS_AT_ONCE:
        yield sides
        return
    minutes = [(rows["frame"] // minute).clip(0, MAX_HOURS * 60).astype(np.int16) for rows in sides]
    orders = [np.argsort(each, kind="stable") for each in minutes]
    # For each side, how many of its rows lie before each minute.
    before = np.stack([np.bincount(each + 1, minlength=MAX_HOURS * 60 + 2).cumsum() for each in minutes])
    _, cuts = np.unique(before.sum(axis=0) // _ROWS_AT_ONCE, return_index=True)
    for first, stop in pairwise([*cuts, -1]):
        ours, theirs = (orders[side][before[side, first] : before[side, stop]] for side in (0, 1))
        yield take(reference, ours), take(prediction, theirs)


def _on_grid(rows: Rows) -> Rows:
    """The distinct rows once angles are clipped and rounded down to the grid of 2019."""
    azimuth = rows["azimuth"].round(3).clip(-180, 180 - GRID_2019) // GRID_2019 * GRID_2019
    elevation = rows["elevation"].round(3).clip(-GRID_ELEVATION, GRID_ELEVATION) // GRID_2019 * GRID_2019
    point = (azimuth + 180) // GRID_2019 * 9 + (elevation + GRID_ELEVATION) // GRID_2019  # of 36 by 9
    _, distinct = np.unique(rows["key"] * 36 * 9 + point.astype(int), return_index=True)
    return take({**rows, "azimuth": azimuth, "elevation": elevation}, distinct)
