"""What a model says before any threshold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Outputs:
    activity: np.ndarray  # (frames, tracks, classes), from 0 to 1
    vectors: np.ndarray  # (frames, tracks, classes, 3), of length one
    distance: np.ndarray | None = None  # as `activity`, in metres

    def __len__(self) -> int:
        return len(self.activity)

    def __getitem__(self, index: int | slice | np.ndarray | tuple) -> "Outputs":
        distance = None if self.distance is None else self.distance[index]
        return Outputs(self.activity[index], self.vectors[index], distance)

    @classmethod
    def concatenate(cls, parts: Sequence["Outputs"]) -> "Outputs":
        distances = [part.distance for part in parts if part.distance is not None]
        return cls(
            np.concatenate([part.activity for part in parts]),
            np.concatenate([part.vectors for part in parts]),
            np.concatenate(distances) if distances else None,
        )
