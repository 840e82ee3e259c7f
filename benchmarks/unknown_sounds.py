"""Score the default network, and count its rows on recordings that hold none of its classes.

It gives the figures of "What a model ignores" in docs/training.md.
"""

import argparse
import shutil
import statistics
from pathlib import Path
from typing import Any

import seldcli
from seldcli.io.audio import audio_seconds
from seldcli.io.labels import write_events
from seldcli.spec.common import LABEL_RATE


def first_clips(sounds: Path, count: int, work: Path) -> Path:
    """A folder with the first clips of each class."""
    chosen = work / f"clips{count}"
    for folder in filter(Path.is_dir, sounds.iterdir()):
        (chosen / folder.name).mkdir(parents=True, exist_ok=True)
        for clip in sorted(folder.iterdir())[:count]:
            shutil.copyfile(clip, chosen / folder.name / clip.name)
    return chosen


def figures(path: Path, corpus: Path, split: str, without_events: list[Path]) -> tuple[float, float]:
    """The SELD score on a split, and the share of frames that have a row in the recordings without events."""
    model = seldcli.load(path)
    found = path.with_suffix("") / split
    for recording in sorted((corpus / "foa" / split).glob("*.wav")):
        write_events(found / f"{recording.stem}.csv", model.predict(recording))
    score = seldcli.score(corpus / "metadata" / split, found, edition=2023)["micro"]["seld"]
    with_rows = sum(len(set(model.predict(recording).frame)) for recording in without_events)
    return score, with_rows / (LABEL_RATE * sum(map(audio_seconds, without_events)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="with foa/ and metadata/, each with train, val and test")
    parser.add_argument("work", type=Path, help="a folder for models and predictions")
    parser.add_argument("without_events", type=Path, nargs="+", help="FOA that holds none of the classes")
    parser.add_argument("--sounds", type=Path, help="train on the first clips of these, not on the corpus")
    parser.add_argument("--clips", type=int, default=3)
    parser.add_argument("--background", type=Path, default=())
    parser.add_argument("--tagger", default="none")
    parser.add_argument("--augment", action="append", default=[])
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--split", default="test")
    args = parser.parse_args()

    data: dict[str, Any]
    if args.sounds:
        data = {"sounds": first_clips(args.sounds, args.clips, args.work)}
    else:
        audio = args.corpus / "foa"
        data = {"inputs": audio / "train", "labels": args.corpus / "metadata", "val": audio / "val"}
    settings = {"steps": args.steps, "augment": tuple(args.augment), "cores": 1, "force": True}
    data |= {"background": args.background, "tagger": args.tagger}
    results = []
    for seed in args.seeds:
        model = seldcli.train(**data, out=args.work / f"seed{seed}.safetensors", seed=seed, **settings)
        results.append(figures(model, args.corpus, args.split, args.without_events))
        print("seed {}: SELD score {:.3f}, rows in {:.1%}".format(seed, *results[-1]), flush=True)
    scores, shares = zip(*results, strict=True)
    print(f"SELD score {statistics.mean(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})")
    print(f"Frames with rows {statistics.mean(shares):.0%} ({min(shares):.0%} to {max(shares):.0%})")


if __name__ == "__main__":
    main()
