import os
from pathlib import Path

import pytest
from click.testing import CliRunner

from seldcli.cli.main import seld as command


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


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
