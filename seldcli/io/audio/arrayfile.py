"""The array that `--array` names: a product, or a CSV file with a row for each channel."""

import re
from pathlib import Path

import numpy as np

from seldcli.errors import InputError, naming
from seldcli.io.labels.table import Table, read_table
from seldcli.microphones import Microphones
from seldcli.products import PRODUCTS, find_product, nearest_product

_METRES = {"m": 1, "cm": 0.01, "mm": 0.001, "metres": 1, "meters": 1}
_AXIS_HEADING = re.compile(r"([xyz])(?:[\s_/(\[]+(\w+)[)\]]?)?")  # such as `x`, `x_mm` or `x (mm)`
_CHANNEL_HEADINGS = ("channel", "ch", "microphone", "mic")
_YES, _NO = ("yes", "true", "1"), ("no", "false", "0")
_LAYOUT = "an array file has the header x,y,z and a row of metres for each channel"


def load_array(source: str | Path) -> Microphones:
    """A product by its name, else the microphones in a file."""
    if product := find_product(str(source)):
        return product
    path = Path(source)
    if not path.exists() and not path.suffix and len(path.parts) == 1:
        nearest = nearest_product(path.name)
        guess = f"did you mean {nearest}? " if nearest else ""
        advice = f"{guess}The names are {', '.join(PRODUCTS)}"
        raise InputError(path, "is neither a known array nor a file", advice=advice)
    table = read_table(path)
    with naming(path):
        positions = _positions(table)[_channel_order(table)]
        return Microphones.at(positions, on_sphere=_is_on_sphere(table), name=path.name)


def array_text(array: Microphones) -> str:
    """The file that `load_array` reads back as an equal array."""
    heading, cell = (",sphere", ",yes") if array.on_sphere else ("", "")
    rows = [",".join(np.format_float_positional(each, trim="-") for each in xyz) for xyz in array.positions]
    return f"x,y,z{heading}\n" + "".join(f"{row}{cell}\n" for row in rows)


def is_array_file(path: Path) -> bool:
    """Whether a table's header names x, y and z, but no class as a label file's would."""
    if not path.is_file():
        return False
    try:
        table = read_table(path)
    except InputError:
        return False
    axes = {match[1] for name in _headings(table) if (match := _AXIS_HEADING.fullmatch(name))}
    of_labels = re.search("class|label|frame|start|onset", " ".join(_headings(table)))
    return len(axes) == 3 and not of_labels


def _headings(table: Table) -> list[str]:
    return [name.strip().lower() for name in table.header or ()]


def _positions(table: Table) -> np.ndarray:
    """Metres, shaped (rows, 3)."""
    if not len(table.numbers):
        raise InputError(table.path, "holds no positions", advice=_LAYOUT)
    if not table.header and table.numbers.shape[1] != 3:
        raise InputError(table.path, f"has {table.numbers.shape[1]} columns and no header", advice=_LAYOUT)
    return np.column_stack([_coordinates(table, axis) for axis in "xyz"])


def _coordinates(table: Table, axis: str) -> np.ndarray:
    matches = map(_AXIS_HEADING.fullmatch, _headings(table) or "xyz")
    found = [(column, match[2]) for column, match in enumerate(matches) if match and match[1] == axis]
    if len(found) != 1:
        raise InputError(table.path, f"has {len(found) or 'no'} columns named {axis}", advice=_LAYOUT)
    column, unit = found[0]
    if unit and unit not in _METRES:
        raise InputError(table.path, f"gives {axis} in {unit}", advice="use m, cm or mm")
    values = table.numbers[:, column]
    table.require(np.isfinite(values), lambda row: f"{axis} is {table.text(row, column)!r}, not a number")
    return values * _METRES[unit or "m"]


def _channel_order(table: Table) -> np.ndarray:
    """The rows in the order of their channels, which a column may number."""
    rows = np.arange(len(table.numbers))
    headings = _headings(table)
    for column in (headings.index(name) for name in _CHANNEL_HEADINGS if name in headings):
        numbers = table.numbers[:, column]
        if np.isnan(numbers).any():  # names, which give no order
            continue
        if len(set(numbers)) < len(numbers):
            raise InputError(table.path, f"has two rows of one {headings[column]}")
        return numbers.argsort()
    return rows


def _is_on_sphere(table: Table) -> bool:
    """What the column `sphere` says. It may stand in the first row alone."""
    headings = _headings(table)
    if "sphere" not in headings:
        return False
    answers = {table.text(row, headings.index("sphere")).lower() for row in range(len(table.numbers))} - {""}
    if answers.issubset(_NO) or answers.issubset(_YES):
        return not answers.issubset(_NO)
    raise InputError(table.path, "must say either yes or no under `sphere`, for the whole array")
