"""Exported models: the same answers as torch, in a file that stands alone and notices damage."""

import json
import shutil
from dataclasses import replace
from functools import cache

import numpy as np
import onnx
import pytest
import torch
from manual_text import ROOT, code_blocks
from plane_waves import PLACES, noise, record
from test_released import MODELS, V1, assert_same_outputs, inputs_for

import seldcli
from seldcli import plugins
from seldcli.ensemble.fit import equal_ensemble
from seldcli.errors import InputError, SeldError
from seldcli.export import exported
from seldcli.io import onnxfile
from seldcli.io.modelfile import read_model, write_model
from seldcli.model import Model, NetworkSpec, unnamed
from seldcli.nn.blocks import BiGru
from seldcli.nn.networks import design
from seldcli.predict import Predictor
from seldcli.presets import feature_spec
from seldcli.runtime import onnxruntime
from seldcli.spec.training import HEADS, NETWORKS

FOA = V1 / "scene/foa.wav"


def trained(name):
    return V1 / f"models/{name}.safetensors"


@pytest.fixture(scope="module")
def onnx_of(seld, tmp_path_factory):
    """Gives the export of a released model, which is made once."""
    folder = tmp_path_factory.mktemp("exported")

    @cache
    def export(name):
        out = folder / f"{name}.onnx"
        assert seld("export", trained(name), "-o", out, "-j", 1).stdout == f"{out}\n"
        return out

    return export


def assert_same_rows(first, second):
    """The same frames, classes and tracks. Rounding may move an angle to the next degree."""
    ours, theirs = (
        np.loadtxt([line for line in text.splitlines() if line[0].isdigit()], delimiter=",")
        for text in (first, second)
    )
    assert len(ours) > 1 and np.array_equal(ours[:, :3], theirs[:, :3])
    np.testing.assert_allclose(ours, theirs, atol=1)


@pytest.fixture
def compare(seld, tmp_path):
    """Checks that two models give the same rows, and the same raw outputs but for rounding."""

    def run(first, second, *arguments, input=None):
        rows, raws = [], []
        for model in (first, second):
            raw = tmp_path / f"raw{len(raws)}"
            rows.append(seld("predict", model, *arguments, "-o", "-", "--raw", raw, input=input).stdout)
            raws.append(np.load(next(raw.glob("*.npy"))))
        assert_same_rows(*rows)
        np.testing.assert_allclose(raws[0][..., 0], raws[1][..., 0], atol=1e-4)
        heard = raws[0][..., 0] > 0.2
        np.testing.assert_allclose(raws[0][heard], raws[1][heard], atol=2e-3)

    return run


def untrained_model(name, head=None):
    torch.manual_seed(0)
    features = feature_spec(design(name).preset, "foa")
    spec = NetworkSpec(name, head or design(name).ours.head, features, 3, width=0.03, tracks=2)
    tensors = {f"joint.{key}": each.numpy() for key, each in design(name).build(spec).state_dict().items()}
    if "joint.head.locates" in tensors:
        tensors["joint.head.locates"][:] = 1
    return Model(unnamed(3), (0.5,) * 3, tensors, {"joint": spec})


@pytest.mark.parametrize("name", MODELS)
def test_a_released_model_gives_its_answers_once_exported(onnx_of, compare, tmp_path, name):
    compare(trained(name), onnx_of(name), *inputs_for(name))
    assert_same_outputs(tmp_path / "raw1", name)
    onnx.checker.check_model(onnx_of(name), full_check=True)


RELEASED = {spec.name for name in MODELS for spec in read_model(trained(name)).specs()}
CASES = [(name, None) for name in NETWORKS if name not in RELEASED or name == "bearing"]
CASES += [("seldnet", head) for head in HEADS]


@pytest.mark.parametrize(("name", "head"), CASES)
def test_every_other_network_and_head_exports(name, head):
    model = untrained_model(name, head)
    spec = model.features[0]
    features = np.random.default_rng(1).normal(size=(2, spec.maps, 41 * spec.per_label, spec.bins))
    features[:, 4:] = 0.01 + features[:, 4:] / 200  # cues that mostly agree
    ours, theirs = (
        Predictor(each, cores=1).networks[0].run(features.astype(np.float32))
        for each in (exported(model, cores=1), model)
    )
    np.testing.assert_allclose(ours.activity, theirs.activity, atol=1e-5)
    np.testing.assert_allclose(ours.vectors, theirs.vectors, atol=1e-3)
    assert ours.distance is None and theirs.activity.std() > 1e-4


def test_a_gru_answers_each_step_from_the_piece_around_it():
    gru, series = BiGru(2, 3, 1).eval(), torch.randn(2, 130, 2)
    with torch.no_grad():
        found = gru(series)
        for step, start in ((0, 0), (39, 0), (40, 10), (79, 30), (80, 50), (129, 50)):
            piece = torch.nn.GRU.forward(gru, series[:, start : start + 80])[0]
            torch.testing.assert_close(found[:, step], piece[:, step - start])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("seldnet", ["--tta"]),
        ("ensemble", ["--tta"]),
        ("bearing", ["--threshold", 0.2, "--gap", 0, "--min-seconds", 0]),
    ],
)
def test_options_mean_the_same(onnx_of, compare, name, options):
    compare(trained(name), onnx_of(name), FOA, *options)


def test_arrays_and_features_are_taken(onnx_of, compare, seld, tmp_path):
    compare(trained("bearing"), onnx_of("bearing"), V1 / "scene/mic.wav", "--format", "mic")
    by_torch, by_onnx = (
        seld("predict", model, V1 / "features", "-o", "-").stdout
        for model in (trained("bearing"), onnx_of("bearing"))
    )
    assert_same_rows(by_torch, by_onnx)


@pytest.mark.parametrize("name", ["ensemble", "cao"])
def test_a_stream_gives_the_same_rows(onnx_of, compare, name):
    compare(trained(name), onnx_of(name), "-", input=FOA.read_bytes())


@pytest.mark.parametrize("seconds", [0.05, 63.33])
def test_any_length_is_taken(onnx_of, seconds):
    samples = record(noise(seconds), PLACES[0])
    by_torch, by_onnx = (
        seldcli.load(model).predict(samples, 24_000, threshold=0, gap=0, min_seconds=0)
        for model in (trained("ensemble"), onnx_of("ensemble"))
    )
    assert by_onnx.frame.max() + 1 == np.ceil(seconds * 10)
    assert np.array_equal(by_onnx.frame, by_torch.frame)
    np.testing.assert_allclose(by_onnx.confidence, by_torch.confidence, atol=1e-4)


def test_nested_ensembles_whose_members_differ_in_features_and_distance(seld, compare, tmp_path):
    cao, seldnet, staged = (read_model(trained(name)) for name in ("cao", "seldnet", "mazzon-two-stage"))
    without_distance = replace(
        cao,
        networks={"joint": replace(cao.networks["joint"], distance=False)},
        tensors={name: each for name, each in cao.tensors.items() if "head.distance" not in name},
    )
    inner = equal_ensemble([without_distance, seldnet], plain_directions=True)
    write_model(tmp_path / "all", equal_ensemble([inner, staged, cao]))
    seld("export", tmp_path / "all", "-o", tmp_path / "all.onnx")
    compare(tmp_path / "all", tmp_path / "all.onnx", FOA)
    onnx.checker.check_model(tmp_path / "all.onnx", full_check=True)

    session = onnxruntime.InferenceSession(tmp_path / "all.onnx")
    assert {each.name: each.shape for each in session.get_inputs()} == {
        "features": ["chunks", "maps", "feature_frames", "bins"],
        "network": [],
    }
    inputs = {"features": np.zeros((1, 10, 30, 96), np.float32), "network": np.array(0)}
    assert np.isnan(session.run(["distance"], inputs)[0]).all()


def test_the_documented_program_finds_the_rows_without_seld(seld, onnx_of, tmp_path, monkeypatch, capsys):
    shutil.copy(onnx_of("bearing"), tmp_path / "model.onnx")
    shutil.copy(V1 / "features/foa.npy", tmp_path / "take.npy")
    monkeypatch.chdir(tmp_path)
    (program,) = code_blocks(ROOT / "docs/export.md", "python")
    assert "seldcli" not in program
    exec(program, {})
    printed = [line.split() for line in capsys.readouterr().out.splitlines()]

    events = seldcli.load("model.onnx").predict(FOA, gap=0, min_seconds=0)
    rows = zip(events.frame.tolist(), events.label.tolist(), strict=True)
    expected = sorted((frame / 10, events.names[label]) for frame, label in rows)
    assert sorted((float(time), name) for time, name, *_ in printed) == expected != []


PLUGIN = """
from functools import partial
from torch import nn
from seldcli.nn.blocks import convolution, flatten_frequency
from seldcli.nn.network import Composed, Design
from seldcli.nn.recipe import Recipe

def build(spec):
    pool = nn.MaxPool2d((spec.features.per_label, 32))
    encoder = nn.Sequential(convolution(spec.features.maps, 4), pool, flatten_frequency())
    context = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
    return Composed(spec, encoder, context, partial(nn.Linear, 8), spec.features.per_label)

DESIGNS = {"attentive": Design(build, "dcase", Recipe())}
"""


def test_a_plugins_network_exports_with_it_and_runs_without(seld, tmp_path):
    plugin, model, out = tmp_path / "mine.py", tmp_path / "model", tmp_path / "model.onnx"
    plugin.write_text(PLUGIN)
    seldcli.load_plugin(plugin)
    try:
        write_model(model, untrained_model("attentive"))
    finally:
        plugins.forget()
    assert "'attentive'" in seld("export", model, "-o", out, status=1).stderr
    seld("export", model, "-o", out, "--plugin", plugin)
    everything = FOA, "-o", "-", "--threshold", 0, "--gap", 0, "--min-seconds", 0
    by_torch = seld("predict", model, *everything, "--plugin", plugin).stdout
    plugin.unlink()
    assert_same_rows(by_torch, seld("predict", out, *everything).stdout)


def test_torch_predicts_in_bfloat16_only_when_told_to(monkeypatch):
    def confidence(setting):
        monkeypatch.setenv("SELD_BFLOAT16", setting)
        return seldcli.load(trained("seldnet")).predict(FOA).confidence.tolist()

    monkeypatch.setattr("seldcli.nn.device._has_bfloat16", lambda kind: True)
    assert confidence("") == confidence("0") != confidence("1")


def test_other_commands_take_it(seld, onnx_of, tmp_path):
    model = onnx_of("ensemble")
    ours, theirs = (json.loads(seld("info", "--json", each).stdout) for each in (model, trained("ensemble")))
    assert ours["format"] == "onnx"
    for key in ("kind", "classes", "thresholds", "activity_weights"):
        assert ours[key] == theirs[key]
    assert ours["members"][1]["networks"] == theirs["members"][1]["networks"]
    assert str(model) in seld("info", model.parent).stdout

    checks = [seld("check", FOA, "--model", each).stdout for each in (model, trained("ensemble"))]
    assert checks[0] == checks[1]
    seld("check", V1 / "scene/stereo.wav", "--model", model, status=1)
    rows = V1 / "predictions/ensemble.csv"
    named = seld("convert", rows, "--to", "events", "--classes", model, "-o", "-").stdout
    assert any(name in named for name in ours["classes"])


def test_it_can_only_predict(seld, train, onnx_of, tmp_path):
    model = onnx_of("bearing")
    for result in (
        seld("export", model, "-o", tmp_path / "again.onnx", status=1),
        seld("ensemble-fit", model, trained("bearing"), "--method", "equal", "-o", tmp_path / "m", status=1),
        train(tmp_path / "m", "--from", model, on=FOA, labels=V1 / "scene/labels.csv", status=1),
    ):
        assert "an exported model can only predict" in result.stderr
    assert "on the processor" in seld("predict", model, FOA, "-o", "-", "--device", "cuda", status=1).stderr
    assert not list(tmp_path.iterdir())


def test_a_first_stage_alone_is_refused(seld, tmp_path):
    model = read_model(trained("mazzon-two-stage"))
    tensors = {name: each for name, each in model.tensors.items() if name.startswith("sed.")}
    write_model(tmp_path / "sed", replace(model, networks={"sed": model.networks["sed"]}, tensors=tensors))
    assert "first stage" in seld("export", tmp_path / "sed", "-o", tmp_path / "sed.onnx", status=1).stderr


@pytest.mark.parametrize(
    ("forward", "problem"),
    [
        (lambda self, x: x.repeat(1, 1, 4)[..., :16] * (1 if x.shape[1] > 12 else 9), "graph is wrong"),
        (lambda self, x: x.repeat(1, 1, 4)[..., :16].cummax(1).values, "torch cannot export"),
    ],
)
def test_a_network_that_tracing_gets_wrong_is_not_written(seld, monkeypatch, tmp_path, forward, problem):
    monkeypatch.setattr(BiGru, "forward", forward)
    assert problem in seld("export", trained("cao"), "-o", tmp_path / "m.onnx", status=1).stderr
    assert not list(tmp_path.iterdir())


def test_only_an_export_of_the_same_recordings_is_replaced(seld, onnx_of, tmp_path):
    model = replace(read_model(trained("cao")), provenance={"recordings": ["one", "two"]})
    source, out = tmp_path / "model.safetensors", tmp_path / "model.onnx"
    write_model(source, model)
    out.write_text("mine")
    assert "--force" in seld("export", source, "-o", out, status=1).stderr and out.read_text() == "mine"
    seld("export", source, "-o", out, "--force")
    assert "is current" in seld("export", source, "-o", out).stderr

    write_model(source, replace(model, thresholds=(0.9,) * 6))
    seld("export", source, "-o", out)
    assert read_model(out).thresholds == (0.9,) * 6
    assert "other recordings" in seld("export", trained("seldnet"), "-o", out, status=1).stderr
    seld("export", trained("cao"), "-o", source, "--force", status=2)


def test_any_damage_is_noticed(onnx_of, tmp_path):
    whole, path = onnx_of("cao").read_bytes(), tmp_path / "model.onnx"
    generator = np.random.default_rng(0)
    for place in [*range(8), *generator.integers(len(whole), size=50), *range(len(whole) - 60, len(whole))]:
        flipped = bytearray(whole)
        flipped[place] ^= 1 << generator.integers(8)
        for damaged in (flipped, whole[:place]):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=r"damaged|cut short"):
                read_model(path)


def test_a_foreign_file_never_reaches_onnxruntime(seld, onnx_of, monkeypatch, tmp_path):
    graph = read_model(onnx_of("cao")).graph
    monkeypatch.delattr(onnxruntime, "InferenceSession")
    for name in ("other.onnx", "unnamed"):
        (tmp_path / name).write_bytes(graph)
        result = seld("predict", tmp_path / name, FOA, "-o", "-", status=1)
        assert f"{name}: was not written by `seld export`" in result.stderr


def test_a_later_version_or_an_unusable_graph_is_named(onnx_of, monkeypatch, tmp_path):
    record, graph = onnxfile.read_onnx(onnx_of("cao"))
    onnxfile.write_onnx(tmp_path / "later.onnx", {**record, "version": 99}, graph)
    with pytest.raises(SeldError, match="format version 99; upgrade"):
        seldcli.load(tmp_path / "later.onnx")
    onnxfile.write_onnx(tmp_path / "odd.onnx", record, graph[:100])
    with pytest.raises(SeldError, match=r"odd.onnx: onnxruntime \S+ cannot load"):
        seldcli.load(tmp_path / "odd.onnx")
