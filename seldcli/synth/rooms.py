"""Simulated and measured rooms, and how a source on a path sounds in them.

Every direct sound arrives at once, so that labels need no delay, and has the level 1 / distance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Protocol

import numpy as np
from numpy.random import Generator

from seldcli.geometry import SOUND_SPEED, XYZ, Transform, to_angles, unit
from seldcli.spec.scenes import SYNTH_RATE
from seldcli.synth.field import FREQUENCIES, HOP, LEAD, SPREAD, diffuse, plane_waves
from seldcli.synth.generated import log_uniform

EARLY = 3 * HOP  # samples of a response that follow a moving source; the rest is reverberation
NEAREST, FARTHEST = 0.7, 3.5  # metres, in simulated rooms
USUAL_DISTANCE = 2.0  # metres; the noise level refers to it
_IMAGES = np.array(list(product(range(-3, 4), repeat=3)))  # reflections along each axis


@dataclass(frozen=True, eq=False)
class Response:
    """From a source at each point of its path to the array."""

    distances: np.ndarray  # (points,)
    early: np.ndarray  # (channels, points, EARLY + SPREAD)
    late: np.ndarray  # (channels, samples), from the same instant


class Room(Protocol):
    def respond(self, directions: np.ndarray, rng: Generator, mic: bool) -> Response:
        """For a source that passes these directions, one a label frame, at a distance drawn here."""


@dataclass(frozen=True, eq=False)
class Shoebox:
    """Image sources, then a diffuse tail at the level and decay of the statistical theory."""

    size: np.ndarray
    listener: np.ndarray
    turn: Transform  # from the array's axes to the walls'
    rt60: float

    @classmethod
    def draw(cls, rng: Generator, rt60: tuple[float, float]) -> "Shoebox":
        size = rng.uniform([6, 5, 2.8], [13, 10, 4.5])
        listener = np.array([*size[:2] * rng.uniform(0.35, 0.65, 2), rng.uniform(1.2, 1.7)])
        return cls(size, listener, Transform.rotation(rng.uniform(0, 360)), max(rng.uniform(*rt60), 1e-3))

    def respond(self, directions: np.ndarray, rng: Generator, mic: bool) -> Response:
        headings = self.turn.apply(directions)
        clearance = np.where(headings > 0, self.size - self.listener, self.listener) - 0.3
        reach = (clearance / np.maximum(np.abs(headings), 1e-9)).min(axis=1)
        first = log_uniform(rng, NEAREST, min(FARTHEST, reach[0]))
        approach = rng.uniform(-0.03, 0.03) * np.arange(len(directions))
        distances = np.clip(first + approach, NEAREST, np.minimum(reach, FARTHEST))
        sources = self.listener + headings * distances[:, None]
        return Response(distances, self._images(sources, distances, mic), self._tail(first, rng, mic))

    def _images(self, sources: np.ndarray, distances: np.ndarray, mic: bool) -> np.ndarray:
        within = np.where(_IMAGES % 2, self.size - sources[:, None], sources[:, None])
        rays = _IMAGES * self.size + within - self.listener
        lengths = np.linalg.norm(rays, axis=-1)
        delays = np.rint((lengths - distances[:, None]) * SYNTH_RATE / SOUND_SPEED).astype(int)
        free_path = 2 / (1 / self.size).sum()
        gains = self._decay(free_path / SOUND_SPEED) ** np.abs(_IMAGES).sum(axis=1) / lengths  # Eyring
        heard = delays < EARLY
        delays += (EARLY + SPREAD) * np.arange(len(sources))[:, None]
        directions = self.turn.inverse().apply(unit(rays[heard]))
        taps = plane_waves(delays[heard], gains[heard], directions, (EARLY + SPREAD) * len(sources), mic)
        return taps.reshape(len(taps), len(sources), -1)

    def _tail(self, distance: float, rng: Generator, mic: bool) -> np.ndarray:
        """Down to -50 dB. Walls and air take the high frequencies sooner."""
        times = np.arange(EARLY + HOP, EARLY + 2 * HOP + self.rt60 * SYNTH_RATE * 5 / 6, HOP) / SYNTH_RATE
        decay = self._decay(distance / SOUND_SPEED + times[:, None] * (1 + FREQUENCIES / 12_000))
        density = 4 * np.pi * SOUND_SPEED / self.size.prod() / SYNTH_RATE
        return np.pad(diffuse(np.sqrt(density) * decay, rng, mic), ((0, 0), (EARLY, 0)))

    def _decay(self, seconds: np.ndarray) -> np.ndarray:
        return np.exp(-np.minimum(np.log(1000) * seconds / self.rt60, 30))  # denormal numbers are slow


@dataclass(frozen=True, eq=False)
class Measurement:
    """An FOA response, turned so that its direct sound comes from the front."""

    taps: np.ndarray  # (4, samples), with the direct sound's peak at LEAD
    distance: float

    @classmethod
    def aligned(cls, taps: np.ndarray, direction: np.ndarray, distance: float) -> "Measurement":
        taps = np.pad(taps, ((0, 0), (LEAD, EARLY)))
        pressure = np.abs(taps[0])
        onset = np.argmax(pressure > 0.4 * pressure.max())  # a reflection may be the highest peak
        taps = taps[:, onset + np.argmax(pressure[onset : onset + LEAD]) - LEAD :]
        taps[XYZ] = _facing(direction).T @ taps[XYZ]
        return cls(taps / np.float32(np.linalg.norm(taps[0, :SPREAD]) * distance), distance)

    def heard(self, span: slice, direction: np.ndarray, mic: bool) -> np.ndarray:
        """A span of the response, turned to a direction, with SPREAD samples of room at its end."""
        foa = self.taps[:, span].copy()
        foa[XYZ] = _facing(direction) @ foa[XYZ]
        padded = np.pad(foa, ((0, 0), (LEAD, SPREAD - LEAD)))
        if not mic:
            return padded
        # First order cannot give the capsules, so each sample of W becomes a plane wave along the intensity.
        flow = np.stack([np.convolve(foa[0] * axis, np.hanning(15), "same") for axis in foa[XYZ]], axis=1)
        if span.start == 0:
            flow[:SPREAD] = direction
        waves = plane_waves(np.arange(len(flow)), foa[0], unit(flow), padded.shape[1], mic)
        return np.concatenate([padded, waves[4:]])


@dataclass(frozen=True, eq=False)
class MeasuredRoom:
    """Each source takes one of the responses, turned to wherever the source is."""

    measurements: Sequence[Measurement]

    def respond(self, directions: np.ndarray, rng: Generator, mic: bool) -> Response:
        chosen = self.measurements[int(rng.integers(len(self.measurements)))]
        early = np.stack([chosen.heard(slice(0, EARLY), each, mic) for each in directions], axis=1)
        late = np.pad(chosen.heard(slice(EARLY, None), directions[0], mic), ((0, 0), (EARLY, 0)))
        return Response(np.full(len(directions), chosen.distance), early, late)


def _facing(direction: np.ndarray) -> np.ndarray:
    """The rotation that takes the front to a direction."""
    return Transform.rotation(*map(float, to_angles(direction))).matrix
