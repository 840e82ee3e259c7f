"""Short notes under `$XDG_CACHE_HOME/seld`, bounded in size.

Any note may be lost, and the folder may be read-only. That may cost time or cause a refusal, but never data.
"""

import json
import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from seldcli.io.atomic import write_bytes

_PAGE_DIGITS = 2  # a key's first hex digits choose one of 256 pages
PAGE_BYTES = 256 << 10  # a fuller page loses its older half, so a section stays under 64 MiB
_joined = cache(Path)  # building a page's path takes longer than reading the page


def folder() -> Path:
    return Path(_cache_home(), "seld")


def find(section: str, key: str) -> list[Any]:
    """The notes under a key of hex digits, the newest first."""
    try:
        page = _page(section, key).read_bytes()
    except OSError:
        return []
    notes = []
    for rest in reversed(page.split(key.encode())[1:]):
        with suppress(ValueError):  # a full disk may have cut the line short
            notes.append(json.loads(rest.partition(b"\n")[0]))
    return notes


def add(section: str, key: str, note: Any) -> None:
    """Append a line of JSON, which parallel processes can do without a lock."""
    page = _page(section, key)
    with suppress(OSError):
        if not page.parent.is_dir():
            page.parent.mkdir(parents=True, exist_ok=True)
        with page.open("ab", buffering=0) as file:
            file.write(f"{key} {json.dumps(note)}\n".encode())
            is_full = file.tell() > PAGE_BYTES
        if is_full:
            newer_half = page.read_bytes()[-PAGE_BYTES // 2 :]
            write_bytes(page, newer_half.partition(b"\n")[2])


def _cache_home() -> str:
    home = os.environ.get("HOME", os.devnull)  # a user with no home has no cache
    return os.environ.get("XDG_CACHE_HOME") or f"{home}/.cache"


def _page(section: str, key: str) -> Path:
    return _joined(_cache_home(), "seld", section, key[:_PAGE_DIGITS])
