"""A process's batches in order, made ahead by workers if it has any.

A batch depends on the seed and its number alone, so it is the same whoever makes it, and whenever.
Workers fill a few shared batches in turn. Torch's DataLoader makes new shared memory for each, which cost
as much as the loading itself, and is limited by the size of /dev/shm.
"""

import itertools
import mmap
import multiprocessing
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from seldcli.errors import SeldError
from seldcli.jobs.workers import start_worker
from seldcli.nn.batch import Batch
from seldcli.training.data import Segments
from seldcli.training.distributed import Ranks
from seldcli.training.perturb import strength_at

_AHEAD = 2  # batches for each worker


class Loaded(NamedTuple):
    batch: Batch
    seed: int  # for the step's dropout


def _load(segments: Segments, ranks: Ranks, step: int) -> Loaded:
    """What this process trains on in a step."""
    number = step * ranks.count + ranks.rank
    rng = np.random.default_rng([segments.seed, number, 1])
    seed = int(rng.integers(2**31))
    strength = strength_at(step) if segments.recipe.ramp else 1.0
    return Loaded(segments.augmented(number, rng, strength), seed)


def _shared_like(tensor: Tensor) -> Tensor:
    """In memory that forks share."""
    return torch.frombuffer(mmap.mmap(-1, tensor.nbytes), dtype=tensor.dtype).view(tensor.shape)


# Set only in a worker, which inherits them and so need not unpickle a corpus.
_worker_load: Callable[[int], Loaded]
_worker_slots: Sequence[Batch]


def _start_loader(load: Callable[[int], Loaded], slots: Sequence[Batch]) -> None:
    global _worker_load, _worker_slots
    _worker_load, _worker_slots = load, slots
    torch.set_num_threads(1)  # the parent's threads do not exist in a fork
    start_worker()


def _fill(step: int) -> int:
    """In a worker, put a step's batch in its slot, and return its seed."""
    batch, seed = _worker_load(step)
    for shared, tensor in zip(_worker_slots[step % len(_worker_slots)], batch, strict=True):
        shared.copy_(tensor)
    return seed


def _from_workers(pool: Executor, slots: Sequence[Batch], first_step: int) -> Iterator[Loaded]:
    """A slot is filled again once the batch after it is asked for."""
    seeds = deque(pool.submit(_fill, first_step + ahead) for ahead in range(len(slots)))
    for step in itertools.count(first_step):
        yield Loaded(slots[step % len(slots)], seeds.popleft().result())
        seeds.append(pool.submit(_fill, step + len(slots)))


@contextmanager
def prefetched(segments: Segments, ranks: Ranks, first_step: int = 0) -> Iterator[Iterator[Loaded]]:
    """Each step's batch from `first_step` on, valid until the next is taken. Workers end with the block."""
    load = partial(_load, segments, ranks)
    if not ranks.loaders:
        yield map(load, itertools.count(first_step))
        return
    sample = load(first_step).batch
    slots = [Batch(*map(_shared_like, sample)) for _ in range(1 + _AHEAD * ranks.loaders)]
    pool = ProcessPoolExecutor(
        ranks.loaders, multiprocessing.get_context("fork"), _start_loader, (load, slots)
    )
    try:
        yield _from_workers(pool, slots, first_step)
    except BrokenProcessPool:
        problem = "a loading worker was killed, perhaps for lack of memory"
        raise SeldError(problem, "resume with SELD_LOADERS=0") from None
    finally:
        pool.shutdown(cancel_futures=True)
