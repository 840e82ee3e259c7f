"""Scores as one table for a spreadsheet or a paper, with a row for each system."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from seldcli.errors import SeldError
from seldcli.io.labels.cells import protect, quoted
from seldcli.metrics import wording
from seldcli.metrics.blocks import METHODS
from seldcli.metrics.scoring import Scores
from seldcli.metrics.wording import ERRORS, Line, figure_heading, figure_names, figure_text
from seldcli.spec.scoring import TABLE_STYLES

_CSV_DECIMALS = 6
_MARKDOWN_MARKS = re.compile(r"[\\`*_\[\]<>|&~$@:]")  # the last three begin formulas, mentions and links
_LATEX_TEXT = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        **{mark: f"{{{mark}}}" for mark in "[]*"},  # which the \\ of the row above would take for its own
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
    }
)


class _Row(NamedTuple):
    names: dict[str, str | int]  # the system, and any class, group or file
    average: str  # empty for a class
    line: Line
    errors: Scores  # the counts of --explain, where it has any


def table(systems: Sequence[Scores], style: str, average: str | None = None, per_class: bool = False) -> str:
    """In one of `TABLE_STYLES`. `average` is micro or macro; by default the one that the year ranks by.

    A system's classes, groups and files, if it has any, follow its own row.
    """
    first = systems[0]
    average = average or first["official_average"]
    if style not in TABLE_STYLES:
        raise SeldError(f"a table's style is one of {', '.join(TABLE_STYLES)}, not {style!r}")
    if average not in first:
        raise SeldError(f"the {first['edition']} metrics have no {average} average")
    rows = [row for scores in systems for row in _rows(scores, average, per_class)]
    labels = list(dict.fromkeys(label for row in rows for label in row.names))
    if style == "csv":
        return _csv(rows, labels, first)

    names = figure_names(first[average])
    headings = [label.capitalize() for label in labels]
    headings += [figure_heading(name, first["edition"]) for name in names]
    headings += [ERRORS[kind] for kind in rows[0].errors]
    texts = [[_one_line(row.names.get(label, "")) for label in labels] for row in rows]
    numbers = [
        [
            *(_cell(row.line, name) for name in names),
            *(f"{row.errors.get(kind, '')}" for kind in rows[0].errors),
        ]
        for row in rows
    ]
    typeset = _markdown if style == "markdown" else _latex
    return typeset(headings, texts, numbers, _caption(rows, first))


def _rows(scores: Scores, average: str, per_class: bool) -> Iterator[_Row]:
    system = {"system": scores["prediction"]}
    explained = scores.get("explain", {})
    kinds = wording.error_kinds(explained)
    yield _Row(system, average, Line.of("", scores, average), {kind: explained[kind] for kind in kinds})
    if per_class:
        by_class = {part["class"]: part for part in explained.get("by_class", ())}
        for line in wording.class_lines(scores):
            errors = {kind: by_class.get(line.label, {}).get(kind, 0) for kind in kinds}
            yield _Row({**system, "class": line.label}, "", line, errors)
    for name, group in scores.get("groups", {}).items():
        yield _Row({**system, "group": name}, average, Line.of(name, group, average), {})
    if "per_file" in scores:
        for line in wording.file_lines(scores):
            yield _Row({**system, "file": line.label}, "micro", line, {})


def _csv(rows: Sequence[_Row], labels: Sequence[str], first: Scores) -> str:
    """Every number has a column of its own, named by its JSON keys."""
    records = []
    for row in rows:
        line, methods = row.line, _methods(row.line)
        record: dict[str, Any] = {label: row.names.get(label) for label in labels}
        record |= _numbers(line.figures, "", methods) | row.errors
        record |= _numbers(line.difference, "_difference", methods)
        record |= _numbers(line.corrected, "_corrected", methods)
        record |= _numbers(line.corrected_difference, "_corrected_difference", methods)
        records.append(record)
    columns = list(dict.fromkeys(column for record in records for column in record))
    lines = [[*columns, "average", "metric"]]
    for row, record in zip(rows, records, strict=True):
        values = [*map(record.get, columns), row.average, first["metric"]]
        lines.append(list(map(_csv_cell, values)))
    return "\n".join(map(",".join, lines))


def _methods(line: Line) -> list[str]:
    """Of the intervals that were asked for."""
    return [method for method in METHODS if method in line.figures]


def _numbers(block: Scores | None, suffix: str, methods: Sequence[str]) -> dict[str, float | None]:
    if block is None:
        return {}
    numbers = {}
    for name in figure_names(block):
        numbers[f"{name}{suffix}"] = block[name]
        for method in methods:
            low, high = block[method][name]
            numbers |= {f"{name}{suffix}_{method}_low": low, f"{name}{suffix}_{method}_high": high}
    return numbers


def _csv_cell(value: str | float | None) -> str:
    if isinstance(value, str):
        return quoted(protect(value))
    if isinstance(value, float):
        return f"{value:z.{_CSV_DECIMALS}f}"
    return "" if value is None else f"{value}"


def _cell(line: Line, name: str) -> str:
    """Such as `0.412 [0.380, 0.451] (0.446)`: the figure, its intervals, and the corrected one."""
    if name not in line.figures:
        return ""
    parts = [figure_text(name, line.figures[name])]
    intervals = (line.figures[method][name] for method in _methods(line))
    parts += [figure_text(name, interval) for interval in intervals if None not in interval]
    if corrected := _corrected_text(line, name):
        parts.append(f"({corrected})")
    return " ".join(parts)


def _corrected_text(line: Line, name: str) -> str | None:
    """If it reads otherwise than the official figure."""
    text = figure_text(name, (line.corrected or line.figures)[name])
    return None if text == figure_text(name, line.figures[name]) else text


def _caption(rows: Sequence[_Row], first: Scores) -> str:
    sentences = [wording.title(first), f"{rows[0].average.capitalize()} averages"]
    if rows[0].average != "micro" and "per_file" in first:
        sentences[-1] += ", but micro for each file"
    if methods := _methods(rows[0].line):
        sentences.append(f"In brackets, 95% intervals by the {', then the '.join(methods)}")
    if any(_corrected_text(row.line, name) for row in rows for name in figure_names(row.line.figures)):
        sentences.append("In parentheses, corrected figures")
    if "explain" in first:
        sentences.append(f"Errors count {wording.explain_unit(first['explain'])}")
    return ". ".join(sentences) + "."


def _one_line(name: str | int) -> str:
    return "".join(each if each.isprintable() else " " for each in f"{name}")


def _markdown(headings: list[str], texts: list[list[str]], numbers: list[list[str]], caption: str) -> str:
    rows = [headings, ["---"] * len(texts[0]) + ["---:"] * len(numbers[0])]
    for names, figures in zip(texts, numbers, strict=True):
        rows.append([*(_MARKDOWN_MARKS.sub(r"\\\g<0>", name) for name in names), *figures])
    return "\n".join([*(f"| {' | '.join(row)} |" for row in rows), "", caption])


def _latex(headings: list[str], texts: list[list[str]], numbers: list[list[str]], caption: str) -> str:
    """A tabular that needs no package."""

    def line(cells: Sequence[str]) -> str:
        return " & ".join(cells) + r" \\"

    def as_text(name: str) -> str:
        return re.sub("-(?=-)", "-{}", name.translate(_LATEX_TEXT))  # or hyphens would join into a dash

    lines = [f"% {caption}", rf"\begin{{tabular}}{{{'l' * len(texts[0])}{'r' * len(numbers[0])}}}"]
    lines += [r"\hline", line(headings), r"\hline"]
    for names, figures in zip(texts, numbers, strict=True):
        lines.append(line([*map(as_text, names), *(figure.replace("-", "$-$") for figure in figures)]))
    return "\n".join([*lines, r"\hline", r"\end{tabular}"])
