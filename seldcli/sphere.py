"""Sound on the surface of a rigid sphere, such as the one that carries the DCASE tetrahedron.

Responses are relative to the pressure at the centre with the sphere away, and in the sign convention of
`numpy.fft`: a delay is a negative phase.
"""

import numpy as np
from numpy.polynomial.legendre import legvander

from seldcli.geometry import SOUND_SPEED


def modal_response(frequencies: np.ndarray, order: int, radius: float) -> np.ndarray:
    """The complex b_n, shaped (order + 1, frequencies).

    A unit plane wave gives the sum of (2n + 1) b_n P_n(cos angle) at a point that angle from its source.
    """
    kr = np.maximum(2 * np.pi * radius / SOUND_SPEED * np.asarray(frequencies, float), 1e-4)
    below = np.exp(-1j * kr) / kr  # spherical Hankel functions of the second kind, from order -1
    hankel = 1j * below
    modes = []
    with np.errstate(over="ignore", invalid="ignore"):  # a mode whose Hankel function overflows is zero
        for n in range(order + 1):
            slope = below - (n + 1) / kr * hankel
            modes.append(1j ** (n - 1) / (kr**2 * slope))
            below, hankel = hankel, (2 * n + 1) / kr * hankel - below
    return np.nan_to_num(np.array(modes), nan=0, posinf=0, neginf=0)


def surface_response(frequencies: np.ndarray, cosines: np.ndarray, radius: float) -> np.ndarray:
    """Pressure at points with these cosines to a plane wave's source, with frequency on a new last axis."""
    order = int(2 * np.pi * radius / SOUND_SPEED * np.max(frequencies)) + 12  # higher modes vanish
    weights = legvander(cosines, order) * (2 * np.arange(order + 1) + 1)
    return weights @ modal_response(frequencies, order, radius)
