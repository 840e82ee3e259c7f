from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from seldcli import plugins
from seldcli.cli import options
from seldcli.cli.audio_options import audio_options
from seldcli.cli.runner import Runner, output_path
from seldcli.spec.audio import AUDIO_SUFFIXES, PRESET_NAMES, AudioOptions

if TYPE_CHECKING:
    from seldcli.io.corpus import Input


@click.command(
    epilog=options.examples(
        "seld features foa_dev -o features",
        "seld features foa_dev --mic mic_dev --preset wang -o features",
        "seld features mic_dev --format mic --preset salsa-lite -o features",
        "seld features takes --array respeaker -o features",
    )
)
@click.argument("audio", nargs=-1, type=options.PATH)
@options.out_folder_or_stream
@click.option(
    "--preset",
    type=options.Pluggable(plugins.PRESET),
    default="dcase",
    show_default=True,
    metavar="NAME",
    help=f"Which maps: {', '.join(PRESET_NAMES)}.",
)
@options.mic
@audio_options
@options.plugin
@options.runner_options()
def features(
    audio: tuple[Path, ...],
    out: Path,
    preset: str,
    mic: tuple[Path, ...],
    reading: AudioOptions,
    runner: Runner,
) -> None:
    """Turn audio into the feature maps that networks see.

    Each recording, at any sample rate, gives a float32 NPY file shaped (maps, frames, bins). Its settings
    go beside it in NAME.npy.json: keep the two together. Training and prediction take these files in
    place of the audio, with the same result.

    With --array, the default preset gives the maps of FOA, which any model on those takes. The presets gcc,
    mazzon and wang give GCC for each pair of up to 16 microphones.
    """
    from seldcli.features.sources import Sources, save_features
    from seldcli.jobs.job import Job
    from seldcli.presets import preset_named

    preset_named(preset)  # a plug-in's mistake is told once, not for each file
    inputs = runner.find(audio, AUDIO_SUFFIXES, out)
    sources = Sources(mic, reading, inputs)

    def plan(recording: "Input") -> Job:
        source = sources(recording)
        target = output_path(out, recording.relative, ".npy")
        settings = {"preset": preset, "reading": reading}
        return Job(partial(save_features, source, target, preset), source.files, [target], settings)

    runner.run(inputs, plan)
