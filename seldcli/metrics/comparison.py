"""References and predictions made comparable: one edition, frame rate, class list and fold."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from seldcli.errors import InputError, SeldError
from seldcli.events import Events, resample
from seldcli.geometry import STEREO_FOLD, Fold
from seldcli.io.labels import LabelFile, read_recordings
from seldcli.io.labels.dialects import DIALECTS, DialectInDoubt
from seldcli.metrics import checks, lengths
from seldcli.metrics.checks import Files
from seldcli.metrics.class_order import better_order
from seldcli.metrics.numbering import Numbering, number_classes
from seldcli.metrics.pairing import Pairing, pair
from seldcli.metrics.rows import Rows, folded, is_on_grid, on_nearest_cell, take, wrapped
from seldcli.metrics.rules import Rules, edition_of
from seldcli.metrics.sides import Labels, Side, as_file, find_audio
from seldcli.spec.labels import MAX_ROWS, RATE_2019
from seldcli.spec.scoring import (
    ANGLE_THRESHOLD,
    DEFAULT_EDITION,
    MAX_SCORED_CELLS,
    MAX_SCORED_ROWS,
    ScoreOptions,
)

log = logging.getLogger(__name__)

_YEAR_OF_LAYOUT = {"2019-ref": 2019, "2025": 2025}  # references that belong to one year only
_SCORED_COLUMNS = ("line", "frame", "label", "track", "azimuth", "elevation", "distance", "onscreen", "zero")


@dataclass(frozen=True)
class System:
    path: Path
    files: list[LabelFile]  # one for each reference
    padded: bool  # its corrected figures would be wrong


@dataclass(frozen=True)
class Comparison:
    rules: Rules
    classes: int
    class_names: tuple[str, ...] | None
    recordings: list[str]  # their names
    incomplete: list[str]  # those that some system has no prediction for
    seconds: list[float] | None  # their lengths, if the audio was given
    references: list[LabelFile]
    systems: list[System]


def load_comparison(reference: Labels, predictions: Sequence[Labels], options: ScoreOptions) -> Comparison:
    """Read both sides, and refuse whatever would give a wrong score."""
    pairing, paths, references, systems = _read(reference, predictions, options)
    numbering = number_classes(references, systems, options, options.edition or _own_year(references))
    references, systems = numbering.references, numbering.systems
    if numbering.classes * len(references) > MAX_SCORED_CELLS:
        size = f"{len(references)} files times {numbering.classes} classes"
        raise SeldError(f"{size} pass the limit, {MAX_SCORED_CELLS:,}")
    rules = _rules(references, systems, options)

    seconds = _audio_seconds(pairing, references, Path(options.audio)) if options.audio else None
    aligned_references, *aligned_systems = _aligned([references, *systems], rules)
    checks.check_references(aligned_references, rules)
    checks.check_sides(references, systems[0])
    for side in (aligned_references, *aligned_systems):
        checks.check_rows(side, rules, numbering.classes, lenient=bool(options.edition))
    _check_units(references, systems, rules, options)

    compared = []
    for number, (path, system) in enumerate(zip(paths, systems, strict=True)):
        padded = seconds is None and _is_padded(references, system, rules)
        compared.append(System(path, aligned_systems[number], padded))
        if not options.trust_classes:
            _check_class_order(aligned_references, compared[-1], numbering, number, rules)
    recordings = [entry.name for entry in pairing.references]
    incomplete = [entry.name for entry in pairing.incomplete]
    return Comparison(
        rules,
        numbering.classes,
        numbering.names,
        recordings,
        incomplete,
        seconds,
        aligned_references,
        compared,
    )


def _read(
    reference: Labels, predictions: Sequence[Labels], options: ScoreOptions
) -> tuple[Pairing, list[Path], list[LabelFile], list[list[LabelFile]]]:
    """The pairing, each system's path, the references to score, and each system's file for each of them."""
    edition = options.edition
    expected = edition_of(edition).reference_dialect if edition else "seld"
    read_reference = _Reader(edition, options.ref_dialect, expected, "--ref-dialect")
    reference_side = Side.of(reference, read_reference, "reference")

    # Where the references belong to a year, that year's layout settles doubts about the predictions.
    samples = (entry.read(read_reference) for entry in reference_side.entries)
    year = _own_year([next(filter(_shows_layout, samples), as_file(Events.empty()))])
    expected = "2019" if year == 2019 else str(edition or year or "seld")
    read_prediction = _Reader(edition, options.pred_dialect, expected, "--pred-dialect")
    sides = [Side.of(each, read_prediction, "prediction") for each in predictions]

    pairing = pair(reference_side, sides, options.missing)
    references = [entry.read(read_reference) for entry in pairing.references]
    read_prediction.rows += read_reference.rows
    silence = as_file(Events.empty())
    systems = [
        [entry.read(read_prediction) if entry else silence for entry in entries]
        for entries in pairing.systems
    ]
    read_reference.warn_of_units(references)
    for system in systems:
        read_prediction.warn_of_units(system)
    return pairing, [side.path for side in sides], references, systems


@dataclass
class _Reader:
    """Reads one side's files, and keeps count of their rows."""

    edition: int | None
    dialect: str | None  # as the user gave it
    expected: str  # the dialect that settles a doubt
    option: str  # by which the user can give one
    rows: int = 0

    def __call__(self, path: Path) -> list[LabelFile]:
        rate = RATE_2019 if self.expected == "2019" and self.edition in (None, 2019) else None
        lenient = bool(self.edition)
        files = []
        try:
            for file in read_recordings(
                path, self.dialect, expected=self.expected, frame_rate=rate, lenient=lenient
            ):
                self.rows += len(file)
                if self.rows > MAX_SCORED_ROWS:
                    raise SeldError(f"the files hold more than {MAX_SCORED_ROWS:,} rows, which is the limit")
                needed = {name: file.columns[name] for name in _SCORED_COLUMNS if name in file.columns}
                files.append(replace(file, columns=needed))
        except DialectInDoubt as doubt:
            raise doubt.with_option(self.option) from None
        return files

    def warn_of_units(self, files: Files) -> None:
        """Of distances that are read rightly here, where the official scorer would take the other unit."""
        if self.dialect or not self.edition or not edition_of(self.edition).judges_distance:
            return
        usual = DIALECTS[self.expected].distance
        if odd := [
            file for file in files if not file.dialect.header and file.dialect.distance not in (None, usual)
        ]:
            unit = "centimetres" if usual == "distance_m" else "metres"
            problem = f"distances read as {unit}, which the {self.edition} scorer would not do"
            log.warning("%s: %s", checks.some(odd), problem)


def _shows_layout(file: LabelFile) -> bool:
    return bool(len(file) or file.dialect.header)


def _own_year(references: Files) -> int | None:
    """The year to which the references' layout belongs, if it belongs to just one."""
    layouts = {file.dialect.name for file in references if _shows_layout(file)}
    return _YEAR_OF_LAYOUT.get(layouts.pop()) if len(layouts) == 1 else None


def _rules(references: Files, systems: Sequence[Files], options: ScoreOptions) -> Rules:
    """The edition asked for, official; else the one that the files call for, corrected."""
    files = [file for side in (references, *systems) for file in side]
    stereo = [file for file in files if file.fold == STEREO_FOLD]
    year = options.edition or (2025 if stereo else _own_year(references))
    edition = edition_of(year or DEFAULT_EDITION)
    if stereo and not edition.stereo:
        log.warning("%s: no elevation, so only folded azimuths are compared", checks.some(stereo))
    if not edition.joint and options.threshold != ANGLE_THRESHOLD:
        raise SeldError(f"the {year} metrics have no angle threshold", "choose another --edition")

    distance = year is None or edition.judges_distance
    if distance:
        lacking = [file for side in (references, *systems) if (file := checks.without_distances(side))]
        if lacking and options.edition:
            raise InputError(lacking[0].path, f"has no distances, which the {year} edition scores")
        distance = not lacking
    return Rules(
        edition,
        corrected=not options.edition,
        threshold=options.threshold,
        stereo=edition.stereo or bool(stereo),
        distance=distance,
        onscreen=edition.stereo and all("onscreen" in file.columns for file in files if len(file)),
        folds=tuple(dict.fromkeys(_array_folds(files))),
    )


def _array_folds(files: Files) -> list[Fold]:
    """Those of flat arrays and lines. Stereo's is part of how angles are measured."""
    return [file.fold for file in files if file.fold and file.fold != STEREO_FOLD]


def _aligned(sides: Sequence[Files], rules: Rules) -> list[list[LabelFile]]:
    """The references and each system at one frame rate, and recording by recording with the same folds."""
    folds = [dict.fromkeys(_array_folds(files)) for files in zip(*sides, strict=True)]
    to_nearest_cell = rules.edition.on_grid and rules.corrected and not rules.folds
    to_nearest_cell = to_nearest_cell and all(is_on_grid(file.columns) for file in sides[0])

    def align(file: LabelFile, folds: Sequence[Fold]) -> LabelFile:
        rows = file.columns
        for fold in folds:
            rows = folded(rows, fold)
        # The year's own layout is left to its scorer's clipping and rounding down.
        if rules.edition.on_grid and file.dialect.name != "2019":
            rows = on_nearest_cell(wrapped(rows)) if to_nearest_cell else wrapped(rows)
        if file.dialect.frame_rate != rules.edition.frame_rate:
            rows = _at_rate(file, rows, rules.edition.frame_rate)
        return file if rows is file.columns else replace(file, columns=rows)

    return [[align(file, list(each)) for file, each in zip(side, folds, strict=True)] for side in sides]


def _at_rate(file: LabelFile, rows: Rows, frame_rate: int) -> Rows:
    if len(file) * frame_rate > MAX_ROWS * file.dialect.frame_rate:
        raise InputError(file.path, f"passes the limit of {MAX_ROWS:,} rows at {frame_rate} frames a second")
    kept, frame = resample(rows["frame"], rows["label"], file.dialect.frame_rate, frame_rate)
    return {**take(rows, kept), "frame": frame}


def _audio_seconds(pairing: Pairing, references: Files, audio: Path) -> list[float]:
    from seldcli.io.audio import audio_seconds  # only now, since its libraries are slow to load

    seconds = []
    for reference, path in zip(references, find_audio(pairing.references, audio), strict=True):
        seconds.append(audio_seconds(path))
        lengths.check_audio_fits(reference.path, lengths.seconds_of(reference), path, seconds[-1])
    return seconds


def _check_units(references: Files, systems: Sequence[Files], rules: Rules, options: ScoreOptions) -> None:
    """Of distance and of time, where a file's layout leaves them open."""
    if rules.distance:
        for side in (references, *systems):
            checks.check_centimetres(side)
    if options.pred_dialect:
        return
    for system in systems:
        if rules.distance:
            checks.check_guessed_unit(references, system)
        if rules.edition.frame_rate == RATE_2019:
            checks.check_frame_rate(references, system, refuse=bool(options.edition))


def _is_padded(references: Files, system: Files, rules: Rules) -> bool:
    """Refuses padding, unless official figures were asked for: those have their own rule for the end."""
    found = lengths.find_padding(references, system)
    if found is None:
        return False
    path, problem = found
    if rules.corrected:
        advice = "give the recordings with --audio, or an --edition, whose scorer stops earlier"
        raise InputError(path, problem, advice=advice)
    log.warning("%s: %s; corrected figures need the recordings, with --audio", path, problem)
    return True


def _check_class_order(
    references: Files, system: System, numbering: Numbering, number: int, rules: Rules
) -> None:
    if numbering.references_named and numbering.taken_for[number] is None:
        return  # names have no order
    pairs = [(ours.columns, theirs.columns) for ours, theirs in zip(references, system.files, strict=True)]
    better = better_order(pairs, numbering.classes, rules)
    if better is None:
        return
    shares = (
        f"{better.right_then:.0%} of the events found would have the right class, not {better.right_now:.0%}"
    )
    advice = numbering.advice(number, better)
    if better.decisive:
        problem = f"its classes seem to be in another order, in which {shares}"
        raise InputError(system.path, problem, advice=f"{advice} (--trust-classes scores them as they are)")
    log.warning(
        "%s: its classes may be in another order, in which %s; if so, %s", system.path, shares, advice
    )
