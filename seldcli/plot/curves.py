"""Learning curves: loss and validation scores against training time."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from matplotlib.figure import SubFigure

from seldcli.errors import InputError
from seldcli.io.modelfile import read_model
from seldcli.model import Model
from seldcli.plot.style import add_legend, colour, legible, short_names

Curve = tuple[str, list[dict[str, float]]]
_MEASURES = {"loss": "Training loss", "seld": "Validation SELD score", "f": "Validation F-score"}
_MEASURES["le"] = "Validation direction error (°)"


def read_curves(paths: Sequence[Path]) -> list[Curve]:
    """A named curve for each stage of each model, and of an ensemble's members."""
    curves = []
    for path, name in zip(paths, short_names(paths), strict=True):
        if not (found := list(_curves(read_model(path), name.removesuffix(".safetensors")))):
            raise InputError(path, "holds no learning curve")
        curves += found
    return curves


def draw_curves(figure: SubFigure, curves: Sequence[Curve]) -> None:
    points = [point for _, curve in curves for point in curve]
    measures = [key for key in _MEASURES if any(key in point for point in points)]
    unit, seconds = ("min", 60) if max(point["seconds"] for point in points) > 180 else ("s", 1)
    panels = figure.subplots(1, len(measures), sharex=True, squeeze=False)[0]
    for axes, key in zip(panels, measures, strict=True):
        for number, (_, curve) in enumerate(curves):
            known = [point for point in curve if key in point]
            times, values = [point["seconds"] / seconds for point in known], [point[key] for point in known]
            axes.plot(times, values, color=colour(number), marker="o" * (len(known) < 40), markersize=3)
        axes.set(xlabel=f"Training time ({unit})", ylabel=_MEASURES[key], ylim=(0, 1 if key == "f" else None))
    panels[0].set_xlim(left=0)
    add_legend(figure, panels[0].lines, [name for name, _ in curves])


def _curves(model: Model, name: str) -> Iterator[Curve]:
    stages = [stage for stage in model.training if stage.get("curve")]
    for stage in stages:
        yield (name if len(stages) == 1 else f"{name}, {legible(stage['stage'])}"), stage["curve"]
    for number, member in enumerate(model.members, 1):
        yield from _curves(member, f"{name}, member {number}")
