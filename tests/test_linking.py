"""Linking rows into whole events."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from seldcli.errors import SeldError
from seldcli.events import Events
from seldcli.geometry import to_vectors
from seldcli.linking import tidy, tidy_all
from seldcli.spec.labels import EventOptions


def make(rows, **settings):
    """From tuples of frame, class, track and azimuth."""
    frame, label, track, azimuth = np.array(rows).T
    return Events(frame.astype(int), label.astype(int), track.astype(int), to_vectors(azimuth, 0), **settings)


def listed(events):
    return [(row["start"], row["end"], row["class"], round(row["azimuth"])) for row in events.rows()]


def flickering(seed, frames=150):
    """Three wandering sources of each of two classes, with missing rows and shuffled tracks."""
    random = np.random.default_rng(seed)
    azimuth = random.uniform(-180, 180, (2, 3)) + random.normal(0, 8, (frames, 2, 3)).cumsum(axis=0)
    frame, label, source = np.nonzero(random.random(azimuth.shape) < random.uniform(0.2, 0.9))
    track = (source + random.integers(0, 3, frames)[frame]) % 3
    direction = to_vectors(azimuth[frame, label, source], 0)
    return Events(frame, label, track, direction, confidence=random.random(len(frame)))


def cut(events, borders):
    for start, stop in pairwise([0, *borders, events.frame.max() + 1]):
        yield replace(events.select((events.frame >= start) & (events.frame < stop)), until=stop)


def test_a_pause_is_bridged_along_the_way_and_a_scrap_is_dropped():
    rows = [(0, 0, 0, 10), (1, 0, 0, 10), (5, 0, 1, 18), (10, 0, 0, 18), (20, 1, 0, 90), (21, 1, 0, 90)]
    events = make(rows, confidence=np.array([0.4, 0.4, 0.8, 1, 1, 1]))
    found = tidy_all(events, EventOptions(min_seconds=0.3, gap=0.3))
    assert (found.frame.tolist(), found.track.tolist()) == ([0, 1, 2, 3, 4, 5], [0] * 6)
    assert found.angles()[0] == pytest.approx([10, 10, 12, 14, 16, 18], abs=0.01)
    assert found.confidence == pytest.approx([0.4, 0.4, 0.5, 0.6, 0.7, 0.8])
    assert listed(tidy_all(events, EventOptions(min_seconds=0.2))) == [(0, 0.2, 0, 10), (2, 2.2, 1, 90)]
    assert tidy_all(events, EventOptions(threshold=0.8)).frame.tolist() == [5, 10, 20, 21]


def test_sources_keep_their_tracks_when_the_numbers_swap():
    rows = [(frame, 0, (frame + n) % 2, azimuth) for frame in range(6) for n, azimuth in enumerate([0, 20])]
    found = tidy_all(make(rows), EventOptions(gap=0))
    assert found.angles()[0] == pytest.approx(20 * found.track)
    assert listed(found) == [(0, 0.6, 0, 0), (0, 0.6, 0, 20)]


def test_crossing_sources_follow_their_track_numbers():
    rows = [(frame, 0, n, side * (3 * frame - 13.5)) for frame in range(10) for n, side in enumerate([1, -1])]
    assert tidy_all(make(rows), EventOptions(gap=0.5)).angles()[0] == pytest.approx([row[3] for row in rows])


def test_another_direction_or_class_is_another_event():
    events = make([(0, 0, 0, 0), (1, 0, 0, 40), (3, 1, 0, 40), (5, 0, 0, 180)])
    assert listed(tidy_all(events, EventOptions(gap=1))) == [
        (0, 0.1, 0, 0),
        (0.1, 0.2, 0, 40),
        (0.3, 0.4, 1, 40),
        (0.5, 0.6, 0, 180),
    ]


@pytest.mark.parametrize("seed", range(12))
def test_any_cut_gives_the_same_rows_and_none_comes_late(seed):
    events, random = flickering(seed), np.random.default_rng(seed)
    gap, shortest = random.integers(0, 6, 2)
    options = EventOptions(0.1, shortest / 10, gap / 10)
    whole = tidy_all(events, options)
    for borders in (range(1, 145), np.sort(random.integers(0, 145, 8))):
        pieces = list(tidy(cut(events, borders), options))
        found = Events.concatenate(pieces)
        for column in ("frame", "label", "track", "direction", "confidence", "event"):
            np.testing.assert_array_equal(getattr(found, column), getattr(whole, column))
        assert all(
            piece.until >= border - gap - shortest for piece, border in zip(pieces, borders, strict=False)
        )
        assert all((after.frame >= before.until).all() for before, after in pairwise(pieces))
    start, end, spans = whole.spans()
    assert len(spans) == len(set(whole.event)) and (end - start > shortest / 10 - 1e-9).all()
    assert len(set(zip(whole.frame, whole.label, whole.track, strict=True))) == len(whole)


@pytest.mark.parametrize("seed", range(3))
def test_bridging_loses_no_row(seed):
    events = flickering(seed)
    found = tidy_all(events, EventOptions(gap=0.4))
    rows = [set(zip(each.frame, each.label, each.direction[:, 0], strict=True)) for each in (events, found)]
    assert rows[0] < rows[1]


@pytest.mark.parametrize("error", [KeyboardInterrupt, SeldError])
def test_a_broken_stream_gives_the_rows_that_waited(error):
    def pieces():
        yield make([(0, 0, 0, 0), (1, 0, 0, 0), (3, 1, 0, 0), (4, 1, 0, 0)], until=5)
        raise error("cut off")

    frames = []
    with pytest.raises(error):
        for piece in tidy(pieces(), EventOptions(min_seconds=0.2, gap=2)):
            frames += piece.frame.tolist()
    assert frames == [0, 1, 3, 4]


def test_rows_for_pandas_and_each_row_knows_its_event():
    events = make([(4, 0, 0, 30), (2, 1, 0, -90), (3, 1, 0, -90)], names=("cat", "dog"))
    keys = ["start", "end", "class", "azimuth", "elevation", "confidence"]
    assert [list(row) for row in events.rows()] == [keys, keys]
    assert listed(events) == [(0.2, 0.4, "dog", -90), (0.4, 0.5, "cat", 30)]
    assert events.event_numbers().tolist() == [1, 0, 0]
    assert Events.empty().rows() == [] and not len(Events.empty().event_numbers())
    assert not len(tidy_all(Events.empty(), EventOptions(0.5, 1, 1)))


def test_options_are_checked_and_take_defaults():
    assert EventOptions(gap=0).with_defaults(EventOptions(0.5, None, 1)) == EventOptions(0.5, None, 0)
    with pytest.raises(SeldError, match="gap must be from 0"):
        tidy_all(Events.empty(), EventOptions(gap=float("nan")))
    with pytest.raises(SeldError, match="these events have none"):
        tidy_all(make([(0, 0, 0, 0)]), EventOptions(threshold=0.5))
