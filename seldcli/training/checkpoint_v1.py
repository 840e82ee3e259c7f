"""What a run of version 1 took for granted, so that its checkpoint goes on as it began."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from seldcli.classes import order_classes, order_exactly, positions
from seldcli.io.sidecar_v1 import fingerprints
from seldcli.model import Stage, unnamed
from seldcli.nn.recipe import Recipe
from seldcli.presets import FeatureSpec, feature_spec
from seldcli.recordings.labelled import Labelled
from seldcli.spec.training import TrainingOptions

_OPTIONS = (
    *("model", "head", "width", "preset", "recipe", "epochs", "steps", "minutes", "batch_size"),
    *("learning_rate", "patience", "augment", "no_augment", "mix", "classes", "distance", "seed"),
)
_READING = ("format", "channels", "orientation")


def identity(
    recordings: Sequence[Labelled],
    parent: Path | None,
    stage: Stage,
    options: TrainingOptions,
    holds_out: bool,
) -> str:
    """The identity that version 1 gave a run. It knew files by their name, size and time."""
    files = [path for each in recordings for path in each.files]
    if parent:
        files.append(parent)
    chosen = {name: getattr(options, name) for name in _OPTIONS}
    chosen |= options.changed()  # an option that it did not have makes this another run
    chosen["distance"] = options.distance is not False
    reading = {name: getattr(recordings[0].source.options, name) for name in _READING}
    text = json.dumps([[stage, chosen, holds_out, reading], fingerprints(files)])
    return hashlib.sha256(text.encode()).hexdigest()


def classes(
    recordings: Sequence[Labelled], given: Sequence[str] | None, inherited: Sequence[str]
) -> tuple[str, ...]:
    """It read no `classes.txt` unasked, and that could change the classes' number or order."""
    events = [each.events for each in recordings if len(each.events)]
    indices = max((each.label.max() + 1 for each in events if not each.names), default=0)
    if given:
        return tuple(given) if indices else order_exactly(given)
    used = {each.names[label] for each in events if each.names for label in each.label.tolist()}
    if indices <= len(inherited) and -1 not in positions(used, inherited):
        return tuple(inherited)
    return order_classes(name for each in events for name in each.names or ()) or unnamed(indices)


def features(today: FeatureSpec) -> FeatureSpec:
    """`bearing` turned MIC into FOA by linear filters."""
    return feature_spec("encoded", *today.arrays) if today.preset == "steered" else today


def recipe(today: Recipe, options: TrainingOptions) -> Recipe:
    """Every recipe learned distance, validated as in 2023, had one softmax loss, and no `ambience`."""
    today = replace(today, augment=today.augment - {"ambience"})
    return replace(today, distance=options.distance is not False, edition=2023, binary_softmax=False)
