"""A recording's features, alike from its audio or from a file of `seld features`."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from seldcli.errors import InputError, SeldError, naming
from seldcli.features.extract import extract
from seldcli.features.floor import official_floors, share_at_floor
from seldcli.geometry import Fold, Transform
from seldcli.io import atomic, featurefile, sidecar
from seldcli.io.audio import Recording, Samples, open_audio
from seldcli.io.corpus import Companions, Input
from seldcli.io.spool import spooled
from seldcli.microphones import FOA, MIC, STANDARD_ARRAYS, Array, Microphones, as_array
from seldcli.presets import FeatureSpec, feature_spec, only_array
from seldcli.spec.audio import AUDIO_SUFFIXES, AudioOptions
from seldcli.spec.common import LABEL_RATE

log = logging.getLogger(__name__)

# The official floor covers up to about 30% of an ordinary recording's levels. Far more means one loud sound.
_MOST_AT_FLOOR = 0.5


@dataclass(frozen=True)
class Source:
    """One recording, and what the user says about it."""

    path: Path  # audio, features, or `-`
    twin: Path | None = None  # the microphone-array recording of the same scene
    options: AudioOptions = AudioOptions()
    samples: Samples | None = None  # audio in memory, for which `path` is only a name

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.path))  # scripts pass text
        if self.twin:
            object.__setattr__(self, "twin", Path(self.twin))

    @property
    def files(self) -> list[Path]:
        return [self.path, self.twin] if self.twin else [self.path]

    @property
    def is_features(self) -> bool:
        return featurefile.is_features(self.path)

    @property
    def is_stream(self) -> bool:
        """Whether it is standard input or a named pipe, which pass only once."""
        return not self.samples and atomic.is_stream(self.path)

    @property
    def microphones(self) -> Microphones | None:
        """The `--array` that made the recording, as it stood. A features file remembers it."""
        options = _made_with(self.path) if self.is_features else self.options
        if options.array and options.orientation:
            return options.array.turned(Transform.rotation(*options.orientation))
        return options.array

    @property
    def fold(self) -> Fold | None:
        """The directions that the recording cannot tell apart. Not for a stream, whose header it may read."""
        if microphones := self.microphones:
            return microphones.fold
        if self.is_features:
            return featurefile.stored_spec(self.path).arrays[0].fold
        with self.open_all() as recordings:
            return recordings[0].fold

    @contextmanager
    def open(self, *needed: Array | None, otherwise: Array | None = None) -> Iterator[list[Recording]]:
        """The recordings of the needed arrays; None takes what the file holds.

        A recording that is said to be of another array than the needed one is given as `otherwise`.
        """
        paired = self.twin or len(needed) > 1
        with ExitStack() as stack:
            recordings = []
            for array in needed:
                if array == MIC and paired:
                    opening = self._open_twin()
                else:
                    opening = open_audio(self.samples or self.path, self.options, array, otherwise)
                recordings.append(stack.enter_context(opening))
            seconds = [each.samples / each.rate for each in recordings if each.samples]
            if seconds and max(seconds) - min(seconds) > 1 / LABEL_RATE:
                problem = f"lasts {seconds[0]:g} s, but its twin {self.twin} {seconds[1]:g} s"
                raise InputError(self.path, problem)
            yield recordings

    def open_all(self, *expected: Array | None) -> AbstractContextManager[list[Recording]]:
        """Every file's recording, needed or not. `expected` names the arrays of a source without a twin."""
        if self.twin:
            return self.open(FOA, MIC)
        return self.open(*expected) if expected else self.open(None)

    def stored(self, spec: FeatureSpec) -> featurefile.FeatureFile:
        """This source as a file of features, which must have the given settings."""
        found = featurefile.stored_spec(self.path)
        with naming(self.path):
            found.require_cues()
        if found not in (spec, spec.for_foa):
            problem = f"was made with other settings than are needed: {found.differences(spec)}"
            raise InputError(self.path, problem)
        self._check_options(found)
        file = featurefile.FeatureFile.open(self.path, spec)
        lacks_true_levels = spec.floor_db and file.hidden_frames is None
        if lacks_true_levels and share_at_floor(file.mapped(), spec) > _MOST_AT_FLOOR:
            log.warning(f"{self.path}: its floor hides much of the quiet sound; run `seld features` again")
        return file

    def blocks(self, spec: FeatureSpec) -> Iterator[np.ndarray]:
        """Consecutive unfloored (maps, frames, bins) blocks; from standard input, as the audio arrives."""
        if self.is_features:
            yield from self.stored(spec).blocks()
            return
        with self.open(*spec.arrays, otherwise=FOA if spec.for_foa else None) as recordings:
            if spec.for_foa and recordings[0].array == FOA:
                spec = spec.for_foa
            yield from _extracted(recordings, spec, live=self.is_stream)

    def _open_twin(self) -> AbstractContextManager[Recording]:
        if not self.twin:
            raise InputError(self.path, "its microphone-array twin is needed too", advice="give --mic")
        return open_audio(self.twin, AudioOptions(orientation=self.options.orientation), MIC)

    def _check_options(self, spec: FeatureSpec) -> None:
        """Options cannot change features that are already made, so those given must have been used then."""
        made_with = _made_with(self.path)
        allowed: dict[str, list[Any]] = {
            "channels": [made_with.channels],
            "orientation": [made_with.orientation],
            "format": [made_with.format, *STANDARD_ARRAYS],  # those only name the array, as the settings do
            "array": [made_with.array or spec.arrays[0]],
        }
        for name, values in allowed.items():
            if getattr(self.options, name) not in (None, *values):
                raise InputError(
                    self.path, f"was made without this --{name}", advice="give it to `seld features`"
                )


def _made_with(features: Path) -> AudioOptions:
    """The options that `seld features` was given, from the file's sidecar."""
    record = sidecar.read(features)
    try:
        reading = record.get("settings", {}).get("reading", {})
        channels, orientation = reading.get("channels"), reading.get("orientation")
        array = as_array(reading["array"]) if reading.get("array") else None
        return AudioOptions(
            format=reading.get("format"),
            channels=tuple(channels) if channels else None,
            orientation=tuple(orientation) if orientation else None,
            array=array if isinstance(array, Microphones) else None,
        )
    except (AttributeError, KeyError, TypeError, ValueError, SeldError):
        raise InputError(
            sidecar.path_of(features), "is damaged", advice="run `seld features` again"
        ) from None


def _extracted(
    recordings: Sequence[Recording], spec: FeatureSpec, live: bool = False
) -> Iterator[np.ndarray]:
    """The features of open recordings, which must last at least one frame."""
    frames = 0
    for block in extract([each.blocks(spec.rate) for each in recordings], spec, live):
        frames += block.shape[1]
        yield block
    if not spec.label_frames(frames):
        milliseconds = 1000 * spec.hop // spec.rate
        raise InputError(recordings[0].path, f"is shorter than one frame of {milliseconds} ms")


def save_features(source: Source, target: Path, preset: str = "dcase") -> dict[str, Any]:
    """Write a recording's features, and return what their sidecar must hold."""
    # The official baselines know no other arrays, so their preset gives the maps that any FOA model takes.
    expected = FOA if source.options.array and preset == "dcase" else only_array(preset)
    with source.open_all(expected) as recordings:
        with naming(source.path):
            spec = feature_spec(preset, *(each.array for each in recordings))
        blocks = _extracted(recordings, spec)
        if spec.floor_db is None:
            featurefile.write_blocks(target, blocks)
        else:
            with spooled(blocks) as spool:
                featurefile.write_floored(target, spool, spec, official_floors(spool.blocks(), spec))
    return {"features": spec.to_json()}


class Sources:
    """Makes each input a Source, with its twin from the `--mic` paths."""

    def __init__(self, mic: Sequence[Path], options: AudioOptions, recordings: Sequence[Input]) -> None:
        self.twins = Companions(mic, AUDIO_SUFFIXES, "microphone-array twin", recordings) if mic else None
        self.options = options.among(each.path for each in recordings)

    def __call__(self, recording: Input) -> Source:
        twin = self.twins.match(recording) if self.twins else None
        return Source(recording.path, twin, self.options)
