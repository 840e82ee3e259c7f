"""The settings and limits of scoring."""

from dataclasses import dataclass
from pathlib import Path

DEFAULT_EDITION = 2023  # for files that belong to no year
ANGLE_THRESHOLD = 20.0  # degrees within which a detection counts
MISSING_POLICIES = ("error", "empty", "skip")  # for a reference without a prediction
TABLE_STYLES = ("csv", "markdown", "latex")
RESAMPLES = 2000  # of the bootstrap
MAX_SCORED_ROWS = 50_000_000  # of all files in one `score`
MAX_SCORED_CELLS = 2_000_000  # files times classes


@dataclass(frozen=True)
class ScoreOptions:
    """The options of `seld score`."""

    edition: int | None = None
    classes: tuple[str, ...] | None = None
    threshold: float = ANGLE_THRESHOLD
    missing: str = "error"  # one of MISSING_POLICIES
    ref_dialect: str | None = None
    pred_dialect: str | None = None
    jackknife: bool = False
    per_class: bool = False
    per_file: bool = False
    groups: tuple[str, ...] = ()
    audio: Path | str | None = None  # a file or folder with the recordings, for their lengths
    pred_classes: tuple[str, ...] | None = None  # what the predictions' indices mean: names, or other indices
    trust_classes: bool = False  # score even if another order of the classes fits far better
    bootstrap: bool = False
    seed: int = 0  # of the bootstrap
    explain: bool = False
