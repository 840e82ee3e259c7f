"""The baseline for scoring: `plain_read.py FOLDER` only turns the cells of its CSV files into numbers."""

import csv
import sys
from pathlib import Path


def numbers(path: Path) -> list[list[float]]:
    with path.open(newline="") as lines:
        return [[float(text) for text in cells] for cells in csv.reader(lines)]


if __name__ == "__main__":
    print(sum(len(numbers(path)) for path in Path(sys.argv[1]).glob("**/*.csv")), "rows")
