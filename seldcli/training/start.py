"""The network that a training starts from."""

import torch

from seldcli.model import Model, Stage
from seldcli.nn.device import seed_torch
from seldcli.nn.network import Network
from seldcli.nn.networks import design
from seldcli.training.data import Segments
from seldcli.training.plan import starting_stage


def first_network(segments: Segments, stage: Stage, parent: Model | None) -> Network:
    """A new network for these segments, on the processor, with the parent's weights as far as they apply.

    The second stage takes the first one's convolution blocks. Fine-tuning takes all that still fits, which
    with a new class list is all but the last layers.
    """
    is_second_stage = stage == "doa"
    seed = segments.seed + 1 if is_second_stage else segments.seed  # or its new layers would be the first's
    seed_torch(seed, torch.device("cpu"))
    network = design(segments.spec.name).build(segments.spec)
    if is_second_stage or not parent:
        network.calibrate(segments.random_features(), segments.recipe)
    if parent:
        prefix = "encoder." if is_second_stage else ""
        own = network.state_dict()
        for name, array in parent.weights(starting_stage(parent, stage)).items():
            if name.startswith(prefix) and name in own and own[name].shape == array.shape:
                own[name].copy_(torch.from_numpy(array))
    return network
