from functools import partial

from torch import nn

from seldcli.model import NetworkSpec
from seldcli.nn.blocks import BiGru, convolution, flatten_frequency
from seldcli.nn.network import Composed, Design
from seldcli.nn.recipe import Recipe


def build(spec: NetworkSpec) -> Composed:
    features, size = spec.features, spec.scaled(32)
    pool = nn.MaxPool2d((features.per_label, 8))
    encoder = nn.Sequential(convolution(features.maps, size), nn.ReLU(), pool, flatten_frequency())
    context = BiGru(size * (features.bins // 8), size, layers=1)
    return Composed(spec, encoder, context, partial(nn.Linear, 2 * size), stride=features.per_label)


DESIGNS = {"tiny": Design(build, "dcase", Recipe())}
