"""An ensemble from its members' outputs on labelled recordings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from seldcli.classes import plain
from seldcli.combine import PLAIN_DIRECTIONS, calibrated, combine, stack
from seldcli.decode import decode
from seldcli.errors import SeldError
from seldcli.events import Events
from seldcli.metrics.validation import Evaluation, evaluate
from seldcli.microphones import STEREO
from seldcli.model import Model
from seldcli.outputs import Outputs
from seldcli.spec.common import LABEL_RATE
from seldcli.spec.scoring import DEFAULT_EDITION
from seldcli.targets import Targets

_THRESHOLDS = np.arange(1, 20) / 20
# A class has few different sounds to validate on. So it pays, in F-score, for leaving what suits all classes.
_PRICE_OF_SELD, _HIGHEST_PRICE = 3, 0.2
_PAPER_EDITIONS = {"mean": 2020, "regression": 2019, "equal": 2019}  # of Wang's method, and of Mazzon's two


@dataclass(frozen=True)
class Fitting:
    """How an ensemble is made."""

    method: str = "mean"
    edition: int = DEFAULT_EDITION  # of the metrics that choose thresholds, and of the scores shown
    plain_directions: bool = False  # as in the papers: a member's direction counts however little it hears

    @classmethod
    def of(cls, method: str, recipe: str, edition: int | None = None) -> "Fitting":
        if recipe == "paper":
            return cls(method, edition or _PAPER_EDITIONS[method], plain_directions=True)
        return cls(method, edition or DEFAULT_EDITION)


def _common_classes(members: Sequence[Model]) -> tuple[str, ...]:
    """The members' one class list. A member without names joins any that have as many classes."""
    named = [member.names for member in members if member.names]
    spellings = {tuple(map(plain, names)) for names in named}
    if len(spellings) > 1 or len({len(member.classes) for member in members}) > 1:
        lists = " and ".join(dict.fromkeys(f"({', '.join(member.classes)})" for member in members))
        raise SeldError(f"the members have different classes: {lists}", "train them with the same --classes")
    return named[0] if named else members[0].classes


def equal_ensemble(members: Sequence[Model], plain_directions: bool = False) -> Model:
    """The mean with equal weights, which needs no data."""
    for member in members:
        member.require_directions()
    classes = _common_classes(members)
    tensors = {PLAIN_DIRECTIONS: np.ones(1, np.float32)} if plain_directions else {}
    ensemble = Model(classes, (0.5,) * len(classes), tensors, members=list(members), method="equal")
    if STEREO in ensemble.arrays and len(ensemble.arrays) > 1:
        raise SeldError("a stereo model cannot join those of other arrays")
    return ensemble


def score(
    references: Sequence[Events], outputs: Sequence[Outputs], thresholds: ArrayLike, edition: int
) -> Evaluation:
    pairs = [(truth, decode(each, thresholds)) for truth, each in zip(references, outputs, strict=True)]
    seconds = [len(each) / LABEL_RATE for each in outputs]
    return evaluate(pairs, outputs[0].activity.shape[-1], edition, seconds)


def choose_thresholds(
    references: Sequence[Events], outputs: Sequence[Outputs], edition: int = DEFAULT_EDITION
) -> tuple[float, ...]:
    """Each class's best by F-score. Neighbouring thresholds vote too, so that a lucky spike does not win."""
    trials = [score(references, outputs, threshold, edition) for threshold in _THRESHOLDS]
    overall = np.array([trial.seld for trial in trials])
    price = np.minimum(_PRICE_OF_SELD * (overall - overall.min()), _HIGHEST_PRICE)
    net = np.stack([trial.class_f for trial in trials]) - price[:, None]  # (thresholds, classes)
    padded = np.pad(net, [(1, 1), (0, 0)], "edge")
    with_neighbours = padded[:-2] + 2 * net + padded[2:]
    tie_break = 1e-6 * np.abs(_THRESHOLDS - 0.5)[:, None]  # towards one half
    return tuple(_THRESHOLDS[(with_neighbours - tie_break).argmax(axis=0)].tolist())


def _stacked(members: Sequence[Model], outputs: Sequence[Outputs]) -> Outputs:
    return stack([calibrated(own, member.thresholds) for member, own in zip(members, outputs, strict=True)])


def _targets(truth: Events, members: Outputs) -> Outputs:
    """The labels, on the tracks where the members put each source."""
    mean = combine(members)
    frames, tracks, classes = mean.activity.shape
    dense = Targets.of(truth).dense(0, frames, tracks, classes)
    return stack([mean, dense])[1] if tracks > 1 else dense


def _weights(
    fitting: Fitting, references: Sequence[Events], stacks: Sequence[Outputs]
) -> dict[str, np.ndarray]:
    from seldcli.ensemble.weights import fit_mean, fit_regression  # scipy is slow to import

    pooled = Outputs(
        np.concatenate([each.activity for each in stacks], axis=1),
        np.concatenate([each.vectors for each in stacks], axis=1),
    )
    targets = Outputs.concatenate(list(map(_targets, references, stacks)))
    if fitting.method == "regression":
        return fit_regression(pooled, targets)
    return fit_mean(pooled, targets, fitting.plain_directions)


def fit_ensemble(
    members: Sequence[Model],
    fitting: Fitting,
    references: Sequence[Events],
    outputs: Sequence[Sequence[Outputs]],
) -> tuple[Model, dict[str, Evaluation]]:
    """The ensemble and its scores. `outputs` holds, for each reference, those of every member."""
    method, edition = fitting.method, fitting.edition
    ensemble = replace(equal_ensemble(members, fitting.plain_directions), method=method)
    if not any(map(len, references)):
        raise SeldError("the labels hold no events to fit on")
    stacks = [_stacked(members, each) for each in outputs]
    if method == "regression" or (method == "mean" and len(members) > 1):
        ensemble.tensors |= _weights(fitting, references, stacks)
    combined = [combine(each, ensemble.tensors) for each in stacks]
    scores = {"ensemble": score(references, combined, ensemble.thresholds, edition)}
    if method == "mean":
        ensemble.thresholds = choose_thresholds(references, combined, edition)
        scores["with thresholds"] = score(references, combined, ensemble.thresholds, edition)
    return ensemble, scores
