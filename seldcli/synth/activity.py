"""Where a dry sound is really active, and the piece of it that goes into a scene."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from seldcli.spec.scenes import SYNTH_RATE
from seldcli.synth.field import FRAME, HOP

LONGEST = 10 * SYNTH_RATE  # samples of one event
RANGE_DB = 25  # below a sound's loudest 100 ms, it counts as silent
PAUSE = 2  # frames; silences up to this long stay labelled, as those within a word or a run of knocks do


@dataclass(frozen=True, eq=False)
class Clip:
    samples: np.ndarray  # from a frame boundary, with RMS 1 where active
    active: np.ndarray  # by label frame


def clip_of(sound: np.ndarray, lead: int, room: int, rng: Generator) -> Clip:
    """`lead` zeros, then the sound without the silence around it, cut so that both fit `room` samples."""
    sound = (sound - sound.mean()).astype(np.float32)
    threshold = _threshold(_powers(sound, FRAME))
    loud = np.flatnonzero(_powers(sound, HOP) > threshold) * HOP
    start, end = loud[0], loud[-1] + HOP
    if end - start > LONGEST:
        start = rng.choice(loud[loud <= max(start, end - LONGEST)])
        end = loud[loud < start + LONGEST][-1] + HOP
    piece = sound[start : min(end, start + room - lead)]
    fade = np.linspace(0, 1, min(48, len(piece) // 2), dtype=np.float32)
    piece[: len(fade)] *= fade
    piece[len(piece) - len(fade) :] *= fade[::-1]
    piece = np.pad(piece, (lead, 0))
    powers = _powers(piece, FRAME)
    active = powers >= min(threshold, powers.max())
    level = float(np.sqrt(powers[active].mean()))

    for before, after in pairwise(np.flatnonzero(active)):
        active[before:after] |= after - before <= PAUSE + 1
    return Clip(piece / max(level, 1e-20), active)


def _threshold(powers: np.ndarray) -> float:
    """Above the recording's own hiss, if its quietest frames lie far enough down to be that."""
    peak, floor = powers.max(), np.sort(powers)[len(powers) // 10]
    return max(peak * 10 ** (-RANGE_DB / 10), min(3 * floor, peak / 20))


def _powers(sound: np.ndarray, length: int) -> np.ndarray:
    return np.add.reduceat(sound**2, np.arange(0, len(sound), length)) / length
