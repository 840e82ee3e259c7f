"""Each edition of the challenge, as settings of the counting routines."""

from dataclasses import dataclass

from seldcli.spec.common import LABEL_RATE
from seldcli.spec.labels import RATE_2019
from seldcli.spec.scoring import ANGLE_THRESHOLD


@dataclass(frozen=True)
class Rules:
    year: int = 2023
    corrected: bool = True
    threshold: float = ANGLE_THRESHOLD
    fold: bool = False  # compare only azimuths, folded to the front
    distance: bool = False  # both sides have distances
    onscreen: bool = False  # both sides have on-screen flags

    @property
    def frame_rate(self) -> int:
        return RATE_2019 if self.year == 2019 else LABEL_RATE

    @property
    def segment(self) -> int:
        """Frames in the unit of time in which detections are counted."""
        return 1 if self.year >= 2024 else self.frame_rate

    @property
    def average(self) -> str:
        """The average that the challenge ranks by."""
        return "macro" if self.year >= 2022 else "micro"

    @property
    def name(self) -> str:
        notes = ["corrected" if self.corrected else "official"]
        if self.threshold != ANGLE_THRESHOLD:
            notes = [*notes[: self.corrected], f"threshold {self.threshold:g} degrees"]
        if self.fold and self.year != 2025:
            notes.append("on folded azimuths")
        return f"DCASE {self.year} metrics, {', '.join(notes)}"
