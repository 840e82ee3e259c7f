"""The directions that a search tries, and the step from the best of them to the peak between them.

A flat array measures only a wave's slowness along its plane, and a line along its axis. Errors are even in
that slowness, and near the plane a small one is many degrees, or leaves no real direction at all. So such an
array searches, and averages, on a chart: a half sphere whose angles are in proportion to slowness, with room
for waves slower than sound. For other arrays the chart is the sphere of directions itself.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from seldcli.geometry import Fold, sphere_points, unit

_POINTS = 240  # 13 degrees apart on a sphere, and 9 on half of one
_NEIGHBOURS = 8  # with the point itself; a quadratic surface has six unknowns
_LONGEST_STEP = 0.8  # of the points' spacing
_CHART_SCALE = 1.2  # radians for the slowness of sound, which leaves 30% of room beyond it
_NEAR_ZENITH = (0.01, 0.02, 1)  # no point lies exactly along it, so each has a tangent across it


@dataclass(frozen=True, eq=False)
class SearchGrid:
    points: np.ndarray  # (points, 3)
    neighbours: np.ndarray  # (points, _NEIGHBOURS) indices, the point's own first
    tangents: np.ndarray  # (points, 2, 3), as long as the spacing
    derivatives: np.ndarray  # (points, 5, _NEIGHBOURS): from responses to two slopes and three curvatures
    fold: Fold | None

    def peaks(self, best: np.ndarray, responses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Direction and height of the peaks near the `best` points, from their `neighbours`' responses."""
        if self.fold and self.fold.kind == "line":  # its points are under a degree apart
            return self.points[best], responses[..., 0]
        u, v, uu, uv, vv = np.einsum("...dn,...n->d...", self.derivatives[best], responses)
        determinant = uu * vv - uv * uv
        is_peak = (uu < 0) & (determinant > 1e-20)
        inverse = is_peak / np.where(is_peak, determinant, 1)
        step_u = ((uv * v - vv * u) * inverse).clip(-_LONGEST_STEP, _LONGEST_STEP)
        step_v = ((uv * u - uu * v) * inverse).clip(-_LONGEST_STEP, _LONGEST_STEP)
        tangents = self.tangents[best]
        step = step_u[..., None] * tangents[..., 0, :] + step_v[..., None] * tangents[..., 1, :]
        directions = unit(self.points[best] + step)
        rise = np.maximum(u * step_u + v * step_v, 0) / 2
        return self.fold.apply(directions) if self.fold else directions, responses[..., 0] + rise


def slowness(charted: np.ndarray, fold: Fold | None) -> np.ndarray:
    """For points of the chart, vectors towards the source: of length one, or more for slower waves."""
    if fold is None:
        return charted
    axis = np.array(fold.axis, charted.dtype)
    along = (charted @ axis)[..., None].clip(-1, 1)
    if fold.kind == "line":
        measured = np.arcsin(along) / _CHART_SCALE
        towards, unmeasured = axis, fold.side.astype(charted.dtype)
    else:
        measured = np.arccos(np.abs(along)) / _CHART_SCALE
        towards, unmeasured = unit(charted - along * axis), axis
    return measured * towards + np.sqrt(np.maximum(1 - measured**2, 0)) * unmeasured


def uncharted(charted: np.ndarray, fold: Fold | None) -> np.ndarray:
    """The directions that points of the chart stand for."""
    return unit(slowness(charted, fold)) if fold else charted


@cache
def search_grid(fold: Fold | None, fineness: int = 1) -> SearchGrid:
    """Over the chart of an array with this fold. `fineness` divides the spacing."""
    points, images = _points(fold, _POINTS * fineness**2)
    spacing = np.sqrt(4 * np.pi / len(images))
    nearest = np.argsort(-points @ images.T, axis=1, kind="stable")[:, :_NEIGHBOURS]
    across = unit(np.cross(points, _NEAR_ZENITH))
    tangents = np.stack([across, np.cross(points, across)], axis=1)
    u, v = np.einsum("ptx,pnx->tpn", tangents, images[nearest]) / spacing
    quadratic = np.stack([np.ones_like(u), u, v, u * u / 2, u * v, v * v / 2], axis=-1)
    derivatives = np.linalg.pinv(quadratic)[:, 1:]
    return SearchGrid(
        points.astype(np.float32),
        nearest % len(points),
        (spacing * tangents).astype(np.float32),
        derivatives.astype(np.float32),
        fold,
    )


def _points(fold: Fold | None, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The points; and those again, followed by any mirror images, which respond as they do."""
    if fold is None:
        points = sphere_points(count)
        return points, points
    axis = np.array(fold.axis)
    if fold.kind == "line":
        angles = np.linspace(0, np.pi, count)[:, None]
        points = np.cos(angles) * axis + np.sin(angles) * fold.side
        return points, points
    upper = sphere_points(2 * count)[count:]
    frame = np.stack([fold.side, np.cross(axis, fold.side), axis])
    return upper @ frame, np.concatenate([upper, upper * [1, 1, -1]]) @ frame
