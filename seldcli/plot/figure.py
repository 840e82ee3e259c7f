"""One picture of any mix of recordings, label files, arrays, models and scores. It needs no display."""

import logging
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure, SubFigure

from seldcli.errors import SeldError
from seldcli.io.atomic import writing
from seldcli.io.audio.arrayfile import load_array
from seldcli.io.kinds import names_array
from seldcli.microphones import Microphones
from seldcli.plot.array import draw_array
from seldcli.plot.curves import draw_curves, read_curves
from seldcli.plot.labelfiles import read_comparable
from seldcli.plot.scores import draw_explained, read_explained
from seldcli.plot.spectrogram import Spectrogram
from seldcli.plot.style import SETTINGS, short_names
from seldcli.plot.timeline import Timeline
from seldcli.spec.audio import AUDIO_SUFFIXES, AudioOptions
from seldcli.spec.common import STREAM
from seldcli.spec.labels import LABEL_SUFFIXES

log = logging.getLogger(__name__)

MAX_FILES = 16
# All in inches
_WIDTH = 10
_SPECTROGRAM_HEIGHT = 1.8
_TIME_AXIS_HEIGHT = 0.5
_ARRAY_HEIGHT = 3.7
_SCORES_HEIGHT = 5.8
_CURVES_HEIGHT, _HEIGHT_PER_CURVE = 3.0, 0.05  # the legend grows
_UNDATED = {"png": {}, "svg": {"Date": None}, "pdf": {"CreationDate": None}}  # equal inputs, equal bytes


@dataclass
class _Inputs:
    """The files by kind. One that is none of the others is taken for a model."""

    audio: list[Path] = field(default_factory=list)
    arrays: list[Microphones] = field(default_factory=list)
    labels: list[Path] = field(default_factory=list)
    scores: list[Path] = field(default_factory=list)
    models: list[Path] = field(default_factory=list)

    def add(self, path: Path) -> None:
        suffix = path.suffix.lower()
        if path == STREAM or suffix in AUDIO_SUFFIXES:
            self.audio.append(path)
        elif names_array(path):
            self.arrays.append(load_array(path))
        elif suffix in LABEL_SUFFIXES:
            self.labels.append(path)
        elif suffix == ".json":
            self.scores.append(path)
        else:
            self.models.append(path)


def make_figure(
    paths: Sequence[Path | str],
    classes: Sequence[str] | None = None,
    reading: AudioOptions = AudioOptions(),
    dialect: str | None = None,
    start: float = 0.0,
    end: float = math.inf,
    recording: str | None = None,
) -> Figure:
    """The arguments are the options of `seld plot`. `reading.array` is drawn if there is no audio to read."""
    if len(paths) > MAX_FILES or not (paths or reading.array):
        raise SeldError(f"a picture shows 1 to {MAX_FILES} files, not {len(paths)}")
    inputs = _Inputs()
    for path in paths:
        inputs.add(Path(path))
    if reading.array and not inputs.audio and reading.array not in inputs.arrays:
        inputs.arrays.append(reading.array)
    curves = read_curves(inputs.models)
    systems = read_explained(inputs.scores)
    timeline = None
    if inputs.labels:
        wanted = [recording] if recording else [path.as_posix() for path in inputs.audio + inputs.labels]
        files = read_comparable(inputs.labels, classes, dialect, wanted)
        timeline = Timeline.of(files, short_names(inputs.labels), start, end)
    spectrograms = [Spectrogram.read(path, reading, start, end) for path in inputs.audio]

    rows: list[tuple[float, Callable[[SubFigure], None]]] = []  # each with its height
    if spectrograms or timeline:
        heights = [_SPECTROGRAM_HEIGHT] * len(spectrograms) + (timeline.heights if timeline else [])
        draw = partial(
            _draw_over_time, spectrograms, short_names(inputs.audio), timeline, heights, start, end
        )
        rows.append((sum(heights) + _TIME_AXIS_HEIGHT, draw))
    rows += [(_ARRAY_HEIGHT, partial(draw_array, array=array)) for array in inputs.arrays]
    if curves:
        rows.append((_CURVES_HEIGHT + _HEIGHT_PER_CURVE * len(curves), partial(draw_curves, curves=curves)))
    if systems:
        rows.append((_SCORES_HEIGHT, partial(draw_explained, systems=systems)))

    row_heights = [height for height, _ in rows]
    with matplotlib.rc_context(SETTINGS):
        figure = Figure((_WIDTH, sum(row_heights)), dpi=150, layout="constrained")
        parts = figure.subfigures(len(rows), squeeze=False, height_ratios=row_heights)[:, 0]
        for part, (_, draw_row) in zip(parts, rows, strict=True):
            draw_row(part)
    return figure


def save_figure(figure: Figure, path: Path | str) -> None:
    """As PNG, SVG or PDF, by the suffix; `-` is PNG on standard output."""
    path = Path(path)
    kind = path.suffix.lower().lstrip(".") or "png"
    with (
        matplotlib.rc_context(SETTINGS),
        writing(path) as file,
        warnings.catch_warnings(record=True) as notes,
    ):
        figure.savefig(file, format=kind, metadata=_UNDATED[kind])
    if kind != "svg" and any("missing from" in str(note.message) for note in notes):
        log.warning(f"{path}: the font lacks some characters of the names; SVG keeps them")


def _draw_over_time(
    spectrograms: Sequence[Spectrogram],
    names: Sequence[str],
    timeline: Timeline | None,
    heights: Sequence[float],
    start: float,
    end: float,
    figure: SubFigure,
) -> None:
    """The spectrograms above the timeline, on one axis of time."""
    panels = list(figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights).flat)
    of_audio, of_labels = panels[: len(spectrograms)], panels[len(spectrograms) :]
    last = max(each.end for each in (*spectrograms, timeline) if each)
    end = min(end, last) if last > start else start + 1
    for axes, spectrogram, name in zip(of_audio, spectrograms, names, strict=True):
        spectrogram.draw(axes, name)
    if timeline:
        timeline.draw(of_labels, start, end)
    panels[-1].set(xlim=(start, end), xlabel="Time (s)")
    figure.align_ylabels(of_audio + of_labels[1:])  # the classes' panel has names in place of a label
