"""The processes that train one network: just this one, forks of it, or those that `torchrun` started.

Several train alike: each finds the gradient of its own segments, and all take a step along the mean. Forks
and `torchrun` differ only in how the numbers travel.
"""

import mmap
import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from seldcli.errors import SeldError
from seldcli.jobs.workers import attempt
from seldcli.nn.device import choose_device

Item = TypeVar("Item")
Result = TypeVar("Result")

_SMALLEST_SHARE = 4  # segments, so that batch normalisation and blending have some to work with
_MOST_LOADERS = 8  # of a process, since each holds batches in memory


class Ranks:
    """One process alone. Each of several takes `batch` segments a step, and the first keeps the result."""

    def __init__(self, device: torch.device, batch: int, cores: int, count: int = 1, rank: int = 0) -> None:
        self.device = device
        self.batch = batch
        self.cores = cores  # of each process, for the network
        self.count = count
        self.rank = rank
        self.loaders = 0  # workers that make each process's batches ahead

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @contextmanager
    def connected(self) -> Iterator[None]:
        """The block in which processes that started apart can reach each other."""
        yield

    @contextmanager
    def training(self, parameters: Sequence[Tensor]) -> Iterator[None]:
        """The block in which all of them train these parameters. Forks never leave it."""
        yield

    def backward(self, loss: Tensor, parameters: Sequence[Tensor]) -> Tensor:
        """Give every process the mean gradient, and return the mean loss without waiting for a GPU."""
        loss.backward()
        if self.count == 1:
            return loss.detach()
        gradients = [each.grad for each in parameters if each.grad is not None]
        parts = [loss.detach().view(1), *(each.flatten() for each in gradients)]
        mean_loss, *means = self._mean(parts).split([len(part) for part in parts])
        for gradient, mean in zip(gradients, means, strict=True):
            gradient.copy_(mean.view(gradient.shape))
        return mean_loss[0].clone()  # a view would keep all the gradients in memory

    def agree(self, value: float) -> float:
        """The first process's value, so that all take the same decision."""
        return value

    def copy_from_leader(self, tensors: Sequence[Tensor]) -> None:
        """Give these tensors the values that the first process has in them."""
        if self.count > 1:
            own = [each.cpu().numpy() for each in tensors] if self.leads else None
            for tensor, array in zip(tensors, self._gathered(own)[0], strict=True):
                tensor.copy_(torch.from_numpy(array))

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Each item's result, in order. Every process does some of the work, and gets all results."""
        own = items[self.rank :: self.count]
        results: list[Any] = [None] * len(items)
        for rank, share in enumerate(self._gathered(attempt(lambda some: [*map(work, some)], own))):
            if isinstance(share, SeldError):
                raise share
            results[rank :: self.count] = share
        return results

    def _gathered(self, value: Any) -> list[Any]:
        """Every process's value, by rank. It must pickle."""
        return [value]

    def _mean(self, parts: list[Tensor]) -> Tensor:
        """Vectors laid end to end, and averaged over the processes."""
        return torch.cat(parts)


class _Torchrun(Ranks):
    @property
    def _carrier(self) -> torch.device:
        """Where numbers lie while they travel. Apple's GPUs have neither collectives nor float64."""
        return self.device if self.device.type == "cuda" else torch.device("cpu")

    @contextmanager
    def connected(self) -> Iterator[None]:
        if self.device.type == "cuda":
            torch.cuda.set_device(self.device)
        distributed.init_process_group("nccl" if self.device.type == "cuda" else "gloo")
        try:
            yield
        finally:
            # Nothing may hold the group past this call, as DistributedDataParallel would. Its last holder
            # waits for its threads, and only this call lets go of the interpreter's lock, which they need.
            distributed.destroy_process_group()

    def agree(self, value: float) -> float:
        tensor = torch.tensor(value, device=self._carrier, dtype=torch.float64)
        distributed.broadcast(tensor, 0)
        return tensor.item()

    def _gathered(self, value: Any) -> list[Any]:
        values = [None] * self.count
        distributed.all_gather_object(values, value)
        return values

    def _mean(self, parts: list[Tensor]) -> Tensor:
        total = torch.cat(parts).to(self._carrier)
        distributed.all_reduce(total)
        return total / self.count


class _Forks(Ranks):
    """Processes that share out a batch, and meet in shared memory once a step.

    Threads would meet in each of a step's many small operations, which gains little, and is many times
    slower than one thread whenever another program wants a core.
    """

    @contextmanager
    def training(self, parameters: Sequence[Tensor]) -> Iterator[None]:
        size = 1 + sum(each.numel() for each in parameters)  # the loss, and the gradients
        shared = mmap.mmap(-1, 2 * self.count * size * torch.float32.itemsize)
        # Two tables take turns, so that nobody overwrites what another is still reading.
        self._tables = list(torch.frombuffer(shared, dtype=torch.float32).view(2, self.count, size))
        self._pipes: list[Connection] = []
        children = []
        try:
            for rank in range(1, self.count):
                ours, theirs = Pipe()
                child = os.fork()
                if child == 0:
                    self.rank, self._pipes = rank, [theirs]
                    ours.close()
                    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first decides
                    break
                theirs.close()
                children.append(child)
                self._pipes.append(ours)
            yield
        except SeldError as error:
            if not self.leads:
                self._pipes[0].send(error)  # for the first to report, when they next meet
            raise
        finally:
            if not self.leads:
                os._exit(0)
            for child in children:
                with suppress(ProcessLookupError):
                    os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)

    def agree(self, value: float) -> float:
        return self._gathered(value)[0]

    def _gathered(self, value: Any) -> list[Any]:
        try:
            if not self.leads:
                self._pipes[0].send(value)
                return self._pipes[0].recv()
            values = [value, *(pipe.recv() for pipe in self._pipes)]
            for each in values:
                if isinstance(each, SeldError):
                    raise each
            for pipe in self._pipes:
                pipe.send(values)
        except (EOFError, ConnectionError):
            raise SeldError("a training process ended, perhaps for lack of memory", "try -j 1") from None
        return values

    def _mean(self, parts: list[Tensor]) -> Tensor:
        self._tables.reverse()
        rows = self._tables[0][:, : sum(map(len, parts))]
        torch.cat(parts, out=rows[self.rank])
        self.agree(0.0)  # once all have written
        return rows.mean(0)


def _most_forks(cores: int, batch: int) -> int:
    """The most processes that can take equal shares of a batch."""
    counts = range(1, min(cores, batch // _SMALLEST_SHARE) + 1)
    return max((count for count in counts if batch % count == 0), default=1)


def _loaders(spare_cores: int) -> int:
    """A worker for each core that the network leaves free, or as SELD_LOADERS says. They are forks."""
    asked = os.environ.get("SELD_LOADERS", "")
    if asked and not asked.isdecimal():
        raise SeldError(f"SELD_LOADERS must be a whole number, not {asked!r}")
    if sys.platform != "linux":
        return 0
    return int(asked) if asked else min(spare_cores, _MOST_LOADERS)


def choose_ranks(device_name: str | None, cores: int, batch: int) -> Ranks:
    """Those of `torchrun`; else forks, where they would use half of the cores or more; else this process."""
    device = choose_device(device_name)
    launched = int(os.environ.get("WORLD_SIZE", 1))
    forks = _most_forks(cores, batch) if device.type == "cpu" and sys.platform == "linux" else 1
    ranks: Ranks
    if launched > 1:
        own_cores = max(1, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
        ranks = _Torchrun(device, batch, own_cores, launched, int(os.environ["RANK"]))
    elif forks > 1 and 2 * forks >= cores:
        own_cores = cores // forks
        ranks = _Forks(device, batch // forks, 1, forks)
    else:
        own_cores = cores
        ranks = Ranks(device, batch, cores)
    if device.type != "cpu":
        ranks.cores = 1  # which only hands the GPU its work
    ranks.loaders = _loaders(own_cores - ranks.cores)
    return ranks
