"""All that an interrupted training needs to go on. Random choices derive from the step, so none is stored."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from seldcli.errors import InputError
from seldcli.io.modelfile import read_tensors, write_tensors

log = logging.getLogger(__name__)


@dataclass
class History:
    step: int = 0
    seconds: float = 0.0  # since the command began, over all its runs
    progress: float = 0.0
    losses: tuple[float, int] = (0.0, 0)  # their sum and number since the curve's last point
    curve: list[dict[str, float]] = field(default_factory=list)
    best_score: float | None = None
    best_step: int = 0
    kept_step: int = 0  # the last that was as good
    plateaus: int = 0
    plateau_step: int = 0


def weights_of(network: nn.Module) -> dict[str, np.ndarray]:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


@dataclass(frozen=True)
class Checkpoint:
    path: Path
    identity: str  # of the data and settings
    resume: bool

    def save(
        self,
        history: History,
        network: nn.Module,
        best: dict[str, np.ndarray],
        optimisers: Sequence[torch.optim.Optimizer],
    ) -> None:
        tensors = {f"now/{name}": array for name, array in weights_of(network).items()}
        tensors |= {f"best/{name}": array for name, array in best.items()}
        for number, optimiser in enumerate(optimisers):
            for index, state in optimiser.state_dict()["state"].items():
                tensors |= {f"{number}/{index}/{name}": value.cpu().numpy() for name, value in state.items()}
        write_tensors(
            self.path, "checkpoint", {"identity": self.identity, "history": asdict(history)}, tensors
        )

    def restore(
        self, network: nn.Module, optimisers: Sequence[torch.optim.Optimizer]
    ) -> tuple[History, dict[str, np.ndarray]]:
        """The history and best weights so far, with the network and optimisers as they were."""
        if not self.path.exists():
            return History(), {}
        if not self.resume:
            log.warning(f"{self.path} will be replaced; stop now and add --resume to go on from it")
            return History(), {}
        record, tensors = read_tensors(self.path, "checkpoint")
        if record["identity"] != self.identity:
            raise InputError(self.path, "is from other data or settings; repeat those, or leave out --resume")
        tree: dict[str, Any] = {"best": {}}
        for key, array in tensors.items():
            *owners, name = key.split("/")
            branch = tree
            for owner in owners:
                branch = branch.setdefault(owner, {})
            branch[name] = array if owners == ["best"] else torch.from_numpy(array)
        network.load_state_dict(tree["now"])
        for number, optimiser in enumerate(optimisers):
            parameters = [each for group in optimiser.param_groups for each in group["params"]]
            for index, state in tree.get(str(number), {}).items():
                parameter = parameters[int(index)]
                # Fused optimisers need their state laid out in memory as the parameter is.
                optimiser.state[parameter] = {
                    name: torch.empty_like(parameter).copy_(value)
                    if value.shape == parameter.shape
                    else value.to(parameter.device)
                    for name, value in state.items()
                }
        log.info(f"resuming from step {record['history']['step']}")
        return History(**record["history"]), tree["best"]
