"""What the loop and prediction ask of a network, and the usual way to compose one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from seldcli.model import NetworkSpec
from seldcli.nn.device import fast_precision
from seldcli.nn.heads import HEADS, Branch, Head, Raw
from seldcli.nn.recipe import Recipe
from seldcli.presets import Cue, FeatureSpec


class Network(nn.Module):
    """Maps unstandardised features (batch, maps, frames * per_label, bins) to its head's Raw at 100 ms."""

    encoder: nn.Module  # the convolution blocks, which the second of two stages starts from
    head: Head
    margin = 20  # label frames that prediction adds on each side of a chunk
    longest: int | None = None  # label frames, with margins, that it may be given at once
    equivariant = False  # if so, turning the input adds nothing to a prediction

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.spec = spec

    def calibrate(self, sample: Callable[[], Tensor], recipe: Recipe) -> None:
        """Learn the input's statistics before training. Each call of `sample` gives a batch of features."""

    def constrain(self, step: int) -> None:
        """Called after each optimiser step, outside autograd."""


class Scaler(nn.Module):
    """Standardises each map and bin."""

    mean: Tensor
    scale: Tensor

    def __init__(self, spec: FeatureSpec) -> None:
        super().__init__()
        self.spec = spec
        self.register_buffer("mean", torch.zeros(spec.maps, 1, spec.bins))
        self.register_buffer("scale", torch.ones(spec.maps, 1, spec.bins))

    def fit(self, sample: Callable[[], Tensor], pooled_lags: bool, frames: int = 40_000) -> None:
        moments = []
        while frames > 0:
            features = sample().double()
            moments.append(torch.stack([features.mean((0, 2)), features.square().mean((0, 2))]))
            frames -= max(features.shape[0] * features.shape[2], 500)
        mean, square = torch.stack(moments).mean(0)[:, :, None]
        variance = (square - mean**2).clamp(min=0)
        for group in self.spec.groups:
            if group.cue == "gcc":
                lags = variance[group.cues, :, 1:]
                lags[:] = lags.mean(2, keepdim=True) if pooled_lags else lags
                variance[group.cues, :, 0] = 0  # spatial augmentation cannot give the lowest lag
        deviation = variance.sqrt()
        self.mean.copy_(mean)
        self.scale.copy_(torch.where(deviation > 1e-5, 1 / deviation, 0))

    def forward(self, features: Tensor) -> Tensor:
        return ((features - self.mean) * self.scale).contiguous(memory_format=torch.channels_last)


class Composed(Network):
    """A scaler, an encoder, a context module and a head.

    The encoder ends in (batch, steps, size), with a step every `stride` feature frames. The context
    module keeps those steps, and `branch` makes the head's layers on top of it.
    """

    def __init__(
        self, spec: NetworkSpec, encoder: nn.Module, context: nn.Module, branch: Branch, stride: int
    ) -> None:
        super().__init__(spec)
        self.scaler, self.encoder, self.context = Scaler(spec.features), encoder, context
        self.head, self.stride = HEADS[spec.head](spec, branch), stride

    def calibrate(self, sample: Callable[[], Tensor], recipe: Recipe) -> None:
        self.scaler.fit(sample, recipe.pooled_lags)

    def forward(self, features: Tensor) -> Raw:
        with fast_precision(features.device):
            encoded = self.encoder(self.scaler(features))
        context, per_label = self.context(encoded.float()), self.spec.features.per_label
        if self.stride != per_label:  # each label frame takes the step that holds its middle
            context = context[:, torch.arange(per_label // 2, features.shape[2], per_label) // self.stride]
        return self.head(context)


@dataclass(frozen=True)
class Design:
    """A network by name."""

    build: Callable[[NetworkSpec], Network]
    preset: str  # of its features, when it is given audio
    ours: Recipe
    paper: Recipe | None = None
    presets: Mapping[str, str] = field(
        default_factory=dict
    )  # by their `format`, for arrays that take another
    cues: tuple[Cue, ...] | None = None  # if it needs one array with one of these
    heads: tuple[str, ...] = tuple(HEADS)
