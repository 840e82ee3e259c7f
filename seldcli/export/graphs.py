"""The graphs of a model's networks as one, with the inputs and outputs that docs/export.md describes."""

import math
from collections.abc import Sequence

import onnx
from onnx import GraphProto, ModelProto, TensorProto, ValueInfoProto, compose, helper

from seldcli import __version__
from seldcli.errors import SeldError
from seldcli.model import NetworkSpec

Shape = Sequence[int | str | None]  # a name or None stands for a size that varies

_AXES = {
    "features": ("chunks", "maps", "feature_frames", "bins"),
    "activity": ("chunks", "frames", "tracks", "classes"),
    "direction": ("chunks", "frames", "tracks", "classes", "xyz"),
    "distance": ("chunks", "frames", "tracks", "classes"),
}
_MEANINGS = {
    "features": "Not standardised. Their settings are in the metadata `seld`.",
    "activity": "From 0 to 1, for every 100 ms. A source sounds where it is above its class's threshold.",
    "direction": "x to the front, y to the left, z up; of any length.",
    "distance": "In metres. NaN from a network that has none.",
    "network": "Which network to run. Their numbers are in the metadata `seld`, under `exported`.",
}
_MOST_BYTES = 2_000_000_000  # a protocol buffer holds under 2 GiB, and the record needs some


def _floats(name: str, shape: Shape) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape, _MEANINGS[name])


def _shape(value: ValueInfoProto) -> Shape:
    return [axis.dim_value or axis.dim_param for axis in value.type.tensor_type.shape.dim]


def with_shapes(traced: bytes, spec: NetworkSpec, tracks: int) -> ModelProto:
    """One network's graph, with every axis of its input and outputs given a size or a name."""
    model = onnx.load_from_string(traced)
    sizes = {
        "maps": spec.features.maps,
        "bins": spec.features.bins,
        "tracks": tracks,
        "classes": spec.classes,
        "xyz": 3,
    }
    for value in (*model.graph.input, *model.graph.output):
        value.CopyFrom(_floats(value.name, [sizes.get(axis, axis) for axis in _AXES[value.name]]))
    return model


def joined(models: Sequence[ModelProto]) -> bytes:
    """One serialised model. Of several networks it runs only the one that the input `network` chooses."""
    if sum(each.ByteSize() for each in models) > _MOST_BYTES:
        raise SeldError("the model is larger than the 2 GB that an ONNX file holds", "use fewer members")
    first = models[0]
    whole = helper.make_model(
        first.graph if len(models) == 1 else _switch([each.graph for each in models]),
        ir_version=first.ir_version,
        opset_imports=[each for each in first.opset_import if each.domain == onnx.defs.ONNX_DOMAIN],
        producer_name="seld",
        producer_version=__version__,
    )
    return whole.SerializeToString()


def _common(name: str, graphs: Sequence[GraphProto]) -> ValueInfoProto:
    """An input or output of several graphs, with a size for each axis on which they agree."""
    shapes = [_shape(each) for graph in graphs for each in (*graph.input, *graph.output) if each.name == name]
    by_axis = zip(_AXES[name], *shapes, strict=True)
    return _floats(name, [sizes[0] if len(set(sizes)) == 1 else axis for axis, *sizes in by_axis])


def _switch(graphs: Sequence[GraphProto]) -> GraphProto:
    outputs = [each.name for each in max(graphs, key=lambda graph: len(graph.output)).output]
    branches = [_branch(graph, f"{number}/", outputs) for number, graph in enumerate(graphs)]
    choice = _choice(branches, 0, outputs)
    results = [
        helper.make_node("Identity", [chosen.name], [name])
        for chosen, name in zip(choice.output, outputs, strict=True)
    ]
    number = helper.make_tensor_value_info("network", TensorProto.INT64, [], _MEANINGS["network"])
    return helper.make_graph(
        [*choice.node, *results],
        "networks",
        [_common("features", graphs), number],
        [_common(name, graphs) for name in outputs],
        choice.initializer,
    )


def _unshaped(prefix: str, names: Sequence[str]) -> list[ValueInfoProto]:
    return [helper.make_tensor_value_info(prefix + name, TensorProto.FLOAT, None) for name in names]


def _branch(graph: GraphProto, prefix: str, outputs: Sequence[str]) -> GraphProto:
    """A network as a branch of `If`: with names of its own, and with every one of the `outputs`."""
    own = compose.add_prefix_graph(graph, prefix)
    nodes = [helper.make_node("Identity", ["features"], [f"{prefix}features"]), *own.node]
    constants = list(own.initializer)
    if len(own.output) < len(outputs):
        constants.append(helper.make_tensor(f"{prefix}nan", TensorProto.FLOAT, [], [math.nan]))
        nodes.append(helper.make_node("Mul", [f"{prefix}activity", f"{prefix}nan"], [f"{prefix}distance"]))
    return helper.make_graph(nodes, prefix, [], _unshaped(prefix, outputs), constants)


def _choice(branches: Sequence[GraphProto], first: int, outputs: Sequence[str]) -> GraphProto:
    """The one that `network` names among branches numbered from `first`.

    They are halved at each step, since protocol buffers do not nest as deeply as an ensemble may be large.
    """
    if len(branches) == 1:
        return branches[0]
    half = len(branches) // 2
    prefix = f"{first}-{first + len(branches) - 1}/"
    middle = helper.make_tensor(f"{prefix}middle", TensorProto.INT64, [], [first + half])
    nodes = [
        helper.make_node("Less", ["network", middle.name], [f"{prefix}is_lower"]),
        helper.make_node(
            "If",
            [f"{prefix}is_lower"],
            [prefix + name for name in outputs],
            then_branch=_choice(branches[:half], first, outputs),
            else_branch=_choice(branches[half:], first + half, outputs),
        ),
    ]
    return helper.make_graph(nodes, prefix, [], _unshaped(prefix, outputs), [middle])
