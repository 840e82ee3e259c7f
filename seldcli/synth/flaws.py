"""What a real microphone does to a sound field."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import fft

from seldcli.geometry import XYZ
from seldcli.microphones import FOA
from seldcli.spec.scenes import SYNTH_RATE
from seldcli.synth.signals import colour, log_uniform

_GAIN_DB = 0.7  # the spread of the channels' gains
_COLOUR_DB = 2.0
_LOWEST_HZ = (20, 150)  # the range of the low cut
_HIGHEST_HZ = (7_000, 20_000)  # and of the high cut, which half of the time lies above the band
_ALIASING_HZ = (4_000, 10_000)  # above which an FOA microphone's capsules are too far apart
_CROSSTALK = 0.5  # the greatest spread of what each FOA channel takes from the others up there
_TREBLE_BOOST = 0.8  # the most that X, Y and Z gain there, which is 5 dB
_HISS_DB = (-35, -12)  # self-noise, against the background

_REACH = 256  # samples that the filters ring for, to each side
_SIZE = 1 << 13  # of a transform
_BLOCK = _SIZE - 2 * _REACH


@dataclass(frozen=True, eq=False)
class Flaws:
    """Uneven gains, a colour and band limits; in FOA also wrong directions in the high band."""

    gains: np.ndarray  # (channels, 1)
    response: np.ndarray  # (bins,), alike for all channels
    crosstalk: np.ndarray  # (4, 4), among the FOA channels
    aliased: np.ndarray  # (bins,): how much of the crosstalk applies, from 0 to 1
    hiss_seed: int

    @classmethod
    def draw(cls, rng: Generator, channels: int) -> "Flaws":
        """For the channels of `field`: FOA's, which do not depend on the others, then any microphones."""
        hertz = np.fft.rfftfreq(2 * _REACH, 1 / SYNTH_RATE)
        low_cut = hertz / np.hypot(hertz, log_uniform(rng, *_LOWEST_HZ))
        high_cut = 1 / np.hypot(1, (hertz / log_uniform(rng, *_HIGHEST_HZ)) ** 16)
        response = low_cut * high_cut * colour(rng, len(hertz), _COLOUR_DB)
        aliased = 1 - 1 / (1 + (hertz / log_uniform(rng, *_ALIASING_HZ)) ** 4)
        crosstalk = np.zeros((FOA.channels, FOA.channels), np.float32)
        crosstalk[XYZ] = rng.normal(0, rng.uniform(0, _CROSSTALK), (3, FOA.channels))
        crosstalk[XYZ, XYZ] += rng.uniform(0, _TREBLE_BOOST)
        hiss_seed = int(rng.integers(2**31))
        (gain_rng,) = rng.spawn(1)
        gains = 10 ** (gain_rng.normal(0, _GAIN_DB, (channels, 1)) / 20)
        return cls(gains.astype(np.float32), _refined(response), crosstalk, _refined(aliased), hiss_seed)

    def apply(self, audio: np.ndarray) -> None:
        """Change (channels, samples) in place, with no delay."""
        before = np.zeros((len(audio), _REACH), np.float32)  # the samples before a block, as they were
        for start in range(0, audio.shape[1], _BLOCK):
            around = np.hstack([before, audio[:, start : start + _BLOCK + _REACH]])
            before = around[:, _BLOCK : _BLOCK + _REACH]
            spectra = fft.rfft(around, _SIZE)
            foa = spectra[: FOA.channels]
            foa += self.aliased * (self.crosstalk @ foa)
            block = audio[:, start : start + _BLOCK]
            block[:] = self.gains * fft.irfft(spectra * self.response)[:, _REACH : _REACH + block.shape[1]]

    def add_hiss(self, audio: np.ndarray, background: float) -> None:
        """Add each channel's own white noise, well below a background with that RMS."""
        rng = np.random.default_rng(self.hiss_seed)
        level = background * 10 ** (rng.uniform(*_HISS_DB) / 20)
        for channel in audio:
            channel += (rng.random(len(channel), np.float32) - 0.5) * (level * 12**0.5)


def _refined(gains: np.ndarray) -> np.ndarray:
    """A filter's gains at the bins of a whole transform, such that it rings no longer than `_REACH`."""
    taps = np.roll(fft.irfft(gains), _REACH) * np.hanning(2 * _REACH + 1)[:-1]
    centred = np.roll(np.pad(taps, (0, _BLOCK)), -_REACH)
    return fft.rfft(centred).real.astype(np.float32)
