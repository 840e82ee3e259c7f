"""Processor time of `bearing`'s steps on two processes: our sharing against DistributedDataParallel."""

import argparse
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable

import torch
from torch import Tensor, distributed, nn

from seldcli.model import NetworkSpec
from seldcli.nn.batch import Batch
from seldcli.nn.device import use_cores
from seldcli.nn.inference import place
from seldcli.nn.networks import design
from seldcli.presets import feature_spec
from seldcli.training.distributed import choose_ranks
from seldcli.training.optimisers import optimisers

RECIPE = design("bearing").ours
CLASSES = 11


class Loss(nn.Module):
    """The loss of half a batch of noise."""

    def __init__(self) -> None:
        super().__init__()
        features = feature_spec("dcase", "foa")
        network = design("bearing").build(NetworkSpec("bearing", RECIPE.head, features, CLASSES))
        self.network = place(network, torch.device("cpu"))
        active = torch.rand(RECIPE.batch // 2, RECIPE.frames, 1, CLASSES).lt(0.1).float()
        maps = torch.randn(len(active), features.maps, RECIPE.frames * features.per_label, features.bins)
        maps[:, 4:] *= 0.01
        self.batch = Batch(maps, active, active[..., None] * torch.eye(3)[0], active)

    def forward(self, features: Tensor) -> Tensor:
        return self.network.head.joint_loss(self.network(features), self.batch, RECIPE)


def take_steps(loss: Loss, find_gradients: Callable[[], object], steps: int) -> None:
    each_optimiser = optimisers(loss.network, RECIPE)
    for _ in range(steps):
        find_gradients()
        for optimiser in each_optimiser:
            optimiser.step()
            optimiser.zero_grad()


def with_forks(steps: int) -> None:
    loss, ranks = Loss(), choose_ranks("cpu", 2, RECIPE.batch)
    parameters = list(loss.parameters())
    with ranks.training(parameters):
        take_steps(loss, lambda: ranks.backward(loss(loss.batch.features), parameters), steps)


def as_ddp_rank(loss: Loss, rank: int, store: str, steps: int) -> None:
    distributed.init_process_group("gloo", f"file://{store}", world_size=2, rank=rank)
    shared = nn.parallel.DistributedDataParallel(loss, broadcast_buffers=False)
    take_steps(loss, lambda: shared(loss.batch.features).backward(), steps)
    distributed.barrier()
    os._exit(0)


def with_ddp(steps: int) -> None:
    loss = Loss()
    with tempfile.TemporaryDirectory() as folder:
        children = []
        for rank in range(2):
            child = os.fork()
            if child == 0:
                as_ddp_rank(loss, rank, f"{folder}/store", steps)
            children.append(child)
        for child in children:
            if os.waitpid(child, 0)[1]:
                sys.exit("a process of DistributedDataParallel failed")


def processor_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    use_cores(1)
    optimisers(Loss().network, RECIPE)  # the first one imports much
    for _ in range(args.rounds):
        for name, run in (("forks", with_forks), ("DistributedDataParallel", with_ddp)):
            processor, wall = processor_seconds(), time.perf_counter()
            run(args.steps)
            processor, wall = processor_seconds() - processor, time.perf_counter() - wall
            print(f"{name:24} a step: {1e3 * processor / args.steps:.1f} ms of processor time, ", end="")
            print(f"{1e3 * wall / args.steps:.1f} ms of wall time", flush=True)


if __name__ == "__main__":
    main()
