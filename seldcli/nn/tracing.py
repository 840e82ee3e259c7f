"""A network as an ONNX graph that takes any number of chunks of any length.

This uses torch.onnx's tracing exporter. Its other one, on torch.export, took 25 s of processor time for the
smallest `seldnet`, and an ensemble has many networks.
"""

import io
import warnings
from contextlib import AbstractContextManager
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn

from seldcli.errors import SeldError
from seldcli.nn.device import full_precision
from seldcli.nn.network import Network

OPSET = 19  # the first in which a mean over a partial window is defined as torch takes it


def _swap_last_axes(tensor: Tensor) -> Tensor:
    return tensor.transpose(-2, -1)


def _unflatten(tensor: Tensor, dim: int, sizes: tuple[int, ...]) -> Tensor:
    axis = dim % tensor.ndim
    return tensor.reshape(*tensor.shape[:axis], *sizes, *tensor.shape[axis + 1 :])


def _take_along_dim(tensor: Tensor, indices: Tensor, dim: int) -> Tensor:
    shape = list(tensor.shape)
    shape[dim] = indices.shape[dim]
    return tensor.gather(dim, indices.expand(shape))


def _exportable_methods() -> AbstractContextManager[object]:
    """Equivalents of the methods that the exporter lacks, or whose result's shape it fixes at the example's.

    They are patched in, since torch's own layers call them too.
    """
    return patch.multiple(
        Tensor, mT=property(_swap_last_axes), unflatten=_unflatten, take_along_dim=_take_along_dim
    )


class _Decoded(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor) -> tuple[Tensor, ...]:
        with _exportable_methods():
            decoded = self.network.head.decode(self.network(features))
        return tuple(each for each in decoded if each is not None)


def trace(network: Network, example: np.ndarray) -> bytes:
    """The graph from `features` to `activity`, `direction` and, if the network has it, `distance`.

    It records one run over the `example` features, so any choice that Python made on the way is fixed in it.
    """
    spec = network.spec
    outputs = ["activity", "direction", "distance"] if spec.distance else ["activity", "direction"]
    free_axes = {"features": {0: "chunks", 2: "feature_frames"}}
    free_axes |= {name: {0: "chunks", 1: "frames"} for name in outputs}
    graph = io.BytesIO()
    try:
        # It warns of whatever might depend on the example. Running the graph shows what really does.
        # With gradients on, attention is not fused into an operation that ONNX lacks.
        with warnings.catch_warnings(action="ignore"), torch.enable_grad(), full_precision():
            torch.onnx.export(
                _Decoded(network).eval(),
                (torch.from_numpy(example),),
                graph,  # type: ignore[arg-type]
                input_names=["features"],
                output_names=outputs,
                dynamic_axes=free_axes,
                opset_version=OPSET,
                dynamo=False,
            )
    except RuntimeError as error:
        cause = str(error).partition("\n")[0]
        raise SeldError(f"torch cannot export the network {spec.name}: {cause}") from error
    return graph.getvalue()
