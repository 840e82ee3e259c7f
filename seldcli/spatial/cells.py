"""Where each cell of the spectrum comes from. A cell is one band of one frame."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from seldcli.geometry import XYZ
from seldcli.spatial.stft import Stft, real_product

FRAME_RATE = 100  # frames a second
_ROUNDING = 1e-11  # of a frame's strongest power; below it lie rounding errors, which are coherent too


@dataclass(frozen=True, eq=False)
class CellDirections:
    """Consecutive frames of a recording."""

    direction: np.ndarray  # (3, frames, bands): unit vectors on the chart of `spatial.grid`, or zero
    coherence: np.ndarray  # (frames, bands): near 0 for diffuse sound, and 1 for a lone plane wave
    energy: np.ndarray  # (frames, bands), in no particular unit


def cell_transform(rate: int) -> Stft:
    """Windows of 20 ms, short enough to keep an onset apart from its echoes."""
    hop = rate // FRAME_RATE
    return Stft(2 * hop, hop, padding="edge")


def with_previous(blocks: Iterable[np.ndarray], share: float) -> Iterator[np.ndarray]:
    """Blocks with frames on their second axis, each frame averaged with this share of the one before."""
    previous = None
    for block in blocks:
        summed = np.empty_like(block)
        summed[:, :1] = block[:, :1] if previous is None else previous
        summed[:, 1:] = block[:, :-1]
        summed *= share
        summed += block
        summed *= 1 / (1 + share)
        previous = block[:, -1:]
        yield summed


def intensity_cells(spectra: Iterable[np.ndarray], bins: slice) -> Iterator[CellDirections]:
    """From the intensity in blocks of ACN/SN3D spectra. A band is three of the `bins`, and shares one."""
    for bands in with_previous((_band_products(block, bins) for block in spectra), 1):
        intensity, energy = bands[:3], bands[3]
        flow = 2 * intensity / (energy + 1e-30)  # of length one for a plane wave
        coherence = np.sqrt(np.square(flow).sum(axis=0))
        yield CellDirections(flow / (coherence + 1e-20), coherence, energy)


def _band_products(spectra: np.ndarray, bins: slice) -> np.ndarray:
    """Shaped (4, frames, bands): the intensity's x, y and z, and the power of all channels."""
    floor = _ROUNDING * real_product(spectra[0], spectra[0]).max(axis=1, keepdims=True)
    kept = np.ascontiguousarray(spectra[..., bins])
    power = real_product(kept, kept)
    products = np.empty((4, *power.shape[1:]), np.float32)
    real_product(kept[:1], kept[XYZ], out=products[:3])
    products[3] = power.sum(axis=0) + floor
    return products[..., :-2:2] + products[..., 1:-1:2] + products[..., 2::2]
