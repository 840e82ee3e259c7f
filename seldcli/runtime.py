"""Exported networks, run by onnxruntime. Nothing here needs torch."""

import os
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from seldcli.errors import SeldError
from seldcli.jobs.workers import available_cores
from seldcli.model import ExportedNetwork
from seldcli.outputs import Outputs

# Unless told before its import, onnxruntime stores a device id and reports its use to Microsoft.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

_ONLY_FATAL = 4  # a level of its log; errors also come as exceptions


@lru_cache(maxsize=1)  # an ensemble's networks, which are loaded one after another, share their graph
def _session(graph: bytes, cores: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = cores  # with one it starts no thread, so the process may still fork
    options.enable_mem_pattern = False  # which slows the first run at each length, and speeds up no other
    # Idle threads would otherwise keep their cores busy while features are computed or a stream waits.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return _open(graph, options)


def simplified(graph: bytes) -> bytes:
    """With constants folded and repeats removed, which halves the time to load it. It stays standard ONNX."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    with TemporaryDirectory() as folder:
        options.optimized_model_filepath = str(Path(folder, "graph.onnx"))
        _open(graph, options)
        return Path(options.optimized_model_filepath).read_bytes()


def _open(graph: bytes, options: Any) -> Any:
    options.log_severity_level = _ONLY_FATAL
    try:
        return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's have no narrower base
        raise _failure("load", error) from None


def _failure(verb: str, error: Exception) -> SeldError:
    cause = str(error).partition("\n")[0]
    return SeldError(f"onnxruntime {onnxruntime.__version__} cannot {verb} the model: {cause}")


class OnnxNetwork:
    """One network of an exported model, on the processor. `cores` are all by default."""

    def __init__(self, exported: ExportedNetwork, has_distance: bool, cores: int | None = None) -> None:
        self.context = exported.context
        self._session = _session(exported.graph, min(cores or available_cores(), available_cores()))
        is_among_several = any(each.name == "network" for each in self._session.get_inputs())
        self._choice = {"network": np.array(exported.number, np.int64)} if is_among_several else {}
        self._outputs = ["activity", "direction", "distance"] if has_distance else ["activity", "direction"]

    def run(self, chunks: np.ndarray) -> Outputs:
        try:
            return Outputs(*self._session.run(self._outputs, {"features": chunks, **self._choice}))
        except Exception as error:
            raise _failure("run", error) from None
