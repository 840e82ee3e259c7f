"""`seld plot`."""

import math
from pathlib import Path
from typing import Any

import click

from seldcli.cli import options
from seldcli.cli.audio_options import audio_options
from seldcli.cli.options import PATH, examples
from seldcli.cli.runner import Runner
from seldcli.spec.common import STREAM
from seldcli.spec.labels import LABEL_SUFFIXES


@click.command(
    epilog=examples(
        "seld plot take.wav metadata/take.csv pred/take.csv --classes classes.txt -o take.png",
        "seld plot long.wav pred/long.csv --start 600 --end 660 -o minute.pdf",
        "seld plot small.safetensors large.safetensors -o learning.svg",
        "seld plot uma-8 my-array.csv -o arrays.png",
        "seld plot scores.json -o errors.pdf",
    )
)
@click.argument("files", metavar="FILE...", type=PATH, nargs=-1)
@click.option("-o", "--out", type=PATH, required=True, metavar="IMAGE", help="A .png, .svg or .pdf file.")
@options.classes
@click.option("--start", type=float, default=0.0, metavar="S", help="Second at which the picture starts.")
@click.option("--end", type=float, default=math.inf, metavar="S", help="Second at which it ends.")
@click.option(
    "--recording",
    metavar="NAME",
    help="Which one to draw from a table of several. Default: the one named like the other files.",
)
@options.dialect()
@audio_options
@options.runner_options("workers", "files_from", "shard", "quiet")
def plot(files: tuple[Path, ...], out: Path, runner: Runner, **settings: Any) -> None:
    """Draw recordings, labels, arrays, learning curves and explained scores.

    Audio gives a spectrogram. Label files give a timeline of classes, and angles, distance and confidence
    over time; of several, the first is the reference, drawn pale beneath the others. An array's name or file
    gives its microphones, and models give their learning curves. The JSON of seld score --explain gives each
    system's errors. Any mix goes into one picture.
    """
    from seldcli.io.kinds import names_array
    from seldcli.io.labels.classlist import class_list_files
    from seldcli.jobs.job import Job

    if not files and not settings["reading"].array:
        raise click.UsageError("give a FILE to draw, or --array")
    if out != STREAM and out.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.UsageError("-o must end in .png, .svg or .pdf, or be - for PNG on standard output")
    if not 0 <= settings["start"] < settings["end"]:
        raise click.UsageError("--start must be at least 0 and before --end")

    def draw() -> None:
        from seldcli.plot.figure import make_figure, save_figure

        save_figure(make_figure(files, **settings), out)

    inputs = [path for path in files if path.exists() or not names_array(path)]
    inputs += class_list_files(path for path in inputs if path.suffix.lower() in LABEL_SUFFIXES)
    titles = [path.parts[-2:] for path in files]  # the picture shows them
    runner.do([Job(draw, inputs, [out], {**settings, "titles": titles})])
