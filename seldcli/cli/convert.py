"""`seld convert`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from seldcli.cli import options
from seldcli.cli.audio_options import audio_options
from seldcli.cli.event_options import event_options
from seldcli.cli.runner import Runner, output_path
from seldcli.spec.audio import AUDIO_SUFFIXES, FORMATS, AudioOptions
from seldcli.spec.common import STREAM
from seldcli.spec.labels import DIALECTS, EventOptions, label_suffix

if TYPE_CHECKING:
    from seldcli.io.corpus import Input
    from seldcli.io.labels.conversion import Conversion

_AUDIO_TARGETS = tuple(name for name in FORMATS if name != "mic")


@click.command(
    epilog=options.examples(
        "seld convert pred --to 2024 -o submission",
        "seld convert take.csv --to audacity --classes starss -o -",
        "seld convert pred --to events --min-seconds 0.5 --gap 1 -o tidy",
        "seld convert system1 system2 system3 --vote --to seld -o merged",
        "seld convert takes --array respeaker --to foa -o ambix",
        "seld convert takes --format aformat --to foa -o ambix",
        "seld convert foa --labels metadata --to stereo -o stereo_set",
    )
)
@click.argument("files", metavar="FILE...", type=options.PATH, nargs=-1)
@click.option(
    "--to",
    type=click.Choice([*DIALECTS, *_AUDIO_TARGETS], case_sensitive=False),
    required=True,
    metavar="NAME",
    help=f"A label dialect, or an audio format: {', '.join(_AUDIO_TARGETS)}.",
)
@options.out_folder_or_stream
@options.dialect("--from", "--dialect", "dialect")
@options.classes
@click.option("--vote", is_flag=True, help="Merge the labels of several systems, a folder or file each.")
@click.option(
    "--min-votes",
    type=click.IntRange(min=1),
    metavar="N",
    help="As --vote, keeping what N systems agree on. Default: more than half of them.",
)
@event_options
@options.labels(required=False)
@audio_options
@options.runner_options()
def convert(
    files: tuple[Path, ...],
    to: str,
    out: Path,
    dialect: str | None,
    classes: tuple[str, ...] | None,
    vote: bool,
    min_votes: int | None,
    tidying: EventOptions,
    labels: tuple[Path, ...],
    reading: AudioOptions,
    runner: Runner,
) -> None:
    """Convert labels to another dialect, or audio to another format.

    Frame rates and distance units are converted. Events are dropped or joined only as --threshold,
    --min-seconds and --gap ask. A table of several recordings is split into a file for each. With --to stereo
    and --labels, audio goes to DIR/stereo and its labels, folded as in 2025, to DIR/metadata.

    With --vote, a source is kept in each frame where enough systems have it in one class and direction. Its
    confidence is their share.

    \b
    Label dialects:
      seld        frame, class, track, azimuth, elevation; a header names any more
      2019..2025  the predictions that the year's official scorer reads
      2019-ref    the references of 2019: an event a row, in seconds
      polar       the references of 2020-22
      polar-cm    the same with distance in centimetres: STARSS23, 2023-24
      polar-m     the same with distance in metres: SpatialScaper
      l3das       frame, class, x, y, z
      events      an event a row, with a header, seconds and class names
      audacity    a label track, with labels such as "dog az=30 el=0"
      jsonl       a JSON object for each source and frame
    """
    from seldcli.io.labels.conversion import Conversion

    if labels and (to != "stereo" or out == STREAM):
        raise click.UsageError("--labels goes with --to stereo and a folder for -o")
    vote = vote or min_votes is not None
    if vote and to not in DIALECTS:
        raise click.UsageError("--vote merges labels, so --to must name a label dialect")
    if to in DIALECTS:
        if reading != AudioOptions():
            raise click.UsageError("options such as --format and --array apply to audio, not to labels")
        conversion = Conversion(to, dialect, classes, tidying)
        if vote:
            _merge_labels(files, out, conversion, min_votes, runner)
        else:
            _convert_labels(files, out, conversion, runner)
    elif labels:
        _convert_set(files, labels, out, Conversion("2025", dialect, classes, tidying), reading, runner)
    elif tidying != EventOptions():
        raise click.UsageError("--threshold, --min-seconds and --gap apply to labels, not to audio")
    else:
        _convert_audio(files, out, to, reading, runner)


def _convert_labels(files: tuple[Path, ...], out: Path, conversion: "Conversion", runner: Runner) -> None:
    from seldcli.io.labels import label_suffixes
    from seldcli.io.labels.classlist import class_list_files
    from seldcli.io.labels.recordings import recording_paths
    from seldcli.jobs.job import Job

    inputs = runner.find(files, label_suffixes(files), out)
    folders = [path for path in files if path.is_dir()]
    suffix = label_suffix(conversion.to)
    first_target = output_path(out, inputs[0].relative, suffix)
    conversion = conversion.with_shared_classes([each.path for each in inputs], folders, first_target)

    def plan(each: "Input") -> Job:
        roots = [folder for folder in folders if each.path.is_relative_to(folder)]
        sources = [each.path, *class_list_files([*roots, each.path])]
        target = output_path(out, each.relative, suffix)
        recordings = [] if target == out else conversion.recordings_in(each.path)
        if not recordings:
            work = partial(conversion.write, each.path, target, roots)
            return Job(work, sources, [target], {"labels": conversion})
        paths = recording_paths(each.path, recordings)
        targets = {name: target.parent / f"{path}{suffix}" for name, path in paths.items()}
        work = partial(conversion.split, each.path, targets, roots)
        return Job(work, sources, list(targets.values()), {"labels": conversion})

    runner.run(inputs, plan)


def _merge_labels(
    systems: tuple[Path, ...], out: Path, conversion: "Conversion", min_votes: int | None, runner: Runner
) -> None:
    from seldcli.io.labels.classlist import class_list_files
    from seldcli.jobs.job import Job
    from seldcli.voting.files import Ballot, Merger, find_ballots

    if len(systems) < 2 or runner.files_from:
        raise click.UsageError("--vote needs two or more systems as arguments, a folder or file each")
    if min_votes and min_votes > len(systems):
        raise click.UsageError(f"{len(systems)} systems cannot give {min_votes} votes")
    suffix = label_suffix(conversion.to)

    def target_of(ballot: Ballot) -> Path:
        return output_path(out, Path(f"{ballot.name}{suffix}"), suffix)

    ballots = find_ballots(systems, conversion, out)
    merger = Merger.of(systems, ballots, conversion, min_votes, target_of(ballots[0]))
    class_lists = class_list_files(systems)

    def plan(ballot: Ballot) -> Job:
        entries, target = ballot.complete(systems), target_of(ballot)
        sources = [*(entry.path for entry in entries), *class_lists]
        return Job(partial(merger.write, entries, target), sources, [target], {"vote": merger})

    runner.run(ballots, plan)


def _convert_audio(
    files: tuple[Path, ...], out: Path, to: str, reading: AudioOptions, runner: Runner
) -> None:
    from seldcli.jobs.job import Job
    from seldcli.recordings.convert import convert_audio

    inputs = runner.find(files, AUDIO_SUFFIXES, out)
    reading = reading.among(each.path for each in inputs)

    def plan(each: "Input") -> Job:
        target = output_path(out, each.relative, ".wav")
        work = partial(convert_audio, each.path, target, to, reading)
        return Job(work, [each.path], [target], {"to": to, "reading": reading})

    runner.run(inputs, plan)


def _convert_set(
    files: tuple[Path, ...],
    labels: tuple[Path, ...],
    out: Path,
    conversion: "Conversion",
    reading: AudioOptions,
    runner: Runner,
) -> None:
    """Recordings and their labels, to a stereo dataset."""
    from seldcli.classes import year_order
    from seldcli.io.labels import find_labels
    from seldcli.io.labels.classlist import class_list_files, classes_beside
    from seldcli.jobs.classlist import class_list_writer
    from seldcli.jobs.job import Job
    from seldcli.recordings.convert import convert_audio

    inputs = runner.find(files, AUDIO_SUFFIXES, out)
    reading = reading.among(each.path for each in inputs)
    companions = find_labels(labels, inputs)
    label_files = [each.path for each in companions.files]
    conversion = conversion.with_shared_classes(label_files, labels, out / "metadata" / inputs[0].relative)
    class_lists = class_list_files([*labels, *label_files])

    def plan(each: "Input") -> Job:
        source_labels = companions.match(each)
        target = output_path(out / "stereo", each.relative, ".wav")
        target_labels = output_path(out / "metadata", each.relative, ".csv")
        write_labels = partial(conversion.write, source_labels, target_labels, labels)
        write_audio = partial(convert_audio, each.path, target, "stereo", reading)
        work = partial(_in_turn, write_labels, write_audio)  # the labels are quicker to fail
        settings = {"labels": conversion, "reading": reading}
        return Job(work, [each.path, source_labels, *class_lists], [target], settings, [target_labels])

    names = year_order(conversion.classes or classes_beside([*labels, *label_files]) or (), conversion.to)
    write_classes = class_list_writer(out, names, runner.force)
    runner.do(runner.plan(inputs, plan), after_first=write_classes)


def _in_turn(*steps: Callable[[], None]) -> None:
    for step in steps:
        step()
