"""Intervals from drawing the files anew, with replacement."""

import math

import numpy as np

from seldcli.metrics.counts import Counts
from seldcli.metrics.jackknife import approximate_t
from seldcli.spec.scoring import RESAMPLES

_DRAWS_AT_ONCE = 1 << 20  # resamples times files, which bounds the memory


def resample(counts: Counts, seed: int) -> Counts:
    """The totals of each resample, shaped (resamples, classes). The seed alone decides the draws."""
    files, classes = counts["errors"].shape
    random = np.random.default_rng(seed)
    totals = {name: np.empty((RESAMPLES, classes)) for name in counts}
    step = max(1, _DRAWS_AT_ONCE // files)
    for first in range(0, RESAMPLES, step):
        size = min(step, RESAMPLES - first)
        drawn = random.integers(files, size=(size, files))
        drawn += files * np.arange(size)[:, None]  # so that one count serves all these resamples
        times_drawn = np.bincount(drawn.ravel(), minlength=size * files).reshape(size, files).astype(float)
        for name, tally in counts.items():
            totals[name][first : first + size] = times_drawn @ tally
    return totals


def interval(value: np.ndarray, resampled: np.ndarray, files: int) -> np.ndarray:
    """Low and high on a new last axis: percentiles of the resamples that have the figure; NaN for one file.

    Each end is a figure that some resample, or all the files, really scored. So it cannot be out of range.
    """
    if files < 2:
        return np.full((*np.shape(value), 2), np.nan)
    ordered = np.sort(resampled, axis=0)  # NaN last
    last = np.maximum((~np.isnan(resampled)).sum(axis=0, keepdims=True) - 1, 0)
    left_out = (_tail(files) * last).astype(int)
    low = np.take_along_axis(ordered, left_out, axis=0)[0]
    high = np.take_along_axis(ordered, last - left_out, axis=0)[0]
    return np.stack([np.minimum(low, value), np.maximum(high, value)], axis=-1)


def _tail(files: int) -> float:
    """The share of resamples beyond each end: 2.5% for many files, and less for few.

    Plain percentiles of a few files are too narrow. These reach as far as Student's interval would if the
    figures were normal, which is known as the expanded percentile interval.
    """
    deviations = approximate_t(files - 1) * math.sqrt(files / (files - 1))
    return math.erfc(deviations / math.sqrt(2)) / 2
