"""Learning curves: loss and validation scores against training time."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import SubFigure

from seldcli.errors import InputError
from seldcli.io.modelfile import read_model
from seldcli.model import Model
from seldcli.plot.style import add_legend, colour, legible, short_names

_MEASURES = {
    "loss": "Training loss",
    "seld": "Validation SELD score",
    "f": "Validation F-score",
    "le": "Validation direction error (°)",
}
_LONGEST_IN_SECONDS = 180  # longer training is shown in minutes
_MOST_MARKED = 40  # points; more marks would hide their line


class Curve(NamedTuple):
    name: str
    points: list[dict[str, float]]  # each has "seconds", and some of the measures


def read_curves(paths: Sequence[Path]) -> list[Curve]:
    """A curve for each stage of each model, and of an ensemble's members."""
    curves = []
    for path, name in zip(paths, short_names(paths), strict=True):
        found = list(_curves(read_model(path), name.removesuffix(".safetensors")))
        if not found:
            raise InputError(path, "holds no learning curve")
        curves += found
    return curves


def draw_curves(figure: SubFigure, curves: Sequence[Curve]) -> None:
    """A panel for each measure that any curve has."""
    points = [point for curve in curves for point in curve.points]
    measures = [key for key in _MEASURES if any(key in point for point in points)]
    longest = max(point["seconds"] for point in points)
    unit, unit_seconds = ("min", 60) if longest > _LONGEST_IN_SECONDS else ("s", 1)
    panels = figure.subplots(1, len(measures), sharex=True, squeeze=False)[0]
    for axes, key in zip(panels, measures, strict=True):
        for number, curve in enumerate(curves):
            known = [point for point in curve.points if key in point]
            times = [point["seconds"] / unit_seconds for point in known]
            marker = "o" if len(known) < _MOST_MARKED else ""
            axes.plot(times, [point[key] for point in known], color=colour(number), marker=marker, ms=3)
        axes.set(xlabel=f"Training time ({unit})", ylabel=_MEASURES[key], ylim=(0, 1 if key == "f" else None))
    panels[0].set_xlim(left=0)
    add_legend(figure, panels[0].lines, [curve.name for curve in curves])


def _curves(model: Model, name: str) -> Iterator[Curve]:
    stages = [stage for stage in model.training if stage.get("curve")]
    for stage in stages:
        yield Curve(name if len(stages) == 1 else f"{name}, {legible(stage['stage'])}", stage["curve"])
    for number, member in enumerate(model.members, 1):
        yield from _curves(member, f"{name}, member {number}")
