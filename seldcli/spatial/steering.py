"""Where each cell of the spectrum comes from, for microphones at any positions.

A cell's phase differences between pairs of microphones are taken for a mix of one plane wave and diffuse
sound. Its direction is that of the plane wave which best matches what diffuse sound leaves unexplained. Only
phases count, so the microphones' gains need not be equal.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import pairwise

import numpy as np

from seldcli.geometry import SOUND_SPEED, sphere_points
from seldcli.microphones import Microphones
from seldcli.spatial.cells import CellDirections, cell_transform, with_previous
from seldcli.spatial.grid import search_grid, slowness

_LOWEST_HZ = 200  # below it, a small array's phase differences drown in its noise
_BAND_WIDTH = 0.1  # of a band's frequency
_FEWEST_BINS = 3  # in a band
_SPARSE = 0.2  # metres between neighbours, past which phases change so fast that bands are single bins
_SMOOTHING = 0.75  # the weight in a cell of the bands beside it, and of the frame before
# A high band matches several directions, as its phases wrap. The bands below say which is meant.
_CARRIED = 0.75  # of the response of the band below
# Radians of phase across a pair. A longer one has a beam too narrow for the grid, so it fades out.
_FADE_START, _FADE_END = 12, 20
_WIDE = 0.12  # metres of a typical pair, past which few pairs are short enough, so the grid is twice as fine
_MOST_PAIRS = 128  # more add time, and no accuracy
_DIFFUSE_WAVES = 200  # that stand for a diffuse field
_FAINT_DIFFUSE = 0.3  # the squared length at which a diffuse field's pattern is only half discounted


class DirectionFinder:
    """For spectra of `cell_transform`. A pattern holds the cosine and sine of each pair's phase."""

    def __init__(self, array: Microphones, rate: int, highest_hz: float) -> None:
        self._first, self._second, lengths = _pairs(array)
        hertz = cell_transform(rate).hertz(rate)
        fineness = 2 if np.median(lengths) > _WIDE else 1
        radians_per_hertz = 2 * np.pi * lengths / SOUND_SPEED
        highest_hz = min(highest_hz, _FADE_END / radians_per_hertz.min())
        self.edges = _band_edges(hertz, highest_hz, 1 if lengths.min() > _SPARSE else _FEWEST_BINS)
        self._blend = _blending(self.edges)
        self._grid = search_grid(array.fold, fineness)
        hertz = hertz[: self.edges[-1]]

        waves = array.steering(hertz, slowness(self._grid.points, array.fold)).T.astype(
            np.complex64, order="C"
        )
        self._diffuse = self._diffuse_pattern(array, hertz)[:, None]
        radians = self._band_means(hertz)[:, None, None] * radians_per_hertz.repeat(2)
        fade = np.clip((_FADE_END - radians) / (_FADE_END - _FADE_START), 0, 1)
        patterns = (self._patterns(waves / np.abs(waves)) - self._diffuse) * fade

        # The microphones' own noise weakens the diffuse pattern, so how strong that is must not count.
        diffuse = self._diffuse * fade
        diffuse /= np.sqrt(np.square(diffuse).sum(axis=2, keepdims=True) + _FAINT_DIFFUSE)
        if len(lengths) > 1:  # a lone pair has no measurement to spare
            patterns -= (patterns * diffuse).sum(axis=2, keepdims=True) * diffuse

        sizes = np.linalg.norm(patterns, axis=2) + 1e-9  # (bands, directions)
        self._templates = np.ascontiguousarray((patterns * fade / sizes[..., None]).mT, np.float32)
        # Broadside on, a plane wave looks much like diffuse sound, and a close match there proves little.
        usual = np.square(sizes).mean(axis=1, keepdims=True)
        self._to_coherence = (sizes / np.maximum(np.square(sizes), usual)).astype(np.float32)

    def cells(self, spectra: Iterable[np.ndarray]) -> Iterator[CellDirections]:
        """A block of cells for each block of spectra shaped (microphones, frames, bins)."""
        for measured in with_previous(map(self._measure, spectra), _SMOOTHING):
            directions, coherence = self._search(measured[..., :-1] - self._diffuse)
            if len(self._first) == 1:  # so its noise is told by how its phase scatters within the cell
                coherence *= np.square(measured[..., :-1]).sum(axis=2)
            yield CellDirections(directions.T, coherence.T, measured[..., -1].T)

    def with_cells(self, spectra: Iterable[np.ndarray]) -> Iterator[tuple[np.ndarray, CellDirections]]:
        """Each block of spectra with its cells. `itertools.tee` would keep dozens of blocks in memory."""
        waiting: deque[np.ndarray] = deque()

        def remembered() -> Iterator[np.ndarray]:
            for block in spectra:
                waiting.append(block)
                yield block

        for cells in self.cells(remembered()):
            yield waiting.popleft(), cells

    def _measure(self, spectra: np.ndarray) -> np.ndarray:
        """Each cell's pattern, followed by its energy: (bands, frames, 2 * pairs + 1)."""
        phases = spectra[..., : self.edges[-1]].transpose(2, 0, 1).copy()
        magnitude = np.abs(phases)
        energy = self._band_means(np.square(magnitude).mean(axis=1))
        magnitude += 1e-30
        phases *= np.reciprocal(magnitude, out=magnitude)
        return np.concatenate([self._patterns(phases), energy[..., None]], axis=2)

    def _patterns(self, phases: np.ndarray) -> np.ndarray:
        """From complex numbers of size one, (bins, microphones, frames), to (bands, frames, 2 * pairs)."""
        conjugates = phases.conj()
        sums = np.empty((len(self._blend), len(self._first), phases.shape[2]), np.complex64)
        for band, (low, high) in enumerate(pairwise(self.edges)):  # one at a time stays in the cache
            products = phases[low:high].take(self._first, axis=1)
            products *= conjugates[low:high].take(self._second, axis=1)
            products.sum(axis=0, out=sums[band])
        means = self._blend @ sums.view(np.float32).reshape(len(sums), -1)
        return np.ascontiguousarray(means.view(np.complex64).reshape(sums.shape).mT).view(np.float32)

    def _search(self, patterns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Directions shaped (bands, frames, 3), and coherences shaped (bands, frames)."""
        bands, frames = patterns.shape[:2]
        neighbours = self._grid.neighbours
        best = np.empty((bands, frames), int)
        around_best = np.empty((bands, frames, neighbours.shape[1]), np.float32)
        row_starts = np.arange(frames)[:, None] * len(neighbours)
        carried = np.zeros((frames, len(neighbours)), np.float32)
        for band in range(bands):
            response = patterns[band] @ self._templates[band]
            carried *= _CARRIED
            carried += response
            best[band] = carried.argmax(axis=1)
            around_best[band] = response.take(row_starts + neighbours[best[band]])
        directions, heights = self._grid.peaks(best, around_best)
        return directions, (heights * np.take_along_axis(self._to_coherence, best, axis=1)).clip(0, 1)

    def _band_means(self, by_bin: np.ndarray) -> np.ndarray:
        return self._blend @ np.add.reduceat(by_bin, self.edges[:-1])

    def _diffuse_pattern(self, array: Microphones, hertz: np.ndarray) -> np.ndarray:
        """The mean pattern of diffuse sound, shaped (bands, 2 * pairs)."""
        waves = array.steering(hertz, sphere_points(_DIFFUSE_WAVES)).T.astype(np.complex64, order="C")
        waves /= np.linalg.norm(waves, axis=2, keepdims=True)
        correlation = (waves @ waves.conj().mT)[:, self._first, self._second].real
        # Without their sizes, Gaussian signals correlate less: pi/4 r 2F1(1/2, 1/2; 2; r^2), within 0.02.
        growth = 0.4 * correlation**2 + 0.6 * correlation**10
        of_phases = correlation * (np.pi / 4 + (1 - np.pi / 4) * growth)
        return self._band_means(of_phases).astype(np.complex64).view(np.float32)


@lru_cache(maxsize=4)
def direction_finder(array: Microphones, rate: int, highest_hz: float) -> DirectionFinder:
    """Made once for all the files of a batch."""
    return DirectionFinder(array, rate, highest_hz)


def _pairs(array: Microphones) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """First and second microphone and length of the pairs to use, spread evenly over all lengths."""
    first, second = np.triu_indices(array.channels, 1)
    lengths = np.linalg.norm(array.points[first] - array.points[second], axis=1)
    ranks = np.linspace(0, len(lengths) - 1, min(len(lengths), _MOST_PAIRS)).round().astype(int)
    chosen = np.sort(np.argsort(lengths, kind="stable")[ranks])
    return first[chosen], second[chosen], lengths[chosen]


def _band_edges(hertz: np.ndarray, highest_hz: float, fewest_bins: int) -> np.ndarray:
    """The first bin of each band, and the bin after the last."""
    lowest, stop = np.searchsorted(hertz, [_LOWEST_HZ, min(highest_hz, hertz[-1])]).tolist()
    edges = [lowest]
    while edges[-1] < stop:
        edges.append(edges[-1] + max(fewest_bins, round(_BAND_WIDTH * edges[-1])))
    return np.array([*edges[:-1], stop])


def _blending(edges: np.ndarray) -> np.ndarray:
    """The matrix from sums over each band's bins to means over it and the bands beside it."""
    bands = len(edges) - 1
    weights = np.eye(bands) + _SMOOTHING * (np.eye(bands, k=1) + np.eye(bands, k=-1))
    return (weights / (weights @ np.diff(edges))[:, None]).astype(np.float32)
