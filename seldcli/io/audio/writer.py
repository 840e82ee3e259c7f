"""The one audio writer: WAV, or RF64 past 4 GiB. It never clips.

libsndfile would clip, cannot write WAV to a pipe, and hides why a write failed. It also takes 34 ms
to write a minute of 16-bit FOA, against 7.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np

from seldcli.io.atomic import writing, writing_seekable
from seldcli.io.audio import wav
from seldcli.io.audio.pcm import decode
from seldcli.spec.common import STREAM

_WIDENED_AT_ONCE = 1 << 20  # samples


def _encode(samples: np.ndarray, encoding: str) -> np.ndarray | None:
    """Samples in the layout of PCM_16, PCM_24 or FLOAT; None if they would clip."""
    if encoding == "FLOAT":
        return np.ascontiguousarray(samples, "<f4")
    full_scale = 2.0 ** (8 * wav.ENCODINGS[encoding][1] - 1)
    numbers = samples.ravel() * full_scale
    np.rint(numbers, out=numbers)
    if not -full_scale <= numbers.min(initial=0) <= numbers.max(initial=0) < full_scale:
        return None
    if encoding == "PCM_16":
        return numbers.astype("<i2")
    words = numbers.astype("<i4")
    packed = np.empty(len(words), [("low", "<u2"), ("high", "u1")])
    packed["low"], packed["high"] = words.view("<u2")[::2], words.view("u1")[2::4]
    return packed.view("u1")


class AudioWriter:
    """What `write_audio` gives: it takes blocks until the file is closed."""

    def __init__(self, file: BinaryIO, header: wav.Header) -> None:
        self.file, self.header = file, header
        self.encoding = header.encoding or ""
        self.offset = file.write(wav.header_bytes(header))
        self.count = 0  # samples of all channels

    def write(self, block: np.ndarray) -> None:
        """Append (samples, channels): floats with full scale at 1, or int16."""
        if block.shape[1:] != (self.header.channels,):
            raise ValueError(f"expected {self.header.channels} channels, not a block shaped {block.shape}")
        if block.dtype == np.int16 and self.encoding == "PCM_16":
            data: np.ndarray | None = np.ascontiguousarray(block, "<i2")
        else:
            floats = block * np.float32(2**-15) if block.dtype == np.int16 else block
            data = _encode(floats, self.encoding)
        if data is None:
            self._widen()
            return self.write(block)
        self.file.write(data.data)
        self.count += block.size

    def _widen(self) -> None:
        """Turn what is written so far into floating point, from the end, so that nothing is overwritten."""
        width = wav.ENCODINGS[self.encoding][1]
        for start in reversed(range(0, self.count, _WIDENED_AT_ONCE)):
            self.file.seek(self.offset + start * width)
            data = self.file.read(min(_WIDENED_AT_ONCE, self.count - start) * width)
            self.file.seek(self.offset + start * 4)
            self.file.write(decode(data, self.encoding).astype("<f4").data)
        self.file.seek(self.offset + self.count * 4)
        self.encoding = "FLOAT"

    def _finish(self) -> None:
        size = self.count * wav.ENCODINGS[self.encoding][1]
        self.file.write(bytes(size % 2))
        self.file.seek(0)
        self.file.write(wav.header_bytes(replace(self.header, encoding=self.encoding, size=size)))


@contextmanager
def write_audio(
    path: Path, rate: int, channels: int, format: str | None = None, encoding: str = "PCM_16"
) -> Iterator[AudioWriter]:
    """A WAV file that appears whole or not at all, and declares its `format`.

    `encoding` is PCM_16 or PCM_24; any other gives 32-bit float. So does a sample that would clip, and `-`.
    """
    if path == STREAM or encoding not in ("PCM_16", "PCM_24"):
        encoding = "FLOAT"
    header = wav.Header(rate, channels, encoding, None, format)
    if path == STREAM:
        with writing(path) as stream:
            yield AudioWriter(stream, header)
    else:
        with writing_seekable(path) as file:
            writer = AudioWriter(file, header)
            yield writer
            writer._finish()
