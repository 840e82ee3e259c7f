"""The options that say what a recording's channels hold."""

from typing import TYPE_CHECKING, Any

import click

from seldcli.cli.options import Decorator, bundle, parse_angles, parsed
from seldcli.spec.audio import FORMATS, RAW_ENCODINGS, AudioOptions, RawPcm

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


def _raw_pcm(text: str) -> RawPcm:
    rate, channels, *rest = text.upper().replace(" ", "").split(",", 2)
    raw = RawPcm(int(rate), int(channels), *rest)
    if raw.rate < 1 or raw.channels < 1 or raw.encoding not in RAW_ENCODINGS:
        raise ValueError
    return raw


def _build(**values: Any) -> AudioOptions:
    if values.get("array") and values.get("format"):
        raise click.UsageError("--array and --format both say what the channels hold; give only one")
    return AudioOptions(**values)


array_option = click.option(
    "--array",
    type=click.Path(readable=False),  # so that shells complete it
    metavar="NAME|FILE",
    callback=parsed(_array, "a known array or a file"),
    help="The microphones: a product such as respeaker, uma-8 or eigenmike, or a CSV of x,y,z in metres.",
)
_OPTIONS = {
    "format": click.option(
        "--format",
        type=click.Choice(list(FORMATS), case_sensitive=False),
        help="What the channels hold. Default: what the file declares, else foa (ACN/SN3D).",
    ),
    "array": array_option,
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
    "pcm": click.option(
        "--pcm",
        metavar="RATE,CHANNELS[,ENCODING]",
        callback=parsed(
            _raw_pcm, f"such as 16000,6 or 48000,8,S32_LE, with one of {', '.join(RAW_ENCODINGS)}"
        ),
        help="The input is raw samples, as from arecord -t raw. ENCODING is as for its -f; default S16_LE.",
    ),
}


def reading_options(*without: str) -> Decorator:
    """Gives the command `AudioOptions` named `reading`; `without` names the options that do not apply."""
    return bundle("reading", _build, {name: each for name, each in _OPTIONS.items() if name not in without})


audio_options = reading_options()
