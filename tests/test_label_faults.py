"""A label file's rows all come out as written, or an error names the line."""

import io
import tracemalloc
import zipfile

import numpy as np
import pytest

from seldcli.errors import InputError
from seldcli.geometry import Transform
from seldcli.io.labels import read_events, read_labels
from seldcli.io.labels.dialects import DialectInDoubt
from seldcli.io.labels.writer import format_events, format_spans

HEADER = "start,end,class,azimuth,elevation"
RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"


def listed(path, dialect=None):
    return format_events(read_events(path, dialect), "events").splitlines()[1:]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (f'{HEADER},note\n1,2,owl,5,0,"far\n3,4,owl,6,0,\n', ":2: a quote is not closed"),
        (f'{HEADER},note\n1,2,owl,5,0,"far\n3,4,owl,6,0,2"\n5,6,owl,7,0,', ":2: a quote is not closed"),
        ('1.0\t2.0\t"tawny owl az=5 el=0\n3.0\t4.0\towl az=6 el=0\n', ":1: a quote is not closed"),
        (f"{HEADER}\n0:01,0:02,owl,,\n0:03,0:04,owl,6,0", ":2: azimuth must be"),
        (f"{HEADER}\nsoon,later,owl,left,up\n3,4,owl,6,0", ":2: start_s must be"),
        (f"{HEADER}\nms,ms,,rad,rad\n3,4,owl,1,0", ":2: "),
        ("1s,2s,owl,,\n3,4,owl,6,0", ":1: "),
        ("1.0\t2.0\towl az=5 el=0\n3.0\t4.0\t\n", ":2: a label must end in its direction"),
        ("1.0\t2.0\t\n3.0\t4.0\towl az=5 el=0\n", ":1: a label must end in its direction"),
        ("1.0\t2.0\t\n", ":1: a label must end in its direction"),
        (f"{HEADER}\n1,2,owl,5,0\n3,4,owl,6,0\nTotal,,2,,", ":4: looks like a row of totals"),
        (f"{HEADER}\n1,2,owl,5,0\n3,4,owl,6,0\n4,6,Total,11,0", ":4: looks like a row of totals"),
        ("7,2,0,0.6,0.8,\n8,2,0,-1.0,0.0,\n", ":1: has an empty sixth column"),
        ("Trame,Classe,Piste,Site,Gisement\n4,1,0,15,70", ":1: .* lacks .*'Gisement'"),
        (
            f"{RAVEN}\tCommon Name\tConfidence\n1\tSpectrogram 1\t1\t0\t3\t0\t9000\tOwl\t0.8",
            "has no directions",
        ),
        (f"{HEADER}\n1,2,owl01.wav,5,0\n3,4,owl02.wav,6,0", ":2: the class 'owl01.wav' is a file's name"),
        (f"{HEADER},note\n1,2,owl,5,0,a\x0cb\u2028c\n3,4,owl,500,0", ":3: azimuth must be"),
    ],
)
def test_a_row_that_would_be_lost_or_changed_is_refused(saved, text, problem):
    with pytest.raises(InputError, match=problem):
        read_events(saved(text))


@pytest.mark.parametrize(
    ("text", "events"),
    [
        (f"{HEADER},note\n1,2,owl,5,0,\n3,4,owl,6,0,total", ["1,2,owl,5,0", "3,4,owl,6,0"]),
        (f'{HEADER},note\n1,2,owl,5,0,"far,\nfaint"\n3,4,owl,6,0', ["1,2,owl,5,0", "3,4,owl,6,0"]),
        (f"Wood, north side\nExported,2024\n\n{HEADER}\n,,,,\n1,2,owl,5,0\n\n", ["1,2,owl,5,0"]),
        (f"{HEADER},track\n1,2,owl,5,0,0\n2,3.04,owl,5,0,0", ["1,2,owl,5,0", "2,3.04,owl,5,0"]),
        (f"{HEADER},confidence\n1,2,owl,5,0,0.5\n3,4,owl,6,0,", ["1,2,owl,5,0,0.5", "3,4,owl,6,0,"]),
        (f"{HEADER},confidence\n1,2,owl,5,0,high", ["1,2,owl,5,0"]),
        ("1.0\t2.0\towl az=5 el=0\n\\\t200.0\t900.0\n", ["1,2,owl,5,0"]),
        (
            "sound_event_recording,start_time,end_time,ele,azi,dist\ncough07.wav,1,2,0,5,1\ncough12.wav,3,4,0,6,2",
            ["1,2,cough,5,0,1", "3,4,cough,6,0,2"],
        ),
        (
            f"{RAVEN}\tAnnotation\tAzimuth\tElevation\n"
            + "".join(f"1\t{view} 1\t1\t1\t2\t0\t9000\towl\t5\t0\n" for view in ("Waveform", "Spectrogram"))
            + "2\tWaveform 1\t1\t1\t2\t0\t9000\towl\t70\t0\n",
            ["1,2,owl,5,0", "1,2,owl,70,0"],
        ),
    ],
)
def test_each_listed_event_comes_out_once(saved, text, events):
    assert listed(saved(text)) == events
    file = read_labels(saved(text))
    assert file.event_count == len(events)
    assert format_spans(file.spans(), "events").splitlines()[1:] == events


@pytest.mark.parametrize(
    ("text", "dialect", "events"),
    [
        ("2,4,1,60,-5\n6,11,0,-90,0", "events", ["2,4,1,60,-5", "6,11,0,-90,0"]),
        ("20,3,60,5\n21,3,60,5", "polar", ["2,2.2,3,60,5"]),
        ("4,2,2.0,2.0,0.0\n5,2,2.0,2.0,0.0", "l3das", ["0.4,0.6,2,45,0"]),
        ("4,2,0.0,1.5,0.0", "l3das", ["0.4,0.5,2,90,0"]),
        ("4,2,-1,1,0", "l3das", ["0.4,0.5,2,135,0"]),
        (
            "File,Start,End,Class,X,Y,Z\n7.wav,1,2,Tap,0,2,0\n8.wav,3,4,Tap,1,0,1",
            "l3das",
            ["1,2,Tap,90,0", "3,4,Tap,0,45"],
        ),
    ],
)
def test_a_file_with_two_readings_needs_the_dialect_that_the_error_names(saved, text, dialect, events):
    with pytest.raises(DialectInDoubt, match=rf"{dialect}\).*--dialect"):
        read_events(saved(text))
    assert listed(saved(text), dialect) == events


@pytest.mark.parametrize(
    "text", ["0,5,0,30,0", "0,5,0,30,0\n1,5,0,30,0\n1,7,0,9,0", "8,5,1,0.4,-1.2\n9,5,1,1,0"]
)
def test_ordinary_predictions_leave_no_doubt(saved, text):
    assert format_events(read_events(saved(text))).split() == text.split()


@pytest.mark.parametrize(
    "text", ["5,1,1,-2,-1\n6,1,1,-2,-1", "0,8,3,40,0", "0,8,3,1,0\n0,9,1,0,2", "0,4,2,3,1,150"]
)
def test_a_short_clips_references_leave_no_doubt(saved, text):
    assert read_labels(saved(text)).dialect.name in ("polar", "polar-cm")


def test_a_workbook_is_told_to_be_saved_as_csv(saved):
    workbook = io.BytesIO()
    with zipfile.ZipFile(workbook, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    with pytest.raises(InputError, match=r"spreadsheet.*save it as CSV"):
        read_events(saved(workbook.getvalue()))


def test_notes_stay_with_their_events_in_a_turned_copy(saved):
    file = read_labels(saved(f'{HEADER},note,note\n1,2,owl,5,0,"far, faint",-3\n0,4,jay,9,0,=1+1\n'))
    turned = format_events(file.events.transformed(Transform.pattern("r90")), file.dialect)
    assert turned == f'{HEADER},note,note\n0,4,jay,99,0,\'=1+1,\n1,2,owl,95,0,"far, faint",-3\n'


def test_long_events_take_little_memory_for_each_frame(saved):
    path = saved(f"{HEADER}\n" + "0,3600,owl,5,0\n" * 5)
    tracemalloc.start()
    rows = len(read_labels(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows == 180_000 and peak < 50 * rows


def damaged_table(random):
    """A table's lines, as people might leave them, and the azimuth that marks each data row by its line."""
    is_timed, has_header = random.random(2) < (0.6, 0.7)
    delimiter = random.choice([",", ";", "\t"])
    odd_cells = [
        "",
        "total",
        "Total",
        "sum",
        '"',
        '"far',
        'far"',
        "n/a",
        "0:01.5",
        "s",
        "deg",
        "# x",
        "\\",
        "1,5",
    ]
    rows = [["My labels"]] if random.random() < 0.3 else []
    if has_header:
        columns = ["start", "end", "class"] if is_timed else ["frame", "class", "track"]
        rows.append([*columns, "azimuth", "elevation", "note"])
    marks = {}
    for number in range(random.integers(1, 6)):
        if random.random() < 0.2:
            rows.append([""] * random.integers(1, 6))
        times = (
            [f"{10 * number}.5", f"{10 * number + 2}", "owl"]
            if is_timed
            else [f"{20 + 10 * number}", "1", "0"]
        )
        row = [*times, str(100 + number), "10", *([""] if has_header else [])]
        for place in np.flatnonzero(random.random(len(row)) < 0.08):
            row[place] = random.choice(odd_cells)
        rows.append(row[: random.integers(2, 6)] if random.random() < 0.05 else row)
        marks[len(rows)] = 100 + number
    return [delimiter.join(row) for row in rows], marks


def test_each_row_of_any_table_comes_out_or_an_error_names_a_line(saved):
    random, outcomes = np.random.default_rng(0), []
    for _ in range(1500):
        lines, marks = damaged_table(random)
        try:
            columns = read_labels(saved("\n".join(lines))).columns
        except InputError as error:
            assert error.line and 1 <= error.line <= len(lines), (lines, error)
            outcomes.append("refused")
            continue
        found = dict(zip(columns["line"].tolist(), columns["azimuth"].tolist(), strict=True))
        assert found.keys() == marks.keys(), lines
        assert all(found[line] == mark for line, mark in marks.items() if str(mark) in lines[line - 1]), lines
        outcomes.append("read")
    assert 300 < outcomes.count("read") < 1200
