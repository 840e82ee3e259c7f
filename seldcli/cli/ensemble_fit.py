from pathlib import Path

import click

from seldcli.cli import options
from seldcli.cli.fit_options import Reading, edition, fit_reading
from seldcli.cli.runner import Runner
from seldcli.spec.audio import INPUT_SUFFIXES
from seldcli.spec.training import ENSEMBLE_METHODS, RECIPES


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
@click.option(
    "--recipe",
    type=click.Choice(RECIPES),
    default="ours",
    show_default=True,
    help="With paper, directions are not weighted by activity, and the metrics are of the paper's year.",
)
@edition
@options.dialect()
@options.mic
@fit_reading
@options.device
@options.plugin
@options.runner_options("shard")
def ensemble_fit(
    models: tuple[Path, ...],
    on: tuple[Path, ...],
    labels: tuple[Path, ...],
    out: Path,
    method: str,
    recipe: str,
    edition: int | None,
    dialect: str | None,
    mic: tuple[Path, ...],
    reading: Reading,
    device: str | None,
    runner: Runner,
) -> None:
    """Combine models into one, which may itself be a member.

    `mean` fits a weight per member and then a threshold per class; of one model, the thresholds alone.
    `regression` is Mazzon's linear regression of logits and directions. `equal` is the plain mean, and needs
    no data. Fit on recordings that the members were not trained on. Each member's score on them is shown
    beside the ensemble's, and says if it was.
    """
    has_data = bool(on or runner.files_from)
    if (has_data or method != "equal") and not (has_data and labels):
        raise click.UsageError("fitting needs both --on and --labels; only --method equal does without")

    from seldcli.ensemble.fit import Fitting, equal_ensemble
    from seldcli.io.modelfile import read_complete_model, write_model
    from seldcli.jobs.job import Job
    from seldcli.recordings.labelled import files_behind, find_labelled

    fitting = Fitting.of(method, recipe, edition)
    recordings = []
    if has_data:
        inputs = runner.find(on, INPUT_SUFFIXES)
        recordings = find_labelled(inputs, labels, mic, reading.options, dialect, reading.by_folder)

    def work() -> None:
        if recordings:
            from seldcli.ensemble.run import fit_models

            ensemble = fit_models(models, fitting, recordings, device, runner.workers)
        else:
            members = [read_complete_model(path) for path in models]
            ensemble = equal_ensemble(members, fitting.plain_directions)
        write_model(out, ensemble)

    sources = [each.source for each in recordings]
    settings = {"fitting": fitting, "reading": [each.options for each in sources], "dialect": dialect}
    fitted_on = [*models, *(each.path for each in sources)]
    runner.run_one(Job(work, [*models, *files_behind(recordings)], [out], settings, fitted_on=fitted_on))
