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


@click.command(
    epilog=examples(
        "seld plot take.wav metadata/take.csv pred/take.csv --classes classes.txt -o take.png",
        "seld plot long.wav pred/long.csv --start 600 --end 660 -o minute.pdf",
        "seld plot small.safetensors large.safetensors -o learning.svg",
    )
)
@click.argument("files", metavar="FILE...", type=PATH, nargs=-1, required=True)
@click.option("-o", "--out", type=PATH, required=True, metavar="IMAGE", help="A .png, .svg or .pdf file.")
@options.classes
@click.option("--start", type=float, default=0.0, metavar="S", help="Second at which the picture starts.")
@click.option("--end", type=float, default=math.inf, metavar="S", help="Second at which it ends.")
@options.dialect()
@audio_options
def plot(files: tuple[Path, ...], out: Path, **settings: Any) -> None:
    """Draw recordings, labels and learning curves.

    Audio gives a spectrogram. Label files give a timeline of classes, and azimuth, elevation and distance
    over time; of several, the first is the reference, drawn pale beneath the others. Models give their
    learning curves. Any mix goes into one picture.
    """
    from seldcli.jobs.job import Job

    if out != STREAM and out.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise click.UsageError("-o must end in .png, .svg or .pdf, or be - for PNG on standard output")
    if not 0 <= settings["start"] < settings["end"]:
        raise click.UsageError("--start must be at least 0 and before --end")

    def draw() -> None:
        from seldcli.plot.figure import make_figure, save_figure

        save_figure(make_figure(files, **settings), out)

    job = Job(draw, files, [out], {**settings, "files": list(map(str, files))})
    Runner(workers=1).run([job], lambda each: each)
