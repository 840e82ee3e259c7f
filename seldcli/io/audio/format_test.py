"""The format test: whether four channels behave as their assumed format must.

In ACN/SN3D, any sound field gives X, Y and Z together the power of W. So each format is decoded to ACN/SN3D,
and the log of that ratio is its misfit. Only patches of the spectrum with one dominant source count, since
a recorder's own noise obeys no such law, and only below 3 kHz, where real microphones are true.
"""

from dataclasses import dataclass

import numpy as np

from seldcli.geometry import SOUND_SPEED, unit
from seldcli.io.audio.channels import TO_FOA
from seldcli.microphones import MIC_RADIUS

_SPACING = 24_000 / 1024  # hertz between bins, at any rate
_FIRST_BIN, _BANDS, _BAND_BINS = 8, 10, 12
_CENTRES = (_FIRST_BIN + _BAND_BINS * (np.arange(_BANDS) + 0.5)) * _SPACING
# Read as A-format, the DCASE tetrahedron misfits by this much: its capsules differ by phase, not by level.
_SPHERE_MISFIT = 2 * np.log2(1.5 * 2 * np.pi * MIC_RADIUS / SOUND_SPEED * _CENTRES)
_DECODE_PRODUCTS = {name: np.kron(matrix, matrix).T for name, matrix in TO_FOA.items()}
_WINDOWS = 64  # in one sample
_WINDOWS_PER_PICK = 24  # at most: the loudest of each second
_PURITY = 0.7  # of a patch: 1 for a single source, and near 0.4 for independent noise
_SHARED = 0.25  # of that, between channels: at least 0.37 for a single source
_ENOUGH_PATCHES = 8
# In doublings of power. FuMa read as ACN/SN3D misfits by 1, and N3D by 1.6.
_TOLERANCE = 0.6
_CAPSULE_TOLERANCE = 1.5
# Capsules always pass for N3D, whereas N3D seldom passes for capsules.
_HANDICAP = {"mic": 0.4, "aformat": 0.6}


@dataclass(frozen=True)
class Verdict:
    likely: str  # the assumed format, unless that clearly misfits
    certain: bool = False  # no dead or doubled channel could look so


class FormatTest:
    """Collects loud windows from one recording's raw blocks, until they allow a verdict."""

    def __init__(self, assumed: str, rate: int, samples: int | None) -> None:
        self.assumed, self.length = assumed, round(rate / _SPACING)
        self.taper = np.hanning(self.length).astype(np.float32)
        wanted = (samples or 0) // (self.length * _WINDOWS)
        self.group = min(max(wanted, 1), _WINDOWS_PER_PICK)
        self.windows: list[np.ndarray] = []  # as spectra
        self.verdict: Verdict | None = None

    def watch(self, block: np.ndarray) -> None:
        if self.verdict or self.length < 2 * (_FIRST_BIN + _BANDS * _BAND_BINS):
            return
        windows = block[: len(block) // self.length * self.length].reshape(-1, self.length, 4)
        loudness = np.abs(windows[:, ::37, 0]).sum(axis=1)
        picks = [at + loudness[at : at + self.group].argmax() for at in range(0, len(windows), self.group)]
        tapered = np.multiply(windows[picks].swapaxes(1, 2), self.taper, order="C")
        spectra = np.fft.rfft(tapered, norm="forward")  # unscaled, NumPy would work in double precision
        self.windows.extend(spectra[..., _FIRST_BIN:][..., : _BANDS * _BAND_BINS].copy())
        if len(self.windows) >= _WINDOWS:
            self.judge()

    def judge(self) -> None:
        """Give a verdict on the windows so far, if they hold enough sound that has a direction."""
        windows, self.windows = self.windows, []
        if self.verdict or not windows:
            return
        bands = np.array(windows).reshape(-1, 4, _BANDS, _BAND_BINS).swapaxes(1, 2)
        products = (bands @ bands.conj().swapaxes(-1, -2)).astype(complex)
        powers = products.diagonal(axis1=-2, axis2=-1).real
        total = powers.sum(axis=-1)
        squares = (products.real**2 + products.imag**2).sum(axis=(-1, -2))
        shared = squares - (powers**2).sum(axis=-1)  # none, for a click or wind in one channel
        audible = total > max(1e-6 * total.max(), 1e-26)
        pure = audible & (squares > _PURITY * total**2) & (shared > _SHARED * total**2)
        if pure.sum() >= max(_ENOUGH_PATCHES, 0.03 * audible.sum()):
            self.verdict = _verdict(self.assumed, products[pure], *np.nonzero(pure))


def _verdict(assumed: str, products: np.ndarray, window: np.ndarray, band: np.ndarray) -> Verdict:
    flat = products.reshape(-1, 16)
    decoded = {name: (flat @ matrix).reshape(-1, 4, 4) for name, matrix in _DECODE_PRODUCTS.items()}
    misfits = {name: _misfit(each) for name, each in decoded.items()}
    if np.median(misfits["aformat"]) < -20:  # one signal in every channel, which tells nothing
        return Verdict(assumed)
    costs = {name: float(np.median(np.abs(each))) for name, each in misfits.items()}

    # A small sphere shows in the lowest bands: its capsules nearly agree, and differ by phase alone.
    top = max(1, np.sort(band)[_ENOUGH_PATCHES // 2])
    lowest = band <= top
    off_sphere = float(np.median((misfits["aformat"] - _SPHERE_MISFIT[band])[lowest]))
    quadrature = np.median(np.linalg.norm(unit(decoded["aformat"][lowest, 0, 1:]).imag, axis=1))
    costs["mic"] = abs(off_sphere) + 0.1 * top
    on_sphere = bool(top < 3 and abs(off_sphere) < _CAPSULE_TOLERANCE and quadrature > 0.9)

    likely = "mic" if on_sphere else min(costs, key=lambda name: costs[name] * _HANDICAP.get(name, 1))
    exact = costs[likely] < 0.02  # as only a simulation fits
    if assumed == "mic":
        clear = (exact and likely == "foa") or (top < 3 and off_sphere > _CAPSULE_TOLERANCE)
    else:
        low, middle, high = np.percentile(misfits[assumed], [25, 50, 75])
        # Reflections bias the ratio for any one source, so a scene with one direction proves less.
        sameness = np.linalg.norm(unit(decoded[assumed][:, 0, 1:].real).mean(axis=0))
        doubt = min(high - low, 1) * (0.7 * sameness**2 + len(set(window)) ** -0.5)
        clear = abs(middle) - doubt > (_CAPSULE_TOLERANCE if assumed == "aformat" else _TOLERANCE)
        clear |= on_sphere and lowest.sum() >= _ENOUGH_PATCHES
    power = np.bincount(band, np.trace(products.real, axis1=1, axis2=2))
    broad = (power > 1e-4 * power.max()).sum() > 2  # a tone may stand in a room, with any ratio
    return Verdict(
        likely if clear and costs[likely] < 1.3 and (broad or exact) else assumed, exact or on_sphere
    )


def _misfit(products: np.ndarray) -> np.ndarray:
    power = products.diagonal(axis1=1, axis2=2).real
    floor = 1e-9 * power.sum(axis=1)
    return np.log2(np.maximum(power[:, 1:].sum(axis=1), floor) / np.maximum(power[:, 0], floor))


def describe_mismatch(assumed: str, likely: str) -> str:
    # Their ratios are 2 and 3, which a real room can blur.
    rival = {"n3d": "fuma", "fuma": "n3d"}.get(likely, assumed)
    return f"its channels look like {likely}{f' (or {rival})' * (rival != assumed)}, not {assumed}"
