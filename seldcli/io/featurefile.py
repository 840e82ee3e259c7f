"""Feature files: plain NPY, with their settings in the sidecar."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from seldcli.errors import InputError
from seldcli.io import sidecar
from seldcli.io.atomic import writing
from seldcli.io.spool import spooled
from seldcli.presets import FeatureSpec

_BLOCK_FRAMES = 1024


def is_features(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def write_blocks(path: Path, blocks: Iterable[np.ndarray]) -> None:
    """Save float32 (maps, frames, bins) blocks as one array, in bounded memory."""
    with spooled(blocks) as spool, writing(path) as file:
        assert spool.shape
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": spool.shape}
        )
        for row in range(spool.shape[0]):
            file.writelines(block.data for block in spool.blocks(row))


def open_array(path: Path) -> np.memmap:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError:
        raise InputError(path, "is not an NPY file, or is cut short") from None


def stored_spec(path: Path) -> FeatureSpec:
    """The settings that a feature file was made with."""
    path.stat()
    try:
        return FeatureSpec.from_json(sidecar.read(path)["features"])
    except (KeyError, TypeError):
        problem = f"has no feature settings; `seld features` writes them to {sidecar.path_of(path).name}"
        raise InputError(path, problem) from None


@dataclass(frozen=True, eq=False)
class FeatureFile:
    path: Path
    spec: FeatureSpec
    frames: int
    offset: int

    @classmethod
    def open(cls, path: Path, spec: FeatureSpec) -> "FeatureFile":
        array = open_array(path)
        fits = array.ndim == 3 and array.shape[::2] == (spec.maps, spec.bins) and array.size
        if not (fits and array.dtype == np.float32 and array.flags.c_contiguous):
            wanted = f"float32 ({spec.maps}, frames, {spec.bins})"
            raise InputError(path, f"holds {array.dtype} {array.shape}, but its settings say {wanted}")
        return cls(path, spec, array.shape[1], array.offset)

    @lru_cache(maxsize=128)  # noqa: B019  (each map holds a file descriptor, so few may stay open)
    def mapped(self) -> np.ndarray:
        shape = (self.spec.maps, self.frames, self.spec.bins)
        return np.asarray(np.memmap(self.path, np.float32, "r", self.offset, shape))

    def blocks(self) -> Iterator[np.ndarray]:
        """The whole file in order. It is read, since mapped pages would pile up in memory."""
        with self.path.open("rb") as file:
            for start in range(0, self.frames, _BLOCK_FRAMES):
                count = min(_BLOCK_FRAMES, self.frames - start)
                block = np.empty((self.spec.maps, count, self.spec.bins), np.float32)
                for row in range(self.spec.maps):
                    file.seek(self.offset + 4 * (row * self.frames + start) * self.spec.bins)
                    file.readinto(block[row].data)
                if not np.isfinite(block).all():
                    raise InputError(self.path, "holds values that are not finite")
                yield block
