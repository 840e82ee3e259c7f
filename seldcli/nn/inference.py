"""Running a trained network over features of any length."""

import numpy as np
import torch

from seldcli.errors import SeldError
from seldcli.features.windows import Window
from seldcli.geometry import fold_to_front, unit
from seldcli.microphones import STEREO
from seldcli.model import Model, Stage
from seldcli.nn.network import Network
from seldcli.nn.networks import design
from seldcli.outputs import Outputs


def place(network: Network, device: torch.device) -> Network:
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def load_network(model: Model, stage: Stage, device: torch.device) -> Network:
    spec = model.networks[stage]
    try:
        network = design(spec.name).build(spec)
        network.load_state_dict(
            {name: torch.from_numpy(array) for name, array in model.weights(stage).items()}
        )
    except (RuntimeError, KeyError, TypeError):
        raise SeldError(f"the model's weights do not fit the network {spec.name}") from None
    return place(network, device).eval()


@torch.inference_mode()
def infer(network: Network, window: Window) -> Outputs:
    """The outputs for a window's own frames, in overlapping chunks if it is longer than the network takes."""
    window = window.trimmed(network.margin)
    length = min(network.longest or window.frames, window.frames)
    own = window.count if length == window.frames else length - 2 * network.margin
    firsts = np.arange(window.lead, window.lead + window.count, own)
    starts = (firsts - network.margin).clip(0, window.frames - length)
    chunks = torch.from_numpy(np.stack([window.cut(start, start + length) for start in starts]))
    decoded = network.head.decode(network(chunks.to(next(network.parameters()).device)))

    chunk = np.arange(window.count) // own
    frame = window.lead + np.arange(window.count) - starts[chunk]
    activity, vectors, distance = (
        each if each is None else each.cpu().numpy()[chunk, frame] for each in decoded
    )
    assert activity is not None and vectors is not None
    stereo = network.spec.features.arrays == (STEREO,)
    silent = window.silent()[:, None, None]
    return Outputs(activity * ~silent, fold_to_front(vectors) if stereo else unit(vectors), distance)
