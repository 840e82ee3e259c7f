"""A corpus's `classes.txt`, which only ever grows, so that the indices of earlier labels hold."""

import logging
from collections.abc import Sequence
from pathlib import Path

from seldcli.classes import order_exactly, positions
from seldcli.errors import InputError
from seldcli.io.atomic import write_text
from seldcli.io.labels.classlist import load_classes
from seldcli.jobs.job import write_owned
from seldcli.jobs.ownership import records_of
from seldcli.spec.common import MAX_CLASSES

log = logging.getLogger(__name__)


class GrowingClassList:
    """The list at `path`, if there is one, with those of `names` that it lacks at its end."""

    def __init__(self, path: Path, names: Sequence[str]) -> None:
        self.path = path
        fresh = order_exactly(sorted(names))
        self._text = path.read_bytes() if path.exists() else b""
        self._listed: Sequence[str] = ()
        if self._text == _lines(fresh):  # a folder's name may be one that the reader would take for a title
            self._listed = fresh
        elif self._text.strip():
            self._listed = load_classes(path.absolute())

        self.indices = {name: self._listed.index(name) for name in fresh if name in self._listed}
        self._added: list[str] = []
        for name, index in zip(fresh, positions(fresh, self._listed), strict=True):
            if name in self.indices:
                continue
            if index < 0 or index in self.indices.values():  # every folder is a class of its own
                index = len(self._listed) + len(self._added)
                self._added.append(name)
            self.indices[name] = index
        if len(self._listed) + len(self._added) > MAX_CLASSES:
            raise InputError(path, f"would name over {MAX_CLASSES} classes", advice="choose another -o")

    def save(self, force: bool = False) -> None:
        if not self._added:
            return
        is_ours = not self._text or bool(records_of(self.path))
        unused = [name for index, name in enumerate(self._listed) if index not in self.indices.values()]
        if unused and not (is_ours or force):  # if it is a renamed class, a second index would split it
            problem = f"names {unused[0]!r}, which has no sounds, but not {self._added[0]!r}"
            raise InputError(self.path, problem, advice="make the names agree, or give --force to add it")
        if unused:
            log.warning(
                f"{self.path}: keeps {', '.join(unused)} for earlier labels, though they have no sounds"
            )
        earlier = self._text.rstrip(b"\r\n") + b"\n" if self._listed else b""
        text = (earlier + _lines(self._added)).decode()
        if is_ours:
            write_owned(self.path, text, force=True)
        else:
            write_text(self.path, text)


def _lines(names: Sequence[str]) -> bytes:
    return "".join(f"{name}\n" for name in names).encode(errors="replace")
