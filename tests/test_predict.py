import json
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path
from zlib import crc32

import numpy as np
import pytest
import safetensors.numpy
import soundfile
import torch
from folders import names_in
from plane_waves import noise, record, save

from seldcli.classes import DATASETS
from seldcli.features.sources import Source
from seldcli.features.windows import windows
from seldcli.geometry import angle_between
from seldcli.io.labels import read_events
from seldcli.io.modelfile import read_model, write_model
from seldcli.microphones import as_array, patterns_for
from seldcli.model import Model, NetworkSpec, unnamed
from seldcli.nn.heads import Cartesian, Raw
from seldcli.nn.inference import infer
from seldcli.nn.network import Network
from seldcli.nn.networks import design
from seldcli.outputs import Outputs
from seldcli.predict import Predictor, save_predictions
from seldcli.presets import feature_spec
from seldcli.spec.labels import DIALECTS, EventOptions
from seldcli.spec.prediction import WHOLE_EVENTS

DCASE = feature_spec("dcase", "foa")
EVERY_ROW = "--gap", 0, "--min-seconds", 0


@pytest.fixture
def take(scenes):
    return scenes / "foa/scene_0000.wav"


@pytest.fixture
def predict(seld, tmp_path):
    return lambda *arguments, **settings: seld(
        "predict", *arguments, "-o", tmp_path / "pred", "-j", 1, **settings
    )


def test_a_lone_model_and_an_awkward_name(seld, trained, take, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(trained, "model")
    shutil.copy(take, "my take.1.WAV")
    assert seld("predict", "model", "my take.1.WAV", "-o", "pred", "-j", 1).stdout == "pred/my take.1.csv\n"
    assert names_in(tmp_path / "pred") == ["my take.1.csv"] and len(
        read_events(tmp_path / "pred/my take.1.csv")
    )


def test_features_give_the_audios_predictions_and_a_mismatch_names_the_setting(seld, trained, take, tmp_path):
    for preset in ("dcase", "wang"):
        seld("features", take, "--preset", preset, "-o", tmp_path / preset)

    def run(path, *arguments, status=0):
        return seld("predict", trained, path, *arguments, "-o", "-", "-j", 1, status=status)

    assert run(tmp_path / "dcase", "--format", "foa").stdout == run(take).stdout
    assert "window is hamming, not hann" in run(tmp_path / "wang", status=1).stderr
    assert "without this --orientation" in run(tmp_path / "dcase", "--orientation", "90,0,0", status=1).stderr
    seld("features", take, "--orientation", "90,0,0", "-o", tmp_path / "turned")
    assert run(tmp_path / "turned", "--orientation", "90,0,0").stdout != run(take).stdout


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[:-100],
    "flipped weight": lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
    "foreign": lambda data: safetensors.numpy.save({"weight": np.ones(3)}),
    "zip": lambda data: b"PK\x03\x04" + data[4:],
    "newer": lambda data: data.replace(rb"version\": 3", rb"version\": 4"),
    "unknown network": lambda data: data.replace(b"seldnet", b"nextnet"),
    "unknown head": lambda data: data.replace(b"cartesian", b"spherical"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_bad_model_gets_one_line(predict, untrained, scenes, tmp_path, damage):
    (model := tmp_path / "model").write_bytes(DAMAGE[damage](untrained.read_bytes()))
    message = predict(model, scenes / "foa", status=1).stderr
    assert message.startswith(f"seld: {model}: ") and message.count("\n") == 1
    assert not (tmp_path / "pred").exists()


@pytest.mark.parametrize("arguments", [(), ("--tta",)])
def test_silence_gives_no_events_even_from_a_model_that_hears_everything(
    predict, untrained, take, tmp_path, arguments
):
    model = read_model(untrained)
    model.tensors["joint.head.activity.bias"] += 100
    write_model(tmp_path / "eager", model)
    audio = save(tmp_path / "a.wav", np.pad(soundfile.read(take)[0][:24_000], [(24_000, 0), (0, 0)]))
    predict(tmp_path / "eager", audio, save(tmp_path / "b.wav", np.zeros((12_000, 4))), *arguments)
    assert set(read_events(tmp_path / "pred/a.csv").frame) == set(range(10, 20))
    assert (tmp_path / "pred/b.csv").read_text() == ""


def test_raw_holds_what_the_rows_come_from(seld, predict, trained, take, tmp_path):
    predict(trained, take, "--raw", tmp_path / "raw", *EVERY_ROW)
    raw, events = np.load(tmp_path / "raw/scene_0000.npy"), read_events(tmp_path / "pred/scene_0000.csv")
    assert raw.shape == (20, 1, 6, 5) and raw.dtype == np.float32
    rows = raw[raw[..., 0] > 0.5]
    assert len(rows) and np.allclose(
        rows[:, 1:], np.column_stack([events.direction, events.distance]), atol=2e-3
    )
    assert "kind: array" in seld("info", tmp_path / "raw").stdout


@pytest.mark.parametrize(
    ("array", "pattern"), [("foa", "r90"), ("foa", "r270mz"), ("mic", "r90z"), ("stereo", "r0m")]
)
def test_tta_makes_any_network_turn_with_the_recording(
    seld, train, predict, trained, scenes, tmp_path, array, pattern
):
    model, audio, reading = trained, scenes / array / "scene_0000.wav", ("--format", array)
    if array != "foa":
        train(model := tmp_path / "m", *reading, on=scenes / array)
    labels = scenes / ("metadata_stereo" if array == "stereo" else "metadata")
    turned = seld("augment", audio, "--labels", labels, *reading, "--pattern", pattern, "-o", tmp_path).stdout
    errors = []
    for tta in ((), ("--tta",)):
        predict(model, audio, turned.strip(), *reading, *tta, "--raw", tmp_path / "raw")
        before, after = (
            np.load(path) for path in sorted((tmp_path / "raw").rglob("*.npy"), key=lambda p: p.name)
        )
        before[..., 1:4] = patterns_for(as_array(array))[pattern].apply(before[..., 1:4])
        errors.append(np.abs(before - after).max())
    assert errors[1] < 0.01 < errors[0]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_holds_the_same_events(seld, predict, trained, scenes, take, tmp_path, dialect):
    seld("predict", trained, take, "-o", tmp_path, "-j", 1)
    written = predict(trained, take, "--dialect", dialect).stdout.strip()
    plain, events = read_events(tmp_path / "scene_0000.csv"), read_events(written, dialect).at_rate(10)
    events = events.with_classes(read_model(trained).classes)
    events = events.select(np.lexsort((events.label, events.frame)))
    assert len(plain) and np.array_equal([events.frame, events.label], [plain.frame, plain.label])
    wanted = plain.folded() if dialect == "2025" else plain
    assert np.median(angle_between(events.direction, wanted.direction)) < 10
    assert events.distance is None or np.median(np.abs(events.distance - plain.distance)) < 0.3
    if dialect == "2019":  # whose scorer would round down
        assert not (np.loadtxt(written, delimiter=",")[:, 2:] % 10).any()


@pytest.mark.parametrize("dialect", ["2019-ref", "polar-cm", "polar", "2025"])
def test_default_output_scores_rightly_against_any_references(
    seld, predict, trained, scenes, tmp_path, dialect
):
    model = read_model(trained)
    model.classes = DATASETS["2019"][:6]
    write_model(tmp_path / "m", model)
    predict(tmp_path / "m", scenes / "foa")
    names = ("--classes", 2019) if dialect == "2019-ref" else ()
    seld("convert", scenes / "metadata", "--to", dialect, *names, "-o", tmp_path / "ref", "-j", 1)
    micro = json.loads(seld("score", tmp_path / "ref", tmp_path / "pred", "--json").stdout)["micro"]
    assert micro["f"] > 0.7 and micro["doa_error" if dialect.startswith("20") else "le"] < 15, micro
    assert dialect not in ("polar-cm", "2025") or micro["rel_distance_error"] < 0.2


class Smoother(Network):
    """Its answer depends on just its margin, so chunks must change nothing."""

    margin = 3

    def __init__(self):
        super().__init__(NetworkSpec("", "cartesian", DCASE, 1))
        self.head = Cartesian(self.spec, lambda size: torch.nn.Linear(1, size))

    def forward(self, features):
        levels = torch.nn.functional.avg_pool1d(features[:, :1, :: DCASE.per_label, 0], 7, 1, 3)
        return Raw(
            levels.mT[..., None],
            features[:, 4:7, :: DCASE.per_label, :1].permute(0, 2, 3, 1)[:, :, None],
            None,
        )


@pytest.mark.parametrize(
    ("span", "longest", "blocks"), [(10, None, 1), (10, None, 77), (600, 11, 3), (25, 16, 9)]
)
def test_chunks_change_nothing_within_the_margin(span, longest, blocks):
    features, network = np.random.default_rng(0).normal(size=(7, 313, 64)).astype(np.float32), Smoother()
    (whole,) = (infer(network, window) for window in windows([features], DCASE, 3))
    network.longest = longest
    parts = [infer(network, each) for each in windows(np.array_split(features, blocks, 1), DCASE, 3, span)]
    joined = whole.concatenate(parts)
    assert len(whole) == 63 and np.allclose(joined.activity, whole.activity, atol=1e-6)
    assert np.allclose(joined.vectors, whole.vectors, atol=1e-6)


def test_a_stream_is_answered_as_it_arrives_and_a_closed_pipe_ends_it_quietly(seld, trained, take, tmp_path):
    audio = save(tmp_path / "long.wav", np.tile(soundfile.read(take)[0], (3, 1)))
    command = [sys.executable, "-m", "seldcli", "predict", trained, "-", "-o", "-", "-j", "1"]
    data, pipes = audio.read_bytes(), dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        (watchdog := threading.Timer(300, process.kill)).start()
        process.stdin.write(data[: len(data) // 2])
        early = [process.stdout.readline() for _ in range(3)]
        process.stdout.close()
        process.stdout = None
        errors = process.communicate(data[len(data) // 2 :])[1]
        watchdog.cancel()
    assert all(early) and errors == b""
    streamed = seld(*command[3:], input=data).stdout
    assert streamed.encode().startswith(b"".join(early))
    whole = seld("predict", trained, audio, "-o", "-", "-j", 1).stdout
    ours, theirs = ({tuple(line.split(",")[:2]) for line in text.splitlines()} for text in (streamed, whole))
    assert len(ours & theirs) > 0.7 * len(ours | theirs)


VERSION_1_FEATURES = """{"preset": "dcase", "arrays": ["foa"], "cues": ["intensity"], "rate": 24000,
    "hop": 480, "fft": 1024, "cue_fft": 1024, "window": "hann", "window_length": 960, "padding": "constant",
    "closing_frame": false, "offset": 1e-08, "scale": "mel", "bins": 64, "lowest_hz": 0.0,
    "floor_db": 80.0}"""
VERSION_1_MODEL = """{"kind": "model", "version": 1, "crc32": CRC, "classes": ["a", "b", "c", "d", "e", "f"],
    "thresholds": [0.5, 0.5, 0.5, 0.5, 0.5, 0.5], "method": null, "members": [], "training": [],
    "networks": {"joint": {"name": "seldnet", "head": "cartesian", "features": FEATURES, "classes": 6,
    "width": 0.125, "tracks": 1, "distance": false}}}"""


def test_files_of_version_1_keep_opening(seld, untrained, tmp_path):
    tensors = {key: np.zeros_like(array) for key, array in sorted(read_model(untrained).tensors.items())}
    # Stored models hold these names and shapes, so renaming a layer needs a new version.
    assert crc32(repr([(key, array.shape) for key, array in tensors.items()]).encode()) == 1653884234
    tensors["joint.head.activity.bias"][2] = tensors["joint.head.direction.bias"][7] = 1
    checksum = crc32(b"".join(crc32(array.tobytes()).to_bytes(4) for array in tensors.values()))
    header = VERSION_1_MODEL.replace("CRC", str(checksum)).replace("FEATURES", VERSION_1_FEATURES)
    safetensors.numpy.save_file(tensors, tmp_path / "old", {"seld": header})
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((7, 10, 64), np.float32))
    (tmp_path / "x.npy.json").write_text(
        f'{{"version": 1, "seld": "0.1.0", "features": {VERSION_1_FEATURES}}}'
    )
    rows = seld("predict", tmp_path / "old", tmp_path / "x.npy", "-o", "-", "-j", 1).stdout
    assert rows == "0,2,0,90,0\n1,2,0,90,0\n"


def test_raw_outputs_never_replace_features(seld, predict, trained, take, tmp_path):
    features = Path(seld("features", take, "-o", tmp_path / "features", "-j", 1).stdout.strip())
    before = features.read_bytes()
    assert str(features) in predict(trained, take, "--raw", tmp_path / "features", status=1).stderr
    assert features.read_bytes() == before and not (tmp_path / "pred").exists()


def test_many_classes_are_taken_a_few_seconds_at_a_time(untrained, tmp_path):
    model = read_model(untrained)
    spec = replace(model.networks["joint"], classes=1000)
    weights = design(spec.name).build(spec).state_dict()
    tensors = {f"joint.{name}": tensor.numpy() for name, tensor in weights.items()}
    predictor = Predictor(Model(unnamed(1000), (1.0,) * 1000, tensors, {"joint": spec}))
    source = Source(save(tmp_path / "long.wav", record(noise(20), (60, 20))))
    spans = [outputs for outputs, _ in predictor.spans(source)]
    assert [len(each) for each in spans] == [40] * 5
    save_predictions(predictor, source, tmp_path / "rows.csv", raw=tmp_path / "raw.npy")
    assert np.array_equal(np.load(tmp_path / "raw.npy")[..., 0], Outputs.concatenate(spans).activity)


class Scripted(Predictor):
    """Says that class 0 is as active as it is told, straight ahead."""

    def __init__(self, model, activity):
        super().__init__(model)
        self.activity = np.zeros((len(activity), 1, len(model.classes)), np.float32)
        self.activity[:, 0, 0] = activity

    def outputs(self, features, fold=None):
        return Outputs(self.activity, np.broadcast_to(np.float32([1, 0, 0]), (*self.activity.shape, 3)))


@pytest.mark.parametrize(
    ("options", "frames"),
    [
        (EventOptions(), [0, 1, 2, 3, 4, 5]),
        (EventOptions(gap=0, min_seconds=0), [0, 1, 4, 5, 15]),
        (EventOptions(gap=0), [0, 1, 4, 5]),
        (EventOptions(min_seconds=0.7), []),
        (EventOptions(threshold=0.7), [0, 1]),
        (EventOptions(threshold=0.2, gap=0), [0, 1, 2, 3, 4, 5]),
    ],
)
def test_events_are_whole_unless_the_options_say_otherwise(untrained, take, options, frames):
    activity = [0.9, 0.9, 0.3, 0.3, 0.6, 0.6, *[0] * 9, 0.9, 0, 0, 0, 0]
    events = Scripted(read_model(untrained), activity).events(Source(take), options)
    assert events.frame.tolist() == frames
    assert not frames or events.confidence[0] == pytest.approx(0.9)


def test_the_help_states_the_defaults(seld):
    text = " ".join(seld("predict", "--help").stdout.split())
    assert f"--gap is {WHOLE_EVENTS.gap} and --min-seconds {WHOLE_EVENTS.min_seconds}" in text


def test_another_option_for_events_redoes_the_rows(predict, trained, take, tmp_path):
    predict(trained, take)
    assert (tmp_path / "pred/scene_0000.csv").read_text().count("\n") > 1
    predict(trained, take, "--threshold", 1)
    assert not len(read_events(tmp_path / "pred/scene_0000.csv"))
