"""Activity per track, and losses that do not care which source of a class a track takes."""

from itertools import permutations

import torch
from torch import Tensor, nn
from torch.nn import functional

from seldcli.nn.batch import Batch
from seldcli.nn.heads import Head, Raw, chord
from seldcli.nn.networks.bearing.rivalry import contest
from seldcli.nn.recipe import Recipe


class Counting(Head):
    """Track k is active where a class has more than k sources."""

    locates: Tensor  # whether directions have been trained, which the first of two stages does not do

    def __init__(self, size: int, tracks: int, classes: int) -> None:
        super().__init__()
        self.tracks, self.activity = tracks, nn.Linear(size, tracks * classes)
        nn.init.constant_(self.activity.bias, -3)
        self.register_buffer("locates", torch.zeros(1))

    def forward(self, context: Tensor) -> Tensor:
        return self.activity(context).unflatten(-1, (self.tracks, -1))

    def sed_loss(self, raw: Raw, batch: Batch) -> Tensor:
        active = batch.active[:, :, : self.tracks]
        return self.tracks * functional.binary_cross_entropy_with_logits(raw.activity, active)

    def _placement_loss(self, raw: Raw, batch: Batch) -> Tensor:
        """Each active track takes a different source, in the cheapest way."""
        costs = chord(raw.direction[:, :, :, None], batch.vectors[:, :, None])
        if raw.distance is not None:
            costs = (
                costs + (raw.distance[:, :, :, None] - batch.distance[:, :, None].clamp(min=0.01).log()).abs()
            )
        active = batch.active[:, :, : self.tracks]
        costs = (costs + 1e3 * (1 - batch.active[:, :, None])) * active[:, :, :, None]
        choices = torch.tensor(list(permutations(range(batch.active.shape[2]), self.tracks)))
        cheapest = costs[:, :, list(range(self.tracks)), choices].sum(3).amin(2)
        return cheapest.sum() / active.sum().clamp(min=1)

    def joint_loss(self, raw: Raw, batch: Batch, recipe: Recipe) -> Tensor:
        self.locates.fill_(1)
        placement = self._placement_loss(raw, batch)
        return recipe.sed_weight * self.sed_loss(raw, batch) + recipe.doa_weight * placement

    def doa_loss(self, raw: Raw, batch: Batch, recipe: Recipe) -> Tensor:
        """Directions are pooled where the class sounds, so the second stage learns activity too."""
        return self.joint_loss(raw, batch, recipe)

    def decode(self, raw: Raw) -> Raw:
        distance = None if raw.distance is None else raw.distance.exp()
        logits = contest(raw.activity, raw.direction) if self.locates else raw.activity
        return Raw(logits.sigmoid().cummin(2).values, raw.direction, distance)
