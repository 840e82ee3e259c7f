"""Directions as weighted sums of the recording's own intensity vectors, so they turn exactly as it does."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from seldcli.model import NetworkSpec
from seldcli.nn.networks.bearing.maps import MAPS, Cells
from seldcli.nn.networks.bearing.pooling import follow, smooth

_KEY_SIZE = 8
_GROUP = 4  # bands that the encoder's second block sees as one
_FIRST_TRUST = {"rise": 0.6, "velocity": 0.4, "focus": 1.5}  # direct sound is loud and comes from one place
_LEVELLING = 0.3  # the power of its strength that a group is divided by, so that weak ones count too
_UNCLAIMED = 0.3  # what stands against a vote that no other class agrees with
_ROUNDS = 3  # of settling on a cluster; one is enough to train with
_QUIET_START = 0.3  # scales new weights, so that at first all votes count about as the priors say
# Bounds on logarithms, which keep what is multiplied and summed after `exp` finite in float32.
_MOST_TRUST, _MOST_CLAIM, _MOST_SETTING = 12, 18, 3.5


def _unit(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """The unit vectors and the lengths. Unlike `normalize`, it has a gradient at zero."""
    length = (vectors.square().sum(-1, keepdim=True) + 1e-20).sqrt()
    return vectors / length, length


def _agreement(directions: Tensor, votes: Tensor, sharpness: Tensor) -> Tensor:
    """How near each vote is to each direction, from 0 to 1."""
    return ((sharpness * directions) @ votes.mT - sharpness).exp()


class _Positive(nn.Module):
    """A learned number above zero."""

    def __init__(self, start: float) -> None:
        super().__init__()
        self.logarithm = nn.Parameter(torch.tensor(math.log(start)))

    def forward(self) -> Tensor:
        return self.logarithm.clamp(max=_MOST_SETTING).exp()


class Votes(nn.Module):
    """A vector for each feature frame and group of bands, from the cells that seem to be direct sound."""

    def __init__(self, spec: NetworkSpec, channels: int) -> None:
        super().__init__()
        self.per_label = spec.features.per_label
        self.from_patch = nn.Linear(channels, 2 * self.per_label)
        self.from_patch.weight.data *= _QUIET_START
        self.from_maps = nn.Parameter(torch.tensor([_FIRST_TRUST.get(name, 0.0) for name in MAPS]))
        self.from_band = nn.Parameter(torch.zeros(spec.features.bins))

    def forward(self, cells: Cells, patches: Tensor) -> Tensor:
        """(batch, frames, per_label, groups, 3). The encoder's first block gives `patches` of two bands."""
        by_patch = self.from_patch(patches).unflatten(-1, (self.per_label, 2))
        by_cell = by_patch.transpose(2, 3).flatten(3).flatten(1, 2)  # (batch, feature frames, bands)
        # As a column, since onnxruntime takes longer over a product with a vector than over all the rest.
        by_maps = cells.maps.permute(0, 2, 3, 1) @ self.from_maps[:, None]
        trust = by_cell + by_maps.squeeze(3) + self.from_band
        weighted = cells.intensity * trust.clamp(max=_MOST_TRUST).exp()[:, None]
        # A matrix product is faster than a sum over so short an axis.
        grouping = torch.eye(trust.shape[2] // _GROUP, device=trust.device).repeat_interleave(_GROUP, 0)
        return (weighted @ grouping).unflatten(2, (-1, self.per_label)).permute(0, 2, 3, 4, 1)


class Directions(nn.Module):
    """Each class weighs the votes, and each of its tracks settles on a cluster of them."""

    def __init__(self, spec: NetworkSpec, tracks: int, channels: list[int], size: int) -> None:
        super().__init__()
        self.votes = Votes(spec, channels[0])
        self.key = nn.Linear(channels[1], _KEY_SIZE)
        self.query = nn.Linear(size, spec.classes * _KEY_SIZE)
        self.query.weight.data *= _QUIET_START
        self.group_key = nn.Parameter(_QUIET_START * torch.randn(spec.features.bins // _GROUP, _KEY_SIZE))
        self.group_distance = nn.Linear(channels[1], 1) if spec.distance else None
        self.class_distance = nn.Linear(size, spec.classes) if spec.distance else None
        self.guess_decay = _Positive(0.6)  # a guess forgets a frame's votes by half in 0.1 s
        self.path_decay = _Positive(0.18)  # and a path in 0.4 s
        self.stiffness = _Positive(4)
        self.vote_sharpness = _Positive(7)  # agreement halves at 26 degrees
        self.path_sharpness = _Positive(13)  # at 19 degrees
        self.repulsion = _Positive(3) if tracks > 1 else None  # at 40 degrees

    def _weighted_votes(
        self, cells: Cells, encoded: list[Tensor], context: Tensor, presence: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Unit vectors (batch, frames, votes, 3), and their weights (batch, frames, classes, votes)."""
        fine = self.votes(cells, encoded[0])
        coarse_votes, coarse_strength = _unit(fine.sum(2, keepdim=True))
        # A vote for each label frame teaches as much as one for each feature frame, and faster.
        votes, strength = (coarse_votes, coarse_strength) if self.training else _unit(fine)
        queries = self.query(context).unflatten(-1, (-1, _KEY_SIZE))
        keys = self.key(encoded[1]) + self.group_key
        claims = queries @ keys.mT / _KEY_SIZE**0.5  # (batch, frames, classes, groups), as logarithms
        claims = claims + functional.logsigmoid(presence)[..., None]
        claims = claims - _LEVELLING * coarse_strength[..., 0].log()
        weights = claims.clamp(-_MOST_CLAIM, _MOST_CLAIM).exp()[:, :, :, None] * strength[:, :, None, ..., 0]
        return votes.flatten(2, 3), weights.flatten(3)

    def _settle(self, votes: Tensor, weights: Tensor, chance: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Mean shift, in which a vote counts less the better another sounding class explains it.

        Gives each class's direction, the weights of its cluster, and the cluster's sum in the frame alone.
        """
        guess = _unit(smooth(weights @ votes, self.guess_decay()))[0]
        for _ in range(1 if self.training else _ROUNDS):
            agreement = _agreement(guess, votes, self.vote_sharpness())
            explained = agreement.detach() * chance[..., None]
            against = explained.sum(2, keepdim=True) + _UNCLAIMED - explained
            share = weights * agreement / against
            total = share @ votes
            guess = _unit(smooth(total, self.guess_decay()))[0]
        return guess, share, total

    def forward(
        self, cells: Cells, encoded: list[Tensor], context: Tensor, presence: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        """Directions and log distances. `presence` is each class's logit, (batch, frames, classes)."""
        votes, weights = self._weighted_votes(cells, encoded, context, presence)
        clusters = [self._settle(votes, weights, presence.sigmoid())]
        if self.repulsion:  # the second track takes what the first leaves
            first_guess, _, _ = clusters[0]
            left = (1 - _agreement(first_guess, votes, self.repulsion())).square()
            clusters.append(self._settle(votes, weights * left, presence.sigmoid()))
        guesses, shares, totals = zip(*clusters, strict=True)
        seen, weight = _unit(torch.stack(totals, 2))
        if self.group_distance and self.class_distance:
            by_group = self.group_distance(encoded[1]).mT[:, :, None]
            share = torch.stack([each.unflatten(3, (-1, by_group.shape[-1])).sum(3) for each in shares], 2)
            distance = (share * by_group).sum(-1) / (share.sum(-1) + 1e-12)
            seen = torch.cat([seen, (distance + self.class_distance(context)[:, :, None])[..., None]], -1)
        settings = self.path_sharpness(), self.path_decay(), self.stiffness()
        path = follow(torch.stack(guesses, 2), seen, weight, *settings)
        return _unit(path[..., :3])[0], path[..., 3] if self.group_distance else None
