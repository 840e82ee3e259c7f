"""Score reports as text for people."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from seldcli.metrics.scoring import Report, moved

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


def render(reports: Sequence[Report], per_class: bool = False) -> str:
    first = reports[0]
    title = f"{first['metric']}: {first['files']} file{'s' * (first['files'] != 1)}"
    if first["missing"]:
        title += f"; {len(first['missing'])} without a prediction"
    sections = [title, _summary(reports)]
    for report in reports:
        owner = f" in {report['prediction']}" if reports[1:] else ""
        if "corrected" in report:
            causes = (f"  - {cause}" for cause in report["corrected"]["causes"])
            sections.append("\n".join([f"Faults of the official scorer{owner}:", *causes]))
        if per_class:
            sections.append(_by_class(report, f"Class{owner}"))
        if "groups" in report:
            kind = report["official_average"]
            groups = ((f"{name} ({group['files']})", group[kind]) for name, group in report["groups"].items())
            sections.append(_listing(report, f"Group (files){owner}, {kind}", groups))
        if "per_file" in report:
            files = ((each["file"], each) for each in report["per_file"])
            sections.append(_listing(report, f"File{owner}, worst first, micro", files))
    return "\n\n".join(sections)


def _summary(reports: Sequence[Report]) -> str:
    first = reports[0]
    names = _figure_names(first["micro"])
    rows = [_headings(first, "", names)]
    for kind in ("macro", "micro") if "macro" in first else ("micro",):
        for report in reports:
            block = report[kind]
            rows += _rows(f"{kind} {report['prediction']}" if reports[1:] else kind, block, names)
            corrected = report.get("corrected", {}).get(kind)
            if corrected and any(moved(corrected[name], block[name]) for name in names):
                rows += _rows("  corrected", corrected, names)
            if "difference" in report:
                rows += _rows("  minus the first", report["difference"][kind], names, sign="+")
    return _align(rows)


def _by_class(report: Report, heading: str) -> str:
    block = report[report["official_average"]]
    names = [name for name in _figure_names(block["per_class"]) if name != "er"]  # ER is not by class

    def of_class(figures: Report, index: int) -> Report:
        own = {name: figures["per_class"][name][index] for name in names}
        return own | ({"jackknife": of_class(figures["jackknife"], index)} if "jackknife" in figures else {})

    classes = enumerate(report["classes"])
    entries = ((f"{n} {name}" if name != n else f"{n}", of_class(block, n)) for n, name in classes)
    return _listing(report, heading, entries)


def _listing(report: Report, heading: str, entries: Iterable[tuple[str, Report]]) -> str:
    blocks = list(entries)
    names = _figure_names(blocks[0][1])
    rows = (row for label, block in blocks for row in _rows(label, block, names))
    return _align([_headings(report, heading, names), *rows])


def _figure_names(block: Report) -> list[str]:
    return [name for name in block if name in _COLUMNS]


def _headings(report: Report, first: str, names: Sequence[str]) -> Row:
    unit = "cm" if report["edition"] == 2025 else "m"
    return [first, *(_COLUMNS[name][0].format(unit=unit) for name in names)]


def _rows(label: str, block: Report, names: Sequence[str], sign: str = "") -> Iterator[Row]:
    def text(name: str, value: Any) -> str:
        if isinstance(value, list):
            return "-" if None in value else f"[{text(name, value[0])}, {text(name, value[1])}]"
        return "-" if value is None else f"{value:{sign}z.{_COLUMNS[name][1]}f}"

    yield [label, *(text(name, block[name]) for name in names)]
    if "jackknife" in block:
        yield ["  95% interval", *(text(name, block["jackknife"][name]) for name in names)]


def _align(rows: Sequence[Row]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
