"""`seld extract` and its beams."""

import numpy as np
import pytest
import soundfile
from plane_waves import RATE, noise, record, save, towards

from seldcli.extraction import extract
from seldcli.spatial.beams import Course

HEADER = "start,end,class,azimuth,elevation\n"


def decibels(sound, reference):
    return 10 * np.log10(np.mean(np.square(sound)) / np.mean(np.square(reference)))


def still(place, start, end):
    return Course(start, end, np.zeros(1), towards(*place)[None])


def first_sound(foa, courses):
    pieces = extract([foa.astype(np.float32)], RATE, courses)
    return np.concatenate([samples for number, samples, _ in pieces if number == 0])


@pytest.fixture
def run(seld, tmp_path):
    def run(foa, labels, *arguments, rate=RATE, status=0):
        (tmp_path / "take.csv").write_text(labels)
        files = save(tmp_path / "take.wav", foa, rate, "FLOAT"), "--labels", tmp_path / "take.csv"
        return seld("extract", *files, "-o", tmp_path / "clips", *arguments, status=status)

    return run


@pytest.mark.parametrize("rate", [16_000, 44_100])
def test_a_lone_source_comes_out_as_it_is(run, tmp_path, rate):
    sound = noise(5, rate=rate)
    printed = run(record(sound, (70, -20)), HEADER + "0.25,5,dog,70,-20\n", rate=rate).stdout
    assert printed == f"{tmp_path}/clips/take/00000.25_dog.wav\n"
    clip, clip_rate = soundfile.read(printed.strip())
    assert clip_rate == rate
    np.testing.assert_allclose(clip, sound[rate // 4 :], atol=1e-4)


def test_diffuse_sound_loses_the_six_decibels_of_a_hypercardioid():
    field = np.random.default_rng(0).normal(size=(2 * RATE, 4)) / np.sqrt([1, 3, 3, 3])
    assert decibels(first_sound(field, [still((30, 10), 0, 2)]), field[:, 0]) == pytest.approx(-6, abs=0.2)


@pytest.mark.parametrize("rival", [(100, 0), (-150, 30), (30, -50)])
def test_a_rival_is_kept_out(rival):
    seconds = np.arange(3 * RATE) / RATE
    wanted, unwanted = (0.1 * np.sin(2 * np.pi * hertz * seconds) for hertz in (500, 1300))
    foa = record(wanted, (30, 10)) + record(unwanted, rival)
    clip = first_sound(foa, [still((30, 10), 0, 3), still(rival, 0, 3)])
    assert decibels(clip - wanted, unwanted) < -30


def test_the_beam_follows_a_source_right_round(run):
    sound = noise(4)
    azimuth = np.radians(90 * np.arange(len(sound)) / RATE)
    foa = sound[:, None] * np.column_stack([azimuth**0, np.sin(azimuth), 0 * azimuth, np.cos(azimuth)])
    rows = "".join(f"{frame},3,0,{(9 * frame + 4.5 + 180) % 360 - 180},0\n" for frame in range(40))
    path = run(foa, rows, "--dialect", "seld").stdout.strip()
    assert path.endswith("00000.00_class3.wav")
    assert decibels(soundfile.read(path)[0] - sound, sound) < -40


def test_names_are_safe_and_distinct(run, tmp_path):
    labels = HEADER + '0,1,"../a, $(b)",0,0\n0,1,Bär,90,0\n0,1,Bär,-90,0\n0.5,1,???,180,0\n'
    run(record(noise(1), (0, 0)), labels)
    names = {path.name for path in (tmp_path / "clips").rglob("*.wav")}
    assert {"00000.00_a_b.wav", "00000.00_Bär.wav", "00000.00_Bär.2.wav"} < names
    assert len(names) == 4


def test_indices_take_the_names_beside_them(run, tmp_path):
    (tmp_path / "classes.txt").write_text("cat\ndog\n")
    printed = run(record(noise(1), (0, 0)), "2,1,0,0,0\n3,1,0,0,0\n", "--dialect", "seld").stdout
    assert printed.endswith("00000.20_dog.wav\n")


def test_labels_past_the_end_are_refused(run, tmp_path):
    assert "past the end" in run(record(noise(1), (0, 0)), HEADER + "0.5,3,dog,0,0\n", status=1).stderr
    assert not list(tmp_path.glob("clips/**/*.wav"))


def test_no_events_give_no_clips(run):
    assert run(record(noise(1), (0, 0)), HEADER).stdout == ""


def test_an_edited_clip_is_not_replaced(run, tmp_path):
    arguments = record(noise(1), (0, 0)), HEADER + "0,1,dog,0,0\n"
    run(*arguments)
    edited = save(tmp_path / "clips/take/00000.00_dog.wav", noise(0.5)).read_bytes()
    run(*arguments, status=1)
    assert (tmp_path / "clips/take/00000.00_dog.wav").read_bytes() == edited
