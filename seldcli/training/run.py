"""One stage of training, from labelled recordings to a model file."""

import hashlib
import json
import logging
import math
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from seldcli import __version__
from seldcli.errors import SeldError
from seldcli.io import sidecar
from seldcli.io.modelfile import read_model, write_model
from seldcli.model import Model, NetworkSpec, Stage
from seldcli.nn.inference import load_network, place
from seldcli.nn.network import Network
from seldcli.nn.networks import design
from seldcli.nn.recipe import Recipe
from seldcli.recordings.augment import mixed_copies
from seldcli.recordings.labelled import Labelled, choose_classes
from seldcli.spec.common import LABEL_RATE
from seldcli.spec.training import TrainingOptions
from seldcli.training.checkpoint import Checkpoint
from seldcli.training.data import Example, Segments
from seldcli.training.distributed import Ranks, choose_ranks
from seldcli.training.examples import Scorer, prepare
from seldcli.training.loop import Budget, Loop, Validation, Watcher
from seldcli.training.plan import plan, starting_stage
from seldcli.training.split import apart_from, hold_out

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Training:
    """`validation` of None holds out some of the recordings; an empty one trains on everything."""

    recordings: Sequence[Labelled]
    out: Path
    stage: Stage = "joint"
    options: TrainingOptions = field(default_factory=TrainingOptions)
    validation: Sequence[Labelled] | None = None
    parent: Path | None = None  # the first stage's model, or one to fine-tune
    resume: bool = False
    device: str | None = None
    cores: int = 1
    started: float = field(default_factory=time.monotonic)  # what `options.minutes` counts from

    def run(self, watch: Watcher | None = None) -> Model:
        """Train, and write the model to `out`."""
        parent = read_model(self.parent) if self.parent else None
        inherited = parent.networks[starting_stage(parent, self.stage)] if parent else None
        classes = self._classes(parent)
        training, validation = self._split(classes)
        spec, recipe = plan(training, len(classes), self.stage, self.options, inherited)
        deadline = self.started + 60 * (self.options.minutes or math.inf)
        checkpoint = Checkpoint(
            self.out.with_name(f"{self.out.name}.checkpoint"), self._identity(), self.resume
        )
        ranks = choose_ranks(self.device, self.cores, recipe.batch)
        with self._scratch(ranks) as scratch:
            if self.options.mix:
                copies = mixed_copies(training, scratch, self.options.mix, self.options.seed)
                training += [each.with_classes(classes) for each in copies]
            examples = prepare([*training, *validation], spec.features, scratch, self.cores, deadline)
            trained, held = examples[: len(training)], examples[len(training) :]
            model = self._fit(trained, held, spec, recipe, parent, checkpoint, ranks, watch)
        model.classes = classes
        if not ranks.rank:
            write_model(self.out, model)
            checkpoint.path.unlink(missing_ok=True)
        return model

    def _classes(self, parent: Model | None) -> tuple[str, ...]:
        recordings, given = [*self.recordings, *(self.validation or ())], self.options.classes
        if not (parent and self.stage == "doa"):
            return choose_classes(recordings, given, parent.classes if parent else ())
        if given and parent.classes not in (given, choose_classes(recordings, given)):
            raise SeldError(f"--classes differs from those of {self.parent}: {', '.join(parent.classes)}")
        return parent.classes

    def _split(self, classes: Sequence[str]) -> tuple[list[Labelled], list[Labelled]]:
        recordings = [each.with_classes(classes) for each in self.recordings]
        if self.validation is None:
            validation = hold_out(recordings)
        else:
            validation = [each.with_classes(classes) for each in self.validation]
        return apart_from(recordings, validation), validation

    def _identity(self) -> str:
        files = [path for each in (*self.recordings, *(self.validation or ())) for path in each.files]
        files += [self.parent] if self.parent else []
        reading = dict(vars(self.recordings[0].source.options))
        if not reading["array"]:
            del reading["array"]  # as in checkpoints of version 1
        settings = [self.stage, self.options, self.validation is None, reading]
        return hashlib.sha256(
            json.dumps([settings, sidecar.fingerprints(files)], default=vars).encode()
        ).hexdigest()

    @contextmanager
    def _scratch(self, ranks: Ranks) -> Iterator[Path]:
        """Beside the model, since /tmp may be in memory. The next run clears a killed one's."""
        folder = self.out.with_name(f".{self.out.name}.features{ranks.rank}")
        folder.mkdir(parents=True, exist_ok=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder)

    def _start(self, spec: NetworkSpec, segments: Segments, parent: Model | None) -> Network:
        torch.manual_seed(self.options.seed + (self.stage == "doa"))
        network = design(spec.name).build(spec)
        if not parent or self.stage == "doa":
            rng = np.random.default_rng([self.options.seed, 0, 2])
            network.calibrate(
                iter(lambda: segments.load(rng.integers(len(segments.starts), size=4), rng).features, None),
                segments.recipe,
            )
        if not parent:
            return network
        # The second stage takes the convolution blocks; fine-tuning takes all that a new class list leaves.
        shapes = {name: tensor.shape for name, tensor in network.state_dict().items()}
        kept = "encoder." if self.stage == "doa" else ""
        weights = parent.weights(starting_stage(parent, self.stage)).items()
        taken = {
            name: array
            for name, array in weights
            if name.startswith(kept) and shapes.get(name) == array.shape
        }
        network.load_state_dict(
            {name: torch.from_numpy(array) for name, array in taken.items()}, strict=False
        )
        return network

    def _budget(self, recipe: Recipe, per_epoch: int) -> Budget:
        options, usual = self.options, recipe.epochs * per_epoch
        if recipe.steps:
            usual = min(max(usual, recipe.steps[0]), recipe.steps[1])
        if options.minutes:
            return Budget(self.started, None, 60 * options.minutes, usual)
        return Budget(self.started, options.steps or (options.epochs or 0) * per_epoch or usual, None, usual)

    def _fit(
        self,
        training: Sequence[Example],
        validation: Sequence[Example],
        spec: NetworkSpec,
        recipe: Recipe,
        parent: Model | None,
        checkpoint: Checkpoint,
        ranks: Ranks,
        watch: Watcher | None,
    ) -> Model:
        segments = Segments(training, spec, replace(recipe, batch=ranks.batch), self.options.seed)
        network = place(self._start(spec, segments, parent), ranks.device)
        first = parent if self.stage == "doa" else None
        threshold = first.thresholds[0] if first else recipe.threshold
        frames = [sum(each.frames for each in examples) for examples in (training, validation)]
        parameters = sum(each.numel() for each in network.parameters())
        if not ranks.rank:
            minutes = [f"{count / LABEL_RATE / 60:.1f} min" for count in frames]
            log.info(
                f"{spec.name}, {parameters:,} parameters, on {ranks.device}: {len(training)} recordings "
                f"({minutes[0]}) to train on, {len(validation)} ({minutes[1]}) to validate on"
            )
        scorer = Scorer(
            validation, self.stage, threshold, load_network(first, "sed", ranks.device) if first else None
        )
        budget = self._budget(recipe, -(-segments.per_epoch // ranks.count))
        judge = Validation(scorer, frames[1]) if validation else None
        history, weights = Loop(network, self.stage, segments, budget, judge, checkpoint, ranks).run(watch)
        record = {
            "stage": self.stage,
            "seld": __version__,
            "parameters": parameters,
            "recordings": len(training),
            "validation_recordings": len(validation),
            "fine_tuned": bool(parent and not first),
            "options": {**asdict(self.options), "classes": None},
            "recipe": {**asdict(recipe), "augment": sorted(recipe.augment)},
            "steps": history.step,
            "kept_step": history.kept_step or history.step,
            "curve": history.curve,
        }
        tensors = {f"{self.stage}.{name}": array for name, array in weights.items()}
        model = Model((), (threshold,) * spec.classes, tensors, {self.stage: spec}, training=[record])
        if first:
            model.tensors |= {f"sed.{name}": array for name, array in first.weights("sed").items()}
            model.networks = {"sed": first.networks["sed"], "doa": spec}
            model.training = [first.training[0], record]
        return model
