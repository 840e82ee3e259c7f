"""The built-in sounds. Each call draws a new one; classes overlap in pitch and differ in structure."""

import numpy as np
from numpy.random import Generator

from seldcli.synth.signals import SoundMaker, drift, log_uniform, resonate, smooth, times, tone, white


def alarm(rng: Generator) -> np.ndarray:
    """A buzzer that beeps, or hops between two pitches."""
    time = times(rng, 0.7, 2.5)
    cycle = time * rng.uniform(3, 7) % 1
    late_in_cycle = cycle > 0.6
    overtones = np.arange(1, 12) ** -rng.uniform(0.5, 1.5)
    overtones[1::2] *= rng.uniform(0, 0.5)  # weak even ones make it hollow
    if rng.random() < 0.5:
        pitch = np.full_like(time, log_uniform(rng, 500, 1500))
        return tone(pitch, overtones) * smooth(~late_in_cycle)
    low = log_uniform(rng, 450, 1100)
    high = low * (1 + rng.uniform(0.1, 0.4))
    return tone(np.where(late_in_cycle, high, low), overtones)


def bell(rng: Generator) -> np.ndarray:
    """Inharmonic partials, of which the high ones die first."""
    time = times(rng, 0.8, 2.0)
    ratios = np.cumsum([1, *rng.uniform(0.4, 1.6, 7)]).astype(np.float32)[:, None]
    partials = np.sin(2 * np.pi * log_uniform(rng, 300, 850) * ratios * time)
    fading = np.exp(-3.5 * np.sqrt(ratios) * time / time[-1])
    return rng.uniform(0.3, 1, len(ratios)).astype(np.float32) @ (partials * fading)


def bird(rng: Generator) -> np.ndarray:
    """Quick, high sweeps."""
    time = times(rng, 0.5, 1.8)
    cycle = time * rng.uniform(5, 13) % 1
    sweep = rng.choice([-1, 1]) * rng.uniform(0.4, 1.1)  # octaves in a cycle
    octaves = sweep * (cycle - 0.35) + 0.15 * drift(rng, time, 3)
    loudness = np.sin(np.pi * np.minimum(cycle / rng.uniform(0.55, 0.9), 1))
    pitch = log_uniform(rng, 1500, 3400) * 2**octaves
    overtones = np.array([1, rng.uniform(0, 0.3)])
    return tone(pitch, overtones) * loudness


def knock(rng: Generator) -> np.ndarray:
    """A run of dull blows."""
    time = times(rng, 0.5, 1.6)
    since_blow = time % rng.uniform(0.11, 0.25)
    blows = np.exp(-since_blow / rng.uniform(0.006, 0.02))
    body = [log_uniform(rng, 150, 400), log_uniform(rng, 500, 1800)]
    bursts = white(rng, time) * blows * (1 + 0.3 * drift(rng, time, 5))
    return resonate(bursts, body, rng.uniform(2, 6))


def spray(rng: Generator) -> np.ndarray:
    """A swelling hiss."""
    time = times(rng, 0.5, 2.2)
    hiss = resonate(white(rng, time), [log_uniform(rng, 2000, 7500)], rng.uniform(0.7, 2.5))
    swell = np.hanning(len(time)) ** rng.uniform(0.1, 0.5)
    return hiss * swell * (1 + 0.2 * drift(rng, time, 8))


def voice(rng: Generator) -> np.ndarray:
    """Syllables of a vowel with a wandering pitch."""
    time = times(rng, 0.7, 2.5)
    pitch = log_uniform(rng, 95, 280) * 2 ** (0.25 * drift(rng, time, 4))
    buzz = tone(pitch, np.arange(1, 50) ** -0.6)
    formants = [rng.uniform(300, 800), rng.uniform(900, 2200), rng.uniform(2400, 3400)]
    syllables = 0.1 + np.sin(np.pi * rng.uniform(2.5, 5) * time) ** 2
    return resonate(buzz + 0.05 * white(rng, time), formants, rng.uniform(5, 10)) * syllables


def clutter(rng: Generator) -> np.ndarray:
    """A sound of no class: a fluttering band of noise, with some hum."""
    time = times(rng, 0.5, 3.0)
    hum = tone(np.full_like(time, log_uniform(rng, 50, 400)), rng.uniform(0, 0.4, 12))
    sound = resonate(white(rng, time) + hum, [log_uniform(rng, 200, 2500)], rng.uniform(0.7, 4))
    return sound * np.exp(drift(rng, time, log_uniform(rng, 2, 40)))


CLASSES: dict[str, SoundMaker] = {each.__name__: each for each in (alarm, bell, bird, knock, spray, voice)}
