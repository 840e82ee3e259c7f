"""Directions as weighted sums of the recording's own intensity vectors, so they turn exactly as it does."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from seldcli.model import NetworkSpec
from seldcli.nn.networks.bearing.maps import MAPS, Cells
from seldcli.nn.networks.bearing.pooling import follow, smooth

_KEY_SIZE = 8
_FIRST_TRUST = {"rise": 0.6, "velocity": 0.4, "focus": 1.5}  # direct sound is loud and comes from one place


def _unit(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """With the lengths. Unlike `normalize`, it has a gradient at zero."""
    length = (vectors.square().sum(-1, keepdim=True) + 1e-20).sqrt()
    return vectors / length, length


class _Positive(nn.Module):
    """A learned number above zero."""

    def __init__(self, start: float) -> None:
        super().__init__()
        self.logarithm = nn.Parameter(torch.tensor(math.log(start)))

    def forward(self) -> Tensor:
        return self.logarithm.clamp(max=3.5).exp()


class Votes(nn.Module):
    """One vector for each label frame and group of bands, from the cells that seem to be direct sound."""

    def __init__(self, spec: NetworkSpec, channels: int) -> None:
        super().__init__()
        self.per_label = spec.features.per_label
        self.from_patch = nn.Linear(channels, 2 * self.per_label)
        self.from_patch.weight.data *= 0.3
        self.from_maps = nn.Parameter(torch.tensor([_FIRST_TRUST.get(name, 0.0) for name in MAPS]))
        self.from_band = nn.Parameter(torch.zeros(spec.features.bins))

    def forward(self, cells: Cells, patches: Tensor, groups: int) -> Tensor:
        """(batch, frames, groups, 3), from the encoder's first block, whose `patches` are two bands wide."""
        trust = self.from_patch(patches).unflatten(-1, (self.per_label, 2)).transpose(2, 3).flatten(3)
        trust = trust.flatten(1, 2) + cells.maps.permute(0, 2, 3, 1) @ self.from_maps + self.from_band
        weighted = cells.intensity * trust.clamp(max=12).exp()[:, None]
        per_frame = weighted.unflatten(2, (-1, self.per_label)).sum(3)
        return per_frame.unflatten(3, (groups, -1)).sum(4).permute(0, 2, 3, 1)


class Directions(nn.Module):
    """Each class weighs the votes, and each of its tracks settles on a cluster of them."""

    def __init__(self, spec: NetworkSpec, tracks: int, channels: list[int], size: int) -> None:
        super().__init__()
        self.tracks, self.groups = tracks, spec.features.bins // 4
        self.votes = Votes(spec, channels[0])
        self.key, self.query = nn.Linear(channels[1], _KEY_SIZE), nn.Linear(size, spec.classes * _KEY_SIZE)
        self.query.weight.data *= 0.3
        self.group_key = nn.Parameter(0.3 * torch.randn(self.groups, _KEY_SIZE))
        self.group_distance = nn.Linear(channels[1], 1) if spec.distance else None
        self.class_distance = nn.Linear(size, spec.classes) if spec.distance else None
        self.guess_decay, self.path_decay, self.stiffness = _Positive(0.24), _Positive(0.3), _Positive(5)
        self.vote_sharpness, self.path_sharpness = _Positive(6), _Positive(6)
        self.repulsion = _Positive(3)

    def _guess(self, weights: Tensor, votes: Tensor) -> Tensor:
        return _unit(smooth(weights @ votes, self.guess_decay()))[0]

    def forward(
        self, cells: Cells, encoded: list[Tensor], context: Tensor, presence: Tensor
    ) -> tuple[Tensor, Tensor | None]:
        """Directions and log distances. `presence` is each class's logit, (batch, frames, classes)."""
        votes, strength = _unit(self.votes(cells, encoded[0], self.groups))
        queries = self.query(context).unflatten(-1, (-1, _KEY_SIZE))
        claims = queries @ (self.key(encoded[1]) + self.group_key).mT / _KEY_SIZE**0.5
        claims = claims + 0.7 * strength.log().mT + functional.logsigmoid(presence)[..., None]
        weights = claims.clamp(-18, 18).exp()  # (batch, frames, classes, groups)

        guesses, shares = [], []
        for track in range(self.tracks):
            guess = self._guess(weights, votes)
            shares.append(weights * (self.vote_sharpness() * (guess @ votes.mT - 1)).exp())
            guesses.append(self._guess(shares[-1], votes))
            if track + 1 < self.tracks:  # the next takes what this one leaves
                weights = weights * (1 - (self.repulsion() * (guesses[-1] @ votes.mT - 1)).exp()).square()
        share = torch.stack(shares, 2)
        seen, weight = _unit((share.flatten(2, 3) @ votes).unflatten(2, (self.tracks, -1)))
        if self.group_distance and self.class_distance:
            by_group = (share * self.group_distance(encoded[1]).mT[:, :, None]).sum(-1) / (
                share.sum(-1) + 1e-12
            )
            seen = torch.cat([seen, (by_group + self.class_distance(context)[:, :, None])[..., None]], -1)
        settings = self.path_sharpness(), self.path_decay(), self.stiffness()
        path = follow(torch.stack(guesses, 2), seen, weight, *settings)
        return _unit(path[..., :3])[0], path[..., 3] if self.group_distance else None
