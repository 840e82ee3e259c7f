"""Whether labels point where the sound comes from, and if not, how they are mirrored or turned."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from seldcli.events import Events
from seldcli.geometry import STEREO_FOLD, XYZ, Fold, Transform, angle_between, unit
from seldcli.io.audio.channels import TO_FOA, remix
from seldcli.microphones import FOA, MIC, STEREO, Array
from seldcli.spec.common import LABEL_RATE

_WINDOWS_PER_SECOND = 50  # so also the hertz between bins
# From 200 Hz up to 3 kHz, or to 1.5 kHz, above which the tetrahedron's phases wrap.
_BINS: dict[Array, slice] = {FOA: slice(4, 60), MIC: slice(4, 30), STEREO: slice(4, 60)}
_TO_FIELD: dict[Array, np.ndarray] = {
    FOA: np.eye(4),
    MIC: TO_FOA["aformat"],
    STEREO: np.array([[1, 1], [1, -1], [0, 0], [0, 0]]),
}
_CELL = 0.25  # label directions closer than about this many radians count as one

# Degrees. Reflections mislead for any one source, so the margin of proof shrinks with their number.
_LEAST_MARGIN = 12
_MARGIN_FOR_ONE_SOURCE = 40
_USUAL_ERROR = 25  # of intensity in a reverberant room
_COST_OF_A_CHOICE = 0.25  # of the margin, for each mirror or turn that an explanation needs


class Intensity:
    """Collects where each label frame's sound comes from, from blocks of FOA, MIC or stereo."""

    def __init__(self, array: Array, rate: int) -> None:
        self.array, self.rate = array, rate
        self._length = rate // _WINDOWS_PER_SECOND
        self._taper = np.hanning(self._length).astype(np.float32)
        self._rest = np.zeros((0, 4), np.float32)  # samples that do not yet fill a window
        self._last_power = np.float32(0)
        self._windows = [np.zeros((0, 4), np.float32)]  # x, y, z and power

    def watch(self, block: np.ndarray) -> None:
        samples = np.concatenate([self._rest, remix(block, _TO_FIELD[self.array])])
        whole = len(samples) // self._length * self._length
        self._rest = samples[whole:]
        if not whole:
            return
        windows = samples[:whole].T.reshape(4, -1, self._length)
        spectra = np.fft.rfft(np.multiply(windows, self._taper, order="C"), norm="forward")
        spectra = spectra[..., _BINS[self.array]]
        products = spectra[[*XYZ, 0]] * spectra[0].conj()
        power = products[3].real
        # A cell that has just grown louder is mostly direct sound.
        before = np.vstack([np.broadcast_to(self._last_power, power[0].shape), power[:-1]])
        weight = np.maximum(power - before, 0) / (power + 1e-20) ** 1.5
        self._last_power = power[-1]
        # On a sphere, the capsule that faces the source leads in phase.
        vectors = products[:3].imag if self.array == MIC else products[:3].real
        self._windows.append((np.concatenate([vectors, [power]]) * weight).sum(axis=-1).T)

    def pairs(self, events: Events) -> np.ndarray:
        """Labelled and heard direction of each source that sounds alone, shaped (sources, 2, 3)."""
        windows = np.concatenate(self._windows)
        frames = np.arange(len(windows)) * self._length * LABEL_RATE // self.rate
        by_frame = _sums(frames, windows)
        events = events.at_rate(LABEL_RATE)
        alone = np.bincount(events.frame)[events.frame] == 1
        events = events.select(alone & (events.frame < len(by_frame)))
        cells = np.column_stack([events.label, np.rint(events.direction / _CELL)])
        source = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
        labelled, heard = unit(_sums(source, events.direction)), _sums(source, by_frame[events.frame])
        audible = heard[:, 3] > 0
        labelled, heard = labelled[audible], heard[audible]
        if self.array == STEREO:  # the difference in loudness gives y, and the front gets the rest
            heard[:, 0] = np.sqrt(np.maximum(heard[:, 3] ** 2 - heard[:, 1] ** 2, 0))
        return np.stack([labelled, unit(heard[:, :3])], axis=1)


def _sums(group: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.stack([np.bincount(group, column) for column in rows.T], axis=1).astype(float)


@dataclass(frozen=True)
class _Explanation:
    words: list[str]
    error: float  # median degrees that remain


def misalignment(pairs: np.ndarray, fold: Fold | None = None) -> str | None:
    """What is wrong with the labels in `pairs`, if anything clearly is. Both sides are folded first."""
    if not len(pairs):
        return None
    if fold:
        pairs = fold.apply(pairs)
    # Between folded directions, a turn about the vertical shows only if the fold is about the vertical too.
    can_turn = fold is None or (fold.kind == "plane" and fold.axis[2] == 1)
    choices = product([False, True], [False, True], [False, True] if can_turn else [False])
    explanations = [_explain(pairs, fold, *choice) for choice in choices]
    as_is = explanations[0].error
    margin = _LEAST_MARGIN + _MARGIN_FOR_ONE_SOURCE / np.sqrt(len(pairs))
    best = min(explanations, key=lambda each: each.error + _COST_OF_A_CHOICE * margin * len(each.words))
    if best.error < as_is / 2 and as_is - best.error > margin:
        return (
            f"labels are {' and '.join(best.words)} against the sound "
            f"({as_is:.0f}° off; {best.error:.0f}° once that is undone)"
        )
    if fold != STEREO_FOLD and as_is > _USUAL_ERROR + 2 * margin:  # stereo gives only rough directions
        return f"labels are {as_is:.0f}° off the sound, and no turn or mirror explains it"
    return None


def _explain(pairs: np.ndarray, fold: Fold | None, mirror: bool, flip: bool, turn: bool) -> _Explanation:
    labelled, heard = pairs[:, 0], pairs[:, 1].copy()
    words = []
    if mirror:
        heard[:, 1] *= -1
        words.append("mirrored left to right")
    if flip:
        heard[:, 2] *= -1
        words.append("mirrored top to bottom")
    if turn:
        # As complex numbers, this product's angle is the difference in azimuth.
        differences = (labelled[:, 0] + 1j * labelled[:, 1]) * (heard[:, 0] - 1j * heard[:, 1])
        yaw = float(np.angle(differences.sum(), deg=True))
        heard = Transform.rotation(yaw).apply(heard)
        words.append(f"turned by {yaw:+.0f}°")
    errors = angle_between(fold.apply(heard) if fold else heard, labelled)
    return _Explanation(words, float(np.median(errors)))
