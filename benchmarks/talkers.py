"""Measure `seld locate` on recordings of talkers who stand still.

Usage: python benchmarks/talkers.py FOLDER

The folder holds the recordings, their array.csv, and a truth.csv with file, azimuth and elevation for each
talker. Told how many talkers there are, it takes that many of the rows' commonest directions.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from locate import located
from scipy.optimize import linear_sum_assignment

from seldcli.geometry import angle_between, to_vectors, unit
from seldcli.io.audio.arrayfile import load_array
from seldcli.spec.audio import AudioOptions

CLUSTER_DEGREES = 10
HIT_DEGREES = 20


def commonest(directions: np.ndarray, count: int) -> np.ndarray:
    """The centres of the largest clusters; fewer if the directions run out."""
    centres: list[np.ndarray] = []
    while len(directions) and len(centres) < count:
        near = angle_between(directions[:, None], directions) < CLUSTER_DEGREES
        centres.append(unit(directions[near[near.sum(axis=1).argmax()]].mean(axis=0)))
        directions = directions[angle_between(directions, centres[-1]) > HIT_DEGREES]
    return np.reshape(centres, (-1, 3))


def main(folder: Path) -> None:
    reading = AudioOptions(array=load_array(folder / "array.csv"))
    talkers = defaultdict(list)
    for row in csv.DictReader((folder / "truth.csv").read_text().splitlines()):
        talkers[row["file"]].append(to_vectors(float(row["azimuth"]), float(row["elevation"])))

    errors: dict[str, list[float]] = defaultdict(list)
    for name, truth in talkers.items():
        found = commonest(located(folder / name, reading)[0].direction, len(truth))
        angles = angle_between(np.array(truth)[:, None], found)
        missed = [180.0] * (len(truth) - len(found))
        errors["several talkers" if truth[1:] else "one talker"] += [
            *angles[linear_sum_assignment(angles)],
            *missed,
        ]
    for kind, angles_found in errors.items():
        hits = sum(angle <= HIT_DEGREES for angle in angles_found)
        median = np.median(angles_found)
        print(
            f"{kind}: {hits} of {len(angles_found)} within {HIT_DEGREES} degrees, median error {median:.1f}"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
