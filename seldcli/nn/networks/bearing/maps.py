"""From FOA features to maps that neither a rotation nor a gain changes."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from seldcli.features.mel import filterbank
from seldcli.presets import FeatureSpec

MAPS = ("level", "rise", "velocity", "focus", "steadiness", "agreement", "band")

_FLOOR = 10 ** (-42 / 10)  # of the level nearby; it hides the features' own, which depends on the channel
_PLANE_WAVE = 0.75  # the length of a plane wave's intensity, as the features divide it
_PEAK_REACH, _PEAK_BLUR, _BACKGROUND_REACH = 6, 4, 10  # label frames each side
_DIRECTION_REACH = 7  # feature frames each side


class Cells(NamedTuple):
    maps: Tensor  # (batch, MAPS, feature frames, bands), of about unit size
    intensity: Tensor  # (batch, 3, feature frames, bands): x, y and z, of length one for a plane wave


def _mean_nearby(series: Tensor, reach: int) -> Tensor:
    """Along the last axis."""
    return functional.avg_pool1d(series, 2 * reach + 1, 1, reach, count_include_pad=False)


def _peak_nearby(series: Tensor, reach: int) -> Tensor:
    return functional.max_pool1d(series, 2 * reach + 1, 1, reach)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    """Over the second axis."""
    return (
        (first[:, 0] * second[:, 0]).addcmul_(first[:, 1], second[:, 1]).addcmul_(first[:, 2], second[:, 2])
    )


class InvariantMaps(nn.Module):
    intensity_scale: Tensor

    def __init__(self, spec: FeatureSpec) -> None:
        super().__init__()
        self.per_label = spec.per_label
        scale = 1 / (_PLANE_WAVE * torch.from_numpy(filterbank(spec).sum(0)))
        self.register_buffer("intensity_scale", scale, persistent=False)

    def _per_feature_frame(self, series: Tensor) -> Tensor:
        """From (batch, bands, label frames) to (batch, feature frames, bands)."""
        return series.mT.repeat_interleave(self.per_label, 1)

    @torch.no_grad()
    def forward(self, features: Tensor) -> Cells:
        power = (features[:, :4] * (math.log(10) / 10)).exp_()
        energy = power.sum(1)
        slow_energy = energy.unflatten(1, (-1, self.per_label)).mean(2).mT
        slow_peak = _mean_nearby(
            _peak_nearby(slow_energy.mean(1, keepdim=True), _PEAK_REACH).log(), _PEAK_BLUR
        )
        slow_level = _mean_nearby((slow_energy + slow_peak.exp() * _FLOOR).log(), 1)
        background = self._per_feature_frame(-_peak_nearby(-slow_level, _BACKGROUND_REACH))
        peak = self._per_feature_frame(slow_peak)

        floor = peak.exp() * _FLOOR
        floored = energy + floor
        level, pressure = floored.log(), (power[:, 0] + floor / 2).log_()
        rise = level - background
        intensity = features[:, 4:].roll(1, 1).mul_((energy / floored * self.intensity_scale)[:, None])
        focus = _dot(intensity, intensity).sqrt_()
        steadiness = functional.pad(_dot(intensity[:, :, 1:], intensity[:, :, :-1]), (0, 0, 1, 0))
        dominant = _mean_nearby((intensity * (focus * rise.clamp(0, 4))[:, None]).sum(3), _DIRECTION_REACH)
        dominant /= (dominant.square().sum(1, keepdim=True) + 1).sqrt()

        maps = [
            0.3 * (pressure - peak) + 1.2,
            0.4 * rise - 0.5,
            1.5 * (pressure - level) + 1,
            3 * focus - 1.5,
            3 * steadiness - 0.5,
            2.5 * _dot(intensity, dominant[..., None]) - 0.5,
            torch.linspace(-1, 1, level.shape[2], device=level.device).expand_as(level),
        ]
        return Cells(torch.stack(maps, -1).permute(0, 3, 1, 2), intensity)
