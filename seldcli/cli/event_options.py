"""The options that say which events to keep and to join."""

import click

from seldcli.cli.options import Decorator, bundle, parsed
from seldcli.spec.labels import MAX_HELD_SECONDS, EventOptions


def _number_option(name: str, metavar: str, most: float, help: str) -> Decorator:
    def in_range(text: str) -> float:
        number = float(text)
        if not 0 <= number <= most:  # unlike click.FloatRange, this refuses nan
            raise ValueError
        return number

    return click.option(name, metavar=metavar, callback=parsed(in_range, f"0 to {most}"), help=help)


# Gives the command an `EventOptions` named `tidying`.
event_options = bundle(
    "tidying",
    EventOptions,
    {
        "threshold": _number_option("--threshold", "P", 1, "Least confidence to report, from 0 to 1."),
        "min_seconds": _number_option("--min-seconds", "S", MAX_HELD_SECONDS, "Drop shorter events."),
        "gap": _number_option(
            "--gap", "S", MAX_HELD_SECONDS, "Join a source's events across pauses of up to S seconds."
        ),
    },
)
