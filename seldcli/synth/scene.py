"""One scene: what sounds when and where, and the audio and labels that follow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from seldcli.events import Events
from seldcli.geometry import angle_between, to_vectors, unit
from seldcli.spec.common import LABEL_RATE
from seldcli.spec.scenes import SYNTH_RATE, SceneSettings
from seldcli.synth.activity import Clip, clip_of
from seldcli.synth.field import FRAME, FREQUENCIES, HOP, convolve, diffuse
from seldcli.synth.generated import CLASSES, Voice, clutter
from seldcli.synth.rooms import USUAL_DISTANCE, Response, Room, Shoebox

LEVEL = 0.025  # RMS of a direct sound at 1 m, give or take 3 dB
SEPARATION = 25  # degrees between labelled sources at once, where a few tries find that


@dataclass(frozen=True, eq=False)
class Source:
    label: int | None  # None for an interferer
    track: int
    start: int  # label frame
    clip: Clip
    path: np.ndarray  # the direction at each boundary of its frames, or the only one

    @property
    def frames(self) -> np.ndarray:
        return self.start + np.arange(len(self.clip.active))

    def per_frame(self, along_path: np.ndarray) -> np.ndarray:
        if len(along_path) == 1:
            return along_path.repeat(len(self.frames), axis=0)
        return (along_path[:-1] + along_path[1:]) / 2


@dataclass(frozen=True, eq=False)
class Scene:
    audio: dict[str, np.ndarray]  # (samples, channels) at SYNTH_RATE
    events: Events  # with distances


def make_scene(
    rng: Generator,
    settings: SceneSettings,
    voices: Sequence[Voice] = tuple(CLASSES.values()),
    room: Room | None = None,
    interferer: Voice = clutter,
    mic: bool = False,
    first_label: int = 0,
) -> Scene:
    """FOA, stereo and, if asked, MIC audio of one scene, in a simulated room unless one is given."""
    samples = round(settings.seconds * SYNTH_RATE)
    room = room or Shoebox.draw(rng, settings.rt60)
    audio = _background(rng, samples, settings.snr, mic)
    rows = []
    for source in _Plan(rng, settings, samples).sources(voices, interferer, first_label):
        response = room.respond(source.path, rng, mic)
        wet = _spatialise(source.clip.samples * (LEVEL * 10 ** rng.uniform(-0.15, 0.15)), response)
        span = audio[:, source.start * FRAME :][:, : wet.shape[1]]
        span += wet[:, : span.shape[1]]
        if source.label is not None:
            tags = [np.full_like(source.frames, tag) for tag in (source.label, source.track)]
            places = [unit(source.per_frame(source.path)), source.per_frame(response.distances)]
            rows.append([column[source.clip.active] for column in (source.frames, *tags, *places)])
    frame, label, track, direction, distance = map(np.concatenate, zip(*rows, strict=True))
    events = Events(frame, label, track, direction, distance).select(np.lexsort((track, label, frame)))
    return Scene(_arrays(audio), events)


class _Plan:
    """Fills one track after another with sounds and pauses."""

    def __init__(self, rng: Generator, settings: SceneSettings, samples: int) -> None:
        self.rng, self.settings, self.samples = rng, settings, samples
        frames = -(-samples // FRAME)
        self.labels = np.full((settings.polyphony, frames), -1)
        self.directions = np.zeros((settings.polyphony, frames, 3))

    def sources(self, voices: Sequence[Voice], interferer: Voice, first_label: int) -> Iterator[Source]:
        rng, tracks = self.rng, self.settings.polyphony
        longest_pause = min(2 * SYNTH_RATE, 0.4 * self.samples)  # so that the shortest scene has an event
        for track in range(tracks + self.settings.interferers):
            onset = int(rng.uniform(0, longest_pause))
            while True:
                start, lead = divmod(onset, FRAME)
                label, may_double = None, rng.random() < self.settings.same_class
                if track < tracks:
                    label = self._label(start, len(voices), may_double, first_label)
                sound = (interferer if label is None else voices[label])(rng)
                clip = clip_of(sound, lead, self.samples - start * FRAME, rng)
                span = slice(start, start + len(clip.active))
                if label is None or may_double or not (self.labels[:, span] == label).any():
                    source = Source(label, track, start, clip, self._path(span))
                    if label is not None:
                        self.labels[track, span] = label
                        self.directions[track, span] = source.per_frame(source.path)
                    yield source
                    onset = span.stop * FRAME + int(rng.uniform(0.15, 1) * longest_pause)
                else:
                    onset += 2 * FRAME
                if onset > self.samples - 3 * FRAME:
                    break

    def _label(self, start: int, classes: int, may_double: bool, first: int) -> int:
        if not self.directions.any():
            return first % classes
        coming = self.labels[:, start:].T.ravel()
        if may_double and coming.max() >= 0:
            return int(coming[coming >= 0][0])
        return int(self.rng.integers(classes))

    def _path(self, span: slice) -> np.ndarray:
        rng = self.rng
        moves = rng.random() < self.settings.moving
        seconds = np.arange(1 + moves * (span.stop - span.start)) / LABEL_RATE
        for _ in range(10):
            azimuth = rng.uniform(-180, 180) + rng.choice([-1, 1]) * rng.uniform(10, 45) * seconds
            path = to_vectors(azimuth, np.clip(rng.uniform(-45, 45) + rng.uniform(-8, 8) * seconds, -60, 60))
            if angle_between(self.directions[:, span], path[moves:]).min() > SEPARATION:
                break
        return path


def _spatialise(sound: np.ndarray, response: Response) -> np.ndarray:
    _, points, length = response.early.shape
    if points == 1:
        taps = response.late.copy()
        taps[:, :length] += response.early[:, 0]
        return convolve(sound, taps)
    # Each point of the path takes the sound from a frame before it to a frame after, faded in and out.
    padded = np.pad(sound, (FRAME, points * FRAME - len(sound))).reshape(-1, FRAME)
    fade = np.linspace(0, 1, FRAME, endpoint=False, dtype=np.float32)
    pieces = convolve(np.hstack([padded[:-1] * fade, padded[1:] * (1 - fade)]), response.early)
    wet = np.pad(convolve(sound, response.late), ((0, 0), (FRAME, 2 * FRAME)))
    for point in range(points):
        wet[:, point * FRAME :][:, : pieces.shape[-1]] += pieces[:, point]
    return wet[:, FRAME:]


def _background(rng: Generator, samples: int, snr: tuple[float, float], mic: bool) -> np.ndarray:
    """Diffuse noise of a random colour."""
    ripple = np.interp(np.log1p(FREQUENCIES / 100), np.arange(6), rng.uniform(0.6, 1.4, 6))
    colour = ripple * (1 + FREQUENCIES / 150) ** -rng.uniform(0.3, 0.9) * (FREQUENCIES > 0)
    colour *= LEVEL / USUAL_DISTANCE * 10 ** (-rng.uniform(*snr) / 20) / np.sqrt(np.mean(colour**2))
    levels = np.broadcast_to(colour, (samples // HOP + 2, len(colour)))
    return diffuse(levels, rng, mic)[:, HOP : HOP + samples]


def _arrays(audio: np.ndarray) -> dict[str, np.ndarray]:
    # Level tells distance, so a scene is turned down only if it must be. Stereo peaks at twice FOA at most.
    audio *= 0.49 / max(0.49, audio[:4].max(), -audio[:4].min())
    w, y = audio[:2]
    arrays: dict[str, np.ndarray] = {"foa": audio[:4].T, "stereo": np.stack([w + y, w - y]).T}
    if len(audio) > 4:
        arrays["mic"] = audio[4:].T / max(1, np.abs(audio[4:]).max() / 0.98)
    return arrays
