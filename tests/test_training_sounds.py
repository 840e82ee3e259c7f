"""`train --sounds`, `--background`, unknown sounds and false alarms."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import soundfile

import seldcli
from seldcli.events import Events
from seldcli.features.extract import compute
from seldcli.geometry import XYZ, angle_between, to_vectors, unit
from seldcli.io.corpus import find_inputs
from seldcli.io.modelfile import read_model
from seldcli.model import NetworkSpec
from seldcli.nn.networks import design
from seldcli.presets import feature_spec
from seldcli.recordings.labelled import find_labelled
from seldcli.spec.audio import INPUT_SUFFIXES
from seldcli.training import checkpoint_v1
from seldcli.training.examples import prepare
from seldcli.training.scenes import SceneSegments
from seldcli.training.split import hold_out_clips
from seldcli.training.stock import from_additive, to_additive
from seldcli.training.surroundings import WithSurroundings
from seldcli.training.validation import false_alarms

RATE = 24_000
FEATURES = feature_spec("dcase", "foa")
QUICK = "--width", 0.125, "--steps", 2, "--batch-size", 2, "-j", 1


def band_of_noise(low, high, seed, seconds=1.0):
    spectrum = np.fft.rfft(np.random.default_rng(seed).normal(0, 0.2, int(seconds * RATE)))
    hertz = np.arange(len(spectrum)) / seconds
    return np.fft.irfft(spectrum * (hertz > low) * (hertz < high)).astype(np.float32)


@pytest.fixture
def sounds(tmp_path):
    """Five untrimmed clips of `hiss`, and two of `rumble`."""
    for name, count, band in (("hiss", 5, (5000, 7000)), ("rumble", 2, (200, 400))):
        (tmp_path / "sounds" / name).mkdir(parents=True)
        for seed in range(count):
            clip = np.pad(band_of_noise(*band, seed, 0.5), RATE)
            soundfile.write(tmp_path / f"sounds/{name}/{seed}.wav", clip, RATE)
    return tmp_path / "sounds"


@pytest.fixture
def room(tmp_path):
    soundfile.write(tmp_path / "room.wav", np.random.default_rng(0).normal(0, 0.1, (8000, 2)), 8000)
    return tmp_path / "room.wav"


def scene_segments(augment=frozenset()):
    makers = [lambda rng: band_of_noise(2500, 3000, rng.integers(99))]
    spec = NetworkSpec("bearing", "tracks", FEATURES, 1, tracks=2)
    return SceneSegments(makers, spec, replace(design("bearing").ours, augment=augment), 0, None)


def test_features_add_as_audio_does():
    def plane_wave(seed, direction):
        gains = np.ones(4, np.float32)
        gains[XYZ] = direction
        return band_of_noise(0, 12_000, seed)[:, None] * gains

    first, second = plane_wave(0, to_vectors(0, 0)), 0.7 * plane_wave(1, to_vectors(90, 30))
    true = compute(FEATURES, first + second)[..., 32:]
    summed = from_additive(sum(to_additive(compute(FEATURES, each)) for each in (first, second)))[..., 32:]
    assert np.abs((summed[:4] - true[:4]).mean(axis=(1, 2))).max() < 0.5
    assert angle_between(*(unit(each[4:].sum(axis=(1, 2))) for each in (true, summed))) < 5


@pytest.mark.parametrize("augment", [frozenset(), frozenset({"spatial"})])
def test_mixed_scenes_sound_when_and_where_they_are_labelled(augment):
    segments = scene_segments(augment)
    batches = [segments.batch(number, np.random.default_rng(number)) for number in range(8)]
    features, active, vectors, _ = (np.concatenate(each) for each in zip(*batches, strict=True))
    in_band = features[..., 35:39].reshape(len(features), 7, -1, 5, 4).mean(axis=(3, 4))
    sources = active.sum(axis=(2, 3))
    intensity = unit(in_band[:, [6, 4, 5]].transpose(0, 2, 1))
    assert np.median(angle_between(intensity[sources == 1], vectors[:, :, 0, 0][sources == 1])) < 25
    rise = in_band[:, 0] - np.median(in_band[:, 0], axis=1, keepdims=True)
    assert rise[sources > 0].mean() > rise[sources == 0].mean() + 6
    assert 0 < (sources.sum(axis=1) == 0).mean() < 0.5
    assert len({each.tobytes() for each in features}) == len(features)


def test_a_batch_does_not_depend_on_those_before_it():
    used, fresh = scene_segments(), scene_segments()
    used.batch(0, np.random.default_rng(0))
    one, other = (each.batch(5, np.random.default_rng(5)) for each in (used, fresh))
    assert all(np.array_equal(*pair) for pair in zip(one, other, strict=True))


def test_from_clips_to_a_model_in_one_command(seld, sounds, room, scenes, tmp_path):
    out = tmp_path / "model.safetensors"
    result = seld("train", "--sounds", sounds, "--background", room, "-o", out, *QUICK)
    assert "rumble: fewer than 5 clips" in result.stderr and "false alarms an hour" in result.stderr
    info = json.loads(seld("info", out, "--json").stdout)
    (record,) = info["training"]
    train, val = (set(record["splits"][name]["contents"]) for name in ("train", "val"))
    assert info["classes"] == ["hiss", "rumble"] and (len(train), len(val), train & val) == (6, 1, set())
    assert record["validated_on_heard_clips"] == ["rumble"]
    assert "false_alarms_per_hour" in seld("info", out).stdout
    seld("predict", out, scenes / "foa/scene_0000.wav", "-o", tmp_path / "found")


def test_a_model_of_clips_is_redone_only_when_needed_and_never_lost(seld, sounds, room, tmp_path):
    out = tmp_path / "model.safetensors"

    def written(*options, status=0):
        seld("train", "--sounds", sounds, "-o", out, "--val", "none", *QUICK, *options, status=status)
        return out.stat().st_mtime_ns

    first = written()
    assert written() == first
    (sounds / "hiss").rename(sounds / "fizz")
    assert first < written() < (last := written("--background", room))
    assert read_model(out).classes == ("fizz", "rumble")
    shutil.rmtree(sounds)
    (sounds / "other").mkdir(parents=True)
    soundfile.write(sounds / "other/a.wav", band_of_noise(900, 999, 0), RATE)
    assert written(status=1) == last


def test_an_interrupted_run_ends_as_an_unbroken_one(sounds, tmp_path, monkeypatch):
    def weights(name, **options):
        settings = {"width": 0.125, "steps": 4, "batch_size": 2, "cores": 1, "val": "none"}
        return read_model(seldcli.train(sounds=sounds, out=tmp_path / name, **settings, **options)).tensors

    def interrupt(share, _):
        if share > 0.6:
            raise KeyboardInterrupt

    monkeypatch.setattr("seldcli.training.loop.CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        weights("broken", watch=interrupt)
    assert (tmp_path / "broken.checkpoint").exists()
    resumed, whole = weights("broken", resume=True), weights("whole")
    assert all(np.array_equal(resumed[name], whole[name]) for name in whole)


def test_classes_and_labelled_validation_go_with_sounds(seld, sounds, scenes, tmp_path):
    (tmp_path / "order.txt").write_text("Rumble\nHiss\n")
    (tmp_path / "scene_0000.csv").write_text("start,end,class,azimuth,elevation\n0,1,hiss,0,0\n")
    validation = "--val", scenes / "foa/scene_0000.wav", "--labels", tmp_path / "scene_0000.csv"
    options = "--sounds", sounds, "--classes", tmp_path / "order.txt", "-o", tmp_path / "m", *QUICK
    assert "scenes of 7 clips" in seld("train", *options, *validation).stderr
    assert read_model(tmp_path / "m").classes == ("Rumble", "Hiss")
    (tmp_path / "order.txt").write_text("Rumble\nBang\n")
    assert "just the folders" in seld("train", *options, status=1).stderr


def test_no_copy_of_a_held_clip_is_trained_on(sounds):
    for path in list((sounds / "hiss").iterdir())[:4]:
        shutil.copy(path, sounds / "rumble" / f"also{path.name}")
    groups = [sorted((sounds / name).iterdir()) for name in ("hiss", "rumble")]
    held = [path.read_bytes() for group in hold_out_clips(groups) for path in group]
    everything = [path.read_bytes() for group in groups for path in group]
    assert len(held) == 2 and all(everything.count(each) == 1 for each in held)


def test_what_does_not_go_with_sounds_is_bad_usage(seld, sounds, scenes, tmp_path):
    for words in ((scenes / "foa",), ("--val", scenes / "foa"), ("--labels", scenes), ("--mix", 1)):
        seld("train", "--sounds", sounds, *words, "-o", tmp_path / "m", status=2)
    assert "--labels" in seld("train", scenes / "foa", "-o", tmp_path / "m", status=2).stderr


def test_a_corpus_takes_backgrounds_and_recordings_without_events(train, scenes, room, tmp_path):
    labels = shutil.copytree(scenes / "metadata", tmp_path / "metadata")
    (labels / "scene_0001.csv").write_text("")
    train(tmp_path / "with", "--background", room, "--steps", 4, labels=labels)
    train(tmp_path / "without", "--steps", 4, labels=labels)
    one, other = (read_model(tmp_path / name) for name in ("with", "without"))
    assert one.training[0]["recordings"] == 4 and one.training[0]["splits"]["background"]["recordings"] == 1
    assert not all(np.array_equal(one.tensors[name], other.tensors[name]) for name in one.tensors)
    stereo = {"on": scenes / "stereo", "labels": scenes / "metadata_stereo", "status": 1}
    assert "empty label file" in train(tmp_path / "stereo", "--background", room, **stereo).stderr


def test_ambience_leaves_some_segments_empty_and_the_labels_of_the_others_alone(scenes, tmp_path):
    recordings = find_labelled(find_inputs([scenes / "foa"], INPUT_SUFFIXES), [scenes / "metadata"])
    examples = prepare(recordings, FEATURES, tmp_path, 1)
    spec = NetworkSpec("bearing", "tracks", FEATURES, 6, tracks=3)

    def batches(*kinds):
        recipe = replace(design("bearing").ours, augment=frozenset({"blend", *kinds}))
        segments = WithSurroundings(examples, spec, recipe, 0, None)
        made = [segments.augmented(number, np.random.default_rng(number), 1.5) for number in range(20)]
        return [np.concatenate(each).reshape(20 * 8, -1) for each in zip(*made, strict=True)]

    (plain_features, plain_active, *_), (features, active, *_) = batches(), batches("ambience")
    is_emptied = plain_active.any(axis=1) & ~active.any(axis=1)
    is_changed = (features != plain_features).any(axis=1)
    assert 0.05 < is_emptied.mean() < 0.2 and 0.05 < (is_changed & ~is_emptied).mean() < 0.2
    assert np.array_equal(active[~is_emptied], plain_active[~is_emptied]) and np.isfinite(features).all()


def test_ambience_is_refused_for_features_that_it_cannot_be_added_to(train, scenes, tmp_path):
    stereo = {"on": scenes / "stereo", "labels": scenes / "metadata_stereo", "status": 1}
    assert "--augment ambience needs" in train(tmp_path / "m", "--augment", "ambience", **stereo).stderr


def test_false_alarms_are_whole_events_of_a_class_that_does_not_sound():
    def events(*rows):
        frame, label = np.array(rows).T
        return Events(frame, label, 0 * frame, np.tile([1.0, 0, 0], (len(rows), 1)))

    reference = events((10, 0), (11, 0))
    too_long, wrong_class, with_a_gap = [(11, 0), (12, 0)], [(10, 1)], [(30, 0), (31, 0), (34, 0)]
    assert false_alarms(reference, events(*too_long)) == 0
    assert false_alarms(reference, events(*too_long, *wrong_class, *with_a_gap, (50, 0))) == 3
    assert false_alarms(reference, Events.empty()) == 0


def test_a_run_of_version_1_goes_on_with_its_own_features():
    assert checkpoint_v1.features(feature_spec("steered", "mic")) == feature_spec("encoded", "mic")
    assert checkpoint_v1.features(FEATURES) == FEATURES
