"""The options that say what a recording's channels hold."""

from typing import TYPE_CHECKING

import click

from seldcli.cli.options import bundle, parse_angles, parsed
from seldcli.spec.audio import FORMATS, AudioOptions

if TYPE_CHECKING:
    from seldcli.microphones import Microphones


def _channels(text: str) -> tuple[int, ...]:
    channels = tuple(int(number) - 1 for number in text.split(","))
    if min(channels) < 0 or len(set(channels)) < len(channels):
        raise ValueError
    return channels


def _array(source: str) -> "Microphones":
    from seldcli.io.audio.arrayfile import load_array

    return load_array(source)


audio_options = bundle(
    "reading",
    AudioOptions,
    {
        "format": click.option(
            "--format",
            type=click.Choice(list(FORMATS), case_sensitive=False),
            help="What the channels hold. Default: what the file declares, else foa (ACN/SN3D).",
        ),
        "channels": click.option(
            "--channels",
            metavar="LIST",
            callback=parsed(_channels, "different channel numbers from 1, such as 1,2,3,4"),
            help="Channels to use, counted from 1, such as 3,4,5,6.",
        ),
        "orientation": click.option(
            "--orientation",
            metavar="YAW,PITCH,ROLL",
            callback=parse_angles,
            help="How the recorder was turned, in degrees; upside down is 0,0,180.",
        ),
        "array": click.option(
            "--array",
            type=click.Path(readable=False),  # so that shells complete it
            metavar="NAME|FILE",
            callback=parsed(_array, "a known array or a file"),
            help="The microphones' positions: a product's name, or a CSV file of x,y,z in metres.",
        ),
    },
)
