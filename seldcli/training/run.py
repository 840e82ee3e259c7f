"""One stage of training, from labelled recordings to a model file."""

import logging
import math
import shutil
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from seldcli import __version__
from seldcli.errors import SeldError, naming
from seldcli.io.identity import digest, digest_of
from seldcli.io.modelfile import read_model, write_model
from seldcli.model import OPINION, Model, NetworkSpec, Stage
from seldcli.nn.device import on_cores, private_randomness, use_cores
from seldcli.nn.inference import load_network, place
from seldcli.nn.network import Network
from seldcli.nn.recipe import Recipe
from seldcli.opinion import Opinion
from seldcli.recordings.augment import mixed_copies
from seldcli.recordings.labelled import Labelled, choose_classes, in_order_of
from seldcli.recordings.origins import clips_record, contents_of, contents_used, split_record
from seldcli.spec.training import TrainingOptions
from seldcli.synth.background import Backgrounds
from seldcli.training import checkpoint_v1
from seldcli.training.budget import Budget, batch_size, steps_per_epoch
from seldcli.training.checkpoint import Checkpoint, stored_record
from seldcli.training.data import Segments
from seldcli.training.distributed import Ranks, choose_ranks
from seldcli.training.examples import Example, prepare, seconds_of
from seldcli.training.loop import Loop, Watcher
from seldcli.training.opinion import choose_tagger, fit_opinion
from seldcli.training.plan import choose_network, choose_recipe, edition_for, network_spec, starting_stage
from seldcli.training.split import apart_from, hold_out
from seldcli.training.start import first_network
from seldcli.training.surroundings import GENERATED_KINDS, WithSurroundings, require_foa_maps
from seldcli.training.validation import Validation

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plan:
    """All that is settled before any audio is read."""

    parent: Model | None
    classes: tuple[str, ...]
    training: list[Labelled]
    validation: list[Labelled]
    spec: NetworkSpec
    recipe: Recipe
    checkpoint: Checkpoint
    resumes: bool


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
    force: bool = False  # whether to replace any checkpoint
    owns_process: bool = False  # as a command does, which may then tune it for good
    backgrounds: Backgrounds | None = None  # recordings in which none of the classes sounds

    def run(self, watch: Watcher | None = None) -> Model:
        """Train, and write the model to `out`."""
        plan = self._plan()
        ranks = choose_ranks(self.device, self.cores, plan.recipe.batch)
        if self.owns_process:
            use_cores(ranks.cores)
        with (
            on_cores(ranks.cores),
            private_randomness(ranks.device),
            ranks.connected(),
            self._scratch(ranks) as scratch,
        ):
            trained, held = self._examples(plan, scratch)
            model = self._fit(plan, trained, held, ranks, watch)
        if ranks.leads:
            write_model(self.out, model)
            plan.checkpoint.path.unlink(missing_ok=True)
        return model

    @property
    def _all_recordings(self) -> list[Labelled]:
        return [*self.recordings, *(self.validation or ())]

    def _plan(self) -> Plan:
        parent = read_model(self.parent) if self.parent else None
        if parent and self.parent:
            with naming(self.parent):
                parent.require_weights()
        inherited = parent.networks[starting_stage(parent, self.stage)] if parent else None
        checkpoint_path = Path(f"{self.out}.checkpoint")
        stored = {} if self.force and not self.resume else stored_record(checkpoint_path)
        is_v1_run = bool(stored and self.recordings) and stored.get("identity") == self._identity_v1()

        classes = self._classes(parent, is_v1_run)
        training, validation = self._split(classes)
        spec, recipe = self._network(training, validation, len(classes), inherited, is_v1_run)
        recipe = replace(recipe, edition=recipe.edition or edition_for(spec))

        identity = stored["identity"] if is_v1_run else self._identity(classes)
        checkpoint = Checkpoint(checkpoint_path, identity, self._contents())
        resumes = checkpoint.should_resume(stored, self.resume, self.force)
        return Plan(parent, classes, training, validation, spec, recipe, checkpoint, resumes)

    def _network(
        self,
        training: list[Labelled],
        validation: list[Labelled],
        classes: int,
        parent: NetworkSpec | None,
        as_in_v1: bool,
    ) -> tuple[NetworkSpec, Recipe]:
        name, features = choose_network([*training, *validation], self.options, parent)
        recipe = choose_recipe(name, self.stage, self.options, parent)
        if as_in_v1:
            recipe = checkpoint_v1.recipe(recipe, self.options)
            features = checkpoint_v1.features(features)
        generated = sorted(recipe.augment & GENERATED_KINDS)
        if self.backgrounds or generated:
            option = "--background" if self.backgrounds else f"--augment {generated[0]}"
            require_foa_maps(features, option, "give such recordings as INPUT, each with an empty label file")
        spec = network_spec(name, features, recipe, training, classes, self.stage, self.options.width, parent)
        return spec, recipe

    def _contents(self) -> frozenset[str]:
        """What tells this run's checkpoint from that of other data."""
        return frozenset().union(*map(contents_of, self._all_recordings))

    def _classes(self, parent: Model | None, as_in_v1: bool) -> tuple[str, ...]:
        recordings, given = self._all_recordings, self.options.classes
        if parent and self.stage == "doa":
            if given and parent.classes not in (given, choose_classes(recordings, given)):
                raise SeldError(f"--classes differs from those of {self.parent}: {', '.join(parent.classes)}")
            return parent.classes
        choose = checkpoint_v1.classes if as_in_v1 else choose_classes
        return choose(recordings, given, parent.classes if parent else ())

    def _split(self, classes: Sequence[str]) -> tuple[list[Labelled], list[Labelled]]:
        """The recordings to train on and to validate on, with their classes numbered as the model's."""
        if self.stage == "doa" and not self.options.classes:
            numbered = in_order_of(self._all_recordings, classes)
        else:
            numbered = [each.with_classes(classes) for each in self._all_recordings]
        recordings, validation = numbered[: len(self.recordings)], numbered[len(self.recordings) :]
        if self.validation is None:
            validation = hold_out(recordings)
        return apart_from(recordings, validation), validation

    def _identity(self, classes: Sequence[str]) -> str:
        """Stands for the data and settings, wherever the files lie. Options count only where they are set."""
        data: list[Any] = [
            [list(map(digest, each.files)), each.source.options.to_json(), each.dialect, each.weight]
            for each in self._all_recordings
        ]
        if self.backgrounds:
            data.append(list(map(digest, self.backgrounds.files)))
        validated = None if self.validation is None else len(self.validation)
        parent = digest(self.parent) if self.parent else None
        return digest_of([self.stage, self.options.changed(), classes, data, validated, parent])

    def _identity_v1(self) -> str:
        holds_out = self.validation is None
        return checkpoint_v1.identity(self._all_recordings, self.parent, self.stage, self.options, holds_out)

    @contextmanager
    def _scratch(self, ranks: Ranks) -> Iterator[Path]:
        """A folder beside the model, since /tmp may be in memory. The next run clears a killed one's."""
        out = Path(self.out)
        folder = out.with_name(f".{out.name}.features{ranks.rank}")
        folder.mkdir(parents=True, exist_ok=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder)

    def _examples(self, plan: Plan, scratch: Path) -> tuple[list[Example], list[Example]]:
        """Those to train on, with any mixed copies, and those to validate on."""
        training = list(plan.training)
        if self.options.mix:
            if any(each.source.is_features for each in training):
                advice = "or run `seld augment --mix` before `seld features`"
                raise SeldError("--mix adds waveforms, so it needs audio", advice)
            copies = mixed_copies(training, scratch, self.options.mix, self.options.seed)
            training += [each.with_classes(plan.classes) for each in copies]
        deadline = self.started + 60 * (self.options.minutes or math.inf)
        examples = prepare([*training, *plan.validation], plan.spec.features, scratch, self.cores, deadline)
        return examples[: len(training)], examples[len(training) :]

    def _segments(self, plan: Plan, trained: list[Example], recipe: Recipe) -> Segments:
        if self.backgrounds or recipe.augment & GENERATED_KINDS:
            return WithSurroundings(trained, plan.spec, recipe, self.options.seed, self.backgrounds)
        return Segments(trained, plan.spec, recipe, self.options.seed)

    def _data_in_words(self, plan: Plan, trained: list[Example]) -> str:
        return f"{len(trained)} recordings ({seconds_of(trained) / 60:.1f} min)"

    def _fit(
        self, plan: Plan, trained: list[Example], held: list[Example], ranks: Ranks, watch: Watcher | None
    ) -> Model:
        spec, recipe = plan.spec, plan.recipe
        resumed = plan.checkpoint.history() if plan.resumes else None
        batch = batch_size(recipe, self.options, trained, ranks, resumed)
        segments = self._segments(plan, trained, replace(recipe, batch=batch))
        network = place(first_network(segments, self.stage, plan.parent), ranks.device)
        record = self._record(plan, network, trained, held)
        if ranks.leads:
            log.info(
                f"{spec.name}, {record['parameters']:,} parameters, on {ranks.device}: "
                f"{self._data_in_words(plan, trained)} to train on, "
                f"{len(held)} ({seconds_of(held) / 60:.1f} min) to validate on"
            )

        opinion = {}
        if ranks.leads and (tagger := choose_tagger(self.options.tagger, spec, self.stage)):
            own_segments = self._segments(plan, trained, recipe)
            is_tuning = plan.parent is not None and self.stage == "joint"
            opinion = fit_opinion(tagger, own_segments, self.options.minutes, self.backgrounds, is_tuning)
        record["tagger"] = "yamnet" if opinion else "none"

        first_stage = plan.parent if self.stage == "doa" else None
        threshold = first_stage.thresholds[0] if first_stage else recipe.threshold
        detector = load_network(first_stage, "sed", ranks.device) if first_stage else None
        assert recipe.edition
        validation = None
        if held:
            revising = Opinion(opinion) if opinion else None
            validation = Validation(held, self.stage, threshold, recipe.edition, detector, revising)
        budget = Budget.of(self.options, recipe, steps_per_epoch(segments, ranks), self.started)
        loop = Loop(network, self.stage, segments, budget, validation, plan.checkpoint, ranks)
        if plan.resumes:
            loop.resume()
        history, weights = loop.run(watch)

        record |= {"steps": history.step, "kept_step": history.kept_step or history.step}
        record |= {"batch": history.batch, "curve": history.curve}
        if validation and validation.opinion:
            record["with_opinion"] = loop.validate_with_opinion(validation, weights)
        tensors = {f"{self.stage}.{name}": array for name, array in weights.items()}
        tensors |= {f"{OPINION}.{name}": array for name, array in opinion.items()}
        model = Model(
            plan.classes, (threshold,) * spec.classes, tensors, {self.stage: spec}, training=[record]
        )
        if first_stage:
            model.tensors |= {f"sed.{name}": array for name, array in first_stage.weights("sed").items()}
            model.networks = {"sed": first_stage.networks["sed"], "doa": spec}
            model.training = [first_stage.training[0], record]
        return model

    def _data_record(self, plan: Plan, trained: list[Example], held: list[Example]) -> dict[str, Any]:
        originals = trained[: len(plan.training)]  # without the copies of --mix
        splits = {
            "train": split_record(plan.training, seconds_of(originals)),
            "val": split_record(plan.validation, seconds_of(held)),
        }
        if self.backgrounds:
            splits["background"] = clips_record(self.backgrounds.files)
        return {"recordings": len(trained), "validation_recordings": len(held), "splits": splits}

    def _record(
        self, plan: Plan, network: Network, trained: list[Example], held: list[Example]
    ) -> dict[str, Any]:
        """What the model remembers of this stage's data and settings."""
        record = {
            "stage": self.stage,
            "seld": __version__,
            "parameters": sum(each.numel() for each in network.parameters()),
            **self._data_record(plan, trained, held),
            "fine_tuned": bool(plan.parent) and self.stage != "doa",
            "options": {**asdict(self.options), "classes": None},
            "recipe": {**asdict(plan.recipe), "augment": sorted(plan.recipe.augment)},
        }
        weights = Counter(f"{each.weight:g}" for each in plan.training)
        if len(weights) > 1:
            record["recordings_by_weight"] = dict(weights)
        if plan.parent and self.stage != "doa":
            record["pretrained_on"] = sorted(contents_used(plan.parent, "train"))
        return record
