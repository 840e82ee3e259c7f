"""Scores as text for people."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from seldcli.metrics.rules import EDITIONS
from seldcli.metrics.scoring import Scores, moved

_COLUMNS = {  # heading and decimals
    "er": ("ER", 3),
    "f": ("F", 3),
    "le": ("LE (deg)", 1),
    "doa_error": ("DOA error (deg)", 1),
    "lr": ("LR", 3),
    "frame_recall": ("Frame recall", 3),
    "distance_error": ("Dist. error ({unit})", 2),
    "rel_distance_error": ("Rel. dist. error", 3),
    "onscreen_accuracy": ("On-screen acc.", 3),
    "f_onscreen": ("F on-screen", 3),
    "seld": ("SELD", 3),
}
Row = list[str]
Line = tuple[str, Scores, Scores | None]  # a label, its figures, and the corrected ones if there are any


def render(systems: Sequence[Scores], per_class: bool = False) -> str:
    first = systems[0]
    title = f"{first['metric']}: {counted(first['files'], 'file')}"
    if first["missing"]:
        title += f"; {len(first['missing'])} without a prediction"
    sections = [title, _summary(systems)]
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
            sections.append(_listing(scores, f"Class{owner}", _class_lines(scores)))
        if "groups" in scores:
            groups = (
                (f"{name} ({group['files']})", group[kind], group.get("corrected", {}).get(kind))
                for name, group in scores["groups"].items()
            )
            sections.append(_listing(scores, f"Group (files){owner}, {kind}", groups))
        if "per_file" in scores:
            files = ((each["file"], each, each.get("corrected")) for each in scores["per_file"])
            sections.append(_listing(scores, f"File{owner}, worst first, micro", files))
    return "\n\n".join(sections)


def counted(number: int, thing: str) -> str:
    return f"1 {thing}" if number == 1 else f"{number:,} {thing}s"


def _summary(systems: Sequence[Scores]) -> str:
    """Each difference stands directly below the figures that it is of."""
    first = systems[0]
    names = _figure_names(first["micro"])
    rows = [_headings(first, "", names)]
    for kind in ("macro", "micro") if "macro" in first else ("micro",):
        for scores in systems:
            rows += _rows(f"{kind} {scores['prediction']}" if len(systems) > 1 else kind, scores[kind], names)
            if "difference" in scores:
                rows += _rows("  minus the first", scores["difference"][kind], names, sign="+")
            corrected = scores.get("corrected")
            if corrected and (
                _is_moved(scores, kind) or ("difference" in corrected and _is_moved(first, kind))
            ):
                rows += _rows("  corrected", corrected[kind], names)
                if "difference" in corrected:
                    rows += _rows("    minus the first, corrected", corrected["difference"][kind], names, "+")
    return _align(rows)


def _is_moved(scores: Scores, kind: str) -> bool:
    return "corrected" in scores and moved(scores["corrected"][kind], scores[kind])


def _class_lines(scores: Scores) -> Iterator[Line]:
    kind = scores["official_average"]
    names = [name for name in _figure_names(scores[kind]["per_class"]) if name != "er"]  # ER is not by class

    def of_class(block: Scores, index: int) -> Scores:
        own = {name: block["per_class"][name][index] for name in names}
        if "jackknife" in block:
            own["jackknife"] = of_class(block["jackknife"], index)
        return own

    for index, name in enumerate(scores["classes"]):
        corrected = of_class(scores["corrected"][kind], index) if "corrected" in scores else None
        occurs = corrected and corrected["f"] is not None
        label = f"{index}" if name == index else f"{index} {name}"
        yield label, of_class(scores[kind], index), corrected if occurs else None


def _listing(scores: Scores, heading: str, lines: Iterable[Line]) -> str:
    lines = list(lines)
    names = _figure_names(lines[0][1])
    rows = [_headings(scores, heading, names)]
    for label, block, corrected in lines:
        rows += _rows(label, block, names)
        if corrected and moved(corrected, block):
            rows += _rows("  corrected", corrected, names)
    return _align(rows)


def _figure_names(block: Scores) -> list[str]:
    return [name for name in block if name in _COLUMNS]


def _headings(scores: Scores, first: str, names: Sequence[str]) -> Row:
    unit = EDITIONS[scores["edition"]].distance_unit
    return [first, *(_COLUMNS[name][0].format(unit=unit) for name in names)]


def _rows(label: str, block: Scores, names: Sequence[str], sign: str = "") -> Iterator[Row]:
    """The figures, and below them their intervals if they have any."""

    def text(name: str, value: Any) -> str:
        if isinstance(value, list):
            return "-" if None in value else f"[{text(name, value[0])}, {text(name, value[1])}]"
        return "-" if value is None else f"{value:{sign}z.{_COLUMNS[name][1]}f}"

    yield [label, *(text(name, block[name]) for name in names)]
    if "jackknife" in block:
        indent = " " * (len(label) - len(label.lstrip()) + 2)
        yield [f"{indent}95% interval", *(text(name, block["jackknife"][name]) for name in names)]


def _align(rows: Sequence[Row]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
