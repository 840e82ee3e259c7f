"""The layers that recognise sounds."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from seldcli.model import NetworkSpec
from seldcli.nn.networks.bearing.maps import MAPS

_CHANNELS = (32, 48, 64, 96)
_DILATIONS = (1, 2, 4, 8, 1)


def _activated(convolution: nn.Conv2d) -> nn.Sequential:
    return nn.Sequential(convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(inplace=True))


class Encoder(nn.Module):
    """Convolutions that each halve the bands. The first also strides to label frames, where work is cheap."""

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.channels = [spec.scaled(size) for size in _CHANNELS]
        per_label = spec.features.per_label
        first = nn.Conv2d(len(MAPS), self.channels[0], (per_label + 2, 4), (per_label, 2), 1, bias=False)
        self.blocks = nn.ModuleList([_activated(first)])
        for inputs, outputs in pairwise(self.channels):
            self.blocks.append(_activated(nn.Conv2d(inputs, outputs, 3, (1, 2), 1, bias=False)))

    def forward(self, maps: Tensor) -> list[Tensor]:
        """Every block's output, as (batch, frames, bands, channels)."""
        outputs = []
        for block in self.blocks:
            maps = block(maps)
            outputs.append(maps.permute(0, 2, 3, 1))
        return outputs


class _Dilated(nn.Module):
    """A residual convolution of three taps in time. As a matrix product it is faster than `Conv1d`."""

    def __init__(self, size: int, dilation: int) -> None:
        super().__init__()
        self.dilation = dilation
        self.norm = nn.LayerNorm(size)
        self.taps = nn.Linear(3 * size, size, bias=False)
        self.taps.weight.data /= 2  # so that a new stack of these changes its input little

    def forward(self, x: Tensor) -> Tensor:
        now = self.norm(x)
        padded = functional.pad(now, (0, 0, self.dilation, self.dilation))
        earlier, later = padded[:, : -2 * self.dilation], padded[:, 2 * self.dilation :]
        return x + functional.gelu(self.taps(torch.cat([earlier, now, later], -1)))


def temporal_context(inputs: int, size: int) -> nn.Sequential:
    """Layers over (batch, frames, channels) that reach 1.6 s to each side."""
    layers = [_Dilated(size, dilation) for dilation in _DILATIONS]
    return nn.Sequential(nn.Linear(inputs, size), *layers, nn.LayerNorm(size))
