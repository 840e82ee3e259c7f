"""A user's own recordings of places where none of the classes sounds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import soxr
from numpy.random import Generator

from seldcli.errors import InputError
from seldcli.geometry import XYZ, Transform, unit
from seldcli.io.audio import audio_seconds, open_audio
from seldcli.io.audio.decoders import open_decoder
from seldcli.io.audio.reader import RATES
from seldcli.io.corpus import find_inputs
from seldcli.io.identity import digest
from seldcli.microphones import CAPSULES, FOA, Microphones
from seldcli.spec.audio import AUDIO_SUFFIXES, AudioOptions
from seldcli.spec.scenes import SYNTH_RATE
from seldcli.synth.field import arrival_length, convolve, plane_waves
from seldcli.synth.signals import normalised

_KEPT_SECONDS = 1200  # of all recordings together, which as FOA take 460 MB
_PIECE_SECONDS = 5  # of longer ones, evenly spread pieces are kept
_SHORTEST = 0.5  # seconds
_FADE = 480  # samples at each end of a piece, so that a join does not click
_CORNERS = unit(np.sign(CAPSULES))  # of a regular tetrahedron; plane waves from them can make any FOA field


@dataclass(frozen=True)
class Backgrounds:
    """FOA keeps its directions, as does an array that `reading` names. Of other audio one channel is used."""

    files: tuple[Path, ...]
    reading: AudioOptions = AudioOptions()

    @classmethod
    def find(
        cls, paths: Sequence[Path], reading: AudioOptions = AudioOptions(), skip: Path | None = None
    ) -> "Backgrounds":
        return cls(tuple(each.path for each in find_inputs(paths, AUDIO_SUFFIXES, skip)), reading)

    def loaded(self) -> list[np.ndarray]:
        """What is kept of each file, shaped (1 or 4, samples). A bad file is refused here."""
        return _load(self, tuple(map(digest, self.files)))

    def field(self, rng: Generator, samples: int, mic: Microphones | None) -> np.ndarray:
        """A stretch of one recording, turned at random, in the channels of `field`. W has an RMS near 1."""
        return field_of(self.loaded(), rng, samples, mic)


def field_of(kept: Sequence[np.ndarray], rng: Generator, samples: int, mic: Microphones | None) -> np.ndarray:
    """As `Backgrounds.field`, from what `Backgrounds.loaded` gave."""
    lengths = np.array([each.shape[1] for each in kept])
    recording = kept[rng.choice(len(kept), p=lengths / lengths.sum())]
    length = recording.shape[1]
    stretch = rng.integers(length) + np.arange(samples)
    if len(recording) == FOA.channels:
        foa = recording.take(stretch, axis=1, mode="wrap")
        waves = (foa[0] + 3 * _CORNERS.astype(np.float32) @ foa[XYZ]) / 4
    else:  # distant parts of it come from each side, and one side may prevail
        starts = np.arange(len(_CORNERS))[:, None] * (length // len(_CORNERS))
        shares = rng.dirichlet(np.ones(len(_CORNERS))).astype(np.float32)
        waves = recording[0].take(starts + stretch, mode="wrap") * np.sqrt(shares)[:, None]

    directions = Transform.rotation(rng.uniform(0, 360)).apply(_CORNERS)
    field = np.zeros((FOA.channels + (mic.channels if mic else 0), samples), np.float32)
    field[0], field[XYZ] = waves.sum(axis=0), directions.T @ waves
    if mic:
        for wave, direction in zip(waves, directions, strict=True):
            taps = plane_waves(np.zeros(1, int), np.ones(1), direction[None], arrival_length(mic) + 1, mic)
            field[FOA.channels :] += convolve(wave, taps[FOA.channels :])[:, :samples]
    return field


@lru_cache(maxsize=1)
def _load(backgrounds: Backgrounds, contents: tuple[str, ...]) -> list[np.ndarray]:
    """`contents` only keeps the cache from outliving a change to a file."""
    seconds = [audio_seconds(path) for path in backgrounds.files]
    share = min(1, _KEPT_SECONDS / max(sum(seconds), 1))
    kept = []
    for path, length in zip(backgrounds.files, seconds, strict=True):
        if length < _SHORTEST:
            raise InputError(path, f"a background must last at least {_SHORTEST:g} s")
        try:
            audio = _joined(_foa_pieces(path, backgrounds.reading, share))
        except InputError:  # it is not FOA; if it is damaged, the next reading says so
            audio = _joined(_mono_pieces(path, share))
        if not np.isfinite(audio).all():
            raise InputError(path, "has samples that are not numbers")
        if not audio[0].any():
            raise InputError(path, "is silent")
        kept.append(audio / audio[0].std() if len(audio) > 1 else normalised(audio))
    return kept


def _foa_pieces(path: Path, reading: AudioOptions, share: float) -> Iterator[np.ndarray]:
    with open_audio(path, reading, FOA) as recording:
        yield from _pieces(recording.blocks(SYNTH_RATE), SYNTH_RATE, share)


def _mono_pieces(path: Path, share: float) -> Iterator[np.ndarray]:
    """Each piece's loudest channel, since a sum of channels could cancel."""
    with open_decoder(path) as decoder:
        if decoder.rate not in RATES:
            raise InputError(path, f"has an unusual rate of {decoder.rate} Hz")
        for piece in _pieces(decoder.blocks(decoder.rate), decoder.rate, share):
            yield soxr.resample(piece[:, piece.var(axis=0).argmax()], decoder.rate, SYNTH_RATE)[:, None]


def _pieces(blocks: Iterator[np.ndarray], rate: int, share: float) -> Iterator[np.ndarray]:
    """A share of a recording, as pieces shaped (samples, channels) from all over it."""
    piece: list[np.ndarray] = []
    passed = taken = 0  # samples
    for block in blocks:
        if piece or taken <= share * passed:
            piece.append(block)
            taken += len(block)
        passed += len(block)
        if sum(map(len, piece)) >= _PIECE_SECONDS * rate:
            yield np.concatenate(piece)
            piece = []
    if piece:
        yield np.concatenate(piece)


def _joined(pieces: Iterator[np.ndarray]) -> np.ndarray:
    """Shaped (channels, samples), without any offset. Each piece fades in while the last fades out."""
    long_enough = [piece - piece.mean(axis=0) for piece in pieces if len(piece) > 2 * _FADE]
    rising = np.sin(np.linspace(0, np.pi / 2, _FADE, dtype=np.float32))[:, None]
    for earlier, piece in zip([long_enough[-1], *long_enough], long_enough, strict=False):
        piece[:_FADE] = rising * piece[:_FADE] + rising[::-1] * earlier[-_FADE:]
    return np.concatenate([piece[:-_FADE].T for piece in long_enough], axis=1, dtype=np.float32)
