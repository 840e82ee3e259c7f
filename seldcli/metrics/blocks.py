"""The `micro` and `macro` blocks of some files, with intervals and differences between systems."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seldcli.metrics import bootstrap, figures, jackknife
from seldcli.metrics.counts import Counts
from seldcli.metrics.figures import Figures
from seldcli.metrics.rules import Rules
from seldcli.spec.scoring import ScoreOptions

Block = dict[str, Any]
Average = Callable[[Counts, Rules], Figures]

METHODS = ("jackknife", "bootstrap")  # of intervals, by their JSON keys


@dataclass(frozen=True)
class _Estimate:
    """Figures of some files, and the same figures of each sample that a method takes from those files."""

    files: int
    whole: Figures
    samples: dict[str, Figures]  # by method, with the samples along the first axis

    def __sub__(self, other: "_Estimate") -> "_Estimate":
        """Both systems have the same files in each sample, so what the files share cancels."""

        def minus(ours: Figures, theirs: Figures) -> Figures:
            return {name: ours[name] - theirs[name] for name in ours}

        samples = {method: minus(ours, other.samples[method]) for method, ours in self.samples.items()}
        return _Estimate(self.files, minus(self.whole, other.whole), samples)

    def intervals(self, method: str) -> Figures:
        samples = self.samples[method]
        if method == "jackknife":
            return {name: jackknife.interval(self.whole[name], samples[name]) for name in samples}
        return {name: bootstrap.interval(self.whole[name], samples[name], self.files) for name in samples}


def averages(rules: Rules) -> dict[str, Average]:
    """Those that the year has."""
    if rules.edition.average == "macro":
        return {"micro": figures.micro, "macro": figures.macro}
    return {"micro": figures.micro}


def figure_blocks(
    counts: Counts, baseline: Counts | None, rules: Rules, options: ScoreOptions, by_class: bool
) -> dict[str, Block]:
    """A block for each average; and with another system's counts of the same files, their `difference`.

    With `by_class`, each class's figures join the block that the year ranks by; before 2022, only if asked.
    """
    wanted = averages(rules)
    if by_class and ("macro" in wanted or options.per_class):
        wanted["per_class"] = figures.per_class
    methods = [method for method in METHODS if getattr(options, method)]
    if baseline is None:
        return _laid_out(_estimates(counts, wanted, rules, methods, options.seed), rules, methods)

    paired_methods = methods or ["jackknife"]  # a difference says little without an interval
    ours = _estimates(counts, wanted, rules, paired_methods, options.seed)
    theirs = _estimates(baseline, wanted, rules, paired_methods, options.seed)
    difference = {part: ours[part] - theirs[part] for part in wanted}
    return {**_laid_out(ours, rules, methods), "difference": _laid_out(difference, rules, paired_methods)}


def _estimates(
    counts: Counts, wanted: dict[str, Average], rules: Rules, methods: Sequence[str], seed: int
) -> dict[str, _Estimate]:
    files, totals = len(counts["errors"]), figures.total(counts)
    sampled = {}
    if "jackknife" in methods:
        sampled["jackknife"] = jackknife.leave_one_out(counts)
    if "bootstrap" in methods:
        sampled["bootstrap"] = bootstrap.resample(counts, seed)
    estimates = {}
    for part, average in wanted.items():
        samples = {method: average(each, rules) for method, each in sampled.items()}
        if part == "per_class" and "bootstrap" in samples:
            samples["bootstrap"] = _without_lone_classes(samples["bootstrap"], counts)
        estimates[part] = _Estimate(files, average(totals, rules), samples)
    return estimates


def _without_lone_classes(by_class: Figures, counts: Counts) -> Figures:
    """A class in just one file scores the same however often that is drawn, and would seem certain."""
    is_lone = (~figures.absent(counts)).sum(axis=0) == 1
    return {name: np.where(is_lone, np.nan, values) for name, values in by_class.items()}


def _laid_out(estimates: dict[str, _Estimate], rules: Rules, methods: Sequence[str]) -> dict[str, Block]:
    blocks = {}
    for kind in averages(rules):
        by_class = estimates.get("per_class") if kind == rules.edition.average else None
        block: Block = dict(estimates[kind].whole)
        if by_class:
            block["per_class"] = by_class.whole
        for method in methods:
            block[method] = estimates[kind].intervals(method)
            if by_class:
                block[method]["per_class"] = by_class.intervals(method)
        blocks[kind] = block
    return blocks
