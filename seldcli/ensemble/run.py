"""Running models on labelled recordings to fit their ensemble."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from seldcli.ensemble.fit import equal_ensemble, fit_ensemble, score
from seldcli.events import Events
from seldcli.io.modelfile import read_complete_model
from seldcli.jobs.workers import attempt, in_workers
from seldcli.metrics.validation import Evaluation
from seldcli.microphones import STEREO
from seldcli.model import Model
from seldcli.nn.device import use_cores
from seldcli.outputs import Outputs
from seldcli.predict import Predictor, load_predictor
from seldcli.recordings.labelled import Labelled, all_or_none

log = logging.getLogger(__name__)


def _answers(paths: Sequence[Path], device: str | None, recording: Labelled) -> tuple[Events, list[Outputs]]:
    members = [load_predictor(path, device, False) for path in paths]
    ensemble = Predictor(equal_ensemble([each.model for each in members]), device, members=members)
    spans = [[each.answer(features) for each in members] for features in ensemble.windows(recording.source)]
    outputs = [Outputs.concatenate(parts) for parts in zip(*spans, strict=True)]
    events = recording.within(min(map(len, outputs)))
    return events.folded() if ensemble.model.arrays == (STEREO,) else events, outputs


def _report(rows: Sequence[tuple[str, Evaluation]]) -> None:
    width = max(len(name) for name, _ in rows)
    log.info(f"{'':{width}}     ER      F  error  recall   SELD")
    for name, each in rows:
        log.info(
            f"{name:{width}}  {each.er:.3f}  {each.f:.3f} {each.le:5.1f}°   {each.lr:.3f}  {each.seld:.3f}"
        )


def fit_models(
    paths: Sequence[Path],
    method: str,
    recordings: Sequence[Labelled],
    device: str | None = None,
    cores: int = 1,
) -> Model:
    """The ensemble of the models at `paths`. Each one's score on the recordings is logged beside its own."""
    members = [read_complete_model(path) for path in paths]
    classes = equal_ensemble(members).classes
    use_cores(1)
    on_cpu = all(load_predictor(path, device, False).device.type == "cpu" for path in paths)
    work = partial(attempt, partial(_answers, paths, device))
    answers = all_or_none(
        in_workers(work, [each.with_classes(classes) for each in recordings], cores if on_cpu else 1)
    )
    references, outputs = [events for events, _ in answers], [each for _, each in answers]
    ensemble, scores = fit_ensemble(members, method, references, outputs)
    own = [
        score(references, each, member.thresholds)
        for member, each in zip(members, zip(*outputs, strict=True), strict=True)
    ]
    _report([*zip(map(str, paths), own, strict=True), *scores.items()])
    ensemble.training = [{"stage": "ensemble", "recordings": len(recordings), "curve": []}]
    return ensemble
