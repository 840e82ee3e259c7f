"""The tagger's second opinion. Tests of YAMNet itself need its file; the others use a stand-in."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from scipy.spatial.transform import Rotation

from seldcli import opinion
from seldcli.detection.listening import Ear
from seldcli.detection.tagger import Tagger
from seldcli.ensemble.fit import equal_ensemble
from seldcli.export import exported
from seldcli.features.extract import compute
from seldcli.features.sources import Source
from seldcli.features.windows import Window, windows
from seldcli.io.modelfile import read_model, write_model
from seldcli.microphones import FOA
from seldcli.opinion.beam import Second, grain
from seldcli.opinion.classifier import UNKNOWN, Classifier
from seldcli.opinion.rules import Rules
from seldcli.opinion.trunk import Trunk, cut_trunk
from seldcli.outputs import Outputs
from seldcli.predict import Predictor
from seldcli.presets import feature_spec
from seldcli.spatial.beams import FRAME_RATE, RecentSpectra

RELEASED = Path(__file__).parent / "released"
SPEC = feature_spec("dcase", FOA)
FRAMES = 70
LOW, HIGH, MIDDLE = slice(0, 15), slice(35, 55), slice(20, 30)  # bands of classes 0 and 1, and of neither
LEFT, FRONT = np.array([0.0, 1, 0]), np.array([1.0, 0, 0])


class SpectrumTrunk:
    """Its timbre is the mean spectrum."""

    def __init__(self, content=None, grain=0):
        self.grain = grain

    def timbre(self, spectrum, presence):
        magnitudes = np.exp(spectrum + self.grain).mean(axis=0)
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


def timbre_of(bands):
    return SpectrumTrunk().timbre(Second(plane_waves((bands, FRONT)).features, SPEC, 0).beam(FRONT, []), None)


@pytest.fixture
def judge(monkeypatch):
    monkeypatch.setattr(opinion, "Trunk", SpectrumTrunk)
    timbres = np.array([timbre_of(bands) for bands in (LOW, HIGH, MIDDLE)]).repeat(10, axis=0)
    classifier = Classifier.fit(timbres, np.repeat([0, 1, UNKNOWN], 10), 2)
    return opinion.Opinion(opinion.opinion_tensors(np.zeros(1), np.zeros(1), classifier))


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


@pytest.mark.parametrize("activity", [0.7, 1])
def test_a_sound_of_no_class_is_rejected_however_sure_the_network_is(judge, activity):
    network = network_says((FRONT, [activity, 0]))
    assert judge.revised(network, plane_waves((LOW, FRONT))).activity.max() > 0.5
    assert judge.revised(network, plane_waves((MIDDLE, FRONT))).activity.max() < 0.4


def clusters(counts, seed):
    """Timbres scattered about a centre for each label, which is the same for every seed."""
    labels = np.repeat(list(counts), list(counts.values()))
    centres = np.random.default_rng(0).normal(size=(50, 40))
    return centres[labels] + np.random.default_rng(seed).normal(0, 0.3, (len(labels), 40)), labels


@pytest.mark.parametrize("counts", [{0: 3, 1: 3}, {0: 600, 1: 4}, dict.fromkeys(range(40), 4)])
def test_few_examples_do_not_get_a_class_rejected(counts):
    classifier = Classifier.fit(*clusters({**counts, UNKNOWN: 300}, 1), len(counts))
    timbres, labels = clusters(dict.fromkeys([*counts, UNKNOWN], 5), 2)
    naming, accepting = np.split(classifier.scores(timbres), 2, axis=1)
    known = labels >= 0
    assert (naming[known].argmax(axis=1) == labels[known]).all()
    assert accepting[known].max(axis=1).min() > Rules().enough
    assert accepting[~known].max() < Rules().enough - Rules().network_part


def test_generated_sounds_that_are_like_a_class_do_not_change_its_name():
    timbres, labels = clusters({0: 50, 1: 50}, 1)
    lookalikes, _ = clusters({0: 200}, 2)
    classifier = Classifier.fit(np.vstack([timbres, lookalikes]), np.r_[labels, [UNKNOWN] * 200], 2)
    naming, accepting = np.split(classifier.scores(clusters({0: 20}, 3)[0]), 2, axis=1)
    assert naming[:, 0].min() > 0.7
    assert np.median(accepting[:, 0]) + Rules().network_part > Rules().enough  # if the network is sure


def test_grain_makes_the_tagger_hear_features_as_it_hears_their_audio(shared):
    path = shared / "data/tagger/yamnet.tflite"
    tagger, content = Tagger(path), cut_trunk(path.read_bytes())
    audio = np.random.default_rng(1).normal(0, 0.04, (SPEC.rate, 1)).astype(np.float32) * [1, 0, 0, 1]
    true = Ear(tagger).hear(RecentSpectra([audio], SPEC.rate, 8000).take(0, FRAME_RATE)[0]).timbre
    beam = Second(compute(SPEC, audio.astype(np.float32)), SPEC, 0).beam(FRONT, [])
    smooth, grainy = (
        Trunk(content, each).timbre(beam, np.ones(10))[-len(true) :] @ true for each in (np.zeros(1), grain())
    )
    assert grainy > smooth + 0.1


def test_an_opinion_of_format_version_2_gives_the_answers_that_it_gave(monkeypatch, tmp_path):
    monkeypatch.setattr(opinion, "Trunk", SpectrumTrunk)
    stored = read_model(RELEASED / "v2/opinion.safetensors")
    write_model(tmp_path / "again", equal_ensemble([stored, stored]))
    wanted = np.load(RELEASED / "v2/opinion.npy")[..., 0]
    for model in (stored, read_model(tmp_path / "again").members[1]):
        np.testing.assert_allclose(outputs_of(model, RELEASED / "v1/scene/foa.wav"), wanted, atol=1e-3)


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


def test_the_finished_model_is_validated_with_its_opinion(seld, scenes, shared, tmp_path):
    audio, rate = soundfile.read(scenes / "foa/scene_0000.wav")
    soundfile.write(held := tmp_path / "held.wav", audio / 2, rate)  # holding one out could take a class away
    labels = shutil.copytree(scenes / "metadata", tmp_path / "labels")
    shutil.copy(labels / "scene_0000.csv", labels / "held.csv")
    data = scenes / "foa", "--labels", labels, "--val", held, "--width", 0.25, "--steps", 4, "-j", 1
    tagger = "--tagger", shared / "data/tagger/yamnet.tflite"
    seld("train-sed", *data, "-o", tmp_path / "sed")
    for command, *more in (["train"], ["train-doa", "--from", tmp_path / "sed"]):
        result = seld(command, *data, *more, *tagger, "-o", tmp_path / command)
        figures = read_model(tmp_path / command).training[-1]["with_opinion"]
        assert f"with the second opinion, SELD {figures['seld']:.3f}" in result.stderr
        assert figures["false_alarms_per_hour"] >= 0


def test_every_labelled_class_is_heard_however_short_the_time(train, shared, tmp_path, monkeypatch):
    monkeypatch.setattr("seldcli.training.opinion._SHARE_OF_TIME", -1)
    result = train(tmp_path / "m", "--model", "bearing", "--tagger", shared / "data/tagger/yamnet.tflite")
    assert "no example" not in result.stderr
    assert read_model(tmp_path / "m").opinion["accepting"].any(axis=0).all()


def test_a_class_without_labels_costs_the_opinion_only_in_fine_tuning(train, scenes, shared, tmp_path):
    (tmp_path / "classes.txt").write_text((scenes / "classes.txt").read_text() + "absent\n")
    options = "--classes", tmp_path / "classes.txt", "--tagger", shared / "data/tagger/yamnet.tflite"
    assert "will not report those" in train(tmp_path / "m", "--model", "bearing", *options).stderr
    accepting = read_model(tmp_path / "m").opinion["accepting"]
    assert np.isfinite(accepting).all() and accepting.any(axis=0).tolist() == [True] * 6 + [False]
    tuned = train(tmp_path / "tuned", "--model", "bearing", "--from", tmp_path / "m", *options)
    assert "the tagger is not used" in tuned.stderr


def test_the_tagger_can_be_turned_off(train, shared, tmp_path, monkeypatch):
    monkeypatch.setenv("SELD_TAGGER", str(shared / "data/tagger/yamnet.tflite"))
    train(tmp_path / "on", "--model", "bearing")
    train(tmp_path / "off", "--model", "bearing", "--tagger", "none")
    assert read_model(tmp_path / "on").opinion
    assert not read_model(tmp_path / "off").opinion
