"""A second opinion on what a network heard: the tagger listens to each source, and helps to name it.

Directions enter only through the angles between them, so turning a recording turns the answer.
Stored models depend on every constant here and in `beam`, `sources` and `trunk`.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from seldcli.features.windows import Window
from seldcli.opinion.beam import Second
from seldcli.opinion.classifier import Classifier
from seldcli.opinion.sources import SECOND, Sources, Target, sources_of, targets_of
from seldcli.opinion.trunk import Trunk
from seldcli.outputs import Outputs

# Label frames on each side that have a say in a frame's class. Spans are whole seconds too, so the seconds
# that are heard do not depend on where a recording is cut.
REACH = 2 * SECOND
_SHARPNESS = 60.0  # another direction's say halves at 9 degrees
_NETWORK_DOUBT = 0.03  # added to each class's share, so that the tagger can overrule the network
_SAY = 8.0  # log odds for a score of 1
_FEW_FRAMES = 0.3  # of presence, with a score of 0; they decide where the tagger heard nothing
_ENOUGH = 0.4  # a source whose class scores less is doubted
_DISTRUST = 4.0  # log odds against it, for each unit that it falls short
_SUMMED_CLASSES = 0.4  # log odds against every source, since its presence is a sum over classes
_SUREST = 0.98


def timbres_of(trunk: Trunk, second: Second, targets: list[Target]) -> list[np.ndarray]:
    """Each target as it sounds with the others kept out."""
    timbres = []
    for target in targets:
        rivals = [other.direction for other in targets if other is not target]
        timbres.append(trunk.timbre(second.beam(target.direction, rivals), target.presence))
    return timbres


class Opinion:
    """`tensors` are the `trunk` and the fields of a `Classifier`."""

    def __init__(self, tensors: Mapping[str, np.ndarray]) -> None:
        self.trunk = Trunk(tensors["trunk"])
        self.classifier = Classifier(*(tensors[name].astype(np.float32) for name in Classifier._fields))

    def revised(self, run: Callable[[Window], Outputs], window: Window) -> Outputs:
        """The outputs for a window's own frames, with one class a track. `run` gives the network's."""
        before = min(REACH, window.lead)
        count = min(before + window.count + REACH, window.frames - window.lead + before)
        wider = replace(window, lead=window.lead - before, count=count)
        return self._revise(run(wider), wider)[before : before + window.count]

    def _revise(self, outputs: Outputs, window: Window) -> Outputs:
        sources = sources_of(outputs)
        frames, tracks, classes = sources.activity.shape
        times = np.arange(frames).repeat(tracks)
        directions, activity = sources.direction.reshape(-1, 3), sources.activity.reshape(-1, classes)
        shares = _pooled(sources, times, directions, activity, REACH)
        shares /= shares.sum(axis=2, keepdims=True) + 1e-9
        scores = self._scores(sources, window)
        label = (np.log(shares + _NETWORK_DOUBT) + _SAY * scores).argmax(axis=2, keepdims=True)

        shortfall = (_ENOUGH - np.take_along_axis(scores, label, 2)).clip(0)
        presence = sources.presence.clip(max=_SUREST)[..., None]
        odds = presence / (1 - presence) * np.exp(-_SUMMED_CLASSES - _DISTRUST * shortfall)
        revised = np.where(label == np.arange(classes), odds / (1 + odds), 0).astype(np.float32)
        vectors = sources.direction[:, :, None].repeat(classes, axis=2).astype(np.float32)
        if outputs.distance is None:
            return Outputs(revised, vectors)
        distance = np.take_along_axis(outputs.distance.reshape(frames, -1), sources.leader, 1)
        return Outputs(revised, vectors, distance[..., None].repeat(classes, axis=2))

    def _scores(self, sources: Sources, window: Window) -> np.ndarray:
        """The classifier's mean scores around each source, shaped as its activity."""
        middles, targets, timbres = [], [], []
        for start in range(0, window.count, SECOND):
            if found := targets_of(sources, start):
                second = Second(window.features, window.spec, window.lead + start)
                timbres += timbres_of(self.trunk, second, found)
                middles += [start + (SECOND - 1) / 2] * len(found)
                targets += found
        if not targets:
            return np.zeros_like(sources.activity)
        weights = np.array([[each.presence.sum()] for each in targets])
        values = np.hstack([weights * self.classifier.scores(np.array(timbres)), weights])
        directions = np.array([each.direction for each in targets])
        sums = _pooled(sources, np.array(middles), directions, values, REACH + SECOND // 2)
        return sums[..., :-1] / (sums[..., -1:] + _FEW_FRAMES)


def _pooled(
    sources: Sources, times: np.ndarray, directions: np.ndarray, values: np.ndarray, reach: int
) -> np.ndarray:
    """For each source, a sum of the rows of `values` that lie near it. `times` are ascending frames."""
    sums = []
    for start in range(0, len(sources.direction), REACH):
        own = sources.direction[start : start + REACH]
        near = slice(*np.searchsorted(times, [start - reach, start + REACH + reach]))
        lags = np.abs(start + np.arange(len(own))[:, None] - times[near])
        in_time = (1 - lags / reach).clip(0).astype(np.float32)
        cosines = (own @ directions[near].T).clip(0.5)  # less would give denormal numbers, which are slow
        sums.append((np.exp(_SHARPNESS * (cosines - 1)) * in_time[:, None]) @ values[near])
    return np.concatenate(sums)
