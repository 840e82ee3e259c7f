"""All that an interrupted training needs to go on. Random choices derive from the step, so none is stored."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from seldcli.errors import InputError
from seldcli.io.identity import loaded_code_digest
from seldcli.io.modelfile import read_tensors, write_tensors
from seldcli.jobs.ownership import refusal

log = logging.getLogger(__name__)

Weights = dict[str, np.ndarray]


@dataclass
class History:
    step: int = 0
    seconds: float = 0.0  # since the command began, over all its runs
    progress: float = 0.0  # from 0 to 1
    losses: tuple[float, int] = (0.0, 0)  # their sum and number since the curve's last point
    curve: list[dict[str, float]] = field(default_factory=list)
    best_score: float | None = None
    best_step: int = 0
    kept_step: int = 0  # the last that was as good
    plateaus: int = 0
    plateau_step: int = 0  # of the last plateau or better score
    batch: int | None = None  # segments in a step, over all processes; version 1 did not store it


def weights_of(network: nn.Module) -> Weights:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def stored_record(path: Path) -> dict[str, Any]:
    """The header of a checkpoint; empty if there is no such file, or it is no sound checkpoint."""
    try:
        return read_tensors(path, "checkpoint")[0]
    except (InputError, OSError):
        return {}


@dataclass(frozen=True)
class Checkpoint:
    """The file beside a model in which its training keeps its state."""

    path: Path
    identity: str  # of the data and settings
    recordings: frozenset[str]  # by content

    def should_resume(self, stored: dict[str, Any], resume: bool, force: bool) -> bool:
        """Whether to go on from the file, whose header is `stored`. Refuses to replace another's work."""
        if not self.path.exists():
            return False
        is_same_run = stored.get("identity") == self.identity
        if resume and not is_same_run:
            read_tensors(self.path, "checkpoint")  # which says what is wrong with a damaged one
            advice = "repeat those, or leave out --resume"
            raise InputError(self.path, "is from other data or settings", advice=advice)
        if resume or force:
            return resume
        if is_same_run and stored.get("code") == loaded_code_digest():
            return True  # starting anew would only do the same steps again
        if is_same_run and "recordings" not in stored:
            raise InputError(self.path, "holds an unfinished run", advice="give --resume, or --force")
        if self.recordings.isdisjoint(stored.get("recordings", ())):
            raise refusal(self.path, "is not known to be a checkpoint of these recordings")
        log.warning(f"{self.path} is from other settings, labels or code, and will be replaced")
        return False

    def history(self) -> History:
        return History(**stored_record(self.path)["history"])

    def save(
        self, history: History, network: nn.Module, best: Weights, optimisers: Sequence[Optimizer]
    ) -> None:
        tensors = {f"now/{name}": array for name, array in weights_of(network).items()}
        tensors |= {f"best/{name}": array for name, array in best.items()}
        for number, optimiser in enumerate(optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{name}": value.cpu().numpy() for name, value in state.items()}
        record = {
            "identity": self.identity,
            "code": loaded_code_digest(),
            "recordings": sorted(self.recordings),
            "history": asdict(history),
        }
        write_tensors(self.path, "checkpoint", record, tensors)

    def restore(self, network: nn.Module, optimisers: Sequence[Optimizer]) -> tuple[History, Weights]:
        """Put the network and optimisers back as they were, and return the history and the best weights."""
        record, tensors = read_tensors(self.path, "checkpoint")
        now = {name: torch.from_numpy(array) for name, array in _below(tensors, "now").items()}
        try:
            network.load_state_dict(now)
        except RuntimeError:
            raise InputError(self.path, "does not fit the network", advice="leave out --resume") from None
        for number, optimiser in enumerate(optimisers):
            parameters = [each for group in optimiser.param_groups for each in group["params"]]
            for index, parameter in enumerate(parameters):
                for name, array in _below(tensors, f"{number}/{index}").items():
                    optimiser.state[parameter][name] = _like(parameter, torch.from_numpy(array))
        log.info(f"resuming from step {record['history']['step']}")
        return History(**record["history"]), _below(tensors, "best")


def _below(tensors: Weights, owner: str) -> Weights:
    prefix = f"{owner}/"
    return {key.removeprefix(prefix): array for key, array in tensors.items() if key.startswith(prefix)}


def _like(parameter: Tensor, state: Tensor) -> Tensor:
    """On the parameter's device. Fused optimisers also need their state laid out in memory as it is."""
    if state.shape == parameter.shape:
        return torch.empty_like(parameter).copy_(state)
    return state.to(parameter.device)
