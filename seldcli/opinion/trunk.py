"""YAMNet's first layers, which tell a user's classes apart better than its last ones, and sooner."""

import flatbuffers
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from seldcli.geometry import unit
from seldcli.io.yamnet import quiet_stderr

_OPERATORS = slice(13, 35)  # from just after its front end, to the last of the layers
_SPECTRUM = 27  # tensors, as are the next
_LAYERS = (65, 77, 89)


def cut_trunk(yamnet: bytes) -> np.ndarray:
    """The bytes of a LiteRT model that has only those layers."""
    from ai_edge_litert.schema_py_generated import ModelT

    model = ModelT.InitFromPackedBuf(yamnet, 0)
    graph = model.subgraphs[0]
    graph.operators, graph.inputs, graph.outputs = graph.operators[_OPERATORS], [_SPECTRUM], list(_LAYERS)
    used = {graph.tensors[index].buffer for operator in graph.operators for index in operator.inputs}
    for number, buffer in enumerate(model.buffers):
        if number not in used:
            buffer.data = None
    model.metadata = model.signatureDefs = None
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return np.frombuffer(bytes(builder.Output()), np.uint8)


class Trunk:
    def __init__(self, content: np.ndarray) -> None:
        with quiet_stderr():
            self._interpreter = Interpreter(model_content=content.tobytes(), num_threads=1)
            self._interpreter.allocate_tensors()

    def timbre(self, spectrum: np.ndarray, presence: np.ndarray) -> np.ndarray:
        """Each layer's channels, averaged over frequency and over the time in which the source is present."""
        self._interpreter.set_tensor(_SPECTRUM, spectrum[None].astype(np.float32))
        self._interpreter.invoke()
        smoothed = np.convolve(presence, [0.5, 1, 0.5], "same") + 1e-3
        parts = []
        for layer in _LAYERS:
            # Shaped (steps, bands, channels). They are rectified and quantised, so -128 is zero.
            values = self._interpreter.get_tensor(layer)[0].astype(np.float32) + 128
            times = (np.arange(len(values)) + 0.5) / len(values) * len(presence) - 0.5
            weights = np.interp(times, np.arange(len(presence)), smoothed).astype(np.float32)
            summed = np.tensordot(weights, values, 1).sum(axis=0)
            parts.append(unit(np.sqrt(summed)))  # the root keeps a few strong channels from deciding
        return np.concatenate(parts).astype(np.float32)
