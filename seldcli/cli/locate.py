"""`seld locate`."""

from functools import partial
from pathlib import Path

import click

from seldcli.cli import options
from seldcli.cli.audio_options import audio_options
from seldcli.cli.event_options import event_options
from seldcli.cli.options import PATH, examples
from seldcli.cli.runner import Runner, output_path
from seldcli.spec.audio import AUDIO_SUFFIXES, AudioOptions
from seldcli.spec.labels import EventOptions, label_suffix


@click.command(
    epilog=examples(
        "seld locate take.wav -o -",
        "seld locate recordings --format fuma -o directions",
        "seld locate meeting.wav --array respeaker --dialect events -o -",
        "sox take.flac -t wav - | seld locate - -o -",
    )
)
@click.argument("audio", type=PATH, nargs=-1)
@options.out_folder_or_stream
@options.out_dialect
@event_options
@audio_options
@options.runner_options()
def locate(
    audio: tuple[Path, ...],
    out: Path,
    dialect: str | None,
    tidying: EventOptions,
    reading: AudioOptions,
    runner: Runner,
) -> None:
    """Find the directions of whatever sounds, with no model.

    For each recording, ambisonic or from any --array, writes rows of frame,class,track,azimuth,elevation
    every 100 ms: up to four sources at once, all of class 0. A flat array reports the upper half, and a line
    the angle from its axis; a header then says so.

    The defaults are --threshold 0.5, --min-seconds 0 and --gap 0.5. With - as AUDIO and -o -, a frame's rows
    follow within 0.5 s of audio, plus the gap.
    """
    from seldcli.io.corpus import Input
    from seldcli.jobs.job import Job
    from seldcli.locate import locate_file

    inputs = runner.find(audio, AUDIO_SUFFIXES)
    reading = reading.among(each.path for each in inputs)

    def plan(each: Input) -> Job:
        target = output_path(out, each.relative, label_suffix(dialect))
        work = partial(locate_file, each.path, target, reading, dialect, tidying)
        return Job(work, [each.path], [target], {"locate": reading, "dialect": dialect, "events": tidying})

    runner.run(inputs, plan)
