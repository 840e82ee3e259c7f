"""Settling what the options leave open: network, features, head and recipe."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from seldcli.errors import InputError, SeldError, naming
from seldcli.events import Events
from seldcli.features.sources import Source
from seldcli.io import featurefile
from seldcli.jobs.workers import attempt
from seldcli.microphones import FOA, STEREO, Array
from seldcli.model import Model, NetworkSpec, Stage
from seldcli.nn.heads import head_class
from seldcli.nn.network import Design
from seldcli.nn.networks import design
from seldcli.nn.recipe import Recipe
from seldcli.presets import FeatureSpec, feature_spec, only_array, preset_named
from seldcli.recordings.labelled import Labelled, all_or_none
from seldcli.spec.training import AUGMENTATIONS, NETWORKS, TrainingOptions
from seldcli.targets import Targets
from seldcli.training.recipefile import with_changes

log = logging.getLogger(__name__)

_PAPER_SOFTMAX_THRESHOLD = 0.33  # two classes at once each aim at a half

Kinds = dict[tuple[Array, ...], Source]  # a source for each array, or pair of twins, among the inputs


def _arrays_of(preset: str | None, source: Source) -> tuple[Array, ...]:
    with source.open_all(only_array(preset)) as recordings:
        return tuple(each.recorded for each in recordings)


def _kinds(sources: Sequence[Source], preset: str | None) -> Kinds:
    """From the audio's headers."""
    arrays = all_or_none(attempt(partial(_arrays_of, preset), source) for source in sources)
    return dict(zip(arrays, sources, strict=True))


def _features_from_audio(kinds: Kinds, chosen: Design, preset: str | None) -> FeatureSpec:
    """Features of the one kind of audio; several kinds, and arrays under the preset `dcase`, become FOA."""
    if len(kinds) > 1:
        if stereo := kinds.get((STEREO,)):
            raise InputError(stereo.path, "is stereo, which cannot be trained on together with other kinds")
        if preset and FOA.format not in preset_named(preset).cues:
            names = " and ".join(str(arrays[0]) for arrays in kinds)
            raise SeldError(f"--preset {preset} is for one array, not for {names}", "leave it out")
        return feature_spec(preset or chosen.preset, FOA)
    ((arrays, source),) = kinds.items()
    format = "array" if source.options.array else arrays[0].format
    own_preset = "stereo" if arrays == (STEREO,) else chosen.presets.get(format, chosen.preset)
    preset = preset or own_preset
    if format == "array" and preset == "dcase":
        return feature_spec(preset, FOA)
    return feature_spec(preset, *arrays)


def _stored_features(source: Source, preset: str | None) -> FeatureSpec:
    stored = featurefile.stored_spec(source.path)
    with naming(source.path):
        stored.require_cues()
    return feature_spec(preset, *stored.arrays) if preset else stored


def _accepts(chosen: Design, features: FeatureSpec) -> bool:
    return chosen.cues is None or (len(features.cues) == 1 and features.cues[0] in chosen.cues)


def _network(sources: Sequence[Source], options: TrainingOptions) -> tuple[str, FeatureSpec]:
    """The network asked for, else the first that takes these inputs; and its features."""
    stored = next((source for source in sources if source.is_features), None)
    kinds = {} if stored else _kinds(sources, options.preset)
    for name in [options.model] if options.model else NETWORKS:
        if stored:
            features = _stored_features(stored, options.preset)
        else:
            features = _features_from_audio(kinds, design(name), options.preset)
        if _accepts(design(name), features):
            return name, features
    offered = f"{features.preset} features of {'+'.join(map(str, features.arrays))}"
    raise SeldError(f"{name} needs the intensity maps of one array, and cannot use {offered}")


def starting_stage(parent: Model, stage: Stage) -> Stage:
    """Which of an earlier model's networks a training starts from."""
    if parent.members:
        raise SeldError("--from needs a single model, not an ensemble")
    if stage == "doa" and "sed" not in parent.networks:
        raise SeldError("--from needs a model of train-sed, and this one was trained jointly")
    return next(iter(parent.networks))


def _inherited(parent: NetworkSpec, options: TrainingOptions) -> tuple[str, FeatureSpec]:
    fixed = {"model": parent.name, "width": parent.width, "preset": parent.features.preset}
    for option, value in fixed.items():
        if getattr(options, option) not in (None, value):
            raise SeldError(f"--{option} is {getattr(options, option)}, but the model of --from has {value}")
    return parent.name, parent.features


def choose_network(
    recordings: Sequence[Labelled], options: TrainingOptions, parent: NetworkSpec | None
) -> tuple[str, FeatureSpec]:
    """The network's name, and the features that all the recordings can give it."""
    if parent:
        return _inherited(parent, options)
    return _network([each.source for each in recordings], options)


def _head(name: str, recipe: Recipe, stage: Stage, asked: str | None, inherited: str | None) -> str:
    if design(name).has_own_head:
        if asked not in (None, "cartesian"):  # the style of its outputs: an activity, and x, y and z
            raise SeldError(f"{name} has a head of its own", f"choose another --model for {asked}")
        return recipe.head
    head = asked or inherited or recipe.head
    if stage == "joint" or head_class(head).trains_in_stages():
        return head
    if asked:
        raise SeldError(f"{head} has no separate activity, so it trains only jointly", "use `seld train`")
    return "cartesian"


def choose_recipe(name: str, stage: Stage, options: TrainingOptions, parent: NetworkSpec | None) -> Recipe:
    """The network's recipe, changed by a recipe file, and then by the options."""
    base = design(name).paper if options.recipe == "paper" else design(name).ours
    if base is None and name in NETWORKS:
        raise SeldError(f"{name} is our own network, so it has no recipe `paper`", "choose a --model")
    if base is None:
        raise SeldError(f"{name} has no recipe `paper`", "give its Design one")
    changes = options.recipe_changes or {}
    inherited_head = parent.head if parent and stage != "doa" else None
    head = _head(name, base, stage, options.head or changes.get("head"), inherited_head)
    base = replace(
        base,
        threshold=_PAPER_SOFTMAX_THRESHOLD if head == "softmax" else base.threshold,
        pooled_lags=base.pooled_lags and stage != "sed",  # the peak tells only the direction
    )
    recipe = with_changes(base, changes)
    removed = AUGMENTATIONS if "all" in options.no_augment else options.no_augment
    return replace(
        recipe,
        head=head,
        distance=recipe.distance if options.distance is None else options.distance,
        edition=options.edition or recipe.edition,
        batch=options.batch_size or recipe.batch,
        batch_growth=1 if options.batch_size else recipe.batch_growth,
        learning_rate=options.learning_rate or recipe.learning_rate,
        patience=options.patience or recipe.patience,
        epochs=recipe.doa_epochs if stage == "doa" and recipe.doa_epochs else recipe.epochs,
        augment=recipe.augment.difference(removed).union(options.augment),
    )


def _learns_distance(events: Sequence[Events]) -> bool:
    having = [each.distance is not None for each in events]
    if any(having) and not all(having):
        log.warning("only some labels have distances, so distance is not learned")
    return all(having)


def _has_three_at_once(events: Events) -> bool:
    frames = Targets.of(events).events.frame  # in order
    return bool((frames[2:] == frames[:-2]).any())


def network_spec(
    name: str,
    features: FeatureSpec,
    recipe: Recipe,
    recordings: Sequence[Labelled],
    classes: int,
    stage: Stage,
    width: float | None,
    parent: NetworkSpec | None,
) -> NetworkSpec:
    """A network with the tracks and distances that the training labels call for."""
    events = [each.events for each in recordings if len(each.events)]
    if recipe.head == "softmax" and any(map(_has_three_at_once, events)):
        log.warning("the labels have three or more sources at once, which the softmax head can barely report")
    if "spatial" in recipe.augment and not features.can_be_swapped:
        log.warning(f"the preset {features.preset} has a cue with no `swap`, so no segment is turned")
    tracks = max((Targets.of(each).tracks for each in events), default=1)
    return NetworkSpec(
        name,
        recipe.head,
        features,
        classes,
        width=parent.width if parent else width or 1.0,
        tracks=parent.tracks if parent and stage == "doa" else tracks,
        distance=recipe.distance and stage != "sed" and _learns_distance(events),
    )


def edition_for(spec: NetworkSpec) -> int:
    """The year whose task a network of the official baselines' kind solves."""
    if spec.features.arrays == (STEREO,):
        return 2025
    return 2024 if spec.distance else 2023
