"""What YAMNet's own front end would make of one direction, estimated from FOA features.

Working from features, and not from audio, gives files of either kind one answer, and saves a transform.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from seldcli.features.mel import band_edges, filterbank
from seldcli.geometry import unit
from seldcli.opinion.sources import SECOND
from seldcli.presets import FeatureSpec

# YAMNet takes 96 frames, 10 ms apart, of the logarithm of magnitudes in 64 bands on HTK's mel scale.
_FRAMES = 96
_HOP, _WINDOW, _FFT, _BIN_HZ = 160, 400, 512, 31.25
_EDGES = 700 * np.expm1(np.linspace(np.log1p(125 / 700), np.log1p(7500 / 700), 66))  # Hz
_CENTRES = _EDGES[1:-1]
_WIDTHS = ((_EDGES[2:] - _EDGES[:-2]) / 2 / _BIN_HZ).astype(np.float32)  # in bins of its transform
_FLOOR = 0.001
_LEVEL = 48.0  # the summed power of the loudest 100 ms in those bins: that of audio with an RMS near 0.04

_GRAIN = 0.8  # of its full size, since our features have some of their own
_RUMBLE = 500.0  # Hz; below it the spectrum is tilted down, as traffic and rooms boom there
_PLANE_WAVE = 0.75  # the length of a plane wave's intensity, as the features divide it
_AIM = 1.5  # nepers by which a diffuse cell is turned down against one from the source
_RIVALRY = 4.0  # how sharply a cell goes to the source that it points at most
_CLEAR_OF_KNOWN = np.cos(np.radians(35))
_STRAY_CELLS, _STRAY_SPREAD = 200, np.cos(np.radians(20))


@cache
def _to_taggers_bands(spec: FeatureSpec) -> np.ndarray:
    """Interpolates powers, and tilts them. Shaped (our bands, the tagger's)."""
    ours = band_edges(spec)[1:-1]
    matrix = np.stack([np.interp(_CENTRES, ours, band) for band in np.eye(spec.bins)])
    return (matrix * _CENTRES**2 / (_CENTRES**2 + _RUMBLE**2)).astype(np.float32)


def grain() -> np.ndarray:
    """How white noise flickers in the tagger's input. Ours is smoother, and without this passes for music."""
    noise = np.random.default_rng(0).standard_normal(_FRAMES * _HOP + _WINDOW)
    frames = np.lib.stride_tricks.sliding_window_view(noise, _WINDOW)[::_HOP][:_FRAMES]
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(_WINDOW), _FFT))
    hertz = np.arange(magnitudes.shape[1]) * _BIN_HZ
    triangles = np.stack([np.interp(hertz, _EDGES, band) for band in np.eye(len(_EDGES))[1:-1]], axis=1)
    bands = magnitudes @ triangles
    return (_GRAIN * np.log(bands / bands.mean(axis=0))).astype(np.float32)


class Second:
    """A second of features shaped (7, frames, bands), from a label frame on. It is silent past their end."""

    def __init__(self, features: np.ndarray, spec: FeatureSpec, start: int) -> None:
        self.spec = spec
        maps = features[:, start * spec.per_label : (start + SECOND) * spec.per_label]
        self.energy = np.zeros((SECOND * spec.per_label, spec.bins), np.float32)  # no rotation changes it
        self.energy[: maps.shape[1]] = np.exp(maps[:4] * (math.log(10) / 10)).sum(axis=0)
        self.intensity = np.zeros((3, *self.energy.shape), np.float32)  # x, y and z
        self.intensity[:, : maps.shape[1]] = maps[[6, 4, 5]] / (_PLANE_WAVE * filterbank(spec).sum(axis=0))

    def beam(self, direction: np.ndarray, rivals: Sequence[np.ndarray]) -> np.ndarray:
        """The tagger's input, with the cells that point elsewhere turned down, at one level."""
        directions = np.array([direction, *rivals], np.float32)
        agreement = np.tensordot(directions, self.intensity, 1)
        gain = np.exp(_AIM * (agreement[0].clip(max=1) - 1))
        gain /= 1 + np.exp(_RIVALRY * (agreement[1:] - agreement[0])).sum(axis=0)
        power = (self.energy * gain) @ _to_taggers_bands(self.spec)
        loudest = (power @ _WIDTHS).reshape(SECOND, -1).mean(axis=1).max() + 1e-20
        levels = np.log(np.sqrt(power * (_LEVEL / loudest)) * _WIDTHS + _FLOOR)

        position = np.arange(_FRAMES, dtype=np.float32) * self.spec.per_label / 10
        earlier = position.astype(int)
        later = (earlier + 1).clip(max=len(levels) - 1)
        return levels[earlier] + (position % 1)[:, None] * (levels[later] - levels[earlier])

    def stray(self, known: Sequence[np.ndarray]) -> np.ndarray:
        """The direction that most sound comes from, apart from the known ones."""
        vectors = self.intensity.reshape(3, -1).T
        prominence = (self.energy / (self.energy.mean(axis=0) + 1e-20)).clip(max=3)
        weights = np.square(vectors).sum(axis=1) * prominence.ravel()
        votes = unit(vectors)
        for direction in known:
            weights *= votes @ direction < _CLEAR_OF_KNOWN
        strongest = np.argsort(-weights)[:_STRAY_CELLS]
        votes, weights = votes[strongest], weights[strongest]
        is_near = votes @ votes.T > _STRAY_SPREAD
        return unit((is_near[(is_near @ weights).argmax()] * weights) @ votes)
