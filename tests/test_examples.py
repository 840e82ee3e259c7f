"""The example scripts on small copies of the datasets' layouts, and the documents' commands on the demo."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import soundfile
import soxr
from manual_text import ROOT, code_blocks, seld_lines

from seldcli.classes import DATASETS
from seldcli.io.modelfile import read_model
from seldcli.microphones import FOA, MIC, as_array

TINY = ("--width", "0.06", "--steps", "1", "--batch-size", "2", "-j", "1")


@pytest.fixture(scope="module")
def shell():
    """Runs a program with a quick `seld` on its PATH, and returns the finished process."""
    # Not under pytest's folder, whose path may be too long for a socket.
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        address, shim, tests = f"{folder}/socket", Path(folder, "seld"), ROOT / "tests"
        listener.bind(address)
        listener.listen()
        shim.write_text(
            f"#!/usr/bin/env -S '{sys.executable}' -S\nimport sys\nsys.path.append({str(tests)!r})\n"
            f"import warm_seld\nsys.exit(warm_seld.call({address!r}))\n"
        )
        shim.chmod(0o755)
        server = subprocess.Popen(
            [sys.executable, tests / "warm_seld.py", str(listener.fileno())],
            pass_fds=[listener.fileno()],
            stdin=subprocess.DEVNULL,
            env={**os.environ, "OMP_NUM_THREADS": "1"},
        )
        listener.close()  # so that a dead server refuses calls, and leaves none waiting

        def run(*command, cwd=None, status=0, **variables):
            environment = {**os.environ, "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}", **variables}
            done = subprocess.run(
                command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True
            )
            assert done.returncode == status, f"{command}\n{done.stdout}{done.stderr}"
            return done

        yield run
        server.kill()
        server.wait()


@pytest.fixture
def data(tmp_path):
    return tmp_path / "the data [1]"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "my results [1]"


@pytest.fixture
def example(shell, data, out):
    def run(name, *options, **variables):
        return shell(ROOT / "examples" / name, data, out, *TINY, *options, **variables)

    return run


@pytest.fixture
def lay_out(seld, tmp_path, data):
    """Makes a dataset of synthetic scenes. A name is `dev/STEM` or `eval/STEM`, perhaps with a sub-folder."""

    def make(year, names, dialect, arrays, rate=24_000):
        scenes = tmp_path / "scenes"
        formats = [word for array in arrays for word in ("--format", array)]
        seld(
            "synth",
            "--plain",
            "-o",
            scenes,
            "--count",
            len(names),
            "--seconds",
            1.5,
            "--distance",
            *formats,
            "-j1",
        )
        seld(
            "convert", scenes / "metadata", "--to", dialect, "--classes", year, "-o", scenes / "labels", "-j1"
        )
        sources = {array: scenes / array for array in arrays} | {"metadata": scenes / "labels"}
        if year == 2019:
            sources["foa"] = scenes / "n3d"
            seld("convert", scenes / "foa", "--to", "n3d", "-o", sources["foa"], "-j1")
        for kind, folder in sources.items():
            files = sorted(folder.glob("*.csv" if kind == "metadata" else "*.wav"))
            for name, file in zip(names, files, strict=True):
                target = data / f"{kind}_{name}{file.suffix}"
                target.parent.mkdir(parents=True, exist_ok=True)
                if kind == "metadata":  # whole degrees and centimetres, except in 2019's event lists
                    text = file.read_text()
                    target.write_text(text if year == 2019 else re.sub(r"\.\d+", "", text))
                else:  # written anew, since the datasets' files do not declare their format
                    audio, own_rate = soundfile.read(file)
                    soundfile.write(target, soxr.resample(audio, own_rate, rate), rate, "PCM_16")

    return make


@pytest.fixture
def dataset_2019(lay_out):
    names = [f"dev/split{split}_ir0_ov2_1" for split in (1, 2, 3, 4)]
    lay_out(2019, [*names, "eval/split0_1"], "2019-ref", ["foa", "mic"], 48_000)


def files_in(folder):
    return sorted(path.name for path in folder.iterdir())


def written_at(folder):
    outputs = (path for path in folder.rglob("*") if path.suffix in (".npy", ".safetensors", ".csv"))
    return {path: path.stat().st_mtime_ns for path in outputs}


def recordings(model):
    """How many recordings trained and validated each stage."""
    return {(stage["recordings"], stage["validation_recordings"]) for stage in model.training}


def test_mazzon_table_2_pools_four_folds_and_a_rerun_skips_the_work(dataset_2019, example, out):
    report = example("mazzon-table2.sh").stdout
    assert "2019" in report
    assert all(f"split{split}" in report for split in (1, 2, 3, 4))
    assert files_in(out / "table2") == [f"split{split}_ir0_ov2_1.csv" for split in (1, 2, 3, 4)]
    model = read_model(out / "models/without1.safetensors")
    assert recordings(model) == {(3, 0)}
    assert model.classes == DATASETS["2019"]
    provenance = json.loads((out / "features/foa/split1/split1_ir0_ov2_1.npy.json").read_text())
    assert "n3d" in json.dumps(provenance["settings"])

    before = written_at(out)
    assert example("mazzon-table2.sh").stdout == report
    assert written_at(out) == before


def test_mazzon_submissions(dataset_2019, example, out):
    example("mazzon-submissions.sh", MEMBERS="1")
    for number in (1, 2, 3, 4):
        assert files_in(out / f"submission{number}") == ["split0_1.csv"]
        assert "2019" in (out / f"submission{number}.txt").read_text()
    for number, fitted_on in ((1, 3), (2, 1)):
        folds = read_model(out / f"models/submission{number}.safetensors").members
        assert [fold.training[0]["recordings"] for fold in folds] == [fitted_on] * 4
        assert all(recordings(member) == {(3, 1)} for fold in folds for member in fold.members)
    foa, mic = read_model(out / "models/submission3.safetensors").members
    assert (foa.arrays, mic.arrays) == ((FOA,), (MIC,))
    assert recordings(foa) == recordings(mic) == {(4, 0)}
    assert [stage["recipe"]["augment"] for stage in foa.training] == [["spatial"]] * 2
    assert [stage["recipe"]["augment"] for stage in mic.training] == [[]] * 2


def test_wang(lay_out, example, out):
    lay_out(2020, [f"dev/fold{fold}_room1_mix001_ov2" for fold in range(1, 7)], "polar", ["foa", "mic"])
    example("wang.sh")
    members = read_model(out / "models/ensemble.safetensors").members
    networks = [member.networks["joint"] for member in members]
    assert len({network.name for network in networks}) == 5
    assert {network.features.maps for network in networks} == {17}
    assert all(recordings(member) == {(4, 1)} for member in members)
    assert files_in(out / "ensemble") == ["fold1_room1_mix001_ov2.csv"]
    assert "2020" in (out / "ensemble.txt").read_text()


@pytest.mark.parametrize(
    ("year", "array", "dialect", "clip"),
    [
        (2023, "foa", "polar-cm", ""),
        (2024, "mic", "polar-cm", ""),
        (2025, "stereo", "2025", "_deg090_start0010"),
    ],
)
def test_baselines_neither_train_nor_validate_on_the_test_fold(
    lay_out, example, out, year, array, dialect, clip
):
    sites = (("sony", 21), ("tau", 4))
    train = [f"dev-train-{site}/fold3_room{room}_mix00{n}{clip}" for site, room in sites for n in (1, 2, 3)]
    test = [f"dev-test-{site}/fold4_room{room + 2}_mix001{clip}" for site, room in sites]
    lay_out(year, [f"dev/{name}" for name in train + test], dialect, [array])
    # Untrained, it would give distances so small that `score` takes them for the wrong unit.
    learning = ("--steps", "8", "--learning-rate", "0.05")
    assert str(year) in example(f"baseline-{year}.sh", *learning, ARRAY=array).stdout
    model = read_model(out / "baseline.safetensors")
    assert recordings(model) == {(5, 1)}
    network = model.networks["joint"]
    assert (network.head, network.distance, model.arrays) == ("multi-accdoa", year > 2023, (as_array(array),))
    assert model.training[0]["recipe"]["augment"] == []
    assert files_in(out / "test") == sorted(f"{Path(name).name}.csv" for name in test)


def test_scripts_stop_at_bad_arguments(shell, data, out):
    script = ROOT / "examples/wang.sh"
    assert "usage" in shell(script, data, status=2).stderr
    data.mkdir()
    assert "foa_dev" in shell(script, data, out, status=1).stderr


@pytest.fixture(scope="module")
def demo(shell, tmp_path_factory):
    """The folder that holds `demo`, and what the script printed."""
    folder = tmp_path_factory.mktemp("first try")
    small = {"SCENES": "6", "SCENE_SECONDS": "2", "STEPS": "2"}
    return folder, shell(ROOT / "examples/demo.sh", "--batch-size", "2", cwd=folder, **small).stdout


def test_demo_runs_the_chain(demo):
    folder, printed = demo
    chain = ["augment", "features", "train-sed", "train-doa", "ensemble-fit", "predict", "plot", "score"]
    assert re.findall(r"^\$ seld (\S+)", printed, re.MULTILINE)[3:] == chain
    assert files_in(folder / "demo/pred") == files_in(folder / "demo/scenes/metadata/test")
    assert (folder / "demo/test_0000.png").read_bytes().startswith(b"\x89PNG")


def test_readme_commands_work_on_the_demo(demo, shell):
    lines = seld_lines("".join(code_blocks(ROOT / "README.md", "bash")))
    assert lines
    for line in lines:
        shell("bash", "-euo", "pipefail", "-c", line, cwd=demo[0])


def test_python_guide_works_on_the_demo(demo, shell):
    blocks = code_blocks(ROOT / "docs/python.md", "python")
    assert blocks
    shell(sys.executable, "-c", "\n".join(blocks), cwd=demo[0])
