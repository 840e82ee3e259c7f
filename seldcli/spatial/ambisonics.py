"""First-order ambisonics from any microphones."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, tee

import numpy as np

from seldcli.geometry import XYZ
from seldcli.microphones import Microphones
from seldcli.spatial.cells import cell_transform
from seldcli.spatial.grid import uncharted
from seldcli.spatial.steering import direction_finder

P = dict(w="rms", rest="j", pw=1.0, gain=1.0, top=12000, lo=0.0, mx=1.0)


def to_foa(audio: Iterable[np.ndarray], array: Microphones, rate: int) -> Iterator[np.ndarray]:
    """ACN/SN3D blocks from the microphones' blocks: as many samples, at the same rate."""
    stft = replace(cell_transform(rate), closing_frame=True)
    finder = direction_finder(array, rate, P["top"])
    bins = stft.length // 2 + 1
    band = np.searchsorted(finder.edges[1:-1], np.arange(bins), "right")
    owed = 0
    rng = np.random.default_rng(0)
    signs = rng.choice([-1, 1], (3, len(finder.edges))).astype("f4")[:, None, band] / np.float32(3**0.5)

    def counted() -> Iterator[np.ndarray]:
        nonlocal owed
        for block in audio:
            owed += len(block)
            yield block

    def encode(spectra, cells):
        d = uncharted(cells.direction.T, array.fold).T
        a = (P["gain"] * (cells.coherence - P["lo"])).clip(0, P["mx"]) ** P["pw"]
        w = spectra[0]
        if P["w"] != "first":
            mag = np.abs(spectra) + 1e-30
            m = np.sqrt((mag**2).mean(0)) if P["w"] == "rms" else np.exp(np.log(mag).mean(0))
            w = w * (m / mag[0])
        rest = np.sqrt(1 - a * a)[:, band]
        foa = np.empty((4, *w.shape), np.complex64)
        foa[0] = w
        g = 1j * signs if P["rest"] == "j" else np.exp(2j * np.pi * rng.random((3, *w.shape))) * 0.85
        foa[XYZ] = w * ((a * d)[..., band] + rest * g)
        return foa

    padded = chain(counted(), [np.zeros((stft.hop, array.channels), np.float32)])
    one, two = tee(stft.forward(padded))
    for block in stft.inverse(map(encode, one, finder.cells(two))):
        block = np.ascontiguousarray(block[:owed])
        owed -= len(block)
        if len(block):
            yield block
