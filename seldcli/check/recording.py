"""What is wrong with a recording, its labels, or their fit to a model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from seldcli.check.alignment import Intensity, misalignment
from seldcli.errors import InputError, SeldError
from seldcli.events import Events
from seldcli.features.sources import Source
from seldcli.io.audio import Recording
from seldcli.io.audio.format_test import describe_mismatch
from seldcli.io.audio.health import Finding
from seldcli.io.labels import read_events
from seldcli.microphones import STEREO, Array
from seldcli.model import unnamed


@dataclass(frozen=True)
class Needs:
    """What a model, or a class list alone, asks of the data."""

    arrays: tuple[Array, ...] = ()
    rate: int = 0
    classes: tuple[str, ...] | None = None  # indices as text, for a model that was trained without names
    owner: str = "given"

    @classmethod
    def of(cls, model_file: Path | None, classes: tuple[str, ...] | None = None) -> "Needs":
        if not model_file:
            return cls(classes=classes)
        from seldcli.io.modelfile import read_model

        model = read_model(model_file)
        if classes and len(classes) != len(model.classes):
            raise InputError(model_file, f"has {len(model.classes)} classes, but --classes {len(classes)}")
        rate = max(spec.rate for spec in model.features)
        return cls(model.arrays, rate, model.names or classes or model.classes, "model's")


@dataclass
class Report:
    findings: list[tuple[str, Finding]] = field(default_factory=list)  # each with its place
    kind: str | None = None  # format and rate; None if the recording is unreadable
    seconds: float = 0.0
    class_seconds: dict[int | str, float] = field(default_factory=dict)
    most_sources: int = 0
    pairs: np.ndarray = field(default_factory=lambda: np.zeros((0, 2, 3)))  # that alone prove no misalignment
    level: bool = False  # their labels have no elevation

    def add(self, place: Path | str, text: str, serious: bool = True) -> None:
        self.findings.append((str(place), Finding(text, serious)))

    @contextmanager
    def catching(self, path: Path) -> Iterator[None]:
        """Makes a finding of what would stop another command."""
        try:
            yield
        except InputError as error:
            self.add(str(error).removesuffix(f": {error.problem}"), error.problem)
        except OSError as error:
            self.add(error.filename or path, error.strerror or str(error))

    def lines(self) -> list[str]:
        return [f"{place}: {'' if each.serious else 'warning: '}{each.text}" for place, each in self.findings]


def check_recording(
    source: Source, labels: Path | None = None, needs: Needs | None = None, dialect: str | None = None
) -> Report:
    """Read all of a recording, its twin and its labels. Bad files become findings, not exceptions."""
    report, needs = Report(), needs or Needs()
    heard: list[Intensity] = []
    with report.catching(source.path), source.open_all(*needs.arrays) as recordings:
        for recording in reversed(recordings):  # so that the report is left with the main one's format
            heard += _listen(recording, report, bool(labels))
        if recordings[0].rate < needs.rate:
            lack = f"its rate of {recordings[0].rate} Hz is below the model's {needs.rate} Hz"
            report.add(source.path, f"{lack}, so the top bands will be empty", serious=False)
    if labels:
        with report.catching(labels):
            _check_labels(labels, read_events(labels, dialect), heard, report, needs)
    return report


def _listen(recording: Recording, report: Report, locate: bool) -> list[Intensity]:
    """Check the channels, and return the directions in them if they are wanted and can be trusted."""
    inspection, intensity = recording.inspection(test_format=True), Intensity(recording.array, recording.rate)
    for block in recording.raw_blocks():
        inspection.watch(block)
        inspection.mismatch()
        if locate:
            intensity.watch(recording.corrected(block))
    report.kind = f"{recording.format} at {recording.rate} Hz"
    report.seconds = inspection.health.samples / recording.rate
    for note in recording.notes:
        report.add(recording.path, note, serious=False)
    report.findings += [(str(recording.path), finding) for finding in inspection.health.findings()]
    if likely := inspection.mismatch(final=True):
        text = (
            recording.mismatch_text(likely)
            if recording.assumed
            else describe_mismatch(recording.format, likely)
        )
        report.add(recording.path, text, serious=recording.assumed)
    return [] if (likely and recording.assumed) or inspection.health.wiring_faults() else [intensity]


def _check_labels(path: Path, events: Events, heard: list[Intensity], report: Report, needs: Needs) -> None:
    if report.kind and (problem := events.overrun(report.seconds)):
        report.add(path, problem)
    for intensity in heard:
        level = events.stereo or intensity.array == STEREO
        pairs = intensity.pairs(events.folded() if level else events, level)
        if problem := misalignment(pairs, level):
            report.add(path, problem + (f" in the {intensity.array} recording" if len(heard) > 1 else ""))
        else:
            report.pairs, report.level = pairs, level
    if needs.classes and events.names and needs.classes == unnamed(len(needs.classes)):
        report.add(path, "has class names, but the model only indices; scoring will need --classes", False)
    elif needs.classes:
        try:
            events = events.with_classes(needs.classes)
        except SeldError as error:
            report.add(path, f"does not fit the {needs.owner} classes: {str(error).partition(';')[0]}")
    for label, rows in zip(*np.unique(events.label, return_counts=True), strict=True):
        report.class_seconds[events.names[label] if events.names else int(label)] = rows / events.frame_rate
    report.most_sources = int(np.bincount(events.frame).max(initial=0))
