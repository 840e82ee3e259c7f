"""Train and score the systems of a table in docs/benchmarks.md, and print its rows."""

import argparse
import json
import re
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from timing import SELD, measure, row, table

from seldcli.io.modelfile import read_model, write_model

SCORES = ("ER", "F", "Direction error", "Recall", "SELD score")
OFFICIAL = "--model seldnet --recipe paper --head accdoa --batch-size 32 --no-augment all"
WANG_NETWORKS = ("resnet-gru", "resnet-gru-softmax", "resnet-tdnnf", "xception-gru", "xception-tdnnf")


@dataclass(frozen=True)
class Inputs:
    """Audio or features in train/, val/ and test/, with labels laid out alike."""

    folder: Path
    labels: Path


@dataclass
class Runs:
    """Models and predictions in `work`. Each is made afresh, since its training is timed."""

    corpora: Path
    work: Path
    only: list[str]  # words, one of which a row must hold; none is every row
    smoke: bool
    seed: int
    seconds: dict[Path, float] = field(default_factory=dict)  # of the processors, for each model

    def wants(self, *cells: str) -> bool:
        return not self.only or any(word in " ".join(cells) for word in self.only)

    def audio(self, corpus: str) -> Inputs:
        return Inputs(self.corpora / corpus / "foa", self.corpora / corpus / "metadata")

    def features(self, audio: Inputs, preset: str, twin: Inputs | None = None) -> Inputs:
        name = f"{audio.folder.parent.name}-{audio.folder.name}-{preset}{'-paired' if twin else ''}"
        paired = ("--mic", twin.folder) if twin else ()
        measure([*SELD, "features", audio.folder, *paired, "--preset", preset, "-o", self.work / name, "-q"])
        return Inputs(self.work / name, audio.labels)

    def scenes(self, counts: tuple[int, int, int]) -> dict[str, Inputs]:
        """`seld synth` scenes in each format, with so many to train, validate and test on."""
        root = self.work / f"scenes{counts[0]}"
        formats = ("--format", "foa", "--format", "mic", "--format", "stereo")
        for split, count in zip(("train", "val", "test"), counts, strict=True):
            size = ("--count", 2, "--seconds", 5) if self.smoke else ("--count", count)
            measure([*SELD, "synth", "--plain", "-o", root, "--split", split, *size, *formats, "-q"])
        labels = {"foa": "metadata", "mic": "metadata", "stereo": "metadata_stereo"}
        return {name: Inputs(root / name, root / folder) for name, folder in labels.items()}

    def train(self, inputs: Inputs, options: str, command: str = "train", parent: Path | None = None) -> Path:
        model = self.work / f"model{len(self.seconds)}.safetensors"
        if self.smoke:
            options = re.sub(r"--(minutes|epochs|steps) \S+", "--steps 2", options)
        validation = () if "--val" in options else ("--val", inputs.folder / "val")
        start = ("--from", parent) if parent else ()
        data = inputs.folder / "train", "--labels", inputs.labels, *validation
        settings = *options.split(), *start, "--seed", self.seed
        cost = measure([*SELD, command, *data, *settings, "-o", model, "--force", "-q"])
        self.seconds[model] = cost.processor + (self.seconds[parent] if parent else 0)
        return model

    def ensemble(self, members: Sequence[Path], inputs: Inputs) -> Path:
        model = self.work / "ensemble.safetensors"
        data = "--on", inputs.folder / "val", "--labels", inputs.labels
        measure([*SELD, "ensemble-fit", *members, *data, "-o", model, "--force", "-q"])
        return model

    def score(self, model: Path, inputs: Inputs, split: str = "test") -> list[str]:
        """The cells of SCORES, as micro averages by the official metrics of 2023."""
        out = self.work / "predictions" / inputs.folder.parent.name / inputs.folder.name / split
        measure([*SELD, "predict", model, inputs.folder / split, "-o", out, "--force", "-q"])
        command = [*SELD, "score", inputs.labels / split, out, "--edition", 2023, "--json"]
        printed = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True).stdout
        micro = json.loads(printed)["micro"]
        er, f, le, lr, seld = (micro[key] for key in ("er", "f", "le", "lr", "seld"))
        return [f"{er:.3f}", f"{f:.3f}", f"{le:.1f}°", f"{lr:.3f}", f"{seld:.3f}"]


def office(runs: Runs) -> None:
    table("System", "Options", "Processor seconds", *SCORES)
    audio = runs.audio("office")
    joint = [("`seldnet`", "--model seldnet", f"--minutes {minutes}") for minutes in (2, 8, 20.7)]
    joint += [
        ("`seldnet` as the official baseline", f"{OFFICIAL} --val none", f"--epochs {n}")
        for n in (20, 40, 100)
    ]
    for system, options, length in joint:
        if runs.wants(system, length):
            inputs = runs.features(audio, "dcase")
            model = runs.train(inputs, f"{options} {length} -j 1")
            row(system, f"`{length}`", f"{runs.seconds[model]:,.0f}", *runs.score(model, inputs))
    for system, preset, width, steps, options in (
        ("`mazzon`", "mazzon", 0.18, (3500, 3500), ""),
        ("`mazzon` on `dcase` features", "dcase", 0.25, (2500, 3000), ""),
        ("`mazzon` on `dcase`, no patterns", "dcase", 0.25, (2500, 3000), "--no-augment spatial"),
    ):
        if runs.wants(system):
            inputs = runs.features(audio, preset)
            first = f"--model mazzon --width {width} --steps {steps[0]} {options} -j 1"
            detector = runs.train(inputs, first, "train-sed")
            model = runs.train(inputs, f"--steps {steps[1]} {options} -j 1", "train-doa", detector)
            settings = f"`--width {width}`; {steps[0]:,}, then {steps[1]:,} steps"
            row(system, settings, f"{runs.seconds[model]:,.0f}", *runs.score(model, inputs))


def recipes(runs: Runs) -> None:
    presets = {"mazzon": "dcase", "xception-gru": "wang", "resnet-conformer": "dcase"}
    networks = [name for name in presets if runs.wants(name)]
    table("`--recipe`", *(f"`{name}`" for name in networks))
    for recipe in ("ours", "paper"):
        cells = []
        for name in networks:
            inputs = runs.features(runs.audio("office"), presets[name])
            model = runs.train(inputs, f"--model {name} --recipe {recipe} --width 0.25 --minutes 3 -j 1")
            cells.append(runs.score(model, inputs, "val")[-1])
        row(f"`{recipe}`", *cells)


def wang(runs: Runs) -> None:
    table("System", "Validation SELD", *SCORES)
    inputs = runs.features(runs.audio("office"), "wang")

    def show(system: str, model: Path) -> None:
        row(system, runs.score(model, inputs, "val")[-1], *runs.score(model, inputs))

    members = []
    for name in filter(runs.wants, WANG_NETWORKS):
        members.append(runs.train(inputs, f"--model {name} --width 0.5 --minutes 6 -j 1"))
        show(f"`{name}`", members[-1])
    fitted = runs.ensemble(members, inputs)
    ensemble = read_model(fitted)
    ensemble.thresholds = (0.5,) * len(ensemble.classes)  # as they are before fitting
    write_model(unfitted := fitted.with_stem("one-threshold"), ensemble)
    show("Ensemble", unfitted)
    show("With thresholds by class", fitted)


def paired(runs: Runs) -> None:
    table("Input", *SCORES)
    scenes = runs.scenes((120, 20, 40))
    for name, array, twin in (("FOA", "foa", None), ("MIC", "mic", None), ("Both", "foa", scenes["mic"])):
        if runs.wants(name):
            inputs = runs.features(scenes[array], "wang", twin)
            model = runs.train(inputs, "--model xception-gru --width 0.25 --steps 4000")
            row(name, *runs.score(model, inputs))


def defaults(runs: Runs) -> None:
    table("Input", "Options", *SCORES)
    scenes = runs.scenes((40, 10, 1))
    for array, options in (
        ("mic", "--model bearing"),
        ("mic", "--model seldnet --width 0.5"),
        ("stereo", "--model seldnet --width 0.5"),
        ("stereo", "--model xception-gru --width 0.25"),
    ):
        if runs.wants(array, options):
            model = runs.train(scenes[array], f"{options} --minutes 1.2 -j 1")
            row(array, f"`{options}`", *runs.score(model, scenes[array], "val"))


TABLES: dict[str, Callable[[Runs], None]] = {
    each.__name__: each for each in (office, recipes, wang, paired, defaults)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=list(TABLES))
    parser.add_argument("--corpora", type=Path, default=Path("corpora"), help="what corpora.py made")
    parser.add_argument(
        "--work", type=Path, default=Path("runs"), help="for features, models and predictions"
    )
    parser.add_argument(
        "--only", action="append", default=[], metavar="WORD", help="only rows that hold it; repeatable"
    )
    parser.add_argument("--seed", type=int, default=0, help="of the training")
    parser.add_argument("--smoke", action="store_true", help="train for two steps, to show that it all runs")
    given = parser.parse_args()
    TABLES[given.table](Runs(given.corpora, given.work / given.table, given.only, given.smoke, given.seed))


if __name__ == "__main__":
    main()
