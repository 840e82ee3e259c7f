"""The vote on label files: which belong together, and the classes and columns that all results share."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from seldcli.classes import DATASETS
from seldcli.errors import InputError, SeldError, naming
from seldcli.events import Events
from seldcli.io.atomic import write_text
from seldcli.io.labels import LabelFile
from seldcli.io.labels.classlist import resolve_classes
from seldcli.io.labels.conversion import Conversion
from seldcli.io.labels.dialects import DIALECTS
from seldcli.metrics.class_order import better_order
from seldcli.metrics.rows import rows_of
from seldcli.metrics.rules import Rules
from seldcli.metrics.sides import Entry, Side
from seldcli.spec.common import LABEL_RATE
from seldcli.voting import vote

log = logging.getLogger(__name__)

_SAMPLED_RECORDINGS = 20  # enough to show that classes are in another order


@dataclass(frozen=True)
class Ballot:
    """One recording, with each system's labels for it, or None."""

    name: Path  # relative, without a suffix
    entries: list[Entry | None]

    def complete(self, systems: Sequence[Path]) -> list[Entry]:
        """A missing file is no vote for silence, since the system may have failed on it."""
        found = [entry for entry in self.entries if entry]
        for system, entry in zip(systems, self.entries, strict=True):
            if entry is None:
                advice = "if it heard nothing there, give it an empty file"
                raise InputError(system, f"has nothing for {found[0].place}", advice=advice)
        return found


def find_ballots(systems: Sequence[Path], conversion: Conversion, out: Path) -> list[Ballot]:
    """Each system is a folder, a table of recordings, or one recording's file.

    Files go together by their stem, or by their relative path where a system has a stem twice.
    """
    places = [system.resolve() for system in systems]
    if twice := [system for system, place in zip(systems, places, strict=True) if places.count(place) > 1]:
        raise InputError(twice[0], "is given twice, and would vote twice")
    sides = [Side.of(system, lambda path: list(conversion.read(path)), "labels") for system in systems]
    if all(side.is_single for side in sides):
        return [_single_ballot([side.entries[0] for side in sides])]

    listings = [_without_results(side, out) for side in sides]
    stem_counts = [Counter(entry.stem for entry in entries) for entries in listings]
    ambiguous = {stem for counts in stem_counts for stem, count in counts.items() if count > 1}
    ballots: dict[tuple[Path | None, str], Ballot] = {}
    for number, entries in enumerate(listings):
        for entry in entries:
            key = (entry.bare_name.parent if entry.stem in ambiguous else None, entry.stem)
            ballot = ballots.setdefault(key, Ballot(entry.bare_name, [None] * len(sides)))
            if rival := ballot.entries[number]:
                raise InputError(entry.place, f"is for the same recording as {rival.place}")
            ballot.entries[number] = entry
    return list(ballots.values())


def _single_ballot(entries: Sequence[Entry]) -> Ballot:
    """Files that are named one by one are of one recording, unless they look like a/*.csv b/*.csv."""
    if 1 < len({entry.stem for entry in entries}) < len(entries):
        raise SeldError("these files seem to be of several recordings", "give each system's folder")
    return Ballot(entries[0].bare_name, list(entries))


def _without_results(side: Side, out: Path) -> list[Entry]:
    """Earlier results may lie inside a system's folder."""
    results = out.resolve()
    if not side.folder or side.path.resolve() not in results.parents:
        return side.entries
    return [entry for entry in side.entries if not entry.path.resolve().is_relative_to(results)]


@dataclass(frozen=True)
class Merger:
    """How to merge each recording's files."""

    conversion: Conversion  # reads the files and writes the result
    min_votes: int | None
    classes: tuple[str, ...] | None  # what the systems' indices refer to
    keeps_distance: bool

    @classmethod
    def of(
        cls,
        systems: Sequence[Path],
        ballots: Sequence[Ballot],
        conversion: Conversion,
        min_votes: int | None,
        target: Path,
    ) -> "Merger":
        """Goes by each system's first file with rows, and by all files if any of those has names.

        `target` is where a result goes.
        """
        firsts = (next(_filled(ballots, number, conversion), None) for number in range(len(systems)))
        samples = [file for file in firsts if file]
        without_distance = [file for file in samples if file.events.distance is None]
        if 0 < len(without_distance) < len(samples):
            log.warning("%s: has no distances, so the results have none", without_distance[0].path)

        has_names = any(file.names for file in samples)
        needs_names = has_names or DIALECTS[conversion.to].named
        every_file = (file for number in range(len(systems)) for file in _filled(ballots, number, conversion))
        classes = resolve_classes(
            ((file.path, file) for file in (every_file if has_names else samples)),
            conversion.classes,
            usual=_usual_classes(samples, conversion) if needs_names else None,
            roots=[system for system in systems if system.is_dir()],
            optional=not needs_names,
        )
        if has_names and not conversion.classes and not DIALECTS[conversion.to].named:
            conversion = conversion.with_indices_for(classes, target)
        merger = cls(conversion, min_votes, classes, keeps_distance=not without_distance)
        if not all(file.names for file in samples):
            merger._warn_of_class_orders(systems, ballots)
        return merger

    def write(self, entries: Sequence[Entry], target: Path) -> None:
        systems = [self._events(_read(entry, self.conversion)) for entry in entries]
        with naming(entries[0].place):
            write_text(target, self.conversion.text_of(vote(systems, self.min_votes)))

    def _warn_of_class_orders(self, systems: Sequence[Path], ballots: Sequence[Ballot]) -> None:
        """A system whose indices follow another list would be outvoted without a sign."""
        recordings = []
        for ballot in ballots[:: math.ceil(len(ballots) / _SAMPLED_RECORDINGS)]:
            with suppress(SeldError, OSError):  # the recording's own vote reports it
                files = (_read(entry, self.conversion) for entry in ballot.complete(systems))
                recordings.append([rows_of(self._events(file).at_rate(LABEL_RATE)) for file in files])
        if not recordings:
            return
        classes = 1 + max(int(rows["label"].max(initial=0)) for each in recordings for rows in each)
        for number, system in enumerate(systems[1:], 1):
            better = better_order([(each[0], each[number]) for each in recordings], classes, Rules())
            if better and better.decisive:
                advice = "if so, name each system's classes first, with `seld convert --to events --classes`"
                log.warning(
                    "%s: seems to number its classes otherwise than %s; %s", system, systems[0], advice
                )

    def _events(self, file: LabelFile) -> Events:
        events = file.events if self.keeps_distance else replace(file.events, distance=None)
        if self.classes is None and file.names_in_use:
            raise InputError(
                file.path, "has class names where other files have indices", advice="give --classes"
            )
        with naming(file.path):
            return events.with_classes(self.classes) if self.classes else events


def _usual_classes(samples: Sequence[LabelFile], conversion: Conversion) -> tuple[str, ...] | None:
    """Those of the year whose layout the files have, else the results."""
    year = "2019" if any(file.dialect.name == "2019" for file in samples) else conversion.dialect
    return DATASETS.get(year or "") or DATASETS.get(conversion.to.removesuffix("-ref"))


def _read(entry: Entry, conversion: Conversion) -> LabelFile:
    return entry.read(lambda path: list(conversion.read(path)))


def _filled(ballots: Sequence[Ballot], system: int, conversion: Conversion) -> Iterator[LabelFile]:
    """A system's files that have rows."""
    for entry in filter(None, (ballot.entries[system] for ballot in ballots)):
        with suppress(SeldError, OSError):  # the recording's own vote reports it
            if len(file := _read(entry, conversion)):
                yield file
