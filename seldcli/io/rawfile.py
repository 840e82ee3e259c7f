"""A model's outputs before any threshold, as NPY: (frames, tracks, classes, [activity, x, y, z, metres])."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from seldcli.io.atomic import replacing
from seldcli.io.featurefile import write_header
from seldcli.outputs import Outputs


class RawWriter:
    """Takes consecutive spans of outputs, and holds none of them in memory."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._frames = 0
        self._frame_shape: tuple[int, ...] = ()

    def write(self, outputs: Outputs) -> None:
        columns = [outputs.activity[..., None], outputs.vectors]
        if outputs.distance is not None:
            columns.append(outputs.distance[..., None])
        packed = np.concatenate(columns, axis=-1, dtype=np.float32)
        if not self._frame_shape:
            self._frame_shape = packed.shape[1:]
            self._write_header()
        self._file.write(packed.tobytes())
        self._frames += len(packed)

    def _write_header(self) -> None:
        self._file.seek(0)
        write_header(self._file, (self._frames, *self._frame_shape))


@contextmanager
def write_raw(path: Path) -> Iterator[RawWriter]:
    """A file that appears whole or not at all."""
    with replacing(path) as partial, partial.open("wb") as file:
        writer = RawWriter(file)
        yield writer
        writer._write_header()  # again, now that the length is known
