"""What libsndfile overlooks in CAF, Ogg and MP3 files."""

import io
import os
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from seldcli.errors import SeldError
from seldcli.spec.audio import MAX_CHANNELS

START_BYTES = 1 << 16  # enough for the first page of an Ogg file

_AMBIX_UUID = bytes.fromhex("1ad318c300e55576be2d0dca2460bc89")
_OGG_SEGMENT_COUNT, _OGG_CHECKSUM = 26, slice(22, 26)  # places in a page's header
_OGG_POLYNOMIAL = 0x104C11DB7
_OPUS_CHANNELS, _OPUS_FAMILY, _OPUS_STREAMS, _OPUS_TABLE = 9, 18, 19, 21  # places in its header
_SURROUND_FAMILY, _PROJECTION_FAMILY, _PLAIN_FAMILY = 1, 3, 255
_REORDERED_COUNTS = (3, 5, 6, 7, 8)  # of channels, for which Vorbis's order differs from WAV's
_MP3_BITRATE_RANGE = 40  # 320 over 8 kbit/s
_MP3_FIRST_FRAME = 64  # bytes of it in which a length is stated


def ambix_adaptor(file: BinaryIO, channels: int) -> np.ndarray | None:
    """The matrix from an extended AmbiX CAF file's channels to ACN/SN3D, if it has one."""
    file.seek(8)
    while len(head := file.read(12)) == 12:
        name, size = struct.unpack(">4sq", head)
        if size < 0:  # the samples, up to the end
            break
        end = file.tell() + size
        if name == b"uuid" and file.read(16) == _AMBIX_UUID:
            return _adaptor(file.read(min(size - 16, START_BYTES)), channels)
        file.seek(end)
    return None


def _adaptor(content: bytes, channels: int) -> np.ndarray:
    for byte_order in "><":
        rows, columns = struct.unpack_from(f"{byte_order}II", content.ljust(8, b"\0"))
        if 0 < rows <= MAX_CHANNELS and 0 < columns <= channels and len(content) == 8 + 4 * rows * columns:
            matrix = np.frombuffer(content, f"{byte_order}f4", offset=8).reshape(rows, columns)
            return np.pad(
                matrix.astype(float), [(0, 0), (0, channels - columns)]
            )  # the rest are no ambisonics
    raise SeldError("its AmbiX adaptor matrix is damaged", "export it again, as basic AmbiX")


def _first_packet(start: bytes) -> slice:
    """Where the codec's header lies in an Ogg file; nowhere in any other file."""
    if not start.startswith(b"OggS") or len(start) <= _OGG_SEGMENT_COUNT:
        return slice(0, 0)
    first = _OGG_SEGMENT_COUNT + 1 + start[_OGG_SEGMENT_COUNT]
    return slice(first, first + sum(start[_OGG_SEGMENT_COUNT + 1 : first]))


def _opus_family(packet: bytes) -> int | None:
    return packet[_OPUS_FAMILY] if packet.startswith(b"OpusHead") and len(packet) > _OPUS_TABLE else None


def has_surround_order(start: bytes, channels: int) -> bool:
    """Whether it is Ogg with channels that some encoders reorder for loudspeakers, and others do not."""
    packet = start[_first_packet(start)]
    is_surround = packet.startswith(b"\x01vorbis") or _opus_family(packet) == _SURROUND_FAMILY
    return is_surround and channels in _REORDERED_COUNTS


def opus_projection(start: bytes) -> tuple[bytes, np.ndarray] | None:
    """For ambisonic Opus of family 3: a first page that declares plain channels, and their demixing matrix.

    No common tool reads that family (RFC 8486), so there is no command to advise.
    """
    place = _first_packet(start)
    packet = bytearray(start[place])
    if _opus_family(bytes(packet)) != _PROJECTION_FAMILY:
        return None
    channels, stored = packet[_OPUS_CHANNELS], sum(packet[_OPUS_STREAMS:_OPUS_TABLE])
    table = bytes(packet[_OPUS_TABLE:])
    if not stored or not channels or stored > MAX_CHANNELS or len(table) != 2 * channels * stored:
        raise SeldError("its Opus demixing matrix is damaged", "encode it again")
    matrix = np.frombuffer(table, "<i2").reshape(stored, channels).T / 2**15
    packet[_OPUS_CHANNELS], packet[_OPUS_FAMILY] = stored, _PLAIN_FAMILY
    packet[_OPUS_TABLE:] = range(stored)
    page = bytearray(start[:_OGG_SEGMENT_COUNT]) + bytes([1, len(packet)]) + packet
    page[_OGG_CHECKSUM] = bytes(4)
    page[_OGG_CHECKSUM] = ogg_checksum(bytes(page)).to_bytes(4, "little")
    # Ogg readers skip what lies between pages, so all the others stay where they are.
    return bytes(page).ljust(place.stop, b"\0"), matrix


def ogg_checksum(page: bytes) -> int:
    """Of a page whose own checksum is zeroed. Its bits run the other way from zlib's."""
    remainder = 0
    for byte in page:
        remainder ^= byte << 24
        for _ in range(8):
            remainder <<= 1
            if remainder >> 32:
                remainder ^= _OGG_POLYNOMIAL
    return remainder


class WithStart(io.FileIO):
    """A file whose first bytes read as `start`."""

    def __init__(self, path: Path, start: bytes) -> None:
        super().__init__(path)
        self._start = start

    def readinto(self, buffer: Any) -> int:
        position = self.tell()
        count = super().readinto(buffer) or 0
        replaced = self._start[position : position + count]
        buffer[: len(replaced)] = replaced
        return count


def mp3_states_length(file: BinaryIO) -> bool:
    """Whether its first frame is a Xing or Info header."""
    file.seek(0)
    while (tag := file.read(10)).startswith(b"ID3"):
        size = sum(byte << 7 * place for place, byte in enumerate(reversed(tag[6:])))
        file.seek(size, io.SEEK_CUR)
    frame = tag + file.read(_MP3_FIRST_FRAME)
    return b"Xing" in frame or b"Info" in frame


class SeemingLonger(io.FileIO):
    """An MP3 file that overstates its size, so that a length guessed from its first frame is never short."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._size = os.fstat(self.fileno()).st_size

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return super().seek(
            offset + _MP3_BITRATE_RANGE * self._size if whence == io.SEEK_END else offset, whence
        )

    def readinto(self, buffer: Any) -> int:
        if self.tell() <= self._size:
            return super().readinto(buffer) or 0
        buffer[:] = bytes(len(buffer))  # where the decoder looks for a closing tag
        return len(buffer)
