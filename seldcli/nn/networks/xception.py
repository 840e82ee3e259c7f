"""An Xception encoder after Chollet. Wang's figure with its sizes is lost, so these are ours."""

from torch import nn

from seldcli.model import NetworkSpec
from seldcli.nn.blocks import Residual, convolution, flatten_frequency


def _separable(inputs: int, outputs: int) -> nn.Sequential:
    depthwise = nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs, bias=False)
    return nn.Sequential(depthwise, convolution(inputs, outputs, 1))


def xception(spec: NetworkSpec, time_pool: int) -> nn.Sequential:
    inputs = spec.scaled(32)
    encoder = nn.Sequential(convolution(spec.features.maps, inputs), nn.ReLU(inplace=True))
    for size, pool in ((64, (time_pool, 4)), (128, (1, 4)), (256, (1, 2))):
        width = spec.scaled(size)
        body = _separable(inputs, width), nn.ReLU(inplace=True), _separable(width, width)
        entry = Residual(*body, shortcut=convolution(inputs, width, 1))
        encoder.append(nn.Sequential(entry, nn.MaxPool2d(pool), nn.ReLU()))
        inputs = width
    for _ in range(4):
        encoder.append(Residual(*(nn.Sequential(nn.ReLU(), _separable(width, width)) for _ in range(3))))
    return encoder.append(nn.Sequential(nn.ReLU(), _separable(width, width), nn.ReLU(), flatten_frequency()))
