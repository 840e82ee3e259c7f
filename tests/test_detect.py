"""`seld detect`, mostly with a stand-in tagger."""

import csv
import io
import json
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from plane_waves import RATE, record, save, towards
from stand_in import TAGS, band_noise, write_tagger

from seldcli.detection import detector
from seldcli.detection.detector import Detector
from seldcli.detection.taglist import read_tag_list
from seldcli.errors import InputError
from seldcli.geometry import angle_between
from seldcli.io.audio import Samples
from seldcli.microphones import FOA
from seldcli.spec.detection import NamingOptions

# The band, start, end and place of each source.
SOURCES = [("low", 0.5, 3.0, (40, 10)), ("middle", 2.0, 4.0, (-100, -20)), ("high", 5.0, 6.0, (160, 30))]


def scene(sources=SOURCES, seconds=7, place_sound=record):
    parts = []
    for seed, (band, start, end, place) in enumerate(sources):
        sound = np.zeros(round(seconds * RATE))
        burst = band_noise(band, end - start, seed)
        sound[round(start * RATE) :][: len(burst)] = burst
        parts.append(place_sound(sound, place))
    return sum(parts) + np.random.default_rng(9).normal(0, 1e-4, parts[0].shape)


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    return write_tagger(tmp_path_factory.mktemp("tagger") / "bands.tflite")


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    return save(tmp_path_factory.mktemp("takes") / "take.wav", scene())


@pytest.fixture
def detect(seld, tagger):
    """The rows that the command prints, or with a status its message."""

    def run(*arguments, status=0, tagger=tagger):
        result = seld("detect", *arguments, "--tagger", tagger, "-o", "-", status=status)
        return result.stderr if status else list(csv.DictReader(io.StringIO(result.stdout)))

    return run


def classes(rows):
    return [row["class"] for row in rows]


def test_each_source_gets_its_time_place_and_most_specific_tag(detect, take):
    rows = detect(take)
    assert classes(rows) == ["Bark", "Speech", "unknown"]
    for row, (_, start, end, place) in zip(rows, SOURCES, strict=True):
        assert [float(row["start_s"]), float(row["end_s"])] == pytest.approx([start, end], abs=0.31)
        assert angle_between(towards(float(row["azimuth"]), float(row["elevation"])), towards(*place)) < 5
    assert float(rows[0]["confidence"]) > 0.5 > float(rows[2]["confidence"])


@pytest.mark.parametrize("level", [0, 0.01])
def test_silence_and_diffuse_noise_give_no_events(detect, tmp_path, level):
    samples = level * np.random.default_rng(0).normal(size=(3 * RATE, 4)) / np.sqrt([1, 3, 3, 3])
    assert detect(save(tmp_path / "quiet.wav", samples)) == []


def test_event_options(detect, take, tmp_path):
    assert classes(detect(take, "--threshold", 0.5)) == ["Bark", "Speech"]
    assert classes(detect(take, "--min-seconds", 1.8)) == ["Bark", "Speech"]
    bursts = [("low", start, start + 0.6, (40, 10)) for start in (0.5, 1.6, 4.5)]
    path = save(tmp_path / "bursts.wav", scene(bursts, 6))
    assert [len(detect(path, *gap)) for gap in (["--gap", 0], [], ["--gap", 3])] == [3, 2, 1]


def test_a_source_that_changes_its_sound_is_named_anew(detect, tmp_path):
    path = save(tmp_path / "radio.wav", scene([("low", 0, 20, (0, 0)), ("middle", 20, 40, (0, 0))], 40))
    assert classes(detect(path)) == ["Bark", "Speech"]


def test_neighbours_that_take_turns_stay_apart(detect, tmp_path):
    turns = [("low", 0.5, 2, (0, 0)), ("middle", 2.4, 4, (25, 0))]
    assert classes(detect(save(tmp_path / "turns.wav", scene(turns, 5)))) == ["Bark", "Speech"]


def test_an_unlike_sound_does_not_take_the_name_of_the_last_in_its_place(detect, tmp_path):
    bursts = [("low", 0.2, 3, (40, 0)), ("low", 4, 4.5, (40, 0)), ("middle", 5.5, 6, (40, 0))]
    assert classes(detect(save(tmp_path / "scraps.wav", scene(bursts)))) == ["Bark", "Bark", "Speech"]


@pytest.mark.parametrize("words", [["dog", "SPEECH"], ["Dog", "--only", "Speech"], ["Dog,Speech"]])
def test_only(detect, take, words):
    assert classes(detect(take, "--only", *words)) == ["Dog", "Speech"]


def test_audio_may_follow_only(detect, take):
    assert classes(detect("--only", "Speech", take)) == ["Speech"]


def test_a_misspelt_tag_gets_the_nearest_names(detect, take):
    assert "the nearest are 'Speech'" in detect(take, "--only", "Speach", status=1)


def test_the_classes_come_from_one_option(detect, take):
    assert "just one" in detect(take, "--only", "Dog", "--tags", "t.csv", status=2)


def test_a_folder_is_no_tagger(detect, take):
    assert "Is a directory" in detect(take, tagger=".", status=1)


def test_list_tags(seld, tagger):
    assert seld("detect", "--list-tags", "--tagger", tagger).stdout.splitlines() == list(TAGS)


def test_tags_name_the_classes_and_those_stay_text(seld, detect, tagger, take, tmp_path):
    (tmp_path / "t.csv").write_text("class,tag\n=1+1,Bark\n=1+1,Dog\n007,Speech\n")
    assert classes(detect(take, "--tags", tmp_path / "t.csv")) == ["'=1+1", "'007"]
    arguments = "--tagger", tagger, "--tags", tmp_path / "t.csv", "--dialect", "jsonl", "-o", "-"
    lines = seld("detect", take, *arguments).stdout.splitlines()
    assert {json.loads(line)["class"] for line in lines} == {"=1+1", "007"}


@pytest.mark.parametrize(
    "text",
    [
        'class,tag\npet,Dog\npet,Bark\nbaby,"Baby cry, infant cry"\n',
        "class,tag\npet,Dog\nPet,bark\nbaby,Baby cry, infant cry\n",
        "\ufeffMy tags;;\r\nTag;Note;Class\r\nDog;;pet\r\n;;\r\nBark;loud;pet\r\nbaby cry;;baby\r\n",
    ],
)
def test_tag_lists_as_people_save_them(tmp_path, text):
    (tmp_path / "t.csv").write_text(text, "utf-8")
    assert read_tag_list(tmp_path / "t.csv", list(TAGS)) == {"pet": [1, 2], "baby": [4]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pet,Dog\n", "header class,tag"),
        ("class,tag\n", "from 1 to"),
        ("class,tag\npet,Dog\npet\n", ":3: needs one class and one tag"),
        ("class,tag\npet,Barc\n", ":2: .*'Barc'; the nearest are 'Bark'"),
        ("class,tag\npet,Dog\npest,Dog\n", ":3: .*already stands for 'pet'"),
    ],
)
def test_bad_tag_lists(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_tag_list(tmp_path / "t.csv", list(TAGS))


@pytest.fixture
def examples(tmp_path):
    """Two untrimmed clips of each of two classes: a second of sound in six of hiss."""
    for name, band in (("growl", "low"), ("whistle", "high")):
        for seed in (10, 11):
            clip = np.random.default_rng(seed).normal(0, 0.002, 6 * RATE)
            clip[3 * RATE : 4 * RATE] += band_noise(band, 1, seed)
            save(tmp_path / f"examples/{name}/{seed}.wav", clip)
    return tmp_path / "examples"


def test_examples_teach_their_classes_and_no_others(detect, take, examples):
    rows = detect(take, "--examples", examples)
    assert [(row["class"], round(float(row["azimuth"]), -1)) for row in rows] == [
        ("growl", 40),
        ("whistle", 160),
    ]


def test_an_empty_class_and_a_silent_clip_are_refused(detect, take, examples):
    (examples / "hum").mkdir()
    assert "hum: holds no audio" in detect(take, "--examples", examples, status=1)
    save(examples / "hum/nothing.wav", np.zeros(RATE))
    assert "nothing.wav: is silent" in detect(take, "--examples", examples, status=1)


def test_a_tagger_with_another_rate_and_length(detect, take, tmp_path):
    other = write_tagger(tmp_path / "other.tflite", rate=32_000, seconds=3, logits=True)
    assert classes(detect(take, "--tagger-rate", 32_000, tagger=other)) == ["Bark", "Speech", "unknown"]


def test_a_flat_array_reports_the_upper_half(detect, tmp_path):
    angles = np.radians(np.arange(0, 360, 60))
    positions = 0.04 * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    np.savetxt(tmp_path / "ring.csv", positions, "%.5f", ",", header="x,y,z", comments="")

    def at_the_ring(sound, place):
        leads = positions @ towards(*place) / 343
        shifts = np.exp(2j * np.pi * np.outer(np.fft.rfftfreq(len(sound), 1 / RATE), leads))
        return np.fft.irfft(np.fft.rfft(sound)[:, None] * shifts, axis=0)

    sources = [("low", 0.3, 1.5, (40, 30)), ("middle", 2.5, 3.7, (-100, -40))]
    rows = detect(
        save(tmp_path / "ring.wav", scene(sources, 4, at_the_ring)), "--array", tmp_path / "ring.csv"
    )
    assert classes(rows) == ["Bark", "Speech"]
    found = [float(rows[1][column]) for column in ("azimuth", "elevation_upper_half")]
    assert found == pytest.approx([-100, 40], abs=8)


def test_outputs_follow_their_tag_list_and_edits_are_kept(seld, tagger, take, tmp_path):
    command = "detect", take, "--tagger", tagger, "--tags", tmp_path / "t.csv", "-o", tmp_path / "found"
    out = tmp_path / "found/take.csv"
    for name in ("pet", "cur"):
        (tmp_path / "t.csv").write_text(f"class,tag\n{name},Dog\n")
        assert seld(*command).stdout == f"{out}\n"
        assert name in out.read_text()
    out.write_text(edited := out.read_text().replace("cur", "Rex"))
    seld(*command, status=1)
    assert out.read_text() == edited


def test_samples_and_every_dialect_give_the_same_events(detect, tagger, take):
    events = Detector(NamingOptions(tagger)).detect(Samples(*soundfile.read(take)))
    assert (np.diff(events.frame) >= 0).all()
    printed = [(float(row["start_s"]), float(row["end_s"]), row["class"]) for row in detect(take)]
    assert [(row["start"], row["end"], row["class"]) for row in events.rows()] == printed


def write_live(monkeypatch, tagger, blocks, dialect, on_line):
    """Runs `detect` on blocks as they come, and calls back with each line when it is written."""

    @contextmanager
    def given(value):
        yield value

    def write(data):
        for line in data.decode().splitlines():
            on_line(line)

    recording = SimpleNamespace(
        rate=RATE, recorded=FOA, fold=None, samples=None, recorded_blocks=lambda rate: blocks
    )
    file = SimpleNamespace(write=write, flush=lambda: None)
    monkeypatch.setattr(detector, "open_audio", lambda *_: given(recording))
    monkeypatch.setattr(detector, "streaming", lambda *_, live: given(file))
    Detector(NamingOptions(tagger)).write(Path("-"), Path("-"), dialect=dialect)


@pytest.mark.parametrize("dialect", ["events", "jsonl"])
def test_a_stream_gives_a_files_lines_within_two_seconds(seld, monkeypatch, tagger, tmp_path, dialect):
    sources = [("low", 0, 13, (40, 10)), ("middle", 2, 3, (-100, 0)), ("high", 3.6, 3.7, (170, 0))]
    samples = scene([*sources, ("middle", 6, 8.5, (-60, 0))], 16).astype(np.float32)
    path = save(tmp_path / "take.wav", samples, subtype="FLOAT")
    expected = seld("detect", path, "--tagger", tagger, "--dialect", dialect, "-o", "-").stdout.splitlines()
    arrived, lines = [], []

    def blocks():
        for block in np.split(samples, 160):
            arrived.append(0.1)
            yield block

    write_live(monkeypatch, tagger, blocks(), dialect, lambda line: lines.append((line, sum(arrived))))
    assert [line for line, _ in lines] == expected
    assert len(lines) > 3
    for line, now in lines[1:]:
        known = json.loads(line)["time"] + 0.1 if dialect == "jsonl" else float(line.split(",")[1])
        assert now - known < 2.001


def test_an_interrupted_stream_keeps_the_event_that_still_sounds(monkeypatch, tagger):
    def blocks():
        yield from np.split(scene([("low", 1, 4, (40, 10))], 4).astype(np.float32), 40)
        raise KeyboardInterrupt

    lines = []
    with pytest.raises(KeyboardInterrupt):
        write_live(monkeypatch, tagger, blocks(), "events", lines.append)
    assert len(lines) == 2 and "Bark" in lines[1]


@pytest.mark.parametrize("level", [0, 1])
def test_endless_sound_or_silence_needs_no_more_memory(monkeypatch, tagger, level):
    second = level * record(band_noise("low", 1), (40, 10)).astype(np.float32)
    used, lines = [], []

    def blocks():
        for _ in range(90):
            used.append(tracemalloc.get_traced_memory()[0])
            yield second.copy()

    tracemalloc.start()
    try:
        write_live(monkeypatch, tagger, blocks(), "events", lines.append)
    finally:
        tracemalloc.stop()
    assert max(used[60:]) < max(used[:30]) + 2 * second.nbytes
    assert [line.split(",")[:3] for line in lines[1:]] == [["0", "90", "Bark"]] * level


def test_no_torch_is_loaded_and_the_runtime_says_nothing(tagger, take):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "seldcli",
        "detect",
        take,
        "--tagger",
        tagger,
        "-o",
        "-",
    ]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    assert all(line.startswith("import time:") for line in lines)
    assert not {"torch", "scipy", "pooch"} & {line.split("|")[-1].strip() for line in lines}


def test_yamnet_hears_speech_and_no_farm_in_real_scenes(detect, shared):
    tagger, take = shared / "data/tagger/yamnet.tflite", shared / "data/recordings/starss22_room4.flac"
    assert set(classes(detect(take, tagger=tagger))) == {"Speech"}
    assert detect(take, "--tags", shared / "data/tagger/esc10.csv", tagger=tagger) == []
