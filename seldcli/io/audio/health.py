"""Dead, duplicated and clipped channels, digital silence, and samples that are not numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path

import numpy as np

from seldcli.errors import InputError
from seldcli.io.audio.channels import NAMES, TO_FOA

_FULL_SCALE = 1 - 2**-15
_LARGEST = 1e6  # beyond it, powers overflow float32
_STRIDE = 61  # powers come from a thinned signal; a prime, so that tones do not alias to a constant
_FEWEST_THINNED = 32  # samples; a shorter block is taken whole
_DEAD = 1e-5  # of the strongest channel's power
_SAME = 1e-7  # of a channel's power, in its difference from another
_QUIETEST = 1e-8  # mean power, under which rounding to 16 bits can silence a working channel
_STRETCH_SECONDS = 5  # for which a channel must be dead, if it is not throughout
_LAWFUL = 0.1  # of W's power, by which X, Y and Z together may differ from it while sources overlap
_EXACT = 0.01  # the same, for sources that take turns
_CHANCE_CLIPS = 2  # flat samples at full scale
_HARMFUL_CLIPPING = 1e-3  # of a channel's samples


@dataclass(frozen=True)
class Finding:
    text: str
    serious: bool = True


def is_in_range(block: np.ndarray) -> bool:
    return bool(_peak(block) < _LARGEST)


def _peak(block: np.ndarray) -> float:
    return float(max(block.max(), -block.min()))


class Health:
    """Watches one recording's blocks as they pass. Faults that would give wrong directions raise."""

    def __init__(self, path: Path, rate: int, format: str, channels: Sequence[int]) -> None:
        self.path, self.rate, self.format = path, rate, format
        self.roles = NAMES.get(format, ("microphone",) * len(channels))
        self.names = [f"{number + 1} ({name})" for number, name in zip(channels, self.roles, strict=True)]
        self.samples, self.peak = 0, 0.0
        self._clipped = np.zeros(len(channels), int)
        self._whole, self._stretch = _Powers(len(channels)), _Powers(len(channels))
        self._stretch_start = 0  # in samples

    def watch(self, block: np.ndarray) -> None:
        peak = _peak(block)
        if not peak < _LARGEST:
            raise self._not_a_number(block)
        if peak >= _FULL_SCALE:
            # Floating-point audio may pass full scale unharmed; only a flat top is clipping.
            flat = (block[1:] == block[:-1]) & (np.abs(block[1:]) >= _FULL_SCALE)
            self._clipped += np.bincount(np.flatnonzero(flat) % block.shape[1], minlength=block.shape[1])
        stride = _STRIDE if len(block) > _FEWEST_THINNED * _STRIDE else 1
        thinned = block[::stride].T.astype(float, order="C")
        thinned -= thinned.mean(axis=1, keepdims=True)
        products = thinned @ thinned.T
        for powers in (self._whole, self._stretch):
            powers.add(products, thinned.shape[1])
        self.samples += len(block)
        self.peak = max(self.peak, peak)

    def check_wiring(self, final: bool = False) -> None:
        """Raise for a channel that was dead or doubled in the last few seconds or, if `final`, throughout."""
        if final:
            self._refuse_faults(self._whole, start=0)
        elif self.samples - self._stretch_start >= _STRETCH_SECONDS * self.rate:
            self._refuse_faults(self._stretch, self._stretch_start)
            self._stretch, self._stretch_start = _Powers(len(self.names)), self.samples

    def findings(self) -> list[Finding]:
        """What leaves the recording usable. Those that are not serious are only warnings in `seld check`."""
        if not self.peak:
            return [Finding("all channels are digital silence")]
        found = [
            Finding(f"channel {name} is clipped in {count} samples", count > _HARMFUL_CLIPPING * self.samples)
            for name, count in zip(self.names, self._clipped.tolist(), strict=True)
            if count > _CHANCE_CLIPS
        ]
        return found + self._wiring()

    def wiring_faults(self) -> bool:
        return any(finding.serious for finding in self._wiring())

    def _wiring(self) -> list[Finding]:
        # A simulated source on an axis gives silent and equal channels by right.
        is_lawful = self._is_lawful(self._whole, _EXACT)
        found = []
        for channel in self._whole.dead():
            if self.roles[channel] == "Z" and not self._is_one_plane_wave():
                text = f"{self._dead_text(channel)}, so there is no elevation, as from a Zoom H2n"
                found.append(Finding(text, serious=False))
            elif not is_lawful:
                found.append(Finding(self._dead_text(channel)))
        return found + [Finding(self._doubled_text(*pair)) for pair in self._whole.doubled() if not is_lawful]

    def _refuse_faults(self, powers: "_Powers", start: int) -> None:
        if self.format == "stereo" or powers.products.max() < _QUIETEST * powers.count:
            return
        is_ambisonic = self.format in TO_FOA
        dead = [channel for channel in powers.dead() if self.roles[channel] != "Z"]
        if dead and not self._is_lawful(powers, _LAWFUL):
            problem = self._dead_text(dead[0])
        elif is_ambisonic and (doubled := powers.doubled()) and not self._is_lawful(powers, _LAWFUL):
            problem = self._doubled_text(*doubled[0])
        else:
            return
        when = f" from about {start / self.rate:.0f} s" if start else ""
        if is_ambisonic:
            advice = "choose the right tracks with --channels, or mend the wiring and record again"
        else:
            advice = "choose the working ones with --channels, and give only their positions in --array"
        raise InputError(self.path, f"{problem}{when}, so directions would be wrong", advice=advice)

    def _is_lawful(self, powers: "_Powers", tolerance: float) -> bool:
        """Whether X, Y and Z together have the power of W, so that none of them can be missing."""
        if self.format not in TO_FOA:
            return False
        omni, *directional = self._as_foa(powers).diagonal()
        return bool(abs(sum(directional) - omni) < tolerance * omni)

    def _is_one_plane_wave(self) -> bool:
        products = self._as_foa(self._whole)
        intensity = np.linalg.norm(products[0, 1:])
        return self._is_lawful(self._whole, _EXACT) and bool(np.isclose(intensity, products[0, 0], _EXACT, 0))

    def _as_foa(self, powers: "_Powers") -> np.ndarray:
        return TO_FOA[self.format] @ powers.products @ TO_FOA[self.format].T

    def _dead_text(self, channel: int) -> str:
        return f"channel {self.names[channel]} is dead (silent)"

    def _doubled_text(self, first: int, second: int) -> str:
        return f"channel {self.names[second]} duplicates channel {self.names[first]}"

    def _not_a_number(self, block: np.ndarray) -> InputError:
        sample, channel = np.argwhere(~(np.abs(block) < _LARGEST))[0]
        value = "NaN" if np.isnan(block[sample, channel]) else f"{block[sample, channel]:g}"
        time = (self.samples + sample) / self.rate
        return InputError(self.path, f"channel {self.names[channel]} holds {value} at {time:.3f} s")


class _Powers:
    """Summed products between the channels, over `count` samples."""

    def __init__(self, channels: int) -> None:
        self.products, self.count = np.zeros((channels, channels)), 0

    def add(self, products: np.ndarray, count: int) -> None:
        self.products += products
        self.count += count

    def dead(self) -> list[int]:
        power = self.products.diagonal()
        return np.flatnonzero(power < _DEAD * power.max()).tolist()

    def doubled(self) -> list[tuple[int, int]]:
        """Pairs of living channels that hold the same signal."""
        power = self.products.diagonal()
        difference = power[:, None] + power - 2 * self.products
        living = sorted(set(range(len(power))) - set(self.dead()))
        return [pair for pair in combinations(living, 2) if difference[pair] < _SAME * power[pair[0]]]
