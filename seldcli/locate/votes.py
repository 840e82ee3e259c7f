"""Each label frame's votes for directions, counted on a lattice over the sphere.

Diffuse sound scatters its votes, and a source piles them up. Only ratios of levels count, never a level.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from seldcli.geometry import Fold, sphere_points, unit
from seldcli.spatial.cells import FRAME_RATE, CellDirections
from seldcli.spec.common import LABEL_RATE

# A tally is shaped (label frames, 5, lattice points). Its rows are:
VECTOR = slice(0, 3)  # the sum of x, y and z of the votes that fell on a point, with onsets weighing most
DIRECT = 3  # how far those votes near a point exceed an even spread
COHERENT = 4  # the same, with onsets weighing no more than other cells

_PER_LABEL = FRAME_RATE // LABEL_RATE
_FULL_VOTE = 100  # of a label frame in which every cell is a plane wave
_MEMORY = 0.7  # per 10 ms, of the level that an onset must exceed
_STEADY = 0.05  # weight of a cell that is no onset; an onset reaches the array before its echoes
_RADIUS = 6  # of the lattice; about 10 degrees a step
_SHARPNESS = 40.0  # of the kernel that gathers votes: half height at 11 degrees
_ADJACENT = np.cos(np.radians(14))


@dataclass(frozen=True, eq=False)
class Lattice:
    """The points of a cubic lattice near a sphere. A direction finds its point by rounding."""

    points: np.ndarray  # (points, 3) unit vectors
    index: np.ndarray  # of the point at each x, y and z, counted from the cube's corner
    adjacent: np.ndarray  # (most, points): the indices around each point, filled up with its own

    def nearest(self, directions: np.ndarray) -> np.ndarray:
        """The points for unit vectors with x, y and z on their first axis."""
        x, y, z = (directions * _RADIUS + (_RADIUS + 0.5)).astype(np.int32)
        side = len(self.index)
        return self.index.take((x * side + y) * side + z)


@cache
def lattice() -> Lattice:
    cube = np.moveaxis(np.indices([2 * _RADIUS + 1] * 3, np.float32), 0, -1) - _RADIUS
    inner = np.linalg.norm((np.abs(cube) - 0.5).clip(0), axis=-1)
    outer = np.linalg.norm(np.abs(cube) + 0.5, axis=-1)
    on_sphere = (inner <= _RADIUS) & (outer >= _RADIUS)
    points = unit(cube[on_sphere])
    index = np.where(on_sphere, np.cumsum(on_sphere).reshape(on_sphere.shape) - 1, 0)
    point, other = np.nonzero(points @ points.T > _ADJACENT)
    place = np.arange(len(point)) - np.searchsorted(point, point)
    adjacent = np.tile(np.arange(len(points)), (place.max() + 1, 1))
    adjacent[place, point] = other
    return Lattice(points, index, adjacent)


def closeness(cosines: np.ndarray) -> np.ndarray:
    """From 1 for equal directions to 0 for distant ones."""
    return np.exp(np.maximum(_SHARPNESS * (cosines - 1), -30))  # smaller numbers are denormal, and slow


def tallies(cells: Iterable[CellDirections], chance: float, fold: Fold | None) -> Iterator[np.ndarray]:
    """A block of tallies for each block of cells. A cell votes as far as its coherence exceeds `chance`."""
    grid = lattice()
    size = len(grid.points)
    unfinished = np.zeros((1, 5, size), np.float32)  # the label frame that the last block ended in
    filled = 0  # frames of it
    for block, onset in _with_onsets(cells):
        frames, bands = block.coherence.shape
        coherent = np.maximum(block.coherence - chance, 0)
        coherent *= _FULL_VOTE / (_PER_LABEL * bands * (1 - chance))
        direct = coherent * (_STEADY + np.square(onset))

        label_frame = (filled + np.arange(frames)) // _PER_LABEL
        finished, filled = divmod(filled + frames, _PER_LABEL)
        slots = (grid.nearest(block.direction) + size * label_frame[:, None]).ravel()
        counts = np.empty((finished + 1, 5, size), np.float32)
        for row, weights in enumerate([*(block.direction * direct), direct, coherent]):
            counts[:, row] = np.bincount(slots, weights.ravel(), len(counts) * size).reshape(-1, size)
        counts[:1] += unfinished
        unfinished = counts[finished:]
        yield _as_excess(counts[:finished], fold)
    if filled:
        yield _as_excess(unfinished, fold)


def _with_onsets(cells: Iterable[CellDirections]) -> Iterator[tuple[CellDirections, np.ndarray]]:
    """Each block, with the share of each cell's energy that the last 30 ms or so did not have."""
    level = None
    for block in cells:
        if level is None:
            level = 2 * block.energy[0]  # half of the first frame is padding
        weights = _memory_weights(len(block.energy))
        before = weights @ np.concatenate([level[None], block.energy])
        level = before[-1]
        yield block, np.maximum(block.energy - before[:-1], 0) / (block.energy + 1e-30)


@cache
def _memory_weights(frames: int) -> np.ndarray:
    """From a level and the energies of the next frames, to the level before each and after the last."""
    age = np.subtract.outer(np.arange(frames + 1), np.arange(frames + 1))
    weights = np.tril(_MEMORY ** age.clip(0))
    weights[:, 1:] *= 1 - _MEMORY
    return np.where(weights > 1e-12, weights, 0).astype(np.float32)


def _as_excess(counts: np.ndarray, fold: Fold | None) -> np.ndarray:
    both = counts[:, DIRECT:]
    excess = both.reshape(-1, both.shape[2]) @ _kernel(fold)
    both[:] = np.maximum(excess, 0).reshape(both.shape)
    return counts


@cache
def _kernel(fold: Fold | None) -> np.ndarray:
    """From votes on each point to their excess near each. Votes from all around sum to zero."""
    points = lattice().points
    even = np.float32(1 / (2 * _SHARPNESS))
    if fold:
        even = closeness(fold.apply(sphere_points(len(points)).astype(np.float32)) @ points.T).mean(axis=0)
    return closeness(points @ points.T) - even
