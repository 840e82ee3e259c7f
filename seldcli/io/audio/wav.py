"""The WAV container, with RF64: its header, and what its metadata says of the recording.

libsndfile stops at broken metadata, and shows neither iXML nor the track names.
"""

import mmap
import re
import struct
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import BinaryIO

from seldcli.errors import SeldError
from seldcli.spec.audio import FORMATS

START_BYTES = 12  # RIFF, a size, WAVE
CHUNK_HEAD_BYTES = 8  # a name and a size
UNKNOWN = 0xFFFFFFFF  # the size of a chunk that is in a stream, or given by RF64's ds64 chunk
RIFF_LIMIT = UNKNOWN - 1

INTEGER_TAG, FLOAT_TAG, _EXTENSIBLE_TAG = 1, 3, 0xFFFE
# Format tag and bytes a sample, by libsndfile's names. It has none for ALSA's 24 bits at the bottom of 32.
ENCODINGS = {
    "PCM_16": (INTEGER_TAG, 2),
    "PCM_24": (INTEGER_TAG, 3),
    "PCM_32": (INTEGER_TAG, 4),
    "PCM_24_IN_32": (INTEGER_TAG, 4),
    "PCM_U8": (INTEGER_TAG, 1),
    "FLOAT": (FLOAT_TAG, 4),
    "DOUBLE": (FLOAT_TAG, 8),
}
_MAGIC = (b"RIFF", b"RF64", b"BW64")
_B_FORMAT = bytes.fromhex("00002107d3118644c8c1ca000000")  # the GUID, after its format tag
_PLACEHOLDER_MARGIN = 1 << 16  # bytes under 2 or 4 GiB, where writers to a pipe put a size they do not know
_KEPT_BYTES = 1 << 20  # of each metadata chunk
_SEARCHED_BYTES = 64 << 20  # for a chunk that a wrong size has hidden
_TAGS = (b"LIST", b"bext", b"iXML", b"id3 ", b"ID3", b"TAG")  # metadata even if their size is wrong
_TRACK_ORDERS = {b"WYZX": "foa", b"WXYZ": "fuma", b"FLUFRDBLDBRU": "aformat"}
_TRACK_NAME = re.compile(rb"(?:[zs]TRK|TR)\d+=(\w+)")  # in bext, from Zoom and Sound Devices
_BEXT_DATE_AND_TIME = slice(320, 338)
_DATE_AND_TIME = re.compile(rb"(\d{4})\D(\d\d)\D(\d\d)(\d\d)\D(\d\d)\D(\d\d)")

Chunks = dict[bytes, bytes]  # content by name


@dataclass(frozen=True)
class Header:
    rate: int
    channels: int
    encoding: str | None  # None if compressed
    size: int | None  # bytes of audio, as stated; None for raw samples, or while it is being written
    declared: str | None = None  # one of `spec.FORMATS`
    started: datetime | None = None

    @property
    def size_may_be_unknown(self) -> bool:
        """Whether it is one that programs leave when they cannot go back to write the true size."""
        size = self.size or 0
        is_near_a_limit = any(0 <= limit - size <= _PLACEHOLDER_MARGIN for limit in (1 << 31, 1 << 32))
        return size == 0 or size >= 1 << 62 or is_near_a_limit


def is_start(start: bytes) -> bool:
    """Whether a file's first `START_BYTES` are those of WAV."""
    return start[:4] in _MAGIC and start[8:] == b"WAVE"


def read_header(file: BinaryIO, seekable: bool) -> Header:
    """Read from after the first `START_BYTES` up to the first sample."""
    chunks, size = _read_up_to_samples(file, seekable)
    layout = chunks[b"fmt "].ljust(40, b"\0")
    _, channels, rate = struct.unpack_from("<HHI", layout)
    if b"ds64" in chunks and size == UNKNOWN:
        size = int.from_bytes(chunks[b"ds64"][8:16], "little")
    declared = "fuma" if layout[26:40] == _B_FORMAT else declared_format(chunks)
    return Header(rate, channels, _encoding(layout), size, declared, clock_time(chunks))


def may_be_trailer(head: bytes) -> bool:
    """Whether these bytes after the stated size start like metadata, perhaps after a byte of padding."""
    return any(each.startswith(_TAGS) or _is_chunk(each) for each in (head, head[1:]))


def read_trailer(file: BinaryIO, length: int) -> Chunks | None:
    """The chunks in the `length` bytes after the stated size. None if those bytes are more samples."""
    start = file.tell()
    for padding in (0, 1):
        chunks = _read_chunks(file, start + padding, start + length)
        if chunks is not None:
            return chunks
    return None


def holds_audio(trailer: Chunks) -> bool:
    """Whether another recording follows, as after `cat` of two files."""
    return any(name in trailer for name in (*_MAGIC, b"data"))


def declared_format(chunks: Chunks) -> str | None:
    """The format that our software tag or a recorder's track names give."""
    ours = re.search(rb"ISFT....seld \((\w+)\)", chunks.get(b"LIST", b""), re.DOTALL)
    if ours and ours[1].decode() in FORMATS:
        return ours[1].decode()
    in_bext = b"".join(_TRACK_NAME.findall(chunks.get(b"bext", b""))).upper()
    if in_bext in _TRACK_ORDERS:
        return _TRACK_ORDERS[in_bext]
    # Any program may name tracks in iXML, so W, X, Y, Z there does not promise FuMa's gains.
    in_ixml = b"".join(re.findall(rb"<NAME>\s*(\w+)\s*</NAME>", chunks.get(b"iXML", b""))).upper()
    return "aformat" if _TRACK_ORDERS.get(in_ixml) == "aformat" else None


def clock_time(chunks: Chunks) -> datetime | None:
    """The origination date and time in bext, else in iXML."""
    in_bext = chunks.get(b"bext", b"")[_BEXT_DATE_AND_TIME]
    fields = (rb"<BWF_ORIGINATION_%s>\s*([^<\s]*)" % name for name in (b"DATE", b"TIME"))
    in_ixml = b"".join(match[1] for field in fields if (match := re.search(field, chunks.get(b"iXML", b""))))
    for text in (in_bext, in_ixml):
        if match := _DATE_AND_TIME.fullmatch(text):
            year, month, day, hour, minute, second = map(int, match.groups())
            with suppress(ValueError):  # a clock that was never set writes zeros
                return datetime(year, month, day, hour, minute, second)
    return None


def header_bytes(header: Header) -> bytes:
    """A header whose length depends on neither size nor encoding, so that it can be rewritten in place."""
    tag, width = ENCODINGS[header.encoding or ""]
    frame_bytes = header.channels * width
    layout = struct.pack(
        "<HIIHH", header.channels, header.rate, header.rate * frame_bytes, frame_bytes, 8 * width
    )
    if header.declared == "fuma":
        extension = struct.pack("<HHIH", 22, 8 * width, 0, tag) + _B_FORMAT
        body = _chunk(b"fmt ", struct.pack("<H", _EXTENSIBLE_TAG) + layout + extension)
    else:
        body = _chunk(b"fmt ", struct.pack("<H", tag) + layout + bytes(2))
    if header.declared:
        # Editors replace the software tag, so it cannot outlive a change to the channels.
        software = f"seld ({header.declared})".encode().ljust(16, b"\0")
        body += _chunk(b"LIST", b"INFO" + _chunk(b"ISFT", software))

    magic, sizes, total, size = b"RIFF", _chunk(b"JUNK", bytes(28)), UNKNOWN, UNKNOWN
    if header.size is not None:
        needed = START_BYTES + len(sizes) + len(body) + header.size + header.size % 2
        if needed > RIFF_LIMIT:
            magic = b"RF64"
            sizes = _chunk(b"ds64", struct.pack("<QQQI", needed, header.size, header.size // frame_bytes, 0))
        else:
            total, size = needed, header.size
    return magic + struct.pack("<I", total) + b"WAVE" + sizes + body + b"data" + struct.pack("<I", size)


def _chunk(name: bytes, content: bytes) -> bytes:
    return name + struct.pack("<I", len(content)) + content


def _is_chunk(head: bytes) -> bool:
    return len(head) >= CHUNK_HEAD_BYTES and re.match(rb"[\w ]{4}", head) is not None


def _encoding(layout: bytes) -> str | None:
    """From the content of the `fmt ` chunk."""
    tag, channels, _, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", layout)
    if not channels or frame_bytes % channels:
        return None
    width = frame_bytes // channels
    if (tag, width, bits) == (INTEGER_TAG, 4, 24):
        return "PCM_24_IN_32"
    if tag == _EXTENSIBLE_TAG:
        tag = int.from_bytes(layout[24:26], "little")
    return next((name for name, kind in ENCODINGS.items() if kind == (tag, width)), None)


def _read_up_to_samples(file: BinaryIO, seekable: bool) -> tuple[Chunks, int]:
    """The chunks before the samples, and the size that the samples' own chunk states."""
    chunks: Chunks = {}
    position = START_BYTES
    while True:
        head = file.read(CHUNK_HEAD_BYTES)
        if not _is_chunk(head) or (head[:4] == b"data" and b"fmt " not in chunks):
            position = _find(file, b"data" if b"fmt " in chunks else b"fmt ", seekable)
            head = file.read(CHUNK_HEAD_BYTES)
        name, size = head[:4], int.from_bytes(head[4:], "little")
        if name == b"data":
            return chunks, size
        padded = size + size % 2
        chunks[name] = chunks.get(name, b"")[:_KEPT_BYTES] + file.read(min(padded, _KEPT_BYTES))
        position += CHUNK_HEAD_BYTES + padded
        if seekable:
            file.seek(position)
        else:
            for skipped in range(_KEPT_BYTES, padded, _KEPT_BYTES):
                file.read(min(padded - skipped, _KEPT_BYTES))


def _find(file: BinaryIO, name: bytes, seekable: bool) -> int:
    """Go to a chunk that a wrong size in the metadata has hidden."""
    if seekable:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            start = 0 if name == b"fmt " else content.find(b"fmt ")
            position = content.find(name, start, _SEARCHED_BYTES)
            if 0 <= position <= len(content) - CHUNK_HEAD_BYTES:
                return file.seek(position)
    raise SeldError(f"its WAV header is cut short or damaged: no {name.decode().strip()} chunk")


def _read_chunks(file: BinaryIO, position: int, end: int) -> Chunks | None:
    """Samples can spell a chunk's name by chance, so chunks must have a known name or end with the file."""
    chunks: Chunks = {}
    while end - position > 1:  # the last byte may be padding
        file.seek(position)
        head = file.read(CHUNK_HEAD_BYTES)
        name, size = head[:4], int.from_bytes(head[4:], "little")
        position += CHUNK_HEAD_BYTES + size
        is_whole = _is_chunk(head) and position <= end
        if is_whole or name.startswith(_TAGS + _MAGIC):
            chunks[name] = file.read(min(size, _KEPT_BYTES))
        if not is_whole:
            return chunks if any(each.startswith(_TAGS + _MAGIC) for each in chunks) else None
        position += size % 2
    return chunks
