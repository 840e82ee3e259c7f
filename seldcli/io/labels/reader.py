"""The one reader of label files, in every dialect."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from unicodedata import normalize

import numpy as np

from seldcli.classes import DATASETS, order_exactly, positions
from seldcli.errors import InputError
from seldcli.events import Events, ragged_range
from seldcli.geometry import to_angles, to_vectors
from seldcli.io.corpus import Companions, Input, walk
from seldcli.io.labels.dialects import Dialect, identify
from seldcli.io.labels.spans import frames_of, free_tracks
from seldcli.io.labels.table import Table, read_table, to_number, unprotect
from seldcli.io.labels.writer import AUDACITY_KEYS
from seldcli.spec.common import MAX_CLASSES, MAX_HOURS
from seldcli.spec.labels import LABEL_SUFFIXES, MAX_ROWS, MAX_SOURCES

_AUDACITY_LABEL = re.compile(r"(.*?)((?:\s+(az|el|m|onscreen)=(?!.*\s\3=)\S+)*)", re.DOTALL)
_AUDACITY_COLUMNS = {key: column for column, key in AUDACITY_KEYS.items()}
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f]")
_HUGE = 1e9


@dataclass(frozen=True, eq=False)
class LabelFile:
    """A file's rows by frame. Angles stay in degrees as written, which the official scores depend on."""

    path: Path
    dialect: Dialect  # give it to `write_events` to keep the layout
    columns: dict[str, np.ndarray]  # line, azimuth, elevation, and the other columns of Events
    names: tuple[str, ...] | None = None

    def __len__(self) -> int:
        return len(self.columns["frame"])

    @property
    def label(self) -> np.ndarray:
        return self.columns["label"]

    @property
    def names_in_use(self) -> list[str]:
        return [self.names[label] for label in np.unique(self.columns["label"])] if self.names else []

    @property
    def events(self) -> Events:
        columns = self.columns
        distance = columns.get("distance")
        events = Events(
            columns["frame"].astype(int),
            columns["label"].astype(int),
            columns["track"].astype(int),
            to_vectors(columns["azimuth"], columns["elevation"]),
            distance if distance is None or distance.any() or not len(self) else None,  # zeros fill a column
            self.dialect.frame_rate,
            self.names,
            onscreen=columns.get("onscreen"),
            trim=columns.get("trim"),
        )
        return events.folded() if self.dialect.stereo else events


def label_suffixes(paths: Iterable[Path]) -> tuple[str, ...]:
    """What to look for in folders: beside CSV files, a text file is a note and no Audacity label track."""
    tables = tuple(suffix for suffix in LABEL_SUFFIXES if suffix != ".txt")
    folders = [path for path in paths if path.is_dir()]
    return tables if all(any(walk(folder, tables)) for folder in folders) else LABEL_SUFFIXES


def find_labels(roots: Sequence[Path], recordings: Sequence[Input] = (), kind: str = "labels") -> Companions:
    """The label files at or below `roots`, to be matched with recordings."""
    return Companions(roots, label_suffixes(roots), kind, recordings)


def read_events(path: Path, dialect: str | None = None) -> Events:
    """A label file's rows, at its own frame rate."""
    return read_labels(path, dialect).events


def read_labels(
    path: Path,
    dialect: str | None = None,
    *,
    expected: str | None = None,
    frame_rate: int | None = None,
    lenient: bool = False,
) -> LabelFile:
    """Read a file in the `dialect` given or evident; `expected` settles a doubt.

    `frame_rate` is for lists in seconds that have none of their own. `lenient` lets through what the
    official scorers do: any whole frame and class, zero vectors and negative distances.
    """
    table = read_table(Path(path))
    layout = identify(table, dialect, expected)
    if layout.name == "audacity":
        table, layout = _unpack_audacity(table, layout)
    if frame_rate and layout.name in ("events", "audacity"):
        layout = replace(layout, frame_rate=frame_rate)
    if not len(table.lines):
        table = replace(table, numbers=np.zeros((0, len(layout.columns))))
    names = _index_names(table, layout)
    _read_clock_times(table, layout)
    values = _checked(table, layout, lenient)
    if layout.timed and layout.stereo:  # folding would lose what someone has written down
        behind = "is behind, which stereo labels cannot be; add elevations, 0 where they are unknown"
        table.require(
            np.abs(values["azimuth"]) <= 90, lambda row: f"azimuth {values['azimuth'][row]:g} {behind}"
        )
    columns = {"line": table.lines.astype(np.int32), "label": values["class"].astype(np.int32)}
    columns |= {key: values[key].astype(np.int32) for key in ("frame", "track", "onscreen") if key in values}
    if "azimuth" in values:
        columns["azimuth"] = values["azimuth"].copy()
        columns["elevation"] = values.get("elevation", np.zeros(len(table.lines))).copy()
    else:
        vectors = np.stack([values["x"], values["y"], values["z"]])
        pointing = np.logical_or.reduce(vectors != 0)
        table.require(pointing | lenient, lambda _: "a zero vector has no direction")
        if not pointing.all():
            columns["zero"] = ~pointing
        columns["azimuth"], columns["elevation"] = to_angles(vectors.T)
    if layout.distance:
        columns["distance"] = values[layout.distance] / (100 if layout.distance == "distance_cm" else 1)
    if layout.timed:
        columns = _spread(table, columns, values["start_s"], values["end_s"], layout.frame_rate)
    columns.setdefault("track", np.zeros(len(table.lines), int))
    if names and not layout.named:
        layout = replace(layout, named=True)
    return LabelFile(table.path, layout, columns, names)


def _index_names(table: Table, layout: Dialect) -> tuple[str, ...] | None:
    """If the class column holds names, put their indices in the table's numbers and return them."""
    column = layout.columns.index("class")
    is_text = ~np.isfinite(table.numbers[:, column])
    # Among frames, a stray word is far likelier a slip than a name.
    if not table.cells or not (is_text.any() if layout.timed else is_text.all() and table.header):
        return None
    # Composed and decomposed accents look alike, as do the two kinds of space.
    written = [normalize("NFC", unprotect(row[column])).replace("\xa0", " ") for row in table.cells]
    legible = np.array([bool(name) and not _CONTROL.search(name) for name in written])
    table.require(legible, lambda row: f"the class must be a name or an index, not {written[row][:40]!r}")
    names = order_exactly(sorted(set(written)))
    if layout.name == "2019-ref" and min(positions(names, DATASETS["2019"])) >= 0:
        names = DATASETS["2019"]  # one recording has only some of them
    if len(names) > MAX_CLASSES:
        raise InputError(table.path, f"has more than {MAX_CLASSES} classes")
    table.numbers[:, column] = positions(written, names)
    return names


def _read_clock_times(table: Table, layout: Dialect) -> None:
    """Put the seconds of times such as 1:23.5 and 0:01:23.5 in the table's numbers."""
    for column in (layout.columns.index(key) for key in ("start_s", "end_s") if key in layout.columns):
        for row in np.flatnonzero(np.isnan(table.numbers[:, column])).tolist():
            if clock := _CLOCK.fullmatch(table.text(row, column)):
                hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
                table.numbers[row, column] = round(3600 * hours + 60 * minutes + seconds, 9)


def _checked(table: Table, layout: Dialect, lenient: bool) -> dict[str, np.ndarray]:
    """The columns by name, once every value is of its kind and in its range."""
    seconds, floor = MAX_HOURS * 3600, -_HUGE if lenient else 0
    ranges = {  # low, high, whether whole
        "frame": (floor, seconds * layout.frame_rate - 1, True),
        "class": (floor, _HUGE if lenient else MAX_CLASSES - 1, True),
        "track": (-_HUGE, _HUGE, True),
        "onscreen": (0, 1, True),
        "start_s": (0, seconds, False),
        "end_s": (0, seconds, False),
        "azimuth": (-360, 360, False),
        "elevation": (-90, 90, False),
        "distance_m": (floor, _HUGE, False),
        "distance_cm": (floor, _HUGE, False),
    }
    used = [index for index, column in enumerate(layout.columns) if column]
    keys = [layout.columns[index] for index in used]
    limits = np.array([ranges.get(key, (-_HUGE, _HUGE, False)) for key in keys])
    values = table.numbers.T[used]
    good = (values >= limits[:, :1]) & (values <= limits[:, 1:2])
    good &= (values == np.rint(values)) | (limits[:, 2:] == 0)

    def problem(row: int) -> str:
        bad = int(good[:, row].argmin())
        low, high, whole = limits[bad]
        span = f" from {low:.0f}" * bool(low > -_HUGE) + f" to {high:.0f}" * bool(high < _HUGE)
        span = span if low > -_HUGE else span.replace(" to", " up to")
        text = table.text(row, used[bad])[:40]
        return f"{keys[bad]} must be a {'whole ' if whole else ''}number{span}, not {text!r}"

    table.require(np.logical_and.reduce(good), problem)
    return dict(zip(keys, values, strict=True))


def _spread(
    table: Table, columns: dict[str, np.ndarray], start: np.ndarray, end: np.ndarray, rate: int
) -> dict[str, np.ndarray]:
    """A row for each frame of each listed event."""
    table.require(end >= start, lambda _: "the event ends before it starts")
    first, last = frames_of(start, end, rate)
    lengths = last - first + 1
    table.require(np.cumsum(lengths) <= MAX_ROWS, lambda _: f"the events pass the limit of {MAX_ROWS:,} rows")
    at_once = np.searchsorted(np.sort(first), first, "right") - np.searchsorted(np.sort(last), first)
    table.require(at_once <= MAX_SOURCES, lambda _: f"more than {MAX_SOURCES} events sound at once")
    columns = {"track": free_tracks(columns["label"], first, last), **columns}
    columns["trim"] = np.stack([start - first / rate, end - (last + 1) / rate], axis=1)
    event, step = ragged_range(lengths)
    frame = first[event] + step
    order = np.argsort(frame, kind="stable")
    return {**{key: column[event[order]] for key, column in columns.items()}, "frame": frame[order]}


def _unpack_audacity(table: Table, layout: Dialect) -> tuple[Table, Dialect]:
    """Columns for the values in labels such as `dog az=30 el=-10`."""
    labels = []
    for line, row in zip(table.lines, table.cells or [], strict=True):
        parts = _AUDACITY_LABEL.fullmatch(row[2])
        assert parts
        pairs = (setting.split("=", 1) for setting in parts[2].split())
        labels.append({"class": parts[1], **{_AUDACITY_COLUMNS[key]: value for key, value in pairs}})
        if "azimuth" not in labels[-1]:
            raise InputError(
                table.path, "a label must end in its direction, as in 'dog az=30 el=0'", int(line)
            )
    if not labels:
        return table, layout
    keys = [key for key in ("class", *AUDACITY_KEYS) if any(key in label for label in labels)]
    cells = [[label.get(key, "") for key in keys] for label in labels]
    numbers = [[math.nan if (value := to_number(cell)) is None else value for cell in row] for row in cells]
    cells = [[*row[:2], *rest] for row, rest in zip(table.cells or [], cells, strict=True)]
    table = replace(table, cells=cells, numbers=np.hstack([table.numbers[:, :2], numbers]))
    return table, replace(layout, columns=("start_s", "end_s", *keys))
