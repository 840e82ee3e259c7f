"""One scene's audio and labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from seldcli.events import Events
from seldcli.geometry import unit
from seldcli.microphones import MIC, Microphones
from seldcli.spec.scenes import SYNTH_RATE, SceneSettings
from seldcli.synth.background import Backgrounds
from seldcli.synth.field import FOA_ROWS, FRAME, FREQUENCIES, HOP, MIC_ROWS, convolve, diffuse
from seldcli.synth.flaws import Flaws
from seldcli.synth.generated import CLASSES, clutter
from seldcli.synth.measured import ArrayRoom
from seldcli.synth.rooms import USUAL_DISTANCE, Response, Room, Shoebox
from seldcli.synth.schedule import PlacedSound, Schedule
from seldcli.synth.signals import SoundMaker, colour
from seldcli.synth.unknown import steady_sound, unknown_sound

LEVEL = 0.025  # RMS of a direct sound at 1 m
_LEVEL_SPREAD = 0.15  # powers of ten either way, which is 3 dB
_EMPTY_EVERY = 8  # one scene in so many has no events
_STEADY_CHANCE = 0.6  # that something like a fan runs throughout a scene
_STEADY_SAMPLES = 12 * SYNTH_RATE  # after which it repeats
_RECORDED_CHANCE = 0.75  # that a scene has one of the user's backgrounds, if there are any
_NOISE_RIPPLE_DB = 4
_HIGHEST_PEAK = 0.98
_HIGHEST_FOA_PEAK = _HIGHEST_PEAK / 2  # since stereo is a sum of two of its channels


@dataclass(frozen=True, eq=False)
class SyntheticScene:
    audio: dict[str, np.ndarray]  # "foa", "stereo" and "mic", each (samples, channels) at SYNTH_RATE
    events: Events  # true directions, never folded, with distances


def make_scene(
    rng: Generator,
    settings: SceneSettings,
    makers: Sequence[SoundMaker] = tuple(CLASSES.values()),
    room: Room | None = None,
    interferer: SoundMaker | None = None,
    mic: Microphones | bool = False,
    number: int = 0,
    backgrounds: Backgrounds | None = None,
) -> SyntheticScene:
    """A scene in FOA and stereo, in a simulated room unless one is given.

    `mic` adds the audio of those microphones; True stands for the DCASE tetrahedron. A room that was measured
    with microphones gives their audio alone. The scene's `number` decides its first class, or that it has
    no events. Without an `interferer`, generated sounds interfere.
    """
    samples = round(settings.seconds * SYNTH_RATE)
    room = room or Shoebox.draw(rng, settings.rt60)
    measured = room if isinstance(room, ArrayRoom) else None
    array = measured.array if measured else _microphones(mic)
    audio = _diffuse_noise(rng, samples, settings, array)
    if backgrounds and rng.random() < _RECORDED_CHANCE:
        audio += backgrounds.field(rng, samples, array) * _noise_level(rng, settings)
    if measured:
        audio[MIC_ROWS] *= measured.sensitivities[:, None]
    if not settings.plain and rng.random() < _STEADY_CHANCE:
        place = rng.choice(measured.places, 1) if measured else unit(rng.normal(size=(1, 3)))
        _add_steady_source(audio, room.respond(place, rng, array), _noise_level(rng, settings), rng)

    parts = []
    interferer = interferer or (clutter if settings.plain else unknown_sound)
    schedule = Schedule(rng, settings, samples, measured.places if measured else None)
    for sound in schedule.sounds(makers, interferer, _first_label(number, settings)):
        response = room.respond(sound.path, rng, array)
        level = LEVEL * 10 ** rng.uniform(-_LEVEL_SPREAD, _LEVEL_SPREAD)
        start = sound.start * FRAME
        wet = spatialise(sound.clip.samples * level, response)[:, : samples - start]
        audio[:, start : start + wet.shape[1]] += wet
        if sound.label is not None:
            parts.append(_events_of(sound, response))
    events = Events.concatenate(parts)
    events = events.select(np.lexsort((events.track, events.label, events.frame)))

    if not settings.plain:
        flaws = Flaws.draw(rng, len(audio))
        flaws.apply(audio)
        flaws.add_hiss(audio, _noise_level(rng, settings))
    formats = _formats(audio)
    return SyntheticScene({"mic": formats["mic"]} if measured else formats, events)


def _first_label(number: int, settings: SceneSettings) -> int | None:
    """Scenes open with each class in turn, so that a few short ones hold all. None leaves one empty."""
    if settings.plain:
        return number
    empty_before, place = divmod(number, _EMPTY_EVERY)
    return None if place == _EMPTY_EVERY - 1 else number - empty_before


def _microphones(mic: Microphones | bool) -> Microphones | None:
    if isinstance(mic, Microphones):
        return mic
    return MIC if mic else None


def _events_of(sound: PlacedSound, response: Response) -> Events:
    frames = sound.frames
    label, track = np.full_like(frames, sound.label), np.full_like(frames, sound.track)
    directions, distances = unit(sound.per_frame(sound.path)), sound.per_frame(response.distances)
    return Events(frames, label, track, directions, distances).select(sound.clip.active)


def spatialise(sound: np.ndarray, response: Response) -> np.ndarray:
    """A dry sound as the channels pick it up, shaped (channels, samples)."""
    _, points, length = response.early.shape
    if points == 1:
        taps = np.pad(response.late, ((0, 0), (0, max(0, length - response.late.shape[1]))))
        taps[:, :length] += response.early[:, 0]
        return convolve(sound, taps)
    # Each point of the path takes the sound from a frame before it to a frame after, faded in and out.
    frames = np.pad(sound, (FRAME, points * FRAME - len(sound))).reshape(-1, FRAME)
    fade = np.linspace(0, 1, FRAME, endpoint=False, dtype=np.float32)
    pieces = convolve(np.hstack([frames[:-1] * fade, frames[1:] * (1 - fade)]), response.early)
    wet = np.pad(convolve(sound, response.late), ((0, 0), (FRAME, 2 * FRAME + length)))
    for point in range(points):
        wet[:, point * FRAME : point * FRAME + pieces.shape[-1]] += pieces[:, point]
    return wet[:, FRAME:]


def _noise_level(rng: Generator, settings: SceneSettings) -> float:
    """The RMS of one part of the background."""
    return LEVEL / USUAL_DISTANCE * 10 ** (-rng.uniform(*settings.snr) / 20)


def _add_steady_source(audio: np.ndarray, response: Response, level: float, rng: Generator) -> None:
    """Add a source that sounds before the scene begins and after it ends, with the RMS `level`."""
    samples = audio.shape[1]
    settling = response.late.shape[1]  # until the reverberation has built up
    length = min(samples, _STEADY_SAMPLES)
    loop = np.resize(steady_sound(rng, max(length, SYNTH_RATE)), settling + length)
    wet = spatialise(loop, response)[:, settling : settling + length]
    # A room that was measured with microphones has no W.
    wet *= level / (wet[0].std() if wet[0].any() else wet[MIC_ROWS].std())
    for start in range(0, samples, length):
        audio[:, start : start + length] += wet[:, : samples - start]


def _diffuse_noise(
    rng: Generator, samples: int, settings: SceneSettings, mic: Microphones | None
) -> np.ndarray:
    """Diffuse noise of a random colour: falling from 150 Hz at a random slope, with six broad ripples."""
    ripple = np.interp(np.log1p(FREQUENCIES / 100), np.arange(6), rng.uniform(0.6, 1.4, 6))
    spectrum = ripple * (1 + FREQUENCIES / 150) ** -rng.uniform(0.3, 0.9)
    spectrum[0] = 0
    if not settings.plain:
        spectrum *= colour(rng, len(spectrum), _NOISE_RIPPLE_DB)
    spectrum *= _noise_level(rng, settings) / np.sqrt(np.mean(spectrum**2))
    levels = np.broadcast_to(spectrum, (samples // HOP + 2, len(spectrum)))
    return diffuse(levels, rng, mic)[:, HOP : HOP + samples]  # without the fade at each end


def _formats(audio: np.ndarray) -> dict[str, np.ndarray]:
    """The channels by format. Level tells distance, so they are turned down only if they must be."""
    foa, microphones = audio[FOA_ROWS], audio[MIC_ROWS]
    audio *= _HIGHEST_FOA_PEAK / max(_HIGHEST_FOA_PEAK, _peak(foa))
    w, y = foa[:2]
    formats = {"foa": foa.T, "stereo": np.stack([w + y, w - y]).T}
    if len(microphones):
        microphones /= max(1, _peak(microphones) / _HIGHEST_PEAK)
        formats["mic"] = microphones.T
    return formats


def _peak(audio: np.ndarray) -> float:
    return max(audio.max(), -audio.min())  # np.abs would copy a whole scene
