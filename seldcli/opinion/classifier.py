"""Kernel ridge regression from timbres to classes, and to whether a sound is of any class."""

from typing import NamedTuple

import numpy as np

from seldcli.geometry import unit

# Labels of no class: what else sounds in the training data, and three kinds of generated sounds.
STRAY, UNKNOWN, STEADY, EMPTY_SCENE = -1, -2, -3, -4
_WEIGHTS = {STRAY: 1, UNKNOWN: 6, STEADY: 6, EMPTY_SCENE: 6}  # of all examples of a kind, against a class's
_MOST_WEIGHT = 20  # of one example, so that a handful cannot outweigh the rest
_MOST_LANDMARKS = 1200
_SHARPNESS = 2.0
_RIDGE = 1.0
_JITTER = 1e-3  # keeps the equations solvable where two landmarks are the same
_LEAST_USUAL = 0.1  # bounds the scaling of a class that its own examples hardly score for


class Classifier(NamedTuple):
    """Two regressions on one kernel. Only one learns from generated sounds, since they blur the classes."""

    mean: np.ndarray  # (size,) of the timbres that it learnt from
    landmarks: np.ndarray  # (landmarks, size): some of those, centred and of length one
    sharpness: np.ndarray  # a number, of the kernel
    naming: np.ndarray  # (landmarks, classes)
    accepting: np.ndarray  # the same

    @classmethod
    def fit(cls, timbres: np.ndarray, labels: np.ndarray, classes: int) -> "Classifier":
        """Regress 1 for a timbre's own class and 0 for the others."""
        mean = timbres.mean(axis=0)
        points = unit(timbres - mean).astype(np.float32)
        chosen = np.random.default_rng(0).permutation(len(points))[:_MOST_LANDMARKS]
        landmarks = points[chosen].astype(np.float16)  # halves a model's size
        sharpness = np.array(_SHARPNESS, np.float32)
        likeness = _kernel(points, landmarks, sharpness).astype(float)
        wanted = labels[:, None] == np.arange(classes)

        roots = np.sqrt(_balancing_weights(labels))[:, None]
        own, generated = ((roots * likeness)[rows] for rows in (labels >= STRAY, labels < STRAY))
        equations = own.T @ own + _RIDGE * likeness[chosen] + _JITTER * np.eye(len(chosen))
        sums = likeness.T @ (roots**2 * wanted)
        naming = np.linalg.solve(equations, sums)
        accepting = np.linalg.solve(equations + generated.T @ generated, sums)

        # Few examples, many classes, or a likeness to generated sounds lower all of a class's scores.
        usual = (likeness @ accepting * wanted).sum(axis=0) / wanted.sum(axis=0).clip(1)
        accepting /= usual.clip(_LEAST_USUAL)
        return cls(mean, landmarks, sharpness, naming.astype(np.float32), accepting.astype(np.float32))

    def scores(self, timbres: np.ndarray) -> np.ndarray:
        """Shaped (timbres, 2 * classes): those that name, then those that accept.

        They are near 1 for a sound of the class, and near 0 for any other.
        """
        likeness = _kernel(unit(timbres - self.mean), self.landmarks, self.sharpness)
        return likeness @ np.hstack([self.naming, self.accepting])


def _balancing_weights(labels: np.ndarray) -> np.ndarray:
    """For each example, such that every class weighs the same."""
    kinds, kind_of, counts = np.unique(labels, return_inverse=True, return_counts=True)
    totals = np.array([_WEIGHTS.get(kind, 1) for kind in kinds]) * counts[kinds >= 0].mean()
    return (totals / counts).clip(max=_MOST_WEIGHT)[kind_of]


def _kernel(points: np.ndarray, landmarks: np.ndarray, sharpness: np.ndarray) -> np.ndarray:
    return np.exp(sharpness * (points @ landmarks.astype(np.float32, copy=False).T - 1))
