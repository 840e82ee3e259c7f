"""Which split each sound and room belongs to, for good.

A digest of the item itself decides, so that no other file can move it. Only where a small group would leave
a split empty does one of its items stand in there. The corpus keeps a record of all, so that those stay too.
"""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from seldcli.errors import InputError
from seldcli.io.atomic import write_text
from seldcli.spec.scenes import SPLITS

_VERSION = 1
_TENTHS = ("train",) * 7 + ("val",) + ("test",) * 2
_BY_NEED = ("train", "test", "val")  # the order in which too few items fill the splits


@dataclass(frozen=True)
class Identity:
    """How an item is known again: by any of its files' digests, else by its essence, else by its name."""

    digests: Sequence[str]
    essence: Callable[[], str]  # what all its copies share; it may be slow, and is asked only of new items
    name: str  # such as "room Booth", so that an item which was edited in place keeps its split


class SplitRecord:
    """The split of every digest, essence and name that a corpus has seen."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stored = _read(path) if path.exists() else None
        self._splits = dict(self._stored or {})

    @property
    def is_new(self) -> bool:
        return self._stored is None

    def names(self) -> dict[str, list[str]]:
        """By split. Unlike a digest, a name has a space: it starts with the kind of item."""
        return {
            split: [key for key, its in self._splits.items() if its == split and " " in key]
            for split in SPLITS
        }

    def divide(self, group: Sequence[Identity]) -> list[str]:
        """The split of each item of a class, or of each room. New items fill any split that has none."""
        keys = []
        for item in group:
            key = next((digest for digest in item.digests if digest in self._splits), None) or item.essence()
            keys.append(key)
            if key not in self._splits and item.name in self._splits:
                self._splits[key] = self._splits[item.name]

        new = set(keys).difference(self._splits)
        splits = {key: _TENTHS[_lot(key) % 10] if key in new else self._splits[key] for key in keys}
        _fill_empty_splits(splits, sorted(new, key=_lot))
        for item, key in zip(group, keys, strict=True):
            self._splits |= dict.fromkeys([key, *item.digests, item.name], splits[key])
        return [splits[key] for key in keys]

    def save(self) -> None:
        if self._splits != self._stored:
            record = {"version": _VERSION, "splits": self._splits}
            write_text(self.path, json.dumps(record, indent=1, sort_keys=True) + "\n")


def _lot(key: str) -> int:
    """A number that looks random. No seed changes it, so none can make the splits leak."""
    return int.from_bytes(sha256(key.encode(errors="surrogateescape")).digest())


def _fill_empty_splits(splits: dict[str, str], movable: list[str]) -> None:
    for rank, needy in enumerate(_BY_NEED):
        sizes = Counter(splits.values())
        if sizes[needy]:
            continue
        spare = [key for key in movable if sizes[splits[key]] > 1 or splits[key] in _BY_NEED[rank + 1 :]]
        if spare:
            splits[max(spare, key=lambda key: sizes[splits[key]])] = needy


def _read(path: Path) -> dict[str, str]:
    try:
        record = json.loads(path.read_bytes())
        is_sound = record["version"] == _VERSION and set(record["splits"].values()) <= set(SPLITS)
    except (ValueError, KeyError, TypeError, AttributeError):
        is_sound = False
    if not is_sound:
        advice = "restore it, or choose another -o"
        raise InputError(path, "is not a record of splits that this seld can read", advice=advice)
    return record["splits"]
