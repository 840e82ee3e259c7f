"""How little a model's answers change when FOA recordings are turned, made quieter, resampled or cut."""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import soxr
import torch

from seldcli.features.extract import compute
from seldcli.features.windows import SPAN, windows
from seldcli.geometry import Transform, angle_between
from seldcli.io.audio import read_audio
from seldcli.io.modelfile import read_model
from seldcli.microphones import FOA
from seldcli.nn.inference import infer, load_network
from seldcli.nn.network import Network
from seldcli.outputs import Outputs

TURN = Transform(-Transform.rotation(37, -52, 110).matrix)  # with a reflection


def listen(network: Network, audio: np.ndarray, span: int = SPAN) -> Outputs:
    spec = network.spec.features
    spans = windows([compute(spec, audio.astype(np.float32))], spec, network.margin, span)
    return Outputs.concatenate([infer(network, window) for window in spans])


def changed_answers(network: Network, audio: np.ndarray) -> dict[str, Outputs]:
    def through(rate: int) -> Outputs:
        own = network.spec.features.rate
        return listen(network, soxr.resample(soxr.resample(audio, own, rate), rate, own))

    turned = listen(network, audio @ FOA.channel_matrix(TURN).T)
    return {
        "A rotation with a reflection": replace(turned, vectors=TURN.inverse().apply(turned.vectors)),
        "30 dB quieter": listen(network, audio * 10 ** (-30 / 20)),
        "Resampled to 44.1 kHz": through(44_100),
        "Resampled to 16 kHz, which loses the top bands": through(16_000),
        "Cut every second": listen(network, audio, span=10),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("recordings", type=Path, nargs="+")
    args = parser.parse_args()
    model = read_model(args.model)
    network = load_network(model, "joint", torch.device("cpu"))
    either: defaultdict[str, int] = defaultdict(int)
    angles: defaultdict[str, list[float]] = defaultdict(list)
    for path in args.recordings:
        audio, _ = read_audio(path, expect=FOA, rate=network.spec.features.rate)
        plain = listen(network, audio)
        for name, changed in changed_answers(network, audio).items():
            before, after = (each.activity > np.array(model.thresholds) for each in (plain, changed))
            both = before & after
            either[name] += int((before | after).sum())
            angles[name] += angle_between(plain.vectors[both], changed.vectors[both]).tolist()
    print("| Change | Agreement | Mean angle |\n|---|---|---|")
    for name, found in angles.items():
        print(f"| {name} | {len(found) / either[name]:.1%} | {np.mean(found):.2f}° |")


if __name__ == "__main__":
    main()
