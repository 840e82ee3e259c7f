"""Every container but uncompressed WAV, through libsndfile, with guards where it would misread."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from seldcli.errors import InputError
from seldcli.io.audio import containers
from seldcli.io.audio.channels import remix
from seldcli.io.audio.decoder import BLOCK, Decoder, ffmpeg_command

# What libsndfile notes in its log, and nowhere else, when it does not read what the file should hold.
_SHORTENED = re.compile(r"^\s*(?:SSND|data|riff|Data Size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_AIFF_SIZE = re.compile(r"^FORM : ([1-9]\d*) \(should be (\d+)\)", re.MULTILINE)
_UNFINISHED = "lacks an end-of-stream bit"
_CHAINED = "Junk after the last page"
_NO_LENGTH = 1 << 62  # samples or more, for a file that states none
_SLACK = 1 << 12  # bytes that may stay unread at the end: padding frames and a small tag


@contextmanager
def open_with_libsndfile(path: Path) -> Iterator[Decoder]:
    with ExitStack() as stack:
        yield _Libsndfile(path, stack)


class _Libsndfile(Decoder):
    samples: int
    _moved: bool  # from the first sample

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path, self._stack = path, stack
        file = stack.enter_context(path.open("rb"))
        start = file.read(containers.START_BYTES)
        self._matrix = None  # from the stored channels to ACN/SN3D
        if projection := containers.opus_projection(start):
            plain_start, self._matrix = projection
            self._open(stack.enter_context(containers.WithStart(path, plain_start)))
        else:
            self._open(os.fsencode(path))
        self.rate, self.channels, self.encoding = (
            self._sound.samplerate,
            self._sound.channels,
            self._sound.subtype,
        )
        self.samples = self._sound.frames
        self.surround_order = containers.has_surround_order(start, self.channels)
        self._check_log()
        if self._sound.format == "MP3":
            self._measure_mp3(file)
        if self._sound.format == "CAF":
            self._matrix = containers.ambix_adaptor(file, self.channels)
        if self._matrix is not None:
            self.channels, self.declared = len(self._matrix), "foa"

    def blocks(self, length: int, start: int = 0) -> Iterator[np.ndarray]:
        for block in self._stored_blocks(length, start):
            start += len(block)
            yield block if self._matrix is None else remix(block, self._matrix)
        if start < self.samples:
            raise self.truncated(start, self.samples)

    def _stored_blocks(self, length: int, start: int) -> Iterator[np.ndarray]:
        import soundfile

        # NumPy turns 16 bits into floats in a quarter of the time that libsndfile takes.
        dtype = "int16" if self.encoding == "PCM_16" else "float32"
        try:
            if start or self._moved:
                self._sound.seek(start)
            self._moved = True
            while len(block := self._sound.read(length, dtype, always_2d=True)):
                start += len(block)
                yield block * np.float32(2**-15) if dtype == "int16" else block
        except soundfile.LibsndfileError:
            raise self._unreadable(f"is truncated or damaged after {start / self.rate:g} s") from None

    def _open(self, source: bytes | io.FileIO) -> None:
        import soundfile

        class Sequential(soundfile.SoundFile):
            def seekable(self) -> bool:
                return False  # else it seeks after each read, which restarts an MP3's decoder

        try:
            self._sound: Any = self._stack.enter_context(Sequential(source))
        except soundfile.LibsndfileError as error:
            raise self._unreadable(f"cannot be read as audio: {error.error_string.rstrip('.')}") from None
        except TypeError:  # soundfile takes the suffix .raw for a request
            raise InputError(self.path, "has no header", advice="give --pcm RATE,CHANNELS") from None
        self._moved = False

    def _check_log(self) -> None:
        log = self._sound.extra_info
        shortened = any(int(stated) > int(found) + 1 for stated, found in _SHORTENED.findall(log))
        if shortened or _UNFINISHED in log or self.samples >= _NO_LENGTH:
            raise self._unreadable("is truncated, or its header lacks the right size")
        if any(int(found) > int(stated) + _SLACK for stated, found in _AIFF_SIZE.findall(log)):
            advice = "save it again with the right size"
            raise InputError(self.path, "goes on past the size in its header", advice=advice)
        if _CHAINED in log:
            raise self._unreadable("is truncated, or holds a second recording after the first")

    def _measure_mp3(self, file: BinaryIO) -> None:
        """Decode it all, since libsndfile stops at a length that it guessed, or that of a first part."""
        states_length = containers.mp3_states_length(file)
        source = self._stack.enter_context(
            (io.FileIO if states_length else containers.SeemingLonger)(self.path)
        )
        self._open(source)
        count = sum(map(len, self._stored_blocks(BLOCK, 0)))
        file.seek(source.tell())
        unread = file.read(_SLACK + 1)
        if len(unread) > _SLACK and not unread.startswith(b"APETAGEX"):
            raise self._unreadable(f"goes on after the {count / self.rate:g} s that can be read")
        if not states_length:
            self.samples = count

    def _unreadable(self, problem: str) -> InputError:
        return InputError(self.path, problem, advice=f"{ffmpeg_command(self.path)} may convert it")
