import json

import numpy as np
import pytest

from seldcli.io.labels import read_events, write_recordings
from seldcli.io.modelfile import write_model
from seldcli.microphones import Microphones
from seldcli.model import Model, NetworkSpec
from seldcli.presets import feature_spec


@pytest.fixture
def info(seld, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: json.loads(seld("info", *arguments, "--json", "-j1").stdout)


@pytest.fixture
def events(tmp_path):
    """17 events of 0.7 s, each touching the next."""
    rows = [f"{0.7 * number:.1f},{0.7 * number + 0.7:.1f},dog,10,0,0.9\n" for number in range(17)]
    (tmp_path / "take.csv").write_text("start_s,end_s,class,azimuth,elevation,confidence\n" + "".join(rows))
    return tmp_path / "take.csv"


def test_events_are_counted_as_events(seld, info, events):
    text = seld("info", events).stdout
    assert "  events: 17\n" in text and "rows" not in text
    assert info(events)["confidence"] is True


def test_the_dialects_of_detect_and_report(seld, info, events, tmp_path):
    seld("convert", events, "--to", "jsonl", "-o", "lines")
    assert info("lines").items() >= {"dialect": "jsonl", "rows_by_class": {"dog": 119}}.items()
    write_recordings(tmp_path / "all.csv", [(name, read_events(events), None) for name in ("a.wav", "b.wav")])
    assert info("all.csv").items() >= {"recordings": 2, "events": 34}.items()


def test_a_product(seld, info):
    board = info("respeaker")
    assert board == {**info("--array", "respeaker"), "file": "respeaker"}
    assert (board["shape"], board["reports"]) == ("flat", "the upper half")
    assert (board["recorded_channels"], board["microphone_channels"]) == (6, [2, 3, 4, 5])
    assert board["aperture_m"] == pytest.approx(0.0646, abs=1e-4) and len(board["symmetries"]) == 16
    assert "   2  -0.02285   0.02285   0.00000\n" in seld("info", "respeaker").stdout
    assert "did you mean respeaker" in seld("info", "respeeker", status=1).stderr


def test_an_array_file(info, tmp_path):
    (tmp_path / "bar.csv").write_text("x,y,z\n0,0,0\n0.1,0,0\n0.3,0,0\n")
    bar = info("bar.csv")
    assert bar["shape"] == "line" and bar["reports"].endswith("points to the front")
    assert set(bar["symmetries"]) == {"r0", "r0m", "r0z", "r0mz"}


def test_a_model_shows_its_array_and_splits(seld, info, tmp_path):
    array = Microphones.at(0.05 * np.eye(4, 3), name="corner")
    networks = {"joint": NetworkSpec("seldnet", "accdoa", feature_spec("gcc", array), 1)}
    splits = {"training": {"folders": ["day1", "day2"], "hours": 1.5, "contents": ["0123abcd"]}}
    record = {"stage": "joint", "splits": splits}
    write_model(tmp_path / "m", Model(("a",), (0.5,), {}, networks, training=[record]))
    assert info("m")["microphone_arrays"][0]["positions"][0] == [0.05, 0, 0]
    text = seld("info", "m").stdout
    assert "    split training:\n      folders: day1, day2\n      hours: 1.5\n" in text
    assert "features: gcc of corner" in text and "0123abcd" not in text
