"""`seld score`."""

import re
from pathlib import Path
from typing import Any

import click

from seldcli.cli import options
from seldcli.spec.common import STREAM
from seldcli.spec.labels import EDITIONS
from seldcli.spec.scoring import ANGLE_THRESHOLD, ScoreOptions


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


@click.command(
    epilog=options.examples(
        "seld score metadata/test pred --per-class",
        "seld score metadata_dev/dev-test-tau pred --edition 2024 --jackknife --json",
        "seld score metadata/test pred --group room --per-file",
        "seld score metadata/test baseline ours",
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
@click.option("--jackknife", is_flag=True, help="Add 95% intervals, from leaving out one file at a time.")
@click.option(
    "--missing",
    type=click.Choice(["error", "empty", "skip"]),
    default="error",
    show_default=True,
    help="What a reference without a prediction is: an error, all misses, or left out.",
)
@options.classes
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
    reference: Path, predictions: tuple[Path, ...], as_json: bool, edition: str | None, **settings: Any
) -> None:
    """Score predictions against reference labels.

    REF and each PRED are label files or folders, in any dialect. Several PRED are compared with the first.

    Without --edition, 2019 event lists and 2025 headers choose their year, and all other files get the 2023
    metrics with the official scorer's faults corrected. Where such a fault moves an official figure, the
    corrected one stands below it.
    """
    from seldcli.metrics import scoring

    if [reference, *predictions].count(STREAM) > 1:
        raise click.UsageError("only one file can come from standard input")
    chosen = ScoreOptions(edition=int(edition) if edition else None, **settings)
    reports = scoring.score(reference, predictions, chosen)
    if as_json:
        import json

        click.echo(json.dumps({"systems": reports} if reports[1:] else reports[0], indent=2))
    else:
        from seldcli.metrics.tables import render

        click.echo(render(reports, chosen.per_class))
