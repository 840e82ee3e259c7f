"""Whether sounds reach the microphones when their given positions say, and if not, what would fit."""

from itertools import combinations

import numpy as np

from seldcli.geometry import SOUND_SPEED
from seldcli.io.audio.windows import LoudWindows
from seldcli.microphones import Microphones
from seldcli.products import PRODUCTS
from seldcli.spatial.arrivals import Arrivals, arrival_error, heard_arrivals, predicted_arrivals, unexplained

_WANTED_WINDOWS = 128
_JUDGED_WINDOWS = 24  # the clearest
_LARGEST_APERTURE = 0.5  # metres, or twice the given one: delays are sought up to that
_SUSPECTS = 8  # the microphones that fit worst, among which swaps are tried
_SIZES = 2 ** (np.arange(-24, 25) / 8)  # from an eighth to eight times, 9% apart
_NEAR_SIZES = 2 ** (np.arange(-2, 3) / 8)  # reflections make an array seem up to a sixth smaller than it is

# Errors, as shares of the array's usual delays.
_FITS = 0.06  # a ReSpeaker gives 0.03, and a measured array of seven 0.05
_EXPLAINED = 0.09  # the worst that short clips of those gave
_MISFITS = 0.15  # so large that it is a finding even if nothing explains it
_GAIN = 2  # by which an explanation must shrink the error
_AS_GOOD = 0.015  # explanations this close to the best are named with it


class PositionTest:
    """Watches blocks in the microphones' own channels."""

    def __init__(self, array: Microphones, channels: tuple[int, ...], rate: int, samples: int | None) -> None:
        self.array, self.channels = array, channels
        self._windows = LoudWindows(rate, samples, _WANTED_WINDOWS)
        self._arrivals: list[Arrivals] = []

    def watch(self, block: np.ndarray) -> None:
        spectra = self._windows.pick(block)
        if len(spectra):
            longest = max(2 * self.array.aperture, _LARGEST_APERTURE) / SOUND_SPEED
            self._arrivals.append(heard_arrivals(spectra, self._windows.hertz, longest))

    def problem(self) -> str | None:
        """None if the audio fits, or has no sounds that are clear enough to tell."""
        if not self._arrivals:
            return None
        arrivals = Arrivals.concatenate(self._arrivals)
        heard = arrivals.seconds[arrivals.clearest(_JUDGED_WINDOWS)]
        predicted = predicted_arrivals(self.array, self._windows.hertz)
        if not len(heard) or (error := _error(heard, predicted)) < _FITS:
            return None
        errors = self._swaps(heard, predicted) | self._size(heard, predicted) | self._products(heard)
        bound = min(_EXPLAINED, error / _GAIN, min(errors.values()) + _AS_GOOD)
        causes = [cause for cause, remaining in errors.items() if remaining <= bound]
        problem = f"the audio does not fit the positions of {self.array}"
        if causes:
            return f"{problem}; it would if {', or if '.join(causes)}"
        return f"{problem}; check their order, their size and --channels" if error > _MISFITS else None

    def _swaps(self, heard: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
        worst_first = np.argsort(-np.abs(unexplained(heard, predicted)).mean(axis=0))
        errors = {}
        for first, second in combinations(sorted(worst_first[:_SUSPECTS]), 2):
            swapped = heard.copy()
            swapped[:, [first, second]] = heard[:, [second, first]]
            cause = f"channels {self.channels[first] + 1} and {self.channels[second] + 1} were swapped"
            errors[cause] = _error(swapped, predicted)
        return errors

    def _size(self, heard: np.ndarray, predicted: np.ndarray) -> dict[str, float]:
        errors = np.array([arrival_error(heard, size * predicted) for size in _SIZES])
        if self.array.fold:  # any larger one fits too, with sounds from higher up
            best = np.flatnonzero(errors < max(errors.min() + _AS_GOOD, _FITS / _GAIN))[0]
            return {f"the array were at least {_SIZES[best]:.2g} times as large": errors[best]}
        return {f"the array were {_SIZES[errors.argmin()]:.2g} times as large": errors.min()}

    def _products(self, heard: np.ndarray) -> dict[str, float]:
        return {
            f"--array were {name}": _error(heard, predicted_arrivals(product, self._windows.hertz))
            for name, product in PRODUCTS.items()
            if product.channels == self.array.channels and product != self.array
        }


def _error(heard: np.ndarray, predicted: np.ndarray) -> float:
    return min(arrival_error(heard, size * predicted) for size in _NEAR_SIZES)
