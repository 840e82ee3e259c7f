"""A LiteRT model from a waveform to named scores."""

import hashlib
import io
import struct
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.schema_py_generated import Model, ModelT
from flatbuffers.builder import Builder
from flatbuffers.table import Table

from seldcli.errors import InputError
from seldcli.geometry import unit
from seldcli.io import yamnet
from seldcli.odds import sigmoid

USUAL_RATE = 16_000  # Hz, of a model that states none
_MAX_BYTES = 2 << 30  # of a flatbuffer
_SECONDS = (0.01, 10.0)  # the shortest and longest input
_MIDDLE_LAYERS = (65, 77, 89)  # tensors of YAMNet that still know how a sound is made
_SUREST = 1 - 1e-6  # so that scores of 0 and 1 have logits


class Heard(NamedTuple):
    """What the tagger makes of one window, or the means for several."""

    scores: np.ndarray  # (tags,), from 0 to 1
    logits: np.ndarray
    embedding: np.ndarray  # not negative; the scores, unless the model is YAMNet
    texture: np.ndarray = np.zeros(0)  # the means of YAMNet's middle layers, if they were asked for

    @property
    def timbre(self) -> np.ndarray:
        """A unit vector; like sounds have a high cosine. The root keeps a few strong units from deciding."""
        return unit(np.sqrt(self.embedding))


def mean_heard(windows: Iterable[Heard]) -> Heard:
    return Heard(*(np.mean(each, axis=0) for each in zip(*windows, strict=True)))


class Tagger:
    """Hears `length` mono samples at `rate` Hz, and scores each of `tags`."""

    def __init__(self, path: Path, rate: int | None = None, with_texture: bool = False) -> None:
        self.path = path
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(path, "is too large for a LiteRT model")
        content = path.read_bytes()
        self.is_yamnet = hashlib.sha256(content).hexdigest() == yamnet.SHA256
        if len(content) == yamnet.SIZE and not self.is_yamnet:
            raise InputError(path, f"is a damaged copy of YAMNet; fetch it again from {yamnet.URL}")
        self._middle_layers = _MIDDLE_LAYERS if with_texture else ()
        try:
            with yamnet.quiet_stderr():
                self._start(content, rate)
        except (ValueError, RuntimeError, struct.error, zipfile.BadZipFile, zlib.error):
            raise InputError(path, "is damaged, or is no LiteRT model; fetch it again") from None

    def hear(self, window: np.ndarray) -> Heard:
        """For `length` samples."""
        output = self._run(window)
        if self.is_yamnet:
            logits = self._weights @ output + self._bias
            texture = np.concatenate([np.zeros(0, np.float32), *map(self._mean, self._middle)])
            return Heard(sigmoid(logits), logits, output, texture)
        if not np.isfinite(output).all():
            raise InputError(self.path, "gives scores that are not numbers")
        if self._gives_logits:
            return Heard(sigmoid(output), output, sigmoid(output))
        scores = output.astype(float).clip(1 - _SUREST, _SUREST)
        return Heard(scores, np.log(scores / (1 - scores)), scores)

    def _start(self, content: bytes, rate: int | None) -> None:
        # YAMNet's scores come in steps of 1/256, which round most of them to 0. So we run its last layer.
        model = (
            _with_outputs(content, [yamnet.EMBEDDING, *self._middle_layers]) if self.is_yamnet else content
        )
        self._interpreter = Interpreter(model_content=model, num_threads=1)
        self.tags = _read_tags(self.path, content)
        self.rate = rate or _stated_rate(content) or USUAL_RATE
        self._prepare_input()
        if self.is_yamnet:
            self._output, *self._middle = self._interpreter.get_output_details()
            tensors = {each["index"]: each for each in self._interpreter.get_tensor_details()}
            self._weights = self._values(tensors[yamnet.WEIGHTS])
            self._bias = self._values(tensors[yamnet.BIAS])
        else:
            self._choose_output()

    def _prepare_input(self) -> None:
        inputs = self._interpreter.get_input_details()
        if len(inputs) != 1 or inputs[0]["dtype"] != np.float32 or not len(inputs[0]["shape"]):
            raise InputError(self.path, "is no tagger: its one input must be a waveform in float32")
        self._input, self._shape = inputs[0]["index"], inputs[0]["shape"].copy()
        if self._shape.prod() == 1 and -1 in inputs[0]["shape_signature"]:  # any length: give it a second
            self._shape[np.flatnonzero(inputs[0]["shape_signature"] == -1)[-1]] = self.rate
            self._interpreter.resize_tensor_input(self._input, self._shape)
        self.length = int(self._shape.max())
        if self._shape.prod() != self.length or not _SECONDS[0] <= self.length / self.rate <= _SECONDS[1]:
            problem = (
                f"its input, shaped {self._shape.tolist()}, is no mono waveform of up to {_SECONDS[1]:g} s"
            )
            raise InputError(self.path, f"is no tagger: {problem}")
        self._interpreter.allocate_tensors()

    def _choose_output(self) -> None:
        """The output with a score for each tag. Its values for some noise show whether they are logits."""
        noise = np.random.default_rng(0).normal(0, 0.02, self.length)
        self._invoke(noise)  # shapes may be known only now
        outputs = self._interpreter.get_output_details()
        fitting = [each for each in outputs if each["shape"][-1:].tolist() == [len(self.tags)]]
        if not fitting:
            raise InputError(self.path, f"has {len(self.tags)} tags, but no output with as many scores")
        self._output = fitting[0]
        scores = self._run(noise)
        self._gives_logits = scores.min() < 0 or scores.max() > 1

    def _invoke(self, window: np.ndarray) -> None:
        self._interpreter.set_tensor(self._input, window.astype(np.float32).reshape(self._shape))
        self._interpreter.invoke()

    def _run(self, window: np.ndarray) -> np.ndarray:
        self._invoke(window)
        return self._mean(self._output)

    def _mean(self, tensor: dict) -> np.ndarray:
        """Over all axes but the last, such as the model's own frames."""
        values = self._values(tensor)
        return values.reshape(-1, values.shape[-1]).mean(axis=0)

    def _values(self, tensor: dict) -> np.ndarray:
        """A tensor's real values, if it is quantised."""
        values = self._interpreter.get_tensor(tensor["index"]).astype(np.float32)
        scale, zero = tensor["quantization"]
        return (values - zero) * scale if scale else values


def _with_outputs(content: bytes, tensors: list[int]) -> bytes:
    model = ModelT.InitFromPackedBuf(content)
    model.subgraphs[0].outputs = tensors
    builder = Builder(len(content))
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _list_beside(path: Path) -> Path:
    return path.parent / f"{path.stem}.txt"


def files_of(path: Path) -> list[Path]:
    """A model, and the list of its tags if that stands beside it."""
    beside = _list_beside(path)
    return [path, beside] if beside.is_file() else [path]


def _read_tags(path: Path, content: bytes) -> tuple[str, ...]:
    """A tag a line, from the text file packed into the model, else from MODEL.txt beside it."""
    text = None
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            lists = [name for name in archive.namelist() if name.endswith(".txt")]
            text = archive.read(lists[0]) if lists else None
    beside = _list_beside(path)
    if text is None and not beside.is_file():
        raise InputError(path, f"holds no names for its scores; fetch it again, or list them in {beside}")
    lines = (text or beside.read_bytes()).decode("utf-8-sig", "replace").splitlines()
    return tuple(line.strip() for line in lines if line.strip())


def _stated_rate(content: bytes) -> int | None:
    """The sample rate in the model's TFLite metadata, whose reader would bring in all of TensorFlow."""
    model = Model.GetRootAs(content)
    entries = (model.Metadata(index) for index in range(model.MetadataLength()))
    entry = next((each for each in entries if each.Name() == b"TFLITE_METADATA"), None)
    if entry is None:
        return None
    data = model.Buffers(entry.Buffer()).DataAsNumpy().tobytes()
    table = Table(data, int.from_bytes(data[:4], "little"))
    # Offsets in the schema of subgraph_metadata[0].input_tensor_metadata[0].content.content_properties
    for field, is_list in ((10, True), (8, True), (10, False), (6, False)):
        if not (offset := table.Offset(field)):
            return None
        table = Table(data, table.Indirect(table.Vector(offset) if is_list else table.Pos + offset))
    offset = table.Offset(4)  # sample_rate
    return struct.unpack_from("<I", data, table.Pos + offset)[0] if offset else None
