import re
import shutil
import tomllib
from collections import Counter
from dataclasses import asdict, fields
from typing import get_args

import pytest
from manual_text import ROOT, code_blocks

import seldcli
from seldcli.errors import InputError
from seldcli.io.modelfile import read_model
from seldcli.nn.networks import design
from seldcli.nn.recipe import Optimiser, Recipe, Schedule
from seldcli.spec.training import AUGMENTATIONS, NETWORKS
from seldcli.training.data import Segments
from seldcli.training.recipefile import FIELDS, read_recipe, with_changes

MANUAL = ROOT / "docs/recipes.md"


@pytest.fixture
def write(tmp_path):
    def run(text):
        (tmp_path / "mine.toml").write_text(text, "utf-8")
        return tmp_path / "mine.toml"

    return run


@pytest.fixture
def two_folders(scenes, tmp_path, monkeypatch):
    """In the working directory: foa/real with one scene, and foa/synthetic with three."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(scenes / "foa", "foa/synthetic")
    (tmp_path / "foa/real").mkdir()
    shutil.move("foa/synthetic/scene_0000.wav", "foa/real")
    return "foa"


def test_the_manual_has_every_field_with_its_default(write):
    rows = re.findall(r"^\| `(\w+)` \| `(.+?)` \|", MANUAL.read_text(), re.MULTILINE)
    assert [name for name, _ in rows] == [each.name for each in fields(Recipe)] == list(FIELDS)
    changes = read_recipe(write("\n".join(f"{name} = {value}" for name, value in rows))).changes
    for name in (*AUGMENTATIONS, *get_args(Optimiser), *get_args(Schedule)):
        assert f"`{name}`" in MANUAL.read_text()
    assert with_changes(design("resnet-gru").paper, changes) == Recipe()


@pytest.mark.parametrize("name", NETWORKS)
def test_a_file_can_say_every_built_in_recipe(name):
    for recipe in filter(None, (design(name).ours, design(name).paper)):
        for key, value in asdict(recipe).items():
            spelt = list(value) if isinstance(value, tuple | frozenset) else value
            assert FIELDS[key].allows("none" if value is None else spelt), key


def test_the_manuals_file_changes_its_base_and_options_win(train, two_folders, write, tmp_path):
    (text,) = code_blocks(MANUAL, "toml")
    options = "--learning-rate", 0.01, "--no-augment", "spatial"
    train(tmp_path / "m", "--recipe", write(text), *options, on=two_folders)
    record = read_model(tmp_path / "m").training[0]
    recipe = record["recipe"]
    assert (recipe["frames"], recipe["doa_weight"]) == (tomllib.loads(text)["frames"], 2)
    assert (recipe["head"], recipe["optimiser"]) == ("multi-accdoa", "adam")
    assert (recipe["learning_rate"], recipe["augment"], recipe["batch"]) == (0.01, ["mask"], 2)
    assert record["recordings_by_weight"] == {"3": 1, "1": 3}


def test_a_file_trains_as_the_options_do(train, write, tmp_path):
    train(tmp_path / "a", "--recipe", write('learning_rate = 0.02\nhead = "softmax"\naugment = []'))
    train(tmp_path / "b", "--learning-rate", 0.02, "--head", "softmax", "--no-augment", "all")
    by_file, by_options = read_model(tmp_path / "a"), read_model(tmp_path / "b")
    assert by_file.thresholds == by_options.thresholds
    assert all((by_file.tensors[name] == each).all() for name, each in by_options.tensors.items())


def test_a_files_epochs_and_threshold_stand_as_given(scenes, write, tmp_path):
    file = write(
        '\ufeffepochs = 2\r\nbatch = 4\r\nthreshold = 0.2\r\nhead = "softmax"'
    )  # as Notepad saves it
    settings = {"model": "seldnet", "width": 0.125, "val": "none", "cores": 1}
    seldcli.train(scenes / "foa", scenes / "metadata", tmp_path / "m", recipe=file, **settings)
    model = read_model(tmp_path / "m")
    assert (model.training[0]["steps"], model.thresholds[0]) == (2, 0.2)


def test_the_content_counts_and_no_path_is_stored(train, two_folders, write, tmp_path):
    def is_current(file):
        return "is current" in train(tmp_path / "m", "--recipe", file, on=two_folders).stderr

    text = f'frames = 10\n[weights]\n"{tmp_path}/foa/real" = 2'
    assert not is_current(write(text))
    assert is_current(write(text).rename(tmp_path / "moved.toml"))
    assert not is_current(write(text.replace("= 10", "= 12")))
    assert not is_current(write(text.replace("= 10", "= 12").replace("= 2", "= 3")))
    assert tmp_path.name.encode() not in (tmp_path / "m").read_bytes()


@pytest.mark.parametrize(
    "edited", ['frames = 12\nweights."foa/real" = 2', 'frames = 10\nweights."foa/real" = 3']
)
def test_other_values_are_another_run(scenes, two_folders, write, tmp_path, monkeypatch, edited):
    def run(text, **options):
        settings = {"model": "seldnet", "width": 0.125, "val": "none", "cores": 1, "steps": 4}
        seldcli.train(
            two_folders, scenes / "metadata", tmp_path / "m", recipe=write(text), **settings, **options
        )

    def interrupt(done, _status):
        if done > 0.6:
            raise KeyboardInterrupt

    monkeypatch.setattr("seldcli.training.loop.CHECKPOINT_SECONDS", 0)
    original = 'frames = 10\nweights."foa/real" = 2'
    with pytest.raises(KeyboardInterrupt):
        run(original, watch=interrupt)
    with pytest.raises(InputError, match="other data or settings"):
        run(edited, resume=True)
    run(f"# a remark\n{original}", resume=True)


def test_weights_decide_how_often_a_folder_is_drawn(train, two_folders, write, tmp_path, monkeypatch):
    made = []
    original = Segments.__init__
    monkeypatch.setattr(Segments, "__init__", lambda self, *rest: made.append(self) or original(self, *rest))
    train(
        tmp_path / "m", "--recipe", write('frames = 1\nweights = {foa = 2, "foa/real" = 18}'), on=two_folders
    )
    segments, drawn = made[-1], Counter()
    for epoch in range(20):
        owners = segments.starts[segments._shuffled(epoch), 0]
        drawn.update(segments.examples[owner].weight for owner in owners.flat)
    assert drawn[18] / drawn.total() == pytest.approx(18 / (18 + 3 * 2), abs=0.03)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("learning-rate = 0.1", "unknown key 'learning-rate'; did you mean learning_rate?"),
        ("batch_size = 4", "did you mean batch"),
        ("lr = 0.1", "the keys are base, "),
        ("width = 2", "give --width on the command line"),
        ("[recipe]\nframes = 3", "under no heading"),
        ('learning_rate = "0.1"', "learning_rate must be a number above 0, not '0.1'"),
        ("learning_rate = nan", "learning_rate must"),
        (f"learning_rate = {10**400}", "learning_rate must"),
        ("frames = 2.5", "frames must be a whole number"),
        ("batch = true", "batch must"),
        ("epochs = 0", "epochs must"),
        ("threshold = 1", "threshold must"),
        ("doa_weight = -1", "doa_weight must"),
        ("ramp = 1", "ramp must be true or false"),
        ("edition = 2018", "edition must be a year"),
        ('optimiser = "sgd"', 'optimiser must be one of "adam"'),
        ('augment = "mask"', "augment must be a list"),
        ("steps = 100", "give --steps"),
        ("steps = [9, 1]", "steps must"),
        ('base = "best"', "base must"),
        ('head = "acdoa"', "'acdoa' is no known head"),
        ("weights = 3", "weights must be a table"),
        ("[weights]\nreal = 0", "the weight of 'real' must be a number above 0"),
        ("[weights]\nv1.2 = 3", "in quotes"),
        ("[weights]\nreal = 2\nframes = 3", "has frames below [weights]"),
        ("frames = 3\nhop 4", "line 2"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_names_the_file_and_the_key(write, text, message):
    with pytest.raises(InputError, match=rf"mine\.toml: .*{re.escape(message)}"):
        read_recipe(write(text))


def test_bad_recipes_on_the_command_line(train, write, tmp_path):
    assert "FILE.toml" in train(tmp_path / "m", "--recipe", "papr", status=2).stderr
    assert "No such file" in train(tmp_path / "m", "--recipe", tmp_path / "no.toml", status=1).stderr
    assert "holds none" in train(tmp_path / "m", "--recipe", write("weights.absent = 2"), status=1).stderr
    assert (
        "head of its own"
        in train(tmp_path / "m", "--model", "bearing", "--recipe", write('head = "accdoa"'), status=1).stderr
    )
    train(write("frames = 5"), "--recipe", tmp_path / "mine.toml", "--force", "-q", status=1)
    assert (tmp_path / "mine.toml").read_text() == "frames = 5"
