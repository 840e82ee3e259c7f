"""`seld report`."""

import os
from functools import partial
from pathlib import Path

import click

from seldcli.cli import options
from seldcli.cli.runner import Runner
from seldcli.spec.common import STREAM

_IMAGE_SUFFIXES = (".png", ".svg", ".pdf")


@click.command(
    epilog=options.examples(
        "seld report events",
        "seld report events --audio card -o all.csv",
        "seld report events --audio card --title 'North fence, week 19' -o report.png",
    )
)
@click.argument("labels", metavar="LABELS...", type=options.PATH, nargs=-1, required=True)
@click.option(
    "--audio",
    type=options.PATH,
    metavar="PATH",
    help="File or folder with the recordings, for their lengths and the recorder's clock time.",
)
@click.option(
    "-o",
    "--out",
    type=options.PATH,
    metavar="TABLE.csv|IMAGE",
    help="Write one table of all events (.csv, or - for standard output) or a picture (.png, .svg, .pdf).",
)
@click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")
@click.option("--title", default="Sound events", metavar="TEXT", help="Title of the picture.")
@options.classes
@options.dialect()
@options.runner_options("workers", "files_from", "shard", "quiet")
def report(
    labels: tuple[Path, ...],
    audio: Path | None,
    out: Path | None,
    as_json: bool,
    title: str,
    classes: tuple[str, ...] | None,
    dialect: str | None,
    runner: Runner,
) -> None:
    """Sum up labels: how often, how long and from where.

    LABELS are label files, folders or tables of recordings, in any dialect. Without -o, each class's count,
    duration and main directions are printed.

    The table has a row for each event, with its file and clock time; seld score and seld convert read it.
    The picture is a rose of directions by class, and activity over time.
    """
    import json

    from seldcli.jobs.job import Job
    from seldcli.report.collection import collect
    from seldcli.report.summary import summarise
    from seldcli.report.text import render

    if out and out != STREAM and out.suffix.lower() not in (".csv", *_IMAGE_SUFFIXES):
        raise click.UsageError("-o must end in .csv, .png, .svg or .pdf, or be - for the table")
    if out == STREAM and as_json:
        raise click.UsageError("standard output can take the table or --json, not both")
    collection = collect(labels, audio, classes, dialect, skip=out)
    if out:
        work = partial(collection.write_table, out)
        if out.suffix.lower() in _IMAGE_SUFFIXES:
            from seldcli.report.picture import write_picture

            work = partial(write_picture, out, summarise(collection), title)
        takes = [(take.name, take.seconds, str(take.started)) for take in collection.takes]
        settings = {"takes": takes, "classes": collection.class_names, "dialect": dialect, "title": title}
        Job(work, collection.sources, [out], settings).run_alone(runner.force)
    if as_json:
        click.echo(json.dumps(summarise(collection).to_json(), indent=2))
    elif out is None:
        click.echo(render(summarise(collection)))
    elif out != STREAM:
        click.echo(os.fsencode(out))
