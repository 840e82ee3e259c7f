"""Audio that is already in memory, to be opened like a file."""

from collections.abc import Iterator
from numbers import Real
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from seldcli.errors import InputError
from seldcli.io.audio.decoder import Decoder
from seldcli.spec.audio import MAX_CHANNELS


class Samples(Decoder):
    """Values shaped (samples, channels), at `rate` hertz. They are neither copied nor changed.

    Floats have full scale at 1. Integers have it at the limit of their type: uint8, int8, int16 or int32.
    """

    path = Path("samples")  # stands for a file's name in messages

    def __init__(self, values: ArrayLike, rate: float) -> None:
        try:
            self.values = np.asarray(values)
        except (ValueError, TypeError, RuntimeError) as error:
            raise InputError(self.path, f"are not an array of numbers: {error}") from None
        shape, dtype = self.values.shape, self.values.dtype
        if dtype.kind != "f" and dtype.name not in ("uint8", "int8", "int16", "int32"):
            raise InputError(self.path, f"must be floats, uint8, int8, int16 or int32, not {dtype}")
        if len(shape) != 2 or not shape[1]:
            raise InputError(self.path, f"must be shaped (samples, channels), not {shape}")
        if 0 < shape[0] <= MAX_CHANNELS < shape[1]:
            raise InputError(self.path, f"must be shaped (samples, channels), not {shape}; transpose them")
        if not isinstance(rate, Real) or not float(rate).is_integer():
            raise InputError(self.path, f"need their rate as a whole number of hertz, not {rate!r}")
        self.rate, self.samples, self.channels = int(rate), shape[0], shape[1]
        self.encoding = "PCM_16" if dtype.name == "int16" else "FLOAT"

    def blocks(self, length: int, start: int = 0) -> Iterator[np.ndarray]:
        dtype = self.values.dtype
        for first in range(start, len(self.values), length):
            with np.errstate(over="ignore"):  # the health check names such a sample
                block = self.values[first : first + length].astype(np.float32, order="C")
            if dtype.kind == "u":
                block -= 128
            if dtype.kind != "f":
                block /= 2 ** (8 * dtype.itemsize - 1)
            yield block
