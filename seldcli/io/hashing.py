"""The digest of a file's bytes, taken by reading the file or while it is written.

It is XXH3-128 of the file's head, followed by the hash of the rest. The head stands apart because a WAV
file's header is filled in last.
"""

import io
import os
from pathlib import Path
from typing import Any

from xxhash import xxh3_128, xxh3_128_hexdigest

HEAD_BYTES = 64 << 10
_BLOCK_BYTES = 256 << 10  # stays in the processor's cache between reading and hashing


def read_digest(path: Path) -> str:
    """32 hex digits, from the whole of a file."""
    rest = xxh3_128()
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
        while block := file.read(_BLOCK_BYTES):
            rest.update(block)
    return xxh3_128_hexdigest(head + rest.digest())


class HashedFile(io.FileIO):
    """A new file that hashes what is written to it. Reading files back would slow `augment` by a tenth."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "w+")
        self._rest = xxh3_128()
        self._hashed_until: int | None = HEAD_BYTES  # None once a write beyond the head was out of order

    def write(self, data: Any, /) -> int:
        start = self.tell()
        count = super().write(data)
        if start + count > HEAD_BYTES:
            if max(start, HEAD_BYTES) == self._hashed_until:
                self._rest.update(memoryview(data).cast("B")[self._hashed_until - start : count])
                self._hashed_until = start + count
            else:
                self._hashed_until = None
        return count

    def digest(self) -> str | None:
        """What `read_digest` would give, or None if the file must be read for it."""
        size = os.fstat(self.fileno()).st_size  # a library may have written through the descriptor
        if self._hashed_until != max(size, HEAD_BYTES):
            return None
        return xxh3_128_hexdigest(os.pread(self.fileno(), HEAD_BYTES, 0) + self._rest.digest())
