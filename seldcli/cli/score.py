"""`seld score`."""

import csv
import os
import re
from pathlib import Path
from typing import Any

import click

from seldcli.cli import options
from seldcli.spec.common import MAX_CLASSES, STREAM
from seldcli.spec.labels import EDITIONS
from seldcli.spec.scoring import ANGLE_THRESHOLD, MISSING_POLICIES, TABLE_STYLES, ScoreOptions


def _patterns(
    _context: click.Context, _option: click.Parameter, patterns: tuple[str, ...]
) -> tuple[str, ...]:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise click.BadParameter(f"{pattern!r} is no regular expression: {error}") from None
    return patterns


def _degrees(text: str) -> float:
    if not 0 <= float(text) <= 180:
        raise ValueError
    return float(text)


def _class_order(text: str) -> tuple[str, ...]:
    from seldcli.io.labels.classlist import load_classes

    if "," not in text or os.path.isfile(text):  # noqa: PTH113, since Path's test fails on a long list
        return load_classes(text)
    names = tuple(name.strip() for name in next(csv.reader([text], skipinitialspace=True)))
    if not all(names) or any(name.isdecimal() and int(name) >= MAX_CLASSES for name in names):
        raise ValueError
    return names


@click.command(
    epilog=options.examples(
        "seld score metadata/test pred --per-class",
        "seld score metadata_dev/dev-test-tau pred --edition 2024 --jackknife --json",
        "seld score metadata/test pred --group room --per-file",
        "seld score metadata/test baseline ours --audio foa/test",
        "seld score metadata/test baseline ours --bootstrap --table latex",
        "seld score metadata/test baseline ours --explain --json > scores.json",
    )
)
@click.argument("reference", metavar="REF", type=options.PATH)
@click.argument("predictions", metavar="PRED...", type=options.PATH, nargs=-1, required=True)
@click.option(
    "--edition",
    type=click.Choice(EDITIONS),
    metavar="YEAR",
    help="Give the official figures of a year from 2019 to 2025.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, not tables.")
@click.option(
    "--table",
    type=click.Choice(TABLE_STYLES),
    help="Print one table for a spreadsheet or a paper, with a row for each system.",
)
@click.option(
    "--average",
    type=click.Choice(["micro", "macro"]),
    help="The average in --table. Default: the one that the year ranks by.",
)
@click.option(
    "--explain",
    is_flag=True,
    help="Add the kinds of error, the commonest confusions, and figures by the number of sources "
    "and by elevation. seld plot draws them from --json.",
)
@click.option(
    "--bootstrap", is_flag=True, help="Add 95% intervals that stay in range, from resampling files."
)
@options.seed
@click.option("--jackknife", is_flag=True, help="Add 95% intervals, from leaving out one file at a time.")
@click.option(
    "--missing",
    type=click.Choice(MISSING_POLICIES),
    default="error",
    show_default=True,
    help="What a reference without a prediction is: an error, all misses, or left out. "
    "skip also leaves out predictions without a reference.",
)
@click.option(
    "--audio",
    type=options.PATH,
    metavar="PATH",
    help="File or folder with the recordings. Rows past their ends are dropped and counted.",
)
@options.classes
@click.option(
    "--pred-classes",
    metavar="LIST",
    callback=options.parsed(_class_order, "names or indices between commas, a file or a dataset"),
    help="What the predictions' indices mean, if not the same as the references': as for --classes, "
    "or names or indices between commas.",
)
@click.option("--trust-classes", is_flag=True, help="Score even if another order of classes fits far better.")
@click.option("--per-class", is_flag=True, help="Add each class's figures.")
@click.option("--per-file", is_flag=True, help="Add each file's figures, worst first.")
@click.option(
    "--group",
    "groups",
    multiple=True,
    metavar="PATTERN",
    callback=_patterns,
    help="Add figures by room, fold, overlap, or a regular expression on file names. May be repeated.",
)
@click.option(
    "--threshold",
    default=f"{ANGLE_THRESHOLD:g}",
    show_default=True,
    metavar="DEGREES",
    callback=options.parsed(_degrees, "degrees from 0 to 180"),
    help="Largest direction error of a correct detection.",
)
@options.dialect("--ref-dialect", files="references")
@options.dialect("--pred-dialect", files="predictions")
def score(
    reference: Path,
    predictions: tuple[Path, ...],
    as_json: bool,
    table: str | None,
    average: str | None,
    edition: str | None,
    **settings: Any,
) -> None:
    """Score predictions against reference labels.

    REF and each PRED are label files or folders in any dialect, or tables from seld report. Several PRED
    are compared with the first. References are folded to match a flat array or a line of microphones.

    Without --edition, the official scorer's faults are corrected: 2019 event lists and 2025 headers choose
    their year's metrics, and all other files get those of 2023. With it, where such a fault moves a figure,
    the corrected one stands below it.
    """
    from seldcli.metrics import scoring

    if [reference, *predictions].count(STREAM) > 1:
        raise click.UsageError("only one file can come from standard input")
    if table and as_json:
        raise click.UsageError("give --table or --json, not both")
    if average and not table:
        raise click.UsageError("--average goes with --table")
    chosen = ScoreOptions(edition=int(edition) if edition else None, **settings)
    systems = scoring.score(reference, predictions, chosen)
    if as_json:
        import json

        click.echo(json.dumps({"systems": systems} if len(systems) > 1 else systems[0], indent=2))
    elif table:
        from seldcli.metrics import results_table

        click.echo(results_table.table(systems, table, average, chosen.per_class))
    else:
        from seldcli.metrics.tables import render

        click.echo(render(systems, chosen.per_class))
