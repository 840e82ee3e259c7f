"""One picture of any mix of recordings, label files and models. It needs no display and no pyplot."""

import logging
import math
import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure, SubFigure

from seldcli.errors import SeldError
from seldcli.io.atomic import writing
from seldcli.plot.curves import draw_curves, read_curves
from seldcli.plot.spectrogram import Spectrogram
from seldcli.plot.style import SETTINGS, short_names
from seldcli.plot.timeline import Timeline
from seldcli.spec.audio import AUDIO_SUFFIXES, AudioOptions
from seldcli.spec.common import STREAM
from seldcli.spec.labels import LABEL_SUFFIXES

log = logging.getLogger(__name__)

MAX_FILES = 16
_WIDTH, _SPECTROGRAM_HEIGHT, _CURVES_HEIGHT = 10, 1.8, 3.0  # inches
_UNDATED = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}  # equal inputs, equal bytes


def make_figure(
    paths: Sequence[Path],
    classes: Sequence[str] | None = None,
    reading: AudioOptions = AudioOptions(),
    dialect: str | None = None,
    start: float = 0.0,
    end: float = math.inf,
) -> Figure:
    """A file that has neither an audio nor a label suffix is taken for a model."""
    if not 0 < len(paths) <= MAX_FILES:
        raise SeldError(f"a picture shows 1 to {MAX_FILES} files, not {len(paths)}")
    audio = [path for path in paths if path == STREAM or path.suffix.lower() in AUDIO_SUFFIXES]
    labels = [path for path in paths if path.suffix.lower() in LABEL_SUFFIXES]
    curves = read_curves([path for path in paths if path not in audio + labels])
    timeline = Timeline.read(labels, classes, dialect, start, end) if labels else None
    spectrograms = [Spectrogram.read(path, reading, start, end) for path in audio]

    heights = [_SPECTROGRAM_HEIGHT] * len(audio) + (timeline.heights if timeline else [])
    parts = [sum(heights) + 0.5] * bool(heights) + [_CURVES_HEIGHT + 0.05 * len(curves)] * bool(curves)
    with matplotlib.rc_context(SETTINGS):
        figure = Figure((_WIDTH, sum(parts)), dpi=150, layout="constrained")
        rows: list[SubFigure] = list(figure.subfigures(len(parts), squeeze=False, height_ratios=parts).flat)
        if heights:
            panels = list(
                rows[0].subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights).flat
            )
            last = max(each.end for each in (*spectrograms, timeline) if each)
            end = min(end, last) if last > start else start + 1
            for axes, spectrogram, name in zip(panels, spectrograms, short_names(audio), strict=False):
                spectrogram.draw(axes, name)
            if timeline:
                timeline.draw(panels[len(audio) :], start, end)
            panels[-1].set(xlim=(start, end), xlabel="Time (s)")
            rows[0].align_ylabels(panels[len(audio) + 1 :] + panels[: len(audio)])
        if curves:
            draw_curves(rows[-1], curves)
    return figure


def save_figure(figure: Figure, path: Path) -> None:
    """As PNG, SVG or PDF, by the suffix; `-` is PNG on standard output."""
    kind = path.suffix.lower().lstrip(".") or "png"
    with (
        matplotlib.rc_context(SETTINGS),
        writing(path) as file,
        warnings.catch_warnings(record=True) as notes,
    ):
        figure.savefig(file, format=kind, metadata=_UNDATED[kind])
    if kind != "svg" and any("missing from" in str(note.message) for note in notes):
        log.warning(f"{path}: the font lacks some characters of the names; SVG keeps them")
