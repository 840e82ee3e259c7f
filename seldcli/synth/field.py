"""What FOA and an array of microphones pick up of plane waves and of diffuse sound.

Signals are float32, shaped (channels, samples): the four of FOA, then one for each microphone of `mic`,
if there is such an array. FOA is the same with or without it.
"""

import math
from dataclasses import replace
from functools import cache

import numpy as np
from scipy import fft

from seldcli.geometry import SOUND_SPEED, XYZ, sphere_points, unit
from seldcli.microphones import CAPSULES, FOA, MIC, MIC_RADIUS, Microphones
from seldcli.spec.common import LABEL_RATE
from seldcli.spec.scenes import SYNTH_RATE
from seldcli.sphere import surface_response

FRAME = SYNTH_RATE // LABEL_RATE  # samples of a label frame
LEAD = 16  # samples by which everything is late, since a band-limited arrival starts before its peak
SPREAD = 48  # samples that one arrival lasts at one microphone
HOP = 240  # samples between frames of diffuse sound, which are twice as long
FREQUENCIES = np.fft.rfftfreq(2 * HOP, 1 / SYNTH_RATE)  # of those frames' bins
FOA_ROWS, MIC_ROWS = slice(FOA.channels), slice(FOA.channels, None)

_SAMPLES_PER_METRE = SYNTH_RATE / SOUND_SPEED
_ANGLE_STEPS = 360  # from facing a microphone on a sphere to facing away from it, at the size of MIC's
_DELAY_STEPS = 128  # within one sample; rounding to them shifts the phase at 12 kHz by under 1 degree
_ROLL_OFF = 0.08  # the top share of the band, which fades out, since a hard edge would ring for long
_SPHERE_RINGING = 6  # how long a wave takes to creep round a sphere and die, in crossings of its radius
_FEWEST_WAVES, _MOST_WAVES = 400, 2000  # that add up to a diffuse field; the most leave errors of about 0.02
_WAVES_AT_ONCE = 400  # which bounds memory
_FRAMES_AT_ONCE = 100  # which fit the processor's cache


def head_start(mic: Microphones | None) -> int:
    """Samples by which an array's audio is later than FOA's, so that no microphone hears a wave too soon."""
    if mic is None:
        return 0
    crossing = _radius_in_samples(mic)
    # LEAD has room for a sphere of the DCASE tetrahedron's size.
    return max(0, crossing - _radius_in_samples(MIC)) if mic.on_sphere else crossing


def arrival_length(mic: Microphones | None) -> int:
    """Samples that one arrival lasts, over all channels."""
    crossings = _SPHERE_RINGING if mic and mic.on_sphere else 2
    return SPREAD + crossings * head_start(mic)


def plane_waves(
    delays: np.ndarray, gains: np.ndarray, directions: np.ndarray, length: int, mic: Microphones | None
) -> np.ndarray:
    """The response, `length` samples long, to impulses from these directions.

    `delays` are whole samples, each below `length - arrival_length(mic)`.
    """
    channels = [np.bincount(delays + LEAD, gains * gain, length) for gain in _foa_gains(directions)]
    if mic:
        for point in mic.points:
            starts, taps = _arrivals(mic, point, directions)
            samples = (delays + starts)[:, None] + np.arange(taps.shape[1])
            channels.append(np.bincount(samples.ravel(), (gains[:, None] * taps).ravel(), length))
    return np.array(channels, np.float32)


def diffuse(levels: np.ndarray, rng: np.random.Generator, mic: Microphones | None) -> np.ndarray:
    """Noise from all around, whose RMS in W follows `levels`, shaped (frames, FREQUENCIES)."""
    foa_rng, mic_rng = rng.spawn(2)  # apart, so that FOA does not depend on the microphones
    window = np.sin(np.pi * (np.arange(2 * HOP, dtype=np.float32) + 0.5) / (2 * HOP))
    foa_levels = np.array([1, *[3**-0.5] * 3], np.float32)[:, None, None]  # X, Y and Z share W's power
    channels = FOA.channels + (mic.channels if mic else 0)
    noise = np.zeros((channels, len(levels) + 1, HOP), np.float32)
    for start in range(0, len(levels), _FRAMES_AT_ONCE):
        block = levels[start : start + _FRAMES_AT_ONCE]
        stop = start + len(block)
        white = _white_spectra(foa_rng, FOA.channels, block)
        spectra = white * foa_levels
        if mic:
            white = np.concatenate([white, _white_spectra(mic_rng, mic.channels, block)])
            at_microphones = _diffuse_mixing(mic) @ white.transpose(2, 0, 1)  # (bins, microphones, frames)
            spectra = np.concatenate([spectra, at_microphones.transpose(1, 2, 0)])
        pieces = fft.irfft(spectra) * window
        noise[:, start:stop] += pieces[..., :HOP]
        noise[:, start + 1 : stop + 1] += pieces[..., HOP:]
    return noise.reshape(channels, -1)


def convolve(signals: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Along the last axis; the others broadcast. scipy.signal does the same, but is slow to import."""
    length = signals.shape[-1] + taps.shape[-1] - 1
    size = fft.next_fast_len(length, real=True)
    return fft.irfft(fft.rfft(signals, size) * fft.rfft(taps, size), size)[..., :length]


def _radius_in_samples(mic: Microphones) -> int:
    return math.ceil(np.linalg.norm(mic.points, axis=1).max() * _SAMPLES_PER_METRE)


def _foa_gains(directions: np.ndarray) -> np.ndarray:
    """Shaped (4, directions)."""
    gains = np.ones((FOA.channels, len(directions)))
    gains[XYZ] = directions.T
    return gains


def _arrivals(mic: Microphones, point: np.ndarray, directions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sample at which each direction's impulse starts at one microphone, and its taps from there.

    This is `mic.steering` in time, read from tables, since a measured room has an arrival in every sample.
    """
    if mic.on_sphere:
        angles = np.arccos(np.clip(directions @ unit(point), -1, 1))
        table = _sphere_taps(mic)
        steps = np.rint(angles / np.pi * (len(table) - 1)).astype(int)
        return np.zeros_like(steps), table[steps]
    delays = head_start(mic) - directions @ point * _SAMPLES_PER_METRE
    starts, steps = np.divmod(np.rint(delays * _DELAY_STEPS).astype(int), _DELAY_STEPS)
    return starts, _delay_taps()[steps]


@cache
def _sphere_taps(mic: Microphones) -> np.ndarray:
    """The impulse at a microphone on a sphere, for each step of angle from the source."""
    length = arrival_length(mic)
    hertz = np.fft.rfftfreq(max(512, 4 * length), 1 / SYNTH_RATE)
    steps = _ANGLE_STEPS * math.ceil(_radius_in_samples(mic) / _radius_in_samples(MIC))
    cosines = np.cos(np.linspace(0, np.pi, steps + 1))
    radius = np.linalg.norm(mic.points, axis=1).mean().round(9)  # without the error of rounded positions
    return _to_taps(surface_response(hertz, cosines, radius), LEAD + head_start(mic), length)


@cache
def _delay_taps() -> np.ndarray:
    """An impulse that is late by each step of a sample."""
    fractions = np.arange(_DELAY_STEPS)[:, None] / _DELAY_STEPS
    return _to_taps(np.exp(-2j * np.pi * fractions * np.fft.rfftfreq(512)), LEAD, SPREAD)


def _to_taps(spectra: np.ndarray, delay: int, length: int) -> np.ndarray:
    below_nyquist = np.linspace(1, 0, spectra.shape[1])
    faded = spectra * np.minimum(below_nyquist / _ROLL_OFF, 1)
    return np.roll(fft.irfft(faded), delay, axis=1)[:, :length].copy()


def _white_spectra(rng: np.random.Generator, channels: int, levels: np.ndarray) -> np.ndarray:
    """Independent noises, shaped (channels, frames, bins), that have the RMS `levels` once transformed."""
    # Uniform numbers, whose variance is 1/12, are quicker to draw, and the transform makes them Gaussian.
    uniform = rng.random((channels, len(levels), 2 * len(FREQUENCIES)), np.float32) - 0.5
    return uniform.view(np.complex64) * (levels * np.sqrt(12 * HOP)).astype(np.float32)


@cache
def _diffuse_mixing(mic: Microphones) -> np.ndarray:
    """Gives the microphones a diffuse field's coherence, with each other and with FOA.

    Shaped (bins, microphones, noises): the four noises behind FOA, then one more for each microphone.
    """
    if mic == MIC:  # its positions are rounded, which would change the last bit of a seed's scenes
        mic = replace(mic, positions=tuple(map(tuple, MIC_RADIUS * CAPSULES)))
    radians_across = np.pi * mic.aperture * _SAMPLES_PER_METRE  # at the highest frequency
    count = int(np.clip(radians_across**2, _FEWEST_WAVES, _MOST_WAVES))
    channels = FOA.channels + mic.channels
    covariance = np.zeros((len(FREQUENCIES), channels, channels), complex)
    for directions in np.array_split(sphere_points(count), math.ceil(count / _WAVES_AT_ONCE)):
        heard = np.empty((len(FREQUENCIES), channels, len(directions)), complex)
        heard[:, FOA_ROWS] = _foa_gains(directions)
        heard[:, MIC_ROWS] = mic.steering(FREQUENCIES, directions).T
        covariance += heard @ heard.conj().mT / count
    covariance += 1e-9 * np.eye(channels)  # at the lowest frequencies all microphones hear the same
    return np.linalg.cholesky(covariance)[:, MIC_ROWS].astype(np.complex64)
