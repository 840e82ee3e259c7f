"""`seld export`."""

from pathlib import Path

import click

from seldcli.cli import options
from seldcli.cli.runner import Runner


def _onnx_file(text: str) -> Path:
    if Path(text).suffix.lower() != ".onnx":  # so that a slip cannot replace a trained model
        raise ValueError
    return Path(text)


@click.command(
    epilog=options.examples(
        "seld export model.safetensors -o model.onnx",
        "seld predict model.onnx take.wav -o -",
    )
)
@click.argument("model", type=click.Path(path_type=Path, dir_okay=False, readable=False))
@click.option(
    "-o",
    "--out",
    type=click.Path(dir_okay=False, readable=False),
    required=True,
    metavar="MODEL.onnx",
    callback=options.parsed(_onnx_file, "a name that ends in .onnx"),
    help="File to write.",
)
@options.plugin
@options.runner_options("shard", "files_from")
def export(model: Path, out: Path, runner: Runner) -> None:
    """Write a model as one ONNX file, which predicts without torch.

    The file holds the networks, the feature settings, the classes and the thresholds, also of an ensemble.
    It is checked against torch before it is written. `seld predict` gives the same rows with it, and starts
    sooner. Keep MODEL: only that can be trained further or put in an ensemble.
    """
    from seldcli.errors import naming
    from seldcli.io.modelfile import read_complete_model, write_model
    from seldcli.jobs.job import Job

    def work() -> None:
        trained = read_complete_model(model)

        from seldcli.export import exported

        with naming(model):
            write_model(out, exported(trained, runner.workers))

    runner.run_one(Job(work, [model], [out], {}, fitted_on=[model]))
