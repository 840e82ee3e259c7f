"""From the DCASE tetrahedron's spectra to those of first-order ambisonics."""

from functools import cache

import numpy as np

from seldcli.geometry import XYZ
from seldcli.microphones import CAPSULES, MIC_RADIUS
from seldcli.presets import FeatureSpec
from seldcli.sphere import modal_response, surface_response

_MAX_GAIN = 30.0  # differences between capsules vanish at low frequencies, where more gain only lifts noise


@cache
def _encoder(spec: FeatureSpec) -> tuple[np.ndarray, np.ndarray]:
    """Sums of the capsules, and for each a filter that gives a diffuse field its SN3D power.

    Above about 3 kHz four capsules alias: levels stay right on average, but directions do not.
    """
    sums = np.ones((4, 4))
    sums[XYZ] = np.sign(CAPSULES.T)
    hertz = np.fft.rfftfreq(spec.fft, 1 / spec.rate)
    around = np.random.default_rng(0).normal(size=(500, 3))
    around /= np.linalg.norm(around, axis=1, keepdims=True)
    diffuse = (np.abs(sums @ surface_response(hertz, around @ CAPSULES.T, MIC_RADIUS)) ** 2).mean(axis=0)
    gain = np.stack([diffuse[0], 3 * diffuse[1:].mean(axis=0)]) ** -0.5
    filters = np.minimum(gain, _MAX_GAIN / 4) * np.exp(-1j * np.angle(modal_response(hertz, 1, MIC_RADIUS)))
    return sums.astype(np.float32), filters[[0, 1, 1, 1], None].astype(np.complex64)


def encode_foa(spectra: np.ndarray, spec: FeatureSpec) -> np.ndarray:
    sums, filters = _encoder(spec)
    summed = sums @ spectra.view(np.float32).reshape(4, -1)
    return summed.view(np.complex64).reshape(spectra.shape) * filters
