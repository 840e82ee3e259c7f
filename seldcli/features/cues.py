"""Spatial cues, from spectra shaped (channels, frames, bins)."""

from functools import cache
from itertools import combinations

import numpy as np

from seldcli.geometry import SOUND_SPEED
from seldcli.presets import FIRST_BIN, PHASE_BINS, FeatureSpec
from seldcli.spatial.stft import real_product

_ENERGY_WEIGHTS = np.array([1, 1 / 3, 1 / 3, 1 / 3], np.float32)  # of W, Y, Z and X, as in the baselines
_LEAST_ENERGY = 1e-8  # theirs too; it keeps silence from dividing by zero
_WITH_PHASE = slice(FIRST_BIN["linear"], FIRST_BIN["linear"] + PHASE_BINS)  # SALSA-Lite's FFT bins


def power_and_intensity(spectra: np.ndarray) -> np.ndarray:
    """(7, frames, bins): the power of W, Y, Z and X, then the intensity's Y, Z and X over the energy."""
    maps = np.empty((7, *spectra.shape[1:]), np.float32)
    power = real_product(spectra, spectra, out=maps[:4])
    energy = (_ENERGY_WEIGHTS @ power.reshape(4, -1)).reshape(power.shape[1:])
    energy += _LEAST_ENERGY
    intensity = (spectra[0].conj() * spectra[1:]).real
    np.multiply(intensity, np.reciprocal(energy, out=energy), out=maps[4:])
    return maps


def power_and_direction(spectra: np.ndarray) -> np.ndarray:
    """As `power_and_intensity`, but with the intensity at length one, as in 2020's baseline."""
    intensity = real_product(spectra[0], spectra[1:])
    length = np.linalg.norm(intensity, axis=0)
    return np.concatenate([real_product(spectra, spectra), intensity / (length + _LEAST_ENERGY)])


def kept_bins(spectra: np.ndarray, spec: FeatureSpec) -> np.ndarray:
    """The `spec.bins` of the last axis that a scale without mel bands keeps."""
    first = FIRST_BIN[spec.scale]
    return spectra[..., first : first + spec.bins]


def pairs(channels: int) -> list[tuple[int, int]]:
    """The two channels of each GCC map."""
    return list(combinations(range(channels), 2))


def gcc_phat(spectra: np.ndarray, lags: int) -> np.ndarray:
    """Each pair's whitened cross-correlation, shaped (pairs, frames, lags).

    Lags are in samples, from -lags/2. A positive one means that the pair's second channel is later.
    """
    magnitude = np.abs(spectra)
    magnitude += 1e-30  # so that silence gives zeros
    phases = spectra * np.reciprocal(magnitude, out=magnitude)
    products = np.empty((len(pairs(len(spectra))), *spectra.shape[1:]), np.complex64)
    start = 0
    for first in range(len(spectra) - 1):
        later = phases[first + 1 :]
        np.multiply(phases[first].conj(), later, out=products[start : start + len(later)])
        start += len(later)
    correlation = np.fft.irfft(products)
    return np.concatenate([correlation[..., -lags // 2 :], correlation[..., : lags // 2]], axis=-1)


@cache
def metres_per_radian(spec: FeatureSpec) -> np.ndarray:
    """What turns a phase difference into a path difference, for each bin that has one."""
    hertz = np.arange(_WITH_PHASE.start, _WITH_PHASE.stop) * spec.rate / spec.fft
    return (SOUND_SPEED / (2 * np.pi * hertz)).astype(np.float32)


def path_differences(spectra: np.ndarray, spec: FeatureSpec) -> np.ndarray:
    """SALSA-Lite's cue: each microphone's phase against the first, in metres; zero in the higher bins."""
    low = spectra[..., _WITH_PHASE]
    radians = np.angle(low[1:] * low[0].conj())
    result = np.zeros((*radians.shape[:2], spec.bins), np.float32)
    result[..., : radians.shape[2]] = radians * metres_per_radian(spec)
    return result
