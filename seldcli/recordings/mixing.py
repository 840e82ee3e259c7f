"""Time-domain mixing: adding single-source excerpts of other recordings, with their labels."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from seldcli.classes import plain
from seldcli.events import Events
from seldcli.features.sources import Source
from seldcli.geometry import Transform
from seldcli.io.audio.channels import remix
from seldcli.io.labels import LabelFile
from seldcli.recordings.takes import SHORTEST_SOLO, Take, transformed

LONGEST_EXCERPT = 5.0  # seconds
MOST_SOURCES = 2  # at once, where an excerpt is added
MOST_DONORS = 3  # of one copy, so that holding out a recording rules out few copies
_MOST_CANDIDATES = 1000  # for those donors, so that a large corpus with none to give costs no square
_SECONDS_PER_EXCERPT = 3
_TRIES = 20  # to find each excerpt a place
_FADE_SECONDS = 0.01  # at both ends of an excerpt, which would otherwise click
_SPLIT_IN_NAME = re.compile(r"(?<![a-z])(?:fold|split)\d+")  # as in the DCASE datasets


@dataclass(frozen=True, eq=False)
class Excerpt:
    """A stretch of one recording, turned, and its place in another."""

    donor: Source
    donor_labels: Path
    start: float  # seconds into the donor
    seconds: float
    at: float  # seconds into the host
    transform: Transform

    def samples(self, file: int, rate: int) -> np.ndarray:
        """Shaped (samples, channels), from the donor's audio (`file` 0) or twin (1)."""
        with self.donor.open_all() as recordings:
            donor = recordings[file]
            samples = donor.excerpt(round(self.start * donor.rate), round(self.seconds * donor.rate))
        if donor.rate != rate:
            import soxr

            samples = soxr.resample(samples, donor.rate, rate)
        steps = np.arange(len(samples), dtype=np.float32) + 0.5
        from_nearer_end = np.minimum(steps, steps[::-1])
        fade = np.minimum(from_nearer_end / (_FADE_SECONDS * rate), 1)
        return remix(samples, donor.array.channel_matrix(self.transform)) * fade[:, None]


@dataclass(frozen=True, eq=False)
class Mixture:
    """A host with its excerpts, in order of time, and the labels of them all."""

    host: Take
    excerpts: list[Excerpt]
    events: Events
    layout: LabelFile  # whose dialect the labels keep

    @classmethod
    def plain(cls, host: Take) -> "Mixture":
        return cls(host, [], host.labels.events, host.labels)

    @property
    def donors(self) -> dict[Source, Path]:
        """Each with its label file."""
        return {excerpt.donor: excerpt.donor_labels for excerpt in self.excerpts}

    def add_to(self, blocks: Iterable[np.ndarray], file: int, rate: int) -> Iterator[np.ndarray]:
        """The host's blocks with the excerpts added. Only those that sound in a block are in memory."""
        waiting = self.excerpts[::-1]
        sounding: list[tuple[int, np.ndarray]] = []  # each with its first sample in the host
        position = 0
        for block in blocks:
            end = position + len(block)
            while waiting and (at := round(waiting[-1].at * rate)) < end:
                sounding.append((at, waiting.pop().samples(file, rate)))
            for at, samples in sounding:
                part = samples[max(position - at, 0) : end - at]
                offset = max(at - position, 0)
                block[offset : offset + len(part)] += part
            sounding = [(at, samples) for at, samples in sounding if at + len(samples) > end]
            position = end
            yield block


def donor_pools(takes: Sequence[Take]) -> dict[Path, list[Take]]:
    """For each take's path, the takes of its split: those in its folder with its `foldN` or `splitN`.

    One that is alone there, as where each recording has a folder, gets those of all folders.
    """
    by_split: dict[str | None, list[Take]] = defaultdict(list)
    by_folder: dict[tuple[Path, str | None], list[Take]] = defaultdict(list)
    for take in takes:
        path = take.source.path
        found = _SPLIT_IN_NAME.search(path.stem.lower())
        split = found[0] if found else None
        by_split[split].append(take)
        by_folder[path.parent, split].append(take)
    pools = {}
    for (_, split), neighbours in by_folder.items():
        for take in neighbours:
            pools[take.source.path] = neighbours if len(neighbours) > 1 else by_split[split]
    return pools


def draw_mixture(host: Take, pool: Sequence[Take], rng: np.random.Generator) -> Mixture:
    """Place excerpts where their class is absent and at most one other source sounds."""
    donors = _draw_donors(host, pool, rng)
    if not donors:
        return Mixture.plain(host)
    rate = donors[0].events.frame_rate
    frames = host.frames(rate)
    timeline = _Timeline(host, frames)
    parts, excerpts = [host.events], []
    wanted = max(1, round(host.seconds / _SECONDS_PER_EXCERPT)) if frames else 0
    for _ in range(wanted):
        for _ in range(_TRIES):
            donor = donors[rng.integers(len(donors))]
            first, length = _draw_stretch(donor, frames, rng)
            at = int(rng.integers(frames - length + 1))
            rows = donor.between(first, first + length)
            if not timeline.claim(at, length, rows):
                continue
            patterns = list(donor.symmetries.patterns().values())
            transform = patterns[rng.integers(len(patterns))]
            parts.append(replace(transformed(rows, transform), frame=rows.frame - first + at))
            times = first / rate, length / rate, at / rate
            excerpts.append(Excerpt(donor.source, donor.labels.path, *times, transform))
            break
    events = Events.concatenate(parts)
    events = events.select(np.argsort(events.frame, kind="stable"))
    layout = host.labels if len(host.events) else donors[0].labels
    return Mixture(host, sorted(excerpts, key=lambda excerpt: excerpt.at), events, layout)


class _Timeline:
    """What sounds in each frame of a host while excerpts are added."""

    def __init__(self, host: Take, frames: int) -> None:
        self._host = host
        self._sources = np.bincount(host.events.frame, minlength=frames)
        self._added_classes: dict[int, set[int | str]] = defaultdict(set)  # by frame

    def claim(self, at: int, length: int, rows: Events) -> bool:
        """Give an excerpt the frames from `at` on, if it fits there."""
        stop = at + length
        if self._sources[at:stop].max() >= MOST_SOURCES:
            return False
        # A frame's gap on either side keeps it from joining an event of its class.
        nearby = _classes(self._host.between(at - 1, stop + 1))
        for frame in range(at - 1, stop + 1):
            nearby |= self._added_classes[frame]
        classes = _classes(rows)
        if classes & nearby:
            return False
        self._sources[at:stop] += 1
        for frame in range(at, stop):
            self._added_classes[frame] |= classes
        return True


def _draw_donors(host: Take, pool: Sequence[Take], rng: np.random.Generator) -> list[Take]:
    """A few other takes that have something to give; failing those, the host itself."""
    donors: list[Take] = []
    label_kind = host.label_kind if len(host.events) else None  # labels without rows go with any kind
    for index in rng.choice(len(pool), min(len(pool), _MOST_CANDIDATES), replace=False):
        take = pool[index]
        suits = take.arrays == host.arrays and label_kind in (None, take.label_kind)
        if take is not host and suits and take.solos and take.is_healthy:
            donors.append(take)
            label_kind = take.label_kind
            if len(donors) == MOST_DONORS:
                break
    return donors or ([host] if host.solos else [])


def _draw_stretch(donor: Take, most_frames: int, rng: np.random.Generator) -> tuple[int, int]:
    """The first frame and length of a part of one of the donor's solos."""
    first, available = donor.solos[rng.integers(len(donor.solos))]
    wanted = round(rng.uniform(SHORTEST_SOLO, LONGEST_EXCERPT) * donor.events.frame_rate)
    length = min(available, most_frames, wanted)
    return first + int(rng.integers(available - length + 1)), length


def _classes(events: Events) -> set[int | str]:
    """By name where there are names, since each file numbers them in its own way."""
    return {plain(events.names[label]) if events.names else label for label in set(events.label.tolist())}
