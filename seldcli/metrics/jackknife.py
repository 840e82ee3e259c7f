"""Intervals from leaving out one file at a time."""

import functools
import math

import numpy as np

from seldcli.metrics.counts import Counts

CONFIDENCE = 0.95


def leave_one_out(counts: Counts) -> Counts:
    """The totals without each file in turn."""
    return {name: tally.sum(axis=0) - tally for name, tally in counts.items()}


def interval(value: np.ndarray, without_each: np.ndarray) -> np.ndarray:
    """Low and high on a new last axis, around the bias-corrected estimate; NaN for a single file."""
    freedom = len(without_each) - 1
    centre = value - freedom * (without_each.mean(axis=0) - value)
    reach = student_t(freedom) * np.sqrt(freedom * without_each.var(axis=0))
    return np.stack([centre - reach, centre + reach], axis=-1)


@functools.cache
def student_t(freedom: int) -> float:
    """The two-sided quantile of Student's t, by bisection; importing SciPy takes longer than scoring."""
    if freedom < 1:
        return math.nan
    powers = np.arange(freedom % 2, freedom - 1, 2)
    weights = np.cumprod(np.where(powers < 2, 1, (powers - 1) / np.maximum(powers, 1)))
    low, high = 0.0, math.pi / 2
    for _ in range(60):
        angle = (low + high) / 2  # arctan(t / sqrt(freedom)), in which the distribution is a finite series
        series = math.sin(angle) * (weights * math.cos(angle) ** powers).sum()
        within = (angle + series) * 2 / math.pi if freedom % 2 else series
        low, high = (angle, high) if within < CONFIDENCE else (low, angle)
    return math.sqrt(freedom) * math.tan(low)
