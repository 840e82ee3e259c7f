"""Audio from any ambisonic format or microphone array, to ambisonics or to the stereo of DCASE 2025."""

import logging
from pathlib import Path

from seldcli.errors import SeldError
from seldcli.events.folds import fold_name
from seldcli.io.audio import open_audio, write_audio
from seldcli.io.audio.channels import FROM_FOA, remix
from seldcli.spec.audio import AudioOptions

log = logging.getLogger(__name__)


def convert_audio(source: Path, target: Path, to: str, options: AudioOptions = AudioOptions()) -> None:
    """Write `source` as a WAV file that holds and declares the format `to`, at the same rate and level."""
    if to not in FROM_FOA:
        raise SeldError(f"audio converts to {', '.join(FROM_FOA)}, not to {to}")
    matrix = FROM_FOA[to]
    with (
        open_audio(source, options, "foa") as recording,
        write_audio(target, recording.rate, len(matrix), to, recording.encoding) as writer,
    ):
        for block in recording.blocks():
            writer.write(remix(block, matrix))
    if recording.fold:  # which a WAV file cannot state
        log.info("%s: directions are folded (%s), as its array hears them", source, fold_name(recording.fold))
