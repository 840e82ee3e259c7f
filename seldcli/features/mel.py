"""The mel filterbank. It equals librosa's, whose import takes as long as the features of 40 minutes."""

from functools import cache

import numpy as np

from seldcli.presets import FeatureSpec

# Slaney's scale is linear up to a knee, and logarithmic above it.
_KNEE_HZ = 1000.0
_KNEE_MEL = 15.0
_LOG_STEP = np.log(6.4) / 27  # per mel
_TILE = 8  # bands that are multiplied at once


def band_edges(spec: FeatureSpec) -> np.ndarray:
    """The `bins + 2` corners of the triangles, in Hz."""
    lowest = spec.lowest_hz * _KNEE_MEL / _KNEE_HZ
    highest = _KNEE_MEL + np.log(spec.rate / 2 / _KNEE_HZ) / _LOG_STEP
    mels = np.linspace(lowest, highest, spec.bins + 2)
    linear = mels / _KNEE_MEL
    logarithmic = np.exp(_LOG_STEP * (mels - _KNEE_MEL))
    return _KNEE_HZ * np.where(mels < _KNEE_MEL, linear, logarithmic)


@cache
def filterbank(spec: FeatureSpec) -> np.ndarray:
    """Triangles of equal area, shaped (FFT bins, bands)."""
    edges = band_edges(spec)
    lower, middle, upper = edges[:-2], edges[1:-1], edges[2:]
    hertz = np.fft.rfftfreq(spec.fft, 1 / spec.rate)[:, None]
    rising = (hertz - lower) / (middle - lower)
    falling = (upper - hertz) / (upper - middle)
    triangles = np.minimum(rising, falling).clip(0)
    return (triangles * 2 / (upper - lower)).astype(np.float32)


@cache
def _tiles(spec: FeatureSpec) -> list[tuple[slice, slice, np.ndarray]]:
    """For each few bands: the FFT bins that they cover, the bands, and that part of the filterbank."""
    tiles = []
    for first in range(0, spec.bins, _TILE):
        bands = slice(first, first + _TILE)
        used = np.flatnonzero(filterbank(spec)[:, bands].any(axis=1))
        bins = slice(used[0], used[-1] + 1)
        tiles.append((bins, bands, filterbank(spec)[bins, bands].copy()))
    return tiles


def to_bands(maps: np.ndarray, spec: FeatureSpec) -> np.ndarray:
    """`maps @ filterbank`, skipping the five sixths of it that are zero."""
    rows = maps.reshape(-1, maps.shape[-1])
    result = np.empty((len(rows), spec.bins), np.float32)
    for bins, bands, weights in _tiles(spec):
        np.matmul(rows[:, bins], weights, out=result[:, bands])
    return result.reshape(*maps.shape[:-1], spec.bins)
