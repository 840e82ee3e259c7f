"""From outputs to events."""

import numpy as np
from numpy.typing import ArrayLike

from seldcli.events import Events
from seldcli.geometry import Fold, unit
from seldcli.outputs import Outputs

_MERGE_COSINE = np.cos(np.radians(15))


def merge_tracks(outputs: Outputs, thresholds: ArrayLike) -> Outputs:
    """Active tracks of a class under 15 degrees apart become one, as in the official baselines."""
    active = outputs.activity > np.asarray(thresholds)
    frames, classes = np.nonzero(active.sum(axis=1) > 1)
    if not len(frames):
        return outputs
    cells = frames, slice(None), classes
    merged = outputs[np.arange(len(outputs))]  # a copy
    crowded, active = outputs[cells], active[cells]
    itself = np.eye(active.shape[1], dtype=bool)
    near = (crowded.vectors @ crowded.vectors.mT > _MERGE_COSINE) & active[:, None] & active[
        :, :, None
    ] | itself
    group = near @ near  # two tracks that are both near the third belong together
    first = group.argmax(axis=2) == np.arange(active.shape[1])
    weights = group * crowded.activity[:, None]
    merged.activity[cells] = weights.max(axis=2) * first
    merged.vectors[cells] = unit(weights @ crowded.vectors)
    if merged.distance is not None and crowded.distance is not None:
        merged.distance[cells] = (group * crowded.distance[:, None]).sum(axis=2) / group.sum(axis=2)
    return merged


def decode(
    outputs: Outputs,
    thresholds: ArrayLike,
    first_frame: int = 0,
    names: tuple[str, ...] | None = None,
    fold: Fold | None = None,
) -> Events:
    """A row for every track whose activity passes its class's threshold."""
    outputs = merge_tracks(outputs, thresholds)
    frame, label, track = np.nonzero((outputs.activity > np.asarray(thresholds)).swapaxes(1, 2))
    rows = outputs[frame, track, label]
    distance = None if rows.distance is None else rows.distance.astype(float).clip(0.01)
    direction = unit(
        rows.vectors.astype(float) + np.array([1e-12, 0, 0])
    )  # a vector of zero reads as the front
    return Events(frame + first_frame, label, track, direction, distance, names=names, fold=fold)
