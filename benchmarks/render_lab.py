"""Scenes of lab and lab-office: dry sounds through a real array's responses, from where they were measured.

The published figures depend on the order of the random draws.
"""

import numpy as np
from material import FRAME, FRAMES, SAMPLES, Library, Measurement, Mix, draw_sound, gain, pick
from numpy.random import Generator
from scipy.signal import oaconvolve

NOISE_DB = (6, 30)  # below a source of average level
LEVEL_DB = 6  # that a source may lie above or below the average
NOISE_SOURCES = 6
HISS = 0.03  # each microphone's own noise, as a share of the room's
SHORTEST_PAUSE = 3  # frames between the events of a track
LONGEST_PAUSE, LONGEST_UNLABELLED_PAUSE = 40, 60


def render(
    library: Library,
    unlabelled: Library,
    room: list[Measurement],
    noise: np.ndarray,
    tracks: int,
    rng: Generator,
) -> Mix:
    """Events of one class may overlap, but no two sources share a direction."""
    background = _background(noise, room, rng)
    mix = Mix(background * gain(-rng.uniform(*NOISE_DB)))
    occupied = {each.azimuth: np.zeros(FRAMES, bool) for each in room}

    def fill_track(sounds: Library, longest_pause: int, track: int | None) -> None:
        start = int(rng.integers(longest_pause))
        while sounds:
            label, sound, frames = draw_sound(sounds, rng)
            stop = start + frames
            if stop > FRAMES:
                return
            place = pick([each for each in room if not occupied[each.azimuth][start:stop].any()], rng)
            occupied[place.azimuth][start:stop] = True
            wet = oaconvolve(sound[:, None], place.taps, axes=0)
            level = wet[: len(sound), 0].std()
            mix.add(wet * (gain(rng.uniform(-LEVEL_DB, LEVEL_DB)) / level), start)
            if track is not None:
                angles = round(place.azimuth), round(place.elevation)
                mix.rows.extend((frame, label, track, *angles) for frame in range(start, stop))
            start = stop + int(rng.integers(SHORTEST_PAUSE, longest_pause))

    for track in range(tracks):
        fill_track(library, LONGEST_PAUSE, track)
    fill_track(unlabelled, LONGEST_UNLABELLED_PAUSE, None)
    return mix


def _background(noise: np.ndarray, room: list[Measurement], rng: Generator) -> np.ndarray:
    """Loops of the recording from several places, without the first 50 ms that would give a direction."""
    audio = np.zeros((SAMPLES, room[0].taps.shape[1]))
    for place in rng.permutation(len(room))[:NOISE_SOURCES]:
        first = rng.integers(len(noise))
        loop = noise.take(np.arange(first, first + SAMPLES), mode="wrap")
        reverberation = room[place].taps[FRAME // 2 :]
        audio += oaconvolve(loop[:, None], reverberation, axes=0)[:SAMPLES]
    audio /= audio[:, 0].std()
    return audio + HISS * rng.standard_normal(audio.shape)
