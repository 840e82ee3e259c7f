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

from collections import Counter
from collections.abc import Sequence

import numpy as np

from seldcli.metrics.batches import FILE_SPAN, ScoredRows
from seldcli.metrics.cells import Cells, distance_errors, matched_pairs
from seldcli.metrics.matching import angle_for
from seldcli.metrics.rows import Rows, group
from seldcli.metrics.rules import MAX_RELATIVE_ERROR, Rules
from seldcli.spec.labels import MAX_SOURCES

Counts = dict[str, np.ndarray]  # each (files, classes); what belongs to no class is booked under the first


def count(
    pairs: Sequence[tuple[Rows, Rows]], classes: int, rules: Rules, seconds: Sequence[float] | None = None
) -> tuple[Counts, Counter[str]]:
    """Tally (reference, prediction) files; also how often each fault of the official scorer was met.

    `seconds` are the recordings' lengths, where known. Only corrected rules go by them.
    """
    scored = ScoredRows(pairs, classes, rules, seconds)
    tally = _Tally(scored)
    for reference, prediction in scored:
        tally.add(reference, prediction)
    return tally.counts, +tally.faults


class _Tally:
    """Counts batches of files, each in one pass."""

    def __init__(self, scored: ScoredRows) -> None:
        self.lengths, self.classes, self.faults = scored.lengths, scored.classes, scored.faults
        self.rules, self.edition = scored.rules, scored.rules.edition
        self.counts: Counts = {}
        if not self.edition.joint:
            self._tally_of("frames")[:, 0] = self.lengths

    def add(self, reference: Rows, prediction: Rows) -> None:
        if self.edition.joint:
            self._count_jointly(reference, prediction)
        else:
            self._count_apart(reference, prediction)

    def _units(self, cells: Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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
        cells = Cells.of(reference["key"], prediction["key"])
        key, unit_of_cell, (true, guessed) = self._units(cells)
        pairs = matched_pairs(reference, prediction, cells, self.classes, angle_for(rules))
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
        hit = rules.is_near(angle)

        if rules.distance:
            error, relative = distance_errors(reference, prediction, pairs)
            self._book(key[unit_of_pair], pairs=1, distance=error, relative=relative)
            if edition.judges_distance:
                hit[source] &= (
                    relative <= MAX_RELATIVE_ERROR
                )  # a unit is one frame, so each source has one pair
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
        key, _, (true, guessed) = self._units(Cells.of(*seen))
        self._book(key, references=true, predictions=guessed, hits=true & guessed)
        self._book_errors(key, true > guessed, guessed > true)

        frames = Cells.of(reference["moment"], prediction["moment"])
        pairs = matched_pairs(reference, prediction, frames, 1, angle_for(self.rules))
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
        file = segment // (FILE_SPAN // self.edition.segment)
        slot = file * self.classes + label
        first = slot.min() if len(slot) else 0
        for name, amount in amounts.items():
            totals = np.bincount(slot - first, np.broadcast_to(amount, slot.shape))
            self._tally_of(name).reshape(-1)[first : first + len(totals)] += totals

    def _tally_of(self, name: str) -> np.ndarray:
        if name not in self.counts:
            self.counts[name] = np.zeros((len(self.lengths), self.classes))
        return self.counts[name]
