"""Training from paths and plain values, as the commands and `seldcli.train` do it.

Torch is imported only once there is work, so that a rerun on a current model is quick.
"""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from seldcli import plugins
from seldcli.errors import SeldError
from seldcli.io.corpus import Input, find_inputs
from seldcli.io.labels.classlist import load_classes
from seldcli.jobs.job import Job
from seldcli.jobs.workers import available_cores
from seldcli.model import Stage
from seldcli.recordings.kinds import Kind, with_kind
from seldcli.recordings.labelled import files_behind, find_labelled
from seldcli.spec.audio import AUDIO_SUFFIXES, INPUT_SUFFIXES, AudioOptions
from seldcli.spec.training import TrainingOptions, check_material
from seldcli.training.recipefile import read_recipe

if TYPE_CHECKING:
    from seldcli.synth.library import SoundFolder

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike]


def _paths(given: Paths) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(each) for each in given]


def _inputs(given: Paths | Sequence[Input]) -> list[Input]:
    """The recordings in some files and folders, unless the caller has found them already."""
    items: list[Any] = [given] if isinstance(given, str | os.PathLike) else list(given)
    if items and isinstance(items[0], Input):
        return items
    return find_inputs(_paths(items), INPUT_SUFFIXES)


def _sound_folders(folder: Path) -> "dict[str, SoundFolder]":
    from seldcli.synth.library import find_classes

    return find_classes(folder)


def _check_names(options: TrainingOptions) -> None:
    named = (plugins.NETWORK, options.model), (plugins.HEAD, options.head), (plugins.PRESET, options.preset)
    for kind, name in named:
        if name is not None:
            plugins.choose(kind, name)


def is_leader() -> bool:
    """Whether this is the process that writes the model; `torchrun` starts others too."""
    return os.environ.get("RANK", "0") == "0"


def training_job(
    inputs: Paths | Sequence[Input],
    labels: Paths,
    out: PathLike,
    *,
    stage: Stage = "joint",
    val: Paths | None = None,
    parent: PathLike | None = None,
    sounds: PathLike | None = None,
    background: Paths = (),
    mic: Paths = (),
    reading: AudioOptions = AudioOptions(),
    array: Kind | None = None,
    arrays: Mapping[Any, Kind] | None = None,
    dialect: str | None = None,
    classes: PathLike | Iterable[str] | None = None,
    resume: bool = False,
    force: bool = False,
    device: str | None = None,
    cores: int | None = None,
    watch: Callable[[float, str], None] | None = None,
    owns_process: bool = False,
    **settings: Any,
) -> Job:
    """The job that trains a model on `inputs` and writes it to `out`. Its arguments are the commands'.

    `val` is recordings, or "none"; by default some of the inputs are held out. `parent` is the model of
    --from. `array` is the kind of all recordings, and `arrays` that of the ones in each folder. `classes` is
    the names, or a file or dataset that has them. `settings` are the other fields of `TrainingOptions`.
    With `sounds` there are no `inputs`, and `labels` are only those of `val`.
    """
    started = time.monotonic()
    if isinstance(classes, str | os.PathLike):
        classes = load_classes(os.fspath(classes))
    options = TrainingOptions(classes=tuple(classes) if classes else None, **settings)
    val_paths = _paths(val or ())
    is_unvalidated = val_paths == [Path("none")]
    options.check(validates=not is_unvalidated)
    _check_names(options)
    recipe = read_recipe(options.recipe)
    options = replace(options, recipe=recipe.base, recipe_changes=recipe.changes or None)
    if stage == "doa" and not parent:
        raise SeldError("the second stage needs the model of the first")
    target, parent_path = Path(out), Path(parent) if parent else None

    check_material(bool(inputs), bool(labels), bool(sounds), bool(val_paths) and not is_unvalidated, options)
    found = [] if sounds else _inputs(inputs)
    held = _inputs(val_paths) if val_paths and not is_unvalidated else []
    kinds = {Path(folder): kind for folder, kind in (arrays or {}).items()}
    reading = with_kind(reading, array) if array else reading
    everything = []
    if found or held:
        everything = find_labelled([*found, *held], _paths(labels), _paths(mic), reading, dialect, kinds)
    folders = _sound_folders(Path(sounds)) if sounds else {}
    clips = [path for folder in folders.values() for path in folder.files]
    background_files = (
        [each.path for each in find_inputs(_paths(background), AUDIO_SUFFIXES)] if background else []
    )
    weights = recipe.weights_of([each.path for each in found])
    for number, weight in enumerate(weights):
        everything[number] = replace(everything[number], weight=weight)

    def work() -> None:
        from seldcli.synth.background import Backgrounds
        from seldcli.training.from_sounds import SoundTraining
        from seldcli.training.run import Training

        training = partial(SoundTraining, sounds=folders) if sounds else Training
        training(
            everything[: len(found)],
            target,
            stage,
            options,
            validation=everything[len(found) :] if val_paths else None,
            parent=parent_path,
            resume=resume,
            device=device,
            cores=cores or available_cores(),
            started=started,
            force=force,
            owns_process=owns_process,
            backgrounds=Backgrounds(tuple(background_files), reading) if background else None,
        ).run(watch)

    files = [*files_behind(everything), *clips, *background_files]
    if parent_path:
        files.append(parent_path)
    if recipe.path:
        files.append(recipe.path)
    depends_on = {
        "stage": stage,
        "training": options,
        "reading": [each.source.options for each in everything],
        "dialect": dialect,
        "weights": weights,
        "validation": len(held) if val_paths else None,
        "sounds": {name: len(folder.files) for name, folder in folders.items()},
        "background": [len(background_files), reading] if background else None,
    }
    fitted_on = [*(each.source.path for each in everything), *clips]
    return Job(work, files, [target], depends_on, fitted_on=fitted_on)


def train(inputs: Paths, labels: Paths, out: PathLike, *, force: bool = False, **options: Any) -> Path:
    """Do `training_job`, unless the model is current, and return the model's path.

    The caller's threads, allocator, denormal mode and random state stay as they are.
    """
    training_job(inputs, labels, out, force=force, **options).run_alone(force, is_leader())
    return Path(out)
