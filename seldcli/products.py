"""Microphone arrays that are known by name. docs/audio.md gives the source of each one's positions.

Boards lie flat and face up. Positions are in the order of the channels.
"""

import re
from dataclasses import replace
from difflib import get_close_matches

import numpy as np
from numpy.typing import ArrayLike

from seldcli.geometry import to_vectors
from seldcli.microphones import MIC, MIC_RADIUS, Microphones

# Azimuth, and angle from the top, of the em32's capsules in degrees.
_EIGENMIKE = np.array(
    [
        *((0, 69), (32, 90), (0, 111), (328, 90), (0, 32), (45, 55), (69, 90), (45, 125)),
        *((0, 148), (315, 125), (291, 90), (315, 55), (91, 21), (90, 58), (90, 121), (89, 159)),
        *((180, 69), (212, 90), (180, 111), (148, 90), (180, 32), (225, 55), (249, 90), (225, 125)),
        *((180, 148), (135, 125), (111, 90), (135, 55), (269, 21), (270, 58), (270, 122), (271, 159)),
    ]
)
_UMA_16 = (
    *((-21, -63), (-63, -63), (-21, -21), (-63, -21), (-21, 21), (-63, 21), (-21, 63), (-63, 63)),
    *((63, 63), (21, 63), (63, 21), (21, 21), (63, -21), (21, -21), (63, -63), (21, -63)),
)
_CENTRE = (0, 0)


def _ring(radius: float, *azimuths: float) -> np.ndarray:
    """The x and y of points on a circle."""
    return radius * to_vectors(azimuths, 0)[:, :2]


def _board(name: str, millimetres: ArrayLike, raw_count: int | None = None, first: int = 1) -> Microphones:
    """A flat array from x and y. Of the `raw_count` channels it records, microphones start at `first`."""
    metres = np.pad(np.asarray(millimetres) / 1000, [(0, 0), (0, 1)])
    raw_channels = tuple(range(first - 1, first - 1 + len(metres))) if raw_count else None
    return Microphones.at(metres, name=name, raw_count=raw_count, raw_channels=raw_channels)


_ALL = (
    _board("respeaker-usb", 22.85 * np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)]), raw_count=6, first=2),
    _board("respeaker-2", [(0, 29), (0, -29)]),
    _board("respeaker-4", _ring(40.5, 180, 90, 0, -90)),
    _board("respeaker-4-linear", [(0, y) for y in np.linspace(74.8, -74.8, 4)], raw_count=8),
    _board("respeaker-6", _ring(46.3, 120, 180, -120, -60, 0, 60), raw_count=8),
    _board("respeaker-7", np.vstack([_CENTRE, _ring(32, 120, 180, -120, -60, 0, 60)]), raw_count=8),
    _board("uma-8", np.vstack([_CENTRE, _ring(43, 90, 30, -30, -90, -150, 150)]), raw_count=8),
    _board("uma-16", _UMA_16),
    Microphones.at(
        MIC_RADIUS * to_vectors(_EIGENMIKE[:, 0], 90 - _EIGENMIKE[:, 1]), on_sphere=True, name="eigenmike"
    ),
    replace(MIC, raw_count=32, raw_channels=(5, 9, 25, 21)),  # it is four of an Eigenmike's capsules
)
PRODUCTS = {("dcase" if array == MIC else array.name): array for array in _ALL}
_ALIASES = {
    "respeaker": "respeaker-usb",
    "respeaker-v2": "respeaker-usb",
    "em32": "eigenmike",
    "mic": "dcase",
    "tetrahedron": "dcase",
}


def _plain(name: str) -> str:
    """A name without case, spaces and hyphens."""
    return re.sub(r"[-_ ]", "", name.lower())


_NAMES = {_plain(name): name for name in PRODUCTS} | {_plain(alias): name for alias, name in _ALIASES.items()}


def find_product(name: str) -> Microphones | None:
    """The array of this name or alias, whatever its case and hyphens."""
    known = _NAMES.get(_plain(name))
    return PRODUCTS[known] if known else None


def nearest_product(name: str) -> str | None:
    """The known name that a misspelt one is most like, if it is like any."""
    matches = get_close_matches(_plain(name), _NAMES, n=1)
    return _NAMES[matches[0]] if matches else None
