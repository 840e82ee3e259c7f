"""What makes two files the same: their content, whatever their paths and times."""

import json
import os
import time
from functools import cache as once
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_128, xxh3_128_hexdigest

from seldcli.io import cache
from seldcli.io.hashing import HEAD_BYTES, read_digest

_TICK_NS = 20_000_000  # a file's times are this coarse, so a younger one could still change unseen


class Stamp(NamedTuple):
    """Differs once a file was touched. No program can set `changed_ns` back, as it can `modified_ns`."""

    inode: int
    size: int
    modified_ns: int
    changed_ns: int


def stamp(path: Path) -> Stamp:
    status = path.stat()
    return Stamp(status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def digest(path: Path) -> str:
    """32 hex digits that stand for a file's content. A large file is read again only once it was touched."""
    path = Path(path)
    before = stamp(path)
    if before.size <= HEAD_BYTES:  # hashed sooner than it is looked up
        return read_digest(path)
    key = _key(path, before)
    if known := cache.find("digests", key):
        return known[0]
    is_settled = abs(time.time_ns() - before.changed_ns) > _TICK_NS
    found = read_digest(path)
    if is_settled:
        cache.add("digests", key, found)
    return found


def remember(path: Path, known_digest: str) -> None:
    """Spare the next `digest` the reading of a file that was just written."""
    now = stamp(path)
    if now.size > HEAD_BYTES:
        cache.add("digests", _key(path, now), known_digest)


def digest_of(value: Any) -> str:
    """The digest of anything that JSON can hold."""
    return xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())


@once
def code_digest() -> str:
    """Stands for the source of this package, so that an edit to it outdates what it made."""
    hasher = xxh3_128()
    for folder, _, names in sorted(os.walk(Path(__file__).parents[1])):
        for name in sorted(names):
            if name.endswith(".py") and not name.startswith("."):  # editors leave hidden links
                hasher.update(Path(folder, name).read_bytes())
    return hasher.hexdigest()


def _key(path: Path, its_stamp: Stamp) -> str:
    # Files on two memory cards can have one stamp, so the head counts too.
    with path.open("rb") as file:
        return xxh3_128_hexdigest(repr(its_stamp).encode() + file.read(HEAD_BYTES))
