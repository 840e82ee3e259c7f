"""The reader and writer: containers, formats, and files that are damaged."""

import errno
import io
import logging
import os
import resource
import signal
import struct
import sys
import threading
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from plane_waves import PLACES, RATE, heard, noise, record, save, scene, towards

from seldcli.errors import InputError, SeldError
from seldcli.io.audio import open_audio, read_audio, wav, write_audio
from seldcli.recordings.convert import convert_audio
from seldcli.spec.audio import AudioOptions
from seldcli.spec.common import STREAM

SCENE = scene()


@pytest.fixture(autouse=True)
def warnings(monkeypatch):
    messages = []
    monkeypatch.setattr(logging.getLogger("seldcli.io.audio.reader"), "warning", messages.append)
    return messages


@pytest.fixture
def plain(tmp_path):
    """A file with the classic 44-byte header."""
    return save(tmp_path / "plain.wav", SCENE)


def chunk(name, content, size=None):
    return name + struct.pack("<I", len(content) if size is None else size) + content


def edited(path, before=b"", after=b"", size=None):
    content = path.read_bytes()
    size = content[40:44] if size is None else struct.pack("<I", size)
    path.write_bytes(content[:12] + before + content[12:40] + size + content[44:] + after)
    return path


def from_stdin(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(content)))
    return STREAM


@pytest.mark.parametrize(
    ("container", "subtype"),
    [
        *(("WAV", subtype) for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE")),
        ("WAV", "ULAW"),
        *(("WAVEX", "PCM_24"), ("WAVEX", "FLOAT"), ("RF64", "PCM_16"), ("RF64", "PCM_32")),
        *(("FLAC", "PCM_16"), ("FLAC", "PCM_24"), ("AIFF", "PCM_24"), ("CAF", "FLOAT")),
        *(("W64", "PCM_16"), ("AU", "PCM_16"), ("OGG", "VORBIS")),
    ],
)
def test_every_container_gives_libsndfiles_samples_and_truncation_is_an_error(tmp_path, container, subtype):
    path = save(tmp_path / "prise n° 1.audio", SCENE, subtype=subtype, format=container)
    samples, rate = read_audio(path)
    assert (rate, samples.dtype) == (RATE, np.float32)
    np.testing.assert_allclose(samples, soundfile.read(path)[0], atol=1e-7)
    os.truncate(path, path.stat().st_size * 2 // 3)
    with pytest.raises(InputError, match=r"truncated|cannot be read"):
        read_audio(path)


@pytest.mark.parametrize("rate", [24_000, 44_100, 48_000, 96_000])
def test_any_rate_gives_the_same_signal(tmp_path, rate):
    def tones(rate):
        time = np.arange(3 * rate) / rate
        return record(sum(0.1 * np.sin(2 * np.pi * hz * time) for hz in (310, 1230, 7000)), (30, 20))

    samples, _ = read_audio(save(tmp_path / "a.wav", tones(rate), rate, "PCM_24"), rate=RATE)
    np.testing.assert_allclose(samples[500:-500], tones(RATE)[500:-500], atol=1e-3)


@pytest.mark.parametrize(
    "edit",
    [
        {
            "before": chunk(b"bext", bytes(602))
            + chunk(b"iXML", b"<BWFXML><open>")
            + chunk(b"PAD ", bytes(3 << 20))
        },
        {"before": chunk(b"iXML", b"\xff\xfeodd")},  # no pad byte
        {"before": chunk(b"LIST", b"INFOjunk", size=1 << 30)},
        {"before": chunk(b"LIST", b"INFO" + bytes(40), size=6)},
        {"after": chunk(b"LIST", b"INFOcut", size=5000)},
        {"after": b"TAG" + bytes(125)},
    ],
)
def test_metadata_whole_or_broken_does_not_hide_the_audio(plain, edit, warnings):
    expected, _ = read_audio(plain)
    np.testing.assert_array_equal(read_audio(edited(plain, **edit))[0], expected)
    assert not warnings


@pytest.mark.parametrize("size", [0, 8000, 0xFFFFFFFF])
def test_a_header_that_understates_the_size_loses_nothing(plain, size, warnings):
    assert len(read_audio(edited(plain, size=size))[0]) == len(SCENE)
    assert "reading all 1.8 s" in warnings[0]


@pytest.mark.parametrize(
    "content", [b"", b"not audio at all" * 9, b"RIFF\0\0\0\0WAVE", b"RIFF\0\0\0\0WAVEfmt \x10"]
)
def test_what_is_not_audio_is_named(tmp_path, content):
    (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.wav"):
        read_audio(tmp_path / "a.wav")


@pytest.mark.parametrize(
    ("shape", "rate", "message"),
    [((0, 4), RATE, "no samples"), ((9, 81), RATE, "limit is 64"), ((9, 4), 100, "100 Hz")],
)
def test_limits_are_refused_on_opening(tmp_path, shape, rate, message):
    with (
        pytest.raises(InputError, match=message),
        open_audio(save(tmp_path / "a.wav", np.zeros(shape), rate)),
    ):
        pass


def test_over_a_day_is_refused_on_opening(tmp_path):
    header = wav.Header(4000, 2, "PCM_U8", 25 * 3600 * 4000 * 2, None)
    (tmp_path / "a.wav").write_bytes(wav.header_bytes(header))
    os.truncate(tmp_path / "a.wav", header.size + 100)  # sparse
    with pytest.raises(InputError, match="24 hours"), open_audio(tmp_path / "a.wav"):
        pass


@pytest.mark.parametrize("format", ["foa", "n3d", "fuma", "aformat"])
def test_each_ambisonic_format_gives_the_same_field_and_converts_back(tmp_path, format, warnings):
    path = save(tmp_path / "a.wav", scene(format), subtype="FLOAT")
    np.testing.assert_allclose(read_audio(path, AudioOptions(format))[0], SCENE, atol=1e-6)
    convert_audio(save(tmp_path / "foa.wav", SCENE), tmp_path / "b.wav", format)
    np.testing.assert_allclose(soundfile.read(tmp_path / "b.wav")[0], scene(format), atol=2e-4)
    np.testing.assert_allclose(read_audio(tmp_path / "b.wav")[0], SCENE, atol=2e-4)  # it declares itself
    assert not warnings


def test_conversion_to_stereo_never_clips(tmp_path):
    convert_audio(save(tmp_path / "a.wav", 4.9 * SCENE), tmp_path / "b.wav", "stereo")
    stereo, _ = soundfile.read(tmp_path / "b.wav")
    assert stereo.max() > 1.5
    np.testing.assert_allclose(stereo, 4.9 * scene("stereo"), atol=2e-4)
    with pytest.raises(SeldError, match="not to mic"):
        convert_audio(tmp_path / "a.wav", tmp_path / "c.wav", "mic")


@pytest.mark.parametrize(
    ("format", "tracks"), [("foa", "W Y Z X"), ("fuma", "W X Y Z"), ("aformat", "FLU FRD BLD BRU")]
)
def test_a_zoom_description_is_believed(tmp_path, format, tracks):
    text = "".join(f"zTRK{n + 1}={name}\r\n" for n, name in enumerate(tracks.split()))
    path = edited(save(tmp_path / "a.wav", scene(format)), chunk(b"bext", text.encode().ljust(602, b"\0")))
    np.testing.assert_allclose(read_audio(path)[0], SCENE, atol=2e-4)


def test_fuma_is_declared_by_suffix_or_guid_and_format_overrides_it(tmp_path, warnings):
    by_suffix = save(tmp_path / "a.amb", scene("fuma"), format="WAV")
    by_guid = save(tmp_path / "a.wav", scene("fuma"), format="WAVEX")
    content = by_guid.read_bytes()
    by_guid.write_bytes(content[:44] + bytes.fromhex("010000002107d3118644c8c1ca000000") + content[60:])
    for path in (by_suffix, by_guid):
        np.testing.assert_allclose(read_audio(path)[0], SCENE, atol=1e-4)
    np.testing.assert_allclose(read_audio(by_guid, AudioOptions("foa"))[0], scene("fuma"), atol=1e-4)
    assert "declares fuma" in warnings[0]
    with pytest.raises(InputError, match="declares the format fuma, but mic"):
        read_audio(by_guid, expect="mic")
    with pytest.raises(InputError, match="--format is foa, but mic"):
        read_audio(by_guid, AudioOptions("foa"), expect="mic")


@pytest.mark.parametrize("count", [1, 2, 3, 6])
def test_other_channel_counts_are_never_sliced(tmp_path, count):
    with pytest.raises(InputError, match=f"has {count} channels?, but foa needs 4"):
        read_audio(save(tmp_path / "a.wav", np.tile(SCENE, 2)[:, :count]), expect="foa")


def test_channels_select_and_higher_orders_are_cut(tmp_path):
    extra = np.stack([noise(1.8, seed) for seed in range(10, 22)], axis=1)
    six = save(tmp_path / "six.wav", np.hstack([extra[:, :2], SCENE]))
    third_order = save(tmp_path / "hoa.wav", np.hstack([SCENE, extra]))
    np.testing.assert_allclose(read_audio(six, AudioOptions(channels=(2, 3, 4, 5)))[0], SCENE, atol=1e-4)
    np.testing.assert_allclose(read_audio(third_order)[0], SCENE, atol=1e-4)
    with open_audio(six, AudioOptions(channels=(0, 1))) as recording:
        assert recording.array.name == "stereo"
    with pytest.raises(InputError, match="asks for 7"):
        read_audio(six, AudioOptions(channels=(3, 4, 5, 6)))
    with pytest.raises(InputError, match="has 16 channels, but mic needs 4"):
        read_audio(third_order, expect="mic")


@pytest.mark.parametrize(
    ("orientation", "as_recorded"),
    [((90, 0, 0), (-60, 20)), ((0, 0, 180), (-30, -20)), ((30, 20, 0), (0, 0))],
)
def test_orientation_gives_directions_in_the_room(tmp_path, orientation, as_recorded):
    path = save(tmp_path / "a.wav", record(noise(0.3), as_recorded))
    samples, _ = read_audio(path, AudioOptions(orientation=orientation))
    np.testing.assert_allclose(heard(samples), towards(30, 20), atol=1e-3)


def test_a_microphone_array_can_be_turned_only_onto_itself(tmp_path):
    path = save(tmp_path / "a.wav", record(noise(0.3), (-30, -20), "mic"))
    samples, _ = read_audio(path, AudioOptions("mic", orientation=(0, 0, 180)))
    np.testing.assert_allclose(samples, record(noise(0.3), (30, 20), "mic"), atol=1e-4)
    with pytest.raises(InputError, match="--orientation"):
        read_audio(path, AudioOptions("mic", orientation=(10, 0, 0)))


@pytest.mark.parametrize(
    ("actual", "expect"), [("mic", "foa"), ("foa", "mic"), ("n3d", None), ("fuma", None), ("aformat", None)]
)
def test_a_clear_mismatch_is_refused_unless_the_format_was_given(tmp_path, actual, expect):
    samples = scene(actual)
    path = save(tmp_path / "a.wav", samples + np.random.default_rng(0).normal(0, 1e-3, samples.shape))
    with pytest.raises(InputError, match=f"look like {actual}"):
        read_audio(path, expect=expect)
    read_audio(path, AudioOptions(expect or "foa"), expect)


@pytest.mark.parametrize("place", [*PLACES, (45, 35), (0, 0)])
def test_one_source_tells_the_arrays_apart_from_any_side(tmp_path, place):
    for actual, other in (("foa", "mic"), ("mic", "foa")):
        path = save(tmp_path / "a.wav", record(noise(0.5, rate=48_000), place, actual, 48_000), 48_000)
        read_audio(path, expect=actual)
        with pytest.raises(InputError, match="look like"):
            read_audio(path, expect=other)


def test_a_short_sound_in_a_long_silence_is_judged(tmp_path):
    samples = np.zeros((40 * RATE, 4))
    samples[31 * RATE :][: len(SCENE)] = scene("n3d")
    with pytest.raises(InputError, match="n3d"):
        read_audio(save(tmp_path / "a.wav", samples))


@pytest.mark.parametrize(
    "samples",
    [
        np.random.default_rng(0).normal(0, 0.1, (3 * RATE, 4)),
        np.random.default_rng(1).normal(0, 0.001, (RATE, 4)).cumsum(axis=0),
        SCENE + np.random.default_rng(2).normal(0, 0.1, SCENE.shape),
        0.3 * np.sin(np.outer(np.arange(RATE), [0.1, 0.2, 0.3, 0.4])),
        *(record(noise(0.5), place) for place in [(0, 0), (90, 0), (45, 0), (0, 90), (45, 35.26)]),
        SCENE[:1200],
        SCENE[:3],
    ],
)
def test_no_false_alarm_on_test_signals(tmp_path, samples, warnings):
    read_audio(save(tmp_path / "a.wav", samples))
    assert not warnings


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("starss22_room4.flac", "foa", "mic"),
        ("tau2019_mic.wav", "mic", "foa"),
        ("tau2019_foa.wav", "n3d", "foa"),
    ],
)
def test_real_recordings(shared, seld, name, right, wrong):
    path = shared / "data/recordings" / name
    with pytest.raises(InputError, match=f"look like {right}"):
        read_audio(path, expect=wrong)
    assert "0 problems, 0 warnings" in seld("check", path, "--format", right).stdout


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (scene(places=[(20, 0), (100, 0)]), "channel 3 (Z) is dead (silent), so there is no elevation"),
        (SCENE[:, [0, 0]], "channel 2 (R) duplicates channel 1 (L)"),
        (np.clip(6 * SCENE, -1, 1), "channel 1 (W) is clipped"),
        (0 * SCENE, "digital silence"),
    ],
)
def test_faulty_channels_are_named_once(tmp_path, samples, message, warnings):
    with open_audio(save(tmp_path / "a.wav", samples)) as recording:
        for _ in range(2):
            assert sum(map(len, recording.blocks())) == len(samples)
    assert sum(message in each for each in warnings) == 1


@pytest.mark.parametrize(
    ("samples", "format", "message"),
    [
        (record(noise(2), (40, 20)) * [1, 0, 1, 1], None, r"channel 2 \(Y\) is dead"),
        (SCENE * [0, 1, 1, 1] + [0.1, 0, 0, 0], "foa", r"channel 1 \(W\) is dead"),
        (SCENE[:, [0, 0, 2, 3]], None, r"channel 2 \(Y\) duplicates channel 1 \(W\)"),
        (scene("mic") * [1, 1, 0, 1], "mic", r"channel 3 \(BLD\) is dead"),
        (np.vstack([scene(each=1), scene(each=2) * [1, 1, 1, 0]]), None, r"\(X\) is dead .* from about"),
    ],
)
def test_wiring_that_would_give_wrong_directions_is_refused(tmp_path, samples, format, message):
    with pytest.raises(InputError, match=message):
        read_audio(save(tmp_path / "a.wav", samples), AudioOptions(format))


def test_sources_in_one_plane_silence_a_channel_by_right(tmp_path, warnings):
    read_audio(save(tmp_path / "a.wav", scene(places=[(0, 30), (180, -10)])))
    assert not warnings


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e30])
def test_samples_that_are_not_numbers_are_an_error(tmp_path, value):
    samples = SCENE.copy()
    samples[RATE, 3] = value
    with pytest.raises(InputError, match=r"channel 4 \(X\) holds .* at 1.000 s"):
        read_audio(save(tmp_path / "a.wav", samples, subtype="FLOAT"))


@pytest.mark.parametrize("size", [None, 0, 0x7FFFF000, 0xFFFFFFFF])
def test_a_stream_is_read_as_it_arrives(plain, monkeypatch, size):
    expected, _ = read_audio(plain)
    content = edited(plain, chunk(b"PAD ", bytes(3 << 20)), size=size).read_bytes()
    with open_audio(from_stdin(monkeypatch, content)) as recording:
        blocks = recording.blocks()
        first = next(blocks)
        assert recording.samples is None
        assert len(content) - sys.stdin.buffer.tell() == 8 * (len(SCENE) - RATE // 10)
        np.testing.assert_array_equal(np.concatenate([first, *blocks]), expected)


def test_bad_streams_are_errors(plain, tmp_path, monkeypatch):
    streams = {
        "truncated": plain.read_bytes()[:-800],
        "uncompressed WAV": save(tmp_path / "a.flac", SCENE).read_bytes(),
        "look like n3d": save(tmp_path / "a.wav", scene("n3d")).read_bytes(),
        "second recording": 2 * plain.read_bytes(),
    }
    for message, content in streams.items():
        with pytest.raises(InputError, match=message):
            read_audio(from_stdin(monkeypatch, content))


def test_a_named_pipe_is_a_stream(plain, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[plain.read_bytes()], daemon=True).start()
    assert len(read_audio(pipe)[0]) == len(SCENE)


def test_memory_does_not_grow_with_length(tmp_path):
    def peak(repeats):
        source = save(tmp_path / "a.wav", np.tile(SCENE, (repeats, 1)))
        tracemalloc.start()
        convert_audio(source, tmp_path / "b.wav", "n3d")
        highest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return highest

    assert peak(50) < 1.25 * peak(5)


@pytest.mark.parametrize("encoding", ["PCM_16", "PCM_24"])
def test_the_writer_widens_to_float_rather_than_clip(tmp_path, encoding):
    exact = np.tile(np.rint(SCENE[:-1, :3] * 32768) / 32768, (10, 1))
    for last, subtype in ((-1.0, encoding), (1.0, "FLOAT")):
        with write_audio(tmp_path / "a.wav", RATE, 3, encoding=encoding) as writer:
            writer.write(exact)
            writer.write(np.full((1, 3), last))
        assert soundfile.info(tmp_path / "a.wav").subtype == subtype
        np.testing.assert_array_equal(soundfile.read(tmp_path / "a.wav")[0], [*exact, [last] * 3])


def test_output_past_the_riff_limit_is_rf64(plain, tmp_path, monkeypatch):
    monkeypatch.setattr(wav, "RIFF_LIMIT", 10_000)
    convert_audio(plain, tmp_path / "a.wav", "foa")
    assert soundfile.info(tmp_path / "a.wav").format == "RF64"
    for samples in (soundfile.read(tmp_path / "a.wav")[0], read_audio(tmp_path / "a.wav")[0]):
        np.testing.assert_array_equal(samples, soundfile.read(plain)[0])


def test_a_failed_write_names_the_file_and_leaves_nothing(plain, tmp_path):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(OSError) as failure:
            convert_audio(plain, tmp_path / "out/a.wav", "n3d")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert (failure.value.errno, failure.value.filename) == (errno.EFBIG, str(tmp_path / "out/a.wav"))
    assert not list((tmp_path / "out").iterdir())
