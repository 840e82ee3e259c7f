"""The factorised time-delay context module (Povey 2018). Wang's sizes are lost, so these are ours."""

import torch
from torch import Tensor, nn

from seldcli.model import NetworkSpec
from seldcli.nn.blocks import Residual, swap_time


class SemiOrthogonal(nn.Conv1d):
    def constrain(self) -> None:
        """One step towards orthogonal rows of equal length, leaving that length free."""
        matrix: Tensor = self.weight.view(len(self.weight), -1)
        gram = matrix @ matrix.T
        trace = gram.trace()
        scale = gram.square().sum() / trace
        spread = len(gram) * scale / trace  # 1 for orthogonal rows
        # Kaldi's speed of 1/8, halved once or twice far from the goal, where a full step could diverge.
        speed = torch.where(spread > 1.1, 1 / 32, torch.where(spread > 1.02, 1 / 16, 1 / 8))
        matrix -= 4 * speed * (gram @ matrix / scale - matrix)


def tdnnf(spec: NetworkSpec, inputs: int) -> tuple[nn.Module, int]:
    width, bottleneck = spec.scaled(512), spec.scaled(128)
    layers = nn.Sequential(swap_time(), nn.Conv1d(inputs, width, 1), nn.ReLU(), nn.BatchNorm1d(width))
    for stride in (1, 2, 3, 3, 3, 3):
        body = (
            nn.ZeroPad1d(stride),  # the first convolution looks back, the second ahead
            SemiOrthogonal(width, bottleneck, 2, dilation=stride, bias=False),
            nn.Conv1d(bottleneck, width, 2, dilation=stride),
            *(nn.ReLU(), nn.BatchNorm1d(width), nn.Dropout(0.1)),
        )
        layers.append(Residual(*body, bypass=0.66))
    return layers.append(swap_time()), width
