"""Which files hold the same recording, whatever their paths: its copies, features and mixtures."""

import re
from collections import defaultdict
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


def _with_old_paths(origins: list[Origin], path: Path, field: str) -> list[Origin]:
    """Originals that are gone, named by their whole path in `path`'s sidecar if that is of version 1."""
    if all(each.digest for each in origins) or sidecar.read(path).get("version") != 1:
        return origins
    stored = sidecar.read(path)[field]
    old_paths = [stored] if field == "source" else stored
    return [each if each.digest else Origin(old, None) for each, old in zip(origins, old_paths, strict=True)]


def own_origins(recording: Labelled) -> list[Origin]:
    """The originals behind a recording and its twin."""
    files = recording.source.files
    return [each for path in files for each in _with_old_paths([sidecar.origin_of(path)], path, "source")]


def heard_in(recording: Labelled) -> list[Origin]:
    """A recording's own originals, and those that were mixed into it."""
    path = recording.source.path
    return [*own_origins(recording), *_with_old_paths(sidecar.donors_of(path), path, "donors")]


class Originals:
    """A set of original recordings. They match by content, or by name where content cannot tell."""

    def __init__(self, origins: Iterable[Origin]) -> None:
        self._digests: set[str | None] = set()
        self._by_stem: defaultdict[str, set[Origin]] = defaultdict(set)
        for origin in origins:
            self._by_stem[stem_of(origin)].add(origin)
            if origin.digest:
                self._digests.add(origin.digest)

    def __contains__(self, origin: Origin) -> bool:
        namesakes = self._by_stem.get(stem_of(origin), ())
        return origin.digest in self._digests or any(_may_be_one(origin, each) for each in namesakes)


def _may_be_one(first: Origin, second: Origin) -> bool:
    """Whether two originals of one stem may be the same, though their digests do not show it."""
    if first.digest is None and second.digest is None:
        return Path(first.name).parent == Path(second.name).parent
    return is_known_by_name(first) or is_known_by_name(second)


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


def clips_record(clips: Sequence[Path]) -> dict[str, Any]:
    """As `split_record`, for the clips that scenes were made from."""
    return {
        "folders": _short_names({path.parent for path in clips}),
        "recordings": len(clips),
        "contents": sorted({digest(path)[:_DIGITS] for path in clips}),
    }


def split_record(recordings: Sequence[Labelled], seconds: float) -> dict[str, Any]:
    """What a model remembers of the recordings of one split. It holds no absolute path."""
    return {
        "folders": _short_names({each.source.path.parent for each in recordings}),
        "recordings": len(recordings),
        "hours": round(seconds / 3600, 5),
        "contents": sorted(set().union(*map(contents_of, recordings))),
    }
