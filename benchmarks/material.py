"""What the office and lab renderers share: the prepared data, and a minute that is being mixed."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import soundfile
from numpy.random import Generator

RATE = 24_000
FRAME = RATE // 10  # samples of a label frame
FRAMES = 600  # of a scene
SAMPLES = FRAMES * FRAME

Item = TypeVar("Item")
Library = list[list[np.ndarray]]  # the sounds of each class


class Split(NamedTuple):
    """Its number of scenes, and where its share of a sorted list starts and ends."""

    scenes: int
    start: float
    end: float

    def share(self, items: list[Item]) -> list[Item]:
        return items[round(self.start * len(items)) : round(self.end * len(items))]


class Measurement(NamedTuple):
    taps: np.ndarray  # (samples, channels)
    azimuth: float  # degrees
    elevation: float


def class_folders(folder: Path) -> list[Path]:
    return sorted(filter(Path.is_dir, folder.iterdir()))


def read_sounds(folder: Path) -> list[np.ndarray]:
    return [soundfile.read(path)[0] for path in sorted(folder.glob("*.flac"))]


def read_library(folder: Path) -> Library:
    return [read_sounds(each) for each in class_folders(folder)]


def read_rooms(folder: Path) -> dict[str, list[Measurement]]:
    """The rooms of `directions.csv`, sorted by name."""
    rooms = defaultdict(list)
    with (folder / "directions.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            taps, _ = soundfile.read(folder / row["file"])
            rooms[row["room"]].append(Measurement(taps, float(row["azimuth"]), float(row["elevation"])))
    return dict(sorted(rooms.items()))


def pick(items: Sequence[Item], rng: Generator) -> Item:
    return items[int(rng.integers(len(items)))]


def draw_sound(library: Library, rng: Generator) -> tuple[int, np.ndarray, int]:
    """A class, one of its sounds, and the number of frames that are labelled for it."""
    label = int(rng.integers(len(library)))
    sound = pick(library[label], rng)
    return label, sound, max(1, round(len(sound) / FRAME))


def gain(decibels: float) -> float:
    return 10 ** (decibels / 20)


@dataclass
class Mix:
    """One scene's audio, shaped (SAMPLES, channels), and its rows of frame, class, track and angles."""

    audio: np.ndarray
    rows: list[tuple[int, int, int, int, int]] = field(default_factory=list)

    def add(self, wet: np.ndarray, frame: int) -> None:
        start = frame * FRAME
        self.audio[start : start + len(wet)] += wet[: SAMPLES - start]

    def save(self, audio_path: Path, labels_path: Path, rng: Generator) -> None:
        """At a random level, so that a system cannot rely on it."""
        for path in (audio_path, labels_path):
            path.parent.mkdir(parents=True, exist_ok=True)
        peak = rng.uniform(0.3, 0.9)
        soundfile.write(audio_path, self.audio * (peak / np.abs(self.audio).max()), RATE, "PCM_16")
        np.savetxt(labels_path, sorted(self.rows), fmt="%d", delimiter=",")
