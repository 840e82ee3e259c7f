"""Model files and checkpoints: safetensors, with everything but the tensors as JSON in the header.

An exported model has the same record in an ONNX file; see `onnxfile`.
"""

import json
from base64 import b64decode, b64encode
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
import safetensors
import safetensors.numpy

from seldcli.errors import InputError, SeldError, naming
from seldcli.io import model_v2
from seldcli.io.atomic import writing
from seldcli.io.modelcheck import impossible_field
from seldcli.io.onnxfile import looks_like_onnx, read_onnx, write_onnx
from seldcli.model import Context, ExportedNetwork, Model, NetworkSpec, tensors_under
from seldcli.presets import FeatureSpec

VERSION = 3  # version 1 has no `header_crc32` and no `provenance`; for version 2, see `model_v2`


def _tensors_checksum(tensors: dict[str, np.ndarray]) -> int:
    checksums = [crc32(tensors[name].tobytes()) for name in sorted(tensors)]
    return crc32(b"".join(checksum.to_bytes(4) for checksum in checksums))


def _header_checksum(record: dict[str, Any], tensors: dict[str, np.ndarray]) -> int:
    """Over the record, and over what safetensors itself keeps in the header."""
    layout = [(name, tensors[name].dtype.name, tensors[name].shape) for name in sorted(tensors)]
    return crc32(json.dumps([record, layout]).encode())


def write_tensors(path: Path, kind: str, record: dict[str, Any], tensors: dict[str, np.ndarray]) -> None:
    """Save tensors with a JSON record. `kind` is "model" or "checkpoint"."""
    tensors = {name: np.asarray(tensor, order="C") for name, tensor in tensors.items()}
    header = {"kind": kind, "version": VERSION, "crc32": _tensors_checksum(tensors), **record}
    header["header_crc32"] = _header_checksum(header, tensors)
    with writing(Path(path)) as file:
        file.write(safetensors.numpy.save(tensors, {"seld": json.dumps(header)}))


def _looks_like_safetensors(path: Path) -> bool:
    """Such a file starts with the length of its JSON header, in eight bytes."""
    with path.open("rb") as file:
        return file.read(9)[6:] == b"\0\0{"


def looks_exported(path: Path) -> bool:
    return looks_like_onnx(path) and not _looks_like_safetensors(path)


def looks_like_model(path: Path) -> bool:
    return _looks_like_safetensors(path) or looks_like_onnx(path)


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The record and tensors that `write_tensors` saved, once their checksums hold."""
    Path(path).open("rb").close()  # safetensors' own errors do not name the file
    try:
        with safetensors.safe_open(path, "numpy") as file:
            record = json.loads(file.metadata()["seld"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if record["version"] > VERSION:
            raise InputError(
                path, f"has format version {record['version']}", advice="upgrade seld to read it"
            )
        if record["version"] != 1 or "header_crc32" in record:
            stored_checksum = record.pop("header_crc32")
            if stored_checksum != _header_checksum(record, tensors):
                raise _damaged(path, "its header fails its checksum")
        if record["kind"] != kind:
            raise InputError(path, f"is a {record['kind']}, not a {kind}")
        if record["crc32"] != _tensors_checksum(tensors):
            raise _damaged(path, "its weights fail their checksum")
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise InputError(path, f"is not a seld {kind}, or is damaged") from None
    return record, tensors


def _damaged(path: Path, how: str) -> InputError:
    return InputError(path, f"is damaged: {how}", advice="copy it again from where it was made")


def to_record(model: Model) -> dict[str, Any]:
    """All of a model but its tensors and provenance."""
    record = {
        "classes": model.classes,
        "thresholds": model.thresholds,
        "networks": {
            stage: {**vars(spec), "features": spec.features.to_json()}
            for stage, spec in model.networks.items()
        },
        "method": model.method,
        "members": [to_record(member) for member in model.members],
        "training": model.training,
    }
    if model.exported:
        record["exported"] = {
            stage: {"network": each.number, **vars(each.context)} for stage, each in model.exported.items()
        }
    return record


def _all_tensors(model: Model) -> dict[str, np.ndarray]:
    """Its own, and those of member N under "N/"."""
    tensors = dict(model.tensors)
    for number, member in enumerate(model.members):
        tensors |= {f"{number}/{name}": tensor for name, tensor in _all_tensors(member).items()}
    return tensors


def _exported(record: dict[str, Any], graph: bytes) -> ExportedNetwork:
    context = Context(record["margin"], record["longest"], record["equivariant"])
    return ExportedNetwork(graph, record["network"], context)


def _from_record(record: dict[str, Any], tensors: dict[str, np.ndarray], graph: bytes | None) -> Model:
    networks = {
        stage: NetworkSpec(**{**spec, "features": FeatureSpec.from_json(spec["features"])})
        for stage, spec in record["networks"].items()
    }
    members = [
        _from_record(member, tensors_under(f"{number}/", tensors), graph)
        for number, member in enumerate(record["members"])
    ]
    return Model(
        classes=tuple(record["classes"]),
        thresholds=tuple(record["thresholds"]),
        tensors=model_v2.upgraded({name: tensor for name, tensor in tensors.items() if "/" not in name}),
        networks=networks,
        members=members,
        method=record["method"],
        training=record["training"],
        provenance=record.get("provenance", {}),
        exported={stage: _exported(record["exported"][stage], graph) for stage in networks} if graph else {},
    )


def write_model(path: Path, model: Model) -> None:
    """As safetensors, or as ONNX if the model is exported."""
    record, tensors = {**to_record(model), "provenance": model.provenance}, _all_tensors(model)
    if not model.graph:
        write_tensors(path, "model", record, tensors)
        return
    record["tensors"] = {name: _tensor_to_json(tensor) for name, tensor in tensors.items()}
    write_onnx(Path(path), record, model.graph)


def _tensor_to_json(tensor: np.ndarray) -> dict[str, Any]:
    return {"type": tensor.dtype.str, "shape": tensor.shape, "base64": b64encode(tensor.tobytes()).decode()}


def _tensor_from_json(record: dict[str, Any]) -> np.ndarray:
    return np.frombuffer(b64decode(record["base64"]), record["type"]).reshape(record["shape"]).copy()


def _read_exported(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray], bytes]:
    """The record, the tensors that are no network's, and the graph."""
    record, graph = read_onnx(path)
    try:
        tensors = {name: _tensor_from_json(each) for name, each in record["tensors"].items()}
    except (KeyError, TypeError, ValueError, AttributeError):
        raise _damaged(path, "its header describes no model") from None
    return record, tensors, graph


def read_model(path: Path) -> Model:
    """A model of any format version, exported or not. Damage to the file is an InputError."""
    path = Path(path)
    if looks_exported(path):
        record, tensors, graph = _read_exported(path)
    else:
        record, tensors = read_tensors(path, "model")
        graph = None
    try:
        model = _from_record(record, tensors, graph)
        field = impossible_field(model, VERSION if graph else record["version"])
    except (KeyError, TypeError, ValueError, AttributeError, SeldError):
        raise _damaged(path, "its header describes no model") from None
    if field:
        raise _damaged(path, f"the entry {field!r} of its header is impossible")
    return model


def read_complete_model(path: Path) -> Model:
    """As `read_model`, for making another model of it. A first stage alone or an exported one is refused."""
    model = read_model(path)
    with naming(path):
        model.require_directions()
        model.require_weights()
    return model
