"""Label files made comparable: one edition, one frame rate, one class list and sound distances."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from seldcli.classes import DATASETS, dataset_order, positions
from seldcli.errors import InputError, SeldError
from seldcli.events import resample
from seldcli.io.dialects import DIALECTS, DialectInDoubt
from seldcli.io.labels import LabelFile, read_labels
from seldcli.metrics.counts import Rows
from seldcli.metrics.rules import Rules
from seldcli.spec import MAX_SCORED_CELLS, MAX_SCORED_ROWS, RATE_2019, ScoreOptions

log = logging.getLogger(__name__)

_YEAR_OF = {"2019-ref": 2019, "2025": 2025}  # references that say which edition they are for
_REFERENCE_DIALECT = {2023: "polar-cm", 2024: "polar-cm", 2019: "2019", 2025: "2025"}
_NO_ROWS = {name: np.zeros(0, int) for name in ("line", "frame", "label", "track", "azimuth", "elevation")}


@dataclass(frozen=True)
class Trial:
    rules: Rules
    classes: int
    names: tuple[str, ...] | None
    references: list[LabelFile]
    systems: list[list[LabelFile]]


def load_trial(
    reference_paths: Sequence[Path], prediction_paths: Sequence[Sequence[Path | None]], options: ScoreOptions
) -> Trial:
    reader = _Reader(options.edition)
    expected = _REFERENCE_DIALECT.get(options.edition, "polar") if options.edition else "seld"
    references = reader.read(reference_paths, options.ref_dialect, expected, "--ref-dialect")
    evident = {_YEAR_OF.get(file.dialect.name) for file in references if len(file) or file.dialect.header}
    native = evident.pop() if len(evident) == 1 else None
    year = options.edition or native
    expected = "2019" if native == 2019 else str(year or "seld")
    systems = [
        reader.read(paths, options.pred_dialect, expected, "--pred-dialect") for paths in prediction_paths
    ]
    predictions = [file for system in systems for file in system]
    files = [*references, *predictions]

    stereo = next((file for file in files if file.dialect.stereo), None)
    if stereo and not options.edition:
        year = 2025
    elif stereo and year != 2025:
        log.warning("%s: has no elevation, so only folded azimuths are compared", stereo.path)
    names = _class_names(references, files, options, year if year == (options.edition or native) else None)
    classes = len(names) if names else 1 + max(file.columns["label"].max(initial=0) for file in files)
    if classes * len(references) > MAX_SCORED_CELLS:
        raise SeldError(
            f"{len(references)} files times {classes} classes pass the limit of {MAX_SCORED_CELLS:,}"
        )

    distance = (year or 2023) >= 2024 or not year
    sides = [references, *systems]
    distance = distance and all([_has_distances(side, options.edition) for side in sides])  # noqa: C419
    onscreen = year == 2025 and all("onscreen" in file.columns for file in files if len(file))
    # Files that choose an edition get its official figures only if its scorer could take them.
    fits = native == year and year and names == DATASETS[str(year)] and (distance or year == 2019)
    official = bool(options.edition or fits)
    rules = Rules(
        year or 2023, not official, options.threshold, bool(stereo) or year == 2025, distance, onscreen
    )

    references, *systems = ([_aligned(file, rules, names) for file in side] for side in sides)
    _check_references(references, rules)
    for side in (references, *systems):
        _check_rows(side, rules, int(classes), lenient=bool(options.edition))
    for system in systems if native == 2019 and not options.pred_dialect else []:
        _check_frame_rate(references, system)
    return Trial(rules, int(classes), names, references, systems)


@dataclass
class _Reader:
    edition: int | None
    rows: int = 0

    def read(
        self, paths: Sequence[Path | None], dialect: str | None, expected: str, option: str
    ) -> list[LabelFile]:
        rate = RATE_2019 if expected == "2019" and self.edition in (None, 2019) else None
        files = []
        for path in paths:
            try:
                files.append(
                    read_labels(path, dialect, expected=expected, frame_rate=rate, lenient=bool(self.edition))
                    if path
                    else LabelFile(Path(), DIALECTS["seld"], _NO_ROWS)
                )
            except DialectInDoubt as doubt:
                raise doubt.with_option(option) from None
            self.rows += len(files[-1])
            if self.rows > MAX_SCORED_ROWS:
                raise SeldError(f"the files hold more than {MAX_SCORED_ROWS:,} rows, which is the limit")
        usual = DIALECTS[expected].distance
        odd = [f for f in files if not f.dialect.header and f.dialect.distance not in (None, usual)]
        if odd and self.edition == 2024 and not dialect:
            unit = "centimetres" if usual == "distance_m" else "metres"
            log.warning("%s: distances read as %s, which the 2024 scorer would not do", _some(odd), unit)
        return files


def _some(files: Sequence[LabelFile]) -> str:
    return f"{files[0].path}" + (f" and {len(files) - 1} more" if files[1:] else "")


def _class_names(
    references: Sequence[LabelFile], files: Sequence[LabelFile], options: ScoreOptions, year: int | None
) -> tuple[str, ...] | None:
    """The list that bare indices refer to, if it can be known."""
    listed = {name for file in files for name in file.names or ()}
    known = dataset_order(listed)
    indexed = next((file for file in files if len(file) and not file.names), None)
    if options.classes:
        if indexed and known and known != options.classes and set(known) == set(options.classes):
            log.warning("indices follow --classes, which is not the order of the dataset with these names")
        return options.classes
    usual = DATASETS.get(str(year))
    if not listed:
        own = usual and any(file.columns["label"].max(initial=0) >= len(usual) for file in references)
        return None if own and not options.edition else usual
    if usual and min(positions(listed, usual)) >= 0:
        return usual
    if indexed and not known:
        raise InputError(indexed.path, "has class indices where other files have names; give --classes")
    return known or tuple(sorted({name for file in files for name in file.names_in_use}))


def _has_distances(side: Sequence[LabelFile], edition: int | None) -> bool:
    """Whether every file has distances. The editions that score them insist."""
    filled = [file for file in side if len(file)]
    lacking = [file for file in filled if "distance" not in file.columns]
    unknown = [file for file in filled if not file.columns.get("distance", _NO_ROWS["frame"]).any()]
    if lacking := lacking or unknown * (len(unknown) == len(filled)):
        if edition:
            raise InputError(lacking[0].path, f"has no distances, which the {edition} edition scores")
        return False
    bare = [file for file in filled if file.dialect.name == "2025"]
    if bare and sum(file.columns["distance"].sum() for file in bare) < 0.15 * sum(map(len, bare)):
        advice = "if they are metres, name the column distance_m"
        raise InputError(bare[0].path, f"2025 files hold centimetres, but these average under 15; {advice}")
    return True


def _aligned(file: LabelFile, rules: Rules, names: tuple[str, ...] | None) -> LabelFile:
    """The file with the trial's class indices and frame rate."""
    rows = file.columns
    if file.names and names and file.names != names:
        label = np.array(positions(file.names, names))[rows["label"]]
        if (label < 0).any():
            stranger = file.names[rows["label"][label.argmin()]]
            line = int(rows["line"][label.argmin()])
            raise InputError(file.path, f"class {stranger!r} is not among those of --classes", line)
        rows = {**rows, "label": label}
    if file.dialect.frame_rate != rules.frame_rate:
        kept, frame = resample(rows["frame"], rows["label"], file.dialect.frame_rate, rules.frame_rate)
        rows = {**{name: column[kept] for name, column in rows.items()}, "frame": frame}
    return file if rows is file.columns else replace(file, columns=rows)


def _flagged(files: Iterable[LabelFile], test: Callable[[Rows], np.ndarray]) -> tuple[Path, int, int] | None:
    """File and line of the first row that meets a test, and the number of such rows."""
    found = [(file.path, lines) for file in files if len(lines := file.columns["line"][test(file.columns)])]
    return (found[0][0], int(found[0][1][0]), sum(len(lines) for _, lines in found)) if found else None


def _refuse(files: Iterable[LabelFile], test: Callable[[Rows], np.ndarray], problem: str) -> None:
    if found := _flagged(files, test):
        raise InputError(found[0], problem, found[1])


def _warn(files: Iterable[LabelFile], test: Callable[[Rows], np.ndarray], what: str) -> None:
    if found := _flagged(files, test):
        path, line, rows = found
        log.warning(
            "%d %s %s, as by the official scorer; first at %s:%d",
            rows,
            "row" + "s" * (rows > 1),
            what,
            path,
            line,
        )


def _check_references(references: Sequence[LabelFile], rules: Rules) -> None:
    empty = [file for file in references if not len(file)]
    if empty and not rules.corrected and 2022 <= rules.year <= 2024:
        raise InputError(empty[0].path, f"is empty, so it has no official {rules.year} score; drop --edition")
    if rules.distance:
        _refuse(
            filter(len, references),
            lambda rows: rows["distance"] <= 0,
            "a reference's distance must be above 0",
        )
    if rules.year == 2019:
        for rows in (file.columns for file in references):
            rows["azimuth"] = np.where(rows["azimuth"] >= 180, rows["azimuth"] - 360, rows["azimuth"])
        if found := _flagged(references, lambda rows: (rows["elevation"] < -40) | (rows["elevation"] >= 50)):
            log.warning(
                "%s:%d: the 2019 metrics clip elevations to 40 degrees; try --edition 2023", *found[:2]
            )


def _check_rows(files: Sequence[LabelFile], rules: Rules, classes: int, lenient: bool) -> None:
    """Refuse rows that the official scorer drops or reinterprets, or with `lenient` do as it does."""
    unknown = f"the class is outside 0 to {classes - 1}; see --classes"
    if not lenient:
        _refuse(files, lambda rows: rows["label"] >= classes, unknown)
    elif rules.year > 2019:
        _warn(
            files,
            lambda rows: (rows["label"] < 0) | (rows["label"] >= classes),
            f"with a class outside 0 to {classes - 1} dropped",
        )
        _warn(files, lambda rows: rows["frame"] < 0, "with a negative frame dropped")
    else:
        frames = 60 * RATE_2019
        _refuse(files, lambda rows: (rows["label"] < -classes) | (rows["label"] >= classes), unknown)
        _refuse(files, lambda rows: rows["frame"] < -frames, "the frame is negative")
        _warn(
            files,
            lambda rows: (rows["label"] < 0) | (rows["frame"] < 0),
            "with a negative frame or class counted from the end",
        )
        for rows in (file.columns for file in files):
            rows["label"], rows["frame"] = (
                rows["label"] % classes,
                rows["frame"] + frames * (rows["frame"] < 0),
            )
    if rules.year == 2019:
        _warn(files, lambda rows: np.abs(rows["azimuth"]) > 180, "with an azimuth past 180 degrees clipped")
    _warn(
        [f for f in files if "zero" in f.columns],
        lambda rows: rows["zero"],
        "with a zero vector read as straight ahead",
    )


def _check_frame_rate(references: Sequence[LabelFile], predictions: Sequence[LabelFile]) -> None:
    """Frames of 20 ms beside a track column would pass for 100 ms, and so run five times too long."""
    longest = max(file.columns["frame"].max(initial=0) for file in references)
    for file in predictions:
        if file.dialect.frame_rate != RATE_2019 and file.columns["frame"].max(initial=0) > 3 * max(
            longest, 1500
        ):
            advice = "frames of 20 ms need the four columns of 2019; else give --pred-dialect"
            raise InputError(
                file.path, f"read as frames of 100 ms, it runs far past every reference: {advice}"
            )
