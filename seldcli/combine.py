"""Several outputs for the same frames as one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
from numpy.typing import ArrayLike

from seldcli.decode import merge_tracks
from seldcli.geometry import unit
from seldcli.odds import logit, sigmoid
from seldcli.outputs import Outputs

_FAINT = 0.02  # activity below which a track is nobody's duplicate
PLAIN_DIRECTIONS = "plain_directions"  # an ensemble with a tensor of this name averages as the papers do


def calibrated(outputs: Outputs, thresholds: ArrayLike) -> Outputs:
    """Activity with its thresholds moved to one half, so that different heads compare."""
    return replace(outputs, activity=sigmoid(logit(outputs.activity) - logit(thresholds)))


def _padded(outputs: Outputs, tracks: int) -> Outputs:
    """With idle tracks added, up to this many."""
    have = outputs.activity.shape[1]
    padded = outputs[:, np.arange(tracks) % have]
    padded.activity[:, have:] = 0
    return padded


def _reordered(outputs: Outputs, order: np.ndarray) -> Outputs:
    """`order` gives the old track of each (frame, track, class)."""
    frames, _, classes = order.shape
    return outputs[np.arange(frames)[:, None, None], order, np.arange(classes)]


def _points(outputs: Outputs) -> np.ndarray:
    """Tracks as vectors whose dot product says how alike they are, shaped (frames, tracks, classes, 4)."""
    # The fourth axis pairs up active tracks even where their directions disagree.
    ones = np.ones_like(outputs.vectors[..., :1])
    return np.concatenate([outputs.vectors, ones], axis=-1) * outputs.activity[..., None]


def _aligned(members: Sequence[Outputs], tracks: int) -> list[Outputs]:
    """Each member with its tracks in the order that best fits the members before it."""
    orders = np.array(list(permutations(range(tracks))))
    aligned = [_padded(merge_tracks(each, _FAINT), tracks) for each in members]
    so_far = _points(aligned[0])
    for number in range(1, len(aligned)):
        likeness = np.einsum("ftcx,fscx->fcts", so_far, _points(aligned[number]))
        fits = likeness[:, :, np.arange(tracks), orders].sum(-1)  # (frames, classes, orders)
        best = orders[fits.argmax(-1)].swapaxes(1, 2)
        aligned[number] = _reordered(aligned[number], best)
        so_far = so_far + _points(aligned[number])
    return aligned


def stack(members: Sequence[Outputs]) -> Outputs:
    """The members along a new first axis, with each source on the same track in all of them."""
    frames = min(map(len, members))
    tracks = max(each.activity.shape[1] for each in members)
    members = [each[:frames] for each in members]
    if tracks > 1:
        members = _aligned(members, tracks)
    activity = np.stack([each.activity for each in members])
    vectors = np.stack([each.vectors for each in members])
    if all(each.distance is None for each in members):
        return Outputs(activity, vectors)
    unknown = np.full_like(activity[0], np.nan)
    distance = np.stack([unknown if each.distance is None else each.distance for each in members])
    return Outputs(activity, vectors, distance)


def hearing(activity: np.ndarray, plain_directions: bool = False) -> np.ndarray:
    """How far a member's direction counts: as far as it hears the source, since elsewhere it is untrained."""
    return np.ones_like(activity) if plain_directions else activity + 1e-9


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
    shares = fitted.get("direction_weights", equal)[:, None, None, None]
    trust = shares * hearing(members.activity, PLAIN_DIRECTIONS in fitted)
    if "direction_matrix" in fitted:
        regressed = regressors(members.vectors) @ fitted["direction_matrix"]
        vectors = regressed.reshape(members.vectors.shape[1:])
    else:
        vectors = np.einsum("mftc,mftcx->ftcx", trust, members.vectors)
    distance = None
    if members.distance is not None:
        trust_in_known = np.where(np.isnan(members.distance), 0, trust)
        distance = np.nansum(trust * members.distance, 0) / trust_in_known.sum(0)
    return Outputs(activity, unit(vectors), distance)
