"""Directions, and the transforms that turn a scene.

Axes are x front, y left, z up. Azimuth is anticlockwise and elevation upwards, both in degrees.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

XYZ = [3, 1, 2]  # the ACN channels that hold x, y and z
GRID_2019 = 10  # degrees
SOUND_SPEED = 343.0  # metres a second
_GOLDEN_ANGLE = 137.508  # degrees
_LEANING = 0.1  # an axis that leans less than this towards a side does not point there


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


def sphere_points(count: int) -> np.ndarray:
    """Unit vectors, shaped (count, 3), spread evenly along a spiral."""
    steps = np.arange(count) + 0.5
    return to_vectors(_GOLDEN_ANGLE * steps, np.degrees(np.arcsin(2 * steps / count - 1)))


@dataclass(frozen=True)
class Fold:
    """Directions that an array cannot tell apart, and which of them it reports.

    `plane`: the one on the side that `axis` points to. `line`: the angle from `axis`, laid towards `side`.
    `stereo`: level and in front, as in DCASE 2025.
    """

    kind: Literal["plane", "line", "stereo"]
    axis: tuple[float, float, float]

    @classmethod
    def about(cls, kind: Literal["plane", "line"], axis: np.ndarray) -> "Fold":
        """With the axis in whole degrees, and pointing up, else to the front, else to the left."""
        axis = to_vectors(*np.round(to_angles(axis))).round(12)
        leading = next(axis[index] for index in (2, 0, 1) if abs(axis[index]) > _LEANING)
        x, y, z = (axis * np.sign(leading) + 0.0).tolist()
        return cls(kind, (x, y, z))

    @property
    def side(self) -> np.ndarray:
        """At right angles to the axis: towards the front, or the left if the axis points ahead."""
        axis = np.array(self.axis)
        towards = np.eye(3)[0 if abs(axis[0]) < np.sqrt(0.5) else 1]
        return unit(towards - (towards @ axis) * axis)

    def apply(self, vectors: np.ndarray) -> np.ndarray:
        """Unit vectors, on the last axis, as such an array reports them."""
        if self.kind == "stereo":
            return fold_to_front(vectors)
        axis = np.array(self.axis, vectors.dtype)
        along = (vectors @ axis)[..., None]
        if self.kind == "plane":
            return vectors - 2 * np.minimum(along, 0) * axis
        across = np.sqrt(np.maximum(1 - along**2, 0))
        return along * axis + across * self.side.astype(vectors.dtype)


STEREO_FOLD = Fold("stereo", (1.0, 0.0, 0.0))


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
