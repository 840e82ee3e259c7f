"""The floor under the level maps, `spec.floor_db` below a peak.

The official baselines take the whole recording's peak, so one knock wipes out every quiet sound in it.
Feature files hold that floor, for other programs. Networks are given one below the peak nearby.
"""

from collections.abc import Iterable

import numpy as np

from seldcli.microphones import STEREO
from seldcli.presets import FeatureSpec

# Label frames on each side that count as nearby. `bearing` compares a sound with this much background.
REACH = 10
_SAMPLED_FRAMES = 500  # enough for a share, however long the file


def floored(features: np.ndarray, spec: FeatureSpec) -> np.ndarray:
    """Unfloored (maps, frames, bins) features as a network takes them. The argument is left unchanged."""
    if spec.floor_db is None:
        return features
    result = features
    for maps in _maps_by_peak(spec):
        levels = features[maps]
        if levels.min() >= levels.max() - spec.floor_db:
            continue  # the usual case, which needs no copy
        if result is features:
            result = features.copy()
        peak_nearby = _running_maximum(levels.max(axis=(0, 2)), REACH * spec.per_label)
        np.maximum(levels, peak_nearby[:, None] - spec.floor_db, out=result[maps])
    return result


def official_floors(blocks: Iterable[np.ndarray], spec: FeatureSpec) -> np.ndarray:
    """Each map's floor in dB, from all the blocks of a recording; minus infinity where it has none."""
    floors = np.full(spec.maps, -np.inf, np.float32)
    if spec.floor_db is None:
        return floors
    for block in blocks:
        for maps in _maps_by_peak(spec):
            floors[maps] = np.maximum(floors[maps], block[maps].max() - spec.floor_db)
    return floors


def share_at_floor(features: np.ndarray, spec: FeatureSpec) -> float:
    """The share of the first level map that lies on its lowest value, in the frames that are not silent."""
    step = -(-features.shape[1] // _SAMPLED_FRAMES)
    levels = features[spec.level_maps[0], ::step]
    at_floor = levels == levels.min()
    sounding = at_floor[~at_floor.all(axis=1)]
    return float(sounding.mean()) if len(sounding) else 0.0


def _maps_by_peak(spec: FeatureSpec) -> list[slice]:
    """The level maps that share a peak: both of stereo, else each on its own."""
    if spec.arrays == (STEREO,):
        return [spec.groups[0].levels]
    return [slice(row, row + 1) for row in spec.level_maps]


def _running_maximum(series: np.ndarray, reach: int) -> np.ndarray:
    """The greatest of each value and `reach` more on each side."""
    width = 2 * reach + 1
    maxima = np.pad(series, reach, "edge")
    covered = 1
    while covered < width:  # each pass doubles the stretch that a value covers
        step = min(covered, width - covered)
        maxima = np.maximum(maxima[:-step], maxima[step:])
        covered += step
    return maxima
