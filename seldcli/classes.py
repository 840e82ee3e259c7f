"""Class lists: the DCASE datasets' and a user's own."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence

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

INDICES_AMONG_NAMES = (
    "has class indices where other files have names; give --classes the model that predicted it, "
    "or the names in that model's order"
)


def dataset_order(names: Iterable[str]) -> tuple[str, ...] | None:
    """The names in the order of the DCASE dataset that has just these classes, if there is one."""
    spelt = {plain(name): name for name in sorted(set(names))}
    for dataset in DATASETS.values():
        if spelt.keys() == set(map(plain, dataset)):
            return tuple(spelt[plain(name)] for name in dataset)
    return None


def order_classes(names: Iterable[str]) -> tuple[str, ...]:
    """The class list for names found in labels: a DCASE dataset's order, else sorted.

    Names that differ only as `plain` ignores are one class, in its commonest spelling.
    """
    counts = Counter(names)

    def preference(name: str) -> tuple[int, int, str]:
        return -counts[name], len(name), name.swapcase()  # the commonest, the shortest, then lower case

    spellings: dict[str, str] = {}
    for name in sorted(counts, key=preference):
        spellings.setdefault(plain(name), name)
    return dataset_order(spellings.values()) or tuple(sorted(spellings.values()))


def order_exactly(names: Sequence[str]) -> tuple[str, ...]:
    """A DCASE dataset's order, else the one given. Every spelling stays a class of its own."""
    known = dataset_order(names)
    return known if known and len(known) == len(names) else tuple(names)


def year_order(names: Sequence[str], year: str) -> tuple[str, ...]:
    """The names in a year's order if they are just that year's classes, else as given."""
    dataset = DATASETS.get(year)
    if dataset and len(names) == len(dataset) and covers(names, dataset):
        return tuple(names[place] for place in positions(dataset, names))
    return tuple(names)


def positions(names: Iterable[str], classes: Sequence[str]) -> list[int]:
    """Each name's index among `classes`, or -1. What `plain` ignores only breaks a tie."""
    exact = {name: index for index, name in enumerate(classes)}
    loose = {plain(name): index for name, index in exact.items()}
    return [exact[name] if name in exact else loose.get(plain(name), -1) for name in names]


def covers(classes: Sequence[str], names: Iterable[str]) -> bool:
    """Whether each of the names is among the classes."""
    return -1 not in positions(names, classes)


def plain(name: str) -> str:
    """Without what people type differently: case, spacing, `_`, a last full stop, and Unicode's variants."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return " ".join(folded.replace("_", " ").rstrip(".").split())
