"""The one training loop, for every network and stage."""

import logging
import math
import statistics
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from seldcli.errors import SeldError
from seldcli.model import Stage
from seldcli.nn.batch import Batch
from seldcli.nn.device import seed_torch
from seldcli.nn.network import Network
from seldcli.nn.recipe import Position, rate_factor
from seldcli.training.budget import Budget, steps_per_epoch
from seldcli.training.checkpoint import Checkpoint, History, Weights, weights_of
from seldcli.training.data import Segments
from seldcli.training.distributed import Ranks
from seldcli.training.optimisers import descend, optimisers
from seldcli.training.prefetch import Loaded, prefetched
from seldcli.training.validation import Validation

log = logging.getLogger(__name__)

Watcher = Callable[[float, str], None]  # told, after each step, the share done and the latest scores

CHECKPOINT_SECONDS = 20.0
_PLATEAU_EPOCHS = 80  # without a better score, after which Wang's schedule halves the rate
_TRAINED_PER_VALIDATED = 10  # frames between validations, which then take a few percent of the time
_FEWEST_STEPS_BETWEEN, _LONGEST_EPOCH = 20, 500  # between points of the curve, in steps
# A settled network generalises better than one in mid-run, whose lead on a few sounds is mostly luck.
_CLEAR_LEAD = 0.03  # in SELD score, that earlier weights need over the last where the rate falls to zero
_NEARLY_DONE = 0.95  # of a run; past it the last validation is near enough
_TIMED_STEPS = 9  # the latest, whose median time foretells the next one's
_VALIDATION_COST = 0.5  # of training on as many frames, until a validation has been timed
_SPARE_TIME = 1.25  # times a validation's, kept for the last one
_OPINION_COST = 4  # of a validation with the second opinion, against one without
_EXIT_SECONDS = 1.5  # to save the model and end the process
_UNREAD_LOSSES = 16  # steps that a GPU is given before their losses are waited for


class Loop:
    """Each step takes a perturbed batch, and descends the loss. Now and then it validates and saves."""

    def __init__(
        self,
        network: Network,
        stage: Stage,
        segments: Segments,
        budget: Budget,
        validation: Validation | None,
        checkpoint: Checkpoint,
        ranks: Ranks,
    ) -> None:
        self.network, self.stage, self.segments, self.budget = network, stage, segments, budget
        self.validation, self.checkpoint, self.ranks = validation, checkpoint, ranks
        self.recipe = segments.recipe
        self.parameters = list(network.parameters())
        self.optimisers = optimisers(network, self.recipe)
        self.groups = [(group, group["lr"]) for each in self.optimisers for group in each.param_groups]
        self.history = History(batch=segments.batch_size * ranks.count)
        self.batches: Iterator[Loaded] = iter(())  # while it runs
        self.unread_losses: list[Tensor] = []
        self.most_unread = 1 if ranks.device.type == "cpu" else _UNREAD_LOSSES
        self.best: Weights = {}
        self.earlier_seconds = 0.0  # of the runs before an interruption
        self.per_epoch = steps_per_epoch(segments, ranks)

        batches_validated = validation.frames / (segments.batch_size * segments.frames) if validation else 0
        validators = min(ranks.count, len(validation.examples)) if validation else 1
        self.validation_steps = _VALIDATION_COST * batches_validated / validators  # its expected time
        self.validation_seconds: float | None = None
        # The one with the second opinion follows the last, in the first process alone.
        has_opinion = bool(validation and validation.opinion)
        self.closing_validations = 1 + has_opinion * _OPINION_COST * validators
        cheap_enough = math.ceil(_TRAINED_PER_VALIDATED * batches_validated / ranks.count)
        self.interval = max(cheap_enough, min(self.per_epoch, _LONGEST_EPOCH), _FEWEST_STEPS_BETWEEN)

    def resume(self) -> None:
        """Take up the checkpoint's state, and its number of steps, which the default may no longer be."""
        self.history, self.best = self.checkpoint.restore(self.network, self.optimisers)
        self.earlier_seconds = self.history.seconds
        if self.budget.steps:
            self.budget = replace(self.budget, steps=round(self.history.step / self.history.progress))

    def run(self, watch: Watcher | None = None) -> tuple[History, Weights]:
        """Train, and return the history with the weights that validated best, else the last."""
        if self.ranks.leads and self.budget.is_default:
            log.info(self._default_in_words())
        with (
            self.ranks.training(self.parameters),
            prefetched(self.segments, self.ranks, self.history.step) as self.batches,
        ):
            self._train(watch)
        return self.history, self.best or weights_of(self.network)

    def validate_with_opinion(self, validation: Validation, weights: Weights) -> dict[str, float]:
        """The figures of the finished model, since those of the curve are the network's alone."""
        self.network.load_state_dict({name: torch.from_numpy(array) for name, array in weights.items()})
        figures = validation.score(self.network.eval(), with_opinion=True)
        log.info(f"{self.stage}: with the second opinion, {_scores_in_words(figures)}")
        return figures

    def _default_in_words(self) -> str:
        steps, batch = self.budget.steps, self.segments.batch_size * self.ranks.count
        assert steps
        return (
            f"{self.stage}: {steps:,} steps of {batch} segments ({steps / self.per_epoch:.1f} epochs); "
            "--epochs, --steps or --minutes sets another length, and --batch-size another batch"
        )

    def _train(self, watch: Watcher | None) -> None:
        history = self.history
        saved_at, status = self._seconds(), ""
        durations: deque[float] = deque(maxlen=_TIMED_STEPS)
        while history.progress < 1:
            began = self._seconds()
            self._step()
            durations.append(self._seconds() - began)
            # The first step also warms the caches, so it says little about the others.
            self._advance(began, statistics.median_low(durations) if len(durations) > 1 else 0)
            is_due = history.step % self.interval == 0 and history.progress < _NEARLY_DONE
            if is_due or history.progress >= 1:
                status = self._report()
            if not self.ranks.leads:
                continue
            if watch:
                watch(history.progress, status)
            if is_due or self._seconds() - saved_at > CHECKPOINT_SECONDS:
                self._read_losses()
                history.seconds = saved_at = self._seconds()
                self.checkpoint.save(history, self.network, self.best, self.optimisers)

    def _seconds(self) -> float:
        return self.earlier_seconds + time.monotonic() - self.budget.started

    def _step(self) -> None:
        history, device = self.history, self.ranks.device
        batch, seed = next(self.batches)
        seed_torch(seed, device)
        self.unread_losses.append(self.ranks.backward(self._loss(batch.to(device)), self.parameters))
        self._set_learning_rates()
        descend(self.parameters, self.optimisers, self.recipe.clip)
        with torch.no_grad():
            self.network.constrain(history.step)
        history.step += 1
        if len(self.unread_losses) >= self.most_unread:
            self._read_losses()

    def _read_losses(self) -> None:
        """Add the latest losses to the history, which waits for a GPU. One that is not finite is an error."""
        history = self.history
        losses = torch.stack(self.unread_losses).tolist() if self.unread_losses else []
        self.unread_losses.clear()
        for step, loss in enumerate(losses, history.step - len(losses) + 1):
            if not math.isfinite(loss):
                raise _diverged(step)
            total, count = history.losses
            history.losses = (total + loss, count + 1)

    def _loss(self, batch: Batch) -> Tensor:
        head = self.network.head
        loss = {"sed": head.sed_loss, "doa": head.doa_loss, "joint": head.joint_loss}[self.stage]
        return loss(self.network(batch.features), batch, self.recipe)

    def _set_learning_rates(self) -> None:
        history = self.history
        scheduled = history.step if self.budget.steps else history.progress * self.budget.usual_steps
        position = Position(
            history.progress, history.step, scheduled, scheduled / self.per_epoch, history.plateaus
        )
        factor = rate_factor(self.recipe, position)
        for group, rate in self.groups:
            group["lr"] = rate * factor

    def _advance(self, step_began: float, step_seconds: float) -> None:
        """Update the progress. By the clock, a step covers its share of the time that was left for steps."""
        history, budget = self.history, self.budget
        if budget.steps:
            history.progress = history.step / budget.steps
            return
        assert budget.seconds
        last_validation = self.validation_seconds or self.validation_steps * step_seconds
        reserve = _EXIT_SECONDS + _SPARE_TIME * self.closing_validations * last_validation + step_seconds
        left = budget.seconds - reserve - step_began
        took = self._seconds() - step_began
        share = took / left if left > took else 1.0
        history.progress = self.ranks.agree(1 - (1 - history.progress) * (1 - share))

    def _report(self) -> str:
        """Add a point to the learning curve, act on its validation score, and return it in words."""
        history = self.history
        self._read_losses()
        if not all(tensor.isfinite().all() for tensor in self.network.state_dict().values()):
            raise _diverged(history.step)
        total, count = history.losses
        history.losses = (0.0, 0)
        point = {"step": history.step, "loss": total / count}
        if self.validation:
            point |= self._validate(self.validation)
            self._judge(self.ranks.agree(point["seld"]))
        history.curve.append({**point, "seconds": round(self._seconds(), 1)})
        text = _in_words(point)
        if self.ranks.leads:
            log.info(f"{self.stage}: step {history.step}, epoch {history.step / self.per_epoch:.1f}, {text}")
        return text

    def _validate(self, validation: Validation) -> dict[str, float]:
        began = self._seconds()
        # Each process has its own running statistics, and the model keeps those of the first.
        self.ranks.copy_from_leader(list(self.network.buffers()))
        figures = validation.score(self.network.eval(), self.ranks.map)
        self.network.train()
        self.validation_seconds = self._seconds() - began
        return figures

    def _judge(self, score: float) -> None:
        """Keep the weights if they are the best so far; count plateaus; end a run that is out of patience."""
        history, patience = self.history, self.recipe.patience
        best_score = math.inf if history.best_score is None else history.best_score
        has_settled = history.progress >= 1 and self.recipe.schedule in ("cycle", "cooling")
        if score <= best_score + (_CLEAR_LEAD if has_settled else 0):
            self.best = weights_of(self.network)
            history.kept_step = history.step
        if score < best_score:
            history.best_score = score
            history.best_step = history.plateau_step = history.step
        elif history.step - history.plateau_step >= _PLATEAU_EPOCHS * self.per_epoch:
            history.plateaus += 1
            history.plateau_step = history.step
        if patience and history.step - history.best_step >= patience * self.per_epoch:
            history.progress = 1.0


def _diverged(step: int) -> SeldError:
    return SeldError(f"training diverged at step {step}", "try a lower --learning-rate")


def _in_words(point: dict[str, float]) -> str:
    text = f"loss {point['loss']:.4f}"
    return f"{text}, {_scores_in_words(point)}" if "seld" in point else text


def _scores_in_words(point: dict[str, float]) -> str:
    text = f"SELD {point['seld']:.3f}, F {point['f']:.3f}"
    if "le" in point:
        text += f", direction error {point['le']:.1f}°"
    if "rel_distance_error" in point:
        text += f", relative distance error {point['rel_distance_error']:.2f}"
    if "false_alarms_per_hour" in point:
        text += f", {point['false_alarms_per_hour']:.0f} false alarms an hour"
    return text
