"""Label files over time: classes, then azimuth, elevation and distance, coloured by class.

Of several files, the first is the reference, drawn wide and pale beneath the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D

from seldcli.classes import INDICES_AMONG_NAMES, dataset_order, order_classes
from seldcli.errors import InputError, SeldError
from seldcli.events import Events
from seldcli.geometry import to_angles
from seldcli.io.labels import read_events
from seldcli.plot.style import COLUMNS, add_legend, colour, legible, short_names

_AZIMUTH, _ELEVATION, _DISTANCE = "Azimuth (°)", "Elevation (°)", "Distance (m)"
_LEVELS = 240  # heights in a panel that are told apart
_NAMED_ROWS = 40
_MARKERS = "ox+1s^"


@dataclass(frozen=True, eq=False)
class Timeline:
    files: list[Events]
    names: list[str]  # of the files
    classes: dict[int, str]  # those that occur, from the top row down

    @classmethod
    def read(
        cls,
        paths: Sequence[Path],
        classes: Sequence[str] | None,
        dialect: str | None,
        start: float,
        end: float,
    ) -> "Timeline":
        files = [read_events(path, dialect) for path in paths]
        written = [name for events in files for name in events.names or ()]
        known = classes or dataset_order(written)
        classes, stereo = known or order_classes(written), any(events.stereo for events in files)
        for number, (path, events) in enumerate(zip(paths, files, strict=True)):
            if written and len(events) and not (known or events.names):
                raise InputError(path, INDICES_AMONG_NAMES)
            try:
                events = events.with_classes(classes) if classes else events
            except SeldError as error:
                raise InputError(path, str(error)) from None
            events = events.select((_times(events) > start) & (_times(events) < end))
            files[number] = events.folded() if stereo else events
        occurring = np.unique(np.concatenate([events.label for events in files])).tolist()
        rows = {label: legible(classes[label], 30) if classes else f"class {label}" for label in occurring}
        return cls(files, short_names(paths), rows)

    @property
    def end(self) -> float:
        return max((events.frame.max(initial=0) + 1) / events.frame_rate for events in self.files)

    @property
    def quantities(self) -> list[str]:
        distance = any(events.distance is not None for events in self.files)
        return [_AZIMUTH, *[_ELEVATION] * (not self.files[0].stereo), *[_DISTANCE] * distance]

    @property
    def heights(self) -> list[float]:
        """Of its panels, in inches."""
        rows = 0.45 + 0.19 * np.clip(len(self.classes), 2, _NAMED_ROWS)
        return [rows, *(1.9 if each == _AZIMUTH else 1.35 for each in self.quantities)]

    def draw(self, panels: Sequence[Axes], start: float, end: float) -> None:
        step = (end - start) / COLUMNS
        self._draw_classes(panels[0], step)
        for axes, quantity in zip(panels[1:], self.quantities, strict=True):
            self._draw_places(axes, quantity, step)
        keys = [Line2D([], [], **self._marks(number, "#333333")) for number in range(len(self.files))]
        first, *others = self.names
        add_legend(panels[0], keys, [f"{first} (reference)" if others else first, *others])

    def _draw_classes(self, axes: Axes, step: float) -> None:
        for number, events in enumerate(self.files):
            height = 0.8 if number == 0 else 0.36 if len(self.files) == 2 else 0.6 / (len(self.files) - 1)
            middle = 0 if number == 0 else (number - len(self.files) / 2) * height * 1.2
            for row, label in enumerate(self.classes):
                bars = _bars(np.unique(events.frame[events.label == label]), events.frame_rate, step)
                tint = self._marks(number, colour(row))["color"]
                axes.broken_barh(bars, (row + middle - height / 2, height), color=tint, linewidth=0)
        every = 1 + (len(self.classes) - 1) // _NAMED_ROWS or 1
        axes.set_yticks(range(0, len(self.classes), every), list(self.classes.values())[::every])
        axes.set(ylim=(max(len(self.classes), 1) - 0.4, -0.6))

    def _draw_places(self, axes: Axes, quantity: str, step: float) -> None:
        for number, events in enumerate(self.files):
            azimuth, elevation = to_angles(events.direction)
            values = {_AZIMUTH: azimuth, _ELEVATION: elevation, _DISTANCE: events.distance}[quantity]
            if values is None or not len(events):
                continue
            # Marks that would hide one another are left out.
            times, levels = _times(events), values * _LEVELS // (np.ptp(values) or 1)
            shown = np.unique(times // step * 2 * _LEVELS + levels, return_index=True)[1]
            for row, label in enumerate(self.classes):
                if len(ours := shown[events.label[shown] == label]):
                    marks = self._marks(number, colour(row))
                    axes.plot(times[ours], values[ours], rasterized=len(shown) > 10_000, **marks)
        axes.set_ylabel(quantity)
        if quantity == _DISTANCE:
            axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        else:
            limit = 180 if quantity == _AZIMUTH and not self.files[0].stereo else 90
            axes.set(ylim=(-1.06 * limit, 1.06 * limit), yticks=np.linspace(-limit, limit, 5))

    def _marks(self, number: int, tint: str) -> dict[str, Any]:
        if number == 0 and len(self.files) > 1:
            pale = tuple(0.62 + 0.38 * part for part in to_rgb(tint))
            return {"color": pale, "marker": "o", "markersize": 7, "markeredgewidth": 0, "linestyle": ""}
        marker = _MARKERS[max(number - 1, 0) % len(_MARKERS)]
        size, edge = (2.6 if number else 3.6, 0) if marker in "os^" else (3.5, 0.6)
        return {"color": tint, "marker": marker, "markersize": size, "markeredgewidth": edge, "linestyle": ""}


def _times(events: Events) -> np.ndarray:
    return (events.frame + 0.5) / events.frame_rate


def _bars(frames: np.ndarray, rate: int, step: float) -> list[tuple[float, float]]:
    """Start and length of each run of sorted frames; neither a run nor a gap is shorter than `step`."""
    if not len(frames):
        return []
    gaps = np.flatnonzero(np.diff(frames) - 1 > step * rate)
    first, last = frames[np.r_[0, gaps + 1]], frames[np.r_[gaps, -1]]
    return list(zip(first / rate, np.maximum((last + 1 - first) / rate, step), strict=True))
