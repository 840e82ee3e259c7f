"""Which class sounds in which frame, and from where."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from seldcli.classes import order_classes, positions
from seldcli.errors import SeldError
from seldcli.geometry import STEREO_FOLD, Fold, Transform
from seldcli.spec.common import LABEL_RATE, MAX_CLASSES


@dataclass(frozen=True, eq=False)
class Events:
    """One row per source and frame, as columns of equal length."""

    frame: np.ndarray
    label: np.ndarray  # the class's index
    track: np.ndarray  # tells sources of one class apart; need not be unique
    direction: np.ndarray  # (rows, 3) unit vectors
    distance: np.ndarray | None = None  # metres
    frame_rate: int = LABEL_RATE
    names: tuple[str, ...] | None = None  # of the classes by index, where known
    fold: Fold | None = None  # if the array could not tell some directions apart
    onscreen: np.ndarray | None = None  # 0 or 1
    trim: np.ndarray | None = None  # (rows, 2) seconds from its frames' edges to an event's listed times
    confidence: np.ndarray | None = None  # from 0 to 1
    until: int | None = None  # of a piece of a stream: no later piece has a row before this frame

    @classmethod
    def empty(cls, **settings: Any) -> "Events":
        return cls(np.zeros(0, int), np.zeros(0, int), np.zeros(0, int), np.zeros((0, 3)), **settings)

    @classmethod
    def concatenate(cls, parts: Sequence["Events"]) -> "Events":
        """The rows of all, at the highest frame rate, with the columns that all have."""
        until = parts[-1].until if parts else None
        parts = [part for part in parts if len(part)] or parts[:1] or [cls.empty()]
        lists = {part.names for part in parts if part.names}
        names = next(iter(lists), None)
        if len(lists) > 1:
            names = order_classes(name for each in lists for name in each)
            parts = [part.with_classes(names) for part in parts]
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

    def select(self, rows: np.ndarray | slice) -> "Events":
        """The rows given by a mask, indices or a slice."""
        return replace(self, **{name: column[rows] for name, column in self._columns().items()})

    def transformed(self, transform: Transform) -> "Events":
        return replace(self, direction=transform.apply(self.direction))

    def overrun(self, seconds: float) -> str | None:
        """How the labels run past audio of this length, if they do by more than a frame's rounding."""
        last = self.frame.max(initial=0) / self.frame_rate
        if last < seconds + 1 / LABEL_RATE - 1e-6:
            return None
        return f"labels run to {last + 1 / self.frame_rate:g} s, past the end of the audio at {seconds:g} s"

    def folded(self, fold: Fold | None = STEREO_FOLD) -> "Events":
        """As an array with this fold would report them."""
        return replace(self, direction=fold.apply(self.direction), fold=fold) if fold else self

    def at_rate(self, frame_rate: int) -> "Events":
        if frame_rate == self.frame_rate:
            return self
        rows, frame = resample(self.frame, self.label, self.frame_rate, frame_rate)
        return replace(self.select(rows), frame=frame, frame_rate=frame_rate, trim=None)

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

    def _columns(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}


def ragged_range(lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For runs of the given lengths laid end to end, each element's run and its place in it."""
    run = np.repeat(np.arange(len(lengths)), lengths)
    return run, np.arange(len(run)) - (np.cumsum(lengths) - lengths)[run]


def resample(frame: np.ndarray, label: np.ndarray, old: int, new: int) -> tuple[np.ndarray, np.ndarray]:
    """Which rows make up the labels at another frame rate, and their new frames.

    A new frame takes the rows at its middle. An event too short to reach any middle is kept all the same.
    """
    frame = frame.astype(np.int64)
    first, stop = (-((old - 2 * new * edge) // (2 * old)) for edge in (frame, frame + 1))
    copies = stop - first
    if new < old:
        first = frame * new // old
        cell = first * MAX_CLASSES + label
        covered = np.add.outer(cell[copies > 0], [-MAX_CLASSES, 0, MAX_CLASSES])
        lost = np.flatnonzero(~np.isin(cell, covered))
        _, sample, which = np.unique(cell[lost], return_index=True, return_inverse=True)
        copies[lost[frame[lost] == frame[lost[sample]][which]]] = 1
    rows, step = ragged_range(copies)
    order = np.argsort(first[rows] + step, kind="stable")
    return rows[order], (first[rows] + step)[order]
