"""The counting code, against plain loops and SciPy."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.stats import t

from seldcli.errors import SeldError
from seldcli.events import Events
from seldcli.geometry import Transform, angle_between, to_vectors, unit
from seldcli.metrics import counts
from seldcli.metrics.jackknife import student_t
from seldcli.metrics.matching import assign
from seldcli.metrics.validation import evaluate

CLASSES = 3


def scene(random, rows=60):
    """Crowded, and with directions close enough that hits and near misses both occur."""
    frame, label = random.integers(0, 80, rows), random.integers(0, CLASSES, rows)
    return Events(
        frame // 3 * 3, label, random.permutation(rows), unit(random.normal([4, 0, 0], 1, (rows, 3)))
    )


@pytest.fixture
def pairs():
    random = np.random.default_rng(1)
    return [(scene(random), scene(random, rows)) for rows in (0, 20, 60, 200)]


def overall(evaluation):
    return pytest.approx([evaluation.er, evaluation.f, evaluation.le, evaluation.lr], abs=1e-7)


def by_loops(pairs):
    """ER, F, LE and LR of the corrected 2023 metrics."""
    n = Counter()
    for (reference, prediction), second in product(pairs, range(8)):
        misses = extras = 0
        for label in range(CLASSES):
            true = guessed = 0
            angles = defaultdict(list)
            for frame in range(10 * second, 10 * second + 10):
                ours, theirs = (
                    e.select((e.frame == frame) & (e.label == label)) for e in (reference, prediction)
                )
                true, guessed = max(true, len(ours)), max(guessed, len(theirs))
                cost = angle_between(ours.direction[ours.track.argsort(), None], theirs.direction)
                for row, column in zip(*linear_sum_assignment(cost), strict=True):
                    angles[row].append(cost[row, column])
            means = np.array([np.mean(each) for each in angles.values()])
            paired = min(true, guessed) if angles else 0
            n.update(
                n=true,
                k=len(means),
                a=means.sum(),
                tp=sum(means <= 20),
                fn=true - paired,
                fp=guessed - paired,
            )
            misses, extras = misses + true - paired, extras + guessed - paired + sum(means > 20)
        n["e"] += max(misses, extras)
    f = n["tp"] / (n["k"] + (n["fp"] + n["fn"]) / 2)
    return [n["e"] / n["n"], f, n["a"] / n["k"], n["k"] / (n["k"] + n["fn"])]


def test_the_default_metrics_equal_plain_loops(pairs):
    assert by_loops(pairs) == overall(evaluate(pairs, CLASSES))


def test_counts_add_up_in_any_order_and_batches(pairs, monkeypatch):
    whole = evaluate(pairs, CLASSES)
    monkeypatch.setattr(counts, "_ROWS_AT_ONCE", 50)
    random = np.random.default_rng(2)
    shuffled = [
        tuple(side.select(random.permutation(len(side))) for side in pair) for pair in pairs[::-1] * 2
    ]
    assert by_loops(pairs) == overall(evaluate(shuffled, CLASSES))
    assert evaluate(shuffled, CLASSES).class_f == pytest.approx(whole.class_f)


def test_turning_both_sides_changes_nothing(pairs):
    turn = Transform.rotation(170, 80, 30)
    turned = [(ours.transformed(turn), theirs.transformed(turn)) for ours, theirs in pairs]
    assert evaluate(turned, CLASSES).seld == pytest.approx(evaluate(pairs, CLASSES).seld)


def test_perfect_and_silent_predictions(pairs):
    perfect = evaluate([(ours.at_rate(50), replace(ours, track=0 * ours.track)) for ours, _ in pairs], 4)
    assert (perfect.seld, perfect.class_f.tolist()) == (0, [1, 1, 1, 0])
    assert evaluate([(ours, Events.empty()) for ours, _ in pairs], CLASSES).seld == 1


def test_named_classes_match_by_name():
    rows = np.arange(3), np.zeros(3, int), np.zeros(3, int), np.eye(3)
    reference = Events(*rows, names=("Owl",))
    guess = Events(*rows, names=("owl",)).with_classes(["dog", "owl"])
    assert evaluate([(reference, guess)], 2).f == pytest.approx(1)
    with pytest.raises(SeldError, match="whole list"):
        evaluate([(reference, Events(*rows))], 2)


def test_stereo_folds_both_sides():
    behind = Events(*np.zeros((3, 1), int), to_vectors([150], 40))
    ahead = replace(behind, direction=to_vectors([35], 0))
    assert evaluate([(behind, ahead)], 1).f == 0
    assert evaluate([(behind, ahead.folded())], 1).le == pytest.approx(5)


@pytest.mark.parametrize("shape", [(1, 4), (2, 2), (2, 5), (3, 3), (6, 7)])
def test_ties_fall_as_in_scipy(shape):
    costs = np.random.default_rng(0).integers(0, 3, (300, *shape)).astype(float)
    assert assign(costs).tolist() == [linear_sum_assignment(cost)[1].tolist() for cost in costs]


@pytest.mark.parametrize("freedom", [1, 2, 3, 10, 53, 29999])
def test_student_t(freedom):
    assert student_t(freedom) == pytest.approx(t.ppf(0.975, freedom), abs=1e-9)
