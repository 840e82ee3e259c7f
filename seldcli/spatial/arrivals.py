"""When a sound reaches each microphone: as heard, and as the microphones' positions predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from seldcli.geometry import SOUND_SPEED, sphere_points, unit
from seldcli.microphones import Microphones
from seldcli.sphere import surface_response

_LAG_STEP = 20e-6  # seconds; a parabola finds the peak between steps
_MOST_REFERENCES = 6  # microphones with which every other is compared
_CLEAR = 0.3  # the clearest windows of talkers in an office reach 0.4
_CONCORDANT = 5e-6  # seconds; such windows stay under 2e-6
_FEWEST_WINDOWS = 3
_DIRECTIONS = 3000  # about 4 degrees apart


@dataclass(frozen=True)
class Arrivals:
    """One row for each window of sound."""

    seconds: np.ndarray  # (windows, microphones), from the mean of all microphones
    clarity: np.ndarray  # (windows,); 1 where one plane wave explains all phases, near 0.1 for noise
    discord: np.ndarray  # (windows,); seconds by which the pairs' delays contradict each other

    @classmethod
    def concatenate(cls, parts: Sequence["Arrivals"]) -> "Arrivals":
        return cls(
            np.concatenate([part.seconds for part in parts]),
            np.concatenate([part.clarity for part in parts]),
            np.concatenate([part.discord for part in parts]),
        )

    def clearest(self, most: int = 12) -> np.ndarray:
        """The indices of the windows whose times can best be trusted; none, if too few can."""
        trusted = np.flatnonzero((self.clarity > _CLEAR) & (self.discord < _CONCORDANT))
        by_clarity = trusted[np.argsort(-self.clarity[trusted], kind="stable")]
        return by_clarity[: most if len(trusted) >= _FEWEST_WINDOWS else 0]


def heard_arrivals(spectra: np.ndarray, hertz: np.ndarray, longest: float) -> Arrivals:
    """By GCC-PHAT, from spectra shaped (windows, microphones, bins). Delays are at most `longest` seconds."""
    count = spectra.shape[1]
    phases = spectra / (np.abs(spectra) + 1e-30)
    references = np.linspace(0, count - 1, min(count, _MOST_REFERENCES)).round().astype(int)
    delays, heights = _peaks(phases[:, None] * phases[:, references, None].conj(), hertz, longest)
    delays -= delays.mean(axis=2, keepdims=True)  # (windows, references, microphones)
    seconds = np.median(delays, axis=1)
    clarity = (heights.sum(axis=2) - 1).mean(axis=1) / (count - 1)  # without each one's match with itself
    discord = np.abs(delays - seconds[:, None]).mean(axis=(1, 2))
    return Arrivals(seconds - seconds.mean(axis=1, keepdims=True), clarity, discord)


def predicted_arrivals(array: Microphones, hertz: np.ndarray) -> np.ndarray:
    """What `heard_arrivals` gives for plane waves from all around, shaped (directions, microphones)."""
    return _predicted(array, tuple(hertz))


def unexplained(heard: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """Seconds, shaped like `heard`, that remain once each window's best direction is taken away."""
    distances = (predicted**2).sum(axis=1) - 2 * heard @ predicted.T  # but for a constant in each row
    return heard - predicted[distances.argmin(axis=1)]


def arrival_error(heard: np.ndarray, predicted: np.ndarray) -> float:
    """What remains unexplained in the median window, as a share of the array's usual delays."""
    return float(np.median(unexplained(heard, predicted).std(axis=1)) / predicted.std())


@lru_cache(maxsize=4)
def _predicted(array: Microphones, hertz: tuple[float, ...]) -> np.ndarray:
    directions = sphere_points(_DIRECTIONS)
    if array.on_sphere:
        radius = np.linalg.norm(array.points, axis=1).mean()
        cosines = np.linspace(-1, 1, 65)
        response = surface_response(np.array(hertz), cosines, radius)
        delays, _ = _peaks(response / np.abs(response), np.array(hertz), 3 * radius / SOUND_SPEED)
        seconds = np.interp(directions @ unit(array.points).T, cosines, delays)
    else:
        seconds = -directions @ array.points.T / SOUND_SPEED
    return seconds - seconds.mean(axis=1, keepdims=True)


def _peaks(phases: np.ndarray, hertz: np.ndarray, longest: float) -> tuple[np.ndarray, np.ndarray]:
    """The delay that best explains unit phases along the last axis, and their mean agreement with it."""
    steps = int(longest / _LAG_STEP) + 2
    flat = np.ascontiguousarray(phases, np.complex64).reshape(-1, len(hertz))
    agreement = flat.view(np.float32) @ _lag_basis(tuple(hertz), steps)
    best = agreement[:, 1:-1].argmax(axis=1) + 1
    before, peak, after = (agreement[np.arange(len(best)), best + step] for step in (-1, 0, 1))
    offset = np.clip((after - before) / np.maximum(4 * peak - 2 * before - 2 * after, 1e-9), -1, 1)
    delays = (best - steps + offset) * _LAG_STEP
    return delays.reshape(phases.shape[:-1]), peak.reshape(phases.shape[:-1])


@lru_cache(maxsize=4)
def _lag_basis(hertz: tuple[float, ...], steps: int) -> np.ndarray:
    """Shaped (2 * bins, lags): it takes real and imaginary parts, interleaved, to a correlation."""
    angles = 2 * np.pi * np.outer(hertz, np.arange(-steps, steps + 1) * _LAG_STEP)
    basis = np.stack([np.cos(angles), -np.sin(angles)], axis=1) / len(hertz)
    return basis.reshape(2 * len(hertz), -1).astype(np.float32)
