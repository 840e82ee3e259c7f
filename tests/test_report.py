"""`seld report`, on labels small enough to add up on paper."""

import csv
import json
import struct
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
import soundfile

from seldcli.events import Events
from seldcli.geometry import STEREO_FOLD, Fold, to_vectors
from seldcli.io.labels import write_events
from seldcli.plot.summary import draw_sheet
from seldcli.report.activity import Activity
from seldcli.report.collection import Collection, Take
from seldcli.report.picture import MOST_CLASSES, sheet_of
from seldcli.report.summary import summarise

LIST = "start,end,class,azimuth,elevation\n"


def record(path, seconds, started=None):
    """Silence, with the recorder's clock time in a `bext` chunk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.zeros((seconds * 4000, 4)), 4000, "PCM_16")
    if started:
        chunk = (bytes(320) + started.encode()).ljust(602, b"\0")
        body = b"WAVEbext" + struct.pack("<I", len(chunk)) + chunk + path.read_bytes()[12:]
        path.write_bytes(b"RIFF" + struct.pack("<I", len(body)) + body)


@pytest.fixture
def survey(tmp_path, monkeypatch):
    """Two days with equal file names, and a recording in which nothing happens."""
    monkeypatch.chdir(tmp_path)
    for name, started, rows in [
        ("day1/take", "2026-05-0423:59:50", "1,5,dog,178,10\n3,7,dog,-178,10\n12,13,=car,-90,0\n"),
        ("day2/take", "2026-05-0500:00:30", "0,2,dog,45,0\n"),
        ("day2/quiet.1", "2026-05-0500:01:00", ""),
    ]:
        Path(f"events/{name}").parent.mkdir(parents=True, exist_ok=True)
        Path(f"events/{name}.csv").write_text(LIST + rows)
        record(Path(f"card/{name}.wav"), 20, started)


def test_count_duration_and_directions_of_each_class(seld, survey):
    summary = json.loads(seld("report", "events", "--audio", "card", "--json").stdout)
    assert (summary["files"], summary["events"], summary["seconds"]) == (3, 4, 60)
    assert (summary["start"], summary["end"]) == ("2026-05-04T23:59:50", "2026-05-05T00:01:20")
    dog, car = summary["classes"]
    assert (dog["class"], dog["events"], dog["files"], car["class"]) == ("dog", 3, 2, "=car")
    assert (dog["seconds"], dog["share"]) == (8, pytest.approx(8 / 60))  # two dogs at once count once
    behind, left = dog["directions"]
    assert (abs(behind["azimuth"]), behind["elevation"], behind["share"]) == pytest.approx(
        (180, 10, 0.8), abs=0.01
    )
    assert left == pytest.approx({"azimuth": 45, "elevation": 0, "share": 0.2})
    assert "20% at (45°, 0°)" in seld("report", "events").stdout


def test_the_table_has_files_and_clock_times_and_is_read_back(seld, survey):
    assert seld("report", "events", "--audio", "card", "-o", "all.csv").stdout == "all.csv\n"
    with Path("all.csv").open() as file:
        rows = list(csv.DictReader(file))
    (car,) = (row for row in rows if row["class"] == "'=car")
    assert car["file"] == "day1/take.wav"
    assert any(cell.replace("T", " ").startswith("2026-05-05 00:00:02") for cell in car.values())
    for sides in (("events", "all.csv"), ("all.csv", "events"), ("all.csv", "all.csv")):
        scores = json.loads(seld("score", *sides, "--audio", "card", "--json").stdout)
        assert (scores["files"], scores["micro"]["seld"]) == (3, 0)
    again, first = (
        json.loads(seld("report", each, "--audio", "card", "--json").stdout) for each in ("all.csv", "events")
    )
    assert again == first
    assert json.loads(seld("report", "all.csv", "--json").stdout)["events"] == 4


def test_folders_with_equal_file_names_stay_apart_and_nothing_counts_twice(seld, survey):
    assert "day2/take.csv" in seld("report", "events/day1", "events/day2", "-o", "-").stdout
    for _ in range(2):
        seld("report", "events", "-o", "events/all.csv")
    assert "give only one" in seld("report", "events", status=1).stderr


def test_a_users_file_is_not_replaced(seld, survey):
    Path("mine.csv").write_text("notes\n")
    for target in ("mine.csv", "events/day1/take.csv"):
        before = Path(target).read_text()
        seld("report", "events", "-o", target, status=1)
        assert Path(target).read_text() == before
    seld("report", "events", "-o", "mine.csv", "--force")
    seld("report", "events", "-o", "notes.txt", status=2)


def test_labels_that_do_not_belong_together_are_refused(seld, survey):
    record(Path("card/day1/take.wav"), 5)
    assert "ends at 5 s" in seld("report", "events", "--audio", "card", status=1).stderr
    write_events(Path("events/stereo.csv"), steady([0], [30], names=("dog",)).folded(), "events")
    assert "another kind of array" in seld("report", "events", status=1).stderr
    assert "stereo.csv" in seld("report", "events", "-o", "-").stdout  # a table can say which is which


def steady(labels, azimuths, **settings):
    """A second of each class in turn."""
    frame = np.arange(10 * len(labels))
    return Events(
        frame, np.repeat(labels, 10), 0 * frame, to_vectors(np.repeat(azimuths, 10), -20), **settings
    )


def summary_of(*takes):
    return summarise(Collection(list(takes), [], None))


def test_sound_from_all_round_has_no_main_direction():
    events = steady([0] * 360, np.arange(360))
    for fold in (None, STEREO_FOLD):
        assert summary_of(Take.of("a", events.folded(fold))).classes[0].directions == []


def test_a_wide_source_is_one_direction_and_two_near_ones_are_two():
    wide = np.random.default_rng(0).normal(-100, 22, 2000)
    (only,) = summary_of(Take.of("a", steady([0] * 2000, wide))).classes[0].directions
    assert only.azimuth == pytest.approx(-100, abs=4)
    near = summary_of(Take.of("a", steady([0] * 21, [0] * 10 + [40] * 10 + [20]))).classes[0].directions
    assert sorted(each.azimuth for each in near) == pytest.approx([0, 40], abs=2)


def test_activity_follows_the_clock_and_leaves_gaps():
    events = steady([0, 1, 0], [0, 0, 0])
    takes = [Take.of(str(minute), events, 30, datetime(2026, 5, 4, 8, minute)) for minute in (2, 0)]
    activity = Activity.of(summary_of(*takes))
    seconds = activity.edges[:-1] - 8 * 3600
    assert set(seconds[activity.sounding[1] > 0] // 1) == {1, 121}
    assert (activity.sounding[0].sum(), activity.recorded.sum()) == pytest.approx((4, 60))
    assert not activity.recorded[(seconds >= 30) & (seconds < 120)].any()
    months_apart = Activity.of(summary_of(takes[0], replace(takes[1], started=datetime(2026, 9, 1))))
    assert (months_apart.midnight, months_apart.edges[-1]) == (None, pytest.approx(60))


@pytest.mark.parametrize(
    ("fold", "expected"),
    [(None, 120), (STEREO_FOLD, 60), (Fold.about("line", np.array([0, 1.0, 0])), 40)],
)
def test_a_petal_points_where_the_sound_is(fold, expected):
    figure = draw_sheet(sheet_of(summary_of(Take.of("a", steady([0, 0], [120, 120]).folded(fold))), ""))
    (petal,) = figure.axes[0].patches
    assert np.degrees(petal.get_x() + petal.get_width() / 2) == pytest.approx(expected)
    assert petal.get_height() == pytest.approx(2)


def test_many_classes_share_a_last_row():
    sheet = sheet_of(summary_of(Take.of("a", steady(np.arange(40), np.zeros(40)))), "")
    assert len(sheet.rows) == MOST_CLASSES
    assert (sheet.rows[-1].name, sheet.rows[-1].duration) == ("29 other classes", "29 s")
    assert sum(row.rose.sum() for row in sheet.rows) == pytest.approx(40)


def test_the_picture_keeps_names_as_text_and_shows_silence(seld, survey):
    seld("report", "events", "--audio", "card", "--title", r"$\x$ <b>", "-o", "report.svg")
    for text in (r"$\x$ &lt;b&gt;", "=car", "Tue 5 May"):
        assert text in Path("report.svg").read_text()
    seld("report", "events/day2/quiet.1.csv", "-o", "quiet.svg")
    assert "0 events in 1 recording" in Path("quiet.svg").read_text()
