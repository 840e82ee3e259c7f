"""What makes two files the same: their content, whatever their paths and times."""

import json
import os
import time
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_128, xxh3_128_hexdigest

from seldcli import plugins
from seldcli.io import cache
from seldcli.io.hashing import HEAD_BYTES, read_digest

_SAMPLE_BYTES = 16 << 10  # reaches past the header of a recorder's file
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
    now = stamp(path)
    is_settled = abs(time.time_ns() - now.changed_ns) > _TICK_NS
    return _settled_digest(path, now) if is_settled else read_digest(path)


@lru_cache(maxsize=4096)  # for the inputs that all jobs of a run share, such as a model
def _settled_digest(path: Path, its_stamp: Stamp) -> str:
    if its_stamp.size <= HEAD_BYTES:  # hashed sooner than it is looked up
        return read_digest(path)
    key = _key(path, its_stamp)
    if known := cache.find("digests", key):
        return known[0]
    found = read_digest(path)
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


@lru_cache
def code_digest() -> str:
    """Stands for the source of this package, so that an edit to it outdates what it made."""
    hasher = xxh3_128()
    for folder, _, names in sorted(os.walk(Path(__file__).parents[1])):
        for name in sorted(names):
            if name.endswith(".py") and not name.startswith("."):  # editors leave hidden links
                hasher.update(Path(folder, name).read_bytes())
    return hasher.hexdigest()


def loaded_code_digest() -> str:
    """As `code_digest`, with the plug-ins that are loaded."""
    return "+".join([code_digest(), *plugins.digests()])


def _key(path: Path, its_stamp: Stamp) -> str:
    # Files on two memory cards can have one stamp, so their first bytes count too.
    with path.open("rb", buffering=0) as file:
        return xxh3_128_hexdigest(repr(its_stamp).encode() + file.read(_SAMPLE_BYTES))
