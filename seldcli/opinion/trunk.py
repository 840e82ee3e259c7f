"""YAMNet without its front end and its tags. Inner layers tell a user's classes apart better than tags do."""

from functools import cache

import flatbuffers
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from seldcli.io.yamnet import quiet_stderr
from seldcli.opinion.sources import SECOND

_OPERATORS = slice(13, 43)  # from just after its front end, to the last of the layers
_SPECTRUM = 27  # tensors, as are the next
_LAYERS = (65, 77, 89, 113)
_LEAST_WEIGHT = 1e-3  # of a frame in which the source is absent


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


@cache
def _to_cells(steps: int, bands: int) -> np.ndarray:
    """From a value for each label frame of a second to one for each cell of a layer."""
    times = (np.arange(steps) + 0.5) / steps * SECOND - 0.5
    to_steps = np.stack([np.interp(times, np.arange(SECOND), frame) for frame in np.eye(SECOND)])
    return to_steps.repeat(bands, axis=1).astype(np.float32)


class Trunk:
    """`grain` is added to every spectrum; see `beam.grain`."""

    def __init__(self, content: np.ndarray, grain: np.ndarray) -> None:
        with quiet_stderr():
            self._interpreter = Interpreter(model_content=content.tobytes(), num_threads=1)
            self._interpreter.allocate_tensors()
        self._layers = [each["index"] for each in self._interpreter.get_output_details()]
        self._grain = grain

    def timbre(self, spectrum: np.ndarray, presence: np.ndarray) -> np.ndarray:
        """Each layer's channels, averaged over frequency and over the time in which the source is present."""
        self._interpreter.set_tensor(_SPECTRUM, np.add(spectrum, self._grain, dtype=np.float32)[None])
        self._interpreter.invoke()
        smoothed = (np.convolve(presence, [0.5, 1, 0.5], "same") + _LEAST_WEIGHT).astype(np.float32)
        parts = []
        for layer in self._layers:
            # They are rectified and quantised, so -128 is zero.
            values = self._interpreter.get_tensor(layer)[0].astype(np.float32) + 128
            steps, bands, channels = values.shape
            summed = smoothed @ _to_cells(steps, bands) @ values.reshape(-1, channels)
            # Of length one. The root keeps a few strong channels from deciding.
            parts.append(np.sqrt(summed / (summed.sum() + 1e-20)))
        return np.concatenate(parts)
