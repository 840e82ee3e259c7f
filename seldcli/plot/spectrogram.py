"""A mel spectrogram of a recording of any length."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from seldcli.errors import InputError
from seldcli.features.mel import band_edges, to_bands
from seldcli.io.audio import open_audio
from seldcli.microphones import FOA
from seldcli.plot.style import COLUMNS
from seldcli.presets import FeatureSpec
from seldcli.spatial.stft import Stft, real_product
from seldcli.spec.audio import AudioOptions

_SPEC = FeatureSpec("plot", (), (), hop=240, bins=128, offset=0, closing_frame=True)
_STFT = Stft(_SPEC.fft, _SPEC.hop, window_length=_SPEC.window_length, closing_frame=True)
_WIDEST_DB, _NARROWEST_DB = 70, 20  # from black to white; between them, black is the recording's noise
_SILENCE_DB = -200  # digital silence is drawn black, not as its own peak


@dataclass(frozen=True, eq=False)
class Spectrogram:
    """Mel power in a bounded number of columns."""

    power: np.ndarray  # (columns, bands)
    start: float  # seconds
    end: float

    @classmethod
    def read(cls, path: Path, reading: AudioOptions, start: float, end: float) -> "Spectrogram":
        """Of W, or of the mean power of microphones."""
        with open_audio(path, reading) as recording:
            channels = 1 if recording.array == FOA else recording.array.channels
            audio = (block[:, :channels] for block in _between(recording.blocks(_SPEC.rate), start, end))
            power, frames = _pooled(map(_mel_power, _STFT.frames(audio)))
        if not frames:
            raise InputError(path, f"ends before {start:g} s")
        return cls(power, start, start + max(frames - 1, 1) * _SPEC.hop / _SPEC.rate)

    def draw(self, axes: Axes, name: str) -> None:
        level = 10 * np.log10(self.power.T + 1e-30)
        top = max(level.max(), _SILENCE_DB)
        bottom = np.clip(np.percentile(level, 10), top - _WIDEST_DB, top - _NARROWEST_DB)
        extent = (self.start, self.end, 0.5, _SPEC.bins + 0.5)
        axes.imshow(level, "magma", aspect="auto", origin="lower", extent=extent, vmin=bottom, vmax=top)
        kilohertz = np.array([0.25, 1, 2, 4, 8])
        heights = np.interp(1000 * kilohertz, band_edges(_SPEC), np.arange(_SPEC.bins + 2))
        axes.set_yticks(heights, [f"{each:g}" for each in kilohertz])
        axes.set(ylabel="Frequency (kHz)", title=name)
        axes.grid(False)


def _mel_power(frames: np.ndarray) -> np.ndarray:
    spectrum = _STFT.spectra(frames)
    return to_bands(real_product(spectrum, spectrum).mean(axis=0), _SPEC)


def _between(blocks: Iterable[np.ndarray], start: float, end: float) -> Iterator[np.ndarray]:
    """The samples between two times, in seconds."""
    first, last = round(start * _SPEC.rate), end * _SPEC.rate  # counted from the start of the next block
    for block in blocks:
        part = block[max(first, 0) : round(min(last, len(block)))]
        if len(part):
            yield part
        first, last = first - len(block), last - len(block)
        if last <= 0:
            return


def _pooled(blocks: Iterable[np.ndarray]) -> tuple[np.ndarray, int]:
    """Mean frames in columns, which merge in pairs whenever they run out, and the number of frames."""
    sums = np.zeros((4 * COLUMNS, _SPEC.bins))
    width = 1  # frames in a column
    frames = 0
    for block in blocks:
        while frames + len(block) > width * len(sums):
            merged = sums[::2] + sums[1::2]
            sums = np.concatenate([merged, np.zeros_like(merged)])
            width *= 2
        column = (frames + np.arange(len(block))) // width
        starts = np.flatnonzero(np.diff(column, prepend=-1))
        sums[column[starts]] += np.add.reduceat(block, starts)
        frames += len(block)
    return sums[: math.ceil(frames / width)] / width, frames
