"""Which recordings validate, so that nothing of them is trained on."""

import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

from seldcli.errors import SeldError
from seldcli.io import sidecar
from seldcli.io.identity import digest
from seldcli.recordings.labelled import Labelled
from seldcli.recordings.origins import Originals, heard_in, is_known_by_name, own_origins, stem_of

log = logging.getLogger(__name__)

_HELD_OUT = 0.1  # of the original recordings
FEWEST_CLIPS = 5  # of a class, of which it can spare one


def apart_from(training: Sequence[Labelled], validation: Sequence[Labelled]) -> list[Labelled]:
    """The training recordings that are no copy of a validation one, and have none mixed in."""
    if not validation:
        return list(training)
    held = Originals(origin for each in validation for origin in own_origins(each))
    kept = [each for each in training if not any(origin in held for origin in heard_in(each))]
    if not kept:
        raise SeldError(
            "every training recording is also in the validation data", "to train on all, give --val none"
        )
    return kept


def _by_original(recordings: Sequence[Labelled]) -> dict[str, list[Labelled]]:
    """The recordings of each original, under its name; or under its digest, if all have one name."""
    origins = [sidecar.origin_of(each.source.path) for each in recordings]
    names_differ = len(set(map(stem_of, origins))) > 1
    # Renamed copies of one file all go by the first of their names.
    name_of = {each.digest: stem_of(each) for each in sorted(origins, key=stem_of, reverse=True)}
    groups = defaultdict(list)
    for origin, recording in zip(origins, recordings, strict=True):
        if is_known_by_name(origin):
            key = stem_of(origin)
        else:
            key = name_of[origin.digest] if names_differ else str(origin.digest)
        groups[key].append(recording)
    return groups


def _classes_in(recordings: Sequence[Labelled]) -> set[int]:
    return {label for each in recordings for label in each.events.label.tolist()}


def _unmixed(recordings: list[Labelled]) -> list[Labelled]:
    """A mixed copy holds sounds that are trained on, so it validates only if there is no other."""
    return [each for each in recordings if not sidecar.donors_of(each.source.path)] or recordings


def hold_out(recordings: Sequence[Labelled]) -> list[Labelled]:
    """A tenth of the original recordings with all their copies, but never a class's last.

    The choice depends on names alone, so both stages and all members of an ensemble make the same one.
    """
    groups = _by_original(recordings)
    classes = {name: _classes_in(group) for name, group in groups.items()}
    left = Counter(label for labels in classes.values() for label in labels)  # originals of each class
    wanted = max(1, round(_HELD_OUT * len(groups)))
    shuffled = sorted(groups, key=lambda name: (crc32(name.encode(errors="replace")), name))
    held: list[str] = []
    for name in shuffled:
        can_be_spared = classes[name] and all(left[label] > 1 for label in classes[name])
        if can_be_spared and len(held) < wanted:
            held.append(name)
            left.subtract(classes[name])
    if not held:
        log.warning("too few recordings to hold any out, so there is no validation")
    return [each for name in held for each in _unmixed(groups[name])]


def hold_out_clips(classes: Sequence[Sequence[Path]]) -> list[Sequence[Path]]:
    """One in every `FEWEST_CLIPS` different clips of each class, chosen by content.

    A clip that is in several classes stays in training, or one of them could lose its last.
    """
    contents = [{digest(path): path for path in clips} for clips in classes]
    owners = Counter(key for each in contents for key in each)
    held: list[Sequence[Path]] = []
    for clips in contents:
        own = sorted(key for key in clips if owners[key] == 1)
        held.append([clips[key] for key in own[: len(clips) // FEWEST_CLIPS]])
    return held
