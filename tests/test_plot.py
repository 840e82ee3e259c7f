import subprocess
import sys
import tracemalloc
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import soundfile

from seldcli.geometry import Fold
from seldcli.io.labels import read_events, write_events, write_recordings
from seldcli.io.modelfile import write_model
from seldcli.model import Model, NetworkSpec
from seldcli.plot.figure import make_figure
from seldcli.plot.spectrogram import Spectrogram
from seldcli.presets import feature_spec
from seldcli.spec.audio import AudioOptions

RATE = 24_000


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A tone of 2 kHz from 1 to 2 s of 3, its labels, and a prediction that is late and 10 degrees off."""
    monkeypatch.chdir(tmp_path)
    time = np.arange(3 * RATE) / RATE
    tone = 0.3 * np.sin(2 * np.pi * 2000 * time) * (time // 1 == 1)
    noise = np.random.default_rng(0).normal(0, 1e-3, (len(time), 4))
    soundfile.write("take.wav", np.outer(tone, [1, 0.8, 0, 0.6]) + noise, RATE)
    for name, frames, azimuth in [("ref", range(10, 20), 50), ("pred", range(12, 20), 60)]:
        (tmp_path / name).mkdir()
        (tmp_path / name / "take.csv").write_text("".join(f"{frame},1,0,{azimuth},-20\n" for frame in frames))
    return tmp_path


def model(*stages, **scores):
    curve = [{"step": step, "seconds": 2.0 * step, "loss": 1 / step, **scores} for step in (1, 2, 4)]
    networks = {"joint": NetworkSpec("seldnet", "accdoa", feature_spec("dcase", "foa"), 1)}
    return Model(("a",), (0.5,), {}, networks, training=[{"stage": name, "curve": curve} for name in stages])


def panels(figure):
    return {axes.get_ylabel() or "classes": axes for axes in figure.axes}


def test_panels_show_what_the_files_hold(files):
    shown = panels(make_figure([files / "take.wav", files / "ref/take.csv", files / "pred/take.csv"], "ab"))
    assert list(shown) == ["Frequency (kHz)", "classes", "Azimuth (°)", "Elevation (°)"]
    assert shown["classes"].get_xlim() == (0, 3)

    spectrogram = shown["Frequency (kHz)"]
    level = spectrogram.images[0].get_array()
    band = level[:, 150].argmax()
    assert band + 1 == pytest.approx(spectrogram.get_yticks()[2], abs=1)
    assert np.flatnonzero(level[band] > level.max() - 6)[[0, -1]] == pytest.approx([100, 200], abs=1)

    assert [text.get_text() for text in shown["classes"].get_yticklabels()] == ["b"]
    bars = [each.get_paths()[0].get_extents().intervalx for each in shown["classes"].collections]
    assert np.allclose(bars, [[1, 2], [1.2, 2]])
    reference, prediction = shown["Azimuth (°)"].lines
    assert np.allclose(reference.get_xydata(), [[1.05 + frame / 10, 50] for frame in range(10)])
    assert np.allclose(prediction.get_ydata(), [60] * 8)
    assert np.allclose(shown["Elevation (°)"].lines[1].get_ydata(), -20)


def test_a_span_is_cut_from_audio_and_labels(files):
    shown = panels(make_figure([files / "take.wav", files / "ref/take.csv"], start=1.5, end=2.5))
    image = shown["Frequency (kHz)"].images[0]
    assert image.get_extent()[:2] == [1.5, 2.5] and len(shown["Azimuth (°)"].lines[0].get_xdata()) == 5
    assert image.get_array()[:, 10:45].max() > image.get_array()[:, 55:].max() + 30


def test_stereo_labels_fold_the_others_and_show_distance(files):
    (files / "back.csv").write_text("3,0,0,150,40\n")
    (files / "stereo.csv").write_text("frame,class,source,azimuth,distance,onscreen\n3,0,0,30,250,0\n")
    shown = panels(make_figure([files / "back.csv", files / "stereo.csv"]))
    assert list(shown) == ["classes", "Azimuth (°)", "Distance (m)"]
    assert np.allclose([line.get_ydata() for line in shown["Azimuth (°)"].lines], 30)
    assert shown["Distance (m)"].lines[0].get_ydata() == [2.5]


@pytest.mark.parametrize(
    ("fold", "panel", "angle", "words"),
    [
        (Fold("plane", (0.0, 0.0, 1.0)), "Elevation (°)", 20, "the upper half"),
        (Fold("line", (0.0, 1.0, 0.0)), "Angle from the axis (°)", 44, "which points to the left"),
    ],
)
def test_references_are_folded_like_the_prediction(files, fold, panel, angle, words):
    write_events(files / "folded.csv", read_events(files / "ref/take.csv").folded(fold))
    figure = make_figure(["ref/take.csv", "folded.csv"])
    assert np.allclose([line.get_ydata() for line in panels(figure)[panel].lines], angle, atol=0.6)
    assert words in figure.axes[1].get_title("left")


def test_folds_that_do_not_compare_are_refused(seld, files):
    for name, axis in (("x.csv", (1.0, 0.0, 0.0)), ("y.csv", (0.0, 1.0, 0.0))):
        write_events(files / name, read_events(files / "ref/take.csv").folded(Fold("line", axis)))
    assert "do not compare" in seld("plot", "x.csv", "y.csv", "-o", "a.png", status=1).stderr


def test_a_class_list_beside_the_labels_names_them(seld, files):
    for name in ("dog", "cat"):
        (files / "classes.txt").write_text(f"unused\n{name}\n")
        seld("plot", "ref/take.csv", "pred/take.csv", "-o", "a.svg")
        assert name in ElementTree.parse("a.svg").getroot().itertext()


def test_tags_stand_beside_a_reference_with_other_classes(files):
    (files / "ref/classes.txt").write_text("cat\ndog\n")
    (files / "tags.csv").write_text("start_s,end_s,class,azimuth,elevation\n0,1.5,Bark,0,0\n")
    rows = panels(make_figure(["ref/take.csv", "tags.csv"]))["classes"].get_yticklabels()
    assert [text.get_text() for text in rows] == ["Bark", "dog"]


def test_tags_with_confidence_stay_text(seld, files):
    tag = "=$\\alpha$ <Inside, small room>"
    events = replace(read_events(files / "ref/take.csv"), names=("unused", tag), confidence=np.full(10, 0.75))
    write_events(files / "tags.jsonl", events, "jsonl")
    assert np.allclose(panels(make_figure(["tags.jsonl"]))["Confidence"].lines[0].get_ydata(), 0.75)
    seld("plot", "tags.jsonl", "-o", "a.svg")
    assert tag in ElementTree.parse("a.svg").getroot().itertext()


def test_one_recording_is_drawn_from_a_table(seld, files):
    takes = [("day/take.wav", "ref"), ("day/other.wav", "pred")]
    write_recordings(
        files / "all.csv", [(name, read_events(f"{kind}/take.csv"), None) for name, kind in takes]
    )

    def azimuth(*paths, **settings):
        return panels(make_figure(paths, **settings))["Azimuth (°)"].lines[0].get_ydata()

    assert np.allclose(azimuth("take.wav", "all.csv"), 50) and np.allclose(
        azimuth("all.csv", recording="other"), 60
    )
    assert "lists 2 recordings; choose one" in seld("plot", "all.csv", "-o", "a.png", status=1).stderr


def test_an_array_is_drawn_to_scale_with_its_numbers(seld, files):
    (files / "mine.csv").write_text("x,y,z\n0.1,0,0\n0,0.05,0\n0,0,0.02\n0,0,0\n")
    above, behind, right = make_figure(["mine.csv"]).axes
    assert {text.get_text(): tuple(text.xy) for text in above.texts} == {
        "1": (0, 10),
        "2": (5, 0),
        "3\n4": (0, 0),
    }
    assert above.xaxis_inverted() and above.get_aspect() == 1  # left is on the left
    assert {text.get_text() for text in behind.texts} == {"4\n1", "2", "3"}
    assert right.get_xlabel() == "x, to the front (cm)"
    for arguments in (["eigenmike"], ["--array", "uma-8"], ["take.wav", "--array", "mine.csv"]):
        seld("plot", *arguments, "-o", "a.svg")
        assert ("From above" in (files / "a.svg").read_text()) == ("take.wav" not in arguments)


def test_only_our_own_picture_is_replaced(seld, files):
    (files / "a.svg").write_text("my drawing")
    assert "--force" in seld("plot", "ref/take.csv", "-o", "a.svg", status=1).stderr
    assert (files / "a.svg").read_text() == "my drawing"
    seld("plot", "ref/take.csv", "-o", "a.svg", "--force")
    first = (files / "a.svg").read_text()
    seld("plot", "pred/take.csv", "-o", "a.svg")
    assert "my drawing" != first != (files / "a.svg").read_text()


def test_curves_of_stages_and_members(files):
    members = [model("joint"), model("sed", "doa", seld=0.4)]
    write_model(files / "both.safetensors", Model(("a",), (0.5,), {}, members=members, method="equal"))
    shown = panels(make_figure([files / "both.safetensors"]))
    assert list(shown) == ["Training loss", "Validation SELD score"]
    assert shown["Training loss"].lines[2].get_xydata().tolist() == [[2, 1], [4, 0.5], [8, 0.25]]
    assert [len(line.get_ydata()) for line in shown["Validation SELD score"].lines] == [0, 3, 3]


@pytest.mark.parametrize(("name", "magic"), [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_any_mix_gives_one_image(seld, files, name, magic):
    write_model(files / "m.safetensors", model("joint"))
    (files / "empty.csv").touch()
    assert seld("plot", "m.safetensors", "empty.csv", "take.wav", "-o", name).stdout == f"{name}\n"
    assert (files / name).read_bytes().startswith(magic)


def test_names_stay_text(seld, files):
    (files / "classes.txt").write_text("unused\n$\\frac{ <b> & $\n")
    (files / "ref/take.csv").rename("_$x^2$\x07.csv")
    seld("plot", "_$x^2$\x07.csv", "--classes", "classes.txt", "-o", "a.svg")
    assert {"_$x^2$?.csv", "$\\frac{ <b> & $"} <= set(ElementTree.parse("a.svg").getroot().itertext())


def test_long_files_take_no_more_memory_or_marks(files):
    def peak(seconds):
        soundfile.write("long.wav", np.tile(soundfile.read("take.wav")[0][:, :2], (seconds // 3, 1)), RATE)
        tracemalloc.start()
        spectrogram = Spectrogram.read(files / "long.wav", AudioOptions(), 0, np.inf)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert spectrogram.end == seconds
        assert (spectrogram.power.max(axis=1) > spectrogram.power.max() / 2).mean() == pytest.approx(
            1 / 3, 0.05
        )
        return size

    assert peak(150) < 1.2 * peak(51)
    (files / "long.csv").write_text("".join(f"{frame},0,0,5,0\n" for frame in range(0, 200_000, 2)))
    shown = panels(make_figure([files / "long.csv"]))
    assert len(shown["Azimuth (°)"].lines[0].get_xdata()) < 1300
    assert len(shown["classes"].collections[0].get_paths()) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.wav"], "absent.wav: No such file"),
        (["names.txt"], "names.txt"),
        (["junk.bin"], "junk.bin: is not a seld model"),
        (["untrained.safetensors"], "untrained.safetensors: holds no learning curve"),
        (["ref/take.csv", "--classes", "names.txt"], "take.csv: class 1 is outside"),
        (["named.csv", "ref/take.csv"], "take.csv: has class indices"),
        (["take.wav", "--start", 9], "take.wav: ends before 9 s"),
    ],
)
def test_bad_input_gets_one_line_and_no_image(seld, files, arguments, message):
    (files / "names.txt").write_text("dog\n")
    (files / "junk.bin").write_text("junk")
    (files / "named.csv").write_text("start_s,end_s,class,azimuth,elevation\n0,1,dog,0,0\n")
    write_model(files / "untrained.safetensors", model())
    (line,) = seld("plot", *arguments, "-o", "a.png", status=1).stderr.splitlines()
    assert message in line and not (files / "a.png").exists()


@pytest.mark.parametrize("arguments", [["-o", "a.jpg"], ["-o", "a.png", "--start", 2, "--end", 1]])
def test_bad_usage(seld, files, arguments):
    seld("plot", "take.wav", *arguments, status=2)


def test_a_pipe_needs_neither_pyplot_nor_torch(files):
    command = [sys.executable, "-X", "importtime", "-m", "seldcli", "plot", "-", "-o", "-"]
    result = subprocess.run(command, input=(files / "take.wav").read_bytes(), capture_output=True, check=True)
    assert result.stdout.startswith(b"\x89PNG")
    assert b"pyplot" not in result.stderr and b"torch" not in result.stderr
