"""Sounds of no class, which a model must learn to ignore. Each call draws a new one."""

import numpy as np
from numpy.random import Generator
from scipy import fft

from seldcli.spec.scenes import SYNTH_RATE
from seldcli.synth.field import FREQUENCIES, HOP
from seldcli.synth.generated import clutter
from seldcli.synth.signals import drift, log_uniform, normalised, times, tinted, tone, white

# Hz: the ranges of the first five resonances of a man's vocal tract, and their widths.
_FORMANTS = np.array([(250, 800), (800, 2300), (2300, 3000), (3200, 3800), (4200, 4900)])
_FORMANT_WIDTHS = np.array([90, 120, 170, 250, 300])
_PHONES = {"vowel": 0.5, "nasal": 0.12, "hiss": 0.15, "stop": 0.15, "pause": 0.08}  # with their shares
_PHONE_HOPS = {"vowel": (5, 22), "nasal": (4, 10), "hiss": (3, 13), "stop": (3, 8), "pause": (10, 45)}
_SCALE = np.array([0, 2, 4, 5, 7, 9, 11, 12, 14, 16])  # semitones


def chatter(rng: Generator) -> np.ndarray:
    """Like speech: vowels that glide into each other, between hisses, stops and pauses."""
    phones = rng.choice(list(_PHONES), rng.integers(4, 45), p=list(_PHONES.values()))
    phones[1] = "vowel"
    return _utterance(rng, phones, log_uniform(rng, 85, 290), breath=log_uniform(rng, 0.03, 0.5))


def chuckle(rng: Generator) -> np.ndarray:
    """Like a laugh or a clearing of the throat: a run of breathy syllables."""
    phones = np.array(["vowel", "stop"] * rng.integers(2, 12))
    return _utterance(rng, phones, log_uniform(rng, 130, 420), breath=log_uniform(rng, 0.3, 6))


def tune(rng: Generator) -> np.ndarray:
    """Like music: notes and chords of one instrument, struck or held, perhaps over a drum."""
    time = times(rng, 1.5, 4.5)
    sound = np.zeros_like(time)
    beat = int(SYNTH_RATE * log_uniform(rng, 0.12, 0.6))
    root = log_uniform(rng, 70, 700)
    overtones = np.arange(1, 20) ** -rng.uniform(0.5, 2.5) * rng.uniform(0.2, 1, 19)
    attack, decay = log_uniform(rng, 0.002, 0.08), log_uniform(rng, 0.1, 3)
    voices = rng.integers(1, 4)
    for start in range(0, len(time) - beat // 2, beat):
        note = sound[start : start + beat * rng.integers(1, 3)]
        age = time[: len(note)]
        envelope = np.minimum(age / attack, 1) * np.minimum(age[::-1] / 0.02, 1) * np.exp(-age / decay)
        for semitones in rng.choice(_SCALE, voices):
            note += envelope * tone(np.full_like(age, root * 2 ** (semitones / 12)), overtones)
    if rng.random() < 0.4:
        sound += 2 * _strikes(rng, time, np.arange(0, len(time), beat), log_uniform(rng, 0.02, 0.1))
    return sound


def typing(rng: Generator) -> np.ndarray:
    """Quick clicks at uneven times, as of keys or a mouse."""
    time = times(rng, 0.8, 5)
    gaps = rng.lognormal(np.log(rng.uniform(0.08, 0.25)), rng.uniform(0.3, 0.7), 80)
    presses = (SYNTH_RATE * (np.cumsum(gaps) - gaps[0])).astype(int)
    releases = presses + (SYNTH_RATE * rng.uniform(0.04, 0.12, len(presses))).astype(int)
    presses, releases = presses[presses < len(time)], releases[releases < len(time)]
    sound = normalised(_strikes(rng, time, presses, log_uniform(rng, 0.002, 0.02)))
    sound += rng.uniform(0, 0.8) * normalised(_strikes(rng, time, releases, log_uniform(rng, 0.002, 0.015)))
    desk = tinted(_strikes(rng, time, presses, log_uniform(rng, 0.01, 0.04)), rng, 3, rng.uniform(-12, -5), 8)
    return sound + log_uniform(rng, 0.1, 3) * desk


def clatter(rng: Generator) -> np.ndarray:
    """A few hard things that knock together and ring, as dishes or keys do."""
    time = times(rng, 0.3, 2.5)
    sound = np.zeros_like(time)
    for _ in range(rng.integers(1, 4)):
        onsets = rng.integers(len(time) * 3 // 4, size=rng.integers(1, 7))
        sound += _strikes(rng, time, onsets, log_uniform(rng, 0.01, 0.12), ringing=log_uniform(rng, 0.3, 5))
    return sound


def thud(rng: Generator) -> np.ndarray:
    """One dull impact or several, as of a door, a chair or steps."""
    time = times(rng, 0.3, 3)
    onsets = np.cumsum([0, *rng.uniform(0.3, 0.8, rng.integers(5))]) * SYNTH_RATE
    strikes = _strikes(rng, time, onsets[onsets < len(time)].astype(int), log_uniform(rng, 0.01, 0.12))
    return tinted(strikes, rng, 3, rng.uniform(-10, -1), 8)


def rustle(rng: Generator) -> np.ndarray:
    """Noise that comes and goes, as of paper, cloth, breath or a drawer."""
    time = times(rng, 0.25, 2.5)
    swings = rng.uniform(1, 3) * drift(rng, time, log_uniform(rng, 2, 8))
    grain = rng.uniform(0, 2) * drift(rng, time, log_uniform(rng, 15, 150))
    noise = tinted(white(rng, time), rng, rng.uniform(3, 8), rng.uniform(-6, 2), int(rng.integers(6, 30)))
    return noise * np.exp(swings + grain) * np.hanning(len(time)).astype(np.float32) ** 0.5


def beeps(rng: Generator) -> np.ndarray:
    """A telephone, an appliance or a squeak: a few tones, gated or wavering."""
    time = times(rng, 0.15, 3)
    wavering = log_uniform(rng, 0.002, 0.2) * drift(rng, time, log_uniform(rng, 2, 30))
    trill = rng.choice([0, rng.uniform(0.1, 0.5)]) * (time * log_uniform(rng, 2, 25) % 1 > 0.5)
    wavering += trill.astype(np.float32)
    overtones = np.arange(1, 12) ** -rng.uniform(0.3, 3) * rng.uniform(0.1, 1, 11)
    sound = sum(tone(log_uniform(rng, 350, 3000) * 2**wavering, overtones) for _ in range(rng.integers(1, 3)))
    gate = np.clip(8 * (np.cos(2 * np.pi * log_uniform(rng, 1, 20) * time) + rng.uniform(0, 1.5)), 0, 1)
    return sound * gate.astype(np.float32)


def hum(rng: Generator) -> np.ndarray:
    """A motor or a transformer that is switched on for a while."""
    time = times(rng, 1, 4)
    return _hum(rng, time) + log_uniform(rng, 0.02, 0.3) * tinted(white(rng, time), rng, 4, -4, 10)


_SHARES = {
    chatter: 10,
    chuckle: 2,
    tune: 2,
    typing: 4,
    clatter: 2,
    thud: 2,
    rustle: 3,
    beeps: 2,
    hum: 1,
    clutter: 1,
}


def unknown_sound(rng: Generator) -> np.ndarray:
    """Any of the above. Most of what a microphone hears indoors is speech."""
    shares = np.array(list(_SHARES.values()))
    make = list(_SHARES)[rng.choice(len(shares), p=shares / shares.sum())]
    return tinted(make(rng).astype(np.float32), rng, 3, rng.uniform(-2, 1), 10)


def steady_sound(rng: Generator, samples: int) -> np.ndarray:
    """Like a fan, a duct or a refrigerator: even noise of any colour, often with a hum. Its RMS is 1."""
    time = np.arange(samples, dtype=np.float32) / SYNTH_RATE
    sound = tinted(white(rng, time), rng, rng.uniform(1, 5), rng.uniform(-8, -1), int(rng.integers(6, 40)))
    if rng.random() < 0.5:
        sound += log_uniform(rng, 0.1, 1.5) * _hum(rng, time)
    return normalised(sound)


def steady_source(rng: Generator) -> np.ndarray:
    """Two seconds of a steady sound, as a sound maker gives them."""
    return steady_sound(rng, 2 * SYNTH_RATE)


def _utterance(rng: Generator, phones: np.ndarray, usual_pitch: float, breath: float) -> np.ndarray:
    """A buzz at about that pitch, with `breath` times as much noise, through a moving vocal tract."""
    lengths = [rng.integers(*_PHONE_HOPS[phone]) for phone in phones]

    def by_hop(values: np.ndarray, glide: int) -> np.ndarray:
        """From a row for each phone to one for each hop, which changes over `glide` hops."""
        held = np.repeat(values, lengths, axis=0)
        padded = np.pad(held, ((glide // 2, glide // 2), (0, 0)), mode="edge")
        return np.mean([padded[shift : shift + len(held)] for shift in range(glide)], axis=0)

    tract = (usual_pitch / 110) ** 0.2 * rng.uniform(0.92, 1.08)  # higher voices have shorter ones
    formants = tract * rng.uniform(_FORMANTS[:, 0], _FORMANTS[:, 1], (len(phones), len(_FORMANTS)))
    formants[phones == "nasal", 0] = 250
    peaks = by_hop(formants, 7)[..., None].astype(np.float32)
    widths = (_FORMANT_WIDTHS[:, None] * rng.uniform(0.7, 1.8)).astype(np.float32)
    hertz = FREQUENCIES.astype(np.float32)
    resonances = peaks**2 / np.sqrt((peaks**2 - hertz**2) ** 2 + (widths * hertz) ** 2)
    vowels = resonances.prod(axis=1) * (1 + (hertz / 3000) ** 4) + log_uniform(rng, 0.02, 0.6)
    voicing = np.select([phones == "vowel", phones == "nasal"], [1, 0.3]) * rng.lognormal(0, 0.4, len(phones))
    vowels *= by_hop(voicing[:, None], 5)
    centres = rng.uniform(2500, 8000, (len(phones), 1))
    hissing = (phones == "hiss") * rng.lognormal(rng.uniform(-3.5, -1.5), 0.6, len(phones))
    hisses = by_hop(hissing[:, None] / (1 + ((hertz - centres) / 1500) ** 2), 3)

    time = np.arange((len(vowels) + 1) * HOP, dtype=np.float32) / SYNTH_RATE
    melody = rng.uniform(0.1, 0.6) * drift(rng, time, rng.uniform(3, 7)) - 0.15 * time / time[-1]  # octaves
    melody += log_uniform(rng, 0.01, 0.08) * drift(rng, time, 100)  # which makes a voice rough
    buzz = tone(usual_pitch * 2**melody, np.arange(1, 90) ** -rng.uniform(0.7, 1.5))
    noise = white(rng, time)
    voiced = normalised(_shaped(buzz + breath * noise, vowels))
    return voiced + 5 * _shaped(noise, hisses)


def _hum(rng: Generator, time: np.ndarray) -> np.ndarray:
    overtones = rng.lognormal(0, 1.2, 30) * np.arange(1, 31) ** -rng.uniform(0.7, 2.5)
    return tone(np.full_like(time, log_uniform(rng, 45, 400)), overtones)


def _strikes(
    rng: Generator, time: np.ndarray, onsets: np.ndarray, decay: float, ringing: float = 0.0
) -> np.ndarray:
    """One object struck at these samples. Each strike dies in `decay` seconds to 1 / e."""
    age = time[: int(7 * decay * SYNTH_RATE)]
    body = tinted(white(rng, time[: 2 * len(age)]), rng, 6, rng.uniform(-4, 2), int(rng.integers(8, 40)))
    modes = np.array([log_uniform(rng, 600, 9000) for _ in range(5)], np.float32)[:, None]
    ring = ringing * rng.uniform(0, 1, 5).astype(np.float32) @ np.sin(2 * np.pi * modes * age)
    fading = np.exp(-age / decay)
    sound = np.zeros_like(time)
    for onset in onsets:
        noise = body[rng.integers(len(body) - len(age) + 1) :][: len(age)]
        strike = rng.lognormal(0, 0.6) * fading * (noise + ring)
        sound[onset : onset + len(age)] += strike[: len(sound) - onset]
    return sound


def _shaped(sound: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Through a filter that changes with each hop. `gains` are (hops, FREQUENCIES), for a hop less."""
    window = np.sin(np.pi * (np.arange(2 * HOP, dtype=np.float32) + 0.5) / (2 * HOP))
    hops = sound.reshape(-1, HOP)
    frames = np.hstack([hops[:-1], hops[1:]]) * window
    pieces = fft.irfft(fft.rfft(frames) * gains.astype(np.float32)) * window
    shaped = np.zeros_like(hops)
    shaped[:-1] += pieces[:, :HOP]
    shaped[1:] += pieces[:, HOP:]
    return shaped.ravel()
