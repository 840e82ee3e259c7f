"""Opening a file or stream with the decoder that suits it."""

import io
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from seldcli.errors import InputError, naming
from seldcli.io.audio import wav
from seldcli.io.audio.decoder import Decoder, ffmpeg_command
from seldcli.io.audio.libsndfile import open_with_libsndfile
from seldcli.io.audio.pcm import PcmFile, PcmStream
from seldcli.spec.audio import AUDIO_SUFFIXES, FOREIGN_SUFFIXES, RAW_ENCODINGS, RawPcm
from seldcli.spec.common import STREAM

_STREAM_ADVICE = "pipe WAV, as from `sox FILE -t wav -`, or describe raw samples with --pcm RATE,CHANNELS"


@contextmanager
def open_decoder(path: Path, pcm: RawPcm | None = None) -> Iterator[Decoder]:
    """A file's samples, whatever their channels mean. `-` is standard input; `pcm` describes raw samples."""
    with ExitStack() as stack, naming(path):
        file = sys.stdin.buffer if path == STREAM else stack.enter_context(path.open("rb"))
        live = path == STREAM or not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
        decoder = _decoder(path, file, live, pcm, stack)
        resources = stack.pop_all()
    with resources:
        yield decoder


def _decoder(path: Path, file: BinaryIO, live: bool, pcm: RawPcm | None, stack: ExitStack) -> Decoder:
    start = file.read(wav.START_BYTES)
    if not start:
        raise InputError(path, "is empty")
    if pcm:
        if wav.is_start(start) or path.suffix.lower() in AUDIO_SUFFIXES:
            raise InputError(path, "has a header, so its samples are not raw", advice="leave out --pcm")
        header = wav.Header(pcm.rate, pcm.channels, RAW_ENCODINGS[pcm.encoding], size=None)
        if live:
            return PcmStream(path, file, header, already_read=start)
        file.seek(0, io.SEEK_SET)
        return PcmFile(path, file, header)
    if wav.is_start(start):
        header = wav.read_header(file, seekable=not live)
        if header.encoding:
            return PcmStream(path, file, header) if live else PcmFile(path, file, header)
    if live:
        raise InputError(path, "is not uncompressed WAV, as a stream must be", advice=_STREAM_ADVICE)
    if path.suffix.lower() in FOREIGN_SUFFIXES:
        advice = f"convert it with {ffmpeg_command(path)}"
        raise InputError(path, f"{path.suffix.lower()} files cannot be read", advice=advice)
    return stack.enter_context(open_with_libsndfile(path))
