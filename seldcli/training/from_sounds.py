"""Training from a folder of clips for each class, on scenes that are made as it goes."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import soxr

from seldcli.classes import order_exactly, positions
from seldcli.errors import SeldError
from seldcli.features.extract import extract
from seldcli.io import featurefile
from seldcli.io.featurefile import FeatureFile
from seldcli.io.identity import digest, digest_of
from seldcli.microphones import FOA
from seldcli.model import Model, NetworkSpec
from seldcli.nn.networks import design
from seldcli.nn.recipe import Recipe
from seldcli.presets import FeatureSpec, feature_spec
from seldcli.recordings.labelled import Labelled, in_order_of
from seldcli.recordings.origins import clips_record
from seldcli.spec.scenes import SYNTH_RATE, SceneSettings
from seldcli.spec.training import NETWORKS
from seldcli.synth.library import HeldSounds, SoundFolder
from seldcli.synth.scene import make_scene
from seldcli.synth.stems import LONGEST_SOUND, PAUSE, RT60
from seldcli.synth.variation import Varied
from seldcli.targets import Targets
from seldcli.training.data import Segments
from seldcli.training.examples import Example
from seldcli.training.plan import choose_network, choose_recipe, network_spec
from seldcli.training.run import Plan, Training
from seldcli.training.scenes import SceneSegments
from seldcli.training.split import FEWEST_CLIPS, hold_out_clips
from seldcli.training.surroundings import require_foa_maps

log = logging.getLogger(__name__)

_TRACKS = 2  # sources of one class at once
_BEARINGS_THRESHOLD = 0.25  # it is less sure of real sounds than of the few clips and simulated rooms
_VALIDATION_SCENE = SceneSettings(seconds=20, rt60=RT60, label_pause=PAUSE)
_VALIDATION_SCENES = 16
_STEPS_A_SCENE = 25  # a run of fewer steps has fewer of them


@dataclass(frozen=True)
class SoundTraining(Training):
    """It has no `recordings`. Without `validation`, it validates on scenes of clips that it holds out."""

    sounds: Mapping[str, SoundFolder] = field(default_factory=dict)

    def _classes(self, parent: Model | None, as_in_v1: bool) -> tuple[str, ...]:
        given = self.options.classes
        if not given:
            is_inherited = parent is not None and sorted(parent.classes) == sorted(self.sounds)
            return parent.classes if parent and is_inherited else order_exactly(sorted(self.sounds))
        if sorted(positions(self.sounds, given)) != list(range(len(given))):
            raise SeldError(f"--classes must name just the folders of --sounds: {', '.join(self.sounds)}")
        return given

    def _split(self, classes: Sequence[str]) -> tuple[list[Labelled], list[Labelled]]:
        return [], in_order_of(self.validation, classes) if self.validation else []

    def _network(
        self,
        training: list[Labelled],
        validation: list[Labelled],
        classes: int,
        parent: NetworkSpec | None,
        as_in_v1: bool,
    ) -> tuple[NetworkSpec, Recipe]:
        options = self.options
        if parent:
            name, features = choose_network([], options, parent)
        else:
            name = options.model or next(iter(NETWORKS))
            features = feature_spec(options.preset or design(name).preset, FOA)
        require_foa_maps(features, "--sounds", "choose another --model, or train on `seld synth` scenes")
        recipe = choose_recipe(name, self.stage, options, parent)
        # Scenes are blends in rooms already, and their levels say nothing of distance.
        augment = recipe.augment.difference({"blend", "ambience"}).union(options.augment)
        recipe = replace(recipe, augment=augment, distance=False)
        if name == "bearing" and "threshold" not in (options.recipe_changes or {}):
            recipe = replace(recipe, threshold=_BEARINGS_THRESHOLD)
        spec = network_spec(name, features, recipe, [], classes, self.stage, options.width, parent)
        return replace(spec, tracks=_TRACKS), recipe

    def _identity(self, classes: Sequence[str]) -> str:
        clips = [list(map(digest, folder.files)) for folder in self.sounds.values()]
        return digest_of([super()._identity(classes), clips])

    def _contents(self) -> frozenset[str]:
        clips = [path for folder in self.sounds.values() for path in folder.files]
        return super()._contents().union(clips_record(clips)["contents"])

    def _clips(self, classes: Sequence[str]) -> tuple[list[Sequence[Path]], list[Sequence[Path]]]:
        """For each class in order, the clips to train on, and those that are held out."""
        folders = list(self.sounds)
        # --classes may spell a name otherwise than its folder does.
        names = [name if name in folders else folders[positions([name], folders)[0]] for name in classes]
        groups = [self.sounds[name].files for name in names]
        held = hold_out_clips(groups) if self.validation is None else [[] for _ in groups]
        held_digests = {digest(path) for group in held for path in group}
        return [[path for path in group if digest(path) not in held_digests] for group in groups], held

    def _examples(self, plan: Plan, scratch: Path) -> tuple[list[Example], list[Example]]:
        if self.validation is not None:
            return super()._examples(plan, scratch)
        trained, held = self._clips(plan.classes)
        if heard := self._validated_on_heard_clips(plan.classes):
            which = "every class" if len(heard) == len(held) else ", ".join(heard)
            log.warning(
                f"{which}: fewer than {FEWEST_CLIPS} clips, so validation uses clips that training hears "
                "and its scores are too good"
            )
        makers = [HeldSounds.read(own or others) for own, others in zip(held, trained, strict=True)]
        count = _VALIDATION_SCENES
        if self.options.steps:
            count = min(count, math.ceil(self.options.steps / _STEPS_A_SCENE))
        features = plan.spec.features
        return [], [self._scene(makers, number, features, scratch) for number in range(count)]

    def _validated_on_heard_clips(self, classes: Sequence[str]) -> list[str]:
        _, held = self._clips(classes)
        return [name for name, clips in zip(classes, held, strict=True) if not clips]

    def _scene(self, makers: Sequence[HeldSounds], number: int, spec: FeatureSpec, scratch: Path) -> Example:
        """A scene as `synth` makes it, and the same for every seed."""
        rng = np.random.default_rng([0, number, 7])
        scene = make_scene(rng, _VALIDATION_SCENE, makers, number=number, backgrounds=self.backgrounds)
        audio = soxr.resample(scene.audio["foa"], SYNTH_RATE, spec.rate)
        path = scratch / f"scene{number}.npy"
        featurefile.write_blocks(path, extract([[audio]], spec.for_foa or spec))
        return Example(FeatureFile.open(path, spec), Targets.of(replace(scene.events, distance=None)))

    def _segments(self, plan: Plan, trained: list[Example], recipe: Recipe) -> Segments:
        clips, _ = self._clips(plan.classes)
        makers = [Varied(HeldSounds.read(group), LONGEST_SOUND) for group in clips]
        return SceneSegments(makers, plan.spec, recipe, self.options.seed, self.backgrounds)

    def _data_in_words(self, plan: Plan, trained: list[Example]) -> str:
        clips, _ = self._clips(plan.classes)
        return f"scenes of {sum(map(len, clips))} clips"

    def _data_record(self, plan: Plan, trained: list[Example], held: list[Example]) -> dict[str, Any]:
        record = super()._data_record(plan, trained, held)
        trained_clips, held_clips = self._clips(plan.classes)
        record["splits"]["train"] = clips_record([path for group in trained_clips for path in group])
        if self.validation is None:
            record["splits"]["val"] = clips_record([path for group in held_clips for path in group])
            record["validated_on_heard_clips"] = self._validated_on_heard_clips(plan.classes)
        return record
