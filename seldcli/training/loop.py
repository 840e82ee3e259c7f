"""The one training loop, for every network and stage."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from seldcli.errors import SeldError
from seldcli.model import Stage
from seldcli.nn.batch import Batch
from seldcli.nn.network import Network
from seldcli.nn.recipe import Position, Recipe, rate_factor
from seldcli.training.checkpoint import Checkpoint, History, weights_of
from seldcli.training.data import Segments
from seldcli.training.distributed import Ranks
from seldcli.training.optimisers import optimisers
from seldcli.training.perturb import perturb, strength_at

log = logging.getLogger(__name__)

Watcher = Callable[[float, str], None]  # told, after each step, the share done and the latest scores

CHECKPOINT_SECONDS = 20.0
_PLATEAU_EPOCHS = 80
_TRAINED_PER_VALIDATED = 10  # frames between validations, which then take a few percent of the time
_EXIT_SECONDS = 1.5  # to save the model and end the process


@dataclass(frozen=True)
class Budget:
    """A number of steps, or else the seconds that the whole command may take."""

    started: float  # by `time.monotonic`
    steps: int | None
    seconds: float | None
    usual_steps: int  # of the recipe's own schedule, which a budget in seconds compresses or stretches


@dataclass(frozen=True)
class Validation:
    score: Callable[[Network], dict[str, float]]  # `seld` among them; lower is better
    frames: int


class _Objective(nn.Module):
    """The loss as a module, so that DistributedDataParallel sees every parameter's use."""

    def __init__(self, network: Network, stage: Stage, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.stage, self.recipe = network, stage, recipe

    def forward(self, batch: Batch) -> Tensor:
        raw, head = self.network(batch.features), self.network.head
        if self.stage == "sed":
            return head.sed_loss(raw, batch, self.recipe)
        return (head.doa_loss if self.stage == "doa" else head.joint_loss)(raw, batch, self.recipe)


class Loop:
    def __init__(
        self,
        network: Network,
        stage: Stage,
        segments: Segments,
        budget: Budget,
        validation: Validation | None,
        checkpoint: Checkpoint | None,
        ranks: Ranks,
    ) -> None:
        self.network, self.stage, self.segments, self.budget = network, stage, segments, budget
        self.validation, self.checkpoint, self.ranks = validation, checkpoint, ranks
        self.recipe = segments.recipe
        self.optimisers = optimisers(network, self.recipe)
        self.groups = [(group, group["lr"]) for each in self.optimisers for group in each.param_groups]
        self.history, self.best = (
            checkpoint.restore(network, self.optimisers) if checkpoint else (History(), {})
        )
        self.earlier_seconds = self.history.seconds
        self.per_epoch = -(-segments.per_epoch // ranks.count)
        # In steps of training: what a validation is thought to cost, and how often there is one.
        validated = (validation.frames if validation else 0) / (
            segments.batch_size * ranks.count * segments.frames
        )
        self.validation_steps = validated * ranks.count / 2
        self.interval = max(math.ceil(_TRAINED_PER_VALIDATED * validated), min(self.per_epoch, 500), 20)
        self.validation_seconds: float | None = None

    def run(self, watch: Watcher | None = None) -> tuple[History, dict[str, np.ndarray]]:
        """Train, and return the history with the weights that validated best, else the last."""
        with self.ranks.training(_Objective(self.network, self.stage, self.recipe)) as self.objective:
            self._train(watch)
        return self.history, self.best or weights_of(self.network)

    def _train(self, watch: Watcher | None) -> None:
        history, saved, status = self.history, self._seconds(), ""
        durations: deque[float] = deque(maxlen=9)
        while history.progress < 1:
            before = self._seconds()
            self._step()
            durations.append(self._seconds() - before)
            # The first step also warms the caches, so it says little about the others.
            self._advance(before, sorted(durations)[(len(durations) - 1) // 2] if len(durations) > 1 else 0)
            due = history.step % self.interval == 0 and history.progress < 0.95
            if due or history.progress >= 1:
                status = self._report()
            if watch and not self.ranks.rank:
                watch(history.progress, status)
            stale = self._seconds() - saved > CHECKPOINT_SECONDS
            if self.checkpoint and not self.ranks.rank and (due or stale):
                history.seconds = saved = self._seconds()
                self.checkpoint.save(history, self.network, self.best, self.optimisers)

    def _seconds(self) -> float:
        return self.earlier_seconds + time.monotonic() - self.budget.started

    def _step(self) -> None:
        history, recipe = self.history, self.recipe
        number = history.step * self.ranks.count + self.ranks.rank
        rng = np.random.default_rng([self.segments.seed, number, 1])
        torch.manual_seed(int(rng.integers(2**31)))
        batch, strength = self.segments.batch(number, rng), strength_at(history.step) if recipe.ramp else 1.0
        batch = perturb(batch, self.network.spec.features, recipe.augment, rng, strength)

        scheduled = history.step if self.budget.steps else history.progress * self.budget.usual_steps
        position = Position(
            history.progress, history.step, scheduled, scheduled / self.per_epoch, history.plateaus
        )
        factor = rate_factor(recipe, position)
        for group, rate in self.groups:
            group["lr"] = rate * factor
        loss = self.ranks.backward(self.objective(batch.to(self.ranks.device)))
        if recipe.clip:
            nn.utils.clip_grad_norm_(self.network.parameters(), recipe.clip, foreach=True)
        for optimiser in self.optimisers:
            optimiser.step()
            optimiser.zero_grad()
        with torch.no_grad():
            self.network.constrain(history.step)
        history.step += 1
        history.losses = (history.losses[0] + loss, history.losses[1] + 1)
        if not math.isfinite(history.losses[0]):
            self._diverged()

    def _diverged(self) -> None:
        raise SeldError(f"training diverged at step {self.history.step}; try a lower --learning-rate")

    def _advance(self, step_began: float, step_seconds: float) -> None:
        history, budget = self.history, self.budget
        if budget.steps:
            history.progress = history.step / budget.steps
            return
        assert budget.seconds
        last_validation = self.validation_seconds or self.validation_steps * step_seconds
        left = budget.seconds - _EXIT_SECONDS - 1.25 * last_validation - step_seconds - step_began
        took = self._seconds() - step_began
        share = took / left if left > took else 1.0
        history.progress = self.ranks.agree(1 - (1 - history.progress) * (1 - share))

    def _report(self) -> str:
        """Add a point to the learning curve, and act on its validation score."""
        history = self.history
        if not all(tensor.isfinite().all() for tensor in self.network.state_dict().values()):
            self._diverged()
        point = {"step": history.step, "loss": history.losses[0] / history.losses[1]}
        history.losses, text = (0.0, 0), f"loss {point['loss']:.4f}"
        if self.validation and self.ranks.rank:
            self._judge(self.ranks.agree(math.nan))
        elif self.validation:
            before = self._seconds()
            point |= self.validation.score(self.network.eval())
            self.network.train()
            self.validation_seconds = self._seconds() - before
            self._judge(self.ranks.agree(point["seld"]))
            text += f", SELD {point['seld']:.3f}, F {point['f']:.3f}"
            text += f", direction error {point['le']:.1f}°" if "le" in point else ""
        history.curve.append({**point, "seconds": round(self._seconds(), 1)})
        if not self.ranks.rank:
            log.info(f"{self.stage}: step {history.step}, epoch {history.step / self.per_epoch:.1f}, {text}")
        return text

    def _judge(self, score: float) -> None:
        history, patience = self.history, self.recipe.patience
        if history.best_score is None or score <= history.best_score:
            self.best, history.kept_step = weights_of(self.network), history.step
        if history.best_score is None or score < history.best_score:
            history.best_score, history.best_step, history.plateau_step = score, history.step, history.step
        elif history.step - history.plateau_step >= _PLATEAU_EPOCHS * self.per_epoch:
            history.plateaus, history.plateau_step = history.plateaus + 1, history.step
        if patience and history.step - history.best_step >= patience * self.per_epoch:
            history.progress = 1.0
