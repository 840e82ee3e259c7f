"""Features in a form that adds as sounds do, and a stock of them that is renewed as training goes on."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import soxr
from numpy.random import Generator

from seldcli.events import Events
from seldcli.features.extract import extract
from seldcli.features.mel import filterbank
from seldcli.presets import FeatureSpec
from seldcli.spec.scenes import SYNTH_RATE
from seldcli.synth.signals import SoundMaker
from seldcli.synth.stems import source_stem

_NEPERS = float(np.log(10) / 10)  # of power, in a decibel
_LEAST_POWER = 1e-10  # as in the features
_LOUD = 0.9  # the quantile of its frames' powers that counts as a sound's loudness
_NOMINAL_RMS = 0.03  # far above the features' own floors


def to_additive(features: np.ndarray) -> np.ndarray:
    """From FOA's levels and intensity, (7, frames, bands), to four powers and the unnormalised intensity."""
    maps = np.empty_like(features)
    np.exp(features[:4] * _NEPERS, out=maps[:4])
    np.multiply(features[4:], _energy(maps), out=maps[4:])
    return maps


def from_additive(maps: np.ndarray) -> np.ndarray:
    """The inverse of `to_additive`. A sum lacks only the chance interference of its sounds."""
    features = np.empty_like(maps)
    np.log(np.maximum(maps[:4], _LEAST_POWER), out=features[:4])
    features[:4] /= _NEPERS
    np.divide(maps[4:], _energy(maps) + _LEAST_POWER, out=features[4:])
    return features


def loudness(maps: np.ndarray, spec: FeatureSpec) -> float:
    """W's power over all bands, in the louder frames of additive maps."""
    powers = np.sort((maps[0] * _band_widths(spec)).sum(axis=1))
    return float(powers[int(_LOUD * len(powers))]) + _LEAST_POWER


def power_gain(rng: Generator, decibels: tuple[float, float]) -> float:
    """Of power."""
    return 10 ** (rng.uniform(*decibels) / 10)


def add_at(maps: np.ndarray, sound: np.ndarray, start: int, gain: float) -> None:
    """Add a sound from a feature frame on, which may lie before the first."""
    part = sound[:, max(-start, 0) : max(maps.shape[1] - start, 0)]
    maps[:, max(start, 0) :][:, : part.shape[1]] += gain * part


def _energy(maps: np.ndarray) -> np.ndarray:
    return maps[0] + (maps[1] + maps[2] + maps[3]) / 3


@cache
def _band_widths(spec: FeatureSpec) -> np.ndarray:
    """Relative ones. The bands' triangles have equal areas."""
    widths = 1 / filterbank(spec).max(axis=0)
    return widths / widths.sum()


@dataclass(frozen=True, eq=False)
class Stem:
    """One sound in a room, as additive maps with a `loudness` of 1."""

    maps: np.ndarray
    events: Events = field(default_factory=Events.empty)

    @classmethod
    def of(cls, audio: np.ndarray, spec: FeatureSpec, events: Events | None = None) -> "Stem":
        """From FOA at SYNTH_RATE, shaped (4, samples)."""
        samples = audio.T * np.float32(_NOMINAL_RMS / max(audio[0].std(), _LEAST_POWER))
        if spec.rate != SYNTH_RATE:
            samples = soxr.resample(samples, SYNTH_RATE, spec.rate)
        maps = to_additive(np.concatenate(list(extract([[samples]], spec)), axis=1))
        maps /= loudness(maps, spec)
        return cls(maps, events or Events.empty())

    @classmethod
    def of_source(cls, maker: SoundMaker, label: int, spec: FeatureSpec, rng: Generator) -> "Stem":
        """One of a maker's sounds, in a new room."""
        audio, events = source_stem(maker, label, rng)
        return cls.of(audio, spec, events)


class Stock:
    """An endless row of stems, of which each segment draws from the latest.

    A stem depends on the seed and its number alone, and which are the latest on how many segments went
    before. So a resumed run hears just what an unbroken one would.
    """

    def __init__(
        self, make: Callable[[int, Generator], Stem], seed: list[int], first: int, every: int, most: int
    ) -> None:
        """It starts with `first` stems, gains one `every` so many segments, and keeps the `most` latest."""
        self.make, self.seed, self.first, self.every, self.most = make, seed, first, every, most
        self._made: dict[int, Stem] = {}

    def draw(self, seen: int, rng: Generator) -> Stem:
        stop = self.first + seen // self.every
        start = max(stop - self.most, 0)
        number = int(rng.integers(start, stop))
        if number not in self._made:
            self._made = {each: stem for each, stem in self._made.items() if each >= start}
            self._made[number] = self.make(number, np.random.default_rng([*self.seed, number]))
        return self._made[number]
