"""Follows the located sources frame by frame, listens to each, and gives its rows a class."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from seldcli.detection.listening import Listener
from seldcli.detection.tagger import Heard, mean_heard
from seldcli.events import Events
from seldcli.spatial.beams import Course
from seldcli.spec.common import LABEL_RATE

Namer = Callable[[Heard], tuple[int, float]]  # a class's index, and a confidence from 0 to 1

# Frames that a row may wait for its class.
PATIENT = 10 * LABEL_RATE  # a longer source is named anew each time, since its sound may change
PROMPT = 6  # so that, with the waits of `locate` and `tidy`, a row is out within 2 s
_UNHEARD = 2  # frames at a source's end that are not worth another window
_REMEMBERED = 3 * LABEL_RATE  # frames after a source ends
_SAME_PLACE = math.cos(math.radians(20))
_ALIKE = 0.85  # cosine of two timbres


class Named(NamedTuple):
    """Newly named rows, in no order. Their `until` is the oldest frame that still waits."""

    rows: Events
    going_on: dict[int, int]  # for each source that still sounds, by its number, its first unnamed frame


class _Source:
    """An unbroken run of located rows. Times are frames."""

    def __init__(self, number: int, track: int, first: int, span: int, earlier: list[list[Heard]]) -> None:
        self.number, self.track, self.first = number, track, first
        self.stop = first  # the frame after its last so far
        self.named_until = self.heard_until = first
        self.has_ended = False
        self.directions: deque[np.ndarray] = deque(maxlen=max(PATIENT, span + 1))  # of its latest frames
        self._recent = math.ceil(PATIENT / span)  # windows
        self.windows: deque[Heard] = deque(maxlen=2 * self._recent)
        self.earlier = earlier  # the windows of each source that has just ended in its place

    def heard(self) -> Heard:
        """The mean of its last PATIENT frames, and of what came before in its place if that sounded alike.

        So a scrap of typing is not named by itself, and a long hum does not waver between two names.
        """
        windows = list(self.windows)
        older, recent = windows[: -self._recent], windows[-self._recent :]
        timbre = mean_heard(recent).timbre
        before = [older] if older else self.earlier
        alike = [each for each in before if mean_heard(each).timbre @ timbre > _ALIKE]
        return mean_heard(chain(recent, *alike))

    def course(self, frames: int) -> Course:
        """Over its latest frames. A source that still sounds is taken to stay where it is."""
        directions = np.array(list(self.directions)[-frames:])
        middles = (np.arange(self.stop - len(directions), self.stop) + 0.5) / LABEL_RATE
        end = self.stop / LABEL_RATE if self.has_ended else math.inf
        return Course(self.first / LABEL_RATE, end, middles, directions)


def follow(pieces: Iterable[Events], listener: Listener, name: Namer, patience: int) -> Iterator[Named]:
    """Name the rows that `linking.tidy` gives. The result does not depend on how they are cut into pieces.

    If `pieces` raises, the rows that wait still come before the error does.
    """
    follower = _Follower(listener, name, patience)
    try:
        for piece in pieces:
            yield follower.advance(piece)
    except (Exception, KeyboardInterrupt):
        if follower.sounding:
            yield follower.finish()
        raise
    yield follower.finish()


class _Follower:
    """The sources of one recording, as far as its rows have come."""

    def __init__(self, listener: Listener, name: Namer, patience: int) -> None:
        self.listener, self.name, self.patience = listener, name, patience
        self.span = listener.ear.frames  # of a window
        self.frame = 0  # the next to come
        self.sounding: dict[int, _Source] = {}
        self.ended: list[_Source] = []  # lately, so that they may come back, or lie in another's window
        self.named: list[Events] = []

    def advance(self, piece: Events) -> Named:
        assert piece.event is not None and piece.until is not None
        numbers, tracks = piece.event.tolist(), piece.track.tolist()
        bounds = np.searchsorted(piece.frame, np.arange(self.frame, piece.until + 1)).tolist()
        for low, high in pairwise(bounds):
            for row in range(low, high):
                self._extend(numbers[row], tracks[row], piece.direction[row])
            self._close_frame()
        self.listener.forget(self.frame - self.span - 1)
        return self._collect()

    def finish(self) -> Named:
        self._close_frame()
        return self._collect()

    def _extend(self, number: int, track: int, direction: np.ndarray) -> None:
        if number not in self.sounding:
            here = [each for each in self.ended if each.directions[-1] @ direction > _SAME_PLACE]
            earlier = [list(each.windows) for each in here]
            self.sounding[number] = _Source(number, track, self.frame, self.span, earlier)
        self.sounding[number].directions.append(direction)
        self.sounding[number].stop += 1

    def _close_frame(self) -> None:
        """All the frame's rows have come, so a source without one has ended."""
        self.frame += 1
        for source in self.sounding.values():
            source.has_ended = source.stop < self.frame
        for source in self.sounding.values():
            if source.stop - source.heard_until >= self.span:
                self._listen(source, source.heard_until, source.stop)
            waiting = source.stop - source.named_until
            if waiting >= self.patience or (waiting and source.has_ended):
                self._name(source)
        self.ended = [each for each in self.ended if each.stop >= self.frame - max(self.span, _REMEMBERED)]
        self.ended += [each for each in self.sounding.values() if each.has_ended]
        self.sounding = {number: each for number, each in self.sounding.items() if not each.has_ended}

    def _listen(self, source: _Source, start: int, stop: int) -> None:
        others = [each for each in (*self.sounding.values(), *self.ended) if each is not source]
        rivals = [each.course(self.span + 1) for each in others if each.stop >= start - 1]
        source.windows.append(self.listener.listen(start, stop, source.course(self.span + 1), rivals))
        source.heard_until = stop

    def _name(self, source: _Source) -> None:
        """Give a class to all its rows that wait."""
        if not source.windows or source.stop - source.heard_until > _UNHEARD:
            if source.has_ended:
                self._listen(source, max(source.first, source.stop - self.span), source.stop)
            else:  # the audio is ahead of the rows
                self._listen(source, source.heard_until, source.heard_until + self.span)
        label, confidence = self.name(source.heard())
        count = source.stop - source.named_until
        self.named.append(
            Events(
                frame=np.arange(source.named_until, source.stop),
                label=np.full(count, label),
                track=np.full(count, source.track),
                direction=np.array(list(source.directions)[-count:]),
                confidence=np.full(count, confidence),
                event=np.full(count, source.number),
            )
        )
        source.named_until = source.stop

    def _collect(self) -> Named:
        nothing = Events.empty(confidence=np.zeros(0), event=np.zeros(0, int))
        rows, self.named = Events.concatenate([nothing, *self.named]), []
        going_on = {number: source.named_until for number, source in self.sounding.items()}
        return Named(replace(rows, until=min(going_on.values(), default=self.frame)), going_on)
