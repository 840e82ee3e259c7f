"""Provenance: what an output was made from and with, as JSON in a file of its own."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from seldcli.errors import InputError
from seldcli.io.atomic import write_text, writing
from seldcli.spec.audio import INPUT_SUFFIXES

VERSION = 1


def _cached(output: Path) -> bool:
    # Official scorers read every entry of a folder of labels, and a model describes itself, so their
    # sidecars only save work, and live elsewhere.
    return output.suffix.lower() not in INPUT_SUFFIXES


def path_of(output: Path) -> Path:
    if not _cached(output):
        return output.with_name(f"{output.name}.json")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache.joinpath("seld", *output.absolute().parts[1:-1], f"{output.name}.json")


def fingerprints(paths: Iterable[Path]) -> list[list[Any]]:
    """Name, size and modification time of each file."""
    return [[path.name, status.st_size, status.st_mtime_ns] for path in paths for status in [path.stat()]]


def read(output: Path) -> dict[str, Any]:
    """The output's provenance; empty if it has none."""
    path = path_of(output)
    absent = OSError if _cached(output) else FileNotFoundError
    try:
        record = json.loads(path.read_bytes())
        version, _ = record["version"], record["seld"]
    except (absent, ValueError, KeyError, TypeError):  # other programs name their notes so too
        return {}
    if version != VERSION:
        raise InputError(path, f"has format version {version}; upgrade seld to read it")
    return record


def write(output: Path, record: dict[str, Any]) -> None:
    # A cached sidecar only saves work, so a read-only home is no reason to fail.
    with suppress(*([OSError] if _cached(output) else [])):
        write_text(path_of(output), json.dumps({"version": VERSION, **record}) + "\n")


def is_as_written(output: Path) -> bool:
    return fingerprints([output])[0] in read(output).get("outputs", [])


def keep_copy(output: Path) -> Path | None:
    """Copy a file to where its sidecar goes, under a name that holds its time. None if that is read-only."""
    copy = path_of(output).with_name(f"{output.stem}.{output.stat().st_mtime_ns}{output.suffix}")
    try:
        with writing(copy) as file:
            file.write(output.read_bytes())
    except OSError:
        return None
    return copy


def donors_of(path: Path) -> list[str]:
    """The other recordings that were mixed into a file, or into what it was made from."""
    return read(path).get("donors", [])


def source_of(path: Path) -> str:
    """The original recording behind a file, through any augmented copies and features."""
    return read(path).get("source") or str(path.resolve())
