import json
from dataclasses import replace

import numpy as np
import pytest

from seldcli.combine import PLAIN_DIRECTIONS, calibrated, combine, stack
from seldcli.decode import decode
from seldcli.ensemble.fit import Fitting, choose_thresholds, equal_ensemble, fit_ensemble
from seldcli.errors import SeldError
from seldcli.geometry import angle_between, to_angles, to_vectors
from seldcli.io.modelfile import read_model
from seldcli.model import Model
from seldcli.outputs import Outputs

MEMBER = Model(("dog", "bell"), (0.5, 0.5), {})
ACTIVE = (np.arange(600)[:, None, None] // np.array([20, 30]) % 2).astype(np.float32)  # frames, 1, classes


def outputs(activity, azimuths, distance=None):
    activity = np.asarray(activity, np.float32)
    return Outputs(activity, to_vectors(azimuths + 0 * activity, 0).astype(np.float32), distance)


def cell(activity, azimuths):
    """The tracks of one frame and class."""
    return outputs(np.reshape(activity, (1, -1, 1)), np.reshape(azimuths, (1, -1, 1)))


def fitted(method, truth, *members):
    ensemble, scores = fit_ensemble([MEMBER] * len(members), Fitting(method), [decode(truth, 0.5)], [members])
    return ensemble, combine(stack(members), ensemble.tensors), scores


@pytest.mark.parametrize("method", ["regression", "mean", "equal"])
def test_members_on_either_side_of_180_degrees_meet_there(method):
    rng = np.random.default_rng(0)
    truth = outputs(ACTIVE, rng.uniform(177, 183, ACTIVE.shape))
    azimuths = to_angles(truth.vectors)[0]
    members = [outputs(0.1 + 0.8 * ACTIVE, azimuths + bias) for bias in (6, -6)]
    _, combined, scores = fitted(method, truth, *members)
    assert angle_between(combined.vectors, truth.vectors)[ACTIVE > 0].max() < 1.5
    assert scores["ensemble"].f == 1


def test_regression_removes_a_bias_that_all_members_share():
    azimuths = np.random.default_rng(0).uniform(-180, 180, ACTIVE.shape)
    members = [outputs(0.1 + 0.8 * ACTIVE, azimuths + bias) for bias in (10, 14)]
    assert fitted("regression", outputs(ACTIVE, azimuths), *members)[2]["ensemble"].le < 1


@pytest.mark.parametrize("method", ["mean", "regression"])
def test_weights_favour_the_better_detector_and_the_better_locator(method):
    rng = np.random.default_rng(0)
    azimuths = rng.uniform(-180, 180, ACTIVE.shape)
    detector = outputs(0.1 + 0.8 * ACTIVE, azimuths + rng.normal(0, 30, ACTIVE.shape))
    locator = outputs(rng.uniform(0.05, 0.95, ACTIVE.shape), azimuths)
    ensemble, _, scores = fitted(method, outputs(ACTIVE, azimuths), detector, locator)
    plain = fitted("equal", outputs(ACTIVE, azimuths), detector, locator)[2]["ensemble"]
    assert scores["ensemble"].f > 0.97 > plain.f and scores["ensemble"].le < 0.6 * plain.le
    if method == "mean":
        assert (
            ensemble.tensors["activity_weights"][0] > 0.8 and ensemble.tensors["direction_weights"][1] > 0.8
        )


def test_each_class_gets_its_own_threshold():
    timid_and_eager = outputs(np.where(ACTIVE, [0.3, 0.95], [0.05, 0.7]), 0)
    low, high = choose_thresholds([decode(outputs(ACTIVE, 0), 0.5)], [timid_and_eager])
    assert 0.05 < low < 0.3 and 0.7 < high < 0.95


def test_a_small_gain_for_one_class_does_not_move_its_threshold_far():
    activity = np.where(ACTIVE, [0.7, 0.97], [0.3, 0.02])
    activity[:10, :, 1] = 0.87  # one false alarm, which only a threshold that deafens the other class avoids
    _, second = choose_thresholds([decode(outputs(ACTIVE, 0), 0.5)], [outputs(activity, 0)])
    assert 0.3 <= second <= 0.7


def test_calibration_moves_any_heads_threshold_to_one_half():
    activity = calibrated(cell([0.2, 0.33, 0.5], [0, 0, 0]), 0.33).activity.ravel()
    assert activity[0] < 0.5 < activity[2] and activity[1] == pytest.approx(0.5)


def test_tracks_are_aligned_before_they_are_averaged():
    members = cell([0.9, 0.8, 0], [30, -120, 0]), cell([0, 0.8, 0.9], [0, -124, 34]), cell([0.8], [-122])
    events = decode(combine(stack(members)), 0.5)
    assert to_angles(events.direction)[0] == pytest.approx([32, -122], abs=0.01)


@pytest.mark.parametrize(("recipe", "azimuth", "edition"), [("ours", 0, 2023), ("paper", 45, 2020)])
def test_only_our_recipe_weights_directions_by_activity(recipe, azimuth, edition):
    fitting = Fitting.of("mean", recipe)
    ensemble = equal_ensemble([MEMBER] * 2, fitting.plain_directions)
    combined = combine(stack([cell([0.9], [0]), cell([0], [90])]), ensemble.tensors)
    assert to_angles(combined.vectors)[0].item() == pytest.approx(azimuth, abs=0.01)
    assert fitting.edition == edition


def test_distance_comes_from_the_members_that_have_one():
    with_distance = replace(cell([0.9], [0]), distance=np.full((1, 1, 1), 2.5))
    assert combine(stack([cell([0.9], [0]), with_distance])).distance.item() == pytest.approx(2.5)


def test_members_must_agree_on_the_classes():
    assert equal_ensemble([replace(MEMBER, classes=("0", "1")), MEMBER]).classes == MEMBER.classes
    with pytest.raises(SeldError, match="different classes"):
        equal_ensemble([MEMBER, replace(MEMBER, classes=("bell", "dog"))])


@pytest.mark.parametrize("method", ["mean", "regression"])
def test_members_may_differ_in_features_rate_head_and_array(seld, train, scenes, trained, tmp_path, method):
    mazzon, mic, both = tmp_path / "mazzon", tmp_path / "mic", tmp_path / "both"
    train(mazzon, "--model", "mazzon", "--head", "angles", "--steps", 1)
    train(mic, "--format", "mic", "--head", "multi-accdoa", on=scenes / "mic")
    inputs = scenes / "foa", "--mic", scenes / "mic", "-j", 1
    fit = "--labels", scenes / "metadata", "--method", method, "-o", both
    table = seld("ensemble-fit", trained, mazzon, mic, "--on", *inputs, *fit).stderr.splitlines()
    assert [line.split()[0] for line in table[1:5]] == [*map(str, (trained, mazzon, mic)), "ensemble"]
    seld("predict", both, *inputs, "-o", tmp_path / "pred")
    scores = json.loads(seld("score", scenes / "metadata", tmp_path / "pred", "--json").stdout)
    assert scores["micro"]["seld"] == pytest.approx(float(table[-1].split()[-1]), abs=0.002)
    assert scores["micro"]["seld"] < 0.3

    assert "give --mic" in seld("predict", both, scenes / "foa", "-o", tmp_path, "-j", 1, status=1).stderr
    seld("features", scenes / "foa/scene_0000.wav", "-o", tmp_path)
    assert "needs audio" in seld("predict", both, tmp_path / "scene_0000.npy", "-o", "-", status=1).stderr


def test_an_ensemble_can_be_a_member(seld, scenes, trained, tmp_path):
    seld("ensemble-fit", trained, trained, "--method", "equal", "-o", tmp_path / "inner")
    seld("ensemble-fit", tmp_path / "inner", trained, "--method", "equal", "-o", tmp_path / "outer")
    assert len(list(read_model(tmp_path / "outer").specs())) == 3
    alone, nested = (
        seld("predict", model, scenes / "foa/scene_0000.wav", "-o", "-", "-j", 1).stdout.splitlines()[1:]
        for model in (trained, tmp_path / "outer")
    )
    assert alone and np.loadtxt(nested, delimiter=",") == pytest.approx(
        np.loadtxt(alone, delimiter=","), abs=0.11
    )


def test_an_ensemble_remembers_the_papers_recipe(seld, trained, tmp_path):
    seld("ensemble-fit", trained, trained, "--method", "equal", "--recipe", "paper", "-o", tmp_path / "m")
    assert list(read_model(tmp_path / "m").tensors) == [PLAIN_DIRECTIONS]


def test_one_member_gets_thresholds_alone(seld, scenes, trained, tmp_path):
    seld("ensemble-fit", trained, "-o", tmp_path / "m", status=2)
    data = "--on", scenes / "foa", "--labels", scenes / "metadata"
    seld("ensemble-fit", trained, *data, "-o", tmp_path / "m", "-j", 1)
    model = read_model(tmp_path / "m")
    assert not model.tensors and set(model.thresholds) <= set(np.arange(1, 20) / 20)
