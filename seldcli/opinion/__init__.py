"""A second opinion on what a network heard: the tagger listens to each source, to name it or reject it.

Directions enter only through the angles between them, so turning a recording turns the answer.
Stored models depend on the constants here and in `beam` and `sources`, so any that is to change moves to
`Rules`.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from seldcli.features.windows import Window
from seldcli.opinion.beam import Second
from seldcli.opinion.classifier import Classifier
from seldcli.opinion.rules import Rules
from seldcli.opinion.sources import SECOND, Sources, sources_of, targets_of
from seldcli.opinion.trunk import Trunk
from seldcli.outputs import Outputs

_SHARPNESS = 60.0  # another direction's say halves at 9 degrees
_FEW_FRAMES = 0.3  # of presence, with a score of 0; they decide where the tagger heard nothing
_SUREST = 0.98
_BLOCK = 20  # label frames that are pooled for at once


def opinion_tensors(trunk: np.ndarray, grain: np.ndarray, classifier: Classifier) -> dict[str, np.ndarray]:
    """All that a model stores of an `Opinion`, with today's rules."""
    rules = {f"rules.{name}": np.array(value, np.float32) for name, value in Rules()._asdict().items()}
    return {"trunk": trunk, "grain": grain, **classifier._asdict(), **rules}


class Opinion:
    """From what `opinion_tensors` gave."""

    def __init__(self, tensors: Mapping[str, np.ndarray]) -> None:
        self.trunk = Trunk(tensors["trunk"], tensors["grain"])
        self.classifier = Classifier(*(tensors[name].astype(np.float32) for name in Classifier._fields))
        self.rules = Rules(*(tensors[f"rules.{name}"].item() for name in Rules._fields))
        # In label frames. Spans are whole seconds too, so the seconds that are heard do not depend on cuts.
        self.reach = round(self.rules.reach) * SECOND

    def revised(self, run: Callable[[Window], Outputs], window: Window) -> Outputs:
        """The outputs for a window's own frames, with one class a track. `run` gives the network's."""
        before = min(self.reach, window.lead)
        count = min(before + window.count + self.reach, window.frames - window.lead + before)
        wider = replace(window, lead=window.lead - before, count=count)
        return self._revise(run(wider), wider)[before : before + window.count]

    def _revise(self, outputs: Outputs, window: Window) -> Outputs:
        sources, rules = sources_of(outputs), self.rules
        frames, tracks, classes = sources.activity.shape
        times = np.arange(frames).repeat(tracks)
        directions, activity = sources.direction.reshape(-1, 3), sources.activity.reshape(-1, classes)
        shares = _pooled(sources, times, directions, activity, self.reach)
        shares /= shares.sum(axis=2, keepdims=True) + 1e-9
        naming, accepting = np.split(self._scores(sources, window), 2, axis=2)
        label = (np.log(shares + rules.network_doubt) + rules.say * naming).argmax(axis=2, keepdims=True)

        support = np.take_along_axis(accepting + rules.network_part * shares, label, 2)
        presence = sources.presence.clip(max=_SUREST)[..., None]
        shortfall = (rules.enough - support).clip(0)
        odds = presence / (1 - presence) * np.exp(rules.prior - rules.distrust * shortfall)
        revised = np.where(label == np.arange(classes), odds / (1 + odds), 0).astype(np.float32)
        vectors = sources.direction[:, :, None].repeat(classes, axis=2).astype(np.float32)
        if outputs.distance is None:
            return Outputs(revised, vectors)
        distance = np.take_along_axis(outputs.distance.reshape(frames, -1), sources.leader, 1)
        return Outputs(revised, vectors, distance[..., None].repeat(classes, axis=2))

    def _scores(self, sources: Sources, window: Window) -> np.ndarray:
        """The classifier's mean scores around each source, shaped (frames, sources, 2 * classes)."""
        middles, targets, timbres = [], [], []
        for start in range(0, window.count, SECOND):
            if found := targets_of(sources, start):
                second = Second(window.features, window.spec, window.lead + start)
                for target in found:
                    beam = second.beam(target.direction, target.rivals_among(found))
                    timbres.append(self.trunk.timbre(beam, target.presence))
                middles += [start + (SECOND - 1) / 2] * len(found)
                targets += found
        if not targets:
            return np.tile(np.zeros_like(sources.activity), 2)
        weights = np.array([[each.presence.sum()] for each in targets])
        values = np.hstack([weights * self.classifier.scores(np.array(timbres)), weights])
        directions = np.array([each.direction for each in targets])
        sums = _pooled(sources, np.array(middles), directions, values, self.reach + SECOND // 2)
        return sums[..., :-1] / (sums[..., -1:] + _FEW_FRAMES)


def _pooled(
    sources: Sources, times: np.ndarray, directions: np.ndarray, values: np.ndarray, reach: int
) -> np.ndarray:
    """For each source, a sum of the rows of `values` that lie near it. `times` are ascending frames."""
    sums = []
    for start in range(0, len(sources.direction), _BLOCK):
        own = sources.direction[start : start + _BLOCK]
        near = slice(*np.searchsorted(times, [start - reach, start + _BLOCK + reach]))
        lags = np.abs(start + np.arange(len(own))[:, None] - times[near])
        in_time = (1 - lags / reach).clip(0).astype(np.float32)
        cosines = (own @ directions[near].T).clip(0.5)  # less would give denormal numbers, which are slow
        sums.append((np.exp(_SHARPNESS * (cosines - 1)) * in_time[:, None]) @ values[near])
    return np.concatenate(sums)
