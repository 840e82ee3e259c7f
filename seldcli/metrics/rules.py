"""What each year of the challenge counts, as one table, and the rules of one scoring."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from seldcli.errors import SeldError
from seldcli.geometry import Fold
from seldcli.spec.common import LABEL_RATE
from seldcli.spec.labels import RATE_2019
from seldcli.spec.scoring import ANGLE_THRESHOLD, DEFAULT_EDITION

MAX_RELATIVE_ERROR = 1  # of a correct detection's distance, in the years that judge it
_ROUNDING = 1e-6  # degrees by which an error at the threshold may seem to pass it
_ARRAY_OF_FOLD = {"plane": "a flat array", "line": "a line of microphones"}


@dataclass(frozen=True)
class Edition:
    """One year's metrics, and the habits of its official scorer."""

    year: int

    # The metrics, official or corrected
    figures: tuple[str, ...]  # those that the year reports, by their JSON keys
    average: Literal["micro", "macro"]  # the one that the challenge ranks by
    frame_rate: int
    segment: int  # frames in the unit of time in which detections are counted
    joint: bool  # a detection needs the right direction; otherwise class and direction are scored apart
    on_grid: bool  # angles are clipped, and rounded down to steps of 10 degrees
    counts_sources: bool  # each source of a class counts; otherwise the class counts once
    astray_weight: float  # what a detection in the wrong place costs F, where a miss costs a half
    judges_distance: bool  # a detection needs the right distance, too
    distance_unit: Literal["m", "cm"]
    stereo: bool  # only azimuths count, folded to the front, and sources are on or off screen

    # The official scorer
    reference_dialect: str
    angle_formula: Literal["exact", "cosine", "padded"]  # see `matching.angle_for`
    fixed_seconds: int | None  # scored of every file; None to go by the reference's last frame
    takes_empty_reference: bool
    wraps_negatives: bool  # a negative frame or class counts from the end
    order_matters: tuple[str, ...]  # the sides whose order of rows moves the figures
    slots: int | None  # the rows that it keeps of one class in one frame


_2019 = Edition(
    year=2019,
    figures=("er", "f", "doa_error", "frame_recall", "seld"),
    average="micro",
    frame_rate=RATE_2019,
    segment=RATE_2019,
    joint=False,
    on_grid=True,
    counts_sources=False,
    astray_weight=0.5,
    judges_distance=False,
    distance_unit="m",
    stereo=False,
    reference_dialect="2019",
    angle_formula="exact",
    fixed_seconds=60,
    takes_empty_reference=True,
    wraps_negatives=True,
    order_matters=(),
    slots=None,
)
# Each later year is what it changed.
_2020 = replace(
    _2019,
    year=2020,
    figures=("er", "f", "le", "lr", "seld", "rel_distance_error"),
    frame_rate=LABEL_RATE,
    segment=LABEL_RATE,
    joint=True,
    on_grid=False,
    reference_dialect="polar",
    angle_formula="cosine",
    wraps_negatives=False,
)
_2021 = replace(_2020, year=2021, counts_sources=True, order_matters=("reference",))
_2022 = replace(
    _2021, year=2022, average="macro", astray_weight=1.0, fixed_seconds=None, takes_empty_reference=False
)
_2023 = replace(_2022, year=2023, reference_dialect="polar-cm")
_2024 = replace(
    _2023,
    year=2024,
    figures=("er", "f", "doa_error", "distance_error", "rel_distance_error", "lr", "seld"),
    segment=1,
    judges_distance=True,
    angle_formula="padded",
    order_matters=(),
)
_2025 = replace(
    _2024,
    year=2025,
    figures=("f", "doa_error", "distance_error", "rel_distance_error", "onscreen_accuracy", "f_onscreen"),
    distance_unit="cm",
    stereo=True,
    reference_dialect="2025",
    angle_formula="exact",
    takes_empty_reference=True,
    order_matters=("reference", "prediction"),
    slots=10,
)
EDITIONS = {edition.year: edition for edition in (_2019, _2020, _2021, _2022, _2023, _2024, _2025)}


def edition_of(year: int | str) -> Edition:
    for edition in EDITIONS.values():
        if str(edition.year) == str(year):
            return edition
    raise SeldError(f"there is no edition {year}", f"choose one from {min(EDITIONS)} to {max(EDITIONS)}")


@dataclass(frozen=True)
class Rules:
    """An edition as it applies to the files at hand."""

    edition: Edition = EDITIONS[DEFAULT_EDITION]
    corrected: bool = True  # without the faults of the official scorer
    threshold: float = ANGLE_THRESHOLD
    stereo: bool = False  # compare only azimuths, folded to the front
    distance: bool = False  # both sides have distances
    onscreen: bool = False  # both sides have on-screen flags
    folds: tuple[Fold, ...] = ()  # of the flat arrays and lines that some recordings were made with

    def is_near(self, angle: np.ndarray) -> np.ndarray:
        """Whether errors of so many degrees are within the threshold."""
        forgives_rounding = self.corrected and self.edition.angle_formula == "cosine"
        return angle <= self.threshold + (_ROUNDING if forgives_rounding else 0)

    @property
    def name(self) -> str:
        notes = [f"DCASE {self.edition.year} metrics"]
        if self.corrected:
            notes.append("corrected")
        if self.threshold != ANGLE_THRESHOLD:
            notes.append(f"threshold {self.threshold:g} degrees")
        elif not self.corrected:
            notes.append("official")
        if self.stereo and not self.edition.stereo:
            notes.append("on folded azimuths")
        if self.folds:
            arrays = dict.fromkeys(_ARRAY_OF_FOLD[fold.kind] for fold in self.folds)
            notes.append(f"with directions folded as by {' or '.join(arrays)}")
        return ", ".join(notes)
