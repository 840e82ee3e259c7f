"""Timing whole processes, and printing the results as Markdown."""

import compileall
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
SELD = [Path(sys.executable).with_name("seld")]
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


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
    processor: float  # seconds, of all its processes
    megabytes: float  # the peak of its largest process


def measure(
    command: Sequence[object],
    repeats: int = 1,
    before: Callable[[], None] | None = None,
    variables: Mapping[str, str] | None = None,
) -> Cost:
    """The least of each cost over some runs. `before` is called ahead of each, and is not timed."""
    words, environment = list(map(str, command)), {**os.environ, **(variables or {})}
    runs = []
    for _ in range(repeats):
        if before:
            before()
        start = time.perf_counter()
        process = subprocess.Popen(words, stdout=subprocess.DEVNULL, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"failed: {' '.join(words)}")
        megabytes = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
        runs.append(Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes))
    return Cost(*map(min, zip(*runs, strict=True)))
