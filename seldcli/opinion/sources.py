"""Sources whatever their class: in each frame, and in each second."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from seldcli.geometry import unit
from seldcli.outputs import Outputs
from seldcli.spec.common import LABEL_RATE

MOST_SOURCES = 4
SECOND = LABEL_RATE  # label frames that the tagger hears at once
_SAME_IN_A_FRAME = np.cos(np.radians(20))
SAME_IN_A_SECOND = np.cos(np.radians(25))  # wider, as a source may move
_LEAST_PRESENCE = 0.6  # summed over a second's frames; less is not worth hearing


class Sources(NamedTuple):
    """For each label frame, the strongest first."""

    direction: np.ndarray  # (frames, MOST_SOURCES, 3)
    activity: np.ndarray  # (frames, MOST_SOURCES, classes)
    leader: np.ndarray  # (frames, MOST_SOURCES): its most active output, as an index of tracks * classes

    @property
    def presence(self) -> np.ndarray:
        """The chance that it sounds, of any class."""
        return self.activity.sum(axis=2).clip(max=1)


class Target(NamedTuple):
    """A source during one second."""

    direction: np.ndarray  # (3,)
    presence: np.ndarray  # (SECOND,)
    label: int  # its most active class

    def rivals_among(self, targets: Sequence["Target"]) -> list[np.ndarray]:
        """The directions of the others."""
        return [other.direction for other in targets if other is not self]


def sources_of(outputs: Outputs) -> Sources:
    """Tracks and classes that point the same way are taken for one sound."""
    frames, tracks, classes = outputs.activity.shape
    left = outputs.activity.reshape(frames, -1).copy()
    vectors = outputs.vectors.reshape(frames, -1, 3)
    found = []
    for _ in range(MOST_SOURCES):
        leader = left.argmax(axis=1)
        towards = vectors[np.arange(frames), leader]
        taken = left * ((vectors @ towards[:, :, None])[..., 0] > _SAME_IN_A_FRAME)
        left -= taken
        summed = (np.square(taken)[:, None] @ vectors)[:, 0]
        direction = unit(summed + 1e-9 * towards)  # a silent source keeps its leader's
        found.append((direction, taken.reshape(frames, tracks, classes).max(axis=1), leader))
    return Sources(*(np.stack(each, axis=1) for each in zip(*found, strict=True)))


def targets_of(sources: Sources, start: int) -> list[Target]:
    """What sounds in the second from this frame on."""
    second = Sources(*(each[start : start + SECOND] for each in sources))
    directions, left = second.direction.reshape(-1, 3), second.presence.ravel()
    is_near = directions @ directions.T > SAME_IN_A_SECOND
    targets = []
    for _ in range(MOST_SOURCES):
        support = np.where(left > 0, is_near @ left, 0)
        if support.max() < _LEAST_PRESENCE:
            break
        taken = left * is_near[support.argmax()]
        left = left - taken
        presence = np.zeros(SECOND, np.float32)
        presence[: len(second.leader)] = taken.reshape(-1, MOST_SOURCES).sum(axis=1).clip(max=1)
        label = int((taken @ second.activity.reshape(len(taken), -1)).argmax())
        targets.append(Target(unit(taken @ directions), presence, label))
    return targets
