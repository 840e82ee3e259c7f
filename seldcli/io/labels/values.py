"""The values of a label table, column by column, each checked to be of its kind and in its range."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from seldcli.classes import DATASETS, covers, order_exactly, positions
from seldcli.errors import InputError
from seldcli.events.folds import FOLD_NAME, named_fold
from seldcli.io.labels.cells import ILLEGIBLE, clock_seconds, unprotect
from seldcli.io.labels.dialects import UNREAD, Dialect, column_of, letters
from seldcli.io.labels.identify import with_column
from seldcli.io.labels.table import Table, refuse_totals
from seldcli.spec.common import MAX_CLASSES, MAX_HOURS

TEXT_COLUMNS = (UNREAD, "fold", "file", "clock_time")
_TIMES_AND_DIRECTIONS = ("start_s", "end_s", "azimuth", "elevation", "x", "y", "z")
_UNBOUNDED = 1e9  # stands for no limit, yet fits a 32-bit integer
_SOUND_FILE = re.compile(r"(.*?)\d+\.(wav|flac)", re.IGNORECASE)


class _Range(NamedTuple):
    low: float = -_UNBOUNDED
    high: float = _UNBOUNDED
    whole: bool = False

    def holds(self, values: np.ndarray) -> np.ndarray:
        is_within = (values >= self.low) & (values <= self.high)
        return is_within & (values == np.rint(values)) if self.whole else is_within

    def __str__(self) -> str:
        words = ["a whole number" if self.whole else "a number"]
        if self.low > -_UNBOUNDED:
            words.append(f"from {self.low:.0f}")
        if self.high < _UNBOUNDED:
            words.append(f"to {self.high:.0f}" if self.low > -_UNBOUNDED else f"up to {self.high:.0f}")
        return " ".join(words)


def checked_numbers(table: Table, layout: Dialect, lenient: bool) -> dict[str, np.ndarray]:
    """The columns of numbers by name. `lenient` allows any whole frame and class, and negative distances."""
    ranges = _ranges(layout, lenient)
    places = {column: place for place, column in enumerate(layout.columns) if column not in TEXT_COLUMNS}
    by_column = np.ascontiguousarray(table.numbers.T)
    values = {column: by_column[place] for column, place in places.items()}
    for column in values.keys() & {"start_s", "end_s"}:
        for row in np.flatnonzero(np.isnan(values[column])).tolist():
            seconds = clock_seconds(table.text(row, places[column]))
            values[column][row] = np.nan if seconds is None else seconds
    # A confidence may be missing; `settled_columns` has seen to the others.
    good = {column: ranges[column].holds(values[column]) for column in values if column != "confidence"}

    def problem(row: int) -> str:
        column = next(column for column in good if not good[column][row])
        return f"{column} must be {ranges[column]}, not {table.text(row, places[column])[:40]!r}"

    table.require(np.logical_and.reduce(list(good.values())), problem)
    return values


@lru_cache(64)
def _ranges(layout: Dialect, lenient: bool) -> dict[str, _Range]:
    seconds = MAX_HOURS * 3600
    floor = -_UNBOUNDED if lenient else 0
    is_line = layout.stated_fold is not None and layout.stated_fold.kind == "line"
    return {
        "frame": _Range(floor, seconds * layout.frame_rate - 1, whole=True),
        "class": _Range(floor, _UNBOUNDED if lenient else MAX_CLASSES - 1, whole=True),
        "track": _Range(whole=True),
        "onscreen": _Range(0, 1, whole=True),
        "azimuth": _Range(0, 180) if is_line else _Range(-360, 360),
        "elevation": _Range(0, 0) if is_line else _Range(-90, 90),
        **dict.fromkeys(("start_s", "end_s"), _Range(0, seconds)),
        **dict.fromkeys(("distance_m", "distance_cm"), _Range(floor)),
        **dict.fromkeys("xyz", _Range()),
    }


def settled_columns(table: Table, layout: Dialect) -> Dialect:
    """With the fold that the rows state, and without the optional columns that hold nothing to read."""
    if not len(table) or not table.header:
        return layout
    for place, column in enumerate(layout.columns):
        is_optional = column in ("distance_m", "distance_cm", "onscreen")
        is_blank = is_optional and table.is_text(place) and not any(table.texts(place))
        if is_blank or (column == "confidence" and not _is_confidence(table, place)):
            layout = with_column(layout, column, UNREAD)
        elif column == "fold":
            layout = _with_fold_of_rows(table, place, layout)
    return layout


def _is_confidence(table: Table, place: int) -> bool:
    """Whether a column holds numbers from 0 to 1 and else only blanks. Percentages or words are notes."""
    fits = _Range(0, 1).holds(table.numbers[:, place])
    return bool(fits.any()) and not any(table.text(row, place) for row in np.flatnonzero(~fits).tolist())


def _with_fold_of_rows(table: Table, place: int, layout: Dialect) -> Dialect:
    names = table.texts(place)
    first = names[0]
    if first and not FOLD_NAME.fullmatch(first):
        raise table.error(0, f"folded must be a name such as upper_half, not {first[:40]!r}")
    is_same = np.array(names, object) == first
    table.require(is_same, f"folded must be {first or 'empty'} in all of a recording's rows")
    return replace(layout, stated_fold=named_fold(first)) if first else layout


def with_class_indices(table: Table, layout: Dialect) -> tuple[Table, tuple[str, ...] | None]:
    """If the class column holds names: the table with their indices among its numbers, and the names."""
    place = layout.columns.index("class")
    if not table.cells:
        return table, None
    is_word = ~np.isfinite(table.numbers[:, place])
    # Among frames, a stray word is far likelier a slip than a name.
    if not (is_word.any() if layout.timed else is_word.all() and table.header):
        return table, None
    cells = table.texts(place)
    if layout.rateless and layout.name != "audacity":
        refuse_totals(table.path, int(table.lines[-1]), cells)
    # Composed and decomposed accents look alike, as do the two kinds of space.
    written = [normalize("NFC", unprotect(cell)).replace("\N{NO-BREAK SPACE}", " ") for cell in cells]
    is_legible = np.array([bool(name) and not ILLEGIBLE.search(name) for name in written])
    table.require(is_legible, lambda row: f"the class must be a name or an index, not {written[row][:40]!r}")
    if all(map(_SOUND_FILE.fullmatch, written)):
        written = _classes_of_sound_files(table, written)
    names = order_exactly(sorted(set(written)))
    if layout.name == "2019-ref" and covers(DATASETS["2019"], names):
        names = DATASETS["2019"]  # one recording has only some of them
    if len(names) > MAX_CLASSES:
        raise InputError(table.path, f"has more than {MAX_CLASSES} classes")
    numbers = table.numbers.copy()
    numbers[:, place] = positions(written, names)
    return replace(table, numbers=numbers), names


def _classes_of_sound_files(table: Table, files: list[str]) -> list[str]:
    """Some references of 2019 name each event's sound, such as `speech011.wav`, in place of its class."""
    names = [_SOUND_FILE.sub(r"\1", file) for file in files]
    if not covers(DATASETS["2019"], set(names)):
        raise table.error(0, f"the class {files[0][:40]!r} is a file's name", "write the class in its place")
    return names


def notes_of(table: Table, layout: Dialect) -> np.ndarray | None:
    """For each row, a dict from `note_keys` to its cells; None if the table has no such columns."""
    keys = note_keys(layout)
    if not keys:
        return None
    notes = np.empty(len(table), object)
    notes[:] = [{key: table.text(row, place) for place, key in keys.items()} for row in range(len(table))]
    return notes


def note_keys(layout: Dialect) -> dict[int, str]:
    """The places of the user's own columns, each with a heading that no other has.

    Times and directions that merely repeat the ones read are not among them: a turned copy would belie them.
    """
    keys: dict[int, str] = {}
    for place, heading in enumerate(layout.header or ()):
        if layout.columns[place] == UNREAD and column_of(heading) not in _TIMES_AND_DIRECTIONS:
            keys[place] = f"{heading} ({place + 1})" if heading in keys.values() else heading
    return keys


def without_repeated_views(table: Table, layout: Dialect) -> Table:
    """Raven lists a selection once for each view and channel of its window. Rows that differ all stay."""
    words = [letters(heading) for heading in table.header or ()]
    if not layout.timed or "selection" not in words or "view" not in words:
        return table
    compared = [place for place, column in enumerate(layout.columns) if column or words[place] == "selection"]
    first_rows: dict[tuple[str, ...], int] = {}
    for row in range(len(table)):
        first_rows.setdefault(tuple(table.text(row, place) for place in compared), row)
    return table.select(list(first_rows.values()))
