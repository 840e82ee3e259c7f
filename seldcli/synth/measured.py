"""Rooms made of measured responses: FOA's, which can be turned, and an array's, which cannot."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from seldcli.geometry import XYZ, Transform, to_angles, unit
from seldcli.microphones import FOA, Microphones
from seldcli.synth.field import LEAD, MIC_ROWS, SPREAD, arrival_length, head_start, plane_waves
from seldcli.synth.rooms import EARLY, Response

_ONSET = 0.4  # of a response's peak, which may be a reflection's; the direct sound is the first above this
_FLOW_WINDOW = np.hanning(15)  # smooths the intensity over about one arrival


@dataclass(frozen=True, eq=False)
class FoaResponse:
    """A measured response, turned so that its direct sound comes from the front."""

    taps: np.ndarray  # (4, samples), with the direct sound's peak at LEAD
    distance: float  # metres

    @classmethod
    def aligned(cls, taps: np.ndarray, direction: np.ndarray, distance: float) -> "FoaResponse":
        taps = _from_direct_sound(taps, np.abs(taps[0]), LEAD)
        taps[XYZ] = _facing(direction).T @ taps[XYZ]
        direct_level = np.linalg.norm(taps[0, :SPREAD])
        return cls(taps / np.float32(direct_level * distance), distance)

    def heard(self, span: slice, direction: np.ndarray, mic: Microphones | None) -> np.ndarray:
        """A span of the response, turned to a direction, and longer by the length of one arrival."""
        foa = self.taps[:, span].copy()
        foa[XYZ] = _facing(direction) @ foa[XYZ]
        padded = np.pad(foa, ((0, 0), (LEAD, arrival_length(mic) - LEAD)))
        if not mic:
            return padded
        # First order cannot give microphones, so each sample of W becomes a plane wave along the intensity.
        pressure = foa[0]
        flow = np.stack([np.convolve(pressure * axis, _FLOW_WINDOW, "same") for axis in foa[XYZ]], axis=1)
        if span.start == 0:
            flow[:SPREAD] = direction
        waves = plane_waves(np.arange(len(flow)), pressure, unit(flow), padded.shape[1], mic)
        return np.concatenate([padded, waves[MIC_ROWS]])


@dataclass(frozen=True, eq=False)
class FoaRoom:
    """Each source takes one of the responses, turned to wherever the source is."""

    responses: Sequence[FoaResponse]

    def respond(self, directions: np.ndarray, rng: Generator, mic: Microphones | None) -> Response:
        chosen = self.responses[int(rng.integers(len(self.responses)))]
        early = np.stack([chosen.heard(slice(0, EARLY), each, mic) for each in directions], axis=1)
        tail = chosen.heard(slice(EARLY, None), directions[0], mic)
        late = np.pad(tail, ((0, 0), (EARLY, 0)))
        return Response(np.full(len(directions), chosen.distance), early, late)


@dataclass(frozen=True, eq=False)
class ArrayResponse:
    """A measured response of microphones, which keep their differences in time and level."""

    taps: np.ndarray  # (microphones, samples)
    direction: np.ndarray  # unit vector
    distance: float  # metres

    @classmethod
    def aligned(
        cls, taps: np.ndarray, direction: np.ndarray, distance: float, array: Microphones
    ) -> "ArrayResponse":
        # A quieter microphone may be the one that hears the source first.
        taps = _from_direct_sound(taps, np.abs(taps).max(axis=0), LEAD + 2 * head_start(array))
        direct = taps[:, : arrival_length(array) + 2 * head_start(array)]
        direct_level = np.median(np.linalg.norm(direct, axis=1))
        return cls(taps / np.float32(direct_level * distance), direction, distance)


@dataclass(frozen=True, eq=False)
class ArrayRoom:
    """Sources stand where the responses were measured. There is no FOA: its rows of a response are silent."""

    array: Microphones
    responses: Sequence[ArrayResponse]

    @property
    def places(self) -> np.ndarray:
        """The directions that were measured, shaped (responses, 3)."""
        return np.array([each.direction for each in self.responses])

    @property
    def sensitivities(self) -> np.ndarray:
        """Each microphone's gain over the median one's, judged by all that it picked up."""
        levels = np.linalg.norm([np.linalg.norm(each.taps, axis=1) for each in self.responses], axis=0)
        return levels / np.median(levels)

    def respond(self, directions: np.ndarray, rng: Generator, mic: Microphones | None) -> Response:
        (direction,) = directions
        there = np.flatnonzero((self.places == direction).all(axis=1))  # at several distances, perhaps
        chosen = self.responses[rng.choice(there)]
        taps = np.pad(chosen.taps, ((FOA.channels, 0), (0, 0)))
        return Response(np.array([chosen.distance]), np.zeros((len(taps), 1, 0), np.float32), taps)


def _from_direct_sound(taps: np.ndarray, envelope: np.ndarray, lead: int) -> np.ndarray:
    """The taps from `lead` samples before the direct sound's peak, and at least EARLY samples of them."""
    onset = np.argmax(envelope > _ONSET * envelope.max())
    peak = onset + np.argmax(envelope[onset : onset + LEAD])
    return np.pad(taps, ((0, 0), (lead, EARLY)))[:, peak:]


def _facing(direction: np.ndarray) -> np.ndarray:
    """The rotation that takes the front to a direction."""
    azimuth, elevation = to_angles(direction)
    return Transform.rotation(float(azimuth), float(elevation)).matrix
