"""`seld convert`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seldcli.cli import options
from seldcli.cli.audio_options import audio_options
from seldcli.cli.runner import Runner, output_path
from seldcli.spec.audio import AUDIO_SUFFIXES, FORMATS, AudioOptions
from seldcli.spec.common import STREAM
from seldcli.spec.labels import DIALECTS, label_suffix

if TYPE_CHECKING:
    from seldcli.io.corpus import Input

_AUDIO_TARGETS = tuple(name for name in FORMATS if name != "mic")


@click.command(
    epilog=options.examples(
        "seld convert pred --to 2024 -o submission",
        "seld convert take.csv --to audacity --classes starss -o -",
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
@options.labels(required=False)
@audio_options
@options.runner_options()
def convert(
    files: tuple[Path, ...],
    to: str,
    out: Path,
    dialect: str | None,
    classes: tuple[str, ...] | None,
    labels: tuple[Path, ...],
    reading: AudioOptions,
    runner: Runner,
) -> None:
    """Convert labels to another dialect, or audio to another format.

    Frame rates and distance units are converted. With --to stereo and --labels, audio goes to DIR/stereo and
    its labels, folded as in 2025, to DIR/metadata.

    \b
    Label dialects:
      seld        frame, class, track, azimuth, elevation; a header names any more
      2019..2025  the predictions that the year's official scorer reads
      2019-ref    the references of 2019: an event a row, in seconds
      polar       the references of 2020-22
      polar-cm    the same with distance in centimetres: STARSS23, 2023-24
      polar-m     the same with distance in metres: SpatialScaper
      events      an event a row, with a header, seconds and class names
      audacity    a label track, with labels such as "dog az=30 el=0"
    """
    from seldcli.io.labels import find_labels, label_suffixes
    from seldcli.io.labels.conversion import convert_labels, shared_classes
    from seldcli.jobs.job import Job

    if labels and (to != "stereo" or out == STREAM):
        raise click.UsageError("--labels goes with --to stereo and a folder for -o")
    if to in DIALECTS:
        if reading != AudioOptions():
            raise click.UsageError("--format, --channels and --orientation apply to audio, not to labels")
        inputs = runner.find(files, label_suffixes(files), out)
        classes = classes or shared_classes([each.path for each in inputs], to, dialect)
    else:
        inputs = runner.find(files, AUDIO_SUFFIXES, out)
    if labels:
        companions = find_labels(labels, inputs)
        classes = classes or shared_classes([each.path for each in companions.files], "2025", dialect)
    settings = {"to": to, "from": dialect, "classes": classes, "reading": reading}

    def plan(each: "Input") -> Job:
        if to in DIALECTS:
            target = output_path(out, each.relative, label_suffix(to))
            work = partial(convert_labels, each.path, target, to, dialect, classes)
            return Job(work, [each.path], [target], settings)
        from seldcli.recordings.convert import convert_audio

        target = output_path(out / to if labels else out, each.relative, ".wav")
        sound = partial(convert_audio, each.path, target, to, reading)
        if not labels:
            return Job(sound, [each.path], [target], settings)
        source = companions.match(each)
        folded = output_path(out / "metadata", each.relative, ".csv")
        both = partial(
            _with_labels,
            sound,
            partial(convert_labels, source, to="2025", dialect=dialect, classes=classes),
            folded,
        )
        return Job(both, [each.path, source], [target], settings, [folded])

    runner.run(inputs, plan)


def _with_labels(write_audio: partial[Any], write_labels: partial[None], target: Path) -> Any:
    """The labels go first, since they are quick to fail, and appear only once the audio is written."""
    from seldcli.io.atomic import replacing

    with replacing(target) as unfinished:
        write_labels(unfinished)
        return write_audio()
