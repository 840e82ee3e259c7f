"""What only shows when references and predictions meet: stray classes, units and frame rates."""

import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seldcli.errors import InputError
from seldcli.io.labels import LabelFile
from seldcli.metrics.batches import GRID_ELEVATION
from seldcli.metrics.rows import Rows
from seldcli.metrics.rules import Rules
from seldcli.spec.common import LABEL_RATE
from seldcli.spec.labels import RATE_2019

log = logging.getLogger(__name__)

Files = Sequence[LabelFile]
Test = Callable[[Rows], np.ndarray]
_FRAMES_2019 = 60 * RATE_2019  # of a recording of that year
_NEAREST_METRES = 0.15  # no dataset's sources are nearer on average; metres read as centimetres are
_OTHER_UNIT = 20  # times the true distances; centimetres read as metres give 100, and no system is so far off
_OTHER_RATE = 3  # times the longest reference; frames of 20 ms read as 100 ms give 5


class _Finding(NamedTuple):
    """The first row that meets a test, and how many do."""

    path: Path
    line: int
    rows: int


def some(files: Files) -> str:
    """The files, named briefly."""
    return f"{files[0].path} and {len(files) - 1} more" if len(files) > 1 else f"{files[0].path}"


def without_distances(files: Files) -> LabelFile | None:
    """A file that keeps its side from being scored on distance. Zeros throughout only fill the column."""
    filled = list(filter(len, files))
    lacking = next((file for file in filled if "distance" not in file.columns), None)
    if lacking is None and filled and not any(file.columns["distance"].any() for file in filled):
        return filled[0]
    return lacking


def check_centimetres(files: Files) -> None:
    """The header of 2025 names no unit, and metres there would raise the official F-score."""
    bare = [file for file in files if len(file) and file.dialect.name == "2025"]
    if bare and _mean_distance(bare) < _NEAREST_METRES:
        advice = "if they are metres, name the column distance_m"
        raise InputError(
            bare[0].path, "2025 distances are centimetres, but these average under 15", advice=advice
        )


def check_guessed_unit(references: Files, predictions: Files) -> None:
    """A system writes one unit, and its distances are not a hundred times off."""
    guessed = [f for f in predictions if len(f) and not f.dialect.header and f.columns["distance"].any()]
    advice = "say which with --pred-dialect polar-m or polar-cm"
    for file in guessed:
        if file.dialect.distance != guessed[0].dialect.distance:
            raise InputError(
                file.path, f"seems to differ from {guessed[0].path} in metres or cm", advice=advice
            )
    if not guessed or not any(map(len, references)):
        return
    if _mean_distance(guessed) > _OTHER_UNIT * _mean_distance(references):
        raise InputError(guessed[0].path, "its distances may be centimetres, not metres", advice=advice)


def check_frame_rate(references: Files, predictions: Files, refuse: bool) -> None:
    """Frames of 20 ms beside a track column pass for 100 ms, and so run five times too long."""
    ends = (file.columns["frame"].max(initial=0) / file.dialect.frame_rate for file in references)
    limit = _OTHER_RATE * max(_FRAMES_2019 / RATE_2019 / 2, *ends) * LABEL_RATE
    coarse = (file for file in predictions if file.dialect.frame_rate != RATE_2019)
    if found := _first(coarse, lambda rows: rows["frame"] > limit):
        problem = "at 100 ms a frame, this is far past every reference; 20 ms needs the four columns of 2019"
        if refuse:
            raise InputError(found.path, problem, found.line)
        log.warning("%s:%d: %s", found.path, found.line, problem)


def check_sides(references: Files, predictions: Files) -> None:
    """No dataset's references are x, y, z, as the official predictions are."""
    ours, theirs = (
        {"x" in file.dialect.columns for file in side if len(file)} for side in (references, predictions)
    )
    if ours == {True} and theirs == {False}:
        log.warning("the references are laid out as predictions, and the predictions not; REF comes first")


def check_references(files: Files, rules: Rules) -> None:
    edition = rules.edition
    empty = [file for file in files if not len(file)]
    if empty and not rules.corrected and not edition.takes_empty_reference:
        raise InputError(
            empty[0].path, f"is empty, so it has no official {edition.year} score", advice="drop --edition"
        )
    if rules.distance:
        _refuse(filter(len, files), lambda rows: rows["distance"] <= 0, "a true distance must be above 0")
    if edition.on_grid and (steep := _first(files, lambda rows: np.abs(rows["elevation"]) > GRID_ELEVATION)):
        problem = f"the {edition.year} metrics clip elevations to {GRID_ELEVATION} degrees"
        log.warning("%s:%d: %s; try --edition 2023", steep.path, steep.line, problem)


def check_rows(files: Files, rules: Rules, classes: int, lenient: bool) -> None:
    """Refuse rows that the official scorer drops or reinterprets; with `lenient`, warn of them."""
    edition, outside = rules.edition, f"outside 0 to {classes - 1}"
    if not lenient or edition.wraps_negatives:
        lowest = -classes if lenient else 0
        problem = f"the class is {outside}; see --classes"
        _refuse(files, lambda rows: (rows["label"] < lowest) | (rows["label"] >= classes), problem)
    if edition.wraps_negatives:
        _refuse(files, lambda rows: rows["frame"] < -_FRAMES_2019, "the frame is negative")
        what = "with a negative frame or class counted from the end"
        _warn(files, lambda rows: (rows["label"] < 0) | (rows["frame"] < 0), what)
    elif lenient:
        what = f"with a class {outside} dropped"
        _warn(files, lambda rows: (rows["label"] < 0) | (rows["label"] >= classes), what)
        _warn(files, lambda rows: rows["frame"] < 0, "with a negative frame dropped")
    if edition.on_grid:
        _warn(files, lambda rows: np.abs(rows["azimuth"]) > 180, "with an azimuth past 180 degrees clipped")
    with_zero_vectors = (file for file in files if "zero" in file.columns)
    _warn(with_zero_vectors, lambda rows: rows["zero"], "with a zero vector read as straight ahead")


def _mean_distance(files: Files) -> float:
    return sum(file.columns["distance"].sum() for file in files if len(file)) / sum(map(len, files))


def _first(files: Iterable[LabelFile], test: Test) -> _Finding | None:
    first, rows = None, 0
    for file in files:
        lines = file.columns["line"][test(file.columns)]
        rows += len(lines)
        if first is None and len(lines):
            first = file.path, int(lines[0])
    return _Finding(*first, rows) if first else None


def _refuse(files: Iterable[LabelFile], test: Test, problem: str) -> None:
    if found := _first(files, test):
        raise InputError(found.path, problem, found.line)


def _warn(files: Iterable[LabelFile], test: Test, what: str) -> None:
    if found := _first(files, test):
        rows = "1 row" if found.rows == 1 else f"{found.rows} rows"
        log.warning("%s %s, as by the official scorer; first at %s:%d", rows, what, found.path, found.line)
