"""Label files made comparable for one picture: one recording, one class list and one fold."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from seldcli.errors import InputError, SeldError, naming
from seldcli.events import Events
from seldcli.geometry import Fold, sphere_points
from seldcli.io.labels import read_recordings, recording_path
from seldcli.io.labels.classlist import resolve_classes


def read_comparable(
    paths: Sequence[Path], classes: Sequence[str] | None, dialect: str | None, recordings: Sequence[str]
) -> list[Events]:
    """From a table of several recordings, the first of `recordings` that it lists is taken."""
    files = [_one_recording(path, dialect, recordings) for path in paths]
    # Indices get their names first, since other files, such as a tagger's, may have names beyond that list.
    numbered = [(path, events) for path, events in zip(paths, files, strict=True) if not events.names]
    own_names = resolve_classes(numbered, classes, optional=True)
    files = [
        events if events.names else _named(path, events, own_names)
        for path, events in zip(paths, files, strict=True)
    ]
    all_names = resolve_classes(zip(paths, files, strict=True), classes, optional=True)
    fold = _common_fold([events.fold for events in files if events.fold])
    return [_named(path, events, all_names).folded(fold) for path, events in zip(paths, files, strict=True)]


def _named(path: Path, events: Events, names: Sequence[str] | None) -> Events:
    with naming(path):
        return events.with_classes(names) if names else events


def _one_recording(path: Path, dialect: str | None, wanted: Sequence[str]) -> Events:
    files = list(read_recordings(path, dialect))
    if len(files) == 1:
        return files[0].events
    for name in wanted:
        path_wanted = recording_path(name)
        listed = [(recording_path(each.recording or ""), each) for each in files]
        exact = [each for place, each in listed if place == path_wanted]
        matches = exact or [each for place, each in listed if place.name == path_wanted.name]
        if len(matches) == 1:
            return matches[0].events
    advice = f"choose one with --recording, such as {files[0].recording!r}"
    raise InputError(path, f"lists {len(files)} recordings", advice=advice)


def _common_fold(folds: Sequence[Fold]) -> Fold | None:
    """The one that hides all that the others hide."""
    directions = sphere_points(50)
    for fold in folds:
        if all(np.allclose(fold.apply(other.apply(directions)), fold.apply(directions)) for other in folds):
            return fold
    if folds:
        problem = "the labels are folded in ways that do not compare, as from arrays that lie differently"
        raise SeldError(problem, advice="plot each with the reference alone")
    return None
