"""Pooling of directions over time. Series are cut into blocks, so that the work is matrix products."""

import torch
from torch import Tensor
from torch.nn import functional

_REACH = 10  # label frames each side
_BLOCK = 20  # at least twice the reach


def _blocks(series: Tensor, reach: int) -> Tensor:
    """From (batch, frames, ...) to (batch, blocks, frames, ...), with `reach` more frames on each side."""
    frames = series.shape[1]
    to_whole_blocks = -frames % _BLOCK
    later_axes = (0, 0) * (series.ndim - 2)
    padded = functional.pad(series, (*later_axes, reach, to_whole_blocks + _BLOCK - reach))
    blocks = padded.unflatten(1, (-1, _BLOCK))
    return torch.cat([blocks[:, :-1], blocks[:, 1:, : 2 * reach]], 2)  # each with the start of the next


def _blocks_by_class(series: Tensor, reach: int) -> Tensor:
    """From (batch, frames, tracks, classes, size) to (batch, blocks, classes, frames * tracks, size)."""
    return _blocks(series, reach).flatten(2, 3).transpose(2, 3)


def _times(reach: int, tracks: int, device: torch.device) -> Tensor:
    """The time of each row of a block, in frames from its middle, shaped (rows, 1)."""
    times = torch.arange(-reach, _BLOCK + reach, device=device) - _BLOCK / 2
    return times.repeat_interleave(tracks)[:, None]


def _fading(lags: Tensor, decay: Tensor) -> Tensor:
    """The weight of what lies this many frames away."""
    return torch.where(lags.abs() <= _REACH, (-decay * lags.abs()).exp(), 0)


def smooth(series: Tensor, decay: Tensor) -> Tensor:
    """Sums over nearby frames of (batch, frames, ...), with weights that fall by `decay` a frame."""
    lags = _times(0, 1, series.device) - _times(_REACH, 1, series.device).T
    sums = _fading(lags, decay) @ _blocks(series.flatten(2), _REACH)
    return sums.flatten(1, 2)[:, : series.shape[1]].reshape(series.shape)


def follow(
    guess: Tensor, seen: Tensor, weight: Tensor, sharpness: Tensor, decay: Tensor, stiffness: Tensor
) -> Tensor:
    """Fit a line in time to what was `seen` near each `guess`, and give its value at the guess's frame.

    All are (batch, frames, tracks, classes, size). `seen` starts with a unit vector, as `guess` is, and
    `weight` has size one. A track draws on every track of its class, so they may swap between frames.
    `stiffness`, in frames squared, holds the slope at zero where the evidence spans little time.
    """
    _, frames, tracks, _, size = seen.shape
    now = _times(0, tracks, guess.device)
    then = _times(_REACH, tracks, guess.device)
    seen, weight = _blocks_by_class(torch.cat([seen, weight], -1), _REACH).split([size, 1], -1)
    closeness = (_blocks_by_class(guess * sharpness, 0) @ seen[..., :3].mT - sharpness).exp()
    relevance = closeness * _fading(now - then.T, decay)

    # Weighted least squares needs the means of t, t squared, the value, and the value times t.
    powers = torch.cat([then**0, then, then**2], -1).expand(*weight.shape[:-1], 3)
    sums = relevance @ (weight * torch.cat([powers, seen, seen * then], -1))
    means = sums[..., 1:] / (sums[..., :1] + 1e-18)
    time, square, value, product = means.split([1, 1, size, size], -1)
    covariance = product - time * value
    variance = (square - time.square()).clamp(min=0)
    fitted = value + covariance / (variance + stiffness) * (now - time)

    by_frame = fitted.transpose(2, 3).unflatten(2, (_BLOCK, tracks)).flatten(1, 2)
    return by_frame[:, :frames]
