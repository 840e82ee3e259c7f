"""Directions of whatever sounds, in ambisonics or at any microphones, with no model.

Each cell of the spectrum votes for its direction. Peaks of the votes are the sources, and tracks follow them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from seldcli.events import Events
from seldcli.io.atomic import is_stream, streaming
from seldcli.io.audio import Recording, open_audio
from seldcli.io.labels.writer import write_pieces
from seldcli.linking import tidy
from seldcli.locate.peaks import peaks
from seldcli.locate.tracks import Tracks
from seldcli.locate.votes import tallies
from seldcli.microphones import FOA, Array, Microphones
from seldcli.spatial.cells import FRAME_RATE, cell_transform, intensity_cells
from seldcli.spatial.grid import uncharted
from seldcli.spatial.steering import direction_finder
from seldcli.spec.audio import AudioOptions
from seldcli.spec.labels import EventOptions

RATE = 24_000
THRESHOLD = 0.5  # the least confidence of a row
DEFAULT_TIDYING = EventOptions(THRESHOLD, min_seconds=0, gap=0.5)

_FOA_BINS = slice(2, 121)  # 100 to 6000 Hz; real ambisonic microphones point wrongly above that
_HIGHEST_HZ = 8000  # of other microphones, whose bodies scatter shorter waves
# The coherence that diffuse sound reaches by chance. Intensity has fewer products to average.
_FOA_CHANCE, _ARRAY_CHANCE = 0.45, 0.15


def locate(
    audio: Iterable[np.ndarray], array: Array = FOA, rate: int = RATE, threshold: float = THRESHOLD
) -> Iterator[Events]:
    """The rows of consecutive spans, as soon as they are known, from blocks shaped (samples, channels).

    `rate` is a whole number of hundreds. Rows are of class 0, and `linking.tidy` makes whole events of them.
    """
    spectra = cell_transform(rate).forward(audio)
    if isinstance(array, Microphones):
        votes = tallies(direction_finder(array, rate, _HIGHEST_HZ).cells(spectra), _ARRAY_CHANCE, array.fold)
    else:
        votes = tallies(intensity_cells(spectra, _FOA_BINS), _FOA_CHANCE, array.fold)
    tracks, start = Tracks(), 0
    for directions, confidence in peaks(votes, threshold):
        frame, rank = np.nonzero(confidence)
        direction = directions[frame, rank]
        track = tracks.follow(start + frame, direction)
        rows = Events(start + frame, np.zeros_like(frame), track, uncharted(direction, array.fold))
        start += len(confidence)
        yield replace(rows, confidence=confidence[frame, rank], fold=array.fold, until=start)


def locate_recording(recording: Recording, tidying: EventOptions = EventOptions()) -> Iterator[Events]:
    """As `locate`, in whole events, for audio that was opened with `expect=FOA`."""
    tidying = tidying.with_defaults(DEFAULT_TIDYING)
    rate = min(RATE, recording.rate // FRAME_RATE * FRAME_RATE)  # bands above the file's own hold no sound
    rows = locate(recording.recorded_blocks(rate), recording.recorded, rate, tidying.threshold or 0)
    return tidy(rows, tidying)


def locate_file(
    path: Path,
    out: Path,
    reading: AudioOptions = AudioOptions(),
    dialect: str | None = None,
    tidying: EventOptions = EventOptions(),
) -> None:
    """Write a recording's rows as a label file; either path may be `-`."""
    with open_audio(path, reading, FOA) as recording, streaming(out, live=is_stream(path)) as file:
        write_pieces(file, locate_recording(recording, tidying), dialect, path)
