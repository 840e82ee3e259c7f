"""One pass through a plug-in's network or head, so that a wrong shape is named before it does harm."""

import torch
from torch import Tensor

from seldcli.model import NetworkSpec
from seldcli.nn.batch import Batch
from seldcli.nn.heads import Head, Raw
from seldcli.nn.network import Design, Network
from seldcli.plugins import Definition

_SEGMENTS, _FRAMES = 2, 7  # unlike each other and the number of axes, so that swapped axes show


def try_out(design: Design, spec: NetworkSpec, suspect: Definition) -> None:
    """Build a network of its own and run it on zeros. Any fault is laid at `suspect`."""
    features = spec.features
    active = torch.zeros(_SEGMENTS, _FRAMES, spec.tracks, spec.classes)
    maps = torch.zeros(_SEGMENTS, features.maps, _FRAMES * features.per_label, features.bins)
    batch = Batch(maps, active, torch.zeros(*active.shape, 3), active)

    with torch.random.fork_rng(devices=[]), torch.no_grad():
        with suspect.running(f"build {spec.name}"):
            network = design.build(spec)
        if not (isinstance(network, Network) and isinstance(getattr(network, "head", None), Head)):
            raise suspect.error("must build a seldcli.nn.network.Network, with a Head as its `head`")
        with suspect.running(f"run {spec.name} on features shaped {tuple(maps.shape)}"):
            raw = network.eval()(maps)
            _check_outputs(Raw(*network.head.decode(raw)), spec, suspect)

        head = network.head
        if not head.trains_in_stages() and type(head).joint_loss is Head.joint_loss:
            raise suspect.error("lacks a loss", "give its head a joint_loss, or a sed_loss and a doa_loss")
        losses = [head.sed_loss, head.doa_loss] if head.trains_in_stages() else []
        for loss in (*losses, head.joint_loss):
            with suspect.running(f"compute {loss.__name__}"):
                value = loss(raw, batch, design.ours)
            if not isinstance(value, Tensor) or value.numel() != 1:
                raise suspect.error(f"must give a tensor of one number as its {loss.__name__}")


def _check_outputs(decoded: Raw, spec: NetworkSpec, suspect: Definition) -> None:
    tracks = decoded.activity.shape[2] if decoded.activity.ndim == 4 else 1
    cells = (_SEGMENTS, _FRAMES, tracks, spec.classes)
    expected = {"activity": cells, "direction": (*cells, 3), "distance": cells}
    for name, output in decoded._asdict().items():
        if name == "distance" and output is None:
            if spec.distance:
                raise suspect.error(
                    "gives no distance, which the labels have", "add it, or give --no-distance"
                )
        elif output.shape != expected[name]:
            axes = "(batch, label frames, tracks, classes)"
            problem = f"gives {name} shaped {tuple(output.shape)}, not {expected[name]}"
            raise suspect.error(problem, f"the first axes are {axes}")
    if ((decoded.activity < 0) | (decoded.activity > 1)).any():
        raise suspect.error("decodes to an activity outside 0 to 1")
