"""Measure `seld locate` against labels, ignoring their classes.

Usage: python benchmarks/locate.py AUDIO... --labels PATH [--format NAME]

In each frame, rows are paired with labelled sources so that the summed error is least.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from seldcli.events import Events
from seldcli.geometry import angle_between
from seldcli.io.audio import open_audio
from seldcli.io.corpus import find_inputs
from seldcli.io.labels import find_labels, read_events
from seldcli.locate import RATE, locate
from seldcli.spec.audio import AUDIO_SUFFIXES, AudioOptions
from seldcli.spec.common import LABEL_RATE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", type=Path, nargs="+")
    parser.add_argument("--labels", type=Path, required=True)
    parser.add_argument("--format")
    arguments = parser.parse_args()
    inputs = find_inputs(arguments.audio, AUDIO_SUFFIXES)
    labels = find_labels([arguments.labels], inputs)

    errors: list[float] = []
    sources = surplus = unlabelled = false_alarms = 0
    for each in inputs:
        truth = read_events(labels.match(each)).at_rate(LABEL_RATE)
        with open_audio(each.path, AudioOptions(arguments.format), "foa") as recording:
            found = Events.concatenate(list(locate(recording.blocks(RATE))))
            frames = -(-(recording.samples or 0) * LABEL_RATE // recording.rate)
        for frame in range(frames):
            wanted, got = truth.direction[truth.frame == frame], found.direction[found.frame == frame]
            angles = angle_between(wanted[:, None], got)
            errors += angles[linear_sum_assignment(angles)].tolist()
            sources += len(wanted)
            surplus += max(0, len(got) - len(wanted)) * bool(len(wanted))
            unlabelled += not len(wanted)
            false_alarms += not len(wanted) and len(got) > 0

    print(f"files                   {len(inputs)}")
    print(f"sources found           {len(errors) / sources:.1%} of {sources}")
    print(f"mean, median error      {np.mean(errors):.1f}, {np.median(errors):.1f} degrees")
    print(f"surplus rows            {surplus / sources:.1%} of the sources")
    print(f"other frames with rows  {false_alarms / max(unlabelled, 1):.1%} of {unlabelled}")


if __name__ == "__main__":
    main()
