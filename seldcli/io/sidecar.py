"""Provenance: what an output was made from and with, as JSON.

Audio and features have theirs beside them. Official scorers read every entry of a folder of labels, so the
records of all other files are in the cache, under the file's name and content.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

from seldcli.errors import InputError
from seldcli.io import cache, sidecar_v1
from seldcli.io.atomic import write_text
from seldcli.io.identity import digest, digest_of
from seldcli.spec.audio import INPUT_SUFFIXES
from seldcli.spec.common import STREAM

VERSION = 2
Record = dict[str, Any]


class Origin(NamedTuple):
    """An original recording, as it was before any augmenting, converting or turning into features."""

    name: str  # of its file, without folders
    digest: str | None  # None if only a sidecar of version 1 tells of it, and it is no longer at that path


def is_beside(output: Path) -> bool:
    """Whether this kind of file has its sidecar next to it."""
    return output.suffix.lower() in INPUT_SUFFIXES


def path_of(output: Path) -> Path:
    return output.with_name(f"{output.name}.json")


def read(output: Path) -> Record:
    """The provenance of a file, of either version; empty if it has none."""
    if is_beside(output):
        return _parse(path_of(output))
    records = read_cached(output) if output.is_file() else []
    return records[0] if records else {}


def read_cached(output: Path) -> list[Record]:
    """The records of every job that wrote this content under this name, the newest first."""
    records = cache.find("outputs", _key(output, digest(output)))
    try:
        released = _parse(sidecar_v1.cached_path(output))
    except OSError:  # the cache may be unusable
        released = {}
    return [*records, released] if released else records


def write(output: Path, record: Record) -> None:
    """Write the sidecar beside a file."""
    write_text(path_of(output), json.dumps({"version": VERSION, **record}) + "\n")


def write_cached(output: Path, record: Record) -> None:
    """Note in the cache that a file was written. `record["digest"]` is its content."""
    cache.add("outputs", _key(output, record["digest"]), {"version": VERSION, **record})


def describes(record: Record, path: Path) -> bool:
    """Whether the file is still as the job of this record wrote it."""
    if record.get("version") == 1:
        return sidecar_v1.lists(record, "outputs", path)
    return "digest" in record and record["digest"] == digest(path)


def origin_of(path: Path) -> Origin:
    """The original recording behind a file, through any copies and features; else the file itself."""
    record = read(path) if is_beside(path) else {}
    if "source" in record and record["version"] == 1:
        return _origin_at(Path(record["source"]))
    if record.get("source", str(STREAM)) != str(STREAM) and describes(record, path):
        return Origin(record["source"], record["source_digest"])
    return Origin(path.name, digest(path))


def donors_of(path: Path) -> list[Origin]:
    """The other recordings that were mixed into a file, or into what it was made from."""
    record = read(path) if is_beside(path) else {}
    if record.get("version") == 1:
        return [_origin_at(Path(donor)) for donor in record.get("donors", [])]
    return [Origin(*donor) for donor in record.get("donors", [])]


def _origin_at(path: Path) -> Origin:
    try:
        return Origin(path.name, digest(path))
    except OSError:
        return Origin(path.name, None)


def _key(output: Path, content: str) -> str:
    return digest_of([output.name, content])


def _parse(path: Path) -> Record:
    try:
        record = json.loads(path.read_bytes())
        version, _ = record["version"], record["seld"]
    except (FileNotFoundError, ValueError, KeyError, TypeError):  # other programs name their notes so too
        return {}
    if version not in (1, VERSION):
        raise InputError(path, f"has format version {version}", advice="upgrade seld to read it")
    if version == VERSION and not _is_whole(record):
        raise InputError(path, "is damaged", advice="delete it, or make its file again with --force")
    return record


def _is_whole(record: Record) -> bool:
    """Whether it has every key that is read here, with a value of the right kind."""
    match record:
        case {"digest": str(), "extras": list(), "source": str(), "source_digest": str() | None, "place": _}:
            donors = record.get("donors", [])
            return isinstance(donors, list) and all(map(_is_origin, donors))
        case {"digest": str(), "extras": list()}:
            return "source" not in record and "donors" not in record
    return False


def _is_origin(value: Any) -> bool:
    match value:
        case [str(), str() | None]:
            return True
    return False
