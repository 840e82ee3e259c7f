from itertools import repeat

import numpy as np
import pytest
import torch
from plane_waves import PLACES, noise, record, save

from seldcli.features.extract import compute
from seldcli.features.windows import windows
from seldcli.io.modelfile import read_model
from seldcli.model import NetworkSpec
from seldcli.nn.inference import infer, place
from seldcli.nn.network import Scaler
from seldcli.nn.networks import design
from seldcli.nn.networks.resnet import resnet
from seldcli.nn.networks.tdnnf import SemiOrthogonal
from seldcli.nn.networks.xception import xception
from seldcli.nn.recipe import Position, Recipe, rate_factor
from seldcli.presets import feature_spec
from seldcli.spec.training import HEADS, NETWORKS

DCASE, PAIRED = feature_spec("dcase", "foa"), feature_spec("wang", "foa", "mic")


def parameters(module):
    return sum(each.numel() for each in module.parameters())


def tiny(name, features=DCASE):
    torch.manual_seed(0)
    spec = NetworkSpec(name, design(name).ours.head, features, 3, width=0.125)
    return place(design(name).build(spec), torch.device("cpu"))


@pytest.mark.parametrize(
    ("spec", "count"),
    [
        (NetworkSpec("cao", "angles", feature_spec("mazzon", "foa"), 11), 5_890_977),
        (NetworkSpec("mazzon", "angles", feature_spec("mazzon", "foa"), 11), 7_248_289),
        (NetworkSpec("seldnet", "multi-accdoa", DCASE, 13, distance=True), 742_172),
    ],
)
def test_networks_have_their_published_sizes(spec, count):
    with torch.device("meta"):
        assert parameters(design(spec.name).build(spec)) == count


@pytest.mark.parametrize(("encoder", "millions"), [(resnet, 1.63), (xception, 1.07)])
def test_wangs_encoders_have_their_documented_sizes(encoder, millions):
    with torch.device("meta"):
        module = encoder(NetworkSpec("resnet-gru", "cartesian", PAIRED, 14), 5)
    assert round(parameters(module) / 1e6, 2) == millions


@pytest.fixture(scope="module")
def two_bursts(tmp_path_factory):
    """One clip, and a slightly quieter one to validate on, since a true copy would not be trained on."""
    folder = tmp_path_factory.mktemp("bursts")
    hiss, hum = noise(0.4), 0.2 * np.sin(np.arange(9600) * 0.1)
    audio = np.concatenate([record(hiss, PLACES[0]), np.zeros((4800, 4)), record(hum, PLACES[1])])
    audio += np.random.default_rng(1).normal(0, 1e-3, audio.shape)
    save(folder / "train/clip.wav", audio)
    save(folder / "val/clip.wav", 0.99 * audio)
    rows = [(frame, frame // 5, 0, *PLACES[frame // 5]) for frame in (0, 1, 2, 3, 6, 7, 8, 9)]
    np.savetxt(folder / "clip.csv", rows, "%d", ",")
    return folder


@pytest.mark.parametrize(
    ("name", "head"), [*((name, None) for name in NETWORKS), *(("seldnet", head) for head in HEADS[1:])]
)
def test_every_network_and_head_overfits_a_tiny_set(train, two_bursts, tmp_path, name, head):
    network = "--model", name, "--head", head, "--preset", "dcase", "--no-augment", "all"
    # Long enough to settle on the answer, so that no rounding decides whether it is reached.
    schedule = "--steps", 80, "--batch-size", 1, "--learning-rate", 0.008, "--val", two_bursts / "val"
    train(tmp_path / "m", *network, *schedule, on=two_bursts / "train", labels=two_bursts / "clip.csv")
    best = min(read_model(tmp_path / "m").training[0]["curve"], key=lambda point: point["seld"])
    assert best["f"] == 1 and best["le"] < 10


@pytest.mark.parametrize("name", [name for name in NETWORKS if name != "bearing"])
@pytest.mark.parametrize(
    "features", [feature_spec("mazzon", "mic"), feature_spec("salsa-lite", "mic"), PAIRED]
)
def test_networks_answer_every_label_frame_of_any_preset(name, features):
    with torch.no_grad():
        raw = tiny(name, features).eval()(
            torch.zeros(1, features.maps, 3 * features.per_label, features.bins)
        )
    assert raw.direction.shape == (1, 3, 1, 3, 3)


def lack_of_orthogonality(layer):
    matrix = layer.weight.detach().flatten(1)
    gram = matrix @ matrix.T
    return (gram / gram.diag().mean() - torch.eye(len(gram))).abs().max()


def test_the_semi_orthogonal_constraint_converges():
    torch.manual_seed(0)
    layer = SemiOrthogonal(512, 128, 2, bias=False).requires_grad_(False)
    assert lack_of_orthogonality(layer) > 0.05
    for _ in range(12):
        layer.constrain()
    assert lack_of_orthogonality(layer) < 1e-5


def test_tdnnf_networks_apply_the_constraint_to_all_six_layers():
    network = tiny("resnet-tdnnf").requires_grad_(False)
    for step in range(48):
        network.constrain(step)
    layers = [each for each in network.modules() if isinstance(each, SemiOrthogonal)]
    assert len(layers) == 6 and max(map(lack_of_orthogonality, layers)) < 1e-4


@pytest.mark.parametrize("name", NETWORKS)
def test_bfloat16_roughly_agrees_with_float32(monkeypatch, name):
    network, features = tiny(name).eval(), torch.randn(1, 7, 10, 64)
    network.calibrate(repeat(torch.randn(1, 7, 4000, 64)), Recipe())
    raws = []
    for forced in ("0", "1"):
        monkeypatch.setenv("SELD_BFLOAT16", forced)
        raws.append(network(features))
    exact, fast = (torch.cat([raw.activity.flatten(), raw.direction.flatten()]) for raw in raws)
    assert raws[1].activity.dtype == raws[1].direction.dtype == torch.float32
    assert 0 < (fast - exact).norm() < 0.05 * exact.norm()
    fast.sum().backward()
    assert all(each.grad.isfinite().all() for each in network.encoder.parameters())


def test_the_papers_schedules():
    mazzon, cao, wang = (design(name).paper for name in ("mazzon", "cao", "resnet-gru"))
    by_epoch = [rate_factor(mazzon, Position(scheduled_epoch=epoch)) for epoch in (0, 29.9, 30, 39.5)]
    assert by_epoch == pytest.approx([1, 1, 0.9, 0.9**10])
    by_step = [rate_factor(cao, Position(scheduled_step=step)) for step in (0, 31_999, 32_000, 36_000)]
    assert by_step == pytest.approx([1, 1, 0.9, 0.9**3])
    assert [rate_factor(wang, Position(0.5, 10**5, 1e5, 300, plateaus)) for plateaus in range(3)] == [
        1,
        0.5,
        0.25,
    ]


def test_our_schedule_warms_up_and_ends_at_zero():
    rates = [rate_factor(design("seldnet").ours, Position(progress)) for progress in (0, 0.2, 0.7, 1)]
    assert 0 < rates[0] < 0.1 and rates[1] == 1 and rates[1] > rates[2] > rates[3] == 0


@pytest.mark.parametrize(("pooled", "peak_to_noise"), [(False, 1), (True, 10)])
def test_the_scaler_ignores_the_lowest_lag_and_can_keep_the_peak(pooled, peak_to_noise):
    torch.manual_seed(0)
    features, scaler = torch.randn(1, 10, 4000, 64), Scaler(feature_spec("dcase", "mic"))
    features[:, 4:, :, 32] *= 10
    scaler.fit(repeat(features), pooled)
    spread = scaler(features)[0, 4:].std(dim=(0, 1))
    assert spread[0] == 0 and spread[32] / spread[10] == pytest.approx(peak_to_noise, rel=0.05)


@pytest.mark.parametrize(
    "name", ["bearing", "seldnet", "mazzon", "resnet-gru", "resnet-tdnnf", "resnet-conformer"]
)
def test_a_distant_sound_changes_no_answer(monkeypatch, name):
    monkeypatch.setenv("SELD_BFLOAT16", "0")
    network = tiny(name).eval()
    for layer in network.modules():
        if isinstance(layer, torch.nn.GRU):  # with its update gates shut it forgets hardly anything
            for key, bias in layer.named_parameters():
                if key.startswith("bias_hh"):
                    bias.data[layer.hidden_size : 2 * layer.hidden_size] = 5
    quiet = compute(DCASE, record(noise(20), PLACES[0]).astype("f4") / 100)
    knocked = quiet.copy()
    knocked[:4, -10:] += 60
    before, after = (
        infer(network, next(windows([each], DCASE, network.margin))) for each in (quiet, knocked)
    )
    change = np.abs(after.activity - before.activity).max(axis=(1, 2))
    assert change[-90:].max() > 1e-5 and change[:-90].max() < 1e-7


@pytest.mark.parametrize(
    ("name", "arguments", "edition", "distance"),
    [
        ("mazzon", (), 2019, False),
        ("mazzon", ("--distance", "--edition", 2024), 2024, True),
        ("resnet-gru", (), 2020, False),
        ("seldnet", (), 2024, True),
        ("seldnet", ("--no-distance", "-q"), 2023, False),
    ],
)
def test_a_papers_recipe_has_its_years_task(train, scenes, tmp_path, name, arguments, edition, distance):
    held = "--val", scenes / "foa/scene_0000.wav"
    train(tmp_path / "m", *arguments, "--model", name, "--recipe", "paper", "--preset", "dcase", *held)
    model = read_model(tmp_path / "m")
    assert (model.training[0]["recipe"]["edition"], model.networks["joint"].distance) == (edition, distance)
