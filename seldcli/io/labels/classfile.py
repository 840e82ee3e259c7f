"""The class list that `--classes` names: a dataset's, a model's, or a file's."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path

from seldcli.classes import DATASETS
from seldcli.errors import InputError
from seldcli.io.labels.cells import ILLEGIBLE, Row, to_number, unprotect
from seldcli.io.labels.table import read_rows, refuse_totals, text_lines
from seldcli.spec.common import MAX_CLASSES

_NAME_HEADING = re.compile(r"(class|label)(es|s)?([ _]?names?)?|names?", re.IGNORECASE)
_INDEX_HEADING = re.compile(r"((class|label)[ _]?)?(index|idx|id|number|no)", re.IGNORECASE)
_READS_LIKE_A_TITLE = re.compile(r"\b(classes|labels|class list)\b|:$", re.IGNORECASE)
_LONGEST_TITLE = 2  # lines
_MAX_BYTES = 1000 * MAX_CLASSES


def load_classes(source: str | Path) -> tuple[str, ...]:
    """The names in the order of their indices."""
    if dataset := DATASETS.get(str(source).lower().removeprefix("dcase")):
        return dataset
    path = Path(source)
    if path.suffix != ".txt" and path.is_file() and (model_names := _from_model(path)):
        return model_names
    if not path.exists():
        raise InputError(path, f"is neither a file nor a dataset ({', '.join(DATASETS)})")
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(path, f"is too large for a list of up to {MAX_CLASSES} classes")
    names = _names(path, _rows(path))
    if not 0 < len(names) <= MAX_CLASSES:
        raise InputError(path, f"must name 1 to {MAX_CLASSES} classes, one a line")
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(path, f"names the class {name!r} {times} times")
    return tuple(names)


def _from_model(path: Path) -> tuple[str, ...] | None:
    from seldcli.io.modelfile import looks_like_model, read_model  # slow to import, for `score`

    if not looks_like_model(path):
        return None
    if names := read_model(path).names:
        return names
    raise InputError(path, "was trained without class names")


def _is_sheet(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv")


def _rows(path: Path) -> list[Row]:
    """All equally wide, without comments. A text file's line is one cell, since a name may hold a comma."""
    if _is_sheet(path):
        rows = read_rows(path)
    else:
        lines = enumerate(text_lines(path, path.read_bytes()), 1)
        rows = [Row(line, [text.strip()], 1) for line, text in lines if text.strip() and text[:2] != "# "]
    width = max((len(row.cells) for row in rows), default=0)
    return [Row(row.line, row.cells + [""] * (width - len(row.cells)), width) for row in rows]


def _names(path: Path, rows: list[Row]) -> list[str]:
    if not rows:
        return []
    for place, header in enumerate(rows):
        named = [column for column, cell in enumerate(header.cells) if _NAME_HEADING.fullmatch(cell)]
        # Further down a plain list, `label` or `name` is a class like any other.
        if named and (header.width > 1 or place in (0, _title_length(rows))):
            numbered = [column for column, cell in enumerate(header.cells) if _INDEX_HEADING.fullmatch(cell)]
            return _column(path, rows[place + 1 :], named, numbered)
    if _title_length(rows):
        advice = "delete it, or put the header `class` above the names"
        raise InputError(path, "may be a title, which would shift every class", rows[0].line, advice)
    return _column(path, rows, list(range(rows[0].width)), [])


def _title_length(rows: list[Row]) -> int:
    """How many of the first rows stand apart from the rest, or read like a title."""
    gaps = [place for place, (row, below) in enumerate(pairwise(rows), 1) if below.line > row.line + 1]
    if len(gaps) == 1 and gaps[0] <= min(_LONGEST_TITLE, len(rows) - 2):
        return gaps[0]
    return 1 if len(rows) > 1 and _READS_LIKE_A_TITLE.search(rows[0].cells[0]) else 0


def _column(path: Path, rows: list[Row], named: list[int], numbered: list[int]) -> list[str]:
    """The one column of names among the `named` ones. Any numbers beside it must be the indices."""
    if len(named) > 1:
        numbered = [
            *numbered,
            *(column for column in named if all(row.cells[column].isdigit() for row in rows)),
        ]
        named = [column for column in named if column not in numbered]
    if len(named) != 1:
        raise InputError(path, "has several columns", advice="put the header `class` above the names alone")
    names = [row.cells[named[0]] for row in rows]
    for index, (row, name) in enumerate(zip(rows, names, strict=True)):
        if not name or any(to_number(row.cells[column]) != index for column in numbered):
            raise InputError(path, f"must name class {index} here, since indices count from 0", row.line)
        if ILLEGIBLE.search(name):
            raise InputError(path, f"the name {name[:40]!r} holds a line break or a control code", row.line)
    if not names or not _is_sheet(path):
        return names
    refuse_totals(path, rows[-1].line, names)
    return list(map(unprotect, names))
