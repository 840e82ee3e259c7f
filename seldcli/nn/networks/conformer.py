"""The ResNet-Conformer that Wang's laboratory has entered since 2022."""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from seldcli.model import NetworkSpec
from seldcli.nn.blocks import Residual, swap_time
from seldcli.nn.network import Composed, Design
from seldcli.nn.networks.resnet import encoded_size, resnet
from seldcli.nn.recipe import PAPER, Recipe

_HEADS = 8  # of attention
_REACH = 512  # steps, beyond which all relative positions are alike
_DROPOUT = 0.1
_FRAMES = 50  # label frames that it sees at once


class _RelativeAttention(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.inputs, self.output = nn.Linear(size, 3 * size, bias=False), nn.Linear(size, size)
        self.positions = nn.Parameter(0.02 * torch.randn(2 * _REACH + 1, size // _HEADS))

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.inputs(x).unflatten(-1, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        steps = torch.arange(x.shape[1], device=x.device)
        lags = (steps[:, None] - steps).clamp(-_REACH, _REACH)
        offsets = functional.embedding(lags + _REACH, self.positions)
        bias = torch.einsum("bhtd,tsd->bhts", query * query.shape[-1] ** -0.5, offsets)
        attended = functional.scaled_dot_product_attention(query, key, value, bias)
        return self.output(attended.transpose(1, 2).flatten(2))


def _block(size: int) -> nn.Sequential:
    def part(*layers: nn.Module, weight: float = 1.0) -> Residual:
        return Residual(nn.LayerNorm(size), *layers, nn.Dropout(_DROPOUT), weight=weight)

    def feed_forward() -> Residual:
        return part(
            nn.Linear(size, 2 * size), nn.SiLU(), nn.Dropout(_DROPOUT), nn.Linear(2 * size, size), weight=0.5
        )

    convolution = part(
        *(nn.Linear(size, 4 * size), nn.GLU(), swap_time()),
        *(nn.Conv1d(2 * size, 2 * size, 7, padding=3, groups=2 * size), nn.BatchNorm1d(2 * size), nn.SiLU()),
        *(swap_time(), nn.Linear(2 * size, size)),
    )
    return nn.Sequential(
        feed_forward(), part(_RelativeAttention(size)), convolution, feed_forward(), nn.LayerNorm(size)
    )


def build(spec: NetworkSpec) -> Composed:
    size, per_label = spec.scaled(256), spec.features.per_label
    context = nn.Sequential(
        *(nn.Linear(encoded_size(spec), size), nn.Dropout(0.05)),
        *(_block(size) for _ in range(8)),
        *(swap_time(), nn.MaxPool1d(per_label), swap_time()),
    )

    def branch(outputs: int) -> nn.Module:
        return nn.Sequential(nn.Linear(size, size), nn.LeakyReLU(), nn.Linear(size, outputs))

    network = Composed(spec, resnet(spec, time_pool=1), context, branch, per_label)
    network.margin, network.longest = 5, _FRAMES
    return network


DESIGNS = {
    "resnet-conformer": Design(
        build,
        "dcase",
        Recipe(frames=_FRAMES, batch=4, learning_rate=1.5e-3),
        replace(PAPER, edition=None, sed_weight=0.1, frames=_FRAMES, hop=_FRAMES, batch=16, epochs=100),
        presets={"array": "gcc"},
    )
}
