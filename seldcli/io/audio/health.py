"""Dead, duplicated and clipped channels, digital silence, and samples that are not numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from seldcli.errors import InputError
from seldcli.io.audio.channels import NAMES, TO_FOA
from seldcli.io.audio.format_test import FormatTest

_FULL_SCALE = 1 - 2**-15
_LARGEST = 1e6  # beyond it, powers overflow float32
_STRIDE = 61  # powers come from a thinned signal; a prime, so that tones do not alias to a constant
_DEAD = 1e-5  # of the strongest channel's power
_SAME = 1e-7  # of a channel's power, in its difference from another


@dataclass(frozen=True)
class Finding:
    text: str
    serious: bool = True


class Health:
    """Watches one recording's blocks as they pass."""

    def __init__(self, path: Path, rate: int, format: str, channels: Sequence[int]) -> None:
        self.path, self.rate, self.format = path, rate, format
        self.roles = NAMES.get(format, ("microphone",) * len(channels))
        self.names = [f"{number + 1} ({name})" for number, name in zip(channels, self.roles, strict=True)]
        self.samples, self.peak = 0, 0.0
        self.products = np.zeros((len(channels), len(channels)))
        self.clipped = np.zeros(len(channels), int)

    def watch(self, block: np.ndarray) -> None:
        peak = max(block.max(), -block.min())
        if not peak < _LARGEST:
            sample, channel = np.argwhere(~(np.abs(block) < _LARGEST))[0]
            value = "NaN" if np.isnan(block[sample, channel]) else f"{block[sample, channel]:g}"
            time = (self.samples + sample) / self.rate
            raise InputError(self.path, f"channel {self.names[channel]} holds {value} at {time:.3f} s")
        if peak >= _FULL_SCALE:
            # Floating-point audio may pass full scale unharmed; only a flat top is clipping.
            flat = (block[1:] == block[:-1]) & (np.abs(block[1:]) >= _FULL_SCALE)
            self.clipped += np.bincount(np.flatnonzero(flat) % block.shape[1], minlength=block.shape[1])
        thinned = block[:: _STRIDE if len(block) > 32 * _STRIDE else 1].T.astype(float, order="C")
        thinned -= thinned.mean(axis=1, keepdims=True)
        self.products += thinned @ thinned.T
        self.samples += len(block)
        self.peak = max(self.peak, float(peak))

    def findings(self) -> list[Finding]:
        if not self.peak:
            return [Finding("all channels are digital silence")]
        found = [
            Finding(f"channel {name} is clipped in {count} samples", count > 1e-3 * self.samples)
            for name, count in zip(self.names, self.clipped, strict=True)
            if count > 2
        ]
        return found + self._wiring()

    def wiring_faults(self) -> bool:
        return any(finding.serious for finding in self._wiring())

    def _wiring(self) -> list[Finding]:
        found: list[Finding] = []
        if self._is_one_plane_wave():  # from along an axis, it has silent and equal channels by right
            return found
        power = self.products.diagonal()
        dead = power < _DEAD * power.max()
        for channel in np.flatnonzero(dead):
            level = self.roles[channel] == "Z"
            remark = ", so there is no elevation, as from a Zoom H2n" if level else ""
            found.append(Finding(f"channel {self.names[channel]} is dead (silent){remark}", not level))
        for first, second in combinations(np.flatnonzero(~dead), 2):
            if power[first] + power[second] - 2 * self.products[first, second] < _SAME * power[first]:
                found.append(Finding(f"channel {self.names[second]} duplicates channel {self.names[first]}"))
        return found

    def _is_one_plane_wave(self) -> bool:
        if self.format not in TO_FOA:
            return False
        products = TO_FOA[self.format] @ self.products @ TO_FOA[self.format].T
        figures = [products.diagonal()[1:].sum(), np.linalg.norm(products[0, 1:])]
        return bool(np.allclose(figures, products[0, 0], rtol=1e-3, atol=0))


@dataclass
class Inspection:
    """A recording's health together with its format test, if it has one."""

    health: Health
    test: FormatTest | None
    likely: str | None = None

    def watch(self, block: np.ndarray) -> None:
        self.health.watch(block)
        if self.test:
            self.test.watch(block)

    def mismatch(self, final: bool = False) -> str | None:
        """The likely format, once it is clear that the assumed one is wrong."""
        if self.test and final:
            self.test.judge()
        if self.test and (verdict := self.test.verdict):
            # A dead or doubled channel upsets the test, and has a message of its own.
            if verdict.likely != self.test.assumed and (verdict.certain or not self.health.wiring_faults()):
                self.likely = verdict.likely
            self.test = None
        return self.likely
