"""How to read each recording of a run that holds several kinds, such as FOA and two arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from seldcli.errors import InputError, SeldError
from seldcli.io import featurefile
from seldcli.io.audio.arrayfile import load_array
from seldcli.io.audio.decoders import open_decoder
from seldcli.microphones import Microphones
from seldcli.spec.audio import FORMATS, AudioOptions

Value = TypeVar("Value")
Kind = Microphones | str | Path  # microphones, a product's name, a file of positions, or a format


def with_kind(options: AudioOptions, kind: Kind) -> AudioOptions:
    """The options for recordings of this kind."""
    if isinstance(kind, str) and kind in FORMATS:
        return replace(options, format=kind, array=None)
    array = kind if isinstance(kind, Microphones) else load_array(str(kind))
    return replace(options, format=None, array=array)


def _declares_itself(path: Path) -> bool:
    if featurefile.is_features(path):
        return True
    try:
        with open_decoder(path) as audio:
            return audio.declared in FORMATS
    except (SeldError, OSError):  # it is named with the other bad files, once it is read
        return False


def by_folder(paths: Sequence[Path], values: Mapping[Path, Value], having: str) -> dict[Path, Value]:
    """For the recordings within the folders of `values`, the innermost one's value.

    A folder without any is refused. `having` says in that message what the user gave it.
    """
    chosen: dict[Path, Value] = {}
    places = {path: (path.absolute(), path.resolve()) for path in paths} if values else {}
    for folder in sorted(values, key=lambda folder: len(folder.resolve().parts)):
        typed, real = folder.absolute(), folder.resolve()
        within = [
            path
            for path, (typed_path, real_path) in places.items()
            if typed_path.is_relative_to(typed) or real_path.is_relative_to(real)
        ]
        if not within:
            raise InputError(folder, f"{having}, but holds none of the recordings")
        chosen |= dict.fromkeys(within, values[folder])
    return chosen


def options_by_path(
    paths: Sequence[Path], options: AudioOptions, kinds: Mapping[Path, Kind]
) -> dict[Path, AudioOptions]:
    """The options of each recording. `kinds` says what the files in certain folders hold.

    Elsewhere `options` apply. But their array is not for files that declare a format of their own, unless all
    of them do.
    """
    own_kinds = by_folder(paths, kinds, "has an --array")
    chosen = {path: with_kind(options, kind) for path, kind in own_kinds.items()}
    others = [path for path in paths if path not in chosen]
    declaring = [path for path in others if _declares_itself(path)] if options.array else []
    chosen |= dict.fromkeys(others, options)
    if len(declaring) < len(others):
        chosen |= dict.fromkeys(declaring, replace(options, array=None))
    return chosen
