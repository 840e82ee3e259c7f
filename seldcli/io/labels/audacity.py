"""Audacity's label tracks: start, end and a label such as `dog az=30 el=-10`, between tabs."""

import re
from dataclasses import replace

from seldcli.io.labels.cells import protect, quoted
from seldcli.io.labels.dialects import DIALECTS, Dialect
from seldcli.io.labels.table import Table, table_of

_KEYS = {"azimuth": "az", "elevation": "el", "distance_m": "m", "onscreen": "onscreen", "fold": "folded"}
_COLUMNS = {key: column for column, key in _KEYS.items()}
_SETTING = re.compile(f"({'|'.join(_COLUMNS)})=(\\S+)")


def line_format(layout: Dialect) -> str:
    """For the `%` operator, with the layout's columns."""
    settings = [f" {_KEYS[column]}={'%s' if column == 'fold' else '%.14g'}" for column in layout.columns[3:]]
    return f"%.6f\t%.6f\t%s{''.join(settings)}\n"


def name_cell(name: str) -> str:
    """A class name to begin a label. One with a word like `m=3` is protected, so that it stays whole."""
    cell = protect(name)
    if cell == name and any(map(_SETTING.fullmatch, name.split())):
        cell = f"'{name}"
    return quoted(cell, "\t")


def unpacked(table: Table) -> tuple[Table, Dialect]:
    """With a column for the class and for each setting."""
    if not len(table):
        return table, DIALECTS["audacity"]
    labels = []
    for row, cells in enumerate(table.cells or ()):
        labels.append(_parsed("".join(cells[2:])))
        if "azimuth" not in labels[-1]:
            raise table.error(row, "a label must end in its direction, as in 'dog az=30 el=0'")
    keys = [key for key in ("class", *_KEYS) if any(key in label for label in labels)]
    columns = ("start_s", "end_s", *keys)
    times = [cells[:2] for cells in table.cells or ()]
    rows = [[*time, *(label.get(key, "") for key in keys)] for time, label in zip(times, labels, strict=True)]
    result = table_of(table.path, columns, table.lines.tolist(), rows)
    result.numbers[:, :2] = table.numbers[:, :2]  # which may have had decimal commas
    return result, replace(DIALECTS["audacity"], columns=columns)


def _parsed(label: str) -> dict[str, str]:
    """The settings at a label's end, by column, and under `class` all that stands before them."""
    values: dict[str, str] = {}
    while len(name_and_word := label.rsplit(maxsplit=1)) == 2:
        setting = _SETTING.fullmatch(name_and_word[1])
        is_in_protected_name = label.startswith("'") and "azimuth" in values
        if not setting or _COLUMNS[setting[1]] in values or is_in_protected_name:
            break
        values[_COLUMNS[setting[1]]] = setting[2]
        label = name_and_word[0]
    return {"class": label, **values}
