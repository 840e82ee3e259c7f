"""Which files a command may replace, and what makes two files the same."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile
from folders import contents_of, names_in
from plane_waves import PLACES, save, save_labels, scene

from seldcli.errors import InputError
from seldcli.io import atomic, cache, identity, sidecar, sidecar_v1
from seldcli.io.hashing import HEAD_BYTES, HashedFile, read_digest
from seldcli.jobs.job import Job
from seldcli.jobs.ownership import Request

SYNTH = "synth", "--count", 1, "--seconds", 1, "--rt60", 0


@pytest.fixture(autouse=True)
def project(tmp_path, tmp_path_factory, monkeypatch):
    """The working folder: two memory cards whose recordings have one name and size, and labels for both."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    folder = tmp_path / "project"
    save(folder / "card1/take.wav", scene())
    save(folder / "card2/take.wav", scene(places=PLACES[::-1]))
    save_labels(folder / "labels/take.csv")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def refused(seld):
    """Runs a command that must name `path` in one line, offer --force, and change nothing."""

    def run(path, *arguments, runner=seld, **options):
        before = contents_of(Path())
        [line] = runner(*arguments, status=1, **options).stderr.splitlines()
        assert line.startswith(f"seld: {path}: ") and "--force" in line
        assert contents_of(Path()) == before

    return run


def inode(path):
    return Path(path).stat().st_ino


def edit(path):
    """Change a byte near the end, and leave the size and time as they were."""
    path = Path(path)
    status, data = path.stat(), bytearray(path.read_bytes())
    data[-2] ^= 1
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


WRITERS = {
    "out/take.npy": ("features", "card1", "-o", "out"),
    "out/take.csv": ("locate", "card1", "-o", "out"),
    "named.csv": ("locate", "card1", "-o", "named.csv"),
    "out/take.wav": ("convert", "card1", "--to", "n3d", "-o", "out"),
    "out/take.txt": ("convert", "labels", "--to", "audacity", "-o", "out"),
    "out/metadata/take.csv": ("convert", "card1", "--labels", "labels", "--to", "stereo", "-o", "out"),
    "out/foa/take__r90.wav": ("augment", "card1", "--labels", "labels", "--pattern", "r90", "-o", "out"),
    "out/metadata/take__r0.csv": ("augment", "card1", "--labels", "labels", "--pattern", "r0", "-o", "out"),
    "out/foa/scene_0000.wav": (*SYNTH, "-o", "out"),
    "out/metadata/scene_0000.csv": (*SYNTH, "-o", "out"),
    "picture.png": ("plot", "labels/take.csv", "-o", "picture.png"),
}


@pytest.mark.parametrize("output", WRITERS)
def test_an_output_is_current_after_a_copy_and_safe_after_an_edit(
    seld, refused, project, monkeypatch, output
):
    command = WRITERS[output]
    seld(*command)
    monkeypatch.chdir(shutil.copytree(project, project.with_name("copy"), copy_function=shutil.copy))
    written, first = Path(output).read_bytes(), inode(output)
    seld(*command)
    assert inode(output) == first
    seld(*command, "--force")
    assert inode(output) != first
    edit(output)
    refused(output, *command)
    seld(*command, "--force")
    assert Path(output).read_bytes() == written
    stored = [*contents_of(Path()).values(), *contents_of(cache.folder()).values()]
    assert not any(bytes(project.parent) in data for data in stored if data)


def test_a_users_files_are_not_replaced(refused):
    Path("labels/classes.txt").write_text("\n".join("abcdef"))
    save_labels(Path("set/metadata/take__r90.csv"))
    refused("set/metadata/take__r90.csv", "augment", "card1", "--labels", "labels", "-o", "set")
    save_labels(Path("set/metadata/take.csv"), PLACES[::-1])
    refused("set/metadata/take.csv", "convert", "card1", "--labels", "labels", "--to", "stereo", "-o", "set")
    refused("card1/take.wav", "convert", "card2", "--to", "foa", "-o", "card1")
    refused("labels/take.csv", "locate", "card1", "-o", "labels")
    refused("labels/take.csv", "locate", "card1", "-o", "labels/take.csv")
    Path("take.npy.json").write_text('{"notes": "of another program"}')
    refused("take.npy.json", "features", "card1", "-o", ".")


def test_no_force_replaces_an_input_or_makes_a_file_a_folder(seld):
    assert (
        "is a file, where" in seld("features", "card1", "-o", "labels/take.csv", "--force", status=1).stderr
    )
    message = seld("convert", "card1", "--to", "n3d", "-o", "card1/take.wav", "--force", status=1).stderr
    assert "is an input" in message


@pytest.mark.parametrize("command", [("convert", "--to", "foa"), ("locate",), ("features",)])
def test_under_a_folder_another_recording_is_refused(seld, refused, command):
    output = seld(*command, "card1", "-o", "out").stdout.strip()
    refused(output, *command, "card2", "-o", "out")
    seld(*command, "card1", "-o", "out", "--orientation", "90,0,0")
    shutil.copy("card2/take.wav", "card1/take.wav")  # the next card, mounted at the same place
    refused(output, *command, "card1", "-o", "out")
    before = Path(output).read_bytes()
    seld(*command, "card2", "-o", output)
    assert Path(output).read_bytes() != before


def test_edited_labels_and_remade_scenes_are_followed(seld, refused):
    convert = "convert", "--to", "events", "-o", "events"
    for seed, places in enumerate([PLACES, PLACES[::-1]]):
        before = contents_of(Path())
        save_labels(Path("labels/take.csv"), places)
        seld(*convert, "labels")
        seld(*SYNTH, "--seed", seed, "-o", "scenes")
        seld("features", "scenes/foa", "-o", "features")
        for output in map(Path, ("events/take.csv", "features/scene_0000.npy")):
            assert output.read_bytes() != before.get(output)
    refused("events/take.csv", *convert, save_labels(Path("day2/take.csv")))


def test_labels_and_features_are_not_replaced_by_predictions(seld, refused, untrained):
    seld("features", "card1", "-o", "features")
    refused("features/take.npy", "predict", untrained, "card1", "--raw", "features", "-o", "pred")
    seld("predict", untrained, "card1", "--raw", "raw", "-o", "pred")
    refused("raw/take.npy", "features", "card1", "-o", "raw")
    seld("predict", untrained, "features", "--raw", "raw", "-o", "-", "--tta")
    seld("augment", "card1", "--labels", "labels", "--pattern", "r90", "-o", "more")
    refused("more/metadata/take__r90.csv", "locate", "more/foa", "-o", "more/metadata")


@pytest.mark.parametrize("unusable", [False, True])
def test_without_the_cache_nothing_is_lost(seld, refused, monkeypatch, unusable):
    augment = "augment", "card1", "--labels", "labels", "--pattern", "r90", "-o", "more"
    seld("locate", "card1", "-o", "drafts")
    seld(*augment)
    shutil.rmtree(cache.folder())
    if unusable:
        monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    refused("drafts/take.csv", "locate", "card1", "-o", "drafts", "--dialect", "events")
    seld("locate", "card1", "-o", "drafts")  # the same content
    save_labels(Path("labels/take.csv"), PLACES[::-1])
    seld(*augment)  # the audio's sidecar vouches for its labels
    edit("drafts/take.csv")
    refused("drafts/take.csv", "locate", "card1", "-o", "drafts")


def test_equal_results_of_different_recordings_each_stay_current():
    def job(card):
        output = Path(card, "nothing.csv")
        return Job(lambda: atomic.write_text(output, ""), [Path(card, "take.wav")], [output], {})

    assert [job(card).run(Request()) for card in ("card1", "card2") * 2] == [True, True, False, False]


def test_an_input_that_changes_during_the_work_leaves_nothing_current():
    def work():
        atomic.write_text(Path("out.csv"), "")
        with Path("card1/take.wav").open("ab") as file:
            file.write(b"still recording")

    job = Job(work, [Path("card1/take.wav")], [Path("out.csv")], {})
    assert job.run(Request()) and not job.is_current()


@pytest.mark.parametrize("damage", [{"source": None}, {"donors": [1]}, {"extras": None}, {"digest": 0}])
def test_a_damaged_sidecar_is_named(seld, damage):
    seld("features", "card1", "-o", "out")
    sidecar.write(Path("out/take.npy"), sidecar.read(Path("out/take.npy")) | damage)
    assert "take.npy.json: is damaged" in seld("features", "card1", "-o", "out", status=1).stderr
    seld("features", "card1", "-o", "out", "--force")


def test_a_model_replaces_only_one_of_the_same_recordings(train, refused, scenes, project, monkeypatch):
    first, second = scenes / "foa/scene_0000.wav", scenes / "foa/scene_0001.wav"
    refused("card1/take.wav", "card1/take.wav", runner=train)
    train("model", on=first)
    refused("model", "model", on=second, runner=train)
    monkeypatch.setenv("XDG_CACHE_HOME", os.devnull)
    monkeypatch.chdir(project.rename(project.with_name("moved")))
    assert "is current" in train("model", on=first).stderr
    assert "is current" not in train("model").stderr
    edit("model")
    refused("model", "model", runner=train)


def test_a_second_run_on_one_output_is_refused(train):
    with atomic.locked(Path("models/model")):
        assert "is being written by another run" in train("models/model", "--force", status=1).stderr
        assert names_in(Path("models")) == [".model.lock"]
    assert not names_in(Path("models"))


def as_released(output, source, *extras):
    """Give files the one record that version 1 would have kept of them."""
    record = {
        "version": 1,
        "seld": "0.1.0",
        "source": str(source.resolve()),
        "inputs": sidecar_v1.fingerprints([source]),
        "outputs": sidecar_v1.fingerprints([output, *extras]),
    }
    path = sidecar.path_of(output) if sidecar.is_beside(output) else sidecar_v1.cached_path(output)
    atomic.write_text(path, json.dumps(record))


def test_outputs_of_version_1_are_recognised(seld, refused):
    source, draft = Path("card1/take.wav"), save_labels(Path("drafts/take.csv"))
    as_released(draft, source)
    refused(draft, "locate", "card2", "-o", "drafts")
    seld("locate", "card1", "-o", "drafts")

    copy = save(Path("more/foa/take__r90.wav"), np.zeros((100, 4)))
    as_released(copy, source, save_labels(Path("more/metadata/take__r90.csv")))
    assert sidecar.origin_of(copy) == sidecar.origin_of(source)
    source.rename("elsewhere.wav")
    assert sidecar.origin_of(copy) == ("take.wav", None)
    Path("elsewhere.wav").rename(source)
    seld("augment", "card1", "--labels", "labels", "--pattern", "r90", "-o", "more")
    assert sidecar.read(copy)["version"] == sidecar.VERSION


@pytest.mark.parametrize("command", [("locate",), ("convert", "--to", "n3d"), ("features",)])
def test_a_named_pipe_is_written_to(seld, command):
    expected = Path(seld(*command, "card1", "-o", "out").stdout.strip()).read_bytes()
    os.mkfifo(pipe := Path("pipe"))
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_bytes()), daemon=True)
    reader.start()
    assert not seld(*command, "card1", "-o", pipe).stdout
    reader.join(60)
    assert received == [expected] and pipe.is_fifo()
    assert names_in(Path()) == ["card1", "card2", "labels", "out", "pipe"]


def interrupt_stream(growing):
    """Feed `locate` part of a stream, and press Ctrl-C once rows stand in `growing`."""
    with subprocess.Popen(
        [sys.executable, "-m", "seldcli", "locate", "-", "-o", "live.csv"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background shell ignores it
    ) as process:
        whole = io.BytesIO()
        soundfile.write(whole, np.tile(scene(), (4, 1)), 24_000, "PCM_16", format="WAV")
        process.stdin.write(whole.getvalue()[:-10_000])
        process.stdin.flush()
        while process.poll() is None and not (growing.exists() and growing.stat().st_size):
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 128 + signal.SIGINT
        return process.stderr.read().decode()


def test_an_interrupted_stream_keeps_its_rows_and_costs_no_file(seld, refused):
    live, later = Path("live.csv"), Path("live.partial-1.csv")
    interrupt_stream(live)
    rows = live.read_text()
    assert rows.endswith("\n")
    assert str(later) in interrupt_stream(later)
    assert live.read_text() == rows and later.read_text().splitlines()[0] == rows.splitlines()[0]

    stream = Path("card2/take.wav").read_bytes()
    seld("locate", "-", "-o", live, input=stream)
    assert live.read_text() == seld("locate", "card2", "-o", "-").stdout
    edit(live)
    refused(live, "locate", "-", "-o", live, input=stream)


def test_a_stream_that_fails_at_once_leaves_nothing():
    with pytest.raises(InputError), atomic.streaming(Path("live.csv")):
        raise InputError("-", "is no audio")
    assert not Path("live.csv").exists()


def test_content_is_known_despite_equal_sizes_and_times(monkeypatch):
    take = Path("card1/take.wav")
    time.sleep(0.05)  # until its digest may be cached
    first = identity.digest(take)
    assert identity.digest(shutil.copy(take, "copy.wav")) == first
    with monkeypatch.context() as patch:
        patch.setattr(identity, "read_digest", None)
        assert identity.digest(take.absolute()) == first
    edit(take)
    assert identity.digest(take) != first


def test_an_edit_to_the_code_outdates_outputs(seld, monkeypatch):
    package = shutil.copytree(Path(identity.__file__).parents[1], "source/seldcli")
    monkeypatch.setattr(identity, "__file__", f"{package}/io/identity.py")
    monkeypatch.setattr(identity, "code_digest", identity.code_digest.__wrapped__)
    seld("features", "card1", "-o", "out")
    first = inode("out/take.npy")
    seld("features", "card1", "-o", "out")
    assert inode("out/take.npy") == first
    edit(f"{package}/nn/networks/seldnet.py")
    seld("features", "card1", "-o", "out")
    assert inode("out/take.npy") != first


@pytest.mark.parametrize("seed", range(20))
def test_hashing_while_writing_agrees_with_reading(seed):
    rng, path = np.random.default_rng(seed), Path("file")
    with HashedFile(path) as file:
        for _ in range(rng.integers(5)):
            file.write(rng.bytes(rng.integers(HEAD_BYTES)))
        size = file.tell()
        file.seek(place := int(rng.integers(size + 1)))
        file.write(b"header")
        found = file.digest()
    is_in_order = place + len(b"header") <= HEAD_BYTES or place == size
    assert found == (read_digest(path) if is_in_order else None)


def test_the_cache_is_bounded_and_keeps_the_newest():
    keys = [f"00{number:030x}" for number in range(2000)]
    for key in keys:
        cache.add("outputs", key, "x" * 500)
    assert sum(map(len, filter(None, contents_of(cache.folder()).values()))) <= cache.PAGE_BYTES
    assert not cache.find("outputs", keys[0]) and cache.find("outputs", keys[-200]) == ["x" * 500]
