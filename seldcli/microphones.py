"""What a recording's channels are: ambisonics, stereo, or microphones at known positions."""

from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from seldcli.errors import SeldError
from seldcli.geometry import SOUND_SPEED, STEREO_FOLD, XYZ, Fold, Transform, to_vectors, unit
from seldcli.spec.audio import AMBISONIC_FORMATS, PATTERNS
from seldcli.sphere import surface_response

MOST_MICROPHONES = 64
LARGEST_APERTURE = 2.0  # metres; beyond it a source in a room is no plane wave, and millimetres are likelier
CLOSEST_SPACING = 0.002  # metres; no two capsules fit closer
_SAME_PLACE = 0.005  # of the aperture, since makers round their positions
_THINNEST = 0.05  # of an array's longest extent; a thinner axis tells no side from the other
_ROUNDNESS = 0.05  # of a sphere's radius, by which its microphones may miss the surface


class Array:
    """The channels of a recording, and how they change when the scene turns."""

    name: str  # for messages
    format: str  # what a WAV file of these channels declares
    folder: str  # where `augment` and `synth` put such audio

    def __str__(self) -> str:
        return self.name

    @property
    def channel_names(self) -> tuple[str, ...]:
        raise NotImplementedError

    @property
    def channels(self) -> int:
        return len(self.channel_names)

    @property
    def fold(self) -> Fold | None:
        """The directions that it cannot tell apart, if there are any."""
        return None

    def suits(self, transform: Transform) -> bool:
        """Whether its channels can be mixed into those of the transformed scene."""
        return self._mixing(transform) is not None

    def channel_matrix(self, transform: Transform) -> np.ndarray:
        """The (channels, channels) matrix that gives the transformed scene's channels from the original's."""
        mixing = self._mixing(transform)
        if mixing is None:
            raise SeldError(f"{self} audio allows only the patterns {', '.join(patterns_for(self))}")
        return mixing

    def to_json(self) -> str | dict[str, Any]:
        return self.format

    def _mixing(self, transform: Transform) -> np.ndarray | None:
        raise NotImplementedError


@dataclass(frozen=True)
class Ambisonics(Array):
    """First order, in ACN/SN3D."""

    name = format = folder = "foa"

    @property
    def channel_names(self) -> tuple[str, ...]:
        return ("W", "Y", "Z", "X")

    def _mixing(self, transform: Transform) -> np.ndarray:
        mixing = np.eye(self.channels)
        mixing[np.ix_(XYZ, XYZ)] = transform.matrix
        return mixing


@dataclass(frozen=True)
class Stereo(Array):
    """As in DCASE 2025: left is W + Y, and right is W - Y."""

    name = format = folder = "stereo"

    @property
    def channel_names(self) -> tuple[str, ...]:
        return ("L", "R")

    @property
    def fold(self) -> Fold:
        return STEREO_FOLD

    def _mixing(self, transform: Transform) -> np.ndarray | None:
        front, left, up = transform.matrix.diagonal()
        if not np.allclose([front, up], 1):
            return None
        return np.eye(2) if left > 0 else np.eye(2)[::-1]


@dataclass(frozen=True)
class Microphones(Array):
    """Omnidirectional microphones, in the open or on a rigid sphere about the origin.

    Two are equal if they pick up sound alike, whatever their names.
    """

    positions: tuple[tuple[float, float, float], ...]  # x, y and z in metres, for each channel
    on_sphere: bool = False
    name: str = field(default="array", compare=False)
    # A product may record more channels than it has microphones: how many, and which of them, from 0.
    raw_count: int | None = field(default=None, compare=False)
    raw_channels: tuple[int, ...] | None = field(default=None, compare=False)

    folder = "mic"

    @classmethod
    def at(cls, positions: ArrayLike, **settings: Any) -> "Microphones":
        """From positions shaped (microphones, 3), in metres. Refuses those that no array can have."""
        points = np.asarray(positions, float)
        if points.ndim != 2 or points.shape[1] != 3 or not np.isfinite(points).all():
            raise SeldError("an array needs a number for x, y and z of each microphone")
        if not 2 <= len(points) <= MOST_MICROPHONES:
            raise SeldError(f"an array has 2 to {MOST_MICROPHONES} microphones, not {len(points)}")
        array = cls(tuple((x, y, z) for x, y, z in (points.round(12) + 0.0).tolist()), **settings)
        array._check()
        return array

    @property
    def format(self) -> str:  # type: ignore[override]
        return "mic" if self == MIC else "array"

    @property
    def channel_names(self) -> tuple[str, ...]:
        if self == MIC:
            return ("FLU", "FRD", "BLD", "BRU")
        return tuple(f"microphone {number}" for number in range(1, len(self.positions) + 1))

    @property
    def points(self) -> np.ndarray:
        """The positions, shaped (microphones, 3), from the sphere's centre or else from their own."""
        points = np.array(self.positions)
        return points if self.on_sphere else points - points.mean(axis=0)

    @property
    def aperture(self) -> float:
        """Metres between the two microphones that lie farthest apart."""
        return float(_distances(self.points, self.points).max())

    @property
    def fold(self) -> Fold | None:
        """A flat array cannot tell its two sides apart, and a line only knows the angle from its axis."""
        _, extents, axes = np.linalg.svd(self.points)
        dimensions = int((extents > _THINNEST * extents[0]).sum())
        if dimensions == 1:
            return Fold.about("line", axes[0])
        return Fold.about("plane", axes[2]) if dimensions == 2 else None

    def steering(self, hertz: np.ndarray, directions: np.ndarray) -> np.ndarray:
        """The pressure of a unit plane wave from each direction, shaped (directions, microphones, hertz).

        It is relative to the pressure at the centre with the array away. A delay is a negative phase.
        """
        points = self.points
        if self.on_sphere:
            radius = np.linalg.norm(points, axis=1).mean()
            return surface_response(hertz, directions @ unit(points).T, radius)
        lead_seconds = directions @ points.T / SOUND_SPEED
        return np.exp(2j * np.pi * lead_seconds[..., None] * hertz)

    def turned(self, transform: Transform) -> "Microphones":
        """The same microphones after the array was turned."""
        moved = transform.apply(np.array(self.positions))
        return replace(self, positions=Microphones.at(moved).positions)

    def to_json(self) -> str | dict[str, Any]:
        if self == MIC:
            return self.format
        return {"name": self.name, "positions": self.positions, "on_sphere": self.on_sphere}

    def _mixing(self, transform: Transform) -> np.ndarray | None:
        """A swap of channels, if the transform takes microphones onto microphones."""
        swap = _distances(self.points, transform.apply(self.points)) < _SAME_PLACE * self.aperture
        is_one_to_one = (swap.sum(axis=0) == 1).all() and (swap.sum(axis=1) == 1).all()
        return swap.astype(float) if is_one_to_one else None

    def _check(self) -> None:
        if self.aperture > LARGEST_APERTURE:
            raise SeldError(
                f"its microphones are {self.aperture:g} m apart, and the limit is {LARGEST_APERTURE:g}; "
                "give the positions in metres, not in millimetres or centimetres"
            )
        distances = _distances(self.points, self.points)
        for first, second in combinations(range(self.channels), 2):
            if distances[first, second] < CLOSEST_SPACING:
                raise SeldError(
                    f"microphones {first + 1} and {second + 1} are at one point, or under "
                    f"{1000 * CLOSEST_SPACING:g} mm apart; give each its own position, in metres"
                )
        radii = np.linalg.norm(self.points, axis=1)
        if self.on_sphere and np.ptp(radii) > _ROUNDNESS * radii.mean():
            raise SeldError("on a sphere, all microphones must be equally far from its centre at 0,0,0")


def _distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.linalg.norm(first[:, None] - second, axis=-1)


FOA = Ambisonics()
STEREO = Stereo()
MIC_RADIUS = 0.042  # metres, of the sphere that carries the DCASE tetrahedron
# The directions of its capsules: azimuths of 45, -45, 135 and -135 degrees, each 35 up or down.
CAPSULES = to_vectors([45, -45, 135, -135], [35, -35, -35, 35])
MIC = Microphones(tuple(map(tuple, (MIC_RADIUS * CAPSULES).round(12).tolist())), on_sphere=True, name="mic")
STANDARD_ARRAYS: dict[str, Array] = {"foa": FOA, "mic": MIC, "stereo": STEREO}


def as_array(array: Array | str | dict[str, Any]) -> Array:
    """The array that a format's name stands for, or that `to_json` described."""
    if isinstance(array, Array):
        return array
    if isinstance(array, dict):
        return Microphones.at(array["positions"], on_sphere=array["on_sphere"], name=array["name"])
    return FOA if array in AMBISONIC_FORMATS else STANDARD_ARRAYS[array]


def patterns_for(*arrays: Array) -> dict[str, Transform]:
    """The patterns that suit all the arrays, the unchanged one first: 16 for FOA, 8 for MIC, 2 for stereo."""
    patterns = {name: Transform.pattern(name) for name in PATTERNS}
    return {name: each for name, each in patterns.items() if all(array.suits(each) for array in arrays)}
