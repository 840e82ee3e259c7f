"""One numbering of the classes for references and predictions."""

import csv
import io
import logging
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from seldcli.classes import DATASETS, dataset_order, order_classes, plain, positions
from seldcli.errors import InputError
from seldcli.io.labels import LabelFile
from seldcli.io.labels.classlist import class_list_files, resolve_classes
from seldcli.metrics.checks import Files
from seldcli.metrics.class_order import Reordering
from seldcli.metrics.sides import IN_MEMORY, lookup_path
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

    def advice(self, system: int, better: Reordering) -> str:
        """The order that fits a system, with the option that brings it about."""
        own_indices = self.taken_for[system]
        if own_indices is None:
            order = self._listed(np.argsort(better.order).tolist())
            return f"give --classes a file that names the references' classes in the order {order}"
        # A class that occurs nowhere has no index to be moved to, and keeps its own.
        indices = [better.order[index] if 0 <= index < self.classes else index for index in own_indices]
        return f"give --pred-classes {shlex.quote(self._listed(indices))}"

    def _listed(self, indices: Sequence[int]) -> str:
        """As `--pred-classes` reads them: one row of CSV."""
        names = None if self.only_usual else self.names
        text = io.StringIO()
        row = [names[index] if names and 0 <= index < len(names) else index for index in indices]
        csv.writer(text, lineterminator="").writerow(row)
        return text.getvalue()


def number_classes(
    references: Files, systems: Sequence[Files], options: ScoreOptions, year: int | None
) -> Numbering:
    """`year` is the edition asked for, or the one whose layout the references have."""
    listed = options.classes
    if not listed and class_list_files(map(lookup_path, references)):
        listed = _resolve(references)
    usual = DATASETS.get(str(year))
    references_named = any(file.names for file in references)
    if not references_named and not listed and (own := _model_names(systems)):
        usual = own  # a model is trained on the indices of the labels, and only names them
    indexed = [any(len(file) and not file.names for file in system) for system in systems]

    order = options.pred_classes
    if order:
        systems = [[_in_order(file, order) for file in system] for system in systems]
    for system in systems:
        _check_shared_names(references, system, listed or usual)
    predictions = [file for system in systems for file in system if len(file) or file.names]
    names = _class_names(references, predictions, listed, usual, options)

    renumbered = [[_renumbered(file, names) for file in side] for side in (references, *systems)]
    classes = len(names) if names else 1 + max(map(_highest, renumbered))
    own_indices = list(range(classes))
    if order:
        own_indices = list(map(int, order)) if _are_indices(order) else positions(order, names or ())
    taken_for = [own_indices if has_indices else None for has_indices in indexed]
    only_usual = not (listed or any(file.names for file in (*references, *predictions)))
    return Numbering(classes, names, renumbered[0], renumbered[1:], taken_for, references_named, only_usual)


def _class_names(
    references: Files, predictions: Files, listed: Names | None, usual: Names | None, options: ScoreOptions
) -> Names | None:
    """`listed` is from --classes or the references' classes.txt, and `usual` from the year."""
    if options.classes:
        _warn_of_unusual_order([*references, *predictions], options.classes)
        return options.classes
    if listed:  # a system may know more classes than the references' list
        used = order_classes(name for file in predictions for name in file.names_in_use)
        return (*listed, *(name for name, at in zip(used, positions(used, listed), strict=True) if at < 0))
    names = _resolve([*references, *predictions], usual)
    if names is None and usual and (options.edition or _highest(references) < len(usual)):
        return usual  # so that a predicted class outside it is found out
    return names


def _resolve(files: Files, usual: Names | None = None) -> Names | None:
    return resolve_classes(((lookup_path(file), file) for file in files), usual=usual)


def _highest(files: Files) -> int:
    return int(max((file.label.max(initial=0) for file in files), default=0))


def _model_names(systems: Sequence[Files]) -> Names | None:
    """The whole class list that events in memory bring along. A list of events knows only its own names."""
    files = (file for system in systems for file in system if file.path == IN_MEMORY)
    return next((file.names for file in files if file.names and not file.dialect.timed), None)


def _are_indices(order: Names) -> bool:
    return all(name.isdecimal() for name in order)


def _in_order(file: LabelFile, order: Names) -> LabelFile:
    """A file whose indices follow `order`, with its names, or with the indices that it lists."""
    if file.names:
        return file
    outside = (file.label < 0) | (file.label >= len(order))
    if outside.any():
        problem = f"the class is outside 0 to {len(order) - 1}"
        raise InputError(
            file.path, problem, int(file.columns["line"][outside.argmax()]), "see --pred-classes"
        )
    if _are_indices(order):
        return replace(file, columns={**file.columns, "label": np.array(order, int)[file.label]})
    return replace(file, names=order)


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
        raise InputError(
            guessed.path, f"shares no class name with the references ({examples})", advice=advice
        )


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
