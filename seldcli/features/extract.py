"""Features of audio of any length, as consecutive blocks shaped (maps, frames, bins)."""

from collections.abc import Iterable, Iterator, Sequence
from tempfile import SpooledTemporaryFile

import numpy as np

from seldcli.features import cues
from seldcli.features.encoder import encode_foa
from seldcli.features.mel import to_bands
from seldcli.features.stft import frame_blocks, spectra
from seldcli.presets import Cue, FeatureSpec

_BLOCK_FRAMES = 1024
_SPOOL_BYTES = 16 << 20  # more than this waits on disk for the recording's peak


def _maps(frames: np.ndarray, spec: FeatureSpec, cue: Cue) -> np.ndarray:
    spectrum = spectra(frames, spec)
    if cue == "encoded":
        spectrum = encode_foa(spectrum, spec)
    power = cues.real_product(spectrum, spectrum)
    if spec.scale == "mel":
        maps = [to_bands(power, spec)]
    else:
        maps = [power[..., cues.LINEAR_START : cues.LINEAR_START + spec.bins]]
    maps[0] = 10 * np.log10(np.maximum(maps[0], 1e-10))
    if spec.cue_fft != spec.fft:
        spectrum = spectra(frames, spec, spec.cue_fft)
    if cue in ("intensity", "encoded"):
        maps.append(to_bands(cues.intensity(spectrum, power), spec))
    elif cue == "gcc":
        maps.append(cues.gcc_phat(spectrum, spec.bins))
    elif cue == "phase":
        maps.append(cues.path_differences(spectrum, spec))
    return np.concatenate(maps)


def _array_blocks(
    audio: Iterable[np.ndarray], spec: FeatureSpec, cue: Cue, size: int
) -> Iterator[np.ndarray]:
    """Blocks of exactly `size` frames but for the last, so that twins stay in step."""
    held: list[np.ndarray] = []
    count = 0
    for frames in frame_blocks(audio, spec):
        held.append(_maps(frames, spec, cue))
        count += frames.shape[1]
        while count >= size:
            joined = np.concatenate(held, axis=1)
            yield joined[:, :size]
            held, count = [joined[:, size:]], count - size
    if count:
        yield np.concatenate(held, axis=1)


def _unfloored(audio: Sequence[Iterable[np.ndarray]], spec: FeatureSpec, size: int) -> Iterator[np.ndarray]:
    arrays = [_array_blocks(each, spec, cue, size) for each, cue in zip(audio, spec.cues, strict=True)]
    for blocks in zip(*arrays, strict=False):
        frames = min(block.shape[1] for block in blocks)
        yield np.concatenate([block[:, :frames] for block in blocks])


def _floor(block: np.ndarray, peaks: np.ndarray, spec: FeatureSpec) -> np.ndarray:
    if spec.floor_db is not None:
        for group in spec.groups:
            peak = peaks[group.levels].max() if group.array == "stereo" else peaks[group.levels, None, None]
            np.maximum(block[group.levels], peak - spec.floor_db, out=block[group.levels])
    return block


def extract(
    audio: Sequence[Iterable[np.ndarray]], spec: FeatureSpec, live: bool = False
) -> Iterator[np.ndarray]:
    """`audio` holds, for each of `spec.arrays`, its (samples, channels) blocks at `spec.rate`.

    Levels are floored below the whole recording's peak, so the first block comes after the last sample.
    With `live` they are floored below the peak so far, and come as the audio does.
    """
    peaks = np.full(spec.maps, -np.inf, np.float32)
    shapes = []
    with SpooledTemporaryFile(_SPOOL_BYTES) as spool:
        for block in _unfloored(audio, spec, spec.per_label if live else _BLOCK_FRAMES):
            peaks = np.maximum(peaks, block.max(axis=(1, 2)))
            if live or spec.floor_db is None:
                yield _floor(block, peaks, spec)
            else:
                spool.write(block.data)
                shapes.append(block.shape)
        spool.seek(0)
        for shape in shapes:
            block = np.empty(shape, np.float32)
            spool.readinto(block.data)
            yield _floor(block, peaks, spec)


def compute(spec: FeatureSpec, *audio: np.ndarray) -> np.ndarray:
    """Features of audio in memory: a (samples, channels) array at `spec.rate` for each of `spec.arrays`."""
    return np.concatenate(list(extract([[each] for each in audio], spec)), axis=1)
