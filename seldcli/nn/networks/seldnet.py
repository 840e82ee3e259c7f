"""The official baseline's network since 2023: convolutions, a gated GRU and self-attention."""

from dataclasses import replace
from functools import partial

from torch import Tensor, nn

from seldcli.model import NetworkSpec
from seldcli.nn.blocks import Apply, BiGru, Residual, convolution, flatten_frequency
from seldcli.nn.network import Composed, Design
from seldcli.nn.recipe import PAPER, Recipe

_DROPOUT = 0.05
_FRAMES = 50


class _SelfAttention(nn.MultiheadAttention):
    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return super().forward(x, x, x, need_weights=False)[0]


def _gate(both: Tensor) -> Tensor:
    """The product of a GRU's two directions."""
    forwards, backwards = both.tanh().chunk(2, -1)
    return forwards * backwards


def build(spec: NetworkSpec) -> Composed:
    features, width, size = spec.features, spec.scaled(64), spec.scaled(128)
    encoder = nn.Sequential()
    for inputs, pool in ((features.maps, (features.per_label, 4)), (width, (1, 4)), (width, (1, 2))):
        # ReLU after the pool gives the same values for less work.
        layers = nn.MaxPool2d(pool), nn.ReLU(), nn.Dropout2d(_DROPOUT)
        encoder.append(convolution(inputs, width, bias=True).extend(nn.Sequential(*layers)))
    encoder.append(flatten_frequency())
    context = nn.Sequential(
        BiGru(width * (features.bins // 32), size, 2, _DROPOUT),
        Apply(_gate),
    )
    for _ in range(2):
        context.append(Residual(_SelfAttention(size, 8, _DROPOUT, batch_first=True)))
        context.append(nn.LayerNorm(size))
    context.append(nn.Linear(size, size))
    network = Composed(spec, encoder, context, partial(nn.Linear, size), features.per_label)
    network.margin, network.longest = 5, _FRAMES
    return network


DESIGNS = {
    "seldnet": Design(
        build,
        "dcase",
        Recipe(frames=_FRAMES),
        replace(PAPER, head="multi-accdoa", edition=None, frames=_FRAMES, hop=_FRAMES, batch=128, epochs=100),
        presets={"array": "gcc"},
    )
}
