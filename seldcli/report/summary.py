"""The count, duration and main directions of each class."""

from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from seldcli.errors import InputError
from seldcli.events.folds import fold_name
from seldcli.geometry import Fold
from seldcli.report.collection import Collection, Take
from seldcli.report.directions import DirectionMap, MainDirection


@dataclass(frozen=True, eq=False)
class Period:
    """One recording's time, and when each class sounds in it."""

    name: str
    seconds: float  # of its audio, else until its last event ends
    started: datetime | None
    sounding: dict[int, np.ndarray]  # by class, (stretches, 2): start and end in seconds, without overlaps


@dataclass(frozen=True, eq=False)
class ClassSummary:
    label: int
    name: str | int  # its index, if it has no name
    events: int
    seconds: float  # in which at least one of its sources sounds
    recordings: int  # that have any
    directions: list[MainDirection]
    rose: np.ndarray  # its sources' seconds in each sector; see `DirectionMap.rose`


@dataclass(frozen=True)
class Summary:
    classes: list[ClassSummary]  # those that occur, the longest first
    periods: list[Period]
    seconds: float | None  # of all the audio, if it was given
    fold: Fold | None

    @property
    def events(self) -> int:
        return sum(each.events for each in self.classes)

    @property
    def clock(self) -> tuple[datetime, datetime] | None:
        """When the first recording starts and the last ends, if the recorder stored the time in all."""
        starts = [each.started for each in self.periods if each.started]
        if not starts or len(starts) < len(self.periods):
            return None
        ends = (
            start + timedelta(seconds=each.seconds) for start, each in zip(starts, self.periods, strict=True)
        )
        return min(starts), max(ends)

    def to_json(self) -> dict[str, Any]:
        """What `seld report --json` prints."""
        start, end = (
            (each.isoformat(timespec="seconds") for each in self.clock) if self.clock else (None, None)
        )
        return {
            "files": len(self.periods),
            "events": self.events,
            "seconds": self.seconds,
            "start": start,
            "end": end,
            "fold": self.fold and fold_name(self.fold),
            "classes": [
                {
                    "class": each.name,
                    "events": each.events,
                    "seconds": each.seconds,
                    "share": each.seconds / self.seconds if self.seconds else None,
                    "files": each.recordings,
                    "directions": list(map(asdict, each.directions)),
                }
                for each in self.classes
            ],
        }


def summarise(collection: Collection) -> Summary:
    takes, names = collection.takes, collection.class_names
    fold = _common_fold(takes)
    periods = list(map(_period, takes))
    counts = np.bincount(np.concatenate([take.spans.events.label for take in takes]))
    directions = DirectionMap.joined([take.directions for take in takes])

    classes = []
    for label in np.flatnonzero(counts).tolist():
        stretches = [period.sounding[label] for period in periods if label in period.sounding]
        own = directions.of_class(label)
        summary = ClassSummary(
            label,
            name=names[label] if names else label,
            events=int(counts[label]),
            seconds=round(float(np.diff(np.concatenate(stretches)).sum()), 6),
            recordings=len(stretches),
            directions=own.main_directions(fold),
            rose=own.rose(),
        )
        classes.append(summary)
    classes.sort(key=lambda each: -each.seconds)
    lengths = [take.seconds for take in takes if take.seconds is not None]
    return Summary(classes, periods, sum(lengths) if len(lengths) == len(takes) else None, fold)


def _common_fold(takes: list[Take]) -> Fold | None:
    first, *others = [take for take in takes if len(take.spans.events)] or takes[:1]  # silence has no say
    for take in others:
        if take.spans.events.fold != first.spans.events.fold:
            problem = f"is from another kind of array than {first.name}, so their directions do not add up"
            raise InputError(take.name, problem, advice="make a report for each array")
    return first.spans.events.fold


def _period(take: Take) -> Period:
    spans = take.spans
    seconds = take.end if take.seconds is None else take.seconds
    times = np.column_stack([spans.start, spans.end]).clip(max=seconds)  # the last frame may stick out
    labels = spans.events.label
    sounding = {label: without_overlaps(times[labels == label]) for label in np.unique(labels).tolist()}
    return Period(take.name, seconds, take.started, sounding)


def without_overlaps(times: np.ndarray) -> np.ndarray:
    """The union of (start, end) rows, in order."""
    times = times[np.argsort(times[:, 0])]
    start, reach = times[:, 0], np.maximum.accumulate(times[:, 1])
    after_pause = np.flatnonzero(start[1:] > reach[:-1]) + 1
    return np.column_stack([start[np.r_[0, after_pause]], reach[np.r_[after_pause - 1, -1]]])
