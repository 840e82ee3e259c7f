"""A tiny LiteRT tagger that tells three bands of noise apart, and such noise."""

import io
import zipfile

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

BANDS = {"low": (300, 1500), "middle": (1900, 3500), "high": (4000, 6000)}  # Hz
# Each tag's band and bias. Broad tags and the room score highest, as they often do in YAMNet.
TAGS = {
    "Animal": ("low", 2),
    "Dog": ("low", 1),
    "Bark": ("low", 0),
    "Speech": ("middle", 0),
    "Baby cry, infant cry": ("middle", -20),
    "Inside, small room": ("high", 2),
}
_FRAME = 80  # samples


def band_noise(band, seconds, seed=0, rate=24_000):
    count = round(seconds * rate)
    hertz = np.fft.rfftfreq(count, 1 / rate)
    spectrum = np.fft.rfft(np.random.default_rng(seed).normal(size=count))
    noise = np.fft.irfft(spectrum * (hertz > BANDS[band][0]) * (hertz < BANDS[band][1]), count)
    return 0.05 * noise / noise.std()


class _Graph:
    def __init__(self):
        self.graph = schema.SubGraphT(tensors=[], operators=[])
        self.model = schema.ModelT(
            version=3, subgraphs=[self.graph], operatorCodes=[], buffers=[schema.BufferT()]
        )

    def tensor(self, shape, buffer=0, kind=schema.TensorType.FLOAT32):
        self.graph.tensors.append(schema.TensorT(shape=list(shape), buffer=buffer, type=kind))
        return len(self.graph.tensors) - 1

    def constant(self, values):
        values = np.asarray(values)
        is_whole = values.dtype.kind == "i"
        data = values.astype("<i4" if is_whole else "<f4").tobytes()
        self.model.buffers.append(schema.BufferT(data=np.frombuffer(data, np.uint8)))
        kind = schema.TensorType.INT32 if is_whole else schema.TensorType.FLOAT32
        return self.tensor(values.shape, len(self.model.buffers) - 1, kind)

    def apply(self, name, source, shape, *constants):
        code = getattr(schema.BuiltinOperator, name)
        self.model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
        inputs, result = [source, *map(self.constant, constants)], self.tensor(shape)
        step = schema.OperatorT(
            opcodeIndex=len(self.model.operatorCodes) - 1, inputs=inputs, outputs=[result]
        )
        self.graph.operators.append(step)
        return result


def write_tagger(path, tags=tuple(TAGS), rate=16_000, seconds=1.0, logits=False):
    """With `tags` packed into the file, unless they are None."""
    hertz = np.arange(1, _FRAME // 2) * rate / _FRAME
    waves = np.cos(2 * np.pi * np.outer(hertz, np.arange(_FRAME)) / rate) * np.hanning(_FRAME)
    bands = np.array([(hertz > low) & (hertz < high) for low, high in BANDS.values()], float)
    contrast = np.array([[3.0 * (band == own) - 1 for band in BANDS] for own, _ in TAGS.values()])
    biases = [bias - 3.0 for _, bias in TAGS.values()]
    frames = round(seconds * rate) // _FRAME

    net = _Graph()
    waveform = net.tensor([1, frames * _FRAME])
    x = net.apply("RESHAPE", waveform, [frames, _FRAME], [frames, _FRAME])
    x = net.apply("FULLY_CONNECTED", x, [frames, len(hertz)], waves, np.zeros(len(hertz)))
    x = net.apply("ABS", x, [frames, len(hertz)])
    x = net.apply("MEAN", x, [len(hertz)], [0])
    x = net.apply("FULLY_CONNECTED", x, [1, 3], bands / bands.sum(axis=1, keepdims=True), np.full(3, 1e-3))
    x = net.apply("LOG", x, [1, 3])
    x = net.apply("FULLY_CONNECTED", x, [1, len(TAGS)], contrast, biases)
    net.graph.inputs = [waveform]
    net.graph.outputs = [x if logits else net.apply("LOGISTIC", x, [1, len(TAGS)])]

    builder = flatbuffers.Builder()
    builder.Finish(net.model.Pack(builder), b"TFL3")
    content = io.BytesIO(builder.Output())
    if tags is not None:
        with zipfile.ZipFile(content, "a") as archive:
            archive.writestr("tags.txt", "\n".join(tags))
    path.write_bytes(content.getvalue())
    return path
