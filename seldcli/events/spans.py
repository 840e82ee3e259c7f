"""From rows by frame to whole events in seconds."""

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from seldcli.events.frames import frames_of
from seldcli.geometry import angle_between, unit
from seldcli.spec.labels import RATE_2019

if TYPE_CHECKING:
    from seldcli.events import Events

JUMP = 45  # degrees from one frame to the next; no source moves so fast, so a new event begins
_NUDGE = 1e-4  # seconds by which a border is moved into its own frame
_DECIMALS = 11  # of seconds, as in the references of 2019

# The columns of `Runs.sums`.
_FRAMES, _DIRECTION, _DISTANCE, _CONFIDENCE = 0, slice(1, 4), 4, 5


class Spans(NamedTuple):
    """Whole events: seconds shaped (events,), and a row for each with its first frame and its means."""

    start: np.ndarray
    end: np.ndarray
    events: "Events"

    def select(self, which: np.ndarray | slice) -> "Spans":
        return Spans(self.start[which], self.end[which], self.events.select(which))


class Runs(NamedTuple):
    """Unbroken runs of a source's rows, in a form that later rows can be added to."""

    last: "Events"  # a row for each run, with its last frame and last direction
    sums: np.ndarray  # (runs, 6): over its rows, of 1, x, y, z, distance and confidence

    @classmethod
    def of_rows(cls, events: "Events") -> "Runs":
        """Each row as a run of its own."""
        sums = np.zeros((len(events), 6))
        sums[:, _FRAMES] = 1
        sums[:, _DIRECTION] = events.direction
        if events.distance is not None:
            sums[:, _DISTANCE] = events.distance
        if events.confidence is not None:
            sums[:, _CONFIDENCE] = events.confidence
        return cls(events, sums)

    @property
    def first_frame(self) -> np.ndarray:
        return self.last.frame - self.sums[:, _FRAMES].astype(int) + 1

    def select(self, which: np.ndarray) -> "Runs":
        return Runs(self.last.select(which), self.sums[which])

    def followed_by(self, events: "Events") -> "Runs":
        """With the rows of later frames added."""
        rows = events.concatenate([self.last, events])
        return Runs(rows, np.concatenate([self.sums, Runs.of_rows(events).sums])).joined()

    def joined(self) -> "Runs":
        """With each row joined to the run that it continues."""
        rows = self.last
        if not len(rows):
            return self
        order, heads = find_runs(rows)
        first, last = order[heads], order[np.append(heads[1:], len(rows)) - 1]
        joined = replace(rows.select(first), frame=rows.frame[last], direction=rows.direction[last])
        if rows.trim is not None:
            joined = replace(joined, trim=np.column_stack([rows.trim[first, 0], rows.trim[last, 1]]))
        return Runs(joined, np.add.reduceat(self.sums[order], heads))

    def spans(self) -> Spans:
        """In the same order."""
        rows, means = self.last, self.sums / self.sums[:, [_FRAMES]]
        events = replace(
            rows,
            frame=self.first_frame,
            direction=unit(means[:, _DIRECTION]),
            distance=None if rows.distance is None else means[:, _DISTANCE],
            confidence=None if rows.confidence is None else means[:, _CONFIDENCE],
        )
        return Spans(*_seconds(events.frame, rows.frame, rows.frame_rate, rows.trim), events)


def find_runs(events: "Events") -> tuple[np.ndarray, np.ndarray]:
    """An order of the rows in which each run stands together, and the places in it where one begins."""
    keys = (
        [events.track, events.label] if events.event is None else [events.event, events.track, events.label]
    )
    order = np.lexsort([events.frame, *keys])
    # Sources may share a track id; then their order within each frame tells them apart.
    is_repeat = _same_as_previous([key[order] for key in (events.frame, *keys)])
    places = np.arange(len(events))
    rank = places - np.maximum.accumulate(np.where(is_repeat, 0, places))
    by_rank = np.argsort(rank, kind="stable")
    order, rank = order[by_rank], rank[by_rank]

    direction = events.direction[order]
    continues = _same_as_previous([rank, *(key[order] for key in keys)])
    continues[1:] &= np.diff(events.frame[order]) == 1
    continues[1:] &= angle_between(direction[1:], direction[:-1]) <= JUMP
    return order, np.flatnonzero(~continues)


def _same_as_previous(columns: list[np.ndarray]) -> np.ndarray:
    same = np.ones(len(columns[0]), bool)
    same[:1] = False
    for column in columns:
        same[1:] &= column[1:] == column[:-1]
    return same


def _seconds(
    first: np.ndarray, last: np.ndarray, rate: int, trim: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Start and end that give the same frames when they are read again."""
    start, end = first / rate, (last + 1) / rate
    if trim is not None:
        start, end = start + trim[:, 0], end + trim[:, 1]
    else:
        if rate == RATE_2019:  # its scorer adds the frame that starts at an event's end
            end = last / rate
        read_first, read_last = frames_of(start, end, rate)
        start = np.where(read_first < first, start + _NUDGE, start)
        end = np.where(read_last > last, end - _NUDGE, end)
    return start.round(_DECIMALS), np.maximum(start, end).round(_DECIMALS)
