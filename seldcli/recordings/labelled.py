"""Recordings with their labels, for training and for fitting ensembles."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from seldcli.classes import covers, order_exactly
from seldcli.errors import InputError, SeldError, SeveralErrors, naming
from seldcli.events import Events
from seldcli.features.sources import Source, Sources
from seldcli.geometry import Fold
from seldcli.io.corpus import Input
from seldcli.io.labels import find_labels, read_events
from seldcli.io.labels.classlist import class_list_files, classes_beside, resolve_classes
from seldcli.jobs.workers import attempt
from seldcli.microphones import FOA, Array
from seldcli.model import unnamed
from seldcli.recordings.kinds import Kind, options_by_path
from seldcli.spec.audio import AudioOptions
from seldcli.spec.common import LABEL_RATE, STREAM

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Labelled:
    """A recording and its events."""

    source: Source
    label_path: Path
    events: Events  # at 100 ms
    dialect: str | None = None  # of the label file, if the user named it
    label_roots: tuple[Path, ...] = ()  # the files and folders in which its labels were looked for
    weight: float = 1.0  # how often training draws its segments, against other recordings'

    @property
    def files(self) -> list[Path]:
        return [*self.source.files, self.label_path]

    def with_classes(self, classes: Sequence[str]) -> "Labelled":
        with naming(self.label_path):
            return replace(self, events=self.events.with_classes(classes))

    def fold_for(self, array: Array) -> Fold | None:
        """The directions that a model of `array` cannot tell apart in this recording."""
        may_be_converted = array == FOA or self.source.microphones
        return self.source.fold if may_be_converted else array.fold

    def events_for(self, array: Array, frames: int) -> Events:
        """The events as a model of `array` can report them, given the recording's length in label frames."""
        if problem := self.events.overrun(frames / LABEL_RATE):
            raise InputError(self.label_path, problem)
        fold = self.fold_for(array)
        if len(self.events) and self.events.fold not in (None, fold):
            if self.events.stereo:
                problem, advice = "has no elevations, as for stereo, but its audio is not", "add elevations"
            else:
                problem, advice = "is folded for another array than its audio's", "give the true directions"
            raise InputError(self.label_path, problem, advice=advice)
        return self.events.select(self.events.frame < frames).folded(fold)


def all_or_none(results: Iterable[Result | SeldError]) -> list[Result]:
    """The results; or an error that names every bad file, since a fit without them would mislead."""
    good: list[Result] = []
    errors: list[SeldError] = []
    for result in results:
        if isinstance(result, SeldError):
            errors.append(result)
        else:
            good.append(result)
    if errors:
        raise SeveralErrors(errors)
    return good


def find_labelled(
    inputs: Sequence[Input],
    labels: Sequence[Path],
    mic: Sequence[Path] = (),
    options: AudioOptions = AudioOptions(),
    dialect: str | None = None,
    kinds: Mapping[Path, Kind] | None = None,
) -> list[Labelled]:
    """Each input with its twin from `mic` and its events from `labels`. `kinds` are by folder."""
    paths = [each.path for each in inputs]
    if STREAM in paths:
        raise SeldError("fitting needs files, not standard input")
    sources = Sources(mic, options, inputs)
    own_options = options_by_path(paths, options.among(paths), kinds or {})
    label_files = find_labels(labels, inputs)

    def pair(recording: Input) -> Labelled:
        recording.path.stat()  # a missing recording is named as that, and not as one without labels
        source = replace(sources(recording), options=own_options[recording.path])
        path = label_files.match(recording)
        events = read_events(path, dialect).at_rate(LABEL_RATE)
        return Labelled(source, path, events, dialect, tuple(map(Path, labels)))

    return all_or_none(map(partial(attempt, pair), inputs))


def _label_roots(recordings: Sequence[Labelled]) -> list[Path]:
    return list(dict.fromkeys(root for each in recordings for root in each.label_roots))


def _label_places(recordings: Sequence[Labelled]) -> list[Path]:
    return [*_label_roots(recordings), *(each.label_path for each in recordings)]


def files_behind(recordings: Sequence[Labelled]) -> list[Path]:
    """Every file that a fit to these recordings reads, with any class list beside their labels."""
    own = [path for each in recordings for path in each.files]
    return [*own, *class_list_files(_label_places(recordings))]


def choose_classes(
    recordings: Sequence[Labelled], given: Sequence[str] | None, inherited: Sequence[str] = ()
) -> tuple[str, ...]:
    """A new model's classes: those given, else those that `resolve_classes` finds, else bare indices."""
    with_events = [each for each in recordings if len(each.events)]
    if not with_events:
        raise SeldError("the labels hold no events")
    numbered = [each.events for each in with_events if not each.events.names]
    if given and not numbered and not class_list_files(_label_places(recordings)):
        return order_exactly(given)  # scoring will read a dataset's names in the dataset's order
    files = [(each.label_path, each.events) for each in with_events]
    names = resolve_classes(files, given, usual=inherited, roots=_label_roots(recordings))
    return names or unnamed(max(each.label.max() for each in numbered) + 1)


def in_order_of(recordings: Sequence[Labelled], classes: Sequence[str]) -> list[Labelled]:
    """With the indices of a trained model's classes, also where their `classes.txt` has another order."""
    listed = classes_beside(_label_places(recordings))
    if listed and covers(classes, listed):
        recordings = [each if each.events.names else each.with_classes(listed) for each in recordings]
    return [each.with_classes(classes) for each in recordings]
