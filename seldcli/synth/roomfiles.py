"""A user's folder of measured responses: `directions.csv`, and `array.csv` if they are not FOA."""

import logging
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from seldcli.classes import plain
from seldcli.errors import InputError
from seldcli.geometry import XYZ, to_vectors
from seldcli.io.audio import audio_seconds, open_audio
from seldcli.io.audio.arrayfile import load_array
from seldcli.io.identity import digest
from seldcli.io.labels.dialects import SPELLINGS, column_of
from seldcli.io.labels.table import Table, read_table
from seldcli.microphones import FOA, Microphones
from seldcli.spec.audio import AudioOptions
from seldcli.spec.scenes import ARRAY_FILE, SPLITS, SYNTH_RATE
from seldcli.synth.measured import ArrayResponse, ArrayRoom, FoaResponse, FoaRoom
from seldcli.synth.rooms import USUAL_DISTANCE
from seldcli.synth.splits import Identity, SplitRecord

log = logging.getLogger(__name__)

_LONGEST_RESPONSE = 10  # seconds
_LOW_BAND = 500  # Hz; below it, microphones a few centimetres apart hear nearly the same
_OMNI_LIKENESS = 0.7  # they then give a likeness near 1; FOA cannot exceed 1 / sqrt(3) on all three axes
_SPELLINGS = {
    "file": "file(name)?|path",
    "room": "room(name)?",
    **{column: SPELLINGS[column] for column in ("azimuth", "elevation", "distance_m")},
}
_FOA_ADVICE = f"a response must be FOA in ACN/SN3D, unless an {ARRAY_FILE} lies beside directions.csv"
_ARRAY_ADVICE = f"a response needs a channel for each microphone of {ARRAY_FILE}"


@dataclass(frozen=True)
class ResponseFile:
    """A row of `directions.csv`."""

    path: Path
    azimuth: float  # degrees
    elevation: float
    distance: float  # metres


@dataclass(frozen=True)
class RoomFiles:
    """The responses of one room. `array` measured them; None stands for FOA."""

    name: str
    responses: tuple[ResponseFile, ...]
    array: Microphones | None

    def identity(self) -> Identity:
        """Its name decides its split, which therefore stays when responses are added."""
        name = f"room {plain(self.name)}"
        return Identity([digest(each.path) for each in self.responses], lambda: name, name)


def find_rooms(folder: Path, need_distance: bool) -> list[RoomFiles]:
    """Sorted by name."""
    rooms = _responses_by_room(read_table(folder / "directions.csv"), need_distance)
    array = load_array(folder / ARRAY_FILE) if (folder / ARRAY_FILE).exists() else None
    return [RoomFiles(name, tuple(rooms[name]), array) for name in sorted(rooms)]


def share_rooms(rooms: Sequence[RoomFiles], split: str, record: SplitRecord) -> list[RoomFiles]:
    """The rooms of one split. One that has none of its own borrows training's, with a warning."""
    splits = record.divide([room.identity() for room in rooms])
    if split not in splits:
        lender = next(each for each in SPLITS if each in splits)
        log.warning(f"no measured room is left for {split}, so it shares those of {lender}")
        split = lender
    return [room for room, its in zip(rooms, splits, strict=True) if its == split]


@lru_cache(16)
def read_room(room: RoomFiles) -> FoaRoom | ArrayRoom:
    measured = [
        (_read_taps(each.path, room.array), to_vectors(each.azimuth, each.elevation), each.distance)
        for each in room.responses
    ]
    if room.array:
        return ArrayRoom(room.array, [ArrayResponse.aligned(*each, room.array) for each in measured])
    return FoaRoom([FoaResponse.aligned(*each) for each in measured])


def _read_taps(path: Path, array: Microphones | None) -> np.ndarray:
    """Shaped (channels, samples), at SYNTH_RATE."""
    if (audio_seconds(path) or 0) > _LONGEST_RESPONSE:
        raise InputError(path, f"is longer than {_LONGEST_RESPONSE} s")
    advice = _ARRAY_ADVICE if array else _FOA_ADVICE
    try:
        with open_audio(path, AudioOptions(array=array), array or FOA) as recording:
            taps = np.concatenate(list(recording.recorded_blocks(SYNTH_RATE))).T
            is_foa = recording.recorded == FOA
    except InputError as error:
        raise InputError(path, error.problem, advice=advice) from None  # synth lacks the reader's options
    if not taps[0].any():
        raise InputError(path, "is silent")
    if not array and (not is_foa or _sounds_like_omnis(taps)):
        raise InputError(path, "seems to be from microphones", advice=advice)
    return taps


def _sounds_like_omnis(taps: np.ndarray) -> bool:
    """Whether X, Y and Z all follow W at low frequencies. One impulse is too little for the reader's test."""
    spectra = np.fft.rfft(taps)[:, : math.ceil(taps.shape[1] * _LOW_BAND / SYNTH_RATE)]
    w = spectra[0]
    likeness = (spectra[XYZ] @ w.conj()).real / np.vdot(w, w).real
    return bool(likeness.min() > _OMNI_LIKENESS)


def _responses_by_room(table: Table, need_distance: bool) -> dict[str, list[ResponseFile]]:
    columns = [column_of(heading, _SPELLINGS) for heading in table.header or ()]
    needed = [name for name in _SPELLINGS if need_distance or name != "distance_m"]
    if missing := [name for name in needed if name not in columns]:
        raise InputError(table.path, f"its header lacks {', '.join(missing)}")
    if repeated := [name for name in _SPELLINGS if columns.count(name) > 1]:
        raise InputError(table.path, f"its header names {repeated[0]} twice")
    if not table.cells:
        raise InputError(table.path, "lists no responses")

    rooms = defaultdict(list)
    first_spellings: dict[str, str] = {}
    for line, cells, values in zip(table.lines.tolist(), table.cells, table.numbers.tolist(), strict=True):
        text = dict(zip(columns, cells, strict=True))
        number = dict(zip(columns, values, strict=True))
        azimuth, elevation = number["azimuth"], number["elevation"]
        distance = number["distance_m"] if need_distance or text.get("distance_m") else USUAL_DISTANCE
        for column, is_good, wanted in (
            ("file", bool(text["file"]), "a file's name"),
            ("azimuth", abs(azimuth) <= 360, "degrees from -360 to 360"),
            ("elevation", abs(elevation) <= 90, "degrees from -90 to 90"),
            ("distance_m", 0 < distance < math.inf, "metres above 0"),
        ):
            if not is_good:
                raise InputError(table.path, f"{column} is {text[column]!r}, not {wanted}", line)
        room = first_spellings.setdefault(plain(text["room"]), text["room"])
        rooms[room].append(ResponseFile(table.path.parent / text["file"], azimuth, elevation, distance))
    return rooms
