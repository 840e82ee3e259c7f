"""`seld synth`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from seldcli.cli import options
from seldcli.cli.options import PATH, examples
from seldcli.cli.runner import Runner
from seldcli.spec.scenes import MAX_SCENE_SECONDS, SPLITS, SceneSettings


def _within(lowest: float, highest: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        if not lowest <= float(text) <= highest:  # unlike click's ranges, this refuses nan
            raise ValueError
        return float(text)

    return parse


def _setting(name: str, metavar: str, lowest: float, highest: float, help: str) -> options.Decorator:
    """The option for a field of SceneSettings, which gives its type and default."""
    default, number = getattr(SceneSettings, name), _within(lowest, highest)

    def span(text: str) -> tuple[float, float]:
        low, high = sorted(map(number, text.split(",") if "," in text else [text] * 2))
        return low, high

    is_span = isinstance(default, tuple)
    kind: dict[str, Any] = {"type": click.IntRange(int(lowest), int(highest)), "default": default}
    if not isinstance(default, int):
        expected = f"{'one or two numbers' if is_span else 'a number'} from {lowest:g} to {highest:g}"
        text = ",".join(f"{each:g}" for each in (default if is_span else [default]))
        kind = {"callback": options.parsed(span if is_span else number, expected), "default": text}
    flag = "--" + name.replace("_", "-")
    return click.option(flag, metavar=metavar, help=f"{help} Default: {kind['default']}.", **kind)


_SETTINGS = [
    ("seconds", "S", 0.01, MAX_SCENE_SECONDS, "Length of each scene."),
    ("polyphony", "N", 1, 8, "Most labelled sources at once."),
    ("moving", "SHARE", 0, 1, "Share of sources that move."),
    ("same_class", "SHARE", 0, 1, "Chance that a source takes the class of one it overlaps."),
    ("interferers", "N", 0, 8, "Most unlabelled sources at once."),
    ("snr", "LOW,HIGH", -20, 200, "Range of dB by which a direct sound at 2 m exceeds the noise."),
    ("rt60", "LOW,HIGH", 0, 5, "Range of simulated reverberation times in seconds; 0 is anechoic."),
]


@click.command(
    epilog=examples(
        "seld synth -o scenes",
        "for split in train val test; do seld synth -o corpus --sounds my-sounds --split $split; done",
        "seld synth -o paired --format foa --format mic --distance --count 100 --seconds 60",
        "seld synth -o hard --rooms my-rooms --polyphony 3 --same-class 0.3 --interferers 1 --snr 5,20",
    )
)
@options.out_folder
@click.option(
    "--sounds", type=PATH, metavar="DIR", help="A folder per class. Default: six generated classes."
)
@click.option(
    "--rooms", type=PATH, metavar="DIR", help="FOA responses with a directions.csv. Default: simulated rooms."
)
@click.option("--count", type=click.IntRange(1, 10**6), default=20, metavar="N", help="Scenes. Default: 20.")
@click.option(
    "--format",
    "arrays",
    type=click.Choice(["foa", "mic", "stereo"], case_sensitive=False),
    multiple=True,
    default=["foa"],
    help="Array to record with. Repeat it for twins of each scene. Default: foa.",
)
@click.option(
    "--split",
    type=click.Choice(SPLITS),
    help="Write to sub-folders, from sounds and rooms of this split only.",
)
@click.option("--distance", is_flag=True, help="Add each source's distance to the labels.")
@options.bundle("settings", SceneSettings, {row[0]: _setting(*row) for row in _SETTINGS})
@click.option(
    "--interferer-sounds",
    type=PATH,
    metavar="DIR",
    help="Sounds for --interferers. Default: generated noises.",
)
@options.seed
@options.runner_options("files_from")
def synth(out: Path, count: int, arrays: tuple[str, ...], runner: Runner, **choices: Any) -> None:
    """Make labelled scenes from dry sounds and rooms.

    Audio goes to DIR/foa, DIR/mic or DIR/stereo at 24 kHz, labels to DIR/metadata under equal stems, and
    class names to DIR/classes.txt. A seed gives the same scenes whatever the formats, count, jobs or shards.
    """
    from seldcli.synth.corpus import Corpus

    if choices["interferer_sounds"] and not choices["settings"].interferers:
        raise click.UsageError("--interferer-sounds needs --interferers")
    corpus = Corpus(out, arrays, **choices)
    corpus.write_classes()
    runner.run(range(count), corpus.job)
