import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from seldcli.cli.main import seld as command


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.pop("SELD_TAGGER", None)  # or what `train` makes would depend on the machine


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the reference material in ../shared is absent")
    return folder


@pytest.fixture(scope="session")
def seld():
    """Runs a command in this process and checks its exit status; the result has `stdout` and `stderr`."""

    def run(*arguments, status=0, input=None):
        result = CliRunner().invoke(command, list(map(str, arguments)), input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run


@pytest.fixture(scope="session")
def scenes(seld, tmp_path_factory):
    """Four scenes of 2 s in every format, with distances."""
    folder = tmp_path_factory.mktemp("scenes")
    formats = "--format", "foa", "--format", "mic", "--format", "stereo"
    settings = "--count", 4, "--seconds", 2, "--rt60", 0, "--moving", 0, "--distance"
    seld("synth", "-o", folder, "--plain", *formats, *settings, "-j", 1)
    return folder


@pytest.fixture(scope="session")
def train(seld, scenes):
    """Runs a training command with a tiny network; by default for two steps, on the FOA scenes."""

    def run(out, *arguments, command="train", on=None, labels=None, status=0):
        defaults = {"--model": "seldnet", "--width": 0.125, "--steps": 2, "--val": "none", "--batch-size": 2}
        defaults["-j"] = 1
        given = dict(zip(arguments, [*arguments[1:], ""], strict=False))
        if "--from" in given:
            del defaults["--model"], defaults["--width"]
        if given.keys() & {"--epochs", "--minutes"}:
            del defaults["--steps"]
        unset = [word for word in defaults.items() if word[0] not in given]
        # An option given as None goes back to the command's own default.
        words = [word for word in arguments if word is not None and given.get(word, "") is not None]
        files = on or scenes / "foa", "--labels", labels or scenes / "metadata", "-o", out
        return seld(command, *files, *words, *sum(unset, ()), status=status)

    return run


@pytest.fixture(scope="session")
def untrained(train, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "untrained.safetensors"
    train(path, "--no-distance")
    return path


@pytest.fixture(scope="session")
def trained(train, scenes, tmp_path_factory):
    """A model that knows the FOA scenes by heart, with names and distances."""
    path = tmp_path_factory.mktemp("models") / "trained.safetensors"
    settings = "--width", 0.25, "--steps", 120, "--batch-size", 4, "--learning-rate", 0.01
    train(path, *settings, "--no-augment", "all", "--classes", scenes / "classes.txt")
    return path


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "x.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "x.csv"

    return save
