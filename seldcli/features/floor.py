"""The floor under the level maps, `spec.floor_db` below a peak.

The official baselines take the whole recording's peak, so one knock wipes out every quiet sound in it.
Feature files hold that floor, for other programs. Networks are given one below the peak nearby.
"""

from collections.abc import Iterable

import numpy as np

from seldcli.microphones import STEREO
from seldcli.presets import FeatureSpec, Group

# Label frames on each side that count as nearby. `bearing` compares a sound with this much background.
REACH = 10
_SAMPLED_FRAMES = 500  # enough for a share, however long the file


def floored(features: np.ndarray, spec: FeatureSpec) -> np.ndarray:
    """Unfloored (maps, frames, bins) features as a network takes them. The argument is left unchanged."""
    if spec.floor_db is None:
        return features
    result = np.empty(features.shape, np.float32)
    for group in spec.groups:
        levels = features[group.levels]
        peaks = _shared(levels.max(axis=2), group)  # (channels, frames)
        peaks_nearby = _running_maximum(peaks, REACH * spec.per_label)
        np.maximum(levels, peaks_nearby[..., None] - spec.floor_db, out=result[group.levels])
        result[group.cues] = features[group.cues]
    return result


def official_floors(blocks: Iterable[np.ndarray], spec: FeatureSpec) -> np.ndarray:
    """Each map's floor in dB, from all the blocks of a recording; minus infinity where it has none."""
    floors = np.full(spec.maps, -np.inf, np.float32)
    if spec.floor_db is None:
        return floors
    for block in blocks:
        for group in spec.groups:
            peaks = _shared(block[group.levels].max(axis=(1, 2)), group)
            floors[group.levels] = np.maximum(floors[group.levels], peaks - spec.floor_db)
    return floors


def share_at_floor(features: np.ndarray, spec: FeatureSpec) -> float:
    """The share of the first level map that lies on its lowest value, in the frames that are not silent."""
    step = -(-features.shape[1] // _SAMPLED_FRAMES)
    levels = features[spec.level_maps[0], ::step]
    at_floor = levels == levels.min()
    sounding = at_floor[~at_floor.all(axis=1)]
    return float(sounding.mean()) if len(sounding) else 0.0


def _shared(peaks: np.ndarray, group: Group) -> np.ndarray:
    """From each channel's peaks, on the first axis, those that count: stereo's channels share the higher."""
    return peaks.max(axis=0, keepdims=True) if group.array == STEREO else peaks


def _running_maximum(series: np.ndarray, reach: int) -> np.ndarray:
    """Along the second axis, the greatest of each value and `reach` more on each side."""
    width = 2 * reach + 1
    maxima = np.full((len(series), series.shape[1] + 2 * reach), -np.inf, np.float32)
    maxima[:, reach:-reach] = series
    covered = 1
    while covered < width:  # each pass doubles the stretch that a value covers
        step = min(covered, width - covered)
        maxima = np.maximum(maxima[:, :-step], maxima[:, step:])
        covered += step
    return maxima
