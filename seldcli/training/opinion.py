"""Fitting a model's second opinion. It learns from the labels alone, so it can come before the network."""

import hashlib
import logging
import math
import time
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from seldcli.errors import InputError, SeldError
from seldcli.features.floor import floored
from seldcli.geometry import unit
from seldcli.io import yamnet
from seldcli.model import NetworkSpec, Stage
from seldcli.opinion import opinion_tensors
from seldcli.opinion.beam import Second, grain
from seldcli.opinion.classifier import EMPTY_SCENE, STEADY, STRAY, UNKNOWN, Classifier
from seldcli.opinion.sources import SAME_IN_A_SECOND, SECOND, Sources, Target, sources_of, targets_of
from seldcli.opinion.trunk import Trunk, cut_trunk
from seldcli.outputs import Outputs
from seldcli.presets import FeatureSpec
from seldcli.synth.background import Backgrounds
from seldcli.synth.unknown import steady_source, unknown_sound
from seldcli.training.data import Segments
from seldcli.training.stock import Stem, add_at, from_additive, loudness, power_gain, to_additive
from seldcli.training.surroundings import Surroundings

log = logging.getLogger(__name__)

_MOST_BEAMS = 10_000  # of labelled sources, shared equally between the classes
_FEWEST_BEAMS = 50  # of a class; the segments of one that got fewer are sought out
_SHARE_OF_TIME = 0.12  # of --minutes
_MOST_EPOCHS = 2  # a small corpus has nothing new after these
_MOST_BATCHES = 600
_MIXED_BATCHES = 200  # the first ones, to which generated sounds are added
_LEAST_FRAMES = 2  # of a second, in which a source must sound to be learnt from
_STRAY_CHANCE = 0.35  # that a second also gives an example of no class
_GENERATED = ((unknown_sound, UNKNOWN), (unknown_sound, UNKNOWN), (steady_source, STEADY))  # for each batch
_GENERATED_DB = (-5, 15)  # against the segment that one is added to
_APART = np.cos(np.radians(35))  # from any labelled source


class _Example(NamedTuple):
    """A source during one second, and the directions of the others."""

    second: Second
    target: Target
    rivals: list[np.ndarray]


def choose_tagger(choice: str | None, spec: NetworkSpec, stage: Stage) -> Path | None:
    """The tagger to train with, if one is at hand. `choice` is a file, or "none". Nothing is downloaded."""
    if choice == "none":
        return None
    if spec.name != "bearing" or stage == "sed":  # other networks stay as their papers have them
        if choice:
            raise SeldError("--tagger serves only bearing, and not in train-sed", "leave it out")
        return None
    path = yamnet.tagger_at_hand(Path(choice) if choice else None)
    if path and hashlib.sha256(path.read_bytes()).hexdigest() == yamnet.SHA256:
        return path
    if choice:
        raise InputError(Path(choice), "is not YAMNet", advice=f"fetch {yamnet.URL}, or give --tagger none")
    log.info(
        "YAMNet is not at hand, so the model will confuse more classes, and take speech and other unknown "
        f"sounds for them; to use it, save {yamnet.URL} as {yamnet.cached_path()}, or name it with --tagger, "
        "and train again with --force"
    )
    return None


def fit_opinion(
    tagger: Path, segments: Segments, minutes: float | None, backgrounds: Backgrounds | None, is_tuning: bool
) -> dict[str, np.ndarray]:
    """The tensors of an `Opinion`, fitted in a share of `minutes`.

    It rejects a class that has no labels. So there are none if a network that `is_tuning` may know one.
    """
    deadline = time.monotonic() + _SHARE_OF_TIME * 60 * (minutes or math.inf)
    content, noise, classes = cut_trunk(tagger.read_bytes()), grain(), segments.spec.classes
    trunk, timbres, labels = Trunk(content, noise), [], []
    for second, target, rivals in _chosen(segments, backgrounds, deadline):
        timbres.append(trunk.timbre(second.beam(target.direction, rivals), target.presence))
        labels.append(target.label)
    unheard = len(set(range(classes)) - set(labels))
    if unheard == classes or (unheard and is_tuning):
        log.info(f"the tagger is not used, since it heard no example of {unheard} of the classes")
        return {}
    log.info("the tagger gives a second opinion; --tagger none turns it off")
    if unheard:
        log.info(f"it heard no example of {unheard} of the classes, so the model will not report those")
    return opinion_tensors(content, noise, Classifier.fit(np.array(timbres), np.array(labels), classes))


def _chosen(segments: Segments, backgrounds: Backgrounds | None, deadline: float) -> Iterator[_Example]:
    """Up to a quota of each class until the deadline, and then some more of the rare ones."""
    classes, counts = segments.spec.classes, Counter[int]()
    quota = math.ceil(_MOST_BEAMS / classes)
    for example in _examples(segments, backgrounds):
        if time.monotonic() > deadline:
            break
        target = example.target
        if target.presence.sum() >= _LEAST_FRAMES and (target.label < STRAY or counts[target.label] < quota):
            counts[target.label] += 1
            yield example
    for label in range(classes):
        if counts[label] < _FEWEST_BEAMS:
            yield from islice(_of_class(segments, label), _FEWEST_BEAMS - counts[label])


def _of_class(segments: Segments, label: int) -> Iterator[_Example]:
    rng = np.random.default_rng([segments.seed, label, 8])
    for features, targets in segments.holding(label, rng):
        examples = _in_segment(features, sources_of(targets), segments.spec.features, rng)
        yield from (each for each in examples if each.target.label == label)


def _examples(segments: Segments, backgrounds: Backgrounds | None) -> Iterator[_Example]:
    """All kinds in turn, so that a run which is cut short has some of each."""
    spec, rng = segments.spec.features, np.random.default_rng([segments.seed, 0, 7])
    around = Surroundings(spec, segments.seed, backgrounds)
    for number in range(min(_MOST_EPOCHS * segments.per_epoch, _MOST_BATCHES)):
        features, active, vectors, _ = (each.numpy() for each in segments.batch(number, rng))
        labelled = list(zip(features, map(sources_of, map(Outputs, active, vectors)), strict=True))
        for maps, sources in labelled:
            yield from _in_segment(maps, sources, spec, rng)
        if number >= _MIXED_BATCHES:
            continue
        for make, label in _GENERATED:
            stem = Stem.of_source(make, label, around.spec, rng)
            yield from _added_to(*labelled[rng.integers(len(labelled))], stem, spec, rng)
        scene = np.zeros_like(features[0])
        around.without_events(scene, 1, number * segments.batch_size, rng)
        yield from _in_empty_scene(floored(from_additive(scene), spec), spec)


def _in_segment(
    features: np.ndarray, sources: Sources, spec: FeatureSpec, rng: Generator
) -> Iterator[_Example]:
    """The labelled sources, and now and then what is loudest elsewhere."""
    for start in range(0, len(sources.direction), SECOND):
        second, targets = Second(features, spec, start), targets_of(sources, start)
        for target in targets:
            yield _Example(second, target, target.rivals_among(targets))
        if rng.random() < _STRAY_CHANCE:
            known = [each.direction for each in targets]
            stray = second.stray(known)
            if all(stray @ direction < SAME_IN_A_SECOND for direction in known):
                yield _Example(second, Target(stray, np.ones(SECOND), STRAY), known)


def _added_to(
    features: np.ndarray, sources: Sources, stem: Stem, spec: FeatureSpec, rng: Generator
) -> Iterator[_Example]:
    """A generated sound among a segment's own, so that only the sound tells it from them."""
    maps, events = to_additive(features), stem.events
    add_at(maps, stem.maps, 0, loudness(maps, spec) * power_gain(rng, _GENERATED_DB))
    features = floored(from_additive(maps), spec)
    for start in range(0, len(sources.direction), SECOND):
        presence = np.isin(start + np.arange(SECOND), events.frame).astype(np.float32)
        direction = unit(events.direction[events.frame // SECOND == start // SECOND].sum(axis=0))
        known = [each.direction for each in targets_of(sources, start)]
        if presence.any() and all(direction @ other < _APART for other in known):
            yield _Example(Second(features, spec, start), Target(direction, presence, events.label[0]), known)


def _in_empty_scene(features: np.ndarray, spec: FeatureSpec) -> Iterator[_Example]:
    for start in range(0, features.shape[1] // spec.per_label, SECOND):
        second = Second(features, spec, start)
        yield _Example(second, Target(second.stray([]), np.ones(SECOND), EMPTY_SCENE), [])
