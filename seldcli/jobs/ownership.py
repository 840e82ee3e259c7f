"""The one rule for which files may be replaced.

A file may be replaced if seld wrote it and nobody has changed it. Where seld chose its name, it must also be
from the same recording, and a model must be from some of the same recordings.
"""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from seldcli.errors import InputError
from seldcli.io import sidecar, sidecar_v1
from seldcli.io.atomic import is_stream
from seldcli.io.identity import digest, digest_of
from seldcli.io.sidecar import Record
from seldcli.spec.labels import LABEL_SUFFIXES

_NOT_OURS = "was changed, or seld has no record of writing it"


class WouldReplace(InputError):
    """An output's name is taken by a file that could be somebody's work."""


@dataclass(frozen=True)
class Request:
    """What the user asked of a run, as far as it bears on replacing files."""

    command: str = ""
    out: Path | None = None  # the value of -o; an output at just this path has a name that the user chose
    force: bool = False


def refusal(path: Path, problem: str) -> WouldReplace:
    return WouldReplace(path, problem, advice="move it away, choose another -o, or give --force")


def records_of(output: Path) -> list[Record]:
    """The records of the jobs that wrote a main output as it now stands."""
    records = [sidecar.read(output)] if sidecar.is_beside(output) else sidecar.read_cached(output)
    return [each for each in records if "extra_of" not in each and sidecar.describes(each, output)]


def records_of_extra(extra: Path, outputs: Sequence[Path], command: str) -> list[Record]:
    """As `records_of`, for a file that goes with a job's `outputs`.

    Only the command that wrote it may claim it, so that no predictions replace the labels of `augment`.
    """
    content = digest(extra)
    records = [each for each in sidecar.read_cached(extra) if each.get("extra_of") == command]
    for record in map(sidecar.read, outputs):  # these outlast the cache
        if content in record.get("extras", ()) or sidecar_v1.lists(record, "outputs", extra):
            return [*records, record]
    return records


def objection(path: Path, records: Sequence[Record], source: Path | None, is_named: bool) -> str | None:
    """Why a job on `source` may not replace the file at `path`, if it may not."""
    if not records:
        return _NOT_OURS
    if is_named or any(_is_from(record, source, path) for record in records):
        return None
    return "is from another recording"


def place_of(source: Path, output: Path) -> str:
    """Stands for the way from an output to its source, which stays the same when a project moves."""
    return digest_of(os.path.relpath(source, output.parent))


def _is_from(record: Record, source: Path | None, output: Path) -> bool:
    if source is None:
        return "source" not in record
    if is_stream(source) or "source" not in record:
        return False
    if record["version"] == 1:
        same_name = Path(record["source"]).name == sidecar.origin_of(source).name
        return sidecar_v1.lists(record, "inputs", source) or (same_name and _is_revised_in_place(source))
    if record["source_digest"] and record["source_digest"] == sidecar.origin_of(source).digest:
        return True
    return record["place"] == place_of(source, output) and _is_revised_in_place(source)


def _is_revised_in_place(source: Path) -> bool:
    """Whether other content under its name is a new version: people edit labels, and seld remakes its audio.

    Any other audio is another recording, such as the first take on the next memory card.
    """
    return source.suffix.lower() in LABEL_SUFFIXES or bool(records_of(source))


def model_record(path: Path) -> Record | None:
    """The provenance that a model holds. None if the file is no model, or fails its checksum."""
    from seldcli.io.modelfile import looks_like_model, read_model

    try:
        return read_model(path).provenance if looks_like_model(path) else None
    except InputError:
        return None


def recordings_behind(paths: Iterable[Path]) -> set[str]:
    """The digests of the files' original recordings. A model stands for itself and for its recordings."""
    found = set()
    for path in paths:
        found.add(sidecar.origin_of(path).digest or digest(path))
        if not sidecar.is_beside(path):
            found.update((model_record(path) or {}).get("recordings", ()))
    return found


def objection_to_model(path: Path, fitted_on: Sequence[Path]) -> str | None:
    """Why a model of these recordings may not replace the file at `path`, if it may not."""
    record = model_record(path)
    if record is None:
        return "is not a model as seld wrote it"
    if record:
        is_related = not recordings_behind(fitted_on).isdisjoint(record["recordings"])
        return None if is_related else "is a model of other recordings"
    for released in records_of(path):
        if any(sidecar_v1.lists(released, "inputs", each) for each in fitted_on):
            return None
    return "is a model that is not known to be of these recordings"


def refuse_overwrite(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Raise if an output is one of the inputs, under any name. Not even --force allows that."""
    if existing := _by_inode(outputs):
        for inode, path in _by_inode(inputs).items():
            if inode in existing:
                raise InputError(path, "is an input and would be replaced", advice="choose another -o")


def _by_inode(paths: Iterable[Path]) -> dict[tuple[int, int], Path]:
    statuses = {path: path.stat() for path in set(paths) if path.is_file()}
    return {(status.st_dev, status.st_ino): path for path, status in statuses.items()}
