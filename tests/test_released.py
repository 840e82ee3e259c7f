"""Models, features and checkpoints that a released version stored still open, and mean the same."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

V1 = Path(__file__).parent / "released" / "v1"
MODELS = sorted(path.stem for path in (V1 / "models").iterdir())
ROUNDING = 0.06  # the stored outputs were computed with bfloat16, and these may not be


def inputs_for(name):
    if name.endswith("paired"):
        return V1 / "scene/foa.wav", "--mic", V1 / "scene/mic.wav"
    array = next((each for each in ("mic", "stereo") if name.endswith(each)), "foa")
    return (V1 / f"scene/{array}.wav",)


def assert_same_outputs(raw_folder, name):
    (found,) = map(np.load, raw_folder.glob("*.npy"))
    stored = np.load(V1 / f"predictions/{name}.npy")
    active = stored[..., 0] > 0.5
    assert active.any()
    np.testing.assert_allclose(found[..., 0], stored[..., 0], atol=ROUNDING)
    np.testing.assert_allclose(found[active], stored[active], atol=ROUNDING)


@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_the_answers_that_it_gave(seld, tmp_path, name):
    model, rows = V1 / f"models/{name}.safetensors", tmp_path / "rows.csv"
    seld("predict", model, *inputs_for(name), "-o", rows, "--raw", tmp_path / "raw")
    assert_same_outputs(tmp_path / "raw", name)
    scores = json.loads(seld("score", V1 / f"predictions/{name}.csv", rows, "--json").stdout)
    assert scores["micro"]["f"] > 0.95


def test_features_still_serve(seld, tmp_path):
    model = V1 / "models/bearing.safetensors"
    seld("predict", model, V1 / "features", "-o", tmp_path / "rows", "--raw", tmp_path / "raw")
    assert_same_outputs(tmp_path / "raw", "bearing")


def test_a_checkpoint_resumes(seld, tmp_path):
    for name in ("foa.wav", "labels.csv"):
        os.utime(shutil.copy(V1 / "scene" / name, tmp_path), (1700000000, 1700000000))
    shutil.copy(V1 / "bearing.safetensors.checkpoint", tmp_path)
    data = tmp_path / "foa.wav", "--labels", tmp_path / "labels.csv", "--val", "none"
    settings = "--width", 0.2, "--steps", 30, "--batch-size", 2, "-j", 1
    result = seld("train", *data, *settings, "-o", tmp_path / "bearing.safetensors", "--resume")
    assert "resuming from step 20" in result.stderr
