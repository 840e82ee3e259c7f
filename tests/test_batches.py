import errno
import json
import os
import pickle
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from folders import names_in
from plane_waves import save, scene

from seldcli.errors import InputError, SeldError, SeveralErrors, naming
from seldcli.io import sidecar
from seldcli.io.atomic import write_text
from seldcli.jobs import workers

SELD = sys.executable, "-m", "seldcli"


@pytest.fixture
def audio(scenes, tmp_path):
    return shutil.copytree(scenes / "foa", tmp_path / "audio")


def stamps(folder, pattern="*"):
    return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in folder.glob(pattern)}


def rewritten(folder, action):
    before = stamps(folder)
    action()
    return sorted(name for name, stamp in stamps(folder).items() if stamp != before.get(name))


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("command", ["features", "predict"])
def test_a_bad_file_is_named_and_the_rest_are_done(seld, untrained, audio, tmp_path, command, jobs):
    (audio / "scene_0001.wav").write_bytes(b"not audio")
    model = [untrained] * (command == "predict")
    result = seld(command, *model, audio, tmp_path / "gone.wav", "-o", tmp_path / "out", "-j", jobs, status=1)
    assert [Path(line).stem for line in result.stdout.split()] == ["scene_0000", "scene_0002", "scene_0003"]
    bad, missing = result.stderr.splitlines()
    assert "scene_0001.wav" in bad and "gone.wav" in missing
    assert len(list((tmp_path / "out").iterdir())) == (3 if model else 6)


def test_no_inputs_is_an_error_and_bad_usage_another(seld, tmp_path):
    for inputs in ((), (tmp_path,), ("--files-from", "-")):
        seld("features", *inputs, "-o", tmp_path / "out", input="\n", status=1)
    seld("features", tmp_path, "-o", tmp_path / "out", "--shard", "3/2", status=2)
    assert not names_in(tmp_path)


def test_a_rerun_redoes_only_what_is_not_current(seld, untrained, trained, audio, tmp_path):
    model, out = shutil.copy(untrained, tmp_path / "model"), tmp_path / "pred"

    def redone(*arguments):
        def run():
            assert len(seld("predict", model, audio, *arguments, "-o", out, "-j", 1).stdout.split()) == 4

        return [int(name[6:10]) for name in rewritten(out, run)]

    assert (redone(), redone()) == ([0, 1, 2, 3], [])
    (out / "scene_0003.csv").unlink()
    assert redone() == [3]
    shutil.copy(trained, model)
    assert len(redone()) == 4 and "distance_m" in (out / "scene_0000.csv").read_text()
    assert len(redone("--dialect", 2023)) == 4


def test_training_and_fitting_are_redone_only_when_something_changed(seld, train, scenes, tmp_path):
    labels, out = shutil.copytree(scenes / "metadata", tmp_path / "labels"), tmp_path / "models"

    def redone(*arguments, method="mean"):
        def run():
            assert train(out / "a", *arguments, labels=labels).stdout == f"{out / 'a'}\n"
            data = "--on", scenes / "foa/scene_0000.wav", "--labels", labels
            seld("ensemble-fit", out / "a", *data, "--method", method, "-o", out / "b", "-j", 1)

        return rewritten(out, run)

    assert (redone(), redone(), redone("--seed", 1)) == (["a", "b"], [], ["a", "b"])
    assert redone("--seed", 1, method="equal") == ["b"]
    (labels / "scene_0001.csv").write_text("")
    assert redone("--seed", 1, method="equal") == ["a", "b"]


def test_an_unusable_cache_only_costs_time(seld, untrained, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    assert seld("ensemble-fit", untrained, "--method", "equal", "-o", tmp_path / "m").stdout


@pytest.mark.parametrize("first", [0, 1])
def test_shards_cover_everything_once_and_can_write_at_once(audio, tmp_path, first):
    command = *SELD, "features", audio, "-o", tmp_path / "out", "-j", "1", "--shard"
    shards = [
        subprocess.Popen([*command, f"{first + n}/2"], stdout=subprocess.PIPE, text=True) for n in (0, 1)
    ]
    printed = [Path(line) for shard in shards for line in shard.communicate()[0].splitlines()]
    assert sorted(path.stem for path in printed) == [f"scene_000{n}" for n in range(4)]
    assert all(sidecar.read(path)["features"] for path in printed)


def test_one_commands_output_feeds_the_next(seld, untrained, audio, tmp_path):
    (audio / "b").mkdir()
    (audio / "scene_0003.wav").rename(audio / "b/scene_0000.wav")
    listing = seld("features", audio, "-o", tmp_path / "features", "-j", 1).stdout
    result = seld("predict", untrained, "--files-from", "-", "-o", tmp_path / "pred", "-j", 1, input=listing)
    assert result.stdout == listing.replace(f"{tmp_path}/features/", f"{tmp_path}/pred/").replace(
        ".npy", ".csv"
    )


def test_two_inputs_with_one_output_are_both_named(seld, audio, tmp_path):
    shutil.copy(audio / "scene_0000.wav", audio / "scene_0000.bwf")
    message = seld("features", audio, "-o", tmp_path / "out", status=1).stderr
    assert "scene_0000.bwf" in message and "scene_0000.wav" in message and not (tmp_path / "out").exists()


def test_a_video_is_passed_over_only_where_its_audio_is_there(seld, audio, tmp_path):
    for name in ("video/scene_0000.mp4", "scene_0001.m4a", "alone.m4a"):
        write_text(audio / name, "\0\0\0\x18ftypM4A ")
    result = seld("features", audio, "-o", tmp_path / "out", "-j", 1, status=1)
    [line] = result.stderr.splitlines()
    assert "alone.m4a" in line and len(result.stdout.split()) == 4


def test_no_output_replaces_an_input(seld, train, untrained, audio, tmp_path):
    model = shutil.copy(untrained, tmp_path / "model")
    seld("features", audio / "scene_0000.wav", "-o", tmp_path)

    def attempts():
        for result in (
            train(model, "--from", model, status=1),
            seld("ensemble-fit", model, "--method", "equal", "-o", audio / "../model", status=1),
            seld(
                "predict",
                model,
                tmp_path / "scene_0000.npy",
                "--raw",
                tmp_path,
                "-o",
                tmp_path,
                "-j",
                1,
                status=1,
            ),
        ):
            assert "is an input" in result.stderr

    assert not rewritten(tmp_path, attempts)


def test_litter_accents_and_read_only_inputs(seld, train, scenes, tmp_path):
    (own := tmp_path / "mes données").mkdir()
    shutil.copy(scenes / "foa/scene_0000.wav", own / "café 1.wav")
    shutil.copy(scenes / "metadata/scene_0000.csv", own / "café 1.csv")
    for litter in (".DS_Store", "._café 1.wav", "._café 1.csv"):
        (own / litter).write_bytes(b"\0\5\26\7")
    for path in (*own.iterdir(), own):
        path.chmod(0o555)
    assert not rewritten(own, lambda: train(tmp_path / "modèle", on=own, labels=own))
    assert not rewritten(
        own, lambda: seld("predict", tmp_path / "modèle", own, "-o", tmp_path / "pred", "-j", 1)
    )
    assert names_in(tmp_path / "pred") == ["café 1.csv"]


# Each write stops half-way and says so, so that the signal finds partial files.
STALLING = """
import os, time, numpy.lib.format
from seldcli.cli.main import main

def stall(file, header):
    os.write(1, b"stalled\\n")
    for _ in range(6000):
        time.sleep(0.1)

numpy.lib.format.write_array_header_1_0 = stall
main()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only forked workers inherit the stall")
@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda stop: stop.name)
def test_a_stopped_batch_leaves_no_partial_output_and_no_worker(seld, audio, tmp_path, stop, jobs):
    arguments = "features", audio, "-o", (out := tmp_path / "out"), "-j", str(jobs)
    with subprocess.Popen(
        [sys.executable, "-c", STALLING, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    ) as process:
        assert [process.stdout.readline() for _ in range(jobs)] == [b"stalled\n"] * jobs
        assert len(names_in(out)) == jobs
        process.send_signal(stop)
        errors = process.communicate(timeout=120)[1]  # the pipes close only when every worker has gone
    assert errors == b"" and process.returncode == (-stop if stop == signal.SIGKILL else 128 + stop)
    left = names_in(out)
    assert all(name.startswith(".") for name in left) and len(left) == ((stop, jobs) == (signal.SIGKILL, 1))
    seld(*arguments[:-1], 1)
    assert not list(out.glob(".*"))


def test_a_full_disk_names_the_file_and_leaves_nothing(audio, tmp_path):
    result = subprocess.run(
        [*SELD, "features", audio, "-o", tmp_path / "out", "-j", "2"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        capture_output=True,
        text=True,
    )
    lines = [f"seld: {tmp_path}/out/scene_000{n}.npy: {os.strerror(errno.EFBIG)}" for n in range(4)]
    assert (result.returncode, result.stderr.splitlines()) == (1, lines) and not names_in(tmp_path / "out")


def test_a_full_tmpdir_is_named(tmp_path):
    take = save(tmp_path / "long.wav", np.tile(scene(), (150, 1)))  # more features than wait in memory
    (temporary := tmp_path / "temporary").mkdir()
    result = subprocess.run(
        [*SELD, "features", take, "-o", tmp_path / "out"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
        env={**os.environ, "TMPDIR": str(temporary)},
        capture_output=True,
        text=True,
    )
    [line] = result.stderr.splitlines()
    assert result.returncode == 1 and line.startswith(f"seld: {temporary}: ") and "TMPDIR" in line


def test_light_commands_load_nothing_heavy(seld, untrained, scenes, tmp_path):
    take, labels = scenes / "foa/scene_0000.wav", scenes / "metadata"
    seld(*(already_done := ["predict", untrained, take, "-o", tmp_path / "pred"]))
    commands = [
        already_done,
        ["--help"],
        ["train", "--help"],
        ["score", labels, labels],
        ["convert", labels, "--to", "2024", "-o", tmp_path / "converted"],
        ["info", untrained, take, labels],
        ["locate", take, "-o", tmp_path],
        ["features", take, "-o", tmp_path],
    ]
    script = """
import json, sys
from seldcli.cli.main import seld
for arguments in json.load(sys.stdin):
    assert not seld(arguments + ["-j1"] * (arguments[0] in ("convert", "info")), standalone_mode=False)
assert not {"torch", "librosa", "numba", "matplotlib"} & set(sys.modules)
"""
    subprocess.run(
        [sys.executable, "-c", script], input=json.dumps(commands, default=str), text=True, check=True
    )


def test_info_knows_every_kind_of_file_that_is_written(seld, untrained, scenes, tmp_path):
    take = scenes / "foa/scene_0000.wav"
    seld("features", take, "-o", tmp_path)
    seld("ensemble-fit", untrained, untrained, "--method", "equal", "-o", tmp_path / "both")
    (tmp_path / "take.png").write_bytes(b"\x89PNG")
    expected = {
        take: {"kind": "audio", "channels": 4, "rate": 24_000, "seconds": 2},
        scenes / "metadata/scene_0000.csv": {"kind": "labels", "distance": True},
        scenes / "classes.txt": {"classes": (scenes / "classes.txt").read_text().split()},
        tmp_path / "scene_0000.npy": {"kind": "features", "shape": [7, 100, 64], "source": take.name},
        tmp_path / "scene_0000.npy.json": {"kind": "sidecar", "version": 2},
        untrained: {"kind": "model", "arrays": ["foa"]},
        tmp_path / "both": {"kind": "ensemble", "method": "equal"},
        tmp_path / "take.png": {"kind": "picture", "bytes": 4},
    }
    records = map(json.loads, seld("info", *expected, "--json", "-j", 1).stdout.splitlines())
    for record, wanted in zip(records, expected.values(), strict=True):
        assert {key: record[key] for key in wanted} == wanted
    text = seld("info", *expected, tmp_path / "gone", "-j", 1, status=1).stdout
    assert "  member 2:\n" in text and "name: seldnet" in text and "steps: 2" in text


def test_two_recordings_do_not_share_labels_by_their_stem(seld, scenes, tmp_path):
    for name in ("foa/a/x.wav", "foa/b/x.wav", "labels/a/x.csv"):
        (tmp_path / name).parent.mkdir(parents=True)
        shutil.copy(
            scenes / ("foa/scene_0000.wav" if "foa" in name else "metadata/scene_0000.csv"), tmp_path / name
        )
    arguments = tmp_path / "foa", "--labels", tmp_path / "labels", "--pattern", "r0", "-o", tmp_path / "out"
    result = seld("augment", *arguments, "-j", 1, status=1)
    assert result.stdout == f"{tmp_path / 'out/foa/a/x__r0.wav'}\n"
    assert "b/x.wav" in result.stderr and "a/x.wav" in result.stderr


def test_a_recording_does_not_take_another_days_labels(seld, scenes, tmp_path):
    for day in ("day1", "day2"):
        for tree in ("takes", "labels"):
            (tmp_path / tree / day).mkdir(parents=True)
        shutil.copy(scenes / "foa/scene_0000.wav", tmp_path / "takes" / day / "caf\xe9.wav")
    shutil.copy(scenes / "metadata/scene_0000.csv", tmp_path / "labels/day1/cafe\u0301.csv")
    seld("check", tmp_path / "takes/day1", "--labels", tmp_path / "labels")
    refused = seld("check", tmp_path / "takes/day2", "--labels", tmp_path / "labels", status=1)
    assert "could be its labels or" in refused.stdout


def test_out_may_name_the_file_of_one_input(seld, scenes, tmp_path):
    seld("locate", scenes / "foa/scene_0000.wav", "--dialect", "events", "-o", tmp_path / "one.csv")
    assert (tmp_path / "one.csv").read_text().startswith("start_s,end_s,class,azimuth,elevation")
    assert (
        "would both be written" in seld("locate", scenes / "foa", "-o", tmp_path / "all.csv", status=1).stderr
    )


@pytest.mark.parametrize("command", ["augment", "check"])
def test_a_doubtful_dialect_can_be_named(seld, scenes, tmp_path, command):
    (tmp_path / "a.csv").write_text("3,1,0,40,-10,20\n3,2,0,0,0,20\n")
    words = [command, scenes / "foa/scene_0000.wav", "--labels", tmp_path / "a.csv"]
    words += ["-o", tmp_path / "out"] * (command == "augment")
    assert "say which with --dialect" in seld(*words, status=1).output
    seld(*words, "--dialect", "polar-m")


@pytest.mark.parametrize(
    ("files", "threads", "expected"),
    [
        ({"cpu.max": "max 100000"}, "", 64),
        ({"cpu.max": "200000 100000"}, "", 2),
        ({"cpu.max": "50000 100000"}, "8", 1),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, "4,2", 4),
        ({"cpu/cpu.cfs_quota_us": "250000", "cpu/cpu.cfs_period_us": "100000"}, "0", 3),
    ],
)
def test_the_default_cores_keep_to_quota_and_omp_num_threads(tmp_path, monkeypatch, files, threads, expected):
    for name, text in files.items():
        write_text(tmp_path / name, f"{text}\n")
    monkeypatch.setattr(workers, "CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    assert workers.available_cores() == expected


def test_errors_keep_their_parts_through_a_worker():
    with pytest.raises(InputError) as caught, naming("take.csv", 3):
        raise SeldError("has no classes", "give --classes")
    [error] = pickle.loads(pickle.dumps(SeveralErrors([caught.value]))).errors
    assert (error.problem, error.advice) == ("has no classes", "give --classes")
    assert str(error) == "take.csv:3: has no classes; give --classes"
