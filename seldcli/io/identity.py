"""What makes two files the same: their content, whatever their paths and times."""

import json
import os
import time
from functools import cache as once
from pathlib import Path
from typing import Any, BinaryIO

from xxhash import xxh3_128, xxh3_128_hexdigest

from seldcli.io import cache

_HEAD_BYTES = 64 << 10  # a file that is no longer is hashed sooner than it is looked up
_BLOCK_BYTES = 256 << 10  # stays in the processor's cache between reading and hashing
_TICK_NS = 20_000_000  # a file's times are this coarse, so a younger one could still change unseen


def digest(path: Path) -> str:
    """32 hex digits that stand for a file's content. A large file is read again only once it was touched."""
    with Path(path).open("rb") as file:
        head = file.read(_HEAD_BYTES)
        if len(head) < _HEAD_BYTES:
            return xxh3_128_hexdigest(head)
        status = os.fstat(file.fileno())
        key = _key(status, head)
        if known := cache.find("digests", key):
            return known[0]
        is_settled = abs(time.time_ns() - status.st_ctime_ns) > _TICK_NS
        found = _hash_rest(file, head)
    if is_settled:
        cache.add("digests", key, found)
    return found


def fresh_digest(path: Path) -> str:
    """As `digest`, without the cache, for a file that is about to be renamed."""
    with path.open("rb") as file:
        return _hash_rest(file, b"")


def remember(path: Path, known_digest: str) -> None:
    """Spare the next `digest` the reading of a file that was just written."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        if len(head) == _HEAD_BYTES:
            cache.add("digests", _key(os.fstat(file.fileno()), head), known_digest)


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


def _key(status: os.stat_result, head: bytes) -> str:
    # No program can set the time of the last change back. Memory cards keep none, so the head counts too.
    stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    return xxh3_128_hexdigest(repr(stamp).encode() + head)


def _hash_rest(file: BinaryIO, head: bytes) -> str:
    hasher = xxh3_128(head)
    block = memoryview(bytearray(_BLOCK_BYTES))
    while count := file.readinto(block):  # type: ignore[attr-defined]
        hasher.update(block[:count])
    return hasher.hexdigest()
