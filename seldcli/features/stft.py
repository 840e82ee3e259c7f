"""A short-time Fourier transform in float32, a cache-sized block at a time."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from seldcli.presets import FeatureSpec

BLOCK_SAMPLES = 64 * 1024  # of one channel's frames in a block


def frame_blocks(audio: Iterable[np.ndarray], spec: FeatureSpec) -> Iterator[np.ndarray]:
    """Centred frames of (samples, channels) blocks, as views shaped (channels, frames, spec.cue_fft)."""
    length, hop = spec.cue_fft, spec.hop
    padding: Any = spec.padding
    pending = np.empty((0, 0), np.float32)
    samples = done = 0
    started = False

    def take(count: int) -> Iterator[np.ndarray]:
        nonlocal pending, done
        strides = (pending.strides[0], hop * pending.itemsize, pending.itemsize)
        frames = as_strided(pending, (len(pending), count, length), strides, writeable=False)
        pending, done = pending[:, count * hop :], done + count
        for start in range(0, count, BLOCK_SAMPLES // length):
            yield frames[:, start : start + BLOCK_SAMPLES // length]

    for block in audio:
        joined = np.empty((block.shape[1], pending.shape[1] + len(block)), np.float32)
        pending = np.concatenate([pending, block.T] if samples else [block.T], axis=1, out=joined)
        samples += len(block)
        if not started and samples > length:
            pending, started = np.pad(pending, [(0, 0), (length // 2, 0)], padding), True
        if started:
            yield from take(max(0, (pending.shape[1] - length) // hop + 1))
    if samples:
        pending = np.pad(pending, [(0, 0), (0 if started else length // 2, length // 2)], padding)
        yield from take(samples // hop + spec.closing_frame - done)


@cache
def _window(name: str, length: int, fft: int) -> np.ndarray:
    periodic = {"hann": np.hanning, "hamming": np.hamming}[name](length + 1)[:-1]
    return np.pad(periodic, (fft - length) // 2)


@cache
def _constants(spec: FeatureSpec, fft: int) -> tuple[np.ndarray, np.ndarray]:
    window = _window(spec.window, spec.window_length if fft == spec.fft else fft, fft)
    # The offset is too small to add to float32 samples, but it can decide the phase of the lowest bins.
    offset = np.fft.rfft(window * spec.offset)[:4]
    return (window * fft).astype(np.float32), offset.astype(np.complex64)


def spectra(frames: np.ndarray, spec: FeatureSpec, fft: int | None = None) -> np.ndarray:
    """The unscaled spectra of a block of frames, shaped (channels, frames, bins)."""
    fft = fft or spec.fft
    window, offset = _constants(spec, fft)
    start = (frames.shape[-1] - fft) // 2
    # NumPy stays in float32 only when it scales the result, so the window undoes that scale.
    result = np.fft.rfft(frames[..., start : start + fft] * window, norm="forward")
    result[..., : len(offset)] += offset
    return result
