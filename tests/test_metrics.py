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
from seldcli.geometry import Fold, Transform, angle_between, to_vectors, unit
from seldcli.metrics import batches, counts
from seldcli.metrics.class_order import better_order
from seldcli.metrics.jackknife import student_t
from seldcli.metrics.matching import assign
from seldcli.metrics.rows import rows_of
from seldcli.metrics.rules import EDITIONS, Rules
from seldcli.metrics.scoring import score
from seldcli.metrics.validation import evaluate
from seldcli.spec import ScoreOptions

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
    monkeypatch.setattr(batches, "_ROWS_AT_ONCE", 50)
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


def test_each_file_is_folded_as_its_own_prediction():
    below = Events(*np.zeros((3, 1), int), to_vectors([150], -40))
    flat, line = Fold.about("plane", np.eye(3)[2]), Fold.about("line", np.eye(3)[1])
    folded = [(below, below.folded(fold)) for fold in (flat, line, None)]
    assert evaluate(folded, 1).le == pytest.approx(0, abs=1e-6)
    above = replace(below, direction=to_vectors([150], 40))
    assert evaluate([*folded, (below, above)], 1).le == pytest.approx(80 / 4)


@pytest.mark.parametrize("year", EDITIONS)
def test_every_edition_ranks_perfect_before_rough_before_silent(pairs, year):
    truth = [replace(ours, distance=np.full(len(ours), 2.0)) for ours, _ in pairs]
    perfect = evaluate([(each, each) for each in truth], CLASSES, year)
    rough = evaluate([(each, each.select(slice(40))) for each in truth], CLASSES, year)
    silent = evaluate([(each, Events.empty()) for each in truth], CLASSES, year)
    assert perfect.seld == pytest.approx(0, abs=1e-5)
    assert perfect.seld < rough.seld < silent.seld <= 1
    too_far = evaluate([(each, replace(each, distance=3 * each.distance)) for each in truth], CLASSES, year)
    assert (too_far.f, too_far.rel_distance_error) == ((0, pytest.approx(2)) if year >= 2024 else (1, None))


@pytest.mark.parametrize("year", [2020, 2021, 2023, 2024])
def test_validation_gives_the_corrected_figures_of_the_command(pairs, year):
    pairs = [[replace(side, distance=2 + side.direction[:, 1]) for side in pair] for pair in pairs]
    references, predictions = ({str(n): pair[side] for n, pair in enumerate(pairs)} for side in (0, 1))
    (scores,) = score(references, [predictions], ScoreOptions(edition=year))
    assert evaluate(pairs, CLASSES, year).seld == pytest.approx(
        scores.get("corrected", scores)["micro"]["seld"]
    )


@pytest.mark.parametrize("year", EDITIONS)
@pytest.mark.parametrize("corrected", [False, True])
def test_a_long_file_counts_the_same_in_pieces(year, corrected, monkeypatch):
    random = np.random.default_rng(3)
    pair = [rows_of(scene(random, 400)) for _ in range(2)]
    for rows in pair:  # on both sides of several minutes' borders
        rows["frame"] = rows["frame"] // 3 + random.integers(1, 5, 400) * 3000 - 13
    rules = Rules(EDITIONS[year], corrected)
    whole, faults = counts.count([pair, pair], CLASSES, rules)
    monkeypatch.setattr(batches, "_ROWS_AT_ONCE", 50)
    in_pieces, their_faults = counts.count([pair, pair], CLASSES, rules)
    assert their_faults == faults
    for name, tally in whole.items():
        np.testing.assert_allclose(in_pieces[name], tally)


def one_after_another(labels):
    """An event of five frames for each class given."""
    frame = np.add.outer(10 * np.arange(len(labels)), np.arange(5)).ravel()
    return rows_of(Events(frame, np.repeat(labels, 5), 0 * frame, to_vectors(frame // 10 * 50, 0)))


def is_refused(true, guessed, classes):
    better = better_order([(one_after_another(true), one_after_another(guessed))], classes, Rules())
    return bool(better and better.decisive)


@pytest.mark.parametrize(("classes", "events"), [(2, 10), (3, 12), (5, 8), (11, 6), (11, 30), (13, 300)])
def test_classes_at_chance_are_not_taken_for_another_order(classes, events):
    draws = np.random.default_rng(classes).integers(0, classes, (100, 2, events))
    assert sum(is_refused(true, guessed, classes) for true, guessed in draws) <= 2


def test_systematic_mistakes_are_not_taken_for_another_order():
    true = np.arange(200) % 4
    assert not is_refused(true, 0 * true, 4)
    assert not is_refused(true, np.array([2, 2, 0, 0])[true], 4)
    assert not is_refused(true, np.array([1, 1, 2, 3])[true], 4)


@pytest.mark.parametrize(("accuracy", "events"), [(1, 22), (0.8, 60), (0.4, 600)])
def test_another_order_is_found_even_of_a_weak_system(accuracy, events):
    random = np.random.default_rng(events)
    true, own_index = np.arange(events) % 11, random.permutation(11)
    guessed = np.where(random.random(events) < accuracy, true, random.integers(0, 11, events))
    better = better_order([(one_after_another(true), one_after_another(own_index[guessed]))], 11, Rules())
    assert better.decisive
    assert better.order[own_index].tolist() == list(range(11))


@pytest.mark.parametrize("shape", [(1, 4), (2, 2), (2, 5), (3, 3), (6, 7)])
def test_ties_fall_as_in_scipy(shape):
    costs = np.random.default_rng(0).integers(0, 3, (300, *shape)).astype(float)
    assert assign(costs).tolist() == [linear_sum_assignment(cost)[1].tolist() for cost in costs]


@pytest.mark.parametrize("freedom", [1, 2, 29, 30, 53, 29999])
def test_student_t(freedom):
    assert student_t(freedom) == pytest.approx(t.ppf(0.975, freedom), abs=1e-9)
