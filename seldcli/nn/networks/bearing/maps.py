"""From FOA features to maps that neither a rotation nor a gain changes."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from seldcli.features.mel import filterbank
from seldcli.presets import FeatureSpec

# Each map's scale and offset, which bring its usual values to about -1 to 1. Statistics of the training
# audio could do that too, but would tie a model to its recorder.
_NORMALISATION = {
    "level": (0.3, 1.2),  # of the pressure against the nearby peak, in nepers
    "rise": (0.4, -0.5),  # of the energy above the band's background, in nepers
    "velocity": (1.5, 1.0),  # the pressure's share of the energy, in nepers
    "focus": (3.0, -1.5),  # the intensity's length
    "steadiness": (3.0, -0.5),  # its dot product with the previous frame's
    "agreement": (2.5, -0.5),  # its dot product with the dominant direction
    "band": (1.0, 0.0),  # the band's position
}
MAPS = tuple(_NORMALISATION)

_NEPERS = math.log(10) / 10  # of power, in a decibel
_FLOOR = 10 ** (-42 / 10)  # of the level nearby; it hides the features' own, which depends on the channel
_PRESSURE_SHARE = 0.5  # of the energy, in a plane wave and in a diffuse field alike
_PLANE_WAVE = 0.75  # the length of a plane wave's intensity, as the features divide it
_FULL_RISE = 4.0  # nepers, 17 dB; a cell this far above its background has a full say in what is dominant
_PEAK_REACH, _PEAK_BLUR, _BACKGROUND_REACH = 6, 4, 10  # label frames each side
_DIRECTION_REACH = 7  # feature frames each side


class Cells(NamedTuple):
    maps: Tensor  # (batch, MAPS, feature frames, bands), of about unit size
    intensity: Tensor  # (batch, 3, feature frames, bands): x, y and z, of length one for a plane wave


def _mean_nearby(series: Tensor, reach: int) -> Tensor:
    """The mean over `reach` steps on each side, along the last axis."""
    return functional.avg_pool1d(series, 2 * reach + 1, 1, reach, count_include_pad=False)


def _peak_nearby(series: Tensor, reach: int) -> Tensor:
    return functional.max_pool1d(series, 2 * reach + 1, 1, reach)


def _dot(first: Tensor, second: Tensor) -> Tensor:
    """The dot product over the second axis, without the large temporary of a product and a sum."""
    total = first[:, 0] * second[:, 0]
    total.addcmul_(first[:, 1], second[:, 1])
    return total.addcmul_(first[:, 2], second[:, 2])


def _dominant_direction(intensity: Tensor, focus: Tensor, rise: Tensor) -> Tensor:
    """Shaped (batch, 3, feature frames), and shorter than one where the cells are weak or disagree."""
    say = focus * rise.clamp(0, _FULL_RISE)
    summed = _mean_nearby((intensity * say[:, None]).sum(3), _DIRECTION_REACH)
    return summed / (summed.square().sum(1, keepdim=True) + 1).sqrt()


class InvariantMaps(nn.Module):
    """Takes features shaped (batch, 7, feature frames, bands). It has nothing to learn."""

    intensity_scale: Tensor

    def __init__(self, spec: FeatureSpec) -> None:
        super().__init__()
        self.per_label = spec.per_label
        scale = 1 / (_PLANE_WAVE * torch.from_numpy(filterbank(spec).sum(0)))
        self.register_buffer("intensity_scale", scale, persistent=False)

    def _per_feature_frame(self, series: Tensor) -> Tensor:
        """From (batch, bands, label frames) to (batch, feature frames, bands)."""
        return series.mT.repeat_interleave(self.per_label, 1)

    def _peak_and_background(self, energy: Tensor) -> tuple[Tensor, Tensor]:
        """The highest level nearby over all bands, and each band's lowest, in nepers."""
        by_label = energy.unflatten(1, (-1, self.per_label)).mean(2).mT  # (batch, bands, label frames)
        loudest = _peak_nearby(by_label.mean(1, keepdim=True), _PEAK_REACH)
        peak = _mean_nearby(loudest.log(), _PEAK_BLUR)
        level = _mean_nearby((by_label + peak.exp() * _FLOOR).log(), 1)
        background = -_peak_nearby(-level, _BACKGROUND_REACH)
        return self._per_feature_frame(peak), self._per_feature_frame(background)

    @torch.no_grad()
    def forward(self, features: Tensor) -> Cells:
        power = (features[:, :4] * _NEPERS).exp_()
        energy = power.sum(1)
        peak, background = self._peak_and_background(energy)

        floor = peak.exp() * _FLOOR
        floored = energy + floor
        level = floored.log()
        pressure = (power[:, 0] + floor * _PRESSURE_SHARE).log_()
        rise = level - background

        intensity = features[:, 4:].roll(1, 1)  # from y, z, x
        intensity *= (energy / floored * self.intensity_scale)[:, None]
        focus = _dot(intensity, intensity).sqrt_()
        steadiness = _dot(intensity[:, :, 1:], intensity[:, :, :-1])
        dominant = _dominant_direction(intensity, focus, rise)

        values = {
            "level": pressure - peak,
            "rise": rise,
            "velocity": pressure - level,
            "focus": focus,
            "steadiness": functional.pad(steadiness, (0, 0, 1, 0)),
            "agreement": _dot(intensity, dominant[..., None]),
            "band": torch.linspace(-1, 1, level.shape[2], device=level.device),
        }
        maps = [scale * values[name] + offset for name, (scale, offset) in _NORMALISATION.items()]
        channels_last = torch.stack(torch.broadcast_tensors(*maps), -1)
        return Cells(channels_last.permute(0, 3, 1, 2), intensity)
