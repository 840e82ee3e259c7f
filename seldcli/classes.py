"""Class lists: the DCASE datasets' and a user's own."""

import logging
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from seldcli.errors import InputError
from seldcli.spec import MAX_CLASSES

log = logging.getLogger(__name__)

_OFFICE = (
    *("knock", "drawer", "clearthroat", "phone", "keysDrop", "speech"),
    *("keyboard", "pageturn", "cough", "doorslam", "laughter"),
)
_NIGENS = (
    *("alarm", "baby", "crash", "dog", "engine", "female_scream", "female_speech"),
    *("fire", "footsteps", "knock", "male_scream", "male_speech", "phone", "piano"),
)
_STARSS = (
    *("female speech", "male speech", "clapping", "telephone", "laughter", "domestic sounds"),
    *("footsteps", "door", "music", "musical instrument", "water tap", "bell", "knock"),
)
DATASETS: dict[str, tuple[str, ...]] = {
    "2019": _OFFICE,
    "2020": _NIGENS,
    "2021": tuple(name for name in _NIGENS if name not in ("engine", "fire")),
    **dict.fromkeys(("2022", "2023", "2024", "2025", "starss", "starss22", "starss23"), _STARSS),
}


def load_classes(file_or_dataset: str | Path) -> tuple[str, ...]:
    """A dataset's names, or those of a file with one a line. Position is index: nothing is reordered."""
    if dataset := DATASETS.get(str(file_or_dataset).lower().removeprefix("dcase")):
        return dataset
    path = Path(file_or_dataset)
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = file.readlines(1000 * MAX_CLASSES)
    except FileNotFoundError:
        raise InputError(path, f"is neither a file nor a dataset ({', '.join(DATASETS)})") from None
    except UnicodeDecodeError:
        raise InputError(path, "is not UTF-8 text with one class name a line") from None
    names = tuple(filter(None, map(str.strip, lines)))
    if not 0 < len(names) <= MAX_CLASSES:
        raise InputError(path, f"must name 1 to {MAX_CLASSES} classes, one a line")
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(path, f"names the class {name!r} {times} times")
    return names


def dataset_order(names: Iterable[str]) -> tuple[str, ...] | None:
    """The names in the order of the DCASE dataset that has just these classes, if there is one."""
    spelt = {_plain(name): name for name in set(names)}
    for dataset in DATASETS.values():
        if spelt.keys() == set(map(_plain, dataset)):
            return tuple(spelt[_plain(name)] for name in dataset)
    return None


def order_classes(names: Iterable[str], given: Sequence[str] | None = None) -> tuple[str, ...]:
    """The class list for names found in labels: a DCASE dataset's order, else `given`, else sorted."""
    found = sorted(set(names))
    spelt: dict[str, str] = {}
    for name in [] if given else found:
        if (other := spelt.setdefault(_plain(name), name)) != name:
            log.warning("%r and %r are two classes, unless --classes names only one of them", other, name)
    known = dataset_order(found)
    return known if known and len(known) == len(found) else tuple(given or found)


def positions(names: Iterable[str], classes: Sequence[str]) -> list[int]:
    """Each name's index among `classes`, or -1. Case, spacing and `_` matter only to break a tie."""
    exact = {name: index for index, name in enumerate(classes)}
    loose = {_plain(name): index for name, index in exact.items()}
    return [exact[name] if name in exact else loose.get(_plain(name), -1) for name in names]


def _plain(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").rstrip(".").split())
