"""Scenes of office and everyday: dry sounds through measured FOA responses, each turned to its event.

The published figures depend on the order of the random draws.
"""

import numpy as np
from material import FRAME, FRAMES, RATE, SAMPLES, Library, Measurement, Mix, draw_sound, gain, pick
from numpy.random import Generator
from scipy.signal import oaconvolve

from seldcli.geometry import XYZ, Transform

NOISE_DB = (15, 30)  # below a source of average level
LEVEL_DB = 5  # that a source may lie above or below the average
HIGHEST = 40  # degrees of elevation, either way
MOVING = 0.3  # share of events
SPEEDS = (-40, -20, -10, 10, 20, 40)  # degrees of azimuth a second
PAUSE = (3, 20)  # frames between the events of a track


def render(
    library: Library, room: list[Measurement], noise: np.ndarray | None, tracks: int, rng: Generator
) -> Mix:
    """Events of one class never overlap."""
    if noise is None:
        mix = Mix(np.zeros((SAMPLES, 4)))
    else:
        mix = Mix(background(noise, rng) * gain(-rng.uniform(*NOISE_DB)))
    sounding = np.zeros((len(library), FRAMES), bool)
    for track in range(tracks):
        start = int(rng.integers(PAUSE[1]))
        while True:
            label, sound, frames = draw_sound(library, rng)
            stop = start + frames
            if stop > FRAMES:
                break
            in_use = np.count_nonzero(sounding[:, start:stop], axis=1)
            if in_use.all():
                start += 1
            elif not in_use[label]:
                sounding[label, start:stop] = True
                _add_event(mix, sound, range(start, stop), (label, track), room, rng)
                start = stop + int(rng.integers(*PAUSE))
    return mix


def background(noise: np.ndarray, rng: Generator) -> np.ndarray:
    """Each channel loops the recording from another quarter of it; X, Y and Z have a third of W's power."""
    first, quarter = rng.integers(len(noise)), len(noise) // 4
    loops = [np.resize(np.roll(noise, -(first + channel * quarter)), SAMPLES) for channel in range(4)]
    foa = np.column_stack(loops)
    foa /= foa.std()
    foa[:, XYZ] /= np.sqrt(3)
    return foa


def _add_event(
    mix: Mix, sound: np.ndarray, frames: range, who: tuple[int, int], room: list[Measurement], rng: Generator
) -> None:
    """`who` is its class and track."""
    azimuth = rng.uniform(-180, 180)
    elevation = rng.uniform(-HIGHEST, HIGHEST)
    speed = rng.choice(SPEEDS)
    if rng.random() >= MOVING:
        speed = 0
    measured = pick(room, rng)

    taps = measured.taps.copy()
    at_front = Transform.rotation(measured.azimuth, measured.elevation).inverse().apply(taps[:, XYZ])
    taps[:, XYZ] = Transform.rotation(0, elevation).apply(at_front)
    wet = oaconvolve(sound[:, None], taps, axes=0)
    # As x + iy, the level part of the field turns about the vertical by a product.
    x, y, _ = XYZ
    azimuths = azimuth + speed * np.arange(len(wet)) / RATE
    turned = (wet[:, x] + 1j * wet[:, y]) * np.exp(1j * np.radians(azimuths))
    wet[:, x], wet[:, y] = turned.real, turned.imag
    level = np.sqrt(np.square(wet[: len(sound), 0]).mean())
    mix.add(wet * (gain(rng.uniform(-LEVEL_DB, LEVEL_DB)) / level), frames.start)

    for frame in frames:
        seconds = (frame - frames.start + 0.5) * FRAME / RATE
        wrapped = (round(azimuth + speed * seconds) + 180) % 360 - 180
        mix.rows.append((frame, *who, wrapped, round(elevation)))
