"""What a model says before any threshold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from seldcli.geometry import Fold


@dataclass(frozen=True, eq=False)
class Outputs:
    """For each label frame, track and class: how sure the model is of a source, and where that would be."""

    activity: np.ndarray  # (frames, tracks, classes), from 0 to 1
    vectors: np.ndarray  # (frames, tracks, classes, 3), of length one
    distance: np.ndarray | None = None  # as `activity`, in metres

    def __len__(self) -> int:
        return len(self.activity)

    def __getitem__(self, index: int | slice | np.ndarray | tuple) -> "Outputs":
        """The same index into each array."""
        distance = None if self.distance is None else self.distance[index]
        return Outputs(self.activity[index], self.vectors[index], distance)

    def copy(self) -> "Outputs":
        distance = None if self.distance is None else self.distance.copy()
        return Outputs(self.activity.copy(), self.vectors.copy(), distance)

    def folded(self, fold: Fold | None) -> "Outputs":
        """With directions as an array with this fold reports them."""
        return replace(self, vectors=fold.apply(self.vectors)) if fold else self

    @classmethod
    def concatenate(cls, parts: Sequence["Outputs"]) -> "Outputs":
        """Consecutive spans of frames as one."""
        distances = [part.distance for part in parts if part.distance is not None]
        return cls(
            np.concatenate([part.activity for part in parts]),
            np.concatenate([part.vectors for part in parts]),
            np.concatenate(distances) if distances else None,
        )
