"""A process's batches in order, made ahead by workers if it has any.

A batch depends on the seed and its number alone, so it is the same whoever makes it, and whenever.
"""

import itertools
import logging
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from seldcli.errors import SeldError
from seldcli.jobs.workers import attempt, start_worker
from seldcli.nn.batch import Batch
from seldcli.training.data import Segments
from seldcli.training.distributed import Ranks
from seldcli.training.perturb import perturb, strength_at

log = logging.getLogger(__name__)

_AHEAD = 2  # batches that each worker keeps ready
_SHARED_MEMORY = "/dev/shm"  # through which they travel


class Loaded(NamedTuple):
    batch: Batch
    seed: int  # for the step's dropout


class _Steps(Dataset[Loaded | SeldError]):
    """What one process trains on, by the number of the step."""

    def __init__(self, segments: Segments, ranks: Ranks) -> None:
        self.segments, self.ranks = segments, ranks

    def __getitem__(self, step: int) -> Loaded | SeldError:
        return attempt(self._load, step)  # DataLoader would put a traceback into an error's text

    def _load(self, step: int) -> Loaded:
        segments, recipe = self.segments, self.segments.recipe
        number = step * self.ranks.count + self.ranks.rank
        rng = np.random.default_rng([segments.seed, number, 1])
        seed = int(rng.integers(2**31))
        batch = segments.batch(number, rng)
        strength = strength_at(step) if recipe.ramp else 1.0
        return Loaded(perturb(batch, segments.spec.features, recipe.augment, rng, strength), seed)


def _batch_bytes(segments: Segments) -> int:
    spec, features = segments.spec, segments.spec.features
    labels = 5 * spec.tracks * spec.classes  # an activity, a vector and a distance in each cell
    per_frame = features.maps * features.per_label * features.bins + labels
    return segments.batch_size * segments.frames * per_frame * torch.float32.itemsize


def _workers(segments: Segments, ranks: Ranks) -> int:
    """The process's loaders, as far as shared memory holds their batches. A container may have only 64 MB."""
    if not ranks.loaders or sys.platform != "linux":
        return 0
    batches = shutil.disk_usage(_SHARED_MEMORY).free // (ranks.neighbours * _batch_bytes(segments))
    in_use = 2  # the step's batch, and the one before until it is freed
    workers = min(ranks.loaders, max(batches - in_use, 0) // _AHEAD)
    if workers < ranks.loaders and ranks.leads:
        log.warning(
            f"{_SHARED_MEMORY} has room for {workers} of {ranks.loaders} loading workers; "
            "enlarge it to train faster (in Docker, with --shm-size)"
        )
    return workers


def _raised(result: Loaded | SeldError) -> Loaded:
    if isinstance(result, SeldError):
        raise result
    return result


@contextmanager
def prefetched(segments: Segments, ranks: Ranks, first_step: int = 0) -> Iterator[Iterator[Loaded]]:
    """The batch of each step from `first_step` on, without end. The workers end with the block."""
    workers = _workers(segments, ranks)
    loader = DataLoader(
        _Steps(segments, ranks),
        batch_size=None,
        sampler=itertools.count(first_step),
        num_workers=workers,
        prefetch_factor=_AHEAD if workers else None,
        multiprocessing_context="fork" if workers else None,
        worker_init_fn=lambda _: start_worker(),
        pin_memory=ranks.device.type == "cuda",
        generator=torch.Generator(),  # or it would draw a seed from the global one
    )
    results = iter(loader)
    try:
        yield map(_raised, results)
    except RuntimeError as error:
        if "DataLoader worker" not in str(error):  # torch raises this wherever the step happens to be
            raise
        problem = "a loading worker was killed, perhaps for lack of memory"
        raise SeldError(problem, "resume with SELD_LOADERS=0") from None
    finally:
        if workers:  # they would otherwise last as long as any traceback that holds `results`
            results._shutdown_workers()  # type: ignore[attr-defined]
