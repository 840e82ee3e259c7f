"""An array's microphones, to scale, seen from three sides."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.patches import Circle

from seldcli.microphones import Microphones
from seldcli.plot.style import colour, legible

_AXIS_LABELS = ("x, to the front (cm)", "y, to the left (cm)", "z, upwards (cm)")
_SAME_SPOT = 0.04  # of a view's half width; marks that lie closer share one label
_MOST_NUMBERS = 3  # in one label; a line seen along its axis would have them all


class _View(NamedTuple):
    title: str
    across: int  # the axis that runs across the page
    up: int
    leftwards: bool  # whether `across` grows to the left, so that the view is no mirror image
    towards_viewer: tuple[int, int, int]


_VIEWS = (
    _View("From above", 1, 0, True, (0, 0, 1)),
    _View("From behind", 1, 2, True, (-1, 0, 0)),
    _View("From the right", 0, 2, False, (0, -1, 0)),
)
# Between them, the first two show every microphone on a sphere.
_SPHERE_VIEWS = (_VIEWS[0], _View("From below", 1, 0, False, (0, 0, -1)), _VIEWS[1])


def draw_array(figure: SubFigure, array: Microphones) -> None:
    """Microphones are numbered from 1 in the order of their channels. A sphere hides its far side."""
    body = "on a rigid sphere" if array.on_sphere else "in the open"
    aperture = f"up to {100 * array.aperture:.3g} cm apart"
    title = f"{legible(array.name)}: {array.channels} microphones {body}, {aperture}"
    figure.suptitle(title, x=0.01, ha="left")
    points = 100 * np.array(array.positions)
    centre = np.zeros(3) if array.on_sphere else (points.min(axis=0) + points.max(axis=0)) / 2
    radius = np.linalg.norm(points - centre, axis=1).max()
    half_width = 1.3 * (radius if array.on_sphere else np.abs(points - centre).max())
    views = _SPHERE_VIEWS if array.on_sphere else _VIEWS
    for axes, view in zip(figure.subplots(1, len(views)), views, strict=True):
        spots = points[:, [view.across, view.up]]
        depths = points @ view.towards_viewer
        hidden = np.zeros(len(points), bool)
        if array.on_sphere:
            axes.add_patch(Circle((0, 0), radius, facecolor="#f3f3f3", edgecolor="#bbbbbb", zorder=0.4))
            hidden = depths < -_SAME_SPOT * radius
        axes.scatter(*spots[~hidden].T, s=28, color=colour(0), linewidths=0)
        _number(axes, spots, depths, hidden, _SAME_SPOT * half_width)
        edges = np.array([-half_width, half_width])
        axes.set(xlim=centre[view.across] + edges, ylim=centre[view.up] + edges, aspect="equal")
        axes.set(title=view.title, xlabel=_AXIS_LABELS[view.across], ylabel=_AXIS_LABELS[view.up])
        axes.xaxis.set_inverted(view.leftwards)


def _number(axes: Axes, spots: np.ndarray, depths: np.ndarray, hidden: np.ndarray, same_spot: float) -> None:
    """Microphones in line with the viewer are listed downwards, the nearest first. Hidden ones are not."""
    stacks = defaultdict(list)
    nearest_first = [index for index in np.argsort(-depths, kind="stable") if not hidden[index]]
    for index in nearest_first:
        distances = np.linalg.norm(spots[nearest_first] - spots[index], axis=1)
        stacks[nearest_first[np.argmax(distances <= same_spot)]].append(str(index + 1))
    for nearest, numbers in stacks.items():
        shown = numbers if len(numbers) <= _MOST_NUMBERS + 1 else [*numbers[:_MOST_NUMBERS], "…"]
        place = {"xytext": (0, -5), "textcoords": "offset points", "ha": "center", "va": "top"}
        axes.annotate("\n".join(shown), spots[nearest], fontsize=8, **place)  # type: ignore[arg-type]
