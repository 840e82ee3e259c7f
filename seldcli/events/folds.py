"""How the directions from a flat array or a line are reported, and the names that say so."""

import re

import numpy as np

from seldcli.geometry import STEREO_FOLD, Fold, to_angles, to_vectors

_UPPER_HALF = Fold("plane", (0.0, 0.0, 1.0))
_WITH_AXIS = r"(half_towards|from_axis)_az(-?\d+)_el(-?\d+)"
FOLD_NAME = re.compile(f"stereo|upper_half|{_WITH_AXIS}")


def fold_name(fold: Fold) -> str:
    """`stereo`, `upper_half`, or with the axis in degrees: `half_towards_az90_el0`, `from_axis_az0_el0`."""
    if fold == STEREO_FOLD:
        return "stereo"
    if fold == _UPPER_HALF:
        return "upper_half"
    azimuth, elevation = (round(float(angle)) for angle in to_angles(np.array(fold.axis)))
    kind = "from_axis" if fold.kind == "line" else "half_towards"
    return f"{kind}_az{azimuth}_el{elevation}"


def named_fold(name: str) -> Fold:
    """The fold of a name that `FOLD_NAME` matches."""
    parts = re.fullmatch(_WITH_AXIS, name)
    if not parts:
        return {"stereo": STEREO_FOLD, "upper_half": _UPPER_HALF}[name]
    axis = to_vectors(int(parts[2]), int(parts[3]))
    return Fold.about("line" if parts[1] == "from_axis" else "plane", axis)


def reported_angles(direction: np.ndarray, fold: Fold | None) -> tuple[np.ndarray, np.ndarray]:
    """Azimuth and elevation in degrees. For a line they are the angle from its axis, and 0."""
    if fold is None or fold.kind != "line":
        return to_angles(direction)
    axis = np.array(fold.axis)
    across = np.linalg.norm(np.cross(direction, axis), axis=-1)
    return np.degrees(np.arctan2(across, direction @ axis)), np.zeros(len(direction))


def from_axis(degrees: np.ndarray, line: Fold) -> np.ndarray:
    """Unit vectors at these angles from a line's axis, as `Fold.apply` lays them."""
    radians = np.radians(degrees)[:, None]
    return np.cos(radians) * np.array(line.axis) + np.abs(np.sin(radians)) * line.side
