"""Follows the located sources frame by frame, listens to each, and gives its rows a class."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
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
PROMPT = 4  # so that, with the waits of `locate` and `tidy`, a row is out within 2 s
_UNHEARD = 2  # frames at a source's end that are not worth another window
HOP = 1.0


class Named(NamedTuple):
    """Newly named rows, in no order. Their `until` is the oldest frame that still waits."""

    rows: Events
    going_on: dict[int, int]  # for each source that still sounds, by its number, its first unnamed frame


@dataclass(eq=False)
class _Source:
    number: int
    track: int
    first: int  # frame
    stop: int  # the frame after its last so far
    named_until: int
    next_window: int  # the frame at which that begins
    heard_until: int
    directions: deque[np.ndarray]  # of its latest frames
    windows: deque[Heard]  # its latest
    has_ended: bool = field(default=False, init=False)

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
    def __init__(self, listener: Listener, name: Namer, patience: int) -> None:
        self.listener, self.name, self.patience = listener, name, patience
        self.span = listener.ear.frames  # of a window
        self.frame = 0  # the next to come
        self.sounding: dict[int, _Source] = {}
        self.ended: list[_Source] = []  # lately, so that they may still lie in another's window
        self.named: list[Events] = []

    def advance(self, piece: Events) -> Named:
        assert piece.event is not None and piece.until is not None
        numbers, tracks = piece.event.tolist(), piece.track.tolist()
        bounds = np.searchsorted(piece.frame, np.arange(self.frame, piece.until + 1)).tolist()
        for low, high in zip(bounds, bounds[1:], strict=False):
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
            directions: deque[np.ndarray] = deque(maxlen=max(self.patience, self.span + 1))
            windows: deque[Heard] = deque(maxlen=math.ceil(PATIENT / self.span / HOP))
            now = self.frame
            self.sounding[number] = _Source(number, track, now, now, now, now, now, directions, windows)
        self.sounding[number].directions.append(direction)
        self.sounding[number].stop += 1

    def _close_frame(self) -> None:
        """All the frame's rows have come, so a source without one has ended."""
        self.frame += 1
        for source in self.sounding.values():
            source.has_ended = source.stop < self.frame
        for source in self.sounding.values():
            if source.stop - source.next_window >= self.span:
                self._listen(source, source.next_window, source.stop)
            waiting = source.stop - source.named_until
            if waiting >= self.patience or (waiting and source.has_ended):
                self._name(source)
        self.ended = [each for each in self.ended if each.stop >= self.frame - 2 * self.span]
        self.ended += [each for each in self.sounding.values() if each.has_ended]
        self.sounding = {number: each for number, each in self.sounding.items() if not each.has_ended}

    def _listen(self, source: _Source, start: int, stop: int) -> None:
        others = [each for each in (*self.sounding.values(), *self.ended) if each is not source]
        rivals = [each.course(self.span + 1) for each in others]
        source.windows.append(self.listener.listen(start, stop, source.course(self.span + 1), rivals))
        source.heard_until, source.next_window = stop, start + int(self.span * HOP)

    def _name(self, source: _Source) -> None:
        if not source.windows or source.stop - source.heard_until > _UNHEARD:
            if source.has_ended:
                self._listen(source, max(source.first, source.stop - self.span), source.stop)
            else:  # the audio is ahead of the rows
                self._listen(source, source.heard_until, source.heard_until + self.span)
        label, confidence = self.name(mean_heard(source.windows))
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
