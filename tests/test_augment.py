"""`seld augment`: each copy must be what the array would have recorded of its labels."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from plane_waves import PLACES, RATE, heard, noise, record, save, save_labels, scene, towards

from seldcli.features.sources import Source
from seldcli.io import sidecar
from seldcli.io.audio import read_audio
from seldcli.io.audio.arrayfile import load_array
from seldcli.io.identity import digest
from seldcli.io.labels import read_events, write_events
from seldcli.microphones import Microphones
from seldcli.recordings.augment import mixed_copies
from seldcli.recordings.labelled import Labelled
from seldcli.spec.audio import AudioOptions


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
        assert sidecar.origin_of(copy) == ("a.wav", digest(tmp_path / "in/a.wav"))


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
        assert sidecar.donors_of(copy) == sorted(sidecar.origin_of(hosts[label]) for label in set(new.label))
    out = tmp_path / "out"
    seld("check", out / "foa", "--mic", out / "mic", "--labels", out / "metadata", "-j", 1)

    seld("augment", copies[0], "--labels", out / "metadata", "-o", tmp_path / "again", "--pattern", "r90")
    again = tmp_path / "again/foa/0__mix1__r90.wav"
    assert sidecar.origin_of(again) == sidecar.origin_of(hosts[0])
    assert sidecar.donors_of(again) == sidecar.donors_of(copies[0])


def test_splits_in_folders_are_not_mixed_with_each_other(augment, seld, tmp_path):
    for label, split in enumerate(["train", "train", "val", "val"]):
        twin_of(sparse(tmp_path / "in" / split, label)).unlink()
    for copy in augment("--mix", 1):
        [donor] = sidecar.donors_of(copy)
        assert {donor.name, sidecar.origin_of(copy).name} in ({"0.wav", "1.wav"}, {"2.wav", "3.wav"})


@pytest.mark.parametrize("word", ["fold", "split"])
def test_folds_in_one_folder_are_not_mixed_with_each_other(augment, tmp_path, word):
    for label, fold in enumerate([1, 1, 10, 10, 2]):
        audio = sparse(tmp_path, label)
        for path in (audio, audio.with_suffix(".csv")):
            path.rename(path.with_name(f"{word}{fold}_room1_{path.name}"))
    copies = augment("--mix", 2)
    assert sum(bool(sidecar.donors_of(copy)) for copy in copies) >= 8
    for copy in copies:
        assert {donor.name.split("_")[0] for donor in sidecar.donors_of(copy)} <= {copy.name.split("_")[0]}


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
    assert sidecar.donors_of(copies[1]) == [sidecar.origin_of(good)]


def test_nothing_to_mix_is_said(augment, tmp_path):
    sparse(tmp_path, 0).with_suffix(".csv").write_text("")
    assert len(augment("--mix", 1)) == 1
    assert "nothing added" in augment.stderr


def test_copies_of_an_earlier_run_are_named(augment, tmp_path):
    take(tmp_path / "in")
    take(tmp_path / "other", name="b__r0").rename(tmp_path / "b__r0.wav")
    augment("--pattern", "r0", "--pattern", "r90", "--pattern", "r180")
    (tmp_path / "b__r0.wav").rename(tmp_path / "out/foa/b__r0.wav")
    assert not augment.stderr
    assert len(augment("--pattern", "r0")) == 1
    assert "a__r180.wav, a__r90.wav: left from an earlier run" in augment.stderr
    assert "__r0" not in augment.stderr


def test_class_names_go_with_the_copies_and_never_shift(augment, tmp_path):
    take(tmp_path / "in")
    for names, status in (("abcdef", 0), ("abcdefg", 0), ("abcdef", 0), ("bacdefg", 1)):
        (tmp_path / "in/classes.txt").write_text("\n".join(names))
        augment("--pattern", "r0", status=status)
    assert (tmp_path / "out/classes.txt").read_text().split() == list("abcdefg")


SQUARE = 0.03 * np.array([(1, 1, 0), (-1, 1, 0), (-1, -1, 0), (1, -1, 0)])
HEXAGON = np.array([(0, 0, 0), *(0.04 * towards(azimuth, 0) for azimuth in range(0, 360, 60))])
LINE = np.array([(0, y, 0) for y in (-0.06, -0.02, 0.02, 0.06)])
CROOKED = np.array([(0, 0, 0), (0.05, 0.01, 0), (0.01, 0.07, 0.02), (0.02, -0.03, 0.06)])


def at_microphones(positions, places=PLACES):
    """The bursts of `scene`, which reach each microphone sooner by as much as it is nearer."""
    bursts = []
    for seed, place in enumerate(places):
        sound = noise(0.3, seed)
        lead = (positions - positions.mean(axis=0)) @ towards(*place) / 343
        shift = np.exp(2j * np.pi * np.outer(np.fft.rfftfreq(len(sound), 1 / RATE), lead))
        bursts.append(np.fft.irfft(np.fft.rfft(sound)[:, None] * shift, axis=0))
    return np.concatenate(bursts)


def array_take(folder, positions, name="a"):
    save(folder / f"in/{name}.wav", at_microphones(positions))
    save_labels(folder / f"in/{name}.csv")
    np.savetxt(folder / "array.csv", positions, delimiter=",", header="x,y,z", comments="")
    return folder / "array.csv"


def assert_picked_up_from_its_labels(copy, array):
    places = np.loadtxt(labels_of(copy), delimiter=",")[::3, 3:]
    samples, _ = read_audio(copy, AudioOptions(array=array))
    np.testing.assert_allclose(samples, at_microphones(np.array(array.positions), places), atol=5e-4)


@pytest.mark.parametrize(
    ("positions", "patterns"),
    [
        (SQUARE, "r0 r90 r180 r270 r0m r90m r180m r270m"),
        (SQUARE[:, ::-1], "r0 r0m r0z r0mz"),
        (HEXAGON, "r0 r180 r0m r180m"),
        (LINE, "r0 r0m"),
        (CROOKED, "r0"),
    ],
)
def test_an_array_gets_each_of_its_symmetries_once(augment, tmp_path, positions, patterns):
    array = array_take(tmp_path, positions)
    copies = augment("--array", array)
    assert copies == [tmp_path / f"out/mic/a__{name}.wav" for name in patterns.split()]
    for copy in copies:
        assert_picked_up_from_its_labels(copy, load_array(array))


def test_an_array_turns_only_onto_itself(augment, tmp_path):
    array = array_take(tmp_path, HEXAGON)
    [copy] = augment("--array", array, "--rotate", "60,0,0")
    assert_picked_up_from_its_labels(copy, load_array(array))
    for choice in (("--rotate", "45,0,0"), ("--pattern", "r90")):
        assert not augment("--array", array, *choice, status=1)
        assert "allows only the patterns r0, r180, r0m, r180m" in augment.stderr


def test_copies_of_a_products_raw_channels_are_read_by_its_name(augment, tmp_path):
    product = load_array("respeaker")
    microphones = at_microphones(np.array(product.positions))
    save(take(tmp_path / "in"), np.pad(microphones, [(0, 0), (1, 1)]))
    copies = augment("--array", "respeaker")
    assert len(copies) == 8
    for copy in copies:
        assert_picked_up_from_its_labels(copy, product)


def test_other_positions_outdate_the_copies(augment, tmp_path):
    array = array_take(tmp_path, SQUARE)
    [copy] = augment("--array", array, "--pattern", "r90")
    before = copy.read_bytes()
    np.savetxt(array, SQUARE[::-1], delimiter=",", header="x,y,z", comments="")
    augment("--array", array, "--pattern", "r90")
    assert copy.read_bytes() != before
    assert str(tmp_path) not in sidecar.path_of(copy).read_text()


def test_folded_labels_stay_on_their_side(augment, tmp_path):
    array, labels = array_take(tmp_path, LINE), tmp_path / "in/a.csv"
    fold = Microphones.at(LINE).fold
    write_events(labels, folded := read_events(labels).folded(fold))
    [copy] = augment("--array", array, "--pattern", "r180")
    events = read_events(labels_of(copy))
    assert events.fold == fold
    np.testing.assert_allclose(events.direction, folded.direction * [1, -1, 1], atol=0.02)


def test_mixing_from_python_keeps_the_array(tmp_path):
    reading = AudioOptions(array=load_array(array_take(tmp_path, HEXAGON)))
    labels = tmp_path / "in/a.csv"
    recording = Labelled(Source(tmp_path / "in/a.wav", None, reading), labels, read_events(labels))
    [copy] = mixed_copies([recording], tmp_path / "mixed", 1)
    with copy.source.open_all() as [opened]:
        assert opened.recorded == reading.array
