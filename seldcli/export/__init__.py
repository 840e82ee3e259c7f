"""A trained model as one ONNX file, which runs without torch."""

from dataclasses import replace

from onnx import ModelProto

from seldcli.export.graphs import joined, with_shapes
from seldcli.export.verification import noise, verify
from seldcli.model import ExportedNetwork, Model
from seldcli.nn.inference import TorchNetwork, load_network
from seldcli.nn.network import Network
from seldcli.nn.tracing import trace
from seldcli.runtime import simplified

_EXAMPLE_CHUNKS, _EXAMPLE_FRAMES = 2, 30  # of the run that is traced; `verify` tries other sizes


def exported(model: Model, cores: int | None = None) -> Model:
    """The model with one ONNX graph in place of its networks' weights, once that gives what torch gives.

    `write_model` saves it. How it was trained is left out, as that names recordings.
    """
    model.require_directions()
    model.require_weights()
    result = _without_weights(model)
    stages = [(part, stage) for part in model.parts() for stage in part.networks]
    places = [(part, stage) for part in result.parts() for stage in part.networks]
    networks = [load_network(part, stage, "cpu") for part, stage in stages]
    graph = joined([_graph_of(network) for network in networks])

    for number, (network, (part, stage)) in enumerate(zip(networks, places, strict=True)):
        original = TorchNetwork(network)
        part.exported[stage] = ExportedNetwork(graph, number, original.context)
        verify(part.exported[stage], original, network.spec, cores)
    return result


def _graph_of(network: Network) -> ModelProto:
    frames = min(_EXAMPLE_FRAMES, network.longest or _EXAMPLE_FRAMES)
    example = noise(network.spec.features, _EXAMPLE_CHUNKS, frames)
    tracks = TorchNetwork(network).run(example).activity.shape[2]
    return with_shapes(simplified(trace(network, example)), network.spec, tracks)


def _without_weights(model: Model) -> Model:
    """A copy that keeps all but its networks' tensors and its history."""
    tensors = {name: each for name, each in model.tensors.items() if name.split(".")[0] not in model.networks}
    members = list(map(_without_weights, model.members))
    return replace(model, tensors=tensors, members=members, training=[], provenance={}, exported={})
