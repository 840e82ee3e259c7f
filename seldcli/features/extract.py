"""Features of audio of any length, as consecutive blocks shaped (maps, frames, bins)."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np

from seldcli.features import cues
from seldcli.features.custom import custom_maps
from seldcli.features.encoder import encode_foa
from seldcli.features.floor import official_floors
from seldcli.features.mel import to_bands
from seldcli.microphones import MIC
from seldcli.presets import INTENSITY_CUES, FeatureSpec, Group
from seldcli.spatial.ambisonics import to_foa
from seldcli.spatial.stft import Stft, real_product

_BLOCK_FRAMES = 256
_LEAST_POWER = 1e-10  # so that silence is -100 dB, as in the official baselines
_OFFSET_BINS = 4  # a constant leaves the higher bins of a windowed frame as good as unchanged
# NumPy copies rows that are shorter than its buffer before it works on them. With a buffer of this many
# elements it leaves a spectrum's rows in place, which saves 3 to 5% of the time (NumPy 2.4).
_BUFFER_SIZE = 512


@cache
def _stft(spec: FeatureSpec, length: int) -> Stft:
    """The transform with frames of `spec.fft` or `spec.cue_fft` samples."""
    window_length = spec.window_length if length == spec.fft else length
    return Stft(length, spec.hop, spec.window, window_length, spec.padding, spec.closing_frame)


@cache
def _offset_spectrum(stft: Stft, offset: float) -> np.ndarray:
    return np.fft.rfft(stft.taper * offset)[:_OFFSET_BINS].astype(np.complex64)


def _spectra(frames: np.ndarray, spec: FeatureSpec, length: int) -> np.ndarray:
    """From (channels, frames, samples) to (channels, frames, FFT bins)."""
    stft = _stft(spec, length)
    spectra = stft.spectra(frames)
    # The offset is too small to add to float32 samples, but it can decide the phase of the lowest bins.
    spectra[..., :_OFFSET_BINS] += _offset_spectrum(stft, spec.offset)
    return spectra


def _fill(maps: np.ndarray, frames: np.ndarray, spec: FeatureSpec, group: Group) -> None:
    """Write one array's maps for a few frames into `maps`, with the levels still as powers."""
    cue, spectra = group.cue, _spectra(frames, spec, spec.fft)
    if cue == "encoded":
        spectra = encode_foa(spectra, spec)
    if cue in INTENSITY_CUES:
        of_spectra = cues.power_and_direction if cue == "direction" else cues.power_and_intensity
        maps[:] = to_bands(of_spectra(spectra), spec)
        return

    channels = len(frames)
    power = real_product(spectra, spectra)
    if spec.scale == "mel":
        maps[:channels] = to_bands(power, spec)
    else:
        maps[:channels] = cues.kept_bins(power, spec)

    if spec.cue_fft != spec.fft:
        spectra = _spectra(frames, spec, spec.cue_fft)
    if cue == "gcc":
        maps[channels:] = cues.gcc_phat(spectra, spec.bins)
    elif cue == "phase":
        maps[channels:] = cues.path_differences(spectra, spec)
    elif cue == "angle":
        maps[channels:] = np.angle(cues.kept_bins(spectra, spec))
    elif group.is_custom:
        maps[channels:] = custom_maps(spectra, spec, group)


def _group_blocks(
    audio: Iterable[np.ndarray], spec: FeatureSpec, group: Group, size: int
) -> Iterator[np.ndarray]:
    """One array's maps, in blocks of exactly `size` frames but for the last, so that twins stay in step."""
    block = np.empty((group.cues.stop - group.levels.start, size, spec.bins), np.float32)
    filled = 0
    if group.cue == "steered":
        audio = to_foa(audio, MIC, spec.rate)
    for frames in _stft(spec, spec.cue_fft).frames(audio):
        while count := min(frames.shape[1], size - filled):
            with np.errstate():  # which puts the caller's buffer size back
                np.setbufsize(_BUFFER_SIZE)
                _fill(block[:, filled : filled + count], frames[:, :count], spec, group)
            frames = frames[:, count:]
            filled += count
            if filled == size:
                yield block
                block, filled = np.empty_like(block), 0
    if filled:
        yield block[:, :filled].copy()


def _to_decibels(powers: np.ndarray) -> None:
    np.maximum(powers, _LEAST_POWER, out=powers)
    np.log(powers, out=powers)  # several times as fast as log10
    powers *= np.float32(10 / np.log(10))


def extract(
    audio: Sequence[Iterable[np.ndarray]], spec: FeatureSpec, live: bool = False
) -> Iterator[np.ndarray]:
    """Features whose levels have no floor yet; see `floor`.

    `audio` holds, for each of `spec.arrays`, its (samples, channels) blocks at `spec.rate`. With `live` a
    block is one label frame, so that it comes as soon as its audio has.
    """
    size = spec.per_label if live else _BLOCK_FRAMES
    groups = spec.groups
    streams = [_group_blocks(each, spec, group, size) for each, group in zip(audio, groups, strict=True)]
    for block, *twins in zip(*streams, strict=False):
        for twin in twins:
            frames = min(block.shape[1], twin.shape[1])
            block = np.concatenate([block[:, :frames], twin[:, :frames]])
        for group in groups:
            _to_decibels(block[group.levels])
        yield block
    for stream in streams:  # a reader gives its last errors and warnings only when it is read to the end
        for _ in stream:
            pass


def compute(spec: FeatureSpec, *audio: np.ndarray) -> np.ndarray:
    """The features that `seld features` would save, shaped (maps, frames, bins).

    `audio` is a (samples, channels) array at `spec.rate` for each of `spec.arrays`.
    """
    features = np.concatenate(list(extract([[each] for each in audio], spec)), axis=1)
    return np.maximum(features, official_floors([features], spec)[:, None, None])
