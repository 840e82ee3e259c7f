"""The one audio reader: any container, rate and format in; ACN/SN3D, MIC or stereo out."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from math import isqrt
from pathlib import Path

import numpy as np

from seldcli.errors import InputError
from seldcli.geometry import Fold, Transform
from seldcli.io.audio.channels import TO_FOA, remix
from seldcli.io.audio.decoders import Decoder, open_decoder
from seldcli.io.audio.format_test import FormatTest, describe_mismatch
from seldcli.io.audio.health import Health, Inspection
from seldcli.io.audio.samples import Samples
from seldcli.microphones import FOA, STEREO, Array, Microphones, as_array
from seldcli.spatial.ambisonics import to_foa
from seldcli.spec.audio import MAX_CHANNELS, AudioOptions
from seldcli.spec.common import LABEL_RATE, MAX_HOURS

log = logging.getLogger(__name__)

RATES = range(4_000, 768_001)
_BLOCK = 1 << 16  # samples; four channels of it stay in the processor's cache


class Recording:
    """An open audio file or stream.

    `format` names what the file holds, `recorded` is the array that made it, and `array` is what `blocks`
    gives. Those two differ where microphones are turned into FOA. `samples` is None on a stream.
    """

    def __init__(self, path: Path, decoder: Decoder, options: AudioOptions, expect: Array | None) -> None:
        self.path, self._decoder, self._expect = path, decoder, expect
        self.rate, self.samples, self.encoding = decoder.rate, decoder.samples, decoder.encoding
        self.file_channels, self.notes = decoder.channels, list(decoder.notes)
        self.started = decoder.started
        if self.rate not in RATES:
            raise InputError(path, f"has a rate of {self.rate} Hz; the limits are {RATES[0]} and {RATES[-1]}")
        if self.file_channels > MAX_CHANNELS:
            raise InputError(path, f"has {self.file_channels} channels; the limit is {MAX_CHANNELS}")
        if self.samples is not None:
            self._check_length(self.samples)
        self.channels = self._select(options)
        self.declared = decoder.declared or ("fuma" if path.suffix.lower() == ".amb" else None)
        if options.array:
            self.declared = None
        elif self.channels != tuple(range(len(self.channels))) or len(self.channels) == 2:
            self.declared = "stereo" if len(self.channels) == 2 else None
        given = options.array.format if options.array else options.format
        self.format = given or self.declared or (expect or FOA).format
        self.assumed = not (given or self.declared)
        if self.format == "array" and not options.array:
            raise InputError(path, "microphones need their positions; give --array")
        self.recorded = options.array or as_array(self.format)
        self.array = FOA if expect == FOA and isinstance(self.recorded, Microphones) else self.recorded
        self._check_format(options, expect)
        turn = Transform.rotation(*(options.orientation or (0, 0, 0)))
        if self.array != self.recorded and isinstance(self.recorded, Microphones):
            self.recorded, turn = self.recorded.turned(turn), Transform.rotation(0)
        if not self.recorded.suits(turn):
            raise InputError(path, f"no swap of {self.array} channels undoes this --orientation")
        matrix = self.recorded.channel_matrix(turn) @ TO_FOA.get(self.format, np.eye(len(self.channels)))
        self._matrix = matrix
        self._inspected = False

    @property
    def seconds(self) -> float | None:
        return self.samples and self.samples / self.rate

    @property
    def fold(self) -> Fold | None:
        """The directions that the recording cannot tell apart."""
        return self.recorded.fold

    def blocks(self, rate: int | None = None) -> Iterator[np.ndarray]:
        """Consecutive float32 blocks shaped (samples, channels), resampled if `rate` is given.

        Faults in the samples raise as they pass, and warnings come after the last block.
        """
        rate = rate or self.rate
        if self.array == self.recorded or not isinstance(self.recorded, Microphones):
            return self.recorded_blocks(rate)
        working_rate = min(rate, self.rate)  # bands above the file's own hold no directions
        return _resampled(
            to_foa(self.recorded_blocks(working_rate), self.recorded, working_rate), working_rate, rate
        )

    def recorded_blocks(self, rate: int | None = None) -> Iterator[np.ndarray]:
        """As `blocks`, but always the channels of `recorded`."""
        blocks = map(self.corrected, self.raw_blocks() if self._inspected else self._inspected_blocks())
        return _resampled(blocks, self.rate, rate or self.rate)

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
        testable = test_format and self.format not in ("stereo", "array")
        return Inspection(health, FormatTest(self.format, self.rate, self.samples) if testable else None)

    def mismatch_text(self, likely: str) -> str:
        """What to tell the user when the channels look like another format than the assumed one."""
        usable = self._expect in (None, FOA, as_array(likely))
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

    def _select(self, options: AudioOptions) -> tuple[int, ...]:
        count, wanted = self.file_channels, options.channels
        if options.array and not wanted:
            is_raw = count == options.array.raw_count
            wanted = options.array.raw_channels if is_raw else tuple(range(count))
        if wanted and max(wanted) >= count:
            raise InputError(self.path, f"has {_channels(count)}, but --channels asks for {max(wanted) + 1}")
        higher_order = count > 4 and isqrt(count) ** 2 == count
        return wanted or tuple(range(4 if higher_order else count))

    def _check_format(self, options: AudioOptions, expect: Array | None) -> None:
        count, needed = len(self.channels), (options.array or expect or self.array).channels
        cut = not (options.channels or options.array) and count < self.file_channels
        if cut and self.format not in ("foa", "n3d", "fuma"):
            count = self.file_channels  # only ambisonics has a first order to cut to
        if count != needed or (cut and count > 4):
            subject = "--channels selects" if options.channels else "has"
            hint = "; choose them with --channels" if count > needed and not options.channels else ""
            if (count, expect) == (4, STEREO):
                hint = "; `seld convert --to stereo` makes it from foa"
            owner = options.array or expect or self.format
            raise InputError(self.path, f"{subject} {_channels(count)}, but {owner} needs {needed}{hint}")
        if expect and self.array != expect:
            cause = f"--format is {self.format}" if options.format else f"declares the format {self.format}"
            raise InputError(self.path, f"{cause}, but {expect} audio is needed here")
        if self.declared not in (None, self.format):
            self.notes.append(f"declares {self.declared}, but is read as {self.format}, as --format says")


def _resampled(blocks: Iterator[np.ndarray], old_rate: int, new_rate: int) -> Iterator[np.ndarray]:
    if old_rate == new_rate:
        yield from blocks
        return
    import soxr

    resampler = None
    for block in blocks:
        resampler = resampler or soxr.ResampleStream(old_rate, new_rate, block.shape[1], dtype="float32")
        if len(resampled := resampler.resample_chunk(block)):
            yield resampled
    if resampler and len(rest := resampler.resample_chunk(block[:0], last=True)):
        yield rest


def _channels(count: int) -> str:
    return f"{count} channel{'s' * (count != 1)}"


@contextmanager
def open_audio(
    path: Path | str | Samples, options: AudioOptions = AudioOptions(), expect: Array | str | None = None
) -> Iterator[Recording]:
    """Open a file, or `-` for WAV on standard input.

    `expect` is the array that the caller needs. It is assumed if neither `options` nor the file names one.
    """
    if isinstance(path, Samples):
        yield Recording(path.path, path, options, as_array(expect) if expect else None)
        return
    with open_decoder(path := Path(path)) as decoder:
        yield Recording(path, decoder, options, as_array(expect) if expect else None)


def read_audio(
    path: Path,
    options: AudioOptions = AudioOptions(),
    expect: Array | str | None = None,
    rate: int | None = None,
) -> tuple[np.ndarray, int]:
    """All of a short recording, shaped (samples, channels), and its rate."""
    with open_audio(path, options, expect) as recording:
        empty = np.zeros((0, recording.array.channels), np.float32)
        return np.concatenate([empty, *recording.blocks(rate)]), rate or recording.rate


def audio_seconds(path: Path | str) -> float:
    """A file's length, from its header. Its channels and format do not matter."""
    with open_decoder(Path(path)) as decoder:
        if decoder.samples is None or not decoder.rate:
            raise InputError(path, "has no length that can be known without reading it")
        return decoder.samples / decoder.rate
