"""Recordings with their labels, for training and for fitting ensembles."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from seldcli.classes import order_classes, order_exactly, positions
from seldcli.errors import InputError, SeldError
from seldcli.events import Events
from seldcli.features.sources import Source, Sources
from seldcli.io.corpus import Input
from seldcli.io.labels import find_labels, read_events
from seldcli.jobs.workers import attempt
from seldcli.model import unnamed
from seldcli.spec.audio import AudioOptions
from seldcli.spec.common import LABEL_RATE, MAX_CLASSES, STREAM

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Labelled:
    source: Source
    label_path: Path
    events: Events  # at 100 ms
    dialect: str | None = None  # of the label file, if the user named it

    @property
    def files(self) -> list[Path]:
        return [*self.source.files, self.label_path]

    def with_classes(self, classes: Sequence[str]) -> "Labelled":
        try:
            return replace(self, events=self.events.with_classes(classes))
        except SeldError as error:
            raise InputError(self.label_path, str(error)) from None

    def within(self, frames: int) -> Events:
        """The events, given the recording's length in label frames."""
        if problem := self.events.overrun(frames / LABEL_RATE):
            raise InputError(self.label_path, problem)
        return self.events.select(self.events.frame < frames)


def all_or_none(results: Iterable[Result | SeldError]) -> list[Result]:
    """The results; or an error that names every bad file, since a fit without them would mislead."""
    good: list[Result] = []
    errors: list[SeldError] = []
    for result in results:
        errors.append(result) if isinstance(result, SeldError) else good.append(result)
    if errors:
        raise SeldError("\nseld: ".join(map(str, errors)))
    return good


def find_labelled(
    inputs: Sequence[Input],
    labels: Sequence[Path],
    mic: Sequence[Path] = (),
    options: AudioOptions = AudioOptions(),
    dialect: str | None = None,
) -> list[Labelled]:
    """Each input with its twin from `mic` and its events from `labels`."""
    sources, label_files = Sources(mic, options, inputs), find_labels(labels, inputs)

    def pair(recording: Input) -> Labelled:
        if recording.path == STREAM:
            raise SeldError("fitting needs files, not standard input")
        recording.path.stat()
        path = label_files.match(recording)
        return Labelled(sources(recording), path, read_events(path, dialect).at_rate(LABEL_RATE), dialect)

    return all_or_none(map(partial(attempt, pair), inputs))


def choose_classes(
    recordings: Sequence[Labelled], given: Sequence[str] | None, inherited: Sequence[str] = ()
) -> tuple[str, ...]:
    """The class list given, else an earlier model's if it covers the labels, else the labels' own."""
    events = [each.events for each in recordings if len(each.events)]
    if not events:
        raise SeldError("the labels hold no events")
    indices = max((each.label.max() + 1 for each in events if not each.names), default=0)
    if given:  # scoring reads a dataset's names in the dataset's order
        return tuple(given) if indices else order_exactly(given)
    used = {each.names[label] for each in events if each.names for label in set(each.label.tolist())}
    if indices <= len(inherited) and min(positions(used, inherited), default=0) >= 0:
        return tuple(inherited)
    names = order_classes(name for each in events for name in each.names or ())
    if names and indices:
        raise SeldError(
            "some labels name their classes and others number them; give the order with --classes"
        )
    if max(indices, len(names)) > MAX_CLASSES:
        raise SeldError(f"the labels have more classes than the limit of {MAX_CLASSES}")
    return names or unnamed(indices)
