"""Writes that finish or leave nothing under the final name."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from seldcli.spec.common import STREAM

_serial = count()
_unfinished: set[Path] = set()


def _host() -> str:
    # Shards on other machines may share the folder, and their process numbers mean nothing here.
    return os.uname().nodename


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden path to write to, which becomes `path` if the block ends well."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{_host()}-{os.getpid()}-{next(_serial)}.part")
    _unfinished.add(partial)
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.filename in (None, str(partial)):
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)
        _unfinished.discard(partial)


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A binary file that appears whole or not at all; `-` is standard output."""
    if path == STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with replacing(path) as partial, partial.open("wb") as file:
            yield file


def write_text(path: Path, text: str) -> None:
    with writing(path) as file:
        file.write(text.encode())


def abandon() -> None:
    """Remove this process's partial files, before an exit that skips clean-up."""
    for partial in list(_unfinished):
        partial.unlink(missing_ok=True)


def sweep(folder: Path) -> None:
    """Remove the partial files that killed processes left in a folder."""
    for partial in folder.glob(".*.part"):
        if owner := re.fullmatch(rf"\.{re.escape(_host())}-(\d+)-\d+\.part", partial.name):
            with suppress(PermissionError):
                try:
                    os.kill(int(owner[1]), 0)
                except ProcessLookupError:
                    partial.unlink(missing_ok=True)
