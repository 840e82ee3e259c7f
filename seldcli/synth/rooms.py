"""What a room does to a source on a path, and simulated rooms.

Every direct sound arrives at once, so that labels need no delay, and has the level 1 / distance.
"""

from dataclasses import dataclass
from itertools import product
from typing import Protocol

import numpy as np
from numpy.random import Generator

from seldcli.geometry import SOUND_SPEED, Transform, unit
from seldcli.microphones import Microphones
from seldcli.spec.scenes import SYNTH_RATE
from seldcli.synth.field import FREQUENCIES, HOP, arrival_length, diffuse, plane_waves
from seldcli.synth.signals import log_uniform

EARLY = 3 * HOP  # samples of a response that follow a moving source; the rest is reverberation
USUAL_DISTANCE = 2.0  # metres; the noise level refers to it
_NEAREST, _FARTHEST = 0.7, 3.5  # metres from a source to the array
_SMALLEST_ROOM, _LARGEST_ROOM = (6, 5, 2.8), (13, 10, 4.5)  # metres
_WALL_GAP = 0.3  # metres that a source keeps from the walls
_FASTEST_APPROACH = 0.03  # metres a label frame, a slow walk
_TAIL_SHARE = 5 / 6  # of the reverberation time, so that a tail ends 50 dB down
_TWICE_AS_DRY = 12_000  # Hz, at which walls and air make a tail die twice as fast as at 0 Hz
_DEEPEST_DECAY = 30  # nepers; numbers much nearer to zero are denormal, and slow
_IMAGES = np.array(list(product(range(-3, 4), repeat=3)))  # reflections along each axis


@dataclass(frozen=True, eq=False)
class Response:
    """From a source at each point of its path to the channels of `field`."""

    distances: np.ndarray  # (points,) metres
    early: np.ndarray  # (channels, points, samples)
    late: np.ndarray  # (channels, samples), from the same instant


class Room(Protocol):
    def respond(self, directions: np.ndarray, rng: Generator, mic: Microphones | None) -> Response:
        """For a source that passes these directions, one a label frame, at a distance drawn here."""


@dataclass(frozen=True, eq=False)
class Shoebox:
    """Image sources, then a diffuse tail at the level and decay of the statistical theory."""

    size: np.ndarray  # metres along x, y and z
    listener: np.ndarray  # metres from a corner
    turn: Transform  # from the array's axes to the walls'
    rt60: float  # seconds

    @classmethod
    def draw(cls, rng: Generator, rt60: tuple[float, float]) -> "Shoebox":
        """A random room, with the array near its middle at the height of a head."""
        size = rng.uniform(_SMALLEST_ROOM, _LARGEST_ROOM)
        x, y = size[:2] * rng.uniform(0.35, 0.65, 2)
        listener = np.array([x, y, rng.uniform(1.2, 1.7)])
        turn = Transform.rotation(rng.uniform(0, 360))
        return cls(size, listener, turn, max(rng.uniform(*rt60), 1e-3))  # `_decay` divides by it

    def respond(self, directions: np.ndarray, rng: Generator, mic: Microphones | None) -> Response:
        headings = self.turn.apply(directions)
        clearance = np.where(headings > 0, self.size - self.listener, self.listener) - _WALL_GAP
        reach = (clearance / np.maximum(np.abs(headings), 1e-9)).min(axis=1)  # metres along each heading
        first = log_uniform(rng, _NEAREST, min(_FARTHEST, reach[0]))
        approach = rng.uniform(-_FASTEST_APPROACH, _FASTEST_APPROACH) * np.arange(len(directions))
        distances = np.clip(first + approach, _NEAREST, np.minimum(reach, _FARTHEST))
        sources = self.listener + headings * distances[:, None]
        return Response(distances, self._early(sources, distances, mic), self._tail(first, rng, mic))

    def _early(self, sources: np.ndarray, distances: np.ndarray, mic: Microphones | None) -> np.ndarray:
        """The direct sound and first reflections of each position in `sources`, shaped (points, 3)."""
        mirrored = np.where(_IMAGES % 2, self.size - sources[:, None], sources[:, None])
        rays = _IMAGES * self.size + mirrored - self.listener  # (points, images, 3)
        lengths = np.linalg.norm(rays, axis=-1)
        delays = np.rint((lengths - distances[:, None]) * SYNTH_RATE / SOUND_SPEED).astype(int)
        mean_free_path = 2 / (1 / self.size).sum()
        wall_gain = self._decay(mean_free_path / SOUND_SPEED)  # Eyring's
        gains = wall_gain ** np.abs(_IMAGES).sum(axis=1) / lengths
        heard = delays < EARLY
        directions = self.turn.inverse().apply(unit(rays[heard]))

        # The points' responses are laid end to end, so that one call makes them all.
        length = EARLY + arrival_length(mic)
        delays += length * np.arange(len(sources))[:, None]
        taps = plane_waves(delays[heard], gains[heard], directions, length * len(sources), mic)
        return taps.reshape(len(taps), len(sources), length)

    def _tail(self, distance: float, rng: Generator, mic: Microphones | None) -> np.ndarray:
        end = EARLY + 2 * HOP + self.rt60 * SYNTH_RATE * _TAIL_SHARE
        seconds = np.arange(EARLY + HOP, end, HOP)[:, None] / SYNTH_RATE
        decay = self._decay(distance / SOUND_SPEED + seconds * (1 + FREQUENCIES / _TWICE_AS_DRY))
        power_per_sample = 4 * np.pi * SOUND_SPEED / self.size.prod() / SYNTH_RATE  # of undamped images
        tail = diffuse(np.sqrt(power_per_sample) * decay, rng, mic)
        return np.pad(tail, ((0, 0), (EARLY, 0)))

    def _decay(self, seconds: np.ndarray) -> np.ndarray:
        """The amplitude that is left of a sound after so long in the room."""
        return np.exp(-np.minimum(np.log(1000) * seconds / self.rt60, _DEEPEST_DECAY))
