"""`seld detect`."""

from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seldcli.cli import options
from seldcli.cli.audio_options import audio_options
from seldcli.cli.event_options import event_options
from seldcli.cli.runner import Runner, output_path
from seldcli.spec.audio import AUDIO_SUFFIXES, AudioOptions
from seldcli.spec.detection import TAGGER_VARIABLE, NamingOptions
from seldcli.spec.labels import EventOptions, label_suffix

if TYPE_CHECKING:
    from seldcli.detection.detector import Detector

_FILE = click.Path(path_type=Path, readable=False)

_naming_options = options.bundle(
    "naming",
    NamingOptions,
    {
        "only": click.option(
            "--only", multiple=True, metavar="TAG...", help="Report only these tags. May be repeated."
        ),
        "tags": click.option(
            "--tags",
            type=_FILE,
            metavar="FILE",
            help="CSV with the header class,tag: your classes, and the tags that mean each.",
        ),
        "examples": click.option(
            "--examples",
            type=_FILE,
            metavar="DIR",
            help="Learn your classes from a folder of clips for each.",
        ),
        "tagger": click.option(
            "--tagger",
            type=_FILE,
            metavar="FILE",
            is_eager=True,  # for --list-tags
            help=f"A LiteRT model from a waveform to named scores. Default: ${TAGGER_VARIABLE}, else YAMNet.",
        ),
        "tagger_rate": click.option(
            "--tagger-rate",
            type=click.IntRange(4_000, 192_000),
            metavar="HZ",
            help="The tagger's sample rate. Default: what its metadata says, else 16000.",
        ),
    },
)


class _SeveralTags(click.Command):
    """Reads `--only A B` as `--only A --only B`, since an option of click's takes a fixed number of words."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        audio_came_first = bool(args) and (args[0] == "-" or not args[0].startswith("-"))
        spelt_out: list[str] = []
        for word in args:
            is_audio = word.lower().endswith(AUDIO_SUFFIXES) or (not audio_came_first and Path(word).exists())
            if spelt_out[-2:-1] == ["--only"] and not word.startswith("-") and not is_audio:
                spelt_out.append("--only")
            spelt_out.append(word)
        return super().parse_args(context, spelt_out)


def _list_tags(context: click.Context, _option: click.Parameter, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:
        from seldcli.detection.tagger import Tagger
        from seldcli.io.yamnet import find_tagger

        click.echo("\n".join(Tagger(find_tagger(context.params.get("tagger"))).tags))
        context.exit()


@cache
def _detector(naming: NamingOptions) -> "Detector":
    from seldcli.detection.detector import Detector

    return Detector(naming)


def _work(naming: NamingOptions, *arguments: Any) -> None:
    _detector(naming).write(*arguments)


@click.command(
    cls=_SeveralTags,
    epilog=options.examples(
        "seld detect take.wav -o -",
        "seld detect takes --array respeaker --only Speech Dog -o found",
        "seld detect takes --examples my-sounds -o found",
        "sox take.flac -t wav - | seld detect - --dialect jsonl -o -",
    ),
)
@click.argument("audio", type=options.PATH, nargs=-1)
@options.out_folder_or_stream
@_naming_options
@click.option(
    "--list-tags", is_flag=True, expose_value=False, callback=_list_tags, help="Print the tagger's tags."
)
@options.out_dialect
@event_options
@audio_options
@options.runner_options()
def detect(
    audio: tuple[Path, ...],
    out: Path,
    naming: NamingOptions,
    dialect: str | None,
    tidying: EventOptions,
    reading: AudioOptions,
    runner: Runner,
) -> None:
    """Say what sounds, when and where, with no training.

    For each recording, ambisonic or from any --array, writes a row for each event: start, end, class,
    direction and confidence. The class is the most specific tag that is well supported, else unknown. With
    --only, --tags or --examples, only those classes are reported.

    The first run downloads the tagger, YAMNet (4 MB). The defaults are --dialect events, --min-seconds 0.3
    and --gap 0.5, and with classes of your own --threshold 0.5. From a stream, an event is written within 2 s
    of its end, and with --dialect jsonl each frame within 2 s.
    """
    from seldcli.detection.examples import find_examples
    from seldcli.detection.tagger import files_of
    from seldcli.io.corpus import Input
    from seldcli.io.yamnet import find_tagger
    from seldcli.jobs.job import Job

    if sum(map(bool, (naming.only, naming.tags, naming.examples))) > 1:
        raise click.UsageError("give just one of --only, --tags and --examples")
    inputs = runner.find(audio, AUDIO_SUFFIXES)
    reading = reading.among(each.path for each in inputs)
    dialect = dialect or "events"
    tagger = find_tagger(naming.tagger)
    naming = replace(naming, tagger=tagger)
    examples = find_examples(naming.examples) if naming.examples else {}
    shared = files_of(tagger)  # what every output depends on
    shared += [naming.tags] if naming.tags else []
    shared += [clip for clips in examples.values() for clip in clips]
    settings = {
        "detect": reading,
        "dialect": dialect,
        "events": tidying,
        "only": naming.only,
        "tagger_rate": naming.tagger_rate,
        "examples": [(name, len(clips)) for name, clips in examples.items()],
    }

    def plan(each: Input) -> Job:
        target = output_path(out, each.relative, label_suffix(dialect))
        work = partial(_work, naming, each.path, target, reading, dialect, tidying)
        return Job(work, [each.path, *shared], [target], settings)

    def prepare() -> None:
        _detector.cache_clear()  # its files may have changed since an earlier call in this process
        _detector(naming)

    runner.do(runner.plan(inputs, plan), prepare)
