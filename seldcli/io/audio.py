"""The one audio reader: any container, rate and format in; ACN/SN3D, MIC or stereo out."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from math import isqrt
from pathlib import Path

import numpy as np

from seldcli.errors import InputError
from seldcli.geometry import Transform
from seldcli.io.audio_writer import write_audio
from seldcli.io.channels import TO_FOA, remix
from seldcli.io.decoders import Decoder, open_decoder
from seldcli.io.health import Health, Inspection
from seldcli.io.sniff import FormatTest, describe_mismatch
from seldcli.spec import CHANNELS, FORMATS, LABEL_RATE, MAX_HOURS, Array, AudioOptions

__all__ = ["Recording", "open_audio", "read_audio", "write_audio"]

log = logging.getLogger(__name__)

MAX_CHANNELS = 64
RATES = range(4_000, 768_001)
_BLOCK = 1 << 16  # samples; four channels of it stay in the processor's cache


class Recording:
    """An open audio file or stream.

    `format` is what the file holds and `array` what `blocks` gives. `samples` is None on a stream.
    """

    def __init__(self, path: Path, decoder: Decoder, options: AudioOptions, expect: Array | None) -> None:
        self.path, self._decoder, self._expect = path, decoder, expect
        self.rate, self.samples, self.encoding = decoder.rate, decoder.samples, decoder.encoding
        self.file_channels, self.notes = decoder.channels, decoder.notes
        if self.rate not in RATES:
            raise InputError(path, f"has a rate of {self.rate} Hz; the limits are {RATES[0]} and {RATES[-1]}")
        if self.file_channels > MAX_CHANNELS:
            raise InputError(path, f"has {self.file_channels} channels; the limit is {MAX_CHANNELS}")
        if self.samples is not None:
            self._check_length(self.samples)
        self.channels = self._select(options.channels)
        self.declared = decoder.declared or ("fuma" if path.suffix.lower() == ".amb" else None)
        if self.channels != tuple(range(len(self.channels))) or len(self.channels) == 2:
            self.declared = "stereo" if len(self.channels) == 2 else None
        self.format = options.format or self.declared or expect or "foa"
        self.assumed = not (options.format or self.declared)
        self.array = FORMATS[self.format]
        self._check_format(options, expect)
        if (matrix := _correction(self.format, options.orientation)) is None:
            raise InputError(path, f"no swap of {self.array} channels undoes this --orientation")
        self._matrix = matrix
        self._inspected = False

    @property
    def seconds(self) -> float | None:
        return self.samples and self.samples / self.rate

    def blocks(self, rate: int | None = None) -> Iterator[np.ndarray]:
        """Consecutive float32 blocks shaped (samples, channels), resampled if `rate` is given.

        Faults in the samples raise as they pass, and warnings come after the last block.
        """
        blocks = map(self.corrected, self.raw_blocks() if self._inspected else self._inspected_blocks())
        if rate in (None, self.rate):
            yield from blocks
            return
        import soxr

        resampler = soxr.ResampleStream(self.rate, rate, len(self.channels), dtype="float32")
        yield from filter(len, map(resampler.resample_chunk, blocks))
        if len(rest := resampler.resample_chunk(np.zeros((0, len(self.channels)), np.float32), last=True)):
            yield rest

    def excerpt(self, start: int, length: int) -> np.ndarray:
        """Part of a file, counted in its own samples. Only samples that are not numbers are refused."""
        block = self._chosen(next(self._decoder.blocks(length, start)))
        self.inspection(test_format=False).watch(block)
        return self.corrected(block)

    def raw_blocks(self) -> Iterator[np.ndarray]:
        """The selected channels as the file holds them, unchecked."""
        count = 0
        for block in self._decoder.blocks(self.rate // LABEL_RATE if self._decoder.live else _BLOCK):
            self._check_length(count := count + len(block))
            yield self._chosen(block)
        self._check_length(count)

    def corrected(self, raw: np.ndarray) -> np.ndarray:
        """A raw block in the array's own channels, as from an upright recorder that faces the front."""
        return remix(raw, self._matrix)

    def inspection(self, test_format: bool) -> Inspection:
        """A watcher for `raw_blocks`."""
        health = Health(self.path, self.rate, self.format, self.channels)
        testable = test_format and self.array != "stereo"
        return Inspection(health, FormatTest(self.format, self.rate, self.samples) if testable else None)

    def mismatch_text(self, likely: str) -> str:
        """What to tell the user when the channels look like another format than the assumed one."""
        usable = self._expect in (None, FORMATS[likely])
        advice = f"give --format {likely}" if usable else f"{self._expect} audio is needed here"
        return f"{describe_mismatch(self.format, likely)}; {advice} (--format {self.format} overrides)"

    def _inspected_blocks(self) -> Iterator[np.ndarray]:
        inspection = self.inspection(test_format=self.assumed)
        for block in self.raw_blocks():
            inspection.watch(block)
            self._refuse(inspection.mismatch())
            yield block
        self._refuse(inspection.mismatch(final=True))
        self._inspected = True
        for text in (*self.notes, *(finding.text for finding in inspection.health.findings())):
            log.warning(f"{self.path}: {text}")

    def _refuse(self, likely: str | None) -> None:
        if likely:
            raise InputError(self.path, self.mismatch_text(likely))

    def _chosen(self, block: np.ndarray) -> np.ndarray:
        everything = self.channels == tuple(range(self.file_channels))
        return block if everything else block.take(self.channels, axis=1)

    def _check_length(self, samples: int) -> None:
        if not samples:
            raise InputError(self.path, "holds no samples")
        if samples > MAX_HOURS * 3600 * self.rate:
            raise InputError(self.path, f"is longer than the limit of {MAX_HOURS} hours")

    def _select(self, wanted: tuple[int, ...] | None) -> tuple[int, ...]:
        count = self.file_channels
        if wanted and max(wanted) >= count:
            raise InputError(self.path, f"has {_channels(count)}, but --channels asks for {max(wanted) + 1}")
        higher_order = count > 4 and isqrt(count) ** 2 == count
        return wanted or tuple(range(4 if higher_order else count))

    def _check_format(self, options: AudioOptions, expect: Array | None) -> None:
        count, needed = len(self.channels), CHANNELS[expect or self.array]
        cut = not options.channels and count < self.file_channels
        if cut and self.format not in ("foa", "n3d", "fuma"):
            count = self.file_channels  # only ambisonics has a first order to cut to
        if count != needed or (cut and count > 4):
            subject = "--channels selects" if options.channels else "has"
            hint = "; choose them with --channels" if count > needed and not options.channels else ""
            if (count, expect) == (4, "stereo"):
                hint = "; `seld convert --to stereo` makes it from foa"
            raise InputError(
                self.path, f"{subject} {_channels(count)}, but {expect or self.format} needs {needed}{hint}"
            )
        if expect and self.array != expect:
            cause = f"--format is {self.format}" if options.format else f"declares the format {self.format}"
            raise InputError(self.path, f"{cause}, but {expect} audio is needed here")
        if self.declared not in (None, self.format):
            self.notes.append(f"declares {self.declared}, but is read as {self.format}, as --format says")


@cache
def _correction(format: str, orientation: tuple[float, float, float] | None) -> np.ndarray | None:
    turn, array = Transform.rotation(*(orientation or (0, 0, 0))), FORMATS[format]
    if not turn.suits(array):
        return None
    return turn.channel_matrix(array) @ TO_FOA.get(format, np.eye(CHANNELS[array]))


def _channels(count: int) -> str:
    return f"{count} channel{'s' * (count != 1)}"


@contextmanager
def open_audio(
    path: Path, options: AudioOptions = AudioOptions(), expect: Array | None = None
) -> Iterator[Recording]:
    """Open a file, or `-` for WAV on standard input.

    `expect` is the array that the caller needs. It is assumed if neither `options` nor the file names one.
    """
    with open_decoder(path := Path(path)) as decoder:
        yield Recording(path, decoder, options, expect)


def read_audio(
    path: Path, options: AudioOptions = AudioOptions(), expect: Array | None = None, rate: int | None = None
) -> tuple[np.ndarray, int]:
    """All of a short recording, shaped (samples, channels), and its rate."""
    with open_audio(path, options, expect) as recording:
        empty = np.zeros((0, len(recording.channels)), np.float32)
        return np.concatenate([empty, *recording.blocks(rate)]), rate or recording.rate
