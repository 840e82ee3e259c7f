"""Feature files: plain NPY, with their settings in the sidecar.

Where the levels have a floor, a second NPY array follows the first in the same file, and `numpy.load`
passes over it. It holds the true levels of each frame that the floor changed.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from seldcli.errors import InputError, SeldError, naming
from seldcli.io import sidecar
from seldcli.io.atomic import writing
from seldcli.io.spool import Spool, spooled
from seldcli.presets import FeatureSpec

_BLOCK_FRAMES = 1024
_FLOAT = np.dtype("<f4")


def is_features(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def write_header(file: BinaryIO, shape: tuple[int, ...], dtype: np.dtype = _FLOAT) -> None:
    """Start an NPY array. The header's size does not depend on the first axis, so it can be rewritten."""
    header = {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(file, header)


def write_blocks(path: Path, blocks: Iterable[np.ndarray]) -> None:
    """Save float32 (maps, frames, bins) blocks as one array, in bounded memory."""
    with spooled(blocks) as spool, writing(path) as file:
        assert spool.shape
        write_header(file, spool.shape)
        for row in range(spool.shape[0]):
            file.writelines(block.data for block in spool.blocks(row))


def write_floored(path: Path, spool: Spool, spec: FeatureSpec, floors: np.ndarray) -> None:
    """Save features with each level map raised to its entry in `floors`, then the levels that this hides."""
    assert spool.shape
    level_maps = spec.level_maps
    with writing(path) as file:
        write_header(file, spool.shape)
        for row in range(spec.maps):
            for block in spool.blocks(row):
                file.write(np.maximum(block, floors[row]).data if row in level_maps else block.data)

        hiding = [_frames_under(floors, block, spec) for block in spool.blocks()]
        write_header(file, (sum(map(len, hiding)),), _hidden_dtype(spec))
        start = 0
        for block, frames in zip(spool.blocks(), hiding, strict=True):
            hidden = np.empty(len(frames), _hidden_dtype(spec))
            hidden["frame"] = start + frames
            for column, row in enumerate(level_maps):
                hidden["levels"][:, column] = block[row].take(frames, axis=0)
            file.write(hidden.view(np.uint8).data)
            start += block.shape[1]


def _frames_under(floors: np.ndarray, block: np.ndarray, spec: FeatureSpec) -> np.ndarray:
    """The block's frames in which some level lies below its floor."""
    is_below = np.zeros(block.shape[1:], bool)
    for row in spec.level_maps:
        is_below |= block[row] < floors[row]
    return np.flatnonzero(is_below.any(axis=1))


def _hidden_dtype(spec: FeatureSpec) -> np.dtype:
    """A row of the second array."""
    return np.dtype([("frame", "<i4"), ("levels", _FLOAT, (len(spec.level_maps), spec.bins))])


def open_array(path: Path) -> np.memmap:
    try:
        return npy.open_memmap(path, mode="r")
    except ValueError:
        raise InputError(path, "is not an NPY file, or is cut short") from None


def stored_spec(path: Path) -> FeatureSpec:
    """The settings that a feature file was made with."""
    path.stat()
    record = sidecar.read(path)
    try:
        spec = FeatureSpec.from_json(record["features"])
    except (KeyError, TypeError, ValueError, SeldError):
        problem = f"has no feature settings; `seld features` writes them to {sidecar.path_of(path).name}"
        raise InputError(path, problem) from None
    with naming(path):
        spec.require_cues()
    return spec


@dataclass(frozen=True, eq=False)
class FeatureFile:
    """A checked feature file. What it gives has the true levels, where the file holds them."""

    path: Path
    spec: FeatureSpec
    frames: int
    offset: int  # bytes before the features
    hidden_offset: int  # and before the rows of the second array
    hidden_frames: np.ndarray | None  # the frame of each of those rows; None without that array

    @classmethod
    def open(cls, path: Path, spec: FeatureSpec) -> "FeatureFile":
        array = open_array(path)
        fits = array.ndim == 3 and array.shape[::2] == (spec.maps, spec.bins) and array.size
        if not (fits and array.dtype == _FLOAT and array.flags.c_contiguous):
            wanted = f"float32 ({spec.maps}, frames, {spec.bins})"
            raise InputError(path, f"holds {array.dtype} {array.shape}, but its settings say {wanted}")
        frames = array.shape[1]
        with path.open("rb") as file:
            file.seek(array.offset + array.nbytes)
            if not file.peek(1):
                return cls(path, spec, frames, array.offset, 0, None)
            try:
                return cls(path, spec, frames, array.offset, *_index_hidden(file, spec, frames))
            except ValueError:
                raise InputError(path, "is damaged or cut short; run `seld features` again") from None

    def read(self, start: int, stop: int) -> np.ndarray:
        """These feature frames, as far as there are any, shaped (maps, frames, bins).

        They are read, since maps would keep descriptors and pages, and take longer to set up than to copy.
        """
        stop = min(stop, self.frames)
        features = np.empty((self.spec.maps, stop - start, self.spec.bins), _FLOAT)
        frame_bytes = self.spec.bins * _FLOAT.itemsize
        with self.path.open("rb") as file:
            for row, values in enumerate(features):
                file.seek(self.offset + (row * self.frames + start) * frame_bytes)
                if file.readinto(values.data) < values.nbytes:
                    raise InputError(self.path, "was cut short while in use")
        hidden = self._hidden(start, stop)
        if len(hidden):
            features[np.ix_(self.spec.level_maps, hidden["frame"] - start)] = hidden["levels"].swapaxes(0, 1)
        return features

    def blocks(self) -> Iterator[np.ndarray]:
        """The whole file in order."""
        for start in range(0, self.frames, _BLOCK_FRAMES):
            block = self.read(start, start + _BLOCK_FRAMES)
            if not np.isfinite(block).all():
                raise InputError(self.path, "holds values that are not finite")
            yield block

    def mapped(self) -> np.ndarray:
        """The first array, as `numpy.load` gives it: with the official floor."""
        shape = (self.spec.maps, self.frames, self.spec.bins)
        return np.asarray(np.memmap(self.path, _FLOAT, "r", self.offset, shape))

    def _hidden(self, start: int, stop: int) -> np.ndarray:
        """The second array's rows for these frames."""
        first, last = (0, 0) if self.hidden_frames is None else self.hidden_frames.searchsorted([start, stop])
        if first == last:
            return np.empty(0)
        dtype = _hidden_dtype(self.spec)
        return np.fromfile(self.path, dtype, last - first, offset=self.hidden_offset + first * dtype.itemsize)


def _index_hidden(file: BinaryIO, spec: FeatureSpec, frames: int) -> tuple[int, np.ndarray]:
    """Where the rows of the second array start, and the frame of each. Raises ValueError on damage."""
    npy.read_magic(file)
    (count,), _, dtype = npy.read_array_header_1_0(file)
    if dtype != _hidden_dtype(spec) or not 0 <= count <= frames:
        raise ValueError("the second array has another layout")
    offset = file.tell()
    hidden_frames = np.empty(count, np.int32)
    for first in range(0, count, _BLOCK_FRAMES):
        rows = min(_BLOCK_FRAMES, count - first)
        hidden_frames[first : first + rows] = np.frombuffer(file.read(rows * dtype.itemsize), dtype, rows)[
            "frame"
        ]
    if (np.diff(hidden_frames, prepend=-1, append=frames) <= 0).any():
        raise ValueError("its frames are out of order")
    return offset, hidden_frames
