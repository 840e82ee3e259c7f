"""Time and memory of `locate` and of the conversion to FOA, by the number of microphones.

Usage: python benchmarks/arrays.py
"""

import tempfile
from pathlib import Path

import numpy as np
import soundfile
from timing import ONE_THREAD, SELD, compile_package, measure, row, table

from seldcli.geometry import sphere_points

RATE = 24_000
RADIUS = 0.05  # metres
SHORT, LONG = 1, 6  # minutes


def write_noise(path: Path, channels: int, minutes: int) -> None:
    """The work does not depend on what sounds."""
    rng = np.random.default_rng(0)
    with soundfile.SoundFile(path, "w", RATE, channels, "PCM_16") as file:
        for _ in range(6 * minutes):
            file.write(rng.uniform(-0.1, 0.1, (10 * RATE, channels)))


def main(folder: Path) -> None:
    compile_package()
    table("Microphones", "`seld`", "Seconds a minute, one core", f"Memory, {SHORT} and {LONG} minutes")
    for channels in (4, 7, 32):
        positions = folder / "array.csv"
        np.savetxt(positions, RADIUS * sphere_points(channels), delimiter=",", header="x,y,z", comments="")
        for minutes in (SHORT, LONG):
            write_noise(folder / f"{minutes}.wav", channels, minutes)
        for command in ("locate", "convert --to foa"):
            options = "--array", positions, "-o", folder / "out", "-j", 1, "--force"
            short, long = (
                measure([*SELD, *command.split(), folder / f"{minutes}.wav", *options], 2, None, ONE_THREAD)
                for minutes in (SHORT, LONG)
            )
            seconds = (long.processor - short.processor) / (LONG - SHORT)
            row(channels, f"`{command}`", f"{seconds:.2f}", f"{short.megabytes:.0f}, {long.megabytes:.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
