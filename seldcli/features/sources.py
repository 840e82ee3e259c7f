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
        array, orientation = self.options.array, self.options.orientation
        if self.is_features:
            array, orientation = self._stored_array(), self._stored_reading().get("orientation")
        return array.turned(Transform.rotation(*orientation)) if array and orientation else array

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
    def open(self, *needed: Array | None) -> Iterator[list[Recording]]:
        """The recordings of the needed arrays; None takes what the file holds."""
        paired = self.twin or len(needed) > 1
        with ExitStack() as stack:
            recordings = []
            for array in needed:
                if array == MIC and paired:
                    opening = self._open_twin()
                else:
                    opening = open_audio(self.samples or self.path, self.options, array)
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
        if found not in (spec, spec.for_foa):
            raise InputError(
                self.path, f"was made with other settings than are needed: {found.differences(spec)}"
            )
        self._check_options()
        file = featurefile.FeatureFile.open(self.path, spec)
        if (
            spec.floor_db
            and file.hidden_frames is None
            and share_at_floor(file.mapped(), spec) > _MOST_AT_FLOOR
        ):
            log.warning(f"{self.path}: its floor hides much of the quiet sound; run `seld features` again")
        return file

    def blocks(self, spec: FeatureSpec) -> Iterator[np.ndarray]:
        """Consecutive unfloored (maps, frames, bins) blocks; from standard input, as the audio arrives."""
        if self.is_features:
            yield from self.stored(spec).blocks()
            return
        if (
            spec.for_foa
            and not self.twin
            and (self.options.array or as_array(self.options.format or MIC)) != MIC
        ):
            spec = spec.for_foa
        with self.open(*spec.arrays) as recordings:
            yield from _extracted(recordings, spec, live=self.is_stream)

    def _open_twin(self) -> AbstractContextManager[Recording]:
        if not self.twin:
            raise InputError(self.path, "its microphone-array twin is needed too; give --mic")
        return open_audio(self.twin, AudioOptions(orientation=self.options.orientation), MIC)

    def _stored_reading(self) -> dict[str, Any]:
        """The audio options that a features file was made with."""
        return sidecar.read(self.path).get("settings", {}).get("reading", {})

    def _stored_array(self) -> Microphones | None:
        described = sidecar.read(self.path).get("array")
        try:
            array = as_array(described) if described else None
        except (KeyError, TypeError, ValueError, SeldError):
            raise InputError(sidecar.path_of(self.path), "is damaged; run `seld features` again") from None
        return array if isinstance(array, Microphones) else None

    def _check_options(self) -> None:
        """Options cannot change features that are already made, so those given must have been used then."""
        options, stored = self.options, self._stored_reading()
        unused = [
            name
            for name, value in (("channels", options.channels), ("orientation", options.orientation))
            if value and list(value) != stored.get(name)
        ]
        # A format that merely names the array is checked with the settings.
        if options.format not in (None, stored.get("format"), *STANDARD_ARRAYS):
            unused.append("format")
        if options.array and options.array != (
            self._stored_array() or featurefile.stored_spec(self.path).arrays[0]
        ):
            unused.append("array")
        if unused:
            raise InputError(self.path, f"was made without this --{unused[0]}; give it to `seld features`")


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
    array = source.options.array
    # The official baselines know no other arrays, so their preset gives the maps that any FOA model takes.
    expected = FOA if array and preset == "dcase" else only_array(preset)
    with source.open_all(expected) as recordings:
        with naming(source.path):
            spec = feature_spec(preset, *(each.array for each in recordings))
        blocks = _extracted(recordings, spec)
        if spec.floor_db is None:
            featurefile.write_blocks(target, blocks)
        else:
            with spooled(blocks) as spool:
                featurefile.write_floored(target, spool, spec, official_floors(spool.blocks(), spec))
    record = {"features": spec.to_json()}
    return {**record, "array": array.to_json()} if array else record


class Sources:
    """Makes each input a Source, with its twin from the `--mic` paths."""

    def __init__(self, mic: Sequence[Path], options: AudioOptions, recordings: Sequence[Input]) -> None:
        self.twins = Companions(mic, AUDIO_SUFFIXES, "microphone-array twin", recordings) if mic else None
        self.options = options.among(each.path for each in recordings)

    def __call__(self, recording: Input) -> Source:
        twin = self.twins.match(recording) if self.twins else None
        return Source(recording.path, twin, self.options)
