"""Arithmetic on frame numbers."""

import numpy as np

from seldcli.spec.common import MAX_CLASSES
from seldcli.spec.labels import RATE_2019

ROUNDING = 1e-6  # allowed at a limit, so that 0.3 s times 10 counts as 3 whichever way the product rounds


def ragged_range(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of the given lengths laid end to end, each element's run and its place in that run."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    run_starts = np.cumsum(lengths) - lengths
    return run, np.arange(len(run)) - run_starts[run]


def frames_of(start: np.ndarray, end: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """The first and last frame of events in seconds: all they touch, or at 20 ms the 2019 scorer's."""
    if rate == RATE_2019:
        return np.floor(start * rate).astype(int), np.ceil(end * rate).astype(int)
    first = np.floor(start * rate + ROUNDING).astype(int)
    last = np.ceil(end * rate - ROUNDING).astype(int) - 1
    return first, np.maximum(first, last)


def resample(frame: np.ndarray, label: np.ndarray, old: int, new: int) -> tuple[np.ndarray, np.ndarray]:
    """Which rows make up the labels at another frame rate, and their new frames.

    A new frame takes the rows at its middle. An event too short to reach any middle is kept all the same.
    """
    frame = frame.astype(np.int64)
    first = _first_middle_from(frame, old, new)
    copies = _first_middle_from(frame + 1, old, new) - first
    if new < old:
        first = frame * new // old
        cell = first * MAX_CLASSES + label  # one number for each new frame and class
        near_a_kept_row = np.add.outer(cell[copies > 0], [-MAX_CLASSES, 0, MAX_CLASSES])
        lost = np.flatnonzero(~np.isin(cell, near_a_kept_row))
        _, first_in_cell, which_cell = np.unique(cell[lost], return_index=True, return_inverse=True)
        standing_in = frame[lost[first_in_cell]]  # the old frame whose rows each such cell takes
        copies[lost[frame[lost] == standing_in[which_cell]]] = 1
    rows, step = ragged_range(copies)
    new_frame = first[rows] + step
    order = np.argsort(new_frame, kind="stable")
    return rows[order], new_frame[order]


def _first_middle_from(frame: np.ndarray, old: int, new: int) -> np.ndarray:
    """The first new frame whose middle is not before an old frame's start, in exact integers."""
    return -((old - 2 * new * frame) // (2 * old))
