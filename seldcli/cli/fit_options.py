"""Options that training shares with `ensemble-fit`. Both may read several kinds of recording in one run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from seldcli.cli.audio_options import reading_options
from seldcli.cli.options import bundle
from seldcli.spec.audio import AudioOptions
from seldcli.spec.training import EDITIONS, RECIPES


@dataclass(frozen=True)
class Reading:
    """The options for all recordings, and the array or format of those in certain folders."""

    options: AudioOptions
    by_folder: dict[Path, str]


def _reading(reading: AudioOptions, arrays: tuple[str, ...]) -> Reading:
    by_folder, for_all = {}, []
    for text in dict.fromkeys(arrays):
        folder, _, kind = text.rpartition("=")
        if folder and not Path(text).is_file():
            by_folder[Path(folder)] = kind
        else:
            for_all.append(text)
    if len(for_all) > 1:
        raise click.UsageError("of several --array, all but one must name their folder, as FOLDER=NAME")
    if for_all and reading.format:
        raise click.UsageError("--array and --format both say what the channels hold; give only one")
    if for_all:
        from seldcli.recordings.kinds import with_kind

        reading = with_kind(reading, for_all[0])
    return Reading(reading, by_folder)


_arrays = click.option(
    "--array",
    "arrays",
    type=click.Path(readable=False),  # so that shells complete it
    multiple=True,
    metavar="[FOLDER=]NAME|FILE",
    help="The microphones: a product such as respeaker, or a CSV of x,y,z in metres. With FOLDER, only of "
    "the recordings in it, and NAME may be a format. May be repeated.",
)
fit_reading = bundle("reading", _reading, {"reading": reading_options("array", "pcm"), "arrays": _arrays})


class _RecipeOrFile(click.Choice):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if value not in RECIPES and Path(value).suffix.lower() != ".toml":
            self.fail(f"expected {' or '.join(RECIPES)}, or a FILE.toml, not {value!r}", param, ctx)
        return value

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        return super().shell_complete(ctx, param, incomplete) or [CompletionItem(incomplete, type="file")]


recipe = click.option(
    "--recipe",
    type=_RecipeOrFile(RECIPES),
    default="ours",
    metavar="NAME|FILE.toml",
    help="Loss, optimiser and schedule: ours, paper, or a file that changes fields of either and weights "
    "folders. Default: ours.",
)
edition = click.option(
    "--edition",
    type=click.IntRange(EDITIONS[0], EDITIONS[-1]),
    metavar="YEAR",
    help="Validate by this year's metrics, corrected. Default: 2023, or the paper's own.",
)
