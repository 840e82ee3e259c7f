"""What only shows when references and predictions meet: stray classes, units and frame rates."""

import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np

from seldcli.errors import InputError
from seldcli.io.labels import LabelFile
from seldcli.metrics.rows import Rows
from seldcli.metrics.rules import Rules
from seldcli.spec.labels import RATE_2019

log = logging.getLogger(__name__)

Files = Sequence[LabelFile]
Test = Callable[[Rows], np.ndarray]
_FRAMES_2019 = 60 * RATE_2019


def some(files: Files) -> str:
    return f"{files[0].path}" + (f" and {len(files) - 1} more" if files[1:] else "")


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
    if bare and _mean_distance(bare) < 0.15:
        advice = "if they are metres, name the column distance_m"
        raise InputError(
            bare[0].path, f"2025 distances are centimetres, but these average under 15; {advice}"
        )


def check_guessed_unit(references: Files, predictions: Files) -> None:
    """A system writes one unit, and its distances are not a hundred times off."""
    guessed = [f for f in predictions if len(f) and not f.dialect.header and f.columns["distance"].any()]
    advice = "say which with --pred-dialect polar-m or polar-cm"
    for file in guessed:
        if file.dialect.distance != guessed[0].dialect.distance:
            raise InputError(file.path, f"seems to differ from {guessed[0].path} in metres or cm; {advice}")
    if guessed and any(map(len, references)) and _mean_distance(guessed) > 20 * _mean_distance(references):
        raise InputError(guessed[0].path, f"its distances may be centimetres, not metres; {advice}")


def check_frame_rate(references: Files, predictions: Files, refuse: bool) -> None:
    """Frames of 20 ms beside a track column pass for 100 ms, and so run five times too long."""
    limit = 3 * max(_FRAMES_2019 // 2, *(file.columns["frame"].max(initial=0) for file in references))
    coarse = (file for file in predictions if file.dialect.frame_rate != RATE_2019)
    if found := _first(coarse, lambda rows: rows["frame"] > limit):
        problem = "at 100 ms a frame, this is far past every reference; 20 ms needs the four columns of 2019"
        if refuse:
            raise InputError(found[0], problem, found[1])
        log.warning("%s:%d: %s", *found[:2], problem)


def check_sides(references: Files, predictions: Files) -> None:
    """No dataset's references are x, y, z, as the official predictions are."""
    sides = [
        {"x" in file.dialect.columns for file in side if len(file)} for side in (references, predictions)
    ]
    if sides == [{True}, {False}]:
        log.warning("the references are laid out as predictions, and the predictions not; REF comes first")


def check_references(files: Files, rules: Rules) -> None:
    empty = [file for file in files if not len(file)]
    if empty and not rules.corrected and 2022 <= rules.edition.year <= 2024:
        raise InputError(
            empty[0].path, f"is empty, so it has no official {rules.edition.year} score; drop --edition"
        )
    if rules.distance:
        _refuse(filter(len, files), lambda rows: rows["distance"] <= 0, "a true distance must be above 0")
    steep = _first(files if rules.edition.year == 2019 else [], lambda rows: np.abs(rows["elevation"]) > 40)
    if steep:
        log.warning("%s:%d: the 2019 metrics clip elevations to 40 degrees; try --edition 2023", *steep[:2])


def check_rows(files: Files, rules: Rules, classes: int, lenient: bool) -> None:
    """Refuse rows that the official scorer drops or reinterprets; with `lenient`, warn of them."""
    outside = f"outside 0 to {classes - 1}"
    if not lenient or rules.edition.year == 2019:
        problem = f"the class is {outside}; see --classes"
        _refuse(files, lambda rows: (rows["label"] < -classes) | (rows["label"] >= classes), problem)
    if rules.edition.year == 2019:
        _refuse(files, lambda rows: rows["frame"] < -_FRAMES_2019, "the frame is negative")
        what = "with a negative frame or class counted from the end"
        _warn(files, lambda rows: (rows["label"] < 0) | (rows["frame"] < 0), what)
        _warn(files, lambda rows: np.abs(rows["azimuth"]) > 180, "with an azimuth past 180 degrees clipped")
    elif lenient:
        what = f"with a class {outside} dropped"
        _warn(files, lambda rows: (rows["label"] < 0) | (rows["label"] >= classes), what)
        _warn(files, lambda rows: rows["frame"] < 0, "with a negative frame dropped")
    pointless = (file for file in files if "zero" in file.columns)
    _warn(pointless, lambda rows: rows["zero"], "with a zero vector read as straight ahead")


def _mean_distance(files: Files) -> float:
    return sum(file.columns["distance"].sum() for file in files if len(file)) / sum(map(len, files))


def _first(files: Iterable[LabelFile], test: Test) -> tuple[Path, int, int] | None:
    """File and line of the first row that meets a test, and the number of such rows."""
    found = [(file.path, lines) for file in files if len(lines := file.columns["line"][test(file.columns)])]
    return (found[0][0], int(found[0][1][0]), sum(len(lines) for _, lines in found)) if found else None


def _refuse(files: Iterable[LabelFile], test: Test, problem: str) -> None:
    if found := _first(files, test):
        raise InputError(found[0], problem, found[1])


def _warn(files: Iterable[LabelFile], test: Test, what: str) -> None:
    if found := _first(files, test):
        path, line, rows = found
        counted = f"{rows} row{'s' * (rows > 1)}"
        log.warning("%s %s, as by the official scorer; first at %s:%d", counted, what, path, line)
