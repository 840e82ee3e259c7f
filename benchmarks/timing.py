"""Timing whole processes, and printing the results as Markdown."""

import compileall
import os
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

SHARED = Path(__file__).resolve().parents[2] / "shared"
SELD = [Path(sys.executable).with_name("seld")]
ONE_THREAD = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(*headings: str) -> None:
    print()
    row(*headings)
    row(*["---"] * len(headings))


def compile_package() -> None:
    """As pip does on installing. A copy that may not write bytecode would compile at every start."""
    package = find_spec("seldcli")
    assert package and package.origin
    compileall.compile_dir(Path(package.origin).parent, quiet=1)


class Cost(NamedTuple):
    wall: float  # seconds
    processor: float
    megabytes: float  # the peak of its largest process


def measure(
    command: list, repeats: int = 1, before: Callable[[], None] | None = None, env: dict | None = None
) -> Cost:
    """The least of each cost over some runs."""
    runs = []
    for _ in range(repeats):
        if before:
            before()
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, env=env)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"failed: {' '.join(map(str, command))}")
        runs.append((time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024))
    return Cost(*map(min, zip(*runs, strict=True)))
