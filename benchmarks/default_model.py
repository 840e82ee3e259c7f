"""Train with default settings for several seeds, and print the rows of "The default model"."""

import argparse
import shutil
import statistics
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from timing import SELD, measure, row, table

import seldcli
from seldcli.io.audio import audio_seconds
from seldcli.io.labels import write_events
from seldcli.io.modelfile import read_model, write_model
from seldcli.model import OPINION
from seldcli.spec.common import LABEL_RATE

CLIPS = 3  # the first of each class, for a case without minutes


class Case(NamedTuple):
    corpus: str
    minutes: int | None
    also_scored_on: tuple[str, ...] = ()


CASES = {
    "office-1": Case("office", 1, ("lab-office",)),
    "office-10": Case("office", 10, ("lab-office",)),
    "lab-10": Case("lab", 10),
    "everyday-5": Case("everyday", 5),
    "three-clips": Case("everyday", None),
}


def audio_of(corpus: Path) -> tuple[Path, Path | None]:
    """The folder of its splits, and its array's file."""
    array = corpus / "array.csv"
    return (corpus / "audio", array) if array.exists() else (corpus / "foa", None)


def first_clips(sounds: Path, chosen: Path) -> Path:
    for folder in filter(Path.is_dir, sounds.iterdir()):
        (chosen / folder.name).mkdir(parents=True, exist_ok=True)
        for clip in sorted(folder.iterdir())[:CLIPS]:
            shutil.copyfile(clip, chosen / folder.name / clip.name)
    return chosen


def material(case: Case, given: argparse.Namespace) -> list[object]:
    """The arguments of `seld train` that say what to learn from, for how long and on how many cores."""
    if not case.minutes:
        return ["--sounds", first_clips(given.sounds, given.work / "clips"), "-j", 1]
    corpus = given.corpora / case.corpus
    audio, array = audio_of(corpus)
    data = [audio / "train", "--labels", corpus / "metadata", "--val", audio / "val"]
    return [*data, *(["--array", array] if array else []), "--minutes", case.minutes, "-j", 2]


def without_tagger(path: Path) -> Path:
    model, stripped = read_model(path), path.with_stem(f"{path.stem}-alone")
    tensors = {name: each for name, each in model.tensors.items() if not name.startswith(OPINION)}
    write_model(stripped, replace(model, tensors=tensors))
    return stripped


def score(path: Path, corpus: Path, split: str) -> dict[str, float]:
    model, (audio, array) = seldcli.load(path), audio_of(corpus)
    found = path.with_suffix("") / corpus.name / split
    for recording in sorted((audio / split).glob("*.wav")):
        write_events(found / f"{recording.stem}.csv", model.predict(recording, array=array))
    return seldcli.score(corpus / "metadata" / split, found, edition=2023)["micro"]


def false_share(path: Path, without_events: Sequence[Path]) -> float:
    """Of the frames, those with a row."""
    model = seldcli.load(path)
    with_rows = sum(len(set(model.predict(recording).frame)) for recording in without_events)
    return with_rows / (LABEL_RATE * sum(map(audio_seconds, without_events)))


def summary(values: Sequence[float], form: str) -> str:
    spread = f" ({min(values):{form}} to {max(values):{form}})" if len(values) > 1 else ""
    return f"{statistics.mean(values):{form}}{spread}"


def report(name: str, given: argparse.Namespace) -> None:
    case = CASES[name]
    models = [given.work / f"{name}-{given.model}-{seed}.safetensors" for seed in given.seeds]
    command = [*SELD, "train", *material(case, given), "--model", given.model, "--force", "-q"]
    seconds = [
        measure([*command, "--seed", seed, "-o", model]).processor
        for seed, model in zip(given.seeds, models, strict=True)
    ]
    columns = models, list(map(without_tagger, models))
    for corpus in (case.corpus, *case.also_scored_on):
        scores = [[score(model, given.corpora / corpus, given.split) for model in each] for each in columns]
        seld = [summary([each["seld"] for each in column], ".3f") for column in scores]
        f, error = (statistics.mean(each[key] for each in scores[0]) for key in ("f", "le"))
        row(name, f"{statistics.mean(seconds):,.0f}", corpus, *seld, f"{f:.3f}", f"{error:.1f}°")
    if given.without_events and case.corpus != "office":  # whose classes include speech and typing
        shares = [[false_share(model, given.without_events) for model in each] for each in columns]
        row(name, "", "false frames", *(summary(each, ".0%") for each in shares), "", "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", choices=list(CASES))
    parser.add_argument("--corpora", type=Path, default=Path("corpora"), help="what corpora.py made")
    parser.add_argument("--sounds", type=Path, default=Path("data/esc10"), help="everyday's clips")
    parser.add_argument("--work", type=Path, default=Path("runs"), help="for models and predictions")
    parser.add_argument("--without-events", type=Path, nargs="+", help="FOA with none of everyday's classes")
    parser.add_argument("--model", default="bearing")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--split", default="test")
    given = parser.parse_args()
    table(
        "Training", "Processor seconds", "Measured on", "With the tagger", "Without", "F", "Direction error"
    )
    for name in given.cases:
        report(name, given)


if __name__ == "__main__":
    main()
