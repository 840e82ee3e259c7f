"""Audio files, streams and samples in memory."""

from seldcli.io.audio.decoder import Truncated
from seldcli.io.audio.reader import Recording, audio_seconds, open_audio, read_audio
from seldcli.io.audio.samples import Samples
from seldcli.io.audio.writer import write_audio

__all__ = [
    "Recording",
    "Samples",
    "Truncated",
    "audio_seconds",
    "open_audio",
    "read_audio",
    "write_audio",
]
