"""Several processes that train one network, as `torchrun` starts them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed, nn

from seldcli.nn.device import choose_device, use_cores


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    rank: int = 0
    count: int = 1

    def agree(self, value: float) -> float:
        """The first process's value, so that all take the same decision."""
        if self.count == 1:
            return value
        tensor = torch.tensor(value, device=self.device, dtype=torch.float64)
        distributed.broadcast(tensor, 0)
        return tensor.item()

    def share(self, module: nn.Module) -> nn.Module:
        if self.count == 1:
            return module
        return nn.parallel.DistributedDataParallel(module, find_unused_parameters=True)


@contextmanager
def joined(device_name: str | None, cores: int) -> Iterator[Ranks]:
    """This process's place among the others, with its share of the cores."""
    count, device = int(os.environ.get("WORLD_SIZE", 1)), choose_device(device_name)
    use_cores(max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1))))
    if count == 1:
        yield Ranks(device)
        return
    if device.type == "cuda":
        torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Ranks(device, distributed.get_rank(), count)
    finally:
        distributed.destroy_process_group()
