"""The cells of delimited text: splitting lines, reading numbers, and keeping text from becoming a formula."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from seldcli.errors import InputError

TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")
ILLEGIBLE = re.compile(r"[\x00-\x08\x0a-\x1f\ud800-\udfff]")  # controls, or half a character from JSON
FEWEST_CELLS = 3  # of a row in any of our tables; a line with fewer may be a title


class Row(NamedTuple):
    line: int  # where it begins, from 1
    cells: list[str]  # without the empty ones at the end
    width: int  # with them


def split_rows(path: Path, lines: list[str], delimiter: str) -> Iterator[Row]:
    """The rows that hold anything. A quote that takes in the rows below it is an error."""
    reader = csv.reader([*lines, ""], delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for written in reader:
            if reader.line_num > line:  # a cell with a line break, as a spreadsheet may save a note
                is_unclosed = reader.line_num > len(lines)
                taken_in = (part for cell in written for part in cell.splitlines()[1:])
                if is_unclosed or any(part.count(delimiter) >= FEWEST_CELLS - 1 for part in taken_in):
                    raise InputError(path, "a quote is not closed on this line", line, "close or delete it")
            cells = [cell.strip() for cell in written]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield Row(line, cells, len(written))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(path, f"is not CSV ({error})", line, "look for a quote that is not closed") from None


def to_number(cell: str, decimal: str = ".") -> float | None:
    """The value of a cell such as `-30.5`, `1e-3` or `30°`."""
    if "_" in cell:  # which `float` allows between digits
        return None
    try:
        return float(cell.replace("\N{MINUS SIGN}", "-").replace(decimal, ".").removesuffix("°"))
    except ValueError:
        return None


def clock_seconds(cell: str) -> float | None:
    """The seconds of a time such as `1:23.5` or `0:01:23.5`."""
    clock = _CLOCK.fullmatch(cell)
    if not clock:
        return None
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
    return round(3600 * hours + 60 * minutes + seconds, 9)


def protect(text: str) -> str:
    """A cell that neither a spreadsheet nor our reader takes for a formula, a number or a total."""
    is_formula = text.startswith(("=", "+", "-", "@", "'"))
    is_risky = is_formula or text != text.strip() or to_number(text) is not None or TOTAL.fullmatch(text)
    return f"'{text}" if is_risky else text


def unprotect(cell: str) -> str:
    return cell.removeprefix("'")


def quoted(cell: str, marks: str = ",;|\t") -> str:
    """In quotes, if it holds a quote, a line break or one of the marks that might delimit cells."""
    if any(mark in cell for mark in f'"\r\n{marks}'):
        return '"' + cell.replace('"', '""') + '"'
    return cell
