import csv
import io
import select
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import soundfile

from seldcli.events import Events
from seldcli.geometry import XYZ, Transform, angle_between, to_vectors
from seldcli.io.labels import read_events
from seldcli.locate import RATE, locate
from seldcli.microphones import FOA
from seldcli.spec.scenes import SceneSettings
from seldcli.synth.scene import make_scene

LEFT, BEHIND = to_vectors(80, 25), to_vectors(180, -10)


def diffuse(seconds, rate=RATE):
    return np.random.default_rng(0).normal(0, 0.003, (int(seconds * rate), 4)) * [1, *[3**-0.5] * 3]


def source(signal, direction):
    foa = np.repeat(signal[:, None], 4, axis=1)
    foa[:, XYZ] *= direction
    return foa


def burst(rate=RATE):
    """Two seconds, with a hiss from LEFT in frames 5 to 11."""
    audio = diffuse(2, rate)
    audio[rate // 2 : rate * 12 // 10] += source(
        np.random.default_rng(1).normal(0, 0.1, rate * 7 // 10), LEFT
    )
    return audio


def located(*blocks):
    return Events.concatenate(list(locate(block.astype(np.float32) for block in blocks)))


@pytest.fixture(scope="module")
def scene():
    return make_scene(np.random.default_rng(3), SceneSettings(15, polyphony=1, moving=0.5, plain=True))


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_a_file_gives_rows_where_and_when_it_sounds(seld, tmp_path, rate):
    soundfile.write(tmp_path / "my take.1.WAV", burst(rate), rate)
    written = seld("locate", tmp_path / "my take.1.WAV", "-o", tmp_path / "out").stdout
    assert written == f"{tmp_path}/out/my take.1.csv\n"
    events = read_events(tmp_path / "out/my take.1.csv")
    assert set(range(5, 12)) <= set(events.frame) <= set(range(4, 13))
    assert angle_between(events.direction, LEFT).max() < 1 and not events.label.any()


def test_it_follows_sources_in_a_room(scene):
    found, truth = located(scene.audio["foa"]), scene.events
    _, ours, theirs = np.intersect1d(found.frame, truth.frame, return_indices=True)
    assert len(theirs) > 0.95 * len(truth)
    assert np.abs(found.frame[:, None] - truth.frame).min(axis=1).max() <= 2  # none but the room's decay
    assert angle_between(found.direction[ours], truth.direction[theirs]).mean() < 5


def test_two_sources_keep_their_tracks():
    time = np.arange(3 * RATE) / RATE
    buzzes = [
        np.sign(np.sin(2 * np.pi * pitch * time)) * (time * beat % 1 < 0.5)
        for pitch, beat in [(310, 5), (470, 7)]
    ]
    found = located(diffuse(3) + source(0.1 * buzzes[0], LEFT) + source(0.1 * buzzes[1], BEHIND))
    errors = angle_between(found.direction[:, None], np.array([LEFT, BEHIND]))
    assert len(found) > 55 and errors.min(axis=1).max() < 5
    assert len(set(errors.argmin(axis=1) ^ found.track)) == 1


def interleaved(directions, seconds=4):
    """Steady noise from each direction, in every fourth band of 500 Hz."""
    spectrum = np.fft.rfft(np.random.default_rng(2).normal(0, 0.1, seconds * RATE))
    band = np.fft.rfftfreq(seconds * RATE, 1 / RATE) // 500 % len(directions)
    return sum(source(np.fft.irfft(spectrum * (band == n)), each) for n, each in enumerate(directions))


def test_four_sources_at_once_each_have_a_track():
    directions = to_vectors([10, 95, -170, -80], [0, 30, -20, 45])
    found = located(diffuse(4) + interleaved(directions))
    errors = angle_between(found.direction[:, None], directions)
    assert (errors.min(axis=1) < 8).mean() > 0.95 and (np.bincount(found.frame) == 4).mean() > 0.7
    assert len(set(zip(errors.argmin(axis=1), found.track, strict=True))) == 4


def test_a_talker_who_returns_gets_the_same_track():
    hiss = np.random.default_rng(1).normal(0, 0.1, RATE)
    pause = np.zeros((RATE, 4))
    turns = [part for place in (LEFT, BEHIND, LEFT) for part in (source(hiss, place), pause)]
    found = located(diffuse(6) + np.concatenate(turns))
    first, second, third = (set(found.track[(found.frame + 5) // 20 == turn]) for turn in range(3))
    assert first == third != second and len(first) == len(second) == 1


def test_steady_noise_as_loud_as_the_diffuse_noise_is_found():
    found = located(diffuse(3) + source(np.random.default_rng(1).normal(0, 0.003, 3 * RATE), LEFT))
    assert len(found) == 30 and angle_between(found.direction, LEFT).mean() < 3


def test_short_pauses_are_bridged_and_events_have_a_confidence(seld, tmp_path):
    audio = burst()
    audio[RATE * 7 // 10 : RATE * 11 // 10] = diffuse(0.4)
    soundfile.write(tmp_path / "a.wav", audio, RATE)

    def events(*options):
        text = seld("locate", tmp_path / "a.wav", "--dialect", "events", "-o", "-", *options).stdout
        return list(csv.DictReader(text.splitlines()))

    (whole,) = events()
    assert 0.5 < float(whole["confidence"]) <= 1
    assert events("--min-seconds", 1.5) == events("--threshold", 1) == []


def test_a_steady_tone_is_found():
    found = located(diffuse(3) + source(0.03 * np.sin(np.arange(3 * RATE) / 4), BEHIND))
    assert len(found) == 30 and angle_between(found.direction, BEHIND).max() < 2


@pytest.mark.parametrize(
    "audio",
    [np.zeros((RATE, 4)), np.full((RATE, 4), 0.1), diffuse(5), diffuse(5) * [1, 1.2, 0, 1.2], diffuse(0.005)],
    ids=["silence", "offset", "diffuse", "no height", "5 ms"],
)
def test_nothing_directional_gives_no_rows(audio):
    assert not len(located(audio))


def test_level_blocks_and_turning_change_nothing(scene):
    audio, turn = scene.audio["foa"][: 6 * RATE + 777], Transform.pattern("r90mz")
    plain = located(audio)
    for other in (
        located(audio * 1e-5),
        located(audio * 1e6),
        located(*np.array_split(audio, 211)),
        located(audio @ FOA.channel_matrix(turn).T).transformed(turn.inverse()),
    ):
        assert np.array_equal(other.frame, plain.frame)
        assert angle_between(other.direction, plain.direction).max() < 0.2


def test_memory_does_not_grow_with_length():
    block = burst().astype(np.float32)

    def peak(repeats):
        tracemalloc.start()
        assert sum(map(len, locate([block] * repeats))) > repeats
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(20) < 1.1 * peak(3)


def test_rows_come_while_the_stream_is_open():
    wav = io.BytesIO()
    soundfile.write(wav, burst(48_000), 48_000, format="WAV")
    unsent = 8 * 4800 * (20 - (6 + 5))  # all but frame 5 and the half second after it
    command = [sys.executable, "-X", "importtime", "-m", "seldcli", "locate", "-", "-o", "-", "--gap", "0"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as process:
        process.stdin.write(wav.getvalue()[:-unsent])
        early = b""
        while b"\n5,0," not in b"\n" + early and select.select([process.stdout], [], [], 30)[0]:
            early += process.stdout.read(999) or pytest.fail(process.stderr.read().decode())
        _, imports = process.communicate(wav.getvalue()[-unsent:])
    assert b"\n5,0," in b"\n" + early and process.returncode == 0
    assert b"torch" not in imports and b"scipy" not in imports


def test_a_bad_file_is_named_and_the_rest_are_done(seld, tmp_path):
    soundfile.write(tmp_path / "good.wav", burst(), RATE)
    soundfile.write(tmp_path / "silent.wav", np.zeros((RATE, 4)), RATE)
    soundfile.write(tmp_path / "stereo.wav", burst()[:, :2], RATE)
    result = seld("locate", tmp_path, "-o", tmp_path / "out", "-j1", status=1)
    assert "stereo.wav: has 2 channels" in result.stderr
    sizes = {path.name: path.stat().st_size for path in (tmp_path / "out").iterdir()}
    assert sizes.keys() == {"good.csv", "silent.csv"} and sizes["good.csv"] > sizes["silent.csv"] == 0


def test_a_real_cough(seld, shared, tmp_path):
    seld("locate", shared / "data/recordings/tau2019_foa.wav", "--format", "n3d", "-o", tmp_path)
    events = read_events(tmp_path / "tau2019_foa.csv")
    cough = events.select(events.frame >= 4)
    assert len(cough) >= 4 and angle_between(cough.direction, to_vectors(-10, -10)).max() < 5
