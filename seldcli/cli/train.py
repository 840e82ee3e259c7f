"""The three training commands, which differ only in their stage."""

import os
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from seldcli.cli import options
from seldcli.cli.audio_options import audio_options
from seldcli.cli.runner import Runner
from seldcli.spec.audio import INPUT_SUFFIXES, PRESET_NAMES, AudioOptions
from seldcli.spec.training import AUGMENTATIONS, HEADS, NETWORKS, TrainingOptions

if TYPE_CHECKING:
    from seldcli.model import Stage


class _Positive(click.FloatRange):
    def __init__(self, highest: float) -> None:
        super().__init__(0, highest, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        return number if number > 0 else self.fail("expected a number", param, ctx)  # ranges let nan through


_COUNT, _POSITIVE = click.IntRange(min=1), _Positive(1e6)


def _option(
    name: str, kind: Any, metavar: str | None, text: str, **settings: Any
) -> tuple[str, options.Decorator]:
    kind = click.Choice(kind) if isinstance(kind, tuple) else kind
    return name.replace("-", "_"), click.option(
        f"--{name}", type=kind, metavar=metavar, help=text, **settings
    )


_TRAINING = dict(
    [
        _option(
            "model",
            tuple(NETWORKS),
            "NAME",
            f"Network: {', '.join(NETWORKS)}. Default: the first that takes the inputs.",
        ),
        _option("head", HEADS, "NAME", f"Output style: {', '.join(HEADS)}. Default: the recipe's."),
        _option("width", _Positive(8), "FACTOR", "Scales every layer. Default: 1."),
        _option("preset", PRESET_NAMES, "NAME", "Features to make from audio. Default: the network's own."),
        _option(
            "recipe", ("ours", "paper"), None, "Loss, optimiser and schedule. Default: ours.", default="ours"
        ),
        _option("epochs", _COUNT, "N", "Passes over the data. Default: what suits the corpus."),
        _option("steps", _COUNT, "N", "Optimiser steps, in place of --epochs."),
        _option("minutes", _POSITIVE, "M", "Wall time of the whole command, in place of --epochs."),
        _option("patience", _COUNT, "N", "Stop after N epochs without a better validation score."),
        _option("batch-size", _COUNT, "N", "Segments in a step. Default: the recipe's."),
        _option("learning-rate", _POSITIVE, "RATE", "Peak learning rate. Default: the recipe's."),
        _option(
            "augment",
            AUGMENTATIONS,
            None,
            "Add to the recipe's augmentation. May be repeated.",
            multiple=True,
        ),
        _option("no-augment", (*AUGMENTATIONS, "all"), None, "Take from it. May be repeated.", multiple=True),
        _option(
            "mix",
            click.IntRange(0, 100),
            "N",
            "Also train on N copies of each recording with others' sounds added.",
            default=0,
        ),
        (
            "distance",
            click.option(
                "--distance/--no-distance", default=True, help="Learn distance if the labels have it."
            ),
        ),
        ("classes", options.classes),
        ("seed", options.seed),
    ]
)


def _train(
    stage: "Stage",
    inputs: tuple[Path, ...],
    labels: tuple[Path, ...],
    out: Path,
    parent: Path | None,
    val: tuple[Path, ...],
    resume: bool,
    training: TrainingOptions,
    dialect: str | None,
    mic: tuple[Path, ...],
    reading: AudioOptions,
    device: str | None,
    runner: Runner,
) -> None:
    started = time.monotonic()
    if sum(map(bool, (training.epochs, training.steps, training.minutes))) > 1:
        raise click.UsageError("give only one of --epochs, --steps and --minutes")
    unvalidated = val == (Path("none"),)
    if training.patience and unvalidated:
        raise click.UsageError("--patience needs validation, so not --val none")

    from seldcli.io.corpus import find_inputs
    from seldcli.jobs.job import Job
    from seldcli.recordings.labelled import find_labelled

    found = runner.find(inputs, INPUT_SUFFIXES)
    held = find_inputs(val, INPUT_SUFFIXES) if val and not unvalidated else []
    everything = find_labelled([*found, *held], labels, mic, reading, dialect)

    def work() -> None:
        from seldcli.training.run import Training

        recordings, validation = everything[: len(found)], everything[len(found) :] if val else None
        with runner.progress(stage) as watch:
            Training(
                recordings, out, stage, training, validation, parent, resume, device, runner.workers, started
            ).run(watch)

    files = [path for each in everything for path in each.files] + ([parent] if parent else [])
    settings = {"stage": stage, "training": training, "reading": reading, "dialect": dialect}
    job = Job(work, files, [out], {**settings, "validation": len(held) if val else None})
    runner.run_one(job, leader=os.environ.get("RANK", "0") == "0")


def _command(name: str, stage: "Stage", text: str, parent: str, *examples: str) -> click.Command:
    decorators: list[options.Decorator] = [
        click.command(name, help=text, epilog=options.examples(*examples)),
        click.argument("inputs", nargs=-1, type=options.PATH, metavar="INPUT..."),
        options.labels(),
        options.out_model,
        click.option(
            "--from", "parent", type=options.PATH, required=stage == "doa", metavar="MODEL", help=parent
        ),
        click.option(
            "--val",
            type=options.PATH,
            multiple=True,
            metavar="INPUT|none",
            help="Recordings to validate on. May be repeated. Default: a tenth of the inputs, held out.",
        ),
        click.option(
            "--resume", is_flag=True, help="Go on from MODEL.checkpoint, which an interrupted run leaves."
        ),
        options.bundle("training", TrainingOptions, _TRAINING),
        *(options.dialect(), options.mic, audio_options, options.device),
        options.runner_options("shard"),
    ]
    command: Any = partial(_train, stage)
    for decorate in reversed(decorators):
        command = decorate(command)
    return command


_INPUTS = """

INPUT is audio, or the NPY files of `seld features`. The model keeps the weights that validated best, and
its learning curve. A run counted in epochs or steps repeats exactly from its seed, on the same cores.
"""
_FINE_TUNE = "Fine-tune this model, also to other classes."

train = _command(
    "train",
    "joint",
    "Train a model that detects and locates at once." + _INPUTS,
    _FINE_TUNE,
    "seld train foa/train --labels metadata --val foa/val --minutes 10 -o model.safetensors",
    "seld train real synthetic --labels metadata --model seldnet --recipe paper -o baseline.safetensors",
    "seld train kitchen --labels kitchen-labels --from model.safetensors -o kitchen.safetensors",
)
train_sed = _command(
    "train-sed",
    "sed",
    "Train the first of two stages: which class sounds when." + _INPUTS,
    _FINE_TUNE,
    "seld train-sed features --labels metadata --model mazzon --recipe paper -o sed.safetensors",
)
train_doa = _command(
    "train-doa",
    "doa",
    "Train the second of two stages: from where.\n\nA new network starts from the first stage's convolution "
    "blocks, and learns directions where the labels are active. The model holds both stages." + _INPUTS,
    "The model of train-sed, which fixes the network, features and classes.",
    "seld train-doa features --labels metadata --from sed.safetensors --recipe paper -o model.safetensors",
)
