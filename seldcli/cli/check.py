"""`seld check`."""

import os
from functools import partial
from itertools import chain
from operator import call
from pathlib import Path

import click

from seldcli.cli import options
from seldcli.cli.audio_options import audio_options
from seldcli.cli.options import PATH, examples
from seldcli.cli.runner import Runner
from seldcli.spec.audio import AUDIO_SUFFIXES, AudioOptions
from seldcli.spec.common import STREAM


@click.command(
    epilog=examples(
        "seld check take.wav",
        "seld check foa_dev --labels metadata_dev --classes starss",
        "seld check takes --format aformat --model model.safetensors",
    )
)
@click.argument("audio", nargs=-1, type=PATH)
@options.labels(required=False)
@click.option("--model", type=PATH, metavar="MODEL", help="Also check that the data suit this model.")
@options.classes
@options.dialect()
@options.mic
@audio_options
@options.runner_options("shard")
def check(
    audio: tuple[Path, ...],
    labels: tuple[Path, ...],
    model: Path | None,
    classes: tuple[str, ...] | None,
    dialect: str | None,
    mic: tuple[Path, ...],
    reading: AudioOptions,
    runner: Runner,
) -> None:
    """Say what is wrong with recordings and labels, before hours are spent on them.

    Finds damaged files; dead, duplicated and clipped channels; a format other than the assumed one; and
    labels that are missing, have no audio, run past its end, or are mirrored or turned against the sound.
    The report ends with the class balance. The exit status is 1 for a problem, but 0 for mere warnings.
    """
    from seldcli.check.recording import Needs, Report, check_recording
    from seldcli.check.survey import Survey, labels_without_audio
    from seldcli.features.sources import Source, Sources
    from seldcli.io.labels import find_labels

    inputs = runner.find(audio, AUDIO_SUFFIXES)
    needs = Needs.of(model, classes)
    alone = inputs if len(inputs) == 1 else []  # a dataset's foa and mic folders rightly share labels
    label_files = find_labels(labels, alone) if labels else None
    sources = Sources(mic, reading, alone)
    unmatched, tasks, used = Report(), [], set()
    for each in inputs:
        source, own_labels = Source(each.path, None, reading), None
        with unmatched.catching(each.path):
            own_labels = label_files.match(each) if label_files else None
            used |= {own_labels} if own_labels else set()
        with unmatched.catching(each.path):
            source = sources(each)
        tasks.append(partial(check_recording, source, own_labels, needs, dialect))
    if label_files and audio and all(path.is_dir() for path in audio):
        for path in labels_without_audio(label_files, used):
            unmatched.add(path, "has no audio")
    if any(each.path == STREAM for each in inputs):
        runner.workers = 1  # workers have no standard input

    survey = Survey(needs)
    for report in chain([unmatched], (report for _, report in runner.map(call, tasks))):
        survey.add(report)
        for line in report.lines():
            click.echo(os.fsencode(line))
    click.echo(survey.text())
    runner.failures += survey.problems()
    runner.finish()
