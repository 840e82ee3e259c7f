"""`--recipe FILE.toml`: changes to a recipe's fields, and weights for folders. It needs no torch."""

import os
import tomllib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple, get_args

from seldcli import plugins
from seldcli.errors import InputError, SeldError, naming
from seldcli.nn.recipe import Optimiser, Recipe, Schedule
from seldcli.recordings.kinds import by_folder
from seldcli.spec.training import AUGMENTATIONS, EDITIONS, RECIPES

NONE = "none"  # which TOML has no value for
_LARGEST = 10**9  # of any number; more is a slip, and could overflow


class Rule(NamedTuple):
    """What a key's value may be."""

    words: str
    allows: Callable[[Any], bool]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= _LARGEST  # which nan is not


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 < value <= _LARGEST


def _is_step_range(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(map(_is_count, value)) and value[0] <= value[1]


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _one_of(names: Sequence[str]) -> Rule:
    return Rule(f"one of {_quoted(names)}", lambda value: value in names)


def _or_none(rule: Rule) -> Rule:
    return Rule(f'{rule.words}, or "{NONE}"', lambda value: value == NONE or rule.allows(value))


_SWITCH = Rule("true or false", lambda value: isinstance(value, bool))
_COUNT = Rule("a whole number above 0", _is_count)
_POSITIVE = Rule("a number above 0", lambda value: _is_number(value) and value > 0)
_WEIGHT = Rule("a number from 0", lambda value: _is_number(value) and value >= 0)
_YEAR = Rule(
    f"a year from {EDITIONS[0]} to {EDITIONS[-1]}", lambda year: _is_count(year) and year in EDITIONS
)

# By the fields of Recipe.
FIELDS = {
    "head": Rule("a head's name", lambda value: isinstance(value, str)),
    "threshold": Rule("a number between 0 and 1", lambda value: _is_number(value) and 0 < value < 1),
    "distance": _SWITCH,
    "edition": _or_none(_YEAR),
    "frames": _COUNT,
    "hop": _or_none(_COUNT),
    "batch": _COUNT,
    "batch_growth": _COUNT,
    "augment": Rule(
        f"a list of any of {_quoted(AUGMENTATIONS)}",
        lambda value: isinstance(value, list) and all(each in AUGMENTATIONS for each in value),
    ),
    "ramp": _SWITCH,
    "pooled_lags": _SWITCH,
    "sed_weight": _WEIGHT,
    "doa_weight": _WEIGHT,
    "height_weight": _WEIGHT,
    "squared_doa": _SWITCH,
    "binary_softmax": _SWITCH,
    "optimiser": _one_of(get_args(Optimiser)),
    "learning_rate": _POSITIVE,
    "weight_decay": _WEIGHT,
    "clip": _or_none(_POSITIVE),
    "schedule": _one_of(get_args(Schedule)),
    "epochs": _COUNT,
    "doa_epochs": _or_none(_COUNT),
    "steps": _or_none(Rule("two whole numbers in rising order, such as [400, 20000]", _is_step_range)),
    "patience": _or_none(_COUNT),
}
RULES = {
    "base": _one_of(RECIPES),
    "weights": Rule("a table of folders", lambda value: isinstance(value, dict)),
    **FIELDS,
}
_OPTIONS = ("model", "width", "preset", "minutes", "mix", "classes", "seed")  # that are no part of a recipe


@dataclass(frozen=True)
class RecipeFile:
    """What --recipe says. A bare name has no path, changes or weights."""

    base: str = "ours"
    changes: dict[str, Any] = field(default_factory=dict)  # checked, and still as the file spells them
    weights: dict[Path, float] = field(default_factory=dict)  # by folder
    path: Path | None = None

    def weights_of(self, recordings: Sequence[Path]) -> list[float]:
        """That of the innermost folder around each recording, or else 1."""
        found = by_folder(recordings, self.weights, f"has a weight in {self.path}")
        return [found.get(path, 1.0) for path in recordings]


def read_recipe(given: str | os.PathLike[str]) -> RecipeFile:
    """A recipe by its name, or from a TOML file."""
    if isinstance(given, str) and given in RECIPES:
        return RecipeFile(given)
    path = Path(given)
    if path.suffix.lower() != ".toml":
        raise SeldError(f"recipe cannot be {str(given)!r}", f"give {' or '.join(RECIPES)}, or a FILE.toml")
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(path, f"is not TOML in UTF-8: {error}") from None
    with naming(path):
        for key, value in values.items():
            _check(key, value)
    base, weights = values.pop("base", "ours"), values.pop("weights", {})
    return RecipeFile(base, values, {Path(folder): float(each) for folder, each in weights.items()}, path)


def _check(key: str, value: Any) -> None:
    if key not in RULES:
        raise SeldError(f"has the unknown key {key!r}", _instead_of(key, value))
    if not RULES[key].allows(value):
        advice = "for a fixed number, give --steps" if key == "steps" else None
        raise SeldError(f"{key} must be {RULES[key].words}, not {value!r}", advice)
    if key == "head":
        plugins.choose(plugins.HEAD, value)
    if key == "weights":
        for folder, weight in value.items():
            if folder in RULES and not Path(folder).exists():
                raise SeldError(f"has {folder} below [weights], where it names a folder", "move it above")
            if not _POSITIVE.allows(weight):
                advice = "put a folder's name in quotes" if isinstance(weight, dict) else None
                raise SeldError(f"the weight of {folder!r} must be {_POSITIVE.words}, not {weight!r}", advice)


def _instead_of(key: str, value: Any) -> str:
    """The way on from an unknown key."""
    if key in _OPTIONS:
        return f"give --{key} on the command line"
    if isinstance(value, dict) and value.keys() & FIELDS.keys():
        return "put the fields at the top, under no heading"
    if nearest := get_close_matches(key.lower(), RULES):
        return f"did you mean {' or '.join(nearest)}?"
    return f"the keys are {', '.join(RULES)}"


def with_changes(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    """A recipe with a file's values. A batch or epochs that the file gives are not adapted to the corpus."""
    values: dict[str, Any] = {key: None if value == NONE else value for key, value in changes.items()}
    if "augment" in values:
        values["augment"] = frozenset(values["augment"])
    if values.get("steps"):
        values["steps"] = tuple(values["steps"])
    if values.keys() & {"epochs", "doa_epochs"}:
        values.setdefault("steps", None)
    if "batch" in values:
        values.setdefault("batch_growth", 1)
    return replace(recipe, **values)
