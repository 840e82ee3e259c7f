"""What a header says of a file's dialect."""

import functools
import re
from dataclasses import replace

from seldcli.errors import InputError
from seldcli.events.folds import FOLD_NAME, fold_name, named_fold
from seldcli.geometry import Fold
from seldcli.io.labels.dialects import DIALECTS, UNREAD, Dialect, column_of, letters
from seldcli.io.labels.table import Table

_FOLDED_HEADING = re.compile(f"(azimuth|elevation)_({FOLD_NAME.pattern})")
_STANDS_IN_FOR_CLASS = ("annotation", "species")  # as Raven and other tools for animal sounds call it
_XYZ = {"x", "y", "z"}


def folded_header(columns: tuple[str, ...], fold: Fold | None) -> tuple[str, ...]:
    """Headings that say which angle a fold restricts, such as `elevation_upper_half`."""
    headings = {"fold": "folded"}
    if fold and fold.kind != "stereo":
        angle = "azimuth" if fold.kind == "line" else "elevation"
        headings[angle] = f"{angle}_{fold_name(fold)}"
    return tuple(headings.get(column, column) for column in columns)


@functools.lru_cache(64)
def dialect_of_header(header: tuple[str, ...]) -> Dialect | None:
    """None unless it names all that labels need, each once. A plain `distance` may still lack its unit."""
    columns, fold = _columns_and_fold(header)
    found = set(columns)
    is_timed = {"start_s", "end_s"} <= found and "frame" not in found
    # Beside an unknown heading, a missing elevation is likelier misspelt than a sign of stereo.
    is_stereo = "elevation" not in found and (UNREAD not in found or "onscreen" in found)
    is_polar = "azimuth" in found and ("elevation" in found or is_stereo)
    has_all = "class" in found and (is_timed or "frame" in found) and (is_polar or found >= _XYZ)
    if not has_all or _repeated(columns):
        return None

    meanings = dict.fromkeys(_XYZ if is_polar else ["azimuth", "elevation"], UNREAD)
    base = DIALECTS["events"]
    if not is_timed:
        base = DIALECTS["seld"]
        meanings |= {"start_s": UNREAD, "end_s": UNREAD}
    if is_timed and "soundeventrecording" in map(letters, header):
        base, meanings["distance"] = DIALECTS["2019-ref"], "distance_m"
    elif not is_timed and is_polar and is_stereo and "distance" in found:
        base, meanings["distance"] = DIALECTS["2025"], "distance_cm"
    meant = tuple(meanings.get(column, column) for column in columns)
    return replace(base, columns=meant, header=header, stated_fold=fold)


def header_error(table: Table) -> InputError:
    """Why `dialect_of_header` found none."""
    header = table.header or ()
    columns, _ = _columns_and_fold(header)
    unknown = [repr(heading[:30]) for heading, column in zip(header, columns, strict=True) if not column]
    not_understood = f" (not understood: {', '.join(unknown)})" if unknown else ""
    times = ["frame"] if "frame" in columns else ["start_s", "end_s"]
    directions = ["x", "y", "z"] if "x" in columns else ["azimuth", "elevation"]
    lacking = [column for column in (*times, "class", *directions) if column not in columns]
    advice = "name the columns as in start,end,class,azimuth,elevation or frame,class,track,azimuth,elevation"
    if repeated := _repeated(columns):
        problem = f"is not a label file: its header names {repeated.removesuffix('_s')} twice"
    elif set(lacking) >= set(directions) and set(lacking).isdisjoint(times):
        problem = "has no directions"
        advice = "add the columns azimuth and elevation; `seld locate` finds them in the audio"
    else:
        problem = f"is not a label file: its header lacks {', '.join(lacking)}{not_understood}"
    return InputError(table.path, problem, table.header_line, advice)


def _columns_and_fold(header: tuple[str, ...]) -> tuple[list[str], Fold | None]:
    columns, fold = [], None
    for heading in header:
        if folded := _FOLDED_HEADING.fullmatch(heading.lower()):
            columns.append(folded[1])
            fold = named_fold(folded[2])
        else:
            columns.append(column_of(heading))
    stand_ins = [place for place, heading in enumerate(header) if letters(heading) in _STANDS_IN_FOR_CLASS]
    if "class" not in columns and len(stand_ins) == 1:
        columns[stand_ins[0]] = "class"
    return columns, fold


def _repeated(columns: list[str]) -> str | None:
    return next((column for column in columns if column and columns.count(column) > 1), None)
