"""JSON Lines: an object for each source and frame."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from seldcli.errors import InputError
from seldcli.io.labels.cells import protect
from seldcli.io.labels.dialects import DIALECTS, Dialect
from seldcli.io.labels.table import Table, table_of, text_lines
from seldcli.spec.common import LABEL_RATE

_KEYS = {"frame": "time", "fold": "folded"}  # where a key is not its column's name
_NEEDED = ("frame", "class", "azimuth", "elevation")
_COLUMNS = ("frame", "class", "track", "azimuth", "elevation", "confidence", "distance_m", "onscreen", "fold")
_BEGINNING = re.compile(rb"(\xef\xbb\xbf)?\s*\{")


def is_jsonl(data: bytes) -> bool:
    return bool(_BEGINNING.match(data))


def line_format(layout: Dialect) -> str:
    """For the `%` operator, with the layout's columns as JSON values and seconds in place of the frame."""
    pairs = [f'"{_KEYS.get(column, column)}": %s' for column in layout.columns]
    return "{" + ", ".join(pairs) + "}\n"


def parse_jsonl(path: Path, data: bytes) -> tuple[Table, Dialect]:
    """The objects as rows, with a column for each known key that has a value in any of them."""
    lines, rows = [], []
    for line, text in enumerate(text_lines(path, data), 1):
        if text.strip():
            lines.append(line)
            rows.append(_row(path, line, text))
    used = [
        place for place, column in enumerate(_COLUMNS) if column in _NEEDED or any(row[place] for row in rows)
    ]
    columns = tuple(_COLUMNS[place] for place in used)
    cells = [[row[place] for place in used] for row in rows]
    return table_of(path, columns, lines, cells), replace(DIALECTS["jsonl"], columns=columns)


def _row(path: Path, line: int, text: str) -> list[str]:
    try:
        source = json.loads(text)
    except (ValueError, RecursionError):
        source = None
    if not isinstance(source, dict):
        raise InputError(path, "is not a JSON object", line, "jsonl has a whole object on each line")
    values = {column: source.get(_KEYS.get(column, column)) for column in _COLUMNS}
    if lacking := [_KEYS.get(column, column) for column in _NEEDED if values[column] is None]:
        raise InputError(path, f"lacks {', '.join(lacking)}", line)
    values["frame"] = _frame(values["frame"])
    if values["frame"] is None:
        raise InputError(
            path, f"time must be seconds in steps of {1 / LABEL_RATE}, not {source['time']!r:.40}", line
        )
    if isinstance(values["class"], str):
        values["class"] = protect(values["class"])
    return ["" if value is None else str(value) for value in values.values()]


def _frame(time: Any) -> float | None:
    if type(time) not in (int, float):
        return None
    frame = round(time * LABEL_RATE, 3)
    return frame if frame % 1 == 0 else None
