"""Classes learnt from a few clips each, by kernel ridge regression on the tagger's embedding."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seldcli.classes import order_exactly
from seldcli.detection import clips
from seldcli.detection.listening import Ear
from seldcli.detection.tagger import Heard, mean_heard
from seldcli.detection.tags import handicaps, names_a_source
from seldcli.errors import InputError
from seldcli.geometry import unit
from seldcli.io.corpus import walk
from seldcli.odds import sigmoid
from seldcli.spec.audio import AUDIO_SUFFIXES
from seldcli.spec.common import MAX_CLASSES

MAX_CLIPS = 2000  # and as many versions of them; the regression's time grows with the cube
_VERSIONS = 5  # of each clip: itself, and in simulated rooms
# Sounds of no class, without which everything would be some class: how many of a kind are made, and what each
# weighs against a clip's 1. Steady ones weigh most, since nearly every room has a fan.
_NOISES = {
    clips.steady_noise: (100, 1.0),
    clips.clatter: (40, 0.3),
    clips.burst: (20, 0.3),
    clips.taps: (20, 0.3),
}
_TIMBRE, _TEXTURE = 2.0, 8.0  # the sharpness of the kernel in the cosine of each
_RIDGE = 0.3

# A class's evidence is its regression, about 1 for a clip of its own, with two views of the tags added.
_BY_OWN_TAGS = 0.06  # for each logit of the tags that its clips have most
_TAG_SPREAD = 1.5  # logits; a tag that lies this far below its clips' best counts 1/e as much
_BY_STRANGE_TAG = 0.2  # off, for the logarithm of the most that any tag scores over what its clips have
_FAINT = 0.02  # a score that any tag may have by chance
_ENOUGH = 0.16  # evidence for a confidence of 0.5
_STEEPNESS = 6.0  # log odds for each unit of evidence


class _Sample(NamedTuple):
    heard: Heard
    label: int | None  # None for a sound of no class
    weight: float


def find_examples(folder: Path) -> dict[str, list[Path]]:
    """The clips of each class, which is a sub-folder."""
    folders = {each.name: each for each in folder.iterdir() if each.is_dir()}
    names = sorted(name for name in folders if not name.startswith((".", "__")))
    if not 0 < len(names) <= MAX_CLASSES:
        raise InputError(folder, f"needs a folder of clips for each class, and at most {MAX_CLASSES}")
    examples = {name: list(walk(folders[name], AUDIO_SUFFIXES)) for name in order_exactly(names)}
    for name, files in examples.items():
        if not files:
            raise InputError(folders[name], "holds no audio", advice="add a clip of this class, or remove it")
    if (count := sum(map(len, examples.values()))) > MAX_CLIPS:
        problem = f"has {count} clips, and the limit is {MAX_CLIPS}"
        raise InputError(folder, problem, advice="keep fewer, or train a model on them")
    return examples


class LearntClasses:
    """The class whose clips a sound is most like. The confidence is under 0.5 if it is like none."""

    threshold = 0.5

    def __init__(self, ear: Ear, examples: Mapping[str, Sequence[Path]]) -> None:
        self.names = tuple(examples)
        versions = min(_VERSIONS, MAX_CLIPS // sum(map(len, examples.values())))
        samples, typical = list(_hear_noises(ear)), []
        for label, files in enumerate(examples.values()):
            own = [heard for path in files for heard in _hear_clip(ear, path, versions)]
            samples += [_Sample(heard, label, 1 / versions) for heard in own]
            typical.append(mean_heard(own))
        self._fit(samples)

        self._typical = np.log(np.array([each.scores for each in typical]) + _FAINT)
        self._is_usable = names_a_source(ear.tagger.tags)
        self._handicaps = handicaps(ear.tagger)
        fair = np.array([each.logits for each in typical]) - self._handicaps
        self._own_tags = np.exp(fair / _TAG_SPREAD) * self._is_usable
        self._own_tags /= self._own_tags.sum(axis=1, keepdims=True)
        if not ear.tagger.is_yamnet:  # its logits have a scale that we do not know
            self._own_tags[:] = 0

    def __call__(self, heard: Heard) -> tuple[int, float]:
        likeness = self._kernel(_point(heard)) @ self._coefficients
        label = int(likeness.argmax())
        own = self._own_tags[label] @ (heard.logits - self._handicaps)
        log_scores = -np.logaddexp(0, -heard.logits)
        strange = np.max(log_scores - self._typical[label], where=self._is_usable, initial=np.log(_FAINT))
        evidence = likeness[label] + _BY_OWN_TAGS * own - _BY_STRANGE_TAG * strange
        return label, float(sigmoid(_STEEPNESS * (evidence - _ENOUGH)))

    def _fit(self, samples: Sequence[_Sample]) -> None:
        """Regress 1 for a class's own clips and 0 for all else."""
        self._points = np.array([_point(each.heard) for each in samples])
        targets = np.array([[each.label == label for label in range(len(self.names))] for each in samples])
        ridge = np.diag([_RIDGE / each.weight for each in samples])
        self._coefficients = np.linalg.solve(self._kernel(self._points) + ridge, targets)

    def _kernel(self, points: np.ndarray) -> np.ndarray:
        """A Gaussian of the distance, since all points are equally far from zero."""
        return np.exp(points @ self._points.T - self._points[0] @ self._points[0])


def _point(heard: Heard) -> np.ndarray:
    return np.concatenate([_TIMBRE**0.5 * heard.timbre, _TEXTURE**0.5 * unit(np.sqrt(heard.texture))])


def _hear_clip(ear: Ear, path: Path, versions: int) -> list[Heard]:
    from seldcli.synth.library import read_sound  # which imports scipy, slowly

    stretches = clips.stretches_of(read_sound(path))
    # Rooms depend on the clip alone, so that adding a clip leaves the others as they were.
    rng = np.random.default_rng([len(each) for each in stretches])
    in_rooms = [[clips.in_a_room(each, rng) for each in stretches] for _ in range(versions - 1)]
    return [clips.hear(ear, sounds) for sounds in (stretches, *in_rooms)]


def _hear_noises(ear: Ear) -> Iterator[_Sample]:
    rng = np.random.default_rng(0)
    for make, (count, weight) in _NOISES.items():
        for number in range(count):
            noise = clips.in_a_room(make(rng), rng) if number % 2 else make(rng)
            yield _Sample(clips.hear(ear, [noise]), None, weight)
