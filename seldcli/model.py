"""A trained model as plain data, which needs no torch."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from seldcli.errors import SeldError
from seldcli.microphones import FOA, Array
from seldcli.presets import FeatureSpec

Stage = Literal["joint", "sed", "doa"]


@dataclass(frozen=True)
class NetworkSpec:
    """All that building a network takes."""

    name: str
    head: str
    features: FeatureSpec
    classes: int
    width: float = 1.0
    tracks: int = 1  # the most sources of one class that it may report; a head may have its own number
    distance: bool = False

    def scaled(self, size: int) -> int:
        """A layer's size at this width, in the multiples of eight that processors like."""
        return max(8, round(size * self.width / 8) * 8)


@dataclass(eq=False)
class Model:
    """Either `networks` by stage, or an ensemble of `members`."""

    classes: tuple[str, ...]  # the indices, where the labels had no names
    thresholds: tuple[float, ...]
    tensors: dict[str, np.ndarray]  # "STAGE.parameter", or an ensemble's fitted weights
    networks: dict[Stage, NetworkSpec] = field(default_factory=dict)
    members: list["Model"] = field(default_factory=list)
    method: str | None = None
    training: list[dict[str, Any]] = field(default_factory=list)  # a record per stage

    def specs(self) -> Iterator[NetworkSpec]:
        yield from self.networks.values()
        for member in self.members:
            yield from member.specs()

    def weights(self, stage: Stage) -> dict[str, np.ndarray]:
        pairs = ((key.partition("."), tensor) for key, tensor in self.tensors.items())
        return {name: tensor for (owner, _, name), tensor in pairs if owner == stage}

    def require_directions(self) -> None:
        if list(self.networks) == ["sed"]:
            raise SeldError(
                "the model has only its first stage, so no directions; give it to `seld train-doa`"
            )

    @property
    def names(self) -> tuple[str, ...] | None:
        return None if self.classes == unnamed(len(self.classes)) else self.classes

    @property
    def features(self) -> list[FeatureSpec]:
        return list(dict.fromkeys(spec.features for spec in self.specs()))

    @property
    def arrays(self) -> tuple[Array, ...]:
        """The recordings that it needs: of the inputs, then of their `--mic` twins."""
        needed = dict.fromkeys(array for spec in self.features for array in spec.arrays)
        return tuple(sorted(needed, key=lambda array: array != FOA))


def unnamed(classes: int) -> tuple[str, ...]:
    return tuple(map(str, range(classes)))
