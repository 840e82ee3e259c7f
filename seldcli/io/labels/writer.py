"""Events as the text of a label file."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from seldcli.classes import DATASETS, dataset_order, positions
from seldcli.errors import InputError, SeldError
from seldcli.events import Events
from seldcli.geometry import nearest_2019_cell, to_angles, to_vectors
from seldcli.io.atomic import write_text
from seldcli.io.labels.dialects import DIALECTS, Dialect
from seldcli.io.labels.spans import to_spans
from seldcli.io.labels.table import protect
from seldcli.spec.labels import TIMED_DIALECTS

AUDACITY_KEYS = {"azimuth": "az", "elevation": "el", "distance_m": "m", "onscreen": "onscreen"}
_NEED_DISTANCE = ("2024", "polar-cm", "polar-m")  # other layouts with the column get zeros, meaning unknown


def write_events(path: Path, events: Events, dialect: str | Dialect | None = None) -> None:
    """Write a whole file atomically; `-` is standard output."""
    try:
        text = format_events(events, dialect)
    except SeldError as error:
        raise InputError(path, str(error)) from None
    write_text(Path(path), text)


def write_pieces(file: BinaryIO, pieces: Iterable[Events], dialect: str | None, source: Path) -> None:
    """Write consecutive spans of a system's answer for `source`, each at once if the dialect allows."""
    pieces = [Events.concatenate(list(pieces))] if dialect in TIMED_DIALECTS else pieces
    for number, events in enumerate(pieces):
        if dialect == "2019":
            events = replace(events, direction=to_vectors(*nearest_2019_cell(*to_angles(events.direction))))
        try:
            file.write(format_events(events, dialect, header=not number).encode())
        except SeldError as error:
            raise InputError(source, str(error)) from None
        file.flush()


def format_events(events: Events, dialect: str | Dialect | None = None, header: bool = True) -> str:
    """The lines of a file. Except in `spec.TIMED_DIALECTS`, later pieces may follow without `header`."""
    layout = dialect if isinstance(dialect, Dialect) else layout_for(events, dialect)
    year = DATASETS.get(layout.name)
    if year and events.names and len(events.names) == len(year) and min(positions(year, events.names)) >= 0:
        events = events.with_classes(dataset_order(events.names) or year)
    if layout.stereo:
        events = events.folded()
    if layout.name not in ("events", "audacity"):
        events = events.at_rate(layout.frame_rate)
    cells = _cells(events, layout)
    forms = ["%s" if column.dtype == object else "%.14g" for column in cells]
    if layout.name == "audacity":
        settings = "".join(f" {AUDACITY_KEYS[column]}=%.14g" for column in layout.columns[3:])
        line = f"%.6f\t%.6f\t%s{settings}\n"
    else:
        line = ",".join("%d" if c.dtype.kind == "i" else form for c, form in zip(cells, forms, strict=True))
        line += "\n"
    head = ",".join(_quoted(protect(h)) for h in layout.header) + "\n" if header and layout.header else ""
    return head + "".join(map(line.__mod__, zip(*(column.tolist() for column in cells), strict=True)))


def layout_for(events: Events, dialect: str | None = None) -> Dialect:
    """The named dialect; ours take on the columns that the events have, and then a header to name them."""
    layout = DIALECTS[dialect or "seld"]
    if dialect in _NEED_DISTANCE and events.distance is None and len(events):
        raise SeldError(f"the dialect {dialect} needs distances, and these events have none")
    if layout.name not in ("seld", "events", "audacity"):
        return layout
    columns = (
        *(column for column in layout.columns if column != "elevation" or not events.stereo),
        *(["distance_m"] if events.distance is not None else []),
        *(["onscreen"] if events.onscreen is not None else []),
    )
    if columns == layout.columns:
        return layout
    return replace(layout, columns=columns, header=None if layout.name == "audacity" else columns)


def _cells(events: Events, layout: Dialect) -> list[np.ndarray]:
    values: dict[str, np.ndarray] = {}
    if layout.timed:
        values["start_s"], values["end_s"], events = to_spans(events)
    zeros = np.zeros(len(events), int)
    values |= {"frame": events.frame, "class": events.label, "track": events.track}
    values[""] = np.full(len(events), "", object)
    values["onscreen"] = zeros if events.onscreen is None else events.onscreen.astype(int)
    if layout.named and events.names:
        values["class"] = np.array([_quoted(protect(name), layout) for name in events.names], object)
        values["class"] = values["class"][events.label]
    elif layout.name == "audacity":
        values["class"] = events.label.astype(object)

    def rounded(column: np.ndarray, more_decimals: int = 0) -> np.ndarray:
        return column.astype(float).round(layout.decimals + more_decimals) + 0.0  # adding 0 clears a -0

    direction = events.direction.astype(float)
    if "x" in layout.columns:
        values |= dict(zip("xyz", rounded(direction.T, 4), strict=True))
    else:
        azimuth, values["elevation"] = map(rounded, to_angles(direction))
        values["azimuth"] = np.where(azimuth == 180, -180, azimuth)  # 2019 knows only the latter
    distance = zeros if events.distance is None else events.distance
    values["distance_m"], values["distance_cm"] = rounded(distance, 2), (distance * 100.0).round()
    return [values[column] for column in layout.columns]


def _quoted(cell: str, layout: Dialect | None = None) -> str:
    marks = '"\t' if layout and layout.name == "audacity" else '",;|\t'
    return '"' + cell.replace('"', '""') + '"' if any(mark in cell for mark in marks) else cell
