"""`seld extract`."""

from functools import partial
from pathlib import Path

import click

from seldcli.cli import options
from seldcli.cli.audio_options import audio_options
from seldcli.cli.runner import Runner
from seldcli.spec.audio import AUDIO_SUFFIXES, AudioOptions


@click.command(
    epilog=options.examples(
        "seld extract take.wav --labels take.csv -o clips",
        "seld extract takes --array respeaker --labels found -o clips",
    )
)
@click.argument("audio", type=options.PATH, nargs=-1)
@options.labels()
@options.out_folder
@options.dialect()
@options.classes
@audio_options
@options.runner_options()
def extract(
    audio: tuple[Path, ...],
    labels: tuple[Path, ...],
    out: Path,
    dialect: str | None,
    classes: tuple[str, ...] | None,
    reading: AudioOptions,
    runner: Runner,
) -> None:
    """Cut each event out as a mono WAV, with the other sources turned down.

    A beam follows the event's labelled directions. The clips of take.wav go to DIR/take, named by their start
    in seconds and their class, as in 00012.30_dog.wav. The labels may be your own, or those of detect,
    predict or locate.
    """
    import logging

    from seldcli.errors import naming
    from seldcli.extraction import clip_names, extract_file
    from seldcli.io.corpus import Input
    from seldcli.io.labels import find_labels, read_events
    from seldcli.io.labels.classlist import resolve_classes
    from seldcli.jobs.job import Job

    inputs = runner.find(audio, AUDIO_SUFFIXES, out)
    reading = reading.among(each.path for each in inputs)
    label_files = find_labels(labels, inputs)

    def plan(recording: Input) -> list[Job]:
        path = label_files.match(recording)
        events = read_events(path, dialect)
        if not len(events):
            logging.getLogger(__name__).info(f"{path}: has no events")
            return []
        if not events.names and (
            names := resolve_classes([(path, events)], classes, roots=labels, optional=True)
        ):
            with naming(path):
                events = events.with_classes(names)
        folder = out / recording.relative.with_suffix("")
        targets = [folder / name for name in clip_names(events)]
        work = partial(extract_file, recording.path, events, targets, reading)
        return [Job(work, [recording.path, path], targets, {"extract": reading, "dialect": dialect})]

    runner.run(inputs, plan)
