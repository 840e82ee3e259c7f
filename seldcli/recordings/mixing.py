"""Time-domain mixing: adding single-source excerpts of other recordings, with their labels."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from seldcli.classes import plain
from seldcli.errors import InputError, SeldError
from seldcli.events import Events
from seldcli.features.sources import Source
from seldcli.geometry import Transform
from seldcli.io.audio.channels import remix
from seldcli.io.labels import LabelFile, read_labels
from seldcli.microphones import STEREO, Array, patterns_for
from seldcli.spec.common import STREAM

SHORTEST, LONGEST = 1.0, 5.0  # seconds of an excerpt; a whole event may be shorter
MOST_SOURCES = 2
MOST_DONORS = 3  # of one copy, so that holding out a recording rules out few copies
_SECONDS_PER_EXCERPT = 3
_TRIES = 20  # to find each excerpt a place
_FADE = 0.01  # seconds
_patterns = cache(patterns_for)


@dataclass(frozen=True, eq=False)
class Scene:
    """What mixing needs to know of a recording, without its samples."""

    source: Source
    arrays: tuple[Array, ...]
    seconds: float
    labels: LabelFile

    @classmethod
    def read(cls, source: Source, labels: Path, dialect: str | None = None) -> "Scene":
        if source.path == STREAM or source.path.is_fifo():
            raise InputError(source.path, "is a stream, but augmenting needs a file")
        with source.open_all() as recordings:
            seconds = min(each.seconds or 0 for each in recordings)
            arrays = tuple(each.array for each in recordings)
        return cls(source, arrays, seconds, read_labels(labels, dialect))

    @cached_property
    def events(self) -> Events:
        events = self.labels.events
        return events.select(np.argsort(events.frame, kind="stable"))

    @property
    def frames(self) -> int:
        return int(self.seconds * self.events.frame_rate + 1e-6)

    @property
    def constraints(self) -> tuple[Array, ...]:
        """The arrays that a transform must suit. Labels folded to the front can only be mirrored."""
        folded = self.labels.dialect.stereo and STEREO not in self.arrays
        return (*self.arrays, STEREO) if folded else self.arrays

    @property
    def patterns(self) -> dict[str, Transform]:
        return _patterns(*self.constraints)

    @cached_property
    def kind(self) -> tuple[object, ...]:
        """Equal for scenes whose labels can stand in one file."""
        events = self.events
        absent = (column is None for column in (events.names, events.distance, events.onscreen))
        return (events.frame_rate, events.stereo, *absent)

    @cached_property
    def solos(self) -> list[tuple[int, int]]:
        """First frame and length of each stretch in which one source sounds alone."""
        events = self.events.select(self.events.frame < self.frames)
        sources = np.bincount(events.frame, minlength=self.frames + 1)  # [-1] is silent too
        alone = events.select(sources[events.frame] == 1)
        steps = np.diff([alone.frame, alone.label, alone.track], prepend=-2).T
        heads = np.flatnonzero((steps != [1, 0, 0]).any(axis=1))
        first, length = alone.frame[heads], np.diff(heads, append=len(alone))
        whole = (sources[first - 1] == 0) & (sources[first + length] == 0)
        usable = whole | (length >= SHORTEST * events.frame_rate)
        return list(zip(first[usable].tolist(), length[usable].tolist(), strict=True))

    @cached_property
    def healthy(self) -> bool:
        """Whether its audio can be passed on. Its own copies report what is wrong with it."""
        with suppress(SeldError, OSError), self.source.open_all() as recordings:
            for recording in recordings:
                inspection = recording.inspection(test_format=recording.assumed)
                for block in recording.raw_blocks():
                    inspection.watch(block)
                if inspection.mismatch(final=True) or inspection.health.wiring_faults():
                    return False
            return True
        return False

    def between(self, first: int, stop: int) -> Events:
        return self.events.select(slice(*np.searchsorted(self.events.frame, [first, stop])))


@dataclass(frozen=True, eq=False)
class Excerpt:
    donor: Source
    donor_labels: Path
    start: float  # seconds into the donor
    seconds: float
    at: float  # seconds into the host
    transform: Transform

    def samples(self, sound: int, rate: int) -> np.ndarray:
        """From the donor's audio (0) or twin (1)."""
        with self.donor.open_all() as recordings:
            donor = recordings[sound]
            samples = donor.excerpt(round(self.start * donor.rate), round(self.seconds * donor.rate))
        if donor.rate != rate:
            import soxr

            samples = soxr.resample(samples, donor.rate, rate)
        steps = np.arange(len(samples), dtype=np.float32) + 0.5
        fade = np.minimum(np.minimum(steps, steps[::-1]) / (_FADE * rate), 1)
        return remix(samples, donor.array.channel_matrix(self.transform)) * fade[:, None]


@dataclass(frozen=True, eq=False)
class Mixture:
    """A host with its excerpts, in order of time, and the labels of them all."""

    host: Scene
    excerpts: list[Excerpt]
    events: Events
    layout: LabelFile  # whose dialect the labels keep

    @classmethod
    def plain(cls, host: Scene) -> "Mixture":
        return cls(host, [], host.labels.events, host.labels)

    @property
    def donors(self) -> dict[Source, Path]:
        """Each with its label file."""
        return {excerpt.donor: excerpt.donor_labels for excerpt in self.excerpts}

    def add_to(self, blocks: Iterable[np.ndarray], sound: int, rate: int) -> Iterator[np.ndarray]:
        """The host's blocks with the excerpts added. Only those that sound in a block are in memory."""
        waiting = self.excerpts[::-1]
        sounding: list[tuple[int, np.ndarray]] = []
        position = 0
        for block in blocks:
            end = position + len(block)
            while waiting and (at := round(waiting[-1].at * rate)) < end:
                sounding.append((at, waiting.pop().samples(sound, rate)))
            for at, samples in sounding:
                part = samples[max(position - at, 0) : end - at]
                block[max(at - position, 0) :][: len(part)] += part
            sounding = [(at, samples) for at, samples in sounding if at + len(samples) > end]
            position = end
            yield block


def draw_mixture(host: Scene, pool: Sequence[Scene], rng: np.random.Generator) -> Mixture:
    """Place excerpts where their class is absent and at most one other source sounds."""
    donors = _draw_donors(host, pool, rng)
    if not donors:
        return Mixture.plain(host)
    rate = donors[0].events.frame_rate
    frames = int(host.seconds * rate + 1e-6)
    sources = np.bincount(host.events.frame, minlength=frames)
    placed: dict[int, list[Events]] = {}  # by frame
    parts, excerpts = [host.events], []
    for _ in range(max(1, round(host.seconds / _SECONDS_PER_EXCERPT)) if frames else 0):
        for _ in range(_TRIES):
            donor = donors[rng.integers(len(donors))]
            first, available = donor.solos[rng.integers(len(donor.solos))]
            length = min(available, frames, round(rng.uniform(SHORTEST, LONGEST) * rate))
            first += int(rng.integers(available - length + 1))
            at = int(rng.integers(frames - length + 1))
            if sources[at : at + length].max() >= MOST_SOURCES:
                continue
            rows = donor.between(first, first + length)
            # A frame's gap on either side keeps it from joining an event of its class.
            near = [each for frame in range(at - 1, at + length + 1) for each in placed.get(frame, [])]
            if any(
                _classes(rows) & _classes(each) for each in {host.between(at - 1, at + length + 1), *near}
            ):
                continue
            transform = list(donor.patterns.values())[rng.integers(len(donor.patterns))]
            parts.append(replace(rows.transformed(transform), frame=rows.frame - first + at))
            times = first / rate, length / rate, at / rate
            excerpts.append(Excerpt(donor.source, donor.labels.path, *times, transform))
            sources[at : at + length] += 1
            for frame in range(at, at + length):
                placed.setdefault(frame, []).append(rows)
            break
    events = Events.concatenate(parts)
    events = events.select(np.argsort(events.frame, kind="stable"))
    layout = host.labels if len(host.events) else donors[0].labels
    return Mixture(host, sorted(excerpts, key=lambda excerpt: excerpt.at), events, layout)


def _draw_donors(host: Scene, pool: Sequence[Scene], rng: np.random.Generator) -> list[Scene]:
    """A few other scenes that have something to give; failing those, the host itself."""
    donors: list[Scene] = []
    model = host if len(host.events) else None  # labels without rows go with any kind
    for index in rng.choice(len(pool), min(len(pool), 1000), replace=False):
        scene = pool[index]
        suits = scene.arrays == host.arrays and scene.kind == (model or scene).kind
        if scene is not host and suits and scene.solos and scene.healthy:
            donors.append(scene)
            model = scene
            if len(donors) == MOST_DONORS:
                break
    return donors or ([host] if host.solos else [])


def _classes(events: Events) -> set[int | str]:
    """By name where there are names, since each file numbers them in its own way."""
    return {plain(events.names[label]) if events.names else label for label in set(events.label.tolist())}
