"""A recording's features, alike from its audio or from a file of `seld features`."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from seldcli.errors import InputError, SeldError
from seldcli.features.extract import extract
from seldcli.io import featurefile, sidecar
from seldcli.io.audio import Recording, open_audio
from seldcli.io.corpus import Companions, Input
from seldcli.microphones import FOA, MIC, STANDARD_ARRAYS, Array
from seldcli.presets import FeatureSpec, feature_spec, only_array
from seldcli.spec.audio import AUDIO_SUFFIXES, AudioOptions
from seldcli.spec.common import LABEL_RATE, STREAM


@dataclass(frozen=True)
class Source:
    path: Path  # audio, features, or `-`
    twin: Path | None = None  # the microphone-array recording of the same scene
    options: AudioOptions = AudioOptions()

    def __post_init__(self) -> None:
        vars(self).update(path=Path(self.path), twin=self.twin and Path(self.twin))  # scripts pass text

    @property
    def files(self) -> list[Path]:
        return [self.path, self.twin] if self.twin else [self.path]

    @contextmanager
    def open(self, *needed: Array | None) -> Iterator[list[Recording]]:
        """The recordings of the needed arrays; None takes what the file holds."""
        paired = self.twin or len(needed) > 1
        with ExitStack() as stack:
            recordings = []
            for array in needed:
                path, options = self.path, self.options
                if array == MIC and paired:
                    if not self.twin:
                        raise InputError(path, "its microphone-array twin is needed too; give --mic")
                    path, options = self.twin, AudioOptions(orientation=options.orientation)
                recordings.append(stack.enter_context(open_audio(path, options, array)))
            seconds = [each.samples / each.rate for each in recordings if each.samples]
            if seconds and max(seconds) - min(seconds) > 1 / LABEL_RATE:
                raise InputError(
                    self.path, f"lasts {seconds[0]:g} s, but its twin {self.twin} {seconds[1]:g} s"
                )
            yield recordings

    def open_all(self, *expected: Array | None) -> AbstractContextManager[list[Recording]]:
        """Every file's recording, needed or not. `expected` names the arrays of a source without a twin."""
        return self.open(FOA, MIC) if self.twin else self.open(*expected or [None])

    def stored(self, spec: FeatureSpec) -> featurefile.FeatureFile:
        """This source as a file of features, which must have the given settings."""
        if differences := featurefile.stored_spec(self.path).differences(spec):
            raise InputError(self.path, f"was made with other settings than are needed: {differences}")
        made_with = sidecar.read(self.path).get("settings", {}).get("reading", {})
        for name, value in vars(self.options).items():
            # A format that merely names the array has just been checked.
            if (
                name != "array"
                and value not in (None, *STANDARD_ARRAYS)
                and list(value) != list(made_with.get(name) or ())
            ):
                raise InputError(self.path, f"was made without this --{name}; give it to `seld features`")
        return featurefile.FeatureFile.open(self.path, spec)

    def blocks(self, spec: FeatureSpec) -> Iterator[np.ndarray]:
        """Consecutive (maps, frames, bins) blocks; from standard input, as the audio arrives."""
        if featurefile.is_features(self.path):
            yield from self.stored(spec).blocks()
        else:
            with self.open(*spec.arrays) as recordings:
                yield from _extracted(recordings, spec, live=self.path == STREAM)


def _extracted(
    recordings: Sequence[Recording], spec: FeatureSpec, live: bool = False
) -> Iterator[np.ndarray]:
    frames = 0
    for block in extract([each.blocks(spec.rate) for each in recordings], spec, live):
        frames += block.shape[1]
        yield block
    if not spec.label_frames(frames):
        raise InputError(
            recordings[0].path, f"is shorter than one frame of {1000 * spec.hop // spec.rate} ms"
        )


def save_features(source: Source, target: Path, preset: str = "dcase") -> dict[str, Any]:
    """Write a recording's features, and return the settings for their sidecar."""
    with source.open_all(only_array(preset)) as recordings:
        try:
            spec = feature_spec(preset, *(each.array for each in recordings))
        except SeldError as error:
            raise InputError(source.path, str(error)) from None
        featurefile.write_blocks(target, _extracted(recordings, spec))
    return {"features": spec.to_json()}


class Sources:
    """Makes each input a Source, with its twin from the `--mic` paths."""

    def __init__(self, mic: Sequence[Path], options: AudioOptions, recordings: Sequence[Input]) -> None:
        self.twins = Companions(mic, AUDIO_SUFFIXES, "microphone-array twin", recordings) if mic else None
        self.options = options

    def __call__(self, recording: Input) -> Source:
        return Source(recording.path, self.twins.match(recording) if self.twins else None, self.options)
