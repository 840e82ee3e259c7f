"""The WAV container, with RF64: its header, its sample encodings, and the format that it declares.

libsndfile shortens truncated files in silence, stops at broken metadata and hides why a write failed.
"""

import mmap
import re
import struct
from dataclasses import dataclass
from datetime import datetime
from typing import BinaryIO

import numpy as np

from seldcli.spec.audio import FORMATS

MAGIC = (b"RIFF", b"RF64", b"BW64")
UNKNOWN = 0xFFFFFFFF  # the size of a chunk that is in a stream, or given by RF64's ds64 chunk
RIFF_LIMIT = UNKNOWN - 1

# By libsndfile's names: format tag and bytes a sample.
ENCODINGS = {
    "PCM_16": (1, 2),
    "PCM_24": (1, 3),
    "PCM_32": (1, 4),
    "PCM_U8": (1, 1),
    "FLOAT": (3, 4),
    "DOUBLE": (3, 8),
}
_EXTENSIBLE = 0xFFFE
_B_FORMAT = bytes.fromhex("00002107d3118644c8c1ca000000")  # the GUID, after its format tag
_KEPT_BYTES = 1 << 20  # of each metadata chunk
_TRACK_ORDERS = {b"WYZX": "foa", b"WXYZ": "fuma", b"FLUFRDBLDBRU": "aformat"}


@dataclass(frozen=True)
class Header:
    rate: int
    channels: int
    encoding: str | None  # None if compressed
    size: int | None  # bytes of audio; None if the writer did not know
    declared: str | None  # one of `spec.FORMATS`
    started: datetime | None = None


def read_header(file: BinaryIO, seekable: bool) -> Header:
    """Read from after the first 12 bytes up to the first sample. Raises ValueError if there is none."""
    chunks: dict[bytes, bytes] = {}
    position = 12
    while True:
        head = file.read(8)
        if not _is_chunk(head) or (head[:4] == b"data" and b"fmt " not in chunks):
            position = _find(file, b"data" if b"fmt " in chunks else b"fmt ", seekable)
            head = file.read(8)
        name, size = head[:4], int.from_bytes(head[4:], "little")
        if name == b"data":
            break
        padded = size + size % 2
        chunks[name] = chunks.get(name, b"")[:_KEPT_BYTES] + file.read(min(padded, _KEPT_BYTES))
        position += 8 + padded
        if seekable:
            file.seek(position)
        while not seekable and (padded := padded - _KEPT_BYTES) > 0:
            file.read(min(padded, _KEPT_BYTES))

    layout = chunks[b"fmt "].ljust(40, b"\0")
    tag, channels, rate, _, frame_bytes, _ = struct.unpack_from("<HHIIHH", layout)
    if tag == _EXTENSIBLE:
        tag = int.from_bytes(layout[24:26], "little")
    names = {kind: name for name, kind in ENCODINGS.items()}
    encoding = names.get((tag, frame_bytes // channels)) if channels and not frame_bytes % channels else None
    # Programs that write to a pipe leave zero, or a size close to 2 or 4 GiB.
    known = size > 0 and not any(0 <= limit - size <= 0x10000 for limit in (1 << 31, 1 << 32))
    if b"ds64" in chunks and size == UNKNOWN:
        size = int.from_bytes(chunks[b"ds64"][8:16], "little")
        known = 0 < size < 1 << 62
    declared = "fuma" if layout[26:40] == _B_FORMAT else _declared(chunks)
    return Header(rate, channels, encoding, size if known else None, declared, _started(chunks))


def is_metadata(tail: bytes, length: int) -> bool:
    """Whether the `length` bytes after the audio, which start with `tail`, are tags or padding."""
    return length < 2 or any(
        head.startswith((b"LIST", b"bext", b"iXML", b"id3 ", b"ID3", b"TAG"))
        or (_is_chunk(head) and int.from_bytes(head[4:8], "little") <= length)
        for head in (tail, tail[1:])
    )


def _is_chunk(head: bytes) -> bool:
    return len(head) >= 8 and re.match(rb"[\w ]{4}", head) is not None


def _find(file: BinaryIO, name: bytes, seekable: bool) -> int:
    """Go to a chunk that a wrong size in the metadata has hidden."""
    if seekable:
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            start = 0 if name == b"fmt " else content.find(b"fmt ")
            if 0 <= (position := content.find(name, start, 64 * _KEPT_BYTES)) <= len(content) - 8:
                return file.seek(position)
    raise ValueError(f"its WAV header is cut short or damaged: no {name.decode().strip()} chunk")


def _declared(chunks: dict[bytes, bytes]) -> str | None:
    ours = re.search(rb"ISFT....seld \((\w+)\)", chunks.get(b"LIST", b""), re.DOTALL)
    if ours and ours[1].decode() in FORMATS:
        return ours[1].decode()
    zoom = re.findall(rb"zTRK[1-4]=(\w+)", chunks.get(b"bext", b""))
    named = re.findall(rb"<NAME>\s*(\w+)\s*</NAME>", chunks.get(b"iXML", b""))
    # Field recorders name their tracks in iXML, but W, X, Y, Z there does not promise FuMa's gains.
    by_ixml = _TRACK_ORDERS.get(b"".join(named).upper())
    return _TRACK_ORDERS.get(b"".join(zoom).upper()) or (by_ixml if by_ixml == "aformat" else None)


def _started(chunks: dict[bytes, bytes]) -> datetime | None:
    stamp = re.fullmatch(rb"(\d{4}).(\d\d).(\d\d)(\d\d).(\d\d).(\d\d)", chunks.get(b"bext", b"")[320:338])
    try:
        return datetime(*map(int, stamp.groups())) if stamp else None  # type: ignore[arg-type]
    except ValueError:
        return None


def header_bytes(header: Header) -> bytes:
    """A header whose length depends on neither size nor encoding, so that it can be rewritten in place."""

    def chunk(name: bytes, content: bytes) -> bytes:
        return name + struct.pack("<I", len(content)) + content

    tag, width = ENCODINGS[header.encoding or ""]
    frame_bytes = header.channels * width
    layout = struct.pack(
        "<HIIHH", header.channels, header.rate, header.rate * frame_bytes, frame_bytes, 8 * width
    )
    if header.declared == "fuma":
        extension = struct.pack("<HHIH", 22, 8 * width, 0, tag) + _B_FORMAT
        body = chunk(b"fmt ", struct.pack("<H", _EXTENSIBLE) + layout + extension)
    else:
        body = chunk(b"fmt ", struct.pack("<H", tag) + layout + bytes(2))
    if header.declared:
        # Editors replace the software tag, so it cannot outlive a change to the channels.
        body += chunk(
            b"LIST", b"INFO" + chunk(b"ISFT", f"seld ({header.declared})".encode().ljust(16, b"\0"))
        )

    magic, sizes, total, size = b"RIFF", chunk(b"JUNK", bytes(28)), UNKNOWN, UNKNOWN
    if header.size is not None:
        needed = 12 + len(sizes) + len(body) + header.size + header.size % 2
        if needed > RIFF_LIMIT:
            magic = b"RF64"
            sizes = chunk(b"ds64", struct.pack("<QQQI", needed, header.size, header.size // frame_bytes, 0))
        else:
            total, size = needed, header.size
    return magic + struct.pack("<I", total) + b"WAVE" + sizes + body + b"data" + struct.pack("<I", size)


def decode(data: bytes, encoding: str) -> np.ndarray:
    """Samples as float32, with full scale at 1."""
    tag, width = ENCODINGS[encoding]
    if tag == 3:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.frombuffer(data, f"<f{width}").astype(np.float32)
    if width == 1:
        return np.frombuffer(data, np.uint8) / np.float32(128) - 1
    if width == 3:
        # Overlapping words, each with one stray low byte to shift out.
        numbers = np.ndarray(len(data) // 3, "<i4", b"\0" + data, strides=(3,)) >> 8
    else:
        numbers = np.frombuffer(data, f"<i{width}")
    samples = numbers.astype(np.float32)
    samples *= 2.0 ** (1 - 8 * width)
    return samples


def encode(samples: np.ndarray, encoding: str) -> np.ndarray | None:
    """Samples in the layout of PCM_16, PCM_24 or FLOAT; None if they would clip."""
    if encoding == "FLOAT":
        return np.ascontiguousarray(samples, "<f4")
    full_scale = 2.0 ** (8 * ENCODINGS[encoding][1] - 1)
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
