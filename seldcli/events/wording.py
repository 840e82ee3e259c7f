"""Folds in words, for people to read."""

import numpy as np

from seldcli.geometry import Fold, to_angles

_SIDES: dict[tuple[float, ...], str] = {(0, 0, 1): "upper", (1, 0, 0): "front", (0, 1, 0): "left"}
_ENDS: dict[tuple[float, ...], str] = {(0, 0, 1): "up", (1, 0, 0): "to the front", (0, 1, 0): "to the left"}


def fold_in_words(fold: Fold) -> str:
    """What an array with this fold reports, such as "the upper half"."""
    if fold.kind == "stereo":
        return "azimuths in the front half"
    azimuth, elevation = map(float, to_angles(np.array(fold.axis)))
    towards = f"towards azimuth {round(azimuth)}°, elevation {round(elevation)}°"
    if fold.kind == "line":
        return f"the angle from the axis, which points {_ENDS.get(fold.axis, towards)}"
    return f"the {_SIDES[fold.axis]} half" if fold.axis in _SIDES else f"the half {towards}"
