"""Kernel ridge regression from timbres to classes."""

from typing import NamedTuple

import numpy as np

from seldcli.geometry import unit

NO_CLASS = -1
_MOST_LANDMARKS = 1200
_RIDGE = 0.1
_JITTER = 1e-3  # keeps the equations solvable where two landmarks are the same


class Classifier(NamedTuple):
    mean: np.ndarray  # (size,) of the timbres that it learnt from
    landmarks: np.ndarray  # (landmarks, size): some of those, centred and of length one
    weights: np.ndarray  # (landmarks, classes)

    @classmethod
    def fit(cls, timbres: np.ndarray, labels: np.ndarray, classes: int) -> "Classifier":
        """Regress 1 for a timbre's own class and 0 for the others. `labels` may be NO_CLASS."""
        mean = timbres.mean(axis=0)
        points = unit(timbres - mean).astype(np.float32)
        chosen = np.random.default_rng(0).permutation(len(points))[:_MOST_LANDMARKS]
        landmarks = points[chosen].astype(np.float16)  # halves a model's size
        likeness = _kernel(points, landmarks).astype(float)
        penalty = _RIDGE * likeness[chosen] + _JITTER * np.eye(len(chosen))
        wanted = labels[:, None] == np.arange(classes)
        weights = np.linalg.solve(likeness.T @ likeness + penalty, likeness.T @ wanted)
        return cls(mean, landmarks, weights.astype(np.float32))

    def scores(self, timbres: np.ndarray) -> np.ndarray:
        """Shaped (timbres, classes): near 1 for a sound of the class, and near 0 for any other."""
        return _kernel(unit(timbres - self.mean), self.landmarks) @ self.weights


def _kernel(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    return np.exp(points @ landmarks.astype(np.float32, copy=False).T - 1)
