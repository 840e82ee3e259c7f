"""One model for all arrays. `bearing` leaves directions to physics, so any stored one shows them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from plane_waves import RATE, noise, record, save, towards

import seldcli
from seldcli.errors import SeldError
from seldcli.features.extract import compute
from seldcli.features.sources import Source
from seldcli.geometry import angle_between, unit
from seldcli.io import featurefile
from seldcli.io.audio import write_audio
from seldcli.io.labels import read_events
from seldcli.io.modelfile import read_model, write_model
from seldcli.microphones import FOA, Microphones
from seldcli.model import Model
from seldcli.nn.networks import design
from seldcli.presets import feature_spec

V1 = Path(__file__).parent / "released/v1/models"
RING = [(0.04 * np.cos(angle), 0.04 * np.sin(angle), 0) for angle in np.arange(6) * np.pi / 3]
LINE = [(0, 0.04 * step, 0) for step in range(4)]
SOLID = [(0, 0, 0), (0.06, 0, 0), (0, 0.06, 0), (0, 0, 0.06), (0.05, 0.05, 0.05)]


def bursts():
    return noise(2) * (np.arange(2 * RATE) % (RATE // 2) < RATE // 3)


def heard_at(positions, place):
    """A plane wave, which reaches each microphone as much earlier as that lies towards it."""
    sound = bursts()
    seconds_early = np.array(positions) @ towards(*place) / 343
    shift = np.exp(2j * np.pi * np.outer(np.fft.rfftfreq(len(sound), 1 / RATE), seconds_early))
    return np.fft.irfft(np.fft.rfft(sound)[:, None] * shift, axis=0)


def array_file(folder, positions):
    path = folder / "array.csv"
    path.write_text("x,y,z\n" + "".join(f"{x},{y},{z}\n" for x, y, z in positions))
    return path


def error_of(events, place):
    """Degrees from the surest rows' mean direction to a place."""
    surest = events.confidence >= np.quantile(events.confidence, 0.9)
    return angle_between(unit(events.direction[surest].sum(axis=0)), towards(*place))


def every_row(model, audio, **reading):
    rate = None if isinstance(audio, Path) else RATE
    return seldcli.load(V1 / f"{model}.safetensors").predict(audio, rate, threshold=0, gap=0, **reading)


@pytest.mark.parametrize("model", ["bearing", "bearing-mic"])
@pytest.mark.parametrize(
    ("positions", "place", "reported", "fold"),
    [
        (SOLID, (-120, -30), (-120, -30), None),
        (RING, (-120, -40), (-120, 40), "plane"),
        (LINE, (150, 0), (30, 0), "line"),
    ],
)
def test_any_array_gives_the_direction_that_it_can_tell(model, positions, place, reported, fold):
    events = every_row(model, heard_at(positions, place), array=positions)
    assert (events.fold and events.fold.kind) == fold
    assert error_of(events, reported) < 12
    assert not fold or np.allclose(events.fold.apply(events.direction), events.direction, atol=1e-6)


@pytest.mark.parametrize(("model", "format"), [("bearing", "mic"), ("bearing-mic", "foa")])
def test_foa_and_the_tetrahedron_stand_for_each_other(tmp_path, model, format):
    samples = record(bursts(), (100, 25), format)
    with write_audio(tmp_path / "declared.wav", RATE, 4, format) as file:
        file.write(samples)
    assert error_of(every_row(model, samples, format=format), (100, 25)) < 12
    assert error_of(every_row(model, tmp_path / "declared.wav"), (100, 25)) < 12


@pytest.mark.parametrize("model", ["bearing", "bearing-mic", "seldnet"])
def test_features_of_an_array_give_the_audios_rows_and_fold(seld, tmp_path, model):
    audio = save(tmp_path / "x.wav", heard_at(RING, (50, 30)))
    reading = "--array", array_file(tmp_path, RING), "--orientation", "0,90,0"
    seld("features", audio, *reading, "-o", tmp_path, "-j", 1)
    features = tmp_path / "x.npy"
    assert featurefile.stored_spec(features) == feature_spec("dcase", FOA)

    def rows(*arguments, status=0):
        settings = "--threshold", 0.01, "-o", "-", "-j", 1
        return seld("predict", V1 / f"{model}.safetensors", *arguments, *settings, status=status).output

    assert rows(features) == rows(audio, *reading) == rows(features, *reading)
    (tmp_path / "rows.csv").write_text(rows(features))
    fold = read_events(tmp_path / "rows.csv").fold
    assert fold == Source(features).fold and np.allclose(fold.axis, [1, 0, 0])
    assert "without this --array" in rows(features, "--array", array_file(tmp_path, SOLID), status=1)


@pytest.fixture
def gcc_model(tmp_path):
    """For RING, and sure of a source 45 degrees up wherever it turns."""
    stored = read_model(V1 / "seldnet.safetensors")
    features = feature_spec("gcc", Microphones.at(RING))
    spec = replace(stored.networks["joint"], head="cartesian", features=features, classes=1, distance=False)
    weights = design(spec.name).build(spec).state_dict()
    tensors = {f"joint.{name}": np.zeros_like(tensor.numpy()) for name, tensor in weights.items()}
    tensors["joint.head.activity.bias"][:] = 5
    tensors["joint.head.direction.bias"][:] = 1, 0, 1
    write_model(tmp_path / "gcc", Model(("a",), (0.5,), tensors, {"joint": spec}))
    return tmp_path / "gcc"


def test_tta_keeps_a_flat_arrays_elevation(gcc_model):
    events = seldcli.load(gcc_model, tta=True).predict(heard_at(RING, (0, 45)), RATE, array=RING)
    assert len(events) and (events.direction[:, 2] > 0.99).all()  # all the turns' mean is straight up


@pytest.mark.parametrize("reading", [{"array": np.array(RING) * 2}, {"format": "foa"}])
def test_a_model_on_gcc_needs_its_own_array(gcc_model, reading):
    samples = heard_at(RING, (0, 45))[:, : 6 if "array" in reading else 4]
    with pytest.raises(SeldError, match="array"):
        seldcli.load(gcc_model).predict(samples, RATE, **reading)


@pytest.mark.parametrize("preset", ["gcc", "mazzon", "wang"])
def test_gcc_has_each_pairs_delay(preset):
    spec = feature_spec(preset, Microphones.at([(0, 0, 0), (-0.1, 0, 0), (0.2, 0, 0)]))
    samples = heard_at(spec.arrays[0].positions, (0, 0)).astype(np.float32)
    lags = compute(spec, samples)[3:].mean(axis=1).argmax(axis=1) - spec.bins // 2
    assert lags.tolist() == [7, -14, -21]  # 10 cm are 7 samples


@pytest.mark.parametrize(
    ("positions", "limit"),
    [([(0.01 * step, 0, 0) for step in range(17)], "at most 16"), ([(0, 0, 0), (0.5, 0, 0)], "up to 0.44 m")],
)
def test_gcc_states_its_limits(positions, limit):
    with pytest.raises(SeldError, match=limit):
        feature_spec("gcc", Microphones.at(positions))
