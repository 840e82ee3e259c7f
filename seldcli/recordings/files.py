"""A recording together with its labels and its microphone-array twin."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from seldcli.errors import InputError
from seldcli.features.sources import Source
from seldcli.io.audio import Recording
from seldcli.spec import STREAM, AudioOptions


@dataclass(frozen=True)
class SceneFiles:
    audio: Path
    labels: Path
    twin: Path | None = None

    @property
    def sounds(self) -> list[Path]:
        return [self.audio, self.twin] if self.twin else [self.audio]

    def open(self, options: AudioOptions) -> AbstractContextManager[list[Recording]]:
        """The recordings in `sounds`."""
        if self.audio == STREAM or self.audio.is_fifo():
            raise InputError(self.audio, "is a stream, but augmenting needs a file")
        source = Source(self.audio, self.twin, options)
        return source.open(["foa", "mic"] if self.twin else [None], paired=bool(self.twin))
