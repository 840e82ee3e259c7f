"""From counts to figures. Leading axes pass through, so one call scores every file or subset."""

import numpy as np

from seldcli.metrics.counts import Counts
from seldcli.metrics.rules import Rules

Figures = dict[str, np.ndarray]  # by their JSON keys; NaN where one is undefined

WORST_ANGLE = 180  # degrees


def total(counts: Counts, files: np.ndarray | slice = slice(None)) -> Counts:
    """The counts of all files, or of those with the given indices, each shaped (classes,)."""
    return {name: tally[files].sum(axis=0) for name, tally in counts.items()}


def micro(counts: Counts, rules: Rules) -> Figures:
    """The year's figures of all classes together."""
    return _reported(every_micro_figure(counts, rules), rules)


def every_micro_figure(counts: Counts, rules: Rules) -> Figures:
    """As `micro`, with those too that follow from the counts but that the year does not report."""
    pooled = {name: tally.sum(axis=-1) for name, tally in counts.items()}
    return _figures(pooled, rules, _error_rate(counts))


def per_class(counts: Counts, rules: Rules) -> Figures:
    """Every class gets the overall error rate. Corrected, a class that occurs nowhere has no figures."""
    error_rate = np.broadcast_to(_error_rate(counts)[..., None], counts["errors"].shape)
    figures = _reported(_figures(counts, rules, error_rate), rules)
    if not rules.edition.joint:
        figures = {"f": figures["f"]}  # the others ignore class
    if rules.corrected:
        figures = {name: np.where(absent(counts), np.nan, values) for name, values in figures.items()}
    return figures


def macro(counts: Counts, rules: Rules) -> Figures:
    """The mean over the classes that have a figure."""
    no_class_occurs = absent(counts).all(axis=-1)
    overall = micro(counts, rules)
    return {
        name: np.where(no_class_occurs, overall[name], _mean(values))
        for name, values in per_class(counts, rules).items()
    }


def absent(counts: Counts) -> np.ndarray:
    """Where neither side has anything."""
    return counts["references"] + counts["predictions"] == 0


def _reported(figures: Figures, rules: Rules) -> Figures:
    return {name: figures[name] for name in rules.edition.figures if name in figures}


def _error_rate(counts: Counts) -> np.ndarray:
    return counts["errors"].sum(axis=-1) / np.maximum(counts["references"].sum(axis=-1), 1)


def _ratio(part: np.ndarray, whole: np.ndarray, otherwise: np.ndarray | float) -> np.ndarray:
    return np.where(whole > 0, part / np.where(whole > 0, whole, 1), otherwise)


def _mean(values: np.ndarray) -> np.ndarray:
    """Over the last axis, without the NaN."""
    return _ratio(np.nansum(values, axis=-1), (~np.isnan(values)).sum(axis=-1), np.nan)


def _figures(counts: Counts, rules: Rules, er: np.ndarray) -> Figures:
    # The share that stands for 0/0. Corrected, nothing to find and nothing found is perfect.
    if_empty = np.where(absent(counts) & rules.corrected, 1.0, 0.0)
    if rules.edition.joint:
        return _joint_figures(counts, rules, er, if_empty)
    f = _ratio(2 * counts["hits"], counts["references"] + counts["predictions"], if_empty)
    error = _ratio(counts["angle"], counts["entries"], np.where(if_empty, 0, np.nan))
    recall = 1 - _ratio(counts["uneven"], counts["frames"], 0)
    seld = seld_score(er, f, error, recall)
    return {"er": er, "f": f, "doa_error": error, "frame_recall": recall, "seld": seld}


def seld_score(er: np.ndarray, f: np.ndarray, angle: np.ndarray, recall: np.ndarray) -> np.ndarray:
    """The mean of four errors, which sums up a system until 2023."""
    return (er + (1 - f) + angle / WORST_ANGLE + (1 - recall)) / 4


def _joint_figures(counts: Counts, rules: Rules, er: np.ndarray, if_empty: np.ndarray) -> Figures:
    edition, matched, misses = rules.edition, counts["matched"], counts["misses"]

    def f_score(hits: np.ndarray) -> np.ndarray:
        if not edition.counts_sources:
            return _ratio(2 * hits, counts["references"] + counts["predictions"], if_empty)
        astray = matched - hits
        return _ratio(hits, hits + edition.astray_weight * astray + (counts["extras"] + misses) / 2, if_empty)

    figures = {
        "er": er,
        "f": f_score(counts["hits"]),
        "le": _ratio(counts["angle"], matched, np.where(if_empty, 0, WORST_ANGLE)),
        "doa_error": _ratio(counts["angle"], matched, np.nan),
        "lr": _ratio(matched, matched + misses, if_empty) if edition.counts_sources else f_score(matched),
    }
    if rules.distance:
        per_metre = 100 if edition.distance_unit == "cm" else 1
        figures["distance_error"] = _ratio(counts["distance"], counts["pairs"], np.nan) * per_metre
        figures["rel_distance_error"] = _ratio(counts["relative"], counts["pairs"], np.nan)
    if rules.onscreen:
        figures["onscreen_accuracy"] = _ratio(counts["agreed"], matched, np.nan)
        figures["f_onscreen"] = f_score(counts["agreed_hits"])

    if edition.judges_distance:
        errors = [1 - figures["f"], figures["doa_error"] / WORST_ANGLE]
        if rules.distance:
            errors.append(figures["rel_distance_error"])
        figures["seld"] = _mean(np.stack(errors, axis=-1))
    else:
        figures["seld"] = seld_score(er, figures["f"], figures["le"], figures["lr"])
    return figures
