"""How long the recordings are, and predictions that go on past their ends."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from seldcli.errors import InputError
from seldcli.io.labels import LabelFile
from seldcli.metrics.batches import frames_in

_OVERRUN_SECONDS = 1  # by which labels may pass the audio's end, as those of published datasets do

# Many systems pad every recording with zeros to the longest one's length, and predict on the zeros too. What
# they find there never pauses, and repeats exactly. A minute is more than most datasets' clips last.
_REPEATING_SECONDS = 60
_UNREPEATED_SECONDS = 120  # for a tail that does not repeat; it must also outlast the reference
_BUSY_SHARE = 0.9  # of the tail's seconds that hold a row
_DISTINCT_SHARE = 0.25  # of the tail's rows; a system that works in spans of 15 s or less stays below it
_ROWS_COMPARED = 10_000  # from the end of a tail


def seconds_of(file: LabelFile) -> float:
    """Where the last row ends; 0 for no rows."""
    return (int(file.columns["frame"].max(initial=-1)) + 1) / file.dialect.frame_rate


def check_audio_fits(labels: Path, end: float, audio: Path, seconds: float) -> None:
    """Raise if labels that should be right, and run until `end`, pass the end of their recording."""
    if end > seconds + _OVERRUN_SECONDS:
        problem = f"runs to {end:g} s, but {audio} ends at {seconds:g} s"
        raise InputError(labels, problem, advice="give --audio the recordings that these labels are of")


def rows_past_end(files: Sequence[LabelFile], seconds: Sequence[float], frame_rate: int) -> int:
    return sum(
        int((file.columns["frame"] >= frames_in(length, frame_rate)).sum())
        for file, length in zip(files, seconds, strict=True)
    )


def find_padding(
    references: Sequence[LabelFile], predictions: Sequence[LabelFile]
) -> tuple[Path, str] | None:
    """The first prediction whose tail is plainly padding, and how that shows."""
    for reference, prediction in zip(references, predictions, strict=True):
        end, tail_end = seconds_of(reference), seconds_of(prediction)
        if len(reference) and tail_end - end > _REPEATING_SECONDS and _is_padding(prediction, end, tail_end):
            problem = f"goes on without a pause to {tail_end:g} s, though its reference ends at {end:g} s"
            return prediction.path, f"{problem}, which looks like padding"
    return None


def _is_padding(prediction: LabelFile, start: float, end: float) -> bool:
    """Whether the rows between these seconds, the last of the file, are predictions on padding."""
    rows, rate = prediction.columns, prediction.dialect.frame_rate

    def busy_since(first: float) -> bool:
        seconds = rows["frame"][rows["frame"] >= first * rate] // rate
        return int(np.count_nonzero(np.bincount(seconds))) >= _BUSY_SHARE * (end - first)

    if end - start > max(_UNREPEATED_SECONDS, start) and busy_since(start):
        return True
    if prediction.dialect.timed:  # a listed event repeats its direction in every frame
        return False
    last_minute = end - _REPEATING_SECONDS
    tail = np.flatnonzero(rows["frame"] >= last_minute * rate)[-_ROWS_COMPARED:]
    values = np.stack([rows[name][tail] for name in ("label", "azimuth", "elevation")], axis=1)
    repeats = len(np.unique(values, axis=0)) <= _DISTINCT_SHARE * len(tail)
    return repeats and busy_since(last_minute)
