"""Which files hold the same recording, whatever their paths: its copies, features and mixtures."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from seldcli.io import sidecar
from seldcli.io.identity import digest
from seldcli.io.sidecar import Origin
from seldcli.model import Model
from seldcli.recordings.labelled import Labelled

_COPY = re.compile(r"__(r|rot-?|mix)\d.*|_deg\d+_start\d+.*")  # the names of `augment`, and of 2025's clips
_DIGITS = 16  # of a digest in a model's record; enough to tell billions of recordings apart


def stem_of(origin: Origin) -> str:
    """Its name, without the suffix or the marks of a copy."""
    stem = Path(origin.name).stem
    return _COPY.sub("", stem) or stem


def is_known_by_name(origin: Origin) -> bool:
    """Whether the original's content is out of reach, as for a copy that lost its sidecar."""
    return origin.digest is None or stem_of(origin) != Path(origin.name).stem


def heard_in(recording: Labelled) -> list[Origin]:
    """The originals behind a recording and its twin, and those that were mixed into it."""
    origins = map(sidecar.origin_of, recording.source.files)
    return [*origins, *sidecar.donors_of(recording.source.path)]


class Originals:
    """A set of original recordings. They match by content, or by name where content cannot tell."""

    def __init__(self, origins: Iterable[Origin]) -> None:
        origins = list(origins)
        self._digests = {each.digest for each in origins if each.digest}
        self._stems = set(map(stem_of, origins))
        self._bare_stems = {stem_of(each) for each in origins if is_known_by_name(each)}

    def __contains__(self, origin: Origin) -> bool:
        stems = self._stems if is_known_by_name(origin) else self._bare_stems
        return origin.digest in self._digests or stem_of(origin) in stems


def contents_of(recording: Labelled) -> set[str]:
    """What stands for a recording in a model's record."""
    digests = {origin.digest or digest(recording.source.path) for origin in heard_in(recording)}
    return {each[:_DIGITS] for each in digests}


def contents_used(model: Model, split: str) -> set[str]:
    """The `contents_of` the recordings in a split of any stage or member. Models of version 1 know none."""
    found: set[str] = set()
    for record in model.training:
        found.update(record.get("splits", {}).get(split, {}).get("contents", ()))
        if split == "train":
            found.update(record.get("pretrained_on", ()))
    return found.union(*(contents_used(member, split) for member in model.members))


def _short_names(folders: Iterable[Path]) -> list[str]:
    """The last two parts of each folder's path, or as many as tell them apart."""
    paths = {folder.resolve().parts[1:] for folder in folders}
    length = 2
    while len({parts[-length:] for parts in paths}) < len(paths):
        length += 1
    return sorted("/".join(parts[-length:]) for parts in paths)


def split_record(recordings: Sequence[Labelled], seconds: float) -> dict[str, Any]:
    """What a model remembers of the recordings of one split. It holds no absolute path."""
    return {
        "folders": _short_names({each.source.path.parent for each in recordings}),
        "recordings": len(recordings),
        "hours": round(seconds / 3600, 5),
        "contents": sorted(set().union(*map(contents_of, recordings))),
    }
