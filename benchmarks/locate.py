"""Measure `seld locate` against labels, ignoring their classes.

Usage: python benchmarks/locate.py AUDIO... --labels PATH [--format NAME] [--array FILE] [--channels LIST]

In each frame, rows are paired with labelled sources so that the summed error is least.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

from seldcli.events import Events
from seldcli.geometry import angle_between
from seldcli.io.audio import open_audio
from seldcli.io.audio.arrayfile import load_array
from seldcli.io.corpus import find_inputs
from seldcli.io.labels import find_labels, read_events
from seldcli.locate import locate_recording
from seldcli.metrics.validation import evaluate
from seldcli.microphones import FOA
from seldcli.spec.audio import AUDIO_SUFFIXES, AudioOptions
from seldcli.spec.common import LABEL_RATE


def located(path: Path, reading: AudioOptions) -> tuple[Events, int]:
    """A recording's rows, and its length in label frames."""
    with open_audio(path, reading, FOA) as recording:
        frames = -(-(recording.samples or 0) * LABEL_RATE // recording.rate)
        return Events.concatenate(list(locate_recording(recording))), frames


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", type=Path, nargs="+")
    parser.add_argument("--labels", type=Path, required=True)
    parser.add_argument("--format")
    parser.add_argument("--array", type=load_array)
    parser.add_argument("--channels", type=lambda text: tuple(int(each) - 1 for each in text.split(",")))
    arguments = parser.parse_args()
    reading = AudioOptions(arguments.format, arguments.channels, array=arguments.array)
    inputs = find_inputs(arguments.audio, AUDIO_SUFFIXES)
    labels = find_labels([arguments.labels], inputs)

    pairs = []
    errors: list[float] = []
    sources = surplus = unlabelled = false_alarms = 0
    for each in inputs:
        found, frames = located(each.path, reading)
        truth = read_events(labels.match(each)).at_rate(LABEL_RATE).folded(found.fold)
        pairs.append((replace(truth, label=np.zeros_like(truth.label), names=None), found))
        for frame in range(frames):
            wanted, got = truth.direction[truth.frame == frame], found.direction[found.frame == frame]
            angles = angle_between(wanted[:, None], got)
            errors += angles[linear_sum_assignment(angles)].tolist()
            sources += len(wanted)
            if len(wanted):
                surplus += max(0, len(got) - len(wanted))
            else:
                unlabelled += 1
                false_alarms += len(got) > 0

    scores = evaluate(pairs, 1)
    print(f"files                   {len(inputs)}")
    print(f"SELD score, its error   {scores.seld:.3f}, {scores.le:.1f} degrees")
    print(f"sources found           {len(errors) / sources:.1%} of {sources}")
    print(f"mean, median error      {np.mean(errors):.1f}, {np.median(errors):.1f} degrees")
    print(f"surplus rows            {surplus / sources:.1%} of the sources")
    print(f"other frames with rows  {false_alarms / max(unlabelled, 1):.1%} of {unlabelled}")


if __name__ == "__main__":
    main()
