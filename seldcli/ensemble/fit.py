"""An ensemble from its members' outputs on labelled recordings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from seldcli.classes import plain
from seldcli.combine import calibrated, combine, stack
from seldcli.decode import decode
from seldcli.errors import SeldError
from seldcli.events import Events
from seldcli.metrics.validation import Evaluation, evaluate
from seldcli.microphones import STEREO
from seldcli.model import Model
from seldcli.outputs import Outputs
from seldcli.targets import Labels

_THRESHOLDS = np.arange(1, 20) / 20
# A class has few different sounds to validate on. So it pays, in F-score, for leaving what suits all classes.
_PRICE_OF_SELD, _HIGHEST_PRICE = 3, 0.2


def equal_ensemble(members: Sequence[Model]) -> Model:
    """The plain mean, which needs no data."""
    for member in members:
        member.require_directions()
    named = {tuple(map(plain, member.names)): member.names for member in reversed(members) if member.names}
    if len(named) > 1 or len({len(member.classes) for member in members}) > 1:
        lists = " and ".join(dict.fromkeys(f"({', '.join(member.classes)})" for member in members))
        raise SeldError(f"the members have different classes: {lists}; train them with the same --classes")
    classes = next(iter(named.values()), members[0].classes)
    ensemble = Model(classes, (0.5,) * len(classes), {}, members=list(members), method="equal")
    if STEREO in ensemble.arrays and len(ensemble.arrays) > 1:
        raise SeldError("a stereo model cannot join four-channel ones")
    return ensemble


def score(references: Sequence[Events], outputs: Sequence[Outputs], thresholds: ArrayLike) -> Evaluation:
    pairs = [(truth, decode(each, thresholds)) for truth, each in zip(references, outputs, strict=True)]
    return evaluate(pairs, outputs[0].activity.shape[-1])


def choose_thresholds(references: Sequence[Events], outputs: Sequence[Outputs]) -> tuple[float, ...]:
    """Each class's best by F-score. Neighbouring thresholds vote too, so that a lucky spike does not win."""
    trials = [score(references, outputs, threshold) for threshold in _THRESHOLDS]
    shared = np.array([trial.seld for trial in trials])
    price = np.minimum(_PRICE_OF_SELD * (shared - shared.min()), _HIGHEST_PRICE)
    scores = np.stack([trial.class_f for trial in trials]) - price[:, None]
    padded = np.pad(scores, [(1, 1), (0, 0)], "edge")
    merit = padded[:-2] + 2 * scores + padded[2:] - 1e-6 * np.abs(_THRESHOLDS - 0.5)[:, None]
    return tuple(_THRESHOLDS[merit.argmax(axis=0)].tolist())


def _targets(truth: Events, members: Outputs) -> Outputs:
    """The labels, on the tracks where the members put each source."""
    mean = combine(members)
    dense = Labels.of(truth).dense(0, *mean.activity.shape)
    return stack([mean, dense])[1] if mean.activity.shape[1] > 1 else dense


def fit_ensemble(
    members: Sequence[Model], method: str, references: Sequence[Events], outputs: Sequence[Sequence[Outputs]]
) -> tuple[Model, dict[str, Evaluation]]:
    """The ensemble and its scores. `outputs` holds, for each reference, those of every member."""
    ensemble = replace(equal_ensemble(members), method=method)
    if not any(map(len, references)):
        raise SeldError("the labels hold no events to fit on")
    stacks = [
        stack([calibrated(o, m.thresholds) for o, m in zip(each, members, strict=True)]) for each in outputs
    ]
    if method == "regression" or (method == "mean" and len(members) > 1):
        from seldcli.ensemble.weights import fit_mean, fit_regression

        pooled = Outputs(
            np.concatenate([each.activity for each in stacks], axis=1),
            np.concatenate([each.vectors for each in stacks], axis=1),
        )
        targets = Outputs.concatenate(list(map(_targets, references, stacks)))
        ensemble.tensors = (fit_mean if method == "mean" else fit_regression)(pooled, targets)
    combined = [combine(each, ensemble.tensors) for each in stacks]
    scores = {"ensemble": score(references, combined, ensemble.thresholds)}
    if method == "mean":
        ensemble.thresholds = choose_thresholds(references, combined)
        scores["with thresholds"] = score(references, combined, ensemble.thresholds)
    return ensemble, scores
