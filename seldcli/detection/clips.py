"""A user's example clips, trimmed, and heard as they would sound in rooms."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.random import Generator

from seldcli.detection.listening import Ear, Window
from seldcli.spatial.beams import FRAME_RATE, spectrum_of
from seldcli.spec.common import LABEL_RATE
from seldcli.spec.detection import GAP

RATE = 24_000
_FRAME = RATE // LABEL_RATE  # samples
_RANGE = 10 ** (-25 / 10)  # of the loudest frame's power; anything fainter is a pause
_RT60 = (0.2, 1.0)  # seconds
_ECHO_DB = (-15, 0)  # reverberation against the direct sound, as a beam leaves it
_NOISE_DB = (-35, -15)


def stretches_of(sound: np.ndarray) -> list[np.ndarray]:
    """The parts of a clip that sound, cut where `detect` would end an event."""
    powers = np.add.reduceat(sound**2, np.arange(0, len(sound), _FRAME))
    peak, hiss = powers.max(), np.quantile(powers, 0.1)
    # A steady sound is its own quietest part, so that counts as hiss only if it lies far below the peak.
    loud = np.flatnonzero(powers >= max(peak * _RANGE, 3 * hiss if peak > 10 * hiss else 0))
    runs = np.split(loud, np.flatnonzero(np.diff(loud) > GAP * LABEL_RATE + 1) + 1)
    return [sound[run[0] * _FRAME : (run[-1] + 1) * _FRAME] for run in runs]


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


def windows_of(sound: np.ndarray, ear: Ear) -> Iterator[Window]:
    """Windows that cover a sound at RATE evenly."""
    spectrum = spectrum_of(sound, RATE)
    span = ear.frames * FRAME_RATE // LABEL_RATE + 1
    count = max(round(len(spectrum) / span + 0.3), 1)
    for first in np.linspace(0, max(len(spectrum) - span, 0), count).astype(int):
        yield ear.hear(spectrum[first : first + span])
