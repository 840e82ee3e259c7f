"""Why systems score as they do, from the JSON of `seld score --explain`."""

import json
import math
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator

from seldcli.errors import InputError, SeldError
from seldcli.metrics import wording
from seldcli.metrics.scoring import Scores
from seldcli.plot.style import COLOURS, add_legend, colour, legible, short_names

_CONFUSIONS = 6  # of all systems together
_LONGEST_CLASS = 24  # characters
_MARKERS = "osD^vPX"  # tell systems apart in grey print
_BARS_WIDTH = 0.8  # of all systems' bars, as a share of the space between two groups of them
_DODGE = 0.4  # of the bars' offsets, by which points move aside so that equal ones still show
_MOST_LABELLED = 4  # systems whose bars have room for their numbers


class _Part(NamedTuple):
    """The frames with some number of sources, or a band of elevation."""

    place: int  # sorts the parts
    label: str
    f: float
    le: float


class Explained(NamedTuple):
    """What the picture shows of one system."""

    name: Path
    method: str  # the metric, and what is counted
    errors: dict[str, float]  # by kind, for each 100 true sources
    confusions: dict[tuple[str, str], int]  # by true and predicted class
    by_sources: list[_Part]
    by_elevation: list[_Part]


def read_explained(paths: Sequence[Path]) -> list[Explained]:
    """Every system of every file."""
    systems: list[Explained] = []
    for path in paths:
        try:
            scores = json.loads(path.read_bytes())
            systems += map(_explained, scores.get("systems") or [scores])
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            advice = "make it with `seld score --explain --json`"
            raise InputError(path, "holds no explained scores", advice=advice) from None
        if systems[-1].method != systems[0].method:
            raise InputError(path, f"was scored otherwise than {paths[0]}, so the two do not compare")
    if len(systems) > len(COLOURS):
        raise SeldError(f"a picture shows at most {len(COLOURS)} systems, not {len(systems)}")
    return systems


def _explained(scores: Scores) -> Explained:
    block = scores["explain"]

    def parts(key: str, place: str, label_of: Callable[[Scores], str]) -> list[_Part]:
        return [
            _Part(int(each[place]), label_of(each), _number(each["f"]), _number(each["le"]))
            for each in block[key] or ()
            if each["references"]
        ]

    return Explained(
        Path(scores["prediction"]),
        f"{scores['metric']}; counting {wording.explain_unit(block)}",
        {kind: 100 * block[kind] / max(block["references"], 1) for kind in wording.error_kinds(block)},
        {
            (f"{each['reference']}", f"{each['prediction']}"): int(each["count"])
            for each in block["confusions"]
        },
        parts("by_sources", "sources", wording.sources_label),
        parts("by_elevation", "low", wording.band_label),
    )


def _number(value: float | None) -> float:
    return math.nan if value is None else float(value)


def draw_explained(figure: SubFigure, systems: Sequence[Explained]) -> None:
    """The kinds of error and the confusions above; F and direction error by sources and elevation below."""
    upper, lower = figure.subfigures(2, squeeze=False, height_ratios=[1.1, 1]).flat
    errors, confusions = upper.subplots(1, 2, width_ratios=[1.25, 1])
    _draw_errors(errors, systems)
    _draw_confusions(confusions, systems)
    breakdowns = {"True sources at once": [each.by_sources for each in systems]}
    if any(each.by_elevation for each in systems):
        breakdowns["Elevation (°)"] = [each.by_elevation for each in systems]
    widths = [1, 1, 1.7, 1.7][: 2 * len(breakdowns)]
    panels = iter(zip("cdef", lower.subplots(1, len(widths), width_ratios=widths), strict=False))
    for across, parts in breakdowns.items():
        for measure, heading in (("f", "F-score"), ("le", "Direction error (°)")):
            letter, axes = next(panels)
            _draw_breakdown(axes, parts, measure)
            axes.set(title=f"({letter}) {heading}", xlabel=across)
    add_legend(figure, axes.lines, short_names([each.name for each in systems]))
    figure.supxlabel(legible(systems[0].method, 170), fontsize=8, color="#555555")


def _offsets(systems: int) -> tuple[np.ndarray, float]:
    """Where each system's bar lies in a group of bars, and how wide it is."""
    width = _BARS_WIDTH / max(systems, 2)
    return (np.arange(systems) - (systems - 1) / 2) * width, width


def _draw_errors(axes: Axes, systems: Sequence[Explained]) -> None:
    kinds = list(dict.fromkeys(kind for each in systems for kind in each.errors))
    offsets, width = _offsets(len(systems))
    for number, system in enumerate(systems):
        heights = [system.errors.get(kind, math.nan) for kind in kinds]
        bars = axes.bar(
            np.arange(len(kinds)) + offsets[number], heights, width, color=colour(number), ec="white"
        )
        if len(systems) <= _MOST_LABELLED:
            axes.bar_label(bars, fmt="%.1f", fontsize=7, padding=1)
    axes.set_xticks(range(len(kinds)), [wording.ERRORS[kind].replace(" ", "\n") for kind in kinds])
    axes.margins(y=0.1)
    axes.set(title="(a) Kinds of error", ylabel="For each 100 true sources", ylim=(0, None))
    axes.grid(axis="x", visible=False)


def _draw_confusions(axes: Axes, systems: Sequence[Explained]) -> None:
    totals = sum((Counter(each.confusions) for each in systems), Counter[tuple[str, str]]())
    pairs = [pair for pair, _ in totals.most_common(_CONFUSIONS)]
    axes.set_title("(b) Commonest confusions, true → predicted")
    if not pairs:
        axes.text(0.5, 0.5, "None", ha="center", color="#555555")
        axes.set_axis_off()
        return
    offsets, width = _offsets(len(systems))
    for number, system in enumerate(systems):
        counts = [system.confusions.get(pair, 0) for pair in pairs]
        axes.barh(np.arange(len(pairs)) + offsets[number], counts, width, color=colour(number))
    labels = [" → ".join(legible(name, _LONGEST_CLASS) for name in pair) for pair in pairs]
    axes.set_yticks(range(len(pairs)), labels)
    axes.set(xlabel="Frames", ylim=(len(pairs) - 0.5, -0.5))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.grid(axis="y", visible=False)


def _draw_breakdown(axes: Axes, systems: Sequence[Sequence[_Part]], measure: str) -> None:
    labels = dict(sorted((part.place, part.label) for parts in systems for part in parts))
    offsets, _ = _offsets(len(systems))
    for number, parts in enumerate(systems):
        known = {part.place: getattr(part, measure) for part in parts}
        values = [known.get(place, math.nan) for place in labels]
        marker = _MARKERS[number % len(_MARKERS)]
        across = np.arange(len(labels)) + _DODGE * offsets[number]
        axes.plot(across, values, color=colour(number), marker=marker, ms=4, lw=1.2, clip_on=False)
    ticks = [legible(label).replace("-", "\N{MINUS SIGN}").replace(" ", "\n") for label in labels.values()]
    axes.set_xticks(range(len(labels)), ticks, fontsize=8)
    highest = max((part.le for parts in systems for part in parts if part.le > 0), default=1)
    axes.set(xlim=(-0.5, max(len(labels), 1) - 0.5), ylim=(0, 1 if measure == "f" else 1.15 * highest))
