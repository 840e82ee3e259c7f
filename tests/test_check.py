"""`seld check`."""

import numpy as np
import pytest
from plane_waves import PLACES, array_scene, save, save_labels, scene

from seldcli.io.modelfile import write_model
from seldcli.model import Model, NetworkSpec
from seldcli.presets import feature_spec
from seldcli.products import PRODUCTS

MANY = [(azimuth, 35 * (-1) ** n) for n, azimuth in enumerate(range(-170, 180, 25))]


@pytest.fixture
def check(seld, tmp_path):
    def run(*arguments, status=0):
        audio, labels = tmp_path / "audio", tmp_path / "labels"
        return seld("check", audio, "--labels", labels, "-j", 1, *arguments, status=status).stdout

    return run


@pytest.fixture
def add(tmp_path):
    def write(name="a", format="foa", places=PLACES, labelled=None):
        save_labels(tmp_path / f"labels/{name}.csv", places if labelled is None else labelled)
        return save(tmp_path / f"audio/{name}.wav", scene(format, places))

    return write


@pytest.mark.parametrize("format", ["foa", "n3d", "fuma", "aformat", "mic", "stereo"])
def test_right_labels_pass_and_mirrored_ones_fail_in_every_format(check, add, format):
    add(format=format)
    report = check("--format", format)
    assert report.startswith(f"1 recording, 1.8 s, read as {format} at 24000 Hz")
    assert report.endswith("0 problems, 0 warnings\n")
    add(format=format, labelled=[(-azimuth, elevation) for azimuth, elevation in PLACES])
    assert "a.csv: labels are mirrored left to right against" in check("--format", format, status=1)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda az, el: (az + 90, el), "turned by +90° against"),
        (lambda az, el: (az - 35, el), "turned by -35° against"),
        (lambda az, el: (az, -el), "mirrored top to bottom against"),
        (lambda az, el: (90 - az, el), "mirrored left to right and turned by +90° against"),
        (lambda az, el: (az * az % 360, 0), "no turn or mirror explains"),
    ],
)
def test_the_fault_in_the_directions_is_named(check, add, change, words):
    add(places=MANY, labelled=[change(*place) for place in MANY])
    assert words in check(status=1)


def test_clips_that_prove_nothing_alone_do_together(check, add):
    for number, (azimuth, elevation) in enumerate(MANY):
        add(str(number), places=[(azimuth, elevation)], labelled=[(azimuth + 40, elevation)])
    report = check(status=1)
    assert report.startswith("all recordings: labels are turned by +40°")
    assert "1 problem," in report


def test_labels_missing_stray_broken_or_past_the_end(check, add, tmp_path):
    add("late", labelled=[*PLACES, (0, 0)])
    add("stray").unlink()
    add("other split/fine").unlink()
    add("bare"), add("broken")
    (tmp_path / "labels/bare.csv").unlink()
    (tmp_path / "labels/broken.csv").write_text("0,0,0,20,10\n1,0,0,20,100\n")
    report = check(status=1)
    assert "late.csv: labels run to 2.1 s, past the end of the audio at 1.8 s" in report
    assert "stray.csv: has no audio" in report
    assert "bare.wav: no labels" in report
    assert "broken.csv:2: elevation" in report
    assert "4 problems" in report


def test_faults_in_the_audio(check, add):
    save(add("dead"), scene() * [1, 1, 1, 0])
    save(add("nan"), scene() * [1, np.nan, 1, 1], subtype="FLOAT")
    add("array", "mic")
    cut = add("cut")
    cut.write_bytes(cut.read_bytes()[:9000])
    report = check(status=1)
    assert "dead.wav: channel 4 (X) is dead" in report
    assert "nan.wav: channel 2 (Y) holds NaN" in report
    assert "array.wav: its channels look like mic" in report
    assert "cut.wav: is truncated" in report
    assert "4 problems" in report


def test_a_level_recorder_and_a_given_format_only_warn(check, add):
    add(places=[(20, 0), (140, 0)])
    assert "a.wav: warning: channel 3 (Z)" in check()
    add(format="n3d")
    assert "a.wav: warning: its channels look like n3d" in check("--format", "foa")


def test_class_balance(check, add, tmp_path):
    add("a", places=PLACES[:2]), add("b", places=PLACES[:1])
    (tmp_path / "classes.txt").write_text("dog\ncat\nowl\n")
    report = check("--classes", tmp_path / "classes.txt")
    assert "warning: classes without labels: owl" in report
    assert ["dog", "2", "0.6", "66.7%"] in map(str.split, report.splitlines())


def test_fit_to_a_model(check, add, tmp_path):
    def model(classes, *arrays):
        spec = NetworkSpec("seldnet", "accdoa", feature_spec("wang", *arrays), classes)
        write_model(tmp_path / "m", Model(tuple("abcdefgh"[:classes]), (0.5,) * classes, {}, {"joint": spec}))
        return "--model", tmp_path / "m"

    add()
    assert "0 problems" in check(*model(6, "foa"))
    assert "does not fit the model's classes: class 5" in check(*model(3, "foa"), status=1)
    assert "look like foa, not mic; mic audio is needed" in check(*model(6, "mic"), status=1)
    assert "give --mic" in check(*model(6, "foa", "mic"), status=1)
    twin = save(tmp_path / "twin.wav", scene("mic"))
    assert "0 problems" in check(*model(6, "foa", "mic"), "--mic", twin)


def test_a_stream_and_an_empty_folder(seld, add, tmp_path):
    assert "1 recording, 1.8 s" in seld("check", "-", input=add().read_bytes()).stdout
    (tmp_path / "empty").mkdir()
    assert "holds no audio" in seld("check", tmp_path / "empty", status=1).stderr


def test_a_real_scene_agrees_with_its_official_labels(seld, shared):
    real = shared / "data/recordings/starss22_room4.flac"
    assert "0 problems" in seld("check", real, "--labels", real.with_suffix(".csv")).stdout


def test_clipping_is_a_warning_and_the_summary_follows(seld, tmp_path):
    samples = scene()
    samples[100:110, 0] = 1
    report = seld("check", save(tmp_path / "a.wav", samples)).stdout
    assert "warning: channel 1 (W) is clipped in 9 samples" in report
    assert report.endswith("0 problems, 1 warning\n")


def test_one_track_with_many_directions(check, add, tmp_path):
    add()
    rows = (f"{frame},0,0,{azimuth},0\n" for frame in range(9) for azimuth in range(0, 100, 10))
    (tmp_path / "labels/a.csv").write_text("".join(rows))
    assert "track 0 of class 0 has 10 directions at 0 s" in check(status=1)


def test_a_class_list_beside_the_labels_is_used(check, add, tmp_path):
    add(places=PLACES[:2])
    (tmp_path / "classes.txt").write_text("dog\ncat\n")
    assert ["cat", "1", "0.3", "50.0%"] in map(str.split, check().splitlines())
    (tmp_path / "classes.txt").write_text("dog\n")
    assert "does not fit the given classes: class 1 is outside" in check(status=1)


@pytest.mark.parametrize("name", ["respeaker-usb", "respeaker-4-linear", "uma-8"])
def test_labels_are_folded_as_the_array_hears_and_unequal_gains_are_no_fault(check, tmp_path, name):
    array = PRODUCTS[name]
    save(tmp_path / "audio/a.wav", array_scene(array.points, MANY) * np.linspace(1, 0.3, array.channels))
    save_labels(tmp_path / "labels/a.csv", MANY)  # half of them lie below the array
    report = check("--array", name)
    assert f"read as {name} at" in report
    assert report.endswith("0 problems, 0 warnings\n")
    save_labels(tmp_path / "labels/a.csv", [(-azimuth, elevation) for azimuth, elevation in MANY])
    assert "mirrored left to right against" in check("--array", name, status=1)


@pytest.mark.parametrize(
    ("given", "positions", "cause"),
    [
        ("uma-8", PRODUCTS["uma-8"].points[[0, 1, 4, 3, 2, 5, 6]], "if channels 3 and 5 were swapped"),
        ("uma-16", PRODUCTS["uma-16"].points[[7, *range(1, 7), 0, *range(8, 16)]], "1 and 8 were swapped"),
        ("respeaker-6", 2 * PRODUCTS["respeaker-6"].points, "if the array were at least 1.8 times as large"),
        ("respeaker-7", PRODUCTS["uma-8"].points[[0, 1, 3, 5, 2, 4, 6]], "check their order"),
        ("dcase", PRODUCTS["respeaker-4-linear"].points, "if --array were respeaker-4-linear"),
    ],
)
def test_audio_that_does_not_fit_the_positions(check, tmp_path, given, positions, cause):
    save(tmp_path / "audio/a.wav", array_scene(positions))
    save_labels(tmp_path / "labels/a.csv")
    report = check("--array", given, status=1)
    assert "the audio does not fit the positions" in report
    assert cause in report
    assert "1 problem," in report  # the labels are not blamed


def test_real_arrays_fit_their_positions(seld, shared):
    report = seld("check", shared / "data/respeaker", "--array", "respeaker", "-j", 1).stdout
    assert report.endswith("0 problems, 0 warnings\n")
