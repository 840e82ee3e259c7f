"""Uncompressed samples: their encodings, and decoders for WAV and raw files and pipes.

libsndfile cannot follow a pipe past the size in its header, and shortens truncated files in silence.
"""

import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from seldcli.errors import InputError
from seldcli.io.audio import wav
from seldcli.io.audio.decoder import Decoder, Truncated
from seldcli.spec.common import LABEL_RATE

_LONGEST_TRAILER = 1 << 24  # bytes of metadata after a stream's samples
_PROBES, _PROBE_BYTES = 16, 1 << 16  # the parts of a file that show where its 24 bits lie in their 32


def decode(data: bytes, encoding: str) -> np.ndarray:
    """Samples as float32, with full scale at 1.

    It takes under half of libsndfile's time for 16 and 24 bits: 3 and 7 ms a minute of FOA, against 8 and 18.
    """
    tag, width = wav.ENCODINGS[encoding]
    if tag == wav.FLOAT_TAG:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.frombuffer(data, f"<f{width}").astype(np.float32)
    if width == 1:
        return np.frombuffer(data, np.uint8) / np.float32(128) - 1
    bits = 8 * width
    if width == 3:
        # Overlapping words, each with one stray low byte to shift out.
        numbers = np.ndarray(len(data) // 3, "<i4", b"\0" + data, strides=(3,)) >> 8
    elif encoding == "PCM_24_IN_32":
        numbers = np.frombuffer(data, "<i4") << 8
    else:
        numbers = np.frombuffer(data, f"<i{width}")
    samples = numbers.astype(np.float32)
    samples *= 2.0 ** (1 - bits)
    return samples


def _fits_24_bits(data: bytes) -> bool:
    """Whether the top byte of each 32-bit word is empty or repeats the sign, as in ALSA's S24_LE."""
    words = np.frombuffer(data, "<i4", len(data) // 4)
    return bool(((words >= -(1 << 23)) & (words < 1 << 24)).all())


class _Pcm(Decoder):
    def __init__(self, path: Path, file: BinaryIO, header: wav.Header) -> None:
        self.path, self.file, self.header = path, file, header
        self.rate, self.channels, self.encoding = header.rate, header.channels, header.encoding or ""
        self.declared, self.started = header.declared, header.started
        self.frame_bytes = self.channels * wav.ENCODINGS[self.encoding][1]  # of one sample of every channel

    def _decode(self, data: bytes) -> np.ndarray:
        """The whole samples in `data`, shaped (samples, channels)."""
        whole = data[: len(data) - len(data) % self.frame_bytes]
        if self.encoding == "PCM_24_IN_32" and not _fits_24_bits(whole):
            advice = "record with `arecord -f S32_LE`, or describe raw samples as S32_LE"
            raise InputError(self.path, "is said to hold 24 bits in 4 bytes, but uses all 32", advice=advice)
        return decode(whole, self.encoding).reshape(-1, self.channels)

    def _joined(self) -> InputError:
        advice = "give the files one by one, or join them with `sox FIRST.wav SECOND.wav JOINED.wav`"
        return InputError(self.path, "holds a second recording after the first", advice=advice)


class PcmFile(_Pcm):
    """`file` stands at the first sample."""

    samples: int

    def __init__(self, path: Path, file: BinaryIO, header: wav.Header) -> None:
        super().__init__(path, file, header)
        self.offset = file.tell()
        present = os.fstat(file.fileno()).st_size - self.offset
        self.samples = self._audio_bytes(present) // self.frame_bytes
        if self.encoding == "PCM_24_IN_32" and not all(map(_fits_24_bits, self._probes())):
            self.encoding = "PCM_32"  # the standard puts the 24 bits at the top, and arecord at the bottom

    def blocks(self, length: int, start: int = 0) -> Iterator[np.ndarray]:
        for first in range(start, self.samples, length):
            count = min(length, self.samples - first)
            self.file.seek(self.offset + first * self.frame_bytes)
            block = self._decode(self.file.read(count * self.frame_bytes))
            if len(block) < count:  # it has shrunk since it was opened
                raise self.truncated(first + len(block), self.samples)
            yield block

    def _audio_bytes(self, present: int) -> int:
        """How many of the bytes after the header are samples."""
        stated, second = self.header.size, self.frame_bytes * self.rate
        if stated is None or not second:  # the reader refuses a rate of 0
            return present
        if stated > present and not self.header.size_may_be_unknown:
            raise self.truncated(present // self.frame_bytes, stated // self.frame_bytes)
        if stated <= present:
            self.file.seek(self.offset + stated)
            trailer = wav.read_trailer(self.file, present - stated)
            if trailer is not None and wav.holds_audio(trailer):
                raise self._joined()
            if trailer is not None:
                self.declared = self.declared or wav.declared_format(trailer)
                self.started = self.started or wav.clock_time(trailer)
                return stated
            if stated and present - stated < second / LABEL_RATE:
                self.notes = [f"ignoring {present - stated} bytes past the size in its header"]
                return stated
        said = "no size" if self.header.size_may_be_unknown else f"a size of {stated / second:g} s"
        self.notes = [f"its header gives {said}; reading all {present / second:g} s in the file"]
        return present

    def _probes(self) -> Iterator[bytes]:
        for probe in range(_PROBES):
            first = self.samples * probe // _PROBES
            self.file.seek(self.offset + first * self.frame_bytes)
            yield self.file.read(min(_PROBE_BYTES, (self.samples - first) * self.frame_bytes))


class PcmStream(_Pcm):
    """Read to its end whatever size its header states, since sox writes that size modulo 4 GiB."""

    live = True
    samples = None

    def __init__(self, path: Path, file: BinaryIO, header: wav.Header, already_read: bytes = b"") -> None:
        super().__init__(path, file, header)
        self._ahead = io.BytesIO(already_read)  # taken from the pipe, but not yet decoded
        self._position = 0  # bytes of samples so far
        self._ended = self._second_recording = False

    def blocks(self, length: int, start: int = 0) -> Iterator[np.ndarray]:
        while data := self._read_samples(length * self.frame_bytes):
            if len(block := self._decode(data)):
                yield block
        stated = 0 if self.header.size_may_be_unknown else self.header.size or 0
        if self._second_recording:
            raise self._joined()
        if self._position < stated:
            raise self.truncated(self._position // self.frame_bytes, stated // self.frame_bytes)
        if self._position % self.frame_bytes > self.frame_bytes % 2:  # an odd size is padded by a byte
            advice = "check the channels and encoding in --pcm" if self.header.size is None else None
            raise Truncated(self.path, "is truncated: it ends in the middle of a sample", advice=advice)

    def _read_samples(self, count: int) -> bytes:
        """Up to `count` bytes, and none of the metadata that may follow the stated size."""
        stated = self.header.size
        if self._ended:
            return b""
        if stated is None or not self._position <= stated < self._position + count:
            data = self._read(count)
        else:
            data = self._read(stated - self._position)
            self._ended = self._is_at_trailer()
            if not self._ended:
                data += self._read(count - len(data))
        self._position += len(data)
        return data

    def _read(self, count: int) -> bytes:
        data = self._ahead.read(count)
        return data + self.file.read(count - len(data))

    def _is_at_trailer(self) -> bool:
        rest = self.file.read(wav.CHUNK_HEAD_BYTES + 1)
        if wav.may_be_trailer(rest):
            rest += self.file.read(_LONGEST_TRAILER)
        trailer = wav.read_trailer(io.BytesIO(rest), len(rest))
        self._ahead = io.BytesIO(rest)
        self._second_recording = trailer is not None and wav.holds_audio(trailer)
        return trailer is not None
