import json
import shutil

import numpy as np
import pytest
import soundfile
from scipy.signal import csd, welch
from scipy.special import spherical_jn, spherical_yn

from seldcli.geometry import SOUND_SPEED, XYZ, angle_between, sphere_points, to_vectors, unit
from seldcli.io.audio import read_audio
from seldcli.io.audio.arrayfile import array_text, load_array
from seldcli.io.labels import read_events
from seldcli.microphones import CAPSULES, MIC, MIC_RADIUS, Microphones
from seldcli.spec.scenes import SPLITS, SceneSettings
from seldcli.sphere import modal_response
from seldcli.synth.field import FREQUENCIES, LEAD, arrival_length, diffuse, head_start, plane_waves
from seldcli.synth.roomfiles import find_rooms
from seldcli.synth.rooms import Shoebox
from seldcli.synth.scene import make_scene
from seldcli.synth.splits import Identity, SplitRecord

RATE, FRAME = 24_000, 2400
ALL_FORMATS = ("--format", "foa", "--format", "mic", "--format", "stereo")
CLEAN = ("--polyphony", 1, "--snr", 100, "--rt60", 0)


@pytest.fixture
def synth(seld, tmp_path):
    def run(*options, out="out", count=1, seconds=3, status=0):
        arguments = ("-o", tmp_path / out, "--count", count, "--seconds", seconds, "-j1", *options)
        result = seld("synth", "--plain", *arguments, status=status)
        return result.stderr if status else tmp_path / out

    return run


def write(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, "FLOAT")


def hiss(seconds, rate=RATE, seed=0):
    return np.random.default_rng(seed).normal(0, 0.1, int(seconds * rate))


def add_tones(folder, pitches):
    for hertz in pitches:
        write(folder / f"{hertz}.wav", np.sin(2 * np.pi * hertz * np.arange(RATE // 5) / RATE))


def pitches_heard(out, split):
    """Of tones at multiples of 500 Hz."""
    audio = np.concatenate([soundfile.read(path)[0][:, 0] for path in (out / "foa" / split).glob("*.wav")])
    spectrum = np.abs(np.fft.rfft(audio))
    return {
        500 * round(line * RATE / len(audio) / 500) for line in np.flatnonzero(spectrum > spectrum.max() / 20)
    }


def frames(folder, array="foa", number=0):
    audio, _ = soundfile.read(folder / array / f"scene_{number:04d}.wav")
    return audio.reshape(-1, FRAME, audio.shape[1])


def labels(folder, number=0, kind="metadata"):
    return read_events(folder / kind / f"scene_{number:04d}.csv")


def intensity(foa):
    return unit((foa[..., :1] * foa[..., XYZ]).sum(axis=-2))


def mic_direction(mic):
    """From phase differences at low frequencies, where a sphere's paths are 1.5 times the free ones."""
    spectra = np.fft.rfft(mic * np.hanning(FRAME)[:, None], axis=1)[:, 20:100]
    phases = np.angle((spectra * spectra.mean(axis=2, keepdims=True).conj()).sum(axis=1))
    return unit(phases @ np.linalg.pinv(CAPSULES).T)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.suffix in (".wav", ".csv"))
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.fixture
def sounds(tmp_path):
    write(tmp_path / "sounds/hiss/a.wav", hiss(1.5))
    return tmp_path / "sounds"


@pytest.fixture
def rooms(tmp_path):
    """Three rooms of one response: a direct sound from the upper left and an echo after 10, 20 or 30 ms."""
    lines = ["file,room,azimuth,elevation,distance_m"]
    for number in (1, 2, 3):
        taps = np.zeros((2000, 4))
        taps[300, [0, *XYZ]] = 0.5, *(0.5 * to_vectors(70, 20))
        taps[300 + 240 * number, [0, *XYZ]] = 0.05, 0, 0, -0.05
        write(tmp_path / f"rooms/{number}.wav", taps)
        lines.append(f"{number}.wav,room{number},70,20,{number}")
    (tmp_path / "rooms/directions.csv").write_text("\n".join(lines))
    return tmp_path / "rooms"


@pytest.mark.parametrize("measured", [False, True])
@pytest.mark.parametrize("moving", [0, 1])
def test_each_format_sounds_from_its_label(synth, sounds, rooms, moving, measured):
    where = ("--rooms", rooms) if measured else ()
    out = synth(*ALL_FORMATS, *CLEAN, "--sounds", sounds, "--moving", moving, *where, seconds=8)
    events, folded = labels(out), labels(out, kind="metadata_stereo")
    assert np.percentile(angle_between(intensity(frames(out)[events.frame]), events.direction), 95) < 2
    assert (
        np.percentile(angle_between(mic_direction(frames(out, "mic")[events.frame]), events.direction), 90)
        < 5
    )
    left, right = np.moveaxis(frames(out, "stereo")[events.frame], -1, 0)
    sideways = ((left + right) * (left - right)).sum(axis=1) / ((left + right) ** 2).sum(axis=1)
    assert np.percentile(np.abs(sideways - events.direction[:, 1]), 95) < 0.04
    assert folded.stereo and np.allclose(folded.direction, events.folded().direction, atol=0.01)
    steps = angle_between(events.direction[1:], events.direction[:-1])
    assert (np.median(steps) > 0.5) == bool(moving)


def test_directions_hold_in_reverberant_rooms(synth):
    out = synth("--polyphony", 1, count=4, seconds=5)
    pairs = [(frames(out, number=n), labels(out, n)) for n in range(4)]
    errors = [angle_between(intensity(foa[each.frame]), each.direction) for foa, each in pairs]
    assert np.median(np.concatenate(errors)) < 20


def test_labels_cover_the_sound_and_nothing_else(synth):
    out = synth(*CLEAN, seconds=20)
    power = (frames(out)[..., 0] ** 2).mean(axis=1)
    labelled = np.isin(np.arange(len(power)), labels(out).frame)
    assert 0.3 < labelled.mean() < 0.9
    assert power[~labelled].sum() < 10**-2.5 * power.sum()
    assert (power[labelled] > 1e-5 * power.max()).mean() > 0.9


def test_own_sounds_are_labelled_where_they_are_active(synth, tmp_path):
    burst, pause = hiss(0.5, 44_100), hiss(1, 44_100, 1) / 12  # the hiss is within 25 dB of the sound
    sound = np.concatenate([pause, burst, pause, burst, pause])
    write(tmp_path / "own/twice é/take.wav", np.stack([0 * sound, sound, -sound], axis=1), 44_100)
    out = synth(*CLEAN, "--sounds", tmp_path / "own", seconds=20)
    frame = labels(out).frame
    runs = np.split(frame, np.flatnonzero(np.diff(frame) > 1) + 1)
    assert {len(run) for run in runs[:-1]} <= {5, 6}
    assert runs[1][0] - runs[0][0] == 15
    assert (out / "classes.txt").read_text() == "twice é\n"


def test_distance_is_audible():
    room, rng = Shoebox.draw(np.random.default_rng(0), (0.4, 0.4)), np.random.default_rng(1)
    responses = [room.respond(to_vectors([30 * n], 0), rng, mic=None) for n in range(12)]
    distance = np.array([each.distances[0] for each in responses])
    direct = np.array([np.abs(each.early[0]).max() for each in responses])
    reverberant = np.array([np.linalg.norm(each.late[0]) for each in responses])
    assert np.ptp(distance) > 1.5 and np.allclose(direct * distance, 1, atol=0.01)
    assert np.corrcoef(np.log(distance), np.log(direct / reverberant))[0, 1] < -0.95


def test_level_follows_the_labelled_distance(synth, sounds):
    out = synth(*CLEAN, "--sounds", sounds, "--distance", seconds=30)
    assert (out / "metadata/scene_0000.csv").read_text().splitlines()[0].endswith(",distance_m")
    events = labels(out)
    level = 20 * np.log10(frames(out)[events.frame, :, 0].std(axis=1))
    assert np.polyfit(np.log10(events.distance), level, 1)[0] == pytest.approx(-20, abs=6)


def test_reverberation_decays_as_asked():
    rng = np.random.default_rng(0)
    tail = Shoebox.draw(rng, (0.6, 0.6)).respond(to_vectors([0], 0), rng, mic=None).late
    low = np.abs(np.fft.rfft(tail[:, 1200:10_800].reshape(4, 8, 1200)))[..., 1:50] ** 2
    slope = np.polyfit(np.arange(8) * 0.05, 10 * np.log10(low.sum(axis=(0, 2))), 1)[0]
    assert -60 / slope == pytest.approx(0.6, rel=0.1)


def test_noise_is_diffuse_in_both_arrays():
    noise = diffuse(np.ones((300, len(FREQUENCIES))), np.random.default_rng(0), mic=MIC)
    assert np.allclose(np.cov(noise[:4]), np.diag([1, 1 / 3, 1 / 3, 1 / 3]), atol=0.03)
    spectra = np.fft.rfft(noise[:, :RATE])

    def coherence(first, second, band):
        one, other = spectra[first, band], spectra[second, band]
        return abs(np.vdot(one, other)) / np.linalg.norm(one) / np.linalg.norm(other)

    assert min(coherence(4, 5, slice(50, 200)), coherence(0, 4, slice(50, 200))) > 0.9
    assert coherence(4, 5, slice(6000, 9000)) < 0.15


def test_sphere_modes_match_the_textbook():
    hertz, n = np.array([100.0, 1000, 11_000]), np.arange(9)[:, None]
    kr = 2 * np.pi * hertz * MIC_RADIUS / SOUND_SPEED
    (j, dj), (y, dy) = ([kind(n, kr), kind(n, kr, True)] for kind in (spherical_jn, spherical_yn))
    assert np.allclose(modal_response(hertz, 8, 0.042), 1j**n * (j - dj / (dj - 1j * dy) * (j - 1j * y)))


@pytest.mark.parametrize("array", ["foa", "mic"])
def test_audio_passes_the_format_test_undeclared(synth, tmp_path, caplog, array):
    out = synth("--format", array, count=3)
    for number in range(3):
        write(tmp_path / "plain.wav", frames(out, array, number).reshape(-1, 4))
        assert len(read_audio(tmp_path / "plain.wav", expect=array)[0]) == 3 * RATE


@pytest.mark.parametrize(("polyphony", "same_class"), [(1, 0), (3, 0), (2, 1)])
def test_overlap(polyphony, same_class):
    settings = SceneSettings(15, polyphony, moving=0, same_class=same_class, rt60=(0, 0), plain=True)
    events = make_scene(np.random.default_rng(0), settings).events
    assert np.bincount(events.frame).max() == polyphony
    assert np.bincount(events.frame * 6 + events.label).max() == 1 + same_class
    assert np.bincount(events.frame * 3 + events.track).max() == 1


def test_interferers_sound_without_labels(synth, sounds):
    out = synth(*CLEAN, "--interferers", 1, "--interferer-sounds", sounds, seconds=10)
    power = (frames(out)[..., 0] ** 2).mean(axis=1)
    assert np.delete(power, labels(out).frame).sum() > 0.03 * power.sum()
    assert not labels(out).track.any()


def test_snr_sets_the_noise():
    def quietest(snr):
        foa = make_scene(
            np.random.default_rng(0), SceneSettings(5, 1, snr=(snr, snr), rt60=(0, 0), plain=True)
        ).audio["foa"]
        return foa[:, 0].reshape(-1, FRAME).std(axis=1).min()

    assert quietest(10) / quietest(30) == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize("seconds", [0.05, 0.33, 1])
def test_short_scenes_have_every_class_and_no_label_past_the_end(synth, seconds):
    out = synth("--format", "stereo", "--moving", 0.5, count=6, seconds=seconds)
    scenes = [labels(out, number) for number in range(6)]
    assert set(np.concatenate([each.label for each in scenes])) == set(range(6))
    assert all(each.stereo and each.frame.max() < seconds * 10 for each in scenes)
    assert soundfile.info(out / "stereo/scene_0000.wav").frames == round(seconds * RATE)


def test_a_seed_gives_the_same_scenes_however_they_are_made(synth):
    whole = contents(synth(count=3, seconds=1))
    for shard in ("1/2", "2/2"):
        shards = synth("--shard", shard, out="shards", count=3, seconds=1)
    assert contents(shards) == whole
    assert whole.items() <= contents(synth("-j2", *ALL_FORMATS, out="more", count=4, seconds=1)).items()
    assert not whole.items() & contents(synth("--seed", 1, out="other", count=3, seconds=1)).items()


def test_a_rerun_redoes_only_what_changed(synth, sounds):
    def made(*options):
        return (synth("--sounds", sounds, *options, seconds=1) / "foa/scene_0000.wav").stat().st_mtime_ns

    first = made()
    assert made() == first
    second = made("--snr", 5)
    write(sounds / "hiss/b.wav", hiss(1))
    assert first < second < made("--snr", 5)


def test_splits_share_no_sound_or_room(synth, rooms, tmp_path):
    add_tones(tmp_path / "tones/tone", (500, 1000, 2000))
    heard = set()
    for seed, split in enumerate(("train", "val", "test")):
        material = ("--sounds", tmp_path / "tones", "--rooms", rooms)
        out = synth(*material, "--split", split, "--seed", seed, "--distance", "--moving", 0, seconds=5)
        spectrum = np.abs(np.fft.rfft(soundfile.read(out / f"foa/{split}/{split}_0000.wav")[0][:, 0]))
        (pitch,) = {round(line / 5, -2) for line in np.flatnonzero(spectrum > spectrum.max() / 5)}
        (distance,) = set(read_events(out / f"metadata/{split}/{split}_0000.csv").distance)
        heard |= {pitch, distance}
    assert heard == {500, 1000, 2000, 1, 2, 3}


def items(keys):
    return [Identity([f"file {key}"], lambda key=key: f"samples {key}", f"name {key}") for key in keys]


def test_a_split_does_not_depend_on_the_other_files(tmp_path):
    everything = SplitRecord(tmp_path / "absent").divide(items(range(1000)))
    assert [everything.count(split) for split in SPLITS] == pytest.approx([700, 100, 200], abs=40)
    assert SplitRecord(tmp_path / "absent").divide(items(range(5, 1000, 10))) == everything[5::10]


@pytest.mark.parametrize("seed", range(20))
def test_small_classes_fill_every_split_and_stay_as_they_grow(tmp_path, seed):
    earlier = []
    for count in (1, 2, 3, 4, 9, 30):
        record = SplitRecord(tmp_path / "splits.json")
        splits = record.divide(items(range(100 * seed, 100 * seed + count)))
        record.save()
        assert set(splits) == set(("train", "test", "val")[:count])
        assert splits[: len(earlier)] == earlier
        earlier = splits


def test_added_copied_renamed_and_edited_sounds_never_reach_training(synth, tmp_path):
    folder = tmp_path / "tones/tone"
    add_tones(folder, (500, 1000, 1500, 2000))
    options = (*CLEAN, "--sounds", folder.parent, "--moving", 0, "--split")
    held = set()
    for split in ("test", "val"):
        held |= pitches_heard(synth(*options, split, seconds=10), split)
    add_tones(folder, (2500, 3000, 3500))
    for hertz in held:
        tone, _ = soundfile.read(folder / f"{hertz}.wav")
        for copy in range(4):
            soundfile.write(folder / f"copy{copy}-{hertz}.aiff", tone / 2**copy, RATE, "FLOAT")
        shutil.copy(folder / f"{hertz}.wav", folder / f"renamed-{hertz}.wav")
        write(folder / f"{hertz}.wav", tone[:-100])
    trained_on = pitches_heard(synth(*options, "train", seconds=60), "train")
    assert len(held) >= 2 and trained_on and not trained_on & held


def test_rooms_keep_their_split_when_renamed_or_joined_by_others(synth, rooms):
    def distances(split):
        out = synth("--rooms", rooms, "--distance", "--split", split, count=6, seconds=0.5)
        return {read_events(path).distance[0] for path in (out / "metadata" / split).iterdir()}

    held = distances("test") | distances("val")
    table = rooms / "directions.csv"
    rows = [f"\n{number}.wav,hall{number},70,20,{number}" for number in (4, 5, 6)]
    for number in (4, 5, 6):
        write(rooms / f"{number}.wav", soundfile.read(rooms / "1.wav")[0] / number)
    table.write_text(
        table.read_text().replace(",room", ",studio").replace("studio,", "room,") + "".join(rows)
    )
    assert len(held) == 2 and not distances("train") & held


def test_splits_of_unknown_sounds_are_not_joined_by_another(synth, tmp_path):
    add_tones(tmp_path / "tones/tone", (500, 1000, 1500))
    options = ("--sounds", tmp_path / "tones", "--split")
    out = synth(*options, "test", seconds=1)
    assert set(json.loads((out / "splits.json").read_text())["splits"].values()) == set(SPLITS)
    (out / "splits.json").write_text("[")
    assert "splits.json: is not a record" in synth(*options, "train", status=1)
    (out / "splits.json").unlink()
    assert "remake every split" in synth(*options, "train", status=1)
    assert not (out / "foa/train").exists() and not (out / "splits.json").exists()
    synth(*options, "train", "--force", seconds=1)


def test_a_class_of_copies_is_refused(synth, sounds):
    for name in ("b", "c"):
        shutil.copy(sounds / "hiss/a.wav", sounds / f"hiss/{name}.wav")
    assert "hiss: has no sound for test" in synth("--sounds", sounds, "--split", "test", status=1)


def test_earlier_indices_hold_when_classes_come_and_go(synth, tmp_path):
    def pitch_by_label():
        out = synth(*CLEAN, "--sounds", tmp_path / "tones", count=3, seconds=0.5)
        found = {}
        for number in range(3):
            events = labels(out, number)
            spectrum = np.abs(np.fft.rfft(frames(out, number=number)[events.frame[0], :, 0]))
            found[events.label[0]] = round(10 * spectrum.argmax(), -3)
        return found, (out / "classes.txt").read_text().split()

    add_tones(tmp_path / "tones/low", [1000])
    add_tones(tmp_path / "tones/middle", [3000])
    assert pitch_by_label() == ({0: 1000, 1: 3000}, ["low", "middle"])
    add_tones(tmp_path / "tones/high", [5000])
    assert pitch_by_label() == ({0: 1000, 1: 3000, 2: 5000}, ["low", "middle", "high"])
    shutil.rmtree(tmp_path / "tones/low")
    assert pitch_by_label() == ({1: 3000, 2: 5000}, ["low", "middle", "high"])


def test_edits_are_never_lost(synth):
    out = synth(seconds=1)
    names, rows = out / "classes.txt", out / "metadata/scene_0000.csv"
    rows.write_text(edited := rows.read_text() + "9,5,1,10,0\n")
    for options in ((), ("--seed", 1)):
        assert "scene_0000.csv: was changed" in synth(*options, seconds=1, status=1)
    assert rows.read_text() == edited
    synth("--force", seconds=1)
    assert rows.read_text() != edited

    names.write_text(edited := names.read_text() + "my own\n")
    synth(seconds=1)
    assert names.read_text() == edited
    names.write_text(edited := edited.replace("bell", "gong"))
    assert "names 'gong', which has no sounds, but not 'bell'" in synth(seconds=1, status=1)
    assert names.read_text() == edited


ARRAYS = {
    "globe": Microphones.at(0.25 * sphere_points(3), on_sphere=True),
    "pair": Microphones.at([(0, 0.04, 0), (0, -0.04, 0)]),
    "wide": Microphones.at([(1.4, 0.2, 0), (-0.5, 0, 0), (-0.4, 0.1, 0.3), (-0.4, -0.3, 0), (-0.3, 0, -0.2)]),
    "ball": Microphones.at(0.1 * sphere_points(6), on_sphere=True),
}


def steered_direction(audio, array):
    """The best of many directions by SRP-PHAT, from the plane waves of `steering` alone."""
    spectra = np.fft.rfft(audio * np.hanning(len(audio))[:, None], axis=0)[20:300:3].T
    hertz = np.fft.rfftfreq(len(audio), 1 / RATE)[20:300:3]
    directions = sphere_points(1500)
    beams = (array.steering(hertz, directions).conj() * spectra / np.abs(spectra)).sum(axis=1)
    return directions[(np.abs(beams) ** 2).sum(axis=1).argmax()]


@pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)
def test_an_arrival_is_the_arrays_plane_wave(array):
    hertz = np.fft.rfftfreq(1024, 1 / RATE)[1:430]  # up to 10 kHz
    late = np.exp(-2j * np.pi * hertz * (7 + LEAD + head_start(array)) / RATE)
    for direction in [*sphere_points(12), *unit(array.points), *-unit(array.points)]:
        taps = plane_waves(np.array([7]), np.array([1.0]), direction[None], 8 + arrival_length(array), array)
        wanted = array.steering(hertz, direction[None])[0] * late
        assert np.allclose(np.fft.rfft(taps[4:], 1024)[:, 1:430], wanted, rtol=0.04, atol=0.04)


@pytest.mark.parametrize(("metres", "tolerance"), [(0.05, 0.05), (0.4, 0.05), (2, 0.1)])
def test_diffuse_sound_has_the_coherence_of_theory(metres, tolerance):
    pair = Microphones.at([(0, 0, 0), metres * to_vectors(40, 25) * 0.999])
    noise = diffuse(np.ones((6000, len(FREQUENCIES))), np.random.default_rng(0), pair)[4:]
    hertz, measured = csd(*noise, RATE, nperseg=960)
    coherence = measured / welch(noise[0], RATE, nperseg=960)[1]
    error = np.abs(coherence - np.sinc(2 * hertz * metres / SOUND_SPEED))[3:-2]
    assert error[:40].max() < tolerance and error.mean() < 0.03
    assert noise.std(axis=1) == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("name", "moving", "measured"), [("wide", 0, False), ("ball", 1, False), ("ball", 0, True)]
)
def test_an_array_hears_sources_from_their_labels(synth, sounds, rooms, tmp_path, name, moving, measured):
    (tmp_path / "mine.csv").write_text(array_text(ARRAYS[name]))
    where = ("--rooms", rooms) if measured else ()
    out = synth("--array", tmp_path / "mine.csv", *CLEAN, "--sounds", sounds, "--moving", moving, *where)
    assert load_array(out / "array.csv") == ARRAYS[name] and not (out / "foa").exists()
    events, audio = labels(out), frames(out, "mic")
    for row in (2, 8):
        assert (
            angle_between(steered_direction(audio[events.frame[row]], ARRAYS[name]), events.direction[row])
            < 6
        )


def test_a_flat_array_gets_the_true_labels_of_the_same_scene(synth):
    alone, twins = synth(seconds=6), synth("--array", "respeaker", "--format", "foa", out="twins", seconds=6)
    assert labels(twins).fold is None and labels(twins).direction[:, 2].min() < -0.1
    assert np.array_equal(labels(twins).direction, labels(alone).direction)
    assert np.abs(frames(twins) - frames(alone)).max() <= 2**-15 and frames(twins, "mic").shape == (
        60,
        FRAME,
        4,
    )


def test_an_array_file_stays_true_to_the_scenes(synth):
    out = synth("--array", "respeaker", count=2, seconds=0.5)
    for other in (("--array", "uma-8"), ("--format", "mic")):
        assert "array.csv: is another array" in synth(*other, count=1, status=1)
    synth("--array", "uma-8", count=2, seconds=0.5)
    assert load_array(out / "array.csv") == load_array("uma-8")
    assert "lasts at most 150 s" in synth("--array", "eigenmike", seconds=151, status=1)
    synth("--array", "uma-8", "--format", "mic", status=2)


@pytest.fixture
def array_rooms(tmp_path):
    """Plane waves from three places at four microphones, of which the last is three times as sensitive."""
    array = Microphones.at(0.05 * sphere_points(4))
    lines = ["file,room,azimuth,elevation,distance_m"]
    for azimuth in (-100, 20, 150):
        hertz = np.fft.rfftfreq(2048, 1 / RATE)
        spectra = array.steering(hertz, to_vectors([azimuth], 10))[0] * np.exp(-2j * np.pi * hertz * 0.01)
        write(tmp_path / f"lab/{azimuth}.wav", np.fft.irfft(spectra).T * [0.1, 0.1, 0.1, 0.3])
        lines.append(f"{azimuth}.wav,lab,{azimuth},10,1.5")
    (tmp_path / "lab/directions.csv").write_text("\n".join(lines))
    (tmp_path / "lab/array.csv").write_text(array_text(array))
    return tmp_path / "lab"


def test_sources_stand_where_an_array_measured_them(synth, sounds, array_rooms):
    out = synth("--rooms", array_rooms, "--sounds", sounds, "--polyphony", 1, "--moving", 1, seconds=12)
    array, events, audio = load_array(out / "array.csv"), labels(out), frames(out, "mic")
    assert array == load_array(array_rooms / "array.csv")
    assert angle_between(events.direction[:, None], to_vectors([-100, 20, 150], 10)).min(axis=1).max() < 0.1
    for row in (3, len(events) // 2, len(events) - 3):
        found = steered_direction(audio[events.frame[row]], array)
        assert angle_between(found, events.direction[row]) < 6
    noise = np.delete(audio, events.frame, axis=0)[0].std(axis=0)
    assert noise[3] / noise[0] == pytest.approx(3, rel=0.2)

    crowded = labels(synth("--rooms", array_rooms, "--polyphony", 2, seconds=10))
    pairs = np.flatnonzero(np.diff(crowded.frame) == 0)
    assert angle_between(crowded.direction[pairs], crowded.direction[pairs + 1]).min() > 25


def test_an_arrays_responses_are_not_taken_for_others(synth, array_rooms):
    for other in (("--format", "foa"), ("--array", "uma-8")):
        assert "they can give no other" in synth("--rooms", array_rooms, *other, status=1)
    (array_rooms / "array.csv").rename(array_rooms / "mine.csv")
    message = synth("--rooms", array_rooms, "--array", array_rooms / "mine.csv", status=1)
    assert "unless an array.csv lies beside" in message
    (array_rooms / "array.csv").write_text(array_text(ARRAYS["wide"]))
    assert "a channel for each microphone" in synth("--rooms", array_rooms, out="other", status=1)


def test_real_responses_of_an_array(synth, sounds, shared):
    out = synth("--rooms", shared / "data/lab", "--sounds", sounds, "--polyphony", 1)
    events = labels(out)
    audio = frames(out, "mic")[events.frame[1]]
    assert angle_between(steered_direction(audio, load_array(out / "array.csv")), events.direction[0]) < 15


def test_real_sounds_and_rooms(synth, shared):
    material = ("--sounds", shared / "data/sounds", "--rooms", shared / "data/rooms")
    out = synth(*material, "--polyphony", 1, "--split", "val", "--moving", 0, seconds=10)
    assert (out / "classes.txt").read_text().split()[:2] == ["knock", "drawer"]
    foa = soundfile.read(out / "foa/val/val_0000.wav")[0].reshape(-1, FRAME, 4)
    events = read_events(out / "metadata/val/val_0000.csv")
    assert np.median(angle_between(intensity(foa[events.frame]), events.direction)) < 25


@pytest.mark.parametrize(
    ("samples", "problem"), [(np.zeros(999), "is silent"), (np.full(999, np.nan), "not numbers")]
)
def test_a_bad_sound_is_named(synth, sounds, tmp_path, samples, problem):
    write(sounds / "hiss/a.wav", samples)
    message = synth("--sounds", sounds, status=1)
    assert "hiss/a.wav: " in message and problem in message
    assert not contents(tmp_path / "out")


def test_dither_is_silence(synth, sounds):
    soundfile.write(sounds / "hiss/a.wav", np.random.default_rng(0).integers(-1, 2, 999, np.int16), RATE)
    assert "hiss/a.wav: is silent" in synth("--sounds", sounds, status=1)


def test_bad_folders_are_named(synth, sounds, rooms):
    assert "hiss: needs a folder of sounds for each class" in synth("--sounds", sounds / "hiss", status=1)
    assert "hiss: --split needs 3 sounds" in synth("--sounds", sounds, "--split", "val", status=1)
    assert "directions.csv: No such file" in synth("--rooms", sounds, status=1)
    (rooms / "directions.csv").write_text("file,room,azimuth,elevation\n1.wav,a,left,0\n")
    assert "directions.csv:2: azimuth is 'left', not degrees" in synth("--rooms", rooms, status=1)
    assert "lacks distance_m" in synth("--rooms", rooms, "--distance", status=1)


def test_a_spreadsheet_of_rooms_reads_like_the_clean_file(rooms):
    clean = find_rooms(rooms, True)
    rows = [f"room{number};{number}.wav;70,0;20;{number};checked" for number in (1, 2, 3)]
    header = "Room;File name;Azimuth (°);Elevation (°);Distance (m);Note"
    (rooms / "directions.csv").write_text("\r\n".join(["Our rooms;;", "", header, *rows, ";;;"]), "utf-8-sig")
    assert find_rooms(rooms, True) == clean


@pytest.mark.parametrize("option", [("--seconds", "nan"), ("--snr", "1,2,3"), ("--moving", 2)])
def test_bad_settings_are_bad_usage(synth, option):
    assert option[0] in synth(*option, status=2)
