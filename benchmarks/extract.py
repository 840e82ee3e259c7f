"""What `seld extract` gains over W alone where two sources sound at once, and what it costs.

Scenes are made as office's two-source test scenes are, but the two tracks and the noise are kept apart.
A beam is aimed with their sum and the true labels. The same weights and gains are then applied to each part.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import render_office
from corpora import OFFICE_SPLITS, rooms_of
from material import RATE, SAMPLES, gain, pick, read_library, read_rooms, read_sounds

from seldcli.events import Events
from seldcli.extraction import STRENGTH, courses_of
from seldcli.geometry import to_vectors
from seldcli.spatial.beams import FRAME_RATE, Beam, Course, RecentSpectra

SHORTEST = 0.3  # seconds for which an event must overlap the other track to count
BEAMS = {"Hypercardioid": None, "With nulls": 0.0, "With nulls and gains (`seld extract`)": STRENGTH}


def spectra_of(foa: np.ndarray) -> np.ndarray:
    return RecentSpectra([foa.astype(np.float32)], RATE).take(0, SAMPLES * FRAME_RATE // RATE)


def decibels(first: np.ndarray, second: np.ndarray) -> float:
    return 10 * np.log10(np.vdot(first, first).real / max(np.vdot(second, second).real, 1e-30))


def over_rest(sound: np.ndarray, reference: np.ndarray) -> float:
    """The part of a sound that is the reference at some level, over all the rest, in dB."""
    part = reference * (np.vdot(reference, sound).real / np.vdot(reference, reference).real)
    return decibels(part, sound - part)


def measure(
    own: np.ndarray, other: np.ndarray, noise: np.ndarray, course: Course, rivals: list[Course]
) -> Iterator[tuple[float, float, float]]:
    """For each beam: the gain in signal to interference, signal to distortion, and signal to all errors."""
    first, stop = round(course.start * FRAME_RATE), round(course.end * FRAME_RATE)
    times = np.arange(first, stop) / FRAME_RATE
    both = np.any([(times >= rival.start) & (times < rival.end) for rival in rivals], axis=0)
    if both.sum() < SHORTEST * FRAME_RATE:
        return
    own, other, noise = (np.ascontiguousarray(part[:, first:stop]) for part in (own, other, noise))
    mixture = own + other + noise
    for strength in BEAMS.values():
        beam = Beam.aim(mixture, first, course, [] if strength is None else rivals, strength or 0)
        signal, interference, output = (beam.apply(part)[both] for part in (own, other, mixture))
        undistorted = Beam(beam.weights, np.ones_like(beam.gains)).apply(own)[both]
        gained = decibels(signal, interference) - decibels(own[0, both], other[0, both])
        yield gained, over_rest(signal, undistorted), over_rest(output, undistorted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="what prepare.py made")
    parser.add_argument("--split", choices=list(OFFICE_SPLITS), default="test")
    parser.add_argument("--scenes", type=int, default=20)
    given = parser.parse_args()
    library = [OFFICE_SPLITS[given.split].share(sounds) for sounds in read_library(given.data / "sounds")]
    noises, rooms = read_sounds(given.data / "noise"), read_rooms(given.data / "rooms")
    room_names = rooms_of(given.split, list(rooms), in_lab=False)

    figures = []
    for number in range(given.scenes):
        rng = np.random.default_rng(number)
        room = rooms[room_names[number % len(room_names)]]
        tracks, courses = [], []
        for _ in range(2):
            mix = render_office.render(library, room, None, 1, rng)
            frame, label, track, azimuth, elevation = np.array(mix.rows).T
            tracks.append(spectra_of(mix.audio))
            courses.append(courses_of(Events(frame, label, track, to_vectors(azimuth, elevation))))
        level = gain(-rng.uniform(*render_office.NOISE_DB))
        noise = spectra_of(level * render_office.background(pick(noises, rng), rng))
        for own, other in ((0, 1), (1, 0)):
            for course in courses[own]:
                if found := list(measure(tracks[own], tracks[other], noise, course, courses[other])):
                    figures.append(found)

    print(f"{len(figures)} events, in dB\n")
    print("| Beam | Gain, mean | Median | Tenth percentile | Signal to distortion | Signal to all errors |")
    print("|---|---|---|---|---|---|")
    for name, (gains, distortion, errors) in zip(BEAMS, np.transpose(figures, (1, 2, 0)), strict=True):
        cost = f"{distortion.mean():.1f}" if BEAMS[name] else "no distortion"
        cells = (f"{each:.1f}" for each in (gains.mean(), *np.percentile(gains, [50, 10])))
        print(f"| {name} | {' | '.join(cells)} | {cost} | {errors.mean():.1f} |")


if __name__ == "__main__":
    main()
