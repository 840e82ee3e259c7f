"""Arguments and options that several commands share."""

import functools
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from seldcli import plugins
from seldcli.cli.runner import Runner
from seldcli.errors import InputError, SeldError
from seldcli.jobs.workers import available_cores
from seldcli.spec.common import STREAM
from seldcli.spec.labels import DIALECTS

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

# Existence is checked where a file is read: one missing file is bad input, and must not stop a batch.
PATH = click.Path(path_type=Path, readable=False, allow_dash=True)


def examples(*lines: str) -> str:
    """A command's epilog, which also becomes the EXAMPLES of its man page."""
    return "\b\nExamples:\n" + "\n".join(f"  {line}" for line in lines)


def bundle(name: str, build: Callable[..., Any], options: Mapping[str, Decorator]) -> Decorator:
    """Options that reach a command as the one argument `name`, built from their values."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def bundled(**values: Any) -> Any:
            built = build(**{key: values.pop(key) for key in options})
            return command(**values, **{name: built})

        decorated: Command = bundled
        for option in reversed(list(options.values())):
            decorated = option(decorated)
        return decorated

    return decorate


def parsed(parse: Callable[[str], Any], expected: str) -> Callable[..., Any]:
    """An option callback that turns `parse`'s ValueError into a usage message."""

    def callback(_context: click.Context, _option: click.Parameter, text: str | None) -> Any:
        try:
            return None if text is None else parse(text)
        except ValueError:
            raise click.BadParameter(f"expected {expected}, not {str(text)!r}") from None

    return callback


def _angles(text: str) -> tuple[float, float, float]:
    yaw, pitch, roll = map(float, text.split(","))
    if not math.isfinite(yaw + pitch + roll):
        raise ValueError
    return yaw, pitch, roll


def _shard(text: str) -> tuple[int, int]:
    index, count = map(int, text.split("/"))
    if not 0 <= index <= count or not count:
        raise ValueError
    return index % count, count  # so that both 0..N-1 and 1..N cover everything once


def _not_a_stream(path: str) -> Path:
    if Path(path) == STREAM:
        raise ValueError
    return Path(path)


def _file(path: str) -> Path:
    if not Path(path).name:
        raise ValueError
    return _not_a_stream(path)


def _classes(source: str) -> tuple[str, ...] | None:
    from seldcli.io.labels.classlist import load_classes

    return load_classes(source) if source else None


def _be_quiet(_context: click.Context, _option: click.Parameter, quiet: bool) -> bool:
    if quiet:
        import logging

        logging.getLogger("seldcli").setLevel(logging.WARNING)
    return quiet


parse_angles = parsed(_angles, "three angles in degrees, such as 90,0,0")

no_stream = parsed(_not_a_stream, "a folder")

_out = functools.partial(click.option, "-o", "--out", type=PATH, required=True, metavar="DIR")
out_folder = _out(callback=no_stream, help="Folder to write to.")
out_folder_or_stream = _out(help="Folder to write to; for one input, also a file, or - for standard output.")
seed = click.option(
    "--seed", type=click.IntRange(0, 2**31), default=0, metavar="N", help="Seed of all random choices."
)
mic = click.option(
    "--mic",
    type=PATH,
    multiple=True,
    metavar="PATH",
    help="File or folder with the microphone-array twins of FOA inputs. May be repeated.",
)
classes = click.option(
    "--classes",
    type=click.Path(readable=False),  # so that shells complete it
    metavar="FILE|DATASET",
    callback=parsed(_classes, "a file or a dataset"),
    help="Class names in the order of their indices: a file with one a line, a model, or a DCASE year.",
)
out_dialect = click.option(
    "--dialect",
    type=click.Choice(DIALECTS),
    metavar="NAME",
    help=f"Layout to write: {', '.join(DIALECTS)}. A year is what its official scorer reads.",
)
device = click.option(
    "--device", metavar="NAME", help="cpu, cuda, cuda:1 or mps. Default: a GPU if there is one."
)
out_model = click.option(
    "-o",
    "--out",
    type=click.Path(path_type=Path, dir_okay=False, readable=False),
    required=True,
    metavar="MODEL",
    callback=parsed(_file, "a file name"),
    help="Model file to write.",
)


class Pluggable(click.Choice):
    """A built-in name, or one from a plug-in. Help and completion list the built-in ones."""

    def __init__(self, kind: plugins.Kind) -> None:
        super().__init__(tuple(kind.built_in))
        self.kind = kind

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if ctx and ctx.resilient_parsing:  # a shell that completes a word runs no plug-in
            return value
        try:
            plugins.choose(self.kind, value)
        except InputError:
            raise  # an installed plug-in is broken
        except SeldError as error:
            self.fail(str(error), param, ctx)
        return value


def _load_plugins(context: click.Context, _option: click.Parameter, paths: tuple[Path, ...]) -> None:
    if not context.resilient_parsing:
        context.call_on_close(plugins.forget)
        for path in paths:
            plugins.load_plugin(path)


def plugin(command: Command) -> Command:
    """--plugin. The command gets no argument: the plug-ins are loaded before the other options are read."""
    option = click.option(
        "--plugin",
        type=click.Path(path_type=Path, readable=False),
        multiple=True,
        is_eager=True,
        expose_value=False,
        callback=_load_plugins,
        metavar="FILE",
        help="Python file that adds networks, heads or features. It is run. May be repeated.",
    )
    return option(plugins.blaming()(command))


def dialect(*names: str, files: str = "labels") -> Decorator:
    """The option for the dialect of the `files` that a command reads; `names` replace --dialect."""
    return click.option(
        *(names or ["--dialect"]),
        type=click.Choice(DIALECTS),
        metavar="NAME",
        help=f"Layout of the {files}, where their header and values leave a doubt. See seld convert.",
    )


def labels(required: bool = True) -> Decorator:
    return click.option(
        "--labels",
        type=PATH,
        multiple=True,
        required=required,
        metavar="PATH",
        help="Label file or folder, matched by relative path, else by stem. May be repeated.",
    )


_RUNNER = {
    "workers": click.option(
        "-j",
        "--jobs",
        "workers",
        type=click.IntRange(min=1),
        default=available_cores,
        metavar="N",
        help="Cores to use. Default: all, within a container's quota and OMP_NUM_THREADS.",
    ),
    "files_from": click.option(
        "--files-from",
        type=click.File("rb"),
        metavar="LIST",
        help="Also read input paths from LIST, one a line; - is standard input.",
    ),
    "shard": click.option(
        "--shard",
        metavar="I/N",
        default="0/1",
        callback=parsed(_shard, "I/N with I from 1 to N, or from 0 to N-1"),
        help="Do only every N-th input, for job arrays. I counts from 0 or from 1.",
    ),
    "force": click.option(
        "--force", is_flag=True, help="Replace any file but an input, and redo outputs that are current."
    ),
    "quiet": click.option("-q", "--quiet", is_flag=True, callback=_be_quiet, help="Show no progress."),
}


def runner_options(*without: str) -> Decorator:
    """Gives the command a `Runner` named `runner`; `without` names the options that do not apply."""
    return bundle("runner", Runner, {name: option for name, option in _RUNNER.items() if name not in without})
