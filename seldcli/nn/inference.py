"""Loading a trained network into torch, and running it there."""

from contextlib import nullcontext

import numpy as np
import torch

from seldcli.chunks import run_in_chunks
from seldcli.errors import SeldError
from seldcli.features.windows import Window
from seldcli.model import Context, Model, Stage
from seldcli.nn.device import full_precision
from seldcli.nn.network import Network
from seldcli.nn.networks import design
from seldcli.outputs import Outputs


def place(network: Network, device: torch.device | str) -> Network:
    """Move a network to a device, in the layout that its convolutions are fastest in."""
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def load_network(model: Model, stage: Stage, device: torch.device | str) -> Network:
    spec = model.networks[stage]
    weights = {name: torch.from_numpy(array) for name, array in model.weights(stage).items()}
    try:
        with torch.random.fork_rng(devices=[]):  # building draws first weights
            network = design(spec.name).build(spec)
        network.load_state_dict(weights)
    except (RuntimeError, KeyError, TypeError):
        raise SeldError(f"the model's weights do not fit the network {spec.name}") from None
    return place(network, device).eval()


class TorchNetwork:
    """A network as `chunks` runs it.

    It computes in float32, so that its rows are the same on every machine and from an exported model. With
    `fast` it takes the precision of training.
    """

    def __init__(self, network: Network, fast: bool = False) -> None:
        self.context = Context(network.margin, network.longest, network.equivariant)
        self._network = network
        self._precision = nullcontext if fast else full_precision

    @torch.inference_mode()
    def run(self, chunks: np.ndarray) -> Outputs:
        network = self._network
        device = next(network.parameters()).device
        with self._precision():
            activity, direction, distance = network.head.decode(network(torch.from_numpy(chunks).to(device)))
        metres = None if distance is None else distance.cpu().numpy()
        return Outputs(activity.cpu().numpy(), direction.cpu().numpy(), metres)


def infer(network: Network, window: Window) -> Outputs:
    """The outputs for a window's own frames, at the precision of training."""
    return run_in_chunks(TorchNetwork(network, fast=True), window)
