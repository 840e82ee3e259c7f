"""Output styles: each turns context into raw outputs, scores them, and decodes them."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from seldcli import plugins
from seldcli.errors import SeldError
from seldcli.microphones import STEREO
from seldcli.model import NetworkSpec
from seldcli.nn.batch import Batch
from seldcli.nn.recipe import Recipe

Branch = Callable[[int], nn.Module]  # makes the layers from the context to this many outputs
_NEAREST_METRES = 0.01  # idle cells have a distance of zero, which has no logarithm
_IDLE_ELEVATION_2019 = 50  # degrees, just above that year's sources
_JUST_UNDER_HALF_A_TURN = torch.pi - 1e-5  # by more than float32's rounding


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


def log_metres(metres: Tensor) -> Tensor:
    """What distance outputs aim at. An error in it is about the relative error, which is what is scored."""
    return metres.clamp(min=_NEAREST_METRES).log()


def _only_jointly() -> SeldError:
    return SeldError(
        "the head has no loss for one stage alone, so it trains only jointly", "use `seld train`"
    )


class Head(nn.Module):
    """The last layers of a network, with the loss of each stage."""

    @classmethod
    def trains_in_stages(cls) -> bool:
        """Whether it has a loss for activity alone, and one for directions alone."""
        return cls.sed_loss is not Head.sed_loss and cls.doa_loss is not Head.doa_loss

    def sed_loss(self, raw: Raw, batch: Batch, recipe: Recipe) -> Tensor:
        raise _only_jointly()

    def doa_loss(self, raw: Raw, batch: Batch, recipe: Recipe) -> Tensor:
        """The loss of direction and distance, where the labels are active."""
        raise _only_jointly()

    def joint_loss(self, raw: Raw, batch: Batch, recipe: Recipe) -> Tensor:
        detection = self.sed_loss(raw, batch, recipe)
        placement = self.doa_loss(raw, batch, recipe)
        return recipe.sed_weight * detection + recipe.doa_weight * placement

    def decode(self, raw: Raw) -> Raw:
        """Activity from 0 to 1, direction as x, y, z of any length, and distance in metres."""
        raise NotImplementedError


class Cartesian(Head):
    """An activity and a direction vector per class."""

    axes = 3  # numbers in a direction
    silences = 0  # activities besides the classes'

    def __init__(self, spec: NetworkSpec, branch: Branch) -> None:
        super().__init__()
        self.activity = branch(spec.classes + self.silences)
        self.direction = branch(spec.classes * self.axes)
        self.distance = branch(spec.classes) if spec.distance else None

    def forward(self, context: Tensor) -> Raw:
        context = context[:, :, None]  # one track
        direction = self.direction(context).unflatten(-1, (-1, self.axes))
        return Raw(self.activity(context), direction, self.distance(context) if self.distance else None)

    def sed_loss(self, raw: Raw, batch: Batch, recipe: Recipe) -> Tensor:
        return functional.binary_cross_entropy_with_logits(raw.activity, batch.active[:, :, :1])

    def doa_loss(self, raw: Raw, batch: Batch, recipe: Recipe) -> Tensor:
        active = batch.active[:, :, :1]
        loss = self._direction_loss(raw.direction, batch.vectors[:, :, :1], active, recipe)
        if raw.distance is None:
            return loss
        distance_error = (raw.distance - log_metres(batch.distance[:, :, :1])).abs()
        return loss + masked_mean(distance_error, active)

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

    axes = 2
    wraps = True

    def _direction_loss(self, direction: Tensor, vectors: Tensor, active: Tensor, recipe: Recipe) -> Tensor:
        x, y, z = vectors.unbind(-1)
        turn = direction[..., 0] - torch.atan2(y, x)
        if self.wraps:
            turn = (turn + torch.pi) % (2 * torch.pi) - torch.pi
        rise = direction[..., 1] - z.clamp(-1, 1).asin()
        return masked_mean(turn.abs() + rise.abs(), active)

    def _vectors(self, direction: Tensor) -> Tensor:
        azimuth, elevation = direction.unbind(-1)
        return torch.stack(
            [azimuth.cos() * elevation.cos(), azimuth.sin() * elevation.cos(), elevation.sin()], -1
        )


class LiteralAngles(Angles):
    """Mazzon's equation 7 as printed: 179 against -179 degrees costs 358."""

    wraps = False


class Angles2019(Angles):
    """2019's baseline: the squared error of both angles in every cell, with no mask and no wrapping.

    Elevation is stretched to azimuth's range. An idle class aims at the top of both.
    """

    _stretch = 180 / _IDLE_ELEVATION_2019

    def _direction_loss(self, direction: Tensor, vectors: Tensor, active: Tensor, recipe: Recipe) -> Tensor:
        x, y, z = vectors.unbind(-1)
        azimuth = torch.atan2(y, x)
        azimuth = torch.where(azimuth > _JUST_UNDER_HALF_A_TURN, -torch.pi, azimuth)  # 180 degrees means idle
        angles = torch.stack([azimuth, self._stretch * z.clamp(-1, 1).asin()], -1)
        return functional.mse_loss(direction, torch.where(active[..., None] > 0, angles, torch.pi))

    def _vectors(self, direction: Tensor) -> Tensor:
        azimuth, stretched = direction.unbind(-1)
        return super()._vectors(torch.stack([azimuth, stretched / self._stretch], -1))


class Cartesian2020(Cartesian):
    """2020's baseline: the root of the batch's summed squared error, over the number of its active values."""

    def _direction_loss(self, direction: Tensor, vectors: Tensor, active: Tensor, recipe: Recipe) -> Tensor:
        errors = (self._vectors(direction) - vectors) * active[..., None]
        return errors.norm() / (self.axes * active.sum()).clamp(min=1)


class Softmax(Cartesian):
    """The classes and silence compete; k active classes each aim at 1/k."""

    silences = 1

    def sed_loss(self, raw: Raw, batch: Batch, recipe: Recipe) -> Tensor:
        active = batch.active[:, :, :1]
        count = active.sum(-1, keepdim=True)
        shares = torch.cat([active / count.clamp(min=1), count == 0], dim=-1)
        log_chances = raw.activity.log_softmax(-1)
        if not recipe.binary_softmax:
            return -(shares * log_chances).sum(-1).mean()
        log_complements = (1 - log_chances.exp()).clamp(min=1e-7).log()
        return -(shares * log_chances + (1 - shares) * log_complements).mean()

    def _probability(self, logits: Tensor) -> Tensor:
        return logits.softmax(-1)[..., :-1]


class Accdoa(Head):
    """One vector per class, whose length is the activity. It trains only jointly."""

    tracks = 1

    def __init__(self, spec: NetworkSpec, branch: Branch) -> None:
        super().__init__()
        self.axes = 2 if spec.features.arrays == (STEREO,) else 3
        self.values = self.axes + 1 if spec.distance else self.axes  # of each track and class
        self.output = branch(self.tracks * self.values * spec.classes)
        self.has_distance = spec.distance

    def forward(self, context: Tensor) -> Raw:
        values = self.output(context).unflatten(-1, (self.tracks, self.values, -1)).transpose(-1, -2)
        direction = values[..., : self.axes]
        if not self.has_distance:
            direction, distance = direction.tanh(), None
        elif self.axes == 2:
            direction, distance = direction.tanh(), values[..., -1].relu()
        else:  # the 2024 baseline alone has no activations
            distance = values[..., -1]
        return Raw(direction.detach().norm(dim=-1), direction, distance)

    def _errors(self, raw: Raw, batch: Batch) -> Tensor:
        """Each track's mean squared error for each source: (batch, frames, tracks, sources, classes)."""
        errors = (raw.direction[:, :, :, None] - batch.vectors[:, :, None, ..., : self.axes]).square().sum(-1)
        if raw.distance is not None:
            errors = errors + (raw.distance[:, :, :, None] - batch.distance[:, :, None]).square()
        return errors / self.values

    def joint_loss(self, raw: Raw, batch: Batch, recipe: Recipe) -> Tensor:
        return self._errors(raw, batch)[:, :, 0, 0].mean()

    def decode(self, raw: Raw) -> Raw:
        distance = None if raw.distance is None else raw.distance.relu()
        return Raw(raw.activity.clamp(max=1), functional.pad(raw.direction, (0, 3 - self.axes)), distance)


class MultiAccdoa(Accdoa):
    """Three tracks, trained by ADPIT: the best way to spread the sources over all of them counts."""

    tracks = 3

    def joint_loss(self, raw: Raw, batch: Batch, recipe: Recipe) -> Tensor:
        errors = self._errors(raw, batch)
        sources = batch.active.sum(2)
        loss = errors[:, :, :, 0].mean(2)  # of cells with one source or none
        tracks = list(range(self.tracks))
        for count in range(2, batch.active.shape[2] + 1):
            # A spread gives each track a source, and leaves no source out.
            spreads = [each for each in product(range(count), repeat=self.tracks) if len(set(each)) == count]
            best = errors[:, :, tracks, torch.tensor(spreads)].mean(3).amin(2)
            loss = torch.where(sources == count, best, loss)
        return loss.mean()


HEADS: dict[str, type[Head]] = {
    "cartesian": Cartesian,
    "angles": Angles,
    "angles-literal": LiteralAngles,
    "softmax": Softmax,
    "accdoa": Accdoa,
    "multi-accdoa": MultiAccdoa,
    "angles-2019": Angles2019,
    "cartesian-2020": Cartesian2020,
}


def head_class(name: str) -> type[Head]:
    """A built-in head, or a plug-in's. It is built from a NetworkSpec and a Branch."""
    if name in HEADS:
        return HEADS[name]
    definition = plugins.find(plugins.HEAD, name)
    if not (isinstance(definition.value, type) and issubclass(definition.value, Head)):
        raise definition.error("must be a subclass of seldcli.nn.heads.Head")
    return definition.value
