"""Classes that are heard from one direction are mostly one sound, so they compete for it."""

import torch
from torch import Tensor
from torch.nn import functional

_RIVALS = 6  # the likeliest tracks of a frame, among which each finds its rivals
_SHARPNESS = 30.0  # rivalry halves at 12 degrees apart
_REACH = 12  # label frames each side, over which a class builds its case
_DECISIVENESS = 4  # the power of the cases by which rivals share a sound
_DOUBT = 0.1  # bounds how far a contest moves a logit, so that two certain classes may share a direction


def _contested(chance: Tensor, directions: Tensor, classes: int) -> Tensor:
    """The chance that anything sounds from a track's direction, times that track's share of it.

    `chance` is (batch, frames, tracks * classes), and `directions` has x, y and z as well.
    """
    case = chance.mT
    for _ in range(2):  # a triangular window
        case = functional.avg_pool1d(case, _REACH + 1, 1, _REACH // 2)
    case = case.mT**_DECISIVENESS
    likeliest = (chance + case).topk(min(_RIVALS, chance.shape[2])).indices
    own_class = torch.arange(chance.shape[2], device=chance.device)[:, None] % classes
    theirs = directions.take_along_dim(likeliest[..., None], 2)
    rivalry = (_SHARPNESS * (directions @ theirs.mT - 1)).exp() * (
        own_class != likeliest[:, :, None] % classes
    )
    rival_chance, rival_case = (
        (rivalry * each.gather(2, likeliest)[:, :, None]).sum(3) for each in (chance, case)
    )
    return (chance + rival_chance).clamp(max=1) * (case + 1e-12) / (case + rival_case + 1e-12)


def contest(logits: Tensor, directions: Tensor) -> Tensor:
    """The logits, (batch, frames, tracks, classes), after the contest."""
    chance = logits.sigmoid()
    outcome = _contested(chance.flatten(2), directions.flatten(2, 3), logits.shape[3]).view_as(chance)
    return logits + outcome.logit(_DOUBT) - chance.logit(_DOUBT)
