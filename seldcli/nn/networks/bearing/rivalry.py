"""Classes that are heard from one direction are mostly one sound, so they compete for it."""

import torch
from torch import Tensor
from torch.nn import functional

_RIVALS = 6  # the likeliest tracks of a frame, among which each finds its rivals
_SHARPNESS = 30.0  # rivalry halves at 12 degrees apart
_REACH = 12  # label frames each side, over which a class builds its case
_DECISIVENESS = 4  # the power of the cases by which rivals share a sound
_DOUBT = 0.1  # bounds how far a contest moves a logit, so that two certain classes may share a direction


def _cases(chance: Tensor) -> Tensor:
    """Each track's claim on a sound: a power of its mean chance under a triangular window in time."""
    mean = chance.mT
    for _ in range(2):
        mean = functional.avg_pool1d(mean, _REACH + 1, 1, _REACH // 2)
    return mean.mT**_DECISIVENESS


def _contested(chance: Tensor, directions: Tensor, classes: int) -> Tensor:
    """The chance that anything sounds from a track's direction, times that track's share of it.

    `chance` is (batch, frames, tracks * classes), and `directions` has x, y and z as well.
    """
    case = _cases(chance)
    rivals = (chance + case).topk(min(_RIVALS, chance.shape[2])).indices  # (batch, frames, rivals)
    cosines = directions @ directions.take_along_dim(rivals[..., None], 2).mT
    own_class = torch.arange(chance.shape[2], device=chance.device)[:, None] % classes
    of_own_class = own_class == rivals[:, :, None] % classes
    rivalry = (_SHARPNESS * (cosines - 1)).exp().masked_fill(of_own_class, 0)

    def summed_over_rivals(values: Tensor) -> Tensor:
        return (rivalry * values.gather(2, rivals)[:, :, None]).sum(3)

    anything = (chance + summed_over_rivals(chance)).clamp(max=1)
    return anything * (case + 1e-12) / (case + summed_over_rivals(case) + 1e-12)


def contest(logits: Tensor, directions: Tensor) -> Tensor:
    """The logits, (batch, frames, tracks, classes), after the contest."""
    chance = logits.sigmoid()
    outcome = _contested(chance.flatten(2), directions.flatten(2, 3), logits.shape[3]).view_as(chance)
    return logits + outcome.logit(_DOUBT) - chance.logit(_DOUBT)
