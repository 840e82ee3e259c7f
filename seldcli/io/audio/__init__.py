"""Audio files and streams."""

from seldcli.io.audio.reader import Recording, open_audio, read_audio
from seldcli.io.audio.writer import write_audio

__all__ = ["Recording", "open_audio", "read_audio", "write_audio"]
