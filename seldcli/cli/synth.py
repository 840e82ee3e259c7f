"""`seld synth`."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from seldcli.cli import options
from seldcli.cli.audio_options import array_option
from seldcli.cli.options import PATH, examples
from seldcli.cli.runner import Runner
from seldcli.spec.scenes import MAX_SCENE_SECONDS, SPLITS, SceneSettings


def _number(lowest: float, highest: float, text: str) -> float:
    if not lowest <= float(text) <= highest:  # unlike click's ranges, this refuses nan
        raise ValueError
    return float(text)


def _span(lowest: float, highest: float, text: str) -> tuple[float, float]:
    """LOW,HIGH, or one number for both."""
    numbers = [_number(lowest, highest, each) for each in text.split(",")]
    if len(numbers) > 2:
        raise ValueError
    return min(numbers), max(numbers)


def _setting(name: str, metavar: str, lowest: float, highest: float, text: str) -> options.Decorator:
    """The option for a field of SceneSettings, which gives its type and default."""
    default = getattr(SceneSettings, name)
    limits = f"from {lowest:g} to {highest:g}"
    flag = "--" + name.replace("_", "-")
    kind: dict[str, Any]
    if default is None:  # a count whose text names its default
        return click.option(flag, metavar=metavar, help=text, type=click.IntRange(int(lowest), int(highest)))
    if isinstance(default, int):
        kind = {"type": click.IntRange(int(lowest), int(highest)), "default": default}
    elif isinstance(default, float):
        callback = options.parsed(partial(_number, lowest, highest), f"a number {limits}")
        kind = {"callback": callback, "default": f"{default:g}"}
    else:
        callback = options.parsed(partial(_span, lowest, highest), f"one or two numbers {limits}")
        kind = {"callback": callback, "default": "{:g},{:g}".format(*default)}
    return click.option(flag, metavar=metavar, help=f"{text} Default: {kind['default']}.", **kind)


_SETTINGS = [
    ("seconds", "S", 0.01, MAX_SCENE_SECONDS, "Length of each scene."),
    ("polyphony", "N", 1, 8, "Most labelled sources at once."),
    ("moving", "SHARE", 0, 1, "Share of sources that move."),
    ("same_class", "SHARE", 0, 1, "Chance that a source takes the class of one it overlaps."),
    ("interferers", "N", 0, 8, "Most unlabelled sources at once. Default: 1, or 0 with --plain."),
    ("snr", "LOW,HIGH", -20, 200, "Range of dB by which a direct sound at 2 m exceeds the noise."),
    ("rt60", "LOW,HIGH", 0, 5, "Range of simulated reverberation times in seconds; 0 is anechoic."),
]
_PLAIN = click.option(
    "--plain",
    is_flag=True,
    help="Clean, busy scenes: sounds as they are, short pauses, even noise and an ideal microphone.",
)


@click.command(
    epilog=examples(
        "seld synth -o scenes",
        "for split in train val test; do seld synth -o corpus --sounds my-sounds --split $split; done",
        "seld synth -o paired --format foa --format mic --distance --count 100 --seconds 60",
        "seld synth -o ring --array uma-8",
        "seld synth -o hard --rooms my-rooms --polyphony 3 --same-class 0.3 --interferers 1 --snr 5,20",
    )
)
@options.out_folder
@click.option(
    "--sounds", type=PATH, metavar="DIR", help="A folder per class. Default: six generated classes."
)
@click.option(
    "--rooms",
    type=PATH,
    metavar="DIR",
    help="Measured responses with a directions.csv, and an array.csv unless FOA. Default: simulated.",
)
@click.option("--count", type=click.IntRange(1, 10**6), default=20, metavar="N", help="Scenes. Default: 20.")
@click.option(
    "--format",
    "formats",
    type=click.Choice(["foa", "mic", "stereo"], case_sensitive=False),
    multiple=True,
    help="Format to record in. Repeat it for twins of each scene. Default: foa, unless there is an array.",
)
@array_option
@click.option(
    "--split",
    type=click.Choice(SPLITS),
    help="Write to sub-folders, from sounds and rooms of this split only.",
)
@click.option("--distance", is_flag=True, help="Add each source's distance to the labels.")
@options.bundle("settings", SceneSettings, {row[0]: _setting(*row) for row in _SETTINGS} | {"plain": _PLAIN})
@click.option(
    "--interferer-sounds",
    type=PATH,
    metavar="DIR",
    help="Sounds to ignore. They join the generated ones, or replace them with --plain.",
)
@click.option(
    "--background",
    type=PATH,
    multiple=True,
    metavar="PATH",
    help="Recordings of any format that hold none of the classes. May be repeated.",
)
@options.seed
@options.runner_options("files_from")
def synth(out: Path, count: int, runner: Runner, **choices: Any) -> None:
    """Make labelled scenes from dry sounds and rooms.

    Scenes are like life: with pauses, backgrounds, sounds to ignore and a microphone's flaws.
    Audio goes to DIR/foa, DIR/mic or DIR/stereo at 24 kHz, labels to DIR/metadata under equal stems, and
    class names to DIR/classes.txt. With --array, audio goes to DIR/mic and the positions to DIR/array.csv.
    A seed gives the same scenes whatever the formats, count, jobs or shards.
    """
    from seldcli.synth.corpus import Corpus

    if choices["interferer_sounds"] and not choices["settings"].interfering_tracks:
        raise click.UsageError("--interferer-sounds needs --interferers")
    if choices["array"] and "mic" in choices["formats"]:
        raise click.UsageError("--array and --format mic would both write to DIR/mic; give one of them")
    corpus = Corpus(out, **choices)
    corpus.prepare(count, runner.force)
    runner.run(range(count), corpus.job)
