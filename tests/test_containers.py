"""Containers and streams that would be read short, or wrongly, if their headers were simply believed."""

import io
import os
import re
import shutil
import struct
import subprocess
import sys
from datetime import datetime
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile
from plane_waves import RATE, noise, record, save, scene

from seldcli.errors import InputError
from seldcli.io.audio import Samples, Truncated, audio_seconds, containers, open_audio, read_audio, wav
from seldcli.spec.audio import AudioOptions, RawPcm
from seldcli.spec.common import STREAM

SCENE = np.rint(scene() * 2**15) / 2**15
WORDS = (SCENE * 2**23).astype("<i4")
PCM_16 = (SCENE * 2**15).astype("<i2").tobytes()


def chunk(name, content):
    return name + struct.pack("<I", len(content)) + content + bytes(len(content) % 2)


def wav_bytes(data, size=None, bits=16, width=2, before=b"", after=b""):
    layout = struct.pack("<HHIIHH", 1, 4, RATE, RATE * 4 * width, 4 * width, bits)
    stated = struct.pack("<I", len(data) if size is None else size)
    return b"RIFF\0\0\0\0WAVE" + before + chunk(b"fmt ", layout) + b"data" + stated + data + after


@pytest.fixture
def as_file(tmp_path):
    def write(content, name="a.wav"):
        (tmp_path / name).write_bytes(content)
        return tmp_path / name

    return write


@pytest.fixture
def as_stream(monkeypatch):
    def pipe(content):
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(content)))
        return STREAM

    return pipe


@pytest.fixture(params=["as_file", "as_stream"])
def either(request):
    return request.getfixturevalue(request.param)


def follow_advice(error, folder):
    """Run the first command in a message."""
    command = re.search("`(.*?)`", str(error.value))[1]
    if not shutil.which(command.split()[0]):
        pytest.skip(f"{command.split()[0]} is not installed")
    subprocess.run(command, shell=True, check=True, cwd=folder, capture_output=True, stdin=subprocess.DEVNULL)


def ffmpeg(*arguments):
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not installed")
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", *map(str, arguments)], check=True)


def assert_same_field(found, expected=SCENE):
    """For lossy codecs: each channel follows W as it should."""
    np.testing.assert_allclose(
        *(each[:, 0] @ each / (each[:, 0] @ each[:, 0]) for each in (found, expected)), atol=0.06
    )


@pytest.mark.parametrize("size", [8000, 8003, 8 * RATE // 10])
def test_a_size_that_has_wrapped_round_loses_nothing(either, size):
    np.testing.assert_array_equal(read_audio(either(wav_bytes(PCM_16, size)))[0], SCENE)


def test_samples_that_spell_a_chunk_are_still_samples(either):
    data = PCM_16[:8000] + b"abcd\x10\0\0\0" + PCM_16[8008:]
    assert len(read_audio(either(wav_bytes(data, 8000)))[0]) == len(SCENE)


def test_metadata_after_the_samples_is_no_audio(either):
    trailer = chunk(b"cue ", bytes(99)) + chunk(b"abcd", bytes(9000))
    np.testing.assert_array_equal(read_audio(either(wav_bytes(PCM_16, after=trailer)))[0], SCENE)


def test_two_files_in_one_are_refused(either):
    with pytest.raises(InputError, match="second recording"):
        read_audio(either(2 * wav_bytes(PCM_16)))


def test_a_true_size_near_2_gib_is_believed(as_file):
    size = (1 << 31) - 4096
    path = as_file(wav_bytes(b"", size))
    os.truncate(path, 44 + size)  # sparse
    with path.open("ab") as file:
        file.write(chunk(b"iXML", bytes(80_000)))
    assert audio_seconds(path) == size // 8 / RATE


@pytest.mark.parametrize("size", [None, 0xFFFFFFFF])
def test_a_stream_that_ends_inside_a_sample_first_gives_the_whole_ones(as_stream, size):
    blocks = []
    with pytest.raises(Truncated), open_audio(as_stream(wav_bytes(PCM_16, size)[:-803])) as recording:
        blocks.extend(recording.blocks())
    np.testing.assert_array_equal(np.concatenate(blocks), SCENE[:-101])


def test_such_a_stream_gives_all_its_rows(seld):
    whole = wav_bytes(PCM_16, 0xFFFFFFFF)
    cut = seld("locate", "-", "-o", "-", input=whole + bytes(3), status=1)
    assert "middle of a sample" in cut.stderr
    assert cut.stdout == seld("locate", "-", "-o", "-", input=whole).stdout


@pytest.mark.parametrize("words", [WORDS, WORDS & 0xFFFFFF])
def test_arecords_24_bits_in_4_bytes(either, words):
    np.testing.assert_array_equal(read_audio(either(wav_bytes(words.tobytes(), bits=24, width=4)))[0], SCENE)


def test_24_bits_at_the_top_of_4_bytes_are_read_or_refused(as_file, as_stream):
    content = wav_bytes((WORDS << 8).tobytes(), bits=24, width=4)
    np.testing.assert_array_equal(read_audio(as_file(content))[0], SCENE)
    with pytest.raises(InputError, match="uses all 32"):
        read_audio(as_stream(content))


@pytest.mark.parametrize(
    ("encoding", "data"),
    [
        ("S16_LE", PCM_16),
        ("S24_LE", WORDS.tobytes()),
        ("S24_3LE", WORDS.reshape(-1, 1).view("u1")[:, :3].tobytes()),
        ("S32_LE", (WORDS << 8).tobytes()),
        ("FLOAT_LE", SCENE.astype("<f4").tobytes()),
        ("FLOAT64_LE", SCENE.tobytes()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_raw_samples(as_file, as_stream, encoding, data):
    for path in (as_stream(data), as_file(data, "a.raw")):
        samples, rate = read_audio(path, AudioOptions(pcm=RawPcm(RATE, 4, encoding)))
        np.testing.assert_array_equal(samples, SCENE)
        assert rate == RATE


def test_raw_samples_on_the_command_line(seld):
    raw = seld("locate", "-", "-o", "-", "--pcm", f"{RATE},4", input=PCM_16).stdout
    assert raw
    assert raw == seld("locate", "-", "-o", "-", input=wav_bytes(PCM_16)).stdout
    assert "--pcm RATE,CHANNELS" in seld("locate", "-", "-o", "-", input=PCM_16, status=1).stderr
    with_header = seld("locate", "-", "-o", "-", "--pcm", "8000,4", input=wav_bytes(PCM_16), status=1)
    assert "leave out --pcm" in with_header.stderr
    assert "S32_LE" in seld("locate", "-", "-o", "-", "--pcm", "8000,4,S17", status=2).stderr


@pytest.mark.parametrize("key", ["zTRK", "sTRK", "TR"])
def test_track_names_declare_the_format_in_any_slots(as_file, key):
    text = "".join(f"{key}{slot}={name}\r\n" for slot, name in enumerate("WXYZ", 3))
    data = np.rint(scene("fuma") * 2**15).astype("<i2").tobytes()
    path = as_file(wav_bytes(data, before=chunk(b"bext", text.encode().ljust(602, b"\0"))))
    np.testing.assert_allclose(read_audio(path)[0], SCENE, atol=1e-4)


def test_the_recorders_clock(as_file):
    def started(**chunks):
        with open_audio(as_file(wav_bytes(PCM_16, **chunks))) as recording:
            return recording.started

    def bext(stamp):
        return chunk(b"bext", (bytes(320) + stamp).ljust(602, b"\0"))

    ixml = b"<BWF_ORIGINATION_DATE>2024-05-06</BWF_ORIGINATION_DATE><BWF_ORIGINATION_TIME>07:08:09</B"
    assert started(before=bext(b"2024-05-0607:08:09")) == datetime(2024, 5, 6, 7, 8, 9)
    assert started(after=chunk(b"iXML", ixml)) == datetime(2024, 5, 6, 7, 8, 9)
    assert started(before=bext(b"0000-00-0000:00:00")) is None
    assert started() is None


@pytest.mark.parametrize("mode", ["VARIABLE", "CONSTANT"])
def test_an_mp3_that_does_not_state_its_length_is_read_whole(tmp_path, as_file, mode):
    stereo = np.vstack(
        [np.stack([noise(1, 1), noise(1, 2)], axis=1), record(noise(5) / 300, (30, 0), "stereo")]
    )
    whole = save(tmp_path / "whole.mp3", stereo, 48_000, None, bitrate_mode=mode, compression_level=0.1)
    assert len(read_audio(whole)[0]) == len(stereo)
    content = whole.read_bytes()
    second_frame = content.index(content[:2], 100)
    samples, _ = read_audio(as_file(content[second_frame:], "bare.mp3"))
    assert 0 <= len(samples) - len(stereo) < 3 * 1152  # the encoder's padding stays
    with pytest.raises(InputError, match="goes on after"):
        read_audio(as_file(2 * content, "twice.mp3"))
    with pytest.raises(InputError, match="truncated"):
        read_audio(as_file(content[: len(content) // 2], "cut.mp3"))


def test_an_ambix_adaptor_matrix_is_applied(tmp_path, as_file):
    content = save(tmp_path / "plain.caf", scene("fuma"), subtype="FLOAT").read_bytes()
    matrix = np.diag([2**0.5, 1, 1, 1])[[0, 2, 3, 1]]
    body = bytes.fromhex("1ad318c300e55576be2d0dca2460bc89") + struct.pack(">II16f", 4, 4, *matrix.ravel())
    after_description = 8 + 12 + 32
    extended = content[:after_description] + b"uuid" + struct.pack(">q", len(body)) + body
    samples, _ = read_audio(as_file(extended + content[after_description:], "a.caf"))
    np.testing.assert_allclose(samples, SCENE, atol=1e-4)


def test_ambisonic_opus_is_demixed(tmp_path, as_file):
    sound = np.convolve(noise(1), np.hanning(9) / 4, "same")  # Opus keeps the waveform only in the bass
    field, mixing = record(sound, (60, 20)), np.eye(4)[[2, 0, 3, 1]] * [1, -1, 1, 1]
    source = save(tmp_path / "mixed.wav", field @ mixing.T)
    ffmpeg("-i", source, "-c:a", "libopus", "-b:a", "512k", "-mapping_family", 255, tmp_path / "plain.opus")
    content = (tmp_path / "plain.opus").read_bytes()
    head = content[28 : 28 + content[27]]
    head = head[:18] + b"\3" + head[19:21] + (mixing * 2**14).astype("<i2").tobytes()  # column by column
    page = bytearray(content[:22] + bytes(4) + bytes([1, len(head)]) + head)
    page[22:26] = containers.ogg_checksum(page).to_bytes(4, "little")
    assert_same_field(read_audio(as_file(page + content[28 + content[27] :], "a.opus"))[0], field)


def test_ogg_that_may_have_been_taken_for_surround_sound_is_refused(tmp_path):
    six = save(tmp_path / "six.ogg", np.hstack([SCENE, SCENE[:, :2] / 2]), subtype="VORBIS")
    with pytest.raises(InputError, match="may reorder them"):
        read_audio(six, AudioOptions(channels=(0, 1, 2, 3)))


def test_an_aiff_file_that_understates_its_size_is_refused(tmp_path, as_file):
    content = bytearray(save(tmp_path / "whole.aiff", SCENE).read_bytes())
    samples_at = content.index(b"SSND")
    struct.pack_into(">I", content, samples_at + 4, 8008)
    struct.pack_into(">I", content, 4, samples_at + 8008)
    with pytest.raises(InputError, match="goes on past"):
        read_audio(as_file(content, "a.aiff"))


@pytest.mark.parametrize("name", ["it's a take.m4a", "take.mp4"])
def test_what_only_ffmpeg_reads_is_refused_with_a_command_that_works(tmp_path, name):
    ffmpeg("-i", save(tmp_path / "source.wav", SCENE), "-c:a", "alac", tmp_path / name)
    with pytest.raises(InputError, match="cannot be read") as error:
        read_audio(tmp_path / name)
    follow_advice(error, tmp_path)
    np.testing.assert_array_equal(read_audio((tmp_path / name).with_suffix(".wav"))[0], SCENE)


def test_such_a_file_in_a_folder_is_not_passed_over(seld, tmp_path):
    save(tmp_path / "in/a.wav", SCENE)
    (tmp_path / "in/b.m4a").write_bytes(b"\0\0\0\x18ftypM4A ")
    result = seld("locate", tmp_path / "in", "-o", tmp_path / "out", "-j", 1, status=1)
    assert "b.m4a: .m4a files cannot be read" in result.stderr
    assert (tmp_path / "out/a.csv").exists()


def test_a_file_for_each_channel_is_refused_with_a_command_that_works(tmp_path):
    for number, channel in enumerate(SCENE.T, 1):
        save(tmp_path / f"{number}.wav", channel)
    with pytest.raises(InputError, match="has 1 channel") as error:
        read_audio(tmp_path / "1.wav")
    follow_advice(error, tmp_path)
    np.testing.assert_array_equal(read_audio(tmp_path / "merged.wav")[0], SCENE)


def test_what_is_left_of_a_truncated_file_can_be_kept(as_file, tmp_path):
    with pytest.raises(Truncated) as error:
        read_audio(as_file(wav.header_bytes(wav.Header(RATE, 4, "PCM_16", len(PCM_16))) + PCM_16[:80_000]))
    follow_advice(error, tmp_path)
    np.testing.assert_array_equal(soundfile.read(tmp_path / "a-copy.wav")[0], SCENE[:10_000])


@pytest.mark.parametrize(
    "values", [SCENE, SCENE.astype("f4").T.copy().T, (WORDS >> 8).astype("i2"), WORDS << 8]
)
def test_samples_in_memory_are_read_like_a_file(values):
    np.testing.assert_array_equal(read_audio(Samples(values, RATE))[0], SCENE)


@pytest.mark.parametrize(
    ("values", "rate", "message"),
    [
        (SCENE.T, RATE, "transpose"),
        (SCENE[:, 0], RATE, r"shaped \(samples, channels\)"),
        (SCENE[:0], RATE, "no samples"),
        (SCENE[:, :3], RATE, "has 3 channels"),
        (WORDS.astype("i8"), RATE, "not int64"),
        (SCENE, None, "rate"),
        (SCENE * [1, 1, np.nan, 1], RATE, "NaN"),
        (scene("n3d"), RATE, "look like n3d"),
    ],
)
def test_bad_samples_in_memory(values, rate, message):
    with pytest.raises(InputError, match=message):
        read_audio(Samples(values, rate))
