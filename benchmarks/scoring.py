"""Time `seld score` as a whole process: against reading the same files, and at ten times the size."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import SELD, SHARED, Cost, compile_package, measure


def show(name: str, times: Cost, base: Cost) -> None:
    wall, processor, memory = times
    print(
        f"{name:44} wall {wall:6.2f} s = {wall / base[0]:5.2f} x   "
        f"processor {processor:6.2f} s = {processor / base[1]:5.2f} x   {memory:5.0f} MB",
        flush=True,
    )


def score(folder: Path, *options: str) -> list:
    return [*SELD, "score", folder / "ref", folder / "pred", *options]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, default=SHARED / "scoring/cases")
    parser.add_argument("--tools", type=Path, default=SHARED / "tools")
    parser.add_argument("--files", type=int, default=3000, help="size of the smaller 2025 set; 0 skips it")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()

    compile_package()
    real = args.cases / "2022/real_starss22"
    base = measure([sys.executable, args.tools / "plain_read.py", real], args.repeats)
    show("real_starss22: plain_read.py", base, base)
    for options in (["--edition", "2022"], ["--edition", "2022", "--jackknife"], []):
        show(f"  score {' '.join(options)}", measure(score(real, *options), args.repeats), base)

    sizes = [(args.files, 5), (10 * args.files, 5), (args.files, 50)] if args.files else []
    for files, seconds in sizes:
        with tempfile.TemporaryDirectory() as folder:
            make = [sys.executable, args.tools / "make_labels.py", "2025", str(files), "1", folder]
            subprocess.run([*make, "--seconds", str(seconds)], check=True)
            times = measure(score(Path(folder), "--edition", "2025", "--jackknife"))
        base = times if (files, seconds) == sizes[0] else base
        show(f"2025 --jackknife: {files:,} files of {seconds} s", times, base)


if __name__ == "__main__":
    main()
