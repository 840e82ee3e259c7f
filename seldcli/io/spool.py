"""Blocks of features that must wait for the last one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile, gettempdir
from typing import IO

import numpy as np

from seldcli.errors import InputError

_MEMORY_BYTES = 16 << 20  # what comes after this much waits on disk


class Spool:
    """Contiguous float32 blocks shaped (maps, frames, bins), to be read again."""

    def __init__(self, blocks: Iterable[np.ndarray], file: IO[bytes]) -> None:
        self._file = file
        self._held: list[np.ndarray] = []
        self._written: list[tuple[int, tuple[int, ...]]] = []  # each block's offset and shape
        self.shape: tuple[int, int, int] | None = None  # of all blocks together, if there are any
        size = frames = 0
        for block in blocks:
            size += block.nbytes
            if size <= _MEMORY_BYTES:
                self._held.append(block)
            else:
                self._written.append((file.tell(), block.shape))
                with naming_tmpdir():
                    unwritten = block.data.cast("B")
                    while unwritten:  # a disk that is filling up takes only a part
                        unwritten = unwritten[file.write(unwritten) :]
            frames += block.shape[1]
            self.shape = (len(block), frames, block.shape[2])

    def blocks(self, row: int | None = None) -> Iterator[np.ndarray]:
        """Every block in order, or just one map of each."""
        yield from (block if row is None else block[row] for block in self._held)
        for start, shape in self._written:
            block = np.empty(shape if row is None else shape[1:], np.float32)
            self._file.seek(start + (row or 0) * block.nbytes)
            self._file.readinto(block.data)  # type: ignore[attr-defined]
            yield block


@contextmanager
def spooled(blocks: Iterable[np.ndarray]) -> Iterator[Spool]:
    with SpooledTemporaryFile(1, buffering=0) as file:  # so that short recordings make no file at all
        yield Spool(blocks, file)


@contextmanager
def naming_tmpdir() -> Iterator[None]:
    """For writes to a temporary file, whose errors would otherwise be blamed on the output."""
    try:
        yield
    except OSError as error:
        advice = "make room for temporary files there, or set TMPDIR"
        raise InputError(gettempdir(), str(error.strerror), advice=advice) from None
