"""The settings and limits of scoring."""

from dataclasses import dataclass

DEFAULT_EDITION = 2023  # for files that belong to no year
ANGLE_THRESHOLD = 20.0  # degrees within which a detection counts
MAX_SCORED_ROWS = 50_000_000  # of all files in one `score`
MAX_SCORED_CELLS = 2_000_000  # files times classes


@dataclass(frozen=True)
class ScoreOptions:
    """The options of `seld score`."""

    edition: int | None = None
    classes: tuple[str, ...] | None = None
    threshold: float = ANGLE_THRESHOLD
    missing: str = "error"  # or "empty" or "skip"
    ref_dialect: str | None = None
    pred_dialect: str | None = None
    jackknife: bool = False
    per_class: bool = False
    per_file: bool = False
    groups: tuple[str, ...] = ()
