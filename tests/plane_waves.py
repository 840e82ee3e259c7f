"""Plane waves as each format records them, by definition and not by the package's matrices."""

import numpy as np
import soundfile

from seldcli.sphere import surface_response

RATE = 24_000
TETRAHEDRON = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / np.sqrt(3)
PLACES = [(20, 10), (-110, 30), (160, -25), (75, -40), (-50, 5), (115, 35)]


def towards(azimuth, elevation):
    az, el = np.radians([azimuth, elevation])
    return np.array([np.cos(az) * np.cos(el), np.sin(az) * np.cos(el), np.sin(el)])


def noise(seconds, seed=0, rate=RATE):
    return np.random.default_rng(seed).uniform(-0.2, 0.2, round(seconds * rate))


def record(sound, place, format="foa", rate=RATE):
    x, y, z = direction = towards(*place)
    if format == "mic":
        response = surface_response(np.fft.rfftfreq(len(sound), 1 / rate), TETRAHEDRON @ direction, 0.042)
        return np.fft.irfft(np.fft.rfft(sound) * response, len(sound)).T
    gains = {
        "foa": [1, y, z, x],
        "n3d": [1, *np.sqrt(3) * np.array([y, z, x])],
        "fuma": [0.5**0.5, x, y, z],
        "aformat": (1 + TETRAHEDRON @ direction) / 2,
        "stereo": [1 + y, 1 - y],
    }
    return np.outer(sound, gains[format])


def record_open(sound, place, positions, rate=RATE):
    """By omnidirectional microphones in the open."""
    lead_seconds = np.asarray(positions) @ towards(*place) / 343
    response = np.exp(2j * np.pi * np.outer(lead_seconds, np.fft.rfftfreq(len(sound), 1 / rate)))
    return np.fft.irfft(np.fft.rfft(sound) * response, len(sound)).T


def array_scene(positions, places=PLACES, each=0.3):
    return np.concatenate([record_open(noise(each, n), place, positions) for n, place in enumerate(places)])


def scene(format="foa", places=PLACES, each=0.3):
    """One burst after another."""
    return np.concatenate([record(noise(each, n), place, format) for n, place in enumerate(places)])


def save(path, samples, rate=RATE, subtype="PCM_16", **container):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, subtype, **container)
    return path


def save_labels(path, places=PLACES, each=0.3):
    """The labels of `scene`, with a class for each burst."""
    path.parent.mkdir(parents=True, exist_ok=True)
    frames = round(10 * each)
    rows = ((n * frames + step, n, 0, *place) for n, place in enumerate(places) for step in range(frames))
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return path


def heard(foa):
    """The direction of the mean intensity."""
    intensity = foa[:, 0] @ foa[:, [3, 1, 2]]
    return intensity / np.linalg.norm(intensity)
