"""What `seld score` does about class lists, the ends of recordings, folds, and labels that are not files."""

import json
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

import seldcli.metrics.scoring
from seldcli.errors import SeldError
from seldcli.events import Events
from seldcli.geometry import Fold, to_vectors
from seldcli.io.labels import read_events, write_events

LIST = "start,end,class,azimuth,elevation"
ANIMALS = ("ant", "bee, queen", "cat's purr", "dog")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def put(name, *lines):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("".join(f"{line}\n" for line in lines))


def frames(numbers, label=0):
    return [f"{frame},{label},0,30,0" for frame in numbers]


def record(name, seconds):
    Path(name).parent.mkdir(exist_ok=True)
    soundfile.write(name, np.zeros((round(seconds * 4000), 4)), 4000)


@pytest.fixture
def score(seld):
    return lambda *arguments: json.loads(seld("score", *arguments, "--json").stdout)


@pytest.fixture
def refusal(seld):
    def run(*arguments):
        result = seld("score", *arguments, status=1)
        assert not result.stdout and len(result.stderr.splitlines()) == 1
        return result.stderr

    return run


def in_turn(labels, names=None):
    """A second of sound for each class given, each from another direction."""
    frame = np.add.outer(20 * np.arange(len(labels)), np.arange(10)).ravel()
    return Events(frame, np.repeat(labels, 10), 0 * frame, to_vectors(frame // 20 * 50, 0), names=names)


TRUE, OWN_INDEX = np.arange(12) % 4, np.array([2, 0, 3, 1])


@pytest.mark.parametrize("edition", [(), ("--edition", 2022)])
@pytest.mark.parametrize("references", ["named", "listed", "bare"])
def test_another_order_is_refused_with_a_way_on(score, refusal, references, edition):
    write_events(Path("ref.csv"), in_turn(TRUE, ANIMALS), "events" if references == "named" else "seld")
    write_events(Path("pred.csv"), in_turn(OWN_INDEX[TRUE]))
    put("names.txt", *ANIMALS)
    arguments = [
        "ref.csv",
        "pred.csv",
        *edition,
        *([] if references == "bare" else ["--classes", "names.txt"]),
    ]
    advice = shlex.split(re.search(r"give (--pred-classes .*) \(", refusal(*arguments))[1])
    assert advice[1].startswith("1,3,0,2" if references == "bare" else '"bee, queen",dog,ant,cat\'s purr')
    assert score(*arguments, *advice)["micro"]["f"] == 1
    assert score(*arguments, "--trust-classes")["micro"]["f"] == 0


def test_a_wrong_order_for_the_predictions_is_put_right_too(refusal):
    write_events(Path("ref.csv"), in_turn(TRUE, tuple("abcd")), "events")
    write_events(Path("pred.csv"), in_turn(OWN_INDEX[TRUE]))
    assert "--pred-classes b,d,a,c " in refusal("ref.csv", "pred.csv", "--pred-classes", "d,c,b,a")


def test_numbered_references_in_another_order_than_the_list(score, refusal):
    write_events(Path("ref.csv"), in_turn(OWN_INDEX[TRUE]))
    write_events(Path("pred.csv"), in_turn(TRUE, tuple("abcd")), "events")
    put("names.txt", *"abcd")
    assert "in the order b,d,a,c " in refusal("ref.csv", "pred.csv", "--classes", "names.txt")
    put("names.txt", *"bdac")
    assert score("ref.csv", "pred.csv", "--classes", "names.txt")["micro"]["f"] == 1


def test_a_few_events_in_the_wrong_class_are_scored(seld):
    write_events(Path("ref.csv"), in_turn([0, 1]))
    write_events(Path("pred.csv"), in_turn([1, 0]))
    assert "may be in another order" in seld("score", "ref.csv", "pred.csv").stderr


def test_the_class_list_beside_the_references_is_used(score):
    put("set/classes.txt", "owl", "ant")
    put("set/metadata/test/a.csv", *frames(range(10), label=1))
    put("pred/a.csv", LIST, "0,1,ant,30,0", "2,3,unknown,0,0")
    scores = score("set/metadata/test", "pred")
    assert scores["classes"] == ["owl", "ant", "unknown"]
    assert scores["macro"]["per_class"]["f"] == [None, 1, 0]


def test_two_sides_that_share_no_name_are_refused(score, refusal):
    put("ref.csv", LIST, "0,1,rain,30,0")
    put("pred.csv", LIST, "0,1,002 - Rain,30,0")
    assert "pred.csv: shares no class name" in refusal("ref.csv", "pred.csv")
    put("both.txt", "rain", "002 - Rain")
    assert score("ref.csv", "pred.csv", "--classes", "both.txt")["micro"]["f"] == 0


def padding(first, stop, period=50):
    """What a network finds in zeros: the same in each of its spans."""
    return [f"{frame},5,0,{100 + frame % period * 0.01:.2f},0" for frame in range(first, stop)]


@pytest.mark.parametrize("tail", [padding(100, 800), padding(100, 2000, period=2000)])
def test_padding_is_dropped_with_the_audio_and_refused_without(seld, score, refusal, tail):
    put("ref/a.csv", *frames(range(5, 55)))
    put("plain/a.csv", *frames(range(5, 55)), *frames([99], label=1))
    put("padded/a.csv", *frames(range(5, 55)), *frames([99], label=1), *tail)
    record("audio/a.wav", 9.95)
    assert re.search("padded/a.csv: .* padding; .*--audio", refusal("ref", "plain", "padded"))

    plain, padded = score("ref", "plain", "padded", "--audio", "audio")["systems"]
    assert padded["micro"] == plain["micro"] == score("ref", "plain")["micro"]
    assert plain["micro"]["er"] == pytest.approx(1 / 6)  # the late false alarm counts
    assert (plain["rows_past_end"], padded["rows_past_end"]) == (0, len(tail))
    assert f"{len(tail):,} rows past the end" in seld("score", "ref", "padded", "--audio", "audio").stdout

    for year in (2021, 2023):
        without, with_audio = (
            score("ref", "padded", "--edition", year, *more) for more in ([], ["--audio", "audio"])
        )
        assert without["micro"] == with_audio["micro"]
        assert "corrected" not in without
        assert with_audio["corrected"]["micro"]["er"] == plain["micro"]["er"]


@pytest.mark.parametrize("late", [range(100, 600), range(3000, 3050), range(100, 6000, 100)])
def test_ordinary_late_false_alarms_count(score, late):
    put("ref.csv", *frames(range(10)))
    put("pred.csv", *frames(range(10)), *frames(late, label=1))
    assert score("ref.csv", "pred.csv")["micro"]["er"] == len({frame // 10 for frame in late})


def test_audio_that_does_not_fit_the_references_is_refused(refusal):
    put("ref/a.csv", *frames(range(100)))
    record("audio/b.wav", 2)
    assert "no audio in audio" in refusal("ref", "ref", "--audio", "audio")
    assert "audio/b.wav ends at 2 s" in refusal("ref/a.csv", "ref/a.csv", "--audio", "audio/b.wav")


def test_without_an_edition_2025_is_corrected(score):
    put("a.csv", "frame,class,source,azimuth,distance,onscreen", "0,0,0,30,200,1", "1,0,0,30,200,1")
    scores = score("a.csv", "a.csv")
    assert (scores["metric"], scores["macro"]["f"]) == ("DCASE 2025 metrics, corrected", 1)
    assert score("a.csv", "a.csv", "--edition", 2025)["macro"]["f"] == pytest.approx(1 / 13)


def test_a_short_2019_recording_is_not_filled_with_silence(score):
    put("ref.csv", "sound_event_recording,start_time,end_time,ele,azi,dist", "knock,1.005,2.975,0,0,1")
    put("pred.csv")
    record("take.wav", 4)
    assert score("ref.csv", "pred.csv")["micro"]["frame_recall"] == pytest.approx(1 / 3)
    assert score("ref.csv", "pred.csv", "--audio", "take.wav")["micro"]["frame_recall"] == pytest.approx(
        1 / 2
    )
    official = score("ref.csv", "pred.csv", "--edition", 2019)
    assert official["micro"]["frame_recall"] == pytest.approx(29 / 30)
    assert official["corrected"]["causes"] == ["it counts 2,850 frames past the end as rightly silent"]


def test_each_difference_and_group_has_its_corrected_figure(seld, score):
    for name in ("room1_a", "room2_b"):
        put(f"ref/{name}.csv", *frames([1]))
        put(f"one/{name}.csv", *frames([1, 50] if name == "room1_a" else [1]))
        put(f"two/{name}.csv", *frames([1]))
    arguments = "ref", "one", "two", "--edition", 2023, "--group", "room", "--per-file"
    one, two = score(*arguments)["systems"]
    assert (two["difference"]["micro"]["er"], two["corrected"]["difference"]["micro"]["er"]) == (0, -0.5)
    assert [group["corrected"]["micro"]["er"] for group in one["groups"].values()] == [1, 0]
    assert [each.get("corrected", each)["er"] for each in one["per_file"]] == [1, 0]
    rows = [re.split(r"\s{2,}", line.strip())[:2] for line in seld("score", *arguments).stdout.splitlines()]
    rows = [row for row in rows if row[0] != "95% interval"]
    assert rows[rows.index(["micro two", "0.000"]) + 1 :][:3] == [
        ["minus the first", "+0.000"],
        ["corrected", "0.000"],
        ["minus the first, corrected", "-0.500"],
    ]
    assert rows[rows.index(["room1 (1)", "0.000"]) + 1] == ["corrected", "1.000"]


def test_skip_scores_the_files_of_both_sides(score, refusal):
    for name in ("ref/a", "ref/b", "pred/b", "pred/c"):
        put(f"{name}.csv", *frames([1]))
    assert "pred/c.csv: no reference in ref; --missing skip" in refusal("ref", "pred", "--missing", "empty")
    assert score("ref", "pred", "--missing", "skip")["files"] == 1


def test_vectors_without_a_track_are_not_read_as_angles(score, refusal):
    put("ref.csv", LIST, "0.5,1.5,7,45,0")
    put("pred.csv", *(f"{frame},7,1.0,1.0,0.0" for frame in range(5, 15)))
    assert "--pred-dialect" in refusal("ref.csv", "pred.csv")
    assert score("ref.csv", "pred.csv", "--pred-dialect", "l3das")["micro"]["le"] == 0


@pytest.mark.parametrize(
    ("fold", "words"),
    [
        (Fold.about("plane", np.array([0, 0, 1.0])), "a flat array"),
        (Fold.about("plane", np.array([1.0, 0, 0])), "a flat array"),
        (Fold.about("line", np.array([0, 1.0, 0])), "a line"),
    ],
)
@pytest.mark.parametrize("dialect", ["seld", "events"])
def test_references_are_folded_for_the_files_that_need_it(score, fold, words, dialect):
    truth = replace(in_turn([0, 0]), direction=to_vectors(np.repeat([150, -120], 10), -40))
    for name in ("ref/a", "ref/b", "pred/b"):
        write_events(Path(f"{name}.csv"), truth)
    write_events(Path("pred/a.csv"), truth.folded(fold), dialect)
    scores = score("ref", "pred")
    assert scores["micro"]["le"] < 0.1
    assert words in scores["metric"]
    write_events(Path("pred/b.csv"), replace(truth.folded(fold), fold=None))  # a full array's mistake
    assert score("ref", "pred")["micro"]["f"] == 0.5


def test_events_in_memory_score_as_their_files(score):
    truth, guess = in_turn([0, 1, 2]), in_turn([0, 1, 1], names=("owl", "ant", "bee"))
    write_events(Path("ref/a.csv"), truth)
    write_events(Path("pred/a.csv"), guess)
    expected = score("ref", "pred")["micro"]
    for reference, prediction in [
        ("ref/a.csv", guess),
        (truth, "pred/a.csv"),
        (truth, guess),
        ("ref", {"a": guess}),
        ({"a.wav": truth.with_classes(guess.names).with_classes(sorted(guess.names))}, {"a": guess}),
    ]:
        assert seldcli.metrics.scoring.score(reference, [prediction])[0]["micro"] == pytest.approx(expected)
    with pytest.raises(SeldError, match="needs one reference file"):
        seldcli.metrics.scoring.score("ref", [guess])
    write_events(Path("list.csv"), guess, "events")  # whose names, once read, are not the model's list
    with pytest.raises(SeldError, match="--classes"):
        seldcli.metrics.scoring.score(in_turn([0, 1]), [read_events(Path("list.csv"))])


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory as Linux gives it")
def test_day_long_events_take_under_a_gigabyte():
    put("a.csv", LIST, *(f"0,86399,{label},{30 * label},0" for label in range(5)))
    script = """
import re
from seldcli.metrics.scoring import score
assert score("a.csv", ["a.csv"])[0]["micro"]["f"] == 1
print(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])
"""
    kilobytes = int(subprocess.run([sys.executable, "-c", script], check=True, capture_output=True).stdout)
    assert kilobytes < 900_000
