from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from seldcli.cli import options
from seldcli.cli.audio_options import audio_options
from seldcli.cli.event_options import event_options
from seldcli.cli.runner import Runner, output_path
from seldcli.spec.audio import INPUT_SUFFIXES, AudioOptions
from seldcli.spec.labels import EventOptions, label_suffix

if TYPE_CHECKING:
    from seldcli.features.sources import Source
    from seldcli.io.corpus import Input


def _predict_one(
    source: "Source",
    target: Path,
    raw: Path | None,
    *,
    model: Path,
    device: str | None,
    tta: bool,
    cores: int,
    dialect: str | None,
    tidying: EventOptions,
) -> None:
    from seldcli.predict import load_predictor, save_predictions

    save_predictions(load_predictor(model, device, tta, cores), source, target, dialect, raw, tidying)


@click.command(
    epilog=options.examples(
        "seld predict model.safetensors foa/test -o pred",
        "seld predict ensemble.safetensors foa_eval --mic mic_eval --dialect 2020 -o submission",
        "seld predict model.onnx kitchen.wav --array respeaker --dialect events -o -",
        "sox take.flac -t wav - | seld predict model.safetensors - -o -",
    )
)
@click.argument("model", type=click.Path(path_type=Path, dir_okay=False, readable=False))
@click.argument("inputs", nargs=-1, type=options.PATH, metavar="INPUT...")
@options.out_folder_or_stream
@click.option(
    "--tta", is_flag=True, help="Average over the array's patterns: 16 for FOA, 8 for MIC, 2 for stereo."
)
@click.option(
    "--raw",
    type=options.PATH,
    callback=options.no_stream,
    metavar="DIR",
    help="Also save activity and vectors there, as NPY.",
)
@options.out_dialect
@event_options
@options.mic
@audio_options
@options.device
@options.plugin
@options.runner_options()
def predict(
    model: Path,
    inputs: tuple[Path, ...],
    out: Path,
    tta: bool,
    raw: Path | None,
    dialect: str | None,
    tidying: EventOptions,
    mic: tuple[Path, ...],
    reading: AudioOptions,
    device: str | None,
    runner: Runner,
) -> None:
    """Say which sound is where, every 100 ms.

    MODEL is a trained model, or the ONNX file of `seld export`, which needs no torch and starts sooner.

    INPUT is audio, the NPY files of `seld features`, or - for WAV on standard input. Each gives a CSV with
    rows frame,class,track,azimuth,elevation. With distance, from stereo, or from a flat array or a line, a
    header names the columns. The dialects events and jsonl also give a confidence.

    A model that was trained on FOA takes any --array. By default the threshold is the model's own, --gap is
    0.5 and --min-seconds 0.2; with both at 0, each frame is reported as the network saw it.

    With `-o -` the rows go to standard output. For a stream they come a second at a time, once the network
    has the context that it needs: 2.5 s more of audio, or less. A row that may still be joined or dropped
    also waits for --gap and --min-seconds.
    """
    from seldcli.features.sources import Sources
    from seldcli.jobs.job import Job

    found = runner.find(inputs, INPUT_SUFFIXES, raw)
    sources = Sources(mic, reading, found)
    # Several files get a core each. Their workers are forked, which a network's threads would not survive.
    cores = 1 if len(found) > runner.shard[1] else runner.workers
    predict_one = partial(
        _predict_one, model=model, device=device, tta=tta, cores=cores, dialect=dialect, tidying=tidying
    )
    settings = {"tta": tta, "dialect": dialect, "reading": reading, "events": tidying}

    def plan(recording: "Input") -> Job:
        source = sources(recording)
        target = output_path(out, recording.relative, label_suffix(dialect))
        raw_target = output_path(raw, recording.relative, ".npy") if raw else None
        work = partial(predict_one, source, target, raw_target)
        return Job(
            work, [*source.files, model], [target], settings, extras=[raw_target] if raw_target else []
        )

    def load_model() -> None:
        """Once for all workers, and not at all for a rerun with nothing to do."""
        from seldcli.io.modelfile import looks_exported
        from seldcli.predict import load_predictor

        if not looks_exported(model):
            from seldcli.nn.device import use_cores

            use_cores(cores)
        if load_predictor(model, device, tta, cores).device != "cpu":
            runner.workers = 1  # a GPU is not shared by forking

    runner.do(runner.plan(found, plan), prepare=load_model)
