"""Which class sounds in which frame, and from where."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seldcli.classes import order_classes, positions
from seldcli.errors import SeldError
from seldcli.events.folds import fold_name, reported_angles
from seldcli.events.frames import ROUNDING, ragged_range, resample
from seldcli.events.spans import Runs, Spans, find_runs
from seldcli.geometry import STEREO_FOLD, Fold, Transform
from seldcli.spec.common import LABEL_RATE

__all__ = ["Events", "Spans", "in_whole_frames", "ragged_range", "resample"]


@dataclass(frozen=True, eq=False)
class Events:
    """One row per source and frame, as columns of equal length."""

    frame: np.ndarray  # counted from 0
    label: np.ndarray  # the class's index
    track: np.ndarray  # tells sources of one class apart; need not be unique
    direction: np.ndarray  # (rows, 3) unit vectors
    distance: np.ndarray | None = None  # metres
    frame_rate: int = LABEL_RATE
    names: tuple[str, ...] | None = None  # of the classes by index, where known
    fold: Fold | None = None  # if the array could not tell some directions apart
    onscreen: np.ndarray | None = None  # 0 or 1
    trim: np.ndarray | None = None  # (rows, 2) seconds from its frames' edges to an event's listed times
    confidence: np.ndarray | None = None  # from 0 to 1; NaN for a row that a file gives none
    until: int | None = None  # of a piece of a stream: no later piece has a row before this frame
    event: np.ndarray | None = None  # a number that the rows of one event share, where that is known
    notes: np.ndarray | None = None  # for each row, a dict from a file's other headings to its text there

    @classmethod
    def empty(cls, **settings: Any) -> "Events":
        return cls(np.zeros(0, int), np.zeros(0, int), np.zeros(0, int), np.zeros((0, 3)), **settings)

    @classmethod
    def concatenate(cls, parts: Sequence["Events"]) -> "Events":
        """The rows of all, at the highest frame rate, with the columns that all have, and any notes."""
        if not parts:
            return cls.empty()
        until = parts[-1].until
        parts = [part for part in parts if len(part)] or parts[:1]  # empty ones do not decide the columns
        if len(parts) == 1:
            return replace(parts[0], until=until)
        lists = {part.names for part in parts if part.names}
        names = next(iter(lists), None)
        if len(lists) > 1:
            names = order_classes(name for each in lists for name in each)
            parts = [part.with_classes(names) for part in parts]
        if any(part.notes is not None for part in parts):
            parts = [part._with_notes() for part in parts]
        rate = max(part.frame_rate for part in parts)
        tables = [part.at_rate(rate)._columns() for part in parts]
        shared = set(tables[0]).intersection(*tables)
        columns: dict[str, Any] = {key: np.concatenate([table[key] for table in tables]) for key in shared}
        fold = parts[0].fold if len({part.fold for part in parts}) == 1 else None
        return cls(**columns, frame_rate=rate, names=names, fold=fold, until=until)

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def stereo(self) -> bool:
        """Whether directions are level and folded to the front."""
        return self.fold == STEREO_FOLD

    def angles(self) -> tuple[np.ndarray, np.ndarray]:
        """Each row's azimuth and elevation in degrees. From a line, the angle from its axis, and 0."""
        return reported_angles(self.direction.astype(float), self.fold)

    def spans(self) -> Spans:
        """Each unbroken run of a source as one event, in order of their starts."""
        spans = Runs.of_rows(self).joined().spans()
        return spans.select(np.argsort(spans.start, kind="stable"))

    def event_numbers(self) -> np.ndarray:
        """For each row, the place in `spans()` of the event that it belongs to."""
        order, heads = find_runs(self)
        start = Runs.of_rows(self).joined().spans().start
        place_of_run = np.argsort(np.argsort(start, kind="stable"))
        numbers = np.zeros(len(self), int)
        numbers[order] = np.repeat(place_of_run, np.diff(heads, append=len(self)))
        return numbers

    def rows(self) -> list[dict[str, Any]]:
        """A dict for each whole event, as `pandas.DataFrame` takes them.

        The keys are `start` and `end` (seconds), `class` (the name, else the index), `azimuth` and
        `elevation` (degrees) and `confidence` (None if there is none). `distance` (metres) and `fold` follow
        where the events have them.
        """
        start, end, events = self.spans()
        azimuth, elevation = events.angles()
        labels = events.label.tolist()
        columns = {
            "start": start.tolist(),
            "end": end.tolist(),
            "class": [self.names[label] for label in labels] if self.names else labels,
            "azimuth": azimuth.tolist(),
            "elevation": elevation.tolist(),
            "confidence": [None] * len(events) if events.confidence is None else events.confidence.tolist(),
        }
        if events.distance is not None:
            columns["distance"] = events.distance.tolist()
        if self.fold:
            columns["fold"] = [fold_name(self.fold)] * len(events)
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def select(self, rows: np.ndarray | slice) -> "Events":
        """The rows given by a mask, indices or a slice."""
        selected = {name: column[rows] for name, column in self._columns().items()}
        return Events(**(vars(self) | selected))

    def transformed(self, transform: Transform) -> "Events":
        return replace(self, direction=transform.apply(self.direction))

    def overrun(self, seconds: float) -> str | None:
        """How the labels run past audio of this length, if they do by more than a frame's rounding."""
        last = self.frame.max(initial=0) / self.frame_rate
        if last < seconds + 1 / LABEL_RATE - ROUNDING:
            return None
        return f"labels run to {last + 1 / self.frame_rate:g} s, past the end of the audio at {seconds:g} s"

    def folded(self, fold: Fold | None = STEREO_FOLD) -> "Events":
        """As an array with this fold would report them."""
        return replace(self, direction=fold.apply(self.direction), fold=fold) if fold else self

    def at_rate(self, frame_rate: int) -> "Events":
        if frame_rate == self.frame_rate:
            return self
        rows, frame = resample(self.frame, self.label, self.frame_rate, frame_rate)
        until = self.until and self.until * frame_rate // self.frame_rate
        return replace(self.select(rows), frame=frame, frame_rate=frame_rate, trim=None, until=until)

    def with_classes(self, names: Sequence[str]) -> "Events":
        """Named classes get their index in `names`; bare indices are taken to refer to it already."""
        label = self.label
        if self.names is not None:
            label = np.array(positions(self.names, names), int)[label]
            if (label < 0).any():
                stranger = self.names[self.label[label.argmin()]]
                raise SeldError(f"class {stranger!r} is not among the {len(names)} classes; see --classes")
        elif label.max(initial=-1) >= len(names):
            raise SeldError(f"class {label.max()} is outside 0 to {len(names) - 1}; see --classes")
        return replace(self, label=label, names=tuple(names))

    def _with_notes(self) -> "Events":
        return replace(self, notes=np.full(len(self), {}, object)) if self.notes is None else self

    def _columns(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}


def in_whole_frames(pieces: Iterable[Events]) -> Iterator[tuple[Events, bool]]:
    """The pieces of a stream, cut anew so that all rows of each lie before its `until`.

    Each comes with whether it is the last. If the stream breaks or is interrupted, a last piece still comes,
    and the error after it, so that the reader can finish what it holds.
    """
    waiting: Events | None = None
    until = 0
    try:
        for piece in pieces:
            rows = Events.concatenate([waiting, piece]) if waiting else piece
            # A piece that does not say may have been cut inside its last frame.
            until = max(until, int(rows.frame.max(initial=0)) if piece.until is None else piece.until)
            is_whole = rows.frame < until
            waiting = rows.select(~is_whole)
            yield replace(rows.select(is_whole), until=until), False
    except (Exception, KeyboardInterrupt):
        yield from _last_piece(waiting, until)
        raise
    yield from _last_piece(waiting, until)


def _last_piece(waiting: Events | None, until: int) -> Iterator[tuple[Events, bool]]:
    if waiting is not None:
        yield replace(waiting, until=int(waiting.frame.max(initial=until - 1)) + 1), True
