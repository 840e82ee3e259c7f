"""Whole events from rows that flicker: linked by direction, with pauses bridged and scraps dropped.

A row continues the nearest row of its class in the frame before. What is left over may continue an event that
paused a moment ago. Each choice looks only at earlier frames, so a stream gives the same rows as a file. Two
rows of one frame never join one event, so simultaneous sources stay apart.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count, groupby, pairwise

import numpy as np

from seldcli.errors import SeldError
from seldcli.events import Events, Spans, in_whole_frames
from seldcli.events.frames import ROUNDING, ragged_range
from seldcli.geometry import angle_between, unit
from seldcli.spec.labels import MAX_HELD_SECONDS, MAX_SOURCES, EventOptions

SAME_SOURCE = 30  # degrees: wider than an estimate's jitter, and than a walker's move in a short pause
_TRACK_HINT = 10  # degrees in favour of an equal track number, which settles where two sources cross
_ROWS_AT_ONCE = 20_000  # of a whole file; bounds the number of pairs that are compared in one step


def tidy(pieces: Iterable[Events], options: EventOptions, within: float = SAME_SOURCE) -> Iterator[Events]:
    """Consecutive pieces of a recording's rows, as whole events that each keep one track.

    Rows under the threshold go first, then pauses are bridged, then short events go. A row waits for at most
    `gap` plus `min_seconds`. If `pieces` raises, the rows that wait still come before the error does.
    Rows less than `within` degrees apart may be one source.
    """
    check_options(options)
    linker = None
    for piece, is_last in in_whole_frames(pieces):
        piece = piece.select(_is_confident(piece, options.threshold))
        if options.gap is None and options.min_seconds is None:
            yield piece
            continue
        linker = linker or _Linker(piece, options, within)
        linker.add(piece)
        yield linker.release(piece.until or 0, is_last)


def tidy_all(events: Events, options: EventOptions) -> Events:
    """As `tidy`, for all the rows of a recording in any order."""
    events = events.select(np.argsort(events.frame, kind="stable"))
    cuts = pairwise([*range(0, len(events) or 1, _ROWS_AT_ONCE), len(events)])
    pieces = (replace(events.select(slice(start, stop)), until=None) for start, stop in cuts)
    return replace(Events.concatenate(list(tidy(pieces, options))), until=None)


def tidy_spans(spans: Spans, options: EventOptions) -> Spans:
    """As `tidy`, for events listed in seconds, in order of their starts. Their times stay exact."""
    check_options(options)
    spans = spans.select(_is_confident(spans.events, options.threshold))
    if options.gap is not None:
        is_new = np.ones(len(spans.start), bool)
        previous = _resumed(spans.events, spans.events, spans.start, spans.end, is_new, options.gap)
        spans = _merged(spans, _first_of_chain(previous))
    return spans.select(spans.end - spans.start >= (options.min_seconds or 0) - ROUNDING)


def check_options(options: EventOptions) -> None:
    for name, most in (("threshold", 1), ("min_seconds", MAX_HELD_SECONDS), ("gap", MAX_HELD_SECONDS)):
        value = getattr(options, name)
        if value is not None and not 0 <= value <= most:
            raise SeldError(f"{name} must be from 0 to {most}, not {value}")


def _is_confident(events: Events, threshold: float | None) -> np.ndarray:
    if not threshold or not len(events):
        return np.ones(len(events), bool)
    if events.confidence is None:
        raise SeldError("--threshold needs a confidence from 0 to 1, and these events have none")
    return np.isnan(events.confidence) | (events.confidence >= threshold - ROUNDING)


@dataclass
class _Event:
    label: int
    first: int  # frame
    last: int
    wanted_track: int  # that of its first row
    track: int | None = None  # chosen when its first row is released


class _Linker:
    """The events of a stream that are still undecided, and their rows."""

    def __init__(self, like: Events, options: EventOptions, within: float) -> None:
        self.within = within
        self.gap = math.floor((options.gap or 0) * like.frame_rate + ROUNDING)  # frames
        self.shortest = math.ceil((options.min_seconds or 0) * like.frame_rate - ROUNDING)
        nothing = replace(like.select(slice(0)), event=np.zeros(0, int), trim=None)
        self.tails = nothing  # the last row of each event that may go on
        self.held = nothing  # the rows that are not released yet
        self.events: dict[int, _Event] = {}
        self.numbers = count()
        self.track_holders: dict[tuple[int, int], _Event] = {}  # by class and track

    def add(self, piece: Events) -> None:
        """Give each row of the next frames its event, and fill the pauses that they end."""
        if not len(piece):
            return
        piece = replace(piece, direction=piece.direction.astype(float), event=np.full(len(piece), -1))
        rows = Events.concatenate([self.tails, replace(piece, trim=None)])
        rows = rows.select(np.lexsort([rows.label, rows.frame]))
        assert rows.event is not None
        is_new = rows.event < 0

        # An unbroken run of rows goes from a head to a tail.
        previous = _previous_rows(rows, is_new, self.within)
        heads, run_of_row = np.unique(_first_of_chain(previous), return_inverse=True)
        tails = heads.copy()
        np.maximum.at(tails, run_of_row, np.arange(len(rows)))
        first, last = rows.select(heads), rows.select(tails)
        previous_run = _resumed(
            first, last, first.frame, last.frame + 1, is_new[heads], self.gap, self.within
        )
        event_of_run = self._note_runs(first, last.frame, previous_run)

        rows = replace(rows, event=event_of_run[run_of_row])
        resuming = np.flatnonzero(previous_run >= 0)
        before_pause = tails[previous_run[resuming]]
        bridges = _bridges(rows.select(before_pause), rows.select(heads[resuming]))
        self.held = Events.concatenate([self.held, rows.select(is_new), bridges])
        self.tails = rows.select(np.setdiff1d(tails, before_pause))

    def release(self, until: int, is_last: bool) -> Events:
        """The rows that no frame from `until` on can change."""
        oldest_open = math.inf if is_last else until - self.gap - 1  # an event that ended earlier is over
        horizon = until
        for event in self.events.values():
            if event.last >= oldest_open:
                horizon = min(horizon, event.last + 1 if self._is_long_enough(event) else event.first)
        is_ready = self.held.frame < horizon
        ready, self.held = self.held.select(is_ready), self.held.select(~is_ready)
        assert ready.event is not None

        numbers, which = np.unique(ready.event, return_inverse=True)
        events = [self.events[number] for number in numbers.tolist()]
        is_kept = np.array([self._is_long_enough(event) for event in events], bool)
        tracks = np.array([self._track(event) if self._is_long_enough(event) else 0 for event in events], int)
        ready = replace(ready, track=tracks[which], until=horizon).select(is_kept[which])

        self.tails = self.tails.select(self.tails.frame >= oldest_open)
        oldest_needed = min(oldest_open, horizon)
        self.events = {number: event for number, event in self.events.items() if event.last >= oldest_needed}
        return ready.select(np.lexsort([ready.track, ready.label, ready.frame]))

    def _note_runs(self, first: Events, last_frame: np.ndarray, previous_run: np.ndarray) -> np.ndarray:
        """Begin or lengthen an event for each run, given by its first row; returns the events' numbers."""
        assert first.event is not None
        numbers = first.event.tolist()
        columns = (previous_run, first.label, first.frame, last_frame, first.track)
        runs = zip(*(column.tolist() for column in columns), strict=True)
        for run, (previous, label, start, last, track) in enumerate(runs):
            if previous >= 0:
                numbers[run] = numbers[previous]
            elif numbers[run] < 0:
                numbers[run] = next(self.numbers)
                self.events[numbers[run]] = _Event(label, start, last, track)
            self.events[numbers[run]].last = last
        return np.array(numbers, int)

    def _is_long_enough(self, event: _Event) -> bool:
        return event.last - event.first + 1 >= self.shortest

    def _track(self, event: _Event) -> int:
        """Its first row's track if that is free, else the lowest that is."""

        def is_free(track: int) -> bool:
            holder = self.track_holders.get((event.label, track))
            return holder is None or holder.last + 1 < event.first  # without a pause they would read as one

        if event.track is None:
            event.track = (
                event.wanted_track if is_free(event.wanted_track) else next(filter(is_free, count()))
            )
            self.track_holders[event.label, event.track] = event
        return event.track


def _previous_rows(rows: Events, is_new: np.ndarray, within: float) -> np.ndarray:
    """For rows sorted by frame and class, the row of the frame before that each new one continues, or -1."""
    classes = int(rows.label.max()) + 1
    cell = rows.frame.astype(np.int64) * classes + rows.label
    lowest = np.searchsorted(cell, cell - classes, "left")
    candidates = np.where(is_new, np.searchsorted(cell, cell - classes, "right") - lowest, 0)
    if np.unique(cell, return_counts=True)[1].max() > MAX_SOURCES:
        raise SeldError(f"more than {MAX_SOURCES} sources of a class sound at once, which is the limit")
    later, step = ragged_range(candidates)
    earlier = lowest[later] + step

    angle = angle_between(rows.direction[earlier], rows.direction[later])
    cost = np.where(rows.track[earlier] == rows.track[later], angle - _TRACK_HINT, angle)
    pairs = np.argsort(cost, kind="stable")
    pairs = pairs[angle[pairs] < within - ROUNDING]
    earlier, later = earlier[pairs], later[pairs]

    # The cheapest pairs first: one is taken once it is the best that is left for both of its rows.
    previous = np.full(len(rows), -1)
    is_continued = np.zeros(len(rows), bool)
    while len(later):
        best = np.intersect1d(
            np.unique(earlier, return_index=True)[1], np.unique(later, return_index=True)[1]
        )
        previous[later[best]] = earlier[best]
        is_continued[earlier[best]] = True
        is_open = (previous[later] < 0) & ~is_continued[earlier]
        earlier, later = earlier[is_open], later[is_open]
    return previous


def _resumed(
    first: Events,
    last: Events,
    start: np.ndarray,
    end: np.ndarray,
    is_new: np.ndarray,
    gap: float,
    within: float = SAME_SOURCE,
) -> np.ndarray:
    """For runs in order of their starts, the earlier run that each new one takes up again, or -1.

    `first` and `last` hold each run's first and last row. `start`, `end` and `gap` share any unit of time.
    """
    starts, ends, labels = start.tolist(), end.tolist(), first.label.tolist()
    sets_out, arrives = first.direction.tolist(), last.direction.tolist()
    first_track, last_track = first.track.tolist(), last.track.tolist()
    previous = np.full(len(starts), -1)
    unresumed: dict[int, list[int]] = defaultdict(list)  # runs by class

    order = np.lexsort([first.label, start]).tolist()
    for (now, label), together in groupby(order, lambda run: (starts[run], labels[run])):
        starting = list(together)
        recent = [run for run in unresumed[label] if now - ends[run] <= gap + ROUNDING]
        paused = [run for run in recent if ends[run] <= now + ROUNDING]
        pairs = []
        for run in filter(is_new.__getitem__, starting):
            for other in paused:
                chord = math.dist(arrives[other], sets_out[run])
                angle = math.degrees(2 * math.asin(min(chord / 2, 1)))
                if angle < within - ROUNDING:
                    hint = _TRACK_HINT if last_track[other] == first_track[run] else 0
                    # Between equal directions the later end wins; the track only settles what is left.
                    pairs.append((round(angle - hint, 6), -ends[other], last_track[other], run, other))
        for *_, run, other in sorted(pairs):
            if previous[run] < 0 and other in recent:
                previous[run] = other
                recent.remove(other)
        unresumed[label] = recent + starting
    return previous


def _first_of_chain(previous: np.ndarray) -> np.ndarray:
    """Where each element arrives by following `previous`, in which -1 ends a chain."""
    first = np.where(previous < 0, np.arange(len(previous)), previous)
    while not np.array_equal(first[first], first):
        first = first[first]
    return first


def _bridges(before: Events, after: Events) -> Events:
    """The rows for the frames between each row of `before` and its partner in `after`."""
    pause, step = ragged_range(after.frame - before.frame - 1)
    before, after = before.select(pause), after.select(pause)
    frame = before.frame + step + 1
    share = (frame - before.frame) / (after.frame - before.frame)

    def between(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
        return None if first is None or second is None else first + share * (second - first)

    return replace(
        before,
        frame=frame,
        direction=unit(before.direction + share[:, None] * (after.direction - before.direction)),
        distance=between(before.distance, after.distance),
        confidence=between(before.confidence, after.confidence),
    )


def _merged(spans: Spans, first_part: np.ndarray) -> Spans:
    """One event for all that share a first part, with their values weighted by their lengths."""
    firsts, group = np.unique(first_part, return_inverse=True)
    end = spans.end[firsts]
    np.maximum.at(end, group, spans.end)
    lengths = np.maximum(spans.end - spans.start, ROUNDING)
    weights = lengths / np.bincount(group, lengths)[group]

    def mean(column: np.ndarray) -> np.ndarray:
        return np.bincount(group, weights * column, len(firsts))

    parts = spans.events
    events = replace(
        parts.select(firsts),
        direction=unit(np.column_stack([mean(axis) for axis in parts.direction.T])),
        distance=None if parts.distance is None else mean(parts.distance),
        confidence=None if parts.confidence is None else mean(parts.confidence),
    )
    return Spans(spans.start[firsts], end, events)
