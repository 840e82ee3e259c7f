"""The three training commands, which differ only in their stage."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seldcli import plugins
from seldcli.cli import options
from seldcli.cli.fit_options import Reading, edition, fit_reading, recipe
from seldcli.cli.runner import Runner
from seldcli.errors import SeldError
from seldcli.spec.audio import INPUT_SUFFIXES
from seldcli.spec.training import (
    AUGMENTATIONS,
    GREATEST_WIDTH,
    HEADS,
    NETWORKS,
    TrainingOptions,
    check_material,
)

if TYPE_CHECKING:
    from seldcli.model import Stage


class _Positive(click.FloatRange):
    def __init__(self, highest: float = 1e6) -> None:
        super().__init__(0, highest, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        return number if number > 0 else self.fail("expected a number", param, ctx)  # ranges let nan through


def _count(name: str, text: str) -> options.Decorator:
    return click.option(name, type=click.IntRange(min=1), metavar="N", help=text)


def _name(name: str, kind: plugins.Kind, text: str) -> options.Decorator:
    return click.option(name, type=options.Pluggable(kind), metavar="NAME", help=text)


# By the fields of TrainingOptions.
_TRAINING = {
    "model": _name(
        "--model",
        plugins.NETWORK,
        f"Network: {', '.join(NETWORKS)}. Default: the first that takes the inputs.",
    ),
    "head": _name("--head", plugins.HEAD, f"Output style: {', '.join(HEADS)}. Default: the recipe's."),
    "width": click.option(
        "--width", type=_Positive(GREATEST_WIDTH), metavar="FACTOR", help="Scales every layer. Default: 1."
    ),
    "preset": _name("--preset", plugins.PRESET, "Features to make from audio. Default: the network's own."),
    "recipe": recipe,
    "edition": edition,
    "epochs": _count("--epochs", "Passes over the data. Default: the recipe's; fewer for a large corpus."),
    "steps": _count("--steps", "Optimiser steps, in place of --epochs."),
    "minutes": click.option(
        "--minutes",
        type=_Positive(),
        metavar="M",
        help="Wall time of the whole command, in place of --epochs.",
    ),
    "patience": _count("--patience", "Stop after N epochs without a better validation score."),
    "batch_size": _count(
        "--batch-size", "Segments in a step. Default: the recipe's; more for a large corpus on a GPU."
    ),
    "learning_rate": click.option(
        "--learning-rate", type=_Positive(), metavar="RATE", help="Peak learning rate. Default: the recipe's."
    ),
    "augment": click.option(
        "--augment",
        type=click.Choice(AUGMENTATIONS),
        multiple=True,
        help="Add to the recipe's augmentation. May be repeated.",
    ),
    "no_augment": click.option(
        "--no-augment",
        type=click.Choice((*AUGMENTATIONS, "all")),
        multiple=True,
        help="Take from it. May be repeated.",
    ),
    "mix": click.option(
        "--mix",
        type=click.IntRange(0, 100),
        default=0,
        metavar="N",
        help="Also train on N copies of each recording with others' sounds added.",
    ),
    "distance": click.option(
        "--distance/--no-distance",
        default=None,
        help="Learn distance if the labels have it. Default: yes, but not in a paper's recipe that had none.",
    ),
    "tagger": click.option(
        "--tagger",
        metavar="FILE|none",
        help="YAMNet, which helps bearing to name sounds and reject unknown ones. It learnt from outside "
        "data, so a challenge may call for none. Default: $SELD_TAGGER, else the copy that detect "
        "downloaded, if there is one.",
    ),
    "classes": options.classes,
    "seed": options.seed,
}


def _train(
    stage: "Stage",
    inputs: tuple[Path, ...],
    labels: tuple[Path, ...],
    out: Path,
    val: tuple[Path, ...],
    training: TrainingOptions,
    reading: Reading,
    runner: Runner,
    sounds: Path | None = None,
    **others: Any,
) -> None:
    has_inputs, is_unvalidated = bool(inputs or runner.files_from), val == (Path("none"),)
    try:
        training.check(validates=not is_unvalidated)
        check_material(has_inputs, bool(labels), bool(sounds), bool(val) and not is_unvalidated, training)
    except SeldError as error:
        raise click.UsageError(error.problem) from None

    from seldcli.training.job import is_leader, training_job

    with runner.progress(stage) as watch:
        job = training_job(
            () if sounds else runner.find(inputs, INPUT_SUFFIXES),
            labels,
            out,
            stage=stage,
            val=val,
            sounds=sounds,
            reading=reading.options,
            arrays=reading.by_folder,
            force=runner.force,
            cores=runner.workers,
            watch=watch,
            owns_process=True,
            **others,
            **vars(training),
        )
        runner.run_one(job, is_leader())


def _training_options(stage: "Stage", about_parent: str) -> options.Decorator:
    decorators: list[options.Decorator] = [
        click.argument("inputs", nargs=-1, type=options.PATH, metavar="INPUT..."),
        options.labels(required=stage != "joint"),
        options.out_model,
        click.option(
            "--from", "parent", type=options.PATH, required=stage == "doa", metavar="MODEL", help=about_parent
        ),
        click.option(
            "--val",
            type=options.PATH,
            multiple=True,
            metavar="INPUT|none",
            help="Recordings to validate on. May be repeated. Default: a tenth of the inputs, held out.",
        ),
        click.option(
            "--background",
            type=options.PATH,
            multiple=True,
            metavar="PATH",
            help="Unlabelled recordings, of any format, that hold none of the classes. May be repeated.",
        ),
        click.option(
            "--resume", is_flag=True, help="Go on from MODEL.checkpoint, which an interrupted run leaves."
        ),
        options.bundle("training", TrainingOptions, _TRAINING),
        options.dialect(),
        options.mic,
        fit_reading,
        options.device,
        options.plugin,
        options.runner_options("shard"),
    ]

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


_INPUTS = """

INPUT is audio, or the NPY files of `seld features`. The model keeps the weights that validated best, and
its learning curve. Without --minutes, a run on the processor repeats exactly from its seed, given the same
machine, software and -j. On a GPU it may not.
"""
_FINE_TUNE = "Fine-tune this model, also to other classes."


@click.command(
    "train",
    help="Train a model that detects and locates at once." + _INPUTS,
    epilog=options.examples(
        "seld train foa/train --labels metadata --val foa/val --minutes 10 -o model.safetensors",
        "seld train --sounds my-sounds --background empty-room.wav -o model.safetensors",
        "seld train real synthetic --labels metadata --model seldnet --recipe paper -o baseline.safetensors",
        "seld train foa desk --array desk=respeaker --labels metadata -o any.safetensors",
        "seld train kitchen --labels kitchen-labels --from model.safetensors -o kitchen.safetensors",
    ),
)
@click.option(
    "--sounds",
    type=options.PATH,
    metavar="DIR",
    help="In place of INPUT and --labels: a folder of clips for each class, from which scenes are made.",
)
@_training_options("joint", _FINE_TUNE)
def train(**values: Any) -> None:
    _train("joint", **values)


@click.command(
    "train-sed",
    help="Train the first of two stages: which class sounds when." + _INPUTS,
    epilog=options.examples(
        "seld train-sed features --labels metadata --model mazzon --recipe paper -o sed.safetensors"
    ),
)
@_training_options("sed", _FINE_TUNE)
def train_sed(**values: Any) -> None:
    _train("sed", **values)


@click.command(
    "train-doa",
    help="Train the second of two stages: from where.\n\nA new network starts from the first stage's "
    "convolution blocks, and learns directions where the labels are active. The model holds both stages."
    + _INPUTS,
    epilog=options.examples(
        "seld train-doa features --labels metadata --from sed.safetensors --recipe paper -o model.safetensors"
    ),
)
@_training_options("doa", "The model of train-sed, which fixes the network, features and classes.")
def train_doa(**values: Any) -> None:
    _train("doa", **values)
