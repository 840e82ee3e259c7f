"""Segments of memory-mapped features with their targets, in an order that the seed alone decides."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch

from seldcli.features.patterns import feature_patterns
from seldcli.io.featurefile import FeatureFile
from seldcli.model import NetworkSpec
from seldcli.nn.batch import Batch
from seldcli.nn.recipe import Recipe
from seldcli.targets import Labels


@dataclass(frozen=True, eq=False)
class Example:
    features: FeatureFile
    labels: Labels

    @property
    def frames(self) -> int:
        return self.features.spec.label_frames(self.features.frames)


class Segments:
    """An epoch visits every segment once, each under a random pattern if the recipe has `spatial`."""

    def __init__(self, examples: Sequence[Example], spec: NetworkSpec, recipe: Recipe, seed: int) -> None:
        self.examples, self.spec, self.recipe, self.seed = examples, spec, recipe, seed
        self.frames = min(recipe.frames, max(example.frames for example in examples))
        hop = min(recipe.hop or self.frames, self.frames)
        self.starts = [
            (example, start)
            for example in examples
            for start in range(0, max(example.frames - self.frames, 0) + hop, hop)
        ]
        self.batch_size = min(recipe.batch, max(len(self.starts), 8))
        self.per_epoch = -(-len(self.starts) // self.batch_size)
        self.patterns = feature_patterns(spec.features)[: None if "spatial" in recipe.augment else 1]
        self._order = lru_cache(maxsize=2)(self._shuffled)

    def _shuffled(self, epoch: int) -> np.ndarray:
        order = np.random.default_rng([self.seed, epoch, 0]).permutation(len(self.starts))
        return np.resize(order, (self.per_epoch, self.batch_size))

    def batch(self, number: int, rng: np.random.Generator) -> Batch:
        epoch, place = divmod(number, self.per_epoch)
        return self.load(self._order(epoch)[place], rng)

    def load(self, indices: np.ndarray, rng: np.random.Generator) -> Batch:
        """The segments at these indices of `starts`."""
        spec, per_label = self.spec, self.spec.features.per_label
        features = np.empty(
            (len(indices), spec.features.maps, self.frames * per_label, spec.features.bins), "f4"
        )
        targets = []
        for row, index in enumerate(indices):
            example, start = self.starts[index]
            if self.recipe.hop is None:
                start += int(rng.integers(self.frames)) - self.frames // 2
            length = min(self.frames, example.frames)
            start = min(max(start, 0), example.frames - length)
            maps = example.features.mapped()[:, start * per_label : (start + length) * per_label]
            target = example.labels.dense(start, length, spec.tracks, spec.classes)
            if (
                maps.shape[1] < features.shape[2]
            ):  # a short clip repeats, and a partial last frame is drawn out
                rows = np.arange(features.shape[2]) % (length * per_label)
                maps, target = maps.take(rows, axis=1, mode="clip"), target[np.arange(self.frames) % length]
            pattern = self.patterns[rng.integers(len(self.patterns))]
            pattern(maps, out=features[row])
            targets.append((target.activity, pattern.transform.apply(target.vectors), target.distance))
        return Batch(*map(torch.from_numpy, (features, *map(np.stack, zip(*targets, strict=True)))))
