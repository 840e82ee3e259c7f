"""Which prediction file belongs to which reference."""

import logging
from collections.abc import Sequence
from pathlib import Path

from seldcli.errors import InputError, SeldError
from seldcli.io.corpus import Companions, Input, find_inputs
from seldcli.io.labels import find_labels, label_suffixes
from seldcli.spec.common import STREAM

log = logging.getLogger(__name__)


def pair_files(
    reference: Path, predictions: Sequence[Path], missing: str
) -> tuple[list[Input], list[list[Path | None]], list[Input]]:
    """The references to score, each system's file for each of them, and the references that lack one."""
    for path in {reference, *predictions} - {STREAM}:
        path.stat()  # so that a mistyped path is not reported as a missing partner
    if not reference.is_dir():
        (only,) = find_inputs([reference], ())
        return [only], [[_prediction_for(only, path)] for path in predictions], []
    companions = find_labels([reference], kind="reference")
    references = sorted(companions.files, key=lambda each: str(each.relative))
    systems = [_by_reference(companions, path) for path in predictions]
    for path, found in zip(predictions, systems, strict=True):
        if lacking := [each for each in references if each.path not in found]:
            more = f", nor for {len(lacking) - 1} more of {len(references)}" if lacking[1:] else ""
            problem = f"no prediction for {lacking[0].path}{more}"
            if missing == "error":
                raise InputError(path, f"{problem}; --missing empty or skip scores the rest")
            log.warning("%s: %s; %s", path, problem, "left out" if missing == "skip" else "scored as silent")
    incomplete = [each for each in references if not all(each.path in found for found in systems)]
    if missing == "skip":
        references = [each for each in references if all(each.path in found for found in systems)]
    if not references:
        raise SeldError("no reference has a prediction from every system")
    return references, [[found.get(each.path) for each in references] for found in systems], incomplete


def _prediction_for(reference: Input, path: Path) -> Path:
    if not path.is_dir():
        return path
    return find_labels([path], kind="prediction").match(reference)


def _by_reference(references: Companions, path: Path) -> dict[Path, Path]:
    if path == STREAM:
        raise SeldError("a prediction on standard input needs one reference file, not a folder")
    found: dict[Path, Path] = {}
    for prediction in find_inputs([path], label_suffixes([path])):
        reference = references.match(prediction)
        if (other := found.setdefault(reference, prediction.path)) != prediction.path:
            raise InputError(reference, f"its prediction could be {other} or {prediction.path}")
    return found
