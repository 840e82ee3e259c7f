"""Where a dry sound is really active, and the piece of it that goes into a scene."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from seldcli.spec.scenes import SYNTH_RATE
from seldcli.synth.field import FRAME, HOP

_LONGEST = 10 * SYNTH_RATE  # samples of one event
_RANGE_DB = 25  # this far below a sound's loudest frame, it counts as silent
_ABOVE_HISS = 3  # times the power of a file's own hiss that an active frame has
_ALWAYS_ACTIVE = 20  # a frame within this factor of the loudest is never hiss, so a steady sound stays whole
_FADE = 48  # samples at each end, so that a cut does not click


@dataclass(frozen=True, eq=False)
class Clip:
    """A piece of a dry sound that starts on the boundary of a label frame."""

    samples: np.ndarray  # with an RMS of 1 where active
    active: np.ndarray  # for each label frame


def clip_of(sound: np.ndarray, lead: int, space: int, rng: Generator, pause: int) -> Clip:
    """`lead` zeros, then the sound without the silence around it, cut so that both fit `space` samples.

    Up to `pause` frames of silence within it stay active.
    """
    sound = (sound - sound.mean()).astype(np.float32)
    threshold = _threshold(_powers(sound, FRAME))
    loud = np.flatnonzero(_powers(sound, HOP) > threshold) * HOP  # where each loud hop starts
    start, end = loud[0], loud[-1] + HOP
    if end - start > _LONGEST:
        start = rng.choice(loud[loud <= end - _LONGEST])
        end = loud[loud < start + _LONGEST][-1] + HOP
    piece = sound[start : min(end, start + space - lead)]
    fade = np.linspace(0, 1, min(_FADE, len(piece) // 2), dtype=np.float32)
    piece[: len(fade)] *= fade
    piece[len(piece) - len(fade) :] *= fade[::-1]
    piece = np.pad(piece, (lead, 0))

    powers = _powers(piece, FRAME)
    active = powers >= min(threshold, powers.max())
    level = float(np.sqrt(powers[active].mean()))
    for before, after in pairwise(np.flatnonzero(active)):
        if after - before - 1 <= pause:
            active[before:after] = True
    return Clip(piece / max(level, 1e-20), active)


def excerpt(sound: np.ndarray, length: int, rng: Generator) -> np.ndarray:
    """At most `length` samples, around a random one of the sound's active frames."""
    if len(sound) <= length:
        return sound
    powers = _powers(sound - sound.mean(), FRAME)
    middle = FRAME * rng.choice(np.flatnonzero(powers >= _threshold(powers)))
    start = np.clip(middle - length // 2, 0, len(sound) - length)
    return sound[start : start + length]


def _threshold(powers: np.ndarray) -> float:
    """The power above which a frame is active. The quietest tenth of the frames is taken for hiss."""
    peak = powers.max()
    hiss = np.sort(powers)[len(powers) // 10]
    above_hiss = min(_ABOVE_HISS * hiss, peak / _ALWAYS_ACTIVE)
    return max(peak * 10 ** (-_RANGE_DB / 10), above_hiss)


def _powers(sound: np.ndarray, length: int) -> np.ndarray:
    """The mean power in each stretch of `length` samples; the last is padded with silence."""
    return np.add.reduceat(sound**2, np.arange(0, len(sound), length)) / length
