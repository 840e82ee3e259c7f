"""What the picture of a summary shows. `plot.summary` draws it."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from seldcli.plot.figure import save_figure
from seldcli.plot.summary import ClassRow, Sheet, TimeAxis, draw_sheet
from seldcli.report import text
from seldcli.report.activity import FRAME, Activity
from seldcli.report.summary import ClassSummary, Summary, without_overlaps

MOST_CLASSES = 12  # that colours tell apart; of more, the last row stands for all the shortest
_REST = -1  # the label of all the classes that have no row of their own


def write_picture(path: Path, summary: Summary, title: str = "Sound events") -> None:
    """As PNG, SVG or PDF, by the suffix."""
    save_figure(draw_sheet(sheet_of(summary, title)), path)


def sheet_of(summary: Summary, title: str) -> Sheet:
    """The words and figures to draw."""
    if len(summary.classes) > MOST_CLASSES:
        summary = _with_shortest_joined(summary)
    activity = Activity.of(summary)
    # A step that holds only a recording's last moments must not tower over the rest.
    least = activity.recorded.sum() / max(np.count_nonzero(activity.recorded), 1) / 2
    recorded = np.where(activity.recorded > 0, activity.recorded.clip(min=least), np.nan)
    rows = [
        ClassRow(
            name=each.name if isinstance(each.name, str) else f"class {each.name}",
            events=each.events,
            duration=text.duration(each.seconds),
            share=text.percent(each.seconds / summary.seconds) if summary.seconds else "",
            directions=[f"{main.share:.0%} at {main.azimuth:z.0f}°" for main in each.directions],
            rose=each.rose,
            activity=activity.sounding[each.label] / recorded,
            is_rest=each.label == _REST,
        )
        for each in summary.classes
    ]
    names = [period.name for period in summary.periods]
    step = None if activity.step == FRAME else text.duration(activity.step)
    axis = TimeAxis(activity.edges, step, activity.midnight, activity.stretches, names)
    notes = [text.convention(summary.fold)]
    if summary.seconds is None:
        notes.append("The audio was not given, so each recording is drawn until its last event ends.")
    kind = summary.fold.kind if summary.fold else None
    return Sheet(title, text.overview(summary), rows, axis, kind, notes)


def _with_shortest_joined(summary: Summary) -> Summary:
    shown, rest = summary.classes[: MOST_CLASSES - 1], summary.classes[MOST_CLASSES - 1 :]
    labels = {each.label for each in rest}
    periods, stretches = [], []
    for period in summary.periods:
        if theirs := [times for label, times in period.sounding.items() if label in labels]:
            stretches.append(without_overlaps(np.concatenate(theirs)))
            period = replace(period, sounding={**period.sounding, _REST: stretches[-1]})
        periods.append(period)
    joined = ClassSummary(
        _REST,
        name=f"{len(rest)} other classes",
        events=sum(each.events for each in rest),
        seconds=float(np.diff(np.concatenate(stretches)).sum()),
        recordings=len(stretches),
        directions=[],
        rose=np.sum([each.rose for each in rest], axis=0),
    )
    return replace(summary, classes=[*shown, joined], periods=periods)
