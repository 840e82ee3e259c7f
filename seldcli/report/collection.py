"""The recordings of a report: their labels, class names, lengths and clock times."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from seldcli.classes import positions
from seldcli.errors import InputError, naming
from seldcli.events import Events, Spans
from seldcli.io.audio import audio_seconds
from seldcli.io.audio.decoders import open_decoder
from seldcli.io.corpus import find_inputs
from seldcli.io.labels import LabelFile, label_suffixes, read_recordings, write_recordings
from seldcli.io.labels.classlist import resolve_classes
from seldcli.metrics.lengths import check_audio_fits
from seldcli.metrics.sides import Entry, find_audio
from seldcli.report.directions import DirectionMap

_LEAST_SECONDS = 0.001  # so that an event that was marked as a point in time still has a direction


@dataclass(frozen=True, eq=False)
class Take:
    """What a report needs of one recording. Its rows by frame are not kept, so that weeks fit in memory."""

    name: str  # its path below the folder that was given; with its audio's suffix, if that is known
    spans: Spans
    directions: DirectionMap
    seconds: float | None  # of its audio
    started: datetime | None  # by the recorder's clock

    @classmethod
    def of(
        cls, name: str, events: Events, seconds: float | None = None, started: datetime | None = None
    ) -> "Take":
        return cls(name, events.spans(), DirectionMap.of(events, 1 / events.frame_rate), seconds, started)

    @classmethod
    def of_file(cls, name: str, file: LabelFile) -> "Take":
        if not file.dialect.timed:
            return cls.of(name, file.events, started=file.started)
        spans = file.spans()  # a listed event has one direction, so its frames add nothing
        lengths = np.maximum(spans.end - spans.start, _LEAST_SECONDS)
        return cls(name, spans, DirectionMap.of(spans.events, lengths), None, file.started)

    @property
    def end(self) -> float:
        """The second at which its last event ends."""
        return float(self.spans.end.max(initial=0))

    def with_classes(self, names: Sequence[str]) -> "Take":
        events, directions = self.spans.events, self.directions
        spans = self.spans._replace(events=events.with_classes(names))
        if events.names:
            directions = directions.relabelled(np.array(positions(events.names, names)))
        return replace(self, spans=spans, directions=directions)


@dataclass(frozen=True)
class Collection:
    """Takes with one numbering of their classes."""

    takes: list[Take]
    sources: list[Path]  # the label files
    class_names: tuple[str, ...] | None

    def write_table(self, path: Path) -> None:
        """A row for each event of every recording."""
        write_recordings(path, [(take.name, take.spans, take.started) for take in self.takes])


def collect(
    labels: Sequence[Path | str],
    audio: Path | str | None = None,
    classes: Sequence[str] | None = None,
    dialect: str | None = None,
    skip: Path | None = None,
) -> Collection:
    """Read label files, folders and tables of recordings. `skip` is an earlier report among them."""
    roots = list(map(Path, labels))
    entries, takes = [], []
    for entry, file in _read(roots, dialect, skip):
        entries.append(entry)
        takes.append(Take.of_file(entry.name, file))
    if not entries:
        raise InputError(roots[0], "holds no labels but the report itself")
    _check_names_differ(entries)
    sources = [entry.path for entry in entries]
    labelled = zip(sources, (take.spans.events for take in takes), strict=True)
    names = resolve_classes(labelled, classes, roots=roots, optional=True)
    if names:
        for number, source in enumerate(sources):
            with naming(source):
                takes[number] = takes[number].with_classes(names)
    if audio:
        takes = list(map(_with_audio, takes, sources, find_audio(entries, Path(audio))))
    return Collection(takes, list(dict.fromkeys(sources)), names)


def _read(roots: Sequence[Path], dialect: str | None, skip: Path | None) -> Iterator[tuple[Entry, LabelFile]]:
    prefixes = _prefixes([root for root in roots if root.is_dir()])
    for each in find_inputs(roots, label_suffixes(roots)):
        name = each.relative
        if each.path not in roots:
            if skip and skip.exists() and each.path.samefile(skip):
                continue
            folder = each.path.parents[len(name.parts) - 1]
            name = prefixes[folder] / name
        for file in read_recordings(each.path, dialect):
            if file.recording is None:
                yield Entry(each.path, name), file
            else:
                yield Entry(each.path, Path(file.recording), is_listed=True), file


def _prefixes(folders: Sequence[Path]) -> dict[Path, Path]:
    """What tells several folders apart, since every card of a recorder holds the same file names."""
    full = {folder: Path(os.path.normpath(folder.absolute())) for folder in folders}
    return {
        folder: path.relative_to(os.path.commonpath(list(full.values()))) for folder, path in full.items()
    }


def _check_names_differ(entries: Sequence[Entry]) -> None:
    """So that no recording counts twice, as it would from a folder that holds its own table."""
    seen: dict[Path, Entry] = {}
    for entry in entries:
        other = seen.setdefault(entry.bare_name, entry)
        if other is not entry:
            problem = f"has labels of {entry.name}, as {other.path} has"
            raise InputError(entry.path, problem, advice="give only one of the two")


def _with_audio(take: Take, source: Path, recording: Path) -> Take:
    seconds = audio_seconds(recording)
    check_audio_fits(source, take.end, recording, seconds)
    with open_decoder(recording) as decoder:
        started = decoder.started or take.started
    name = (Path(take.name).parent / recording.name).as_posix()
    return replace(take, name=name, seconds=seconds, started=started)
