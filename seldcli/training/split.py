"""Which recordings validate, so that nothing of them is trained on."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

from seldcli.errors import SeldError
from seldcli.io import sidecar
from seldcli.recordings.labelled import Labelled

log = logging.getLogger(__name__)

_HELD_OUT = 0.1
_COPY = re.compile(r"__(r|rot-?|mix)\d.*|_deg\d+_start\d+.*")  # of `augment`, and of 2025's clips


def _original(source: str) -> Path:
    path = Path(source)
    return path.parent / (_COPY.sub("", path.stem) or path.stem)


def _origin(recording: Labelled) -> Path:
    return _original(sidecar.source_of(recording.source.path))


def apart_from(training: Sequence[Labelled], validation: Sequence[Labelled]) -> list[Labelled]:
    """The training recordings that are no copy of a validation one, and have none mixed in."""
    held = set(map(_origin, validation))
    kept = [
        each
        for each in training
        if held.isdisjoint([_origin(each), *map(_original, sidecar.donors_of(each.source.path))])
    ]
    if not kept:
        raise SeldError(
            "every training recording is also in the validation data; to train on all, give --val none"
        )
    return kept


def hold_out(recordings: Sequence[Labelled]) -> list[Labelled]:
    """A tenth of the original recordings with all their copies, but never a class's last.

    The choice depends on names alone, so both stages and all members of an ensemble make the same one.
    """
    origins = list(map(_origin, recordings))
    # A copy that lost its sidecar still has its stem; folders count only if the stems say nothing.
    by_stem = len({origin.name for origin in origins}) > 1
    groups: dict[str, list[Labelled]] = defaultdict(list)
    for origin, recording in zip(origins, recordings, strict=True):
        groups[origin.name if by_stem else str(origin)].append(recording)
    classes = {
        name: {int(c) for each in group for c in set(each.events.label)} for name, group in groups.items()
    }
    left = Counter(label for labels in classes.values() for label in labels)
    held: list[str] = []
    for name in sorted(groups, key=lambda name: (crc32(name.encode(errors="replace")), name)):
        wanted = len(held) < max(1, round(_HELD_OUT * len(groups)))
        if wanted and classes[name] and all(left[label] > 1 for label in classes[name]):
            held.append(name)
            left.subtract(classes[name])
    if not held:
        log.warning("too few recordings to hold any out, so there is no validation")
    # A mixed copy holds sounds that are trained on, so it validates only if there is no other.
    unmixed = {
        name: [each for each in groups[name] if not sidecar.donors_of(each.source.path)] for name in held
    }
    return [each for name in held for each in unmixed[name] or groups[name]]
