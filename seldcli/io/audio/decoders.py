"""Samples as a file or stream holds them, whatever the container."""

import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np

from seldcli.errors import InputError
from seldcli.io.audio import wav
from seldcli.spec.common import LABEL_RATE, STREAM

# What libsndfile notes in its log, and nowhere else, when it shortens a file.
_SHORTENED = re.compile(r"^\s*(?:SSND|data|riff|Data Size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_UNFINISHED = re.compile(r"lacks an end-of-stream bit|Junk after the last page")


class Decoder(Protocol):
    rate: int
    channels: int
    samples: int | None
    encoding: str  # by libsndfile's names
    declared: str | None
    started: datetime | None
    notes: list[str]  # what is odd about the container
    live: bool  # a pipe, which can be read only once

    def blocks(self, length: int, start: int = 0) -> Iterator[np.ndarray]:
        """Float32 blocks of `length` samples, shaped (samples, channels)."""


@contextmanager
def open_decoder(path: Path) -> Iterator[Decoder]:
    with ExitStack() as stack:
        file = sys.stdin.buffer if path == STREAM else stack.enter_context(path.open("rb"))
        live = path == STREAM or not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        start = file.read(12)
        header = None
        if start[:4] in wav.MAGIC and start[8:] == b"WAVE":
            try:
                header = wav.read_header(file, seekable=not live)
            except ValueError as error:
                raise InputError(path, str(error)) from None
        if header and header.encoding:
            yield _Wav(path, file, header, live)
        elif not start:
            raise InputError(path, "is empty")
        elif live:
            raise InputError(path, "a stream must be uncompressed WAV, as from `sox FILE -t wav -`")
        else:
            yield stack.enter_context(_Libsndfile(path))


def _truncated(path: Path, found: int, announced: int, rate: int) -> InputError:
    return InputError(
        path, f"is truncated: it holds {found / rate:g} s of the {announced / rate:g} s in its header"
    )


class _Wav:
    def __init__(self, path: Path, file: BinaryIO, header: wav.Header, live: bool) -> None:
        self.path, self.file, self.live = path, file, live
        self.rate, self.channels, self.declared = header.rate, header.channels, header.declared
        self.started = header.started
        self.encoding = header.encoding or ""
        self.frame_bytes = self.channels * wav.ENCODINGS[self.encoding][1]
        self.notes: list[str] = []
        self.offset = 0 if live else file.tell()
        size = header.size if live or not self.rate else self._true_size(header.size)
        self.expected = None if size is None else size // self.frame_bytes
        self.samples = None if live else self.expected

    def _true_size(self, announced: int | None) -> int:
        present = os.fstat(self.file.fileno()).st_size - self.offset
        size = announced or 0
        if size > present:
            raise _truncated(self.path, present // self.frame_bytes, size // self.frame_bytes, self.rate)
        self.file.seek(self.offset + size)
        if wav.is_metadata(self.file.read(9), present - size):
            return size
        second = self.frame_bytes * self.rate
        if announced and present - size < second / LABEL_RATE:
            self.notes.append(f"ignoring {present - size} bytes past the size in its header")
            return size
        said = f"a size of {size / second:g} s" if announced else "no size"
        self.notes.append(f"its header gives {said}; reading all {present / second:g} s in the file")
        return present

    def blocks(self, length: int, start: int = 0) -> Iterator[np.ndarray]:
        end = sys.maxsize if self.expected is None else self.expected
        while start < end:
            if not self.live:
                self.file.seek(self.offset + start * self.frame_bytes)
            data = self.file.read(min(length, end - start) * self.frame_bytes)
            count, rest = divmod(len(data), self.frame_bytes)
            start += count
            if self.expected is not None and count < length and start < end:
                raise _truncated(self.path, start, end, self.rate)
            if rest > 1:  # one byte may be padding
                raise InputError(self.path, "is truncated: it ends in the middle of a sample")
            if not count:
                return
            yield wav.decode(data[: len(data) - rest], self.encoding).reshape(count, self.channels)
        if self.live and len(tail := self.file.read(9)) == 9 and not wav.is_metadata(tail, 1 << 24):
            raise InputError(self.path, f"goes on past the {end / self.rate:g} s in its header")


class _Libsndfile:
    live = False
    started: datetime | None = None

    def __init__(self, path: Path) -> None:
        import soundfile

        self.path, self.failure = path, soundfile.LibsndfileError
        try:
            self.file = soundfile.SoundFile(os.fsencode(path))
        except (self.failure, TypeError) as error:
            reason = getattr(error, "error_string", "it has no header").rstrip(".")
            raise InputError(path, f"cannot be read as audio: {reason}") from None
        self.rate, self.channels, self.encoding = self.file.samplerate, self.file.channels, self.file.subtype
        self.samples: int | None = self.file.frames
        self.declared: str | None = None
        self.notes: list[str] = []

    def __enter__(self) -> "_Libsndfile":
        notes = self.file.extra_info
        shortened = any(int(said) > int(found) + 1 for said, found in _SHORTENED.findall(notes))
        if shortened or _UNFINISHED.search(notes) or self.file.frames >= 1 << 62:
            self.file.close()
            raise InputError(self.path, "is truncated, or its header lacks the right size")
        return self

    def __exit__(self, *_: object) -> None:
        self.file.close()

    def blocks(self, length: int, start: int = 0) -> Iterator[np.ndarray]:
        short = self.encoding == "PCM_16"  # libsndfile's own conversion to float is slower than NumPy's
        try:
            if start or self.file.tell():
                self.file.seek(start)
            while len(block := self.file.read(length, "int16" if short else "float32", always_2d=True)):
                start += len(block)
                yield block * np.float32(2**-15) if short else block
        except self.failure:
            raise InputError(self.path, f"is truncated or damaged after {start / self.rate:g} s") from None
        if start < self.file.frames:
            raise _truncated(self.path, start, self.file.frames, self.rate)
