"""Networks by name, and the settings of a training."""

from dataclasses import dataclass

# Each network's module in `seldcli.nn.networks`, whose DESIGNS has it under the same name.
NETWORKS = {
    "bearing": "bearing",
    "seldnet": "seldnet",
    "mazzon": "mazzon",
    "cao": "mazzon",
    "resnet-gru": "wang",
    "resnet-gru-softmax": "wang",
    "resnet-tdnnf": "wang",
    "xception-gru": "wang",
    "xception-tdnnf": "wang",
    "resnet-conformer": "conformer",
}
HEADS = ("cartesian", "angles", "angles-literal", "softmax", "accdoa", "multi-accdoa")
AUGMENTATIONS = ("spatial", "spectral", "blend", "mask")
ENSEMBLE_METHODS = ("mean", "regression", "equal")


@dataclass(frozen=True)
class TrainingOptions:
    """None leaves a choice to the network's recipe, or to the model that training starts from."""

    model: str | None = None
    head: str | None = None
    width: float | None = None
    preset: str | None = None
    recipe: str = "ours"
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
    distance: bool = True  # if the labels have it
    seed: int = 0
