"""Which of a file's channels are used, what they hold, and what the reader makes of them."""

from dataclasses import dataclass
from math import isqrt

import numpy as np

from seldcli.errors import SeldError
from seldcli.geometry import Transform
from seldcli.io.audio.channels import TO_FOA
from seldcli.io.audio.decoder import Decoder
from seldcli.microphones import FOA, MIC, STEREO, Array, Microphones, as_array
from seldcli.spec.audio import AudioOptions

_B_FORMATS = ("foa", "n3d", "fuma")  # whose first four channels are a first order
_ARRAY_ADVICE = "give --array for separate microphones"


@dataclass(frozen=True, eq=False)
class Layout:
    channels: tuple[int, ...]  # of the file, from 0
    format: str  # what they hold: one of `spec.FORMATS`, or "array"
    declared: str | None  # what the file says they hold
    assumed: bool  # neither the user nor the file has said
    recorded: Array  # what `matrix` makes of them
    matrix: np.ndarray  # it undoes the format's own order and gains, and the recorder's orientation
    array: Array  # what the caller gets: `recorded`, or FOA from its microphones


def choose_layout(
    decoder: Decoder, options: AudioOptions, expect: Array | None, otherwise: Array | None
) -> Layout:
    """Raises if the file cannot give what is expected. `open_audio` describes the arguments."""
    if options.array and options.format:
        raise SeldError("has both an array and a format given", "give only one")
    if decoder.surround_order:
        raise SeldError(
            f"is Ogg with {decoder.channels} channels, which encoders take for loudspeakers: "
            "they may reorder them, and keep only the bass of one",
            "use the recording from before it was encoded, or store it as FLAC",
        )
    channels = _select(decoder, options)
    declared = None if options.array else _declared(decoder, channels)
    given = options.array.format if options.array else options.format
    format = given or declared or (expect or FOA).format
    if format == "array" and not options.array:
        raise SeldError(
            f"must be from the array {expect}, on which the model was trained",
            "say so with --array, or use a model for FOA, which takes any array",
        )
    recorded = options.array or as_array(format)
    if otherwise and recorded != expect:
        expect = otherwise
    is_converted = expect == FOA and isinstance(recorded, Microphones)
    _check_count(decoder, options, channels, format, recorded if is_converted else expect or recorded)
    if expect and expect != recorded and not is_converted:
        raise _other_array(options, format, expect)

    turn = Transform.rotation(*(options.orientation or (0, 0, 0)))
    if is_converted and isinstance(recorded, Microphones):  # any turn will do, as it only moves the positions
        recorded, turn = recorded.turned(turn), Transform.rotation(0)
    if not recorded.suits(turn):
        raise SeldError(f"no swap of {recorded} channels undoes this --orientation")
    matrix = recorded.channel_matrix(turn) @ TO_FOA.get(format, np.eye(len(channels)))
    assumed = not (given or declared)
    return Layout(channels, format, declared, assumed, recorded, matrix, FOA if is_converted else recorded)


def _select(decoder: Decoder, options: AudioOptions) -> tuple[int, ...]:
    count, array = decoder.channels, options.array
    if options.channels:
        if max(options.channels) >= count:
            raise SeldError(f"has {_channels(count)}, but --channels asks for {max(options.channels) + 1}")
        return tuple(options.channels)
    if array:
        return array.raw_channels if array.raw_channels and count == array.raw_count else tuple(range(count))
    is_higher_order = count > 4 and isqrt(count) ** 2 == count
    return tuple(range(4 if is_higher_order else count))


def _declared(decoder: Decoder, channels: tuple[int, ...]) -> str | None:
    if len(channels) == 2:
        return "stereo"
    if channels != tuple(range(len(channels))):  # the metadata speaks of the first channels
        return None
    return decoder.declared or ("fuma" if decoder.path.suffix.lower() == ".amb" else None)


def _check_count(
    decoder: Decoder, options: AudioOptions, channels: tuple[int, ...], format: str, wanted: Array
) -> None:
    wanted = options.array or wanted
    is_cut = not (options.channels or options.array) and len(channels) < decoder.channels
    count = decoder.channels if is_cut and format not in _B_FORMATS else len(channels)
    if count == wanted.channels:
        return
    subject = "--channels selects" if options.channels else "has"
    needed = str(wanted.channels)
    if options.array and options.array.raw_count and not options.channels:
        needed += f", or all {options.array.raw_count} that it records"
    problem = f"{subject} {_channels(count)}, but {wanted} needs {needed}"
    raise SeldError(problem, None if options.channels else _count_advice(decoder, options, wanted))


def _count_advice(decoder: Decoder, options: AudioOptions, wanted: Array) -> str | None:
    if decoder.channels == 1:
        files = " ".join(f"{number}.wav" for number in range(1, min(wanted.channels, 4) + 1))
        more = " ..." if wanted.channels > 4 else ""
        return f"if each channel has a file, merge them in order with `sox -M {files}{more} merged.wav`"
    if options.array:
        return "choose its microphones with --channels" if decoder.channels > wanted.channels else None
    if wanted == STEREO and decoder.channels == 4:
        return "`seld convert --to stereo` makes it from foa"
    if decoder.channels > wanted.channels:
        choice = "choose the tracks with --channels"
        return choice if wanted == STEREO else f"{_ARRAY_ADVICE}, or if it holds {wanted}, {choice}"
    return _ARRAY_ADVICE if wanted == FOA else None


def _other_array(options: AudioOptions, format: str, expect: Array) -> SeldError:
    if options.array:
        cause = f"--array is {options.array}"
    else:
        cause = f"--format is {format}" if options.format else f"declares the format {format}"
    if isinstance(expect, Microphones) and expect != MIC:
        advice = "give that --array, or use a model for FOA, which takes any array"
        return SeldError(f"{cause}, but the array {expect} is needed here", advice)
    return SeldError(f"{cause}, but {expect} audio is needed here")


def _channels(count: int) -> str:
    return "1 channel" if count == 1 else f"{count} channels"
