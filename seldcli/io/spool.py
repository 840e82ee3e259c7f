"""Blocks of features that must wait for the last one."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

import numpy as np

_MEMORY_BYTES = 16 << 20  # what comes after this much waits on disk


class Spool:
    """Contiguous float32 blocks shaped (maps, frames, bins), to be read again."""

    def __init__(self, blocks: Iterable[np.ndarray], file: IO[bytes]) -> None:
        self._file = file
        self._held: list[np.ndarray] = []
        self._written: list[tuple[int, tuple[int, ...]]] = []
        size = 0
        for block in blocks:
            size += block.nbytes
            if size <= _MEMORY_BYTES:
                self._held.append(block)
            else:
                self._written.append((file.tell(), block.shape))
                file.write(block.data)
        self.shape = (len(block), size // block[:, 0].nbytes, block.shape[2]) if size else None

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
    with SpooledTemporaryFile(1) as file:  # so that short recordings make no file at all
        yield Spool(blocks, file)
