"""`seld score` and `seld convert`, on cases small enough to work out on paper."""

import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from seldcli.classes import DATASETS

HEADER_2019 = "sound_event_recording,start_time,end_time,ele,azi,dist "
HEADER_2025 = "frame,class,source,azimuth,distance,onscreen "


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def put(tmp_path):
    """Writes a file whose rows are separated by spaces."""

    def write(name, rows):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("".join(f"{row}\n" for row in rows.split()))

    return write


@pytest.fixture
def score(seld, put):
    """The report for one pair of files, with the warnings; or the error message."""

    def run(reference, prediction, *options, status=0):
        put("ref/a.csv", reference)
        put("pred/a.csv", prediction)
        result = seld("score", "ref", "pred", "--json", *options, status=status)
        return result.stderr if status else {**json.loads(result.stdout), "warnings": result.stderr}

    return run


def has(block, **figures):
    assert {name: block[name] for name in figures} == pytest.approx(figures, abs=1e-6)


def test_2019_rounds_down_and_divides_by_all_predictions(score):
    report = score(
        HEADER_2019 + "knock,0,0.02,0,30,1", "0,0,39,0 1,0,29,0 1,1,90,0 49,2,0,0", "--edition", 2019
    )
    assert report["metric"] == "DCASE 2019 metrics, official"
    has(report["micro"], er=1, f=2 / 3, doa_error=10 / 4, frame_recall=2998 / 3000)


@pytest.mark.parametrize(
    ("year", "figures"),
    [
        (2020, {"er": 1, "f": 0, "le": 40, "lr": 1}),
        (2021, {"er": 1 / 2, "f": 2 / 3, "le": 20, "lr": 1}),
        (2022, {"er": 1 / 2, "f": 1 / 2, "le": 20, "lr": 1}),
    ],
)
def test_two_sources_15_and_25_degrees_off(score, year, figures):
    report = score("1,0,0,0,0 1,0,1,100,0", "1,0,0,125,0 1,0,0,15,0", "--edition", year)
    has(report["micro"], **figures)
    assert ("macro" in report) == (year == 2022)


def test_2024_needs_angle_and_distance(score):
    reference = " ".join(f"{frame},0,0,0,0,200" for frame in range(4))
    report = score(reference, "0,0,0,10,0,3 1,0,0,20,0,2 2,0,0,6,0,4.5", "--edition", 2024)
    has(report["micro"], f=1 / 3, doa_error=12, distance_error=3.5 / 3, rel_distance_error=1.75 / 3, lr=1)
    has(report["corrected"]["micro"], lr=3 / 4)


def test_2025_folds_and_checks_the_screen(score):
    reference = HEADER_2025 + "0,0,0,30,200,1 1,0,0,30,200,1 2,0,0,30,200,1"
    report = score(reference, HEADER_2025 + "0,0,0,130,100,1 1,0,0,30,200,0", "--edition", 2025)
    assert report["metric"] == "DCASE 2025 metrics, official"
    has(report["micro"], f=1, doa_error=10, distance_error=50, onscreen_accuracy=0.5, f_onscreen=0.5)
    has(report["macro"], f=1 / 13)
    has(report["corrected"]["macro"], f=0.8)


@pytest.mark.parametrize(
    ("reference", "prediction", "figure", "official", "corrected", "cause"),
    [
        ("1,0,0,0,0", "1,0,0,0,0 50,0,0,0,0", "er", 0, 1, "1 row past"),
        ("1,0,0,0,0 11,0,0,0,0", "5,0,0,0,0 5,0,1,50,0 11,0,0,0,0", "lr", 1 / 3, 1 / 2, "no common frame"),
        (
            "1,0,0,0,0 1,0,1,90,0 2,0,1,90,0 2,0,0,0,0",
            "1,0,0,0,0 2,0,0,0,0",
            "lr",
            2 / 3,
            1 / 2,
            "file order",
        ),
    ],
)
def test_a_fault_is_shown_with_its_cause(
    score, seld, reference, prediction, figure, official, corrected, cause
):
    report = score(reference, prediction, "--edition", 2023)
    has(report["micro"], **{figure: official})
    has(report["corrected"]["micro"], **{figure: corrected})
    assert score(reference, prediction)["micro"] == report["corrected"]["micro"]
    assert cause in seld("score", "ref", "pred", "--edition", 2023).stdout


@pytest.mark.parametrize("rows", ["10,40,0,33,71,150 10,40,0,-180,-90,90 863999,7,0,180,0,200", ""])
def test_a_perfect_prediction_scores_perfectly(score, rows):
    report = score(rows, rows)
    assert report["metric"] == "DCASE 2023 metrics, corrected"
    for kind in ("micro", "macro"):
        assert [report[kind][name] for name in ("er", "f", "le", "lr", "seld")] == [0, 1, 0, 1, 0]
    assert report["micro"]["rel_distance_error"] == (0 if rows else None)


@pytest.mark.parametrize("edition", [(), ("--edition", 2020), ("--edition", 2023)])
def test_equal_opposite_and_polar_directions(score, edition):
    prediction = "1,0,0,-180,0 1,1,0,77,90 1,2,0,-150,-20 1,3,0,0,-90"
    report = score("1,0,0,180,0 1,1,0,0,90 1,2,0,30,20 1,3,0,0,90", prediction, *edition)
    assert report["micro"]["le"] == pytest.approx(90, abs=1e-5)


def test_layout_track_ids_and_order_do_not_matter(score):
    reference = "1,0,0,80,0 1,0,1,0,30 2,0,0,80,0 2,1,0,-90,0"
    polar = score(reference, "1,0,0,90,0 1,0,1,0,45 2,0,0,90,0")
    assert polar["micro"] == score(reference, "2,0,9,0,0.5,0 1,0,3,0.7,0,0.7 1,0,3,0,1,0")["micro"]
    has(polar["micro"], le=12.5, lr=2 / 3)


@pytest.mark.parametrize(
    ("reference", "prediction"),
    [
        (HEADER_2019 + "drawer,0.1,0.27,-10,30,2", "1,1,0,30,-10 2,1,0,30,-10"),
        (HEADER_2019 + "drawer,0.1,0.17,0,-180,2", "1,1,0,-1,0,0"),
        ("1,1,0,30,-10,200", "frame,class,track,azimuth,elevation,distance_m 1,1,0,30,-10,2"),
        (HEADER_2025 + "1,1,0,30,200,1", "frame,class,track,azimuth,distance_m 1,1,0,30,2"),
        (HEADER_2025 + "1,20,0,30,200,1", "1,20,0,150,-10"),
        ("1,1,0,150,-10", "frame,class,track,azimuth 1,1,0,30"),
    ],
)
def test_our_predictions_suit_any_references(score, reference, prediction):
    report = score(reference, prediction)
    block = report[report["official_average"]]
    assert (block["f"], block.get("le", 0), block.get("doa_error", 0)) == (1, 0, 0)
    assert (block.get("rel_distance_error", 0), block.get("frame_recall", 1)) == (0, 1)


def test_distances_in_the_other_unit_are_converted_or_refused(score):
    reference, edition = "0,0,0,30,0,200 1,0,0,30,0,200", ("--edition", 2024)
    report = score(reference, "0,0,0,30,0,300", *edition)
    has(report["micro"], distance_error=1)
    assert "read as centimetres" in report["warnings"]
    assert "may be centimetres" in score(reference, "0,0,0,30,0,80.5", *edition, status=1)
    assert "--pred-dialect" in score(reference, "0,0,0,30,0,20", status=1)
    has(score(reference, "0,0,0,30,0,20", "--pred-dialect", "polar-cm")["micro"], rel_distance_error=0.9)
    assert "distance_m" in score(HEADER_2025 + "0,0,0,0,200,1", HEADER_2025 + "0,0,0,0,2,1", status=1)
    assert "no distances" in score(reference, "0,0,0,0.8,0.6,0.1", *edition, status=1)
    assert "a.csv:2: a true distance" in score("0,0,0,9,0,200 1,0,0,9,0,0", "0,0,0,9,0,2", status=1)


def test_one_system_has_one_unit(score, put):
    put("ref/b.csv", "0,0,0,30,0,200")
    put("pred/b.csv", "0,0,0,30,0,200")
    assert "pred/b.csv: seems to differ from pred/a.csv" in score("0,0,0,30,0,200", "0,0,0,30,0,2", status=1)


def test_look_alike_names_are_one_class_unless_the_list_has_both(score, put):
    reference = "start,end,class,az,el 0,1,caf\xe9,0,0 2,3,cafe\u0301,0,0"
    assert score(reference, reference)["classes"] == ["caf\xe9"]
    capital = reference.replace("caf", "Caf")
    assert score(reference, capital)["micro"]["f"] == pytest.approx(1)
    put("both.txt", "caf\xe9 Caf\xe9")
    assert score(reference, capital, "--classes", "both.txt")["micro"]["f"] == 0


def test_swapped_arguments_are_pointed_out(score):
    assert "REF comes first" in score("0,0,0,0.6,0.8,0", "0,0,0,30,0")["warnings"]
    assert not score("0,0,0,30,0", "0,0,0,0.6,0.8,0")["warnings"]


def test_what_official_scorers_misread_is_refused(score):
    assert "20 ms" in score("1,0,0,0,0", "1,0,30,0", "--edition", 2022, status=1)
    assert "20 ms" in score(HEADER_2019 + "knock,1,59,0,0,1", "2900,0,0,30,0", "--edition", 2019, status=1)
    assert "is empty" in score("", "1,0,0,0,0", "--edition", 2023, status=1)
    assert "pred/a.csv: frame 1 has more than 100" in score("1,0,0,0,0", "1,0,0,9,0 " * 101, status=1)


def test_odd_rows_are_counted_under_an_edition_and_errors_without(score):
    prediction = "1,0,0,0,0,0 1,13,0,1,0,0 1,-1,0,1,0,0"
    report = score("1,0,0,0,0", prediction, "--edition", 2022)
    has(report["micro"], f=1)
    assert "2 rows with a class outside" in report["warnings"]
    assert "1 row with a zero vector" in report["warnings"]
    assert "pred/a.csv:3: class" in score("1,0,0,0,0", prediction, status=1)
    assert "pred/a.csv:1: the class" in score("1,0,0,0,0", "1,13,0,0,0", "--classes", "starss", status=1)
    has(score(HEADER_2019 + "laughter,0,0,0,0,1", "0,-1,0,0", "--edition", 2019)["micro"], f=1)


def test_indices_against_own_names_need_classes(score, put):
    reference = "start,end,class,azimuth,elevation 0.1,0.2,ant,30,0"
    assert "--classes" in score(reference, "1,1,0,30,0", status=1)
    put("classes.txt", "bee ant")
    report = score(reference, "1,1,0,30,0", "--classes", "classes.txt")
    assert (report["classes"], report["macro"]["per_class"]["f"]) == (["bee", "ant"], [None, 1])
    has(score(reference, reference)["micro"], f=1)


def test_the_threshold_is_inclusive_and_named(score):
    has(score("1,0,0,13,0", "1,0,0,33,0")["micro"], f=1)
    report = score("1,0,0,13,0", "1,0,0,33,0", "--threshold", 10)
    has(report["micro"], f=0)
    assert "threshold 10" in report["metric"]


@pytest.fixture
def three_files(put):
    for name, first, second in (("room1_a", 10, 9), ("room1_b", 30, 27), ("room10_c", 20, 18)):
        put(f"ref/test/{name}.csv", "1,0,0,0,0")
        put(f"one/{name}.csv", f"1,0,0,{first},0")
        put(f"two/x/{name}.csv", f"1,0,0,{second},0")
    put("ref/README.txt", "no labels")
    put("ref/test/._room1_a.csv", "litter")


def test_intervals_groups_and_files(seld, three_files):
    options = ("--jackknife", "--per-file", "--per-class", "--group", "room")
    one, two = json.loads(seld("score", "ref", "one", "two", "--json", *options).stdout)["systems"]
    reach = 4.302653 / 3**0.5  # for a mean, the jackknife gives Student's interval
    assert one["micro"]["jackknife"]["le"] == pytest.approx([20 - 10 * reach, 20 + 10 * reach])
    assert two["difference"]["micro"]["jackknife"]["le"] == pytest.approx([-2 - reach, -2 + reach], abs=1e-6)
    assert {name: group["micro"]["f"] for name, group in one["groups"].items()} == {"room1": 0.5, "room10": 1}
    assert [each["le"] for each in one["per_file"]] == pytest.approx([30, 20, 10])
    text = seld("score", "ref", "one", "two", *options).stdout
    for part in ("corrected: 3 files", "[-4.5, +0.5]", "room10 (1)", "test/room1_b.csv"):
        assert part in text
    assert "no file name matches" in seld("score", "ref", "one", "--group", "fold", status=1).stderr


def test_missing_and_stray_predictions(seld, three_files, put, tmp_path):
    (tmp_path / "one/room1_b.csv").unlink()
    assert "no prediction for ref/test/room1_b.csv" in seld("score", "ref", "one", status=1).stderr
    for policy, files, recall in (("skip", 2, 1), ("empty", 3, 2 / 3)):
        report = json.loads(seld("score", "ref", "one", "--json", "--missing", policy).stdout)
        assert (report["files"], report["micro"]["lr"]) == (files, recall)
        assert report["missing"] == ["test/room1_b.csv"]
    put("two/y/room1_a.csv", "")
    assert "two/x/room1_a.csv or two/y/room1_a.csv" in seld("score", "ref", "two", status=1).stderr
    put("one/other.csv", "")
    assert "one/other.csv: no reference" in seld("score", "ref", "one", status=1).stderr


def test_a_prediction_from_a_pipe(seld, three_files):
    assert "12.0" in seld("score", "ref/test/room1_a.csv", "-", input="1;0;0;12;0\r\n").stdout


@pytest.mark.parametrize(
    ("to", "text"),
    [
        ("2019", "".join(f"{frame},1,90,0\n" for frame in range(15, 20))),
        ("2021", "3,1,2,0,1,0\n"),
        ("2024", "3,1,2,0,1,0,2.5\n"),
        ("2025", "frame,class,source,azimuth,distance,onscreen\n3,1,2,90,250,0\n"),
        ("2019-ref", "sound_event_recording,start_time,end_time,ele,azi,dist\ndrawer,0.3,0.38,0,90,2.5\n"),
        ("audacity", "0.300000\t0.400000\t1 az=90 el=0 m=2.5\n"),
    ],
)
def test_convert_writes_what_each_reader_expects(seld, to, text):
    assert seld("convert", "-", "--to", to, "-o", "-", input="3,1,2,90,0,250").stdout == text


def test_convert_gives_all_files_one_class_list_and_survives_a_bad_one(seld, put, tmp_path):
    header = "start,end,class,azimuth,elevation "
    put("in/é 1.csv", header + "0,0.1,dog,10.125,0")
    put("in/x/b.csv", header + "0,0.1,cat,10,0")
    put("in/c.csv", header + "0,0.1,cat,left,0")
    result = seld("convert", "in", "--to", "polar", "-o", "out", "-j", 1, status=1)
    assert result.stdout == "out/é 1.csv\nout/x/b.csv\n"
    assert "in/c.csv:2: azimuth" in result.stderr
    assert (tmp_path / "out/é 1.csv").read_text() == "0,1,0,10.125,0\n"
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["x", "é 1.csv"]
    assert "would be replaced" in seld("convert", "in/c.csv", "--to", "polar", "-o", "in", status=1).stderr
    named = seld("convert", "out/x/b.csv", "--to", "events", "--classes", 2020, "-o", "-").stdout
    assert DATASETS["2020"][0] in named


def test_convert_to_stereo_folds_the_labels(seld, put, tmp_path):
    wave = 0.1 * np.random.default_rng(0).normal(size=(12000, 1))
    for name in "ab":
        soundfile.write(f"{name}.wav", wave * [1, 0.5, 0, -(0.75**0.5)], 24000, "FLOAT")
    put("labels/a.csv", "3,1,2,150,0,250")
    put("labels/b.csv", "3,1,2,150,100,250")
    result = seld(
        "convert", "a.wav", "b.wav", "--labels", "labels", "--to", "stereo", "-o", "out", "-j", 1, status=1
    )
    assert result.stdout == "out/stereo/a.wav\n"
    np.testing.assert_allclose(soundfile.read("out/stereo/a.wav")[0], wave * [1.5, 0.5], atol=1e-6)
    assert (tmp_path / "out/metadata/a.csv").read_text().split() == [HEADER_2025.strip(), "3,1,2,30,250,0"]
    assert not list((tmp_path / "out").rglob("b.*"))


def test_nothing_heavy_is_imported(three_files):
    script = """
import sys
from seldcli.cli.main import seld
for line in ("score ref one", "convert one --to 2022 -o out -j 1"):
    assert not seld(line.split(), standalone_mode=False)
assert not {"torch", "librosa", "numba", "scipy", "soundfile"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_free_angles_go_to_the_nearest_cell_of_2019_references(seld, tmp_path):
    header = "sound_event_recording,start_time,end_time,ele,azi,dist\n"
    (tmp_path / "ref.csv").write_text(header + "knock,0,0.97,0,-180,1\n")
    (tmp_path / "pred.csv").write_text("".join(f"{frame},0,0,179.2,-0.7\n" for frame in range(10)))
    report = json.loads(seld("score", tmp_path / "ref.csv", tmp_path / "pred.csv", "--json").stdout)
    assert report["micro"]["doa_error"] == pytest.approx(0, abs=1e-3)
