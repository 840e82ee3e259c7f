"""From a model's outputs to rows of events."""

import numpy as np
from numpy.typing import ArrayLike

from seldcli.events import Events
from seldcli.geometry import Fold, unit
from seldcli.outputs import Outputs

_MERGE_COSINE = np.cos(np.radians(15))  # the official baselines' angle
_NEAREST = 0.01  # metres; label files take a distance of zero for an unknown one
_HINT_OF_FRONT = np.array([1e-12, 0, 0])  # gives a vector of zero a direction


def merge_tracks(outputs: Outputs, thresholds: ArrayLike) -> Outputs:
    """Active tracks of a class under 15 degrees apart become one, as in the official baselines.

    The lowest of them takes their highest activity and their mean direction, and the others fall silent.
    """
    active = outputs.activity > np.asarray(thresholds)
    frames, classes = np.nonzero(active.sum(axis=1) > 1)
    if not len(frames):
        return outputs
    cells = frames, slice(None), classes  # those with several active tracks
    crowded, active = outputs[cells], active[cells]  # (cells, tracks)
    tracks = active.shape[1]

    close = crowded.vectors @ crowded.vectors.mT > _MERGE_COSINE  # (cells, tracks, tracks)
    both_active = active[:, :, None] & active[:, None, :]
    near = (close & both_active) | np.eye(tracks, dtype=bool)
    together = near @ near  # two tracks that are both near a third belong together
    is_lowest = together.argmax(axis=2) == np.arange(tracks)
    weights = np.where(together, crowded.activity[:, None, :], 0)

    merged = outputs.copy()
    merged.activity[cells] = np.where(is_lowest, weights.max(axis=2), 0)
    merged.vectors[cells] = unit(weights @ crowded.vectors)
    if merged.distance is not None and crowded.distance is not None:
        summed = np.where(together, crowded.distance[:, None, :], 0).sum(axis=2)
        merged.distance[cells] = summed / together.sum(axis=2)
    return merged


def decode(
    outputs: Outputs,
    thresholds: ArrayLike,
    first_frame: int = 0,
    names: tuple[str, ...] | None = None,
    fold: Fold | None = None,
) -> Events:
    """A row for every track whose activity is above its class's threshold, with that as its confidence.

    `outputs` begin at `first_frame` of a recording, whose array has this `fold`.
    """
    outputs = merge_tracks(outputs, thresholds)
    active = outputs.activity > np.asarray(thresholds)
    frame, label, track = np.nonzero(active.swapaxes(1, 2))  # in order of frame, then class
    rows = outputs[frame, track, label]
    events = Events(
        frame + first_frame,
        label,
        track,
        direction=unit(rows.vectors + _HINT_OF_FRONT),
        distance=None if rows.distance is None else rows.distance.astype(float).clip(_NEAREST),
        names=names,
        confidence=rows.activity.astype(float),
        until=first_frame + len(outputs),
    )
    return events.folded(fold)
