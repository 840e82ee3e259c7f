"""The `seld` command."""

import gc
import logging
import os
import signal
import sys
from typing import Any

import click

from seldcli import __version__
from seldcli.cli.augment import augment
from seldcli.cli.check import check
from seldcli.cli.convert import convert
from seldcli.cli.detect import detect
from seldcli.cli.ensemble_fit import ensemble_fit
from seldcli.cli.export import export
from seldcli.cli.extract import extract
from seldcli.cli.features import features
from seldcli.cli.info import info
from seldcli.cli.locate import locate
from seldcli.cli.options import examples
from seldcli.cli.plot import plot
from seldcli.cli.predict import predict
from seldcli.cli.report import report
from seldcli.cli.score import score
from seldcli.cli.synth import synth
from seldcli.cli.train import train, train_doa, train_sed
from seldcli.errors import SeldError, lines

_NOT_IN_SMALL_INSTALL = ("torch", "scipy", "matplotlib", "onnx")


def _is_installed(package: str) -> bool:
    from importlib.util import find_spec

    try:
        return find_spec(package) is not None
    except ImportError:
        return False


def _missing_package(error: ImportError) -> SeldError:
    """It names the other absent packages too, since the command may need those next."""
    package = (error.name or "").partition(".")[0]
    if not isinstance(error, ModuleNotFoundError) or package in ("", "seldcli"):
        return SeldError(f"a package that this needs cannot be imported: {error}", "install seld again")
    advice = f"run `pip install {package}`"
    if others := [each for each in _NOT_IN_SMALL_INSTALL if each != package and not _is_installed(each)]:
        advice += f", or install seld in full, which also adds {', '.join(others)}"
    return SeldError(f"this needs {package}, which is not installed", advice)


class _Seld(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise  # click ends quietly
        except (SeldError, OSError) as error:
            for line in lines(error):
                click.echo(f"seld: {line}", err=True)
            context.exit(1)
        except ImportError as error:  # as in the small install of docs/export.md
            click.echo(f"seld: {_missing_package(error)}", err=True)
            context.exit(1)
        except KeyboardInterrupt:
            context.exit(128 + signal.SIGINT)


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "seld: warning: " if record.levelno >= logging.WARNING else ""
        click.echo(("\r\x1b[K" if sys.stderr.isatty() else "") + prefix + record.getMessage(), err=True)


@click.group(
    cls=_Seld,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=examples(
        "seld detect take.wav -o -",
        "seld train foa/train --labels metadata -o model.safetensors",
        "seld predict model.safetensors foa/test -o pred",
        "seld score metadata/test pred",
    ),
)
@click.version_option(__version__, prog_name="seld")
def seld() -> None:
    """Sound event localization and detection: which sound, when, and from where."""
    log = logging.getLogger("seldcli")
    log.handlers, log.propagate = [_Messages()], False
    log.setLevel(logging.INFO)


seld.add_command(synth)
seld.add_command(augment)
seld.add_command(check)
seld.add_command(locate)
seld.add_command(detect)
seld.add_command(extract)
seld.add_command(report)
seld.add_command(plot)
seld.add_command(convert)
seld.add_command(score)
seld.add_command(info)
seld.add_command(features)
seld.add_command(train)
seld.add_command(train_sed)
seld.add_command(train_doa)
seld.add_command(ensemble_fit)
seld.add_command(predict)
seld.add_command(export)


def main() -> None:
    # Work is spread over files, so NumPy's own threads would only compete, and they slow its import.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that partial files go
    # Importing torch makes so many lasting objects that collecting garbage slows both start and exit.
    gc.set_threshold(200_000)
    try:
        seld(prog_name="seld")
    finally:
        gc.freeze()
