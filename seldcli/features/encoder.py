"""From the DCASE tetrahedron's spectra to those of first-order ambisonics."""

from functools import cache

import numpy as np

from seldcli.geometry import XYZ, unit
from seldcli.microphones import CAPSULES, MIC_RADIUS
from seldcli.presets import FeatureSpec
from seldcli.sphere import modal_response, surface_response

_MAX_GAIN = 7.5  # differences between capsules vanish at low frequencies, where more gain only lifts noise
_DIFFUSE_WAVES = 500  # from seeded random directions; stored models were trained with just these


@cache
def _encoder(spec: FeatureSpec) -> tuple[np.ndarray, np.ndarray]:
    """The (4, 4) sums of capsules, and for each a (1, bins) filter that gives a diffuse field its SN3D power.

    Above about 3 kHz four capsules alias: levels stay right on average, but directions do not.
    """
    sums = np.ones((4, 4))
    sums[XYZ] = np.sign(CAPSULES.T)

    hertz = np.fft.rfftfreq(spec.fft, 1 / spec.rate)
    directions = unit(np.random.default_rng(0).normal(size=(_DIFFUSE_WAVES, 3)))
    at_capsules = surface_response(hertz, directions @ CAPSULES.T, MIC_RADIUS)  # (waves, capsules, bins)
    diffuse_power = (np.abs(sums @ at_capsules) ** 2).mean(axis=0)  # (sums, bins)

    # In a diffuse field each of X, Y and Z has a third of W's power.
    power_by_order = np.stack([diffuse_power[0], 3 * diffuse_power[1:].mean(axis=0)])
    gain = np.minimum(power_by_order**-0.5, _MAX_GAIN)
    phase = np.angle(modal_response(hertz, 1, MIC_RADIUS))
    filters = gain * np.exp(-1j * phase)
    order_of_channel = [0, 1, 1, 1]
    return sums.astype(np.float32), filters[order_of_channel, None].astype(np.complex64)


def encode_foa(spectra: np.ndarray, spec: FeatureSpec) -> np.ndarray:
    """From the four capsules' spectra to those of W, Y, Z and X, both shaped (4, frames, bins)."""
    sums, filters = _encoder(spec)
    summed = sums @ spectra.view(np.float32).reshape(4, -1)  # real and imaginary parts alike
    return summed.view(np.complex64).reshape(spectra.shape) * filters
