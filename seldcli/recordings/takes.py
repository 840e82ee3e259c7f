"""A labelled recording as augmentation sees it: its arrays, length and events, without its samples."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from seldcli.errors import InputError, SeldError
from seldcli.events import Events
from seldcli.features.sources import Source
from seldcli.geometry import STEREO_FOLD, Fold, Transform
from seldcli.io.atomic import is_stream
from seldcli.io.labels import LabelFile, read_labels
from seldcli.microphones import STEREO, Array
from seldcli.spec.audio import PATTERNS

SHORTEST_SOLO = 1.0  # seconds; a whole event may be shorter
_ROUNDING = 1e-6  # frames, so that 0.3 s holds three of 0.1 s
_PARALLEL = np.cos(np.radians(2))  # a fold's axis is rounded to whole degrees


@dataclass(frozen=True)
class Symmetries:
    """The transforms under which both the channels and the labels of a recording stay true."""

    arrays: tuple[Array, ...]
    fold: Fold | None = None  # of the labels, which then do not tell on which side a source is

    def __str__(self) -> str:
        audio = "+".join(map(str, self.arrays)) + " audio"
        if self.fold in (None, self.arrays[0].fold):
            return audio
        return f"{audio} with labels that {'have no elevation' if self.fold == STEREO_FOLD else 'are folded'}"

    def allow(self, transform: Transform) -> bool:
        if not all(array.suits(transform) for array in self.arrays):
            return False
        if self.fold is None:
            return True
        if self.fold == STEREO_FOLD:
            return STEREO.suits(transform)
        axis = np.array(self.fold.axis)
        return bool(abs(transform.apply(axis) @ axis) > _PARALLEL)

    @cache  # noqa: B019  (a run has few kinds of recording, and each is asked for again and again)
    def patterns(self) -> dict[str, Transform]:
        """The allowed patterns that give different audio, the unchanged one first.

        A flat array hears a scene and its mirror image alike. Of two such patterns, the one is kept that
        leaves sources on the side that the array reports.
        """
        allowed = {name: each for name in PATTERNS if self.allow(each := Transform.pattern(name))}
        by_channels: dict[bytes, str] = {}
        for name in sorted(allowed, key=lambda name: self._changes_side(allowed[name])):
            by_channels.setdefault(self.arrays[0].channel_matrix(allowed[name]).tobytes(), name)
        return {name: each for name, each in allowed.items() if name in by_channels.values()}

    def _changes_side(self, transform: Transform) -> bool:
        fold = self.arrays[0].fold
        if fold is None:
            return False
        reported = np.array(fold.axis) if fold.kind == "plane" else fold.side
        return bool(transform.apply(reported) @ reported < _PARALLEL)


@dataclass(frozen=True, eq=False)
class Take:
    """One recording, with its twin if it has one, and its labels."""

    source: Source
    arrays: tuple[Array, ...]  # of the audio, and of the twin
    seconds: float
    labels: LabelFile

    @classmethod
    def read(cls, source: Source, labels: Path, dialect: str | None = None) -> "Take":
        if is_stream(source.path):
            raise InputError(source.path, "is a stream, but augmenting needs a file")
        with source.open_all() as recordings:
            seconds = min(each.seconds or 0 for each in recordings)
            arrays = tuple(each.array for each in recordings)
        return cls(source, arrays, seconds, read_labels(labels, dialect))

    @cached_property
    def events(self) -> Events:
        """In order of time."""
        events = self.labels.events
        return events.select(np.argsort(events.frame, kind="stable"))

    @property
    def symmetries(self) -> Symmetries:
        return Symmetries(self.arrays, STEREO_FOLD if self.labels.dialect.stereo else self.events.fold)

    @cached_property
    def label_kind(self) -> tuple[object, ...]:
        """Equal for takes whose labels can stand in one file."""
        events = self.events
        absent = (column is None for column in (events.names, events.distance, events.onscreen))
        return (events.frame_rate, events.fold, *absent)

    @cached_property
    def solos(self) -> list[tuple[int, int]]:
        """First frame and length of each stretch in which one source sounds alone."""
        frames = self.frames(self.events.frame_rate)
        events = self.events.select(self.events.frame < frames)
        sources = np.bincount(events.frame, minlength=frames + 1)  # a silent one more, which is also [-1]
        alone = events.select(sources[events.frame] == 1)
        starts = np.ones(len(alone), bool)
        starts[1:] = (np.diff(alone.frame) != 1) | (np.diff(alone.label) != 0) | (np.diff(alone.track) != 0)
        first = alone.frame[starts]
        length = np.diff(np.flatnonzero(starts), append=len(alone))
        is_whole_event = (sources[first - 1] == 0) & (sources[first + length] == 0)
        usable = is_whole_event | (length >= SHORTEST_SOLO * events.frame_rate)
        return list(zip(first[usable].tolist(), length[usable].tolist(), strict=True))

    @cached_property
    def is_healthy(self) -> bool:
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

    def frames(self, frame_rate: int) -> int:
        """How many whole label frames the audio holds."""
        return int(self.seconds * frame_rate + _ROUNDING)

    def between(self, first: int, stop: int) -> Events:
        """The rows from frame `first` up to `stop`."""
        return self.events.select(slice(*np.searchsorted(self.events.frame, [first, stop])))


def transformed(events: Events, transform: Transform) -> Events:
    """The labels of the transformed scene. Folded ones stay on the side that their file declares."""
    moved = events.transformed(transform)
    return moved if events.fold == STEREO_FOLD else moved.folded(events.fold)
