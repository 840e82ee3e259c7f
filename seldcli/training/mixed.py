"""Segments that are mixed as training goes: whole scenes from clips, and unknown sounds added to a corpus.

Rendering a batch's audio would take several times as long as learning from it. So single sounds are rendered
at a slower pace, and each segment is a new sum of their features.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator

from seldcli.errors import SeldError
from seldcli.events import Events
from seldcli.features.floor import floored
from seldcli.features.mel import band_edges
from seldcli.features.patterns import feature_patterns
from seldcli.model import NetworkSpec
from seldcli.nn.batch import Batch
from seldcli.nn.recipe import Recipe
from seldcli.presets import INTENSITY_CUES, FeatureSpec
from seldcli.spec.scenes import SYNTH_RATE
from seldcli.synth.background import Backgrounds
from seldcli.synth.signals import SoundMaker
from seldcli.synth.stems import background_stem, recorded_stem, source_stem
from seldcli.synth.unknown import unknown_sound
from seldcli.targets import Targets
from seldcli.training.data import Segments
from seldcli.training.examples import Example
from seldcli.training.stock import Stem, Stock, from_additive, loudness, to_additive

_EPOCH = 1600  # scenes that count as one
_BACKGROUND_SAMPLES = 5 * SYNTH_RATE

# Of a scene. Levels are in dB against the usual event's.
_TRACKS = {0: 0.2, 1: 0.35, 2: 0.4, 3: 0.05}  # of labelled sounds, with their chances
_EVENT_DB = (-6, 6)
_PAUSES = (-3, 25)  # label frames from the end of a stem to the start of the next
_SAME_CLASS = 0.3  # chance that a sound stays where its class sounds already
_INTERFERER_CHANCE = 0.3  # beside events; a scene without any has more
_SOUNDS_WITHOUT_EVENTS = (0, 1, 1, 2, 2, 3)  # one of these counts is drawn
_INTERFERER_DB = (-15, 5)
_BACKGROUND_DB = (-40, -12)
_RECORDED_CHANCE = 0.5
_RECORDED_DB = (-30, -6)
_LEVEL_DB = (-30, 5)  # of the whole, which covers the usual levels of recordings
_NARROW_CHANCE, _NARROW_HZ = 0.1, (7000, 8000)

# The share of a corpus's segments that gives way to scenes without events, which `blend` adds to the others.
_REPLACED = 0.2
_FULL_SHARE_AT = 4800  # segments; a network first has to learn the classes at all


def require_foa_maps(spec: FeatureSpec, option: str, advice: str) -> None:
    """Refuse features that sounds cannot be added to."""
    if len(spec.cues) > 1 or spec.cues[0] not in INTENSITY_CUES:
        arrays = "+".join(map(str, spec.arrays))
        problem = f"{option} needs the intensity maps of FOA, not {spec.preset} features of {arrays}"
        raise SeldError(problem, advice)


def _gain(rng: Generator, decibels: tuple[float, float]) -> float:
    """Of power."""
    return 10 ** (rng.uniform(*decibels) / 10)


def _source(maker: SoundMaker, label: int, spec: FeatureSpec, rng: Generator) -> Stem:
    audio, events = source_stem(maker, label, rng)
    return Stem.of(audio, spec, events)


def _add(maps: np.ndarray, sound: np.ndarray, start: int, gain: float) -> None:
    """Add a sound from a feature frame on, which may lie before the first."""
    part = sound[:, max(-start, 0) : max(maps.shape[1] - start, 0)]
    maps[:, max(start, 0) :][:, : part.shape[1]] += gain * part


def _add_throughout(maps: np.ndarray, stem: Stem, gain: float, rng: Generator) -> None:
    """Add a background from a random place in it. One that is too short repeats."""
    length = stem.maps.shape[1]
    first = -int(rng.integers(max(length - maps.shape[1], 0) + 1))
    for start in range(first, maps.shape[1], length):
        _add(maps, stem.maps, start, gain)


def _maybe_narrow(maps: np.ndarray, spec: FeatureSpec, rng: Generator) -> None:
    """Now and then, empty the bands that a recording at 16 kHz lacks, as those of most USB arrays do."""
    if rng.random() < _NARROW_CHANCE:
        maps[..., band_edges(spec)[:-2] > rng.uniform(*_NARROW_HZ)] = 0


class Surroundings:
    """All that must be ignored.

    Its methods add to additive maps in which events have the `level`, after `seen` segments of training.
    """

    def __init__(self, spec: FeatureSpec, seed: int, backgrounds: Backgrounds | None) -> None:
        self.spec = spec.for_foa or spec
        self._kept = backgrounds.loaded() if backgrounds else []
        self._sounds = Stock(self._unknown, [seed, 3], first=24, every=20, most=200)
        self._rooms = Stock(self._room, [seed, 4], first=8, every=128, most=64)
        self._recorded = Stock(self._recording, [seed, 5], first=8, every=50, most=100)

    def add_room(self, maps: np.ndarray, level: float, seen: int, rng: Generator) -> None:
        _add_throughout(maps, self._rooms.draw(seen, rng), level * _gain(rng, _BACKGROUND_DB), rng)

    def add_sound(self, maps: np.ndarray, level: float, seen: int, rng: Generator) -> None:
        sound = self._sounds.draw(seen, rng).maps
        middle = int(rng.integers(maps.shape[1]))
        _add(maps, sound, middle - sound.shape[1] // 2, level * _gain(rng, _INTERFERER_DB))

    def takes_recording(self, rng: Generator) -> bool:
        """Draw whether a segment gets one of the user's backgrounds."""
        return bool(self._kept) and rng.random() < _RECORDED_CHANCE

    def add_recording(self, maps: np.ndarray, level: float, seen: int, rng: Generator) -> None:
        _add_throughout(maps, self._recorded.draw(seen, rng), level * _gain(rng, _RECORDED_DB), rng)

    def without_events(self, maps: np.ndarray, level: float, seen: int, rng: Generator) -> None:
        """Add a whole scene. A recorded one is heard as it is."""
        if self.takes_recording(rng):
            self.add_recording(maps, level, seen, rng)
        else:
            self.add_room(maps, level, seen, rng)
            for _ in range(rng.choice(_SOUNDS_WITHOUT_EVENTS)):
                self.add_sound(maps, level, seen, rng)

    def _unknown(self, _: int, rng: Generator) -> Stem:
        return _source(unknown_sound, 0, self.spec, rng)

    def _room(self, _: int, rng: Generator) -> Stem:
        return Stem.of(background_stem(_BACKGROUND_SAMPLES, rng), self.spec)

    def _recording(self, _: int, rng: Generator) -> Stem:
        return Stem.of(recorded_stem(self._kept, _BACKGROUND_SAMPLES, rng), self.spec)


class WithSurroundings(Segments):
    """A corpus's segments with the user's backgrounds, and generated ones if the recipe has `unknown`."""

    def __init__(
        self,
        examples: Sequence[Example],
        spec: NetworkSpec,
        recipe: Recipe,
        seed: int,
        backgrounds: Backgrounds | None,
    ) -> None:
        super().__init__(examples, spec, recipe, seed)
        self.surroundings = Surroundings(spec.features, seed, backgrounds)

    def batch(self, number: int, rng: Generator) -> Batch:
        batch = super().batch(number, rng)
        spec, around = self.spec.features, self.surroundings
        has_unknown = "unknown" in self.recipe.augment
        seen = number * self.batch_size
        replaced_share = _REPLACED * min(seen / _FULL_SHARE_AT, 1)
        for row, features in enumerate(batch.features.numpy()):
            maps = to_additive(features)
            level = loudness(maps, around.spec)
            if rng.random() < replaced_share:
                maps[:] = 0
                for labels in batch[1:]:
                    labels[row] = 0
                fill = around.without_events if has_unknown else around.add_recording
                fill(maps, level, seen, rng)
            elif around.takes_recording(rng):
                around.add_recording(maps, level, seen, rng)
            if has_unknown:
                _maybe_narrow(maps, spec, rng)
            features[:] = floored(from_additive(maps), spec)
        return batch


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
            _maybe_narrow(maps, spec.features, rng)
            levels = floored(from_additive(maps), spec.features)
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
        return _source(self.makers[label], label, self.surroundings.spec, rng)

    def _scene(self, seen: int, rng: Generator) -> tuple[np.ndarray, Events]:
        """Additive maps and their labels."""
        spec, around = self.spec.features, self.surroundings
        maps = np.zeros((spec.maps, self.frames * spec.per_label, spec.bins), np.float32)
        level = _gain(rng, _LEVEL_DB)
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
                    _add(maps, stem.maps, start * spec.per_label, level * _gain(rng, _EVENT_DB))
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
