"""What all panels share: the look, and the handling of users' text."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import SubFigure

COLUMNS = 1200  # steps of time that a picture tells apart, which bounds its memory and size
COLOURS = (
    *("#1f77b4", "#e8710a", "#2ca02c", "#d62728", "#8a55c0", "#8c564b", "#e046b0"),
    *("#00a5b8", "#a39b00", "#24348c", "#00694b", "#8c1050", "#555555", "#d9a400"),
)
SETTINGS: dict[Any, Any] = {
    # Users' names are drawn as written, never as mathematics.
    "text.parse_math": False,
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    # Text stays text in SVG and PDF, and equal inputs give equal bytes.
    "svg.fonttype": "none",
    "svg.hashsalt": "seld",
    "pdf.fonttype": 42,
    "font.size": 9,
    "figure.titlesize": 10,
    "legend.frameon": False,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "xtick.color": "#888888",
    "ytick.color": "#888888",
    "xtick.labelcolor": "black",
    "ytick.labelcolor": "black",
}
_PALENESS = 0.62  # share of white
_LEGEND_WIDTH, _KEY_WIDTH = 150, 8  # characters across a picture, and that a legend's key takes


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


def paler(tint: str) -> str:
    red, green, blue = (_PALENESS + (1 - _PALENESS) * part for part in to_rgb(tint))
    return to_hex((red, green, blue))


def legible(text: str, longest: int = 60) -> str:
    """Without what would break an SVG file or crowd out the picture."""
    text = "".join(each if each.isprintable() else "?" for each in text)
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"


def short_names(paths: Sequence[Path]) -> list[str]:
    """As few last parts of the paths as tell them apart."""
    for count in range(1, max((len(path.parts) for path in paths), default=1) + 1):
        names = [str(Path(*path.parts[-count:])) for path in paths]
        if len(set(names)) == len(set(paths)):
            break
    return list(map(legible, names))


def add_legend(owner: Axes | SubFigure, handles: Sequence[Artist], names: Sequence[str]) -> None:
    """Above a panel, or above a row of them."""
    place: dict[str, Any] = {"loc": "outside upper left"}
    if isinstance(owner, Axes):
        place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0, "handletextpad": 0}
    columns = max(1, _LEGEND_WIDTH // (max(map(len, names)) + _KEY_WIDTH))
    legend = owner.legend(handles, ["-"] * len(names), ncols=columns, **place)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)  # given directly, a name that starts with _ would be dropped
