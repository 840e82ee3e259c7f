import json
import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from folders import names_in
from plane_waves import noise, record, save

from seldcli.classes import DATASETS
from seldcli.features.patterns import feature_patterns
from seldcli.io import sidecar
from seldcli.io.corpus import find_inputs
from seldcli.io.labels import read_events
from seldcli.io.modelfile import read_model
from seldcli.model import NetworkSpec
from seldcli.nn.inference import load_network
from seldcli.nn.recipe import Recipe
from seldcli.presets import feature_spec
from seldcli.recordings.labelled import choose_classes, find_labelled, in_order_of
from seldcli.spec.audio import INPUT_SUFFIXES
from seldcli.training import loop
from seldcli.training.data import Segments
from seldcli.training.examples import prepare
from seldcli.training.split import apart_from, hold_out
from seldcli.training.validation import Validation

FROZEN = "--learning-rate", 1e-9


def same_weights(first, second):
    ours, theirs = read_model(first).tensors, read_model(second).tensors
    return ours.keys() == theirs.keys() and all(np.array_equal(ours[key], theirs[key]) for key in ours)


def record_of(path):
    return read_model(path).training[-1]


def labelled(*folders, labels):
    return find_labelled(find_inputs(folders, INPUT_SUFFIXES), labels)


def listed(folder, texts):
    """Recordings with these label files by stem. Choosing among them never reads the audio."""
    folder.mkdir(exist_ok=True)
    for stem, text in texts.items():
        (folder / f"{stem}.wav").write_text(stem)
        (folder / f"{stem}.csv").write_text(text)
    return labelled(folder, labels=[folder])


def stems(recordings):
    return {each.source.path.stem for each in recordings}


def named(*names):
    return "start_s,end_s,class,azimuth,elevation\n" + "".join(f"0,1,{name},30,0\n" for name in names)


@pytest.fixture
def validation_scores(monkeypatch):
    """Validation gives these scores in turn; returns the list of the weights that each one saw."""

    def install(*scores):
        seen, remaining = [], iter(scores)

        def judge(_scorer, network, *_):
            seen.append(loop.weights_of(network))
            return {"seld": next(remaining), "f": 0.0}

        monkeypatch.setattr(Validation, "score", judge)
        return seen

    return install


def test_a_seed_reproduces_the_run(train, untrained, tmp_path):
    for seed in (0, 1):
        train(tmp_path / str(seed), "--no-distance", "--seed", seed)
    assert same_weights(untrained, tmp_path / "0") and not same_weights(untrained, tmp_path / "1")
    assert names_in(tmp_path) == ["0", "1"]


def test_audio_and_its_features_give_the_same_model(seld, train, scenes, untrained, tmp_path):
    seld("features", scenes / "foa", "-o", tmp_path / "features", "-j", 1)
    train(tmp_path / "m", "--no-distance", on=tmp_path / "features")
    assert same_weights(untrained, tmp_path / "m")
    assert "needs audio" in train(tmp_path / "m", "--mix", 1, on=tmp_path / "features", status=1).stderr


def test_the_second_stage_starts_from_the_convolution_blocks_alone(seld, train, scenes, tmp_path):
    sed, both = tmp_path / "sed", tmp_path / "both"
    train(sed, "--model", "mazzon", "--recipe", "paper", command="train-sed")
    train(both, "--from", sed, "--recipe", "paper", *FROZEN, command="train-doa")
    first, model = read_model(sed).weights("sed"), read_model(both)
    assert all(np.array_equal(array, model.weights("sed")[key]) for key, array in first.items())
    for key, array in model.weights("doa").items():
        if "weight" in key and key in first:
            assert np.allclose(array, first[key], atol=1e-6) == key.startswith("encoder."), key
    assert (model.networks["doa"].head, model.thresholds[0]) == ("angles", 0.3)
    assert [each["recipe"]["epochs"] for each in model.training] == [40, 50]
    seld("predict", both, scenes / "foa/scene_0000.wav", "-o", tmp_path / "pred", "-j", 1)

    for arguments in (("predict", sed, scenes / "foa"), ("ensemble-fit", both, sed, "--method", "equal")):
        assert (
            f"{sed}: the model has only its first" in seld(*arguments, "-o", tmp_path / "x", status=1).stderr
        )
    for conflict in (("--width", 1), ("--classes", 2019), ("--model", "cao")):
        assert conflict[0] in train(both, "--from", sed, *conflict, command="train-doa", status=1).stderr


def test_fine_tuning_keeps_all_that_the_classes_allow(train, trained, tmp_path):
    (tmp_path / "classes.txt").write_text("\n".join("abcdefg"))
    train(tmp_path / "same", "--from", trained, *FROZEN)
    train(tmp_path / "new", "--from", trained, *FROZEN, "--classes", tmp_path / "classes.txt")
    old, same, new = map(read_model, (trained, tmp_path / "same", tmp_path / "new"))
    assert (same.classes, new.classes) == (old.classes, tuple("abcdefg"))
    for key, array in old.tensors.items():
        if "weight" in key or "scaler" in key:
            assert np.allclose(same.tensors[key], array, atol=1e-6)
            assert ".head." in key or np.allclose(new.tensors[key], array, atol=1e-6)


def test_spatial_augmentation_turns_features_and_targets_together(tmp_path):
    save(tmp_path / "a.wav", record(noise(0.5), (20, 30)))
    (tmp_path / "a.csv").write_text("".join(f"{frame},0,0,20,30\n" for frame in range(5)))
    spec = NetworkSpec("seldnet", "cartesian", feature_spec("dcase", "foa"), 1)
    examples = prepare(labelled(tmp_path, labels=[tmp_path]), spec.features, tmp_path, 1)
    batch = Segments(examples, spec, Recipe(), 0).load(np.zeros(120, int), np.random.default_rng(0))
    heard, wanted = batch.features[:, [6, 4, 5]].mean((2, 3)), batch.vectors[:, 0, 0, 0]
    assert np.allclose(heard / heard.norm(dim=1, keepdim=True), wanted, atol=1e-3)
    assert len(wanted.round(decimals=3).unique(dim=0)) == len(feature_patterns(spec.features))


@pytest.mark.parametrize("copy", ["{}__r90m", "{}__mix1__r0", "{}_deg045_start0120"])
def test_hold_out_takes_a_tenth_with_all_their_copies(tmp_path, copy):
    originals = [f"mix{number:03d}" for number in range(20)]
    recordings = listed(tmp_path, dict.fromkeys([*originals, *map(copy.format, originals)], "0,0,0,0,0\n"))
    held = hold_out(recordings)
    chosen = stems(held).intersection(originals)
    assert len(chosen) == 2 and stems(held) == chosen | set(map(copy.format, chosen))
    assert stems(apart_from(recordings, held)) == stems(recordings) - stems(held)
    assert stems(hold_out(recordings[::-1])) == stems(held)


def test_hold_out_leaves_every_class_to_train_on(tmp_path):
    recordings = listed(tmp_path, {f"take{n}": f"0,{min(n, 8)},0,0,0\n" for n in range(10)})
    assert stems(hold_out(recordings)) < {"take8", "take9"}
    assert hold_out(recordings[:9]) == []


def test_sidecars_of_version_1_keep_the_splits_apart_after_a_move(tmp_path):
    """They know an original by its path, which here leads nowhere."""
    recordings = listed(
        tmp_path, dict.fromkeys(("take", "turned", "mixed", "other", "namesake"), "0,0,0,0,0\n")
    )
    notes = {
        "turned": {"source": "/gone/day1/take.wav"},
        "mixed": {"source": "/gone/day1/other.wav", "donors": ["/gone/day1/take.wav"]},
        "namesake": {"source": "/gone/day2/take.wav"},
    }
    for stem, note in notes.items():
        (tmp_path / f"{stem}.wav.json").write_text(json.dumps({"version": 1, "seld": "0.1.0", **note}))

    def kept_from(stem):
        return stems(apart_from(recordings, [each for each in recordings if each.source.path.stem == stem]))

    assert kept_from("take") == {"other"}  # the namesake could be its copy too
    assert kept_from("turned") == {"other", "namesake"}


def test_no_sound_is_on_both_sides_through_mixing_or_features(seld, tmp_path):
    for number in range(4):
        save(tmp_path / f"own/take{number}.wav", record(noise(3, number), (40 * number, 0)))
        rows = (f"{frame},{number % 2},0,{40 * number},0\n" for frame in range(30))
        (tmp_path / f"own/take{number}.csv").write_text("".join(rows))
    seld(
        "augment",
        tmp_path / "own",
        "--labels",
        tmp_path / "own",
        "--mix",
        3,
        "-o",
        tmp_path / "mixed",
        "-j",
        1,
    )
    seld("features", tmp_path / "mixed/foa", "-o", tmp_path / "features", "-j", 1)
    recordings = labelled(tmp_path / "own", tmp_path / "features", labels=[tmp_path])
    (chosen,) = hold_out(recordings)  # and none of its mixed copies
    assert chosen.source.path.suffix == ".wav"
    heard_in = {
        each: [
            sidecar.origin_of(each.files[0]).name,
            *(donor.name for donor in sidecar.donors_of(each.files[0])),
        ]
        for each in recordings
    }
    assert max(map(len, heard_in.values())) > 1
    for held in recordings[:4]:
        clean = [each for each in recordings if held.source.path.name not in heard_in[each]]
        assert apart_from(recordings, [held]) == clean


@pytest.mark.parametrize(("val", "counts"), [("none", (4, 0)), (None, (3, 1)), ("scene_0002.wav", (3, 1))])
def test_what_validates_is_not_trained_on(train, scenes, tmp_path, val, counts):
    for audio in (scenes / "foa").glob("*.wav"):
        (tmp_path / f"{audio.stem}.csv").write_text("3,0,0,10,10\n")
    train(tmp_path / "m", "--val", scenes / "foa" / val if val and val != "none" else val, labels=tmp_path)
    found = record_of(tmp_path / "m")
    assert (found["recordings"], found["validation_recordings"]) == counts
    assert ("seld" in found["curve"][-1]) == bool(counts[1])


def test_validation_counts_distance_where_its_edition_does(trained, scenes, tmp_path):
    model = read_model(trained)
    network = load_network(model, "joint", torch.device("cpu"))
    recordings = [
        each.with_classes(model.classes) for each in labelled(scenes / "foa", labels=[scenes / "metadata"])
    ]
    too_near = [
        replace(each, events=replace(each.events, distance=each.events.distance / 4)) for each in recordings
    ]
    examples = prepare(too_near, network.spec.features, tmp_path, 1)
    f_scores = [Validation(examples, "joint", 0.5, year).score(network)["f"] for year in (2023, 2024)]
    assert f_scores[0] > 0.7 and f_scores[1] < 0.1


def test_early_stopping_keeps_the_best_weights(train, scenes, validation_scores, tmp_path):
    seen = validation_scores(0.9, 0.5, 0.7)
    train(tmp_path / "m", "--val", scenes / "foa/scene_0000.wav", "--steps", 100, "--patience", 5)
    assert (record_of(tmp_path / "m")["kept_step"], record_of(tmp_path / "m")["steps"]) == (40, 60)
    kept = read_model(tmp_path / "m").weights("joint")
    assert all(np.array_equal(array, seen[1][key]) for key, array in kept.items())


@pytest.mark.parametrize(
    ("last", "recipe", "kept"), [(0.52, "ours", 60), (0.6, "ours", 40), (0.52, "paper", 40)]
)
def test_settled_weights_give_way_only_to_a_clear_lead(
    train, scenes, validation_scores, tmp_path, last, recipe, kept
):
    validation_scores(0.9, 0.5, last)
    train(tmp_path / "m", "--val", scenes / "foa/scene_0000.wav", "--steps", 60, "--recipe", recipe)
    assert record_of(tmp_path / "m")["kept_step"] == kept


def test_minutes_end_the_run_with_its_schedule_complete(train, monkeypatch, tmp_path):
    now, rates, step = [0.0], [], loop.Loop._step

    def slow_step(self):
        step(self)
        now[0] += 4
        rates.append(self.groups[0][0]["lr"])

    monkeypatch.setattr(loop.Loop, "_step", slow_step)
    for module in ("training.loop", "training.job", "training.examples"):
        monkeypatch.setattr(f"seldcli.{module}.time", SimpleNamespace(monotonic=lambda: now[0]))
    train(tmp_path / "m", "--minutes", 1)
    assert 50 < now[0] <= 60 and record_of(tmp_path / "m")["steps"] == len(rates)
    assert rates[-1] < 0.2 * max(rates)


@pytest.mark.parametrize("how", [("--recipe", "paper"), ("-j", 2, "--batch-size", 8)])
def test_resuming_gives_the_unbroken_runs_model(seld, train, scenes, monkeypatch, tmp_path, how):
    settings = "--steps", 24, "--val", scenes / "foa/scene_0000.wav", *how
    train(tmp_path / "unbroken", *settings)
    calls, step = count(1), loop.Loop._step

    def interrupted_step(self):
        if next(calls) in (3, 23):  # before and after the first validation
            raise KeyboardInterrupt
        step(self)

    monkeypatch.setattr(loop.Loop, "_step", interrupted_step)
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", -1)
    for _ in range(2):
        train(tmp_path / "m", *settings, "--resume", status=130)
        assert names_in(tmp_path) == ["m.checkpoint", "unbroken"]
    assert "step: 21" in seld("info", tmp_path / "m.checkpoint").stdout
    assert "other data or settings" in train(tmp_path / "m", "--resume", status=1).stderr
    train(tmp_path / "m", *settings, "--resume")
    assert next(calls) == 24 + 2 + 1 and same_weights(tmp_path / "m", tmp_path / "unbroken")
    losses = [[point["loss"] for point in record_of(tmp_path / name)["curve"]] for name in ("m", "unbroken")]
    assert losses[0] == losses[1] and not (tmp_path / "m.checkpoint").exists()


def test_divergence_is_an_error_and_leaves_no_model(train, tmp_path):
    assert "diverged" in train(tmp_path / "m", "--learning-rate", 1e6, "--steps", 15, status=1).stderr
    assert not names_in(tmp_path)


def test_several_corpora_with_equal_stems_each_find_their_own_labels(train, scenes, tmp_path):
    for corpus in ("real", "synthetic"):
        for part in ("foa", "metadata"):
            shutil.copytree(scenes / part, tmp_path / corpus / part)
    (tmp_path / "synthetic/metadata/scene_0001.csv").write_text("3,9,0,10,10\n")
    second = tmp_path / "synthetic/foa", "--labels", tmp_path / "synthetic/metadata"
    result = train(tmp_path / "m", *second, on=tmp_path / "real/foa", labels=tmp_path / "real/metadata")
    assert record_of(tmp_path / "m")["recordings"] == 8 and len(read_model(tmp_path / "m").classes) == 10
    assert "only some labels have distances" in result.stderr


def test_class_order(tmp_path):
    own = listed(tmp_path / "own", {"a": named("zebra", "Dog"), "b": named("ant", "dog")})
    assert choose_classes(own, None) == ("ant", "dog", "zebra")
    assert choose_classes(own, ["zebra", "cat", "dog", "ant"]) == ("zebra", "cat", "dog", "ant")
    starss = DATASETS["starss"]
    dataset = listed(tmp_path / "starss", {"a": named(*starss[5:]), "b": named(*starss[:5])})
    assert choose_classes(dataset, None) == choose_classes(dataset, sorted(starss)) == starss
    indices = listed(tmp_path / "indices", {"a": "0,2,0,0,0\n"})
    assert choose_classes(indices, None) == ("0", "1", "2")
    assert choose_classes(indices, sorted(starss)) == tuple(sorted(starss))


def test_a_class_list_in_ones_own_order_is_the_one_that_scoring_uses(seld, tmp_path):
    own_order = DATASETS["starss"][::-1]
    events = "".join(f"{second},{second + 1},{name},30,0\n" for second, name in enumerate(DATASETS["starss"]))
    recordings = listed(tmp_path / "labels", {"a": named() + events})
    (tmp_path / "labels/classes.txt").write_text("\n".join(own_order))
    assert choose_classes(recordings, None) == choose_classes(recordings, own_order) == own_order
    perfect = recordings[0].with_classes(own_order).events
    rows = zip(perfect.frame, perfect.label, strict=True)
    (tmp_path / "a.csv").write_text("".join(f"{frame},{label},0,30,0\n" for frame, label in rows))
    scores = json.loads(seld("score", tmp_path / "labels/a.csv", tmp_path / "a.csv", "--json").stdout)
    assert scores["micro"]["f"] == pytest.approx(1)


def test_labels_follow_a_trained_models_order(tmp_path):
    recordings = listed(tmp_path, {"a": "0,0,0,0,0\n"})
    (tmp_path / "classes.txt").write_text("owl\nwren\n")
    assert in_order_of(recordings, ("wren", "owl"))[0].events.label.tolist() == [1]


def test_part_of_2019_keeps_the_indices_that_scoring_gives_its_names(tmp_path):
    text = "sound_event_recording,start_time,end_time,ele,azi,dist\ncough,0,1,10,20,1\nphone,0,1,0,0,2\n"
    assert choose_classes(listed(tmp_path, {"a": text}), None) == DATASETS["2019"]


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("35,0,0,10,10\n", (), "kitchen.csv: labels run to 3.6 s, past the end of the audio at 2 s"),
        ("3,11,0,10,10\n", ("--classes", 2019), "kitchen.csv: class 11 is outside 0 to 10"),
        (named("yeti"), ("--classes", 2019), "kitchen.csv: class 'yeti' is not among"),
        ("frame,class,azimuth,elevation\n3,0,10,10\n", (), "say which with --dialect"),
        ("", ("--classes", 2019), "the labels hold no events"),
    ],
)
def test_bad_labels_are_refused(train, scenes, tmp_path, text, arguments, message):
    (labels := tmp_path / "kitchen.csv").write_text(text)
    result = train(tmp_path / "m", *arguments, on=scenes / "foa/scene_0000.wav", labels=labels, status=1)
    assert message in result.stderr and result.stderr.count("\n") == 1
    assert names_in(tmp_path) == ["kitchen.csv"]


@pytest.mark.parametrize(
    ("command", "arguments", "status"),
    [
        ("train", ("--steps", 1, "--epochs", 1), 2),
        ("train", ("--width", "nan"), 2),
        ("train", ("--patience", 3), 2),
        ("train", ("--device", "abacus"), 1),
        ("train", ("--preset", "salsa-lite"), 1),
        ("train", ("--minutes", 1e-9), 1),
        ("train-sed", ("--head", "accdoa"), 1),
    ],
)
def test_impossible_settings_are_refused(train, tmp_path, command, arguments, status):
    train(tmp_path / "m", *arguments, command=command, status=status)
    assert not names_in(tmp_path)


@pytest.mark.parametrize("network", [None, "seldnet"])
def test_one_class_own_names_and_any_length(seld, train, tmp_path, network):
    own, lengths = tmp_path / "own", {"blip": (0.05, 1), "kitchen": (3, 30), "my garden.2": (61.3, 613)}
    for stem, (seconds, frames) in lengths.items():
        save(own / f"{stem}.wav", record(noise(seconds), (30, 0)))
        (own / f"{stem}.csv").write_text(f"{frames - 1},0,0,30,0\n")
    train(tmp_path / "m", "--model", network, on=own, labels=own)
    seld("predict", tmp_path / "m", own, "-o", tmp_path / "pred", "--raw", tmp_path / "raw", "-j", 1)
    for stem, (_, frames) in lengths.items():
        assert np.load(tmp_path / f"raw/{stem}.npy").shape == (frames, 1, 1, 4)

    spec = read_model(tmp_path / "m").networks["joint"]
    examples = prepare(labelled(own, labels=[own]), spec.features, tmp_path, 1)
    segments = Segments(examples, spec, Recipe(hop=30), 0)
    batch = segments.load(np.arange(len(segments.starts)), np.random.default_rng(0))
    assert batch.active[:, -1].sum() == len(lengths)  # the last frame of each is trained on


def test_mixed_copies_join_the_training_in_the_dialect_given(train, scenes, tmp_path):
    for path in (scenes / "metadata").iterdir():
        rows = np.loadtxt(path, delimiter=",", skiprows=1, usecols=(0, 1, 3, 4))
        np.savetxt(tmp_path / path.name, rows, "%g", ",", header="frame,class,azimuth,elevation", comments="")
    train(
        tmp_path / "m",
        "--mix",
        2,
        "--dialect",
        "polar",
        "--val",
        scenes / "foa/scene_0000.wav",
        labels=tmp_path,
    )
    assert (record_of(tmp_path / "m")["recordings"], record_of(tmp_path / "m")["validation_recordings"]) == (
        9,
        1,
    )


@pytest.mark.parametrize(
    ("array", "arguments", "maps"),
    [("mic", ("--format", "mic"), 10), ("mic", ("--preset", "salsa-lite"), 7), ("foa", ("--mic",), 17)],
)
def test_microphone_arrays(seld, train, scenes, tmp_path, array, arguments, maps):
    twins = ("--mic", scenes / "mic") if maps == 17 else ()
    train(tmp_path / "m", "--model", "resnet-gru", *(twins or arguments), on=scenes / array)
    assert read_model(tmp_path / "m").features[0].maps == maps
    predict = "predict", tmp_path / "m", "-o", tmp_path / "pred", "-j", 1
    seld(*predict, scenes / array / "scene_0000.wav", *twins)
    assert ("--mic" if twins else "mic audio") in seld(*predict, scenes / "foa", status=1).stderr


def test_stereo_with_distance_from_synth_to_score(seld, train, scenes, tmp_path):
    audio, labels = scenes / "stereo/scene_0000.wav", scenes / "metadata_stereo/scene_0000.csv"
    schedule = "--steps", 60, "--batch-size", 1, "--learning-rate", 0.02, "--no-augment", "all"
    train(tmp_path / "m", "--head", "multi-accdoa", *schedule, on=audio, labels=labels)
    seld("predict", tmp_path / "m", audio, "-o", tmp_path / "pred", "-j", 1)
    prediction = tmp_path / "pred/scene_0000.csv"
    assert prediction.read_text().startswith("frame,class,track,azimuth,distance_m\n")
    assert read_events(prediction).stereo
    seld("convert", labels, "--to", 2025, "-o", tmp_path / "ref")
    scores = json.loads(seld("score", tmp_path / "ref", tmp_path / "pred", "--json").stdout)
    assert "2025" in scores["metric"] and scores["micro"]["f"] > 0.5
    assert scores["micro"]["doa_error"] < 20 and scores["micro"]["rel_distance_error"] < 0.3


def test_two_processes_train_one_model_under_torchrun(train, scenes, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = "--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", port, "-m", "seldcli"
    settings = "--model", "seldnet", "--width", 0.125, "--batch-size", 1, "--epochs", 2, "--device", "cpu"
    command = (
        "train",
        scenes / "foa",
        "--labels",
        scenes / "metadata",
        *settings,
        "-j",
        1,
        "-o",
        tmp_path / "m",
    )
    result = subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *map(str, launcher + command)],
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"},
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout == f"{tmp_path / 'm'}\n" and names_in(tmp_path) == ["m"]
    assert record_of(tmp_path / "m")["steps"] == 4  # four segments an epoch, two at a time
