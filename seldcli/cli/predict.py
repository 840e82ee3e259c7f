from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from seldcli.cli import options
from seldcli.cli.audio_options import audio_options
from seldcli.cli.runner import Runner, output_path
from seldcli.spec.audio import INPUT_SUFFIXES, AudioOptions
from seldcli.spec.labels import label_suffix

if TYPE_CHECKING:
    from seldcli.features.sources import Source
    from seldcli.io.corpus import Input


def _work(
    model: tuple[Path, str | None, bool],
    source: "Source",
    target: Path,
    dialect: str | None,
    raw: Path | None,
) -> None:
    from seldcli.predict import load_predictor, save_predictions

    save_predictions(load_predictor(*model), source, target, dialect, raw)


@click.command(
    epilog=options.examples(
        "seld predict model.safetensors foa/test -o pred",
        "seld predict ensemble.safetensors foa_eval --mic mic_eval --dialect 2020 -o submission",
        "sox take.flac -t wav - | seld predict model.safetensors - -o -",
    )
)
@click.argument("model", type=click.Path(path_type=Path, dir_okay=False, readable=False))
@click.argument("inputs", nargs=-1, type=options.PATH, metavar="INPUT...")
@options.out_folder_or_stream
@click.option(
    "--tta", is_flag=True, help="Average over the format's patterns: 16 for FOA, 8 for MIC, 2 for stereo."
)
@click.option(
    "--raw",
    type=options.PATH,
    callback=options.no_stream,
    metavar="DIR",
    help="Also save activity and vectors there, as NPY.",
)
@options.out_dialect
@options.mic
@audio_options
@options.device
@options.runner_options()
def predict(
    model: Path,
    inputs: tuple[Path, ...],
    out: Path,
    tta: bool,
    raw: Path | None,
    dialect: str | None,
    mic: tuple[Path, ...],
    reading: AudioOptions,
    device: str | None,
    runner: Runner,
) -> None:
    """Say which sound is where, every 100 ms.

    INPUT is audio, the NPY files of `seld features`, or - for WAV on standard input. Each gives a CSV with
    rows frame,class,track,azimuth,elevation; with distance, or from stereo, a header names the columns.
    With `-o -` the rows go to standard output. For a stream they come a second at a time, once the network
    has the context that it needs: 2.5 s more of audio, or less.
    """
    from seldcli.features.sources import Sources
    from seldcli.jobs.job import Job

    found = runner.find(inputs, INPUT_SUFFIXES, raw)
    sources = Sources(mic, reading, found)

    def plan(recording: "Input") -> Job:
        source, target = sources(recording), output_path(out, recording.relative, label_suffix(dialect))
        arrays = raw and output_path(raw, recording.relative, ".npy")
        work = partial(_work, (model, device, tta), source, target, dialect, arrays)
        settings = {"tta": tta, "dialect": dialect, "reading": reading}
        return Job(work, [*source.files, model], [target], settings, [arrays] if arrays else [])

    jobs = runner.plan(found, plan)
    if not all(job.is_current() for job in jobs):  # a rerun with nothing to do need not wait for torch
        from seldcli.nn.device import use_cores
        from seldcli.predict import load_predictor

        use_cores(1 if len(jobs) > 1 else runner.workers)
        if load_predictor(model, device, tta).device.type != "cpu":
            runner.workers = 1  # a GPU is not shared by forking
    runner.do(jobs)
