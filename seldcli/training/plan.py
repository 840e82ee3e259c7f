"""Settling what the options leave open: network, features, head and recipe."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from seldcli.errors import SeldError
from seldcli.features.sources import Source
from seldcli.io import featurefile
from seldcli.microphones import STEREO
from seldcli.model import Model, NetworkSpec, Stage
from seldcli.nn.networks import design
from seldcli.nn.recipe import Recipe
from seldcli.presets import FeatureSpec, feature_spec, only_array
from seldcli.recordings.labelled import Labelled
from seldcli.spec.training import AUGMENTATIONS, NETWORKS, TrainingOptions
from seldcli.targets import Labels

log = logging.getLogger(__name__)

_PAPER_SOFTMAX_THRESHOLD = 0.33  # two classes at once each aim at a half


def _accepts(name: str, features: FeatureSpec) -> bool:
    cues = design(name).cues
    return cues is None or (len(features.cues) == 1 and features.cues[0] in cues)


def _features(source: Source, name: str, preset: str | None) -> FeatureSpec:
    if featurefile.is_features(source.path):
        stored = featurefile.stored_spec(source.path)
        return feature_spec(preset, *stored.arrays) if preset else stored
    with source.open_all(only_array(preset)) as recordings:
        found = tuple(each.array for each in recordings)
    own = "stereo" if found == (STEREO,) else design(name).presets.get(found[0].format, design(name).preset)
    return feature_spec(preset or own, *found)


def _network(source: Source, options: TrainingOptions) -> tuple[str, FeatureSpec]:
    """The network asked for, else the first that takes these inputs."""
    for name in [options.model] if options.model else NETWORKS:
        features = _features(source, name, options.preset)
        if _accepts(name, features):
            return name, features
    kinds = f"{features.preset} features of {'+'.join(map(str, features.arrays))}"
    raise SeldError(f"{name} needs the intensity maps of one array, and cannot use {kinds}")


def starting_stage(parent: Model, stage: Stage) -> Stage:
    """Which of an earlier model's networks a training starts from."""
    if parent.members:
        raise SeldError("--from needs a single model, not an ensemble")
    if stage == "doa" and "sed" not in parent.networks:
        raise SeldError("--from needs a model of train-sed; this one was trained jointly")
    return next(iter(parent.networks))


def _inherited(parent: NetworkSpec, options: TrainingOptions) -> tuple[str, FeatureSpec]:
    fixed = {"model": parent.name, "width": parent.width, "preset": parent.features.preset}
    for option, value in fixed.items():
        if getattr(options, option) not in (None, value):
            raise SeldError(f"--{option} is {getattr(options, option)}, but the model of --from has {value}")
    return parent.name, parent.features


def _recipe(name: str, stage: Stage, options: TrainingOptions, inherited_head: str | None) -> Recipe:
    chosen = design(name)
    recipe = chosen.paper if options.recipe == "paper" else chosen.ours
    if recipe is None:
        raise SeldError(f"{name} is our own network, so it has no recipe `paper`; choose a --model")
    head = options.head or inherited_head or recipe.head
    if options.head and chosen.has_own_head and head != "cartesian":
        raise SeldError(f"{name} takes only the heads cartesian")
    if stage != "joint" and head.endswith("accdoa"):
        if options.head:
            raise SeldError(f"{head} has no separate activity, so it trains only jointly, with `seld train`")
        head = "cartesian"
    removed = AUGMENTATIONS if "all" in options.no_augment else options.no_augment
    return replace(
        recipe,
        head=head,
        threshold=_PAPER_SOFTMAX_THRESHOLD if head == "softmax" else recipe.threshold,
        batch=options.batch_size or recipe.batch,
        learning_rate=options.learning_rate or recipe.learning_rate,
        patience=options.patience or recipe.patience,
        epochs=(stage == "doa" and recipe.doa_epochs) or recipe.epochs,
        pooled_lags=recipe.pooled_lags and stage != "sed",  # the peak tells only the direction
        augment=recipe.augment.difference(removed).union(options.augment),
    )


def plan(
    recordings: Sequence[Labelled],
    classes: int,
    stage: Stage,
    options: TrainingOptions,
    parent: NetworkSpec | None,
) -> tuple[NetworkSpec, Recipe]:
    name, features = _inherited(parent, options) if parent else _network(recordings[0].source, options)
    recipe = _recipe(name, stage, options, parent.head if parent and stage != "doa" else None)
    if options.mix and any(featurefile.is_features(each.source.path) for each in recordings):
        raise SeldError(
            "--mix adds waveforms, so it needs audio; or run `seld augment --mix` before `seld features`"
        )
    events = [each.events for each in recordings if len(each.events)]
    has_distance = [each.distance is not None for each in events]
    if options.distance and any(has_distance) and not all(has_distance):
        log.warning("only some labels have distances, so distance is not learned")
    if any(each.stereo for each in events) and features.arrays != (STEREO,):
        raise SeldError(
            "the labels have no elevation, as for stereo, but the audio has four channels; add elevations"
        )
    tracks = max((Labels.of(each).tracks for each in events), default=1)
    if recipe.head == "softmax" and any((each.frame[2:] == each.frame[:-2]).any() for each in events):
        log.warning("the labels have three or more sources at once, which the softmax head can barely report")
    spec = NetworkSpec(
        name,
        recipe.head,
        features,
        classes,
        width=parent.width if parent else options.width or 1.0,
        tracks=parent.tracks if parent and stage == "doa" else tracks,
        distance=options.distance and stage != "sed" and all(has_distance),
    )
    return spec, recipe
