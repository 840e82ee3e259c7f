"""Finding input files, and the labels or twin recording that belong to each."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from unicodedata import normalize

from seldcli.errors import InputError, SeldError
from seldcli.spec.audio import FOREIGN_SUFFIXES
from seldcli.spec.common import STREAM
from seldcli.spec.labels import CLASS_LIST


@dataclass(frozen=True)
class Input:
    """A file that a command was given, or found in a folder that it was given."""

    path: Path
    relative: Path  # what outputs mirror


def walk(folder: Path, suffixes: Sequence[str], skip: Path | None = None) -> Iterator[Path]:
    """The files below a folder that have one of the suffixes, sorted, without hidden files or `skip`."""
    seen = {folder.resolve(), skip.resolve()} if skip else {folder.resolve()}

    def fail(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        here = Path(parent)
        visible = sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
        real = {(here / name).resolve(): name for name in visible}
        folders[:] = [name for path, name in real.items() if path not in seen]  # links may form a loop
        seen.update(real)
        for name in sorted(names):
            # A class list may lie among Audacity's labels, which have the same suffix.
            if name.lower().endswith(tuple(suffixes)) and not name.startswith(".") and name != CLASS_LIST:
                yield here / name


def find_inputs(paths: Iterable[Path], suffixes: Sequence[str], skip: Path | None = None) -> list[Input]:
    """Folders' files relative to their folder, and single files relative to their common folder."""
    paths = list(dict.fromkeys(map(Path, paths)))
    # Each file that is named directly, with its absolute path.
    single = {path: Path(os.path.normpath(path.absolute())) for path in paths if not path.is_dir()}
    parents = [full.parent for path, full in single.items() if path != STREAM]
    common = os.path.commonpath(parents) if parents else ""
    found = []
    for path in paths:
        if path == STREAM:
            found.append(Input(path, Path("stdin")))
        elif path in single:
            found.append(Input(path, single[path].relative_to(common)))
        elif files := _without_foreign_twins(list(walk(path, suffixes, skip))):
            found += [Input(file, file.relative_to(path)) for file in files]
        else:
            kinds = "audio" if ".wav" in suffixes else ", ".join(suffixes)
            raise InputError(path, f"holds no {kinds} files")
    if not found:
        raise SeldError("no inputs")
    return found


def _without_foreign_twins(files: list[Path]) -> list[Path]:
    """A video, or a file in a codec that seld cannot read, is passed over if its audio is there too."""
    readable = {file.stem for file in files if file.suffix.lower() not in FOREIGN_SUFFIXES}
    return [
        file for file in files if file.suffix.lower() not in FOREIGN_SUFFIXES or file.stem not in readable
    ]


def _in_common(first: Sequence[str], second: Sequence[str]) -> int:
    """How many leading parts two paths share."""
    for count, (ours, theirs) in enumerate(zip_longest(first, second)):
        if ours != theirs:
            return count
    return len(first)


def _plain_stem(file: Input) -> str:
    return normalize("NFC", file.relative.stem).casefold()  # macOS decomposes accents


def _by_stem(files: Iterable[Input]) -> dict[str, list[Input]]:
    found = defaultdict(list)
    for each in files:
        found[_plain_stem(each)].append(each)
    return found


class Companions:
    """The files, such as labels, among which each recording has one of its own.

    Given a run's `recordings`, two of them cannot share a file by their stem alone; and if there is just
    one, a file that is named directly serves it whatever its name.
    """

    def __init__(
        self, roots: Sequence[Path], suffixes: Sequence[str], kind: str, recordings: Sequence[Input] = ()
    ) -> None:
        self.roots, self.kind = roots, kind
        for root in roots:
            root.stat()  # raises if it is missing
        self.files = [each for root in roots for each in find_inputs([root], suffixes)]
        self._by_stem, self._recordings = _by_stem(self.files), _by_stem(recordings)
        is_one_pair = len(recordings) == len(roots) == 1 and roots[0].is_file()
        self._only = roots[0] if is_one_pair else None
        self._by_place = defaultdict(list)
        for each in self.files:
            self._by_place[each.relative.parent, each.relative.stem].append(each)

    def match(self, recording: Input) -> Path:
        """The file with the recording's relative path, else its stem."""
        if self._only:
            return self._only
        first, *others = self._closest(recording)
        for other in others:
            if not first.path.samefile(other.path):
                raise InputError(recording.path, f"its {self.kind} could be {first.path} or {other.path}")
        if first.relative.parent != recording.relative.parent and (rival := self._rival(recording, first)):
            raise InputError(recording.path, f"{first.path} could be its {self.kind} or {rival}'s")
        return first.path

    def _rival(self, recording: Input, file: Input) -> Path | None:
        """Another recording with a claim on a file that matches by its stem alone."""
        for rival in self._recordings.get(_plain_stem(recording), ()):
            elsewhere = rival.relative.parent != recording.relative.parent
            if elsewhere and file in self._closest(rival) and not rival.path.samefile(recording.path):
                return rival.path
        # Two trees with the same folders: day2/take.wav must not get the labels of day1/take.wav.
        ours, theirs = recording.path.absolute().parent, file.path.absolute().parent
        if ours.name != theirs.name and ours.parent != theirs.parent:
            namesake = ours.parent / theirs.name / recording.path.name
            if namesake.exists() and (theirs.parent / ours.name).is_dir():
                return namesake
        return None

    def _closest(self, recording: Input) -> list[Input]:
        """The namesakes whose place is most like the recording's; several only if they tie."""
        folder, stem = recording.relative.parent, recording.relative.stem
        namesakes = self._by_place.get((folder, stem)) or self._by_stem.get(_plain_stem(recording))
        if not namesakes:
            raise InputError(recording.path, f"no {self.kind} in {', '.join(map(str, self.roots))}")
        if len(namesakes) == 1:
            return namesakes

        def closeness(other: Input) -> tuple[bool, bool, int, int]:
            ours, theirs = (each.path.absolute().parent.parts for each in (recording, other))
            return (
                other.relative.stem == stem,
                other.relative.parent == folder,
                _in_common(ours[::-1], theirs[::-1]),  # foa/val and metadata/val
                _in_common(ours, theirs),  # real/foa and real/metadata
            )

        best = max(map(closeness, namesakes))
        return [each for each in namesakes if closeness(each) == best]
