"""Many sounds from few: a recorded one, each time at another pitch, speed and colour."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import fft

from seldcli.spec.scenes import SYNTH_RATE
from seldcli.synth.activity import excerpt
from seldcli.synth.signals import SoundMaker, colour
from seldcli.synth.unknown import unknown_sound

_OCTAVES = 0.3  # the greatest change of pitch, and with it of speed
_RIPPLE_DB = 3.0
_SLOPE_DB = 1.5  # the greatest, an octave
_LONGEST = 12 * SYNTH_RATE  # samples; more than any event takes


@dataclass(frozen=True)
class Varied:
    """A sound maker that plays another's sounds faster or slower, as a tape does, and equalises them."""

    maker: SoundMaker
    longest: int = _LONGEST  # samples that it takes of a sound

    def __call__(self, rng: Generator) -> np.ndarray:
        sound = excerpt(self.maker(rng), self.longest, rng)
        size = fft.next_fast_len(len(sound), real=True)
        new_size = fft.next_fast_len(round(size * 2 ** rng.uniform(-_OCTAVES, _OCTAVES)), real=True)
        spectrum = fft.rfft(sound - sound.mean(), size)
        spectrum *= colour(rng, len(spectrum), _RIPPLE_DB, rng.uniform(-_SLOPE_DB, _SLOPE_DB))
        return fft.irfft(spectrum, new_size)[: len(sound) * new_size // size]


@dataclass(frozen=True)
class _EitherOf:
    first: SoundMaker
    second: SoundMaker

    def __call__(self, rng: Generator) -> np.ndarray:
        return self.first(rng) if rng.random() < 0.5 else self.second(rng)


def interferers_with(own: SoundMaker | None) -> SoundMaker:
    """The generated sounds to ignore, and as many of the user's `own`, if there are any."""
    return _EitherOf(Varied(own), unknown_sound) if own else unknown_sound
