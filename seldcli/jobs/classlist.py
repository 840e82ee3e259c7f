"""The `classes.txt` that goes with copies of labels."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from seldcli.io.labels.classlist import load_classes
from seldcli.jobs import ownership
from seldcli.jobs.job import write_owned
from seldcli.spec.labels import CLASS_LIST


def class_list_writer(folder: Path, names: Sequence[str] | None, force: bool) -> Callable[[], None] | None:
    """A function that writes the names into `folder`, or None if there is no need.

    A list that is there may only grow, since the folder's earlier labels refer to it.
    """
    if not names:
        return None
    path, names = folder / CLASS_LIST, tuple(names)
    write = partial(write_owned, path, "".join(f"{name}\n" for name in names), force=True)
    if not path.exists():
        return write
    earlier = load_classes(path)
    if earlier[: len(names)] == names:
        return None
    if not force and names[: len(earlier)] != earlier:
        raise ownership.refusal(path, "numbers this folder's classes differently from these labels")
    if not force and not ownership.records_of(path):
        raise ownership.refusal(path, f"lacks the class {names[len(earlier)]!r}, and is not as seld wrote it")
    return write
