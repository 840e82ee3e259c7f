"""The sources in each label frame: peaks of the votes, each with the chance that it sounds just then."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from seldcli.geometry import unit
from seldcli.locate.votes import COHERENT, DIRECT, VECTOR, closeness, lattice

MOST_SOURCES = 4
LOOKAHEAD = 3  # label frames
_LOOKBACK = 9
_APART = np.cos(np.radians(22))  # nearer peaks are one source

# How much a frame's votes count in a frame one, two or more away.
_PEAK_FADE = 0.6 ** np.abs(np.arange(-LOOKAHEAD, LOOKAHEAD + 1, dtype=np.float32))
_PRESENCE_FADE = 0.75 ** np.arange(LOOKAHEAD + 1, dtype=np.float32)
_LEAD_FADE = 0.88 ** np.arange(_LOOKBACK + 1, dtype=np.float32)
_FEW_DIRECT, _FEW_COHERENT = 0.8, 0.1  # votes so few that any noise has them
# A logistic regression on the training scenes of the benchmarks, which gives the log odds of a source from:
_BY_LEAD = 5.8  # its best recent share of the strongest direction's votes, which an echo never wins
_BY_PRESENCE = 1.4  # the logarithm of its votes up to the frame or from it on, whichever are fewer
_BIAS = -2.2


def peaks(tallies: Iterable[np.ndarray], threshold: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of directions, (frames, MOST_SOURCES, 3), and confidences, which are 0 under the threshold."""
    shape = 5, len(lattice().points)
    context = np.zeros((_LOOKBACK, *shape), np.float32)
    for block in chain(tallies, [np.zeros((LOOKAHEAD, *shape), np.float32)]):
        context = np.concatenate([context[-_LOOKBACK - LOOKAHEAD :], block])
        if len(context) > _LOOKBACK + LOOKAHEAD:
            yield _peaks(context, threshold)


def _peaks(context: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """For the frames of the tallies that have their full context."""
    count = len(context) - _LOOKBACK - LOOKAHEAD
    first = _LOOKBACK - LOOKAHEAD
    fades = sum(
        fade * np.eye(count, len(context), first + n, np.float32) for n, fade in enumerate(_PEAK_FADE)
    )
    pooled = (fades @ context[:, : DIRECT + 1].reshape(len(context), -1)).reshape(count, DIRECT + 1, -1)

    point, is_peak = _highest_points(pooled[:, DIRECT])
    confidence = _confidence(context, point)
    is_source = is_peak & (confidence >= threshold)
    directions = np.zeros((count, MOST_SOURCES, 3), np.float32)
    frame = np.nonzero(is_source)[0]
    directions[is_source] = _climb(point[is_source], pooled[frame, VECTOR])

    repeats_higher = np.tril(directions @ directions.mT > _APART, -1).any(axis=2)
    return directions, np.where(is_source & ~repeats_higher, confidence, 0)


def _highest_points(votes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's highest local maxima, in order, and which of them exist."""
    by_point = np.ascontiguousarray(votes.T)
    around = by_point.copy()
    for adjacent in lattice().adjacent:
        np.maximum(around, by_point[adjacent], out=around)
    heights = np.where(votes >= around.T, votes, 0)
    frames = np.arange(len(votes))
    point = np.empty((len(votes), MOST_SOURCES), int)
    is_peak = np.empty(point.shape, bool)
    for rank in range(MOST_SOURCES):
        point[:, rank] = highest = heights.argmax(axis=1)
        is_peak[:, rank] = heights[frames, highest] > 0
        heights[frames, highest] = 0
    return point, is_peak


def _confidence(context: np.ndarray, point: np.ndarray) -> np.ndarray:
    """Votes on both sides of a frame bridge a pause, yet add little before or after a sound."""
    now = _LOOKBACK + np.arange(len(point))[:, None, None]
    point = point[..., None]
    recent = now - np.arange(_LOOKBACK + 1)
    strongest = context[:, DIRECT].max(axis=1) + _FEW_DIRECT
    lead = (context[recent, DIRECT, point] / strongest[recent] * _LEAD_FADE).max(axis=2)
    steps = np.arange(LOOKAHEAD + 1)
    before = (context[now - steps, COHERENT, point] * _PRESENCE_FADE).max(axis=2)
    after = (context[now + steps, COHERENT, point] * _PRESENCE_FADE).max(axis=2)
    presence = np.log(np.minimum(before, after) + _FEW_COHERENT)
    log_odds = _BIAS + _BY_LEAD * lead + _BY_PRESENCE * presence
    return 1 / (1 + np.exp(-log_odds))


def _climb(point: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """From lattice points to the peaks beside them, by mean shift over vectors shaped (peaks, 3, points)."""
    points = lattice().points
    directions = points[point]
    for _ in range(3):
        directions = unit((vectors @ closeness(directions @ points.T)[..., None])[..., 0])
    return directions
