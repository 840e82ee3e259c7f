"""Segments a second that training's loader gives, read and augmented, with no network to wait for."""

import argparse
import itertools
import os
import tempfile
import time
from pathlib import Path

import torch

from seldcli.cli.allocator import recycle_memory
from seldcli.io.corpus import find_inputs
from seldcli.jobs.workers import available_cores
from seldcli.nn.device import use_cores
from seldcli.recordings.labelled import choose_classes, find_labelled
from seldcli.spec.audio import INPUT_SUFFIXES
from seldcli.spec.training import TrainingOptions
from seldcli.training.data import Segments
from seldcli.training.distributed import Ranks
from seldcli.training.examples import prepare
from seldcli.training.plan import choose_network, choose_recipe, network_spec
from seldcli.training.prefetch import prefetched

LATE_STEP = 10_000  # by which augmentation has its full strength


def segments_of(name: str, inputs: Path, labels: Path, scratch: Path) -> Segments:
    """As `seld train --model NAME` would cut them."""
    recordings = find_labelled(find_inputs([inputs], INPUT_SUFFIXES), [labels])
    classes = choose_classes(recordings, None)
    recordings = [each.with_classes(classes) for each in recordings]
    options = TrainingOptions(model=name)
    _, features = choose_network(recordings, options, None)
    recipe = choose_recipe(name, "joint", options, None)
    spec = network_spec(name, features, recipe, recordings, len(classes), "joint", None, None)
    return Segments(prepare(recordings, features, scratch, available_cores()), spec, recipe, seed=0)


def processor_seconds() -> float:
    """Of this process, and of its children that have ended."""
    return sum(os.times()[:4])


def rates(segments: Segments, workers: int, steps: int) -> tuple[float, float]:
    """Segments in a second of wall time, and in one of processor time. Starting the workers counts."""
    ranks = Ranks(torch.device("cpu"), segments.batch_size, cores=1)
    ranks.loaders = workers
    wall, processor = time.perf_counter(), processor_seconds()
    with prefetched(segments, ranks, LATE_STEP) as batches:
        count = sum(len(batch.features) for batch, _ in itertools.islice(batches, steps))
    return count / (time.perf_counter() - wall), count / (processor_seconds() - processor)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", type=Path, help="audio or features")
    parser.add_argument("labels", type=Path)
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--workers", type=int, nargs="+", default=[0, 1, available_cores()])
    args = parser.parse_args()
    recycle_memory()
    use_cores(1)
    print("| Recipe | Workers | Segments a second | For each core |\n|---|---|---|---|")
    for name in ("bearing", "seldnet"):
        with tempfile.TemporaryDirectory() as scratch:
            segments = segments_of(name, args.inputs, args.labels, Path(scratch))
            for workers in dict.fromkeys(args.workers):
                in_all, per_core = rates(segments, workers, args.steps)
                print(f"| `{name}` | {workers} | {in_all:,.0f} | {per_core:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
