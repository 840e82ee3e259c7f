"""The processes that train one network: just this one, forks of it, or those that `torchrun` started."""

import mmap
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe

import torch
from torch import Tensor, distributed, nn

from seldcli.errors import SeldError
from seldcli.nn.device import choose_device, use_cores

_SMALLEST_SHARE = 4  # segments, so that batch normalisation and blending have some to work with


class Ranks:
    """One process alone. Each of several takes `batch` segments a step, and the first keeps the result."""

    def __init__(self, device: torch.device, batch: int, count: int = 1, rank: int = 0) -> None:
        self.device, self.batch, self.count, self.rank = device, batch, count, rank

    @contextmanager
    def training(self, objective: nn.Module) -> Iterator[nn.Module]:
        """The block in which all of them train, and the module to call there."""
        yield objective

    def backward(self, loss: Tensor) -> float:
        """Give every process the mean gradient; returns the loss."""
        loss.backward()
        return loss.item()

    def agree(self, value: float) -> float:
        """The first process's value, so that all take the same decision."""
        return value


class _Torchrun(Ranks):
    @contextmanager
    def training(self, objective: nn.Module) -> Iterator[nn.Module]:
        distributed.init_process_group("nccl" if self.device.type == "cuda" else "gloo")
        try:
            yield nn.parallel.DistributedDataParallel(objective, find_unused_parameters=True)
        finally:
            distributed.destroy_process_group()

    def agree(self, value: float) -> float:
        tensor = torch.tensor(value, device=self.device, dtype=torch.float64)
        distributed.broadcast(tensor, 0)
        return tensor.item()


class _Forks(Ranks):
    """Share out a batch, and meet once a step.

    Threads would meet in each of a step's many small operations, which gains little, and is many times
    slower than one thread whenever another program wants a core.
    """

    @contextmanager
    def training(self, objective: nn.Module) -> Iterator[nn.Module]:
        self._parameters = list(objective.parameters())
        size = 1 + sum(each.numel() for each in self._parameters)
        # Two sets of rows take turns, so that nobody overwrites what another is still reading.
        memory = torch.frombuffer(mmap.mmap(-1, 2 * self.count * size * 4), dtype=torch.float32)
        self._rows = list(memory.view(2, self.count, size))
        self._pipes: list[Connection] = []
        children = []
        try:
            for rank in range(1, self.count):
                ours, theirs = Pipe()
                if not (child := os.fork()):
                    self.rank, self._pipes = rank, [theirs]
                    ours.close()
                    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first decides
                    break
                theirs.close()
                children.append(child)
                self._pipes.append(ours)
            yield objective
        finally:
            if self.rank:
                os._exit(0)
            for child in children:
                with suppress(ProcessLookupError):
                    os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)

    def backward(self, loss: Tensor) -> float:
        loss.backward()
        gradients = [each.grad for each in self._parameters if each.grad is not None]
        parts = [loss.detach().view(1), *(each.flatten() for each in gradients)]
        self._rows.reverse()
        rows = self._rows[0][:, : sum(map(len, parts))]
        torch.cat(parts, out=rows[self.rank])
        self.agree(0.0)
        mean_loss, *means = rows.mean(0).split(list(map(len, parts)))
        for gradient, mean in zip(gradients, means, strict=True):
            gradient.copy_(mean.view(gradient.shape))
        return mean_loss.item()

    def agree(self, value: float) -> float:
        try:
            if self.rank:
                self._pipes[0].send(None)
                return self._pipes[0].recv()
            for pipe in self._pipes:
                pipe.recv()
            for pipe in self._pipes:
                pipe.send(value)
        except (EOFError, ConnectionError):
            raise SeldError("a training process ended, perhaps for lack of memory; try -j 1") from None
        return value


def choose_ranks(device_name: str | None, cores: int, batch: int) -> Ranks:
    """Also sets this process's number of threads."""
    count, device = int(os.environ.get("WORLD_SIZE", 1)), choose_device(device_name)
    if count > 1:
        use_cores(max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1))))
        if device.type == "cuda":
            torch.cuda.set_device(device := torch.device("cuda", int(os.environ["LOCAL_RANK"])))
        return _Torchrun(device, batch, count, int(os.environ["RANK"]))
    forks = max((n for n in range(2, min(cores, batch // _SMALLEST_SHARE) + 1) if batch % n == 0), default=0)
    if 2 * forks >= cores and device.type == "cpu" and sys.platform == "linux":
        use_cores(1)
        return _Forks(device, batch // forks, forks)
    use_cores(cores)
    return Ranks(device, batch)
