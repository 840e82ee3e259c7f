"""How much of each step of time each class sounds, along one axis for all the recordings."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np

from seldcli.report.summary import Summary
from seldcli.spec.common import LABEL_RATE

_DAY = 86_400
_STEPS = (0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, _DAY)
_MOST_STEPS = 300  # so that each is wide enough to see in print
FRAME = 1 / LABEL_RATE
_BY_FRAME_SECONDS = 120  # up to which a single frame is wide enough to see, and is the step
_LEAST_COVERED = 0.02  # of the clock's span; recordings that fill less would be slivers, and go end to end


@dataclass(frozen=True, eq=False)
class Activity:
    """Times are seconds along the axis."""

    midnight: datetime | None  # the clock at 0; None if the recordings lie end to end
    stretches: np.ndarray  # (recordings, 2): where each starts and ends
    step: float
    edges: np.ndarray  # (steps + 1,)
    recorded: np.ndarray  # (steps,) seconds of audio in each step
    sounding: dict[int, np.ndarray]  # by class, (steps,) seconds

    @classmethod
    def of(cls, summary: Summary) -> "Activity":
        lengths = np.array([period.seconds for period in summary.periods], float)
        starts, midnight = lengths.cumsum() - lengths, None
        clock = summary.clock
        if clock and timedelta(seconds=lengths.sum()) >= _LEAST_COVERED * (clock[1] - clock[0]):
            midnight = datetime.combine(clock[0].date(), datetime.min.time(), clock[0].tzinfo)
            offsets = [period.started - midnight for period in summary.periods if period.started]
            starts = np.array([offset.total_seconds() for offset in offsets])
        stretches = np.column_stack([starts, starts + lengths])

        first, last = stretches.min(), max(stretches.max(), stretches.min() + 1)
        step = _step_for(last - first)
        edges = np.arange(math.floor(first / step), math.ceil(last / step) + 1) * step

        sounding = {}
        for each in summary.classes:
            times = [
                start + period.sounding[each.label]
                for start, period in zip(starts, summary.periods, strict=True)
                if each.label in period.sounding
            ]
            sounding[each.label] = _seconds_in_steps(np.concatenate(times), edges)
        return cls(midnight, stretches, step, edges, _seconds_in_steps(stretches, edges), sounding)


def _step_for(seconds: float) -> float:
    """A round length of time, of which an axis so long has few enough."""
    if seconds <= _BY_FRAME_SECONDS:
        return FRAME
    finest = seconds / _MOST_STEPS
    return next((step for step in _STEPS if step >= finest), _DAY * math.ceil(finest / _DAY))


def _seconds_in_steps(stretches: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """How much of the (start, end) rows lies between each two edges."""

    def passed(times: np.ndarray) -> np.ndarray:
        """At each edge, the sum of the time since each of the earlier `times`."""
        times = np.sort(times)
        earlier = np.searchsorted(times, edges)
        return earlier * edges - np.r_[0, times.cumsum()][earlier]

    return np.diff(passed(stretches[:, 0]) - passed(stretches[:, 1])).round(4)
