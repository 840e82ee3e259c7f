"""How a network is trained."""

from dataclasses import dataclass
from typing import Literal

Optimiser = Literal["adam", "amsgrad", "muon"]
Schedule = Literal["cycle", "cooling", "constant", "mazzon", "cao", "plateau"]

_HOT_STEPS = 1000  # a rate that suits so short a run would keep a long one from settling
# Our cycle: the rate starts at a small share, rises to the full one, and falls to zero over the last part.
_FIRST_SHARE, _RISING, _FALLING = 0.02, 0.05, 0.7


@dataclass(frozen=True)
class Recipe:
    """The defaults are our recipe; `PAPER` is what the sources' recipes have in common."""

    head: str = "cartesian"
    threshold: float = 0.5  # of activity, above which a source is reported
    distance: bool = True  # whether it is learned where the labels have it
    edition: int | None = 2023  # of the validation metrics; None takes the year that had such data

    frames: int = 30  # label frames in a segment
    hop: int | None = None  # between segments; None starts them anywhere
    batch: int = 8
    batch_growth: int = 8  # the most times that a GPU enlarges the batch for a large corpus
    augment: frozenset[str] = frozenset({"spatial", "spectral"})  # of `spec.AUGMENTATIONS`
    ramp: bool = False  # whether its strength grows as the run lasts
    # One scale for all GCC lags. One for each would raise the many that hold noise to the peak's size.
    pooled_lags: bool = True

    sed_weight: float = 1.0
    doa_weight: float = 0.2
    height_weight: float = 1.0  # of z in the distance between directions
    squared_doa: bool = False  # squared error over all cells, in place of distance over the active ones
    binary_softmax: bool = False  # binary cross-entropy of each softmax output, in place of the categorical

    optimiser: Optimiser = "muon"
    learning_rate: float = 3e-3
    weight_decay: float = 0.05
    clip: float | None = 1.0  # the gradient's greatest norm
    schedule: Schedule = "cycle"

    epochs: int = 30  # by default; at least `steps[0]` steps, and fewer epochs past `steps[1]`
    doa_epochs: int | None = None  # of the second stage, if they differ
    steps: tuple[int, int] | None = (400, 20_000)
    patience: int | None = None  # epochs without a better validation score that end the run


PAPER = Recipe(
    batch_growth=1,
    augment=frozenset({"spatial"}),
    pooled_lags=False,
    doa_weight=1.0,
    squared_doa=True,
    optimiser="adam",
    learning_rate=1e-3,
    weight_decay=0.0,
    clip=None,
    schedule="constant",
    steps=None,
)


@dataclass(frozen=True)
class Position:
    """How far a run has come. A budget in minutes compresses or stretches a source's schedule to fit."""

    progress: float = 0.0  # from 0 to 1
    step: int = 0
    scheduled_step: float = 0.0  # the step that the source's schedule would be at
    scheduled_epoch: float = 0.0
    plateaus: int = 0  # times that validation has long failed to improve


def rate_factor(recipe: Recipe, at: Position) -> float:
    """The share of the recipe's learning rate that applies at a position."""
    cycle = min(_FIRST_SHARE + at.progress / _RISING, 1.0, (1 - at.progress) / _FALLING)
    match recipe.schedule:
        case "cycle":
            return cycle
        case "cooling":
            return cycle * (_HOT_STEPS / max(at.step, _HOT_STEPS)) ** 0.5
        case "constant":
            return 1.0
        case "mazzon":  # a tenth less in each epoch after the 30th
            epoch = int(at.scheduled_epoch) + 1
            return 0.9 ** max(0, epoch - 30)
        case "cao":  # a tenth less every 2,000 steps after the 30,000th
            return 0.9 ** max(0, (at.scheduled_step - 30_000) // 2000)
        case "plateau":
            return 0.5**at.plateaus
