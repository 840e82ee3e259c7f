"""The layouts of label files, and how to tell which one a file has."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from seldcli.errors import InputError
from seldcli.io.labels.table import Table
from seldcli.spec.common import LABEL_RATE
from seldcli.spec.labels import RATE_2019


@dataclass(frozen=True)
class Dialect:
    """Columns are named as in `_SPELLINGS`; an empty name is a column that is not read."""

    name: str
    columns: tuple[str, ...]
    header: tuple[str, ...] | None = None
    frame_rate: int = LABEL_RATE
    decimals: int = 1  # of degrees, when written
    named: bool = False  # classes are written as names, where they have any

    @property
    def stereo(self) -> bool:
        return "azimuth" in self.columns and "elevation" not in self.columns

    @property
    def timed(self) -> bool:
        """Whether a row is a whole event, in seconds."""
        return "start_s" in self.columns

    @property
    def distance(self) -> str | None:
        return next((column for column in self.columns if column.startswith("distance")), None)


_POLAR = ("frame", "class", "track", "azimuth", "elevation")
_CARTESIAN = ("frame", "class", "track", "x", "y", "z")
_EVENTS = ("start_s", "end_s", "class", "azimuth", "elevation")
DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect("seld", _POLAR),
        Dialect("2019", ("frame", "class", "azimuth", "elevation"), None, RATE_2019, decimals=0),
        *(Dialect(year, _CARTESIAN) for year in ("2020", "2021", "2022")),
        *(Dialect(year, (*_CARTESIAN, "distance_m")) for year in ("2023", "2024")),
        Dialect(
            "2025",
            ("frame", "class", "track", "azimuth", "distance_cm", "onscreen"),
            ("frame", "class", "source", "azimuth", "distance", "onscreen"),
        ),
        Dialect(
            "2019-ref",
            ("class", "start_s", "end_s", "elevation", "azimuth", "distance_m"),
            ("sound_event_recording", "start_time", "end_time", "ele", "azi", "dist"),
            RATE_2019,
            decimals=0,
            named=True,
        ),
        Dialect("polar", _POLAR),
        Dialect("polar-cm", (*_POLAR, "distance_cm")),
        Dialect("polar-m", (*_POLAR, "distance_m")),
        Dialect("events", _EVENTS, _EVENTS, named=True),
        Dialect("audacity", _EVENTS, named=True),
    )
}

# Matched against a heading's letters alone, in lower case.
SPELLINGS = {
    "frame": "frames?(number|index|idx|no)?",
    "start_s": "(start|onset|begin)(time)?(s|sec|seconds)?",
    "end_s": "(end|offset|stop)(time)?(s|sec|seconds)?",
    "class": "(active|event)?(class|label|event)(name|index|idx|id)?|name|soundeventrecording",
    "track": "(track|source)(number)?(index|idx|id)?",
    "azimuth": "(az|azi|azimuth)(deg|degrees)?",
    "elevation": "(el|ele|elev|elevation)(deg|degrees)?",
    **{axis: axis for axis in "xyz"},
    "distance_m": "dist(ance)?(m|metres|meters)",
    "distance_cm": "dist(ance)?cm",
    "distance": "dist(ance)?",
    "onscreen": "onscreen",
}


def identify(table: Table, given: str | None = None, expected: str | None = None) -> Dialect:
    """The table's dialect, from its header, else the user's word, else its values.

    `expected`, such as what an edition's scorer reads, decides only where the values leave a doubt.
    """
    hint = given or expected
    dialect = _from_header(table.header) if table.header else None
    if dialect is None:
        _refuse_strange_header(table)
        return _from_values(table, given, hint)
    _refuse_lost_columns(table, dialect)
    if dialect.timed and "track" in dialect.columns and _is_text(table, dialect.columns.index("track")):
        dialect = replace(dialect, columns=tuple("" if c == "track" else c for c in dialect.columns))
    if "distance" in dialect.columns:
        unit = _unit(table, dialect.columns.index("distance"), given, hint)
        if dialect.timed and unit == "distance_cm" and not given:  # only datasets' frames are usually in cm
            raise InputError(
                table.path, "its distances need a unit: name the column distance_m or distance_cm"
            )
        return replace(dialect, columns=tuple(unit if c == "distance" else c for c in dialect.columns))
    if dialect.columns == DIALECTS["2019"].columns:
        if hint is None or (not given and hint != "2019"):
            raise _doubt(table, "frames of 20 ms (2019) or of 100 ms (polar)")
        return replace(dialect, frame_rate=DIALECTS[hint].frame_rate)
    return dialect


def _letters(heading: str) -> str:
    return re.sub("[^a-z]", "", heading.lower())


def column_of(heading: str, spellings: Mapping[str, str] = SPELLINGS) -> str:
    """The column that a heading means; empty if none."""
    return next((column for column, form in spellings.items() if re.fullmatch(form, _letters(heading))), "")


@functools.lru_cache(64)
def _from_header(header: tuple[str, ...]) -> Dialect | None:
    columns = list(map(column_of, header))
    found = set(columns)
    timed = {"start_s", "end_s"} <= found and "frame" not in found
    polar = "azimuth" in found and ("elevation" in found or "" not in found or "onscreen" in found)
    has_all = "class" in found and (timed or "frame" in found) and (polar or {"x", "y", "z"} <= found)
    if not has_all or any(columns.count(column) > 1 for column in found - {""}):
        return None
    unused = (set() if timed else {"start_s", "end_s"}) | ({"x", "y", "z"} if polar else {"azimuth"})
    base = DIALECTS["events" if timed else "seld"]
    if timed and "soundeventrecording" in map(_letters, header):
        base, unit = DIALECTS["2019-ref"], "distance_m"
    elif not timed and polar and {"distance", "elevation"} & found == {"distance"}:
        base, unit = DIALECTS["2025"], "distance_cm"
    else:
        unit = "distance"
    meant = tuple("" if c in unused else unit if c == "distance" else c for c in columns)
    return replace(base, columns=meant, header=header)


def _refuse_strange_header(table: Table) -> None:
    """An unknown header is passed over, unless it hints at another order or at other units."""
    if table.header is None:
        return
    words = map(_letters, table.header)
    if not len(table.lines) or any(re.match("az|el|start|onset|time|dist", word) for word in words):
        raise InputError(table.path, f"is not a label file: its header {_header_fault(table.header)}")


def _header_fault(header: tuple[str, ...]) -> str:
    columns = list(map(column_of, header))
    if repeated := [column for column in columns if column and columns.count(column) > 1]:
        return f"names {repeated[0].removesuffix('_s')} twice"
    times = ["frame"] if "frame" in columns else ["start_s", "end_s"]
    needed = [*times, "class", *("xyz" if "x" in columns else ["azimuth", "elevation"])]
    lacking = ", ".join(column for column in needed if column not in columns)
    unknown = ", ".join(repr(heading[:30]) for heading in header if not column_of(heading))
    return f"lacks {lacking}" + f" (not understood: {unknown})" * bool(unknown)


def _is_text(table: Table, column: int) -> bool:
    return bool(len(table.lines) and np.isnan(table.numbers[:, column]).all())


def _refuse_lost_columns(table: Table, dialect: Dialect) -> None:
    """Unknown columns are passed over, unless the labels would be wrong without them."""
    for column, heading in enumerate(table.header or ()):
        if dialect.columns[column]:
            continue
        word = _letters(heading)
        if re.fullmatch("dist(ance)?(ft|feet|mm|km|in|inches|yd|yards)", word):
            raise InputError(table.path, f"{heading!r} has an unknown unit; use distance_m or distance_cm")
        names_files = re.fullmatch("(audio|wav)?file(name)?|recording", word) and table.cells
        if names_files and len({row[column] for row in table.cells or ()} - {""}) > 1:
            raise InputError(
                table.path, f"lists several recordings under {heading!r}; each needs its own file"
            )


def _from_values(table: Table, given: str | None, hint: str | None) -> Dialect:
    rows, width = table.numbers.shape
    if not rows:
        return DIALECTS[given or "seld"]
    if table.cells and width == 3 and np.isnan(table.numbers[0, 2]):
        return DIALECTS["audacity"]
    if given and given != "audacity" and len(DIALECTS[given].columns) == width:
        return DIALECTS[given]
    if width == 5 and _is_text(table, 2) and not _is_text(table, 3):
        return replace(DIALECTS["events"], header=None)
    if width in (5, 6) and _is_text(table, 0):
        return replace(DIALECTS["2019-ref"], columns=DIALECTS["2019-ref"].columns[:width], header=None)
    if width == 4:
        if given:
            return replace(DIALECTS["polar"], columns=DIALECTS["2019"].columns)
        if hint and DIALECTS[hint].frame_rate != RATE_2019:
            raise _doubt(table, "frames of 20 ms (2019) or of 100 ms (polar)")
        return DIALECTS["2019"]
    if width == 5:
        return DIALECTS["polar"]
    if width == 6:
        return _six_columns(table, hint)
    if width == 7:
        return replace(DIALECTS["2023"], columns=(*_CARTESIAN, _unit(table, 6, given, "2024")))
    raise InputError(table.path, f"has {width} columns, where labels have 4 to 7", int(table.lines[0]))


def _six_columns(table: Table, hint: str | None) -> Dialect:
    values = np.nan_to_num(table.numbers[:, 3:])
    fifth, sixth = values[:, 1], values[:, 2]
    angles, largest = values[:, :2], np.abs(values).max()
    if largest <= (10 if hint in ("2020", "2021", "2022") else 2):
        # So small a value is an angle only for a source dead ahead, at a distance.
        ahead = (sixth > 0).all() and (angles == angles.round()).all()
        if not ahead or hint in ("2020", "2021", "2022") or (largest <= 1 and hint != "2024"):
            return DIALECTS["2022"]
    elif (sixth < 0).mean() > 0.1 and np.abs(angles).max() <= 20 and hint != "2024":
        return DIALECTS["2022"]
    elif ((sixth == 0) | (sixth == 1)).all() and (fifth > 0).all():
        if hint == "2025" or fifth.max() > 90 or np.ptp(sixth):
            return replace(DIALECTS["2025"], header=None)
        if hint in (None, "seld"):
            raise _doubt(table, "elevation and metres (polar-m) or centimetres and on-screen flags (2025)")
    return DIALECTS["polar-cm" if _unit(table, 5, None, hint) == "distance_cm" else "polar-m"]


def _unit(table: Table, column: int, given: str | None, hint: str | None) -> str:
    """Sources in a room are some metres away, or some hundred whole centimetres."""
    if given in ("polar-cm", "polar-m"):
        return DIALECTS[given].columns[-1]
    values = table.numbers[:, column]
    values = values[values > 0]
    if not len(values):
        return "distance_m"
    middle = np.partition(values, len(values) // 2)[len(values) // 2]
    whole = (values == values.round()).all()
    if middle < (10 if whole else 30):
        return "distance_m"
    if middle >= (30 if whole else 100):
        return "distance_cm"
    if hint and (unit := DIALECTS[hint].distance):
        return unit
    raise _doubt(table, "distances in metres (polar-m) or in centimetres (polar-cm)")


class DialectInDoubt(InputError):
    """Only the user can tell."""

    def with_option(self, option: str) -> InputError:
        """For a command whose option has another name."""
        return InputError(self.path, self.problem.replace("--dialect", option))


def _doubt(table: Table, readings: str) -> InputError:
    return DialectInDoubt(table.path, f"could hold {readings}; say which with --dialect")
