"""One table for several recordings: an event a row, with a `file` column and perhaps clock times.

A recording without events has a row with nothing after its name and clock time, so that it is not lost.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from seldcli.errors import InputError
from seldcli.events import Events, Spans
from seldcli.events.folds import fold_name
from seldcli.io.atomic import write_text
from seldcli.io.labels.cells import clock_seconds, protect, quoted, unprotect
from seldcli.io.labels.dialects import DIALECTS, Dialect, DialectInDoubt
from seldcli.io.labels.headers import folded_header
from seldcli.io.labels.lines import header_line, span_lines
from seldcli.io.labels.table import Table
from seldcli.io.labels.values import TEXT_COLUMNS
from seldcli.spec.audio import INPUT_SUFFIXES
from seldcli.spec.labels import LABEL_SUFFIXES


class Listing(NamedTuple):
    """Where a table has one recording."""

    rows: list[int]  # of its events
    first_row: Table  # also if that holds no event


def recording_path(name: str) -> Path:
    """A recording's name in a table as a relative path without a suffix. It never leads out of its folder."""
    parts = PurePosixPath(name.replace("\\", "/").replace("\0", "")).parts
    path = Path(*(part for part in parts if part.strip("/") not in ("", "..") and not part.endswith(":")))
    if _has_suffix(path.name):
        return path.with_suffix("")
    return path if path.name else Path("unnamed")


def recording_paths(table: Path, names: Iterable[str]) -> dict[str, Path]:
    """Each name's `recording_path`, if no two are the same."""
    owners: dict[Path, str] = {}
    for name in names:
        if (other := owners.setdefault(recording_path(name), name)) != name:
            raise InputError(
                table, f"its recordings {other!r} and {name!r} would share a file", advice="rename one"
            )
    return {name: path for path, name in owners.items()}


def rows_by_recording(
    table: Table, layout: Dialect, given: str | None
) -> tuple[Table, dict[str, Listing] | None]:
    """The rows that hold events, and each recording's among them; None for a recording's own file."""
    names = [unprotect(cell) for cell in table.texts(layout.columns.index("file"))]
    distinct = set(names) - {""}
    # A user's own file may well name its one recording. One that we wrote is a table even then.
    header = table.header or ()
    is_ours = header[:1] == ("file",) and "start_s" in header
    if len(distinct) < (1 if is_ours else 2):
        return table, None
    if "x" in layout.columns and layout.timed and not given:
        readings = "several recordings ({option} events) or the sounds of one ({option} l3das)"
        raise DialectInDoubt(table.path, readings, table.header_line)
    places = [place for place, column in enumerate(layout.columns) if column not in TEXT_COLUMNS]
    with_events: list[int] = []
    listings: dict[str, Listing] = {}
    for row, name in enumerate(names):
        if not name:
            raise table.error(row, "names no recording, in a table of recordings")
        if name not in listings:
            listings[name] = Listing([], table.select([row]))
        if any(table.text(row, place) for place in places):
            listings[name].rows.append(len(with_events))
            with_events.append(row)
    _refuse_remarks(listings)
    return table.select(with_events), listings


def _refuse_remarks(listings: dict[str, Listing]) -> None:
    """A remark below the table would pass for a recording without events. Its lack of a suffix tells."""
    with_events = [name for name, listing in listings.items() if listing.rows]
    if with_events and all(map(_has_suffix, with_events)):
        for name, listing in listings.items():
            if not _has_suffix(name):
                raise listing.first_row.error(0, f"{name[:40]!r} is neither an event nor a file's name")


def _has_suffix(name: str) -> bool:
    return name.lower().endswith((*INPUT_SUFFIXES, *LABEL_SUFFIXES))


def started_at(first_row: Table, layout: Dialect) -> datetime | None:
    """When a recording began, from its first row; None unless that has a clock time as we write it."""
    if "clock_time" not in layout.columns or not layout.timed:
        return None
    start = layout.columns.index("start_s")
    seconds = float(first_row.numbers[0, start])
    if math.isnan(seconds):
        seconds = clock_seconds(first_row.text(0, start)) or 0
    try:
        clock_time = datetime.fromisoformat(first_row.text(0, layout.columns.index("clock_time")))
        return clock_time - timedelta(seconds=seconds)
    except (ValueError, OverflowError):
        return None


def write_recordings(path: Path, recordings: Iterable[tuple[str, Events | Spans, datetime | None]]) -> None:
    """Write one table from each recording's name, its events, and the clock time at which it began."""
    listed = [
        (name, events if isinstance(events, Spans) else events.spans(), started)
        for name, events, started in recordings
    ]
    layout = _layout([spans.events for _, spans, _ in listed])
    has_clock = any(started for _, _, started in listed)
    lines = ["file," + ("clock_time," if has_clock else "") + header_line(layout)]
    for name, spans, started in listed:
        rows = span_lines(spans, layout) or [_row_without_event(spans.events, layout)]
        for start, row in zip(spans.start.tolist() or [0], rows, strict=True):
            leading = [quoted(protect(name)), *([_clock_time(started, start)] if has_clock else [])]
            lines.append(",".join([*leading, row]))
    write_text(Path(path), "".join(lines))


def _layout(recordings: list[Events]) -> Dialect:
    """With each column that any recording needs. Folds that differ get a column of their own."""
    columns = list(DIALECTS["events"].columns)
    for column, field in (("distance_m", "distance"), ("onscreen", "onscreen"), ("confidence", "confidence")):
        if any(getattr(events, field) is not None for events in recordings):
            columns.append(column)
    folds = {events.fold for events in recordings}
    fold = next(iter(folds)) if len(folds) == 1 else None
    if len(folds) > 1:
        columns.append("fold")
    elif fold and fold.kind == "stereo":
        columns.remove("elevation")
    return replace(DIALECTS["events"], columns=tuple(columns), header=folded_header(tuple(columns), fold))


def _row_without_event(events: Events, layout: Dialect) -> str:
    fold = fold_name(events.fold) if events.fold else ""
    return ",".join(fold if column == "fold" else "" for column in layout.columns) + "\n"


def _clock_time(started: datetime | None, seconds: float) -> str:
    return (started + timedelta(seconds=seconds)).isoformat(" ", "milliseconds") if started else ""
