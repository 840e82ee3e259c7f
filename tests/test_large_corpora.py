"""The default length and batch, weighted examples, loading in workers, and Muon by shape."""

import multiprocessing
import os
import signal
import sys
import time
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from seldcli.errors import InputError, SeldError
from seldcli.io.corpus import find_inputs
from seldcli.io.modelfile import read_model
from seldcli.model import NetworkSpec
from seldcli.nn.device import on_cores
from seldcli.nn.recipe import PAPER, Recipe
from seldcli.presets import feature_spec
from seldcli.recordings.labelled import choose_classes, find_labelled
from seldcli.spec.audio import INPUT_SUFFIXES
from seldcli.spec.training import TrainingOptions
from seldcli.training import budget, loop
from seldcli.training.budget import Budget, batch_size, usual_steps
from seldcli.training.checkpoint import History
from seldcli.training.data import Segments
from seldcli.training.distributed import Ranks
from seldcli.training.examples import prepare
from seldcli.training.optimisers import orthogonalised
from seldcli.training.prefetch import prefetched

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="workers load only on Linux")
RECIPE = Recipe(frames=10, batch=4, augment=frozenset({"spatial", "spectral", "blend", "mask"}))


@pytest.fixture(scope="module")
def segments(scenes, tmp_path_factory):
    recordings = find_labelled(find_inputs([scenes / "foa"], INPUT_SUFFIXES), [scenes / "metadata"])
    classes = choose_classes(recordings, None)
    spec = NetworkSpec("seldnet", "cartesian", feature_spec("dcase", "foa"), len(classes), tracks=2)
    recordings = [each.with_classes(classes) for each in recordings]
    return Segments(
        prepare(recordings, spec.features, tmp_path_factory.mktemp("features"), 1), spec, RECIPE, 0
    )


def with_loaders(loaders, device="cpu"):
    ranks = Ranks(torch.device(device), 8, 1)
    ranks.loaders = loaders
    return ranks


def weights_and_curve(path):
    model = read_model(path)
    curve = [{**point, "seconds": None} for point in model.training[-1]["curve"]]
    return {name: array.tobytes() for name, array in model.tensors.items()}, curve


def test_the_default_grows_with_the_corpus():
    assert [usual_steps(Recipe(), per_epoch) for per_epoch in (1, 188, 666)] == [400, 5640, 19_980]
    hours_200 = usual_steps(Recipe(), 22_500)
    assert 5 * 22_500 < hours_200 < 6 * 22_500
    assert usual_steps(Recipe(), 4 * 22_500) == pytest.approx(2 * hours_200, abs=1)
    assert usual_steps(Recipe(), 10**7) == 2 * 10**7
    steps = [usual_steps(Recipe(), per_epoch) for per_epoch in range(1, 10**6, 97)]
    assert steps == sorted(steps)
    assert usual_steps(PAPER, 22_500) == PAPER.epochs * 22_500
    assert Budget.of(TrainingOptions(steps=7), Recipe(), 22_500, 0).steps == 7


@pytest.mark.parametrize(
    ("device", "hours", "recipe", "options", "resumed", "expected"),
    [
        ("cpu", 200, Recipe(), {}, None, 8),
        ("cuda", 2, Recipe(), {}, None, 8),
        ("cuda", 10, Recipe(), {}, None, 16),
        ("mps", 200, Recipe(), {}, None, 64),
        ("cuda", 200, Recipe(), {"epochs": 1}, None, 8),
        ("cuda", 200, Recipe(), {"steps": 10**6}, None, 8),
        ("cuda", 200, Recipe(batch_growth=1), {}, None, 8),
        ("cuda", 200, PAPER, {}, None, 8),
        ("cuda", 200, Recipe(), {}, History(), 8),  # as version 1 stored it
        ("cpu", 200, Recipe(), {}, History(batch=64), 64),
    ],
)
def test_a_gpu_enlarges_the_batch_of_a_long_run(device, hours, recipe, options, resumed, expected):
    examples = [SimpleNamespace(frames=36_000)] * hours
    assert (
        batch_size(recipe, TrainingOptions(**options), examples, with_loaders(0, device), resumed) == expected
    )


def test_the_default_is_logged_and_outlasts_a_change_of_default(train, monkeypatch, tmp_path):
    monkeypatch.setattr(budget, "usual_steps", lambda *_: 5)
    said = train(tmp_path / "unbroken", "--steps", None).stderr
    assert "5 steps of 2 segments" in said and "--epochs" in said
    with monkeypatch.context() as patch:
        interrupt_at(3, patch)
        train(tmp_path / "m", "--steps", None, status=130)
    monkeypatch.setattr(budget, "usual_steps", lambda *_: 9)
    train(tmp_path / "m", "--steps", None, "--resume")
    assert weights_and_curve(tmp_path / "m") == weights_and_curve(tmp_path / "unbroken")


def test_segments_are_drawn_in_proportion_to_their_weights(segments):
    def visits(weights):
        examples = [
            replace(each, weight=weight) for each, weight in zip(segments.examples, weights, strict=True)
        ]
        weighted = Segments(examples, segments.spec, RECIPE, 0)
        return np.stack([weighted._order(epoch) for epoch in range(200)])

    assert np.array_equal(visits([3, 3, 3, 3]), visits([1, 1, 1, 1]))
    drawn = visits([6, 2, 1, 1])
    assert drawn.shape == visits([1, 1, 1, 1]).shape
    shares = np.bincount(segments.starts[drawn.ravel(), 0]) / drawn.size
    assert shares == pytest.approx([0.6, 0.2, 0.1, 0.1], abs=0.02)


def interrupt_at(number, monkeypatch):
    calls, step = count(), loop.Loop._step

    def interrupted_step(self):
        if next(calls) == number:
            raise KeyboardInterrupt
        step(self)

    monkeypatch.setattr(loop.Loop, "_step", interrupted_step)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)


@on_linux
@pytest.mark.parametrize("cores", [1, 2])
def test_workers_and_resuming_change_no_weight(train, monkeypatch, tmp_path, cores):
    settings = "--steps", 6, "--batch-size", 8, "-j", cores, "--augment", "blend", "--augment", "mask"
    train(tmp_path / "alone", *settings)
    monkeypatch.setenv("SELD_LOADERS", "2")
    with monkeypatch.context() as patch:
        interrupt_at(3, patch)
        train(tmp_path / "m", *settings, status=130)
    assert not multiprocessing.active_children()
    monkeypatch.setenv("SELD_LOADERS", "1")
    train(tmp_path / "m", *settings, "--resume")
    assert weights_and_curve(tmp_path / "m") == weights_and_curve(tmp_path / "alone")


def test_losses_that_are_read_late_give_the_same_curve_and_the_same_error(train, monkeypatch, tmp_path):
    diverging = "--learning-rate", 1e6, "--steps", 15
    train(tmp_path / "prompt", "--steps", 6)
    error = train(tmp_path / "x", *diverging, status=1).stderr
    start = loop.Loop.__init__

    def as_on_a_gpu(self, *arguments):
        start(self, *arguments)
        self.most_unread = 4

    monkeypatch.setattr(loop.Loop, "__init__", as_on_a_gpu)
    train(tmp_path / "late", "--steps", 6)
    assert weights_and_curve(tmp_path / "late") == weights_and_curve(tmp_path / "prompt")
    assert "diverged at step" in error and train(tmp_path / "x", *diverging, status=1).stderr == error


@on_linux
def test_loading_leaves_the_callers_state_and_no_descriptors(segments):
    def load(loaders):
        with prefetched(segments, with_loaders(loaders), first_step=5) as batches:
            return [(batch.features.numpy().tobytes(), seed) for batch, seed in islice(batches, 40)]

    with on_cores(3):
        state, threads = torch.get_rng_state(), torch.get_num_threads()
        descriptors = len(list(Path("/proc/self/fd").iterdir()))
        alone = load(0)
        assert load(2) == alone
        assert len(list(Path("/proc/self/fd").iterdir())) <= descriptors
        assert torch.get_rng_state().equal(state) and torch.get_num_threads() == threads


@on_linux
@pytest.mark.parametrize("loaders", [0, 1])
def test_a_file_cut_short_is_named(segments, tmp_path, loaders):
    example = segments.examples[0]
    (path := tmp_path / "cut.npy").write_bytes(example.features.path.read_bytes())
    copied = Segments(
        [replace(example, features=replace(example.features, path=path))], segments.spec, RECIPE, 0
    )
    with pytest.raises(InputError) as caught, prefetched(copied, with_loaders(loaders)) as batches:
        os.truncate(path, 1000)
        next(batches)
    assert str(caught.value) == f"{path}: was cut short while in use"
    assert not multiprocessing.active_children()


@on_linux
def test_a_killed_worker_is_an_error_and_no_hang(segments):
    with (
        pytest.raises(SeldError, match="worker was killed"),
        prefetched(segments, with_loaders(1)) as batches,
    ):
        next(batches)
        multiprocessing.active_children()[0].kill()
        list(islice(batches, 10))


@on_linux
def test_workers_end_with_a_killed_parent(segments):
    def is_running(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
        except OSError:
            return False

    ours, theirs = multiprocessing.Pipe()

    def load_and_die():
        with prefetched(segments, with_loaders(2)) as batches:
            list(islice(batches, 2))
            theirs.send([each.pid for each in multiprocessing.active_children()])
            os.kill(os.getpid(), signal.SIGKILL)

    parent = multiprocessing.get_context("fork").Process(target=load_and_die)
    parent.start()
    workers = ours.recv()
    parent.join()
    deadline = time.monotonic() + 30
    while any(map(is_running, workers)) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert len(workers) == 2 and not any(map(is_running, workers))


@on_linux
def test_a_batch_is_not_overwritten_while_it_is_in_use(segments):
    with prefetched(segments, with_loaders(0)) as alone, prefetched(segments, with_loaders(2)) as ahead:
        for expected, (batch, _) in islice(zip(alone, ahead, strict=True), 7):
            time.sleep(0.05)  # for the workers to get as far as they can
            assert all(map(torch.equal, batch, expected.batch))


def test_muon_by_shape_follows_its_polynomial_in_each_singular_value():
    generator = torch.Generator().manual_seed(0)
    shapes = (8, 20), (5, 5), (30, 8), (8, 8), (1, 9), (8, 20)
    matrices = [10.0**number * torch.randn(shape, generator=generator) for number, shape in enumerate(shapes)]
    *results, of_zeros = orthogonalised([*matrices, torch.zeros(8, 9)])
    for matrix, result in zip(matrices, results, strict=True):
        left, values, right = np.linalg.svd(matrix.double().numpy(), full_matrices=False)
        values /= (values**4).sum() ** 0.25
        for _ in range(4):
            values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
        assert result.numpy() == pytest.approx(left * values @ right, abs=1e-3)
    assert not of_zeros.any()
