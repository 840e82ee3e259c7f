"""Reading and writing label files, and the class lists and frame rates behind them."""

from dataclasses import replace

import numpy as np
import pytest

from seldcli.classes import DATASETS, order_classes
from seldcli.errors import InputError, SeldError
from seldcli.events import Events
from seldcli.geometry import angle_between, to_angles, to_vectors
from seldcli.io.labels import dialects, read_events, read_labels, table, write_events
from seldcli.io.labels.classlist import load_classes
from seldcli.io.labels.writer import format_events
from seldcli.io.modelfile import read_model, write_model
from seldcli.model import unnamed
from seldcli.spec.labels import DIALECTS as DIALECT_NAMES
from seldcli.spec.labels import TIMED_DIALECTS

HEADER_2019 = "sound_event_recording,start_time,end_time,ele,azi,dist\n"
HEADER_2025 = "frame,class,source,azimuth,distance,onscreen\n"


def make(frames, labels=0, azimuth=30.0, **settings):
    frame, label, azimuth = np.broadcast_arrays(frames, labels, azimuth)
    return Events(frame, label, 0 * frame, to_vectors(azimuth, -20), **settings)


@pytest.mark.parametrize(
    ("text", "azimuth", "elevation", "metres"),
    [
        ("3,1,0,40,-10,250", 40, -10, 2.5),
        ("3,1,0,40,-10,2.5", 40, -10, 2.5),
        ("3,1,0,0.0,0.5,0.5", 90, 45, None),
        ("3,1,0,0,0,1", 0, 90, None),
        ("3,1,0,0,0,1.5", 0, 0, 1.5),
        ("3,1,0,40,250,1", 40, 0, 2.5),
        (HEADER_2025 + "3,1,0,140,50,1", 40, 0, 0.5),
        (HEADER_2019 + "cough,0.1,0.2,-10,40,2", 40, -10, 2),
        ("3,1,0,0,-1,0,0", -90, 0, None),
        ("Elevation (deg),Azimuth (deg),Class,Frame,Distance (cm),note\n-10,40,1,3,5,ok", 40, -10, 0.05),
    ],
)
def test_each_meaning_of_the_columns_is_told_apart(saved, text, azimuth, elevation, metres):
    events = read_events(saved(text))
    assert angle_between(events.direction[0], to_vectors(azimuth, elevation)) < 1e-4
    assert events.distance is None if metres is None else events.distance[0] == metres


@pytest.mark.parametrize(
    ("text", "dialect", "metres"),
    [
        ("3,1,0,40,-10,20", "polar-cm", 0.2),
        ("3,1,0,40,-10,20", "polar-m", 20),
        ("3,1,0,40,60,1", "2025", 0.6),
    ],
)
def test_a_doubt_needs_the_dialect(saved, text, dialect, metres):
    with pytest.raises(dialects.DialectInDoubt, match="could hold"):
        read_events(saved(text))
    assert read_events(saved(text), dialect).distance[0] == metres


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff3,1,0,-30.5,10\r\n4,2,1,170,-20\r\n",
        "3;1;0;-30,5;10\n4;2;1;170;-20",
        "sep=;\nframe;class;track;azimuth;elevation\n3;1;0;-30.5;10;;\n;;;;\n4;2;1;170;-20\n",
        "My labels\n\nFrame,Class,Source,Az,El\n,,,deg,deg\n3.0,1.0,0,-30.5,10\n\n4,2,1,170,-20\n\n",
        '"3", "1", "0", "\u221230.5", "10"\r4, 2, 1, 170, -20',
        "3\t1\t0\t-3.05e+01\t10\n4\t2\t1\t170\t-20\n",
        "3 1 0 -30.5 10\n4 2 1 170 -20\n",
        ",frame,class,track,azimuth,elevation\n0,3,1,0,-30.5,10\n1,4,2,1,170,-20\n",
    ],
)
def test_what_spreadsheets_save_reads_the_same(saved, text):
    assert format_events(read_events(saved(text))) == "3,1,0,-30.5,10\n4,2,1,170,-20\n"


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("3.5,1,0,0,0", "frame must be a whole number"),
        ("-1,1,0,0,0", "frame must be"),
        ("999999999999,1,0,0,0", "frame must be a whole number from 0 to 863999"),
        ("3,dog,0,0,0", "class must be .* not 'dog'"),
        ("3,1000,0,0,0", "class must be"),
        ("3,1,0,nan,0", "azimuth must be"),
        ("3,1,0,1-2,0", "azimuth must be"),
        ("3,1,0,,0", "azimuth must be"),
        ("3,1,0,0,91", "elevation must be"),
        ("3,1,0,0", "has 4 columns, not 5"),
    ],
)
def test_a_bad_value_is_named_with_its_line(saved, row, problem):
    for gap, line in (("", 2), ("\n", 3)):
        with pytest.raises(InputError, match=rf"x\.csv:{line}: {problem}"):
            read_events(saved(f"1,1,0,10,0\n{gap}{row}\n"))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("hello", "not a label file"),
        (b"\xff\xfe1\x00", "not UTF-8"),
        ("1,1,0,0,0,0", ":1: a zero vector"),
        (
            "time,class,track,azimuth,elevation\n1,1,0,0,0",
            "header lacks start_s, end_s .not understood: 'time'",
        ),
        ("frame,class,azimuth,elevation\n1,1,0,0", "20 ms"),
        ("1;1;0;10,5;0;1.230", "1.230 is ambiguous"),
        (HEADER_2019 + "cough,2,1,0,0,1", ":2: the event ends before"),
        (HEADER_2019 + "cough,0,86000,0,0,1\n" * 2, ":3: the events pass the limit"),
        (HEADER_2019 + "cough,0,1,0,0,1\n" * 101, "100 events sound at once"),
        ("0\t1\tdog", ":1: a label must end in its direction"),
    ],
)
def test_other_files_are_refused(saved, text, problem):
    with pytest.raises(InputError, match=problem):
        read_events(saved(text))


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_LABEL_BYTES"])
def test_a_huge_file_is_refused_unparsed(saved, monkeypatch, limit):
    monkeypatch.setattr(table, limit, 5)
    with pytest.raises(InputError, match="the limit for a label file"):
        read_events(saved("1,1,0,0,0\n" * 7))


@pytest.mark.parametrize("dialect", DIALECT_NAMES)
def test_every_dialect_reads_back(tmp_path, dialect):
    events = make(
        [3, 4, 5, 29, 57, 58], [0, 0, 0, 1, 1, 1], [30, 30, 30, -60, 80, 80], distance=np.full(6, 2.5)
    )
    write_events(tmp_path / "x.csv", events, dialect)
    found = read_events(tmp_path / "x.csv", dialect if dialect in ("2019", "l3das") else None).at_rate(10)
    assert (found.frame.tolist(), found.label.tolist()) == (events.frame.tolist(), events.label.tolist())
    assert (
        angle_between(found.direction, (events.folded() if found.stereo else events).direction).max() < 0.01
    )
    has_distance = dialect not in ("2019", "2020", "2021", "2022", "polar", "l3das")
    assert found.distance.tolist() == [2.5] * 6 if has_distance else found.distance is None
    write_events(tmp_path / "x.csv", Events.empty(), dialect)
    assert not len(read_events(tmp_path / "x.csv"))
    assert dialects.DIALECTS[dialect].timed == (dialect in TIMED_DIALECTS)


@pytest.mark.parametrize(
    "text",
    [
        HEADER_2019 + "cough,0.36645229108,1.33445229108,-10,-180,2\ncough,0.58,2.14,20,70,1\n",
        HEADER_2025 + "3,1,7,-40,135,1\n",
        "3,1,7,-40,12,135\n",
        "3,1,7,-40,12,1.35\n",
        "frame,label,az,el,track\n3,dog,-40,12,7\n",
        "0.250000\t1.125000\tbig dog az=-40 el=12 m=1.5\n",
    ],
)
def test_a_file_is_written_back_as_it_was(saved, text):
    file = read_labels(saved(text))
    assert format_events(file.events, file.dialect) == text


def test_the_default_layout_has_a_header_only_where_it_needs_one():
    events = make([3], 2, 130.26)
    assert format_events(events) == "3,2,0,130.3,-20\n"
    assert format_events(events.folded()) == "frame,class,track,azimuth\n3,2,0,49.7\n"
    far = replace(events, distance=np.array([1.5]))
    assert format_events(far).startswith("frame,class,track,azimuth,elevation,distance_m\n")
    assert format_events(far, header=False) == "3,2,0,130.3,-20,1.5\n"
    with pytest.raises(SeldError, match="needs distances"):
        format_events(events, "2024")


def test_a_year_gets_its_own_class_order_and_frame_rate():
    names = tuple(sorted(DATASETS["2019"]))
    events = make([1], names.index("knock"), 179.7, names=names)
    assert format_events(events, "2019").split() == [f"{frame},0,-180,-20" for frame in range(5, 10)]
    assert format_events(events).startswith(f"1,{names.index('knock')},")


@pytest.mark.parametrize("dialect", ["events", "audacity", "2019-ref"])
def test_class_names_stay_text(tmp_path, dialect):
    names = ("=1+1", "-x", "@a", "'tis", "12", "nan", 'a, "b"; c', "café", "big dog", "a az=3")
    write_events(tmp_path / "x.csv", make(np.arange(10) * 3, np.arange(10), names=names), dialect)
    assert "'=1+1" in (tmp_path / "x.csv").read_text()
    found = read_events(tmp_path / "x.csv").at_rate(10)
    assert tuple(found.names[label] for label in found.label) == names


def test_sources_that_share_a_track_are_separate_events():
    events = make([0, 0, 1, 1, 2], 0, [10, 100, 20, 100, 30], names=("dog",))
    assert format_events(events, "events").split()[1:] == ["0,0.3,dog,20,-20.2", "0,0.2,dog,100,-20"]


def test_frame_rates_convert_by_the_middle_and_keep_short_events():
    fine = make([4, 5, 6, 7, 8, 9, 10, 23, 24], azimuth=np.arange(9.0), frame_rate=50).at_rate(10)
    assert fine.frame.tolist() == [1, 4]
    assert to_angles(fine.direction)[0] == pytest.approx([3, 7])
    assert make([2]).at_rate(50).frame.tolist() == [10, 11, 12, 13, 14]


def test_events_join_on_one_class_list():
    parts = [make([0], names=("dog",), distance=np.ones(1)), Events.empty(), make([1], names=("cat",))]
    joined = Events.concatenate(parts)
    assert (joined.names, joined.label.tolist(), joined.distance) == (("cat", "dog"), [1, 0], None)
    assert joined.with_classes(["Dog", "x", "Cat"]).label.tolist() == [0, 2]
    with pytest.raises(SeldError, match="'dog' is not among"):
        joined.with_classes(["cat"])
    with pytest.raises(SeldError, match="class 2 is outside"):
        make([0], 2).with_classes(["a", "b"])


@pytest.mark.parametrize(
    "text",
    [
        "Start;End;Label;Azimuth;Elevation\n0:59,5;1:23,5;dog;30°;-10°\n1:00:00;1:00:01;cat;170;0",
        'start,end,class,az,el\n"59,5","83,5",dog,30,-10\n3600,3601,cat,170,0',
        "59.5,83.5,dog,30,-10\n3600,3601,cat,170,0",
        "file,start,end,class,az,el,source\na.wav,59.5,83.5,dog,30,-10,me\n,3600,3601,cat,170,0,you",
    ],
)
def test_a_typed_event_list_reads_like_the_clean_one(saved, text):
    clean = "start_s,end_s,class,azimuth,elevation\n59.5,83.5,dog,30,-10\n3600,3601,cat,170,0\n"
    assert format_events(read_events(saved(text)), "events") == clean


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("start,end,class,azimuth\n0,1,dog,10\n1,2,dog,148.6", ":3: azimuth 148.6 is behind"),
        (
            "file,start,end,class,az,el\na.wav,0,1,dog,0,0\nb.wav,0,1,dog,0,0",
            "several recordings under 'file'",
        ),
        ("start,end,class,az,el,distance\n0,1,owl,0,0,45", "distances need a unit"),
        ("start,end,class,az,el,distance (ft)\n0,1,owl,0,0,45", "unknown unit"),
        ("start,end,class,az,elevaton\n0,1,owl,0,0", "lacks elevation .not understood: 'elevaton'"),
    ],
)
def test_an_event_list_that_would_be_misread_is_refused(saved, text, problem):
    with pytest.raises(InputError, match=problem):
        read_events(saved(text))


@pytest.mark.parametrize(
    "text",
    [
        '"dog",\n"cat, tabby",\nowl,',
        "sep=;\nOur classes;\n;\nIndex;Name;Remark\n0;dog;loud\n1;cat, tabby;\n2;owl;",
        "# from the survey\n0\tdog\n1\tcat, tabby\n2\towl",
    ],
)
def test_a_class_list_from_a_spreadsheet(saved, text):
    assert load_classes(saved(text)) == ("dog", "cat, tabby", "owl")


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("Our classes\n\ndog\ncat", ":1: may be a title"),
        ("id,class\n1,dog\n2,cat", ":2: must name class 0"),
        ("dog,loud\ncat,soft", "several columns"),
    ],
)
def test_a_class_list_whose_indices_are_in_doubt_is_refused(saved, text, problem):
    with pytest.raises(InputError, match=problem):
        load_classes(saved(text))


@pytest.mark.parametrize("title", ["Our survey\n\n", "My classes\n", "Heard:\n"])
def test_a_title_never_becomes_a_class(tmp_path, title):
    (tmp_path / "a.txt").write_text(f"{title}dog\ncat\n")
    with pytest.raises(InputError, match=":1: may be a title"):
        load_classes(tmp_path / "a.txt")
    (tmp_path / "a.txt").write_text(f"{title}class\ndog\nname\ncat\n")
    assert load_classes(tmp_path / "a.txt") == ("dog", "name", "cat")


def test_class_lists_in_text_and_in_models(tmp_path, untrained, scenes):
    (tmp_path / "a.txt").write_text("Class\nspeech, female\n\nowl\n")
    assert load_classes(tmp_path / "a.txt") == ("speech, female", "owl")
    assert load_classes(untrained) == load_classes(scenes / "classes.txt")
    model = read_model(untrained)
    write_model(tmp_path / "bare.safetensors", replace(model, classes=unnamed(len(model.classes))))
    with pytest.raises(InputError, match="without class names"):
        load_classes(tmp_path / "bare.safetensors")


def test_class_lists(saved):
    assert order_classes(sorted(DATASETS["2019"])) == load_classes("dcase2019") == DATASETS["2019"]
    assert order_classes(["b", "a", "b"]) == ("a", "b")
    assert order_classes(["dog", "Cat", "Dog", "Dog", "cat."]) == ("Cat", "Dog")
    assert load_classes(saved("\ufeffb\r\na\r\n\r\n")) == ("b", "a")
    for text, problem in (("a\na", "2 times"), ("", "must name")):
        with pytest.raises(InputError, match=problem):
            load_classes(saved(text))
