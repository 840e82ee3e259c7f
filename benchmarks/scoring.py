"""The table of `speed.py scoring`: against reading the same files, and at ten times the size."""

import subprocess
import sys
import tempfile
from pathlib import Path

from timing import SELD, Cost, measure, row, table

_CLIPS = 3000


def _show(work: str, cost: Cost, base: Cost, target: str = "") -> None:
    row(work, f"{cost.wall:.2f}", f"{cost.wall / base.wall:.2f}", target, f"{cost.megabytes:.0f} MB")


def _score(folder: Path, options: str, repeats: int = 1) -> Cost:
    return measure([*SELD, "score", folder / "ref", folder / "pred", *options.split()], repeats)


def scoring(tools: Path, cases: Path) -> None:
    table("Work", "Seconds", "Ratio", "Target", "Peak memory")
    real = cases / "2022/real_starss22"
    base = measure([sys.executable, tools / "plain_read.py", real], 5)
    _show("STARSS22's 54 test files: the baseline", base, base)
    _show("`score --edition 2022`", _score(real, "--edition 2022", 5), base, "1")
    _show("The same with `--jackknife`", _score(real, "--edition 2022 --jackknife", 5), base, "1.2")

    sizes = [(_CLIPS, 5), (10 * _CLIPS, 5), (_CLIPS, 50)]
    for files, seconds in sizes:
        with tempfile.TemporaryDirectory() as folder:
            make = [sys.executable, str(tools / "make_labels.py"), "2025", str(files), "1", folder]
            subprocess.run([*make, "--seconds", str(seconds)], check=True, stdout=subprocess.DEVNULL)
            cost = _score(Path(folder), "--edition 2025 --jackknife")
        base = cost if (files, seconds) == sizes[0] else base
        _show(f"2025 with `--jackknife`: {files:,} clips of {seconds} s", cost, base)
