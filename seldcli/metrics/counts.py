"""Tallies by file and class, from which every figure follows. They add up over any set of files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seldcli.errors import SeldError
from seldcli.metrics.matching import angle_for, fold, match
from seldcli.metrics.rules import Rules
from seldcli.spec.common import MAX_HOURS
from seldcli.spec.labels import MAX_SOURCES, RATE_2019

Rows = dict[str, np.ndarray]  # frame, label, track, azimuth, elevation; perhaps distance and onscreen
Counts = dict[str, np.ndarray]  # each (files, classes); what belongs to no class is booked under the first

_FILE_SPAN = MAX_HOURS * 3600 * RATE_2019  # files lie end to end on one axis of frames, this far apart
_ROWS_AT_ONCE = 100_000
_SLOTS_2025 = 10


class TooCrowded(SeldError):
    def __init__(self, file: int, frame: int, side: int) -> None:
        super().__init__(f"frame {frame} has more than {MAX_SOURCES} sources to match, which is the limit")
        self.file, self.side = file, side  # side 0 is the reference


def count(pairs: Sequence[tuple[Rows, Rows]], classes: int, rules: Rules) -> tuple[Counts, Counter[str]]:
    """Tally (reference, prediction) files; also how often each fault of the official scorer was met."""
    sizes = np.cumsum([len(reference["frame"]) + len(prediction["frame"]) for reference, prediction in pairs])
    edges = np.flatnonzero(np.diff(sizes // _ROWS_AT_ONCE)) + 1
    faults: Counter[str] = Counter()
    parts = []
    for first, stop in zip([0, *edges], [*edges, len(pairs)], strict=True):
        tally = _Tally(range(first, stop), classes, rules, faults)
        tally.run(pairs[first:stop])
        parts.append(tally.counts)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, +faults


@dataclass(frozen=True)
class _Cells:
    """The rows of both sides, grouped by a key that each is sorted by."""

    key: np.ndarray
    sizes: np.ndarray  # (2, cells)

    @classmethod
    def of(cls, reference: np.ndarray, prediction: np.ndarray) -> "_Cells":
        key, cell = _group(np.concatenate([reference, prediction]))
        sides = np.split(cell, [len(reference)])
        return cls(key, np.stack([np.bincount(side, minlength=len(key)) for side in sides]))


class _Tally:
    """Counts a batch of files in one pass."""

    def __init__(self, files: range, classes: int, rules: Rules, faults: Counter[str]) -> None:
        self.files, self.classes, self.rules, self.faults = files, classes, rules, faults
        self.counts: Counts = {}

    def run(self, pairs: Sequence[tuple[Rows, Rows]]) -> None:
        reference, prediction = (self._join([pair[side] for pair in pairs]) for side in (0, 1))
        lengths = self._lengths(reference, prediction)
        reference, prediction = (self._scored(rows, lengths) for rows in (reference, prediction))
        if self.rules.year == 2019:
            self._count_apart(reference, prediction, lengths)
        else:
            self._count_jointly(self._ordered(reference, 0), self._ordered(prediction, 1))

    def _join(self, files: Sequence[Rows]) -> Rows:
        optional = ["distance"] * self.rules.distance + ["onscreen"] * self.rules.onscreen
        filled = [rows for rows in files if len(rows["frame"])]
        joined = {
            name: np.concatenate([rows[name] for rows in filled] or [np.zeros(0, int)])
            for name in ("frame", "label", "track", "azimuth", "elevation", *optional)
        }
        return {**joined, "file": np.repeat(np.arange(len(files)), [len(rows["frame"]) for rows in files])}

    def _lengths(self, reference: Rows, prediction: Rows) -> np.ndarray:
        """How many frames of each file are scored."""
        year = self.rules.year
        last = np.full(len(self.files), 60 * self.rules.frame_rate - 1 if year <= 2021 else 0)
        if self.rules.corrected or year > 2021:
            for rows in (reference, prediction)[: 1 + self.rules.corrected]:
                np.maximum.at(last, rows["file"], rows["frame"].astype(last.dtype))
        if self.rules.corrected or year <= 2021:
            return last + 1
        return -(-last // self.rules.segment) * self.rules.segment

    def _scored(self, rows: Rows, lengths: np.ndarray) -> Rows:
        if self.rules.year == 2019:  # whose scorer uses both as Python indices
            rows["label"] %= self.classes
            rows["frame"] += 60 * RATE_2019 * (rows["frame"] < 0)
        valid = (rows["frame"] >= 0) & (rows["label"] >= 0) & (rows["label"] < self.classes)
        early = rows["frame"] < lengths[rows["file"]]
        self.faults["late"] += int((valid & ~early).sum())
        rows["moment"] = rows.pop("file") * _FILE_SPAN + rows.pop("frame")
        rows["key"] = rows["moment"] * self.classes + rows["label"]
        kept = np.flatnonzero(valid & early)
        return _take(rows, kept[np.argsort(rows["key"][kept], kind="stable")])

    def _ordered(self, rows: Rows, side: int) -> Rows:
        """Rows that share a frame and class go by track and direction; officially they stay as written."""
        twin = rows["key"][1:] == rows["key"][:-1]
        shared = np.flatnonzero(np.r_[twin, False] | np.r_[False, twin])
        crowd = _take(rows, shared)
        azimuth = fold(crowd["azimuth"]) if self.rules.fold else (crowd["azimuth"].round(6) + 180) % 360
        rest = [crowd[name] for name in ("onscreen", "distance") if name in crowd]
        order = shared[
            np.lexsort([*rest, crowd["elevation"], azimuth.round(6), crowd["track"], crowd["key"]])
        ]
        if self.rules.corrected:
            for column in rows.values():
                column[shared] = column[order]
        elif self.rules.year == 2025:
            self.faults["order"] += int((order != shared).sum())
            return self._in_slots(rows)
        elif 2021 <= self.rules.year <= 2023 and side == 0:
            self.faults["order"] += int((order != shared).sum())
        return rows

    def _in_slots(self, rows: Rows) -> Rows:
        """The 2025 scorer has ten slots for a class in a frame, and a further row overwrites the first."""
        key = rows["key"]
        source = np.arange(len(key))
        for full in np.unique(key[_SLOTS_2025:][key[_SLOTS_2025:] == key[:-_SLOTS_2025]]):
            first, stop = np.searchsorted(key, [full, full + 1])
            free = list(range(_SLOTS_2025))
            for row in range(first, first + _SLOTS_2025):
                slot = rows["track"][row] if rows["track"][row] in free else free[0]
                free.remove(slot)
                source[row] = stop - 1 if slot == 0 else row
            source[first + _SLOTS_2025 : stop] = -1
        self.faults["slots"] += int((source < 0).sum())
        return _take(rows, source[source >= 0])

    def _pairs(self, reference: Rows, prediction: Rows, cells: _Cells, per_frame: int) -> Rows:
        """The matched pairs: cell, the rows on both sides, the reference's place in its cell, and angle."""
        if (crowded := (cells.sizes > MAX_SOURCES) & (cells.sizes[::-1] > 0)).any():
            side, cell = np.argwhere(crowded)[0]
            file, frame = divmod(cells.key[cell] // per_frame, _FILE_SPAN)
            raise TooCrowded(self.files[file], frame, side)
        starts = cells.sizes.cumsum(axis=1) - cells.sizes
        angle = angle_for(self.rules)

        def cost(cell: np.ndarray, place: np.ndarray, other: np.ndarray) -> np.ndarray:
            ours, theirs = starts[0, cell] + place, starts[1, cell] + other
            true, guessed = (
                (reference["azimuth"][ours], reference["elevation"][ours]),
                (
                    prediction["azimuth"][theirs],
                    prediction["elevation"][theirs],
                ),
            )
            return angle(*true, *guessed)

        none = np.zeros(0, int)
        batches = [(none, none, none, none), *match(cells.sizes[0], cells.sizes[1], cost)]
        cell, place, other, angles = map(np.concatenate, zip(*batches, strict=True))
        rows = {"reference": starts[0, cell] + place, "prediction": starts[1, cell] + other}
        return {"cell": cell, "place": place, "angle": angles, **rows}

    def _units(self, cells: _Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Segment and class of each unit, each cell's unit, and the most rows of each side in one frame."""
        moment, label = np.divmod(cells.key, self.classes)
        key, unit = _group(moment // self.rules.segment * self.classes + label)
        most = np.zeros((2, len(key)), int)
        for side in (0, 1):
            np.maximum.at(most[side], unit, cells.sizes[side])
        return key, unit, most.clip(max=1) if self.rules.year <= 2020 else most

    def _count_jointly(self, reference: Rows, prediction: Rows) -> None:
        """From 2020: a detection counts only in the right class and near the right direction."""
        rules = self.rules
        cells = _Cells.of(reference["key"], prediction["key"])
        key, unit_of_cell, (true, guessed) = self._units(cells)
        pairs = self._pairs(reference, prediction, cells, self.classes)
        unit_of_pair = unit_of_cell[pairs["cell"]]

        # A track is a place among a unit's reference rows; 2020 has one, which takes the sum of all angles.
        place = pairs["place"] * (rules.year > 2020)
        track_key, track = _group(unit_of_pair * MAX_SOURCES + place)
        unit = track_key // MAX_SOURCES
        common = np.bincount(unit_of_cell, cells.sizes.all(axis=0), len(key))
        angle = np.bincount(track, pairs["angle"]) / (
            np.bincount(track) if rules.year > 2020 else common[unit]
        )
        hit = angle <= rules.threshold + 1e-6 * (rules.corrected and rules.year < 2024)

        if rules.distance:
            truth = reference["distance"][pairs["reference"]]
            error = np.abs(truth - prediction["distance"][pairs["prediction"]])
            relative = error / (truth + np.finfo(float).eps)
            self._add(key[unit_of_pair], pairs=1, distance=error, relative=relative)
            if rules.year >= 2024:
                hit[track] &= relative <= 1  # a unit is one frame, so each track has one pair
        if rules.onscreen:
            agree = reference["onscreen"][pairs["reference"]] == prediction["onscreen"][pairs["prediction"]]
            self._add(key[unit_of_pair], agreed=agree, agreed_hits=agree & hit[track])
        self._add(key[unit], matched=1, angle=angle, hits=hit)

        paired = np.minimum(true, guessed) * (common > 0)
        misses, extras = true - paired, guessed - paired
        apart = (true > 0) & (guessed > 0) & (common == 0)
        if rules.year == 2020 or not rules.corrected:
            misses[apart], extras[apart] = guessed[apart], 0
            self.faults["apart"] += int(apart.sum()) * (rules.year > 2020)
        self._add(key, references=true, predictions=guessed, misses=misses, extras=extras)
        astray = np.bincount(unit, ~hit, len(key))
        self._add_errors(
            key, *((misses + astray, extras) if rules.year == 2020 else (misses, extras + astray))
        )

    def _count_apart(self, reference: Rows, prediction: Rows, lengths: np.ndarray) -> None:
        """2019: detection without regard to direction, and direction without regard to class."""
        sides = [_on_grid(rows) for rows in (reference, prediction)]
        seen = [rows["key"][rows["moment"] % RATE_2019 < RATE_2019 - 1] for rows in sides]
        key, _, (true, guessed) = self._units(_Cells.of(*seen))
        self._add(key, references=true, predictions=guessed, hits=true & guessed)
        self._add_errors(key, true > guessed, guessed > true)

        frames = _Cells.of(sides[0]["moment"], sides[1]["moment"])
        pairs = self._pairs(sides[0], sides[1], frames, 1)
        key = frames.key // RATE_2019 * self.classes
        self._add(key[pairs["cell"]], angle=pairs["angle"])
        self._add(key, entries=frames.sizes[1], uneven=frames.sizes[0] != frames.sizes[1])
        self._add(np.arange(len(lengths)) * (_FILE_SPAN // RATE_2019) * self.classes, frames=lengths)

    def _add_errors(self, key: np.ndarray, misses: np.ndarray, extras: np.ndarray) -> None:
        """A miss and an extra in one segment are one substitution."""
        segments, segment = _group(key // self.classes)
        errors = np.maximum(np.bincount(segment, misses), np.bincount(segment, extras))
        self._add(segments * self.classes, errors=errors)

    def _add(self, unit_key: np.ndarray, **amounts: np.ndarray | int) -> None:
        segment, label = np.divmod(unit_key, self.classes)
        slot = segment // (_FILE_SPAN // self.rules.segment) * self.classes + label
        for name, amount in amounts.items():
            totals = np.bincount(slot, np.broadcast_to(amount, slot.shape), len(self.files) * self.classes)
            self.counts[name] = totals.astype(float).reshape(len(self.files), self.classes)


def _on_grid(rows: Rows) -> Rows:
    """The distinct rows once angles are clipped and rounded down to the 10 degree grid of 2019."""
    azimuth = (rows["azimuth"].round(3).clip(-180, 170) // 10).astype(int)
    elevation = (rows["elevation"].round(3).clip(-40, 40) // 10).astype(int)
    _, distinct = np.unique((rows["key"] * 36 + azimuth + 18) * 9 + elevation + 4, return_index=True)
    return _take({**rows, "azimuth": azimuth * 10.0, "elevation": elevation * 10.0}, distinct)


def _take(rows: Rows, index: np.ndarray) -> Rows:
    return {name: column[index] for name, column in rows.items()}


def _group(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys and each one's index among them: `np.unique`, but quick on nearly sorted keys."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    new = np.ones(len(keys), bool)
    new[1:] = ordered[1:] != ordered[:-1]
    group = np.empty(len(keys), int)
    group[order] = new.cumsum() - 1
    return ordered[new], group
