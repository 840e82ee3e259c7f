"""Classes from the tagger's own tags: all of them, or those that the user chose."""

from collections.abc import Mapping, Sequence

import numpy as np

from seldcli.detection.hierarchy import SETTINGS, UMBRELLAS, broader
from seldcli.detection.tagger import Heard, Tagger
from seldcli.odds import sigmoid
from seldcli.spec.detection import UNKNOWN

_SUPPORTED = 0.25  # the least score of a tag that names a source; below it, most names are wrong
_NEARLY = 0.5  # of a tag's score; a narrower tag with this much takes its place

_HANDICAP = 0.8  # the share of a tag's logit for silence that is taken off it
_LEAD = 4.9  # logits by which a class, after its handicap, must lead all unrelated tags


def handicaps(tagger: Tagger) -> np.ndarray:
    """What to take off each tag's logit, so that tags can be compared.

    YAMNet is ready to hear what it was often trained on, and slow to hear the rest. Its answer to silence
    shows that leaning. Other taggers are taken at their word.
    """
    if not tagger.is_yamnet:
        return np.zeros(len(tagger.tags))
    return _HANDICAP * tagger.hear(np.zeros(tagger.length)).logits


def names_a_source(tags: Sequence[str]) -> np.ndarray:
    return np.array([tag not in SETTINGS and tag not in UMBRELLAS for tag in tags])


class AnyTag:
    """The most specific tag that is well supported, else `unknown`. The confidence is that tag's score."""

    threshold = 0.0

    def __init__(self, tagger: Tagger) -> None:
        self.names = tagger.tags if UNKNOWN in tagger.tags else (*tagger.tags, UNKNOWN)
        self._is_usable = names_a_source(tagger.tags)

    def __call__(self, heard: Heard) -> tuple[int, float]:
        scores = np.where(self._is_usable, heard.scores, 0)
        best = int(scores.argmax())
        if scores[best] < _SUPPORTED:
            return self.names.index(UNKNOWN), float(scores[best])
        candidates = np.flatnonzero(scores >= max(_SUPPORTED, _NEARLY * scores[best]))
        for tag in sorted(candidates.tolist(), key=lambda tag: -scores[tag]):
            if self.names[best] in broader(self.names[tag]):
                best = tag
        return best, float(scores[best])


class ChosenTags:
    """The likeliest of the user's classes. The confidence is under 0.5 if it is rather something else."""

    threshold = 0.5

    def __init__(self, tagger: Tagger, classes: Mapping[str, Sequence[int]]) -> None:
        """`classes` has the indices of each one's tags."""
        self.names = tuple(classes)
        self._members = [list(tags) for tags in classes.values()]
        self._handicaps = handicaps(tagger)
        self._is_yamnet = tagger.is_yamnet
        chosen = {tagger.tags[tag] for tags in self._members for tag in tags}
        family = chosen.union(*map(broader, chosen))
        is_unrelated = [tag not in family and chosen.isdisjoint(broader(tag)) for tag in tagger.tags]
        self._others = np.flatnonzero(is_unrelated & names_a_source(tagger.tags))

    def __call__(self, heard: Heard) -> tuple[int, float]:
        fair = heard.logits - self._handicaps
        tags = [members[fair[members].argmax()] for members in self._members]
        label = int(fair[tags].argmax())
        score = heard.scores[self._members[label]].max()
        if not self._is_yamnet:
            return label, float(score)
        # YAMNet's scores sink together in a room, so what counts is how a class stands against other tags.
        lead = fair[tags[label]] - heard.logits[self._others].max(initial=-_LEAD)
        return label, float(max(score, sigmoid(lead - _LEAD)))
