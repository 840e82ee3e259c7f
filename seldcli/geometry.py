"""Directions, and the transforms that turn a scene.

Axes are x front, y left, z up. Azimuth is anticlockwise and elevation upwards, both in degrees.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from seldcli.errors import SeldError
from seldcli.spec import PATTERNS, Array

XYZ = [3, 1, 2]  # the ACN channels that hold x, y and z
MIC_RADIUS = 0.042  # metres
GRID_2019 = 10  # degrees
SOUND_SPEED = 343.0  # metres a second


def to_vectors(azimuth: ArrayLike, elevation: ArrayLike) -> np.ndarray:
    """Unit vectors, on a new last axis."""
    az, el = np.broadcast_arrays(np.radians(azimuth), np.radians(elevation))
    return np.stack([np.cos(az) * np.cos(el), np.sin(az) * np.cos(el), np.sin(el)], axis=-1)


def to_angles(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Azimuth and elevation of vectors of any length."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors scaled to length one; zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def angle_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Degrees between unit vectors."""
    return np.degrees(np.arccos(np.clip((first * second).sum(axis=-1), -1, 1)))


def fold_to_front(vectors: np.ndarray) -> np.ndarray:
    """Directions as 2025 stereo labels give them: level, with the back mirrored to the front."""
    x, y, _ = np.moveaxis(vectors, -1, 0)
    return to_vectors(np.degrees(np.arctan2(y, np.abs(x))), 0.0)


def nearest_2019_cell(azimuth: np.ndarray, elevation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Angles on that year's grid. Its scorer rounds down, so that an error of -1 degree would cost 10."""
    azimuth, elevation = ((angle / GRID_2019).round() * GRID_2019 for angle in (azimuth, elevation))
    return (azimuth + 180) % 360 - 180, elevation


CAPSULES = to_vectors([45, -45, 135, -135], [35, -35, -35, 35])  # the DCASE tetrahedron


@dataclass(frozen=True, eq=False)
class Transform:
    """A rotation or reflection of a scene. Channels and labels both follow from its one matrix."""

    matrix: np.ndarray

    @classmethod
    def rotation(cls, yaw: float, pitch: float = 0.0, roll: float = 0.0) -> "Transform":
        """Roll lifts the left, then pitch lifts the front, then yaw turns the front to the left."""
        angles = np.radians([yaw, pitch, roll])
        (cy, cp, cr), (sy, sp, sr) = np.cos(angles), np.sin(angles)
        about_z = np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]])
        about_y = np.array([[cp, 0, -sp], [0, 1, 0], [sp, 0, cp]])
        about_x = np.array([[1, 0, 0], [0, cr, -sr], [0, sr, cr]])
        return cls((about_z @ about_y @ about_x).round(15))  # so that quarter turns are exact swaps

    @classmethod
    def pattern(cls, name: str) -> "Transform":
        """One of `spec.PATTERNS`."""
        flips = np.diag([1, -1 if "m" in name else 1, -1 if "z" in name else 1])
        return cls(cls.rotation(int(name.strip("rmz"))).matrix @ flips)

    def inverse(self) -> "Transform":
        return Transform(self.matrix.T)

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        return vectors @ self.matrix.T.astype(vectors.dtype)

    def suits(self, array: Array) -> bool:
        """Whether the array's channels can be mixed into those of the transformed scene."""
        if array == "mic":
            return bool(self._capsule_swap().any(axis=1).all())
        if array == "stereo":
            return bool(np.allclose(self.matrix[[0, 2], [0, 2]], 1))
        return True

    def channel_matrix(self, array: Array) -> np.ndarray:
        """The matrix that gives the transformed scene's channels from the original's."""
        if not self.suits(array):
            raise SeldError(f"{array} audio allows only the patterns {', '.join(patterns_for(array))}")
        if array == "mic":
            return self._capsule_swap().astype(float)
        if array == "stereo":
            return np.eye(2) if self.matrix[1, 1] > 0 else np.eye(2)[::-1]
        mixing = np.eye(4)
        mixing[np.ix_(XYZ, XYZ)] = self.matrix
        return mixing

    def _capsule_swap(self) -> np.ndarray:
        return CAPSULES @ self.apply(CAPSULES).T > 1 - 1e-9


def patterns_for(*arrays: Array) -> dict[str, Transform]:
    """The patterns that suit all the arrays, the unchanged one first: 16 for FOA, 8 for MIC, 2 for stereo."""
    patterns = {name: Transform.pattern(name) for name in PATTERNS}
    return {name: each for name, each in patterns.items() if all(map(each.suits, arrays))}
