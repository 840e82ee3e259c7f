"""The labels of one recording, as a file gives them."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

import numpy as np

from seldcli.events import Events, Spans
from seldcli.events.frames import frames_of, ragged_range
from seldcli.geometry import Fold, to_vectors
from seldcli.io.labels.dialects import Dialect


@dataclass(frozen=True, eq=False)
class LabelFile:
    """A file's rows by frame. Angles stay in degrees as written, which the official scores depend on."""

    path: Path
    dialect: Dialect  # give it to `write_events` to keep the layout
    columns: dict[str, np.ndarray]  # line, azimuth, elevation, and the other columns of Events
    names: tuple[str, ...] | None = None
    # Of a list in seconds: each event's start, end, trim and notes. The column `event` indexes them.
    by_event: dict[str, np.ndarray] = field(default_factory=dict)
    recording: str | None = None  # its name in a table of several recordings
    started: datetime | None = None  # when that recording began, if the table has clock times

    def __len__(self) -> int:
        return len(self.columns["frame"])

    @property
    def label(self) -> np.ndarray:
        return self.columns["label"]

    @property
    def fold(self) -> Fold | None:
        return self.dialect.fold

    @property
    def names_in_use(self) -> list[str]:
        return [self.names[label] for label in np.unique(self.label)] if self.names else []

    @property
    def event_count(self) -> int:
        """The events that the file lists; or if it has frames, the unbroken runs of a source."""
        return len(self.by_event["trim"]) if self.by_event else len(self.events.spans().start)

    @property
    def events(self) -> Events:
        return self._events(self.columns)

    def spans(self) -> Spans:
        """As `events.spans()`. For a list in seconds it costs far less, and the times are those written."""
        if not self.by_event:
            return self.events.spans()
        _, first_rows = np.unique(self.columns["event"], return_index=True)
        events = self._events({name: column[first_rows] for name, column in self.columns.items()})
        spans = Spans(self.by_event["start"], self.by_event["end"], events)
        return spans.select(np.lexsort([events.track, events.label, spans.start]))

    def _events(self, rows: dict[str, np.ndarray]) -> Events:
        columns = dict(rows)
        if "event" in columns:
            for name in self.by_event.keys() & {"trim", "notes"}:
                columns[name] = self.by_event[name][columns["event"]]
        distance = columns.get("distance")
        if distance is not None and len(self) and not distance.any():
            distance = None  # zeros only fill the column
        events = Events(
            columns["frame"].astype(int),
            columns["label"].astype(int),
            columns["track"].astype(int),
            to_vectors(columns["azimuth"], columns["elevation"]),
            distance,
            self.dialect.frame_rate,
            self.names,
            onscreen=columns.get("onscreen"),
            trim=columns.get("trim"),
            confidence=columns.get("confidence"),
            event=columns.get("event"),
            notes=columns.get("notes"),
        )
        return events.folded(self.fold)


def spread(start: np.ndarray, end: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For events in seconds: each row's frame and event, in order of frames, and each event's trim."""
    first, last = frames_of(start, end, rate)
    trim = np.column_stack([start - first / rate, end - (last + 1) / rate])
    event, frame = (column.astype(np.int32) for column in ragged_range(last - first + 1))
    frame += first.astype(np.int32)[event]
    order = np.argsort(frame, kind="stable")
    return frame[order], event[order], trim


def free_tracks(label: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The lowest track for each event that keeps it a frame apart from the others of its class."""
    tracks = np.zeros(len(label), np.int32)
    busy_until: dict[int, list[int]] = {}  # for each class, the last frame of each track
    for event in np.argsort(first, kind="stable"):
        ends = busy_until.setdefault(label[event], [])
        track = next((track for track, end in enumerate(ends) if end + 1 < first[event]), len(ends))
        if track == len(ends):
            ends.append(0)
        ends[track] = last[event]
        tracks[event] = track
    return tracks


def rows_of(spans: Spans) -> Events:
    """A row for each frame of each event, with tracks chosen anew."""
    start, end, events = spans
    frame, event, trim = spread(start, end, events.frame_rate)
    tracks = free_tracks(events.label, *frames_of(start, end, events.frame_rate))
    return replace(
        events.select(event), frame=frame.astype(int), track=tracks[event], trim=trim[event], event=event
    )
