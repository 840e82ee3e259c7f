"""Rows and whole events as the lines of a layout."""

import json
import math

import numpy as np

from seldcli.events import Events, Spans
from seldcli.events.folds import fold_name
from seldcli.io.labels import audacity, jsonl
from seldcli.io.labels.cells import protect, quoted, to_number, unprotect
from seldcli.io.labels.dialects import Dialect
from seldcli.io.labels.values import note_keys

_CONFIDENCE_DECIMALS = 3
# More decimals than the layout's degrees have, so that as little is lost.
_MORE_FOR_METRES = 2
_MORE_FOR_VECTORS = 4


def header_line(layout: Dialect) -> str:
    """Empty if the layout has no header."""
    return ",".join(map(_copied_cell, layout.header)) + "\n" if layout.header else ""


def frame_lines(events: Events, layout: Dialect) -> list[str]:
    frame = events.frame / events.frame_rate if layout.name == "jsonl" else events.frame
    return _lines(events, layout, {"frame": frame})


def span_lines(spans: Spans, layout: Dialect) -> list[str]:
    return _lines(spans.events, layout, {"start_s": spans.start, "end_s": spans.end})


def _lines(events: Events, layout: Dialect, times: dict[str, np.ndarray]) -> list[str]:
    if not len(events):
        return []
    values = times | _numbers(events, layout) | _texts(events, layout)
    blank = np.full(len(events), "", object)
    columns = [values.get(column, blank) for column in layout.columns]
    if events.notes is not None:
        for place, key in note_keys(layout).items():
            columns[place] = np.array([_copied_cell(notes.get(key, "")) for notes in events.notes], object)
    if layout.name == "audacity":
        line = audacity.line_format(layout)
    elif layout.name == "jsonl":
        line = jsonl.line_format(layout)
    else:
        line = ",".join({"O": "%s", "i": "%d"}.get(column.dtype.kind, "%.14g") for column in columns) + "\n"
    return [line % row for row in zip(*(column.tolist() for column in columns), strict=True)]


def _numbers(events: Events, layout: Dialect) -> dict[str, np.ndarray]:
    def rounded(column: np.ndarray, more_decimals: int = 0) -> np.ndarray:
        return column.astype(float).round(layout.decimals + more_decimals) + 0.0  # adding 0 clears a -0

    zeros = np.zeros(len(events), int)
    distance = zeros if events.distance is None else events.distance  # zeros read back as unknown
    values = {
        "class": events.label,
        "track": events.track,
        "onscreen": zeros if events.onscreen is None else events.onscreen.astype(int),
        "distance_m": rounded(distance, _MORE_FOR_METRES),
        "distance_cm": (distance * 100.0).round(),
    }
    if "x" in layout.columns:
        return values | dict(zip("xyz", rounded(events.direction.T, _MORE_FOR_VECTORS), strict=True))
    azimuth, elevation = map(rounded, events.angles())
    if not (events.fold and events.fold.kind == "line"):
        azimuth[azimuth == 180] = -180  # 2019 knows only the latter
    return values | {"azimuth": azimuth, "elevation": elevation}


def _texts(events: Events, layout: Dialect) -> dict[str, np.ndarray]:
    """The columns that are text, or may be blank, as cells of the layout."""
    is_json = layout.name == "jsonl"
    values = {}
    if layout.named and events.names:
        labels, which = np.unique(events.label, return_inverse=True)
        cells = [_name_cell(events.names[label], layout) for label in labels.tolist()]
        values["class"] = np.array(cells, object)[which]
    if "fold" in layout.columns:
        name = fold_name(events.fold) if events.fold else ""
        values["fold"] = np.full(len(events), json.dumps(name) if is_json else name, object)
    if "confidence" in layout.columns:
        known = np.full(len(events), np.nan) if events.confidence is None else events.confidence.astype(float)
        blank = "null" if is_json else ""
        cells = [
            blank if math.isnan(each) else f"{each:g}" for each in known.round(_CONFIDENCE_DECIMALS).tolist()
        ]
        values["confidence"] = np.array(cells, object)
    return values


def _name_cell(name: str, layout: Dialect) -> str:
    if layout.name == "jsonl":
        return json.dumps(name, ensure_ascii=False)
    return audacity.name_cell(name) if layout.name == "audacity" else quoted(protect(name))


def _copied_cell(cell: str) -> str:
    """A cell from the user's file. A number stays one, and all else stays text."""
    return quoted(cell if to_number(cell, ",") is not None else protect(unprotect(cell)))
