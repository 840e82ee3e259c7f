"""Whether labels point where the sound comes from, and if not, how they are mirrored or turned."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from seldcli.events import Events
from seldcli.geometry import XYZ, Transform, angle_between, fold_to_front, unit
from seldcli.io.audio.channels import TO_FOA, remix
from seldcli.microphones import MIC, STEREO, Array
from seldcli.spec.common import LABEL_RATE

_WINDOWS_PER_SECOND = 50  # so also the hertz between bins
_BINS = {"foa": slice(4, 60), "mic": slice(4, 30), "stereo": slice(4, 60)}
_TO_FIELD = {
    "foa": np.eye(4),
    "mic": TO_FOA["aformat"],
    "stereo": np.array([[1, 1], [1, -1], [0, 0], [0, 0]]),
}
_CELL = 0.25  # label directions closer than about this many radians count as one


class Intensity:
    """Collects where each label frame's sound comes from, from blocks in the array's own channels."""

    def __init__(self, array: Array, rate: int) -> None:
        self.array, self.rate, self.length = array, rate, rate // _WINDOWS_PER_SECOND
        self.taper = np.hanning(self.length).astype(np.float32)
        self.rest = np.zeros((0, 4), np.float32)
        self.previous = np.float32(0)
        self.windows = [np.zeros((0, 4), np.float32)]

    def watch(self, block: np.ndarray) -> None:
        samples = np.concatenate([self.rest, remix(block, _TO_FIELD[self.array.format])])
        whole = len(samples) // self.length * self.length
        windows, self.rest = samples[:whole].T.reshape(4, -1, self.length), samples[whole:]
        if not whole:
            return
        spectra = np.fft.rfft(np.multiply(windows, self.taper, order="C"), norm="forward")
        spectra = spectra[..., _BINS[self.array.format]]
        products = spectra[[*XYZ, 0]] * spectra[0].conj()
        power = products[3].real
        # A cell that has just grown louder is mostly direct sound.
        before = np.vstack([self.previous + 0 * power[0], power[:-1]])
        weight = np.maximum(power - before, 0) / (power + 1e-20) ** 1.5
        self.previous = power[-1]
        # On a sphere, the capsule that faces the source leads in phase.
        vectors = products[:3].imag if self.array == MIC else products[:3].real
        self.windows.append((np.concatenate([vectors, [power]]) * weight).sum(axis=-1).T)

    def pairs(self, events: Events, level: bool) -> np.ndarray:
        """Labelled and measured direction of each source that sounds alone, shaped (sources, 2, 3)."""
        windows = np.concatenate(self.windows)
        frames = np.arange(len(windows)) * self.length * LABEL_RATE // self.rate
        by_frame = _sums(frames, windows)
        events = events.at_rate(LABEL_RATE)
        alone = (np.bincount(events.frame)[events.frame] == 1) & (events.frame < len(by_frame))
        events = events.select(alone)
        cells = np.column_stack([events.label, np.rint(events.direction / _CELL)])
        source = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
        labelled, heard = unit(_sums(source, events.direction)), _sums(source, by_frame[events.frame])
        audible = heard[:, 3] > 0
        labelled, heard = labelled[audible], heard[audible]
        if self.array == STEREO:  # the level difference gives y, and folding the rest
            heard[:, 0] = np.sqrt(np.maximum(heard[:, 3] ** 2 - heard[:, 1] ** 2, 0))
        return np.stack([labelled, (fold_to_front if level else unit)(heard[:, :3])], axis=1)


def _sums(group: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.stack([np.bincount(group, column) for column in rows.T], axis=1).astype(float)


@dataclass(frozen=True)
class _Explanation:
    words: list[str]
    error: float  # median degrees that remain


def misalignment(pairs: np.ndarray, level: bool = False) -> str | None:
    """What is wrong with the labels in `pairs`, if anything clearly is. `level` ones can only be mirrored."""
    if not len(pairs):
        return None
    labelled, heard = pairs[:, 0], pairs[:, 1]
    explanations = []
    for mirror, flip, turn in product([False, True], *[[False] if level else [False, True]] * 2):
        moved = heard * [1, -1 if mirror else 1, -1 if flip else 1]
        flat = (labelled[:, 0] + 1j * labelled[:, 1]) * (moved[:, 0] - 1j * moved[:, 1])
        yaw = float(np.angle(flat.sum(), deg=True)) if turn else 0.0
        error = np.median(angle_between(Transform.rotation(yaw).apply(moved), labelled))
        words = ["mirrored left to right"] * mirror + ["mirrored top to bottom"] * flip
        explanations.append(_Explanation(words + [f"turned by {yaw:+.0f}°"] * turn, float(error)))
    as_is = explanations[0].error
    # Reflections mislead for any one source, so few sources need a large gain, and allow few free choices.
    margin = 12 + 40 / np.sqrt(len(pairs))
    best = min(explanations, key=lambda each: each.error + margin / 4 * len(each.words))
    if best.error < as_is / 2 and as_is - best.error > margin:
        return (
            f"labels are {' and '.join(best.words)} against the sound "
            f"({as_is:.0f}° off; {best.error:.0f}° once that is undone)"
        )
    if not level and as_is > 25 + 2 * margin:
        return f"labels are {as_is:.0f}° off the sound, and no turn or mirror explains it"
    return None
