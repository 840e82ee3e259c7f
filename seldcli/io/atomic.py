"""Writes that finish or leave nothing under the final name, and the exception for live streams."""

import fcntl
import io
import logging
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import BinaryIO

from seldcli.errors import InputError
from seldcli.io.hashing import HashedFile, read_digest
from seldcli.spec.common import STREAM

log = logging.getLogger(__name__)

_serial = count()
_unfinished: dict[Path, str | None] = {}  # this process's partial files, with their digests if known
_held_back: dict[Path, dict[Path, Path]] = {}  # for each path of a `holding_back`, that block's files


def is_stream(path: Path) -> bool:
    """Whether it is `-`, a named pipe or a device: data that passes once, and no file to replace."""
    return path == STREAM or (path.exists() and not path.is_file() and not path.is_dir())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A hidden path to write to, which becomes `path` if the block ends well."""
    path = Path(path)
    if is_stream(path):
        with _through_a_file(path) as partial:
            yield partial
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{_host()}-{os.getpid()}-{next(_serial)}.part")
    _unfinished[partial] = None
    try:
        with _blaming(path, partial):
            yield partial
        if path in _held_back:
            _held_back[path][path] = partial
        else:
            publish(partial, path)
    except BaseException:
        _discard(partial)
        raise


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A binary file that appears whole or not at all. `-`, pipes and devices are written to directly."""
    path = Path(path)
    if path == STREAM:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif is_stream(path):
        with _blaming(path), path.open("wb") as file:
            yield file
    else:
        with writing_seekable(path) as file:
            yield file


@contextmanager
def writing_seekable(path: Path) -> Iterator[BinaryIO]:
    """As `writing`, for a writer that seeks and reads back. A named pipe gets the file once it is whole."""
    with replacing(path) as partial, io.BufferedRandom(hashed := HashedFile(partial)) as file:
        yield file
        if path in _held_back:
            file.flush()
            _unfinished[partial] = hashed.digest()


def write_bytes(path: Path, data: bytes) -> None:
    with writing(path) as file:
        file.write(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


@contextmanager
def streaming(path: Path, live: bool = True) -> Iterator[BinaryIO]:
    """A file for rows that cannot be found again, which keeps those so far however the block ends.

    They go straight to `path`. If a file stands there, they gather in `STEM.partial-N.SUFFIX`, which replaces
    it only at a good end. Unless `live`, this is `writing`.
    """
    path = Path(path)
    if not live or is_stream(path):
        with writing(path) as file:
            yield file
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    growing = _free_name(path)
    with _blaming(path), growing.open("xb") as file:
        try:
            yield file
        except BaseException:
            if not file.tell():
                growing.unlink()
            elif growing != path:
                log.warning(f"{path} is as it was, and the rows so far are in {growing}")
            raise
    growing.replace(path)


@contextmanager
def holding_back(paths: Iterable[Path]) -> Iterator[dict[Path, Path]]:
    """Writes to these paths stay hidden until `publish`; at the end of the block the rest are discarded.

    Gives a dict from each path that has been written to its hidden file.
    """
    partials: dict[Path, Path] = {}
    held = dict.fromkeys(paths, partials)
    _held_back.update(held)
    try:
        yield partials
    finally:
        for path in held:
            del _held_back[path]
        for partial in _unfinished.keys() & partials.values():
            _discard(partial)


def digest_of_held(partial: Path) -> str:
    """The digest of a file that is held back."""
    return _unfinished[partial] or read_digest(partial)


def publish(partial: Path, path: Path) -> None:
    """Give a finished hidden file its name."""
    with _blaming(path, partial):
        partial.replace(path)
    _unfinished.pop(partial, None)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Refuse any other process that wants to work on this output. The lock ends when this process does."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = path.with_name(f".{path.name}.lock")
    with _blaming(path, lock):
        file = lock.open("ab")
    with file:
        if not _acquire(file, lock):
            raise InputError(path, "is being written by another run", advice="wait, or choose another -o")
        try:
            yield
        finally:
            lock.unlink(missing_ok=True)


def abandon() -> None:
    """Remove this process's partial files, before an exit that skips clean-up."""
    for partial in list(_unfinished):
        _discard(partial)


def sweep(folder: Path) -> None:
    """Remove the partial files that killed processes left in a folder."""
    for partial in folder.glob(".*.part"):
        if owner := re.fullmatch(rf"\.{re.escape(_host())}-(\d+)-\d+\.part", partial.name):
            with suppress(PermissionError):  # another user's process, or another user's file
                try:
                    os.kill(int(owner[1]), 0)  # signal 0 only asks whether the process exists
                except ProcessLookupError:
                    partial.unlink(missing_ok=True)


def _host() -> str:
    # Shards on other machines may share the folder, and their process numbers mean nothing here.
    return os.uname().nodename


def _discard(partial: Path) -> None:
    partial.unlink(missing_ok=True)
    _unfinished.pop(partial, None)


def _free_name(path: Path) -> Path:
    name, numbers = path, count(1)
    while os.path.lexists(name):
        name = path.with_stem(f"{path.stem}.partial-{next(numbers)}")
    return name


def _acquire(file: BinaryIO, lock: Path) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The last holder may have removed the file between our opening and locking it.
        return os.path.samestat(os.fstat(file.fileno()), lock.stat())
    except (BlockingIOError, FileNotFoundError):
        return False
    except OSError:  # some clusters' file systems have no locks, which is no reason not to work
        return True


@contextmanager
def _blaming(path: Path, stand_in: Path | None = None) -> Iterator[None]:
    """The system's errors name `path` where they would name no file, or one that the user never heard of."""
    try:
        yield
    except OSError as error:
        if error.filename in (None, str(stand_in)):
            error.filename = str(path)
        raise


@contextmanager
def _through_a_file(pipe: Path) -> Iterator[Path]:
    """For writers that seek, which a pipe does not allow."""
    import shutil
    import tempfile

    with tempfile.NamedTemporaryFile() as file:
        with _blaming(Path(tempfile.gettempdir()), Path(file.name)):
            yield Path(file.name)
        with writing(pipe) as stream:
            shutil.copyfileobj(file, stream)
