"""The container of an exported model: an ONNX graph, then a JSON record, then a seal.

Protocol buffers may be joined end to end, so the three parts are one valid ONNX file, whose metadata has the
record as `seld` and the seal as `seld_seal`. The seal has a fixed size and says where the other parts are.
So a file is checked before any library parses it, and its record is read without one.
"""

import json
import re
from pathlib import Path
from typing import Any
from zlib import crc32

from seldcli.errors import InputError
from seldcli.io.atomic import writing

VERSION = 2  # version 1 holds a model of version 2

# In hexadecimal: the graph's size, the record's, and a CRC-32 of all before the seal and of those sizes.
_SEAL = re.compile(rb"\x72\x27\x0a\x09seld_seal\x12\x1a([0-9a-f]{8}) ([0-9a-f]{8}) ([0-9a-f]{8})")
_SEAL_BYTES = 41
_ONNX_START = re.compile(rb"\x08[\x01-\x1f][\x12\x3a]")  # its format's version, then its producer or graph


def looks_like_onnx(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_ONNX_START.match(file.read(3))) or path.suffix.lower() == ".onnx"


def _metadata(key: str, value: str) -> bytes:
    import onnx  # slow to import, and only writing needs it

    entry = onnx.StringStringEntryProto(key=key, value=value)
    return onnx.ModelProto(metadata_props=[entry]).SerializeToString()


def _checksum(content: bytes, graph_bytes: int, record_bytes: int) -> int:
    return crc32(graph_bytes.to_bytes(4) + record_bytes.to_bytes(4), crc32(content))


def write_onnx(path: Path, record: dict[str, Any], graph: bytes) -> None:
    """`graph` is a serialised ONNX model with no metadata."""
    text = json.dumps({"version": VERSION, **record})  # ASCII, so its length is in bytes
    content = graph + _metadata("seld", text)
    checksum = _checksum(content, len(graph), len(text))
    seal = _metadata("seld_seal", f"{len(graph):08x} {len(text):08x} {checksum:08x}")
    with writing(path) as file:
        file.write(content + seal)


def read_onnx(path: Path) -> tuple[dict[str, Any], bytes]:
    """The record and graph that `write_onnx` saved, once their checksum holds."""
    data = path.read_bytes()
    content, seal = data[:-_SEAL_BYTES], _SEAL.fullmatch(data[-_SEAL_BYTES:])
    if not seal:
        problem = "was not written by `seld export`, or was changed or cut short since"
        raise InputError(path, problem, advice="export a seld model again")
    graph_bytes, record_bytes, checksum = (int(number, 16) for number in seal.groups())
    graph, text = content[:graph_bytes], content[-record_bytes:]
    damaged = InputError(path, "is damaged or was changed", advice="copy or export it again")
    if checksum != _checksum(content, graph_bytes, record_bytes):
        raise damaged
    try:
        record = json.loads(text)
        if record["version"] > VERSION:
            raise InputError(
                path, f"has format version {record['version']}", advice="upgrade seld to read it"
            )
    except (KeyError, TypeError, ValueError):
        raise damaged from None
    return record, graph
