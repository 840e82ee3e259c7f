"""The layouts of label files, and the headings that name their columns."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from seldcli.errors import InputError
from seldcli.geometry import STEREO_FOLD, Fold
from seldcli.spec.common import LABEL_RATE
from seldcli.spec.labels import RATE_2019

UNREAD = ""  # the name of a column that the labels do not depend on, such as notes


@dataclass(frozen=True)
class Dialect:
    """The layout of a label file."""

    name: str
    columns: tuple[str, ...]  # each a key of SPELLINGS, or UNREAD
    header: tuple[str, ...] | None = None  # as written
    frame_rate: int = LABEL_RATE
    decimals: int = 1  # of degrees, when written
    named: bool = False  # classes are written as names, where they have any
    stated_fold: Fold | None = None  # what the header or the rows say of it

    @property
    def fold(self) -> Fold | None:
        """Which directions the file does not tell apart. One without elevations is stereo."""
        is_level = "azimuth" in self.columns and "elevation" not in self.columns
        return self.stated_fold or (STEREO_FOLD if is_level else None)

    @property
    def stereo(self) -> bool:
        return self.fold == STEREO_FOLD

    @property
    def timed(self) -> bool:
        """Whether a row is a whole event, in seconds."""
        return "start_s" in self.columns

    @property
    def rateless(self) -> bool:
        """Whether its events suit any frame rate. Those of 2019 are tied to that year's frames."""
        return self.timed and self.name != "2019-ref"

    @property
    def distance(self) -> str | None:
        """The column of distances, whose name gives their unit."""
        return next((column for column in self.columns if column.startswith("distance")), None)


_POLAR = ("frame", "class", "track", "azimuth", "elevation")
_CARTESIAN = ("frame", "class", "track", "x", "y", "z")
_EVENTS = ("start_s", "end_s", "class", "azimuth", "elevation")
DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect("seld", _POLAR),
        Dialect("2019", ("frame", "class", "azimuth", "elevation"), frame_rate=RATE_2019, decimals=0),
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
        Dialect("l3das", ("frame", "class", "x", "y", "z")),
        Dialect("events", _EVENTS, _EVENTS, named=True),
        Dialect("audacity", _EVENTS, named=True),
        Dialect("jsonl", (*_POLAR, "confidence"), named=True),
    )
}

# Each column's headings, as a pattern for their letters alone, in lower case.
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
    "confidence": "confidence",
    "fold": "folded",  # not `fold`, which in datasets is a split
    "file": "(audio|wav)?file(name)?|recording",
    "clock_time": "clocktime",
}


@lru_cache(1024)  # a dataset's thousands of files share a header
def letters(heading: str) -> str:
    return re.sub("[^a-z]", "", heading.lower())


def column_of(heading: str, spellings: Mapping[str, str] = SPELLINGS) -> str:
    """The column that a heading means, or UNREAD."""
    word = letters(heading)
    return next((column for column, pattern in spellings.items() if re.fullmatch(pattern, word)), UNREAD)


class DialectInDoubt(InputError):
    """A file fits two dialects, and the user must choose. `readings` describes them; it may use {option}."""

    def __init__(self, path: Path, readings: str, line: int | None = None, option: str = "--dialect") -> None:
        problem = f"could hold {readings.format(option=option)}"
        super().__init__(path, problem, line, f"say which with {option}")
        self.readings = readings
        self.args = (path, readings, line, option)

    def with_option(self, option: str) -> InputError:
        """For a command whose option has another name."""
        return DialectInDoubt(Path(self.path), self.readings, self.line, option)
