"""The scores of `seld detect` from names and from three clips, and how often it reports what is not there."""

import argparse
import logging
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from material import class_folders

import seldcli
from seldcli.detection.detector import Detector
from seldcli.detection.hierarchy import broader
from seldcli.events import Events
from seldcli.geometry import angle_between
from seldcli.io.audio import audio_seconds
from seldcli.io.labels import read_events, write_events
from seldcli.spec.common import LABEL_RATE
from seldcli.spec.detection import UNKNOWN, NamingOptions

SOUNDS = {"everyday": "esc10", "office": "sounds"}
# The tags of each class, model-labelled.
TAGS = {
    "everyday": {
        "baby_cry": ["Baby cry, infant cry", "Crying, sobbing"],
        "chainsaw": ["Chainsaw"],
        "clock_tick": ["Tick", "Tick-tock", "Clock"],
        "dog_bark": ["Dog", "Bark"],
        "fire_crackling": ["Fire", "Crackle"],
        "helicopter": ["Helicopter"],
        "person_sneeze": ["Sneeze"],
        "rain": ["Rain", "Rain on surface", "Raindrop"],
        "rooster": ["Crowing, cock-a-doodle-doo", "Chicken, rooster"],
        "sea_waves": ["Waves, surf", "Ocean"],
    },
    "office": {
        "clearthroat": ["Throat clearing"],
        "cough": ["Cough"],
        "doorslam": ["Slam", "Door"],
        "drawer": ["Drawer open or close"],
        "keyboard": ["Typing", "Computer keyboard"],
        "keysDrop": ["Keys jangling"],
        "knock": ["Knock"],
        "laughter": ["Laughter"],
        "pageturn": ["Crumpling, crinkling", "Rustle"],
        "phone": ["Telephone", "Telephone bell ringing"],
        "speech": ["Speech"],
    },
}
NEAR = 20  # degrees within which a row belongs to a labelled source


def ways_to_name(corpus: str, data: Path, scratch: Path) -> Iterator[tuple[str, NamingOptions]]:
    rows = [f'{name},"{tag}"\n' for name, tags in TAGS[corpus].items() for tag in tags]
    (scratch / "tags.csv").write_text("class,tag\n" + "".join(rows))
    yield "names", NamingOptions(tags=scratch / "tags.csv")
    for folder in class_folders(data / SOUNDS[corpus]):
        (scratch / "examples" / folder.name).mkdir(parents=True)
        for clip in sorted(folder.iterdir())[:3]:
            shutil.copyfile(clip, scratch / "examples" / folder.name / clip.name)
    yield "three clips", NamingOptions(examples=scratch / "examples")


def share_with_rows(detector: Detector, recordings: list[Path]) -> float:
    frames = sum(len(np.unique(detector.detect(path).frame)) for path in recordings)
    return frames / sum(LABEL_RATE * (audio_seconds(path) or 0) for path in recordings)


def verdicts(found: Events, truth: Events, classes: list[list[str]]) -> Iterator[str]:
    """For each row at a labelled source: whether its tag is the class's own, a broader or a narrower one."""
    assert found.names
    for row, true_row in zip(*np.nonzero(found.frame[:, None] == truth.frame), strict=True):
        if angle_between(found.direction[row], truth.direction[true_row]) < NEAR:
            tag, own = found.names[found.label[row]], classes[truth.label[true_row]]
            is_kin = any(each in (tag, *broader(tag)) or tag in broader(each) for each in own)
            yield UNKNOWN if tag == UNKNOWN else "right" if is_kin else "wrong"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="what prepare.py made")
    parser.add_argument("corpora", type=Path, help="holds everyday and office, from corpora.py")
    parser.add_argument("--split", default="test")
    given = parser.parse_args()
    logging.disable(logging.WARNING)
    real = sorted(given.data.glob("recordings/starss22_*.flac"))
    scenes = {name: sorted((given.corpora / name / "foa" / given.split).glob("*.wav")) for name in SOUNDS}
    labels = {name: given.corpora / name / "metadata" / given.split for name in SOUNDS}

    print("| Corpus | Given | SELD score | F | Direction error | False, other corpus | False, STARSS |")
    print("|---|---|---|---|---|---|---|")
    for corpus, other in (("everyday", "office"), ("office", "everyday")):
        with tempfile.TemporaryDirectory() as folder:
            for way, naming in ways_to_name(corpus, given.data, Path(folder)):
                detector = Detector(naming)
                for path in scenes[corpus]:
                    events = detector.detect(path).with_classes(list(TAGS[corpus]))
                    write_events(Path(folder, way, f"{path.stem}.csv"), events)
                micro = seldcli.score(labels[corpus], Path(folder, way), edition=2023)["micro"]
                scores = f"{micro['seld']:.3f} | {micro['f']:.3f} | {micro['le']:.1f}°"
                strange = f"{share_with_rows(detector, scenes[other][::3]):.0%}"
                # These scenes hold speech and typing, which are classes of office.
                false = f"{share_with_rows(detector, real):.0%}" if real and corpus == "everyday" else ""
                print(f"| {corpus} | {way} | {scores} | {strange} | {false} |", flush=True)

    print("\n| Corpus | Right | `unknown` | Another tag |\n|---|---|---|---|")
    detector = Detector()
    for corpus, classes in TAGS.items():
        found: list[str] = []
        for path in scenes[corpus]:
            truth = read_events(labels[corpus] / f"{path.stem}.csv", "seld")
            found += verdicts(detector.detect(path), truth, list(classes.values()))
        shares = (f"{found.count(each) / len(found):.0%}" for each in ("right", UNKNOWN, "wrong"))
        print(f"| {corpus} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main()
