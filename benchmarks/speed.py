"""Time seld's commands as whole processes, and print Markdown tables. Run it on an idle machine."""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from scoring import scoring
from timing import HERE, ONE_THREAD, SELD, compile_package, measure, row, table
from workbench import OUT, Sizes, Workbench, clear

SEVEN = "--array positions/array.csv"
SMOKE_SIZES = Sizes(files=2, short=1, long=2, steps=2, most_repeats=1)


class Targets:
    """Each figure beside its baseline. Per file is a folder's time less one file's, over the rest."""

    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        # Several rows share a figure, which is measured once.
        self.whole = cache(self._whole)
        self.plain = cache(self._plain)

    def rows(self) -> list[tuple[str, float, Callable[[], tuple[float, float]]]]:
        """Each with its title, its target for the ratio, and what measures seld and the baseline."""
        features = "features {}/foa -o out -j 1"
        return [
            ("FOA `features` per file, one core", 1 / 4, partial(self._against_plain, features)),
            (
                "MIC `features` per file, one core",
                1 / 7,
                partial(self._against_plain, "features {}/mic -o out -j 1", "mic"),
            ),
            (
                "`features` of one file, whole process",
                1 / 3,
                lambda: (self.whole("features one/foa -o out"), self.plain("foa", 1)),
            ),
            (
                "`features` per file, two jobs against one",
                1 / 1.8,
                lambda: (self._per_file("features {}/foa -o out -j 2"), self._per_file(features)),
            ),
            (
                "`predict` per file, two cores",
                1 / 2,
                partial(self._against_plain, "predict bearing.st {}/foa -o out -j 2"),
            ),
            (
                "`locate` per file, seven microphones, one core",
                2.5,
                partial(self._against_plain, f"locate {{}}/seven {SEVEN} -o out -j 1"),
            ),
            (
                "`detect` per file, FOA, one core",
                1.5,
                partial(self._against_plain, "detect {}/foa -o out -j 1"),
            ),
            (
                "`detect` on one file against `predict`, whole process",
                1 / 2,
                lambda: (
                    self.whole("detect one/foa -o out"),
                    self.whole("predict bearing.st one/foa -o out"),
                ),
            ),
            (
                "`predict` on one file, exported against torch, whole process",
                1 / 3,
                partial(self._against_torch, self.whole, "predict MODEL one/foa -o out"),
            ),
            (
                "`predict` per file, exported against torch, two cores",
                1,
                partial(self._against_torch, self._per_file, "predict MODEL {}/foa -o out -j 2"),
            ),
            ("`augment`, 16 patterns of four files", 2, partial(self._augment, "few")),
            (f"`augment`, 16 patterns of {self.bench.sizes.files} files", 2, partial(self._augment, "many")),
            ("`seld --help`", 2, self._help),
        ]

    def _whole(self, line: str) -> float:
        return self.bench.seld(line, 3, ONE_THREAD if line.endswith("-j 1") else None).wall

    def _per_file(self, line: str) -> float:
        many, one = self.whole(line.format("many")), self.whole(line.format("one"))
        return (many - one) / (self.bench.sizes.files - 1)

    def _plain(self, array: str, count: int) -> float:
        self.bench.provide(f"many/{array}")
        files = sorted(Path("many", array).glob("*.wav"))[:count]
        command = [sys.executable, self.bench.baselines / "plain_features.py", array, OUT, *files]
        return self.bench.measure(command, 2, ONE_THREAD).wall

    def _against_plain(self, line: str, array: str = "foa") -> tuple[float, float]:
        count = min(self.bench.sizes.files, 11 if array == "foa" else 6)
        return self._per_file(line), (self.plain(array, count) - self.plain(array, 1)) / (count - 1)

    def _against_torch(self, seconds: Callable[[str], float], line: str) -> tuple[float, float]:
        self.bench.seld("export bearing.st -o bearing.onnx --force")
        return seconds(line.replace("MODEL", "bearing.onnx")), seconds(line.replace("MODEL", "bearing.st"))

    def _augment(self, size: str) -> tuple[float, float]:
        ours = self.whole(f"augment {size}/foa --labels {size}/metadata -o out")
        remove_copy = partial(shutil.rmtree, "copy", ignore_errors=True)
        copying = measure(["cp", "-r", OUT, "copy"], min(3, self.bench.sizes.most_repeats), remove_copy).wall
        remove_copy()
        return ours, copying

    def _help(self) -> tuple[float, float]:
        ours = self.bench.measure([*SELD, "--help"], 15)
        return ours.wall, self.bench.measure([sys.executable, "-c", "import click"], 15).wall


def targets(bench: Workbench) -> None:
    table("Work", "seld", "Baseline", "Ratio", "Target")
    for title, target, measured in Targets(bench).rows():
        if bench.wants(title):
            ours, base = measured()
            row(
                title, f"{1000 * ours:.0f} ms", f"{1000 * base:.0f} ms", f"{ours / base:.3f}", f"{target:.3g}"
            )


# {} stands for a folder of inputs: one, many or clips.
COMMANDS = [
    "features {}/foa -o out",
    "features {}/foa48 -o out",
    "features {}/flac -o out",
    "features {}/foa --preset mazzon -o out",
    "features {}/foa --mic {}/mic --preset wang -o out",
    "features {}/mic --preset salsa-lite -o out",
    "features {}/mic --preset encoded -o out",
    "features {}/stereo -o out",
    "augment {}/foa --labels {}/metadata --pattern random -o out",
    "augment {}/foa --labels {}/metadata --mix 1 -o out",
    "convert {}/foa --to n3d -o out",
    f"convert {{}}/seven {SEVEN} --to foa -o out",
    "check {}/foa --labels {}/metadata",
    "locate {}/foa -o out",
    f"locate {{}}/seven {SEVEN} -o out",
    "detect {}/foa -o out",
    "extract {}/foa --labels {}/metadata -o out",
    "info {}/foa",
    "predict bearing.st {}/foa -o out",
    f"predict bearing.st {{}}/seven {SEVEN} -o out",
    "predict seldnet.st {}/foa -o out",
    "predict both.st {}/foa -o out",
    "predict seldnet.st {}/foa --tta -o out",
    "predict stereo.st {}/stereo -o out",
    "ensemble-fit bearing.st seldnet.st --on {}/foa --labels {}/metadata -o out/m",
    "train {}/foa --labels {}/metadata --val none --steps 50 -o out/m",
    "train-sed {}/foa --labels {}/metadata --val none --steps 50 -o out/m",
    "train-doa {}/foa --labels {}/metadata --val none --steps 50 --from sed.st -o out/m",
    "score {}/metadata {}/metadata",
    "convert {}/metadata --to events -o out",
    "report {}/metadata",
    "report {}/metadata -o out/report.png",
]
RERUNS = [
    "features {}/foa -o out",
    "predict bearing.st {}/foa -o out",
    "features {}/stereo -o out",
    "train {}/foa --labels {}/metadata --val none --steps 2 -o out/m",
]
DECODE = "import glob, sys, soundfile\nfor path in glob.glob(sys.argv[1] + '/*.wav'): soundfile.read(path)"


def _title(line: str) -> str:
    """A line without its folders, and without an output that says nothing."""
    return (
        "`"
        + line.replace("{}/", "").replace("positions/", "").removesuffix("/m").removesuffix(" -o out")
        + "`"
    )


def commands(bench: Workbench) -> None:
    """Wall seconds for one file of a minute, for many, and for a hundred times as many clips."""

    def show(title: str, run: Callable[[str], float], sizes: list[str]) -> None:
        if bench.wants(title):
            times = [f"{run(size):.2f}" for size in sizes]
            row(title, *times, *[""] * (3 - len(times)))

    def decoding(folder: str) -> float:
        bench.provide(folder)
        return bench.measure([sys.executable, "-c", DECODE, folder], 2).wall

    def once(line: str) -> float:
        return bench.seld(line).wall

    def again(line: str) -> float:
        return bench.rerun(line, 3).wall

    files = bench.sizes.files
    table("`seld`", "One file", f"{files} files", f"{100 * files:,} clips")
    show("The baseline: reading with soundfile", decoding, ["one/foa", "many/foa", "clips/stereo"])
    for lines, remark, run in ((COMMANDS, "", once), (RERUNS, ", a rerun on current outputs", again)):
        for line in lines:
            folders = ["one", "many", "clips"] if "{}/stereo" in line else ["one", "many"]
            show(_title(line) + remark, run, [line.replace("{}", folder) for folder in folders])
    plot = "plot one/foa/scene_0000.wav one/metadata/scene_0000.csv -o out/a.png"
    show("`plot` of audio and labels", once, [plot])
    for options in ("--moving 0", f"--moving 0 {SEVEN}"):
        line = f"synth --seconds 60 {options} -j 1"
        show(_title(line), once, [f"{line} -o out --count {count}" for count in (1, files)])


# {} stands for `short` or `long`, which hold FOA at 48 kHz; with a 7, seven microphones at 24 kHz.
LENGTHS = {
    "`features`": "features {}/take.wav -o out",
    "`augment`": "augment {}/take.wav --labels {}/take.csv --pattern r90 -o out",
    "`convert`": "convert {}/take.wav --to n3d -o out",
    "`check`": "check {}/take.wav --labels {}/take.csv",
    "`locate`": "locate {}/take.wav -o out",
    "`locate`, seven microphones": f"locate {{}}7/take.wav {SEVEN} -o out",
    "`detect`": "detect {}/take.wav -o out",
    "`detect`, seven microphones": f"detect {{}}7/take.wav {SEVEN} -o out",
    "`extract`": "extract {}/take.wav --labels {}/take.csv -o out",
    "`predict`": "predict bearing.st {}/take.wav -o out",
    "`predict`, seven microphones": f"predict bearing.st {{}}7/take.wav {SEVEN} -o out",
    "`train`": "train {}/take.wav --labels {}/take.csv --val none --steps 20 -o out/m",
    "`ensemble-fit`": "ensemble-fit bearing.st --on {}/take.wav --labels {}/take.csv -o out/m",
    "`plot`": "plot {}/take.wav {}/take.csv -o out/a.png",
    "`report`": "report {}/take.csv -o out/a.png",
    "`score`": "score {}/take.csv {}/take.csv",
}


def lengths(bench: Workbench) -> None:
    """Time and memory for one short and one long recording."""
    table("`seld`", f"{bench.sizes.short} minutes", f"{bench.sizes.long} minutes", "Memory, long over short")
    for title, line in LENGTHS.items():
        if bench.wants(title):
            short, long = (bench.seld(line.replace("{}", name)) for name in ("short", "long"))
            cells = (f"{cost.wall:.1f} s, {cost.megabytes:.0f} MB" for cost in (short, long))
            row(title, *cells, f"{long.megabytes / short.megabytes:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="targets, commands, scoring or lengths; by default all")
    parser.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="WORD",
        help="only rows whose title holds it; repeatable",
    )
    parser.add_argument("--starss22", type=Path, help="the folder of ref and pred that prepare.py makes")
    parser.add_argument(
        "--work", type=Path, help="keep the inputs here between runs; all take 7 GB, and the runs 8 GB more"
    )
    parser.add_argument("--baselines", type=Path, default=HERE, help="a folder with other plain_*.py scripts")
    parser.add_argument("--smoke", action="store_true", help="tiny inputs, which show only that it all runs")
    given = parser.parse_args()
    bench = Workbench(SMOKE_SIZES if given.smoke else Sizes(), given.only, given.baselines.resolve())
    starss22 = given.starss22 and given.starss22.resolve()
    tables = {
        "targets": targets,
        "commands": commands,
        "scoring": partial(scoring, starss22=starss22),
        "lengths": lengths,
    }
    if unknown := set(given.tables) - set(tables):
        parser.error(f"there is no table {unknown.pop()}")
    if tagger := os.environ.get("SELD_TAGGER"):
        os.environ["SELD_TAGGER"] = str(Path(tagger).resolve())

    compile_package()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        work = (given.work or Path(scratch)) / ("smoke" if given.smoke else "speed")
        work.mkdir(parents=True, exist_ok=True)
        os.chdir(work)
        for name in given.tables or tables:
            tables[name](bench)  # type: ignore[operator]
        clear()


if __name__ == "__main__":
    main()
