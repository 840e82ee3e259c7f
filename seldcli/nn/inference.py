"""Running a trained network over features of any length."""

import numpy as np
import torch

from seldcli.errors import SeldError
from seldcli.features.windows import Window
from seldcli.geometry import unit
from seldcli.model import Model, Stage
from seldcli.nn.network import Network
from seldcli.nn.networks import design
from seldcli.outputs import Outputs


def place(network: Network, device: torch.device) -> Network:
    """Move a network to a device, in the layout that its convolutions are fastest in."""
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def load_network(model: Model, stage: Stage, device: torch.device) -> Network:
    spec = model.networks[stage]
    weights = {name: torch.from_numpy(array) for name, array in model.weights(stage).items()}
    try:
        with torch.random.fork_rng(devices=[]):  # building draws first weights
            network = design(spec.name).build(spec)
        network.load_state_dict(weights)
    except (RuntimeError, KeyError, TypeError):
        raise SeldError(f"the model's weights do not fit the network {spec.name}") from None
    return place(network, device).eval()


def _chunk_starts(network: Network, window: Window, length: int) -> tuple[np.ndarray, np.ndarray]:
    """Where chunks of `length` label frames start in a window, and which one answers for each own frame."""
    answered = window.count if length == window.frames else length - 2 * network.margin
    firsts = np.arange(window.lead, window.lead + window.count, answered)
    starts = (firsts - network.margin).clip(0, window.frames - length)
    return starts, np.arange(window.count) // answered


@torch.inference_mode()
def infer(network: Network, window: Window) -> Outputs:
    """The outputs for a window's own frames, in overlapping chunks if it is longer than the network takes."""
    window = window.trimmed(network.margin)
    length = min(network.longest or window.frames, window.frames)
    starts, chunk_of = _chunk_starts(network, window, length)
    chunks = torch.from_numpy(np.stack([window.cut(start, start + length) for start in starts]))
    device = next(network.parameters()).device
    decoded = network.head.decode(network(chunks.to(device)))

    place_in_chunk = window.lead + np.arange(window.count) - starts[chunk_of]

    def own_frames(values: torch.Tensor) -> np.ndarray:
        return values.cpu().numpy()[chunk_of, place_in_chunk]

    activity = own_frames(decoded.activity)
    activity[window.silent()] = 0
    vectors = unit(own_frames(decoded.direction))
    if fold := network.spec.features.arrays[0].fold:
        vectors = fold.apply(vectors)
    distance = None if decoded.distance is None else own_frames(decoded.distance)
    return Outputs(activity, vectors, distance)
