"""Plug-ins as users write them. The network is the released manual's; the others are today's."""

import multiprocessing
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from click.shell_completion import ShellComplete
from manual_text import ROOT, code_blocks

import seldcli
from seldcli import plugins, predict
from seldcli.cli.main import seld as command
from seldcli.features.extract import compute
from seldcli.features.patterns import feature_patterns
from seldcli.io.modelfile import read_model, write_model
from seldcli.presets import feature_spec

NETWORK = (Path(__file__).parent / "released/tiny_network.py").read_text()
DOCUMENTED_NETWORK, HEAD, FEATURES = code_blocks(ROOT / "docs/plugins.md", "python")


@pytest.fixture(autouse=True)
def only_built_in():
    yield
    plugins.forget()
    predict._loaded.cache_clear()  # a real command is a process of its own


@pytest.fixture
def write(tmp_path):
    def run(source, name="mine.py"):
        (tmp_path / name).write_text(source)
        return tmp_path / name

    return run


@pytest.fixture(scope="module")
def tiny(train, tmp_path_factory):
    """The plug-in's file, and a model of its network."""
    folder = tmp_path_factory.mktemp("tiny")
    (folder / "tiny.py").write_text(NETWORK)
    train(folder / "model", "--model", "tiny", "--plugin", folder / "tiny.py")
    return folder / "tiny.py", folder / "model"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays out a package with an entry point as pip would, and returns its module's file."""

    def run(source):
        site = tmp_path / "site"
        (site / "idea-1.dist-info").mkdir(parents=True)
        (site / "idea-1.dist-info/METADATA").write_text("Name: idea\nVersion: 1\n")
        (site / "idea-1.dist-info/entry_points.txt").write_text("[seldcli.plugins]\nmine = idea.seld\n")
        (site / "idea").mkdir()
        (site / "idea/__init__.py").touch()
        (site / "idea/seld.py").write_text(source)
        monkeypatch.syspath_prepend(site)
        return site / "idea/seld.py"

    yield run
    for name in ("idea", "idea.seld"):
        sys.modules.pop(name, None)


def line_of(text, source):
    return source[: source.index(text)].count("\n") + 1


def test_the_manual_shows_the_released_example():
    assert DOCUMENTED_NETWORK == NETWORK


def test_the_released_example_works_in_every_command(seld, train, scenes, tiny, untrained, tmp_path):
    (file, model), audio, labels = tiny, scenes / "foa", scenes / "metadata"
    plugin = "--plugin", file
    train(tmp_path / "sed", "--model", "tiny", *plugin, command="train-sed")
    train(tmp_path / "two", "--from", tmp_path / "sed", *plugin, command="train-doa")
    members = model, tmp_path / "two"
    seld("ensemble-fit", *members, "--on", audio, "--labels", labels, *plugin, "-j1", "-o", tmp_path / "both")
    assert [spec.name for spec in read_model(tmp_path / "both").specs()] == ["tiny"] * 3
    seld("check", audio, "--model", model, *plugin, "-j1")
    assert "tiny" in seld("info", model, *plugin).stdout and "tiny" in seld("info", model).stdout

    # An exported model holds the network, so it needs the plug-in no longer.
    seld("export", model, *plugin, "-o", tmp_path / "tiny.onnx")
    seld("check", audio, "--model", tmp_path / "tiny.onnx", "-j1")
    seld("predict", model, audio, *plugin, "-j2", "-o", tmp_path / "a", "--raw", tmp_path / "torch")
    seld("predict", tmp_path / "tiny.onnx", audio, "-j1", "-o", tmp_path / "b", "--raw", tmp_path / "onnx")
    by_torch, by_onnx = (np.load(tmp_path / each / "scene_0000.npy") for each in ("torch", "onnx"))
    assert by_torch.size
    np.testing.assert_allclose(by_onnx, by_torch, atol=1e-4)


def test_from_python(scenes, tiny, tmp_path):
    file, model = tiny
    with pytest.raises(seldcli.SeldError, match="network 'tiny' is neither built in"):
        seldcli.load(model)
    seldcli.load_plugin(str(file))
    settings = {"model": "tiny", "steps": 1, "val": "none", "cores": 1}
    seldcli.train(scenes / "foa", scenes / "metadata", tmp_path / "m", **settings)
    assert len(seldcli.load(tmp_path / "m").predict(scenes / "foa/scene_0000.wav", threshold=0.01))


def test_a_model_without_its_plugin_is_refused_by_name(seld, train, scenes, tiny, tmp_path):
    model, audio, out = tiny[1], scenes / "foa", tmp_path / "out"
    for result in (
        seld("predict", model, audio, "-o", out, status=1),
        seld("check", audio, "--model", model, status=1),
        seld("export", model, "-o", tmp_path / "out.onnx", status=1),
        seld("ensemble-fit", model, "--on", audio, "--labels", scenes / "metadata", "-o", out, status=1),
        train(out, "--from", model, status=1),
    ):
        (line,) = result.stderr.splitlines()
        assert "network 'tiny'" in line and "--plugin" in line
    assert not out.exists()


@pytest.mark.parametrize("field", ["name", "head", "cue"])
def test_a_name_in_a_model_imports_nothing(seld, scenes, untrained, write, tmp_path, monkeypatch, field):
    file = write(f"open({str(tmp_path / 'ran')!r}, 'w')\n{NETWORK}", "tiny.py")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    for name in ("tiny", "tiny.py", str(file)):
        model = read_model(untrained)
        spec = model.networks["joint"]
        change = {"features": replace(spec.features, cues=(name,))} if field == "cue" else {field: name}
        model.networks["joint"] = replace(spec, **change)
        write_model(tmp_path / "m", model)
        assert repr(name) in seld("predict", tmp_path / "m", scenes / "foa", "-o", "out", status=1).stderr
    assert not (tmp_path / "ran").exists()


def test_an_edit_outdates_what_the_plugin_made(seld, train, scenes, write, tmp_path):
    file, model = write(NETWORK), tmp_path / "m"

    def is_current():
        return "is current" in train(model, "--model", "tiny", "--plugin", file).stderr

    def predicted_at():
        seld("predict", model, scenes / "foa/scene_0000.wav", "--plugin", file, "-o", tmp_path / "pred")
        return (tmp_path / "pred/scene_0000.csv").stat().st_mtime_ns

    assert not is_current() and is_current()
    assert str(tmp_path).encode() not in model.read_bytes()
    first = predicted_at()
    file = file.rename(tmp_path / "moved.py")
    assert is_current() and predicted_at() == first
    file.write_text(NETWORK.replace("nn.ReLU", "nn.GELU"))
    assert predicted_at() != first and not is_current()


@pytest.mark.parametrize(("edit", "resumes"), [("", True), ("# edited", False)])
def test_an_interrupted_run_goes_on_only_with_the_same_plugin(
    scenes, write, tmp_path, monkeypatch, edit, resumes
):
    def run(source, watch):
        seldcli.load_plugin(write(source))
        settings = {"model": "tiny", "steps": 4, "val": "none", "cores": 1}
        seldcli.train(scenes / "foa", scenes / "metadata", tmp_path / "m", watch=watch, **settings)

    def interrupt(done, _status):
        if done > 0.6:
            raise KeyboardInterrupt

    monkeypatch.setattr("seldcli.training.loop.CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        run(NETWORK, interrupt)
    shares_done = []
    run(NETWORK + edit, lambda done, _status: shares_done.append(done))
    assert (len(shares_done) < 4) == resumes


FROM_SCRATCH = """
from torch import nn

from seldcli.nn.heads import Head, Raw
from seldcli.nn.network import Design, Network
from seldcli.nn.recipe import Recipe
from seldcli.presets import Preset


class Vectors(Head):
    def __init__(self, spec, branch):
        super().__init__()
        self.output = branch(3 * spec.classes)

    def forward(self, context):
        return self.output(context).unflatten(-1, (1, -1, 3))

    def joint_loss(self, raw, batch, recipe):
        return (raw - batch.vectors[:, :, :1]).square().mean()

    def decode(self, raw):
        return Raw(raw.norm(dim=-1).clamp(max=1), raw, None)


class Flat(Network):
    def __init__(self, spec):
        super().__init__(spec)
        self.head = Vectors(spec, lambda outputs: nn.Linear(spec.features.maps, outputs))

    def forward(self, features):
        return self.head(features.mean(3).unflatten(2, (-1, self.spec.features.per_label)).mean(3).mT / 100)


PRESETS = {"coarse": Preset({"foa": "intensity"}, {"bins": 8})}
DESIGNS = {"flat": Design(Flat, "coarse", Recipe(head="vectors", distance=False), has_own_head=True)}
"""


def test_a_network_from_scratch_with_its_own_head_and_few_bands(seld, train, scenes, write, tmp_path):
    plugin = "--plugin", write(FROM_SCRATCH)
    options = "--model", "flat", *plugin, "--augment", "mask"
    train(tmp_path / "m", *options, "--steps", 8)
    take = scenes / "foa/scene_0000.wav"
    assert seld("predict", tmp_path / "m", take, *plugin, "--threshold", 0.01, "-o", "-").stdout
    assert "--no-distance" in train(tmp_path / "n", *options, "--distance", status=1).stderr
    assert "only jointly" in train(tmp_path / "n", *options, command="train-sed", status=1).stderr


def test_a_head_trains_by_its_own_loss(seld, train, scenes, write, tmp_path):
    plugin = "--plugin", write(HEAD)
    train(tmp_path / "plain", command="train-sed")
    train(tmp_path / "focal", "--head", "focal", *plugin, command="train-sed")
    plain, focal = (
        read_model(tmp_path / name).training[0]["curve"][0]["loss"] for name in ("plain", "focal")
    )
    assert focal == pytest.approx(plain / 4, rel=0.35)  # untrained activity is near a half

    train(
        tmp_path / "m", "--model", "tiny", "--head", "focal", *plugin, "--plugin", write(NETWORK, "tiny.py")
    )
    words = "predict", tmp_path / "m", scenes / "foa", "-j1", "-o", tmp_path / "pred"
    assert "head 'focal'" in seld(*words, "--plugin", tmp_path / "tiny.py", status=1).stderr
    seld(*words, "--plugin", tmp_path / "tiny.py", *plugin)


@pytest.mark.parametrize("array", ["foa", "mic", "stereo"])
def test_the_documented_swap_gives_the_features_of_the_turned_audio(write, array):
    seldcli.load_plugin(write(FEATURES))
    spec = feature_spec("shares", array)
    audio = np.random.default_rng(0).normal(size=(4800, spec.arrays[0].channels)).astype(np.float32)
    features, patterns = compute(spec, audio), feature_patterns(spec)
    np.testing.assert_allclose(features[spec.groups[0].cues].sum(axis=0), 1, atol=1e-5)
    assert len(patterns) > 1
    for pattern in patterns:
        mixing = spec.arrays[0].channel_matrix(pattern.transform).astype(np.float32)
        np.testing.assert_allclose(pattern(features), compute(spec, audio @ mixing.T), atol=1e-3)


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_workers_make_a_plugins_features(seld, scenes, write, tmp_path, monkeypatch, start_method):
    context = multiprocessing.get_context(start_method)
    monkeypatch.setattr(multiprocessing, "get_context", lambda _: context)
    seld("features", scenes / "foa", "--preset", "shares", "--plugin", write(FEATURES), "-j2", "-o", tmp_path)
    assert np.load(tmp_path / "scene_0003.npy").shape == (8, 100, 64)


def test_a_cue_needs_its_plugin_but_a_preset_of_built_in_cues_does_not(seld, train, scenes, write, tmp_path):
    plugin, audio, stored = ("--plugin", write(FEATURES)), scenes / "foa", tmp_path / "features"
    seld("features", audio, "--preset", "shares", *plugin, "-j1", "-o", stored)
    train(tmp_path / "m", *plugin, "--augment", "blend", on=stored)
    rows = [
        seld("predict", tmp_path / "m", each, *plugin, "--tta", "--threshold", 0.1, "-o", "-").stdout
        for each in (audio / "scene_0000.wav", stored / "scene_0000.npy")
    ]
    assert rows[0] and rows[0] == rows[1]
    assert "8, 100, 64" in seld("info", stored / "scene_0000.npy", *plugin).stdout
    for result, file in (
        (seld("info", stored / "scene_0000.npy", status=1), stored),
        (train(tmp_path / "other", on=stored, status=1), stored),
        (seld("predict", tmp_path / "m", audio, "-o", tmp_path / "pred", status=1), tmp_path / "m"),
    ):
        assert "cue 'shares'" in result.stderr and str(file) in result.stderr

    train(tmp_path / "fine", "--preset", "fine", *plugin)
    assert read_model(tmp_path / "fine").features[0].bins == 128
    seld("predict", tmp_path / "fine", audio, "-j1", "-o", tmp_path / "pred")


def test_a_cue_without_a_swap_is_not_turned(train, write, tmp_path):
    file = write(FEATURES.replace(", swap=swap", ""))
    assert "no segment is turned" in train(tmp_path / "m", "--preset", "shares", "--plugin", file).stderr
    seldcli.load_plugin(file)
    assert len(feature_patterns(feature_spec("shares", "foa"))) == 1


@pytest.mark.parametrize(
    ("source", "old", "new", "at", "message"),
    [
        (NETWORK, "def build(", "def build((", "def build", "SyntaxError"),
        (NETWORK, "from torch import", "from troch import", "from troch", "No module named 'troch'"),
        (NETWORK, "from torch import nn", "raise SystemExit(3)", "raise", "SystemExit"),
        (NETWORK, '{"tiny"', '{\n"seldnet"', '"seldnet"', "has the name of a built-in"),
        (
            NETWORK,
            'Design(build, "dcase", Recipe())',
            "build",
            "DESIGNS",
            "must be a seldcli.nn.network.Design",
        ),
        (NETWORK, "Recipe())", "Recipe)", "DESIGNS", "needs a seldcli.nn.recipe.Recipe"),
        (NETWORK, "features.maps", "features.channels", "encoder =", "AttributeError"),
        (NETWORK, "return Composed", "Composed", "DESIGNS", "must build a"),
        (NETWORK, "bins // 8", "bins // 4", "DESIGNS", "fails to run tiny on features shaped (2, 7, 35, 64)"),
        (NETWORK, "(features.per_label, 8)", "(1, 8)", "DESIGNS", "gives activity shaped (2, 35, 1,"),
        (HEAD, ".mean()", "", "HEADS", "one number as its sed_loss"),
        (HEAD, "[:, :, :1]", "[:, :3]", "losses =", "ValueError"),
        (HEAD, "HEADS =", "Focal.doa_loss = Focal.__mro__[2].doa_loss\nHEADS =", "HEADS", "lacks a loss"),
        (HEAD, ": Focal}", ": 1}", "HEADS", "must be a subclass"),
        (FEATURES, "return power /", "return power[1:] /", "CUES", "gives maps shaped (3,"),
        (FEATURES, "return power /", "return np.nan * power /", "CUES", "not finite"),
        (FEATURES, '"stereo": "shares"}', '"stereo": "shares"}, {"bins": 8}', '"shares": P', "seldnet"),
        (FEATURES, "axes=1)", "axes=1)[0]", "CUES", "gives maps shaped"),
        (FEATURES, "** 2, spec)", "** 2)", "power =", "TypeError"),
        (
            FEATURES,
            '"stereo": "shares"}',
            '"stereo": "shares"}, {"hop": 512}',
            '"shares": P',
            "hop must divide",
        ),
        (FEATURES, '"stereo": "shares"}', '"stereo": "shares"}, {"hops": 1}', '"shares": P', "'hops'"),
        (FEATURES, '"stereo": "shares"', '"stereo": "intensity"', '"shares": P', "does not suit stereo"),
    ],
    ids=lambda value: {NETWORK: "network", HEAD: "head", FEATURES: "features"}.get(value),
)
def test_a_mistake_is_named_with_its_file_and_line(train, write, tmp_path, source, old, new, at, message):
    choice = {NETWORK: ("--model", "tiny"), HEAD: ("--head", "focal"), FEATURES: ("--preset", "shares")}[
        source
    ]
    faulty = source.replace(old, new)
    file = write(faulty)
    (line,) = train(tmp_path / "m", *choice, "--plugin", file, status=1).stderr.splitlines()
    assert line.startswith(f"seld: {file}:{line_of(at, faulty)}: ") and message in line


def test_an_exception_in_the_midst_of_training_is_named_too(train, write, tmp_path):
    faulty = HEAD.replace("        active =", "        assert not self.training, 'late'\n        active =")
    result = train(tmp_path / "m", "--head", "focal", "--plugin", write(faulty), status=1)
    assert f"mine.py:{line_of('assert', faulty)}: AssertionError: late" in result.stderr


def test_files_that_are_no_plugins_and_names_that_clash(seld, write, untrained, tmp_path):
    def refusal(*files):
        return seld("info", untrained, *(f"--plugin={file}" for file in files), status=1).stderr

    assert "No such file" in refusal(tmp_path / "absent.py")
    assert "is no plug-in" in refusal(untrained)
    assert "adds nothing" in refusal(write("from seldcli.presets import PRESETS"))
    assert "must be a dict" in refusal(write("HEADS = ['focal']"))
    first, second = write(HEAD, "first.py"), write(f"{HEAD}# edited", "second.py")
    assert f"{second}:{line_of('HEADS', HEAD)}: the head focal is also in {first}" in refusal(first, second)
    seld("info", untrained, "--plugin", first, "--plugin", write(HEAD, "copy.py"))


def test_a_misspelt_name_lists_the_plugins_too(train, tiny, tmp_path):
    stderr = train(tmp_path / "m", "--model", "tinny", "--plugin", tiny[0], status=2).stderr
    assert "bearing, " in stderr and ", tiny" in stderr


def test_an_installed_plugin_needs_no_option_and_its_edit_outdates(seld, train, scenes, install, tmp_path):
    file, model = install(NETWORK), tmp_path / "m"

    def predicted_at():
        plugins.forget()
        predict._loaded.cache_clear()
        seld("predict", model, scenes / "foa/scene_0000.wav", "-o", tmp_path / "pred")
        return (tmp_path / "pred/scene_0000.csv").stat().st_mtime_ns

    train(model, "--model", "tiny")
    first = predicted_at()
    assert predicted_at() == first
    file.with_name("helper.py").write_text("SIZE = 1")
    assert predicted_at() != first


def test_a_broken_installed_plugin_is_named_and_harms_no_built_in_model(seld, train, install, tmp_path):
    file = install("\n1 / 0")
    train(tmp_path / "m")
    assert f"{file}:2: ZeroDivisionError" in train(tmp_path / "n", "--model", "tiny", status=1).stderr


def test_built_in_work_never_looks_for_installed_plugins(scenes, untrained, tmp_path):
    runs = [["--help"], ["score", scenes / "metadata", scenes / "metadata"], ["info", untrained]]
    runs += [["features", scenes / "foa", "-j1", "-o", tmp_path]] * 2
    script = (
        "import sys\nfrom seldcli.cli.main import seld\n"
        f"for words in {[list(map(str, words)) for words in runs]}:\n    seld(words, standalone_mode=False)\n"
        "assert 'seldcli.plugins' in sys.modules and 'seldcli.plugins.loading' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_completion_lists_the_built_in_names_and_runs_no_plugin(write, tmp_path):
    file = write(f"open({str(tmp_path / 'ran')!r}, 'w')\n{NETWORK}")

    def completed(option, start):
        words = ["train", "--plugin", str(file), option]
        return ShellComplete(command, {}, "seld", "").get_completions(words, start)

    assert [each.value for each in completed("--model", "ma")] == ["mazzon"]
    assert [each.value for each in completed("--recipe", "")] == ["ours", "paper"]
    assert [each.type for each in completed("--recipe", "mine")] == ["file"]
    assert not (tmp_path / "ran").exists()
