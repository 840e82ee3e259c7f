"""`seld info`."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seldcli.cli import options
from seldcli.cli.audio_options import array_option
from seldcli.cli.runner import Runner

if TYPE_CHECKING:
    from seldcli.microphones import Microphones

_ONLY_IN_JSON = ("file", "options", "recipe", "contents", "pretrained_on", "exported")
_NESTED = ("members", "training", "networks", "splits", "microphone_arrays")  # each holds records of its own
# Where a file lists events, its user counts those, and "rows" would be taken for its lines.
_TITLES = {"rows": "sources in frames", "rows_by_class": "by class", "aperture_m": "aperture in metres"}


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_text(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    if isinstance(value, float):
        return f"{value:.6g}"
    return "".join(
        each if each.isprintable() else "?" for each in str(value)
    )  # a name cannot steer a terminal


def _lines(record: dict[str, Any], indent: str) -> Iterator[str]:
    for key, value in record.items():
        title = _TITLES.get(key, key.replace("_", " "))
        if key in _ONLY_IN_JSON or value in (None, [], {}):
            continue
        if key in _NESTED:
            for name, each in value.items() if isinstance(value, dict) else enumerate(value, 1):
                yield f"{indent}{title.removesuffix('s')} {name}:"
                yield from _lines(each, indent + "  ")
        elif key == "curve":
            yield f"{indent}last point: {_text(value[-1])}"
        elif key == "features":
            arrays = [each if isinstance(each, str) else each["name"] for each in value["arrays"]]
            yield f"{indent}features: {value['preset']} of {'+'.join(arrays)}"
        elif key == "positions":
            yield f"{indent}positions in metres (x front, y left, z up):"
            for number, point in enumerate(value, 1):
                yield f"{indent}{number:4}" + "".join(f"{round(each, 5) + 0.0:10.5f}" for each in point)
        else:
            yield f"{indent}{title}: {_text(value)}"


@click.command(
    epilog=options.examples(
        "seld info model.safetensors features/take.npy",
        "seld info --json model.safetensors",
        "seld info respeaker my-array.csv",
    )
)
@click.argument("files", nargs=-1, type=options.PATH, metavar="FILE...")
@click.option("--json", "as_json", is_flag=True, help="Print everything, as one JSON object a line.")
@options.dialect()
@array_option
@options.plugin
@options.runner_options("shard", "force")
def info(
    files: tuple[Path, ...], as_json: bool, dialect: str | None, array: "Microphones | None", runner: Runner
) -> None:
    """Say what audio, label, feature, array and model files hold.

    A known array's name serves as a file. For a model, --json includes its settings and its learning curve.
    """
    import json

    from seldcli.describe import SUFFIXES, describe, describe_array

    def show(record: dict[str, Any]) -> None:
        text = json.dumps(record) if as_json else "\n".join([record["file"], *_lines(record, "  ")])
        click.echo(os.fsencode(text))

    if array:
        show({"file": array.name, **describe_array(array)})
    if files or runner.files_from or not array:
        paths = [each.path for each in runner.find(files, SUFFIXES)]
        for _, record in runner.map(partial(describe, dialect=dialect), paths):
            show(record)
    runner.finish()
