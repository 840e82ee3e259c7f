"""Label files over time: classes, then angles, distance and confidence, coloured by class.

Of several files, the first is the reference, drawn wide and pale beneath the others.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from seldcli.events import Events
from seldcli.events.wording import fold_in_words
from seldcli.geometry import Fold
from seldcli.plot.style import COLUMNS, add_legend, colour, legible, paler

_LEVELS = 240  # heights in a panel that are told apart
_NAMED_ROWS = 40  # of classes; more names would overlap
_MOST_VECTOR_MARKS = 10_000  # more are drawn as an image, which keeps an SVG or PDF small
_FILLED_MARKERS, _MARKERS = "os^", "ox+1s^"
_MARGIN = 0.03  # of a panel's range, so that marks at its limits show whole


@dataclass(frozen=True)
class Quantity:
    """What a panel below the classes shows."""

    title: str
    of: Callable[[Events], np.ndarray | None]  # a value for each row, if the file has any
    limits: tuple[float, float] | None  # None is from 0 to the highest value
    height: float = 1.35  # inches


@dataclass(frozen=True, eq=False)
class Timeline:
    files: list[Events]  # with the same class list and fold
    names: list[str]  # of the files
    classes: dict[int, str]  # those that occur, from the top row down

    @classmethod
    def of(cls, files: Sequence[Events], names: list[str], start: float, end: float) -> "Timeline":
        """The rows between two times, in seconds."""
        shown = [events.select((_times(events) > start) & (_times(events) < end)) for events in files]
        occurring = np.unique(np.concatenate([events.label for events in shown])).tolist()
        known = files[0].names
        rows = {label: legible(known[label], 30) if known else f"class {label}" for label in occurring}
        return cls(shown, names, rows)

    @property
    def end(self) -> float:
        return max((events.frame.max(initial=0) + 1) / events.frame_rate for events in self.files)

    @property
    def quantities(self) -> list[Quantity]:
        optional = [
            Quantity("Distance (m)", lambda events: events.distance, None),
            Quantity("Confidence", lambda events: events.confidence, (0, 1), 1.0),
        ]
        present = [each for each in optional if any(each.of(events) is not None for events in self.files)]
        return _angles(self.files[0].fold) + present

    @property
    def heights(self) -> list[float]:
        """Of its panels, in inches."""
        rows = np.clip(len(self.classes), 2, _NAMED_ROWS)
        return [0.45 + 0.19 * rows, *(quantity.height for quantity in self.quantities)]

    def draw(self, panels: Sequence[Axes], start: float, end: float) -> None:
        step = (end - start) / COLUMNS
        self._draw_classes(panels[0], step)
        for axes, quantity in zip(panels[1:], self.quantities, strict=True):
            self._draw_quantity(axes, quantity, step)
        if fold := self.files[0].fold:
            panels[1].set_title(f"All directions are folded to {fold_in_words(fold)}", color="#555555")
        keys = [Line2D([], [], **self._marks(number, "#333333")) for number in range(len(self.files))]
        first, *others = self.names
        add_legend(panels[0], keys, [f"{first} (reference)" if others else first, *others])

    def _draw_classes(self, axes: Axes, step: float) -> None:
        for number, events in enumerate(self.files):
            top, height = self._lane(number)
            for row, label in enumerate(self.classes):
                bars = _bars(np.unique(events.frame[events.label == label]), events.frame_rate, step)
                tint = self._marks(number, colour(row))["color"]
                axes.broken_barh(bars, (row + top, height), color=tint, linewidth=0)
        every = max(1, math.ceil(len(self.classes) / _NAMED_ROWS))
        axes.set_yticks(range(0, len(self.classes), every), list(self.classes.values())[::every])
        axes.set(ylim=(max(len(self.classes), 1) - 0.4, -0.6))

    def _lane(self, number: int) -> tuple[float, float]:
        """Where a file's bars start from the middle of a class's row, and their height, in rows."""
        if number == 0:
            return -0.4, 0.8
        height = min(0.36, 0.6 / (len(self.files) - 1))
        middle = (number - len(self.files) / 2) * height * 1.2
        return middle - height / 2, height

    def _draw_quantity(self, axes: Axes, quantity: Quantity, step: float) -> None:
        for number, events in enumerate(self.files):
            values = quantity.of(events)
            if values is None:
                continue
            times = _times(events)
            shown = _distinct_marks(times // step, values)
            for row, label in enumerate(self.classes):
                ours = shown[events.label[shown] == label]
                if len(ours):
                    marks = self._marks(number, colour(row))
                    axes.plot(times[ours], values[ours], rasterized=len(shown) > _MOST_VECTOR_MARKS, **marks)
        axes.set_ylabel(quantity.title)
        if quantity.limits:
            low, high = quantity.limits
            margin = _MARGIN * (high - low)
            axes.set(ylim=(low - margin, high + margin), yticks=np.linspace(low, high, 3 if high == 1 else 5))
        else:
            axes.set_ylim(0, (1 + _MARGIN) * axes.get_ylim()[1])

    def _marks(self, number: int, tint: str) -> dict[str, Any]:
        """The style of one file's rows of a class."""
        style = {"color": tint, "marker": "o", "markeredgewidth": 0, "linestyle": ""}
        if len(self.files) == 1:
            return style | {"markersize": 3.6}
        if number == 0:
            return style | {"color": paler(tint), "markersize": 7}
        marker = _MARKERS[(number - 1) % len(_MARKERS)]
        if marker in _FILLED_MARKERS:
            return style | {"marker": marker, "markersize": 2.6}
        return style | {"marker": marker, "markersize": 3.5, "markeredgewidth": 0.6}


def _angles(fold: Fold | None) -> list[Quantity]:
    """Those that files with this fold report."""

    def first_angle(events: Events) -> np.ndarray:
        return events.angles()[0]

    if fold and fold.kind == "line":
        return [Quantity("Angle from the axis (°)", first_angle, (0, 180), 1.9)]
    if fold and fold.kind == "stereo":
        return [Quantity("Azimuth (°)", first_angle, (-90, 90), 1.9)]
    return [
        Quantity("Azimuth (°)", first_angle, (-180, 180), 1.9),
        Quantity("Elevation (°)", lambda events: events.angles()[1], (-90, 90)),
    ]


def _times(events: Events) -> np.ndarray:
    """The middle of each row's frame, in seconds."""
    return (events.frame + 0.5) / events.frame_rate


def _distinct_marks(columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The rows that have a value, without those whose marks an earlier row's would hide."""
    rows = np.flatnonzero(np.isfinite(values))
    if not len(rows):
        return rows
    values = values[rows]
    levels = (values - values.min()) * _LEVELS // (np.ptp(values) or 1)
    _, first = np.unique(columns[rows] * (_LEVELS + 1) + levels, return_index=True)
    return rows[first]


def _bars(frames: np.ndarray, rate: int, step: float) -> list[tuple[float, float]]:
    """Start and length in seconds of each run of sorted frames; no run or gap is shorter than `step`."""
    if not len(frames):
        return []
    before_gaps = np.flatnonzero(np.diff(frames) - 1 > step * rate)
    first = frames[np.r_[0, before_gaps + 1]]
    last = frames[np.r_[before_gaps, -1]]
    lengths = np.maximum((last + 1 - first) / rate, step)
    return list(zip(first / rate, lengths, strict=True))
