"""Label files from one dialect to another."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from seldcli.classes import DATASETS, order_classes, positions
from seldcli.errors import InputError, SeldError
from seldcli.io.atomic import write_text
from seldcli.io.labels.dialects import DIALECTS, DialectInDoubt
from seldcli.io.labels.reader import LabelFile, read_labels
from seldcli.io.labels.writer import format_events, layout_for
from seldcli.spec.common import STREAM

log = logging.getLogger(__name__)

_DECIMALS = 6  # of degrees, so that a conversion moves no score


def convert_labels(
    source: Path, target: Path, to: str, dialect: str | None = None, classes: Sequence[str] | None = None
) -> None:
    """Write `source`, which is in `dialect` or an evident one, in the dialect `to`.

    `classes` names the indices of both files. Files that belong together need the same: see `shared_classes`.
    """
    file = _read(source, dialect, to)
    events, year = file.events, DATASETS.get(to.removesuffix("-ref"))
    if not classes and file.names:
        classes = _class_list(file.names, to)
    elif not classes and DIALECTS[to].named:
        implied = DATASETS.get("2019" if file.dialect.name == "2019" else dialect or "", year)
        classes = implied if implied and events.label.max(initial=0) < len(implied) else None
    try:
        layout = layout_for(events, to)
        if layout.decimals and not layout.timed:
            layout = replace(layout, decimals=_DECIMALS)
        text = format_events(events.with_classes(classes) if classes else events, layout)
    except SeldError as error:
        raise InputError(source, str(error)) from None
    write_text(target, text)


def shared_classes(sources: Sequence[Path], to: str, dialect: str | None = None) -> tuple[str, ...] | None:
    """One list for the names in all the files, if `to` turns names into indices."""
    names: list[str] = []
    for source in [] if DIALECTS[to].named else sources:
        with suppress(SeldError, OSError):  # the file's own conversion reports it
            if source != STREAM and _has_text_below_header(source):
                names += _read(source, dialect, to).names or ()
    if not names:
        return None
    classes = _class_list(names, to)
    if classes not in DATASETS.values():
        log.info("classes, from index 0: %s", ", ".join(classes))
    return classes


def _has_text_below_header(path: Path) -> bool:
    """A quick test that spares files of bare numbers a second reading."""
    with path.open("rb") as file:
        first, rest = file.readline(4096), file.read(4096)
    return bool((rest.strip() or first).translate(None, b"0123456789+-.,; \t\r\n"))


def _class_list(names: Sequence[str], to: str) -> tuple[str, ...]:
    year = DATASETS.get(to)
    return year if year and min(positions(names, year)) >= 0 else order_classes(names)


def _read(source: Path, dialect: str | None, to: str) -> LabelFile:
    try:
        return read_labels(source, dialect, frame_rate=DIALECTS[to].frame_rate)
    except DialectInDoubt as doubt:
        raise doubt.with_option("--from") from None
