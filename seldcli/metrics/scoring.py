"""Score labels. The result is what `seld score --json` prints."""

import logging
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seldcli.errors import InputError, SeldError
from seldcli.metrics import figures
from seldcli.metrics.batches import ScoredRows
from seldcli.metrics.blocks import averages, figure_blocks
from seldcli.metrics.cells import TooCrowded
from seldcli.metrics.comparison import Comparison, System, load_comparison
from seldcli.metrics.counts import Counts, count
from seldcli.metrics.explain import explain
from seldcli.metrics.lengths import rows_past_end
from seldcli.metrics.rows import Rows
from seldcli.metrics.rules import Rules
from seldcli.metrics.sides import Labels
from seldcli.spec.scoring import RESAMPLES, ScoreOptions

log = logging.getLogger(__name__)

Scores = dict[str, Any]  # one system's, or a part of them, in the layout of the JSON

GROUPS = {"room": r"room\d+", "fold": r"(?:fold|split)\d+", "overlap": r"ov\d+"}
_CAUSES = {  # each with what is counted, in the singular and the plural
    "late": ("it ignores {} past the last frame that it scores", "row", "rows"),
    "silence": ("it counts {} past the end as rightly silent", "frame", "frames"),
    "padding": ("it counts {} past the end of the audio", "row", "rows"),
    "absent": ("its macro average counts {} found on neither side", "class", "classes"),
    "apart": ("it counts false alarms as misses in {} with no common frame", "segment", "segments"),
    "order": ("it matches {} in file order, not by track", "row", "rows"),
    "slots": ("it loses {} past the tenth of a class in a frame", "row", "rows"),
}
_OTHER_CAUSES = "it rounds angles otherwise, or fails silence on both sides"
_FEWEST_TO_RESAMPLE = 6  # files; with three, one interval in four misses the truth
_NOTICEABLE = 5e-6  # the official angle formulas round by less


@dataclass(frozen=True)
class _Counted:
    """One system under one set of rules."""

    rules: Rules
    counts: Counts
    faults: Counter[str]


def score(
    reference: Labels, predictions: Sequence[Labels], options: ScoreOptions | None = None
) -> list[Scores]:
    """The scores of each system, on the same files. Those after the first hold their difference from it.

    Each side is a path (of a file, a folder or a table of recordings), `Events`, or `Events` by recording.
    """
    options = options or ScoreOptions()
    comparison = load_comparison(reference, predictions, options)
    rules, names = comparison.rules, comparison.recordings
    if len(names) == 1 and (options.jackknife or options.bootstrap or len(predictions) > 1):
        log.warning("intervals need at least two files")
    elif options.bootstrap and len(names) < _FEWEST_TO_RESAMPLE:
        log.warning("with under %d files, the bootstrap's intervals are too narrow", _FEWEST_TO_RESAMPLE)
    groups = {name: files for pattern in options.groups for name, files in _groups(names, pattern).items()}

    as_asked = [_count(comparison, system, rules) for system in comparison.systems]
    results = []
    for system, counted in zip(comparison.systems, as_asked, strict=True):
        scores = _heading(comparison, system) | _blocks(counted, as_asked[0], options)
        if options.bootstrap:
            scores["resampling"] = {"resamples": RESAMPLES, "seed": options.seed}
        if options.explain:
            scores["explain"] = _explain(comparison, system, scores["classes"])
        if groups:
            scores["groups"] = {
                name: {"files": len(files), **_blocks(counted, as_asked[0], options, files)}
                for name, files in groups.items()
            }
        if options.per_file:
            scores["per_file"] = _per_file(counted, names)
        results.append(scores)
    if not rules.corrected:
        _add_corrected(results, comparison, as_asked, groups, options)
    return _plain(results)


def moved(first: Scores, second: Scores) -> bool:
    """Whether two blocks differ by more than rounding in a figure. None is NaN."""
    names = [name for name in first if name in second and not isinstance(first[name], dict | str)]
    ours, theirs = (np.array([block[name] for name in names], float) for block in (first, second))
    return not np.allclose(ours, theirs, rtol=0, atol=_NOTICEABLE, equal_nan=True)


def _heading(comparison: Comparison, system: System) -> Scores:
    """What was scored, and how."""
    rules = comparison.rules
    heading = {
        "metric": rules.name,
        "edition": rules.edition.year,
        "prediction": str(system.path),
        "files": len(comparison.recordings),
        "missing": comparison.incomplete,
        "official_average": rules.edition.average,
        "classes": list(comparison.class_names or range(comparison.classes)),
    }
    if rules.folds:
        heading["folds"] = [{"kind": fold.kind, "axis": list(fold.axis)} for fold in rules.folds]
    if comparison.seconds:
        heading["rows_past_end"] = rows_past_end(system.files, comparison.seconds, rules.edition.frame_rate)
    return heading


def _columns(comparison: Comparison, system: System) -> list[tuple[Rows, Rows]]:
    pairs = zip(comparison.references, system.files, strict=True)
    return [(reference.columns, prediction.columns) for reference, prediction in pairs]


@contextmanager
def _naming_crowded_file(comparison: Comparison, system: System) -> Iterator[None]:
    try:
        yield
    except TooCrowded as error:
        files = (comparison.references, system.files)[error.side]
        raise InputError(files[error.file].path, str(error)) from None


def _count(comparison: Comparison, system: System, rules: Rules) -> _Counted:
    with _naming_crowded_file(comparison, system):
        return _Counted(
            rules, *count(_columns(comparison, system), comparison.classes, rules, comparison.seconds)
        )


def _explain(comparison: Comparison, system: System, class_names: Sequence[str | int]) -> Scores:
    scored = ScoredRows(
        _columns(comparison, system), comparison.classes, comparison.rules, comparison.seconds
    )
    with _naming_crowded_file(comparison, system):
        return explain(scored, class_names)


def _blocks(
    counted: _Counted, baseline: _Counted | None, options: ScoreOptions, files: list[int] | None = None
) -> Scores:
    """The blocks of all files, or of a group's. `baseline` is the first system, unless this is it."""

    def chosen(each: _Counted) -> Counts:
        return each.counts if files is None else {name: tally[files] for name, tally in each.counts.items()}

    other = chosen(baseline) if baseline and baseline is not counted else None
    return figure_blocks(chosen(counted), other, counted.rules, options, by_class=files is None)


def _add_corrected(
    results: Sequence[Scores],
    comparison: Comparison,
    official: Sequence[_Counted],
    groups: dict[str, list[int]],
    options: ScoreOptions,
) -> None:
    """Put `corrected` beside the figures that a fault of the official scorer has moved."""
    rules = replace(comparison.rules, corrected=True)
    kinds = averages(rules)
    counted = [None if system.padded else _count(comparison, system, rules) for system in comparison.systems]
    baseline = counted[0]
    for scores, faulty, corrected in zip(results, official, counted, strict=True):
        if corrected is None:
            continue
        blocks = _blocks(corrected, baseline, options)
        differs = any(moved(blocks[kind], scores[kind]) for kind in kinds)
        blocks["causes"] = _causes(faulty, corrected) if differs else []
        if "difference" in blocks:
            differs = differs or "corrected" in results[0]
        if differs:
            scores["corrected"] = blocks
        for name, files in groups.items():
            group = _blocks(corrected, baseline, options, files)
            baseline_differs = "difference" in group and "corrected" in results[0]["groups"][name]
            if baseline_differs or any(moved(group[kind], scores["groups"][name][kind]) for kind in kinds):
                scores["groups"][name]["corrected"] = group
        if options.per_file:
            by_name = {each.pop("file"): each for each in _per_file(corrected, comparison.recordings)}
            for each in scores["per_file"]:
                if moved(by_name[each["file"]], each):
                    each["corrected"] = by_name[each["file"]]


def _causes(official: _Counted, corrected: _Counted) -> list[str]:
    """The faults of the official scorer that these files met."""
    faults = official.faults.copy()
    # Rows past the audio's end are late by corrected rules too, so ignoring them is no fault.
    faults["padding"] = corrected.faults["late"] - official.faults["late"]
    faults["late"] = -faults["padding"]
    if "frames" in official.counts:
        faults["silence"] = int((official.counts["frames"] - corrected.counts["frames"]).clip(min=0).sum())
    if official.rules.edition.average == "macro":
        faults["absent"] = int(figures.absent(figures.total(corrected.counts)).sum())
    causes = []
    for fault, (cause, one, many) in _CAUSES.items():
        if faults[fault] > 0:
            causes.append(cause.format(f"{faults[fault]:,} {one if faults[fault] == 1 else many}"))
    return causes or [_OTHER_CAUSES]


def _groups(names: Sequence[str], pattern: str) -> dict[str, list[int]]:
    """The files' numbers by the text that a pattern, or its first group, finds in their relative paths."""
    expression = re.compile(GROUPS.get(pattern, pattern))
    members: dict[str | None, list[int]] = defaultdict(list)
    for number, name in enumerate(names):
        found = expression.search(name)
        members[found[min(1, expression.groups)] if found else None].append(number)
    if not any(members):
        raise SeldError(f"no file name matches the group {pattern!r}")

    def naturally(name: str | None) -> list[Any]:
        """So that room2 comes before room10, and the files of no group last."""
        return [not name, *(part.zfill(20) for part in re.split(r"(\d+)", name or ""))]

    return {name or f"no {pattern}": members[name] for name in sorted(members, key=naturally)}


def _per_file(counted: _Counted, names: Sequence[str]) -> list[Scores]:
    """Micro figures, worst first; a file with nothing on either side comes last."""
    values = figures.micro(counted.counts, counted.rules)
    badness = np.nan_to_num(values["seld"], nan=np.inf) if "seld" in values else -values["f"]
    badness[figures.absent(counted.counts).all(axis=1)] = -np.inf
    order = np.argsort(-badness, kind="stable")
    return [{"file": names[n], **{name: column[n] for name, column in values.items()}} for n in order]


def _plain(value: Any) -> Any:
    """As JSON can hold it: lists for arrays, and None for NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return None if isinstance(value, float) and math.isnan(value) else value
