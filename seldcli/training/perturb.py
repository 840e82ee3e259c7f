"""Random changes to a batch of features, with the changes that they make to its labels.

NumPy does the sums, since torch rounds differently on different numbers of threads.
"""

import math
from functools import cache

import numpy as np

from seldcli.nn.batch import Batch
from seldcli.presets import INTENSITY_CUES, FeatureSpec, Group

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
    return slice(group.levels.start, group.cues.stop) if group.by_frequency else group.levels


def _stretch(batch: Batch, strength: float, rng: np.random.Generator) -> None:
    """Give each segment its own speed. One that runs out starts again."""
    features, *labels = (each.numpy() for each in batch)
    speeds = np.exp(strength * rng.uniform(-_STRETCH, _STRETCH, (len(features), 1)))

    def resample(segments: np.ndarray, axis: int) -> None:
        steps = segments.shape[axis + 1]
        picks = ((np.arange(steps) + 0.5) * speeds).astype(int) % steps
        for segment, pick in zip(segments, picks, strict=True):
            segment[:] = segment.take(pick, axis)

    resample(features, 1)
    for each in labels:
        resample(each, 0)


def _shift(maps: np.ndarray, bands: int) -> None:
    """Move the maps down the last axis in place, repeating the edge."""
    if bands < 0:
        maps, bands = maps[..., ::-1], -bands
    if bands:
        maps[..., :-bands] = maps[..., bands:]
        maps[..., -bands:] = maps[..., -1:]


@cache
def _cosines(bands: int) -> np.ndarray:
    orders = np.arange(_EQUALISER_ORDERS)[:, None]
    return np.cos(orders * np.linspace(0, np.pi, bands)) / np.maximum(orders, 1) ** 0.5


def ripple(bands: int, size: float, rng: np.random.Generator) -> np.ndarray:
    """A smooth random curve over the bands, from cosines of up to that size."""
    return (rng.uniform(-size, size, _EQUALISER_ORDERS) @ _cosines(bands)).astype(np.float32)


def _recolour(features: np.ndarray, spec: FeatureSpec, strength: float, rng: np.random.Generator) -> None:
    """Shift the bands, equalise, change the contrast, and hold one span of bands at its mean."""
    for segment in features:
        shift, contrast = (strength * rng.uniform(-1, 1, 2) * (_SHIFT_BANDS, _CONTRAST)).tolist()
        curve = ripple(spec.bins, _EQUALISER_DB, rng)
        width = rng.integers(min(round(strength * _DROPPED_BANDS), spec.bins) + 1)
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


def _energy(power: np.ndarray, group: Group) -> np.ndarray:
    """What a cell's cue is weighted by when two recordings are added."""
    return power[0] + power[1:].mean(0) if group.cue in INTENSITY_CUES else power.sum(0)


def add_features(segment: np.ndarray, other: np.ndarray, gain_db: float, spec: FeatureSpec) -> None:
    """Add `other` to (maps, frames, bins) as if it were audio: powers add, and the louder's cues prevail."""
    for group in spec.groups:
        own = np.exp(segment[group.levels] * _NEPERS)
        both = np.exp((other[group.levels] + float(gain_db)) * _NEPERS)
        both += own
        kept = _energy(own, group) / _energy(both, group)
        if not group.by_frequency:  # every frequency counts equally towards each lag
            kept = kept.mean(1, keepdims=True)
        segment[group.cues] += (1 - kept) * (other[group.cues] - segment[group.cues])
        np.divide(np.log(both, out=both), _NEPERS, out=segment[group.levels])


def _add_labels(labels: list[np.ndarray], others: list[np.ndarray], taken: np.ndarray) -> None:
    """Put the other segment's sources in the tracks after the `taken` ones, (frames, classes) in number.

    Each list is a segment's activity, vectors and distance, shaped (frames, tracks, classes, ...).
    """
    frame, track, label = others[0].nonzero()
    free_track = track + taken[frame, label]
    for own, other in zip(labels, others, strict=True):
        own[frame, free_track, label] = other[frame, track, label]


def _blend(batch: Batch, spec: FeatureSpec, strength: float, rng: np.random.Generator) -> None:
    """Add another segment to some, where the tracks have room for the sources of both."""
    arrays = [each.numpy() for each in batch]
    features, *labels = arrays
    counts = batch.active.numpy().sum(2).astype(int)  # of sources, (batch, frames, classes)
    tracks = batch.active.shape[2]
    pairs = []
    for row in np.flatnonzero(rng.random(len(counts)) < strength * _BLEND_CHANCE):
        fits = (counts + counts[row]).max((1, 2)) <= tracks
        fits[row] = False
        if fits.any():
            pairs.append((row, rng.choice(np.flatnonzero(fits)), rng.uniform(-1, 1) * _BLEND_DB))
    # Rows change in order, so only one that is added to a later row needs a copy.
    originals = {other: [each[other].copy() for each in arrays] for row, other, _ in pairs if other < row}
    for row, other, gain_db in pairs:
        other_features, *other_labels = originals.get(other) or [each[other] for each in arrays]
        add_features(features[row], other_features, gain_db, spec)
        _add_labels([each[row] for each in labels], other_labels, counts[row])


def _mask(features: np.ndarray, spec: FeatureSpec, rng: np.random.Generator) -> None:
    """In each period, one span of frames and one of bands take the batch's mean."""
    mean = features.mean((0, 2))[:, None]
    banded = [_banded(group) for group in spec.groups]
    for segment in features:
        for first in range(0, segment.shape[1], _MASK_PERIOD):
            period = segment[:, first : first + _MASK_PERIOD]
            frames, bands = rng.integers(_MASK_FRAMES), rng.integers(min(_MASK_BANDS, spec.bins))
            start, low = rng.integers(_MASK_PERIOD - frames), rng.integers(spec.bins - bands)
            period[:, start : start + frames] = mean
            for maps in banded:
                period[maps, :, low : low + bands] = mean[maps, :, low : low + bands]


def perturb(
    batch: Batch, spec: FeatureSpec, kinds: frozenset[str], rng: np.random.Generator, strength: float = 1.0
) -> Batch:
    """Change a batch in place, and return it. Loading does the `kinds` of augmentation that are not here."""
    if "spectral" in kinds:
        _stretch(batch, strength, rng)
        _recolour(batch.features.numpy(), spec, strength, rng)
    if "blend" in kinds:
        _blend(batch, spec, strength, rng)
    if "mask" in kinds:
        _mask(batch.features.numpy(), spec, rng)
    return batch
