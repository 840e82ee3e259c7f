"""The corpus builders, on small stand-ins for the public downloads."""

import csv
import importlib
from pathlib import Path

import numpy as np
import pytest
import soundfile

from seldcli.geometry import XYZ, angle_between, to_vectors, unit
from seldcli.io.audio.arrayfile import load_array
from seldcli.io.labels import read_events

BENCHMARKS = Path(__file__).resolve().parents[1] / "benchmarks"
RATE = 48_000


@pytest.fixture(scope="module")
def script():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(BENCHMARKS)
        yield importlib.import_module


def write(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, RATE)


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def data(script, tmp_path_factory):
    downloads, data = tmp_path_factory.mktemp("downloads"), tmp_path_factory.mktemp("data")
    hiss = np.random.default_rng(0).normal(0, 0.1, RATE)
    for name in ("cough", "keysDrop"):
        for number in range(4):
            write(downloads / f"a/dcase2016_task2_train/{name}{number:03}.wav", np.roll(hiss, number))
    for take, level in (("A", 0.3), ("B", 1)):
        barks = [0.1 * hiss[:4800], np.zeros(2 * RATE), level * hiss[: RATE // 2], np.zeros(RATE)]
        write(downloads / f"ESC-10/001 - Dog bark/1-30226-{take}.ogg", np.concatenate(barks))
    for name in ("city", "coffee-shop", "wind"):
        write(downloads / f"blanket/data/resources/sounds/{name}.ogg", np.column_stack([hiss, hiss]))
    for room in ("AudioBooth", "MainChurch", "OldChurch", "Vislab"):
        fuma = np.zeros((2000, 4))
        fuma[500] = 0.5 * np.array([0.5**0.5, *to_vectors(60, 20)])
        write(downloads / f"IRs/{room}/Soundfield/ls1.wav", fuma)
        (downloads / f"IRs/{room}/Soundfield/LsPos.txt").write_text("0.0\t3.0 \t4.0\n")
    for panels in ("000", "025"):
        for source in ("S030-150", "S150-200", "S270-200", "SBG1"):
            taps = 0.01 * hiss[: 7 * 6000].reshape(-1, 7)
            taps[500] = 0.5
            write(downloads / f"RIRs/FRL_array/RLRVarAcLab_Absorptive_{panels}_{source}_R1_FRL10cm.wav", taps)
    write(downloads / "data/a180e20_a225e35/50cm/a180e19_a224e34_3_1aa9a300.wav", np.zeros((9, 4)))
    for folder in ("metadata_dev/dev-test-tau", "results/1_1_dev_split0_accdoa_foa_20240422221840_test"):
        (downloads / folder).mkdir(parents=True)
        (downloads / folder / "fold4_room2_mix001.csv").write_text(folder)
    for name, prepare in script("prepare").PARTS.items():
        prepare(downloads, data / name)
    return data


def test_downloads_are_prepared(data):
    assert soundfile.info(data / "sounds/keysDrop/keysDrop003.flac").frames == 24_000
    (bark,) = (data / "esc10/dog_bark").iterdir()
    assert bark.name == "1-30226-B.flac" and soundfile.info(bark).duration == pytest.approx(0.5, abs=0.05)
    booth = rows(data / "rooms/directions.csv")[0]
    assert list(booth.values()) == ["AudioBooth/ls1.flac", "AudioBooth", "60.0", "20.0", "5.00"]
    direct = soundfile.read(data / "rooms" / booth["file"])[0][48]
    assert np.allclose(direct[XYZ] / direct[0], to_vectors(60, 20), atol=0.01)
    assert [row["azimuth"] for row in rows(data / "lab/directions.csv")] == ["30", "150", "-90"] * 2
    assert load_array(data / "lab/array.csv").aperture == pytest.approx(0.1, abs=1e-4)
    assert [row["azimuth"] for row in rows(data / "respeaker/truth.csv")] == ["180", "224"]
    assert load_array(data / "respeaker/array.csv") == load_array("respeaker")
    assert (data / "starss22/pred/fold4_room2_mix001.csv").read_text().startswith("results")


def test_office_sounds_from_its_labels(script, data, tmp_path):
    corpora = script("corpora")
    (path,) = corpora.build(corpora.CORPORA["office"], data, tmp_path, "test", scale=0, seed=0)
    events = read_events(tmp_path / "metadata/test" / f"{path.stem}.csv")
    frames = soundfile.read(path)[0].reshape(600, -1, 4)[events.frame]
    intensity = unit((frames[..., :1] * frames[..., XYZ]).sum(axis=1))
    assert angle_between(intensity, events.direction).max() < 3
    assert (tmp_path / "classes.txt").read_text() == "cough\nkeysDrop\n"


def test_the_labs_labels_are_where_it_sounds(script, data, tmp_path):
    corpora = script("corpora")
    (path,) = corpora.build(corpora.CORPORA["lab-office"], data, tmp_path, "test", scale=0, seed=0)
    assert path.name == "test_panels025_ov1_000.wav" and load_array(tmp_path / "array.csv").channels == 7
    events = read_events(tmp_path / "metadata/test" / f"{path.stem}.csv")
    assert set(events.angles()[0].round()) == {30, 150, -90}
    levels = soundfile.read(path)[0][:, 0].reshape(600, -1).std(axis=1)
    assert np.median(levels[events.frame]) > 1.5 * np.median(np.delete(levels, events.frame))


@pytest.mark.parametrize("array", ["foa", "mic"])
def test_the_plain_features_are_those_of_seld(script, seld, scenes, tmp_path, array):
    take = scenes / array / "scene_0000.wav"
    seld("features", take, "-o", tmp_path, "-j1")
    difference = script("plain_features").features(take, array) - np.load(tmp_path / "scene_0000.npy")
    assert np.abs(difference).mean() < 1e-3
