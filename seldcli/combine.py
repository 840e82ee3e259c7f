"""Several outputs for the same frames as one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike

from seldcli.decode import merge_tracks
from seldcli.geometry import unit
from seldcli.outputs import Outputs

_FAINT = 0.02  # activity below which a track is nobody's duplicate


def logit(probability: ArrayLike) -> np.ndarray:
    clipped = np.clip(np.asarray(probability, np.float32), 1e-6, 1 - 1e-6)
    return np.log(clipped / (1 - clipped))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def calibrated(outputs: Outputs, thresholds: ArrayLike) -> Outputs:
    """Activity with its thresholds moved to one half, so that different heads compare."""
    return replace(outputs, activity=sigmoid(logit(outputs.activity) - logit(thresholds)))


def _padded(outputs: Outputs, tracks: int) -> Outputs:
    have = outputs.activity.shape[1]
    padded = outputs[:, np.arange(tracks) % have]
    padded.activity[:, have:] = 0
    return padded


def _reordered(outputs: Outputs, order: np.ndarray) -> Outputs:
    frames, _, classes = order.shape
    return outputs[np.arange(frames)[:, None, None], order, np.arange(classes)]


def stack(members: Sequence[Outputs]) -> Outputs:
    """The members along a new first axis, with each source on the same track in all of them."""
    frames, tracks = min(map(len, members)), max(each.activity.shape[1] for each in members)
    aligned = [each[:frames] for each in members]
    if tracks > 1:
        orders = np.array(list(permutations(range(tracks))))
        so_far = None
        for number, each in enumerate(aligned):
            each = _padded(merge_tracks(each, _FAINT), tracks)
            # The fourth axis pairs up active tracks even where their directions disagree.
            points = (
                np.pad(each.vectors, [(0, 0)] * 3 + [(0, 1)], constant_values=1) * each.activity[..., None]
            )
            if so_far is not None:
                likeness = np.einsum("ftcx,fscx->fcts", so_far, points)
                order = orders[likeness[:, :, np.arange(tracks), orders].sum(-1).argmax(-1)].swapaxes(1, 2)
                each, points = _reordered(each, order), np.take_along_axis(points, order[..., None], 1)
            aligned[number], so_far = each, points if so_far is None else so_far + points
    # A member without distances has NaN in their place.
    distances = [
        np.full_like(each.activity, np.nan) if each.distance is None else each.distance for each in aligned
    ]
    return Outputs(
        np.stack([each.activity for each in aligned]),
        np.stack([each.vectors for each in aligned]),
        None if all(each.distance is None for each in aligned) else np.stack(distances),
    )


def regressors(vectors: np.ndarray) -> np.ndarray:
    """Stacked vectors as (frames, tracks, members * classes * 3), the input of Mazzon's equation 6."""
    return np.moveaxis(vectors, 0, 2).reshape(*vectors.shape[1:3], -1)


def combine(members: Outputs, fitted: Mapping[str, np.ndarray] = {}) -> Outputs:
    """The ensemble's outputs from stacked ones. What `fitted` lacks is a plain mean."""
    equal = np.full(len(members), 1 / len(members), np.float32)
    if "logit_weights" in fitted:
        activity = sigmoid(np.einsum("mc,mftc->ftc", fitted["logit_weights"], logit(members.activity)))
    else:
        activity = np.tensordot(fitted.get("activity_weights", equal), members.activity, 1)
    # A member's direction counts as far as it hears the source: elsewhere it is untrained.
    trust = fitted.get("direction_weights", equal)[:, None, None, None] * (members.activity + 1e-9)
    if "direction_matrix" in fitted:
        vectors = (regressors(members.vectors) @ fitted["direction_matrix"]).reshape(
            members.vectors.shape[1:]
        )
    else:
        vectors = np.einsum("mftc,mftcx->ftcx", trust, members.vectors)
    distance = None
    if members.distance is not None:
        distance = np.nansum(trust * members.distance, 0) / (trust * ~np.isnan(members.distance)).sum(0)
    return Outputs(activity, unit(vectors), distance)
