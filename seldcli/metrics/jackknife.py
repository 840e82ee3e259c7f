"""Intervals from leaving out one file at a time."""

import math

import numpy as np

from seldcli.metrics.counts import Counts

_QUANTILE = 0.975  # for intervals of 95%

# Importing SciPy would add two fifths to the time of scoring STARSS22's 54 test files. From so many degrees
# of freedom on, Fisher's expansion of that quantile in powers of 1 / freedom is right to 1e-9, and spares it.
_MANY = 30
_EXPANSION = (1.95996398454, 2.3722712303, 2.822498616, 2.55584968, 1.589534, 0.7329)


def leave_one_out(counts: Counts) -> Counts:
    """The totals without each file in turn."""
    return {name: tally.sum(axis=0) - tally for name, tally in counts.items()}


def interval(value: np.ndarray, without_each: np.ndarray) -> np.ndarray:
    """Low and high on a new last axis, around the bias-corrected estimate; NaN for a single file."""
    freedom = len(without_each) - 1
    centre = value - freedom * (without_each.mean(axis=0) - value)
    reach = student_t(freedom) * np.sqrt(freedom * without_each.var(axis=0))
    return np.stack([centre - reach, centre + reach], axis=-1)


def student_t(freedom: int) -> float:
    """The two-sided quantile of Student's t; NaN for no degrees of freedom."""
    if freedom < 1:
        return math.nan
    if freedom < _MANY:
        from scipy.special import stdtrit

        return float(stdtrit(freedom, _QUANTILE))
    return approximate_t(freedom)


def approximate_t(freedom: int) -> float:
    """As `student_t`, without SciPy: too low by 6% for one degree of freedom, and by 0.3% for two."""
    return sum(term / freedom**power for power, term in enumerate(_EXPANSION))
