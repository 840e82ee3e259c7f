"""Random changes to a batch of features that leave its labels true."""

import numpy as np
import torch
from torch import Tensor

from seldcli.nn.data import Batch
from seldcli.presets import FeatureSpec

_EQUALISER_DB = 6.0
_SHIFT_BANDS = 2
_MASK_FRAMES, _MASK_BANDS, _MASK_PERIOD = 24, 16, 100


def _spectral(features: Tensor, spec: FeatureSpec, rng: np.random.Generator) -> None:
    """A random gain and smooth equaliser, and a shift along the bands."""
    orders = np.arange(6)[:, None]
    shapes = np.cos(orders * np.linspace(0, np.pi, spec.bins)) / np.maximum(orders, 1) ** 0.5
    curves = rng.uniform(-_EQUALISER_DB, _EQUALISER_DB, (len(features), 1, 1, len(orders))) @ shapes
    shifts = rng.integers(-_SHIFT_BANDS, _SHIFT_BANDS + 1, len(features))
    for group in spec.groups:
        banded = slice(group.levels.start, group.cues.stop) if group.cue == "intensity" else group.levels
        for segment, shift in zip(features, shifts, strict=True):
            segment[banded] = segment[banded][..., (torch.arange(spec.bins) + shift).clamp(0, spec.bins - 1)]
        features[:, group.levels] += torch.from_numpy(curves.astype(np.float32))


def _mask(features: Tensor, spec: FeatureSpec, rng: np.random.Generator) -> None:
    """In each period, one span of frames and one of bands take the batch's mean. GCC's lags are no bands."""
    mean = features.mean(dim=(0, 2))[:, None]
    banded = torch.ones(spec.maps, dtype=torch.bool)
    for group in spec.groups:
        banded[group.cues] = group.cue != "gcc"
    for segment in features:
        for period in segment.split(_MASK_PERIOD, dim=1):
            frames, bands = rng.integers(_MASK_FRAMES), rng.integers(_MASK_BANDS)
            start, low = rng.integers(_MASK_PERIOD - frames), rng.integers(spec.bins - bands)
            period[:, start : start + frames] = mean
            period[banded, :, low : low + bands] = mean[banded, :, low : low + bands]


def perturb(batch: Batch, spec: FeatureSpec, kinds: frozenset[str], rng: np.random.Generator) -> Batch:
    """Apply the `kinds` of `spec.AUGMENTATIONS` but `spatial`, which loading does. The batch may be changed."""
    if "spectral" in kinds:
        _spectral(batch.features, spec, rng)
    if "mask" in kinds:
        _mask(batch.features, spec, rng)
    return batch
