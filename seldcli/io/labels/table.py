"""Delimited text, as programs and spreadsheets save it, to a header, cells and numbers.

Only three kinds of line are passed over: empty ones, a title above the table, and units below its header.
Every other line is a row of the table, or an error that names it.
"""

import io
import math
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

import numpy as np

from seldcli.errors import InputError
from seldcli.io.labels.cells import FEWEST_CELLS, TOTAL, Row, clock_seconds, split_rows, to_number
from seldcli.spec.common import STREAM
from seldcli.spec.labels import MAX_LABEL_BYTES, MAX_ROWS

_FEWEST_HEADINGS = 4  # above rows that are wider; fewer are a title with commas in it
_SAMPLED_LINES = 1000  # from which the delimiter is told
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # of .xlsx and .ods; of .xls
_PLAIN_HEADER = re.compile(rb"([A-Za-z][\w-]*(?:,[A-Za-z][\w-]*){2,})\r?\n")
_STARTS_LIKE_A_NUMBER = re.compile(rb"[-+. ]*\d")
_UNIT = re.compile(r"[\[(]?(s|sec|seconds?|deg|degrees?|°|-)?[\])]?", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_THOUSANDS_POINT = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")
# Between commas, a decimal comma stands in quotes. Three digits after it might be thousands.
_QUOTED_DECIMAL_COMMA = re.compile(r'"-?\d+,(\d\d?|\d{4,})"')
_AUDACITY_FREQUENCIES = re.compile(r"\\\t[-\d.,]+\t[-\d.,]+\s*")  # a second line of the label above


@dataclass(frozen=True, eq=False)
class Table:
    path: Path
    header: tuple[str, ...] | None
    numbers: np.ndarray  # (rows, columns); NaN where a cell is no number
    lines: np.ndarray  # of each row in the file, from 1
    cells: list[list[str]] | None = None  # may be absent where all are numbers
    header_line: int | None = None
    first_row: Sequence[str] = ()  # as written, with any empty cells at its end

    def __len__(self) -> int:
        return len(self.lines)

    def text(self, row: int, column: int) -> str:
        return self.cells[row][column] if self.cells else f"{self.numbers[row, column]:.15g}"

    def texts(self, column: int) -> list[str]:
        return [self.text(row, column) for row in range(len(self))]

    def is_text(self, column: int) -> bool:
        """Whether there are rows, and none has a number in this column."""
        return len(self) > 0 and bool(np.isnan(self.numbers[:, column]).all())

    def select(self, rows: Sequence[int]) -> "Table":
        cells = self.cells and [self.cells[row] for row in rows]
        return replace(self, numbers=self.numbers[list(rows)], lines=self.lines[list(rows)], cells=cells)

    def error(self, row: int, problem: str, advice: str | None = None) -> InputError:
        return InputError(self.path, problem, int(self.lines[row]), advice)

    def require(
        self, good: np.ndarray, problem: str | Callable[[int], str], advice: str | None = None
    ) -> None:
        """Raise for the first row that is not good. `problem` may be a function of that row."""
        if not good.all():
            row = int(good.argmin())
            raise self.error(row, problem if isinstance(problem, str) else problem(row), advice)


def read_table(path: Path) -> Table:
    return parse_table(path, read_bytes(path))


def parse_table(path: Path, data: bytes) -> Table:
    table = _plain_numbers(path, data)
    return _any_table(path, text_lines(path, data)) if table is None else table


def read_rows(path: Path) -> list[Row]:
    """The rows of a small table of text, such as a list of names, with any title and header among them."""
    lines = text_lines(path, read_bytes(path))
    unquoted = re.sub(r'"[^"]*"', "", "".join(lines))
    delimiter = max(",;\t", key=unquoted.count)
    return [row for row in split_rows(path, lines, delimiter) if not row.cells[0].startswith(("# ", "sep="))]


def table_of(path: Path, header: tuple[str, ...], lines: Sequence[int], cells: list[list[str]]) -> Table:
    """From rows that are as wide as the header."""
    return Table(path, header, _numbers(cells, len(header), "."), np.array(lines, int), cells)


def read_bytes(path: Path) -> bytes:
    """All of a file, or of standard input for `-`, if it is within the limits."""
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


def text_lines(path: Path, data: bytes) -> list[str]:
    """With their ends, and counted as an editor counts them."""
    if data.startswith(_WORKBOOK_SIGNATURES):
        raise InputError(path, "is a spreadsheet's own file", advice="save it as CSV UTF-8")
    try:
        return io.StringIO(data.decode("utf-8-sig"), newline="").readlines()
    except UnicodeDecodeError:
        raise InputError(path, "is not UTF-8 text", advice="save it as CSV UTF-8") from None


def _plain_numbers(path: Path, data: bytes) -> Table | None:
    """The quick way for most files: bare numbers between commas, under a plain header at most."""
    heading = _PLAIN_HEADER.match(data)
    header = tuple(heading[1].decode().split(",")) if heading else None
    body = (data[heading.end() :] if heading else data).rstrip()
    if not _STARTS_LIKE_A_NUMBER.match(body):
        return None
    try:
        numbers = np.loadtxt(io.BytesIO(body), delimiter=",", comments=None, ndmin=2)
    except ValueError:
        return None
    rows, width = numbers.shape
    has_blank_lines = rows != body.count(b"\n") + 1  # which `loadtxt` would not count
    if has_blank_lines or (header and (len(header) != width or _has_value(header[:1]))):
        return None
    first_row = io.BytesIO(body).readline().decode("latin-1").strip().split(",")
    header_line = 1 if header else None
    lines = np.arange(rows) + (2 if header else 1)
    return Table(path, header, numbers, lines, None, header_line, first_row)


def _any_table(path: Path, lines: list[str]) -> Table:
    lines = ["" if _AUDACITY_FREQUENCIES.fullmatch(line) else line for line in lines]
    delimiter = _delimiter(lines)
    header, rows = _header_and_rows(list(split_rows(path, lines, delimiter)))
    if rows:
        refuse_totals(path, rows[-1].line, [next(filter(None, row.cells)) for row in rows])
    width = len(header.cells) if header else _width(rows)
    for row in rows:
        # Under a header, a row may stop before the notes. A value that it lacks is refused later.
        if len(row.cells) > width or (row.width < width and not header):
            like = "the header" if header else "the first row"
            raise InputError(path, f"has {len(row.cells)} columns, not {width} like {like}", row.line)
    cells = [row.cells + [""] * (width - len(row.cells)) for row in rows]

    has_quoted_commas = delimiter == "," and any(map(_QUOTED_DECIMAL_COMMA.search, lines))
    decimal = "," if delimiter not in ", " or has_quoted_commas else "."
    if decimal == ",":
        _refuse_thousands(path, rows)
    return Table(
        path,
        tuple(header.cells) if header else None,
        _numbers(cells, width, decimal),
        np.array([row.line for row in rows], int),
        cells,
        header.line if header else None,
        rows[0].cells + [""] * (rows[0].width - len(rows[0].cells)) if rows else (),
    )


def _delimiter(lines: list[str]) -> str:
    """The mark that splits the most lines into a row's worth of cells. Commas lose a tie, as decimals."""
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines[:_SAMPLED_LINES]]
    rows_with = {mark: sum(line.count(mark) >= FEWEST_CELLS - 1 for line in unquoted) for mark in "\t;|,"}
    best = max(rows_with, key=rows_with.__getitem__)
    return best if rows_with[best] else " "


def _has_value(cells: Sequence[str]) -> bool:
    return any(to_number(cell, ",") is not None or clock_seconds(cell) is not None for cell in cells)


def _header_and_rows(rows: list[Row]) -> tuple[Row | None, list[Row]]:
    """The header, if there is one, and the rows below it or below the title."""

    def is_data(row: Row) -> bool:
        return len(row.cells) >= FEWEST_CELLS and _has_value(row.cells)

    def is_title(row: Row) -> bool:
        return not _has_value(row.cells) and not row.cells[0][:1].isdigit()

    above = list(takewhile(lambda row: not is_data(row), rows))
    data_width = len(rows[len(above)].cells) if len(above) < len(rows) else 0
    header = max(
        (row for row in above if not _has_value(row.cells)), key=lambda row: len(row.cells), default=None
    )
    if header is None or len(header.cells) < min(data_width, _FEWEST_HEADINGS):
        titles = list(takewhile(is_title, above))
        return None, rows[len(titles) :]
    below = rows[rows.index(header) + 1 :]
    has_units = below and all(map(_UNIT.fullmatch, below[0].cells))
    return header, below[1:] if has_units else below


def _width(rows: list[Row]) -> int:
    """Without a header: the first row's, with as many of its empty last cells as other rows fill."""
    return min(rows[0].width, max(len(row.cells) for row in rows)) if rows else 0


def refuse_totals(path: Path, last_line: int, column: Sequence[str]) -> None:
    """A word such as `Total` in the last row alone may be a name or mark a sum. Only the user can tell."""
    *others, last = column
    if others and TOTAL.fullmatch(last) and last not in others:
        advice = f"delete it, or if {last} is a name, write '{last}"
        raise InputError(path, "looks like a row of totals", last_line, advice)


def _refuse_thousands(path: Path, rows: list[Row]) -> None:
    if any(_DECIMAL_COMMA.fullmatch(cell) for row in rows for cell in row.cells):
        for row in rows:
            if unclear := next(filter(_THOUSANDS_POINT.fullmatch, row.cells), None):
                raise InputError(
                    path, f"{unclear} is ambiguous among decimal commas", row.line, "drop the point"
                )


def _numbers(cells: list[list[str]], width: int, decimal: str) -> np.ndarray:
    values = (to_number(cell, decimal) for row in cells for cell in row)
    numbers = np.fromiter((math.nan if value is None else value for value in values), float)
    return numbers.reshape(len(cells), width)
