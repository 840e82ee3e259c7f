"""`seld augment`."""

from pathlib import Path

import click

from seldcli.cli import options
from seldcli.cli.audio_options import audio_options
from seldcli.cli.options import PATH, examples
from seldcli.cli.runner import Runner
from seldcli.spec.audio import AUDIO_SUFFIXES, PATTERNS, AudioOptions


@click.command(
    epilog=examples(
        "seld augment foa/train --labels metadata -o more",
        "seld augment foa_dev --mic mic_dev --labels metadata_dev -o paired --pattern random --seed 1",
        "seld augment take.wav --labels take.csv -o turned --rotate 30,0,0",
        "seld augment takes --array respeaker --labels metadata -o more",
        "seld augment foa/train --labels metadata -o mixed --mix 2",
    )
)
@click.argument("audio", nargs=-1, type=PATH)
@options.labels()
@options.out_folder
@click.option(
    "--pattern",
    "patterns",
    type=click.Choice(["all", "random", *PATTERNS]),
    multiple=True,
    metavar="all|random|NAME",
    help="Patterns to write; may be repeated. Default: all, or none with --rotate or --mix.",
)
@click.option(
    "--rotate",
    metavar="YAW,PITCH,ROLL",
    callback=options.parse_angles,
    help="Turn the scene by these degrees: yaw to the left, pitch lifting the front, roll the left.",
)
@click.option(
    "--mix",
    type=click.IntRange(0, 1000),
    default=0,
    metavar="N",
    help="Write N copies of each recording with excerpts of others of its folder and fold added.",
)
@options.dialect()
@options.mic
@options.seed
@audio_options
@options.runner_options()
def augment(
    audio: tuple[Path, ...],
    labels: tuple[Path, ...],
    out: Path,
    patterns: tuple[str, ...],
    rotate: tuple[float, float, float] | None,
    mix: int,
    dialect: str | None,
    mic: tuple[Path, ...],
    seed: int,
    reading: AudioOptions,
    runner: Runner,
) -> None:
    """Write turned, mirrored or mixed copies of labelled recordings.

    Audio goes to DIR/foa, DIR/mic or DIR/stereo and labels to DIR/metadata, as STEM__PATTERN. Copies never
    clip, and their labels keep the source's dialect.

    A pattern's NAME is r0, r90, r180 or r270, a turn to the left in degrees, followed by m if left and
    right are mirrored first, and by z if up and down are. r0 is the unchanged recording. FOA allows all 16,
    MIC the 8 that swap capsules, and stereo r0 and r0m. An --array allows those that take each microphone to
    another's place; its copies go to DIR/mic, and are read with the same --array.
    """
    from seldcli.features.sources import Sources
    from seldcli.io.labels import find_labels
    from seldcli.io.labels.classlist import classes_beside
    from seldcli.jobs.classlist import class_list_writer
    from seldcli.recordings.augment import Augmenter, warn_of_leftovers

    if not (patterns or rotate or mix):
        patterns = ("all",)
    augmenter = Augmenter(out, patterns, rotate, mix, seed)
    inputs = runner.find(audio, AUDIO_SUFFIXES, out)
    sources = Sources(mic, reading.among(each.path for each in inputs), inputs)
    label_files = find_labels(labels, inputs)
    jobs = runner.plan(inputs, augmenter.planner(inputs, sources, label_files, dialect))
    classes = classes_beside([*labels, *(each.path for each in label_files.files)])
    write_classes = class_list_writer(out, classes, runner.force)
    warn_of_leftovers(jobs)
    runner.do(jobs, after_first=write_classes)
