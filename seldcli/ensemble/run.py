"""Running models on labelled recordings to fit their ensemble."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from seldcli.ensemble.fit import Fitting, equal_ensemble, fit_ensemble, score
from seldcli.events import Events
from seldcli.io.modelfile import read_complete_model
from seldcli.jobs.workers import attempt, in_workers
from seldcli.metrics.validation import Evaluation
from seldcli.model import Model
from seldcli.nn.device import on_cores
from seldcli.outputs import Outputs
from seldcli.predict import Predictor, load_predictor
from seldcli.recordings.labelled import Labelled, all_or_none, in_order_of
from seldcli.recordings.origins import contents_of, contents_used, split_record
from seldcli.spec.common import LABEL_RATE

log = logging.getLogger(__name__)


class _Heard(NamedTuple):
    """One recording's labels, and what each member made of it."""

    reference: Events
    outputs: list[Outputs]


def _listen(paths: Sequence[Path], device: str | None, recording: Labelled) -> _Heard:
    members = [load_predictor(path, device, False) for path in paths]
    ensemble = Predictor(equal_ensemble([each.model for each in members]), device, members=members)
    array = ensemble.model.arrays[0]
    fold = recording.fold_for(array)
    spans: list[list[Outputs]] = [[] for _ in members]
    for features in ensemble.windows(recording.source):
        for member, own_spans in zip(members, spans, strict=True):
            own_spans.append(member.outputs(features, fold))
    outputs = [Outputs.concatenate(own_spans) for own_spans in spans]
    return _Heard(recording.events_for(array, min(map(len, outputs))), outputs)


def _named(name: str, model: Model, contents: Sequence[set[str]]) -> str:
    """The name of a row of scores, which says so if the model knows some of the recordings by heart."""
    trained_on = contents_used(model, "train")
    known = sum(not trained_on.isdisjoint(each) for each in contents)
    return f"{name} (trained on {known} of the {len(contents)} recordings)" if known else name


def _report(rows: Sequence[tuple[str, Evaluation]]) -> None:
    width = max(len(name) for name, _ in rows)
    log.info(f"{'':{width}}     ER      F  error  recall   SELD")
    for name, each in rows:
        log.info(
            f"{name:{width}}  {each.er:.3f}  {each.f:.3f} {each.le:5.1f}°   {each.lr:.3f}  {each.seld:.3f}"
        )


def fit_models(
    paths: Sequence[Path],
    fitting: Fitting,
    recordings: Sequence[Labelled],
    device: str | None = None,
    cores: int = 1,
) -> Model:
    """The ensemble of the models at `paths`. Each one's score on the recordings is logged beside its own."""
    members = [read_complete_model(path) for path in paths]
    recordings = in_order_of(recordings, equal_ensemble(members).classes)
    with on_cores(1):
        on_cpu = all(load_predictor(path, device, False).device == "cpu" for path in paths)
        work = partial(attempt, partial(_listen, paths, device))
        heard = all_or_none(in_workers(work, recordings, cores if on_cpu else 1))
    references = [each.reference for each in heard]
    ensemble, scores = fit_ensemble(members, fitting, references, [each.outputs for each in heard])

    contents = list(map(contents_of, recordings))
    rows = []
    for number, (path, member) in enumerate(zip(paths, members, strict=True)):
        own = score(references, [each.outputs[number] for each in heard], member.thresholds, fitting.edition)
        rows.append((_named(str(path), member, contents), own))
    rows += [(_named(name, ensemble, contents), figures) for name, figures in scores.items()]
    _report(rows)

    seconds = sum(len(each.outputs[0]) for each in heard) / LABEL_RATE
    record = {
        "stage": "ensemble",
        "recordings": len(recordings),
        "splits": {"fit": split_record(recordings, seconds)},
        "edition": fitting.edition,
        "curve": [],
    }
    ensemble.training = [record]
    return ensemble
