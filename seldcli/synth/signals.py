"""The parts that generated sounds are built from."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import fft

from seldcli.spec.scenes import SYNTH_RATE

SoundMaker = Callable[[Generator], np.ndarray]  # each call gives a dry sound, mono at SYNTH_RATE

_LOWEST_OCTAVE_HZ = 60  # colours vary by the octave above this, and by the hertz below it


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def times(rng: Generator, shortest: float, longest: float) -> np.ndarray:
    """The second of each sample of a sound whose length is drawn here."""
    return np.arange(int(rng.uniform(shortest, longest) * SYNTH_RATE), dtype=np.float32) / SYNTH_RATE


def white(rng: Generator, time: np.ndarray) -> np.ndarray:
    return rng.standard_normal(len(time), np.float32)


def drift(rng: Generator, time: np.ndarray, turns: float) -> np.ndarray:
    """A random course between -1 and 1 that turns so many times a second."""
    knots = rng.uniform(-1, 1, int(time[-1] * turns) + 2)
    return np.interp(time * turns, np.arange(len(knots)), knots).astype(np.float32)


def smooth(gate: np.ndarray) -> np.ndarray:
    """On and off with ramps of 2 ms, which do not click."""
    return np.convolve(gate, np.full(48, 1 / 48, np.float32), "same")


def tone(pitch: np.ndarray, overtones: np.ndarray) -> np.ndarray:
    """Harmonics of a changing pitch, read from a table of one period; none passes the Nyquist frequency."""
    size = 8192
    below_nyquist = overtones[: int(SYNTH_RATE / 2 / pitch.max())]
    period = fft.irfft([0, *below_nyquist], size).astype(np.float32)
    phase = np.cumsum(pitch * (size / SYNTH_RATE), dtype=float).astype(int)
    return period[phase % size] / period.std()


def resonate(sound: np.ndarray, peaks: list[float], sharpness: float) -> np.ndarray:
    """Through band-passes in parallel, with their `peaks` in Hz and the quality factor `sharpness`."""
    size = fft.next_fast_len(len(sound), real=True)
    frequencies = np.fft.rfftfreq(size, 1 / SYNTH_RATE).astype(np.float32) + 1
    response = sum(1 / (1 + 1j * sharpness * (frequencies / peak - peak / frequencies)) for peak in peaks)
    return fft.irfft(fft.rfft(sound, size) * response, size)[: len(sound)]


def colour(rng: Generator, bins: int, ripple_db: float, slope_db: float = 0.0, knots: int = 8) -> np.ndarray:
    """A gain for each bin of a spectrum: `slope_db` an octave, and random ripples at so many `knots`."""
    hertz = np.linspace(0, SYNTH_RATE / 2, bins)
    octaves = np.linspace(0, np.log2(1 + hertz[-1] / _LOWEST_OCTAVE_HZ), knots)
    decibels = slope_db * octaves + rng.normal(0, ripple_db, knots)
    gains = 10 ** ((decibels - decibels.mean()) / 20)
    return np.interp(hertz, _LOWEST_OCTAVE_HZ * (2**octaves - 1), gains).astype(np.float32)


def tinted(sound: np.ndarray, rng: Generator, ripple_db: float, slope_db: float, knots: int) -> np.ndarray:
    """Through the filter that `colour` draws, with an RMS of 1."""
    size = fft.next_fast_len(len(sound), real=True)
    spectrum = fft.rfft(sound, size)
    spectrum *= colour(rng, len(spectrum), ripple_db, slope_db, knots)
    return normalised(fft.irfft(spectrum, size)[: len(sound)])


def normalised(sound: np.ndarray) -> np.ndarray:
    """With an RMS of 1, unless it is silent."""
    return sound / max(float(np.sqrt(np.mean(sound**2))), 1e-20)
