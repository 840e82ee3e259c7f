"""The Python front door."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
import torch
from plane_waves import record
from stand_in import band_noise, write_tagger

import seldcli
from seldcli.io.labels import read_events

V1 = Path(__file__).parent / "released/v1"
MODEL, TAKE, LABELS = (
    str(V1 / name) for name in ("models/bearing.safetensors", "scene/foa.wav", "scene/labels.csv")
)

# All that the manual of the first release imports.
DOCUMENTED = {
    "errors": "SeldError",
    "features.extract": "compute",
    "features.patterns": "FeaturePattern",
    "features.sources": "Source",
    "geometry": "Transform to_angles",
    "io.audio": "open_audio write_audio",
    "io.corpus": "find_inputs",
    "io.labels": "read_events read_labels write_events",
    "io.modelfile": "read_model",
    "locate": "locate",
    "metrics.scoring": "score",
    "metrics.validation": "evaluate",
    "model": "NetworkSpec",
    "nn.blocks": "BiGru convolution flatten_frequency",
    "nn.network": "Composed Design",
    "nn.recipe": "Recipe",
    "plot.figure": "make_figure save_figure",
    "predict": "Predictor",
    "presets": "feature_spec",
    "recordings.labelled": "find_labelled",
    "spec": "AUDIO_SUFFIXES SceneSettings ScoreOptions TrainingOptions",
    "synth.scene": "make_scene",
    "training.run": "Training",
}


@pytest.fixture(scope="module")
def model():
    return seldcli.load(MODEL)


@pytest.fixture(scope="module")
def samples():
    return soundfile.read(TAKE)[0]


def modules_after(code):
    script = f"import sys, seldcli; {code}; print(*sys.modules)"
    return set(
        subprocess.run(
            [sys.executable, "-c", script], check=True, capture_output=True, text=True
        ).stdout.split()
    )


def test_importing_loads_nothing_heavy_and_scoring_no_torch():
    assert not modules_after("pass") & {"numpy", "torch", "click", "seldcli.api"}
    assert not modules_after(f"seldcli.score({LABELS!r}, {LABELS!r})") & {"torch", "matplotlib"}


def test_every_name_at_the_door_opens():
    assert {"Events", "detect", "load", "score", "train"} <= set(seldcli.__all__) <= set(dir(seldcli))
    assert all(callable(getattr(seldcli, name)) for name in seldcli.__all__)
    assert not hasattr(seldcli, "forecast")
    assert (Path(seldcli.__file__).parent / "py.typed").exists()


def test_the_first_manuals_names_still_work(tmp_path):
    found = {
        name: getattr(importlib.import_module(f"seldcli.{module}"), name)
        for module, names in DOCUMENTED.items()
        for name in names.split()
    }
    model = found["read_model"](Path(MODEL))
    events = found["Predictor"](model).events(found["Source"](Path(TAKE)))
    assert found["evaluate"]([(read_events(Path(LABELS)), events)], len(model.classes)).seld < 0.5

    inputs = found["find_inputs"]([Path(TAKE)], found["AUDIO_SUFFIXES"])
    recordings = found["find_labelled"](inputs, [Path(LABELS)])
    options = found["TrainingOptions"](steps=2, width=0.2, batch_size=2)
    assert found["Training"](recordings, tmp_path / "m", options=options).run().training[0]["curve"]


def test_a_path_samples_and_the_command_give_the_same_events(seld, model, samples, tmp_path):
    events = model.predict(TAKE)
    integers = soundfile.read(TAKE, dtype="int16")[0]
    assert len(events) and isinstance(events, seldcli.Events)
    for other in (
        model.predict(Path(TAKE)),
        model.predict(samples, rate=24_000),
        model.predict(integers, 24_000),
    ):
        assert other.rows() == events.rows()
    assert list(events.rows()[0])[:6] == ["start", "end", "class", "azimuth", "elevation", "confidence"]

    seld("predict", MODEL, TAKE, "-o", tmp_path / "rows.csv", "-j", 1)
    printed = json.loads(seld("score", LABELS, tmp_path / "rows.csv", "--json").stdout)
    assert seldcli.score(LABELS, str(tmp_path / "rows.csv")) == printed
    assert seldcli.score(LABELS, events)["micro"] == pytest.approx(printed["micro"], abs=0.05)
    assert seldcli.score(events, events, edition=2023)["micro"]["f"] == pytest.approx(1)


def test_options_say_what_the_channels_hold(model, samples):
    plain = model.predict(samples, 24_000)
    spare_first = np.column_stack([samples[:, 0], samples])
    assert model.predict(spare_first, 24_000, channels=[2, 3, 4, 5]).rows() == plain.rows()
    turned = model.predict(samples, 24_000, orientation=(180, 0, 0))
    np.testing.assert_allclose(turned.direction.mean(0) * [-1, -1, 1], plain.direction.mean(0), atol=0.05)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (np.transpose, {}, "transpose"),
        (lambda samples: samples[:, 0], {}, r"\(samples, channels\)"),
        (lambda samples: samples[None], {}, r"\(samples, channels\)"),
        (lambda samples: samples[:, :3], {}, "3 channels"),
        (lambda samples: samples[:0], {}, "no samples"),
        (lambda samples: samples * np.nan, {}, "samples: "),
        (np.copy, {"rate": None}, "rate"),
        (lambda samples: TAKE, {}, "its own rate"),
        (np.copy, {"format": "ambix2"}, "format must be"),
        (np.copy, {"format": "foa", "array": "respeaker"}, "only one"),
        (np.copy, {"array": [[0, 0], [1, 1]]}, "x, y and z"),
        (np.copy, {"channels": [0, 1, 2, 3]}, "from 1"),
        (np.copy, {"orientation": [90]}, "yaw, pitch and roll"),
        (np.copy, {"threshold": 40}, "threshold"),
        (np.copy, {"gap": -1}, "gap"),
    ],
)
def test_a_mistake_is_a_clear_error(model, samples, change, options, message):
    with pytest.raises(seldcli.SeldError, match=message):
        model.predict(change(samples), **{"rate": 24_000, **options})


def test_detect_names_a_sound_in_samples(tmp_path):
    write_tagger(tagger := tmp_path / "tagger.tflite")
    sound = np.pad(band_noise("middle", 2), 24_000)
    samples = record(sound, (60, 20)) + np.random.default_rng(0).normal(scale=1e-4, size=(len(sound), 4))
    (event,) = seldcli.detect(samples, rate=24_000, tagger=str(tagger), only="Speech").rows()
    assert event["class"] == "Speech" and event["azimuth"] == pytest.approx(60, abs=5)


def test_the_callers_process_stays_as_it_was(samples, tmp_path, monkeypatch):
    def state():
        flushes_denormals = sys.float_info.min / 2 == 0
        random = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()
        return torch.get_num_threads(), flushes_denormals, np.getbufsize(), random

    monkeypatch.setattr("ctypes.CDLL", lambda *_: pytest.fail("the allocator is the caller's"))
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    torch.set_flush_denormal(False)
    before, untouched = state(), samples.copy()
    try:
        path = seldcli.train(TAKE, LABELS, str(tmp_path / "m"), val="none", steps=2, width=0.2, cores=1)
        seldcli.score(LABELS, seldcli.load(path).predict(samples, 24_000))
        assert state() == before and np.array_equal(samples, untouched)
    finally:
        torch.set_num_threads(threads)
