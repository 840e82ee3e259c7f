"""What the diagnoses of single recordings show together: a dataset's size, balance and shared faults."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from seldcli.check.alignment import misalignment
from seldcli.check.diagnosis import Diagnosis
from seldcli.classes import plain
from seldcli.io.corpus import Companions

_RARE = 20  # times less than the commonest class
_MOST_LISTED = 10  # classes in one finding


def labels_without_audio(labels: Companions, used: set[Path]) -> list[Path]:
    """Unused label files beside used ones. Those in other folders belong to other splits."""
    folders = {(path.parent, path.suffix) for path in used}
    files = {each.path for each in labels.files}
    return sorted(path for path in files - used if (path.parent, path.suffix) in folders)


class Survey:
    """Gathers diagnoses. `expected` are the classes that should have labels, if they are known."""

    def __init__(self, expected: Sequence[str] | None) -> None:
        self.expected = expected
        self.diagnoses: list[Diagnosis] = []
        self.seconds: Counter[int | str] = Counter()
        self.files: Counter[int | str] = Counter()
        self._spellings: dict[str, str] = {}

    def add(self, diagnosis: Diagnosis) -> None:
        self.diagnoses.append(diagnosis)
        names = [self._spelt(name) for name in diagnosis.class_seconds]
        for name, seconds in zip(names, diagnosis.class_seconds.values(), strict=True):
            self.seconds.update({name: seconds})
        self.files.update(set(names))

    def _spelt(self, name: int | str) -> int | str:
        """As it first was, unless the expected classes tell such spellings apart."""
        if isinstance(name, int) or name in (self.expected or ()):
            return name
        return self._spellings.setdefault(plain(name), name)

    @cached_property
    def classes(self) -> list[int | str]:
        """Those that are expected or labelled."""
        indices = [name for name in self.seconds if isinstance(name, int)]
        expected: Sequence[int | str] = self.expected or range(max(indices, default=-1) + 1)
        labelled = sorted(self.seconds, key=str)
        return list(dict.fromkeys([*expected, *labelled])) if labelled else []

    @cached_property
    def together(self) -> Diagnosis:
        """What no single recording shows."""
        diagnosis, place = Diagnosis(), "all recordings"
        # One short clip proves little, but many that lean the same way do.
        for fold in dict.fromkeys(each.fold for each in self.diagnoses):
            pairs = [each.pairs for each in self.diagnoses if each.fold == fold and len(each.pairs)]
            if len(pairs) > 1 and (problem := misalignment(np.concatenate(pairs), fold)):
                diagnosis.add(place, problem)
        if sum(bool(each.class_seconds) for each in self.diagnoses) > 1:
            least = max(self.seconds.values()) / _RARE
            if absent := [name for name in self.classes if name not in self.seconds]:
                diagnosis.add(place, f"classes without labels: {_listed(absent)}", serious=False)
            if rare := [name for name in self.classes if 0 < self.seconds[name] < least]:
                diagnosis.add(
                    place, f"classes under 1/{_RARE} of the commonest: {_listed(rare)}", serious=False
                )
        return diagnosis

    def problems(self, serious: bool = True) -> int:
        """How many there are; or how many warnings."""
        diagnoses = (*self.diagnoses, self.together)
        return sum(finding.serious == serious for diagnosis in diagnoses for finding in diagnosis.findings)

    def text(self) -> str:
        verdict = f"{_count(self.problems(), 'problem')}, {_count(self.problems(serious=False), 'warning')}"
        return "\n".join([*self.together.lines(), *self._sizes(), *self._balance(), verdict])

    def _sizes(self) -> Iterator[str]:
        for kind, number in Counter(
            diagnosis.kind for diagnosis in self.diagnoses if diagnosis.kind
        ).most_common():
            seconds = sum(diagnosis.seconds for diagnosis in self.diagnoses if diagnosis.kind == kind)
            length = f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.1f} min"
            yield f"{_count(number, 'recording')}, {length}, read as {kind}"

    def _balance(self) -> Iterator[str]:
        if not self.classes:
            return
        most = max(diagnosis.most_sources for diagnosis in self.diagnoses)
        yield f"labels with at most {_count(most, 'source')} at once:"
        width = max(len(str(name)) for name in ("class", *self.classes))
        yield f"  {'class':<{width}}  recordings    seconds   share"
        for name in self.classes:
            share = self.seconds[name] / self.seconds.total()
            yield f"  {name:<{width}}  {self.files[name]:>10}  {self.seconds[name]:>9.1f}  {share:>6.1%}"


def _count(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"


def _listed(names: Sequence[int | str]) -> str:
    listed = ", ".join(map(str, names[:_MOST_LISTED]))
    return f"{listed}, ..." if len(names) > _MOST_LISTED else listed
