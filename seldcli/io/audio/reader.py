"""The one audio reader: any container, rate and format in; ACN/SN3D, microphones or stereo out."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import numpy as np

from seldcli.errors import InputError, naming
from seldcli.geometry import Fold
from seldcli.io.audio.channels import remix
from seldcli.io.audio.decoder import BLOCK, Decoder, Truncated
from seldcli.io.audio.decoders import open_decoder
from seldcli.io.audio.format_test import SPACED, FormatTest, Mismatch
from seldcli.io.audio.health import Health
from seldcli.io.audio.inspection import Inspection, mismatch_advice, mismatch_problem
from seldcli.io.audio.layout import choose_layout
from seldcli.io.audio.samples import Samples
from seldcli.io.audio.witnesses import shared_mismatch
from seldcli.microphones import Array, Microphones, as_array
from seldcli.spatial.ambisonics import to_foa
from seldcli.spec.audio import MAX_CHANNELS, AudioOptions
from seldcli.spec.common import LABEL_RATE, MAX_HOURS

log = logging.getLogger(__name__)

RATES = range(4_000, 768_001)


class Recording:
    """An open file or stream, or samples in memory.

    `format` names what it holds, `recorded` is the array that made it, and `array` is what `blocks` gives.
    Those two differ where microphones are turned into FOA. `samples` is None on a stream. `started` is the
    recorder's clock time at the first sample, if it stored one.
    """

    def __init__(
        self, decoder: Decoder, options: AudioOptions, expect: Array | None, otherwise: Array | None = None
    ) -> None:
        self._decoder, self._options, self._usable = decoder, options, otherwise or expect
        self.path, self.rate, self.samples = decoder.path, decoder.rate, decoder.samples
        self.encoding, self.started, self.notes = decoder.encoding, decoder.started, list(decoder.notes)
        self._check_limits()
        with naming(self.path):
            layout = choose_layout(decoder, options, expect, otherwise)
        self.channels, self.format, self.assumed = layout.channels, layout.format, layout.assumed
        self.recorded, self.array, self.declared = layout.recorded, layout.array, layout.declared
        self._matrix, self.has_given_array = layout.matrix, options.array is not None
        if self.declared not in (None, self.format):
            self.notes.append(f"declares {self.declared}, but is read as {self.format}, as --format says")
        self.truncation: Truncated | None = None  # of a stream that has ended too soon
        self._inspected = False

    @property
    def seconds(self) -> float | None:
        return None if self.samples is None else self.samples / self.rate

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
        foa = to_foa(self.recorded_blocks(working_rate), self.recorded, working_rate)
        return resampled(foa, working_rate, rate)

    def recorded_blocks(self, rate: int | None = None) -> Iterator[np.ndarray]:
        """As `blocks`, but always the channels of `recorded`."""
        raw = self.raw_blocks() if self._inspected else self._inspected_blocks()
        return resampled(map(self.corrected, raw), self.rate, rate or self.rate)

    def excerpt(self, start: int, length: int) -> np.ndarray:
        """Part of a file in the channels of `recorded`, at its own rate. Only non-numbers are refused."""
        block = self._chosen(next(self._decoder.blocks(length, start)))
        self.inspection(test_format=False).watch(block)
        return self.corrected(block)

    def raw_blocks(self) -> Iterator[np.ndarray]:
        """The selected channels as the file holds them, unchecked."""
        count = 0
        try:
            for block in self._decoder.blocks(self.rate // LABEL_RATE if self._decoder.live else BLOCK):
                count += len(block)
                self._check_length(count)
                yield self._chosen(block)
        except Truncated as error:
            if not self._decoder.live:
                raise
            self.truncation = error
        self._check_length(count)

    def corrected(self, raw: np.ndarray) -> np.ndarray:
        """A raw block in the channels of `recorded`."""
        return remix(raw, self._matrix)

    def inspection(self, test_format: bool) -> Inspection:
        """A watcher for `raw_blocks`."""
        health = Health(self.path, self.rate, self.format, self.channels)
        is_testable = test_format and self.format != "stereo" and not self.has_given_array
        return Inspection(
            health, FormatTest(self.rate, self.samples) if is_testable else None, self._ask_others
        )

    def refusal(self, mismatch: Mismatch | None) -> InputError | None:
        """The error for channels that look like another format, unless the user or the file named theirs.

        `--format mic` is too easily given for any four microphones, so it does not override that finding.
        """
        is_other_array = mismatch and mismatch.likely == SPACED and self._options.format == "mic"
        if not mismatch or not (self.assumed or is_other_array):
            return None
        advice = mismatch_advice(self.format, mismatch, self._usable)
        return InputError(self.path, mismatch_problem(self.format, mismatch), advice=advice)

    def _inspected_blocks(self) -> Iterator[np.ndarray]:
        inspection = self.inspection(test_format=self.assumed or self._options.format == "mic")
        for block in self.raw_blocks():
            inspection.watch(block)
            # A file's last block waits for the last checks, so that a short one is refused before any result.
            self._refuse_faults(inspection, final=inspection.health.samples == self.samples)
            yield block
        self._refuse_faults(inspection, final=True)
        self._inspected = True
        for text in (*self.notes, *(finding.text for finding in inspection.health.findings())):
            log.warning(f"{self.path}: {text}")

    def _refuse_faults(self, inspection: Inspection, final: bool) -> None:
        if error := self.refusal(inspection.mismatch(final)):
            raise error
        inspection.health.check_wiring(final)

    def _ask_others(self) -> Mismatch | None:
        if self.declared or self._options.format not in (None, "mic"):
            return None
        return shared_mismatch(self._decoder, self.channels, self.format, self._options)

    def _chosen(self, block: np.ndarray) -> np.ndarray:
        everything = self.channels == tuple(range(self._decoder.channels))
        return block if everything else block.take(self.channels, axis=1)

    def _check_limits(self) -> None:
        if self.rate not in RATES:
            limits = f"the limits are {RATES[0]} and {RATES[-1]}"
            raise InputError(self.path, f"has a rate of {self.rate} Hz; {limits}")
        if self._decoder.channels > MAX_CHANNELS:
            raise InputError(self.path, f"has {self._decoder.channels} channels; the limit is {MAX_CHANNELS}")
        if self.samples is not None:
            self._check_length(self.samples)

    def _check_length(self, samples: int) -> None:
        if not samples:
            raise InputError(self.path, "holds no samples")
        if samples > MAX_HOURS * 3600 * self.rate:
            raise InputError(self.path, f"is longer than the limit of {MAX_HOURS} hours")


def resampled(blocks: Iterator[np.ndarray], old_rate: int, new_rate: int) -> Iterator[np.ndarray]:
    """Float32 blocks shaped (samples, channels), at another rate."""
    if old_rate == new_rate:
        yield from blocks
        return
    import soxr

    resampler = None
    for block in blocks:
        resampler = resampler or soxr.ResampleStream(old_rate, new_rate, block.shape[1], dtype="float32")
        if len(ready := resampler.resample_chunk(block)):
            yield ready
    if resampler and len(rest := resampler.resample_chunk(block[:0], last=True)):
        yield rest


@contextmanager
def open_audio(
    path: Path | str | Samples,
    options: AudioOptions = AudioOptions(),
    expect: Array | str | None = None,
    otherwise: Array | None = None,
) -> Iterator[Recording]:
    """Open a file, `-` for standard input, or samples in memory.

    `expect` is the array that the caller needs. It is assumed if neither `options` nor the file names one.
    A caller that can also use a second array gives it as `otherwise`, for recordings that name another.

    A stream cannot be read again, so if it ends too soon its blocks end as usual, the caller can finish its
    work on them, and `Truncated` is raised only when the `with` block ends.
    """
    opened = nullcontext(path) if isinstance(path, Samples) else open_decoder(Path(path), options.pcm)
    with opened as decoder:
        recording = Recording(decoder, options, as_array(expect) if expect else None, otherwise)
        yield recording
    if recording.truncation:
        raise recording.truncation


def read_audio(
    path: Path | str | Samples,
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
