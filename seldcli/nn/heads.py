"""Output styles: each turns context into raw outputs, scores them, and decodes them."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from seldcli.microphones import STEREO
from seldcli.model import NetworkSpec
from seldcli.nn.batch import Batch
from seldcli.nn.recipe import Recipe

Branch = Callable[[int], nn.Module]  # makes the layers from the context to this many outputs


class Raw(NamedTuple):
    """A head's outputs in its own terms, each with (batch, frames, tracks, classes) as its first axes."""

    activity: Tensor
    direction: Tensor
    distance: Tensor | None


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)


def chord(first: Tensor, second: Tensor) -> Tensor:
    """Euclidean distance, with a gradient at zero."""
    return ((first - second).square().sum(-1) + 1e-5).sqrt()


def distance_loss(log_distance: Tensor, metres: Tensor, active: Tensor) -> Tensor:
    """About the mean relative error, which is what is scored."""
    return masked_mean((log_distance - metres.clamp(min=0.01).log()).abs(), active)


class Head(nn.Module):
    def sed_loss(self, raw: Raw, batch: Batch) -> Tensor:
        raise NotImplementedError

    def doa_loss(self, raw: Raw, batch: Batch, recipe: Recipe) -> Tensor:
        """Of direction and distance, where the labels are active."""
        raise NotImplementedError

    def joint_loss(self, raw: Raw, batch: Batch, recipe: Recipe) -> Tensor:
        return recipe.sed_weight * self.sed_loss(raw, batch) + recipe.doa_weight * self.doa_loss(
            raw, batch, recipe
        )

    def decode(self, raw: Raw) -> Raw:
        """Activity from 0 to 1, direction as x, y, z of any length, and distance in metres."""
        raise NotImplementedError


class Cartesian(Head):
    """An activity and a direction vector per class."""

    axes, silences = 3, 0

    def __init__(self, spec: NetworkSpec, branch: Branch) -> None:
        super().__init__()
        self.activity = branch(spec.classes + self.silences)
        self.direction = branch(spec.classes * self.axes)
        self.distance = branch(spec.classes) if spec.distance else None

    def forward(self, context: Tensor) -> Raw:
        context = context[:, :, None]  # one track
        direction = self.direction(context).unflatten(-1, (-1, self.axes))
        return Raw(self.activity(context), direction, self.distance(context) if self.distance else None)

    def sed_loss(self, raw: Raw, batch: Batch) -> Tensor:
        return functional.binary_cross_entropy_with_logits(raw.activity, batch.active[:, :, :1])

    def doa_loss(self, raw: Raw, batch: Batch, recipe: Recipe) -> Tensor:
        active = batch.active[:, :, :1]
        loss = self._direction_loss(raw.direction, batch.vectors[:, :, :1], active, recipe)
        return (
            loss
            if raw.distance is None
            else loss + distance_loss(raw.distance, batch.distance[:, :, :1], active)
        )

    def _direction_loss(self, direction: Tensor, vectors: Tensor, active: Tensor, recipe: Recipe) -> Tensor:
        if recipe.squared_doa:
            return functional.mse_loss(self._vectors(direction) * active[..., None], vectors)
        weights = vectors.new_tensor([1, 1, recipe.height_weight])
        return masked_mean(chord(self._vectors(direction) * weights, vectors * weights), active)

    def _vectors(self, direction: Tensor) -> Tensor:
        return direction.tanh()

    def _probability(self, logits: Tensor) -> Tensor:
        return logits.sigmoid()

    def decode(self, raw: Raw) -> Raw:
        distance = None if raw.distance is None else raw.distance.exp()
        return Raw(self._probability(raw.activity), self._vectors(raw.direction), distance)


class Angles(Cartesian):
    """Azimuth and elevation in radians, with Cao's masked absolute error taken the short way round."""

    axes, wraps = 2, True

    def _direction_loss(self, direction: Tensor, vectors: Tensor, active: Tensor, recipe: Recipe) -> Tensor:
        x, y, z = vectors.unbind(-1)
        turn = direction[..., 0] - torch.atan2(y, x)
        if self.wraps:
            turn = (turn + torch.pi) % (2 * torch.pi) - torch.pi
        return masked_mean(turn.abs() + (direction[..., 1] - z.clamp(-1, 1).asin()).abs(), active)

    def _vectors(self, direction: Tensor) -> Tensor:
        azimuth, elevation = direction.unbind(-1)
        return torch.stack(
            [azimuth.cos() * elevation.cos(), azimuth.sin() * elevation.cos(), elevation.sin()], -1
        )


class LiteralAngles(Angles):
    """Mazzon's equation 7 as printed: 179 against -179 degrees costs 358."""

    wraps = False


class Softmax(Cartesian):
    """The classes and silence compete; k active classes each aim at 1/k."""

    silences = 1

    def sed_loss(self, raw: Raw, batch: Batch) -> Tensor:
        active = batch.active[:, :, :1]
        count = active.sum(-1, keepdim=True)
        shares = torch.cat([active / count.clamp(min=1), count == 0], dim=-1)
        return -(shares * raw.activity.log_softmax(-1)).sum(-1).mean()

    def _probability(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1)[..., :-1]


class Accdoa(Head):
    """One vector per class, whose length is the activity. It trains only jointly."""

    tracks = 1

    def __init__(self, spec: NetworkSpec, branch: Branch) -> None:
        super().__init__()
        self.axes = 2 if spec.features.arrays == (STEREO,) else 3
        self.shape = (self.tracks, self.axes + spec.distance, spec.classes)
        self.output = branch(self.tracks * (self.axes + spec.distance) * spec.classes)
        self.has_distance = spec.distance

    def forward(self, context: Tensor) -> Raw:
        values = self.output(context).unflatten(-1, self.shape).transpose(-1, -2)
        direction, distance = values[..., : self.axes], values[..., -1] if self.has_distance else None
        if distance is None or self.axes == 2:  # the 2024 baseline alone has no activations
            direction, distance = direction.tanh(), None if distance is None else distance.relu()
        return Raw(direction.detach().norm(dim=-1), direction, distance)

    def _errors(self, raw: Raw, batch: Batch) -> Tensor:
        """Each track's mean squared error for each source: (batch, frames, tracks, sources, classes)."""
        errors = (raw.direction[:, :, :, None] - batch.vectors[:, :, None, ..., : self.axes]).square().sum(-1)
        if raw.distance is not None:
            errors = errors + (raw.distance[:, :, :, None] - batch.distance[:, :, None]).square()
        return errors / self.shape[1]

    def joint_loss(self, raw: Raw, batch: Batch, recipe: Recipe) -> Tensor:
        return self._errors(raw, batch)[:, :, 0, 0].mean()

    def decode(self, raw: Raw) -> Raw:
        distance = None if raw.distance is None else raw.distance.relu()
        return Raw(raw.activity.clamp(max=1), functional.pad(raw.direction, (0, 3 - self.axes)), distance)


class MultiAccdoa(Accdoa):
    """Three tracks, trained by ADPIT: the best way to spread the sources over all of them counts."""

    tracks = 3

    def joint_loss(self, raw: Raw, batch: Batch, recipe: Recipe) -> Tensor:
        errors, sources = self._errors(raw, batch), batch.active.sum(2).clamp(min=1)
        loss = errors[:, :, :, 0].mean(2)
        tracks = list(range(self.tracks))
        for count in range(2, batch.active.shape[2] + 1):
            spreads = [each for each in product(range(count), repeat=self.tracks) if len(set(each)) == count]
            best = errors[:, :, tracks, torch.tensor(spreads)].mean(3).amin(2)
            loss = torch.where(sources == count, best, loss)
        return loss.mean()


HEADS: dict[str, Callable[[NetworkSpec, Branch], Head]] = {
    "cartesian": Cartesian,
    "angles": Angles,
    "angles-literal": LiteralAngles,
    "softmax": Softmax,
    "accdoa": Accdoa,
    "multi-accdoa": MultiAccdoa,
}
