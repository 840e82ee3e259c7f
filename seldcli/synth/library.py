"""A user's own dry sounds: a folder for each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from unicodedata import normalize

import numpy as np
import soxr
from numpy.random import Generator

from seldcli.errors import InputError
from seldcli.io.audio.decoders import open_decoder
from seldcli.io.audio.reader import RATES
from seldcli.io.corpus import find_inputs
from seldcli.io.identity import digest
from seldcli.spec.audio import AUDIO_SUFFIXES
from seldcli.spec.common import MAX_CLASSES
from seldcli.spec.scenes import MAX_SCENE_SECONDS, SPLITS, SYNTH_RATE
from seldcli.synth.splits import Identity, SplitRecord

_BLOCK = 1 << 16  # samples
_FAINTEST = 1e-9  # of full scale, from peak to peak; 24 bits cannot hold less
_DITHER = 2 / 2**15  # a step either way, which is how some programs write silence in 16 bits
_SHORTEST = 0.001  # seconds
_MOST_HELD = MAX_SCENE_SECONDS * SYNTH_RATE  # samples of a class, which take 58 MB


@dataclass(frozen=True)
class SoundFolder:
    """A sound maker that draws from a folder's files."""

    folder: Path
    files: Sequence[Path]

    @classmethod
    def find(cls, folder: Path, skip: Path | None = None) -> "SoundFolder":
        folder.stat()
        return cls(folder, [each.path for each in find_inputs([folder], AUDIO_SUFFIXES, skip)])

    def __call__(self, rng: Generator) -> np.ndarray:
        return read_sound(self.files[int(rng.integers(len(self.files)))])

    def share(self, split: str, record: SplitRecord) -> "SoundFolder":
        """The files of one split."""
        if len(self.files) < len(SPLITS):
            problem = f"--split needs {len(SPLITS)} sounds or more, but it has {len(self.files)}"
            raise InputError(self.folder, problem)
        splits = record.divide([self._identity(path) for path in self.files])
        ours = [path for path, its in zip(self.files, splits, strict=True) if its == split]
        if not ours:
            problem = f"has no sound for {split}, since all are in other splits or are copies of those"
            raise InputError(self.folder, problem, advice="add another sound")
        return SoundFolder(self.folder, ours)

    def _identity(self, path: Path) -> Identity:
        place = Path(self.folder.absolute().name, path.relative_to(self.folder))
        name = normalize("NFC", place.as_posix())  # macOS decomposes accents
        return Identity([digest(path)], partial(_samples_digest, path), f"sound {name}")


@dataclass(frozen=True, eq=False)
class HeldSounds:
    """A sound maker that draws from files, of which it keeps the first in memory."""

    files: Sequence[Path]
    held: Sequence[np.ndarray]

    @classmethod
    def read(cls, files: Sequence[Path]) -> "HeldSounds":
        """Every file is read, so that a bad one is refused now and not in the middle of a training."""
        held, samples = [], 0
        for sound in map(read_sound, files):
            samples += len(sound)
            if samples <= _MOST_HELD:
                held.append(sound)
        return cls(files, held)

    def __call__(self, rng: Generator) -> np.ndarray:
        index = int(rng.integers(len(self.files)))
        return self.held[index] if index < len(self.held) else read_sound(self.files[index])


def find_classes(folder: Path, skip: Path | None = None) -> dict[str, SoundFolder]:
    """The sounds of each sub-folder but `skip`, sorted by name."""
    classes = {}
    for each in sorted(folder.iterdir()):
        is_hidden = each.name.startswith((".", "__"))
        is_skipped = skip is not None and each.resolve() == skip.resolve()
        if each.is_dir() and not is_hidden and not is_skipped:
            classes[each.name] = SoundFolder.find(each, skip)
    if not 0 < len(classes) <= MAX_CLASSES:
        raise InputError(folder, f"needs a folder of sounds for each class, and at most {MAX_CLASSES}")
    return classes


def read_sound(path: Path) -> np.ndarray:
    """A file's loudest channel at SYNTH_RATE."""
    sound, rate = _loudest_channel(path)
    return soxr.resample(sound, rate, SYNTH_RATE)


def _samples_digest(path: Path) -> str:
    """The same for a copy with other tags, or in another lossless format."""
    sound, _ = _loudest_channel(path)
    return sha256(sound.tobytes()).hexdigest()[:32]


def _loudest_channel(path: Path) -> tuple[np.ndarray, int]:
    """Its samples, scaled to 1 from peak to peak, and their rate. A sum of channels could cancel."""
    with open_decoder(path) as decoder:
        rate = decoder.rate
        faintest = _DITHER if decoder.encoding == "PCM_16" else _FAINTEST
        if rate not in RATES or not 0 < (decoder.samples or 0) <= MAX_SCENE_SECONDS * rate:
            raise InputError(path, f"a sound needs a usual rate, and samples for up to {MAX_SCENE_SECONDS} s")
        channels = np.concatenate(list(decoder.blocks(_BLOCK)))
    if not np.isfinite(channels).all():
        raise InputError(path, "has samples that are not numbers")
    sound = channels[:, channels.var(axis=0).argmax()]
    if np.ptp(sound) <= faintest or len(sound) < _SHORTEST * rate:
        raise InputError(path, "is silent")
    return sound / np.ptp(sound), rate
