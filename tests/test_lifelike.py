"""What makes scenes like life, and that their labels stay true."""

import numpy as np
import pytest
import soundfile

from seldcli.errors import InputError
from seldcli.geometry import XYZ, angle_between, to_vectors, unit
from seldcli.microphones import MIC
from seldcli.spec.scenes import SceneSettings
from seldcli.synth import background, unknown
from seldcli.synth.background import Backgrounds
from seldcli.synth.flaws import Flaws
from seldcli.synth.scene import make_scene
from seldcli.synth.variation import Varied

RATE, FRAME = 24_000, 2400


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, shape).astype(np.float32)


def tone(hertz, seconds=1.0, rate=RATE):
    return 0.3 * np.sin(2 * np.pi * hertz * np.arange(int(seconds * rate), dtype=np.float32) / rate)


def pitch(sound):
    return np.abs(np.fft.rfft(sound)).argmax() * RATE / len(sound)


def plane_wave(sound, direction):
    foa = np.empty((4, len(sound)), np.float32)
    foa[0], foa[XYZ] = sound, direction[:, None] * sound
    return foa


def test_scenes_have_long_pauses_and_sounds_without_labels_and_some_are_empty():
    scenes = [make_scene(np.random.default_rng(n), SceneSettings(20, 1), number=n) for n in range(8)]
    assert [len(scene.events) > 0 for scene in scenes] == [True] * 7 + [False]
    assert max(np.diff(scene.events.frame).max() for scene in scenes[:7]) > 35
    levels = scenes[7].audio["foa"][:, 0].reshape(-1, FRAME).std(axis=1)
    assert levels.max() > 4 * levels.min() > 0


@pytest.mark.parametrize("seed", range(4))
def test_labels_stay_true_for_varied_sounds_and_flawed_microphones(seed):
    settings = SceneSettings(8, 1, interferers=0, snr=(60, 60), rt60=(0, 0))
    scene = make_scene(np.random.default_rng(seed), settings, [Varied(lambda _: tone(800))])
    foa, events = scene.audio["foa"].reshape(-1, FRAME, 4), scene.events
    intensity = unit((foa[..., :1] * foa[..., XYZ]).sum(axis=1))
    assert np.median(angle_between(intensity[events.frame], events.direction)) < 8
    power = (foa[..., 0] ** 2).mean(axis=1)
    assert np.delete(power, events.frame).sum() < 0.003 * power.sum()
    assert power[events.frame].min() > 1e-4 * power.max()


def test_foa_does_not_depend_on_the_microphones(tmp_path):
    soundfile.write(tmp_path / "room.wav", noise(RATE), RATE)
    backgrounds = Backgrounds.find([tmp_path])
    for seed in range(3):
        alone, twin = (
            make_scene(np.random.default_rng(seed), SceneSettings(1), mic=mic, backgrounds=backgrounds)
            for mic in (False, MIC)
        )
        assert np.allclose(alone.audio["foa"], twin.audio["foa"], atol=1e-6)


def test_pitch_and_speed_vary_together():
    sounds = [Varied(lambda _: tone(1000))(np.random.default_rng(seed)) for seed in range(20)]
    pitches = np.array([pitch(each) for each in sounds])
    assert 790 < pitches.min() < 900 and 1100 < pitches.max() < 1260
    assert np.allclose(pitches * [len(each) / RATE for each in sounds], 1000, atol=2)


def test_a_long_clip_gives_the_part_that_sounds():
    clip = np.concatenate([noise(40 * RATE) / 1000, tone(1000), noise(40 * RATE) / 1000])
    sound = Varied(lambda _: clip)(np.random.default_rng(0))
    assert len(sound) < 16 * RATE and sound.max() > 0.05


def test_flaws_bend_directions_only_in_the_high_band():
    direction, errors = to_vectors(40, 20), []
    for seed in range(12):
        foa = plane_wave(noise(RATE), direction)
        Flaws.draw(np.random.default_rng(seed), 4).apply(foa)
        spectra = np.fft.rfft(foa)
        flow = (spectra[0].conj() * spectra[XYZ]).real
        errors.append(
            [angle_between(unit(flow[:, low : low + 1000].sum(1)), direction) for low in (300, 9000)]
        )
    low, high = np.mean(errors, axis=0)
    assert low < 5 and high > 10


def test_flaws_are_one_filter_throughout_and_delay_nothing():
    audio = np.zeros((4, 20_000), np.float32)
    audio[:, [1000, 7679, 15_400]] = 1  # the later two at the edges of blocks
    Flaws.draw(np.random.default_rng(0), 4).apply(audio)
    first, *others = (audio[:, middle - 300 : middle + 301] for middle in (1000, 7679, 15_400))
    assert all(np.allclose(first, each, atol=1e-5) for each in others) and first[0].argmax() == 300


@pytest.mark.parametrize("make", unknown._SHARES, ids=lambda make: make.__name__)
def test_unknown_sounds_are_audible_and_never_alike(make):
    sounds = [make(np.random.default_rng(seed)) for seed in range(12)]
    assert all(np.isfinite(each).all() and each.std() > 1e-4 for each in sounds)
    assert len({each.tobytes() for each in sounds}) == len(sounds)


@pytest.mark.parametrize(("channels", "rate"), [(1, 8000), (2, 44_100), (6, 16_000)])
def test_a_background_of_any_format_keeps_its_sound(tmp_path, channels, rate):
    samples = noise(rate, channels) / 100
    samples[:, -1] += tone(700, rate=rate)
    soundfile.write(tmp_path / "room.flac", samples, rate)
    field = Backgrounds.find([tmp_path]).field(np.random.default_rng(0), 2 * RATE, MIC)
    assert field.shape == (8, 2 * RATE) and all(abs(pitch(each) - 700) < 5 for each in field)


def test_an_foa_background_keeps_its_elevation(tmp_path):
    soundfile.write(tmp_path / "room.wav", plane_wave(noise(RATE), to_vectors(70, 35)).T, RATE)
    field = Backgrounds.find([tmp_path]).field(np.random.default_rng(0), RATE, None)
    flow = field[XYZ] @ field[0] / (field[0] @ field[0])
    assert np.linalg.norm(flow) == pytest.approx(1, abs=0.01)
    assert np.degrees(np.arcsin(flow[2])) == pytest.approx(35, abs=0.5)


def test_of_a_long_background_pieces_from_all_over_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(background, "_KEPT_SECONDS", 20)
    parts = [tone(hertz, 40, 8000) for hertz in (500, 1000, 1500)]
    soundfile.write(tmp_path / "day.wav", np.concatenate(parts), 8000)
    ((kept,),) = Backgrounds.find([tmp_path]).loaded()
    assert len(kept) < 26 * RATE
    assert {round(pitch(each), -2) for each in np.array_split(kept, 20)} == {500, 1000, 1500}


@pytest.mark.parametrize(
    ("samples", "problem"),
    [(np.zeros(RATE), "is silent"), (np.full(RATE, np.nan), "not numbers"), (noise(99), "at least")],
)
def test_a_bad_background_is_named(tmp_path, samples, problem):
    soundfile.write(tmp_path / "room.wav", samples, RATE, "FLOAT")
    with pytest.raises(InputError, match=f"room.wav: .*{problem}"):
        Backgrounds.find([tmp_path]).loaded()


def test_synth_takes_the_users_background_and_notices_a_change(seld, tmp_path):
    def pitches_with(hertz):
        soundfile.write(tmp_path / "hum.wav", tone(hertz), RATE)
        options = "--background", tmp_path / "hum.wav", "--snr", -20, "--count", 6, "--seconds", 1, "-j1"
        paths = seld("synth", "-o", tmp_path / "out", *options).stdout.split()
        return {round(pitch(soundfile.read(path)[0][:, 0]), -2) for path in paths}

    assert 3000 in pitches_with(3000)
    assert 5000 in pitches_with(5000)
