"""Beams that follow one source in FOA audio, and keep the others out.

A beam is a hypercardioid that bends nulls towards the other sources. First order cannot shut out their
reverberation, so each cell of the spectrum is then turned down by how much of it seems to be theirs.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from seldcli.geometry import XYZ, unit
from seldcli.spatial.stft import Stft, real_product

FRAME_RATE = 50  # of the spectra; a frame lasts 40 ms, so bins are 25 Hz apart at any sample rate
_NULL_DEPTH = 10.0  # a rival's power over the diffuse sound's. Deeper nulls amplify noise, and miss anyway
_RINGING = 0.2  # seconds after its end for which a rival's early echoes still come from its side
_NEIGHBOURS = 2  # bins on either side that steady a cell's power
_N3D = np.array([1, *[3**0.5] * 3], np.float32)  # from SN3D, so that diffuse sound is equal in all channels


@dataclass(frozen=True, eq=False)
class Course:
    """Where a source is from `start` to `end`, in seconds."""

    start: float
    end: float
    times: np.ndarray  # ascending
    directions: np.ndarray  # (times, 3) unit vectors

    def at(self, times: np.ndarray) -> np.ndarray:
        """Directions shaped (times, 3). The first and the last one hold beyond its own times."""
        return unit(np.column_stack([np.interp(times, self.times, axis) for axis in self.directions.T]))


@dataclass(frozen=True, eq=False)
class Beam:
    weights: np.ndarray  # (frames, 4); a plane wave from the source passes as it is in W
    gains: np.ndarray  # (frames, bins), from 0 to 1

    @classmethod
    def aim(
        cls, spectra: np.ndarray, first: int, source: Course, rivals: Sequence[Course], strength: float
    ) -> "Beam":
        """For ACN/SN3D spectra shaped (4, frames, bins), which begin at frame `first`.

        A cell's gain is the source's share of all the beams' power, raised to `strength`.
        """
        times = (first + np.arange(spectra.shape[1])) / FRAME_RATE
        steering = [_steering(source.at(times))]
        for rival in rivals:
            is_sounding = (times >= rival.start) & (times <= rival.end + _RINGING)
            if is_sounding.any():
                steering.append(_steering(rival.at(times)) * is_sounding[:, None])
        towards = np.stack(steering, axis=2).astype(np.float32)  # (frames, 4, sources)
        if len(steering) == 1:  # a plain hypercardioid
            return cls(towards[..., 0] * _N3D / 2, np.ones(spectra.shape[1:], np.float32))

        # Each source's beam passes least of a diffuse field plus the sources, but all of its own.
        covariance = np.eye(4, dtype=np.float32) + _NULL_DEPTH * towards @ towards.mT
        weights = np.linalg.solve(covariance, towards)
        weights /= np.maximum((weights * towards).sum(axis=1, keepdims=True), 1e-9)
        weights = weights.mT * _N3D / 2  # (frames, sources, 4)

        beams = _mixed(weights, spectra)
        powers = real_product(beams, beams)
        own = _steadied(powers[:, 0]) + 1e-30
        theirs = _steadied(powers[:, 1:].sum(axis=1))
        return cls(weights[:, 0], (own / (own + theirs)) ** strength)

    def apply(self, spectra: np.ndarray) -> np.ndarray:
        """From (4, frames, bins) to (frames, bins)."""
        return _mixed(self.weights[:, None], spectra)[:, 0] * self.gains


class RecentSpectra:
    """A recording's spectra, read as far as they are asked for, and kept until they are forgotten."""

    def __init__(self, audio: Iterable[np.ndarray], rate: int, highest: float | None = None) -> None:
        """`rate` is a multiple of FRAME_RATE. Bins above `highest` Hz are dropped."""
        stft = _stft(rate)
        self._blocks = stft.forward(audio)
        self._bins = int((stft.hertz(rate) <= (highest or rate) + 1).sum())
        self._held: list[tuple[int, np.ndarray]] = []  # blocks with their first frames
        self._frames = 0  # read so far

    def take(self, first: int, stop: int) -> np.ndarray:
        """Frames shaped (4, stop - first, bins), which are zero outside the recording."""
        self._read(stop)
        taken = np.zeros((4, stop - first, self._bins), np.complex64)
        for start, block in self._held:
            low, high = max(first, start), min(stop, start + block.shape[1])
            if low < high:
                taken[:, low - first : high - first] = block[:, low - start : high - start, : self._bins]
        return taken

    def forget(self, before: int) -> None:
        """No frame before this one will be taken again."""
        self._read(before, keep_from=before)
        self._held = [(start, block) for start, block in self._held if start + block.shape[1] > before]

    def _read(self, stop: int, keep_from: int = 0) -> None:
        while self._frames < stop and (block := next(self._blocks, None)) is not None:
            if self._frames + block.shape[1] > keep_from:
                self._held.append((self._frames, block))
            self._frames += block.shape[1]


def spectrum_of(sound: np.ndarray, rate: int) -> np.ndarray:
    """The spectra of a whole mono sound, shaped (frames, bins)."""
    return np.concatenate(list(_stft(rate).forward([sound[:, None]])), axis=1)[0]


def to_samples(spectrum: np.ndarray, rate: int) -> np.ndarray:
    """Mono audio from the first frame's centre to the last's.

    Another rate than the recording's resamples it, and scales it by the ratio of the rates.
    """
    return np.concatenate(list(_stft(rate).inverse([spectrum[None]])))[:, 0]


def _stft(rate: int) -> Stft:
    return Stft(2 * rate // FRAME_RATE, rate // FRAME_RATE, closing_frame=True)


def _steering(directions: np.ndarray) -> np.ndarray:
    """Plane waves in N3D, scaled to length one: (frames, 4)."""
    waves = np.ones((len(directions), 4))
    waves[:, XYZ] = directions
    return waves * _N3D / 2


def _mixed(weights: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """(frames, beams, bins). The weights are real, so real and imaginary parts go through one product."""
    return (weights @ spectra.view(np.float32).swapaxes(0, 1)).view(np.complex64)


def _steadied(power: np.ndarray) -> np.ndarray:
    """Summed with its neighbours in time and frequency, since gains that flicker sound like bubbles."""
    in_time = power.copy()
    in_time[1:] += power[:-1] / 2
    in_time[:-1] += power[1:] / 2
    summed = in_time.copy()
    for step in range(1, _NEIGHBOURS + 1):
        summed[:, step:] += in_time[:, :-step]
        summed[:, :-step] += in_time[:, step:]
    return summed
