from pathlib import Path

import click

from seldcli.cli import options
from seldcli.cli.audio_options import audio_options
from seldcli.cli.runner import Runner
from seldcli.spec.audio import INPUT_SUFFIXES, AudioOptions
from seldcli.spec.training import ENSEMBLE_METHODS


@click.command(
    "ensemble-fit",
    epilog=options.examples(
        "seld ensemble-fit a.safetensors b.safetensors --on foa/val --labels metadata -o both.safetensors",
        "seld ensemble-fit foa*.safetensors mic*.safetensors --on foa/val --mic mic/val --labels metadata \\",
        "    --method regression -o fold1.safetensors",
        "seld ensemble-fit fold?.safetensors --method equal -o all.safetensors",
    ),
)
@click.argument("models", nargs=-1, required=True, type=options.PATH, metavar="MODEL...")
@click.option(
    "--on", type=options.PATH, multiple=True, metavar="INPUT", help="Recordings to fit on. May be repeated."
)
@options.labels(required=False)
@options.out_model
@click.option(
    "--method", type=click.Choice(ENSEMBLE_METHODS), default="mean", show_default=True, help="See above."
)
@options.dialect()
@options.mic
@audio_options
@options.device
@options.runner_options("shard")
def ensemble_fit(
    models: tuple[Path, ...],
    on: tuple[Path, ...],
    labels: tuple[Path, ...],
    out: Path,
    method: str,
    dialect: str | None,
    mic: tuple[Path, ...],
    reading: AudioOptions,
    device: str | None,
    runner: Runner,
) -> None:
    """Combine models into one, which may itself be a member.

    `mean` fits a weight per member and then a threshold per class; of one model, the thresholds alone.
    `regression` is Mazzon's linear regression of logits and directions. `equal` is the plain mean, and needs
    no data. Fit on recordings that the members were not trained on. Each member's score on them is shown
    beside the ensemble's.
    """
    has_data = bool(on or runner.files_from)
    if (has_data or method != "equal") and not (has_data and labels):
        raise click.UsageError("fitting needs both --on and --labels; only --method equal does without")

    from seldcli.ensemble.fit import equal_ensemble
    from seldcli.io.modelfile import read_complete_model, write_model
    from seldcli.jobs.job import Job
    from seldcli.recordings.labelled import find_labelled

    recordings = (
        find_labelled(runner.find(on, INPUT_SUFFIXES), labels, mic, reading, dialect) if has_data else []
    )

    def work() -> None:
        if recordings:
            from seldcli.ensemble.run import fit_models

            write_model(out, fit_models(models, method, recordings, device, runner.workers))
        else:
            write_model(out, equal_ensemble([read_complete_model(path) for path in models]))

    files = [*models, *(path for each in recordings for path in each.files)]
    runner.run_one(Job(work, files, [out], {"method": method, "reading": reading, "dialect": dialect}))
