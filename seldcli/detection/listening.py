"""What the tagger hears of each located source, a window at a time."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from seldcli.detection.tagger import Heard, Tagger
from seldcli.errors import InputError
from seldcli.spatial.beams import FRAME_RATE, Beam, Course, RecentSpectra, to_samples
from seldcli.spec.common import LABEL_RATE

# Gentle: the tagger minds the holes that a harder gain leaves more than the noise that it removes.
_STRENGTH = 0.5
_RUMBLE = 500.0  # Hz; below it the spectrum is tilted down, as traffic and rooms boom there
_LEVEL = 0.02  # RMS of a window's loudest 100 ms. At this level faint noise sinks under YAMNet's floor
_LEAD_IN = 0.2  # seconds of silence before a short sound, since an onset at the very edge is half heard
_PER_LABEL = FRAME_RATE // LABEL_RATE


class Ear:
    """A tagger, with what makes any sound fit for it: a tilt, one level, and its own rate and length."""

    def __init__(self, tagger: Tagger) -> None:
        if tagger.rate % FRAME_RATE:
            raise InputError(tagger.path, f"its rate of {tagger.rate} Hz is no multiple of {FRAME_RATE}")
        self.tagger = tagger
        self.frames = math.ceil(tagger.length * LABEL_RATE / tagger.rate)  # label frames in a window

    def hear(self, spectrum: np.ndarray) -> Heard:
        """For up to a window of mono spectra, shaped (frames, bins), as `spatial.beams` has them."""
        hertz = np.arange(spectrum.shape[1], dtype=np.float32) * FRAME_RATE / 2
        samples = to_samples(spectrum * (hertz / np.hypot(hertz, _RUMBLE)), self.tagger.rate)
        tenth = self.tagger.rate // LABEL_RATE
        energies = np.add.reduceat(np.square(samples, dtype=float), np.arange(0, len(samples), tenth))
        loudness = math.sqrt(energies.max() / tenth) + 1e-20
        samples = samples[: self.tagger.length] * np.float32(_LEVEL / loudness)
        spare = self.tagger.length - len(samples)
        lead_in = min(spare, round(_LEAD_IN * self.tagger.rate))
        return self.tagger.hear(np.pad(samples, (lead_in, spare - lead_in)))


class Listener:
    """Points an ear at the sources of one recording."""

    def __init__(self, ear: Ear, audio: Iterable[np.ndarray], rate: int) -> None:
        self.ear = ear
        self._spectra = RecentSpectra(audio, rate, highest=ear.tagger.rate / 2)

    def listen(self, start: int, stop: int, source: Course, rivals: Sequence[Course]) -> Heard:
        """From label frame `start` to `stop`."""
        first = start * _PER_LABEL
        spectra = self._spectra.take(first, stop * _PER_LABEL + 1)
        return self.ear.hear(Beam.aim(spectra, first, source, rivals, _STRENGTH).apply(spectra))

    def forget(self, before: int) -> None:
        self._spectra.forget(before * _PER_LABEL)
