"""What sounds when, and from where, in one scene."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from seldcli.geometry import angle_between, to_vectors
from seldcli.spec.common import LABEL_RATE
from seldcli.spec.scenes import SYNTH_RATE, SceneSettings
from seldcli.synth.activity import Clip, clip_of
from seldcli.synth.field import FRAME
from seldcli.synth.signals import SoundMaker, log_uniform

_SEPARATION = 25  # degrees between labelled sources at once, where `_TRIES` tries find that
_TRIES = 10
_PLAIN_PAUSE = 2 * SYNTH_RATE  # the most samples between the sounds of a track, in a plain scene
_QUIETEST_PAUSE = 12 * SYNTH_RATE  # other scenes each draw theirs, up to this
_PAUSE_SHARE = 0.4  # of a scene that a pause may last, so that the shortest scene has an event
_SHORTEST_PAUSE = 0.15  # of the longest
_LAST_ONSET = 3 * FRAME  # samples before the end; less of a sound could not be recognised
_NO_CLASS = -1


@dataclass(frozen=True, eq=False)
class PlacedSound:
    """A dry sound with its time and path in a scene."""

    label: int | None  # None for an interferer
    track: int
    start: int  # label frame
    clip: Clip
    path: np.ndarray  # (points, 3): the direction at each boundary of its frames, or the only one

    @property
    def frames(self) -> np.ndarray:
        return self.start + np.arange(len(self.clip.active))

    def per_frame(self, along_path: np.ndarray) -> np.ndarray:
        """Values at the points of its path, as they are in the middle of each frame."""
        if len(along_path) == 1:
            return along_path.repeat(len(self.frames), axis=0)
        return (along_path[:-1] + along_path[1:]) / 2


class Schedule:
    """Fills one track after another with sounds and pauses.

    `places`, shaped (places, 3), are the only directions that sources may have; without it they go anywhere.
    """

    def __init__(
        self, rng: Generator, settings: SceneSettings, samples: int, places: np.ndarray | None = None
    ) -> None:
        self.rng, self.settings, self.samples, self.places = rng, settings, samples, places
        frames = math.ceil(samples / FRAME)
        self.labels = np.full((settings.polyphony, frames), _NO_CLASS)
        self.directions = np.zeros((settings.polyphony, frames, 3))

    def sounds(
        self, makers: Sequence[SoundMaker], interferer: SoundMaker, first_label: int | None
    ) -> Iterator[PlacedSound]:
        """The labelled tracks' sounds, then the interferers'.

        The very first has the class `first_label`. With None, there are only interferers.
        """
        rng, settings = self.rng, self.settings
        labelled_tracks = 0 if first_label is None else settings.polyphony
        usual_pause = _PLAIN_PAUSE if settings.plain else log_uniform(rng, _PLAIN_PAUSE, _QUIETEST_PAUSE)
        longest_pause = min(usual_pause, _PAUSE_SHARE * self.samples)
        for track in range(labelled_tracks + settings.interfering_tracks):
            onset = int(rng.uniform(0, longest_pause))
            while True:
                start, lead = divmod(onset, FRAME)
                may_double = rng.random() < self.settings.same_class
                label = None
                if first_label is not None and track < labelled_tracks:
                    label = self._label(start, len(makers), may_double, first_label)
                maker = interferer if label is None else makers[label]
                clip = clip_of(maker(rng), lead, self.samples - start * FRAME, rng, settings.label_pause)
                span = slice(start, start + len(clip.active))
                doubles = label is not None and (self.labels[:, span] == label).any()
                if doubles and not may_double:
                    onset += 2 * FRAME
                else:
                    yield self._place(label, track, span, clip)
                    onset = span.stop * FRAME + int(rng.uniform(_SHORTEST_PAUSE, 1) * longest_pause)
                if onset > self.samples - _LAST_ONSET:
                    break

    def _label(self, start: int, classes: int, may_double: bool, first: int) -> int:
        if not self.directions.any():
            return first % classes
        coming = self.labels[:, start:].T.ravel()  # in order of time
        coming = coming[coming != _NO_CLASS]
        if may_double and len(coming):
            return int(coming[0])
        return int(self.rng.integers(classes))

    def _place(self, label: int | None, track: int, span: slice, clip: Clip) -> PlacedSound:
        path = self._free_path(span) if self.places is None else self._free_place(span, self.places)
        sound = PlacedSound(label, track, span.start, clip, path)
        if label is not None:
            self.labels[track, span] = label
            self.directions[track, span] = sound.per_frame(path)
        return sound

    def _free_path(self, span: slice) -> np.ndarray:
        rng = self.rng
        moves = rng.random() < self.settings.moving
        points = span.stop - span.start + 1 if moves else 1
        seconds = np.arange(points) / LABEL_RATE
        for _ in range(_TRIES):
            azimuth = rng.uniform(-180, 180)
            turning = rng.choice([-1, 1]) * rng.uniform(10, 45)  # degrees a second
            elevation = rng.uniform(-45, 45)
            rising = rng.uniform(-8, 8)
            path = to_vectors(azimuth + turning * seconds, np.clip(elevation + rising * seconds, -60, 60))
            at_frame_ends = path[1:] if moves else path
            if angle_between(self.directions[:, span], at_frame_ends).min() > _SEPARATION:
                break
        return path

    def _free_place(self, span: slice, places: np.ndarray) -> np.ndarray:
        """One of the places that is clear of the other sources, or else as far from them as any."""
        others = self.directions[:, span].reshape(-1, 1, 3)
        clearance = np.minimum(angle_between(others, places).min(axis=0), _SEPARATION)
        return self.rng.choice(places[clearance == clearance.max()], 1)
