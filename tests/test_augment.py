"""`seld augment`: each copy must be what the array would have recorded of its labels."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from plane_waves import PLACES, RATE, heard, noise, record, save, save_labels, scene, towards

from seldcli.features.sources import Source
from seldcli.io import sidecar
from seldcli.io.labels import read_events
from seldcli.recordings.augment import mixed_copies
from seldcli.recordings.labelled import Labelled


@pytest.fixture
def augment(seld, tmp_path):
    """Runs the command on `in` with the labels there, and gives the printed paths."""

    def run(*arguments, out="out", audio="in", status=0):
        result = seld(
            *("augment", tmp_path / audio, "--labels", tmp_path / "in", "-o", tmp_path / out, "-j", 1),
            *arguments,
            status=status,
        )
        run.stderr = result.stderr
        return list(map(Path, result.stdout.splitlines()))

    return run


def take(folder, format="foa", name="a", **encoding):
    save_labels(folder / f"{name}.csv")
    return save(folder / f"{name}.wav", scene(format), **encoding)


def labels_of(copy):
    return copy.parents[1] / "metadata" / f"{copy.stem}.csv"


def assert_recorded_from_its_labels(copy, format):
    places = np.loadtxt(labels_of(copy), delimiter=",")[::3, 3:]
    np.testing.assert_allclose(soundfile.read(copy)[0], scene(format, places), atol=5e-4)


@pytest.mark.parametrize(
    ("format", "array", "count"),
    [("foa", "foa", 16), ("n3d", "foa", 16), ("mic", "mic", 8), ("stereo", "stereo", 2)],
)
def test_every_pattern(augment, tmp_path, format, array, count):
    take(tmp_path / "in", format)
    copies = augment("--format", format)
    assert copies[0] == tmp_path / "out" / array / "a__r0.wav"
    assert len({labels_of(copy).read_text() for copy in copies}) == len(copies) == count
    assert labels_of(copies[0]).read_text() == (tmp_path / "in/a.csv").read_text()
    for copy in copies:
        assert_recorded_from_its_labels(copy, array)


def test_twins_get_the_same_eight_patterns(augment, tmp_path):
    take(tmp_path / "in")
    save(tmp_path / "twins/a.wav", scene("mic"))
    copies = augment("--mic", tmp_path / "twins")
    assert sorted(copy.parent.name for copy in copies) == ["foa"] * 8 + ["mic"] * 8
    for copy in copies:
        assert_recorded_from_its_labels(copy, copy.parent.name)
        assert sidecar.source_of(copy) == str(tmp_path / "in/a.wav")


def test_rotation(augment, tmp_path):
    take(tmp_path / "in")
    [turned] = augment("--rotate", "30,0,0")
    assert labels_of(turned).read_text().startswith("0,0,0,50,10\n")
    [tilted] = augment("--rotate", "12.5,-40,70", "--pattern", "r90m")
    assert tilted.name == "a__rot12.5_-40_70_r90m.wav"
    assert_recorded_from_its_labels(tilted, "foa")


@pytest.mark.parametrize("choice", [("--pattern", "r90"), ("--rotate", "30,0,0")])
def test_a_transform_that_is_no_swap_is_refused_for_mic(augment, tmp_path, choice):
    take(tmp_path / "in", "mic")
    assert not augment("--format", "mic", *choice, status=1)
    assert "a.wav: mic audio allows only the patterns r0, r180" in augment.stderr


@pytest.mark.parametrize(
    ("subtype", "lowest"), [("PCM_16", -0.5), ("PCM_16", -1), ("PCM_24", -1), ("FLOAT", -3)]
)
def test_patterns_are_exact_even_at_full_scale(augment, tmp_path, subtype, lowest):
    samples = np.tile(scene(), (2, 1))[:-7]
    samples[-1, 3] = lowest
    source, _ = soundfile.read(save(take(tmp_path / "in"), samples, subtype=subtype))
    same, back = augment("--pattern", "r0", "--pattern", "r180")
    np.testing.assert_array_equal(soundfile.read(same)[0], source)
    np.testing.assert_array_equal(soundfile.read(back)[0], source * [1, -1, 1, -1])
    assert soundfile.info(same).subtype == subtype


@pytest.mark.parametrize(
    ("array", "rows", "mirrored"),
    [
        ("foa", "3,1,7,20,10,250\n", "3,1,7,-20,10,250\n"),
        ("foa", "3,1,0,0.6,0.8,0\n", "3,1,0,0.6,-0.8,0\n"),
        ("foa", "{}\ncough,0.123,0.95,10,20,2\n", "{}\ncough,0.123,0.95,10,-20,2\n"),
        ("stereo", "{}\n3,1,2,20,250,1\n", "{}\n3,1,2,-20,250,1\n"),
        ("foa", "", ""),
    ],
)
def test_labels_keep_their_dialect(augment, tmp_path, array, rows, mirrored):
    header = {
        "foa": "sound_event_recording,start_time,end_time,ele,azi,dist",
        "stereo": "frame,class,source,azimuth,distance,onscreen",
    }[array]
    take(tmp_path / "in", array).with_suffix(".csv").write_text(rows.format(header))
    [copy] = augment("--pattern", "r0m")
    assert labels_of(copy).read_text() == mirrored.format(header)


def test_random_follows_the_seed_and_reruns_skip(augment, tmp_path):
    for name in "abcd":
        take(tmp_path / "in", name=name)
    first = augment("--pattern", "random")
    written = [path.stat().st_mtime_ns for path in first]
    assert len({path.stem[1:] for path in first}) > 1
    assert augment("--pattern", "random") == first != augment("--pattern", "random", "--seed", 1, out="other")
    assert [path.stat().st_mtime_ns for path in first] == written
    assert [path.name for path in augment("--pattern", "random", "--seed", 1)] != [
        path.name for path in first
    ]


def test_a_bad_file_leaves_no_copies_and_does_not_stop_the_rest(augment, tmp_path):
    take(tmp_path / "in/é dir", name="my take.1").chmod(0o444)
    take(tmp_path / "in", "mic", "wrong")
    save(tmp_path / "in/unlabelled.wav", scene())
    (tmp_path / "in/._litter.wav").write_bytes(b"\0\5")
    assert augment("--pattern", "r90", status=1) == [tmp_path / "out/foa/é dir/my take.1__r90.wav"]
    assert "wrong.wav: its channels look like mic" in augment.stderr
    assert "unlabelled.wav: no labels" in augment.stderr
    assert len([path for path in (tmp_path / "out").rglob("*") if path.is_file()]) == 3


def twin_of(audio):
    return audio.parents[1] / "twins" / audio.name


def sparse(folder, label, rate=RATE, named=False):
    """Six seconds, in which one class sounds from the second to the fourth."""
    sound = np.pad(noise(2, label, rate), (rate, 3 * rate))
    place = PLACES[label]
    audio = folder / f"in/{label}.wav"
    save(audio, record(sound, place, "foa", rate), rate)
    save(twin_of(audio), record(sound, place, "mic", rate), rate)
    rows = [f"{frame},{label},0,{place[0]},{place[1]}" for frame in range(10, 30)]
    listed = ["start_s,end_s,class,azimuth,elevation", f"1,3,{'abcdef'[label]},{place[0]},{place[1]}"]
    audio.with_suffix(".csv").write_text("\n".join(listed if named else rows))
    return audio


def test_mixed_audio_matches_its_labels(augment, seld, tmp_path):
    hosts = [sparse(tmp_path, 0), sparse(tmp_path, 1), sparse(tmp_path, 2, rate=16_000)]
    copies = augment("--mix", 2, "--mic", tmp_path / "twins")
    assert [path.name for path in copies[:4:2]] == ["0__mix1.wav", "0__mix2.wav"]
    for copy in copies[::2]:
        host = hosts[int(copy.name[0])]
        events, (mixed, rate) = read_events(labels_of(copy)), soundfile.read(copy)
        added = (mixed - soundfile.read(host)[0]).reshape(60, rate // 10, 4)
        new = events.select(events.label != int(copy.name[0]))
        assert len(new) >= 10 and len(events) - len(new) == 20
        assert np.bincount(events.frame).max() <= 2
        assert len(set(zip(events.frame, events.label, strict=True))) == len(events)
        assert set(np.flatnonzero(added.any(axis=(1, 2)))) == set(new.frame)
        alone = new.select(np.bincount(new.frame)[new.frame] == 1)
        for frame, direction in zip(alone.frame, alone.direction, strict=True):
            np.testing.assert_allclose(heard(added[frame]), direction, atol=0.01)
        assert sidecar.donors_of(copy) == sorted(str(hosts[label]) for label in set(new.label))
    out = tmp_path / "out"
    seld("check", out / "foa", "--mic", out / "mic", "--labels", out / "metadata", "-j", 1)

    seld("augment", copies[0], "--labels", out / "metadata", "-o", tmp_path / "again", "--pattern", "r90")
    again = tmp_path / "again/foa/0__mix1__r90.wav"
    assert sidecar.source_of(again) == str(hosts[0])
    assert sidecar.donors_of(again) == sidecar.donors_of(copies[0])


def test_splits_in_folders_are_not_mixed_with_each_other(augment, seld, tmp_path):
    for label, split in enumerate(["train", "train", "val", "val"]):
        twin_of(sparse(tmp_path / "in" / split, label)).unlink()
    for copy in augment("--mix", 1):
        [donor] = sidecar.donors_of(copy)
        assert Path(donor).parent == Path(sidecar.source_of(copy)).parent


def test_mixing_from_python_goes_by_class_names(tmp_path):
    recordings = [sparse(tmp_path, label, named=True) for label in (0, 1)]
    recordings = [
        Labelled(Source(each, twin_of(each)), each.with_suffix(".csv"), read_events(each.with_suffix(".csv")))
        for each in recordings
    ]
    first, second = (mixed_copies(recordings, tmp_path / folder, 1) for folder in "xy")
    assert [copy.source.twin.read_bytes() for copy in first] == [
        copy.source.twin.read_bytes() for copy in second
    ]
    events = first[0].events
    assert events.names == ("a", "b")
    np.testing.assert_allclose(events.direction[events.label == 0], [towards(*PLACES[0])] * 20, atol=1e-6)


def test_a_bad_recording_is_no_donor(augment, tmp_path):
    good, _, bad = (sparse(tmp_path, label) for label in range(3))
    twin_of(bad).replace(bad)
    copies = augment("--mix", 1, status=1)
    assert [path.name for path in copies] == ["0__mix1.wav", "1__mix1.wav"]
    assert sidecar.donors_of(copies[1]) == [str(good)]


def test_nothing_to_mix_is_said(augment, tmp_path):
    sparse(tmp_path, 0).with_suffix(".csv").write_text("")
    assert len(augment("--mix", 1)) == 1
    assert "nothing added" in augment.stderr
