"""Time every seld command as a whole process, and print Markdown tables. Run it on an idle machine."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scoring import scoring
from timing import ONE_THREAD, SELD, SHARED, Cost, compile_package, measure, row, table

# Audio is prepared in other processes, since a child's peak memory starts from its parent's.
PREPARE = [sys.executable, str(Path(__file__).with_name("prepare_audio.py"))]
OUT = Path("out")


def clear() -> None:
    shutil.rmtree(OUT, ignore_errors=True)


def seld(line: str, repeats: int = 1) -> Cost:
    quiet = [] if line.startswith(("score", "plot")) else ["-q"]
    return measure([*SELD, *line.split(), *quiet], repeats, clear)


def targets(tools: Path) -> None:
    """Each figure beside its baseline. Per file means the folder's time less one file's, over the rest."""
    files = sorted(Path("many/foa").glob("*.wav"))

    def ratio(work: str, ours: float, base: float, target: str) -> None:
        row(work, f"{1000 * ours:.0f} ms", f"{1000 * base:.0f} ms", f"{ours / base:.3f}", target)

    def per_file(line: str, array: str = "foa") -> float:
        many, one = (seld(line.format(f"{size}/{array}"), 3).wall for size in ("many", "one"))
        return (many - one) / (len(files) - 1)

    def plain(array: str, count: int) -> float:
        command = [sys.executable, tools / "plain_features.py", array, OUT, *files[:count]]
        return measure(command, 2, clear, ONE_THREAD).wall

    table("Work", "seld", "Baseline", "Ratio", "Target")
    start_up = plain("foa", 1)
    foa, mic = (plain("foa", 11) - start_up) / 10, (plain("mic", 6) - plain("mic", 1)) / 5
    one_core = per_file("features {} -o out -j 1")
    ratio("FOA features per file, one core", one_core, foa, "0.250")
    ratio("MIC features per file, one core", per_file("features {} -o out -j 1", "mic"), mic, "0.143")
    ratio("Features of one file, whole process", seld("features one/foa -o out", 3).wall, start_up, "0.333")
    ratio("Features per file, two jobs against one", per_file("features {} -o out -j 2"), one_core, "0.556")
    ratio("`predict` per file, two cores", per_file("predict bearing.st {} -o out -j 2"), foa, "0.500")
    for size, count in (("few", "four"), ("many", "20")):
        augment = seld(f"augment {size}/foa --labels {size}/metadata -o out", 3).wall
        copy = measure(["cp", "-r", OUT, "copy"], 3, lambda: shutil.rmtree("copy", ignore_errors=True)).wall
        shutil.rmtree("copy")
        ratio(f"`augment`, 16 patterns of {count} files", augment, copy, "2")
    click = measure([sys.executable, "-c", "import click"], 15).wall
    ratio("`seld --help`", measure([*SELD, "--help"], 15).wall, click, "2")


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
    "check {}/foa --labels {}/metadata",
    "locate {}/foa -o out",
    "info {}/foa",
    "predict bearing.st {}/foa -o out",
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
]
DECODE = "import glob, sys, soundfile\nfor path in glob.glob(sys.argv[1] + '/*.wav'): soundfile.read(path)"


def commands() -> None:
    """Wall seconds for one file of a minute, for 20, and for 2,000 clips of five seconds."""
    table("`seld`", "One file", "20 files", "2,000 clips")
    folders = "one/foa", "many/foa", "clips/stereo"
    floors = (measure([sys.executable, "-c", DECODE, folder], 2).wall for folder in folders)
    row("The baseline: reading with soundfile", *(f"{each:.2f}" for each in floors))
    for line in COMMANDS:
        sizes = ["one", "many"] + ["clips"] * ("{}/stereo -o" in line)
        times = [f"{seld(line.replace('{}', size)).wall:.2f}" for size in sizes]
        row(f"`{line.replace('{}/', '').split(' -o ')[0]}`", *times, *[""] * (3 - len(sizes)))
    plot = seld("plot one/foa/scene_0000.wav one/metadata/scene_0000.csv -o out/a.png")
    row("`plot` of audio and labels", f"{plot.wall:.2f}", "", "")
    synth = (seld(f"synth -o out --seconds 60 --moving 0 -j 1 --count {count}").wall for count in (1, 20))
    row("`synth --seconds 60 --moving 0 -j 1`", *(f"{each:.2f}" for each in synth), "")


LENGTHS = [
    "features {}.wav -o out",
    "augment {}.wav --labels {}.csv --pattern r90 -o out",
    "convert {}.wav --to n3d -o out",
    "check {}.wav --labels {}.csv",
    "locate {}.wav -o out",
    "predict bearing.st {}.wav -o out",
    "train {}.wav --labels {}.csv --val none --steps 20 -o out/m",
    "ensemble-fit bearing.st --on {}.wav --labels {}.csv -o out/m",
    "plot {}.wav {}.csv -o out/a.png",
    "score {}.csv {}.csv",
]


def lengths() -> None:
    """One recording at 48 kHz, of six minutes and of an hour."""
    table("`seld`", "6 minutes", "1 hour", "Memory, hour over 6 minutes")
    for name, minutes in (("six", 6), ("hour", 60)):
        subprocess.run([*PREPARE, "long", "many", name, str(minutes)], check=True)
    for line in LENGTHS:
        short, long = (
            measure([*SELD, *line.replace("{}", name).split()], 1, clear) for name in ("six", "hour")
        )
        cells = (f"{cost.wall:.1f} s, {cost.megabytes:.0f} MB" for cost in (short, long))
        row(f"`{line.split()[0]}`", *cells, f"{long.megabytes / short.megabytes:.2f}")


def prepare() -> None:
    formats = "--format foa --format mic --format stereo"
    measure([*SELD, *f"synth -o many --count 20 --seconds 60 {formats} -q".split()])
    subprocess.run([*PREPARE, "folders", "many"], check=True)
    for line in (
        "train many/foa --labels many/metadata --steps 250 -o bearing.st",
        "train few/foa --labels few/metadata --steps 2 --val none --model seldnet -o seldnet.st",
        "train few/stereo --labels few/metadata --steps 2 --val none -o stereo.st",
        "ensemble-fit bearing.st seldnet.st --method equal -o both.st",
        "train-sed few/foa --labels few/metadata --steps 2 --val none -o sed.st",
    ):
        seld(line)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="targets, commands, scoring or lengths; by default all")
    parser.add_argument(
        "--tools", type=Path, default=SHARED / "tools", help="the folder of plain_features.py"
    )
    parser.add_argument(
        "--cases", type=Path, default=SHARED / "scoring/cases", help="the official scorers' cases"
    )
    parser.add_argument(
        "--work", type=Path, help="keep the inputs here between runs; they take 5 GB, and the runs 8 GB more"
    )
    args = parser.parse_args()
    tools, cases = args.tools.resolve(), args.cases.resolve()
    compile_package()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_CACHE_HOME"] = scratch
        (work := args.work or Path(scratch)).mkdir(exist_ok=True)
        os.chdir(work)
        if not Path("sed.st").exists():
            prepare()
        tables = {
            "targets": lambda: targets(tools),
            "commands": commands,
            "scoring": lambda: scoring(tools, cases),
            "lengths": lengths,
        }
        for name in args.tables or tables:
            tables[name]()
        clear()


if __name__ == "__main__":
    main()
