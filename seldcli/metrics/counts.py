"""Tallies by file and class, from which every figure follows. They add up over any set of files.

A *cell* is one class in one frame, and a *unit* one class in one segment. The tallies are:

- `references`, `predictions`: sources in units, on each side
- `matched`: sources found in the right class; `hits`: those of them near enough; `angle`: their degrees off
- `misses`, `extras`: sources that only the reference has, or only the prediction
- `errors`: substitutions, deletions and insertions
- `pairs`: matched rows; `distance`, `relative`: their errors, in metres and as shares of the truth
- `agreed`, `agreed_hits`: matched rows, and hits, with equal on-screen flags
- in 2019, `frames`; `uneven`: those with unequal numbers of sources; `entries`: predicted rows
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from seldcli.errors import SeldError
from seldcli.geometry import GRID_2019
from seldcli.metrics.matching import angle_for, fold_azimuth, match
from seldcli.metrics.rows import Rows, group, take
from seldcli.metrics.rules import Rules
from seldcli.spec.common import MAX_HOURS
from seldcli.spec.labels import MAX_SOURCES, RATE_2019

Counts = dict[str, np.ndarray]  # each (files, classes); what belongs to no class is booked under the first

GRID_ELEVATION = 40  # degrees up and down that the grid of 2019 reaches
_FILE_SPAN = MAX_HOURS * 3600 * RATE_2019  # files lie end to end on one axis of frames, this far apart
_ROWS_AT_ONCE = 100_000  # bounds the memory of counting
_ROUNDING = 1e-6  # degrees by which an error at the threshold may seem to pass it


class TooCrowded(SeldError):
    def __init__(self, file: int, frame: int, side: int) -> None:
        super().__init__(f"frame {frame} has more than {MAX_SOURCES} sources to match, which is the limit")
        self.file, self.side = file, side  # side 0 is the reference


class _Piece(NamedTuple):
    """Both sides of a file, or of some whole minutes of a long one."""

    file: int
    reference: Rows
    prediction: Rows


def count(
    pairs: Sequence[tuple[Rows, Rows]], classes: int, rules: Rules, seconds: Sequence[float] | None = None
) -> tuple[Counts, Counter[str]]:
    """Tally (reference, prediction) files; also how often each fault of the official scorer was met.

    `seconds` are the recordings' lengths, where known. Only corrected rules go by them.
    """
    lengths = np.array([_scored_frames(*pair, rules) for pair in pairs])
    if seconds is not None and rules.corrected:
        lengths = np.array([frames_in(each, rules.edition.frame_rate) for each in seconds])
    tally = _Tally(lengths, classes, rules)
    for batch in _batches(pairs, minute=60 * rules.edition.frame_rate):
        tally.add(batch)
    return tally.counts, +tally.faults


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


@dataclass(frozen=True)
class _Cells:
    """The rows of both sides, grouped by a key that each is sorted by."""

    key: np.ndarray
    sizes: np.ndarray  # (2, cells): the rows of the reference and of the prediction

    @classmethod
    def of(cls, reference: np.ndarray, prediction: np.ndarray) -> "_Cells":
        key, cell = group(np.concatenate([reference, prediction]))
        sides = np.split(cell, [len(reference)])
        return cls(key, np.stack([np.bincount(side, minlength=len(key)) for side in sides]))


class _Tally:
    """Counts batches of files, each in one pass.

    A row's `moment` is its frame on the axis that all files share, and its `key` is its cell.
    """

    def __init__(self, lengths: np.ndarray, classes: int, rules: Rules) -> None:
        self.lengths, self.classes, self.rules, self.edition = lengths, classes, rules, rules.edition
        self.counts: Counts = {}
        self.faults: Counter[str] = Counter()
        if not self.edition.joint:
            self._tally_of("frames")[:, 0] = lengths

    def add(self, batch: Sequence[_Piece]) -> None:
        files = [piece.file for piece in batch]
        reference = self._scored(self._join([piece.reference for piece in batch], files))
        prediction = self._scored(self._join([piece.prediction for piece in batch], files))
        if self.edition.joint:
            reference = self._ordered(reference, "reference")
            prediction = self._ordered(prediction, "prediction")
            self._count_jointly(reference, prediction)
        else:
            self._count_apart(_on_grid(reference), _on_grid(prediction))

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
        rows["moment"] = rows.pop("file") * _FILE_SPAN + rows.pop("frame")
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

    def _pairs(self, reference: Rows, prediction: Rows, cells: _Cells, keys_per_frame: int) -> Rows:
        """The matched pairs: cell, the rows on both sides, the reference's place in its cell, and angle."""
        crowded = (cells.sizes > MAX_SOURCES) & (cells.sizes[::-1] > 0)
        if crowded.any():
            side, cell = np.argwhere(crowded)[0]
            file, frame = divmod(cells.key[cell] // keys_per_frame, _FILE_SPAN)
            raise TooCrowded(file, frame, side)
        starts = cells.sizes.cumsum(axis=1) - cells.sizes
        angle = angle_for(self.rules)

        def cost(cell: np.ndarray, place: np.ndarray, other: np.ndarray) -> np.ndarray:
            ours, theirs = starts[0, cell] + place, starts[1, cell] + other
            true = reference["azimuth"][ours], reference["elevation"][ours]
            guessed = prediction["azimuth"][theirs], prediction["elevation"][theirs]
            return angle(*true, *guessed)

        none = np.zeros(0, int)
        batches = [(none, none, none, none), *match(cells.sizes[0], cells.sizes[1], cost)]
        cell, place, other, angles = map(np.concatenate, zip(*batches, strict=True))
        rows = {"reference": starts[0, cell] + place, "prediction": starts[1, cell] + other}
        return {"cell": cell, "place": place, "angle": angles, **rows}

    def _units(self, cells: _Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each unit's key, each cell's unit, and (2, units) sources: the most rows in any one frame."""
        moment, label = np.divmod(cells.key, self.classes)
        key, unit = group(moment // self.edition.segment * self.classes + label)
        sources = np.zeros((2, len(key)), int)
        for side in (0, 1):
            np.maximum.at(sources[side], unit, cells.sizes[side])
        return key, unit, sources if self.edition.counts_sources else sources.clip(max=1)

    def _count_jointly(self, reference: Rows, prediction: Rows) -> None:
        """A detection counts only in the right class and near the right direction."""
        rules, edition = self.rules, self.edition
        cells = _Cells.of(reference["key"], prediction["key"])
        key, unit_of_cell, (true, guessed) = self._units(cells)
        pairs = self._pairs(reference, prediction, cells, self.classes)
        unit_of_pair = unit_of_cell[pairs["cell"]]
        common_frames = np.bincount(unit_of_cell, cells.sizes.all(axis=0), len(key))

        # A source is a place among a unit's reference rows, and its error the mean over its pairs.
        if edition.counts_sources:
            source_key, source = group(unit_of_pair * MAX_SOURCES + pairs["place"])
            unit = source_key // MAX_SOURCES
            angle = np.bincount(source, pairs["angle"]) / np.bincount(source)
        else:  # the class is one source, whose error in a frame is the sum of all pairs' errors
            unit, source = group(unit_of_pair)
            angle = np.bincount(source, pairs["angle"]) / common_frames[unit]
        forgives_rounding = rules.corrected and edition.angle_formula == "cosine"
        hit = angle <= rules.threshold + (_ROUNDING if forgives_rounding else 0)

        if rules.distance:
            truth = reference["distance"][pairs["reference"]]
            error = np.abs(truth - prediction["distance"][pairs["prediction"]])
            relative = error / (truth + np.finfo(float).eps)
            self._book(key[unit_of_pair], pairs=1, distance=error, relative=relative)
            if edition.judges_distance:
                hit[source] &= relative <= 1  # a unit is one frame, so each source has one pair
        if rules.onscreen:
            agree = reference["onscreen"][pairs["reference"]] == prediction["onscreen"][pairs["prediction"]]
            self._book(key[unit_of_pair], agreed=agree, agreed_hits=agree & hit[source])
        self._book(key[unit], matched=1, angle=angle, hits=hit)

        paired = np.where(common_frames > 0, np.minimum(true, guessed), 0)
        misses, extras = true - paired, guessed - paired
        apart = (true > 0) & (guessed > 0) & (common_frames == 0)
        if not (rules.corrected and edition.counts_sources):
            misses[apart], extras[apart] = guessed[apart], 0
        if edition.counts_sources and not rules.corrected:
            self.faults["apart"] += int(apart.sum())
        self._book(key, references=true, predictions=guessed, misses=misses, extras=extras)
        astray = np.bincount(unit, ~hit, len(key))
        if edition.counts_sources:
            self._book_errors(key, misses, extras + astray)
        else:
            self._book_errors(key, misses + astray, extras)

    def _count_apart(self, reference: Rows, prediction: Rows) -> None:
        """Detection without regard to direction, and direction without regard to class."""
        segment = self.edition.segment
        # Detection overlooks the last frame of each segment.
        seen = [rows["key"][rows["moment"] % segment < segment - 1] for rows in (reference, prediction)]
        key, _, (true, guessed) = self._units(_Cells.of(*seen))
        self._book(key, references=true, predictions=guessed, hits=true & guessed)
        self._book_errors(key, true > guessed, guessed > true)

        frames = _Cells.of(reference["moment"], prediction["moment"])
        pairs = self._pairs(reference, prediction, frames, 1)
        key = frames.key // segment * self.classes
        self._book(key[pairs["cell"]], angle=pairs["angle"])
        self._book(key, entries=frames.sizes[1], uneven=frames.sizes[0] != frames.sizes[1])

    def _book_errors(self, key: np.ndarray, misses: np.ndarray, extras: np.ndarray) -> None:
        """A miss and an extra in one segment are one substitution."""
        segments, segment = group(key // self.classes)
        errors = np.maximum(np.bincount(segment, misses), np.bincount(segment, extras))
        self._book(segments * self.classes, errors=errors)

    def _book(self, unit_key: np.ndarray, **amounts: np.ndarray | int) -> None:
        """Add amounts, one for each unit, to their files and classes."""
        segment, label = np.divmod(unit_key, self.classes)
        file = segment // (_FILE_SPAN // self.edition.segment)
        slot = file * self.classes + label
        first = slot.min() if len(slot) else 0
        for name, amount in amounts.items():
            totals = np.bincount(slot - first, np.broadcast_to(amount, slot.shape))
            self._tally_of(name).reshape(-1)[first : first + len(totals)] += totals

    def _tally_of(self, name: str) -> np.ndarray:
        if name not in self.counts:
            self.counts[name] = np.zeros((len(self.lengths), self.classes))
        return self.counts[name]


def _on_grid(rows: Rows) -> Rows:
    """The distinct rows once angles are clipped and rounded down to the grid of 2019."""
    azimuth = rows["azimuth"].round(3).clip(-180, 180 - GRID_2019) // GRID_2019 * GRID_2019
    elevation = rows["elevation"].round(3).clip(-GRID_ELEVATION, GRID_ELEVATION) // GRID_2019 * GRID_2019
    point = (azimuth + 180) // GRID_2019 * 9 + (elevation + GRID_ELEVATION) // GRID_2019  # of 36 by 9
    _, distinct = np.unique(rows["key"] * 36 * 9 + point.astype(int), return_index=True)
    return take({**rows, "azimuth": azimuth, "elevation": elevation}, distinct)
