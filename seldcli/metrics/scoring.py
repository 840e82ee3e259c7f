"""Score folders of label files. The result is what `seld score --json` prints."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from seldcli.errors import InputError, SeldError
from seldcli.io.labels import LabelFile
from seldcli.metrics import figures
from seldcli.metrics.counts import Counts, TooCrowded, count
from seldcli.metrics.jackknife import interval, leave_one_out
from seldcli.metrics.pairing import pair_files
from seldcli.metrics.rules import Rules
from seldcli.metrics.trial import Trial, load_trial
from seldcli.spec.scoring import ANGLE_THRESHOLD, ScoreOptions

log = logging.getLogger(__name__)

Report = dict[str, Any]
Average = Callable[[Counts, Rules], figures.Figures]

GROUPS = {"room": r"room\d+", "fold": r"(?:fold|split)\d+", "overlap": r"ov\d+"}
_CAUSES = {  # each with what is counted, in the singular and the plural
    "late": ("it ignores {} past the last frame that it scores", "row", "rows"),
    "absent": ("its macro average counts {} found on neither side", "class", "classes"),
    "apart": ("it counts false alarms as misses in {} with no common frame", "segment", "segments"),
    "order": ("it matches {} in file order, not by track", "row", "rows"),
    "slots": ("it loses {} past the tenth of a class in a frame", "row", "rows"),
}
_NOTICEABLE = 5e-6  # the official angle formulas round by less


def score(reference: Path, predictions: Sequence[Path], options: ScoreOptions | None = None) -> list[Report]:
    """A report for each system, on the same files. Those after the first hold their difference from it."""
    options = options or ScoreOptions()
    inputs, paths, incomplete = pair_files(reference, predictions, options.missing)
    trial = load_trial([each.path for each in inputs], paths, options)
    rules, names = trial.rules, [each.relative.as_posix() for each in inputs]
    if rules.edition.year == 2019 and options.threshold != ANGLE_THRESHOLD:
        raise SeldError("the 2019 metrics have no angle threshold; choose another --edition")
    if len(names) == 1 and (options.jackknife or predictions[1:]):
        log.warning("intervals need at least two files")
    groups = [group for pattern in options.groups for group in _groups(names, pattern).items()]
    tallies = [_count(trial, system, rules) for system in trial.systems]
    reports = []
    for path, system, (counts, faults) in zip(predictions, trial.systems, tallies, strict=True):
        report = {
            "metric": rules.name,
            "edition": rules.edition.year,
            "prediction": str(path),
            "files": len(names),
            "missing": [each.relative.as_posix() for each in incomplete],
            "official_average": rules.edition.average,
            "classes": list(trial.names or range(trial.classes)),
            **_blocks(counts, rules, options.jackknife, options.per_class),
        }
        if not rules.corrected and (corrected := _corrected(trial, system, counts, faults, report)):
            report["corrected"] = corrected
        if counts is not tallies[0][0]:
            report["difference"] = _difference(counts, tallies[0][0], rules)
        if groups:
            report["groups"] = {
                name: {"files": len(files), **_averages(figures.total(counts, np.array(files)), rules)}
                for name, files in groups
            }
        if options.per_file:
            report["per_file"] = _per_file(counts, rules, names)
        reports.append(_plain(report))
    return reports


def _count(trial: Trial, system: Sequence[LabelFile], rules: Rules) -> tuple[Counts, Counter[str]]:
    pairs = list(zip(trial.references, system, strict=True))
    try:
        return count([(ours.columns, theirs.columns) for ours, theirs in pairs], trial.classes, rules)
    except TooCrowded as error:
        raise InputError(pairs[error.file][error.side].path, str(error)) from None


def _kinds(rules: Rules) -> dict[str, Average]:
    return {"micro": figures.micro, **({"macro": figures.macro} if rules.edition.average == "macro" else {})}


def _averages(totals: Counts, rules: Rules) -> Report:
    return {kind: average(totals, rules) for kind, average in _kinds(rules).items()}


def _blocks(counts: Counts, rules: Rules, jackknife: bool, per_class: bool) -> Report:
    """Each average's figures, with those by class in the block that the year ranks by."""
    totals = figures.total(counts)
    without = leave_one_out(counts) if jackknife else {}

    def intervals(average: Average) -> Report:
        others = average(without, rules)
        return {name: interval(value, others[name]) for name, value in average(totals, rules).items()}

    blocks = _averages(totals, rules)
    for kind, average in _kinds(rules).items():
        by_class = kind == rules.edition.average and (kind == "macro" or per_class)
        if by_class:
            blocks[kind]["per_class"] = figures.per_class(totals, rules)
        if jackknife:
            extra = {"per_class": intervals(figures.per_class)} if by_class else {}
            blocks[kind]["jackknife"] = {**intervals(average), **extra}
    return blocks


def _corrected(
    trial: Trial, system: Sequence[LabelFile], counts: Counts, faults: Counter[str], official: Report
) -> Report | None:
    """The corrected figures and the faults that were met, if any figure differs."""
    rules = replace(trial.rules, corrected=True)
    totals = figures.total(_count(trial, system, rules)[0] if faults else counts)
    blocks = _averages(totals, rules)
    if not any(moved(value, official[kind][name]) for kind in blocks for name, value in blocks[kind].items()):
        return None
    if "macro" in blocks:
        blocks["macro"]["per_class"] = figures.per_class(totals, rules)
        faults = faults + Counter(absent=int(figures.absent(totals).sum()))
    causes = [
        cause.format(f"{times:,} {one if times == 1 else many}")
        for fault, (cause, one, many) in _CAUSES.items()
        if (times := faults[fault])
    ]
    return {**blocks, "causes": causes or ["it rounds at the threshold, or fails silence on both sides"]}


def moved(first: Any, second: Any) -> bool:
    """Whether two figures differ by more than rounding; None is NaN."""
    pair = np.array([first, second], float)
    return not np.isclose(pair[0], pair[1], rtol=0, atol=_NOTICEABLE, equal_nan=True)


def _difference(counts: Counts, baseline: Counts, rules: Rules) -> Report:
    """Both systems lose the same file in each jackknife sample, so what the files share cancels."""

    def change(reduce: Callable[[Counts], Counts]) -> Report:
        ours, theirs = (_averages(reduce(each), rules) for each in (counts, baseline))
        return {kind: {name: ours[kind][name] - theirs[kind][name] for name in ours[kind]} for kind in ours}

    without = change(leave_one_out)
    return {
        kind: {**block, "jackknife": {name: interval(v, without[kind][name]) for name, v in block.items()}}
        for kind, block in change(figures.total).items()
    }


def _groups(names: Sequence[str], pattern: str) -> dict[str, list[int]]:
    """The files' numbers by the text that a pattern, or its first group, finds in their relative paths."""
    search = re.compile(GROUPS.get(pattern, pattern)).search
    members = defaultdict(list)
    for number, name in enumerate(names):
        found = search(name)
        members[found and found[min(1, found.re.groups)]].append(number)
    if not any(members):
        raise SeldError(f"no file name matches the group {pattern!r}")

    def naturally(name: str | None) -> list[Any]:
        return [not name, *(part.zfill(20) for part in re.split(r"(\d+)", name or ""))]

    return {name or f"no {pattern}": members[name] for name in sorted(members, key=naturally)}


def _per_file(counts: Counts, rules: Rules, names: Sequence[str]) -> list[Report]:
    """Micro figures, worst first; a file with nothing on either side comes last."""
    values = figures.micro(counts, rules)
    badness = np.nan_to_num(values["seld"], nan=np.inf) if "seld" in values else -values["f"]
    badness[figures.absent(counts).all(axis=1)] = -np.inf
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
    return None if value != value else value
