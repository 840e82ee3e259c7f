"""Runs speed.py's command lines in the current folder, and makes each input when a line first names it."""

import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from timing import HERE, SELD, Cost, measure

OUT = Path("out")
_SCENES = "--count {files} --seconds 60 -q"
_BRIEF = "--labels one/metadata --steps 2 --val none -q"
_KINDS = ("foa", "mic", "stereo", "metadata", "foa48", "flac", "seven")

# How each input is made: by a command of seld, or by speed_audio.py.
_RECIPES = {
    "many/foa": f"synth --plain -o many --format foa --format mic --format stereo {_SCENES}",
    "positions": "audio seven . -o positions",
    "lab/mic": f"synth --plain -o lab --array positions/array.csv {_SCENES}",
    "many/seven": "audio first lab/mic {files} -o many/seven",
    "many/foa48": "audio foa48 many -o many/foa48",
    "many/flac": "audio flac many -o many/flac",
    "clips/stereo": "audio clips many -o clips/stereo",
    **{f"one/{kind}": f"audio first many/{kind} 1 -o one/{kind}" for kind in _KINDS},
    **{f"few/{kind}": f"audio first many/{kind} 4 -o few/{kind}" for kind in _KINDS},
    "short": "audio joined many/foa48 {short} -o short",
    "long": "audio joined many/foa48 {long} -o long",
    "short7": "audio joined many/seven {short} -o short7",
    "long7": "audio joined many/seven {long} -o long7",
    # A network that has learned nothing would report other numbers of events, and take another time.
    "bearing.st": "train many/foa --labels many/metadata --steps {steps} -q -o bearing.st",
    "seldnet.st": f"train one/foa --model seldnet {_BRIEF} -o seldnet.st",
    "stereo.st": f"train one/stereo {_BRIEF} -o stereo.st",
    "sed.st": f"train-sed one/foa {_BRIEF} -o sed.st",
    "both.st": "ensemble-fit bearing.st seldnet.st --method equal -q -o both.st",
}
_MADE_WITH_SCENES = ("many", "many/mic", "many/stereo", "many/metadata")


@dataclass(frozen=True)
class Sizes:
    files: int = 20  # scenes of a minute in many/
    short: int = 6  # minutes
    long: int = 60
    steps: int = 250  # that bearing.st trains for
    most_repeats: int = 15


@dataclass(frozen=True)
class Workbench:
    sizes: Sizes
    only: list[str]  # words, one of which a row's title must hold; none is every row
    baselines: Path  # the folder of plain_features.py and plain_read.py

    def wants(self, title: str) -> bool:
        if "detect" in title and not os.environ.get("SELD_TAGGER"):  # else each run would download it
            print(f"skipped, since SELD_TAGGER is not set: {title}", file=sys.stderr)
            return False
        return not self.only or any(word in title for word in self.only)

    def seld(self, line: str, repeats: int = 1, variables: Mapping[str, str] | None = None) -> Cost:
        """From an empty `out` each time."""
        self.provide(line)
        return self.measure(_quietly(line), repeats, variables)

    def rerun(self, line: str, repeats: int = 1) -> Cost:
        """With its outputs current."""
        self.seld(line)
        return measure(_quietly(line), min(repeats, self.sizes.most_repeats))

    def measure(self, command: list, repeats: int = 1, variables: Mapping[str, str] | None = None) -> Cost:
        return measure(command, min(repeats, self.sizes.most_repeats), clear, variables)

    def provide(self, line: str) -> None:
        """Make the inputs that a line names."""
        words = line.split()
        for before, word in zip(["", *words], words, strict=False):
            if before != "-o":
                for place in (word, str(Path(word).parent)):
                    self._make("many/foa" if place in _MADE_WITH_SCENES else place)

    def _make(self, name: str) -> None:
        if name not in _RECIPES or Path(name).exists():
            return
        line = _RECIPES[name].format(**vars(self.sizes))
        print(f"making {name}", file=sys.stderr)
        self.provide(line)
        program, *arguments = line.split()
        command = [sys.executable, HERE / "speed_audio.py"] if program == "audio" else [*SELD, program]
        measure([*command, *arguments])


def _quietly(line: str) -> list:
    has_no_progress = line.startswith(("score", "plot", "report"))
    return [*SELD, *line.split(), *([] if has_no_progress else ["-q"])]


def clear() -> None:
    shutil.rmtree(OUT, ignore_errors=True)
