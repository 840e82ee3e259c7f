"""Matching the rows of a batch, cell by cell."""

from dataclasses import dataclass

import numpy as np

from seldcli.errors import SeldError
from seldcli.metrics.batches import FILE_SPAN
from seldcli.metrics.matching import Angle, match
from seldcli.metrics.rows import Rows, group
from seldcli.spec.labels import MAX_SOURCES


class TooCrowded(SeldError):
    def __init__(self, file: int, frame: int, side: int) -> None:
        super().__init__(f"frame {frame} has more than {MAX_SOURCES} sources to match, which is the limit")
        self.file, self.side = file, side  # side 0 is the reference


@dataclass(frozen=True)
class Cells:
    """The rows of both sides, grouped by a key that each is sorted by."""

    key: np.ndarray
    sizes: np.ndarray  # (2, cells): the rows of the reference and of the prediction

    @classmethod
    def of(cls, reference: np.ndarray, prediction: np.ndarray) -> "Cells":
        key, cell = group(np.concatenate([reference, prediction]))
        sides = np.split(cell, [len(reference)])
        return cls(key, np.stack([np.bincount(side, minlength=len(key)) for side in sides]))


def matched_pairs(reference: Rows, prediction: Rows, cells: Cells, keys_per_frame: int, angle: Angle) -> Rows:
    """For each pair: its cell, the rows on both sides, the reference's place in its cell, and the angle."""
    crowded = (cells.sizes > MAX_SOURCES) & (cells.sizes[::-1] > 0)
    if crowded.any():
        side, cell = np.argwhere(crowded)[0]
        file, frame = divmod(cells.key[cell] // keys_per_frame, FILE_SPAN)
        raise TooCrowded(file, frame, side)
    starts = cells.sizes.cumsum(axis=1) - cells.sizes

    def cost(cell: np.ndarray, place: np.ndarray, other: np.ndarray) -> np.ndarray:
        ours, theirs = starts[0, cell] + place, starts[1, cell] + other
        true = reference["azimuth"][ours], reference["elevation"][ours]
        guessed = prediction["azimuth"][theirs], prediction["elevation"][theirs]
        return angle(*true, *guessed)

    none = np.zeros(0, int)
    batches = [(none, none, none, none), *match(cells.sizes[0], cells.sizes[1], cost)]
    cell, place, other, angles = map(np.concatenate, zip(*batches, strict=True))
    rows = {"reference": starts[0, cell] + place, "prediction": starts[1, cell] + other}
    return {"cell": cell, "place": place, "angle": angles, **rows}


def distance_errors(reference: Rows, prediction: Rows, pairs: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's error in metres, and as a share of the true distance."""
    truth = reference["distance"][pairs["reference"]]
    error = np.abs(truth - prediction["distance"][pairs["prediction"]])
    return error, error / (truth + np.finfo(float).eps)
