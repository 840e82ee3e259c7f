"""Write the cases in this folder: labels drawn at random, and the figures that `seld score` gives them."""

import json
import math
import random
from dataclasses import dataclass, replace
from pathlib import Path

from seldcli.classes import DATASETS
from seldcli.metrics.scoring import score
from seldcli.spec import ScoreOptions

FILES, EVENTS, CLASSES = 3, 7, 4  # few classes, so that sources of one class overlap
HEADERS = {2025: "frame,class,source,azimuth,distance,onscreen"}


@dataclass(frozen=True)
class Event:
    first: int  # frames
    last: int
    label: int
    track: int
    azimuth: int
    elevation: int
    centimetres: int
    onscreen: int


def true_event(draw: random.Random, year: int, track: int) -> Event:
    grid = 10 if year == 2019 else 1
    first = draw.randrange(140 if year == 2019 else 30)
    place = draw.randrange(-180, 180, grid), draw.randrange(-40, 41, grid), draw.randrange(80, 400)
    return Event(
        first, first + draw.randrange(2, 9), draw.randrange(CLASSES), track, *place, draw.randrange(2)
    )


def guess_of(draw: random.Random, event: Event) -> Event:
    """A little early or late, and now and then in the wrong class, place or distance."""
    shift = draw.choice([-1, 0, 0, 1, 6])
    return replace(
        event,
        first=max(event.first + shift, 0),
        last=event.last + shift,
        label=event.label if draw.random() < 0.85 else draw.randrange(CLASSES),
        azimuth=(event.azimuth + draw.choice([-31, -17, -4, 3, 9, 14]) + 180) % 360 - 180,
        elevation=event.elevation + draw.randrange(-6, 7),
        centimetres=round(event.centimetres * draw.choice([0.6, 0.9, 1.1, 1.3, 2.4])),
        onscreen=event.onscreen if draw.random() < 0.7 else 1 - event.onscreen,
    )


def line(event: Event, frame: int, year: int, is_reference: bool) -> str:
    """In the layout that the year's scorer reads."""
    cells: list[object] = [frame, event.label, event.track, event.azimuth]
    if year == 2019:
        cells = [frame, event.label, event.azimuth, event.elevation]
    elif year == 2025:
        cells += [event.centimetres, event.onscreen]
    elif is_reference:
        cells += [event.elevation, event.centimetres] if year >= 2023 else [event.elevation]
    else:
        azimuth, elevation = math.radians(event.azimuth), math.radians(event.elevation)
        level = math.cos(elevation)
        vector = level * math.cos(azimuth), level * math.sin(azimuth), math.sin(elevation)
        cells[3:] = [f"{part:.4f}" for part in vector]
        if year >= 2023:
            cells.append(event.centimetres / 100)
    return ",".join(map(str, cells))


def lines(draw: random.Random, events: list[Event], year: int, is_reference: bool) -> list[str]:
    if year == 2019 and is_reference:
        rows = (
            f"{DATASETS['2019'][e.label]},{e.first / 50 + 0.005:.3f},{e.last / 50 - 0.005:.3f},"
            f"{e.elevation},{e.azimuth},2"
            for e in events
        )
        return ["sound_event_recording,start_time,end_time,ele,azi,dist", *rows]
    moments = [(frame, event) for event in events for frame in range(event.first, event.last + 1)]
    draw.shuffle(moments)  # the order within a frame moves some years' figures
    moments.sort(key=lambda moment: moment[0])
    header = [HEADERS[year]] if year in HEADERS else []
    return header + [line(event, frame, year, is_reference) for frame, event in moments]


def write_case(folder: Path, year: int) -> None:
    draw = random.Random(year)
    for number in range(FILES):
        truth = [true_event(draw, year, track) for track in range(EVENTS)]
        guesses = [guess_of(draw, event) for event in truth[1:]] + [true_event(draw, year, EVENTS)]
        end = 3000 if year == 2019 else 600 if year <= 2021 else 45
        guesses.append(replace(guesses[-1], first=end - 1, last=end + 1))  # where the official scorer stops
        for side, events in (("ref", truth), ("pred", guesses)):
            path = folder / side / f"mix{number}.csv"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("\n".join(lines(draw, events, year, side == "ref")) + "\n")
    (scores,) = score(folder / "ref", [folder / "pred"], ScoreOptions(edition=year, jackknife=year >= 2022))
    kept = {
        key: scores[key]
        for key in ("edition", "files", "official_average", "micro", "macro")
        if key in scores
    }
    rounded = json.loads(json.dumps(kept), parse_float=lambda text: round(float(text), 9))
    (folder / "expected.json").write_text(json.dumps(rounded) + "\n")


if __name__ == "__main__":
    for edition in range(2019, 2026):
        write_case(Path(__file__).parent / str(edition), edition)
