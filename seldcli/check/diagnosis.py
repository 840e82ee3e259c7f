"""What `seld check` finds in one recording and its labels."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from seldcli.errors import InputError, describe
from seldcli.geometry import Fold
from seldcli.io.audio.health import Finding


@dataclass
class Diagnosis:
    findings: list[Finding] = field(default_factory=list)  # each text starts with its place
    kind: str | None = None  # format and rate; None if the recording is unreadable
    seconds: float = 0.0
    class_seconds: dict[int | str, float] = field(default_factory=dict)
    most_sources: int = 0
    # Labelled and heard directions that alone prove no fault, and the fold under which they compare.
    pairs: np.ndarray = field(default_factory=lambda: np.zeros((0, 2, 3)))
    fold: Fold | None = None

    def add(self, place: Path | str, text: str, serious: bool = True) -> None:
        self.findings.append(Finding(f"{place}: {text}" if serious else f"{place}: warning: {text}", serious))

    @contextmanager
    def catching(self, path: Path) -> Iterator[None]:
        """Makes a finding of what would stop another command."""
        try:
            yield
        except InputError as error:
            self.findings.append(Finding(describe(error)))
        except OSError as error:
            self.add(error.filename or path, error.strerror or str(error))

    def lines(self) -> list[str]:
        return [finding.text for finding in self.findings]
