"""Delimited text, as programs and spreadsheets save it, to cells and numbers."""

import csv
import math
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seldcli.errors import InputError
from seldcli.io.labels.decimals import parse_decimals
from seldcli.spec.common import STREAM
from seldcli.spec.labels import MAX_LABEL_BYTES, MAX_ROWS

_FEWEST_COLUMNS = 4  # of a header; fewer are a title
_GROUPED = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
_QUOTED_DECIMAL = re.compile(r'"-?\d+,(\d\d?|\d{4,})"')
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_PLAIN_HEADER = re.compile(rb"([A-Za-z_,]+)\r?\n")


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    header: tuple[str, ...] | None
    numbers: np.ndarray  # (rows, columns); NaN where a cell is no number
    lines: np.ndarray  # of each row in the file, from 1
    cells: list[list[str]] | None = None  # may be absent where all are numbers

    def text(self, row: int, column: int) -> str:
        return self.cells[row][column] if self.cells else f"{self.numbers[row, column]:.15g}"

    def require(self, good: np.ndarray, problem: Callable[[int], str]) -> None:
        """Raise for the first row that is not good."""
        if not good.all():
            row = int(good.argmin())
            raise InputError(self.path, problem(row), int(self.lines[row]))


def read_table(path: Path) -> Table:
    data = _read_bytes(path)
    try:
        return _read_numbers(path, data) or _read_cells(
            path, data.decode("utf-8-sig").splitlines(keepends=True)
        )
    except UnicodeDecodeError:
        raise InputError(path, "is not UTF-8 text; save it as CSV UTF-8") from None


def protect(text: str) -> str:
    """A cell that neither a spreadsheet nor our reader takes for a formula or a number."""
    risky = text.startswith(("=", "+", "-", "@", "'")) or text != text.strip() or to_number(text) is not None
    return f"'{text}" if risky else text


def unprotect(cell: str) -> str:
    return cell.removeprefix("'")


def _read_bytes(path: Path) -> bytes:
    data: bytes | None
    if path == STREAM or not path.is_file():  # a pipe has no size to ask for
        with nullcontext(sys.stdin.buffer) if path == STREAM else path.open("rb") as file:
            data = file.read(MAX_LABEL_BYTES + 1)
    else:
        data = path.read_bytes() if path.stat().st_size <= MAX_LABEL_BYTES else None
    if data is None or len(data) > MAX_LABEL_BYTES:
        raise InputError(path, f"is larger than {MAX_LABEL_BYTES >> 20} MiB, the limit for a label file")
    if len(data) > MAX_ROWS and data.count(b"\n") > MAX_ROWS + 1:
        raise InputError(path, f"has more than {MAX_ROWS:,} rows, the limit for a label file")
    return data


def _read_numbers(path: Path, data: bytes) -> Table | None:
    """The quick way for most files: bare numbers between commas, under a plain header at most."""
    heading = _PLAIN_HEADER.match(data)
    header = tuple(heading[1].decode().split(",")) if heading else None
    numbers = parse_decimals(data[heading.end() :] if heading else data)
    if numbers is None or (header and (len(header) != numbers.shape[1] or to_number(header[0]) is not None)):
        return None
    return Table(path, header, numbers, np.arange(len(numbers)) + 1 + bool(header))


def to_number(cell: str, decimal: str = ".") -> float | None:
    text = cell.replace("\N{MINUS SIGN}", "-").replace(decimal, ".").removesuffix("°")
    try:
        return None if "_" in cell else float(text)
    except ValueError:
        return None


def split_rows(path: Path, lines: list[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Line number and cells of the rows that hold anything, without empty cells at the end."""
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells and cells[0] != "\\":  # Audacity gives a label's frequencies on such a line
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(path, f"is not CSV: {error}", reader.line_num) from None


def _is_total(rows: list[tuple[int, list[str]]]) -> bool:
    """Whether the last row sums up the others. If its word also stands above it, that is a name."""
    words = set(filter(_TOTAL.fullmatch, rows[-1][1]))
    return bool(words) and all(words.isdisjoint(row) for _, row in rows[1:-1])


def _read_cells(path: Path, lines: list[str]) -> Table:
    filled = (line for line in reversed(lines) if line.strip(",; \t\r\n"))
    last = next(filled, "")
    last = next(filled, last) if _TOTAL.match(last) else last  # a typed total may lack the empty cells
    unquoted = re.sub(r'"[^"]*"', "", last)
    delimiter = next((mark for mark in "\t;|," if unquoted.count(mark) > 1), " ")
    # Between commas, a decimal comma stands in quotes, where three digits after it might be thousands.
    quoted_commas = delimiter == "," and any(map(_QUOTED_DECIMAL.search, lines))
    decimal = "," if delimiter not in ", " or quoted_commas else "."
    cells: list[list[str]] = []
    header, numbers, places = None, [], []
    rows = list(split_rows(path, lines, delimiter))
    if rows[1:] and _is_total(rows):
        rows.pop()
    for line, row in rows:
        values = [to_number(cell, decimal) for cell in row]
        if cells or any(value is not None for value in values):
            cells.append(row)
            numbers.append([math.nan if value is None else value for value in values])
            places.append(line)
        elif len(row) > len(header or ()):
            header = tuple(row)  # a title above it is narrower, and a row of units below it no wider
    width = len(cells[0]) if cells else 0
    named = header is not None and len(header) >= min(width, _FEWEST_COLUMNS)
    width = len(header) if header and named else width
    commas = decimal == "," and any(re.fullmatch(r"-?\d+,\d+", cell) for row in cells for cell in row)
    for line, row, found in zip(places, cells, numbers, strict=True):
        if len(row) > width or (len(row) < width and not named):
            raise InputError(path, f"has {len(row)} columns, not {width} like the rows above", line)
        if commas and (unclear := next(filter(_GROUPED.fullmatch, row), None)):
            raise InputError(path, f"{unclear} is ambiguous among decimal commas; drop the point", line)
        found += [math.nan] * (width - len(row))
        row += [""] * (width - len(row))
    matrix = np.array(numbers, float).reshape(len(cells), width)
    return Table(path, header if named else None, matrix, np.array(places, int), cells)
