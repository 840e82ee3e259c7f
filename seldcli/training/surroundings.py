"""What a model must ignore, and a corpus's segments with that added."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from seldcli.errors import SeldError
from seldcli.features.floor import floored
from seldcli.features.mel import band_edges
from seldcli.model import NetworkSpec
from seldcli.nn.batch import Batch
from seldcli.nn.recipe import Recipe
from seldcli.presets import INTENSITY_CUES, FeatureSpec
from seldcli.spec.scenes import SYNTH_RATE
from seldcli.synth.background import Backgrounds
from seldcli.synth.stems import background_stem, recorded_stem
from seldcli.synth.unknown import unknown_sound
from seldcli.training.data import Segments
from seldcli.training.examples import Example
from seldcli.training.perturb import perturb
from seldcli.training.stock import Stem, Stock, add_at, from_additive, loudness, power_gain, to_additive

GENERATED_KINDS = frozenset({"ambience", "unknown"})  # of augmentation
_BACKGROUND_SAMPLES = 5 * SYNTH_RATE

# Levels are in dB against the usual event's.
_SOUNDS_WITHOUT_EVENTS = (0, 1, 1, 2, 2, 3)  # one of these counts is drawn for a scene
_INTERFERER_DB = (-15, 5)
_BACKGROUND_DB = (-40, -12)
_RECORDED_CHANCE = 0.5
_RECORDED_DB = (-30, -6)
_NARROW_CHANCE, _NARROW_HZ = 0.1, (7000, 8000)

# The share of a corpus's segments that gives way to scenes without events, which `blend` adds to the others.
_REPLACED = 0.2
_FULL_SHARE_AT = 4800  # segments; a network first has to learn the classes at all
# `ambience` makes this share of the segments an empty room, and adds such a room to as many.
_AMBIENT = 1 / 8
_AMBIENT_STRENGTH = 0.5  # of an empty room's `spectral`


def require_foa_maps(spec: FeatureSpec, option: str, advice: str) -> None:
    """Refuse features that sounds cannot be added to."""
    if len(spec.cues) > 1 or spec.cues[0] not in INTENSITY_CUES:
        arrays = "+".join(map(str, spec.arrays))
        problem = f"{option} needs the intensity maps of FOA, not {spec.preset} features of {arrays}"
        raise SeldError(problem, advice)


def _add_throughout(maps: np.ndarray, stem: Stem, gain: float, rng: Generator) -> None:
    """Add a background from a random place in it. One that is too short repeats."""
    length = stem.maps.shape[1]
    first = -int(rng.integers(max(length - maps.shape[1], 0) + 1))
    for start in range(first, maps.shape[1], length):
        add_at(maps, stem.maps, start, gain)


def maybe_narrow(maps: np.ndarray, spec: FeatureSpec, rng: Generator) -> None:
    """Now and then, empty the bands that a recording at 16 kHz lacks, as those of most USB arrays do."""
    if rng.random() < _NARROW_CHANCE:
        maps[..., band_edges(spec)[:-2] > rng.uniform(*_NARROW_HZ)] = 0


def _empty(maps: np.ndarray, batch: Batch, row: int) -> None:
    maps[:] = 0
    for labels in batch[1:]:
        labels[row] = 0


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
        _add_throughout(maps, self._rooms.draw(seen, rng), level * power_gain(rng, _BACKGROUND_DB), rng)

    def add_sound(self, maps: np.ndarray, level: float, seen: int, rng: Generator) -> None:
        sound = self._sounds.draw(seen, rng).maps
        middle = int(rng.integers(maps.shape[1]))
        add_at(maps, sound, middle - sound.shape[1] // 2, level * power_gain(rng, _INTERFERER_DB))

    @property
    def has_recordings(self) -> bool:
        return bool(self._kept)

    def takes_recording(self, rng: Generator) -> bool:
        """Draw whether a segment gets one of the user's backgrounds."""
        return self.has_recordings and rng.random() < _RECORDED_CHANCE

    def add_recording(self, maps: np.ndarray, level: float, seen: int, rng: Generator) -> None:
        _add_throughout(maps, self._recorded.draw(seen, rng), level * power_gain(rng, _RECORDED_DB), rng)

    def without_events(self, maps: np.ndarray, level: float, seen: int, rng: Generator) -> None:
        """Add a whole scene. A recorded one is heard as it is."""
        if self.takes_recording(rng):
            self.add_recording(maps, level, seen, rng)
        else:
            self.add_room(maps, level, seen, rng)
            for _ in range(rng.choice(_SOUNDS_WITHOUT_EVENTS)):
                self.add_sound(maps, level, seen, rng)

    def _unknown(self, _: int, rng: Generator) -> Stem:
        return Stem.of_source(unknown_sound, 0, self.spec, rng)

    def _room(self, _: int, rng: Generator) -> Stem:
        return Stem.of(background_stem(_BACKGROUND_SAMPLES, rng), self.spec)

    def _recording(self, _: int, rng: Generator) -> Stem:
        return Stem.of(recorded_stem(self._kept, _BACKGROUND_SAMPLES, rng), self.spec)


class WithSurroundings(Segments):
    """A corpus's segments with the user's backgrounds, and with the recipe's GENERATED_KINDS."""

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
        if not (has_unknown or around.has_recordings):
            return batch
        seen = number * self.batch_size
        replaced_share = _REPLACED * min(seen / _FULL_SHARE_AT, 1)
        for row, features in enumerate(batch.features.numpy()):
            maps = to_additive(features)
            level = loudness(maps, around.spec)
            if rng.random() < replaced_share:
                _empty(maps, batch, row)
                fill = around.without_events if has_unknown else around.add_recording
                fill(maps, level, seen, rng)
            elif around.takes_recording(rng):
                around.add_recording(maps, level, seen, rng)
            if has_unknown:
                maybe_narrow(maps, spec, rng)
            features[:] = floored(from_additive(maps), spec)
        return batch

    def augmented(self, number: int, rng: Generator, strength: float) -> Batch:
        """`ambience` comes last, since `blend` would put events into most of its empty rooms."""
        batch = super().augmented(number, rng, strength)
        if "ambience" not in self.recipe.augment:
            return batch
        spec, around, seen = self.spec.features, self.surroundings, number * self.batch_size
        for row, features in enumerate(batch.features.numpy()):
            if rng.random() > 2 * _AMBIENT:
                continue
            maps = to_additive(features)
            level, is_empty = loudness(maps, around.spec), rng.random() < 0.5
            if is_empty:
                _empty(maps, batch, row)
            fill = around.add_recording if around.takes_recording(rng) else around.add_room
            fill(maps, level, seen, rng)
            features[:] = floored(from_additive(maps), spec)
            if is_empty:  # or the lack of that augmentation would give it away
                alone = Batch(*(each[row : row + 1] for each in batch))
                perturb(alone, spec, self.recipe.augment & {"spectral"}, rng, _AMBIENT_STRENGTH)
        return batch
