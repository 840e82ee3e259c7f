"""The recordings of a report: their labels, class names, lengths and clock times."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from seldcli.errors import InputError, SeldError, naming
from seldcli.events import Events
from seldcli.io.audio import audio_seconds
from seldcli.io.audio.decoders import open_decoder
from seldcli.io.corpus import find_inputs
from seldcli.io.labels import LabelFile, label_suffixes, read_recordings, write_recordings
from seldcli.io.labels.classlist import resolve_classes
from seldcli.metrics.lengths import check_audio_fits
from seldcli.metrics.sides import Entry, find_audio
from seldcli.spec.scoring import MAX_SCORED_ROWS


@dataclass(frozen=True, eq=False)
class Take:
    """One recording's events."""

    name: str  # its path below the folder that was given; its audio's suffix, if that is known
    events: Events
    seconds: float | None = None  # of its audio
    started: datetime | None = None  # by the recorder's clock


@dataclass(frozen=True)
class Collection:
    """Takes with one numbering of their classes, and with directions of one kind."""

    takes: list[Take]
    sources: list[Path]  # the label files
    class_names: tuple[str, ...] | None

    def write_table(self, path: Path) -> None:
        """A row for each event of every recording."""
        write_recordings(path, [(take.name, take.events, take.started) for take in self.takes])


def collect(
    labels: Sequence[Path | str],
    audio: Path | str | None = None,
    classes: Sequence[str] | None = None,
    dialect: str | None = None,
    skip: Path | None = None,
) -> Collection:
    """Read label files, folders and tables of recordings. `skip` is an earlier report among them."""
    roots = list(map(Path, labels))
    entries, files, rows = [], [], 0
    for entry, file in _read(roots, dialect, skip):
        entries.append(entry)
        files.append(file)
        rows += len(file)
        if rows > MAX_SCORED_ROWS:
            raise SeldError(f"the labels pass the limit of {MAX_SCORED_ROWS:,} rows", "report on fewer files")
    _check_names_differ(entries)
    _check_folds_agree(files)
    names = resolve_classes([(file.path, file) for file in files], classes, roots=roots, optional=True)
    recordings = find_audio(entries, Path(audio)) if audio else [None] * len(entries)

    takes = []
    for entry, file, recording in zip(entries, files, recordings, strict=True):
        with naming(file.path):
            take = Take(
                entry.name, file.events.with_classes(names) if names else file.events, None, file.started
            )
        takes.append(_with_audio(take, file, recording) if recording else take)
    return Collection(takes, list(dict.fromkeys(entry.path for entry in entries)), names)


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
            yield Entry(each.path, name, file) if file.recording is None else Entry.listed(file), file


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


def _check_folds_agree(files: Sequence[LabelFile]) -> None:
    filled = [file for file in files if len(file)]
    for file in filled:
        if file.fold != filled[0].fold:
            problem = (
                f"is from another kind of array than {filled[0].path}, so their directions do not add up"
            )
            raise InputError(file.path, problem, advice="make a report for each array")


def _with_audio(take: Take, file: LabelFile, recording: Path) -> Take:
    seconds = audio_seconds(recording)
    check_audio_fits(file, recording, seconds)
    with open_decoder(recording) as decoder:
        started = decoder.started or take.started
    name = (Path(take.name).parent / recording.name).as_posix()
    return replace(take, name=name, seconds=seconds, started=started)
