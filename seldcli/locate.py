"""Directions of whatever sounds in FOA audio, from its intensity alone.

Each cell of the spectrum votes for the direction of its intensity, with more weight the likelier it is to be
direct sound. Diffuse sound scatters its votes, and a source piles them up. Only ratios count, never a level.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain
from pathlib import Path

import numpy as np

from seldcli.events import Events
from seldcli.geometry import XYZ, unit
from seldcli.io.atomic import writing
from seldcli.io.audio import open_audio
from seldcli.io.labels.writer import write_pieces
from seldcli.spatial.stft import Stft, real_product
from seldcli.spec.audio import AudioOptions

# A short window keeps an onset apart from its echoes.
_STFT = Stft(480, 240, padding="edge")
RATE = 24_000
_PER_LABEL = 10
LOOKAHEAD = 3  # label frames

_BINS = slice(4, 121)  # 200 to 6000 Hz; real microphones point wrongly above that
_MEMORY = 0.7  # per 10 ms, of the level that an onset must exceed
_STEADY = 0.03  # weight of a cell that is no onset
_COHERENT = 0.7  # coherence of pressure and velocity above which a cell votes
_RADIUS = 6  # of the lattice on which votes are counted; about 10 degrees a step
_SHARPNESS = 25.0  # of the kernel that gathers votes: half height at 14 degrees
_FADE = 0.6 ** np.abs(np.arange(-LOOKAHEAD, LOOKAHEAD + 1, dtype=np.float32))  # of other frames' votes
_ENOUGH = (0.5, 1.0)  # votes in a frame, for a first and a second source
_WEAKEST = 0.15  # of the strongest direction's votes; anything less is its echo
_APART = np.cos(np.radians(35))


def locate(audio: Iterable[np.ndarray]) -> Iterator[Events]:
    """The rows of consecutive spans, as soon as they are known, from ACN/SN3D blocks at RATE."""
    context = silence = np.zeros((LOOKAHEAD, 5, len(_grid()[0])), np.float32)
    tracks, first = np.zeros((2, 3)), 0  # where each was last heard
    for tallies in chain(_tallies(_votes(audio)), [silence]):
        context = np.concatenate([context[-2 * LOOKAHEAD :], tallies])
        if len(context) > 2 * LOOKAHEAD:
            found = _sources(context)
            frame, rank = np.nonzero(found.any(axis=2))
            track = rank ^ _swaps(found, tracks)[frame]
            yield Events(
                frame + first, np.zeros_like(frame), track, found[frame, rank], until=first + len(found)
            )
            first += len(found)


def locate_file(
    path: Path, out: Path, reading: AudioOptions = AudioOptions(), dialect: str | None = None
) -> None:
    """Write a recording's rows as a label file; either path may be `-`."""
    with open_audio(path, reading, "foa") as recording, writing(out) as file:
        write_pieces(
            file, (each.folded(recording.fold) for each in locate(recording.blocks(RATE))), dialect, path
        )


def _votes(audio: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Blocks of each cell's direction, shaped (3, frames, bands), and its weight."""
    previous = level = None
    for frames in _STFT.frames(audio):
        spectrum = _STFT.spectra(frames)
        power = real_product(spectrum, spectrum)
        products = [*real_product(spectrum[:1], spectrum[XYZ]), power[0], power[1:].sum(axis=0)]
        bins = np.array([each[:, _BINS] for each in products])
        bins[3:] += 1e-11 * power[0].max(axis=1, keepdims=True)  # rounding errors are coherent too
        bands = bins[..., :-2:2] + bins[..., 1:-1:2] + bins[..., 2::2]
        if previous is None or level is None:
            previous, level = bands[:, :1], 4 * bands[3:, 0].sum(axis=0)  # half of this frame is padding
        cells = bands + np.concatenate([previous, bands[:, :-1]], axis=1)
        previous = bands[:, -1:]

        energy = cells[3] + cells[4] + 1e-30
        before = np.empty_like(energy)
        for frame, now in enumerate(energy):
            before[frame], level = level, now + _MEMORY * (level - now)
        onset = np.maximum(energy - before, 0) / energy
        flow = cells[:3] / (np.sqrt(cells[3]) * np.sqrt(cells[4]) + 1e-30)
        coherence = np.linalg.norm(flow, axis=0)
        weight = (_STEADY + onset**2) * np.maximum(coherence - _COHERENT, 0) / (1 - _COHERENT)
        yield flow / np.maximum(coherence, _COHERENT), weight


def _tallies(votes: Iterable[tuple[np.ndarray, np.ndarray]]) -> Iterator[np.ndarray]:
    """Per label frame and grid point: the votes' x, y and z, and the excess around it, damped and plain."""
    points, lookup, kernel = _grid()

    def finished(counts: np.ndarray) -> np.ndarray:
        excess = np.maximum(counts[:, 3] @ kernel, 0)[:, None]
        # One loud onset should not outvote the frames around it.
        damping = (excess.max(axis=2, keepdims=True) + _ENOUGH[0]) ** -0.5
        return np.concatenate([counts[:, :3] * damping, excess * damping, excess], axis=1)

    open_frame, filled = np.zeros((1, 4, len(points)), np.float32), 0
    for directions, weight in votes:
        label = (filled + np.arange(len(weight))) // _PER_LABEL
        whole, filled = divmod(filled + len(weight), _PER_LABEL)
        nearest = lookup[tuple(np.rint(directions * _RADIUS + _RADIUS).astype(int))]
        slots, size = (nearest + label[:, None] * len(points)).ravel(), (whole + 1) * len(points)
        sums = [np.bincount(slots, each.ravel(), size) for each in (*(directions * weight), weight)]
        counts = np.array(sums, np.float32).reshape(4, whole + 1, -1).swapaxes(0, 1)
        counts[:1] += open_frame
        yield finished(counts[:whole])
        open_frame = counts[whole:]
    if filled:
        yield finished(open_frame)


def _sources(context: np.ndarray) -> np.ndarray:
    """(frames, 2, 3) directions, the stronger first or else zero, for the tallies with full context."""
    points, count = _grid()[0], len(context) - 2 * LOOKAHEAD
    fades = sum(fade * np.eye(count, len(context), step, np.float32) for step, fade in enumerate(_FADE))
    sums = (fades @ context.reshape(len(context), -1)).reshape(count, 5, -1)
    plain = np.array([fade * context[step : step + count, 4] for step, fade in enumerate(_FADE)])
    # Votes on both sides bridge a pause, yet add no frame before or after a sound.
    heard = np.minimum(plain[: LOOKAHEAD + 1].max(axis=0), plain[LOOKAHEAD:].max(axis=0))
    excess = sums[:, 3]
    candidates = excess * (excess > _WEAKEST * excess.max(axis=1, keepdims=True))
    found = np.zeros((count, 2, 3), np.float32)
    for rank, enough in enumerate(_ENOUGH):
        candidates *= heard > enough
        rows = np.flatnonzero(candidates.any(axis=1))
        vectors, directions = sums[rows, :3], points[candidates[rows].argmax(axis=1)]
        for _ in range(3):  # climb from the grid to the peak
            directions = unit((vectors @ _closeness(directions @ points.T)[..., None])[..., 0])
        is_new = (directions * found[rows, 0]).sum(axis=1) < _APART
        found[rows, rank] = directions * is_new[:, None]
        candidates[rows] *= directions @ points.T < _APART
    return found


def _swaps(found: np.ndarray, tracks: np.ndarray) -> np.ndarray:
    """In which frames the stronger source continues the second track. `tracks` follows the sources."""
    swaps = np.zeros(len(found), int)
    for frame in np.flatnonzero(found[:, 0].any(axis=1)):
        pair = found[frame]
        swaps[frame] = swap = int(np.vdot(tracks, pair[::-1]) > np.vdot(tracks, pair))
        tracks *= 0.9
        tracks[swap] = pair[0]
        if pair[1].any():
            tracks[1 - swap] = pair[1]
    return swaps


def _closeness(cosines: np.ndarray) -> np.ndarray:
    return np.exp(_SHARPNESS * (cosines - 1))


@cache
def _grid() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Directions of the lattice points near a sphere, each point's index, and the kernel between them."""
    lattice = np.moveaxis(np.indices([2 * _RADIUS + 1] * 3, np.float32), 0, -1) - _RADIUS
    nearest, farthest = (np.linalg.norm((np.abs(lattice) + side).clip(0), axis=-1) for side in (-0.5, 0.5))
    shell = (nearest <= _RADIUS) & (farthest >= _RADIUS)
    points = unit(lattice[shell])
    lookup = (np.cumsum(shell).reshape(shell.shape) - 1) * shell
    return points, lookup, _closeness(points @ points.T) - 1 / (2 * _SHARPNESS)  # even votes sum to zero
