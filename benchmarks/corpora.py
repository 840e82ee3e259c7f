"""Render the benchmarks' corpora from what prepare.py made. docs/benchmarks.md describes them."""

import argparse
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import render_lab
import render_office
from material import Split, class_folders, pick, read_library, read_rooms, read_sounds
from numpy.random import Generator

SPLIT_NAMES = ("train", "val", "test")
OFFICE_SPLITS = {"train": Split(100, 0, 0.65), "val": Split(20, 0.65, 0.75), "test": Split(40, 0.75, 1)}
LAB_SPLITS = {"train": Split(60, 0, 0.6), "val": Split(15, 0.6, 0.75), "test": Split(30, 0.75, 1)}
LAB_OFFICE_SPLITS = {name: each._replace(scenes=12) for name, each in LAB_SPLITS.items()}
TEST_ONLY_ROOM = "OldChurch"


@dataclass(frozen=True)
class Design:
    """A corpus. `rooms`, `sounds` and `unlabelled` name folders of the prepared data."""

    rooms: str
    sounds: str
    splits: Mapping[str, Split]
    polyphony: int  # scenes take 1 to this many labelled tracks in turn
    unlabelled: str | None = None


CORPORA = {
    "office": Design("rooms", "sounds", OFFICE_SPLITS, 2),
    "everyday": Design("rooms", "esc10", OFFICE_SPLITS, 2),
    "lab": Design("lab", "esc10", LAB_SPLITS, 3, unlabelled="sounds"),
    "lab-office": Design("lab", "sounds", LAB_OFFICE_SPLITS, 2),
}


def rooms_of(split: str, names: list[str], in_lab: bool) -> list[str]:
    """The lab's test split has every second setting of the panels; office's has one room more."""
    if in_lab:
        return names[1::2] if split == "test" else names[::2]
    return names if split == "test" else [name for name in names if name != TEST_ONLY_ROOM]


def generator(seed: int, split: str, number: int) -> Generator:
    return np.random.default_rng([seed, SPLIT_NAMES.index(split), number])


def build(design: Design, data: Path, out: Path, split: str, scale: float, seed: int) -> Iterator[Path]:
    """Writes one split, and gives each recording's path when it is done."""
    in_lab, part = design.rooms == "lab", design.splits[split]
    library = [part.share(sounds) for sounds in read_library(data / design.sounds)]
    # Whole classes of unlabelled sounds are divided, so that the test split has new kinds to ignore.
    unlabelled = part.share(read_library(data / design.unlabelled)) if design.unlabelled else []
    noises, rooms = read_sounds(data / "noise"), read_rooms(data / design.rooms)
    room_names = rooms_of(split, list(rooms), in_lab)

    out.mkdir(parents=True, exist_ok=True)
    names = [folder.name for folder in class_folders(data / design.sounds)]
    (out / "classes.txt").write_text("\n".join(names) + "\n")
    if in_lab:
        shutil.copyfile(data / design.rooms / "array.csv", out / "array.csv")

    for number in range(max(1, round(scale * part.scenes))):
        turn, extra_tracks = divmod(number, design.polyphony)
        room, tracks = room_names[turn % len(room_names)], 1 + extra_tracks
        rng = generator(seed, split, number)
        noise = pick(noises, rng)
        if in_lab:
            mix = render_lab.render(library, unlabelled, rooms[room], noise, tracks, rng)
            path = out / "audio" / split / f"{split}_panels{room}_ov{tracks}_{number:03d}.wav"
        else:
            mix = render_office.render(library, rooms[room], noise, tracks, rng)
            path = out / "foa" / split / f"{split}_{room}_ov{tracks}_{number:03d}.wav"
        mix.save(path, out / "metadata" / split / f"{path.stem}.csv", rng)
        yield path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="what prepare.py made")
    parser.add_argument("out", type=Path, help="gets a folder for each corpus")
    parser.add_argument("corpora", nargs="+", choices=list(CORPORA))
    parser.add_argument("--split", action="append", choices=SPLIT_NAMES, help="default: all")
    parser.add_argument("--scale", type=float, default=1.0, help="share of each split's scenes to make")
    parser.add_argument("--seed", type=int, default=0, help="the published figures are for 0")
    given = parser.parse_args()
    try:
        for name in given.corpora:
            for split in given.split or SPLIT_NAMES:
                for path in build(
                    CORPORA[name], given.data, given.out / name, split, given.scale, given.seed
                ):
                    print(path, flush=True)
    except FileNotFoundError as error:
        parser.exit(1, f"{error.filename} is missing; benchmarks/prepare.py makes it\n")


if __name__ == "__main__":
    main()
