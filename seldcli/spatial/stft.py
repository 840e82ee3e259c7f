"""A short-time Fourier transform and its inverse, in float32, a cache-sized block at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

_BLOCK_SAMPLES = 64 * 1024  # of one channel's frames in a block, roughly


@dataclass(frozen=True)
class Stft:
    """Frame n is centred on sample n * hop. Audio comes as blocks shaped (samples, channels)."""

    length: int  # samples in a frame
    hop: int
    window: str = "hann"  # or "hamming"; both periodic
    window_length: int | None = None  # if shorter than a frame, it is centred there
    padding: str = "constant"  # of both ends, as a mode of `numpy.pad`
    closing_frame: bool = False  # one more frame, centred on the end

    def hertz(self, rate: int) -> np.ndarray:
        """The frequency of each bin."""
        return np.fft.rfftfreq(self.length, 1 / rate)

    @property
    def taper(self) -> np.ndarray:
        """The window, as long as a frame."""
        return _taper(self.window, self.window_length or self.length, self.length)

    def forward(self, audio: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Blocks of spectra shaped (channels, frames, bins), as soon as their samples have come."""
        return map(self.spectra, self.frames(audio))

    def frames(self, audio: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Blocks of frames, as views shaped (channels, frames, length)."""
        mode: Any = self.padding
        half = self.length // 2
        pending = np.empty((0, 0), np.float32)  # (channels, samples) that a later frame needs
        samples = done = 0
        started = False
        for block in audio:
            joined = np.empty((block.shape[1], pending.shape[1] + len(block)), np.float32)
            pending = np.concatenate([pending, block.T] if samples else [block.T], axis=1, out=joined)
            samples += len(block)
            if not started and samples > self.length:  # reflection needs that many to pad with
                pending = np.pad(pending, [(0, 0), (half, 0)], mode)
                started = True
            if started:
                count = max(0, (pending.shape[1] - self.length) // self.hop + 1)
                yield from self._cut(pending, count)
                pending = pending[:, count * self.hop :]
                done += count
        if samples:
            pending = np.pad(pending, [(0, 0), (0 if started else half, half)], mode)
            yield from self._cut(pending, samples // self.hop + self.closing_frame - done)

    def spectra(self, frames: np.ndarray) -> np.ndarray:
        """The unscaled spectra of a block of frames. Of longer frames, the middle is taken."""
        start = (frames.shape[-1] - self.length) // 2
        # NumPy stays in float32 only when it scales the result, so the window undoes that scale.
        tapered = frames[..., start : start + self.length] * _scaled_taper(self)
        return np.fft.rfft(tapered, norm="forward")

    def inverse(self, spectra: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Audio from blocks of spectra: a hop of samples for each frame, up to the last frame's centre.

        A frame must last a whole, even number of hops. With `closing_frame`, the audio of `forward` returns
        but for its last, partial hop.
        """
        overlap, rest = divmod(self.length, self.hop)
        if rest or overlap % 2:
            raise ValueError("the inverse needs frames that last an even number of hops")
        taper = self.taper.astype(np.float32)
        squares = np.square(taper).reshape(overlap, self.hop)
        carried = carried_weight = np.zeros((), np.float32)  # what earlier frames add to the next hops
        padding = self.length // 2  # samples before the first frame's centre that are still to drop
        for block in spectra:
            channels, count = block.shape[:2]
            pieces = (np.fft.irfft(block, self.length) * taper).reshape(channels, count, overlap, self.hop)
            summed = np.zeros((channels, count + overlap - 1, self.hop), np.float32)
            weight = np.zeros(summed.shape[1:], np.float32)
            summed[:, : overlap - 1] = carried
            weight[: overlap - 1] = carried_weight
            for part in range(overlap):
                summed[:, part : part + count] += pieces[:, :, part]
                weight[part : part + count] += squares[part]
            carried, carried_weight = summed[:, count:], weight[count:]
            finished = _normalised(summed[:, :count], weight[:count])
            if len(finished) > padding:
                yield finished[padding:]
            padding = max(padding - len(finished), 0)
        if np.ndim(carried) and overlap > 2:
            hops = overlap // 2 - 1
            yield _normalised(carried[:, :hops], carried_weight[:hops])[padding:]

    def _cut(self, samples: np.ndarray, count: int) -> Iterator[np.ndarray]:
        strides = (samples.strides[0], self.hop * samples.itemsize, samples.itemsize)
        frames = as_strided(samples, (len(samples), count, self.length), strides, writeable=False)
        if count:  # in even parts, since a small remainder costs its readers nearly as much as a full block
            parts = round(count * self.length / _BLOCK_SAMPLES)
            yield from np.array_split(frames, min(max(parts, 1), count), axis=1)


def real_product(first: np.ndarray, second: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Re(conj(first) * second) of complex64 spectra, without the imaginary half's work."""
    parts = first.view(np.float32) * second.view(np.float32)
    return np.add(parts[..., 0::2], parts[..., 1::2], out=out)


def _normalised(summed: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """From (channels, hops, samples) to (samples, channels), divided by the windows' summed squares."""
    return (summed / np.maximum(weight, 1e-12)).reshape(len(summed), -1).T


@cache
def _taper(name: str, window_length: int, length: int) -> np.ndarray:
    periodic = {"hann": np.hanning, "hamming": np.hamming}[name](window_length + 1)[:-1]
    return np.pad(periodic, (length - window_length) // 2)


@cache
def _scaled_taper(stft: Stft) -> np.ndarray:
    return (stft.taper * stft.length).astype(np.float32)
