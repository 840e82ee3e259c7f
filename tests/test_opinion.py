"""The tagger's second opinion. Tests of YAMNet itself need its file; the others use a stand-in."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from seldcli import opinion
from seldcli.ensemble.fit import equal_ensemble
from seldcli.export import exported
from seldcli.features.sources import Source
from seldcli.features.windows import Window, windows
from seldcli.io.modelfile import read_model, write_model
from seldcli.microphones import FOA
from seldcli.opinion.classifier import NO_CLASS, Classifier
from seldcli.outputs import Outputs
from seldcli.predict import Predictor
from seldcli.presets import feature_spec

SPEC = feature_spec("dcase", FOA)
FRAMES = 70
LOW, HIGH, MIDDLE = slice(0, 15), slice(35, 55), slice(20, 30)  # bands of classes 0 and 1, and of neither
LEFT, FRONT = np.array([0.0, 1, 0]), np.array([1.0, 0, 0])


class SpectrumTrunk:
    """Its timbre is the mean spectrum."""

    def __init__(self, content=None):
        pass

    def timbre(self, spectrum, presence):
        magnitudes = np.exp(spectrum).mean(axis=0)
        return magnitudes / np.linalg.norm(magnitudes)


def plane_waves(*sounds):
    """A window of steady sounds, each given by its bands and its direction."""
    features = np.zeros((7, FRAMES * SPEC.per_label, SPEC.bins), np.float32)
    features[:4] = -80
    for bands, (x, y, z) in sounds:
        gains = np.array([1, y, z, x])[:, None, None]
        features[:4, :, bands] = 10 * np.log10(gains**2 + 1e-8)
        features[4:, :, bands] = 0.75 * gains[1:] * SPEC.fft / SPEC.rate
    return Window(features, SPEC, 0, FRAMES)


def network_says(*sources):
    """For each source its direction, and its activity in both classes."""
    activity = np.array([each for _, each in sources], np.float32)
    vectors = np.array([[direction] * 2 for direction, _ in sources], np.float32)
    return lambda window: Outputs(*(each[None].repeat(window.count, 0) for each in (activity, vectors)))


@pytest.fixture
def judge(monkeypatch):
    monkeypatch.setattr(opinion, "Trunk", SpectrumTrunk)
    seconds = [opinion.Second(plane_waves((each, FRONT)).features, SPEC, 0) for each in (LOW, HIGH, MIDDLE)]
    timbres = np.array([SpectrumTrunk().timbre(each.beam(FRONT, []), None) for each in seconds])
    classifier = Classifier.fit(timbres, np.array([0, 1, NO_CLASS]), 2)
    return opinion.Opinion({"trunk": None, **classifier._asdict()})


@pytest.mark.parametrize("seed", range(3))
def test_two_sounds_get_their_own_classes_however_they_are_turned(judge, seed):
    def revised(left, front):
        mistaken = network_says((left, [0.3, 0.6]), (front, [0.5, 0.3]))
        return judge.revised(mistaken, plane_waves((LOW, left), (HIGH, front)))

    turn = Rotation.random(random_state=seed)
    plain, turned = revised(LEFT, FRONT), revised(*turn.apply([LEFT, FRONT]))
    assert ((plain.activity[:, :2] > 0.4) == np.eye(2)).all()
    np.testing.assert_allclose(turned.activity, plain.activity, atol=1e-4)
    np.testing.assert_allclose(turned.vectors[9, :2, 0], turn.apply([LEFT, FRONT]), atol=1e-5)


def test_a_sound_of_no_class_is_doubted(judge):
    fairly_sure = network_says((FRONT, [0.7, 0]))
    assert judge.revised(fairly_sure, plane_waves((LOW, FRONT))).activity.max() > 0.5
    assert judge.revised(fairly_sure, plane_waves((MIDDLE, FRONT))).activity.max() < 0.4


def test_silence_stays_silent(judge):
    assert not judge.revised(network_says((FRONT, [0, 0])), plane_waves()).activity.any()


def test_training_without_the_tagger_says_how_to_get_it(seld, train, tmp_path, monkeypatch):
    monkeypatch.delenv("SELD_TAGGER", raising=False)
    assert "YAMNet is not at hand" in train(tmp_path / "m", "--model", "bearing").stderr
    assert not json.loads(seld("info", tmp_path / "m", "--json").stdout)["uses_tagger"]


def test_another_file_is_refused_as_a_tagger(train, tmp_path):
    (tmp_path / "other").write_bytes(b"other")
    result = train(tmp_path / "m", "--model", "bearing", "--tagger", tmp_path / "other", status=1)
    assert "is not YAMNet" in result.stderr


@pytest.fixture(scope="module")
def advised(train, shared, tmp_path_factory):
    """A model with YAMNet's opinion."""
    path = tmp_path_factory.mktemp("opinion") / "model.safetensors"
    train(path, "--model", "bearing", "--tagger", shared / "data/tagger/yamnet.tflite")
    return path


def outputs_of(model, recording, span=600):
    predictor = Predictor(model)
    spans = windows(Source(recording).blocks(SPEC), SPEC, predictor.margin, span)
    return Outputs.concatenate([predictor.outputs({SPEC: each}) for each in spans]).activity


def test_cuts_exports_and_ensembles_keep_the_opinion(seld, advised, shared, tmp_path):
    assert json.loads(seld("info", advised, "--json").stdout)["uses_tagger"]
    model, take = read_model(advised), shared / "data/recordings/starss22_room4.flac"
    whole = outputs_of(model, take)
    alone = replace(model, tensors={f"joint.{name}": each for name, each in model.weights("joint").items()})
    assert whole.shape != outputs_of(alone, take).shape
    write_model(tmp_path / "model.onnx", exported(model))
    for other in (outputs_of(model, take, span=10), outputs_of(read_model(tmp_path / "model.onnx"), take)):
        assert (np.abs(other - whole) < 0.01).mean() > 0.995
    assert outputs_of(equal_ensemble([model, model]), take).shape == whole.shape


def test_the_tagger_can_be_turned_off(train, shared, tmp_path, monkeypatch):
    monkeypatch.setenv("SELD_TAGGER", str(shared / "data/tagger/yamnet.tflite"))
    train(tmp_path / "on", "--model", "bearing")
    train(tmp_path / "off", "--model", "bearing", "--tagger", "none")
    assert read_model(tmp_path / "on").opinion
    assert not read_model(tmp_path / "off").opinion
