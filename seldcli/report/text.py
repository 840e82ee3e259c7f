"""A summary in words, for the terminal and for the picture."""

import numpy as np

from seldcli.geometry import Fold, to_angles
from seldcli.metrics.wording import counted
from seldcli.report.directions import MainDirection
from seldcli.report.summary import Summary


def render(summary: Summary) -> str:
    """The overview, and a row for each class."""
    if not summary.classes:
        return overview(summary)
    headings = ["Class", "Events", "Duration", "Of the time", "Files", directions_heading(summary.fold)]
    rows = [headings]
    for each in summary.classes:
        share = percent(each.seconds / summary.seconds) if summary.seconds else ""
        figures = f"{each.events:,}", duration(each.seconds), share, f"{each.recordings:,}"
        rows.append([str(each.name), *figures, directions(each.directions)])
    if not summary.seconds:
        rows = [row[:3] + row[4:] for row in rows]
    first, *widths, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:-1], widths), row[-1]]) for row in rows]
    return "\n".join([overview(summary), "", *lines, "", convention(summary.fold)])


def overview(summary: Summary) -> str:
    """Such as `431 events in 12 recordings, 3 h 20 min of audio, 2026-05-04 08:00 to 11:30`."""
    parts = [f"{counted(summary.events, 'event')} in {counted(len(summary.periods), 'recording')}"]
    if summary.seconds:
        parts.append(f"{duration(summary.seconds)} of audio")
    if summary.clock:
        start, end = summary.clock
        until = f"{end:%H:%M}" if start.date() == end.date() else f"{end:%Y-%m-%d %H:%M}"
        parts.append(f"{start:%Y-%m-%d %H:%M} to {until}")
    return ", ".join(parts)


def duration(seconds: float) -> str:
    if round(seconds, 1) < 60:
        return f"{round(seconds, 1):g} s"
    if round(seconds) < 3600:
        minutes, rest = divmod(round(seconds), 60)
        return f"{minutes} min {rest:02} s" if rest else f"{minutes} min"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours:,} h {minutes:02} min" if minutes else f"{hours:,} h"


def percent(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def directions_heading(fold: Fold | None) -> str:
    if fold is None or fold.kind == "plane":
        return "Main directions (azimuth, elevation)"
    return "Main directions (angle from the axis)" if fold.kind == "line" else "Main directions (azimuth)"


def directions(found: list[MainDirection]) -> str:
    """Each with its share."""
    return "; ".join(f"{each.share:.0%} at {_angles(each)}" for each in found) or "spread"


def _angles(direction: MainDirection) -> str:
    if direction.elevation is None:
        return f"{direction.azimuth:z.0f}°"
    return f"({direction.azimuth:z.0f}°, {direction.elevation:z.0f}°)"


def convention(fold: Fold | None) -> str:
    """How to read the angles."""
    usual = "Azimuth is from the recorder's front, positive to its left."
    if fold is None:
        return usual
    if fold.kind == "stereo":
        return f"{usual} Stereo cannot tell front from back: all is shown in front."
    azimuth, elevation = map(float, to_angles(np.array(fold.axis)))
    axis = f"azimuth {azimuth:z.0f}°, elevation {elevation:z.0f}°"
    if fold.kind == "line":
        return f"A line of microphones gives only the angle from its axis, which points to {axis}."
    if round(elevation) == 90:
        return f"{usual} A flat array cannot tell above from below: all is shown above."
    return f"{usual} A flat array cannot tell its two sides apart: all is shown on the side of {axis}."
