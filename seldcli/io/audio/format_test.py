"""The format test: whether four channels behave as their assumed format must.

In ACN/SN3D, any sound field gives X, Y and Z together the power of W. So each ambisonic format is decoded to
ACN/SN3D, and the log of that ratio is its misfit, in doublings of power. Only patches of the spectrum with
one dominant source count, since a recorder's own noise obeys no such law, and only below 3 kHz, where real
microphones are true. `spacing_test` tells microphones that are no ambisonics at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from seldcli.geometry import unit
from seldcli.io.audio.channels import TO_FOA
from seldcli.io.audio.spacing_test import Spacing
from seldcli.io.audio.windows import BAND_BINS, BANDS, LoudWindows

SPACED, UNKNOWN = "array", "unknown"  # what channels can look like, besides the formats

_DECODE_PRODUCTS = {name: np.kron(matrix, matrix).T for name, matrix in TO_FOA.items()}
_WINDOWS = 64  # that are judged together
_AUDIBLE = 1e-6  # of the loudest patch's power
_PURITY = 0.7  # of a patch: 1 for a single source, and near 0.4 for independent noise
_SHARED = 0.25  # of that, between channels: at least 0.37 for a single source
_ENOUGH_PATCHES = 8
_ENOUGH_SHARE = 0.03  # of the audible patches; fewer may be pure by chance
_BAND_IN_USE = 1e-4  # of the strongest band's power
_IN_PHASE = 0.01  # imaginary over real part of the products, in a simulation of one point
_FEWEST_BANDS = 3  # a tone can stand in a room with any ratio, so fewer prove nothing

# Misfits. FuMa read as ACN/SN3D gives 1, and N3D 1.6.
_EXACT = 0.02  # only a simulation fits so well
_TOLERANCE = 0.6
_CAPSULE_TOLERANCE = 1.5  # real A-format is not equalised
_WORST_RIVAL = 1.3  # a format that misfits by more explains nothing
_ONE_SIGNAL = -20  # A-format's, when all channels are the same
_CAPSULE_HANDICAP = 0.6  # A-format always passes for N3D, whereas N3D seldom passes for A-format
_REFLECTION_BIAS = 0.7  # of the misfits' spread, by which a room can shift all those from one direction
_ALIBI = 0.3  # by which a file must prefer its assumed format, to escape the verdict on files like it


@dataclass(frozen=True)
class Mismatch:
    likely: str  # a format, SPACED or UNKNOWN
    exact: bool = False  # it fits as only a simulation does, so no other cause is possible
    shared: bool = False  # the evidence came from other files


@dataclass(frozen=True)
class _Patches:
    """Those with one dominant source."""

    products: np.ndarray  # (patches, 4, 4), between the channels
    bands: np.ndarray  # (patches,)
    windows: int  # how many they come from

    @cached_property
    def decoded(self) -> dict[str, np.ndarray]:
        """The products in ACN/SN3D, if the channels are each format."""
        flat = self.products.reshape(-1, 16)
        return {name: (flat @ matrix).reshape(-1, 4, 4) for name, matrix in _DECODE_PRODUCTS.items()}

    @cached_property
    def misfits(self) -> dict[str, np.ndarray]:
        return {name: _misfit(products) for name, products in self.decoded.items()}

    @cached_property
    def costs(self) -> dict[str, float]:
        return {name: float(np.median(np.abs(misfits))) for name, misfits in self.misfits.items()}

    def are_broadband(self) -> bool:
        power = np.bincount(self.bands, np.trace(self.products.real, axis1=1, axis2=2))
        return bool((power > _BAND_IN_USE * power.max()).sum() >= _FEWEST_BANDS)

    def contradict(self, format: str) -> bool:
        low, middle, high = np.percentile(self.misfits[format], [25, 50, 75])
        # 1 if all sound came from one direction, and near 0 if from many.
        sameness = np.linalg.norm(unit(self.decoded[format][:, 0, 1:].real).mean(axis=0))
        doubt = min(high - low, 1) * (_REFLECTION_BIAS * sameness**2 + self.windows**-0.5)
        return bool(abs(middle) - doubt > (_CAPSULE_TOLERANCE if format == "aformat" else _TOLERANCE))

    def _disagree_in_the_bass(self) -> bool:
        """Whether channels have opposite signs there, which those on a small sphere never do."""
        least = self.products[self.bands == 0].real.min(axis=(1, 2))
        return len(least) >= _ENOUGH_PATCHES // 2 and self.are_broadband() and bool(np.median(least) < 0)

    def mismatch(self, assumed: str) -> Mismatch | None:
        if np.median(self.misfits["aformat"]) < _ONE_SIGNAL:
            return None
        best = self.best_fit()
        if assumed == "mic":
            return best if best.exact or self._disagree_in_the_bass() else None
        is_clear = self.contradict(assumed) and (best.exact or self.are_broadband())
        return best if is_clear and best.likely != assumed else None

    def best_fit(self) -> Mismatch:
        handicapped = {**self.costs, "aformat": _CAPSULE_HANDICAP * self.costs["aformat"]}
        likely = min(handicapped, key=handicapped.__getitem__)
        # Microphones of equal gain have exactly N3D's ratio too, but they are out of phase.
        out_of_phase = np.median(_norms(self.products.imag) / _norms(self.products.real))
        is_exact = bool(self.costs[likely] < _EXACT and out_of_phase < _IN_PHASE)
        return Mismatch(likely if self.costs[likely] < _WORST_RIVAL else UNKNOWN, is_exact)


@dataclass(frozen=True)
class Evidence:
    """What some windows of one recording show."""

    spacing: Spacing
    patches: _Patches

    @classmethod
    def of(cls, spectra: np.ndarray, hertz: np.ndarray) -> "Evidence | None":
        """None if the windows hold too little sound that has a direction."""
        loudness = (np.abs(spectra[:, :, : BANDS * BAND_BINS]) ** 2).sum(axis=(1, 2))
        audible_windows = loudness > _AUDIBLE * loudness.max()
        if not audible_windows.any():
            return None
        spacing = Spacing(spectra[audible_windows], hertz)
        products = spacing.products
        powers = products.diagonal(axis1=-2, axis2=-1).real
        total = powers.sum(axis=-1)
        squares = (products.real**2 + products.imag**2).sum(axis=(-1, -2))
        shared = squares - (powers**2).sum(axis=-1)  # none, for a click or wind in one channel
        audible = total > max(_AUDIBLE * total.max(), 1e-26)
        pure = audible & (squares > _PURITY * total**2) & (shared > _SHARED * total**2)
        if pure.sum() < max(_ENOUGH_PATCHES, _ENOUGH_SHARE * audible.sum()):
            return None
        windows, bands = np.nonzero(pure)
        return cls(spacing, _Patches(products[pure], bands, len(set(windows))))

    @cached_property
    def microphones(self) -> str | None:
        """`mic` or SPACED for spaced microphones, UNKNOWN if they show no delays; None for ambisonics."""
        has_bass = (self.patches.bands == 0).any()
        if not (has_bass and self.spacing.is_spaced()):
            return None
        if not self.spacing.has_delays():
            return UNKNOWN if self.patches.are_broadband() else None
        return "mic" if self.spacing.is_tetrahedron() else SPACED

    def mismatch(self, assumed: str) -> Mismatch | None:
        if assumed == "mic" and self.spacing.is_b_format() and self.patches.are_broadband():
            return self.patches.best_fit()
        if self.microphones is None:
            return self.patches.mismatch(assumed)
        could_be = ("mic", UNKNOWN) if assumed == "mic" else ()
        return None if self.microphones in could_be else Mismatch(self.microphones)

    def confirms(self, assumed: str) -> bool:
        """Whether it has an alibi against every rival, so that other files need not be asked."""
        return all(self.has_alibi(assumed, rival) for rival in (*TO_FOA, SPACED) if rival != assumed)

    def has_alibi(self, assumed: str, likely: str) -> bool:
        """Whether it speaks for the assumed format against the likely one."""
        if assumed == "mic":
            return self.microphones == "mic"
        costs = self.patches.costs
        if likely not in costs:
            return self.spacing.bass_coherence < 0 or costs[assumed] < _EXACT
        return costs[likely] - costs[assumed] > _ALIBI


def pooled_mismatch(evidence: Sequence[Evidence], assumed: str) -> Mismatch | None:
    """What several recordings in one format show together."""
    alone = [each.mismatch(assumed) for each in evidence]
    if assumed == "mic" or any(each.microphones for each in evidence):
        found = [each.likely for each in alone if each]
        return Mismatch(max(found, key=found.count), shared=True) if 2 * len(found) > len(alone) else None
    patches = [each.patches for each in evidence]
    together = _Patches(
        np.concatenate([each.products for each in patches]),
        np.concatenate([each.bands for each in patches]),
        sum(each.windows for each in patches),
    )
    mismatch = together.mismatch(assumed)
    return Mismatch(mismatch.likely, shared=True) if mismatch else None


class FormatTest:
    """Collects loud windows from one recording's raw blocks, until they are evidence."""

    def __init__(self, rate: int, samples: int | None) -> None:
        self._picker = LoudWindows(rate, samples, _WINDOWS)
        self._windows: list[np.ndarray] = []
        self.evidence: Evidence | None = None

    def watch(self, block: np.ndarray) -> None:
        if self.evidence or len(self._picker.hertz) < BANDS * BAND_BINS:
            return
        self._windows.extend(self._picker.pick(block))
        if len(self._windows) >= _WINDOWS:
            self.conclude()

    def conclude(self) -> None:
        """Make do with the windows so far."""
        windows, self._windows = self._windows, []
        if windows:
            self.evidence = Evidence.of(np.array(windows), self._picker.hertz)


def _norms(matrices: np.ndarray) -> np.ndarray:
    return np.linalg.norm(matrices, axis=(1, 2))


def _misfit(products: np.ndarray) -> np.ndarray:
    power = products.diagonal(axis1=1, axis2=2).real
    floor = 1e-9 * power.sum(axis=1)
    return np.log2(np.maximum(power[:, 1:].sum(axis=1), floor) / np.maximum(power[:, 0], floor))
