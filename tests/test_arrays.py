"""Any microphones: their geometry, the directions found at them, and the ambisonics made of them."""

import csv
import json
import tracemalloc

import numpy as np
import pytest
import soundfile
from plane_waves import RATE, heard, noise, towards

from seldcli.errors import SeldError
from seldcli.events import Events
from seldcli.geometry import Transform, angle_between, sphere_points, to_vectors
from seldcli.io.labels import read_events
from seldcli.locate import locate
from seldcli.microphones import MIC, Microphones, as_array, patterns_for
from seldcli.spatial.ambisonics import to_foa
from seldcli.spatial.stft import Stft


def ring(count, radius):
    return radius * to_vectors(np.arange(count) * 360 / count, 0)


SCATTERED = np.random.default_rng(0).uniform(-0.05, 0.05, (6, 3))
ARRAYS = {
    "scattered": Microphones.at(SCATTERED),
    "a metre wide": Microphones.at(10 * SCATTERED),
    "tetrahedron on a sphere": MIC,
    "32 on a sphere": Microphones.at(0.042 * sphere_points(32), on_sphere=True),
    "a large sphere": Microphones.at(0.25 * sphere_points(24), on_sphere=True),
    "square": Microphones.at(ring(4, 0.032)),
    "triangle": Microphones.at(ring(3, 0.03)),
    "64 in a ring": Microphones.at(ring(64, 0.15)),
    "on a wall": Microphones.at(ring(6, 0.05)[:, ::-1]),
    "line": Microphones.at([[0, y, 0] for y in (0, 0.05, 0.1, 0.15)]),
    "pair": Microphones.at([[0.03, 0, 0], [-0.03, 0, 0]]),
}
each_array = pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)


def record(array, sound, direction, rate=RATE):
    """In the open, by delays alone: a microphone that lies towards the source hears it sooner."""
    hertz = np.fft.rfftfreq(len(sound), 1 / rate)
    if array.on_sphere:
        response = array.steering(hertz, direction[None])[0]
    else:
        sooner = array.points @ direction / 343
        response = np.exp(2j * np.pi * sooner[:, None] * hertz)
    return np.fft.irfft(np.fft.rfft(sound) * response, len(sound)).T.astype(np.float32)


def as_reported(array, direction):
    return array.fold.apply(direction) if array.fold else direction


def located(array, *blocks):
    return Events.concatenate(list(locate(blocks, array)))


def save_array(path, positions):
    np.savetxt(path, positions, delimiter=",", header="x,y,z", comments="")
    return path


@pytest.mark.parametrize(("length", "hop"), [(480, 240), (512, 128)])
def test_the_transform_inverts_in_any_blocks(length, hop):
    stft, audio = Stft(length, hop, closing_frame=True), noise(0.32).reshape(-1, 2).astype(np.float32)
    back = np.concatenate(list(stft.inverse(stft.forward(np.array_split(audio, 17)))))
    np.testing.assert_allclose(back, audio, atol=1e-6)


def test_a_flat_array_reports_the_upper_half_and_a_line_the_angle_from_its_axis():
    below = towards(-130, -20)
    assert ARRAYS["scattered"].fold is MIC.fold is None
    np.testing.assert_allclose(ARRAYS["square"].fold.apply(below), towards(-130, 20), atol=1e-9)
    np.testing.assert_allclose(ARRAYS["on a wall"].fold.apply(below), towards(-50, -20), atol=1e-9)
    from_front = np.degrees(np.arccos(below[0]))
    np.testing.assert_allclose(ARRAYS["pair"].fold.apply(below), towards(from_front, 0), atol=1e-9)


@each_array
def test_a_symmetry_swaps_channels_as_turning_the_scene_would(array):
    sound, direction = noise(0.02), towards(25, 40)
    for pattern in patterns_for(array).values():
        swapped = record(array, sound, direction) @ array.channel_matrix(pattern).T
        np.testing.assert_allclose(swapped, record(array, sound, pattern.apply(direction)), atol=1e-5)


def test_only_true_symmetries_count():
    counts = {name: len(patterns_for(ARRAYS[name])) for name in ("scattered", "square", "triangle", "line")}
    assert counts == {"scattered": 1, "square": 16, "triangle": 4, "line": 8}
    assert ARRAYS["triangle"].suits(Transform.rotation(120))


@each_array
def test_an_array_survives_json(array):
    assert as_array(json.loads(json.dumps(array.to_json()))) == array


@pytest.mark.parametrize(
    ("positions", "message"),
    [
        (1000 * SCATTERED, "millimetres"),
        (SCATTERED[[0, 1, 2, 1]], "microphones 2 and 4 are at one point"),
        (SCATTERED[:1], "2 to 64"),
        (ring(65, 0.5), "2 to 64"),
        (SCATTERED * np.nan, "a number"),
    ],
)
def test_impossible_positions_are_refused(positions, message):
    with pytest.raises(SeldError, match=message):
        Microphones.at(positions)


@each_array
@pytest.mark.parametrize("place", [(30, 0), (-120, -45), (100, 25)])
def test_a_plane_wave_is_located_whatever_the_gains(array, place):
    rng = np.random.default_rng(1)
    audio = record(array, noise(0.6), towards(*place))
    audio = (audio + rng.normal(0, 0.01, audio.shape)) * 10 ** rng.uniform(-0.5, 0.5, array.channels)
    found = located(array, audio.astype(np.float32))
    assert found.frame.tolist() == list(range(6)) and found.fold == array.fold
    assert np.median(angle_between(found.direction, as_reported(array, towards(*place)))) < 4


@each_array
def test_silence_and_the_microphones_own_noise_give_no_rows(array):
    hiss = np.random.default_rng(0).normal(size=(RATE, array.channels)).astype(np.float32)
    assert not len(located(array, hiss)) and not len(located(array, 0 * hiss))


@pytest.mark.parametrize("name", ["scattered", "square", "line"])
def test_diffuse_sound_gives_no_rows_and_no_intensity(name):
    array = ARRAYS[name]
    audio = sum(record(array, noise(1, seed), each) for seed, each in enumerate(sphere_points(80)))
    assert not len(located(array, audio))
    foa = np.concatenate(list(to_foa([audio], array, RATE)))
    assert np.linalg.norm(foa[:, 0] @ foa[:, 1:]) < 0.15 * foa[:, 0] @ foa[:, 0]


@each_array
def test_ambisonics_point_at_the_source_with_the_power_of_a_plane_wave(array):
    sound, direction = noise(0.3), towards(-65, 35)
    foa = np.concatenate(list(to_foa([record(array, sound, direction)], array, RATE)))
    assert foa.shape == (len(sound), 4)
    assert angle_between(heard(foa), as_reported(array, direction)) < 4
    assert np.square(foa[:, 1:]).sum() == pytest.approx(np.square(foa[:, 0]).sum(), rel=0.15)
    assert foa[:, 0].std() == pytest.approx(sound.std(), rel=0.3)


@pytest.mark.parametrize("rate", [8000, 22_050, 48_000])
def test_ambisonics_do_not_depend_on_blocks_or_gains(rate):
    array = ARRAYS["scattered"]
    audio = record(array, noise(0.2537, rate=rate), towards(10, 10), rate)
    whole = np.concatenate(list(to_foa([audio], array, rate)))
    gains = np.array([2, 0.5, 1, 1, 4, 0.25], np.float32)
    pieces = np.concatenate(list(to_foa(np.array_split(audio * gains, 23), array, rate)))
    assert len(whole) == len(audio) and np.abs(pieces - whole).mean() < 1e-5


def test_memory_does_not_grow_with_length():
    array = ARRAYS["square"]
    block = record(array, noise(1), towards(0, 0))

    def peak(repeats):
        tracemalloc.start()
        assert sum(map(len, locate(to_foa([block] * repeats, array, RATE)))) > repeats
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(1)  # the tables that are made once
    assert peak(24) < 1.1 * peak(4)


@pytest.mark.parametrize("name", ["scattered", "square", "line"])
@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_located_rows_score_perfectly_against_unfolded_labels(seld, tmp_path, name, rate):
    array = ARRAYS[name]
    soundfile.write(tmp_path / "a.wav", record(array, noise(1, rate=rate), towards(-120, -30), rate), rate)
    (tmp_path / "a.csv").write_text("".join(f"{frame},0,0,-120,-30\n" for frame in range(10)))
    positions = save_array(tmp_path / "array.csv", array.positions)
    seld("locate", tmp_path / "a.wav", "--array", positions, "-o", tmp_path / "found.csv")
    assert read_events(tmp_path / "found.csv").fold == array.fold
    scores = json.loads(seld("score", tmp_path / "a.csv", tmp_path / "found.csv", "--json").stdout)["micro"]
    assert scores["f"] == 1 and scores["le"] < 3


def test_a_turned_array_is_put_right(seld, tmp_path):
    array, turn = ARRAYS["scattered"], Transform.rotation(37, 10, 0)
    soundfile.write(tmp_path / "a.wav", record(array.turned(turn), noise(0.5), towards(70, 20)), RATE)
    options = "--array", save_array(tmp_path / "array.csv", array.positions), "--orientation", "37,10,0"
    seld("locate", tmp_path / "a.wav", *options, "-o", tmp_path / "a.csv")
    assert angle_between(read_events(tmp_path / "a.csv").direction, towards(70, 20)).max() < 2


def test_real_talkers_at_a_respeaker(seld, shared, tmp_path):
    folder = shared / "data/respeaker"
    seld("locate", folder, "--array", folder / "array.csv", "-o", tmp_path, "-j", 1)
    talkers = list(csv.DictReader((folder / "truth.csv").read_text().splitlines()))
    for talker in talkers:
        found = read_events((tmp_path / talker["file"]).with_suffix(".csv"))
        errors = angle_between(found.direction, towards(float(talker["azimuth"]), float(talker["elevation"])))
        assert (errors < 15).sum() >= 5, talker
    assert talkers
