"""The sheet of `seld report`: roses of directions by class, and below them activity over time."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from seldcli.plot.style import SETTINGS, colour, legible

# The sheet is laid out in inches from its top left corner, since its height depends on what it shows.
_WIDTH, _MARGIN = 10.0, 0.4
_LARGE_ROSE, _ROSES_HEIGHT = 3.5, 4.5
_SMALL_ROSES_LEFT = 5.0
_CAPTION, _NAME_LINE = 0.46, 0.14  # above a small rose, and each further line of a name
_LETTERS, _SMALL_LETTERS = 13, 18  # that fit an inch
_TIME_LEFT, _TIME_RIGHT = 1.9, 7.55
_FIGURE_COLUMNS = {"Events": 8.1, "Duration": 9.0, "Share": 9.6}  # their right edges
_NOTE_HEIGHT = 0.17

_INK, _FAINT, _RULING, _UNRECORDED, _REST = "#1a1a1a", "#666666", "#d8d8d8", "#ececec", "#a8a8a8"
_FULL_ROWS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.75)  # shares below 1 that a row is scaled to
_LEAST_BAR = 0.04  # of a row's height, so that the briefest sound still shows
_NAMED_RECORDINGS = 12  # more have no room for their names
_DAY = 86_400
_TICK_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, _DAY)
_MOST_TICKS = 8

_COMPASS = {0: "Front\n0°", 45: "45°", 90: "Left\n90°", 135: "135°", 180: "180°\nBack"}
_COMPASS |= {225: "-135°", 270: "Right\n-90°", 315: "-45°"}
_HALF_COMPASSES = {
    "stereo": {-90: "Right\n-90°", -45: "-45°", 0: "Front\n0°", 45: "45°", 90: "Left\n90°"},
    "line": {0: "Axis\n0°", 45: "45°", 90: "Broadside\n90°", 135: "135°", 180: "180°"},
}


@dataclass(frozen=True, eq=False)
class ClassRow:
    name: str
    events: int
    duration: str
    share: str  # of the recorded time; empty if that is unknown
    directions: list[str]  # the main ones, in words
    rose: np.ndarray  # seconds in equal sectors, anticlockwise, the first centred on the front
    activity: np.ndarray  # the share of each step's audio in which it sounds; NaN where there is no audio
    is_rest: bool = False  # it stands for several classes


@dataclass(frozen=True, eq=False)
class TimeAxis:
    edges: np.ndarray  # of the steps, in seconds
    step: str | None  # their length in words; None if they are single frames
    midnight: datetime | None  # the clock at 0 seconds; None if the recordings lie end to end
    stretches: np.ndarray  # (recordings, 2): where each starts and ends
    names: list[str]  # of the recordings


@dataclass(frozen=True)
class Sheet:
    title: str
    subtitle: str
    rows: list[ClassRow]
    time: TimeAxis
    fold: str | None  # the kind of `geometry.Fold` that the directions have
    notes: list[str]


def draw_sheet(sheet: Sheet) -> Figure:
    with matplotlib.rc_context({**SETTINGS, "text.color": _INK}):
        return _Drawing(sheet).figure


class _Drawing:
    def __init__(self, sheet: Sheet) -> None:
        self.sheet, rows = sheet, sheet.rows
        self.colours = [_REST if row.is_rest else colour(number) for number, row in enumerate(rows)]
        self.half_compass = _HALF_COMPASSES.get(sheet.fold or "")
        self.row_height = float(np.clip(2.4 / max(len(rows), 1), 0.33, 0.55))

        roses_top = 1.15
        self.roses_height = _ROSES_HEIGHT
        if self.half_compass:
            self.roses_height = 2.7 if len(rows) <= 6 else 3.9
        time_top = roses_top + self.roses_height + 0.65
        notes_top = time_top + len(rows) * self.row_height + 1.45 if rows else roses_top
        self.height = notes_top + len(sheet.notes) * _NOTE_HEIGHT + 0.25
        self.figure = Figure((_WIDTH, self.height), dpi=150)

        self._text(_MARGIN, 0.45, legible(sheet.title, 70), size=15, weight="bold")
        self._text(_MARGIN, 0.72, sheet.subtitle, size=10, color=_FAINT)
        if rows:
            self._draw_roses(roses_top)
            self._draw_activity(time_top)
        for number, note in enumerate(sheet.notes):
            self._text(_MARGIN, notes_top + (number + 0.5) * _NOTE_HEIGHT, note, size=8, color=_FAINT)

    def _text(self, x: float, y: float, text: str, **style: Any) -> None:
        self.figure.text(x / _WIDTH, 1 - y / self.height, text, **style)

    def _axes(self, left: float, top: float, width: float, height: float, **kind: Any) -> Any:
        box = left / _WIDTH, 1 - (top + height) / self.height, width / _WIDTH, height / self.height
        return self.figure.add_axes(box, **kind)

    def _heading(self, x: float, y: float, heading: str, explanation: str) -> None:
        self._text(x, y, heading, size=11, weight="bold")
        self._text(x, y + 0.19, explanation, size=8, color=_FAINT)

    def _draw_roses(self, top: float) -> None:
        rows = self.sheet.rows
        sector = 360 // len(rows[0].rose)
        self._heading(_MARGIN, top, "Direction", f"Time heard from each {sector}° sector")
        centre = _WIDTH / 2 if len(rows) == 1 else _MARGIN + 2.2
        axes = self._rose_axes(centre, top + 0.85, _LARGE_ROSE)
        reach = np.zeros(len(rows[0].rose))
        for row, tint in zip(rows, self.colours, strict=True):
            _draw_petals(axes, row.rose, tint, reach)
            reach = reach + row.rose
        self._label_rose(axes, reach)
        if len(rows) == 1:
            self._caption(0, _WIDTH - _MARGIN - 1.2, top + 0.85, 2.4)
        else:
            self._draw_small_roses(top)

    def _draw_small_roses(self, top: float) -> None:
        rows = self.sheet.rows
        self._heading(_SMALL_ROSES_LEFT, top, "By class", "Each to its own scale, with its main directions")
        columns = 2 if len(rows) == 2 else 3 if len(rows) <= 9 else 4
        width = (_WIDTH - _MARGIN - _SMALL_ROSES_LEFT) / columns
        has_long_name = any(len(row.name) > _LETTERS * width for row in rows)
        caption = _CAPTION + _NAME_LINE if has_long_name else _CAPTION
        room = (self.roses_height - 0.3) / math.ceil(len(rows) / columns) - caption - 0.05
        aspect = 0.5 if self.half_compass else 1
        diameter = min(width - 0.2, room / aspect)
        for number, row in enumerate(rows):
            line, column = divmod(number, columns)
            centre = _SMALL_ROSES_LEFT + (column + 0.5) * width
            rose_top = top + 0.3 + caption + line * (diameter * aspect + caption + 0.08)
            self._caption(number, centre, rose_top, width)
            axes = self._rose_axes(centre, rose_top, diameter)
            _draw_petals(axes, row.rose, self.colours[number])
            axes.set(xticklabels=[], yticks=[], ylim=(0, 1.04 * row.rose.max()))

    def _caption(self, number: int, centre: float, bottom: float, width: float) -> None:
        """A class's name, and as many of its main directions as the width holds."""
        row, tint = self.sheet.rows[number], self.colours[number]
        name = _on_two_lines(row.name, int(_LETTERS * width))
        self._text(centre, bottom - 0.24, name, size=8.5, weight="bold", ha="center", color=tint)
        shown = list(row.directions)
        while len(", ".join(shown)) > _SMALL_LETTERS * width and len(shown) > 1:
            shown.pop()
        directions = "" if row.is_rest else ", ".join(shown) or "spread"
        self._text(centre, bottom - 0.09, directions, size=7, ha="center", color=_FAINT)

    def _rose_axes(self, centre: float, top: float, diameter: float) -> Any:
        """Seen from above, with the front at the top. A line of microphones lies along the bottom."""
        # A half circle is drawn in the middle of its square.
        top -= diameter / 4 if self.half_compass else 0
        axes = self._axes(centre - diameter / 2, top, diameter, diameter, projection="polar")
        axes.set_theta_zero_location("E" if self.sheet.fold == "line" else "N")
        axes.set_xticks(np.radians(list(self.half_compass or _COMPASS)))
        if self.half_compass:
            axes.set_thetalim(np.radians([min(self.half_compass), max(self.half_compass)]))
        axes.grid(color=_RULING, linewidth=0.5)
        axes.spines[:].set(color=_RULING)
        return axes

    def _label_rose(self, axes: Any, reach: np.ndarray) -> None:
        """The compass, and the rings' times along the spoke where the petals are shortest."""
        compass = self.half_compass or _COMPASS
        axes.set_xticklabels(compass.values(), size=8.5)
        axes.tick_params(axis="x", pad=8)
        size, unit = _time_unit(reach.max())
        rim = 1.04 * reach.max()
        rings = np.array(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, rim / size))
        rings = rings[(rings > 0) & (rings * size < rim)]
        axes.set(yticks=rings * size, yticklabels=[], ylim=(0, rim))
        sector = 360 / len(reach)
        around = sum(np.roll(reach, shift) for shift in (-2, -1, 0, 1, 2))
        spokes = [angle + 22.5 for angle in compass if angle < max(compass) or not self.half_compass]
        spoke = min(spokes, key=lambda angle: np.take(around, round(angle / sector), mode="wrap"))
        backing = {"facecolor": "white", "linewidth": 0, "alpha": 0.85, "pad": 1}
        for ring in rings:
            place = math.radians(spoke), ring * size
            axes.text(
                *place, f"{ring:g} {unit}", size=7.5, color=_FAINT, ha="center", va="center", bbox=backing
            )

    def _draw_activity(self, top: float) -> None:
        rows, time = self.sheet.rows, self.sheet.time
        highest = max(np.nanmax(row.activity, initial=0) for row in rows)
        full = next((each for each in _FULL_ROWS if each >= highest), 1)
        explanation = "When each class is heard"
        if time.step:
            explanation = f"Share of each {time.step} in which the class is heard; a full row is {full:.0%}"
        has_gaps = np.isnan(rows[0].activity).any()
        self._heading(_MARGIN, top, "Activity", explanation + (". Grey: no data" if has_gaps else ""))

        top += 0.5
        axes = self._axes(_TIME_LEFT, top, _TIME_RIGHT - _TIME_LEFT, len(rows) * self.row_height)
        columns = dict(list(_FIGURE_COLUMNS.items())[: 3 if rows[0].share else 2])
        for heading, right in columns.items():
            self._text(right, top - 0.05, heading, size=8.5, ha="right", color=_FAINT)
        if has_gaps:
            gaps = np.isnan(rows[0].activity) * len(rows)
            axes.stairs(gaps, time.edges, fill=True, color=_UNRECORDED, linewidth=0, zorder=0)
        for number, row in enumerate(rows):
            floor = len(rows) - 1 - number
            share = np.nan_to_num(row.activity) / full
            bars = 0.85 * np.where(share > 0, share.clip(_LEAST_BAR, 1), 0)
            axes.stairs(
                floor + bars, time.edges, baseline=floor, fill=True, color=self.colours[number], linewidth=0
            )
            axes.axhline(floor, color=_RULING, linewidth=0.6, zorder=0.8)
            middle = top + (number + 0.6) * self.row_height
            self._text(
                _TIME_LEFT - 0.1, middle, _on_two_lines(row.name, 21), ha="right", va="center", linespacing=1
            )
            for right, value in zip(
                columns.values(), (f"{row.events:,}", row.duration, row.share), strict=False
            ):
                self._text(right, middle, value, ha="right", va="center")
        axes.set(xlim=time.edges[[0, -1]], ylim=(0, len(rows)), yticks=[])
        axes.spines["left"].set_visible(False)
        _label_time(axes, time)


def _draw_petals(axes: Any, seconds: np.ndarray, tint: str, inner: np.ndarray | None = None) -> None:
    """A bar for each sector, from the centre or on top of the `inner` ones."""
    sector = 2 * math.pi / len(seconds)
    filled = np.flatnonzero(seconds)
    angles = filled * sector
    if axes.get_thetamin() < 0:  # stereo's half circle runs from right to left
        angles = np.where(angles > math.pi, angles - 2 * math.pi, angles)
    bottom = 0 if inner is None else inner[filled]
    axes.bar(angles, seconds[filled], 0.92 * sector, bottom, color=tint, linewidth=0)


def _on_two_lines(name: str, letters: int) -> str:
    lines = textwrap.wrap(legible(name), letters) or [""]
    return "\n".join([lines[0], legible(" ".join(lines[1:]), letters)]).rstrip()


def _time_unit(seconds: float) -> tuple[int, str]:
    """The seconds in a unit that suits so long a time, and its name."""
    return (3600, "h") if seconds >= 3 * 3600 else (60, "min") if seconds >= 3 * 60 else (1, "s")


def _label_time(axes: Axes, time: TimeAxis) -> None:
    first, last = time.edges[[0, -1]]
    finest = (last - first) / _MOST_TICKS
    step = next((each for each in _TICK_STEPS if each >= finest), _DAY * math.ceil(finest / _DAY))
    ticks = np.arange(math.ceil(first / step), math.floor(last / step) + 1) * step
    if time.midnight:
        axes.set_xticks(
            ticks, _clock_labels([time.midnight + timedelta(seconds=int(each)) for each in ticks], step)
        )
        axes.set_xlabel("Time by the recorder's clock", color=_FAINT)
        return
    size, unit = (3600, "h") if step >= 3600 else (60, "min") if step >= 60 else (1, "s")
    axes.set_xticks(ticks, [f"{each / size:g}" for each in ticks])
    if len(time.names) == 1:
        axes.set_xlabel(f"Time in {legible(time.names[0])} ({unit})", color=_FAINT)
        return
    axes.set_xlabel(f"Time through the recordings, laid end to end ({unit})", color=_FAINT)
    if len(time.names) <= _NAMED_RECORDINGS:
        _name_recordings(axes, time)


def _clock_labels(times: Sequence[datetime], step: float) -> list[str]:
    """The date stands under the first tick of each day."""
    if step >= _DAY:
        return [f"{each:%a}\n{each.day} {each:%b}" for each in times]
    labels, day = [], None
    for each in times:
        label = f"{each:%H:%M}" if step >= 60 else f"{each:%H:%M:%S}"
        labels.append(label if each.date() == day else f"{label}\n{each:%a} {each.day} {each:%b}")
        day = each.date()
    return labels


def _name_recordings(axes: Axes, time: TimeAxis) -> None:
    axes.grid(False)
    inches_per_second = (_TIME_RIGHT - _TIME_LEFT) / np.ptp(time.edges)
    for name, (start, end) in zip(time.names, time.stretches, strict=True):
        axes.axvline(start, color=_FAINT, linewidth=0.5)
        letters = int(_SMALL_LETTERS * (end - start) * inches_per_second)
        if letters >= 6:
            place: dict[str, Any] = {"transform": axes.get_xaxis_transform(), "ha": "center", "va": "bottom"}
            axes.text((start + end) / 2, 1, legible(name, letters), size=7, color=_FAINT, **place)
