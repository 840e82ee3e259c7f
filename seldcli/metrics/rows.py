"""Labels as plain columns, and the few operations on them that all of scoring shares."""

import numpy as np

from seldcli.events import Events
from seldcli.geometry import GRID_2019, Fold, nearest_2019_cell, to_angles, to_vectors

# One value for each source and frame: frame, label, track, azimuth, elevation; perhaps distance and onscreen.
# Angles stay in degrees as they were written, on which the official figures depend.
Rows = dict[str, np.ndarray]

_NOISE_DECIMALS = 9  # of degrees; what a turn into vectors and back adds lies beyond them


def rows_of(events: Events) -> Rows:
    azimuth, elevation = to_angles(np.nan_to_num(events.direction.astype(float)))
    rows = {"frame": events.frame, "label": events.label, "track": events.track}
    rows |= {"azimuth": azimuth, "elevation": elevation}
    if events.distance is not None:
        rows["distance"] = events.distance.astype(float)
    if events.onscreen is not None:
        rows["onscreen"] = events.onscreen
    return rows


def take(rows: Rows, index: np.ndarray) -> Rows:
    return {name: column[index] for name, column in rows.items()}


def folded(rows: Rows, fold: Fold) -> Rows:
    """With the directions that an array with this fold would report."""
    azimuth, elevation = to_angles(fold.apply(to_vectors(rows["azimuth"], rows["elevation"])))
    return {**rows, "azimuth": azimuth.round(_NOISE_DECIMALS), "elevation": elevation.round(_NOISE_DECIMALS)}


def wrapped(rows: Rows) -> Rows:
    """With azimuths from -180 up to, but not including, 180, as the grid of 2019 has them."""
    return {**rows, "azimuth": (rows["azimuth"].round(3) + 180) % 360 - 180}


def is_on_grid(rows: Rows) -> bool:
    return not any((rows[angle].round(3) % GRID_2019).any() for angle in ("azimuth", "elevation"))


def on_nearest_cell(rows: Rows) -> Rows:
    azimuth, elevation = nearest_2019_cell(rows["azimuth"], rows["elevation"])
    return {**rows, "azimuth": azimuth, "elevation": elevation}


def group(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys and each one's index among them: `np.unique`, but quick on nearly sorted keys."""
    order = np.argsort(keys, kind="stable")
    ordered = keys[order]
    is_new = np.ones(len(keys), bool)
    is_new[1:] = ordered[1:] != ordered[:-1]
    index = np.empty(len(keys), int)
    index[order] = is_new.cumsum() - 1
    return ordered[is_new], index
