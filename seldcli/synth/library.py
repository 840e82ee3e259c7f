"""A user's own sounds and measured rooms, and each split's share of them."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import soxr
from numpy.random import Generator

from seldcli.classes import plain
from seldcli.errors import InputError
from seldcli.geometry import to_vectors
from seldcli.io.audio import read_audio
from seldcli.io.audio.decoders import open_decoder
from seldcli.io.audio.reader import RATES
from seldcli.io.corpus import find_inputs
from seldcli.io.labels.dialects import SPELLINGS, column_of
from seldcli.io.labels.table import Table, read_table
from seldcli.spec.audio import AUDIO_SUFFIXES, AudioOptions
from seldcli.spec.common import MAX_CLASSES
from seldcli.spec.scenes import MAX_SCENE_SECONDS, SPLITS, SYNTH_RATE
from seldcli.synth.rooms import USUAL_DISTANCE, MeasuredRoom, Measurement

log = logging.getLogger(__name__)

Item = TypeVar("Item")
_LONGEST_RESPONSE = 10  # seconds
_SPELLINGS = {
    "file": "file(name)?|path",
    "room": "room(name)?",
    **{column: SPELLINGS[column] for column in ("azimuth", "elevation", "distance_m")},
}


def share(items: Sequence[Item], split: str | None) -> Sequence[Item]:
    """The split's 70%, 10% or 20% of three or more items. No seed changes it, so none can make it leak."""
    test = len(items) - max(1, round(0.2 * len(items)))
    val = test - max(1, round(0.1 * len(items)))
    return {None: items, "train": items[:val], "val": items[val:test], "test": items[test:]}[split]


@dataclass(frozen=True)
class Recorded:
    """A voice that draws from files."""

    files: Sequence[Path]

    @classmethod
    def find(cls, folder: Path, split: str | None, skip: Path | None = None) -> "Recorded":
        folder.stat()
        files = [each.path for each in find_inputs([folder], AUDIO_SUFFIXES, skip)]
        if split and len(files) < len(SPLITS):
            raise InputError(folder, f"--split needs {len(SPLITS)} sounds or more, but it has {len(files)}")
        return cls(share(files, split))

    def __call__(self, rng: Generator) -> np.ndarray:
        return read_sound(self.files[int(rng.integers(len(self.files)))])


def find_classes(folder: Path, split: str | None, skip: Path | None = None) -> dict[str, Recorded]:
    """A voice for each sub-folder but `skip`."""
    folders = [each for each in folder.iterdir() if each.is_dir() and not each.name.startswith((".", "__"))]
    folders = sorted(each for each in folders if not skip or each.resolve() != skip.resolve())
    if not 0 < len(folders) <= MAX_CLASSES:
        raise InputError(folder, f"needs a folder of sounds for each class, and at most {MAX_CLASSES}")
    return {each.name: Recorded.find(each, split, skip) for each in folders}


def read_sound(path: Path) -> np.ndarray:
    """A file's loudest channel at SYNTH_RATE; a sum of channels could cancel."""
    with open_decoder(path) as decoder:
        rate = decoder.rate
        if rate not in RATES or not 0 < (decoder.samples or 0) <= MAX_SCENE_SECONDS * rate:
            raise InputError(path, f"a sound needs a usual rate, and samples for up to {MAX_SCENE_SECONDS} s")
        sound = np.concatenate(list(decoder.blocks(1 << 16)))
    if not np.isfinite(sound).all():
        raise InputError(path, "has samples that are not numbers")
    sound = sound[:, sound.var(axis=0).argmax()]
    if np.ptp(sound) < 1e-9 or len(sound) < rate / 1000:
        raise InputError(path, "is silent")
    return soxr.resample(sound / np.ptp(sound), rate, SYNTH_RATE)


@dataclass(frozen=True)
class ResponseFile:
    path: Path
    azimuth: float
    elevation: float
    distance: float


def _responses_by_room(table: Table, need_distance: bool) -> dict[str, list[ResponseFile]]:
    columns = [column_of(heading, _SPELLINGS) for heading in table.header or ()]
    needed = ["file", "room", "azimuth", "elevation", *["distance_m"] * need_distance]
    if missing := [name for name in needed if name not in columns]:
        raise InputError(table.path, f"its header lacks {', '.join(missing)}")
    if repeated := [name for name in _SPELLINGS if columns.count(name) > 1]:
        raise InputError(table.path, f"its header names {repeated[0]} twice")
    if not table.cells:
        raise InputError(table.path, "lists no responses")
    rooms = defaultdict(list)
    names: dict[str, str] = {}  # each room keeps its first spelling
    for line, cells, values in zip(table.lines.tolist(), table.cells, table.numbers.tolist(), strict=True):
        text, number = dict(zip(columns, cells, strict=True)), dict(zip(columns, values, strict=True))
        azimuth, elevation = number["azimuth"], number["elevation"]
        distance = number["distance_m"] if need_distance or text.get("distance_m") else USUAL_DISTANCE
        if not (text["file"] and abs(azimuth) <= 360 and abs(elevation) <= 90 and 0 < distance < math.inf):
            raise InputError(table.path, "needs a file, angles in degrees and a distance above 0", line)
        rooms[names.setdefault(plain(text["room"]), text["room"])].append(
            ResponseFile(table.path.parent / text["file"], azimuth, elevation, distance)
        )
    return rooms


def find_rooms(folder: Path, split: str | None, need_distance: bool) -> list[tuple[ResponseFile, ...]]:
    """The split's rooms in `directions.csv`."""
    table = folder / "directions.csv"
    rooms = _responses_by_room(read_table(table), need_distance)
    found = [tuple(rooms[name]) for name in sorted(rooms)]
    if split and len(found) < len(SPLITS):
        log.warning(f"{table}: has fewer than {len(SPLITS)} rooms, so splits share them")
        return found[-1:] if split == "test" else found[:1]
    return list(share(found, split))


@lru_cache(16)
def read_room(files: tuple[ResponseFile, ...]) -> MeasuredRoom:
    measurements = []
    for each in files:
        try:
            taps, _ = read_audio(each.path, AudioOptions(), "foa", SYNTH_RATE)
        except InputError as error:  # the reader's advice names options that synth lacks
            problem = error.problem.partition("; ")[0]
            raise InputError(each.path, f"{problem}; a response must be FOA in ACN/SN3D") from None
        if not taps[:, 0].any() or len(taps) > _LONGEST_RESPONSE * SYNTH_RATE:
            raise InputError(each.path, f"is silent, or longer than {_LONGEST_RESPONSE} s")
        direction = to_vectors(each.azimuth, each.elevation)
        measurements.append(Measurement.aligned(taps.T, direction, each.distance))
    return MeasuredRoom(measurements)
