"""Consecutive spans of features, each with the context around it, as networks take them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from seldcli.features.floor import floored
from seldcli.presets import FeatureSpec

SPAN = 600  # label frames of a file that a network is given at once, beside their context
_FLAT_DB = 0.01  # no sound is this even over all bands, but a floor is


@dataclass(frozen=True, eq=False)
class Window:
    """Features of whole label frames: `lead` of context, `count` of its own, then the rest of context."""

    features: np.ndarray  # (maps, feature frames, bins)
    spec: FeatureSpec
    lead: int
    count: int

    @property
    def frames(self) -> int:
        """Label frames, with the context."""
        return self.features.shape[1] // self.spec.per_label

    def cut(self, start: int, stop: int) -> np.ndarray:
        """The features of these label frames, counted from the start of the context."""
        return self.features[:, start * self.spec.per_label : stop * self.spec.per_label]

    def trimmed(self, margin: int) -> "Window":
        """With at most `margin` frames of context on each side."""
        lead = min(self.lead, margin)
        return replace(self, features=self.cut(self.lead - lead, self.lead + self.count + margin), lead=lead)

    def silent(self) -> np.ndarray:
        """Which of its own frames are digital silence: every channel at its floor in every band."""
        levels = self.cut(self.lead, self.lead + self.count)[self.spec.groups[0].levels]
        # Two bands rule out nearly every frame, and comparing them all is slow.
        is_flat = (np.abs(levels[..., 0] - levels[..., -1]) < _FLAT_DB).all(axis=0)
        is_flat[is_flat] = (np.ptp(levels[:, is_flat], axis=2) < _FLAT_DB).all(axis=0)
        return is_flat.reshape(self.count, -1).all(axis=1)


def windows(
    blocks: Iterable[np.ndarray], spec: FeatureSpec, margin: int, span: int = SPAN
) -> Iterator[Window]:
    """Windows of `span` label frames with `margin` on each side, from unfloored (maps, frames, bins) blocks.

    Each comes as soon as its context has, and has its levels floored.
    """
    for window in _unfloored_windows(blocks, spec, margin, span):
        yield replace(window, features=floored(window.features, spec))


def _unfloored_windows(
    blocks: Iterable[np.ndarray], spec: FeatureSpec, margin: int, span: int
) -> Iterator[Window]:
    held: list[np.ndarray] = []
    held_frames = 0  # feature frames
    lead = 0  # label frames at the start of `held` that an earlier window had as its own
    for block in blocks:
        held.append(block)
        held_frames += block.shape[1]
        while held_frames >= (lead + span + margin) * spec.per_label:
            features = np.concatenate(held, axis=1) if len(held) > 1 else held[0]
            yield Window(features, spec, lead, span).trimmed(margin)
            dropped = max(lead + span - margin, 0)
            lead += span - dropped
            held = [features[:, dropped * spec.per_label :]]
            held_frames = held[0].shape[1]

    total = spec.label_frames(held_frames)
    if total > lead:
        rest = np.concatenate(held, axis=1)[:, : total * spec.per_label]
        if missing := total * spec.per_label - rest.shape[1]:
            rest = np.pad(rest, [(0, 0), (0, missing), (0, 0)], "edge")
        for start in range(lead, total, span):
            yield Window(rest, spec, start, min(span, total - start)).trimmed(margin)
