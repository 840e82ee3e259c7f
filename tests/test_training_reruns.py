"""What a training may replace, when it is due again, and what survives a move or a copy."""

import os
import random
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import torch
from folders import names_in
from plane_waves import noise, record, save

from seldcli.errors import SeldError
from seldcli.io.modelfile import read_model
from seldcli.training import job, loop

TINY = {"model": "seldnet", "width": 0.125, "steps": 2, "batch_size": 2, "cores": 1}
CURRENT = "is current"


def make_project(folder, takes=4, seed=0):
    """Takes of 3 s in `foa`, and in `metadata` their labels, with two classes in turn."""
    (folder / "metadata").mkdir(parents=True)
    for number in range(takes):
        save(folder / f"foa/take{number}.wav", record(noise(3, 100 * seed + number), (40 * number, 0)))
        rows = (f"{frame},{number % 2},0,{40 * number},0\n" for frame in range(30))
        (folder / f"metadata/take{number}.csv").write_text("".join(rows))
    return folder


@pytest.fixture
def project(tmp_path):
    return make_project(tmp_path / "project")


@pytest.fixture
def fit(train, project):
    """Trains on a project's audio, into its file `m`."""

    def run(*arguments, within=project, on="foa", labels="metadata", **settings):
        return train(within / "m", *arguments, on=within / on, labels=within / labels, **settings)

    return run


@pytest.fixture
def interrupted(fit, monkeypatch):
    """As `fit` for six steps, but stopped after three, with a checkpoint."""

    def run(*arguments, **settings):
        calls, step = count(), loop.Loop._step

        def failing_step(self):
            if next(calls) == 3:
                raise KeyboardInterrupt
            step(self)

        with monkeypatch.context() as patch:
            patch.setattr(loop.Loop, "_step", failing_step)
            patch.setattr(loop, "CHECKPOINT_SECONDS", -1)
            fit("--steps", 6, *arguments, status=130, **settings)

    return run


def splits(model):
    return read_model(model).training[-1]["splits"]


def test_a_recording_or_an_unrelated_model_is_not_replaced(train, fit, project, untrained, tmp_path):
    for source in (project / "foa/take0.wav", untrained):
        target = tmp_path / source.name
        shutil.copy(source, target)
        data = {"on": project / "foa/take1.wav", "labels": project / "metadata"}
        assert "--force" in train(target, **data, status=1).stderr
        assert target.read_bytes() == source.read_bytes()
        train(target, "--force", "-q", **data)
        assert splits(target)["train"]["recordings"] == 1


def test_a_second_training_with_the_same_output_is_refused(fit, project, monkeypatch):
    step, rivals = loop.Loop._step, []

    def step_beside_a_rival(self):
        if not rivals:
            with pytest.raises(SeldError, match="another run") as refusal:
                job.train(project / "foa", project / "metadata", project / "m", **TINY)
            rivals.append(refusal)
        step(self)

    monkeypatch.setattr(loop.Loop, "_step", step_beside_a_rival)
    fit()
    assert rivals and names_in(project) == ["foa", "m", "metadata"]


def test_a_checkpoint_of_other_recordings_is_not_replaced(fit, interrupted, project, tmp_path):
    other = make_project(tmp_path / "other", seed=1)
    interrupted(within=other)
    shutil.copy(other / "m.checkpoint", project)
    assert "m.checkpoint: is not known to be" in fit(status=1).stderr
    assert (project / "m.checkpoint").read_bytes() == (other / "m.checkpoint").read_bytes()
    fit("--force", "-q")


def test_forgetting_resume_loses_nothing(fit, interrupted):
    interrupted()
    assert "resuming from step 3" in fit("--steps", 6).stderr
    interrupted("--force", "-q")
    assert "resuming" not in fit("--force", "--steps", 6).stderr


def test_a_run_resumes_from_copies_of_its_features(seld, fit, interrupted, project, tmp_path):
    seld("features", project / "foa", "-o", project / "features", "-j", 1)
    interrupted(on="features")
    node = shutil.copytree(project, tmp_path / "node", copy_function=shutil.copy)  # with new times
    shutil.rmtree(project)
    assert "resuming from step 3" in fit("--resume", "--steps", 6, within=node, on="features").stderr


def test_a_moved_project_is_current_and_leaks_nothing(seld, fit, project, tmp_path):
    copies = "augment", project / "foa", "--labels", project / "metadata", "-o", project, "-j", 1
    seld(*copies, "--pattern", "r90", "--mix", 2)
    fit("--val", None)
    before = splits(project / "m")
    assert before["train"]["recordings"] + before["val"]["recordings"] < 12  # mixtures with the held-out take
    assert set(before["train"]["contents"]).isdisjoint(before["val"]["contents"])

    moved = project.rename(tmp_path / "moved")
    assert CURRENT in fit("--val", None, within=moved).stderr
    fit("--force", "--val", None, within=moved)
    after = splits(moved / "m")
    assert all({**after[name], "folders": 0} == {**before[name], "folders": 0} for name in before)
    assert os.fsencode(tmp_path) not in (moved / "m").read_bytes()


def test_a_renamed_copy_given_as_validation_is_not_trained_on(fit, project):
    (project / "val").mkdir()
    shutil.copy(project / "foa/take2.wav", project / "val/other.wav")
    shutil.copy(project / "metadata/take2.csv", project / "metadata/other.csv")
    fit("--val", project / "val")
    found = {name: (each["folders"], each["hours"] * 3600) for name, each in splits(project / "m").items()}
    assert found["train"] == (["project/foa"], pytest.approx(9, abs=0.1))
    assert found["val"] == (["project/val"], pytest.approx(3, abs=0.1))


def test_other_labels_of_equal_size_and_time_retrain(fit, project):
    second = shutil.copytree(project / "metadata", project / "v2") / "take0.csv"
    times = second.stat()
    second.write_text(second.read_text().replace(",0,0,0,0", ",0,0,5,0"))
    os.utime(second, ns=(times.st_atime_ns, times.st_mtime_ns))
    fit()
    assert CURRENT in fit().stderr
    assert CURRENT not in fit(labels="v2").stderr


def test_an_edit_to_a_networks_source_retrains(project, tmp_path):
    """On a copy of the package. Deciding needs no torch, so the run only says what it would do."""
    package = shutil.copytree(Path(job.__file__).parents[1], tmp_path / "code/seldcli")
    job.train(project / "foa", project / "metadata", project / "m", **TINY)
    script = (
        "import sys; from seldcli.training.job import training_job; "
        f"print(training_job('foa', 'metadata', 'm', **{TINY}).is_current(), 'torch' in sys.modules)"
    )

    def answer():
        environment = {**os.environ, "PYTHONPATH": str(package.parent)}
        return subprocess.check_output(
            [sys.executable, "-c", script], cwd=project, env=environment, text=True
        )

    assert answer() == "True False\n"
    source = package / "nn/networks/seldnet.py"
    source.write_text(source.read_text().replace("_DROPOUT = 0.05", "_DROPOUT = 0.15"))
    assert answer() == "False False\n"


def test_a_class_list_beside_the_labels_names_the_classes(seld, fit, project):
    (project / "classes.txt").write_text("wren\nowl\nunheard\n")
    fit()
    assert read_model(project / "m").classes == ("wren", "owl", "unheard")
    predict = "predict", project / "m", project / "foa/take0.wav", "--threshold", 0.001, "-o", "-"
    assert "wren" in seld(*predict, "--dialect", "events").stdout
    (project / "classes.txt").write_text("wren\nnightjar\nunheard\n")
    fit()
    assert read_model(project / "m").classes[1] == "nightjar"


def test_ensemble_scores_say_what_was_trained_on(seld, fit, project):
    fit("--val", project / "foa/take0.wav")
    seld("features", project / "foa", "-o", project / "features", "-j", 1)

    def table(on):
        data = "--on", project / on, "--labels", project / "metadata"
        return seld("ensemble-fit", project / "m", *data, "-o", project / "both", "-j", 1).stderr

    assert table("features").count("(trained on 3 of the 4 recordings)") == 3
    assert "trained on" not in table("foa/take0.wav")


@pytest.mark.parametrize("cores", [1, 2])
def test_the_library_leaves_its_callers_process_as_it_was(project, monkeypatch, cores):
    def state():
        generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()
        return torch.get_num_threads(), sys.float_info.min / 2, generators

    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr("ctypes.CDLL", None)  # through which the allocator is tuned
    torch.set_flush_denormal(False)
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        before = state()
        settings = {**TINY, "cores": cores, "classes": ["wren", "owl"], "val": "none"}
        path = job.train(str(project / "foa"), str(project / "metadata"), str(project / "m"), **settings)
        assert state() == before
    finally:
        torch.set_num_threads(threads)
    assert read_model(path).classes == ("wren", "owl")


@pytest.mark.parametrize("settings", [{"steps": 0}, {"model": "yeti"}, {"steps": 1, "minutes": 1}])
def test_the_library_refuses_impossible_settings(project, settings):
    with pytest.raises(SeldError):
        job.train(project / "foa", project / "metadata", project / "m", **settings)
