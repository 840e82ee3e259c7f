"""What people read for the keys of the scores, in every kind of table and in pictures."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from seldcli.metrics.blocks import METHODS
from seldcli.metrics.rules import EDITIONS
from seldcli.metrics.scoring import Scores

_FIGURES = {  # heading and decimals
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
ERRORS = {
    "misses": "Misses",
    "false_alarms": "False alarms",
    "wrong_class": "Wrong class",
    "wrong_direction": "Wrong direction",
    "wrong_distance": "Wrong distance",
}


class Line(NamedTuple):
    """One average of a system, for all files or for a class, a group or a file."""

    label: str | int
    figures: Scores
    difference: Scores | None = None  # from the first system
    corrected: Scores | None = None
    corrected_difference: Scores | None = None

    @classmethod
    def of(cls, label: str, scores: Scores, kind: str) -> "Line":
        """`scores` are a system's, or one of its groups'."""
        corrected = scores.get("corrected", {})
        parts = scores.get("difference", {}), corrected, corrected.get("difference", {})
        return cls(label, scores[kind], *(part.get(kind) for part in parts))


def class_lines(scores: Scores) -> Iterator[Line]:
    """In the order of the classes' indices."""
    whole = Line.of("", scores, scores["official_average"])
    others = whole.difference, whole.corrected, whole.corrected_difference
    for index, name in enumerate(scores["classes"]):
        difference, corrected, corrected_difference = (block and _of_class(block, index) for block in others)
        if corrected and corrected["f"] is None:  # the class occurs on neither side
            corrected = corrected_difference = None
        yield Line(name, _of_class(whole.figures, index), difference, corrected, corrected_difference)


def _of_class(block: Scores, index: int) -> Scores:
    own = {
        name: values[index] for name, values in block["per_class"].items() if name != "er"
    }  # ER is overall
    return own | {method: _of_class(block[method], index) for method in METHODS if method in block}


def file_lines(scores: Scores) -> Iterator[Line]:
    return (Line(each["file"], each, corrected=each.get("corrected")) for each in scores["per_file"])


def figure_names(block: Scores) -> list[str]:
    return [name for name in block if name in _FIGURES]


def figure_heading(name: str, edition: int) -> str:
    return _FIGURES[name][0].format(unit=EDITIONS[edition].distance_unit)


def figure_text(name: str, value: Any, sign: str = "") -> str:
    """A figure or its interval, rounded; a dash where it is undefined."""
    if isinstance(value, list):
        return "-" if None in value else f"[{', '.join(figure_text(name, end, sign) for end in value)}]"
    return "-" if value is None else f"{value:{sign}z.{_FIGURES[name][1]}f}"


def title(scores: Scores) -> str:
    """The metric and the files."""
    text = f"{scores['metric']}: {counted(scores['files'], 'file')}"
    return f"{text}; {len(scores['missing'])} without a prediction" if scores["missing"] else text


def counted(number: int, thing: str) -> str:
    return f"1 {thing}" if number == 1 else f"{number:,} {thing}s"


def error_kinds(explained: Scores) -> list[str]:
    """The keys of the errors that an `explain` block tells apart."""
    return [kind for kind in ERRORS if kind in explained]


def explain_unit(explained: Scores) -> str:
    milliseconds = 1000 * explained["frame_seconds"]
    return f"each source in each frame of {milliseconds:g} ms, within {explained['threshold']:g} degrees"


def sources_label(part: Scores) -> str:
    return f"{part['sources']}+" if part["or_more"] else f"{part['sources']}"


def band_label(part: Scores) -> str:
    return f"{part['low']} to {part['high']}"
