"""Training on arrays other than the standard ones, and on several kinds at once."""

import numpy as np
import pytest
import soundfile
from plane_waves import RATE, noise, record, save, towards

from seldcli.features.cues import pairs
from seldcli.geometry import SOUND_SPEED, to_angles
from seldcli.io.audio import write_audio
from seldcli.io.corpus import find_inputs
from seldcli.io.modelfile import read_model
from seldcli.microphones import FOA, Microphones
from seldcli.model import NetworkSpec
from seldcli.nn.recipe import Recipe
from seldcli.presets import feature_spec
from seldcli.recordings.labelled import find_labelled
from seldcli.spec.audio import INPUT_SUFFIXES
from seldcli.training.data import Segments
from seldcli.training.examples import prepare

ARRAYS = {
    "flat": Microphones.at([[0.1, 0.06, 0], [-0.1, 0.06, 0], [-0.1, -0.06, 0], [0.1, -0.06, 0]]),
    "solid": Microphones.at([[0.05, 0, 0], [0, 0.04, 0], [-0.05, 0, 0], [0, -0.05, 0.01], [0, 0, 0.06]]),
}
BELOW = (30, -25)


def through(array, sound):
    """A plane wave from BELOW, which reaches the microphones that lie towards it first."""
    lead = array.points @ towards(*BELOW) / SOUND_SPEED
    hertz = np.fft.rfftfreq(len(sound), 1 / RATE)
    return np.fft.irfft(np.fft.rfft(sound) * np.exp(2j * np.pi * lead[:, None] * hertz), len(sound)).T


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    """A take in each of the folders flat, solid and foa, of which only the last declares its format."""
    folder = tmp_path_factory.mktemp("arrays")
    for seed, (name, array) in enumerate(ARRAYS.items()):
        (folder / name).mkdir()
        soundfile.write(folder / f"{name}/{name}.wav", through(array, noise(1, seed)), RATE)
        np.savetxt(folder / f"{name}.csv", array.positions, "%g", ",", header="x,y,z", comments="")
    with write_audio(folder / "foa/foa.wav", RATE, 4, "foa", "PCM_16") as writer:
        writer.write(record(noise(1, 2), BELOW).astype("f4"))
    (folder / "labels").mkdir()
    for name in (*ARRAYS, "foa"):
        rows = (f"{frame},0,0,{BELOW[0]},{BELOW[1]}\n" for frame in range(10))
        (folder / f"labels/{name}.csv").write_text("".join(rows))
    return folder


def examples_of(corpus, folders, kinds, spec, scratch):
    inputs = find_inputs(folders, INPUT_SUFFIXES)
    return prepare(find_labelled(inputs, [corpus / "labels"], kinds=kinds), spec, scratch, 1)


def elevations(examples):
    return [round(to_angles(each.targets.events.direction[0])[1]) for each in examples]


def test_an_array_gives_an_ordinary_foa_model(seld, train, corpus, tmp_path):
    data = {"on": corpus / "flat", "labels": corpus / "labels"}
    train(tmp_path / "m", "--model", None, "--array", corpus / "flat.csv", **data)
    model = read_model(tmp_path / "m")
    assert (model.networks["joint"].name, model.features) == ("bearing", [feature_spec("dcase", FOA)])
    predict = "predict", tmp_path / "m", corpus / "solid", "--array", corpus / "solid.csv"
    seld(*predict, "-o", tmp_path / "pred", "--raw", tmp_path / "raw", "-j", 1)
    vectors = np.load(tmp_path / "raw/solid.npy")[:, 0, 0, 1:4]
    assert (vectors @ towards(*BELOW)).min() > np.cos(np.radians(10))


def test_labels_are_folded_for_each_recordings_own_array(seld, corpus, tmp_path):
    spec, names = feature_spec("dcase", FOA), (*ARRAYS, "foa")
    kinds = {corpus / name: corpus / f"{name}.csv" for name in ARRAYS}
    from_audio = examples_of(corpus, [corpus / name for name in names], kinds, spec, tmp_path)
    assert elevations(from_audio) == [25, -25, -25]
    for name in names:
        array = ("--array", corpus / f"{name}.csv") if name in ARRAYS else ()
        seld("features", corpus / name, *array, "-o", tmp_path / name, "-j", 1)
    assert elevations(examples_of(corpus, [tmp_path / name for name in names], {}, spec, tmp_path)) == [
        25,
        -25,
        -25,
    ]


@pytest.mark.parametrize("network", ["bearing", "seldnet"])
def test_several_kinds_train_validate_and_fit_an_ensemble_together(seld, train, corpus, tmp_path, network):
    arrays = "--array", corpus / "solid.csv", "--array", f"{corpus / 'flat'}={corpus / 'flat.csv'}"
    more = corpus / "foa", "--val", corpus / "flat", "--model", network
    train(tmp_path / "m", *more, *arrays, on=corpus / "solid", labels=corpus / "labels")
    model = read_model(tmp_path / "m")
    assert model.arrays == (FOA,)
    assert (model.training[0]["recordings"], model.training[0]["validation_recordings"]) == (2, 1)
    data = "--on", corpus / "flat", "--on", corpus / "solid", "--labels", corpus / "labels", *arrays
    table = seld("ensemble-fit", tmp_path / "m", *data, "-o", tmp_path / "both", "-j", 1).stderr
    if network == "bearing":  # whose directions are right without training, if both sides are folded alike
        assert float(table.splitlines()[-1].split()[-3].rstrip("°")) < 10


@pytest.mark.parametrize(
    ("network", "preset"), [("seldnet", "gcc"), ("cao", "mazzon"), ("resnet-gru", "wang")]
)
def test_other_networks_get_gcc_for_the_arrays_pairs(seld, train, corpus, tmp_path, network, preset):
    array = "--array", corpus / "solid.csv"
    train(tmp_path / "m", "--model", network, *array, on=corpus / "solid", labels=corpus / "labels")
    (features,) = read_model(tmp_path / "m").features
    assert (features.preset, features.arrays, features.maps) == (preset, (ARRAYS["solid"],), 5 + 10)
    seld("predict", tmp_path / "m", corpus / "solid", *array, "-o", tmp_path / "pred", "-j", 1)


@pytest.mark.parametrize(("name", "images"), [("flat", 4), ("solid", 2)])
def test_spatial_augmentation_keeps_to_the_arrays_true_symmetries(corpus, tmp_path, name, images):
    array = ARRAYS[name]
    spec = NetworkSpec("seldnet", "cartesian", feature_spec("gcc", array), 1)
    examples = examples_of(corpus, [corpus / name], {corpus / name: array}, spec.features, tmp_path)
    batch = Segments(examples, spec, Recipe(), 0).load(np.zeros(40, int), np.random.default_rng(0))
    wanted = batch.vectors[:, 0, 0, 0].numpy()
    assert len(np.unique(wanted.round(3), axis=0)) == images
    assert len(np.unique(wanted[:, 2].round(3))) == 1  # a flat array's stay in the upper half
    baselines = np.array(
        [array.points[first] - array.points[second] for first, second in pairs(array.channels)]
    )
    peak_lags = batch.features[:, array.channels :].mean(2).argmax(2).numpy() - spec.features.bins // 2
    assert np.abs(peak_lags - wanted @ baselines.T / SOUND_SPEED * RATE).max() < 0.6


def test_what_cannot_be_trained_on_is_refused(train, corpus, tmp_path):
    def refusal(*arguments, on=corpus / "flat"):
        return train(tmp_path / "m", *arguments, on=on, labels=corpus / "labels", status=1).stderr

    flat = "--array", corpus / "flat.csv"
    assert "holds none of the recordings" in refusal("--array", f"{corpus / 'solid'}=respeaker")
    assert "is for one array" in refusal(corpus / "foa", *flat, "--preset", "gcc")
    assert "has 5 channels" in refusal(*flat, on=corpus / "solid")
    save(tmp_path / "many/flat.wav", np.tile(noise(1)[:, None], 32))
    assert "16" in refusal("--array", "eigenmike", on=tmp_path / "many")
