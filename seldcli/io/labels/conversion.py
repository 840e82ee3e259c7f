"""Label files from one dialect to another, and a table of several recordings to a file for each."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

from seldcli.classes import DATASETS, covers, order_classes
from seldcli.errors import InputError, SeldError, naming
from seldcli.events import Events, Spans
from seldcli.io.atomic import write_text
from seldcli.io.labels.classlist import classes_beside, resolve_classes
from seldcli.io.labels.dialects import DIALECTS, DialectInDoubt
from seldcli.io.labels.labelfile import LabelFile, rows_of
from seldcli.io.labels.reader import read_recordings
from seldcli.io.labels.recordings import write_recordings
from seldcli.io.labels.writer import format_events, format_spans, layout_for
from seldcli.linking import tidy_all, tidy_spans
from seldcli.spec.labels import CLASS_LIST, EventOptions

log = logging.getLogger(__name__)

_DECIMALS = 6  # of degrees, so that a conversion moves no score
_PEEKED_BYTES = 4096  # enough for a header and some rows


@dataclass(frozen=True)
class Conversion:
    """How to convert label files to the dialect `to`."""

    to: str
    dialect: str | None = None  # of the sources, where it is not evident
    classes: Sequence[str] | None = None  # names the indices of sources and results
    tidying: EventOptions = EventOptions()

    def with_shared_classes(
        self, sources: Sequence[Path], roots: Sequence[Path], target: Path
    ) -> "Conversion":
        """With one list for the names in all the files, if they become indices and no list is given."""
        if self.classes or DIALECTS[self.to].named:
            return self
        named = ((file.path, file) for file in self._readable(sources) if file.names)
        first = next(named, None)
        if first is None:
            return self
        classes = resolve_classes(chain([first], named), usual=DATASETS.get(self.to), roots=roots)
        return self.with_indices_for(classes, target)

    def with_indices_for(self, classes: Sequence[str] | None, target: Path) -> "Conversion":
        """With an order for these names, which the user is told.

        `target` is where a result goes. A `classes.txt` there will name the indices, so its order is taken.
        """
        if classes and (at_target := classes_beside([target])):
            if covers(at_target, classes):
                return replace(self, classes=at_target)
            log.warning(
                "the %s beside the results lacks some of their classes; give --classes to read them",
                CLASS_LIST,
            )
        if classes and classes not in DATASETS.values():
            log.info("classes, from index 0: %s", ", ".join(classes))
        return replace(self, classes=classes)

    def recordings_in(self, source: Path) -> list[str]:
        """The recordings that a table lists; none for a recording's own file, or for a stream."""
        if not re.search(b"file|recording", _beginning(source).replace(b"sound_event_recording", b""), re.I):
            return []
        return [file.recording for file in self.read(source) if file.recording]

    def write(self, source: Path, target: Path, roots: Sequence[Path] = ()) -> None:
        """Convert a file; either may be `-`. A `classes.txt` is also looked for in and beside `roots`."""
        files = self.read(source)
        first = next(files)
        if first.recording and self.to == "events":
            spans = (
                (file.recording or "", self._spans(file, roots), file.started)
                for file in chain([first], files)
            )
            write_recordings(target, spans)
        elif next(files, None) is not None:
            advice = "to split it, give it as a file, and a folder for -o"
            raise InputError(
                source, "lists several recordings, and only --to events keeps them in one", advice=advice
            )
        else:
            write_text(target, self._text(first, roots))

    def split(self, source: Path, targets: Mapping[str, Path], roots: Sequence[Path] = ()) -> None:
        """Write each recording of a table to its own target."""
        for file in self.read(source):
            write_text(targets[file.recording or ""], self._text(file, roots))

    def text_of(self, events: Events) -> str:
        """The converted text of events that come from no one file."""
        events = events.with_classes(self.classes) if self.classes else events
        return self._formatted(events if self.tidying == EventOptions() else tidy_all(events, self.tidying))

    def _text(self, file: LabelFile, roots: Sequence[Path]) -> str:
        if file.dialect.timed and DIALECTS[self.to].timed:
            return format_spans(self._spans(file, roots), self.to)
        events = self._events(file, roots)
        with naming(file.path):
            return self._formatted(events)

    def _formatted(self, events: Events) -> str:
        layout = layout_for(events, self.to)
        if layout.decimals and not layout.timed:
            layout = replace(layout, decimals=_DECIMALS)
        return format_events(events, layout)

    def _spans(self, file: LabelFile, roots: Sequence[Path]) -> Spans:
        """The whole events, named and tidied."""
        if not file.dialect.timed:
            return self._events(file, roots).spans()
        start, end, events = file.spans()
        with naming(file.path):
            return tidy_spans(Spans(start, end, self._named(events, file, roots)), self.tidying)

    def _events(self, file: LabelFile, roots: Sequence[Path]) -> Events:
        """The rows by frame, named and tidied."""
        is_tidied = self.tidying != EventOptions()
        if is_tidied and file.dialect.timed:
            return rows_of(self._spans(file, roots))
        with naming(file.path):
            events = self._named(file.events, file, roots)
            return tidy_all(events, self.tidying) if is_tidied else events

    def _named(self, events: Events, file: LabelFile, roots: Sequence[Path]) -> Events:
        classes = self._classes(file, roots)
        return events.with_classes(classes) if classes else events

    def _classes(self, file: LabelFile, roots: Sequence[Path]) -> Sequence[str] | None:
        writes_names = DIALECTS[self.to].named
        if file.names and writes_names:
            return self.classes or order_classes(file.names)
        usual = DATASETS.get(self.to.removesuffix("-ref"))
        if not file.names:  # a year stands for its classes, unless they stay indices
            source_year = "2019" if file.dialect.name == "2019" else self.dialect
            usual = DATASETS.get(source_year or "", usual) if writes_names else None
        stays_indices = not file.names and not writes_names
        return resolve_classes(
            [(file.path, file)], self.classes, usual=usual, roots=roots, optional=stays_indices
        )

    def read(self, source: Path) -> Iterator[LabelFile]:
        """Each recording in a file."""
        try:
            yield from read_recordings(source, self.dialect, frame_rate=DIALECTS[self.to].frame_rate)
        except DialectInDoubt as doubt:
            raise doubt.with_option("--from") from None

    def _readable(self, sources: Sequence[Path]) -> Iterator[LabelFile]:
        """The files that may hold names. Those of bare numbers are spared a second reading."""
        for source in sources:
            with suppress(SeldError, OSError):  # the file's own conversion reports it
                first_line, _, rest = _beginning(source).partition(b"\n")
                if (rest.strip() or first_line).translate(None, b"0123456789+-.,; \t\r\n"):
                    yield from self.read(source)


def _beginning(path: Path) -> bytes:
    """Nothing of a stream, which can be read only once."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(_PEEKED_BYTES)
