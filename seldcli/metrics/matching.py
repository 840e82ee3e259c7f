"""Pairing reference and predicted rows by least total angle, for many frames at once."""

from collections.abc import Callable, Iterator

import numpy as np

from seldcli.geometry import to_vectors
from seldcli.metrics.rules import Rules

Angle = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
_COSTS_AT_ONCE = 1 << 20


def angle_for(rules: Rules) -> Angle:
    """Degrees from (azimuth, elevation) to another. The official formulas differ in how they round."""
    formula = rules.edition.angle_formula
    if rules.stereo:
        return _folded_angle
    if formula == "padded":
        return _padded_angle
    if formula == "cosine" and not rules.corrected:
        return _cosine_angle
    return exact_angle


def fold_azimuth(azimuth: np.ndarray) -> np.ndarray:
    """Like `geometry.fold_to_front`, but exact for whole degrees, between which ties are routine."""
    wrapped = (azimuth + 180) % 360 - 180
    return np.where(np.abs(wrapped) > 90, np.copysign(180, wrapped) - wrapped, wrapped)


def _folded_angle(az1: np.ndarray, _el1: np.ndarray, az2: np.ndarray, _el2: np.ndarray) -> np.ndarray:
    return np.abs(fold_azimuth(az1) - fold_azimuth(az2))


def exact_angle(az1: np.ndarray, el1: np.ndarray, az2: np.ndarray, el2: np.ndarray) -> np.ndarray:
    """Degrees between directions, by a formula that gives equal ones exactly 0."""
    a1, e1, a2, e2 = map(np.radians, (az1, el1, az2, el2))
    haversine = np.sin((e1 - e2) / 2) ** 2 + np.cos(e1) * np.cos(e2) * np.sin((a1 - a2) / 2) ** 2
    return np.degrees(2 * np.arcsin(np.sqrt(haversine.clip(0, 1)))).round(9)


def _cosine_angle(az1: np.ndarray, el1: np.ndarray, az2: np.ndarray, el2: np.ndarray) -> np.ndarray:
    a1, e1, a2, e2 = (degrees * np.pi / 180 for degrees in (az1, el1, az2, el2))
    return _arccos(np.sin(e1) * np.sin(e2) + np.cos(e1) * np.cos(e2) * np.cos(np.abs(a1 - a2)))


def _padded_angle(az1: np.ndarray, el1: np.ndarray, az2: np.ndarray, el2: np.ndarray) -> np.ndarray:
    # The scorer of 2024 adds this to each squared length, which makes a true 20 degrees fail.
    return _arccos((to_vectors(az1, el1) * to_vectors(az2, el2)).sum(axis=-1) / (1 + 1e-10))


def _arccos(cosine: np.ndarray) -> np.ndarray:
    return np.arccos(cosine.clip(-1, 1)) * 180 / np.pi


def match(
    references: np.ndarray,
    predictions: np.ndarray,
    cost: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray],
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
    """Match within cells that hold the given numbers of rows; `cost` takes cells and places in them.

    Yields batches of pairs: the cell, the reference's place, the prediction's place, and the cost.
    """
    # Cells with the same numbers of rows are solved as one stack. A shape is those two numbers in one.
    base = predictions.max(initial=0) + 1
    shapes = np.where(predictions > 0, references * base + predictions, 0)
    for shape in np.flatnonzero(np.bincount(shapes)[base:]) + base:
        rows, columns = divmod(shape, base)
        alike = np.flatnonzero(shapes == shape)
        for cells in np.array_split(alike, 1 + len(alike) * rows * columns // _COSTS_AT_ONCE):
            costs = cost(cells[:, None, None], np.arange(rows)[:, None], np.arange(columns))
            if rows <= columns:
                column = assign(costs).ravel()
                which, row = np.divmod(np.arange(len(column)), rows)
            else:
                row = assign(costs.transpose(0, 2, 1)).ravel()
                which, column = np.divmod(np.arange(len(row)), columns)
            yield cells[which], row, column, costs[which, row, column]


def assign(costs: np.ndarray) -> np.ndarray:
    """For a stack of matrices with no more rows than columns, each row's column at the least total cost.

    This is Crouse's shortest augmenting path method, run on the whole stack in step. It visits columns in
    the order of SciPy's `linear_sum_assignment`, since the official figures depend on how ties fall.
    """
    count, rows, columns = costs.shape
    if rows == 1:
        return costs.argmin(axis=2)
    row_price, column_price = np.zeros((count, rows)), np.zeros((count, columns))
    column_of, row_of = np.full((count, rows), -1), np.full((count, columns), -1)
    for new in range(rows):
        shortest, via = np.full((count, columns), np.inf), np.zeros((count, columns), int)
        unvisited = np.tile(np.arange(columns)[::-1], (count, 1))
        visited = np.zeros((count, columns), bool)
        reach, row, end = np.zeros(count), np.full(count, new), np.zeros(count, int)
        live, left = np.arange(count), columns
        while len(live):  # the matrices whose path from the new row has not yet reached a free column
            at, here, ahead = live[:, None], row[live, None], unvisited[live, :left]
            length = reach[at] + costs[at, here, ahead] - row_price[at, here] - column_price[at, ahead]
            via[at, ahead] = np.where(length < shortest[at, ahead], here, via[at, ahead])
            length = shortest[at, ahead] = np.minimum(length, shortest[at, ahead])
            reach[live] = length.min(axis=1)
            # Of equally near columns, SciPy takes the last free one, else the first.
            tied = length == reach[at]
            free = tied & (row_of[at, ahead] < 0)
            place = np.where(free.any(axis=1), left - 1 - free[:, ::-1].argmax(axis=1), tied.argmax(axis=1))
            end[live] = unvisited[live, place]
            visited[live, end[live]] = True
            left -= 1
            unvisited[live, place] = unvisited[live, left]
            row[live] = row_of[live, end[live]]
            live = live[row[live] >= 0]
        # New prices keep every reduced cost from falling below 0.
        gain = np.where(visited, reach[:, None] - shortest, 0)
        row_price[:, :new] += np.take_along_axis(gain, column_of[:, :new], axis=1)
        row_price[:, new] += reach
        column_price -= gain
        live = np.arange(count)
        while len(live):  # hand each column on the path to the row that reached it
            column = end[live]
            taker = row_of[live, column] = via[live, column]
            end[live], column_of[live, taker] = column_of[live, taker], column
            live = live[taker != new]
    return column_of
