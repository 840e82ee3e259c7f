"""How long a training lasts, and how many segments a step takes, where the options do not say."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from seldcli.nn.recipe import Recipe
from seldcli.spec.training import TrainingOptions
from seldcli.training.checkpoint import History
from seldcli.training.data import Segments
from seldcli.training.distributed import Ranks
from seldcli.training.examples import Example

_FEWEST_EPOCHS = 2  # by default, however large the corpus


@dataclass(frozen=True)
class Budget:
    """A number of steps, or else the seconds that the whole command may take."""

    started: float  # by `time.monotonic`
    steps: int | None
    seconds: float | None
    usual_steps: int  # of the recipe's own schedule, which a budget in seconds compresses or stretches
    is_default: bool = False

    @classmethod
    def of(cls, options: TrainingOptions, recipe: Recipe, per_epoch: int, started: float) -> "Budget":
        usual = usual_steps(recipe, per_epoch)
        if options.minutes:
            return cls(started, None, 60 * options.minutes, usual)
        steps = options.epochs * per_epoch if options.epochs else options.steps
        return cls(started, steps or usual, None, usual, is_default=not steps)


def steps_per_epoch(segments: Segments, ranks: Ranks) -> int:
    return math.ceil(segments.per_epoch / ranks.count)


def usual_steps(recipe: Recipe, per_epoch: int) -> int:
    """The recipe's epochs. Past `recipe.steps[1]`, a corpus four times as large gets twice the steps."""
    steps = recipe.epochs * per_epoch
    if not recipe.steps:
        return steps
    fewest, many = recipe.steps
    if steps <= many:
        return max(steps, fewest)
    slowed = round(math.sqrt(many * steps))
    return max(slowed, min(recipe.epochs, _FEWEST_EPOCHS) * per_epoch)


def batch_size(
    recipe: Recipe,
    options: TrainingOptions,
    examples: Sequence[Example],
    ranks: Ranks,
    resumed: History | None = None,
) -> int:
    """The segments that each process takes in a step. A resumed run keeps its batch, on any device.

    A GPU doubles the recipe's batch for as long as the run's epochs still make `recipe.steps[1]` steps.
    """
    if resumed:
        return max(1, resumed.batch // ranks.count) if resumed.batch else ranks.batch
    if ranks.device.type == "cpu" or not recipe.steps or options.steps or options.minutes:
        return ranks.batch
    segments = sum(each.frames for each in examples) / (recipe.hop or recipe.frames)
    steps = (options.epochs or recipe.epochs) * segments / (ranks.batch * ranks.count)
    room = min(steps / recipe.steps[1], recipe.batch_growth)
    growth = 1
    while 2 * growth <= room:
        growth *= 2
    return growth * ranks.batch
