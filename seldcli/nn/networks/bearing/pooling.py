"""Pooling of directions over time."""

import torch
from torch import Tensor
from torch.nn import functional

REACH = 10  # label frames each side
_BLOCK = 20  # frames that share one matrix product


def _blocks(series: Tensor, reach: int) -> Tensor:
    """From (batch, frames, tracks, classes, size) to (batch, blocks, classes, frames * tracks, size).

    Each block also holds `reach` frames of either neighbour.
    """
    padded = functional.pad(series, (0, 0, 0, 0, 0, 0, reach, reach + -series.shape[1] % _BLOCK))
    starts = range(0, series.shape[1], _BLOCK)
    blocks = torch.stack([padded[:, start : start + _BLOCK + 2 * reach] for start in starts], 1)
    return blocks.flatten(2, 3).transpose(2, 3)


def _times(reach: int, tracks: int, device: torch.device) -> Tensor:
    """Of a block's rows, as a column, in frames from its middle."""
    times = torch.arange(-reach, _BLOCK + reach, device=device) - _BLOCK / 2
    return times.repeat_interleave(tracks)[:, None]


def _fading(lags: Tensor, decay: Tensor) -> Tensor:
    return (-decay * lags.abs()).exp() * (lags.abs() <= REACH)


def smooth(series: Tensor, decay: Tensor) -> Tensor:
    """Sums over nearby frames of (batch, frames, ...), with weights that fall by `decay` a frame."""
    frames = series.shape[1]
    padded = functional.pad(series.flatten(2), (0, 0, REACH, REACH + -frames % _BLOCK))
    starts = range(0, frames, _BLOCK)
    blocks = torch.stack([padded[:, start : start + _BLOCK + 2 * REACH] for start in starts], 1)
    lags = _times(0, 1, series.device) - _times(REACH, 1, series.device).T
    return (_fading(lags, decay) @ blocks).flatten(1, 2)[:, :frames].reshape(series.shape)


def follow(
    guess: Tensor, seen: Tensor, weight: Tensor, sharpness: Tensor, decay: Tensor, stiffness: Tensor
) -> Tensor:
    """Fit a line in time to what was `seen` near each `guess`, and give its value at the guess's frame.

    All are (batch, frames, tracks, classes, size). `seen` starts with a unit vector, as `guess` is, and
    `weight` has size one. A track draws on every track of its class, so they may swap between frames.
    `stiffness`, in frames squared, holds the slope at zero where the evidence spans little time.
    """
    frames, tracks = guess.shape[1:3]
    now, then = _times(0, tracks, guess.device), _times(REACH, tracks, guess.device)
    seen, weight = _blocks(torch.cat([seen, weight], -1), REACH).split([seen.shape[-1], 1], -1)
    attention = (_blocks(guess * sharpness, 0) @ seen[..., :3].mT - sharpness).exp() * _fading(
        now - then.T, decay
    )
    sums = attention @ (
        weight * torch.cat([torch.ones_like(weight), seen, seen * then, _moments(then, weight)], -1)
    )
    means = sums[..., 1:] / (sums[..., :1] + 1e-18)
    value, product, time, square = means.split([seen.shape[-1], seen.shape[-1], 1, 1], -1)
    slope = (product - time * value) / ((square - time.square()).clamp(min=0) + stiffness)
    fitted = value + slope * (now - time)
    return fitted.transpose(2, 3).unflatten(2, (_BLOCK, tracks)).flatten(1, 2)[:, :frames]


def _moments(times: Tensor, like: Tensor) -> Tensor:
    return torch.cat([times, times.square()], -1).expand(*like.shape[:-1], 2)
