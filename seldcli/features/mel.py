"""The mel filterbank. It equals librosa's, whose import takes longer than a minute's features."""

from functools import cache

import numpy as np

from seldcli.presets import FeatureSpec

_KNEE_HZ, _KNEE_MEL, _LOG_STEP = 1000.0, 15.0, np.log(6.4) / 27  # Slaney's scale: linear, then logarithmic
_TILE = 16  # bands multiplied at once


def band_edges(spec: FeatureSpec) -> np.ndarray:
    """The `bins + 2` corners of the triangles, in Hz."""
    lowest, highest = spec.lowest_hz * _KNEE_MEL / _KNEE_HZ, np.log(spec.rate / 2 / _KNEE_HZ) / _LOG_STEP
    mels = np.linspace(lowest, _KNEE_MEL + highest, spec.bins + 2)
    return _KNEE_HZ * np.where(mels < _KNEE_MEL, mels / _KNEE_MEL, np.exp(_LOG_STEP * (mels - _KNEE_MEL)))


@cache
def filterbank(spec: FeatureSpec) -> np.ndarray:
    """Triangles of equal area, shaped (FFT bins, bands)."""
    edges = band_edges(spec)
    hertz = np.fft.rfftfreq(spec.fft, 1 / spec.rate)[:, None]
    rising, falling = (hertz - edges[:-2]) / np.diff(edges)[:-1], (edges[2:] - hertz) / np.diff(edges)[1:]
    return (np.minimum(rising, falling).clip(0) * 2 / (edges[2:] - edges[:-2])).astype(np.float32)


@cache
def _tiles(spec: FeatureSpec) -> list[tuple[slice, slice, np.ndarray]]:
    tiles = []
    for first in range(0, spec.bins, _TILE):
        bands = slice(first, first + _TILE)
        used = np.flatnonzero(filterbank(spec)[:, bands].any(axis=1))
        bins = slice(used[0], used[-1] + 1)
        tiles.append((bins, bands, filterbank(spec)[bins, bands].copy()))
    return tiles


def to_bands(maps: np.ndarray, spec: FeatureSpec) -> np.ndarray:
    """`maps @ filterbank`, skipping the three quarters of it that are zero."""
    rows = maps.reshape(-1, maps.shape[-1])
    result = np.empty((len(rows), spec.bins), np.float32)
    for bins, bands, weights in _tiles(spec):
        np.matmul(rows[:, bins], weights, out=result[:, bands])
    return result.reshape(*maps.shape[:-1], spec.bins)
