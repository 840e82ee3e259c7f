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
        "seld check meeting.wav --array respeaker",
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
@options.plugin
@options.runner_options("shard", "force")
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

    Finds damaged files; dead, duplicated and clipped channels; a format other than the assumed one; audio
    that does not fit the positions in --array; and labels that are missing, have no audio, run past its end,
    or are mirrored or turned against the sound. The report ends with the class balance. The exit status is 1
    for a problem, but 0 for mere warnings.
    """
    from seldcli.check.diagnosis import Diagnosis
    from seldcli.check.recording import Requirements, check_recording
    from seldcli.check.survey import Survey, labels_without_audio
    from seldcli.features.sources import Source, Sources
    from seldcli.io.labels import find_labels
    from seldcli.io.labels.classlist import classes_beside

    inputs = runner.find(audio, AUDIO_SUFFIXES)
    alone = inputs if len(inputs) == 1 else []  # a dataset's foa and mic folders rightly share labels
    label_files = find_labels(labels, alone) if labels else None
    sources = Sources(mic, reading, alone)
    reading = reading.among(each.path for each in inputs)
    unmatched, pairs = Diagnosis(), []
    for each in inputs:
        twin = own_labels = None
        with unmatched.catching(each.path):
            own_labels = label_files.match(each) if label_files else None
        with unmatched.catching(each.path):
            twin = sources(each).twin
        pairs.append((Source(each.path, twin, reading), own_labels))
    used = {path for _, path in pairs if path}
    if label_files and audio and all(path.is_dir() for path in audio):
        for path in labels_without_audio(label_files, used):
            unmatched.add(path, "has no audio")
    if labels and not classes:
        with unmatched.catching(labels[0]):
            classes = classes_beside([*labels, *sorted(used)])
    if any(each.path == STREAM for each in inputs):
        runner.workers = 1  # workers have no standard input

    requirements = Requirements.of(model, classes)
    tasks = [partial(check_recording, source, path, requirements, dialect) for source, path in pairs]
    survey = Survey(requirements.classes)
    for diagnosis in chain([unmatched], (diagnosis for _, diagnosis in runner.map(call, tasks))):
        survey.add(diagnosis)
        for line in diagnosis.lines():
            click.echo(os.fsencode(line))
    click.echo(survey.text())
    runner.failures += survey.problems()
    runner.finish()
