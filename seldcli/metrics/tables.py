"""Scores as text for people."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from seldcli.metrics import wording
from seldcli.metrics.blocks import METHODS
from seldcli.metrics.scoring import Scores, moved
from seldcli.metrics.wording import ERRORS, Line, counted, figure_heading, figure_names, figure_text

Row = list[str]

_SHOWN_CONFUSIONS = 10


def render(systems: Sequence[Scores], per_class: bool = False) -> str:
    sections = [wording.title(systems[0]), _summary(systems)]
    for scores in systems:
        owner = f" in {scores['prediction']}" if len(systems) > 1 else ""
        kind = scores["official_average"]
        if scores.get("rows_past_end"):
            rows = counted(scores["rows_past_end"], "row")
            sections.append(f"Dropped from the corrected figures{owner}: {rows} past the end of the audio.")
        if causes := scores.get("corrected", {}).get("causes"):
            listed = "\n".join(f"  - {cause}" for cause in causes)
            sections.append(f"Faults of the official scorer{owner}:\n{listed}")
        if per_class:
            classes = (_numbered(index, line) for index, line in enumerate(wording.class_lines(scores)))
            sections.append(_listing(scores, f"Class{owner}", classes))
        if "groups" in scores:
            groups = (
                Line.of(f"{name} ({group['files']})", group, kind) for name, group in scores["groups"].items()
            )
            sections.append(_listing(scores, f"Group (files){owner}, {kind}", groups))
        if "per_file" in scores:
            sections.append(_listing(scores, f"File{owner}, worst first, micro", wording.file_lines(scores)))
        if "explain" in scores:
            sections += _explanation(scores, owner, per_class)
    return "\n\n".join(sections)


def _summary(systems: Sequence[Scores]) -> str:
    first = systems[0]
    lines = [
        Line.of(f"{kind} {scores['prediction']}" if len(systems) > 1 else kind, scores, kind)
        for kind in ("macro", "micro")
        if kind in first
        for scores in systems
    ]
    return _listing(first, "", lines)


def _numbered(index: int, line: Line) -> Line:
    return line if line.label == index else line._replace(label=f"{index} {line.label}")


def _listing(scores: Scores, heading: str, lines: Iterable[Line]) -> str:
    """Each difference stands directly below the figures that it is of."""
    lines = list(lines)
    names = figure_names(lines[0].figures)
    rows = [[heading, *(figure_heading(name, scores["edition"]) for name in names)]]
    for label, figures, difference, corrected, corrected_difference in lines:
        rows += _rows(f"{label}", figures, names)
        if difference:
            rows += _rows("  minus the first", difference, names, sign="+")
        difference_moved = difference and corrected_difference and moved(corrected_difference, difference)
        if corrected and (moved(corrected, figures) or difference_moved):
            rows += _rows("  corrected", corrected, names)
            if corrected_difference:
                rows += _rows("    minus the first, corrected", corrected_difference, names, sign="+")
    return _align(rows)


def _rows(label: str, block: Scores, names: Sequence[str], sign: str = "") -> Iterator[Row]:
    """The figures, and below them their intervals if they have any."""
    yield [label, *(figure_text(name, block[name], sign) for name in names)]
    indent = " " * (len(label) - len(label.lstrip()) + 2)
    for method in METHODS:
        if method in block:
            heading = "95% interval, bootstrap" if method == "bootstrap" else "95% interval"
            yield [indent + heading, *(figure_text(name, block[method][name], sign) for name in names)]


def _explanation(scores: Scores, owner: str, per_class: bool) -> Iterator[str]:
    explained = scores["explain"]
    yield f"Errors{owner}, counting {wording.explain_unit(explained)}:\n{_errors(explained)}"
    if explained["confusions"]:
        yield _confusions(explained["confusions"])
    breakdowns: list[tuple[str, str, Callable[[Scores], str]]] = [
        ("by_sources", "Sources at once", wording.sources_label),
        ("by_elevation", "Elevation (deg)", wording.band_label),
    ]
    if per_class:
        breakdowns.append(("by_class", "Class", lambda part: f"{part['class']}"))
    counts = {"references": "True", "correct": "Correct"}
    counts |= {kind: ERRORS[kind] for kind in wording.error_kinds(explained)}
    for key, heading, label_of in breakdowns:
        if not explained[key]:
            continue
        names = figure_names(explained[key][0])
        rows = [[heading, *counts.values(), *(figure_heading(name, scores["edition"]) for name in names)]]
        for part in explained[key]:
            figures = (figure_text(name, part[name]) for name in names)
            rows.append([label_of(part), *(f"{part[count]:,}" for count in counts), *figures])
        yield _align(rows)


def _errors(explained: Scores) -> str:
    kinds = wording.error_kinds(explained)
    errors = sum(explained[kind] for kind in kinds)

    def row(label: str, count: int) -> Row:
        return [label, f"{count:,}", f"{count / errors:.1%}" if errors else "-"]

    rows = [["", "Count", "Of errors"]]
    for kind in kinds:
        rows.append(row(ERRORS[kind], explained[kind]))
        if mistimed := explained["mistimed"].get(kind):
            rows.append(row("  paired elsewhere in that second", mistimed))
    rows += [row("All errors", errors), ["Correct", f"{explained['correct']:,}", ""]]
    return _align(rows)


def _confusions(confusions: Sequence[Scores]) -> str:
    rows = [["Commonest confusions", "Count", "Of the true class"]]
    for each in confusions[:_SHOWN_CONFUSIONS]:
        label = f"{each['reference']} taken for {each['prediction']}"
        rows.append([label, f"{each['count']:,}", f"{each['share']:.1%}"])
    return _align(rows)


def _align(rows: Sequence[Row]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = ("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
    return "\n".join(line.rstrip() for line in lines)
