"""Fitting a model's second opinion. It learns from the labels alone, so it can come before the network."""

import hashlib
import logging
import math
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from seldcli.errors import InputError, SeldError
from seldcli.io import yamnet
from seldcli.model import OPINION, NetworkSpec, Stage
from seldcli.opinion import timbres_of
from seldcli.opinion.beam import Second
from seldcli.opinion.classifier import NO_CLASS, Classifier
from seldcli.opinion.sources import SAME_IN_A_SECOND, SECOND, sources_of, targets_of
from seldcli.opinion.trunk import Trunk, cut_trunk
from seldcli.outputs import Outputs
from seldcli.presets import FeatureSpec
from seldcli.training.data import Segments

log = logging.getLogger(__name__)

_MOST_BEAMS = 8000
_SHARE_OF_TIME = 0.08  # of --minutes
_MOST_EPOCHS = 2  # a small corpus has nothing new after these
_LEAST_FRAMES = 2  # of a second, in which a source must sound to be learnt from
_STRAY_CHANCE = 0.35  # that a second also gives an example of no class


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
        "YAMNet is not at hand, so the model will confuse more classes; to use it, save "
        f"{yamnet.URL} as {yamnet.cached_path()}, or name it with --tagger, and train again with --force"
    )
    return None


def fit_opinion(tagger: Path, segments: Segments, minutes: float | None) -> dict[str, np.ndarray]:
    """The tensors to add to a model. There are none if some class was not heard in a share of `minutes`."""
    deadline = time.monotonic() + _SHARE_OF_TIME * 60 * (minutes or math.inf)
    content = cut_trunk(tagger.read_bytes())
    trunk, spec = Trunk(content), segments.spec
    rng = np.random.default_rng([segments.seed, 0, 7])
    heard: list[tuple[np.ndarray, int]] = []
    for number in range(_MOST_EPOCHS * segments.per_epoch):
        if len(heard) >= _MOST_BEAMS or time.monotonic() > deadline:
            break
        batch = segments.batch(number, rng)
        for features, active, vectors in zip(batch.features, batch.active, batch.vectors, strict=True):
            labels = Outputs(active.numpy(), vectors.numpy())
            heard += _examples(trunk, features.numpy(), spec.features, labels, rng)
    if unheard := set(range(spec.classes)) - {label for _, label in heard}:
        log.info(f"the tagger is not used, since it heard no example of {len(unheard)} of the classes")
        return {}
    timbres, classes = map(np.array, zip(*heard, strict=True))
    classifier = Classifier.fit(timbres, classes, spec.classes)
    log.info("the tagger gives a second opinion, which validation leaves out; --tagger none turns it off")
    return {f"{OPINION}.{name}": each for name, each in {"trunk": content, **classifier._asdict()}.items()}


def _examples(
    trunk: Trunk, features: np.ndarray, spec: FeatureSpec, labels: Outputs, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, int]]:
    """Timbres with their classes: of the labelled sources, and of what is loudest elsewhere."""
    sources = sources_of(labels)
    for start in range(0, len(labels), SECOND):
        second, targets = Second(features, spec, start), targets_of(sources, start)
        for target, timbre in zip(targets, timbres_of(trunk, second, targets), strict=True):
            if target.presence.sum() >= _LEAST_FRAMES:
                yield timbre, target.label
        if rng.random() < _STRAY_CHANCE:
            known = [each.direction for each in targets]
            stray = second.stray(known)
            if all(stray @ direction < SAME_IN_A_SECOND for direction in known):
                yield trunk.timbre(second.beam(stray, known), np.ones(SECOND)), NO_CLASS
