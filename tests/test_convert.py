"""Writing events as they become known, folds, tables of several recordings, and `seld convert`."""

import io
import json
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest
import soundfile

from seldcli.errors import InputError
from seldcli.events import Events
from seldcli.geometry import SOUND_SPEED, STEREO_FOLD, Fold, angle_between, sphere_points, to_vectors, unit
from seldcli.io.audio import read_audio
from seldcli.io.labels import read_events, read_labels, read_recordings, write_events, write_recordings
from seldcli.io.labels.classlist import classes_beside, resolve_classes
from seldcli.io.labels.writer import format_events, write_pieces
from seldcli.spec.common import STREAM

HEADER = "start_s,end_s,class,azimuth,elevation"
ODD_NAMES = ("=1+1", 'a, "b"; c', "12", "Total", "é m=3")


def make(frames, labels=0, azimuth=30.0, **settings):
    frame, label, azimuth = np.broadcast_arrays(frames, labels, azimuth)
    return Events(frame, label, 0 * frame, to_vectors(azimuth, 0), **settings)


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def frame_by_frame(events):
    for frame in range(events.frame.max() + 2):
        yield replace(events.select(events.frame == frame), until=frame + 1)


OVERLAPPING = make([0, 1, 1, 2, 3, 4], [0, 0, 1, 0, 0, 0], names=("hum", "tap"), confidence=np.arange(6) / 10)


@pytest.mark.parametrize("dialect", ["seld", "events", "audacity", "2019-ref", "jsonl"])
def test_pieces_give_the_same_file_as_the_whole(dialect):
    file = io.BytesIO()
    write_pieces(file, frame_by_frame(OVERLAPPING), dialect, Path("take.wav"))
    assert file.getvalue().decode() == format_events(OVERLAPPING, dialect)


def test_a_streams_event_is_written_when_it_ends_and_an_open_one_on_an_interrupt():
    file, seen = io.BytesIO(), []

    def pieces():
        for piece in list(frame_by_frame(OVERLAPPING))[:4]:
            yield piece
            seen.append(file.getvalue().count(b"\n"))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_pieces(file, pieces(), "events", STREAM)
    assert seen == [1, 1, 2, 2]
    assert file.getvalue().decode().split() == [
        f"{HEADER},confidence",
        "0.1,0.2,tap,30,0,0.2",
        "0,0.4,hum,30,0,0.2",
    ]


def test_confidence_is_no_column_of_frames_and_silence_has_a_header():
    assert format_events(OVERLAPPING).split()[0] == "0,0,0,30,0"
    file = io.BytesIO()
    write_pieces(file, [], "events", STREAM)
    assert file.getvalue().decode() == f"{HEADER}\n"


def test_json_lines_have_an_object_for_each_source_and_frame(tmp_path):
    events = make([3, 7, 8, 9, 10], range(5), names=ODD_NAMES, confidence=np.full(5, 0.25))
    write_events(tmp_path / "x.jsonl", events, "jsonl")
    first = json.loads((tmp_path / "x.jsonl").read_text().splitlines()[0])
    assert first == {
        "time": 0.3,
        "class": "=1+1",
        "track": 0,
        "azimuth": 30,
        "elevation": 0,
        "confidence": 0.25,
    }
    assert format_events(read_events(tmp_path / "x.jsonl"), "events") == format_events(events, "events")
    assert json.loads(format_events(make([0]), "jsonl"))["confidence"] is None


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('{"time": 0.2, "class": "a", "azim', "is not a JSON object"),
        ('{"time": 0.2, "class": "a"}', "lacks azimuth, elevation"),
        ('{"time": 0.25, "class": "a", "azimuth": 0, "elevation": 0}', "time must be"),
        ('{"time": NaN, "class": "a", "azimuth": 0, "elevation": 0}', "time must be"),
        ('{"time": 0.2, "class": "a", "azimuth": [1], "elevation": 0}', "azimuth must be"),
    ],
)
def test_a_bad_json_line_is_named(tmp_path, line, problem):
    good = '{"time": 0.1, "class": "a", "azimuth": 0, "elevation": 0}'
    with pytest.raises(InputError, match=f":3: {problem}"):
        read_events(put(tmp_path / "x.jsonl", f"{good}\n\n{line}\n"))


@pytest.mark.parametrize("dialect", ["seld", "events", "audacity", "jsonl"])
def test_any_fold_comes_back_with_its_directions(tmp_path, dialect):
    axes = [*np.eye(3), *unit(np.random.default_rng(0).normal(size=(6, 3)))]
    folds = [STEREO_FOLD, *(Fold.about(kind, axis) for kind in ("plane", "line") for axis in axes)]
    for fold in folds:
        events = replace(make(np.arange(20) * 2), direction=sphere_points(20)).folded(fold)
        write_events(tmp_path / "x.csv", events, dialect)
        found = read_events(tmp_path / "x.csv")
        assert found.fold == fold
        assert angle_between(found.direction, events.direction).max() < 0.1


def test_a_header_says_what_a_flat_array_or_a_line_reports(tmp_path):
    below = replace(make([3]), direction=to_vectors([150.0], [-20.0]))
    flat, line = Fold.about("plane", np.array([0, 0, 1])), Fold.about("line", np.array([0, 1, 0]))
    assert (
        format_events(below.folded(flat)) == "frame,class,track,azimuth,elevation_upper_half\n3,0,0,150,20\n"
    )
    from_the_left = format_events(make([3], 0, 150.0).folded(line))
    assert from_the_left == "frame,class,track,azimuth_from_axis_az90_el0,elevation\n3,0,0,60,0\n"
    write_events(tmp_path / "x.csv", Events.empty(fold=line))
    assert read_labels(tmp_path / "x.csv").fold == line


@pytest.fixture
def table(tmp_path):
    """Three recordings that differ in all that they can, and their table."""
    flat = Fold.about("plane", np.array([0, 0, 1]))
    recordings = [
        (
            "day 1/a,1.wav",
            make(range(5), range(5), names=ODD_NAMES),
            datetime(2024, 5, 1, 23, 59, 59, 900_000),
        ),
        ("=quiet.wav", Events.empty(fold=flat), datetime(2024, 5, 2)),
        ("b.2.flac", replace(OVERLAPPING, distance=np.full(6, 2.0)).folded(), None),
    ]
    write_recordings(tmp_path / "all.csv", recordings)
    return tmp_path / "all.csv", recordings


def test_a_table_gives_back_each_recording(table):
    path, recordings = table
    assert "'=quiet.wav,2024-05-02 00:00:00.000,," in path.read_text()
    for file, (name, events, started) in zip(read_recordings(path), recordings, strict=True):
        assert (file.recording, file.started, file.fold) == (name, started, events.fold)
        assert file.event_count == len(events.rows())
        assert not len(events) or format_events(file.events, "events") == format_events(events, "events")
    with pytest.raises(InputError, match=r"several recordings under 'file'.*convert"):
        read_labels(path)


def test_convert_splits_a_table_or_keeps_it_whole(seld, table, tmp_path):
    path, recordings = table
    seld("convert", path, "--to", "events", "-o", tmp_path / "split", "-j", 1)
    for name, (_, events, _) in zip(["day 1/a,1.csv", "=quiet.csv", "b.2.csv"], recordings, strict=True):
        assert (tmp_path / "split" / name).read_text() == format_events(events, "events")
    assert seld("convert", path, "--to", "events", "-o", "-").stdout == path.read_text()
    assert "several recordings" in seld("convert", path, "--to", "seld", "-o", "-", status=1).stderr


def test_a_tables_names_cannot_lead_out_of_the_folder(seld, tmp_path):
    path = put(
        tmp_path / "t.csv", f"file,{HEADER}\n../a.wav,0,1,dog,0,0\nC:\\b.wav,0,1,cat,0,0\n/c.wav,,,,,\n"
    )
    seld("convert", path, "--to", "seld", "-o", tmp_path / "out", "-j", 1)
    found = {each.name: each.read_text()[:4] for each in (tmp_path / "out").iterdir()}
    assert found == {"a.csv": "0,1,", "b.csv": "0,0,", "c.csv": ""}


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("checked in May,,,,,", "neither an event nor"),
        (",1,2,dog,0,0", "names no"),
        ("c.wav,1,,,,", "the class must"),
    ],
)
def test_a_row_of_a_table_that_is_no_recordings_is_refused(tmp_path, row, problem):
    path = put(tmp_path / "t.csv", f"file,{HEADER},note\na.wav,0,1,dog,0,0\nb.wav,,,,,,quiet\n{row}\n")
    with pytest.raises(InputError, match=f":4: .*{problem}"):
        list(read_recordings(path))


def test_two_recordings_of_a_table_cannot_share_a_file(seld, tmp_path):
    path = put(tmp_path / "t.csv", f"file,{HEADER}\na.wav,0,1,dog,0,0\na.flac,0,1,cat,0,0\n")
    assert (
        "would share a file" in seld("convert", path, "--to", "seld", "-o", tmp_path / "o", status=1).stderr
    )


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ([], "0.5,1.02,dog,10,0,0.8 1.07,1.59,dog,20,0,0.4 2.05,2.31,dog,90,0,0.9"),
        (["--threshold", 0.8], "0.5,1.02,dog,10,0,0.8 2.05,2.31,dog,90,0,0.9"),
        (["--min-seconds", 0.3], "0.5,1.02,dog,10,0,0.8 1.07,1.59,dog,20,0,0.4"),
        (["--gap", 0.5, "--min-seconds", 1], "0.5,1.59,dog,15,0,0.6"),
        (["--min-seconds", 9], ""),
    ],
)
def test_listed_events_are_tidied_by_their_exact_times(seld, options, rows):
    text = f"{HEADER},confidence\n0.5,1.02,dog,10,0,0.8\n1.07,1.59,dog,20,0,0.4\n2.05,2.31,dog,90,0,0.9\n"
    found = seld("convert", "-", "--to", "events", "-o", "-", *options, input=text).stdout
    assert found.split() == [f"{HEADER},confidence", *rows.split()]


def test_frames_are_tidied_only_when_asked(seld):
    text = "9,1,0,-90,0\n0,1,3,10,0\n2,1,0,20,0\n"
    command = "convert", "-", "--to", "seld", "-o", "-"
    assert seld(*command, input=text).stdout == text
    tidied = seld(*command, "--gap", 0.1, "--min-seconds", 0.2, input=text).stdout
    assert tidied == "0,1,3,10,0\n1,1,3,15,0\n2,1,3,20,0\n"
    assert "needs a confidence" in seld(*command, "--threshold", 0.5, input=text, status=1).stderr
    seld(*command, "--gap", "nan", input=text, status=2)
    assert "say which with --from" in seld(*command, input="10,2,40,10\n", status=1).stderr


@pytest.mark.parametrize(
    ("labels", "is_found"),
    [("x.csv", True), ("a/x.csv", True), ("metadata/test/x.csv", True), ("a/b/x.csv", False)],
)
def test_a_class_list_is_found_beside_the_labels_but_not_far_above(seld, tmp_path, labels, is_found):
    put(tmp_path / "classes.txt", "owl\ndog\n")
    path = put(tmp_path / labels, "3,1,0,30,0\n")
    assert classes_beside([path]) == (("owl", "dog") if is_found else None)
    assert ("dog" in seld("convert", path, "--to", "events", "-o", "-").stdout) == is_found


def test_names_become_the_indices_of_the_list_that_will_name_them(seld, tmp_path):
    source = put(tmp_path / "far/away/x.csv", f"{HEADER}\n0,0.1,cat,0,0\n")
    put(tmp_path / "set/classes.txt", "owl\ndog\ncat\n")
    seld("convert", source, "--to", "seld", "-o", tmp_path / "set/metadata")
    assert (tmp_path / "set/metadata/x.csv").read_text() == "0,2,0,0,0\n"


def test_one_class_list_is_resolved_for_files(tmp_path):
    named = tmp_path / "a/metadata/x.csv", make([0], names=("dog",))
    numbered = tmp_path / "b/metadata/x.csv", make([0], 1)
    assert resolve_classes([numbered]) is None
    assert resolve_classes([named], usual=("owl",)) == ("dog",)
    assert resolve_classes([named, numbered], usual=("owl", "dog")) == ("owl", "dog")
    with pytest.raises(InputError, match="has class indices where other files have names"):
        resolve_classes([named, numbered])

    put(tmp_path / "b/classes.txt", "owl\ncat\n")
    with pytest.raises(InputError, match=r"class 'dog' is not among the 2 of .*classes\.txt"):
        resolve_classes([named, numbered])
    put(tmp_path / "a/classes.txt", "owl\ncat\ndog\n")
    assert resolve_classes([named, numbered], usual=("x", "dog")) == ("owl", "cat", "dog")
    put(tmp_path / "a/classes.txt", "dog\nowl\n")
    with pytest.raises(InputError, match="numbers its classes differently"):
        resolve_classes([named, numbered])
    assert resolve_classes([named, numbered], ["a", "dog"]) == ("a", "dog")


def test_an_array_converts_to_each_ambisonic_format(seld, tmp_path):
    positions, direction, rate = 0.04 * sphere_points(6), to_vectors(60.0, 20.0), 24_000
    put(tmp_path / "array.csv", "x,y,z\n" + "".join(f"{x},{y},{z}\n" for x, y, z in positions))
    spectrum = np.fft.rfft(np.random.default_rng(0).normal(0, 0.05, rate))
    lead = np.outer(np.fft.rfftfreq(rate, 1 / rate), positions @ direction / SOUND_SPEED)
    soundfile.write(
        tmp_path / "take.wav", np.fft.irfft(spectrum[:, None] * np.exp(2j * np.pi * lead), axis=0), rate
    )
    for to in ("foa", "n3d", "fuma", "aformat", "stereo"):
        seld(
            "convert",
            tmp_path / "take.wav",
            "--array",
            tmp_path / "array.csv",
            "--to",
            to,
            "-o",
            tmp_path / f"{to}.wav",
        )
        audio, _ = read_audio(tmp_path / f"{to}.wav")
        assert len(audio) == rate
        if to == "stereo":
            assert audio[:, 0].std() > 2 * audio[:, 1].std()
        else:
            assert angle_between(unit(audio[:, 0] @ audio[:, [3, 1, 2]]), direction) < 5


def test_a_stereo_set_keeps_its_class_names(seld, scenes, tmp_path):
    seld(
        "convert", scenes / "foa", "--labels", scenes / "metadata", "--to", "stereo", "-o", tmp_path, "-j", 1
    )
    assert classes_beside([tmp_path / "metadata"]) == classes_beside([scenes / "metadata"]) is not None
