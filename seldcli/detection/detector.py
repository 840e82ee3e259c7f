"""From a recording to named events."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from seldcli.detection.examples import LearntClasses, find_examples
from seldcli.detection.following import PATIENT, PROMPT, Named, follow
from seldcli.detection.listening import Ear, Listener
from seldcli.detection.tagger import Tagger
from seldcli.detection.taglist import read_tag_list, typed_tags
from seldcli.detection.tags import AnyTag, ChosenTags
from seldcli.errors import SeldError
from seldcli.events import Events, Spans
from seldcli.events.frames import ROUNDING
from seldcli.events.spans import Runs
from seldcli.io.atomic import is_stream, streaming
from seldcli.io.audio import Recording, Samples, open_audio
from seldcli.io.labels.writer import write_pieces, write_spans
from seldcli.io.yamnet import find_tagger
from seldcli.linking import check_options, tidy
from seldcli.locate import RATE, locate
from seldcli.microphones import FOA, Microphones
from seldcli.spatial.ambisonics import to_foa
from seldcli.spec.audio import AudioOptions
from seldcli.spec.detection import GAP, MIN_SECONDS, NamingOptions
from seldcli.spec.labels import EventOptions

_LOCATED = 0.2  # the least confidence of `locate` in a row; low, since strays are short and go anyway
_SAME_SOURCE = 18  # degrees; tighter than usual, since no class tells these rows apart yet
_PIECES_AT_ONCE = 8  # of about a second each


class Detector:
    """A tagger and its classes, ready for any number of recordings."""

    def __init__(self, naming: NamingOptions = NamingOptions()) -> None:
        if sum(map(bool, (naming.only, naming.tags, naming.examples))) > 1:
            raise SeldError("the classes come from just one of only, tags and examples")
        tagger = Tagger(find_tagger(naming.tagger), naming.tagger_rate, with_texture=bool(naming.examples))
        self._ear = Ear(tagger)
        self._namer: AnyTag | ChosenTags | LearntClasses
        if naming.examples:
            self._namer = LearntClasses(self._ear, find_examples(naming.examples))
        elif naming.tags:
            self._namer = ChosenTags(tagger, read_tag_list(naming.tags, tagger.tags))
        elif naming.only:
            self._namer = ChosenTags(tagger, typed_tags(naming.only, tagger.tags))
        else:
            self._namer = AnyTag(tagger)
        self.classes = self._namer.names

    def detect(
        self,
        audio: Path | Samples,
        reading: AudioOptions = AudioOptions(),
        tidying: EventOptions = EventOptions(),
    ) -> Events:
        """All the rows of a recording, in order of their frames."""
        with open_audio(audio, reading, FOA) as recording:
            return replace(Events.concatenate(list(self._rows(recording, tidying, PATIENT))), until=None)

    def write(
        self,
        path: Path,
        out: Path,
        reading: AudioOptions = AudioOptions(),
        dialect: str = "events",
        tidying: EventOptions = EventOptions(),
    ) -> None:
        """Write a recording's events as they become known; either path may be `-`."""
        with open_audio(path, reading, FOA) as recording, streaming(out, live=is_stream(path)) as file:
            if dialect == "events" and (tidying.gap or 0) <= GAP:
                write_spans(file, self._whole_events(recording, tidying), dialect, path)
            else:
                patience = PROMPT if dialect == "jsonl" else PATIENT
                write_pieces(file, self._rows(recording, tidying, patience), dialect, path)

    def _rows(self, recording: Recording, tidying: EventOptions, patience: int) -> Iterator[Events]:
        """Consecutive pieces."""
        pieces = _in_order(self._named(recording, tidying, patience))
        if (tidying.gap or 0) > GAP or (tidying.min_seconds or 0) > MIN_SECONDS:
            return tidy(pieces, replace(tidying, threshold=None))
        return pieces

    def _whole_events(self, recording: Recording, tidying: EventOptions) -> Iterator[Spans]:
        """Each event when it ends, without waiting for the name of one that began earlier."""
        runs = None
        for rows, going_on in self._named(recording, tidying, PATIENT):
            runs = Runs.of_rows(rows).joined() if runs is None else runs.followed_by(rows)
            assert runs.last.event is not None
            next_frames = [going_on.get(number, -1) for number in runs.last.event.tolist()]
            goes_on = runs.last.frame + 1 == next_frames
            spans, runs = runs.select(~goes_on).spans(), runs.select(goes_on)
            spans = spans.select(np.lexsort([spans.start, spans.end]))
            yield spans.select(spans.end - spans.start >= (tidying.min_seconds or 0) - ROUNDING)

    def _named(self, recording: Recording, tidying: EventOptions, patience: int) -> Iterator[Named]:
        """The rows that reach the threshold, as their sources are named."""
        check_options(tidying)
        tidying = tidying.with_defaults(EventOptions(self._namer.threshold, MIN_SECONDS, GAP))
        # Audio waits in memory while sources are linked, so longer settings apply to the named rows.
        linking = EventOptions(None, min(tidying.min_seconds or 0, MIN_SECONDS), min(tidying.gap or 0, GAP))
        rate, array = min(RATE, recording.rate // 100 * 100), recording.recorded
        to_locate, to_hear = _twice(recording.recorded_blocks(rate))
        located = locate(to_locate, array, rate, _LOCATED)
        is_live = recording.samples is None
        sources = tidy(located if is_live else _in_larger_pieces(located), linking, within=_SAME_SOURCE)
        foa = to_foa(to_hear, array, rate) if isinstance(array, Microphones) else to_hear
        for rows, going_on in follow(sources, Listener(self._ear, foa, rate), self._namer, patience):
            assert rows.confidence is not None
            rows = rows.select(rows.confidence >= (tidying.threshold or 0))
            yield Named(replace(rows, names=self.classes, fold=recording.fold), going_on)


def _twice(blocks: Iterator[np.ndarray]) -> list[Iterator[np.ndarray]]:
    """As `itertools.tee`, which would keep 57 blocks after both readers have passed them."""
    queues: list[deque[np.ndarray]] = [deque(), deque()]

    def read(own: deque[np.ndarray]) -> Iterator[np.ndarray]:
        while True:
            if not own:
                if (block := next(blocks, None)) is None:
                    return
                for queue in queues:
                    queue.append(block)
            yield own.popleft()

    return [read(queue) for queue in queues]


def _in_larger_pieces(pieces: Iterator[Events]) -> Iterator[Events]:
    """Linking a piece costs about the same whatever its length."""
    while group := list(islice(pieces, _PIECES_AT_ONCE)):
        yield Events.concatenate(group)


def _in_order(pieces: Iterable[Named]) -> Iterator[Events]:
    """Rows by frame, each held back until all the rows before it have their class."""
    held = None
    for rows, _ in pieces:
        rows = rows if held is None else Events.concatenate([held, rows])
        is_ready = rows.frame < rows.until
        ready, held = rows.select(is_ready), rows.select(~is_ready)
        yield ready.select(np.lexsort([ready.track, ready.label, ready.frame]))
