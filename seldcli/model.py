"""A trained model as plain data, which needs no torch."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from seldcli.errors import SeldError
from seldcli.microphones import FOA, Array
from seldcli.presets import FeatureSpec

# What a network learned: everything at once, only the activity, or only the directions.
Stage = Literal["joint", "sed", "doa"]
OPINION = "opinion"  # as a stage does, it begins the names of tensors: those of `seldcli.opinion`

_SIZE_STEP = 8  # processors are fastest on layers whose size is a multiple of this


@dataclass(frozen=True)
class NetworkSpec:
    """All that building a network takes."""

    name: str
    head: str
    features: FeatureSpec
    classes: int
    width: float = 1.0  # a factor on every layer's size
    tracks: int = 1  # the most sources of one class that it may report; a head may have its own number
    distance: bool = False

    def scaled(self, size: int) -> int:
        """A layer's size at this width."""
        return max(1, round(size * self.width / _SIZE_STEP)) * _SIZE_STEP


@dataclass(frozen=True)
class Context:
    """How prediction gives a network its features."""

    margin: int  # label frames that are added on each side of a chunk
    longest: int | None  # label frames, with margins, that it may be given at once
    equivariant: bool  # if so, turning the input adds nothing to a prediction


@dataclass(frozen=True, eq=False)
class ExportedNetwork:
    """What stands for a network's code and weights in an exported model."""

    graph: bytes = field(repr=False)  # ONNX, with all the networks of the file
    number: int  # of this one among them
    context: Context


@dataclass(eq=False)
class Model:
    """Either `networks` by stage, or an ensemble of `members`."""

    classes: tuple[str, ...]  # the indices as text, where the labels had no names
    thresholds: tuple[float, ...]  # for each class, the activity above which a source is reported
    tensors: dict[str, np.ndarray]  # "STAGE.parameter", or an ensemble's fitted weights
    networks: dict[Stage, NetworkSpec] = field(default_factory=dict)
    members: list["Model"] = field(default_factory=list)
    method: str | None = None  # by which an ensemble was fitted
    training: list[dict[str, Any]] = field(default_factory=list)  # a record per stage
    provenance: dict[str, Any] = field(default_factory=dict)  # what a sidecar holds for other outputs
    exported: dict[Stage, ExportedNetwork] = field(default_factory=dict)  # in place of the stages' tensors

    def parts(self) -> Iterator["Model"]:
        """Itself, and its members at every depth."""
        yield self
        for member in self.members:
            yield from member.parts()

    def specs(self) -> Iterator[NetworkSpec]:
        """Those of its own networks, and of its members'."""
        for part in self.parts():
            yield from part.networks.values()

    def weights(self, stage: Stage) -> dict[str, np.ndarray]:
        """One network's tensors, by the names that torch gives them."""
        self.require_weights()
        return tensors_under(f"{stage}.", self.tensors)

    def require_weights(self) -> None:
        """Refuse an exported model, whose networks can be run but not taken apart."""
        if self.graph:
            raise SeldError("an exported model can only predict", "give the model that it was exported from")

    def require_directions(self) -> None:
        """Refuse a model that cannot predict, since only its first stage was trained."""
        if list(self.networks) == ["sed"]:
            raise SeldError(
                "the model has only its first stage, so no directions; give it to `seld train-doa`"
            )

    @property
    def graph(self) -> bytes | None:
        """The ONNX graph, if the model is exported."""
        return next((each.graph for part in self.parts() for each in part.exported.values()), None)

    @property
    def opinion(self) -> dict[str, np.ndarray]:
        """The tensors of its own second opinion. There are none if it was trained without the tagger."""
        return tensors_under(f"{OPINION}.", self.tensors)

    @property
    def names(self) -> tuple[str, ...] | None:
        """The classes, unless they are only numbered."""
        return None if self.classes == unnamed(len(self.classes)) else self.classes

    @property
    def features(self) -> list[FeatureSpec]:
        """Each kind of features that its networks take, once."""
        return list(dict.fromkeys(spec.features for spec in self.specs()))

    @property
    def arrays(self) -> tuple[Array, ...]:
        """Each array that its features come from, once. FOA is first, as inputs are before their twins."""
        needed = dict.fromkeys(array for spec in self.features for array in spec.arrays)
        return tuple(sorted(needed, key=lambda array: array != FOA))


def unnamed(classes: int) -> tuple[str, ...]:
    """What stands for the names of classes that have none."""
    return tuple(map(str, range(classes)))


def tensors_under(prefix: str, tensors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The tensors whose names start with `prefix`, named without it."""
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}
