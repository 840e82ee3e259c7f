"""First-order ambisonics from any microphones."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from seldcli.geometry import XYZ, sphere_points
from seldcli.microphones import Microphones
from seldcli.spatial.stft import Stft


def to_foa(audio: Iterable[np.ndarray], array: Microphones, rate: int) -> Iterator[np.ndarray]:
    """ACN/SN3D blocks from the microphones' blocks: as many samples, at the same rate."""
    hop = rate // 100
    stft = Stft(2 * hop, hop, closing_frame=True)
    grid = sphere_points(300)
    grid = array.fold.apply(grid) if array.fold else grid
    steering = array.steering(stft.hertz(rate), grid).transpose(2, 1, 0).conj().astype(np.complex64)
    owed = 0

    def counted() -> Iterator[np.ndarray]:
        nonlocal owed
        for block in audio:
            owed += len(block)
            yield block

    def encode(spectra: np.ndarray) -> np.ndarray:
        phases = spectra / (np.abs(spectra) + 1e-30)
        response = np.abs(phases.transpose(2, 1, 0) @ steering) ** 2
        best = np.add.reduceat(response, np.arange(0, len(response), 8)).argmax(axis=2)
        directions = grid[best.repeat(8, axis=0)[: len(response)]]
        foa = np.repeat(spectra[:1], 4, axis=0)
        foa[XYZ] *= directions.T
        return foa

    padded = chain(counted(), [np.zeros((hop, array.channels), np.float32)])
    for block in stft.inverse(map(encode, stft.forward(padded))):
        block = np.ascontiguousarray(block[:owed])
        owed -= len(block)
        if len(block):
            yield block
