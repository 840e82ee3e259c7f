"""Where a class is heard from."""

from dataclasses import dataclass

import numpy as np

from seldcli.events import Events
from seldcli.events.folds import reported_angles
from seldcli.geometry import Fold, angle_between, unit

SECTOR = 10  # degrees; sectors are centred on its multiples
SECTORS = 360 // SECTOR
_BANDS = 180 // SECTOR + 1  # of elevation

_NEIGHBOURS = 1.6 * SECTOR  # degrees between the centres of cells that touch, at most
_REACH = 2.5 * SECTOR  # degrees around a peak that count towards it: two cells each way
_MOST_DIRECTIONS = 3
# The least share of a main direction. Sound from all round the horizon puts 14% near any one direction, and
# twice that where directions are folded into a half circle.
_LEAST_SHARE = 0.18
_LEAST_SHARE_OF_HALF = 0.33


@dataclass(frozen=True)
class MainDirection:
    azimuth: float  # from a line of microphones, the angle from its axis
    elevation: float | None  # None from stereo or a line
    share: float  # of the time of the class's sources


@dataclass(frozen=True, eq=False)
class DirectionMap:
    """Time by class and direction, in cells of 10 by 10 degrees. Only those that hold any are kept."""

    cell: np.ndarray  # numbers class, sector and band of elevation, in that order
    sums: np.ndarray  # (cells, 4): seconds, and the directions' x, y and z weighted by them

    @classmethod
    def of(cls, events: Events, seconds: np.ndarray | float) -> "DirectionMap":
        """`seconds` is how long each row lasts."""
        azimuth, elevation = events.angles()
        sector = np.rint(azimuth / SECTOR).astype(int) % SECTORS
        band = np.rint((elevation + 90) / SECTOR).astype(int)
        sums = np.column_stack([np.ones(len(events)), events.direction]) * np.reshape(seconds, (-1, 1))
        return cls._merged((events.label * SECTORS + sector) * _BANDS + band, sums)

    @classmethod
    def joined(cls, maps: list["DirectionMap"]) -> "DirectionMap":
        cell = np.concatenate([each.cell for each in maps])
        return cls._merged(cell, np.concatenate([each.sums for each in maps]))

    @classmethod
    def _merged(cls, cell: np.ndarray, sums: np.ndarray) -> "DirectionMap":
        distinct, index = np.unique(cell, return_inverse=True)
        return cls(distinct, np.column_stack([np.bincount(index, column) for column in sums.T]))

    def relabelled(self, new_labels: np.ndarray) -> "DirectionMap":
        """`new_labels` has one for each old index."""
        label, place = np.divmod(self.cell, SECTORS * _BANDS)
        return DirectionMap(new_labels[label] * SECTORS * _BANDS + place, self.sums)

    def of_class(self, label: int) -> "DirectionMap":
        ours = self.cell // (SECTORS * _BANDS) == label
        return DirectionMap(self.cell[ours], self.sums[ours])

    def rose(self) -> np.ndarray:
        """Seconds in each sector, anticlockwise from the front."""
        return np.bincount(self.cell // _BANDS % SECTORS, self.sums[:, 0], SECTORS)

    def main_directions(self, fold: Fold | None) -> list[MainDirection]:
        """The directions near which most of the time lies, the largest first; none if it is spread."""
        is_half_circle = fold is not None and fold.kind != "plane"
        least = _LEAST_SHARE_OF_HALF if is_half_circle else _LEAST_SHARE
        seconds, vectors = self.sums[:, 0], self.sums[:, 1:]
        apart = angle_between(unit(vectors)[:, None], unit(vectors))
        density = np.exp(-0.5 * (apart / SECTOR) ** 2) @ seconds
        # Only peaks count, so that the flank of a wide source is no direction of its own.
        is_peak = density >= np.where(apart < _NEIGHBOURS, density, 0).max(axis=1) * (1 - 1e-9)
        unclaimed = np.ones(len(seconds), bool)
        found = []
        for peak in sorted(np.flatnonzero(is_peak), key=lambda cell: -density[cell]):
            members = unclaimed & (apart[peak] <= _REACH)
            share = float(seconds[members].sum() / seconds.sum())
            if share >= least:
                (azimuth,), (elevation,) = reported_angles(unit(vectors[members].sum(axis=0))[None], fold)
                found.append(
                    MainDirection(float(azimuth), None if is_half_circle else float(elevation), share)
                )
                unclaimed &= ~members
        return sorted(found, key=lambda each: -each.share)[:_MOST_DIRECTIONS]
