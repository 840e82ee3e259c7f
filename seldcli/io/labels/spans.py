"""Between events listed in seconds and rows by frame."""

import numpy as np

from seldcli.events import Events
from seldcli.geometry import angle_between, unit
from seldcli.spec.labels import RATE_2019

JUMP = 45  # degrees from one frame to the next that begin a new event


def frames_of(start: np.ndarray, end: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """The first and last frame of events: all that they touch, or at 20 ms as the 2019 scorer has it."""
    if rate == RATE_2019:
        return np.floor(start * rate).astype(int), np.ceil(end * rate).astype(int)
    first = np.floor(start * rate + 1e-6).astype(int)
    return first, np.maximum(first, np.ceil(end * rate - 1e-6).astype(int) - 1)


def free_tracks(label: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The lowest track for each event that keeps it apart from the others of its class."""
    tracks = np.zeros(len(label), int)
    busy_until: dict[int, list[int]] = {}
    for event in np.argsort(first, kind="stable"):
        ends = busy_until.setdefault(label[event], [])
        track = next((n for n, end in enumerate(ends) if end + 1 < first[event]), len(ends))
        ends[track : track + 1] = [last[event]]
        tracks[event] = track
    return tracks


def to_spans(events: Events) -> tuple[np.ndarray, np.ndarray, Events]:
    """Start, end and one row for each unbroken run of a source, with its mean direction and distance."""
    if not len(events):
        return np.zeros(0), np.zeros(0), events
    events = events.select(np.lexsort((events.frame, events.track, events.label)))
    same_source = (np.diff(events.label) == 0) & (np.diff(events.track) == 0)
    # Sources may share a track id; then their order within each frame tells them apart.
    index = np.arange(len(events))
    rank = index - np.maximum.accumulate(index * np.r_[True, ~same_source | (np.diff(events.frame) != 0)])
    order = np.argsort(rank, kind="stable")
    events = events.select(order)
    steps = np.diff([events.frame, events.label, events.track, rank[order]]).T
    jumps = angle_between(events.direction[1:], events.direction[:-1]) > JUMP
    heads = np.flatnonzero(np.r_[True, (steps != [1, 0, 0, 0]).any(axis=1) | jumps])
    lengths = np.diff(heads, append=len(events))

    def mean(column: np.ndarray | None) -> np.ndarray | None:
        return None if column is None else np.add.reduceat(column.astype(float), heads) / lengths

    runs = events.select(heads)
    direction = unit(np.add.reduceat(events.direction.astype(float), heads))
    runs = Events(**{**vars(runs), "direction": direction, "distance": mean(events.distance)})
    start, end = _times(runs, runs.frame + lengths - 1)
    order = np.argsort(start, kind="stable")
    return start[order], end[order], runs.select(order)


def _times(runs: Events, last: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Times that give the same frames when they are read again."""
    first, rate = runs.frame, runs.frame_rate
    if runs.trim is not None:
        start, end = first / rate + runs.trim[:, 0], (last + 1) / rate + runs.trim[:, 1]
    else:
        start, end = first / rate, (last + (rate != RATE_2019)) / rate
        read_first, read_last = frames_of(start, end, rate)  # rounding may put a border in the wrong frame
        start, end = start + 1e-4 * (read_first < first), end - 1e-4 * (read_last > last)
    return start.round(11), np.maximum(start, end).round(11)
