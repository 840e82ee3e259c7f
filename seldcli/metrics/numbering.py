"""One numbering of the classes for references and predictions."""

import csv
import io
import logging
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from seldcli.classes import DATASETS, dataset_order, order_classes, plain, positions
from seldcli.errors import InputError
from seldcli.io import sidecar
from seldcli.io.labels import LabelFile
from seldcli.io.labels.classlist import class_list_files, resolve_classes
from seldcli.metrics.checks import Files
from seldcli.metrics.class_order import Reordering
from seldcli.metrics.sides import IN_MEMORY, lookup_path
from seldcli.spec.common import STREAM
from seldcli.spec.scoring import ScoreOptions

log = logging.getLogger(__name__)

Names = tuple[str, ...]


@dataclass(frozen=True)
class Numbering:
    """The classes of one scoring, and the files with their indices among them."""

    classes: int
    names: Names | None
    references: list[LabelFile]
    systems: list[list[LabelFile]]
    # For each system, the class that each of its own indices was taken for; None if it gives names.
    taken_for: list[list[int] | None]
    references_named: bool
    only_usual: bool  # nothing but the year says that the classes have these names

    def describe(self, system: int, better: Reordering) -> str:
        """The order that fits a system, as the option that brings it about."""
        own_indices = self.taken_for[system]
        if own_indices is None:
            order = self._listed(np.argsort(better.order).tolist())
            return f"give --classes a file that names the references' classes in the order {order}"
        return f"give --pred-classes {shlex.quote(self._listed(better.order[own_indices].tolist()))}"

    def _listed(self, indices: Sequence[int]) -> str:
        names = None if self.only_usual else self.names
        return _joined(names[index] if names else str(index) for index in indices)


def _joined(names: Iterable[str]) -> str:
    """As `--pred-classes` reads them: one row of CSV."""
    text = io.StringIO()
    csv.writer(text, lineterminator="").writerow(names)
    return text.getvalue()


def number_classes(
    references: Files, systems: Sequence[Files], options: ScoreOptions, year: int | None
) -> Numbering:
    """`year` is the edition asked for, or the one whose layout the references have."""
    references_named = any(file.names for file in references)
    beside = not options.classes and bool(class_list_files(map(lookup_path, references)))
    listed = _resolve(references, options.classes) if options.classes or beside else None
    usual = DATASETS.get(str(year))

    # A model's names say what its indices mean only if the references have names to compare them with.
    indexed = [any(len(file) and not file.names for file in system) for system in systems]
    if references_named or listed:
        orders = [_own_order(system, listed, options) for system in systems]
    else:
        orders = [options.pred_classes] * len(systems)
        usual = usual or next((names for system in systems if (names := _model_names(system))), None)
    systems = [_named(system, order) for system, order in zip(systems, orders, strict=True)]
    predictions = [file for system in systems for file in system if len(file) or file.names]

    for system in systems:
        _check_shared_names(references, system, listed or usual)
    if options.classes:
        _warn_of_unusual_order([*references, *predictions], options.classes)
        names = listed
    elif listed:  # a system may know more classes than the references' list
        used = order_classes(name for file in predictions for name in file.names_in_use)
        names = (*listed, *(name for name, at in zip(used, positions(used, listed), strict=True) if at < 0))
    else:
        names = _resolve([*references, *predictions], usual=usual)
        if names is None and usual and (options.edition or _highest(references) < len(usual)):
            names = usual  # so that a predicted class outside it is found out

    renumbered = [[_renumbered(file, names) for file in side] for side in (references, *systems)]
    classes = len(names) if names else 1 + max(*map(_highest, renumbered), *map(_highest_of, orders))
    taken_for = [
        _indices_of(order, names) if order else list(range(classes)) if has_indices else None
        for order, has_indices in zip(orders, indexed, strict=True)
    ]
    only_usual = not (listed or references_named or any(file.names for file in predictions))
    return Numbering(classes, names, renumbered[0], renumbered[1:], taken_for, references_named, only_usual)


def _resolve(files: Files, given: Names | None = None, usual: Names | None = None) -> Names | None:
    return resolve_classes(((lookup_path(file), file) for file in files), given, usual=usual)


def _highest(files: Files) -> int:
    return int(max((file.label.max(initial=0) for file in files), default=0))


def _are_indices(order: Names) -> bool:
    return all(name.isdecimal() for name in order)


def _highest_of(order: Names | None) -> int:
    return max(map(int, order)) if order and _are_indices(order) else 0


def _indices_of(order: Names, names: Names | None) -> list[int]:
    return list(map(int, order)) if _are_indices(order) else positions(order, names or ())


def _own_order(system: Files, listed: Names | None, options: ScoreOptions) -> Names | None:
    """What a system's indices stand for, if that is known apart from the references' list."""
    if options.pred_classes:
        return options.pred_classes
    own = None if any(file.names for file in system) else _model_names(system)
    if not own or _are_indices(own):
        return None
    if not listed:
        return own
    places = positions(own, listed)
    if max(places) < 0:  # other words for the classes, so only the indices can pair them
        return None
    if not options.classes:
        return own
    if not options.trust_classes and any(place not in (-1, index) for index, place in enumerate(places)):
        order = shlex.quote(_joined(own))
        problem = "was predicted with its classes in another order than that of --classes"
        raise InputError(system[0].path, f"{problem}; give --pred-classes {order}")
    return None


def _model_names(system: Files) -> Names | None:
    """The classes of the model that made the predictions, if `seld predict` left word of them."""
    filled = [file for file in system if len(file)] or system
    first = filled[0]
    if first.path == IN_MEMORY:
        return None if first.dialect.timed else first.names  # a list of events knows only its own names
    if first.path == STREAM or first.names:
        return None
    names = _recorded_names(first)
    if names and dataset_order(names) and first.dialect.name not in ("seld", "polar", "polar-m", "polar-cm"):
        return None  # a year's layout is written in that year's order
    return names if names and all(_recorded_names(file) == names for file in filled[1:]) else None


def _recorded_names(file: LabelFile) -> Names | None:
    names = sidecar.read(file.path).get("classes")
    return tuple(names) if names and sidecar.is_as_written(file.path) else None


def _named(system: Files, order: Names | None) -> list[LabelFile]:
    """The files whose indices follow `order`, with its names, or with the indices that it lists."""
    if not order:
        return list(system)
    files = []
    for file in system:
        if not file.names:
            outside = (file.label < 0) | (file.label >= len(order))
            if outside.any():
                problem = f"the class is outside 0 to {len(order) - 1}; see --pred-classes"
                raise InputError(file.path, problem, int(file.columns["line"][outside.argmax()]))
            if _are_indices(order):
                file = replace(file, columns={**file.columns, "label": np.array(order, int)[file.label]})
            else:
                file = replace(file, names=order)
        files.append(file)
    return files


def _check_shared_names(references: Files, system: Files, listed: Names | None) -> None:
    """Two sides without a name in common spell their classes differently, unless one list has them all."""
    ours = [name for file in references for name in file.names or ()] + list(listed or ())
    theirs = [name for file in system for name in file.names or ()]
    if not ours or not theirs or not set(map(plain, set(ours))).isdisjoint(map(plain, set(theirs))):
        return
    used = [name for file in references for name in file.names_in_use]
    guessed = next((file for file in system if file.names_in_use), None)
    if guessed is not None and any(map(len, references)):
        examples = f"{guessed.names_in_use[0]!r} here, {(used or ours)[0]!r} there"
        advice = "rename one side's, or if they truly differ, list them all for --classes"
        raise InputError(guessed.path, f"shares no class name with the references ({examples}); {advice}")


def _warn_of_unusual_order(files: Files, given: Names) -> None:
    known = dataset_order({name for file in files for name in file.names or ()})
    has_indices = any(len(file) and not file.names for file in files)
    if has_indices and known and known != given and set(known) == set(given):
        log.warning("indices follow --classes, which is not the order of the dataset with these names")


def _renumbered(file: LabelFile, names: Names | None) -> LabelFile:
    if not file.names or not names or file.names == names:
        return file
    label = np.array(positions(file.names, names), np.int32)[file.label]
    if (label < 0).any():
        stranger = file.names[file.label[label.argmin()]]
        line = int(file.columns["line"][label.argmin()])
        raise InputError(file.path, f"class {stranger!r} is not among those of --classes", line)
    return replace(file, columns={**file.columns, "label": label}, names=names)
