"""What runs with only the packages of requirements-small.txt, and what the other commands say there."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, requires

from manual_text import ROOT
from stand_in import write_tagger
from test_released import V1

FOA, MIC, LABELS = (V1 / "scene" / name for name in ("foa.wav", "mic.wav", "labels.csv"))
TRAINED = V1 / "models/ensemble.safetensors"
SMALL = re.findall(r"^[a-z]\S+", (ROOT / "requirements-small.txt").read_text(), re.MULTILINE)

# Runs several commands in one process, in which the given packages cannot be imported.
PROGRAM = """
import json, sys
absent, commands, stream = json.load(sys.stdin)
sys.modules.update(dict.fromkeys(absent))
from click.testing import CliRunner
from seldcli.cli.main import seld
wav = open(stream, "rb").read()
results = [CliRunner().invoke(seld, each, input=wav, catch_exceptions=False) for each in commands]
print(json.dumps([(each.exit_code, each.stdout, each.stderr) for each in results]))
"""


def name_of(requirement):
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def absent_packages():
    """The importable names of all that is installed here, but would not be by the small install."""
    installed = {name_of(each) for owners in packages_distributions().values() for each in owners}
    wanted, present = list(map(name_of, SMALL)), {"seldcli"}
    while wanted:
        name = wanted.pop()
        if name in installed - present:
            present.add(name)
            wanted += [name_of(each) for each in requires(name) or () if "extra ==" not in each]
    return [
        name for name, owners in packages_distributions().items() if present.isdisjoint(map(name_of, owners))
    ]


def run_small(folder, *commands):
    absent = [name for name in absent_packages() if name not in sys.stdlib_module_names]
    assert {"torch", "onnx", "scipy", "matplotlib", "librosa"} <= set(absent)
    request = json.dumps([absent, commands, FOA], default=str)
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        input=request,
        capture_output=True,
        text=True,
        cwd=folder,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_the_list_asks_for_what_the_package_does():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert SMALL and set(SMALL) <= set(declared)


def test_detect_locate_score_and_an_exported_model_run(seld, tmp_path):
    model, tagger = tmp_path / "model.onnx", write_tagger(tmp_path / "bands.tflite")
    seld("export", TRAINED, "-o", model)
    commands = [
        ["predict", model, FOA, "-o", "-"],
        ["predict", model, "-", "-o", "-", "--tta"],
        ["predict", model, MIC, "--format", "mic", "-o", "-"],
        ["detect", FOA, "--tagger", tagger, "-o", "-"],
        ["locate", FOA, "-o", "-"],
        ["locate", MIC, "--format", "mic", "-o", "-"],
        ["score", LABELS, V1 / "predictions/ensemble.csv", "--classes", model],
        ["check", FOA, "--model", model],
        ["info", model, TRAINED],
    ]
    (tmp_path / "takes").mkdir()
    for name in "abc":
        shutil.copy(FOA, tmp_path / f"takes/{name}.wav")
    *results, in_workers = run_small(
        tmp_path, *commands, ["predict", model, "takes", "-o", "pred", "-j", "2"]
    )
    for command, (status, printed, message) in zip(commands, results, strict=True):
        assert status == 0, message
        assert printed == seld(*command, input=FOA.read_bytes()).stdout != ""
    assert in_workers[0] == 0
    assert [path.read_text() for path in (tmp_path / "pred").iterdir()] == [results[0][1]] * 3


def test_telemetry_is_off_before_onnxruntime_starts(tmp_path):
    (tmp_path / "onnxruntime.py").write_text("import os; print(os.environ.get('ORT_DISABLE_TELEMETRY'))")
    environment = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", "import seldcli.runtime"]
    assert subprocess.check_output(command, cwd=tmp_path, env=environment, text=True) == "1\n"


def test_other_commands_say_what_is_missing(tmp_path):
    labelled = [FOA, "--labels", LABELS]
    needs = [
        ("torch", ["predict", TRAINED, FOA, "-o", "pred"]),
        ("torch", ["train", *labelled, "-o", "model"]),
        ("torch", ["export", TRAINED, "-o", "model.onnx"]),
        ("torch", ["ensemble-fit", TRAINED, "--on", *labelled, "-o", "model"]),
        ("scipy", ["synth", "-o", "scenes", "--count", "1"]),
        ("matplotlib", ["plot", LABELS, "-o", "labels.png"]),
    ]
    results = run_small(tmp_path, *(command for _, command in needs))
    for (package, _), (status, _, message) in zip(needs, results, strict=True):
        assert status == 1 and package in message
        assert re.fullmatch(
            r"seld: this needs (\w+), which is not installed; run `pip install \1`.*\n", message
        )
    assert not list(tmp_path.iterdir())
