"""Damage to a model's header never changes its answers in silence, and never ends in a traceback."""

import copy
import json
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy

from seldcli.errors import InputError
from seldcli.io.modelfile import read_model, to_record, write_model

V1 = Path(__file__).parent / "released/v1/models"


def header_of(path):
    with safetensors.safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["seld"])


def test_no_flipped_bit_in_a_header_changes_a_model(tmp_path):
    model = read_model(V1 / "seldnet.safetensors")
    write_model(path := tmp_path / "model", model)
    data = path.read_bytes()
    header_bits = 8 * (8 + int.from_bytes(data[:8], "little"))
    refused = 0
    for bit in np.random.default_rng(0).choice(header_bits, 400, replace=False):
        damaged = bytearray(data)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        try:
            found = read_model(path)
        except InputError:
            refused += 1
        else:  # such as 1e-08 that became 1E-08
            assert to_record(found) == to_record(model)
            assert all(np.array_equal(found.tensors[name], model.tensors[name]) for name in model.tensors)
    assert refused > 390


def places(value, path=()):
    """The path of every entry of nested JSON, with only the first of each list."""
    entries = (
        value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
    )
    for key, entry in entries:
        yield (*path, key)
        yield from places(entry, (*path, key))


def with_entry(record, place, value):
    record = owner = copy.deepcopy(record)
    for key in place[:-1]:
        owner = owner[key]
    owner[place[-1]] = value
    return record


@pytest.mark.parametrize("name", ["bearing", "ensemble"])
def test_a_null_in_a_header_of_version_1_is_refused(tmp_path, name):
    original, path = V1 / f"{name}.safetensors", tmp_path / "model"
    record, tensors = header_of(original), safetensors.numpy.load_file(original)
    tried = 0
    for place in places(record):
        damaged = with_entry(record, place, None)
        is_only_a_note = "training" in place[:-2] and not {"stage", "curve"} & set(place)
        if damaged == record or is_only_a_note:
            continue
        safetensors.numpy.save_file(tensors, path, {"seld": json.dumps(damaged)})
        with pytest.raises(InputError, match=r"damaged|not a model"):
            read_model(path)
        tried += 1
    assert tried > 30


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (("thresholds", 0), 4.4),
        (("thresholds", 0), float("nan")),
        (("networks", "joint", "features", "rate"), 14_400),
        (("networks", "joint", "features", "floor_db"), 0.5),
        (("networks", "joint", "width"), 9.2),
        (("networks", "joint", "classes"), 7),
    ],
)
def test_an_impossible_value_in_a_header_of_version_1_is_refused(tmp_path, place, value):
    original = V1 / "bearing.safetensors"
    header = json.dumps(with_entry(header_of(original), place, value))
    safetensors.numpy.save_file(safetensors.numpy.load_file(original), tmp_path / "model", {"seld": header})
    with pytest.raises(InputError, match="damaged"):
        read_model(tmp_path / "model")
