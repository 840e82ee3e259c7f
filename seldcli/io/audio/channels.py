"""What each format's channels hold, and the matrices between the ambisonic ones."""

import numpy as np

from seldcli.geometry import XYZ
from seldcli.microphones import CAPSULES

NAMES = {
    "foa": ("W", "Y", "Z", "X"),
    "n3d": ("W", "Y", "Z", "X"),
    "fuma": ("W", "X", "Y", "Z"),
    "aformat": ("FLU", "FRD", "BLD", "BRU"),
    "mic": ("FLU", "FRD", "BLD", "BRU"),
    "stereo": ("L", "R"),
}


def _cardioids() -> np.ndarray:
    gains = np.full((4, 4), 0.5)
    gains[:, XYZ] *= np.sign(CAPSULES) / np.sqrt(3)
    return gains


# Each gives a format's channels from ACN/SN3D.
FROM_FOA = {
    "foa": np.eye(4),
    "n3d": np.diag(np.sqrt([1, 3, 3, 3])),
    "fuma": np.diag(np.sqrt([0.5, 1, 1, 1])) @ np.eye(4)[[0, *XYZ]],
    "aformat": _cardioids(),
    "stereo": np.array([[1.0, 1, 0, 0], [1, -1, 0, 0]]),
}
TO_FOA = {name: np.linalg.inv(matrix) for name, matrix in FROM_FOA.items() if name != "stereo"}


def remix(block: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The channels that a matrix makes of a block shaped (samples, channels)."""
    if np.array_equal(matrix, np.eye(block.shape[1])):
        return block
    return block @ matrix.T.astype(block.dtype, order="C")
