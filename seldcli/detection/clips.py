"""What a class is learnt from: clips, trimmed and put into rooms, and noises of no class."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.random import Generator

from seldcli.detection.listening import Ear
from seldcli.detection.tagger import Heard, mean_heard
from seldcli.spatial.beams import FRAME_RATE, spectrum_of
from seldcli.spec.common import LABEL_RATE
from seldcli.spec.detection import GAP
from seldcli.spec.scenes import SYNTH_RATE

RATE = SYNTH_RATE
_FRAME = RATE // LABEL_RATE  # samples
_RANGE = 10 ** (-25 / 10)  # of the loudest frame's power; anything fainter is a pause
_LONGEST = 5 * LABEL_RATE  # frames of a clip that tell enough of it
_RT60 = (0.2, 1.0)  # seconds
_ECHO_DB = (-15, 0)  # reverberation against the direct sound, as a beam leaves it
_NOISE_DB = (-35, -15)


def stretches_of(sound: np.ndarray) -> list[np.ndarray]:
    """The parts of a clip that sound, cut where `detect` would end an event. Of many, the loudest."""
    sound = sound - sound.mean()
    powers = np.add.reduceat(sound**2, np.arange(0, len(sound), _FRAME))
    peak, hiss = powers.max(), np.quantile(powers, 0.1)
    # A steady sound is its own quietest part, so that counts as hiss only if it lies far below the peak.
    loud = np.flatnonzero(powers >= max(peak * _RANGE, 3 * hiss if peak > 10 * hiss else 0))
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > GAP * LABEL_RATE + 1) + 1)
    spans = [np.arange(run[0], run[-1] + 1) for run in runs]
    parts = [part for span in spans for part in np.array_split(span, math.ceil(len(span) / _LONGEST))]
    parts.sort(key=lambda part: -powers[part].sum())
    frames_before = np.cumsum([0, *map(len, parts[:-1])])
    chosen = [part for part, before in zip(parts, frames_before, strict=True) if before < _LONGEST]
    return [sound[part[0] * _FRAME : (part[-1] + 1) * _FRAME] for part in chosen]


def in_a_room(sound: np.ndarray, rng: Generator) -> np.ndarray:
    """With a reverberant tail, and noise whose power falls with frequency."""
    seconds = np.arange(RATE // 2) / RATE
    response = rng.standard_normal(len(seconds)) * 1e-3 ** (seconds / rng.uniform(*_RT60))
    response *= 10 ** (rng.uniform(*_ECHO_DB) / 20) / np.linalg.norm(response)
    response[0] = 1
    size = 1 << (len(sound) + len(response)).bit_length()
    wet = np.fft.irfft(np.fft.rfft(sound, size) * np.fft.rfft(response, size))[: len(sound) + 2 * _FRAME]
    slope = (np.fft.rfftfreq(size, 1 / RATE) + 100) ** -rng.uniform(0.3, 1.2)
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * slope)[: len(wet)]
    return wet + noise * wet.std() / noise.std() * 10 ** (rng.uniform(*_NOISE_DB) / 20)


def hear(ear: Ear, sounds: Iterable[np.ndarray]) -> Heard:
    """The mean over windows that cover sounds at RATE evenly."""
    span = ear.frames * FRAME_RATE // LABEL_RATE + 1
    windows = []
    for sound in sounds:
        spectrum = spectrum_of(np.pad(sound, (0, max(_FRAME - len(sound), 0))), RATE)
        count = max(round(len(spectrum) / span + 0.3), 1)  # a fifth of a window may go unheard
        firsts = np.linspace(0, max(len(spectrum) - span, 0), count).astype(int)
        windows += [ear.hear(spectrum[first : first + span]) for first in firsts]
    return mean_heard(windows)


def steady_noise(rng: Generator) -> np.ndarray:
    """A second of something like a fan or a pump: noise of any colour, with up to three tones."""
    noise = _coloured(rng, ripple_db=rng.uniform(1, 6))
    for _ in range(rng.integers(4)):
        hertz, level = np.exp(rng.uniform(np.log([100, 0.03]), np.log([6000, 0.5])))
        noise += level * np.sin(2 * np.pi * hertz * np.arange(RATE) / RATE)
    return noise


def clatter(rng: Generator) -> np.ndarray:
    """A second of something like handling or rustling: noise whose level jumps 4 to 100 times."""
    jumps = 2 + int(2 * 50 ** rng.random())
    levels = rng.normal(0, rng.uniform(1, 3), jumps)
    return _coloured(rng, ripple_db=6) * np.exp(
        np.interp(np.arange(RATE), np.linspace(0, RATE, jumps), levels)
    )


def burst(rng: Generator) -> np.ndarray:
    """Something like a thud or a puff."""
    seconds = np.arange(int(RATE * rng.uniform(0.1, 0.5))) / RATE
    return _coloured(rng, ripple_db=8)[: len(seconds)] * np.exp(-seconds / rng.uniform(0.01, 0.3))


def taps(rng: Generator) -> np.ndarray:
    """A second of clicks at uneven times."""
    length = RATE // 6
    noise, decay = _coloured(rng, ripple_db=8), np.exp(-np.arange(length) / RATE / rng.uniform(0.002, 0.02))
    envelope = np.zeros(RATE)
    for start in rng.integers(RATE - length, size=rng.integers(3, 15)):
        envelope[start : start + length] += decay * rng.uniform(0.2, 1)
    return noise * envelope


def _coloured(rng: Generator, ripple_db: float) -> np.ndarray:
    """A second of noise with RMS 1, whose spectrum ripples and falls by up to 30 dB."""
    octaves = np.log2(1 + np.fft.rfftfreq(RATE, 1 / RATE) / 50)
    knots = np.linspace(0, octaves[-1], rng.integers(6, 30))
    decibels = rng.normal(0, ripple_db, len(knots)) - np.linspace(0, rng.uniform(0, 30), len(knots))
    gains = 10 ** (np.interp(octaves, knots, decibels) / 20)
    noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(RATE)) * gains)
    return noise / noise.std()
