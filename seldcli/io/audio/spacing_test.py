"""Whether four channels come from spaced, omnidirectional microphones, and if so from DCASE's tetrahedron.

Ambisonic channels hear a sound at one instant, with gains that depend on its direction. Spaced microphones
hear it with fixed gains, at instants that depend on its direction.
"""

from dataclasses import replace

import numpy as np

from seldcli.io.audio.windows import BAND_BINS, band_products
from seldcli.microphones import MIC
from seldcli.spatial.arrivals import arrival_errors, heard_arrivals, predicted_arrivals

_OPEN_TETRAHEDRON = replace(MIC, on_sphere=False)  # as room simulators make DCASE's format
_PAIRS = np.triu_indices(4, 1)
_TREBLE_BANDS = slice(5, None)  # from 1.6 kHz
_LONGEST_DELAY = 1e-3  # seconds

# Beside each limit: what measured FOA gave, against measured arrays of 5 to 10 cm.
_STEADY_GAINS = 1.0  # dB by which the channels' balance varies in the bass: over 1.1, against under 0.8
_EQUAL_GAINS = 3.0  # dB between the channels in the bass; SN3D needs 4.8
_BASS_COHERENCE = 0.8  # of the pair that agrees least: under 0.5, against 0.9
_OUT_OF_PHASE = 0.2  # share of the treble's cross-power; 0 for a plane wave at one point, 0.5 if spaced
_LEAST_DELAY = 15e-6  # seconds, as a root mean square
_TETRAHEDRON_ERROR = 0.15  # of its delays: under 0.05 for the tetrahedron, over 0.2 for a ReSpeaker
_SIMULATION_ERROR = 0.04
_LEAST_SHADOW = 0.5  # dB lost above 3 kHz for each 100 µs of delay: SHADOWS
_SHADOW_HERTZ = 3000


class Spacing:
    """From spectra shaped (windows, 4, bins), and their bins' frequencies."""

    def __init__(self, spectra: np.ndarray, hertz: np.ndarray) -> None:
        self._spectra, self._hertz = spectra, hertz
        self.products = band_products(spectra)
        powers = self.products.diagonal(axis1=-2, axis2=-1).real + 1e-30
        first, second = _PAIRS
        self._coherence = self.products[..., first, second] / np.sqrt(powers[..., first] * powers[..., second])
        self.bass_coherence = float(np.median(self._coherence[:, 0].real.min(axis=1)))

    def is_spaced(self) -> bool:
        balance = _balance(self._spectra[..., :BAND_BINS])
        gains = np.median(balance, axis=0)
        treble = self._coherence[:, _TREBLE_BANDS]
        out_of_phase = (treble.imag**2).sum(axis=-1) / ((np.abs(treble) ** 2).sum(axis=-1) + 1e-30)
        if np.median((balance - gains).std(axis=1)) > _STEADY_GAINS:
            return False
        is_equal, is_coherent = np.ptp(gains) < _EQUAL_GAINS, self.bass_coherence > _BASS_COHERENCE
        if is_equal and is_coherent:
            return True
        # One steady source can give ambisonics either of those signs, but no delays besides.
        return (is_equal or is_coherent) and np.median(out_of_phase) > _OUT_OF_PHASE and self._has_delays()

    def is_tetrahedron(self) -> bool | None:
        """For spaced microphones. None if too few sounds were clear enough to tell."""
        seconds, windows = self._clear_arrivals()
        if not len(windows):
            return None

        def error(predicted: np.ndarray) -> float:
            return float(np.median(arrival_errors(seconds, predicted)) / predicted.std())

        if error(predicted_arrivals(_OPEN_TETRAHEDRON, self._hertz)) < _SIMULATION_ERROR:
            return True
        if error(predicted_arrivals(MIC, self._hertz)) > _TETRAHEDRON_ERROR:
            return False
        return self._hertz[-1] < 1.5 * _SHADOW_HERTZ or self._shadow(seconds, windows) > _LEAST_SHADOW

    def _shadow(self, seconds: np.ndarray, windows: np.ndarray) -> float:
        """How much treble the later microphones lose, as they do behind a sphere: dB for each 100 µs."""
        gains = np.median(_balance(self._spectra[..., :BAND_BINS]), axis=0)
        treble = _balance(self._spectra[windows][..., self._hertz > _SHADOW_HERTZ]) - gains
        return float(-1e-4 * (treble * seconds).sum() / (seconds**2).sum())

    def _has_delays(self) -> bool:
        seconds, windows = self._clear_arrivals()
        return len(windows) > 0 and bool(np.median(seconds.std(axis=1)) > _LEAST_DELAY)

    def _clear_arrivals(self) -> tuple[np.ndarray, np.ndarray]:
        arrivals = heard_arrivals(self._spectra, self._hertz, _LONGEST_DELAY)
        windows = arrivals.clearest()
        return arrivals.seconds[windows], windows


def _balance(spectra: np.ndarray) -> np.ndarray:
    """Each channel's dB above the mean of all, shaped (windows, channels)."""
    decibels = 10 * np.log10((np.abs(spectra) ** 2).sum(axis=-1, dtype=float) + 1e-30)
    return decibels - decibels.mean(axis=1, keepdims=True)
