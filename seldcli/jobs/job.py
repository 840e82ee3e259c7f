"""A unit of batch work that knows when it is already done."""

import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seldcli import __version__
from seldcli.errors import InputError, SeldError
from seldcli.io import sidecar
from seldcli.spec.common import STREAM
from seldcli.spec.labels import LABEL_SUFFIXES

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """`work` reads `inputs` and writes `outputs` and `extras`.

    It must pickle, as a `partial` of a module's function does. What it returns joins each output's sidecar.
    """

    work: Callable[[], dict[str, Any] | None]
    inputs: Sequence[Path]  # the recording first
    outputs: Sequence[Path]  # printed, each with a sidecar
    settings: dict[str, Any]  # all else that the outputs depend on, for JSON; dataclasses may stand in it
    extras: Sequence[Path] = ()  # such as the labels of augmented audio
    donors: Sequence[Path] = ()  # the inputs that are mixed into the recording

    def run(self, record: bool = True) -> bool:
        """Do the work unless the outputs are current, and say whether it was needed."""
        if STREAM in self.outputs:
            self.work()
            return True
        if self.is_current():
            return False
        recipe = self._recipe()  # before the work, during which an input might change
        self._protect_labels()
        try:
            found = self.work() or {}
        except OSError as error:
            if error.errno and not error.filename:  # a temporary file has no name to show
                error.filename = str(self.outputs[0])
            raise
        if record:
            provenance = {**recipe, **found, **self._written()}
            for output in self.outputs:
                sidecar.write(output, provenance)
        return True

    def is_current(self) -> bool:
        """Whether the outputs stand as they were written, from the same inputs and settings."""
        if STREAM in self.outputs or not all(path.is_file() for path in (*self.outputs, *self.inputs)):
            return False
        try:
            wanted = {**self._recipe(), **self._written()}
            return all(wanted.items() <= sidecar.read(output).items() for output in self.outputs)
        except (OSError, InputError):
            return False

    def _recipe(self) -> dict[str, Any]:
        files = [path for path in self.inputs if path != STREAM]
        recipe = {"seld": __version__, "settings": self.settings, "inputs": sidecar.fingerprints(files)}
        if files:
            recipe["source"] = sidecar.source_of(files[0]) if files[0].suffix != ".csv" else str(files[0])
            donors = {name for path in (files[0], *self.donors) for name in sidecar.donors_of(path)}
            if donors := donors | set(map(sidecar.source_of, self.donors)):
                recipe["donors"] = sorted(donors)
        return json.loads(json.dumps(recipe, default=vars))

    def _written(self) -> dict[str, Any]:
        return {"outputs": sidecar.fingerprints([*self.outputs, *self.extras])}

    def _protect_labels(self) -> None:
        """A label file that no job left as it is may be someone's own work."""
        for output in self.outputs:
            if output.suffix in LABEL_SUFFIXES and output.is_file() and not sidecar.is_as_written(output):
                if any(path != STREAM and output.parent.samefile(path.parent) for path in self.inputs[:1]):
                    raise InputError(output, "may be your labels, and would be replaced; choose another -o")
                if copy := sidecar.keep_copy(output):
                    log.warning(f"{output}: is not as seld wrote it, so a copy is kept as {copy}")


def refuse_overwrite(inputs: Sequence[Path], outputs: Sequence[Path]) -> None:
    """Raise if an output is one of the inputs, under any name."""

    def identities(paths: Sequence[Path]) -> dict[tuple[int, int], Path]:
        statuses = ((path, path.stat()) for path in set(paths) if path != STREAM and path.exists())
        return {(status.st_dev, status.st_ino): path for path, status in statuses}

    if existing := identities(outputs):
        for identity, path in identities(inputs).items():
            if identity in existing:
                raise InputError(path, "is an input and would be replaced; choose another -o")


def refuse_clashes(jobs: Sequence[Job]) -> None:
    """Raise if two jobs write one file, or a job writes an input."""
    writers: dict[Path, Job] = {}
    for job in jobs:
        for output in (*job.outputs, *job.extras):
            if (other := writers.setdefault(output, job)) is not job:
                raise SeldError(f"{other.inputs[0]} and {job.inputs[0]} would both be written to {output}")
    refuse_overwrite([path for job in jobs for path in job.inputs], list(writers))
