"""Classes learnt from a few clips each, by kernel ridge regression on the tagger's embedding."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from seldcli.classes import order_exactly
from seldcli.detection import clips
from seldcli.detection.listening import Ear
from seldcli.detection.tagger import Heard, mean_heard, sigmoid
from seldcli.detection.tags import handicaps, names_a_source
from seldcli.errors import InputError
from seldcli.io.corpus import walk
from seldcli.spec.audio import AUDIO_SUFFIXES
from seldcli.spec.common import MAX_CLASSES

MAX_CLIPS = 2000  # and as many versions of them; the regression's time grows with the cube
_VERSIONS = 5  # of each clip: itself, and in simulated rooms
# How many sounds of no class are made of each kind. Without them, everything would be some class.
_NOISES = {clips.steady_noise: 60, clips.clatter: 40, clips.burst: 20, clips.taps: 20}
_NOISE_WEIGHT = 0.3  # of one of them, against a clip's 1
_SHARPNESS = 4.0  # of the kernel, on the cosine between embeddings
_RIDGE = 0.3

# A class's evidence is its regression, about 1 for a clip of its own, with two views of the tags added.
_BY_OWN_TAGS = 0.06  # for each logit of the tags that its clips have most
_TAG_SPREAD = 1.5  # logits; a tag that lies this far below its clips' best counts 1/e as much
_BY_STRANGE_TAG = 0.08  # off, for the logarithm of the most that any tag scores over what its clips have
_FAINT = 0.02  # a score that any tag may have by chance
_ENOUGH = 0.27  # evidence for a confidence of 0.5
_STEEPNESS = 6.0  # log odds for each unit of evidence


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
        by_class = [
            [heard for path in files for heard in _hear_clip(ear, path, versions)]
            for files in examples.values()
        ]
        self._fit([*by_class, _hear_noises(ear)], clip_weight=1 / versions)

        typical = [mean_heard(each) for each in by_class]
        self._typical = np.log(np.array([each.scores for each in typical]) + _FAINT)
        self._is_usable = names_a_source(ear.tagger.tags)
        self._handicaps = handicaps(ear.tagger)
        fair = np.array([each.logits for each in typical]) - self._handicaps
        self._own_tags = np.exp(fair / _TAG_SPREAD) * self._is_usable
        self._own_tags /= self._own_tags.sum(axis=1, keepdims=True)
        if not ear.tagger.is_yamnet:  # its logits have a scale that we do not know
            self._own_tags[:] = 0

    def __call__(self, heard: Heard) -> tuple[int, float]:
        likeness = self._kernel(heard.timbre) @ self._coefficients
        label = int(likeness.argmax())
        own = self._own_tags[label] @ (heard.logits - self._handicaps)
        log_scores = -np.logaddexp(0, -heard.logits)
        strange = np.max(log_scores - self._typical[label], where=self._is_usable, initial=np.log(_FAINT))
        evidence = likeness[label] + _BY_OWN_TAGS * own - _BY_STRANGE_TAG * strange
        return label, float(sigmoid(_STEEPNESS * (evidence - _ENOUGH)))

    def _fit(self, groups: Sequence[Sequence[Heard]], clip_weight: float) -> None:
        """Regress 1 for a class's own clips and 0 for all else. The last group is of no class."""
        self._points = np.array([heard.timbre for group in groups for heard in group])
        group = np.repeat(np.arange(len(groups)), [len(each) for each in groups])
        weights = np.where(group < len(self.names), clip_weight, _NOISE_WEIGHT)
        targets = np.eye(len(groups))[group, :-1]
        self._coefficients = np.linalg.solve(self._kernel(self._points) + np.diag(_RIDGE / weights), targets)

    def _kernel(self, timbres: np.ndarray) -> np.ndarray:
        return np.exp(_SHARPNESS * (timbres @ self._points.T - 1))


def _hear_clip(ear: Ear, path: Path, versions: int) -> list[Heard]:
    from seldcli.synth.library import read_sound  # which imports scipy, slowly

    stretches = clips.stretches_of(read_sound(path))
    # Rooms depend on the clip alone, so that adding a clip leaves the others as they were.
    rng = np.random.default_rng([len(each) for each in stretches])
    in_rooms = [[clips.in_a_room(each, rng) for each in stretches] for _ in range(versions - 1)]
    return [clips.hear(ear, sounds) for sounds in (stretches, *in_rooms)]


def _hear_noises(ear: Ear) -> list[Heard]:
    rng = np.random.default_rng(0)
    noises = (make(rng) for make, count in _NOISES.items() for _ in range(count))
    return [clips.hear(ear, [clips.in_a_room(noise, rng)]) for noise in noises]
