"""The built-in sounds. Each call draws a new one; classes overlap in pitch and differ in structure."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from scipy import fft

from seldcli.spec.scenes import SYNTH_RATE

SoundMaker = Callable[[Generator], np.ndarray]  # each call gives a dry sound, mono at SYNTH_RATE


def alarm(rng: Generator) -> np.ndarray:
    """A buzzer that beeps, or hops between two pitches."""
    time = _times(rng, 0.7, 2.5)
    cycle = time * rng.uniform(3, 7) % 1
    late_in_cycle = cycle > 0.6
    overtones = np.arange(1, 12) ** -rng.uniform(0.5, 1.5)
    overtones[1::2] *= rng.uniform(0, 0.5)  # weak even ones make it hollow
    if rng.random() < 0.5:
        pitch = np.full_like(time, log_uniform(rng, 500, 1500))
        return _tone(pitch, overtones) * _smooth(~late_in_cycle)
    low = log_uniform(rng, 450, 1100)
    high = low * (1 + rng.uniform(0.1, 0.4))
    return _tone(np.where(late_in_cycle, high, low), overtones)


def bell(rng: Generator) -> np.ndarray:
    """Inharmonic partials, of which the high ones die first."""
    time = _times(rng, 0.8, 2.0)
    ratios = np.cumsum([1, *rng.uniform(0.4, 1.6, 7)]).astype(np.float32)[:, None]
    partials = np.sin(2 * np.pi * log_uniform(rng, 300, 850) * ratios * time)
    fading = np.exp(-3.5 * np.sqrt(ratios) * time / time[-1])
    return rng.uniform(0.3, 1, len(ratios)).astype(np.float32) @ (partials * fading)


def bird(rng: Generator) -> np.ndarray:
    """Quick, high sweeps."""
    time = _times(rng, 0.5, 1.8)
    cycle = time * rng.uniform(5, 13) % 1
    sweep = rng.choice([-1, 1]) * rng.uniform(0.4, 1.1)  # octaves in a cycle
    octaves = sweep * (cycle - 0.35) + 0.15 * _drift(rng, time, 3)
    loudness = np.sin(np.pi * np.minimum(cycle / rng.uniform(0.55, 0.9), 1))
    pitch = log_uniform(rng, 1500, 3400) * 2**octaves
    overtones = np.array([1, rng.uniform(0, 0.3)])
    return _tone(pitch, overtones) * loudness


def knock(rng: Generator) -> np.ndarray:
    """A run of dull blows."""
    time = _times(rng, 0.5, 1.6)
    since_blow = time % rng.uniform(0.11, 0.25)
    blows = np.exp(-since_blow / rng.uniform(0.006, 0.02))
    body = [log_uniform(rng, 150, 400), log_uniform(rng, 500, 1800)]
    bursts = _white(rng, time) * blows * (1 + 0.3 * _drift(rng, time, 5))
    return _resonate(bursts, body, rng.uniform(2, 6))


def spray(rng: Generator) -> np.ndarray:
    """A swelling hiss."""
    time = _times(rng, 0.5, 2.2)
    hiss = _resonate(_white(rng, time), [log_uniform(rng, 2000, 7500)], rng.uniform(0.7, 2.5))
    swell = np.hanning(len(time)) ** rng.uniform(0.1, 0.5)
    return hiss * swell * (1 + 0.2 * _drift(rng, time, 8))


def voice(rng: Generator) -> np.ndarray:
    """Syllables of a vowel with a wandering pitch."""
    time = _times(rng, 0.7, 2.5)
    pitch = log_uniform(rng, 95, 280) * 2 ** (0.25 * _drift(rng, time, 4))
    buzz = _tone(pitch, np.arange(1, 50) ** -0.6)
    formants = [rng.uniform(300, 800), rng.uniform(900, 2200), rng.uniform(2400, 3400)]
    syllables = 0.1 + np.sin(np.pi * rng.uniform(2.5, 5) * time) ** 2
    return _resonate(buzz + 0.05 * _white(rng, time), formants, rng.uniform(5, 10)) * syllables


def clutter(rng: Generator) -> np.ndarray:
    """A sound of no class: a fluttering band of noise, with some hum."""
    time = _times(rng, 0.5, 3.0)
    hum = _tone(np.full_like(time, log_uniform(rng, 50, 400)), rng.uniform(0, 0.4, 12))
    sound = _resonate(_white(rng, time) + hum, [log_uniform(rng, 200, 2500)], rng.uniform(0.7, 4))
    return sound * np.exp(_drift(rng, time, log_uniform(rng, 2, 40)))


CLASSES: dict[str, SoundMaker] = {each.__name__: each for each in (alarm, bell, bird, knock, spray, voice)}


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return low * (high / low) ** rng.random()


def _times(rng: Generator, shortest: float, longest: float) -> np.ndarray:
    """The second of each sample of a sound whose length is drawn here."""
    return np.arange(int(rng.uniform(shortest, longest) * SYNTH_RATE), dtype=np.float32) / SYNTH_RATE


def _white(rng: Generator, time: np.ndarray) -> np.ndarray:
    return rng.standard_normal(len(time), np.float32)


def _drift(rng: Generator, time: np.ndarray, turns: float) -> np.ndarray:
    """A random course between -1 and 1 that turns so many times a second."""
    knots = rng.uniform(-1, 1, int(time[-1] * turns) + 2)
    return np.interp(time * turns, np.arange(len(knots)), knots).astype(np.float32)


def _smooth(gate: np.ndarray) -> np.ndarray:
    """On and off with ramps of 2 ms, which do not click."""
    return np.convolve(gate, np.full(48, 1 / 48, np.float32), "same")


def _tone(pitch: np.ndarray, overtones: np.ndarray) -> np.ndarray:
    """Harmonics of a changing pitch, read from a table of one period; none passes the Nyquist frequency."""
    size = 8192
    below_nyquist = overtones[: int(SYNTH_RATE / 2 / pitch.max())]
    period = fft.irfft([0, *below_nyquist], size).astype(np.float32)
    phase = np.cumsum(pitch * (size / SYNTH_RATE), dtype=float).astype(int)
    return period[phase % size] / period.std()


def _resonate(sound: np.ndarray, peaks: list[float], sharpness: float) -> np.ndarray:
    """Through band-passes in parallel, with their `peaks` in Hz and the quality factor `sharpness`."""
    size = fft.next_fast_len(len(sound), real=True)
    frequencies = np.fft.rfftfreq(size, 1 / SYNTH_RATE).astype(np.float32) + 1
    response = sum(1 / (1 + 1j * sharpness * (frequencies / peak - peak / frequencies)) for peak in peaks)
    return fft.irfft(fft.rfft(sound, size) * response, size)[: len(sound)]
