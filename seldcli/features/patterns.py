"""Spatial augmentation on features: what the features of the turned audio would have been."""

import numpy as np

from seldcli.errors import SeldError
from seldcli.features.cues import metres_per_radian, pairs
from seldcli.geometry import Transform
from seldcli.microphones import FOA, patterns_for
from seldcli.presets import FeatureSpec, Group


class FeaturePattern:
    """One pattern, for unstandardised features. GCC's lowest lag has no mirror image, so it may be wrong."""

    def __init__(self, spec: FeatureSpec, transform: Transform) -> None:
        self.spec, self.transform = spec, transform
        self.source = np.arange(spec.maps)
        self.sign = np.ones(spec.maps, np.float32)
        self.reversed = np.zeros(spec.maps, bool)
        for group in spec.groups:
            self._plan(group)

    def _plan(self, group: Group) -> None:
        mixing = (FOA if group.cue == "encoded" else group.array).channel_matrix(self.transform)
        if np.count_nonzero(mixing) > len(mixing):
            raise SeldError("only swaps of channels can be applied to features; rotate the audio instead")
        channel, sign = np.abs(mixing).argmax(axis=1), mixing.sum(axis=1)
        self.source[group.levels] = group.levels.start + channel
        if group.cue in ("intensity", "encoded"):
            self.source[group.cues], self.sign[group.cues] = group.cues.start + channel[1:] - 1, sign[1:]
        elif group.cue == "gcc":
            order = pairs(group.array.channels)
            for row, (first, second) in enumerate(order, group.cues.start):
                pair = channel[first], channel[second]
                self.source[row] = group.cues.start + order.index((min(pair), max(pair)))
                self.sign[row], self.reversed[row] = sign[first] * sign[second], pair[0] > pair[1]

    def __call__(self, features: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        out = np.empty(features.shape, np.float32) if out is None else out
        for row, source in enumerate(self.source):
            if self.reversed[row]:
                np.multiply(features[source, :, :0:-1], self.sign[row], out=out[row, :, 1:])
                out[row, :, 0] = 0
            else:
                np.multiply(features[source], self.sign[row], out=out[row])
        for group in self.spec.groups:
            if group.cue == "phase":
                self._rebase(out[group.cues], self.source[group.levels] - group.levels.start)
        return out

    def _rebase(self, paths: np.ndarray, channel: np.ndarray) -> None:
        """Measure phases against the microphone that is now the first."""
        wavelength = 2 * np.pi * metres_per_radian(self.spec)
        kept = paths[..., : len(wavelength)]
        swapped = np.concatenate([np.zeros_like(kept[:1]), kept])[channel]
        difference = swapped[1:] - swapped[0]
        kept[:] = difference - wavelength * np.round(difference / wavelength)


def feature_patterns(spec: FeatureSpec) -> list[FeaturePattern]:
    """Every pattern that the features' arrays allow, the unchanged one first."""
    return [FeaturePattern(spec, transform) for transform in patterns_for(*spec.arrays).values()]
