"""The labels of some recordings, wherever they are: a folder, a file, a table of recordings, or memory."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from unicodedata import normalize

import numpy as np

from seldcli.errors import InputError
from seldcli.events import Events
from seldcli.io.corpus import Companions, Input, find_inputs
from seldcli.io.labels import LabelFile, find_labels, recording_path
from seldcli.io.labels.writer import layout_for
from seldcli.metrics.rows import rows_of
from seldcli.spec.audio import AUDIO_SUFFIXES
from seldcli.spec.common import STREAM

Labels = str | PathLike[str] | Events | Mapping[str, Events]  # the mapping's keys name recordings
Read = Callable[[Path], list[LabelFile]]  # gives one for each recording in a file

IN_MEMORY = Path("<events>")  # stands for a path in messages


@dataclass(frozen=True, eq=False)
class Entry:
    """One recording's labels. Those in a folder are read only if they are needed."""

    path: Path
    relative: Path  # what names the recording
    held: LabelFile | None = None  # if it has been read
    is_listed: bool = False  # it is one of the recordings in a table or a mapping

    @classmethod
    def listed(cls, file: LabelFile) -> "Entry":
        """For one of the recordings in a table or a mapping."""
        return cls(file.path, Path(file.recording or ""), file, is_listed=True)

    @property
    def name(self) -> str:
        return self.relative.as_posix()

    @cached_property
    def bare_name(self) -> Path:
        """Without a suffix: a table may name a recording by its audio, by its labels, or bare."""
        return recording_path(self.name) if self.is_listed else self.relative.with_suffix("")

    @property
    def stem(self) -> str:
        """What two names of one recording have in common. macOS decomposes accents."""
        return normalize("NFC", self.bare_name.name).casefold()

    @property
    def place(self) -> Path:
        """Where the labels lie, or would lie if each recording of a table had a file."""
        return Path(f"{self.path}/{self.name}") if self.is_listed else self.path

    def read(self, read: Read) -> LabelFile:
        if self.held is not None:
            return self.held
        files = read(self.path)
        if len(files) != 1:
            raise InputError(
                self.path, "is a table of several recordings", advice="give it alone, not its folder"
            )
        return files[0]


@dataclass(frozen=True)
class Side:
    """The references, or one system's predictions."""

    path: Path
    entries: list[Entry]
    is_single: bool = False  # one recording's labels, which pair with others whatever their name
    folder: Companions | None = None

    @classmethod
    def of(cls, labels: Labels, read: Read, kind: str) -> "Side":
        """`kind` is what messages call one of its files."""
        if isinstance(labels, Events):
            return cls(IN_MEMORY, [Entry(IN_MEMORY, IN_MEMORY, as_file(labels))], is_single=True)
        if isinstance(labels, Mapping):
            return cls(
                IN_MEMORY, [Entry.listed(as_file(events, str(name))) for name, events in labels.items()]
            )
        path = Path(labels)
        if path.is_dir():
            folder = find_labels([path], kind=kind)
            entries = [Entry(each.path, each.relative) for each in folder.files]
            return cls(path, sorted(entries, key=lambda entry: str(entry.relative)), folder=folder)
        files = read(path)
        if len(files) == 1 and files[0].recording is None:
            return cls(path, [Entry(path, find_inputs([path], ())[0].relative, files[0])], is_single=True)
        return cls(path, list(map(Entry.listed, files)))

    def namesake(self, other: Entry, other_side: "Side") -> Entry | None:
        """The entry for the same recording: by relative path, else by stem."""
        candidates = self._by_stem.get(other.stem, [])
        if not candidates:
            return None
        if self.folder and (other_side.folder or other_side.is_single):
            return self._by_path[self.folder.match(Input(other.path, other.relative))]
        same_folder = [each for each in candidates if each.bare_name.parent == other.bare_name.parent]
        first, *rivals = same_folder or candidates
        if rivals:
            raise InputError(other.place, f"could belong with {first.place} or {rivals[0].place}")
        return first

    @cached_property
    def _by_stem(self) -> dict[str, list[Entry]]:
        found = defaultdict(list)
        for entry in self.entries:
            found[entry.stem].append(entry)
        return found

    @cached_property
    def _by_path(self) -> dict[Path, Entry]:
        return {entry.path: entry for entry in self.entries}


def find_audio(entries: Sequence[Entry], audio: Path) -> list[Path]:
    """Each entry's recording, at or below `audio`."""
    wanted = [Input(entry.place, Path(f"{entry.bare_name}.csv")) for entry in entries]
    # Recordings that share a stem are told apart as files, which those of a table are not.
    are_files = len(entries) == 1 or not any(entry.is_listed for entry in entries)
    recordings = Companions([audio], AUDIO_SUFFIXES, "audio", wanted if are_files else ())
    return [recordings.match(each) for each in wanted]


def lookup_path(file: LabelFile) -> Path:
    """Where to look for the file's class list. Events in memory, like a stream, lie beside nothing."""
    return STREAM if file.path == IN_MEMORY else file.path


def as_file(events: Events, recording: str | None = None) -> LabelFile:
    """As if the events had been written and read again, but without rounding."""
    if not isinstance(events, Events):
        raise TypeError(f"labels must be a path or Events, not {type(events).__name__}")
    columns = {**rows_of(events), "line": np.arange(1, len(events) + 1)}
    dialect = layout_for(events, "seld" if events.trim is None else "events")
    dialect = replace(dialect, frame_rate=events.frame_rate)
    return LabelFile(IN_MEMORY, dialect, columns, events.names, recording=recording)
