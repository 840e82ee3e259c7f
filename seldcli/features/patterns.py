"""Spatial augmentation on features: what the features of the turned audio would have been."""

import numpy as np

from seldcli.errors import SeldError
from seldcli.features.cues import metres_per_radian, pairs
from seldcli.features.custom import turned_maps
from seldcli.geometry import Transform
from seldcli.microphones import FOA, patterns_for
from seldcli.presets import INTENSITY_CUES, FeatureSpec, Group


class FeaturePattern:
    """Turns unstandardised features by one pattern: each new map is an old one, perhaps negated or mirrored.

    GCC's lowest lag has no mirror image, so it may be wrong.
    """

    def __init__(self, spec: FeatureSpec, transform: Transform) -> None:
        self.spec, self.transform = spec, transform
        # For each new map:
        self.old_map = np.arange(spec.maps)
        self.sign = np.ones(spec.maps, np.float32)
        self.is_mirrored = np.zeros(spec.maps, bool)  # a GCC map whose pair has changed its order
        self.is_inverted = np.zeros(spec.maps, bool)  # the phase of a channel that is negated
        self._custom: list[tuple[Group, np.ndarray]] = []  # plug-ins' cues, with how their channels mix
        for group in spec.groups:
            self._plan(group)

    def _plan(self, group: Group) -> None:
        array = FOA if group.cue in INTENSITY_CUES else group.array
        mixing = array.channel_matrix(self.transform)
        if np.count_nonzero(mixing) > len(mixing):
            raise SeldError("only swaps of channels can be applied to features", "rotate the audio instead")
        old_channel = np.abs(mixing).argmax(axis=1)
        sign = mixing.sum(axis=1)
        self.old_map[group.levels] = group.levels.start + old_channel
        if group.cue in INTENSITY_CUES:  # a map for each channel but W
            self.old_map[group.cues] = group.cues.start + old_channel[1:] - 1
            self.sign[group.cues] = sign[1:]
        elif group.cue == "gcc":
            order = pairs(array.channels)
            for row, (first, second) in enumerate(order, group.cues.start):
                old_pair = old_channel[first], old_channel[second]
                self.old_map[row] = group.cues.start + order.index((min(old_pair), max(old_pair)))
                self.sign[row] = sign[first] * sign[second]
                self.is_mirrored[row] = old_pair[0] > old_pair[1]
        elif group.cue == "angle":
            self.old_map[group.cues] = group.cues.start + old_channel
            self.is_inverted[group.cues] = sign < 0
        elif group.is_custom and not np.array_equal(mixing, np.eye(len(mixing))):
            if not self.spec.can_be_swapped:
                raise SeldError(f"the cue {group.cue} has no rule under swaps", "rotate the audio instead")
            self._custom.append((group, mixing))

    def __call__(self, features: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """The turned (maps, frames, bins), written to `out` if that is given."""
        out = np.empty(features.shape, np.float32) if out is None else out
        for row, old_row in enumerate(self.old_map):
            if self.is_mirrored[row]:
                np.multiply(features[old_row, :, :0:-1], self.sign[row], out=out[row, :, 1:])
                out[row, :, 0] = 0
            elif self.is_inverted[row]:  # half a turn, towards zero so that it stays within its range
                np.subtract(
                    features[old_row], np.copysign(np.float32(np.pi), features[old_row]), out=out[row]
                )
            else:
                np.multiply(features[old_row], self.sign[row], out=out[row])
        for group in self.spec.groups:
            if group.cue == "phase":
                old_channel = self.old_map[group.levels] - group.levels.start
                self._rebase(out[group.cues], old_channel)
        for group, mixing in self._custom:
            out[group.cues] = turned_maps(out[group.cues], mixing, group)
        return out

    def _rebase(self, paths: np.ndarray, old_channel: np.ndarray) -> None:
        """Measure path differences against the microphone that is now the first, in place."""
        wavelength = 2 * np.pi * metres_per_radian(self.spec)
        measured = paths[..., : len(wavelength)]
        of_every_channel = np.concatenate([np.zeros_like(measured[:1]), measured])
        swapped = of_every_channel[old_channel]
        difference = swapped[1:] - swapped[0]
        measured[:] = difference - wavelength * np.round(difference / wavelength)  # as a phase wraps


def feature_patterns(spec: FeatureSpec) -> list[FeaturePattern]:
    """Every pattern that the features' arrays and cues allow, the unchanged one first."""
    transforms = list(patterns_for(*spec.arrays).values())
    return [FeaturePattern(spec, each) for each in (transforms if spec.can_be_swapped else transforms[:1])]
