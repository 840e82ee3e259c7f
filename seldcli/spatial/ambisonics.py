"""First-order ambisonics from any microphones.

A linear encoder fails where the microphones alias, and gives a flat array no elevation. So each cell of the
spectrum is instead panned to the direction that it was found to come from, as far as it is coherent.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, starmap

import numpy as np

from seldcli.geometry import XYZ
from seldcli.microphones import Microphones
from seldcli.spatial.cells import CellDirections, cell_transform
from seldcli.spatial.grid import uncharted
from seldcli.spatial.steering import direction_finder

_HIGHEST_HZ = 12_000  # higher bins follow the last band
# The best of many directions matches diffuse sound a little by chance. This power of the coherence takes that
# back, so that a room sounds as diffuse as it does to an ambisonic microphone.
_COHERENCE_POWER = 1.5


def to_foa(audio: Iterable[np.ndarray], array: Microphones, rate: int) -> Iterator[np.ndarray]:
    """ACN/SN3D blocks from the microphones' blocks: as many samples, at the same rate."""
    stft = replace(cell_transform(rate), closing_frame=True)
    finder = direction_finder(array, rate, _HIGHEST_HZ)
    band_of_bin = np.searchsorted(finder.edges[1:-1], np.arange(stft.length // 2 + 1), "right")
    # Diffuse sound is shared evenly by X, Y and Z, in signs that vary so that no direction is favoured.
    signs = np.random.default_rng(0).choice([-1, 1], (3, 1, len(finder.edges) - 1))
    diffuse_gains = (signs / np.sqrt(3)).astype(np.float32)
    owed = 0  # samples that have come in and not gone out

    def counted() -> Iterator[np.ndarray]:
        nonlocal owed
        for block in audio:
            owed += len(block)
            yield block

    def encode(spectra: np.ndarray, cells: CellDirections) -> np.ndarray:
        direct = cells.coherence**_COHERENCE_POWER
        # A quarter of a turn away from W, the diffuse part adds power and no intensity.
        diffuse = 1j * np.sqrt(1 - np.square(direct)) * diffuse_gains
        gains = direct * uncharted(cells.direction.T, array.fold).T + diffuse
        foa = np.empty((4, *spectra.shape[1:]), np.complex64)
        foa[0] = _pressure(spectra)
        foa[XYZ] = foa[0] * gains.take(band_of_bin, axis=2)
        return foa

    last_hop = np.zeros((stft.hop, array.channels), np.float32)  # the inverse stops short of a partial one
    spectra = stft.forward(chain(counted(), [last_hop]))
    for block in stft.inverse(starmap(encode, finder.with_cells(spectra))):
        block = np.ascontiguousarray(block[:owed])
        owed -= len(block)
        if len(block):
            yield block


def _pressure(spectra: np.ndarray) -> np.ndarray:
    """W: the first microphone's phase at the geometric mean of all sizes, which levels unequal gains."""
    sizes = np.abs(spectra)
    sizes += 1e-20
    logarithms = np.log(sizes, out=sizes)
    return spectra[0] * np.exp(logarithms.mean(axis=0) - logarithms[0])
