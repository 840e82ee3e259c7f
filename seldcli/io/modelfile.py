"""Model files: safetensors, with everything but the tensors as JSON in the header."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from seldcli.errors import InputError, SeldError
from seldcli.io.atomic import writing
from seldcli.model import Model, NetworkSpec
from seldcli.presets import FeatureSpec

VERSION = 1


def _checksum(tensors: dict[str, np.ndarray]) -> int:
    from zlib import crc32

    return crc32(b"".join(crc32(tensors[key].tobytes()).to_bytes(4) for key in sorted(tensors)))


def write_tensors(path: Path, kind: str, record: dict[str, Any], tensors: dict[str, np.ndarray]) -> None:
    tensors = {key: np.asarray(tensor, order="C") for key, tensor in tensors.items()}
    header = json.dumps({"kind": kind, "version": VERSION, "crc32": _checksum(tensors), **record})
    with writing(path) as file:
        file.write(safetensors.numpy.save(tensors, {"seld": header}))


def looks_like_model(path: Path) -> bool:
    """A safetensors file starts with the length of its JSON header, in eight bytes."""
    with path.open("rb") as file:
        return file.read(9)[6:] == b"\0\0{"


def read_tensors(path: Path, kind: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    Path(path).open("rb").close()  # safetensors' own errors do not name the file
    try:
        with safetensors.safe_open(path, "numpy") as file:
            record = json.loads(file.metadata()["seld"])
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        if record["version"] != VERSION:
            raise InputError(path, f"has format version {record['version']}; upgrade seld to read it")
        if record["kind"] != kind:
            raise InputError(path, f"is a {record['kind']}, not a {kind}")
        if record["crc32"] != _checksum(tensors):
            raise InputError(path, "is damaged: its weights fail their checksum")
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise InputError(path, f"is not a seld {kind}, or is damaged") from None
    return record, tensors


def to_record(model: Model) -> dict[str, Any]:
    """All of a model but its tensors."""
    return {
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


def _all_tensors(model: Model) -> dict[str, np.ndarray]:
    tensors = dict(model.tensors)
    for number, member in enumerate(model.members):
        tensors |= {f"{number}/{key}": tensor for key, tensor in _all_tensors(member).items()}
    return tensors


def _from_record(record: dict[str, Any], tensors: dict[str, np.ndarray]) -> Model:
    def below(prefix: str) -> dict[str, np.ndarray]:
        return {key.removeprefix(prefix): tensor for key, tensor in tensors.items() if key.startswith(prefix)}

    model = Model(
        classes=tuple(record["classes"]),
        thresholds=tuple(record["thresholds"]),
        tensors={key: tensor for key, tensor in tensors.items() if "/" not in key},
        networks={
            stage: NetworkSpec(**{**spec, "features": FeatureSpec.from_json(spec["features"])})
            for stage, spec in record["networks"].items()
        },
        members=[_from_record(member, below(f"{n}/")) for n, member in enumerate(record["members"])],
        method=record["method"],
        training=record["training"],
    )
    if {spec.classes for spec in model.specs()} | {len(model.thresholds)} != {len(model.classes)}:
        raise ValueError
    return model


def write_model(path: Path, model: Model) -> None:
    write_tensors(path, "model", to_record(model), _all_tensors(model))


def read_model(path: Path) -> Model:
    record, tensors = read_tensors(path, "model")
    try:
        return _from_record(record, tensors)
    except (KeyError, TypeError, ValueError, AttributeError):
        raise InputError(path, "is a damaged model") from None


def read_complete_model(path: Path) -> Model:
    """One that can predict."""
    model = read_model(path)
    try:
        model.require_directions()
    except SeldError as error:
        raise InputError(path, str(error)) from None
    return model
