"""Single sources and backgrounds in FOA, each in a room of its own, for training to mix into scenes."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from seldcli.events import Events
from seldcli.geometry import XYZ, to_vectors
from seldcli.spec.common import LABEL_RATE
from seldcli.spec.scenes import SYNTH_RATE, SceneSettings
from seldcli.synth.activity import clip_of
from seldcli.synth.background import field_of
from seldcli.synth.field import FRAME, FREQUENCIES, HOP, SPREAD, convolve, diffuse
from seldcli.synth.flaws import Flaws
from seldcli.synth.rooms import Shoebox
from seldcli.synth.signals import SoundMaker, colour, log_uniform
from seldcli.synth.unknown import steady_sound

RT60 = (0.15, 1.6)  # seconds
# The level of the echoes against a shoebox's, which is drier than measured rooms. Sounds must reach that of
# steady machinery, or a network takes any lasting sound in a live room for background.
_ECHOES, _STEADY_ECHOES = (0.45, 2.5), (0.7, 2.5)
LONGEST_SOUND = 6 * SYNTH_RATE  # samples; more than a network hears at once
PAUSE = 10  # frames of silence that stay within an event, as between ticks or barks
_TAIL = 5 * FRAME  # samples of reverberation that are kept after a sound
_LEAD = 120  # samples before a response, in which the microphone's filters ring
_HIGHEST = 60  # degrees of elevation, up or down
_TURNING = (10, 45)  # degrees a second
_STEADY_SOURCES = (0, 1, 1, 2)  # in a background; one of these counts is drawn


def source_stem(maker: SoundMaker, label: int, rng: Generator) -> tuple[np.ndarray, Events]:
    """One sound as a microphone hears it, shaped (4, samples) in whole label frames, and its labels."""
    clip = clip_of(maker(rng), int(rng.integers(FRAME)), LONGEST_SOUND, rng, PAUSE)
    azimuth, elevation = rng.uniform(-180, 180), rng.uniform(-_HIGHEST, _HIGHEST)
    wet = convolve(clip.samples, _response(to_vectors([azimuth], elevation), rng))
    length = len(clip.active) * FRAME + _TAIL
    audio = np.pad(wet[:, :length], ((0, 0), (0, max(0, length - wet.shape[1]))))

    turning = 0.0
    if rng.random() < SceneSettings.moving:
        turning = rng.choice([-1, 1]) * rng.uniform(*_TURNING)
        _turn(audio, turning)
    frames = np.flatnonzero(clip.active)
    directions = to_vectors(azimuth + turning * (frames + 0.5) / LABEL_RATE, elevation)
    return audio, Events(frames, np.full_like(frames, label), np.zeros_like(frames), directions)


def background_stem(samples: int, rng: Generator) -> np.ndarray:
    """A room in which nothing happens: diffuse noise, and up to two steady sources. Shaped (4, samples)."""
    spectrum = colour(rng, len(FREQUENCIES), rng.uniform(1, 4), rng.uniform(-8, 0.5), 12)
    spectrum /= np.sqrt(np.mean(spectrum**2))
    levels = np.broadcast_to(spectrum, (samples // HOP + 2, len(spectrum)))
    audio = diffuse(levels, rng, None)[:, HOP : HOP + samples]
    flaws = Flaws.draw(rng, len(audio))
    flaws.apply(audio)
    for _ in range(rng.choice(_STEADY_SOURCES)):
        taps = _response(to_vectors([rng.uniform(-180, 180)], rng.uniform(-90, 90)), rng, _STEADY_ECHOES)
        settling = taps.shape[1]
        wet = convolve(steady_sound(rng, settling + samples), taps)[:, settling : settling + samples]
        audio += wet * (log_uniform(rng, 0.3, 5) / wet[0].std())
    flaws.add_hiss(audio, 0.3 * float(audio[0].std()))
    return audio


def recorded_stem(kept: Sequence[np.ndarray], samples: int, rng: Generator) -> np.ndarray:
    """A stretch of the user's backgrounds. One without directions is as often a source in a room."""
    audio = field_of(kept, rng, samples, None)
    if rng.random() < np.mean([len(each) == 1 for each in kept]) / 2:
        taps = _response(to_vectors([rng.uniform(-180, 180)], rng.uniform(-_HIGHEST, _HIGHEST)), rng)
        mono = [each[0] for each in kept if len(each) == 1]
        sound = mono[rng.integers(len(mono))]
        dry = sound.take(rng.integers(len(sound)) + np.arange(taps.shape[1] + samples), mode="wrap")
        return convolve(dry, taps)[:, taps.shape[1] : taps.shape[1] + samples]
    return audio


def _response(direction: np.ndarray, rng: Generator, echoes: tuple[float, float] = _ECHOES) -> np.ndarray:
    """Of a new room and a new microphone to a source in a direction shaped (1, 3)."""
    response = Shoebox.draw(rng, RT60).respond(direction, rng, None)
    taps = np.pad(response.late, ((0, 0), (_LEAD, 0)))
    taps[:, _LEAD : _LEAD + response.early.shape[2]] += response.early[:, 0]
    taps[:, _LEAD + SPREAD :] *= log_uniform(rng, *echoes)
    Flaws.draw(rng, len(taps)).apply(taps)
    return taps


def _turn(audio: np.ndarray, degrees_a_second: float) -> None:
    """Turn the whole field about the vertical, which costs far less than moving a source through a room."""
    angles = np.arange(audio.shape[1], dtype=np.float32) * float(np.radians(degrees_a_second) / SYNTH_RATE)
    cos, sin = np.cos(angles), np.sin(angles)
    x, y, _ = XYZ
    audio[x], audio[y] = cos * audio[x] - sin * audio[y], sin * audio[x] + cos * audio[y]
