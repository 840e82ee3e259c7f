"""The class list that `--classes` names: a dataset's, a model's, or a file's."""

import re
from collections import Counter
from pathlib import Path

from seldcli.classes import DATASETS
from seldcli.errors import InputError
from seldcli.io.labels.table import split_rows, unprotect
from seldcli.io.modelfile import looks_like_model, read_model
from seldcli.spec.common import MAX_CLASSES

_NAME_HEADING = re.compile(r"(class|label)(es|s)?([ _]?names?)?|names?", re.IGNORECASE)
_INDEX_HEADING = re.compile(r"((class|label)[ _]?)?(index|idx|id|number|no)", re.IGNORECASE)
_Rows = list[tuple[int, list[str]]]  # each with its line


def load_classes(source: str | Path) -> tuple[str, ...]:
    """Position is index: nothing is reordered."""
    if dataset := DATASETS.get(str(source).lower().removeprefix("dcase")):
        return dataset
    path = Path(source)
    if path.is_file() and looks_like_model(path):
        model = read_model(path)
        if not model.names:
            raise InputError(path, "was trained without class names")
        return model.names
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = file.readlines(1000 * MAX_CLASSES)
    except FileNotFoundError:
        raise InputError(path, f"is neither a file nor a dataset ({', '.join(DATASETS)})") from None
    except UnicodeDecodeError:
        raise InputError(path, "is not UTF-8 text with one class name a line") from None
    names = _from_sheet(path, lines) if path.suffix.lower() in (".csv", ".tsv") else _from_text(lines)
    if not 0 < len(names) <= MAX_CLASSES:
        raise InputError(path, f"must name 1 to {MAX_CLASSES} classes, one a line")
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(path, f"names the class {name!r} {times} times")
    return tuple(names)


def _from_text(lines: list[str]) -> list[str]:
    """Whole lines, since a name may hold a comma."""
    names = [line.strip() for line in lines if line.strip() and not line.startswith("# ")]
    return names[1:] if names[1:] and _NAME_HEADING.fullmatch(names[0]) else names


def _from_sheet(path: Path, lines: list[str]) -> list[str]:
    delimiter = max(",;\t", key="".join(lines).count)
    rows = [row for row in split_rows(path, lines, delimiter) if not row[1][0].startswith(("# ", "sep="))]
    width = max((len(cells) for _, cells in rows), default=0)
    rows = [(line, cells + [""] * (width - len(cells))) for line, cells in rows]
    for place, (_, header) in enumerate(rows):
        if named := [column for column, cell in enumerate(header) if _NAME_HEADING.fullmatch(cell)]:
            numbered = [column for column, cell in enumerate(header) if _INDEX_HEADING.fullmatch(cell)]
            return _column(path, rows[place + 1 :], named, numbered)
    # A title would take index 0 and shift every class.
    gaps = [place for place in range(1, len(rows)) if rows[place][0] > rows[place - 1][0] + 1]
    if len(gaps) == 1 and gaps[0] <= min(2, len(rows) - 2):
        raise InputError(path, "may be a title; put the header `class` above the names", rows[0][0])
    return _column(path, rows, list(range(width)), [])


def _column(path: Path, rows: _Rows, named: list[int], numbered: list[int]) -> list[str]:
    """The one column of names among the `named` ones. Any numbers beside it must be the indices."""
    digits = [column for column in named if len(named) > 1 and all(row[column].isdigit() for _, row in rows)]
    named = [column for column in named if column not in digits]
    if rows and len(named) != 1:
        raise InputError(path, "has several columns; put the header `class` above the names alone")
    for index, (line, cells) in enumerate(rows):
        if not cells[named[0]] or any(cells[column] != str(index) for column in (*numbered, *digits)):
            raise InputError(path, f"must name class {index} here, since indices count from 0", line)
    return [unprotect(cells[named[0]]) for _, cells in rows]
