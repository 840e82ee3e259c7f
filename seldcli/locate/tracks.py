"""Track numbers that stay with their sources."""

import math

import numpy as np

from seldcli.locate.peaks import MOST_SOURCES

_SAME_SOURCE = 2 * math.sin(math.radians(25) / 2)  # the chord of the farthest that a source moves unheard
_STALENESS = 0.01  # added to that chord for each frame unheard, up to a second, to favour a sounding track


class Tracks:
    """Each track remembers where it was last heard, however long ago.

    A source takes the nearest one, so a talker who returns gets the same number. A source in a new place
    takes the track that has been silent for longest.
    """

    def __init__(self) -> None:
        self._places = [[math.inf] * 3] * MOST_SOURCES
        self._last_heard = [-1] * MOST_SOURCES

    def follow(self, frame: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """The track of each row. Rows come in order of their frames, each frame in one call."""
        directions, numbers = direction.tolist(), []
        frames, starts, counts = np.unique(frame, return_index=True, return_counts=True)
        for now, start, count in zip(frames.tolist(), starts.tolist(), counts.tolist(), strict=True):
            numbers += self._assign(now, directions[start : start + count])
        return np.array(numbers, int)

    def _assign(self, now: int, directions: list[list[float]]) -> list[int]:
        offers = []
        for row, direction in enumerate(directions):
            for track, place in enumerate(self._places):
                distance = math.dist(direction, place)
                if distance < _SAME_SOURCE:
                    offers.append(
                        (distance + _STALENESS * min(now - self._last_heard[track], 10), row, track)
                    )
        chosen: dict[int, int] = {}
        for _, row, track in sorted(offers):
            if row not in chosen and track not in chosen.values():
                chosen[row] = track
        for row, direction in enumerate(directions):
            if row not in chosen:
                free = (track for track in range(MOST_SOURCES) if track not in chosen.values())
                chosen[row] = min(free, key=self._last_heard.__getitem__)
            self._places[chosen[row]] = direction
            self._last_heard[chosen[row]] = now
        return [chosen[row] for row in range(len(directions))]
