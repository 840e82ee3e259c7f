"""Layers that several networks share. Maps are (batch, channels, time, frequency)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

# In prediction a GRU answers for this many steps at once, with this context on each side. The context is as
# long as a whole training segment of our recipes.
_PIECE_STEPS, _CONTEXT_STEPS = 20, 30


def convolution(inputs: int, outputs: int, kernel: int = 3, bias: bool = False) -> nn.Sequential:
    """A convolution that keeps the size, with batch normalisation."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=bias), nn.BatchNorm2d(outputs)
    )


def double_convolution(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(convolution(inputs, outputs), nn.ReLU(inplace=True), convolution(outputs, outputs))


class Residual(nn.Module):
    """`bypass * shortcut(x) + weight * body(x)`."""

    def __init__(
        self, *body: nn.Module, shortcut: nn.Module | None = None, weight: float = 1.0, bypass: float = 1.0
    ) -> None:
        super().__init__()
        self.body, self.shortcut = nn.Sequential(*body), shortcut or nn.Identity()
        self.weight, self.bypass = weight, bypass

    def forward(self, x: Tensor) -> Tensor:
        body = self.body(x)
        if self.weight != 1:
            body = self.weight * body
        return body.add(self.shortcut(x), alpha=self.bypass)


def basic_block(inputs: int, outputs: int, project: bool = False) -> nn.Sequential:
    """ResNet's basic block. The shortcut has a convolution if asked, or if the width changes."""
    shortcut = convolution(inputs, outputs, 1) if project or inputs != outputs else None
    return nn.Sequential(
        Residual(double_convolution(inputs, outputs), shortcut=shortcut), nn.ReLU(inplace=True)
    )


class Apply(nn.Module):
    """A function without parameters, as a layer."""

    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


def flatten_frequency() -> Apply:
    """From maps to (batch, time, channels * frequency)."""
    return Apply(lambda maps: maps.transpose(1, 2).flatten(2))


def swap_time() -> Apply:
    """Between (batch, time, channels) and (batch, channels, time)."""
    return Apply(lambda x: x.transpose(1, 2))


class BiGru(nn.GRU):
    """From (batch, steps, inputs) to (batch, steps, 2 * size), with both directions side by side.

    A GRU can remember for ever, so in prediction it runs over overlapping pieces of a long recording. Then
    no distant sound can change an answer.
    """

    def __init__(self, inputs: int, size: int, layers: int, dropout: float = 0.0) -> None:
        super().__init__(inputs, size, layers, batch_first=True, dropout=dropout, bidirectional=True)

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        if self.training:
            return super().forward(x)[0]
        # Tensors and not Python decide all that depends on the length, so that an export takes any length.
        steps = torch.arange(x.shape[1])
        in_piece = steps[: _PIECE_STEPS + 2 * _CONTEXT_STEPS]
        wanted_start = steps - steps % _PIECE_STEPS - _CONTEXT_STEPS  # of the piece that answers for a step
        start = wanted_start.clamp(min=0).minimum(steps[-1] - in_piece[-1])
        starts, piece_of = start.unique(return_inverse=True)
        pieces = x[:, starts[:, None] + in_piece]  # (batch, pieces, steps, inputs)
        outputs = super().forward(pieces.flatten(0, 1))[0].unflatten(0, pieces.shape[:2])
        return outputs.flatten(1, 2)[:, piece_of * in_piece.shape[0] + steps - start]
