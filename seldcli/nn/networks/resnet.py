"""The ResNet encoder of Wang's laboratory."""

from torch import nn

from seldcli.model import NetworkSpec
from seldcli.nn.blocks import basic_block, convolution, flatten_frequency


def encoded_size(spec: NetworkSpec) -> int:
    return spec.scaled(256) * (spec.features.bins // 32)


def resnet(spec: NetworkSpec, time_pool: int) -> nn.Sequential:
    inputs = spec.scaled(24)
    encoder = nn.Sequential(convolution(spec.features.maps, inputs), nn.ReLU(inplace=True))
    for size, pool in ((24, (time_pool, 4)), (48, (1, 4)), (96, (1, 2)), (192, None)):
        width = spec.scaled(size)
        encoder.append(basic_block(inputs, width)).append(basic_block(width, width))
        if pool:
            encoder.append(nn.MaxPool2d(pool))
        inputs = width
    return encoder.append(nn.Conv2d(inputs, spec.scaled(256), 1)).append(flatten_frequency())
