"""What the loop and prediction ask of a network, and the usual way to compose one."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from seldcli.model import NetworkSpec
from seldcli.nn.device import fast_precision
from seldcli.nn.heads import Branch, Head, Raw, head_class
from seldcli.nn.recipe import Recipe
from seldcli.presets import Cue, FeatureSpec

_CALIBRATION_FRAMES = 40_000  # feature frames, whose statistics are within a few percent of a corpus's
_LEAST_COUNTED = 500  # frames that a batch counts as, so that a corpus of blips is not drawn without end
_CONSTANT = 1e-5  # a deviation this small is rounding noise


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

    def calibrate(self, batches: Iterator[Tensor], recipe: Recipe) -> None:
        """Learn the input's statistics before training, from as many batches of features as it needs."""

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

    def prepared(self, features: Tensor) -> Tensor:
        """What is standardised, which is as a rule the features as they are."""
        return features

    def fit(self, batches: Iterator[Tensor], pooled_lags: bool) -> None:
        """With `pooled_lags`, all lags of a GCC map share one scale."""
        moments, frames = [], 0
        while frames < _CALIBRATION_FRAMES:
            features = self.prepared(next(batches)).double()
            moments.append(torch.stack([features.mean((0, 2)), features.square().mean((0, 2))]))
            frames += max(features.shape[0] * features.shape[2], _LEAST_COUNTED)
        mean, square = torch.stack(moments).mean(0)[:, :, None]
        variance = (square - mean**2).clamp(min=0)
        for group in self.spec.groups:
            if group.cue == "gcc":
                if pooled_lags:
                    variance[group.cues, :, 1:] = variance[group.cues, :, 1:].mean(2, keepdim=True)
                variance[group.cues, :, 0] = 0  # spatial augmentation cannot give the lowest lag
        deviation = variance.sqrt()
        self.mean.copy_(mean)
        self.scale.copy_(torch.where(deviation > _CONSTANT, 1 / deviation, 0))

    def forward(self, features: Tensor) -> Tensor:
        standardised = (self.prepared(features) - self.mean) * self.scale
        return standardised.contiguous(memory_format=torch.channels_last)


class Composed(Network):
    """A scaler, an encoder, a context module and a head.

    The encoder ends in (batch, steps, size), with a step every `stride` feature frames. The context
    module keeps those steps, and `branch` makes the head's layers on top of it.
    """

    def __init__(
        self, spec: NetworkSpec, encoder: nn.Module, context: nn.Module, branch: Branch, stride: int
    ) -> None:
        super().__init__(spec)
        self.scaler = Scaler(spec.features)
        self.encoder = encoder
        self.context = context
        self.head = head_class(spec.head)(spec, branch)
        self.stride = stride

    def calibrate(self, batches: Iterator[Tensor], recipe: Recipe) -> None:
        self.scaler.fit(batches, recipe.pooled_lags)

    def forward(self, features: Tensor) -> Raw:
        with fast_precision(features.device):
            encoded = self.encoder(self.scaler(features))
        context = self.context(encoded.float())
        per_label = self.spec.features.per_label
        if self.stride != per_label:  # each label frame takes the step that holds its middle
            middles = torch.arange(per_label // 2, features.shape[2], per_label)
            context = context[:, middles // self.stride]
        return self.head(context)


@dataclass(frozen=True)
class Design:
    """How to build a network, which features it takes, and its recipes."""

    build: Callable[[NetworkSpec], Network]
    preset: str  # of its features, when it is given audio
    ours: Recipe
    paper: Recipe | None = None
    presets: Mapping[str, str] = field(default_factory=dict)  # for arrays that take another, by `format`
    cues: tuple[Cue, ...] | None = None  # if it needs one array with one of these
    has_own_head: bool = False  # the one that its recipe names, in place of any of HEADS
