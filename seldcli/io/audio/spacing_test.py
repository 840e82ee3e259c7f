"""Whether four channels come from spaced, omnidirectional microphones, and if so from DCASE's tetrahedron.

Ambisonic channels hear a sound at one instant, with gains that depend on its direction. Spaced microphones
hear it with fixed gains, at instants that depend on its direction.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from seldcli.geometry import unit
from seldcli.io.audio.windows import BAND_BINS, band_products
from seldcli.microphones import MIC, Microphones
from seldcli.spatial.arrivals import Arrivals, arrival_error, heard_arrivals, predicted_arrivals

_OPEN_TETRAHEDRON = replace(MIC, on_sphere=False)  # as room simulators make DCASE's format
_PAIRS = np.triu_indices(4, 1)
_TREBLE_BANDS = slice(5, None)  # from 1.6 kHz
_LONGEST_DELAY = 1e-3  # seconds

# Beside each limit: what measured FOA gave, against measured arrays of 5 to 10 cm.
_STEADY_GAINS = 1.0  # dB by which the channels' balance varies in the bass: over 1.1, against under 0.8
_EQUAL_GAINS = 3.0  # dB between the channels in the bass; SN3D needs 4.8
_BASS_COHERENCE = 0.8  # of the pair that agrees least: under 0.5, against 0.9
_OUT_OF_PHASE = 0.2  # share of the treble's cross-power; 0 for a plane wave at one point, 0.5 if spaced
_ONLY_DELAYS = 0.9  # clarity; FOA stays under 0.8, since changes of sign are no delays
_LEAST_DELAY = 15e-6  # seconds, as a root mean square
_TETRAHEDRON_ERROR = 0.15  # of its delays: under 0.05 for the tetrahedron, over 0.2 for a ReSpeaker
_SIMULATION_ERROR = 0.025
_LEAST_SHADOW = 0.2  # of the sphere's: 0.7 for an Eigenmike's capsules, under 0.2 for open microphones
_CLEAR_SHADOW = 1.3  # dB
_DIRECT = 0.6  # clarity, under which reflections fill the shadow
_SHADOW_HERTZ = 3000


class Spacing:
    """From spectra shaped (windows, 4, bins), and their bins' frequencies."""

    def __init__(self, spectra: np.ndarray, hertz: np.ndarray) -> None:
        self._spectra, self._hertz = spectra, hertz
        self.products = band_products(spectra)
        powers = self.products.diagonal(axis1=-2, axis2=-1).real + 1e-30
        first, second = _PAIRS
        pair_powers = np.sqrt(powers[..., first] * powers[..., second])
        self._coherence = self.products[..., first, second] / pair_powers
        self.bass_coherence = float(np.median(self._coherence[:, 0].real.min(axis=1)))
        self._bass_balance = _balance(spectra[..., :BAND_BINS])
        self._gains = np.median(self._bass_balance, axis=0)

    def is_b_format(self) -> bool:
        """Whether the bass is loudest in the first channel and differs in the rest, as on no sphere."""
        return self.bass_coherence < 0 and bool(self._gains[0] - self._gains[1:].mean() > _EQUAL_GAINS)

    def is_spaced(self) -> bool:
        if np.median((self._bass_balance - self._gains).std(axis=1)) > _STEADY_GAINS:
            return False
        is_equal, is_coherent = np.ptp(self._gains) < _EQUAL_GAINS, self.bass_coherence > _BASS_COHERENCE
        if is_equal and is_coherent:
            return True
        treble = self._coherence[:, _TREBLE_BANDS]
        out_of_phase = (treble.imag**2).sum(axis=-1) / ((np.abs(treble) ** 2).sum(axis=-1) + 1e-30)
        # One steady source can give ambisonics either of those signs, but no delays besides.
        if np.median(out_of_phase) < _OUT_OF_PHASE or not self.has_delays():
            return False
        return bool(is_equal or is_coherent or self._clarity() > _ONLY_DELAYS)

    def has_delays(self) -> bool:
        """Whether clear sounds reach the channels at different times."""
        seconds, windows = self._clear_arrivals
        return len(windows) > 0 and bool(np.median(seconds.std(axis=1)) > _LEAST_DELAY)

    def is_tetrahedron(self) -> bool:
        """For channels that have delays."""
        if self._error(_OPEN_TETRAHEDRON) < _SIMULATION_ERROR:
            return True
        has_treble = self._hertz[-1] > 1.5 * _SHADOW_HERTZ
        return self._error(MIC) < _TETRAHEDRON_ERROR and not (has_treble and self._lacks_shadow())

    def _clarity(self) -> float:
        _, windows = self._clear_arrivals
        return float(np.median(self._arrivals.clarity[windows]))

    def _error(self, array: Microphones) -> float:
        seconds, _ = self._clear_arrivals
        return arrival_error(seconds, predicted_arrivals(array, self._hertz))

    def _lacks_shadow(self) -> bool:
        """Whether the treble's balance is that of open microphones, where a sphere's would differ."""
        seconds, windows = self._clear_arrivals
        if self._clarity() < _DIRECT:
            return False
        treble = self._hertz > _SHADOW_HERTZ
        heard = _balance(self._spectra[windows][..., treble]) - self._gains
        expected = _balance(MIC.steering(self._hertz[treble], unit(-seconds @ MIC.points)))
        share = (heard * expected).sum() / (expected**2).sum()
        # From behind a capsule, only that one differs, and it lies in a bright spot that is easily missed.
        first_three = _centred(np.take_along_axis(expected, seconds.argsort(axis=1)[:, :3], axis=1))
        return bool(first_three.std() > _CLEAR_SHADOW and share < _LEAST_SHADOW)

    @cached_property
    def _clear_arrivals(self) -> tuple[np.ndarray, np.ndarray]:
        """Seconds shaped (windows, 4), and the indices of those windows."""
        windows = self._arrivals.clearest()
        return self._arrivals.seconds[windows], windows

    @cached_property
    def _arrivals(self) -> Arrivals:
        return heard_arrivals(self._spectra, self._hertz, _LONGEST_DELAY)


def _balance(spectra: np.ndarray) -> np.ndarray:
    """Each channel's dB above the mean of all, shaped (windows, channels)."""
    return _centred(10 * np.log10((np.abs(spectra) ** 2).sum(axis=-1, dtype=float) + 1e-30))


def _centred(decibels: np.ndarray) -> np.ndarray:
    return decibels - decibels.mean(axis=1, keepdims=True)
