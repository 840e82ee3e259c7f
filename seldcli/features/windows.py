"""Consecutive spans of features, each with the context around it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from seldcli.presets import FeatureSpec

SPAN = 600  # label frames of a file that are answered at once
_FLAT_DB = 0.01


@dataclass(frozen=True, eq=False)
class Window:
    """Features of whole label frames: `lead` of context, `count` of its own, then the rest of context."""

    features: np.ndarray
    spec: FeatureSpec
    lead: int
    count: int

    @property
    def frames(self) -> int:
        return self.features.shape[1] // self.spec.per_label

    def cut(self, start: int, stop: int) -> np.ndarray:
        return self.features[:, start * self.spec.per_label : stop * self.spec.per_label]

    def trimmed(self, margin: int) -> "Window":
        """With at most `margin` frames of context on each side."""
        lead = min(self.lead, margin)
        return replace(self, features=self.cut(self.lead - lead, self.lead + self.count + margin), lead=lead)

    def silent(self) -> np.ndarray:
        """Which of its own frames are digital silence: every channel at its floor in every band."""
        levels = self.cut(self.lead, self.lead + self.count)[self.spec.groups[0].levels]
        return (np.ptp(levels.reshape(len(levels), self.count, -1), axis=2) < _FLAT_DB).all(axis=0)


def windows(
    blocks: Iterable[np.ndarray], spec: FeatureSpec, margin: int, span: int = SPAN
) -> Iterator[Window]:
    """Each window comes as soon as its context has."""
    held: list[np.ndarray] = []
    frames = lead = 0
    for block in blocks:
        held.append(block)
        frames += block.shape[1]
        while frames >= (lead + span + margin) * spec.per_label:
            window = Window(np.concatenate(held, axis=1) if held[1:] else held[0], spec, lead, span)
            yield window.trimmed(margin)
            dropped = max(lead + span - margin, 0)
            held, lead = [window.features[:, dropped * spec.per_label :]], lead + span - dropped
            frames = held[0].shape[1]
    total = spec.label_frames(frames)
    if total > lead:
        rest = np.concatenate(held, axis=1)[:, : total * spec.per_label]
        if missing := total * spec.per_label - rest.shape[1]:
            rest = np.pad(rest, [(0, 0), (0, missing), (0, 0)], "edge")
        for start in range(lead, total, span):
            yield Window(rest, spec, start, min(span, total - start)).trimmed(margin)
