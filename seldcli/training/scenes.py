"""Scenes that are mixed from clips as training goes.

Rendering a batch's audio would take several times as long as learning from it. So single sounds are rendered
at a slower pace, and each segment is a new sum of their features.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator

from seldcli.events import Events
from seldcli.features.floor import floored
from seldcli.features.patterns import feature_patterns
from seldcli.model import NetworkSpec
from seldcli.nn.batch import Batch
from seldcli.nn.recipe import Recipe
from seldcli.synth.background import Backgrounds
from seldcli.synth.signals import SoundMaker
from seldcli.targets import Targets
from seldcli.training.data import Segments
from seldcli.training.perturb import ripple
from seldcli.training.stock import Stem, Stock, add_at, from_additive, power_gain
from seldcli.training.surroundings import Surroundings, maybe_narrow

_EPOCH = 1600  # scenes that count as one

# Of a scene. Levels are in dB against the usual event's.
_TRACKS = {0: 0.14, 1: 0.18, 2: 0.5, 3: 0.18}  # of labelled sounds, with their chances
_EVENT_DB = (-6, 6)
_PAUSES = (-5, 15)  # label frames from the end of a stem to the start of the next
_SAME_CLASS = 0.3  # chance that a sound stays where its class sounds already
_INTERFERER_CHANCE = 0.15  # beside events; a scene without any has more
_LEVEL_DB = (-30, 5)  # of the whole, which covers the usual levels of recordings

# Of a scene's microphone: X, Y and Z against W in dB, and the intensity's length in nepers.
_TREBLE_DB, _RIPPLE_DB = 6.0, 1.3
_FOCUS, _FOCUS_RIPPLE, _MOST_FOCUS = (-0.7, 0.4), 0.15, 0.1


def _change_microphone(features: np.ndarray, rng: Generator) -> None:
    """Real ones differ far more than simulated ones, and a network would take an unfamiliar one for noise."""
    bands = features.shape[2]
    treble = rng.uniform(-_TREBLE_DB, _TREBLE_DB) * np.linspace(0, 1, bands, dtype=np.float32) ** 1.5
    features[1:4] += treble + ripple(bands, _RIPPLE_DB, rng)
    features[4:] *= np.exp(np.minimum(rng.uniform(*_FOCUS) + ripple(bands, _FOCUS_RIPPLE, rng), _MOST_FOCUS))


class SceneSegments(Segments):
    """Scenes from a sound maker for each class. No two are alike, so there is no corpus to pass over."""

    def __init__(
        self,
        makers: Sequence[SoundMaker],
        spec: NetworkSpec,
        recipe: Recipe,
        seed: int,
        backgrounds: Backgrounds | None,
    ) -> None:
        self.makers, self.spec, self.recipe, self.seed = makers, spec, recipe, seed
        self.examples = []
        self.frames, self.batch_size = recipe.frames, recipe.batch
        self.per_epoch = math.ceil(_EPOCH / self.batch_size)
        self.patterns = feature_patterns(spec.features) if "spatial" in recipe.augment else []
        self.surroundings = Surroundings(spec.features, seed, backgrounds)
        first = max(32, len(makers))
        self._sounds = Stock(self._of_class, [seed, 6], first, every=16, most=max(400, first))

    def batch(self, number: int, rng: Generator) -> Batch:
        spec, features, targets = self.spec, [], []
        for _ in range(self.batch_size):
            maps, events = self._scene(number * self.batch_size, rng)
            maybe_narrow(maps, spec.features, rng)
            levels = floored(from_additive(maps), spec.features)
            _change_microphone(levels, rng)
            if self.patterns:
                pattern = self.patterns[rng.integers(len(self.patterns))]
                levels, events = pattern(levels), events.transformed(pattern.transform)
            features.append(levels)
            targets.append(Targets.of(events).dense(0, self.frames, spec.tracks, spec.classes))
        labels = [[getattr(each, name) for each in targets] for name in ("activity", "vectors", "distance")]
        return Batch(*(torch.from_numpy(np.stack(rows)) for rows in (features, *labels)))

    def random_features(self) -> Iterator[torch.Tensor]:
        rng = np.random.default_rng([self.seed, 0, 2])
        while True:
            yield self.batch(0, rng).features

    def _of_class(self, number: int, rng: Generator) -> Stem:
        label = number % len(self.makers)
        return Stem.of_source(self.makers[label], label, self.surroundings.spec, rng)

    def _scene(self, seen: int, rng: Generator) -> tuple[np.ndarray, Events]:
        """Additive maps and their labels."""
        spec, around = self.spec.features, self.surroundings
        maps = np.zeros((spec.maps, self.frames * spec.per_label, spec.bins), np.float32)
        level = power_gain(rng, _LEVEL_DB)
        tracks = rng.choice(list(_TRACKS), p=list(_TRACKS.values()))
        if not tracks:
            around.without_events(maps, level, seen, rng)
            return maps, Events.empty()

        around.add_room(maps, level, seen, rng)
        if around.takes_recording(rng):
            around.add_recording(maps, level, seen, rng)
        if rng.random() < _INTERFERER_CHANCE:
            around.add_sound(maps, level, seen, rng)
        sounding = np.zeros((self.frames, self.spec.classes), int)
        parts = [Events.empty()]
        for track in range(tracks):
            for stem, start in self._track(seen, rng):
                events = replace(
                    stem.events, frame=stem.events.frame + start, track=stem.events.track + track
                )
                events = events.select((events.frame >= 0) & (events.frame < self.frames))
                others = sounding[events.frame, events.label].max(initial=0)
                if not others or (others < self.spec.tracks and rng.random() < _SAME_CLASS):
                    add_at(maps, stem.maps, start * spec.per_label, level * power_gain(rng, _EVENT_DB))
                    sounding[events.frame, events.label] += 1
                    parts.append(events)
        return maps, Events.concatenate(parts)

    def _track(self, seen: int, rng: Generator) -> Iterator[tuple[Stem, int]]:
        """One stem after another, each with the label frame at which it starts. The first may have begun."""
        start = None
        while start is None or start < self.frames:
            stem = self._sounds.draw(seen, rng)
            length = stem.maps.shape[1] // self.spec.features.per_label
            if start is None:
                start = int(rng.integers(-length * 2 // 3, self.frames // 2))
            yield stem, start
            start += length + int(rng.integers(*_PAUSES))
