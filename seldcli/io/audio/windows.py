"""The loudest moments of a recording, as spectra, for the tests of what its channels hold."""

import numpy as np

BIN_HERTZ = 24_000 / 1024  # at any rate
BANDS, BAND_BINS = 10, 12  # bands of 280 Hz, up to 3 kHz
_FIRST_BIN = 8  # 190 Hz; below it are hum and wind
_LAST_BIN = 256  # 6 kHz; above it the housings of real microphones matter more than their places
_LONGEST_GROUP = 24  # windows, or a second, of which the loudest is picked
_LOUDNESS_STRIDE = 37  # samples


class LoudWindows:
    """Picks windows of 43 ms from passing blocks: about `wanted` in all, but at least one a second."""

    def __init__(self, rate: int, samples: int | None, wanted: int) -> None:
        self._length = round(rate / BIN_HERTZ)
        self._taper = np.hanning(self._length).astype(np.float32)
        self._group = min(max((samples or 0) // (self._length * wanted), 1), _LONGEST_GROUP)
        self._bins = slice(_FIRST_BIN, min(_LAST_BIN, self._length // 2))
        self.hertz = np.arange(self._bins.start, self._bins.stop) * (rate / self._length)

    def pick(self, block: np.ndarray) -> np.ndarray:
        """Spectra shaped (windows, channels, bins), from a block shaped (samples, channels)."""
        count = len(block) // self._length
        windows = block[: count * self._length].reshape(count, self._length, block.shape[1])
        loudness = np.abs(windows[:, ::_LOUDNESS_STRIDE, 0]).sum(axis=1)
        picks = [
            first + loudness[first : first + self._group].argmax() for first in range(0, count, self._group)
        ]
        tapered = np.multiply(windows[picks].swapaxes(1, 2), self._taper, order="C")
        spectra = np.fft.rfft(tapered, norm="forward")  # unscaled, NumPy would work in double precision
        return spectra[..., self._bins].copy()


def band_products(spectra: np.ndarray) -> np.ndarray:
    """The channels' cross-powers in each band, shaped (windows, bands, channels, channels)."""
    windows, channels, _ = spectra.shape
    bands = spectra[..., : BANDS * BAND_BINS].reshape(windows, channels, BANDS, BAND_BINS).swapaxes(1, 2)
    return (bands @ bands.conj().swapaxes(-1, -2)).astype(complex)
