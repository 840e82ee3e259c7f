"""Merging systems by vote, in the library and in `seld convert`."""

from dataclasses import replace
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest

from seldcli.errors import SeldError
from seldcli.events import Events
from seldcli.geometry import Fold, to_vectors, unit
from seldcli.metrics.validation import evaluate
from seldcli.voting import vote

EVENTS = "start_s,end_s,class,azimuth,elevation"


def heard(*azimuths, label=0):
    """Sources of one class in one frame."""
    zeros = np.zeros(len(azimuths), int)
    return Events(zeros, zeros + label, np.arange(len(azimuths)), to_vectors(azimuths, 0))


def sources(events):
    return sorted(zip(events.angles()[0].round().tolist(), events.confidence.round(2).tolist(), strict=True))


@pytest.mark.parametrize(
    ("systems", "min_votes", "expected"),
    [
        ([(0,), (10,), ()], None, [(5, 0.67)]),
        ([(0,), (), ()], None, []),
        ([(), ()], None, []),
        ([(0,), (), ()], 1, [(0, 0.33)]),
        ([(0,), (0,), (), ()], None, []),  # half is no majority
        ([(0,), (10,), (120,)], None, [(5, 0.67)]),
        ([(0,), (60,), (120,)], None, []),
        ([(172,), (-176,)], None, [(178, 1)]),
        ([(0, 90), (92, 2), (94,)], None, [(1, 0.67), (92, 1)]),  # whatever the tracks
        ([(0, 2), (), ()], None, []),  # a system has one vote
        ([(0, 26), (20, 50)], None, [(10, 1), (38, 1)]),  # though 26 and 20 are nearest
    ],
)
def test_votes_in_one_frame(systems, min_votes, expected):
    assert sources(vote([heard(*each) for each in systems], min_votes)) == expected


def test_classes_do_not_vote_for_one_another():
    assert not len(vote([heard(0), heard(0, label=1)]))


def test_folds():
    above, line = Fold("plane", (0.0, 0.0, 1.0)), Fold("line", (0.0, 1.0, 0.0))
    low = replace(heard(0), direction=to_vectors([0], -40))
    merged = vote([low, low.folded(above)])
    assert (merged.fold, merged.angles()[1].round().tolist()) == (above, [40])
    with pytest.raises(SeldError, match="fold directions differently"):
        vote([low.folded(above), low.folded(line)])


def reference(random):
    """Three moving sources of 20 s, two of them of one class."""
    frame, track = np.divmod(np.arange(600), 3)
    direction = to_vectors(random.uniform(0, 360) + 120 * track + frame, 10 * track)
    return Events(frame, track // 2, track, direction)


def perturbed(random, events):
    """With misses, false alarms, wrong classes, noisy directions and tracks at random."""
    false = replace(events, direction=unit(random.normal(size=(len(events), 3))))
    parts = [part.select(random.random(len(part)) < share) for part, share in ((events, 0.85), (false, 0.1))]
    rows = Events.concatenate(parts)
    label = np.where(random.random(len(rows)) < 0.05, 1 - rows.label, rows.label)
    direction = unit(rows.direction + random.normal(0, 0.12, (len(rows), 3)))
    return Events(rows.frame, label, random.integers(0, 3, len(rows)), direction)


@pytest.mark.parametrize("seed", range(3))
def test_the_vote_beats_each_member(seed):
    random = np.random.default_rng(seed)
    truth = reference(random)
    members = [perturbed(random, truth) for _ in range(3)]
    merged, *alone = (evaluate([(truth, each)], 2, edition=2024) for each in (vote(members), *members))
    assert merged.f > max(each.f for each in alone) + 0.05
    assert merged.le < 0.8 * min(each.le for each in alone)


def test_the_order_of_the_systems_does_not_matter():
    random = np.random.default_rng(0)
    truth = reference(random)
    first, *others = map(vote, permutations([perturbed(random, truth) for _ in range(3)]))
    assert all(np.array_equal(first.direction, other.direction) for other in others)


def test_tracks_follow_directions():
    truth = reference(np.random.default_rng(0))
    merged = vote([truth, replace(truth, track=truth.frame % 3)])
    assert [(row["start"], row["end"]) for row in merged.rows()] == [(0, 20)] * 3


@pytest.fixture
def merge(seld, tmp_path, monkeypatch):
    """Writes files whose rows are separated by spaces, and merges them. A path begins with its system."""
    monkeypatch.chdir(tmp_path)

    def run(files, *options, to="seld", out="merged", status=0):
        for name, rows in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text("".join(f"{row}\n" for row in rows.split()))
        systems = dict.fromkeys(Path(name).parts[0] for name in files)
        return seld("convert", "--vote", *systems, "--to", to, "-o", out, "-j", 1, *options, status=status)

    return run


def written(name="merged/x.csv"):
    return Path(name).read_text().split()


def test_confidence_is_the_share_of_votes(merge):
    files = {"a/x.csv": "0,1,0,0,0 1,1,0,0,0", "b/sub/x.csv": "0,1,5,10,0 1,1,5,10,0", "c/x.csv": "9,0,0,0,0"}
    assert merge(files, to="events").stdout == "merged/x.csv\n"
    assert written() == [f"{EVENTS},confidence", "0,0.2,1,5,0,0.667"]
    merge(files, "--min-votes", 1, "--min-seconds", 0.2)
    assert written() == ["0,1,0,5,0", "1,1,0,5,0"]
    merge(files, "--min-votes", 3)
    assert written() == []


def test_a_missing_or_bad_file_is_named_and_the_rest_are_merged(merge):
    files = dict.fromkeys(["a/x.csv", "b/x.csv", "b/y.csv", "b/bad.csv"], "0,0,0,0,0")
    result = merge({**files, "a/bad.csv": "0,0,0,0,0 1,0,0,what,0"}, status=1)
    assert "a: has nothing for b/y.csv" in result.stderr
    assert "a/bad.csv:2" in result.stderr
    assert [path.name for path in Path("merged").iterdir()] == ["x.csv"]


def test_equal_stems_go_by_their_folders(merge):
    files = {f"{system}/{day}/x.v1.csv": f"{day},0,0,0,0" for system in "ab" for day in (1, 2)}
    merge(files)
    assert [written(f"merged/{day}/x.v1.csv") for day in (1, 2)] == [["1,0,0,0,0"], ["2,0,0,0,0"]]


def test_names_get_one_order_in_all_files(merge):
    files = {f"{system}/x.csv": f"{EVENTS} 0,0.1,{name},0,0" for system, name in (("a", "dog"), ("b", "Dog"))}
    files |= {f"{system}/y.csv": f"{EVENTS} 0,0.1,cat,0,0" for system in "ab"}
    assert "from index 0: cat, dog" in merge(files).stderr
    assert (written(), written("merged/y.csv")) == (["0,1,0,0,0"], ["0,0,0,0,0"])


def test_indices_meet_names_only_through_a_list(merge):
    files = {"a/x.csv": f"{EVENTS} 0,0.1,dog,0,0", "b/x.csv": "0,1,0,0,0"}
    assert "b/x.csv: has class indices" in merge(files, status=1).stderr
    merge({**files, "b/classes.txt": "yak dog"}, to="events")
    assert written()[1] == "0,0.1,dog,0,0,1"


def test_indices_in_another_order_are_warned_of(merge):
    def rows(shift):
        return " ".join(f"{2 * step},{(step + shift) % 3},0,0,0" for step in range(30))

    assert not merge({"a/x.csv": rows(0), "b/x.csv": rows(0)}).stderr
    assert (
        "b: seems to number its classes otherwise" in merge({"a/x.csv": rows(0), "b/x.csv": rows(1)}).stderr
    )


def test_frame_rates_and_units_are_converted(merge):
    fine = "sound_event_recording,start_time,end_time,ele,azi,dist knock,0,0.28,0,10,0"  # in frames of 20 ms
    merge({"a/x.csv": "1,0,0,0,0", "b/x.csv": fine}, "--classes", 2019)
    assert written() == ["1,0,0,5,0"]
    header = "frame,class,track,azimuth,elevation,distance_"
    files = {"a/x.csv": f"{header}m 0,0,0,0,0,1", "b/x.csv": f"{header}cm 0,0,0,0,0,200"}
    merge(files)
    assert written() == [f"{header}m", "0,0,0,0,0,1.5"]
    assert "c/x.csv: has no distances" in merge({**files, "c/x.csv": "0,0,0,0,0"}).stderr
    assert written() == ["0,0,0,0,0"]


def test_stereo(merge):
    header = "frame,class,source,azimuth,distance,onscreen"
    rows = {"a": "0,0,0,30,100,1", "b": "0,0,0,150,200,1", "c": "0,0,0,30,300,0"}
    merge({f"{system}/x.csv": f"{header} {row}" for system, row in rows.items()}, to="2025")
    assert written() == [header, "0,0,0,30,200,1"]


def test_single_files_and_tables(merge):
    assert merge({"a.csv": "0,0,0,0,0", "b.csv": "0,0,0,10,0"}, out="-").stdout == "0,0,0,5,0\n"
    merge({"all.csv": f"file,{EVENTS} x.wav,0,0.1,0,0,0 y.wav,,,,,", "c/x.csv": "0,0,0,10,0", "c/y.csv": ""})
    assert (written(), written("merged/y.csv")) == (["0,0,0,5,0"], [])


def test_writes(merge):
    files = {"a/x.csv": "0,0,0,0,0", "b/x.csv": "0,0,0,10,0"}
    assert "is an input" in merge(files, "--force", out="b", status=1).stderr
    merge(files, out="a/merged")
    merge({**files, "b/x.csv": "0,0,0,20,0"}, out="a/merged")
    assert written("a/merged/x.csv") == ["0,0,0,10,0"]
    Path("a/merged/x.csv").write_text("mine")
    assert "--force" in merge(files, out="a/merged", status=1).stderr
    assert written("a/merged/x.csv") == ["mine"]


def test_mistaken_arguments(merge, seld):
    files = dict.fromkeys(["a/x.csv", "a/y.csv", "b/x.csv", "b/y.csv"], "0,0,0,0,0")
    assert "cannot give 3 votes" in merge(files, "--min-votes", 3, status=2).stderr
    assert "label dialect" in merge(files, to="foa", status=2).stderr
    assert "given twice" in merge(files, "b/../a", status=1).stderr
    assert "two or more" in merge({"a/x.csv": ""}, status=2).stderr
    assert (
        "several recordings" in seld("convert", *files, "--vote", "--to", "seld", "-o", "m", status=1).stderr
    )
