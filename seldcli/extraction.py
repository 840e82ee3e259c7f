"""Each labelled event of a recording as a mono sound, from a beam that follows it."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from seldcli.errors import InputError
from seldcli.events import Events
from seldcli.io.audio import open_audio, write_audio
from seldcli.io.audio.writer import AudioWriter
from seldcli.microphones import FOA
from seldcli.spatial.beams import FRAME_RATE, Beam, Course, RecentSpectra, to_samples
from seldcli.spec.audio import AudioOptions
from seldcli.spec.common import MAX_HOURS

STRENGTH = 1.2  # of the gain that turns rivals down: more keeps them further out, and distorts more
_CHUNK = 2 * FRAME_RATE  # frames that are worked on at once
_OTHER_RATE = 24_000  # Hz, for a recording whose own has no whole number of samples in a frame
_EVERY_FRAME = MAX_HOURS * 3600 * FRAME_RATE + 1
_NAME_BYTES = 80  # of a class in a file's name


def courses_of(events: Events) -> list[Course]:
    """The course of each event, in the order of `events.spans()`."""
    spans, numbers = events.spans(), events.event_numbers()
    order = np.lexsort([events.frame, numbers])
    bounds = np.searchsorted(numbers[order], np.arange(len(spans.start) + 1))
    courses = []
    for number, (start, end) in enumerate(zip(spans.start.tolist(), spans.end.tolist(), strict=True)):
        rows = order[bounds[number] : bounds[number + 1]]
        middles = (events.frame[rows] + 0.5) / events.frame_rate
        courses.append(Course(start, end, middles, events.direction[rows]))
    return courses


def clip_names(events: Events) -> list[str]:
    """A file name for each event, such as `00012.30_dog.wav`, in the order of `events.spans()`."""
    spans = events.spans()
    names, uses = [], Counter[str]()
    for start, label in zip(spans.start.tolist(), spans.events.label.tolist(), strict=True):
        kind = events.names[label] if events.names else f"class{label}"
        kind = re.sub(r"[^\w-]+", "_", kind).strip("_")  # what a shell or a file system would act on
        stem = f"{start:08.2f}_{kind.encode()[:_NAME_BYTES].decode(errors='ignore') or f'class{label}'}"
        uses[stem.casefold()] += 1
        repeat = uses[stem.casefold()]
        names.append(f"{stem}.wav" if repeat == 1 else f"{stem}.{repeat}.wav")
    return names


def extract_file(path: Path, events: Events, targets: Sequence[Path], reading: AudioOptions) -> None:
    """Write each event to its target, in the order of `events.spans()`, at the recording's rate."""
    with open_audio(path, reading, FOA) as recording:
        if recording.seconds and (problem := events.overrun(recording.seconds)):
            raise InputError(path, problem)
        if events.fold not in (None, recording.fold):
            problem = "its labels come from an array that mistakes some directions for others"
            raise InputError(path, problem, advice="give that --array, or labels with true directions")
        rate = _OTHER_RATE if recording.rate % FRAME_RATE else recording.rate
        courses = courses_of(events)
        if fold := recording.fold:
            courses = [replace(course, directions=fold.apply(course.directions)) for course in courses]

        with ExitStack() as on_error:
            clips: dict[int, tuple[ExitStack, AudioWriter]] = {}  # those that are being written
            for number, samples, is_last in extract(recording.blocks(rate), rate, courses):
                if number not in clips:
                    file = on_error.enter_context(ExitStack())
                    clips[number] = (
                        file,
                        file.enter_context(write_audio(targets[number], rate, 1, None, "PCM_24")),
                    )
                file, writer = clips[number]
                writer.write(samples[:, None])
                if is_last:
                    file.close()
                    del clips[number]


def extract(
    audio: Iterable[np.ndarray], rate: int, courses: Sequence[Course]
) -> Iterator[tuple[int, np.ndarray, bool]]:
    """For ACN/SN3D blocks and courses in order of their starts: a course's place, its next mono samples, and
    whether they are its last. The audio is read once, to its end, and only a few seconds of it are held."""
    spectra = RecentSpectra(audio, rate)
    hop = rate // FRAME_RATE
    for first, near in _chunks(courses):
        # A frame on either side gives the border frames the same gains as in the chunks next door.
        spectra.forget(first - 1)
        chunk = spectra.take(first - 1, first + _CHUNK + 2)
        for number in near:
            start = round(courses[number].start * rate) - first * hop  # samples into the chunk
            stop = max(round(courses[number].end * rate) - first * hop, start + 1)
            if start < _CHUNK * hop and stop > 0:
                rivals = [courses[other] for other in near if other != number]
                beam = Beam.aim(chunk, first - 1, courses[number], rivals, STRENGTH)
                samples = to_samples(beam.apply(chunk)[1:-1], rate)
                yield number, samples[max(start, 0) : stop], stop <= _CHUNK * hop
    spectra.forget(_EVERY_FRAME)  # a reader finds some faults only at the end


def _chunks(courses: Sequence[Course]) -> Iterator[tuple[int, list[int]]]:
    """The first frame of each chunk, with the places of the courses in it or within a second of it."""
    near: list[int] = []
    coming = 0
    last = math.ceil(max((course.end for course in courses), default=0) * FRAME_RATE)
    for first in range(0, last + 1, _CHUNK):
        while coming < len(courses) and courses[coming].start < (first + _CHUNK) / FRAME_RATE + 1:
            near.append(coming)
            coming += 1
        near = [number for number in near if courses[number].end > first / FRAME_RATE - 1]
        yield first, near
