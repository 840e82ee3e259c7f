import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click

from seldcli.cli import options
from seldcli.cli.runner import Runner

_DETAIL = ("options", "recipe")  # left to --json


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_text(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _lines(record: dict[str, Any], indent: str) -> Iterator[str]:
    for key, value in record.items():
        if key in _DETAIL or value in (None, [], {}):
            continue
        if key in ("members", "training", "networks"):
            for name, each in value.items() if isinstance(value, dict) else enumerate(value, 1):
                yield f"{indent}{key.removesuffix('s')} {name}:"
                yield from _lines(each, indent + "  ")
        elif key == "curve":
            yield f"{indent}last point: {_text(value[-1])}"
        elif key == "features":
            yield f"{indent}features: {value['preset']} of {'+'.join(map(_text, value['arrays']))}"
        else:
            yield f"{indent}{key.replace('_', ' ')}: {_text(value)}"


@click.command(
    epilog=options.examples(
        "seld info model.safetensors features/take.npy", "seld info --json model.safetensors"
    )
)
@click.argument("files", nargs=-1, type=options.PATH, metavar="FILE...")
@click.option("--json", "as_json", is_flag=True, help="Print everything, as one JSON object a line.")
@options.dialect()
@options.runner_options("shard")
def info(files: tuple[Path, ...], as_json: bool, dialect: str | None, runner: Runner) -> None:
    """Say what audio, label, feature and model files hold.

    For a model, --json includes its settings and its learning curve.
    """
    import json

    from seldcli.describe import SUFFIXES, describe

    paths = [each.path for each in runner.find(files, SUFFIXES)]
    for path, record in runner.map(partial(describe, dialect=dialect), paths):
        if as_json:
            click.echo(json.dumps(record))
        else:
            click.echo(os.fsencode("\n".join([str(path), *_lines({**record, "file": None}, "  ")])))
    runner.finish()
