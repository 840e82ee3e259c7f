"""What is wrong with a recording, its labels, or their fit to a model."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seldcli import plugins
from seldcli.check.alignment import Intensity, misalignment
from seldcli.check.diagnosis import Diagnosis
from seldcli.check.positions import PositionTest
from seldcli.classes import positions
from seldcli.errors import naming
from seldcli.events import Events
from seldcli.features.sources import Source
from seldcli.geometry import Fold
from seldcli.io.audio import Recording
from seldcli.io.audio.inspection import mismatch_problem
from seldcli.io.labels import read_events
from seldcli.microphones import FOA, MIC, Array, Microphones
from seldcli.model import Model, unnamed
from seldcli.spatial.ambisonics import to_foa
from seldcli.spec.training import NETWORKS

_MOST_IN_A_TRACK = 4  # directions at once; STARSS puts all sources but actors in track 0, so a few are usual


def _require_plugins(model: Model) -> None:
    """Refuse a model that `predict` would refuse for lack of a plug-in."""
    for spec in model.specs():
        spec.features.require_cues()
        if model.graph:
            continue  # an exported model holds its networks
        plugins.require(plugins.NETWORK, spec.name)
        # Only a design, which needs torch, knows whether its network has a head of its own.
        if spec.name in NETWORKS and spec.name != "bearing":
            plugins.require(plugins.HEAD, spec.head)


@dataclass(frozen=True)
class Requirements:
    """What the data must suit."""

    label_classes: tuple[str, ...] | None = None  # the names of the labels' indices
    model_classes: tuple[str, ...] | None = None  # indices as text, if it was trained without names
    arrays: tuple[Array, ...] = ()  # that the model reads
    takes_foa: bool = False  # in place of those arrays
    rate: int = 0  # the model's

    @classmethod
    def of(cls, model_file: Path | None, label_classes: tuple[str, ...] | None = None) -> "Requirements":
        if not model_file:
            return cls(label_classes)
        from seldcli.io.modelfile import read_model

        model = read_model(model_file)
        with naming(model_file):
            _require_plugins(model)
        takes_foa = all(spec.for_foa for spec in model.features)
        rate = max(spec.rate for spec in model.features)
        return cls(label_classes, model.classes, model.arrays, takes_foa, rate)

    @property
    def model_names(self) -> tuple[str, ...] | None:
        classes = self.model_classes
        return classes if classes and classes != unnamed(len(classes)) else None

    @property
    def classes(self) -> tuple[str, ...] | None:
        """Those that should have labels."""
        return self.model_names or self.label_classes or self.model_classes


@dataclass(frozen=True)
class _Heard:
    """The directions in one recording."""

    intensity: Intensity
    array: Array
    fold: Fold | None


def check_recording(
    source: Source,
    labels: Path | None = None,
    requirements: Requirements | None = None,
    dialect: str | None = None,
) -> Diagnosis:
    """Read all of a recording, its twin and its labels. Bad files become findings, not exceptions."""
    diagnosis, requirements = Diagnosis(), requirements or Requirements()
    opening: AbstractContextManager[list[Recording]]
    if requirements.takes_foa and not source.twin:
        opening = source.open(*requirements.arrays, otherwise=FOA)
    else:
        opening = source.open_all(*requirements.arrays)
    heard = []
    with diagnosis.catching(source.path), opening as recordings:
        for recording in reversed(recordings):  # so that the main one's format is the last to be noted
            if directions := _check_audio(recording, diagnosis, locate=bool(labels)):
                heard.append(directions)
        if recordings[0].rate < requirements.rate:
            lack = f"its rate of {recordings[0].rate} Hz is below the model's {requirements.rate} Hz"
            diagnosis.add(source.path, f"{lack}, so the top bands will be empty", serious=False)
    if labels:
        with diagnosis.catching(labels):
            events = read_events(labels, dialect)
            if diagnosis.kind and (problem := events.overrun(diagnosis.seconds)):
                diagnosis.add(labels, problem)
            _check_tracks(labels, events, diagnosis)
            _check_directions(labels, events, heard, diagnosis)
            _count_classes(_named(labels, events, requirements, diagnosis), diagnosis)
    return diagnosis


def _check_audio(recording: Recording, diagnosis: Diagnosis, locate: bool) -> _Heard | None:
    """Check the channels, and return the directions in them if they are wanted and can be trusted."""
    inspection, recorded = recording.inspection(test_format=True), recording.recorded
    position_test = None
    if isinstance(recorded, Microphones) and recording.has_given_array:
        position_test = PositionTest(recorded, recording.channels, recording.rate, recording.samples)

    def inspected() -> Iterator[np.ndarray]:
        for raw in recording.raw_blocks():
            inspection.watch(raw)
            inspection.mismatch()  # while the health is that of the part that was tested
            inspection.health.check_wiring()
            block = recording.corrected(raw)
            if position_test:
                position_test.watch(block)
            yield block

    blocks, intensity = inspected(), Intensity(recorded, recording.rate)
    if locate and isinstance(recorded, Microphones) and recorded != MIC:
        blocks, intensity = to_foa(blocks, recorded, recording.rate), Intensity(FOA, recording.rate)
    for block in blocks:
        if locate:
            intensity.watch(block)
    inspection.health.check_wiring(final=True)

    name = recorded if recording.has_given_array else recording.format
    diagnosis.kind = f"{name} at {recording.rate} Hz"
    diagnosis.seconds = inspection.health.samples / recording.rate
    for note in recording.notes:
        diagnosis.add(recording.path, note, serious=False)
    for finding in inspection.health.findings():
        diagnosis.add(recording.path, finding.text, finding.serious)
    mismatch = inspection.mismatch(final=True)
    if refusal := recording.refusal(mismatch):
        diagnosis.add(recording.path, f"{refusal.problem}; {refusal.advice}")
    elif mismatch:
        diagnosis.add(recording.path, mismatch_problem(recording.format, mismatch), serious=False)
    misfit = position_test.problem() if position_test else None
    if misfit:
        diagnosis.add(recording.path, misfit)
    # Labels are not blamed for directions that the audio has wrong.
    is_trusted = not (refusal or misfit or inspection.health.wiring_faults())
    return _Heard(intensity, recorded, recording.fold) if locate and is_trusted else None


def _check_tracks(path: Path, events: Events, diagnosis: Diagnosis) -> None:
    if not len(events):
        return
    keys = np.column_stack([events.frame, events.label, events.track])
    distinct, rows = np.unique(keys, axis=0, return_counts=True)
    if rows.max() > _MOST_IN_A_TRACK:
        frame, label, track = distinct[rows.argmax()].tolist()
        name = events.names[label] if events.names else label
        problem = (
            f"track {track} of class {name} has {rows.max()} directions at {frame / events.frame_rate:g} s"
        )
        diagnosis.add(path, f"{problem}; each row counts as a source, so keep one for each source and frame")


def _check_directions(path: Path, events: Events, heard: list[_Heard], diagnosis: Diagnosis) -> None:
    for each in heard:
        fold = each.fold or events.fold
        if each.fold and events.fold and each.fold != events.fold:
            continue  # each has lost what the other kept
        pairs = each.intensity.pairs(events.folded(fold))
        if problem := misalignment(pairs, fold):
            diagnosis.add(path, f"{problem} in the {each.array} recording" if len(heard) > 1 else problem)
        else:
            diagnosis.pairs, diagnosis.fold = pairs, fold


def _named(path: Path, events: Events, requirements: Requirements, diagnosis: Diagnosis) -> Events:
    """The events with their classes' names, as far as they fit the lists."""
    label_classes, model_names = requirements.label_classes, requirements.model_names
    if label_classes and (misfit := _misfit(events, label_classes)):
        diagnosis.add(path, f"does not fit the given classes: {misfit}")
        return events
    if label_classes:
        events = events.with_classes(label_classes)
    if not requirements.model_classes:
        return events
    if events.names and not model_names and not label_classes:
        diagnosis.add(path, "has class names, but the model only indices; scoring will need --classes", False)
    elif misfit := _misfit(events, requirements.model_classes, by_index=not model_names):
        diagnosis.add(path, f"does not fit the model's classes: {misfit}")
    elif model_names or not events.names:
        return events.with_classes(requirements.model_classes)
    return events


def _misfit(events: Events, classes: tuple[str, ...], by_index: bool = False) -> str | None:
    """A class of the events that the list lacks, in words."""
    used = np.unique(events.label).tolist()
    if events.names and not by_index:
        places = positions(events.names, classes)
        strangers = [events.names[label] for label in used if places[label] < 0]
        return f"class {strangers[0]!r} is not among the {len(classes)} classes" if strangers else None
    return (
        f"class {used[-1]} is outside 0 to {len(classes) - 1}" if used and used[-1] >= len(classes) else None
    )


def _count_classes(events: Events, diagnosis: Diagnosis) -> None:
    for label, rows in zip(*np.unique(events.label, return_counts=True), strict=True):
        name = events.names[label] if events.names else int(label)
        diagnosis.class_seconds[name] = rows / events.frame_rate
    diagnosis.most_sources = int(np.bincount(events.frame).max(initial=0))
