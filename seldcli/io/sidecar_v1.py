"""Sidecars of version 1, which knew a file by its path, size and time."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from seldcli.io import cache


def cached_path(output: Path) -> Path:
    """Where version 1 kept the sidecar of labels, models and pictures."""
    return cache.folder().joinpath(*output.absolute().parts[1:-1], f"{output.name}.json")


def fingerprints(paths: Iterable[Path]) -> list[list[Any]]:
    """Name, size and modification time of each file."""
    statuses = ((path.name, path.stat()) for path in paths)
    return [[name, status.st_size, status.st_mtime_ns] for name, status in statuses]


def lists(record: dict[str, Any], among: str, path: Path) -> bool:
    """Whether the file, as it is now, is among the record's `inputs` or `outputs`."""
    return fingerprints([path])[0] in record.get(among, [])
