"""The classes that a user asks for, as tags typed with --only or listed with --tags."""

import difflib
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from seldcli.classes import plain
from seldcli.errors import InputError, SeldError
from seldcli.io.labels.cells import unprotect
from seldcli.io.labels.table import read_rows
from seldcli.spec.common import MAX_CLASSES

_HEADINGS = {"class": ("class", "classes", "class name"), "tag": ("tag", "tags", "tag name")}


class TagIndex:
    """Finds a tag by its name in any case, or by one of its synonyms: `Baby cry, infant cry` has two."""

    def __init__(self, tags: Sequence[str]) -> None:
        self.tags = tags
        self._whole = {_spelling(tag): index for index, tag in enumerate(tags)}
        self._by_synonym: dict[str, list[int]] = defaultdict(list)
        for index, tag in enumerate(tags):
            for synonym in tag.split(","):
                self._by_synonym[plain(synonym)].append(index)

    def find(self, text: str) -> int | None:
        if text in self.tags:
            return self.tags.index(text)
        if (spelling := _spelling(text)) in self._whole:
            return self._whole[spelling]
        meant = self._by_synonym.get(spelling, [])
        return meant[0] if len(meant) == 1 else None

    def advice(self, text: str) -> str:
        """The nearest names."""
        spelling = _spelling(text)
        known = {**self._by_synonym, **{name: [index] for name, index in self._whole.items()}}
        containing = [name for name in known if spelling in name.split()]
        close = difflib.get_close_matches(spelling, known, n=5, cutoff=0.5)
        nearest = list(dict.fromkeys(index for name in containing + close for index in known[name]))[:4]
        listed = ", ".join(repr(self.tags[index]) for index in nearest)
        return f"the nearest are {listed}" if nearest else "`seld detect --list-tags` shows them all"


def typed_tags(texts: Sequence[str], tags: Sequence[str]) -> dict[str, list[int]]:
    """Each tag as a class of its own. A text that is no tag may be several, between commas."""
    index, classes = TagIndex(tags), {}
    for text in texts:
        for part in [text] if index.find(text) is not None else text.split(","):
            tag = index.find(part)
            if tag is None:
                raise SeldError(f"the tagger has no tag {part.strip()!r}", index.advice(part))
            classes[tags[tag]] = [tag]
    return classes


def read_tag_list(path: Path, tags: Sequence[str]) -> dict[str, list[int]]:
    """The classes of a CSV with the header `class,tag`, in its order, with the indices of their tags."""
    rows = iter(read_rows(path))
    header = next((row for row in rows if _columns(row.cells)), None)  # a title may stand above it
    if header is None or not (columns := _columns(header.cells)):
        raise InputError(path, "needs the header class,tag", advice="below it, a row for each tag of a class")
    index, width = TagIndex(tags), len(header.cells)
    classes: dict[str, list[int]] = {}
    spellings: dict[str, str] = {}  # a class keeps its first
    owners: dict[int, str] = {}
    for row in rows:
        line, cells = row.line, row.cells
        if len(cells) > width and columns[1] == width - 1:  # a tag's own commas, typed without quotes
            cells = [*cells[: width - 1], ", ".join(cells[width - 1 :])]
        if len(cells) > width or max(columns) >= len(cells) or not all(cells[each] for each in columns):
            raise InputError(path, "needs one class and one tag in each row", line)
        name, text = (unprotect(cells[column]) for column in columns)
        tag = index.find(text)
        if tag is None:
            raise InputError(path, f"the tagger has no tag {text!r}", line, index.advice(text))
        name = spellings.setdefault(plain(name), name)
        if owners.setdefault(tag, name) != name:
            raise InputError(path, f"the tag {tags[tag]!r} already stands for {owners[tag]!r}", line)
        classes.setdefault(name, []).append(tag)
    if not 0 < len(classes) <= MAX_CLASSES:
        raise InputError(path, f"must list from 1 to {MAX_CLASSES} classes, not {len(classes)}")
    return classes


def _columns(cells: Sequence[str]) -> tuple[int, int] | None:
    """Where the class and the tag stand, if this row is the header."""
    found = [[n for n, cell in enumerate(cells) if plain(cell) in names] for names in _HEADINGS.values()]
    return (found[0][0], found[1][0]) if all(len(places) == 1 for places in found) else None


def _spelling(text: str) -> str:
    return ", ".join(map(plain, text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split(",")))
