"""Label files made comparable: one edition, one frame rate and one class list."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from seldcli.classes import DATASETS, INDICES_AMONG_NAMES, dataset_order, order_classes, positions
from seldcli.errors import InputError, SeldError
from seldcli.events import resample
from seldcli.geometry import GRID_2019, nearest_2019_cell
from seldcli.io.labels import LabelFile, read_labels
from seldcli.io.labels.dialects import DIALECTS, DialectInDoubt
from seldcli.metrics import checks
from seldcli.metrics.rules import Rules, edition_of
from seldcli.spec.labels import RATE_2019
from seldcli.spec.scoring import MAX_SCORED_CELLS, MAX_SCORED_ROWS, ScoreOptions

log = logging.getLogger(__name__)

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
    edition, reader = options.edition, _Reader(options.edition)
    expected = _REFERENCE_DIALECT.get(edition, "polar") if edition else "seld"
    references = reader.read(reference_paths, options.ref_dialect, expected, "--ref-dialect")
    native = 2019 if _all_in(references, "2019-ref") else 2025 if _all_in(references, "2025") else None
    expected = "2019" if native == 2019 else str(edition or native or "seld")
    systems = [
        reader.read(each, options.pred_dialect, expected, "--pred-dialect") for each in prediction_paths
    ]

    files = [file for side in (references, *systems) for file in side]
    names = _class_names(references, files, options, edition or native)
    classes = len(names) if names else 1 + int(max(file.columns["label"].max(initial=0) for file in files))
    if classes * len(references) > MAX_SCORED_CELLS:
        raise SeldError(
            f"{len(references)} files times {classes} classes pass the limit, {MAX_SCORED_CELLS:,}"
        )
    rules = _rules(references, systems, options, native, names)

    references, *systems = (
        [_aligned(file, rules, names) for file in side] for side in (references, *systems)
    )
    if rules.edition.year == 2019 and rules.corrected and all(map(_is_on_grid, references)):
        systems = [list(map(_on_nearest_cell, system)) for system in systems]
    checks.check_references(references, rules)
    checks.check_sides(references, systems[0])
    for side in (references, *systems):
        checks.check_rows(side, rules, classes, lenient=bool(edition))
        if rules.distance:
            checks.check_centimetres(side)
    for system in [] if options.pred_dialect else systems:
        if rules.distance:
            checks.check_guessed_unit(references, system)
        if rules.edition.year == 2019:
            checks.check_frame_rate(references, system, refuse=bool(edition))
    return Trial(rules, classes, names, references, systems)


def _is_on_grid(file: LabelFile) -> bool:
    return not any((file.columns[angle] % GRID_2019).any() for angle in ("azimuth", "elevation"))


def _on_nearest_cell(file: LabelFile) -> LabelFile:
    azimuth, elevation = nearest_2019_cell(file.columns["azimuth"], file.columns["elevation"])
    return replace(file, columns={**file.columns, "azimuth": azimuth, "elevation": elevation})


def _all_in(files: Sequence[LabelFile], dialect: str) -> bool:
    return {file.dialect.name for file in files if len(file) or file.dialect.header} == {dialect}


def _rules(
    references: list[LabelFile],
    systems: list[list[LabelFile]],
    options: ScoreOptions,
    native: int | None,
    names: tuple[str, ...] | None,
) -> Rules:
    """The edition asked for, else the one that the files call for."""
    predictions = [file for system in systems for file in system]
    files = [*references, *predictions]
    stereo = [file for file in files if file.dialect.stereo]
    year = options.edition or (2025 if stereo else native)
    if stereo and year != 2025:
        log.warning("%s: no elevation, so only folded azimuths are compared", checks.some(stereo))
    distance = year is None or year >= 2024
    for side in (references, *systems) if distance else ():
        if (lacking := checks.without_distances(side)) is not None:
            if options.edition:
                raise InputError(lacking.path, f"has no distances, which the {year} edition scores")
            distance = False
    onscreen = year == 2025 and all("onscreen" in file.columns for file in files if len(file))
    # Unasked, figures are official only for what that year's scorer takes: its layouts and its classes.
    entry = year == native and names == DATASETS.get(str(year), ()) and (distance or year == 2019)
    entry = entry and all(file.dialect.name == str(year) for file in predictions if len(file))
    corrected = not (options.edition or entry)
    return Rules(
        edition_of(year or 2023),
        corrected,
        options.threshold,
        bool(stereo) or year == 2025,
        distance,
        onscreen,
    )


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
            log.warning(
                "%s: distances read as %s, which the 2024 scorer would not do", checks.some(odd), unit
            )
        return files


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
        raise InputError(indexed.path, INDICES_AMONG_NAMES)
    return known or order_classes(name for file in files for name in file.names_in_use)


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
    if (
        rules.edition.year == 2019 and file.dialect.name != "2019"
    ):  # only its own predictions are clipped at 180
        rows = {**rows, "azimuth": (rows["azimuth"].round(3) + 180) % 360 - 180}
    if file.dialect.frame_rate != rules.edition.frame_rate:
        kept, frame = resample(
            rows["frame"], rows["label"], file.dialect.frame_rate, rules.edition.frame_rate
        )
        rows = {**{name: column[kept] for name, column in rows.items()}, "frame": frame}
    return file if rows is file.columns else replace(file, columns=rows)
