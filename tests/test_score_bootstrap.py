"""The bootstrap's intervals: their coverage, range, pairing and memory."""

import json
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from seldcli.events import Events
from seldcli.geometry import to_vectors
from seldcli.metrics import bootstrap, figures
from seldcli.metrics.blocks import figure_blocks
from seldcli.metrics.rules import EDITIONS, Rules
from seldcli.metrics.scoring import score
from seldcli.spec import ScoreOptions

OPTIONS = ScoreOptions(bootstrap=True)
FIGURES = ("er", "f", "le", "lr", "seld")


def simulated(random, files, skills=(0.7, 0.75), classes=3):
    """Each system's counts. Files differ in length and in difficulty, alike for all systems."""
    references = random.poisson(random.gamma(3, 7, (files, 1)), (files, classes))
    ease = random.beta(6, 2, (files, 1))
    systems = []
    for skill in skills:
        matched = random.binomial(references, ease ** (2 - 2 * skill))
        hits, extras = random.binomial(matched, skill), random.poisson(3 * (1 - ease), references.shape)
        misses = references - matched
        counts = {"references": references, "predictions": matched + extras, "matched": matched, "hits": hits}
        counts |= {"misses": misses, "extras": extras, "errors": np.maximum(misses, extras + matched - hits)}
        counts["angle"] = random.gamma(matched, 10 / ease)
        systems.append({name: tally.astype(float) for name, tally in counts.items()})
    return systems


def coverage(files, trials):
    """How often the macro figures' intervals, and their differences', hold those of endless files."""
    random = np.random.default_rng(0)
    first, second = (figures.macro(figures.total(each), Rules()) for each in simulated(random, 200_000))
    truth = np.array([[second[name] for name in FIGURES], [second[name] - first[name] for name in FIGURES]])
    held = np.zeros(truth.shape)
    for seed in range(trials):
        baseline, counts = simulated(random, files)
        blocks = figure_blocks(counts, baseline, Rules(), replace(OPTIONS, seed=seed), by_class=False)
        both = blocks["macro"], blocks["difference"]["macro"]
        intervals = np.array([[block["bootstrap"][name] for name in FIGURES] for block in both])
        held += (intervals[..., 0] <= truth) & (truth <= intervals[..., 1])
    return held / trials


@pytest.mark.parametrize("files", [6, 40])
def test_intervals_hold_the_truth_about_95_times_in_100(files):
    held = coverage(files, trials=200)
    assert 0.92 < held.mean() < 0.97
    assert held.min() > 0.88


def test_with_many_files_the_interval_is_scipys():
    (counts,) = simulated(np.random.default_rng(1), 300, skills=[0.7])
    ours = figure_blocks(counts, None, Rules(), OPTIONS, by_class=False)["micro"]["bootstrap"]["f"]

    def f_score(files):
        return figures.micro(figures.total(counts, files), Rules())["f"]

    theirs = stats.bootstrap([np.arange(300)], f_score, n_resamples=2000, method="percentile", rng=0)
    low, high = theirs.confidence_interval
    assert ours == pytest.approx([low, high], abs=0.06 * (high - low))


def test_memory_does_not_grow_with_files_times_resamples():
    (counts,) = simulated(np.random.default_rng(2), 30_000, skills=[0.7])
    tracemalloc.start()
    totals = bootstrap.resample({**counts, "files": np.ones((30_000, 3))}, seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # all draws at once would take 480 MB
    assert (totals["files"] == 30_000).all()


def recordings(azimuths, labels=(0, 0, 0, 1)):
    """One event in each of four files, in two rooms; None is silence."""
    files = {}
    for number, (azimuth, label) in enumerate(zip(azimuths, labels, strict=True)):
        frame = np.arange(0 if azimuth is None else 15)
        direction = to_vectors(np.full(len(frame), azimuth or 0), 0)
        files[f"room{number // 2}_{number}"] = Events(
            frame, 0 * frame + label, 0 * frame, direction, 1.0 + frame
        )
    return files


def shape(block):
    return {key: shape(value) if isinstance(value, dict) else np.shape(value) for key, value in block.items()}


@pytest.mark.parametrize("year", [None, *EDITIONS])
def test_intervals_stay_in_range_where_the_jackknife_does_not(year):
    options = replace(OPTIONS, jackknife=True, per_class=True, edition=year)
    (scores,) = score(recordings([0] * 4), [recordings([0, 80, None, None])], options)
    block = scores[scores["official_average"]]
    assert shape(block["bootstrap"]) == shape(block["jackknife"])
    assert scores["micro"]["jackknife"]["f"][0] < 0
    for name in block["bootstrap"].keys() - {"per_class"}:
        low, high = block["bootstrap"][name]
        assert 0 <= low <= block[name] <= high <= (180 if name in ("le", "doa_error") else 1)


def test_differences_are_paired_by_class_and_by_group():
    reference, shaky = recordings([0] * 4), recordings([5, 100, 60, 10])
    options = replace(OPTIONS, groups=("room",))
    first, second = score(reference, [shaky, recordings([7, 102, 62, 12])], options)
    assert np.ptp(first["micro"]["bootstrap"]["le"]) > 50
    assert second["difference"]["micro"]["bootstrap"]["le"] == pytest.approx([2, 2])
    assert second["groups"]["room0"]["difference"]["micro"]["bootstrap"]["le"] == pytest.approx([2, 2])
    assert first["groups"]["room0"]["micro"]["bootstrap"]["le"] == pytest.approx([5, 100])
    by_class = second["difference"]["macro"]
    assert by_class["per_class"]["le"] == pytest.approx([2, 2])
    assert by_class["bootstrap"]["per_class"]["le"] == [pytest.approx([2, 2]), [None, None]]  # in one file


def test_too_few_files_are_warned_of(caplog):
    score(recordings([0] * 4), [recordings([0] * 4)], OPTIONS)
    assert "too narrow" in caplog.text
    events = recordings([0] * 4)["room0_0"]
    assert score(events, [events], OPTIONS)[0]["micro"]["bootstrap"]["f"] == [None, None]
    assert "at least two files" in caplog.text


def test_the_seed_alone_decides_the_intervals(seld, tmp_path):
    for side in ("ref", "pred", "other"):
        (tmp_path / side).mkdir()
        for number in range(12):
            (tmp_path / side / f"{number}.csv").write_text(f"0,0,0,{0 if side == 'ref' else number**1.7},0\n")

    def intervals(*arguments):
        scores = json.loads(seld("score", tmp_path / "ref", *arguments, "--bootstrap", "--json").stdout)
        return scores.get("systems", [scores])[-1]["micro"]["bootstrap"]

    pred = tmp_path / "pred"
    assert intervals(pred) == intervals(tmp_path / "other", pred, "--seed", 0) != intervals(pred, "--seed", 1)
    assert "95% interval, bootstrap" in seld("score", tmp_path / "ref", pred, "--bootstrap").stdout
