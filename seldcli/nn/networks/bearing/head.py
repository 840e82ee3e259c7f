"""Activity per track, and losses that do not care which source of a class a track takes."""

from itertools import accumulate, permutations

import torch
from torch import Tensor, nn
from torch.nn import functional

from seldcli.nn.batch import Batch
from seldcli.nn.heads import Head, Raw, chord, log_metres
from seldcli.nn.networks.bearing.rivalry import contest
from seldcli.nn.recipe import Recipe

_FIRST_LOGIT = -3.0  # a chance of 5%, since most classes are silent most of the time
_NO_SOURCE_COST = 1e3  # more than any real error, so that no track takes an empty place


class TrackHead(Head):
    """A logit for each track and class. Track k is active where the class has more than k sources."""

    locates: Tensor  # whether directions have been trained, which the first of two stages does not do

    def __init__(self, size: int, tracks: int, classes: int) -> None:
        super().__init__()
        self.tracks = tracks
        self.activity = nn.Linear(size, tracks * classes)
        nn.init.constant_(self.activity.bias, _FIRST_LOGIT)
        self.register_buffer("locates", torch.zeros(1))

    def forward(self, context: Tensor) -> Tensor:
        return self.activity(context).unflatten(-1, (self.tracks, -1))

    def sed_loss(self, raw: Raw, batch: Batch, recipe: Recipe) -> Tensor:
        active = batch.active[:, :, : self.tracks]
        return self.tracks * functional.binary_cross_entropy_with_logits(raw.activity, active)

    def _placement_loss(self, raw: Raw, batch: Batch) -> Tensor:
        """The mean error of the active tracks, when each takes a different source in the cheapest way."""
        # Costs are (batch, frames, tracks, sources, classes).
        costs = chord(raw.direction[:, :, :, None], batch.vectors[:, :, None])
        if raw.distance is not None:
            costs = costs + (raw.distance[:, :, :, None] - log_metres(batch.distance)[:, :, None]).abs()
        costs = costs + _NO_SOURCE_COST * (1 - batch.active[:, :, None])
        active = batch.active[:, :, : self.tracks]
        costs = costs * active[:, :, :, None]

        sources = batch.active.shape[2]
        choices = torch.tensor(list(permutations(range(sources), self.tracks)))  # a source for each track
        by_choice = costs[:, :, list(range(self.tracks)), choices].sum(3)
        return by_choice.amin(2).sum() / active.sum().clamp(min=1)

    def joint_loss(self, raw: Raw, batch: Batch, recipe: Recipe) -> Tensor:
        self.locates.fill_(1)
        placement = self._placement_loss(raw, batch)
        return recipe.sed_weight * self.sed_loss(raw, batch, recipe) + recipe.doa_weight * placement

    def doa_loss(self, raw: Raw, batch: Batch, recipe: Recipe) -> Tensor:
        """Directions are pooled where the class sounds, so the second stage learns activity too."""
        return self.joint_loss(raw, batch, recipe)

    def decode(self, raw: Raw) -> Raw:
        distance = None if raw.distance is None else raw.distance.exp()
        logits = torch.where(self.locates > 0, contest(raw.activity, raw.direction), raw.activity)
        # No track is likelier than the one before it. `cummin` has no kernel for Apple's GPUs in torch 2.6.
        chances = accumulate(logits.sigmoid().unbind(2), torch.minimum)
        return Raw(torch.stack(list(chances), 2), raw.direction, distance)
