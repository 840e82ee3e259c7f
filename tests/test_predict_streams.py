"""A prediction depends only on the audio near it, so a stream agrees with its file and can end anywhere."""

import io
from pathlib import Path

import numpy as np
import pytest
import soundfile
from plane_waves import RATE, record, save

from seldcli.features.sources import Source
from seldcli.io.labels import read_events
from seldcli.io.modelfile import read_model
from seldcli.outputs import Outputs
from seldcli.predict import Predictor

V1 = Path(__file__).parent / "released/v1"
BEARING = V1 / "models/bearing.safetensors"


def quiet_scene(repeats, array="foa"):
    """1.5 s for each repeat, with a peak of -40 dBFS."""
    samples = soundfile.read(V1 / f"scene/{array}.wav")[0]
    return np.tile(samples, (repeats, 1)) * 0.01 / np.abs(samples).max()


def with_thump(samples, array="foa"):
    time = np.arange(RATE // 5) / RATE
    thump = 0.45 * np.hanning(len(time)) * np.sin(2 * np.pi * 80 * time)
    return np.concatenate([samples, record(thump, (60, 20), array)])


def activity(predictor, path):
    return Outputs.concatenate([outputs for outputs, _ in predictor.spans(Source(path))]).activity


def cells(path):
    events = read_events(path, "seld")
    return set(zip(events.frame.tolist(), events.label.tolist(), strict=True))


@pytest.mark.parametrize(
    "name",
    [
        *("bearing", "bearing-mic", "cao", "mazzon-two-stage", "resnet-conformer", "resnet-gru-softmax"),
        *("seldnet", "seldnet-mic", "seldnet-stereo"),
    ],
)
def test_a_thump_at_the_end_changes_nothing_long_before_it(tmp_path, name):
    array = name.rpartition("-")[2] if name.endswith(("mic", "stereo")) else "foa"
    predictor, quiet = Predictor(read_model(V1 / f"models/{name}.safetensors")), quiet_scene(8, array)
    alone = activity(predictor, save(tmp_path / "alone.wav", quiet, subtype="FLOAT"))
    knocked = activity(predictor, save(tmp_path / "knocked.wav", with_thump(quiet, array), subtype="FLOAT"))
    np.testing.assert_allclose(knocked[:40], alone[:40], atol=0.02)


def test_audio_its_features_and_its_stream_agree_despite_a_thump(seld, tmp_path):
    audio = save(tmp_path / "x.wav", with_thump(quiet_scene(8)), subtype="FLOAT")
    seld("features", audio, "-o", tmp_path / "features", "-j", 1)
    seld("predict", BEARING, audio, "-o", tmp_path / "audio.csv", "-j", 1)
    seld("predict", BEARING, tmp_path / "features", "-o", tmp_path / "features.csv", "-j", 1)
    seld("predict", BEARING, "-", "-o", tmp_path / "stream.csv", "-j", 1, input=audio.read_bytes())
    assert (tmp_path / "audio.csv").read_text() == (tmp_path / "features.csv").read_text()
    from_file, from_stream = cells(tmp_path / "audio.csv"), cells(tmp_path / "stream.csv")
    assert len(from_file) > 50 and len(from_file & from_stream) > 0.95 * len(from_file | from_stream)


def test_the_level_of_a_recording_does_not_matter_to_bearing(tmp_path):
    predictor, samples = Predictor(read_model(BEARING)), np.pad(quiet_scene(1), [(RATE, RATE), (0, 0)])
    loud = activity(predictor, save(tmp_path / "loud.wav", 90 * samples, subtype="FLOAT"))
    softer = activity(predictor, save(tmp_path / "softer.wav", 9 * samples, subtype="FLOAT"))
    assert loud.max() > 0.5
    np.testing.assert_allclose(softer, loud, atol=0.05)


class Keyboard(io.BytesIO):
    """Standard input on which the user presses Ctrl-C once its data has been read."""

    def __init__(self, data, at_the_end=lambda: None):
        super().__init__(data)
        self.size, self.at_the_end = len(data), at_the_end

    def read(self, size=-1):
        if size and self.tell() == self.size:
            self.at_the_end()
            raise KeyboardInterrupt
        return super().read(size)


@pytest.fixture
def long_take(tmp_path):
    return save(tmp_path / "take.wav", 50 * quiet_scene(8)).read_bytes()


def six_seconds_of(wav):
    return wav[: wav.index(b"data") + 8 + 6 * RATE * 8]


def test_ctrl_c_keeps_the_rows_of_all_the_audio_so_far(seld, long_take, tmp_path):
    seld("predict", BEARING, "-", "-o", tmp_path / "whole.csv", "-j", 1, input=long_take)
    stream = Keyboard(six_seconds_of(long_take))
    seld("predict", BEARING, "-", "-o", tmp_path / "live.csv", "-j", 1, input=stream, status=130)
    kept, whole = cells(tmp_path / "live.csv"), cells(tmp_path / "whole.csv")
    assert {cell for cell in kept if cell[0] < 30} == {cell for cell in whole if cell[0] < 30}
    assert 50 < max(kept)[0] < 60


def test_a_stream_that_ends_inside_a_sample_keeps_its_rows(seld, long_take, tmp_path):
    stream = six_seconds_of(long_take)[:-3]
    result = seld("predict", BEARING, "-", "-o", tmp_path / "live.csv", "-j", 1, input=stream, status=1)
    assert "truncated" in result.stderr
    assert 50 < max(cells(tmp_path / "live.csv"))[0] < 60


@pytest.mark.parametrize("dialect", ["events", "jsonl"])
def test_events_are_written_before_the_stream_ends(seld, tmp_path, dialect):
    wav = save(tmp_path / "take.wav", np.pad(50 * quiet_scene(1), [(0, 10 * RATE), (0, 0)])).read_bytes()
    target, seen = tmp_path / ("live.jsonl" if dialect == "jsonl" else "live.csv"), []
    stream = Keyboard(six_seconds_of(wav), lambda: seen.append(target.read_text()))
    seld("predict", BEARING, "-", "--dialect", dialect, "-o", target, "-j", 1, input=stream, status=130)
    assert seen == [target.read_text()] and "confidence" in seen[0] and seen[0].count("\n") > 1
