"""Cao's two-stage CRNN, and Mazzon's, which adds residual blocks and a second GRU."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

from torch import nn

from seldcli.model import NetworkSpec
from seldcli.nn.blocks import Apply, BiGru, basic_block, double_convolution
from seldcli.nn.network import Composed, Design
from seldcli.nn.recipe import PAPER, Recipe


def build(spec: NetworkSpec, residual: bool) -> Composed:
    widths = [spec.features.maps, *map(spec.scaled, (64, 128, 256, 512))]
    # Steps last 160 ms, as in the papers, so features at 20 ms are halved in time once less.
    time_pools = [2 if spec.features.per_label > 5 else 1, 2, 2, 2]
    encoder = nn.Sequential()
    for (inputs, outputs), pool in zip(pairwise(widths), time_pools, strict=True):
        if residual:
            block = basic_block(inputs, outputs, project=True)
        else:
            block = double_convolution(inputs, outputs).append(nn.ReLU(inplace=True))
        encoder.append(block.append(nn.AvgPool2d((pool, 2), ceil_mode=True)))
    encoder.append(Apply(lambda maps: maps.mean(3).transpose(1, 2)))
    size = spec.scaled(256)
    context = BiGru(widths[-1], size, layers=2 if residual else 1)
    return Composed(spec, encoder, context, partial(nn.Linear, 2 * size), stride=8 * time_pools[0])


_OURS = Recipe(frames=24)
_PAPER = replace(
    PAPER,
    head="angles",
    distance=False,  # the 2019 labels have distances, but equation 7 does not
    edition=2019,
    frames=20,
    epochs=40,
    doa_epochs=50,
    # The paper gives neither of these, so they are from Cao's code.
    threshold=0.3,
    batch=32,
)

DESIGNS = {
    "mazzon": Design(
        partial(build, residual=True), "mazzon", _OURS, replace(_PAPER, hop=10, schedule="mazzon")
    ),
    "cao": Design(
        partial(build, residual=False),
        "mazzon",
        _OURS,
        replace(_PAPER, hop=5, schedule="cao", optimiser="amsgrad"),
    ),
}
