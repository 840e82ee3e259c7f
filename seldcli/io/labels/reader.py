"""The one reader of label files, in every dialect."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from seldcli.errors import InputError
from seldcli.events import Events
from seldcli.events.folds import from_axis
from seldcli.events.frames import frames_of
from seldcli.geometry import to_angles
from seldcli.io.corpus import Companions, Input, walk
from seldcli.io.labels import audacity, jsonl
from seldcli.io.labels.dialects import Dialect
from seldcli.io.labels.identify import identify
from seldcli.io.labels.labelfile import LabelFile, free_tracks, spread
from seldcli.io.labels.recordings import rows_by_recording, started_at
from seldcli.io.labels.table import Table, parse_table, read_bytes
from seldcli.io.labels.values import (
    checked_numbers,
    notes_of,
    settled_columns,
    with_class_indices,
    without_repeated_views,
)
from seldcli.spec.labels import LABEL_SUFFIXES, MAX_ROWS, MAX_SOURCES


def label_suffixes(paths: Iterable[Path]) -> tuple[str, ...]:
    """What to look for in folders: beside CSV files, a text file is a note and no Audacity label track."""
    tables = tuple(suffix for suffix in LABEL_SUFFIXES if suffix != ".txt")
    folders = [path for path in paths if path.is_dir()]
    return tables if all(any(walk(folder, tables)) for folder in folders) else LABEL_SUFFIXES


def find_labels(roots: Sequence[Path], recordings: Sequence[Input] = (), kind: str = "labels") -> Companions:
    """The label files at or below `roots`, to be matched with recordings."""
    return Companions(roots, label_suffixes(roots), kind, recordings)


def read_events(path: Path, dialect: str | None = None) -> Events:
    """A label file's rows, at its own frame rate."""
    return read_labels(path, dialect).events


def read_labels(
    path: Path,
    dialect: str | None = None,
    *,
    expected: str | None = None,
    frame_rate: int | None = None,
    lenient: bool = False,
) -> LabelFile:
    """Read the labels of one recording, in the `dialect` given or evident; `expected` settles a doubt.

    `frame_rate` is for lists in seconds that have none of their own. `lenient` lets through what the
    official scorers do: any whole frame and class, zero vectors and negative distances.
    """
    files = read_recordings(path, dialect, expected=expected, frame_rate=frame_rate, lenient=lenient)
    first, second = next(files), next(files, None)
    if second is not None:
        header = first.dialect.header or ()
        problem = f"lists several recordings under {header[first.dialect.columns.index('file')]!r}"
        advice = "`seld convert --to events` splits it, or --dialect l3das reads the names as sounds"
        raise InputError(path, problem, advice=advice)
    return first


def read_recordings(
    path: Path,
    dialect: str | None = None,
    *,
    expected: str | None = None,
    frame_rate: int | None = None,
    lenient: bool = False,
) -> Iterator[LabelFile]:
    """As `read_labels`, but for each recording of a table with a `file` column. Other files give just one."""
    table, layout = _table_and_layout(Path(path), dialect, expected)
    if frame_rate and layout.rateless:
        layout = replace(layout, frame_rate=frame_rate)
    table = without_repeated_views(table, layout)
    recordings = None
    if "file" in layout.columns:
        table, recordings = rows_by_recording(table, layout, dialect)
    table, names = with_class_indices(table, layout)
    if names and not layout.named:
        layout = replace(layout, named=True)
    if recordings is None:
        yield _label_file(table, layout, names, lenient)
        return
    for name, (rows, first_row) in recordings.items():
        own = table.select(rows)
        file = _label_file(own, settled_columns(first_row, layout) if not rows else layout, names, lenient)
        yield replace(file, recording=name, started=started_at(first_row, layout))


def _table_and_layout(path: Path, dialect: str | None, expected: str | None) -> tuple[Table, Dialect]:
    data = read_bytes(path)
    if jsonl.is_jsonl(data):
        return jsonl.parse_jsonl(path, data)
    table = parse_table(path, data)
    layout = identify(table, dialect, expected)
    if layout.name == "audacity":
        table, layout = audacity.unpacked(table)
    if not len(table):
        table = replace(table, numbers=np.zeros((0, len(layout.columns))))
    return table, layout


def _label_file(table: Table, layout: Dialect, names: tuple[str, ...] | None, lenient: bool) -> LabelFile:
    layout = settled_columns(table, layout)
    values = checked_numbers(table, layout, lenient)
    columns = {"line": table.lines.astype(np.int32), "label": values["class"].astype(np.int32)}
    columns |= {key: values[key].astype(np.int32) for key in ("frame", "track", "onscreen") if key in values}
    columns |= _directions(table, layout, values, lenient)
    if layout.distance:
        columns["distance"] = values[layout.distance] / (100 if layout.distance == "distance_cm" else 1)
    if "confidence" in values:
        columns["confidence"] = values["confidence"].copy()
    notes = notes_of(table, layout)
    extras = {} if notes is None else {"notes": notes}
    if not layout.timed:
        columns.setdefault("track", np.zeros(len(table), np.int32))
        return LabelFile(table.path, layout, columns | extras, names)

    start, end = values["start_s"], values["end_s"]
    first, last = _checked_frames(table, start, end, layout.frame_rate)
    if "track" not in columns:
        columns["track"] = free_tracks(columns["label"], first, last)
    frame, event, trim = spread(start, end, layout.frame_rate)
    by_event = extras | {"start": start.copy(), "end": end.copy(), "trim": trim}
    by_frame = {key: column[event] for key, column in columns.items()}
    return LabelFile(table.path, layout, by_frame | {"frame": frame, "event": event}, names, by_event)


def _directions(
    table: Table, layout: Dialect, values: dict[str, np.ndarray], lenient: bool
) -> dict[str, np.ndarray]:
    """Azimuth and elevation; and `zero`, which marks the zero vectors that `lenient` lets through."""
    if "azimuth" not in values:
        vectors = np.stack([values["x"], values["y"], values["z"]])
        has_direction = np.logical_or.reduce(vectors != 0)
        table.require(has_direction | lenient, "a zero vector has no direction")
        azimuth, elevation = to_angles(vectors.T)
        zeros = {} if has_direction.all() else {"zero": ~has_direction}
        return {"azimuth": azimuth, "elevation": elevation, **zeros}

    azimuth = values["azimuth"].copy()  # so that the whole table need not stay in memory
    elevation = values["elevation"].copy() if "elevation" in values else np.zeros(len(table))
    fold = layout.fold
    if fold and fold.kind == "line":
        azimuth, elevation = to_angles(from_axis(azimuth, fold))
    if layout.timed and layout.stereo:  # folding would lose what someone has written down
        table.require(
            np.abs(azimuth) <= 90,
            lambda row: f"azimuth {azimuth[row]:g} is behind, which stereo labels cannot be",
            "add elevations, 0 where they are unknown",
        )
    return {"azimuth": azimuth, "elevation": elevation}


def _checked_frames(
    table: Table, start: np.ndarray, end: np.ndarray, rate: int
) -> tuple[np.ndarray, np.ndarray]:
    """The first and last frame of each listed event, if together they are within the limits."""
    table.require(end >= start, "the event ends before it starts")
    first, last = frames_of(start, end, rate)
    table.require(np.cumsum(last - first + 1) <= MAX_ROWS, f"the events pass the limit of {MAX_ROWS:,} rows")
    begun = np.searchsorted(np.sort(first), first, "right")
    ended = np.searchsorted(np.sort(last), first, "left")
    table.require(begun - ended <= MAX_SOURCES, f"more than {MAX_SOURCES} events sound at once")
    return first, last
