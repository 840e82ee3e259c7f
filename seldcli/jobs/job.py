"""A unit of batch work that knows when it is already done, and replaces only what it may."""

import json
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from seldcli import __version__, plugins
from seldcli.errors import InputError, SeldError
from seldcli.io import atomic, identity, sidecar
from seldcli.io.atomic import is_stream
from seldcli.io.sidecar import Record
from seldcli.jobs import ownership
from seldcli.jobs.ownership import Request, refuse_overwrite
from seldcli.spec.common import STREAM


@dataclass(frozen=True)
class Job:
    """`work` reads `inputs`, and writes `outputs` and `extras` through `io.atomic`.

    They appear together once it has returned, so it cannot read them back. It must pickle, as a `partial` of
    a module's function does. What it returns joins each output's sidecar.
    """

    work: Callable[[], dict[str, Any] | None]
    inputs: Sequence[Path]  # the recording first
    outputs: Sequence[Path]  # printed, each with a sidecar
    settings: dict[str, Any]  # all else that the outputs depend on, for JSON; dataclasses may stand in it
    extras: Sequence[Path] = ()  # such as the labels of augmented audio
    donors: Sequence[Path] = ()  # the inputs that are mixed into the recording
    fitted_on: Sequence[Path] = ()  # if the output is a model: its recordings, and an ensemble's members

    @property
    def files(self) -> list[Path]:
        """The outputs and extras that are no streams."""
        return [path for path in (*self.outputs, *self.extras) if not is_stream(path)]

    @property
    def reads_stream(self) -> bool:
        return any(map(is_stream, self.inputs))

    def run(self, request: Request) -> bool:
        """Do the work unless the outputs are current, and say whether it was needed."""
        if not request.force and self.is_current():
            return False
        self._work(request)
        return True

    def run_alone(self, force: bool = False, leader: bool = True) -> bool:
        """As `run`, for a long job whose output the user named. A second run on that output is refused.

        Where several processes fit one model, the leader is the one that writes it.
        """
        refuse_clashes([self])
        if not force and self.is_current():
            return False
        output = self.outputs[0]
        atomic.sweep(output.parent)
        with atomic.locked(output) if leader and self.files else nullcontext():
            self._work(Request(out=output, force=force), leader)
        return True

    def is_current(self) -> bool:
        """Whether the outputs stand as written, from the same inputs, settings, code and plug-ins."""
        paths = *self.outputs, *self.extras, *self.inputs
        if not all(path != STREAM and path.is_file() for path in paths):
            return False
        try:
            recipe = self._recipe()
            if self.fitted_on:
                return _follows(ownership.model_record(self.outputs[0]) or {}, recipe)
            extras = set(map(identity.digest, self.extras))
            return all(
                any(_follows(each, recipe) and extras.issubset(each["extras"]) for each in records)
                for records in map(ownership.records_of, self.outputs)
            )
        except (OSError, InputError):
            return False

    def _work(self, request: Request, leader: bool = True) -> None:
        if not self.files:
            self.work()
        elif self.fitted_on:
            self._fit_model(request, leader)
        elif self.reads_stream:
            self._follow_stream(request)
        else:
            self._write_files(request)

    def _write_files(self, request: Request) -> None:
        """The work is done first, since a file that would get the same content is no obstacle."""
        files = self.files
        stamps = self._input_stamps()
        sidecars = [sidecar.path_of(path) for path in self.outputs if sidecar.is_beside(path)]
        with atomic.holding_back([*files, *sidecars]) as partials:
            found = self.work() or {}
            contents = {path: atomic.digest_of_held(partials[path]) for path in files}
            self._refuse_losses(request, contents)
            provenance = self._provenance()  # only now, so that a huge bad input is refused unread
            if self._input_stamps() != stamps:
                del provenance["recipe"]  # an input changed during the work, so the outputs are not current
            self._record(request, provenance, found, contents)
            for path, hidden in partials.items():
                atomic.publish(hidden, path)
        for path, content in contents.items():
            identity.remember(path, content)

    def _follow_stream(self, request: Request) -> None:
        """A stream passes only once, so any refusal comes first. Its rows are seld's even if it breaks."""
        self._refuse_losses(request, {})
        absent = [path for path in self.files if not path.exists()]
        try:
            found = self.work() or {}
        except BaseException:
            self._record_stream(request, {}, [path for path in absent if path.is_file()])
            raise
        self._record_stream(request, found, self.files)

    def _record_stream(self, request: Request, found: dict[str, Any], written: list[Path]) -> None:
        provenance = {"seld": __version__, "source": str(STREAM), "source_digest": None}  # and so no recipe
        self._record(request, provenance, found, {path: identity.digest(path) for path in written})

    def _fit_model(self, request: Request, leader: bool) -> None:
        """Fitting takes long, so any refusal comes first. A model holds its provenance itself."""
        from seldcli.io.modelfile import read_model, write_model

        path = self.outputs[0]
        is_guarded = path.exists() and not request.force
        if is_guarded and (problem := ownership.objection_to_model(path, self.fitted_on)):
            raise ownership.refusal(path, problem)
        provenance = {
            "recipe": self._recipe(),
            "recordings": sorted(ownership.recordings_behind(self.fitted_on)),
        }
        self.work()
        if leader:
            model = read_model(path)
            model.provenance = provenance | _plugins_used()
            write_model(path, model)

    def _refuse_losses(self, request: Request, contents: dict[Path, str]) -> None:
        """Raise if a file stands in the way. `contents` has the digests of the new files, where known."""
        if request.force:
            return
        source = self.inputs[0] if self.inputs else None
        for path in self.files:
            is_extra = path in self.extras
            beside = sidecar.path_of(path)
            if not is_extra and sidecar.is_beside(path) and beside.exists() and not sidecar.read(path):
                raise ownership.refusal(beside, "is damaged, or is not seld's")
            if not path.exists() or identity.digest(path) == contents.get(path):
                continue
            if is_extra:
                records = ownership.records_of_extra(path, self.outputs, request.command)
            else:
                records = ownership.records_of(path)
            if problem := ownership.objection(path, records, source, is_named=path == request.out):
                raise ownership.refusal(path, problem)

    def _record(
        self, request: Request, provenance: Record, found: dict[str, Any], contents: dict[Path, str]
    ) -> None:
        """Write the record of each file in `contents`. `found` is what the work returned."""
        extras = [contents[path] for path in self.extras if path in contents]
        details = {"settings": self._plain_settings(), **found}  # too long for the cache
        for path, content in contents.items():
            record = {**provenance, "digest": content}
            if "source" in record:
                record["place"] = ownership.place_of(self.inputs[0], path)
            if path in self.extras:
                sidecar.write_cached(path, {**record, "extra_of": request.command})
            elif sidecar.is_beside(path):
                sidecar.write(path, {**record, "extras": extras, **details})
            else:
                sidecar.write_cached(path, {**record, "extras": extras})

    def _provenance(self) -> Record:
        record: Record = {"seld": __version__, "recipe": self._recipe(), **_plugins_used()}
        if self.inputs:
            record["source"], record["source_digest"] = sidecar.origin_of(self.inputs[0])
            donors = set(map(sidecar.origin_of, self.donors))
            for path in (self.inputs[0], *self.donors):
                donors.update(sidecar.donors_of(path))
            if donors:
                record["donors"] = sorted(donors, key=str)
        return record

    def _recipe(self) -> str:
        """One digest for all that the outputs depend on."""
        inputs = [identity.digest(path) for path in self.inputs]
        return identity.digest_of([identity.code_digest(), self._plain_settings(), inputs])

    def _input_stamps(self) -> list[identity.Stamp]:
        return [identity.stamp(path) for path in self.inputs]

    def _plain_settings(self) -> dict[str, Any]:
        return json.loads(json.dumps(self.settings, default=_plain))


def _plugins_used() -> Record:
    """For an output's record. Installed plug-ins load on need, so this is known only after the work."""
    digests = plugins.digests()
    return {"plugins": digests} if digests else {}


def _follows(record: Record, recipe: str) -> bool:
    """Whether an output's record is of this recipe, and of plug-ins that have not changed since."""
    used = record.get("plugins", [])
    return record.get("recipe") == recipe and isinstance(used, list) and plugins.are_unchanged(map(str, used))


def _plain(value: Any) -> Any:
    """A setting as JSON can hold it. Of a path only the name counts, so that a project can move."""
    if isinstance(value, Path):
        return value.name
    if isinstance(value, set | frozenset):
        return sorted(value)
    return value.to_json() if hasattr(value, "to_json") else vars(value)


def write_owned(path: Path, text: str, force: bool = False) -> None:
    """Write a file that belongs to no recording, such as a class list, under the rule for all outputs."""
    Job(partial(atomic.write_text, path, text), [], [path], {"text": text}).run(Request(force=force))


def refuse_clashes(jobs: Sequence[Job]) -> None:
    """Raise if two jobs write one file, or a job writes an input."""
    writers: dict[Path, Job] = {}
    for job in jobs:
        for output in (*job.outputs, *job.extras):
            if (other := writers.setdefault(output, job)) is not job:
                raise SeldError(f"{other.inputs[0]} and {job.inputs[0]} would both be written to {output}")
    refuse_overwrite([path for job in jobs for path in job.inputs], writers)
