"""Where training's time goes, and what channels-last and bfloat16 gain over plain float32."""

import argparse
import tempfile
import time
from collections import defaultdict
from contextlib import AbstractContextManager
from pathlib import Path
from unittest.mock import patch

import torch

from seldcli.io.corpus import find_inputs
from seldcli.model import NetworkSpec
from seldcli.nn import device
from seldcli.nn.network import Scaler
from seldcli.nn.networks import design
from seldcli.presets import feature_spec
from seldcli.recordings.labelled import find_labelled
from seldcli.spec.audio import INPUT_SUFFIXES
from seldcli.spec.training import TrainingOptions
from seldcli.training import loop, prefetch
from seldcli.training.run import Training
from seldcli.training.validation import Validation


def step_seconds(name: str, width: float, layout: torch.memory_format) -> float:
    chosen = design(name)
    features = feature_spec(chosen.preset, "foa")
    network = chosen.build(NetworkSpec(name, chosen.ours.head, features, 11, width))
    network.to(memory_format=layout)  # type: ignore[call-overload]
    batch = torch.randn(
        chosen.ours.batch, features.maps, chosen.ours.frames * features.per_label, features.bins
    )
    times = []
    with patch.object(Scaler, "forward", lambda _, maps: maps.contiguous(memory_format=layout)):
        for _ in range(5):
            start = time.perf_counter()
            raw = network(batch)
            (raw.activity.sum() + raw.direction.sum()).backward()
            times.append(time.perf_counter() - start)
    return min(times)


def network_share(inputs: Path, labels: Path, options: TrainingOptions, cores: int) -> float:
    """Of the loop's wall time, what is neither data loading, augmentation nor validation."""
    spent: defaultdict[str, float] = defaultdict(float)

    def timed(owner: object, name: str) -> AbstractContextManager[object]:
        function = getattr(owner, name)

        def wrapper(*arguments: object) -> object:
            start = time.perf_counter()
            result = function(*arguments)
            spent[name] += time.perf_counter() - start
            return result

        return patch.object(owner, name, wrapper)

    recordings = find_labelled(find_inputs([inputs], INPUT_SUFFIXES), [labels])
    with (
        tempfile.TemporaryDirectory() as folder,
        timed(loop.Loop, "run"),
        timed(prefetch, "_load"),
        timed(Validation, "score"),
    ):
        Training(recordings, Path(folder, "model"), options=options, cores=cores).run()
    whole = spent.pop("run")
    return 1 - sum(spent.values()) / whole


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("inputs", type=Path)
    parser.add_argument("labels", type=Path)
    parser.add_argument("--cores", type=int, default=2)
    args = parser.parse_args()
    for name, steps in (("bearing", 400), ("seldnet", 100)):
        share = network_share(args.inputs, args.labels, TrainingOptions(model=name, steps=steps), args.cores)
        print(f"{name}: the network takes {share:.0%} of training")
    print(f"bfloat16: {device.uses_bfloat16('cpu')}")
    for name, width in (("seldnet", 1.0), ("mazzon", 0.25)):
        ours = step_seconds(name, width, torch.channels_last)
        with patch.object(device, "uses_bfloat16", lambda _: False):
            plain = step_seconds(name, width, torch.contiguous_format)
        print(f"{name}, width {width}: a step takes {ours:.3f} s, {ours / plain:.2f} of plain float32's")


if __name__ == "__main__":
    main()
