"""Events as a label file, whole or as they become known."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import numpy as np

from seldcli.classes import DATASETS, year_order
from seldcli.errors import SeldError, naming
from seldcli.events import Events, Spans, in_whole_frames
from seldcli.events.spans import Runs
from seldcli.geometry import nearest_2019_cell, to_angles, to_vectors
from seldcli.io.atomic import is_stream, write_text
from seldcli.io.labels.dialects import DIALECTS, Dialect
from seldcli.io.labels.headers import folded_header
from seldcli.io.labels.lines import frame_lines, header_line, span_lines

_OWN_DIALECTS = ("seld", "events", "audacity", "jsonl")  # whose columns follow what the events have
_ROWS_AT_ONCE = 100_000  # as Python's objects, rows take ten times the memory of their text
_NEED_DISTANCE = ("2024", "polar-cm", "polar-m")  # other layouts with the column get zeros, meaning unknown


def write_events(path: Path, events: Events, dialect: str | Dialect | None = None) -> None:
    """Write a whole file atomically; `-` is standard output."""
    with naming(path):
        text = format_events(events, dialect)
    write_text(Path(path), text)


def format_events(events: Events, dialect: str | Dialect | None = None, header: bool = True) -> str:
    """The text of a label file."""
    layout = dialect if isinstance(dialect, Dialect) else layout_for(events, dialect)
    events = _suited(events, layout)
    parts = [header_line(layout)] if header else []
    if layout.timed:
        parts += span_lines(events.spans(), layout)
    else:
        for start in range(0, len(events), _ROWS_AT_ONCE):
            parts.append("".join(frame_lines(events.select(slice(start, start + _ROWS_AT_ONCE)), layout)))
    return "".join(parts)


def format_spans(spans: Spans, dialect: str) -> str:
    """The text of a file in a dialect that lists whole events."""
    layout = layout_for(spans.events, dialect)
    return header_line(layout) + "".join(_suited_span_lines(spans, layout))


def write_pieces(file: BinaryIO, pieces: Iterable[Events], dialect: str | None, source: Path) -> None:
    """Write consecutive pieces of a system's answer for `source`, and flush each line once it is known.

    The first piece decides the columns. Whole events stand in order of their starts; but if `source` is a
    stream, each is written when it ends. If `pieces` raises, the open events are written first.
    """
    pieces = iter(pieces)
    first = next(pieces, Events.empty())
    with naming(source):
        layout = layout_for(first, dialect)
        suited = (_suited(_as_scored(piece, layout), layout) for piece in chain([first], pieces))
        if layout.timed:
            batches = _event_lines(suited, layout, is_live=is_stream(source))
        else:
            batches = (frame_lines(piece, layout) for piece in suited)
        _write_batches(file, layout, batches)


def write_spans(file: BinaryIO, pieces: Iterable[Spans], dialect: str, source: Path) -> None:
    """Write and flush whole events as they come, in a dialect that lists them. Pieces may be empty."""
    pieces = iter(pieces)
    first = next(pieces, Events.empty().spans())
    with naming(source):
        layout = layout_for(first.events, dialect)
        _write_batches(file, layout, (_suited_span_lines(spans, layout) for spans in chain([first], pieces)))


def _suited_span_lines(spans: Spans, layout: Dialect) -> list[str]:
    return span_lines(spans._replace(events=_folded_for(spans.events, layout)), layout)


def _write_batches(file: BinaryIO, layout: Dialect, batches: Iterable[list[str]]) -> None:
    for lines in chain([[header_line(layout)]], batches):
        file.write("".join(lines).encode())
        file.flush()


def layout_for(events: Events, dialect: str | None = None) -> Dialect:
    """The named dialect. Ours take on the columns that the events have, and then a header to name them."""
    layout = DIALECTS[dialect or "seld"]
    if layout.name not in _OWN_DIALECTS:
        return layout
    columns = list(layout.columns)
    if events.stereo and layout.name != "jsonl":
        columns.remove("elevation")
    if events.distance is not None:
        columns.append("distance_m")
    if events.onscreen is not None:
        columns.append("onscreen")
    if events.confidence is not None and layout.name == "events":
        columns.append("confidence")

    if layout.name in ("audacity", "jsonl"):  # which have no header, so that each row states the fold
        if events.fold and "elevation" in columns:
            columns.append("fold")
        return replace(layout, columns=tuple(columns), stated_fold=events.fold)
    header = folded_header(tuple(columns), events.fold)
    if header == layout.columns:
        return layout
    return replace(layout, columns=tuple(columns), header=header, stated_fold=events.fold)


def _suited(events: Events, layout: Dialect) -> Events:
    """With the layout's class order, fold and frame rate."""
    if layout.name in _NEED_DISTANCE and events.distance is None and len(events):
        raise SeldError(f"the dialect {layout.name} needs distances, and these events have none")
    if events.names and layout.name in DATASETS:
        events = events.with_classes(year_order(events.names, layout.name))
    events = _folded_for(events, layout)
    return events if layout.rateless else events.at_rate(layout.frame_rate)


def _folded_for(events: Events, layout: Dialect) -> Events:
    """A layout that states no fold holds plain directions, whatever made them."""
    return events.folded(layout.fold) if layout.fold else replace(events, fold=None)


def _as_scored(events: Events, layout: Dialect) -> Events:
    """A system's directions, moved to the grid of 2019 if that year's scorer is to read them."""
    if layout.name != "2019":
        return events
    return replace(events, direction=to_vectors(*nearest_2019_cell(*to_angles(events.direction))))


def _event_lines(pieces: Iterable[Events], layout: Dialect, is_live: bool) -> Iterator[list[str]]:
    """After each piece, the lines that may be written. Open events are kept as sums, not as rows."""
    going_on: Runs | None = None
    ended: list[tuple[int, float, int, int, str]] = []  # a heap, in the order of writing
    for piece, is_last in in_whole_frames(pieces):
        runs = going_on.followed_by(piece) if going_on else Runs.of_rows(piece).joined()
        may_go_on = (runs.last.frame + 1 == piece.until) & (not is_last)
        going_on, over = runs.select(may_go_on), runs.select(~may_go_on)
        spans = over.spans()
        keys = (
            over.last.frame if is_live else over.first_frame,
            spans.start,
            over.last.label,
            over.last.track,
        )
        for entry in zip(*(key.tolist() for key in keys), span_lines(spans, layout), strict=True):
            heapq.heappush(ended, entry)
        waits_from = np.inf if is_live or not may_go_on.any() else going_on.first_frame.min()
        lines = []
        while ended and ended[0][0] < waits_from:
            lines.append(heapq.heappop(ended)[-1])
        yield lines
