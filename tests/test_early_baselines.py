"""The official baselines of 2019 and 2020, against their formulas."""

from functools import partial

import librosa
import numpy as np
import plane_waves
import pytest
import torch
from test_examples import data, dataset_2019, example, files_in, lay_out, out, recordings, shell  # noqa: F401
from test_features import mel, noise, stft
from torch import nn

from seldcli.features.extract import compute
from seldcli.geometry import to_vectors
from seldcli.io.modelfile import read_model, write_model
from seldcli.model import Model, NetworkSpec
from seldcli.nn.batch import Batch
from seldcli.nn.heads import HEADS, Raw
from seldcli.nn.networks import design
from seldcli.presets import feature_spec

# ruff: noqa: F811  (fixtures are arguments)


def keras_count(maps, normalised_bins, gru_inputs, outputs):
    """What Keras 2.2 counts for the official layers, running statistics included."""
    convolutions = sum((9 * inputs + 1) * 64 for inputs in (maps, 64, 64))
    grus = sum(2 * 3 * (inputs + 128 + 1) * 128 for inputs in (gru_inputs, 128))
    return convolutions + 4 * sum(normalised_bins) + grus + (2 * 128 + outputs) * 129


@pytest.mark.parametrize(
    ("year", "classes", "official", "ours"),
    [
        (2019, 11, keras_count(8, (1024, 128, 16), 256, 3 * 11), 612_737),
        (2020, 14, keras_count(7, (64, 16, 4), 128, 4 * 14), 514_656),
    ],
)
def test_the_networks_have_the_official_layers(year, classes, official, ours):
    chosen = design(f"seldnet-{year}")
    with torch.device("meta"):
        network = chosen.build(
            NetworkSpec("", chosen.paper.head, feature_spec(chosen.preset, "foa"), classes)
        )
    sizes = {name: each.numel() for name, each in network.state_dict().items()}
    statistics = sum(size for name, size in sizes.items() if "running" in name)
    second_biases = sum(size for name, size in sizes.items() if "bias_hh" in name)
    assert sum(each.numel() for each in network.parameters()) == ours
    assert ours + statistics - second_biases == official == {2019: 613_537, 2020: 513_288}[year]


def test_2019s_network_standardises_magnitude_and_phase():
    audio, spec = noise(19_200), feature_spec("dcase-2019", "mic")
    spectra = stft(audio, 2048, 960, 1920)[:, :20, 1:]
    network = design("seldnet-2019").build(NetworkSpec("", "angles-2019", spec, 2, width=0.125))
    seen = network.scaler(torch.from_numpy(compute(spec, audio))[None])[0].numpy()
    assert seen.shape == (8, 20, 1024)
    np.testing.assert_allclose(seen[:4] * np.exp(1j * seen[4:]), spectra, atol=1e-4)


def test_2020s_intensity_has_length_one():
    audio, spec = noise(12_000), feature_spec("dcase-2020", "foa")
    spectra = stft(audio, 1024, 480, 960)[:, :25]
    intensity = (spectra[0].conj() * spectra[1:]).real
    direction = intensity / (np.linalg.norm(intensity, axis=0) + 1e-8)
    levels = [librosa.power_to_db(each) for each in np.abs(spectra) ** 2 @ mel(spec)]
    np.testing.assert_allclose(compute(spec, audio), [*levels, *direction @ mel(spec)], atol=1e-3)


def one_frame(name, azimuth, elevation):
    """A head, and a batch in which the first of two classes sounds."""
    head = HEADS[name](NetworkSpec("", name, feature_spec("dcase", "foa"), 2), partial(nn.Linear, 4))
    active, vectors = torch.tensor([1.0, 0]).view(1, 1, 1, 2), torch.zeros(1, 1, 1, 2, 3)
    vectors[..., 0, :] = torch.tensor(to_vectors(azimuth, elevation))
    return head, Batch(None, active, vectors, 0 * active)


@pytest.mark.parametrize(("azimuth", "aim"), [(90, np.pi / 2), (180, -np.pi), (-180, -np.pi)])
def test_2019s_loss_stretches_elevation_and_parks_idle_classes(azimuth, aim):
    head, batch = one_frame("angles-2019", azimuth, 25)
    targets = torch.tensor([[aim, np.pi / 2], [np.pi, np.pi]]).view(1, 1, 1, 2, 2)
    raw = Raw(batch.active, targets + 0.1, None)
    assert head.doa_loss(raw, batch, design("seldnet-2019").paper).item() == pytest.approx(0.01, rel=1e-3)
    decoded = head.decode(Raw(batch.active, targets, None)).direction[0, 0, 0, 0]
    np.testing.assert_allclose(decoded, to_vectors(azimuth, 25), atol=1e-6)


def test_2020s_loss_is_the_root_of_the_sum_over_the_active_values():
    head, batch = one_frame("cartesian-2020", 0, 0)
    direction = torch.tensor([[0.6, 0.3, 0], [0.9, 0.9, 0.9]]).atanh().view(1, 1, 1, 2, 3).requires_grad_()
    recipe = design("seldnet-2020").paper
    raw = Raw(torch.zeros(1, 1, 1, 2), direction, None)
    assert head.joint_loss(raw, batch, recipe).item() == pytest.approx(np.log(2) + 1000 * 0.5 / 3)
    head.joint_loss(raw, Batch(None, *(0 * each for each in batch[1:])), recipe).backward()
    assert not direction.grad.any()  # a silent batch gives zeros, where the official loss gives NaN


@pytest.mark.parametrize("name", ["seldnet-2019", "seldnet-2020"])
def test_a_baseline_is_exported_with_its_own_features_and_head(seld, tmp_path, name):
    chosen = design(name)
    spec = NetworkSpec(name, chosen.paper.head, feature_spec(chosen.preset, "foa"), 2, width=0.125)
    torch.manual_seed(0)
    tensors = {f"joint.{key}": each.numpy() for key, each in chosen.build(spec).state_dict().items()}
    write_model(tmp_path / "m", Model(("a", "b"), (0.5, 0.5), tensors, {"joint": spec}))
    seld("export", tmp_path / "m", "-o", tmp_path / "m.onnx")
    take = tmp_path / "take.wav"
    plane_waves.save(take, plane_waves.record(plane_waves.noise(7), plane_waves.PLACES[0]))
    for model in ("m", "m.onnx"):
        seld(
            "predict",
            tmp_path / model,
            take,
            "-o",
            tmp_path / f"{model}.csv",
            "--raw",
            tmp_path / f"raw-{model}",
        )
    by_torch, by_onnx = (np.load(tmp_path / f"raw-{model}/take.npy") for model in ("m", "m.onnx"))
    assert len(by_torch) == 70 and by_torch.std(axis=0).max() > 2e-4
    np.testing.assert_allclose(by_onnx, by_torch, atol=2e-5)


def test_table_2_can_start_with_the_baseline_on_mic(dataset_2019, example, out):
    example("mazzon-table2.sh", BASELINE="1")
    assert files_in(out / "baseline/test") == files_in(out / "table2")
    model = read_model(out / "baseline/models/without4.safetensors")
    assert recordings(model) == {(2, 1)}
    assert (model.networks["joint"].head, model.features) == (
        "angles-2019",
        [feature_spec("dcase-2019", "mic")],
    )


def test_wangs_table_can_start_with_the_baseline_on_both_arrays(lay_out, example, out):
    lay_out(2020, [f"dev/fold{fold}_room1_mix001_ov2" for fold in range(1, 7)], "polar", ["foa", "mic"])
    example("wang.sh", BASELINE="1", NETWORKS="resnet-gru")
    for array in ("foa", "mic"):
        model = read_model(out / f"baseline-{array}/baseline.safetensors")
        assert recordings(model) == {(4, 1)}
        assert model.features == [feature_spec("dcase-2020", array)]
        assert model.training[0]["recipe"]["augment"] == []
        assert "2020" in (out / f"baseline-{array}/test.txt").read_text()
