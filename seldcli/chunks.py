"""Running a trained network over features of any length, whichever library computes it."""

from typing import Protocol

import numpy as np

from seldcli.features.windows import Window
from seldcli.geometry import unit
from seldcli.model import Context
from seldcli.outputs import Outputs


class Runnable(Protocol):
    """A trained network, in torch or in onnxruntime."""

    context: Context

    def run(self, chunks: np.ndarray) -> Outputs:
        """From features shaped (chunks, maps, feature frames, bins) to outputs with chunks as first axis.

        The vectors may have any length.
        """


def _chunk_starts(window: Window, length: int, margin: int) -> tuple[np.ndarray, np.ndarray]:
    """Where chunks of `length` label frames start in a window, and which one answers for each own frame."""
    answered = window.count if length == window.frames else length - 2 * margin
    firsts = np.arange(window.lead, window.lead + window.count, answered)
    starts = (firsts - margin).clip(0, window.frames - length)
    return starts, np.arange(window.count) // answered


def run_in_chunks(network: Runnable, window: Window) -> Outputs:
    """The outputs for a window's own frames, in overlapping chunks if it is longer than the network takes."""
    margin, longest = network.context.margin, network.context.longest
    window = window.trimmed(margin)
    length = min(longest or window.frames, window.frames)
    starts, chunk_of = _chunk_starts(window, length, margin)
    chunks = np.stack([window.cut(start, start + length) for start in starts])

    place_in_chunk = window.lead + np.arange(window.count) - starts[chunk_of]
    own = network.run(chunks)[chunk_of, place_in_chunk]
    own.activity[window.silent()] = 0
    return Outputs(own.activity, unit(own.vectors), own.distance).folded(window.spec.arrays[0].fold)
