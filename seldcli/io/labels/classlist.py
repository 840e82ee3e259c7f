"""The one class list for label files that are used together."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from seldcli.classes import INDICES_AMONG_NAMES, covers, dataset_order, order_classes, positions
from seldcli.errors import InputError, SeldError
from seldcli.io.labels.classfile import load_classes
from seldcli.spec.common import MAX_CLASSES, STREAM
from seldcli.spec.labels import CLASS_LIST

__all__ = ["class_list_files", "classes_beside", "load_classes", "resolve_classes"]

_LABEL_FOLDERS = ("metadata", "labels")  # how the name of a dataset's folder of labels begins
_SPLIT_DEPTH = 2  # folders between that one and a file, as in metadata/test/room1/x.csv


class Labels(Protocol):
    """What `Events` and `LabelFile` both tell of their classes."""

    @property
    def names(self) -> tuple[str, ...] | None: ...

    @property
    def label(self) -> np.ndarray: ...


@dataclass(frozen=True)
class _Use:
    """The classes that one file needs."""

    path: Path
    listed: tuple[str, ...]  # all the names that it knows
    names: list[str]  # those that its rows have
    indices: int  # one more than its highest index, if it has no names

    @classmethod
    def of(cls, path: Path, labels: Labels) -> "_Use":
        if not labels.names:
            return cls(path, (), [], int(labels.label.max(initial=-1)) + 1)
        used = np.flatnonzero(np.bincount(labels.label))
        return cls(path, labels.names, [labels.names[label] for label in used], 0)

    def missing_from(self, classes: Sequence[str]) -> str | None:
        """A class of the file that the list lacks."""
        if self.indices > len(classes):
            return str(self.indices - 1)
        if self.names and not covers(classes, self.names):
            return repr(self.names[positions(self.names, classes).index(-1)])
        return None


def resolve_classes(
    files: Iterable[tuple[Path, Labels]],
    given: Sequence[str] | None = None,
    *,
    usual: Sequence[str] | None = None,
    roots: Sequence[Path] = (),
    optional: bool = False,
) -> tuple[str, ...] | None:
    """The names that the files' indices refer to, or None if they have bare indices and nothing names them.

    That is the first of these:
    1. the list `given` with --classes;
    2. a `classes.txt` in or beside the files' folders, or the `roots` that the user named;
    3. the `usual` list, such as a year's or an earlier model's, if it has all the files' classes;
    4. the files' own names, in a DCASE dataset's order or else sorted.

    A `classes.txt` that lacks one of the files' classes is an error, or with `optional` is passed over.
    """
    if given:
        return tuple(given)
    uses = [_Use.of(path, labels) for path, labels in files]
    numbered = [use for use in uses if use.indices]
    lists = _lists_beside([*roots, *(use.path for use in uses)])
    # Files that name their classes mean the same under any order, so their lists need not agree.
    if lists and (numbered or not _disagreeing(lists)):
        place, classes = _fullest(lists)
        misfit = next((use for use in uses if use.missing_from(classes)), None)
        if misfit is None:
            return classes
        if not optional:
            problem = f"class {misfit.missing_from(classes)} is not among the {len(classes)} of {place}"
            raise InputError(misfit.path, f"{problem}; add it there, or give --classes")
    if usual and not any(use.missing_from(usual) for use in uses):
        return tuple(usual)
    if known := dataset_order(name for use in uses for name in use.listed):
        return known
    names = order_classes(name for use in uses for name in use.names)
    if names and numbered:
        raise InputError(numbered[0].path, INDICES_AMONG_NAMES)
    if len(names) > MAX_CLASSES:
        raise SeldError(f"the labels have more classes than the limit of {MAX_CLASSES}")
    return names or None


def classes_beside(paths: Iterable[Path]) -> tuple[str, ...] | None:
    """The names in the `classes.txt` that belongs to these label files or folders, if there is one."""
    lists = _lists_beside(paths)
    return _fullest(lists)[1] if lists else None


def class_list_files(paths: Iterable[Path]) -> list[Path]:
    """The nearest `classes.txt` in or beside each folder of labels, or each label file's folder."""
    folders = dict.fromkeys(path if path.is_dir() else path.parent for path in paths if path != STREAM)
    found: dict[Path, Path] = {}
    for folder in folders:
        candidates = (place / CLASS_LIST for place in _places(folder))
        if nearest := next(filter(os.path.isfile, candidates), None):
            found.setdefault(nearest.resolve(), nearest)
    return list(found.values())


def _places(folder: Path) -> Iterator[Path]:
    """A folder and its parent; and if it is a split of a dataset's labels, the folders up to the dataset."""
    full = Path(os.path.normpath(folder.absolute()))
    within = [full, *full.parents][: _SPLIT_DEPTH + 1]
    depths = (depth for depth, each in enumerate(within) if each.name.lower().startswith(_LABEL_FOLDERS))
    for steps in range(next(depths, 0) + 2):
        yield Path(os.path.normpath(folder.joinpath(*[".."] * steps)))


def _lists_beside(paths: Iterable[Path]) -> dict[Path, tuple[str, ...]]:
    return {path: load_classes(path) for path in class_list_files(paths)}


def _disagreeing(lists: dict[Path, tuple[str, ...]]) -> tuple[Path, Path] | None:
    """Two lists that give one index different names. One that only goes on longer agrees."""
    longest = max(lists, key=lambda path: len(lists[path]))
    for path, names in lists.items():
        if positions(names, lists[longest]) != list(range(len(names))):
            return path, longest
    return None


def _fullest(lists: dict[Path, tuple[str, ...]]) -> tuple[Path, tuple[str, ...]]:
    if pair := _disagreeing(lists):
        advice = "convert each set of labels to names with `seld convert --to events`, or give --classes"
        raise InputError(pair[0], f"numbers its classes differently from {pair[1]}; {advice}")
    return max(lists.items(), key=lambda item: len(item[1]))
