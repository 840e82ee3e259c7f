"""Segments of features on disk with their targets, in an order that the seed alone decides."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch

from seldcli.features.floor import floored
from seldcli.features.patterns import FeaturePattern, feature_patterns
from seldcli.model import NetworkSpec
from seldcli.nn.batch import Batch
from seldcli.nn.recipe import Recipe
from seldcli.outputs import Outputs
from seldcli.training.examples import Example
from seldcli.training.perturb import perturb

_SMALLEST_FULL_BATCH = 8  # a tiny corpus repeats its segments to fill a batch, but only up to this many
_CALIBRATION_BATCH = 4


def _in_proportion(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """`count` indices in random order, each as often as its share of the weights says, rounded up or down."""
    ends = np.cumsum(weights / weights.max())
    evenly_spaced = (np.arange(count) + rng.random()) * ends[-1] / count
    return rng.permutation(ends[:-1].searchsorted(evenly_spaced, "right"))


class Segments:
    """An epoch visits every segment once, each under a random pattern if the recipe has `spatial`.

    Where the examples' weights differ, an epoch is as long, and visits segments in proportion to them.
    """

    def __init__(self, examples: Sequence[Example], spec: NetworkSpec, recipe: Recipe, seed: int) -> None:
        self.spec, self.recipe, self.seed = spec, recipe, seed
        self.frames = min(recipe.frames, max(example.frames for example in examples))
        hop = min(recipe.hop or self.frames, self.frames)
        self.examples = examples
        firsts = [np.arange(0, max(example.frames - self.frames, 0) + hop, hop) for example in examples]
        owners = np.repeat(np.arange(len(examples)), [len(each) for each in firsts])
        # A row for each segment: its example's number, and its first label frame.
        self.starts = np.column_stack([owners, np.concatenate(firsts)])
        self.batch_size = min(recipe.batch, max(len(self.starts), _SMALLEST_FULL_BATCH))
        self.per_epoch = math.ceil(len(self.starts) / self.batch_size)  # batches
        self.patterns = feature_patterns(spec.features)
        if "spatial" not in recipe.augment:
            self.patterns = self.patterns[:1]  # the unchanged one
        self._fold = spec.features.arrays[0].fold
        self._order = lru_cache(maxsize=2)(self._shuffled)

    def batch(self, number: int, rng: np.random.Generator) -> Batch:
        """The batch with this number, counted over all epochs."""
        epoch, place = divmod(number, self.per_epoch)
        return self.load(self._order(epoch)[place], rng)

    def augmented(self, number: int, rng: np.random.Generator, strength: float) -> Batch:
        """That batch as the network is trained on it."""
        return perturb(self.batch(number, rng), self.spec.features, self.recipe.augment, rng, strength)

    def random_features(self) -> Iterator[torch.Tensor]:
        """Small batches of features without end, for statistics."""
        rng = np.random.default_rng([self.seed, 0, 2])
        while True:
            yield self.load(rng.integers(len(self.starts), size=_CALIBRATION_BATCH), rng).features

    def holding(self, label: int, rng: np.random.Generator) -> Iterator[tuple[np.ndarray, Outputs]]:
        """The features and targets of the segments in which a class sounds, in random order."""
        places = []
        for example in self.examples:
            events = example.targets.events
            numbers = np.unique(events.frame[events.label == label] // self.frames)
            places += [(example, int(number) * self.frames) for number in numbers]
        for index in rng.permutation(len(places)):
            yield self._cut(*places[index])

    def load(self, indices: np.ndarray, rng: np.random.Generator) -> Batch:
        """The segments at these indices of `starts`."""
        spec = self.spec.features
        features = np.empty((len(indices), spec.maps, self.frames * spec.per_label, spec.bins), np.float32)
        targets = []
        for row, index in enumerate(indices):
            owner, start = self.starts[index].tolist()
            if self.recipe.hop is None:
                start += int(rng.integers(self.frames)) - self.frames // 2
            maps, target = self._cut(self.examples[owner], start)
            pattern = self.patterns[rng.integers(len(self.patterns))]
            pattern(maps, out=features[row])
            targets.append(self._turned(target, pattern))

        def stacked(name: str) -> torch.Tensor:
            return torch.from_numpy(np.stack([getattr(target, name) for target in targets]))

        return Batch(torch.from_numpy(features), stacked("activity"), stacked("vectors"), stacked("distance"))

    def _shuffled(self, epoch: int) -> np.ndarray:
        """An epoch's indices of `starts`, shaped (batches, batch size)."""
        rng = np.random.default_rng([self.seed, epoch, 0])
        order = rng.permutation(len(self.starts))
        weights = np.array([example.weight for example in self.examples], float)
        size = self.per_epoch * self.batch_size
        if weights.min() < weights.max():
            order = order[_in_proportion(weights[self.starts[order, 0]], size, rng)]
        return np.resize(order, (self.per_epoch, self.batch_size))

    def _cut(self, example: Example, start: int) -> tuple[np.ndarray, Outputs]:
        """The features and targets of the whole segment that starts nearest to this label frame."""
        spec, per_label = self.spec, self.spec.features.per_label
        length = min(self.frames, example.frames)
        start = min(max(start, 0), example.frames - length)
        maps = floored(example.features.read(start * per_label, (start + length) * per_label), spec.features)
        target = example.targets.dense(start, length, spec.tracks, spec.classes)
        if maps.shape[1] < self.frames * per_label:
            # A short clip repeats, and a partial last frame is drawn out.
            rows = np.arange(self.frames * per_label) % (length * per_label)
            maps = maps.take(rows, axis=1, mode="clip")
            target = target[np.arange(self.frames) % length]
        return maps, target

    def _turned(self, target: Outputs, pattern: FeaturePattern) -> Outputs:
        vectors = pattern.transform.apply(target.vectors)
        if self._fold:  # the pattern may have taken a source to the side that the array does not report
            active = target.activity > 0
            vectors[active] = self._fold.apply(vectors[active])
        return replace(target, vectors=vectors)
