"""From counts to figures. Leading axes pass through, so one call scores every file or subset."""

import numpy as np

from seldcli.metrics.counts import Counts
from seldcli.metrics.rules import Rules

Figures = dict[str, np.ndarray]


def total(counts: Counts, files: np.ndarray | slice = slice(None)) -> Counts:
    return {name: tally[files].sum(axis=0) for name, tally in counts.items()}


def micro(counts: Counts, rules: Rules) -> Figures:
    return _figures({name: tally.sum(axis=-1) for name, tally in counts.items()}, rules)


def per_class(counts: Counts, rules: Rules) -> Figures:
    """Every class gets the overall error rate. Corrected, a class that occurs nowhere has no figures."""
    figures = _figures(counts, rules, _error_rate(*(counts[n].sum(-1)[..., None] for n in _RATE_COUNTS)))
    if rules.year == 2019:
        figures = {"f": figures["f"]}  # its other figures ignore class
    kept = (not rules.corrected) | ~absent(counts)
    return {name: np.where(kept, values, np.nan) for name, values in figures.items()}


def macro(counts: Counts, rules: Rules) -> Figures:
    """The mean over the classes that have a figure."""
    nothing, overall = absent(counts).all(axis=-1), micro(counts, rules)
    figures = per_class(counts, rules)
    return {name: np.where(nothing, overall[name], _mean(values)) for name, values in figures.items()}


def absent(counts: Counts) -> np.ndarray:
    return counts["references"] + counts["predictions"] == 0


_RATE_COUNTS = ("errors", "references")


def _error_rate(errors: np.ndarray, references: np.ndarray) -> np.ndarray:
    return errors / np.maximum(references, 1)


def _ratio(part: np.ndarray, whole: np.ndarray, otherwise: np.ndarray | float) -> np.ndarray:
    return np.where(whole > 0, part / np.where(whole > 0, whole, 1), otherwise)


def _mean(values: np.ndarray) -> np.ndarray:
    """Over the last axis, without the NaN."""
    return _ratio(np.nansum(values, axis=-1), (~np.isnan(values)).sum(axis=-1), np.nan)


def _figures(counts: Counts, rules: Rules, er: np.ndarray | None = None) -> Figures:
    er = _error_rate(counts["errors"], counts["references"]) if er is None else er
    agreed_silence = 1.0 * (absent(counts) & rules.corrected)  # nothing to find and nothing found is perfect
    hits, both = counts["hits"], counts["references"] + counts["predictions"]
    if rules.year == 2019:
        f = _ratio(2 * hits, both, agreed_silence)
        error = _ratio(counts["angle"], counts["entries"], np.where(agreed_silence, 0, np.nan))
        recall = 1 - _ratio(counts["uneven"], counts["frames"], 0)
        seld = (er + (1 - f) + error / 180 + (1 - recall)) / 4
        return {"er": er, "f": f, "doa_error": error, "frame_recall": recall, "seld": seld}

    matched, misses = counts["matched"], counts["misses"]

    def f_score(hits: np.ndarray) -> np.ndarray:
        if rules.year == 2020:
            return _ratio(2 * hits, both, agreed_silence)
        astray = (matched - hits) * (0.5 if rules.year == 2021 else 1)
        return _ratio(hits, hits + astray + (counts["extras"] + misses) / 2, agreed_silence)

    f = f_score(hits)
    lr = f_score(matched) if rules.year == 2020 else _ratio(matched, matched + misses, agreed_silence)
    errors = {}
    if rules.distance:
        errors["rel_distance_error"] = _ratio(counts["relative"], counts["pairs"], np.nan)
    if rules.year <= 2023:
        le = _ratio(counts["angle"], matched, 180 * (1 - agreed_silence))
        seld = (er + (1 - f) + le / 180 + (1 - lr)) / 4
        return {"er": er, "f": f, "le": le, "lr": lr, "seld": seld, **errors}

    if rules.distance:
        per_metre = 100 if rules.year == 2025 else 1
        errors = {"distance_error": _ratio(counts["distance"], matched, np.nan) * per_metre, **errors}
    errors = {"doa_error": _ratio(counts["angle"], matched, np.nan), **errors}
    if rules.year == 2024:
        seld = _mean(np.stack([1 - f, errors["doa_error"] / 180, errors["rel_distance_error"]], axis=-1))
        return {"er": er, "f": f, **errors, "lr": lr, "seld": seld}
    if rules.onscreen:
        errors["onscreen_accuracy"] = _ratio(counts["agreed"], matched, np.nan)
        errors["f_onscreen"] = f_score(counts["agreed_hits"])
    return {"f": f, **errors}
