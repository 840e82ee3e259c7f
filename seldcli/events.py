"""Which class sounds in which frame, and from where."""

from dataclasses import dataclass, replace

import numpy as np

from seldcli.geometry import Transform
from seldcli.spec import LABEL_RATE


@dataclass(frozen=True, eq=False)
class Events:
    """One row per source and frame, as columns of equal length."""

    frame: np.ndarray
    label: np.ndarray  # the class's index
    track: np.ndarray  # tells sources of one class apart; need not be unique
    direction: np.ndarray  # (rows, 3) unit vectors
    distance: np.ndarray | None = None  # metres
    frame_rate: int = LABEL_RATE
    names: tuple[str, ...] | None = None  # of the classes by index, where known
    stereo: bool = False  # directions are level and folded to the front

    def __len__(self) -> int:
        return len(self.frame)

    def select(self, rows: np.ndarray | slice) -> "Events":
        """The rows given by a mask, indices or a slice."""
        columns = {name: value[rows] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, **columns)

    def transformed(self, transform: Transform) -> "Events":
        return replace(self, direction=transform.apply(self.direction))
