"""What the arrays pick up of plane waves and of diffuse sound.

Signals are float32, shaped (channels, samples): four of FOA, then the tetrahedron's four if `mic` is set.
FOA is the same with or without them.
"""

from functools import cache

import numpy as np
from scipy import fft

from seldcli.geometry import XYZ, to_vectors
from seldcli.microphones import (
    CAPSULES,
    MIC_RADIUS,
)
from seldcli.spec.common import LABEL_RATE
from seldcli.spec.scenes import SYNTH_RATE
from seldcli.sphere import surface_response

FRAME = SYNTH_RATE // LABEL_RATE  # samples a label
LEAD = 16  # samples by which everything is late, since a capsule hears a wave before the centre does
SPREAD = 48  # samples that one arrival lasts
HOP = 240  # samples a frame of diffuse sound
FREQUENCIES = np.fft.rfftfreq(2 * HOP, 1 / SYNTH_RATE)  # of those frames' bins
_ANGLES = 360  # steps from facing a capsule to facing away


def plane_waves(
    delays: np.ndarray, gains: np.ndarray, directions: np.ndarray, length: int, mic: bool
) -> np.ndarray:
    """The response to impulses with these delays in samples, each below `length - SPREAD`."""
    channels = [np.bincount(delays + LEAD, gains * gain, length) for gain in _foa_gains(directions)]
    if mic:
        angles = np.arccos(np.clip(CAPSULES @ directions.T, -1, 1))
        samples = (delays[:, None] + np.arange(SPREAD)).ravel()
        for steps in np.rint(angles / np.pi * _ANGLES).astype(int):
            channels.append(np.bincount(samples, (gains[:, None] * _sphere_taps()[steps]).ravel(), length))
    return np.array(channels, np.float32)


def diffuse(levels: np.ndarray, rng: np.random.Generator, mic: bool) -> np.ndarray:
    """Noise from all around, whose RMS in W follows `levels`, shaped (frames, FREQUENCIES)."""
    frames, sources = len(levels), rng.spawn(2)[: 1 + mic]
    window = np.sin(np.pi * (np.arange(2 * HOP, dtype=np.float32) + 0.5) / (2 * HOP))
    noise = np.zeros((4 * len(sources), frames + 1, HOP), np.float32)
    for start in range(0, frames, 100):  # blocks that fit the cache
        scale = (levels[start : start + 100] * np.sqrt(12 * HOP)).astype(np.float32)
        shape = (4, len(scale), 2 * len(FREQUENCIES))
        # Uniform numbers are quicker to draw, and the transform makes them Gaussian.
        white = [(each.random(shape, np.float32) - 0.5).view(np.complex64) * scale for each in sources]
        spectra = white[0] * np.array([1, *[3**-0.5] * 3], np.float32)[:, None, None]
        if mic:
            capsules = _diffuse_mixing() @ np.concatenate(white).transpose(2, 0, 1)
            spectra = np.concatenate([spectra, capsules.transpose(1, 2, 0)])
        pieces = fft.irfft(spectra) * window
        noise[:, start : start + len(scale)] += pieces[..., :HOP]
        noise[:, start + 1 : start + 1 + len(scale)] += pieces[..., HOP:]
    return noise.reshape(len(noise), -1)


def convolve(signals: np.ndarray, taps: np.ndarray) -> np.ndarray:
    length = signals.shape[-1] + taps.shape[-1] - 1
    size = fft.next_fast_len(length, real=True)
    return fft.irfft(fft.rfft(signals, size) * fft.rfft(taps, size), size)[..., :length]


def _foa_gains(directions: np.ndarray) -> np.ndarray:
    gains = np.ones((4, len(directions)))
    gains[XYZ] = directions.T
    return gains


@cache
def _sphere_taps() -> np.ndarray:
    frequencies = np.fft.rfftfreq(512, 1 / SYNTH_RATE)
    spectra = surface_response(frequencies, np.cos(np.linspace(0, np.pi, _ANGLES + 1)), MIC_RADIUS)
    spectra *= np.clip((1 - frequencies / frequencies[-1]) / 0.08, 0, 1)  # a hard edge would ring for long
    return np.roll(fft.irfft(spectra), LEAD, axis=1)[:, :SPREAD]


@cache
def _diffuse_mixing() -> np.ndarray:
    """Per bin, the capsules as sums of the four noises behind FOA and four more, with true coherence."""
    spiral = np.arange(400) + 0.5
    around = to_vectors(137.508 * spiral, np.degrees(np.arcsin(2 * spiral / len(spiral) - 1)))
    capsules = surface_response(FREQUENCIES, CAPSULES @ around.T, MIC_RADIUS).transpose(2, 0, 1)
    foa = np.broadcast_to(_foa_gains(around), capsules.shape)
    steering = np.concatenate([foa, capsules], axis=1)
    covariance = steering @ steering.conj().mT / len(around)
    return np.linalg.cholesky(covariance + 1e-9 * np.eye(8))[:, 4:].astype(np.complex64)
