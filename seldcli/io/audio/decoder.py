"""What the reader needs of any container."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

import numpy as np

from seldcli.errors import InputError

BLOCK = 1 << 16  # samples; four channels of it stay in the processor's cache


class Truncated(InputError):
    """The audio ends too soon. All that came before is good."""


class Decoder:
    """Samples as a file, a stream or memory holds them."""

    path: Path
    rate: int
    channels: int
    samples: int | None  # None on a stream
    encoding: str  # by libsndfile's names
    declared: str | None = None  # the format that the metadata names, one of `spec.FORMATS`
    started: datetime | None = None  # by the recorder's clock, which has no time zone
    notes: Sequence[str] = ()  # what is odd about the container
    live = False  # a pipe, which can be read only once
    surround_order = False  # the encoder may have reordered the channels, as if they were loudspeakers'

    def blocks(self, length: int, start: int = 0) -> Iterator[np.ndarray]:
        """Float32 blocks shaped (samples, channels), from sample `start`. Only the last is below `length`."""
        raise NotImplementedError

    def truncated(self, found: int, stated: int) -> Truncated:
        """The error for fewer samples than the header states."""
        problem = (
            f"is truncated: it holds {found / self.rate:g} s of the {stated / self.rate:g} s in its header"
        )
        advice = (
            None if self.live else f"copy it again, or keep what is left with {ffmpeg_command(self.path)}"
        )
        return Truncated(self.path, problem, advice=advice)


def ffmpeg_command(path: Path) -> str:
    """A command, in backticks, that writes a WAV copy beside the file with every channel kept."""
    return f"`ffmpeg -i {_shell_word(path)} -c:a pcm_f32le -rf64 auto {_shell_word(_copy_of(path))}`"


def _copy_of(path: Path) -> Path:
    """A free name for a WAV file beside this one."""
    copy = path.with_suffix(".wav")
    while copy.exists():
        copy = copy.with_stem(f"{copy.stem}-copy")
    return copy


def _shell_word(path: Path) -> str:
    """A path that neither a shell nor ffmpeg takes for anything else, such as an option or a protocol."""
    risky = not path.is_absolute() and (str(path).startswith("-") or ":" in str(path))
    return shlex.quote(f"./{path}" if risky else str(path))
