"""Networks by name, and the settings of a training."""

import math
from dataclasses import dataclass, fields
from typing import Any

from seldcli.errors import SeldError

# Each network's module in `seldcli.nn.networks`, whose DESIGNS has it under the same name.
NETWORKS = {
    "bearing": "bearing",
    "seldnet": "seldnet",
    "seldnet-2019": "early_seldnet",
    "seldnet-2020": "early_seldnet",
    "mazzon": "mazzon",
    "cao": "mazzon",
    "resnet-gru": "wang",
    "resnet-gru-softmax": "wang",
    "resnet-tdnnf": "wang",
    "xception-gru": "wang",
    "xception-tdnnf": "wang",
    "resnet-conformer": "conformer",
}
HEADS = (
    *("cartesian", "angles", "angles-literal", "softmax", "accdoa", "multi-accdoa"),
    *("angles-2019", "cartesian-2020"),
)
AUGMENTATIONS = ("spatial", "spectral", "blend", "mask", "ambience", "unknown")
RECIPES = ("ours", "paper")
EDITIONS = range(2019, 2026)
GREATEST_WIDTH = 8
ENSEMBLE_METHODS = ("mean", "regression", "equal")
# `training_job` checks these, since they may come from plug-ins and files.
_CHECKED_LATER = ("model", "head", "preset", "recipe", "recipe_changes")


@dataclass(frozen=True)
class TrainingOptions:
    """None leaves a choice to the network's recipe, or to the model that training starts from."""

    model: str | None = None
    head: str | None = None
    width: float | None = None
    preset: str | None = None
    recipe: str = "ours"  # or "paper"; `training_job` turns a file into its base and `recipe_changes`
    epochs: int | None = None
    steps: int | None = None
    minutes: float | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    patience: int | None = None
    augment: tuple[str, ...] = ()
    no_augment: tuple[str, ...] = ()
    mix: int = 0
    classes: tuple[str, ...] | None = None
    distance: bool | None = None  # whether to learn it, if the labels have it
    seed: int = 0
    edition: int | None = None  # of the validation metrics
    tagger: str | None = None  # YAMNet's file, or "none"; by default it is used if it is at hand
    recipe_changes: dict[str, Any] | None = None  # by the fields of Recipe

    def changed(self) -> dict[str, Any]:
        """The options that differ from their defaults. A new field adds nothing to those of an older run."""
        defaults = {each.name: each.default for each in fields(self)}
        return {name: value for name, value in vars(self).items() if value != defaults[name]}

    def check(self, validates: bool) -> None:
        """Refuse settings that no training can have."""
        choices: dict[str, Any] = {
            "edition": EDITIONS,
            "augment": AUGMENTATIONS,
            "no_augment": (*AUGMENTATIONS, "all"),
        }
        for name, value in self.changed().items():
            if name in choices:
                values = value if name.endswith("augment") else [value]
                if not all(each in choices[name] for each in values):
                    raise SeldError(f"{name} cannot be {value!r}", f"choose from {list(choices[name])}")
            elif name not in ("classes", "distance", "tagger", *_CHECKED_LATER) and not 0 < value < math.inf:
                raise SeldError(f"{name} must be a number above 0, not {value!r}")
        if len(self.changed().keys() & {"epochs", "steps", "minutes"}) > 1:
            raise SeldError("give only one of --epochs, --steps and --minutes")
        if self.patience and not validates:
            raise SeldError("--patience needs validation, so not --val none")


def check_material(inputs: bool, labels: bool, sounds: bool, val: bool, options: TrainingOptions) -> None:
    """Refuse what does not go together. The flags say which of these were given."""
    if sounds and inputs:
        raise SeldError("give INPUT or --sounds, not both; to learn from both, train twice, with --from")
    if not labels and (val or not sounds):
        raise SeldError("--val needs --labels" if sounds else "--labels is needed")
    if sounds and labels and not val:
        raise SeldError("with --sounds, --labels serves only --val")
    if sounds and (options.mix or options.distance):
        raise SeldError("--sounds takes neither --mix nor --distance")
