"""Labels as the dense arrays that losses compare with."""

from dataclasses import dataclass

import numpy as np

from seldcli.events import Events
from seldcli.outputs import Outputs

MAX_TRACKS = 3  # sources of one class at once; no head reports more


@dataclass(frozen=True, eq=False)
class Targets:
    """Events in order of frame, each with its place among the sources of its frame and class."""

    events: Events
    slot: np.ndarray

    @classmethod
    def of(cls, events: Events) -> "Targets":
        events = events.select(np.lexsort((events.track, events.label, events.frame)))
        rows = np.arange(len(events))
        new_frame = np.diff(events.frame, prepend=-1) != 0
        new_class = np.diff(events.label, prepend=-1) != 0
        first_of_cell = np.maximum.accumulate(np.where(new_frame | new_class, rows, 0))
        return cls(events, rows - first_of_cell)

    @property
    def tracks(self) -> int:
        """The most sources that one class has at once, as far as any head reports them."""
        return min(int(self.slot.max(initial=0)) + 1, MAX_TRACKS)

    def dense(self, start: int, frames: int, tracks: int, classes: int) -> Outputs:
        """A span of frames as a perfect model's outputs. Tracks fill in order; idle cells are zero."""
        events = self.events
        rows = np.arange(*np.searchsorted(events.frame, [start, start + frames]))
        rows = rows[self.slot[rows] < tracks]
        cells = events.frame[rows] - start, self.slot[rows], events.label[rows]
        activity, distance = np.zeros((2, frames, tracks, classes), np.float32)
        vectors = np.zeros((frames, tracks, classes, 3), np.float32)
        activity[cells], vectors[cells] = 1, events.direction[rows]
        if events.distance is not None:
            distance[cells] = events.distance[rows]
        return Outputs(activity, vectors, distance)
