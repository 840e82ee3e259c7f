"""Random changes to a batch of features, with the changes that they make to its labels."""

import math

import numpy as np
import torch
from torch import Tensor

from seldcli.nn.batch import Batch
from seldcli.presets import FeatureSpec, Group

# These ranges are for a strength of one, and grow with it.
_STRETCH = 0.25  # the greatest natural logarithm of a change of speed
_SHIFT_BANDS = 4
_CONTRAST = 0.3  # the greatest share by which the level's swings grow or shrink
_DROPPED_BANDS = 22
_BLEND_CHANCE = 0.5

_STEPS_TO_STRENGTH_ONE = 1200
_GREATEST_STRENGTH = 1.5  # twice as strong did worse even in long runs
_EQUALISER_DB, _EQUALISER_ORDERS = 6.0, 6  # the greatest size and the number of its cosines over the bands
_BLEND_DB = 8.0  # the greatest change of an added segment's level
_MASK_FRAMES, _MASK_BANDS, _MASK_PERIOD = 24, 16, 100  # the longest spans, and the feature frames of a period
_NEPERS = math.log(10) / 10  # of power, in a decibel


def strength_at(step: int) -> float:
    """Short runs learn most from mild changes and long ones from strong, so strength grows as a run lasts."""
    return min(math.sqrt(step / _STEPS_TO_STRENGTH_ONE), _GREATEST_STRENGTH)


def _banded(group: Group) -> slice:
    """The maps whose last axis is frequency. GCC's is lag."""
    return group.levels if group.cue == "gcc" else slice(group.levels.start, group.cues.stop)


def _stretched(batch: Batch, strength: float, rng: np.random.Generator) -> Batch:
    """Each segment at its own speed. One that runs out starts again."""
    log_speeds = strength * rng.uniform(-_STRETCH, _STRETCH, (len(batch.features), 1))
    speeds = torch.from_numpy(np.exp(log_speeds))

    def resampled(segments: Tensor, axis: int) -> Tensor:
        result, steps = torch.empty_like(segments), segments.shape[axis + 1]
        picks = ((torch.arange(steps) + 0.5) * speeds).long() % steps
        for segment, pick, out in zip(segments, picks, result, strict=True):
            torch.index_select(segment, axis, pick, out=out)
        return result

    return Batch(resampled(batch.features, 1), *(resampled(labels, 0) for labels in batch[1:]))


def _shift(maps: np.ndarray, bands: int) -> None:
    """Move the maps down the last axis in place, repeating the edge."""
    if bands < 0:
        maps, bands = maps[..., ::-1], -bands
    if bands:
        maps[..., :-bands] = maps[..., bands:]
        maps[..., -bands:] = maps[..., -1:]


def _recolour(features: np.ndarray, spec: FeatureSpec, strength: float, rng: np.random.Generator) -> None:
    """Shift the bands, equalise, change the contrast, and hold one span of bands at its mean."""
    orders = np.arange(_EQUALISER_ORDERS)[:, None]
    shapes = np.cos(orders * np.linspace(0, np.pi, spec.bins)) / np.maximum(orders, 1) ** 0.5
    for segment in features:
        shift, contrast = (strength * rng.uniform(-1, 1, 2) * (_SHIFT_BANDS, _CONTRAST)).tolist()
        curve = (rng.uniform(-_EQUALISER_DB, _EQUALISER_DB, len(orders)) @ shapes).astype(np.float32)
        width = rng.integers(round(strength * _DROPPED_BANDS) + 1)
        lowest = rng.integers(spec.bins - width + 1)
        dropped = slice(lowest, lowest + width)
        for group in spec.groups:
            _shift(segment[_banded(group)], round(shift))
            levels = segment[group.levels]
            # Every channel takes the same gain, so the differences between them stay true.
            levels += contrast * (levels[0] - levels[0].mean(0)) + curve
            means = levels[..., dropped].mean(1, keepdims=True)
            segment[_banded(group), :, dropped] = 0
            levels[..., dropped] = means


def _energy(power: Tensor, group: Group) -> Tensor:
    """What a cell's cue is weighted by when two recordings are added."""
    return power[0] + power[1:].mean(0) if group.cue in ("intensity", "encoded") else power.sum(0)


def _add_features(segment: Tensor, other: Tensor, gain_db: float, spec: FeatureSpec) -> None:
    """As if the audio were added: powers add, and the louder's cues prevail."""
    for group in spec.groups:
        own = (segment[group.levels] * _NEPERS).exp_()
        both = (other[group.levels] + gain_db).mul_(_NEPERS).exp_().add_(own)
        kept = _energy(own, group) / _energy(both, group)
        if group.cue == "gcc":  # every frequency counts equally towards each lag
            kept = kept.mean(1, keepdim=True)
        segment[group.cues].lerp_(other[group.cues], 1 - kept)
        torch.div(both.log_(), _NEPERS, out=segment[group.levels])


def _add_labels(labels: Tensor, other: Tensor, taken: Tensor) -> None:
    """Put `other` in the tracks after the `taken` ones. Labels are (frames, tracks, classes, ...)."""
    tracks = labels.shape[1]
    for count in range(tracks):
        where = (taken == count)[:, None]  # (frames, 1, classes)
        if labels.ndim == 4:
            where = where[..., None]
        labels[:, count:] += torch.where(where, other[:, : tracks - count], 0)


def _blend(batch: Batch, spec: FeatureSpec, strength: float, rng: np.random.Generator) -> None:
    """Add another segment to some, where the tracks have room for the sources of both."""
    counts = batch.active.sum(2)  # of sources, (batch, frames, classes)
    tracks = batch.active.shape[2]
    original = Batch(*(each.clone() for each in batch))
    for row in np.flatnonzero(rng.random(len(counts)) < strength * _BLEND_CHANCE):
        fits = ((counts + counts[row]).flatten(1).amax(1) <= tracks).numpy()
        fits[row] = False
        if fits.any():
            other = rng.choice(np.flatnonzero(fits))
            _add_features(batch.features[row], original.features[other], rng.uniform(-1, 1) * _BLEND_DB, spec)
            for labels, others in zip(batch[1:], original[1:], strict=True):
                _add_labels(labels[row], others[other], counts[row])


def _mask(features: Tensor, spec: FeatureSpec, rng: np.random.Generator) -> None:
    """In each period, one span of frames and one of bands take the batch's mean."""
    mean = features.mean(dim=(0, 2))[:, None]
    for segment in features:
        for period in segment.split(_MASK_PERIOD, dim=1):
            frames, bands = rng.integers(_MASK_FRAMES), rng.integers(_MASK_BANDS)
            start, low = rng.integers(_MASK_PERIOD - frames), rng.integers(spec.bins - bands)
            period[:, start : start + frames] = mean
            for maps in map(_banded, spec.groups):
                period[maps, :, low : low + bands] = mean[maps, :, low : low + bands]


def perturb(
    batch: Batch, spec: FeatureSpec, kinds: frozenset[str], rng: np.random.Generator, strength: float = 1.0
) -> Batch:
    """Apply the `kinds` of `spec.AUGMENTATIONS` but `spatial`, which loading does. It may change `batch`."""
    if "spectral" in kinds:
        batch = _stretched(batch, strength, rng)
        _recolour(batch.features.numpy(), spec, strength, rng)
    if "blend" in kinds:
        _blend(batch, spec, strength, rng)
    if "mask" in kinds:
        _mask(batch.features, spec, rng)
    return batch
