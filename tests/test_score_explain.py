"""`seld score --explain`, on cases small enough to work out on paper."""

import json
from dataclasses import replace

import numpy as np
import pytest

from seldcli.events import Events
from seldcli.geometry import STEREO_FOLD, Fold, to_vectors, unit
from seldcli.metrics import batches
from seldcli.metrics.rules import EDITIONS
from seldcli.metrics.scoring import score
from seldcli.spec import ScoreOptions

ERRORS = ("misses", "false_alarms", "wrong_class", "wrong_direction", "wrong_distance")
DOG, CAT, COW = range(3)


def events(*rows, **columns):
    """Each row is frame, class, azimuth and elevation."""
    frame, label, azimuth, elevation = np.array(rows, int).reshape(-1, 4).T
    return Events(frame, label, np.zeros_like(frame), to_vectors(azimuth, elevation), **columns)


def scored(reference, prediction, **options):
    return score(reference, [prediction], ScoreOptions(explain=True, trust_classes=True, **options))[0]


def explained(reference, prediction, **options):
    return scored(reference, prediction, classes=("dog", "cat", "cow"), **options)["explain"]


def outcomes(block):
    return {name: block[name] for name in ("correct", *ERRORS) if block.get(name)}


def crowd(random, rows):
    frame, label = random.integers(0, 40, rows), random.integers(0, 3, rows)
    direction = unit(random.normal([4, 0, 0], 1, (rows, 3)))
    return Events(frame, label, np.arange(rows), direction, random.uniform(0.5, 3, rows))


@pytest.mark.parametrize(
    ("true", "guessed", "expected"),
    [
        ([], [], {}),
        ([(DOG, 0)], [(DOG, 20)], {"correct": 1}),
        ([(DOG, 0)], [(DOG, 21)], {"wrong_direction": 1}),
        ([(DOG, 0)], [(CAT, 20)], {"wrong_class": 1}),
        ([(DOG, 0)], [(CAT, 21)], {"misses": 1, "false_alarms": 1}),
        ([(DOG, 0)], [], {"misses": 1}),
        ([], [(DOG, 0)], {"false_alarms": 1}),
        ([(DOG, 0)], [(DOG, 0), (CAT, 0)], {"correct": 1, "false_alarms": 1}),
        ([(DOG, 0), (DOG, 90)], [(DOG, 90)], {"correct": 1, "misses": 1}),
        # The class goes first, as in the metrics.
        ([(DOG, 0), (CAT, 90)], [(CAT, 0), (DOG, 90)], {"wrong_direction": 2}),
        # The nearest pair, 15 and 16, would leave the other two apart.
        ([(DOG, 0), (DOG, 16)], [(CAT, 15), (COW, 35)], {"wrong_class": 2}),
        # The least total angle, 25 + 25, would pair none within the threshold.
        ([(DOG, 0), (DOG, 40)], [(CAT, 25), (COW, 65)], {"wrong_class": 1, "misses": 1, "false_alarms": 1}),
    ],
)
def test_each_kind_of_error(true, guessed, expected):
    sides = (events(*[(0, label, azimuth, 0) for label, azimuth in side]) for side in (true, guessed))
    assert outcomes(explained(*sides)) == expected


@pytest.mark.parametrize("year", EDITIONS)
def test_every_edition_tells_the_kinds_apart(year):
    true = [(frame, DOG, 0, 0) for frame in (0, 1, 2, 3, 15)]
    guessed = [(0, DOG, 10, 0), (1, DOG, 50, 0), (2, CAT, 0, 0), (4, COW, 0, 0), (15, DOG, 0, 0)]
    reference, prediction = (events(*rows, distance=np.ones(5)) for rows in (true, guessed))
    frames = 5 if year == 2019 else 1
    correct = 1 if year >= 2024 else 2  # those scorers lose the last frame
    expected = {"correct": correct, "wrong_direction": 1, "wrong_class": 1, "misses": 1, "false_alarms": 1}
    found = explained(reference, prediction, edition=year)
    assert outcomes(found) == {name: frames * count for name, count in expected.items()}
    assert (found["by_elevation"] is None) == (year == 2025)
    assert ("wrong_distance" in found) == (year >= 2024)


def test_every_row_has_one_outcome_in_every_breakdown(monkeypatch):
    random = np.random.default_rng(0)
    references = {f"{rows}": crowd(random, 150) for rows in (0, 40, 300)}
    predictions = {name: crowd(random, int(name)) for name in references}
    found = explained(references, predictions)
    paired = found["correct"] + found["wrong_direction"] + found["wrong_class"]
    assert (paired + found["misses"], paired + found["false_alarms"]) == (450, 340)
    assert len(outcomes(found)) == 5
    assert sum(each["count"] for each in found["confusions"]) == found["wrong_class"]
    for key in ("by_class", "by_sources", "by_elevation"):
        assert {name: sum(part[name] for part in found[key]) for name in outcomes(found)} == outcomes(found)
    monkeypatch.setattr(batches, "_ROWS_AT_ONCE", 50)
    assert outcomes(explained(references, predictions)) == outcomes(found)


@pytest.mark.parametrize(("year", "recall"), [(2024, True), (2025, False)])
def test_the_outcomes_give_the_figures_of_the_years_that_count_frames(year, recall):
    random = np.random.default_rng(1)
    scores = scored(crowd(random, 200), crowd(random, 200), edition=year)
    found, micro = scores["explain"], scores["micro"]
    assert found["wrong_distance"]
    assert (found["f"], found["le"]) == pytest.approx((micro["f"], micro["doa_error"]))
    assert not recall or found["lr"] == pytest.approx(micro["lr"])


def test_confusions_stand_commonest_first():
    reference = events(*[(frame, DOG if frame < 4 else CAT, 0, 0) for frame in range(5)])
    prediction = events(*[(frame, label, 0, 0) for frame, label in enumerate([CAT, COW, COW, DOG, DOG])])
    assert [tuple(each.values()) for each in explained(reference, prediction)["confusions"]] == [
        ("dog", "cow", 2, 0.5),
        ("dog", "cat", 1, 0.25),
        ("cat", "dog", 1, 1.0),
    ]


def test_figures_by_sources_and_elevation():
    reference = events((0, DOG, 0, 30), (1, DOG, 0, 30), (1, CAT, 90, -90))
    prediction = events((0, DOG, 0, 26), (1, DOG, 0, 20), (2, COW, 0, 90))
    found = explained(reference, prediction)
    assert [(part["sources"], outcomes(part), part["f"], part["le"]) for part in found["by_sources"]] == [
        (0, {"false_alarms": 1}, None, None),
        (1, {"correct": 1}, 1, 4),
        (2, {"correct": 1, "misses": 1}, 2 / 3, 10),
    ]
    assert [(part["low"], part["high"], outcomes(part)) for part in found["by_elevation"]] == [
        (-90, -45, {"misses": 1}),
        (30, 45, {"correct": 2}),
        (45, 90, {"false_alarms": 1}),
    ]


def test_mistimed_rows_lie_in_a_second_in_which_their_class_was_found():
    reference = events(*[(frame, DOG, 0, 0) for frame in range(5, 12)], (8, DOG, 90, 0))
    prediction = events(*[(frame, DOG, 0, 0) for frame in range(3, 9)], (4, CAT, 0, 0))
    found = explained(reference, prediction)
    assert (found["misses"], found["false_alarms"]) == (4, 3)
    assert found["mistimed"] == {"misses": 1, "false_alarms": 2}


@pytest.mark.parametrize(
    ("fold", "bands"),
    [(STEREO_FOLD, None), (Fold("line", (0.0, 1.0, 0.0)), None), (Fold("plane", (0.0, 0.0, 1.0)), [30])],
)
def test_what_an_array_cannot_tell_is_no_error(fold, bands):
    reference = events((0, DOG, 150, -40), (1, DOG, 150, -40))
    found = explained(reference, replace(reference, label=np.array([DOG, CAT])).folded(fold))
    assert outcomes(found) == {"correct": 1, "wrong_class": 1}
    assert (found["by_elevation"] and [part["low"] for part in found["by_elevation"]]) == bands


def test_the_command_explains_each_system(seld, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in {"ref": "0,0,0,0,0\n1,0,0,0,0\n", "a": "0,0,0,0,0\n1,1,0,0,0\n", "b": ""}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    arguments = "score", "ref.csv", "a.csv", "b.csv", "--explain", "--classes", "2019"
    systems = json.loads(seld(*arguments, "--json").stdout)["systems"]
    assert [outcomes(each["explain"]) for each in systems] == [
        {"correct": 1, "wrong_class": 1},
        {"misses": 2},
    ]
    lines = [" ".join(line.split()) for line in seld(*arguments, "--per-class").stdout.splitlines()]
    assert {"Wrong class 1 100.0%", "knock taken for drawer 1 50.0%", "Misses 2 100.0%"} <= set(lines)
    assert {"1 2 1 0 0 1 0 0.500 0.0 0.500", "knock 2 1 0 0 1 0"} <= set(lines)
