import importlib.util
from itertools import combinations
from pathlib import Path

import librosa
import numpy as np
import pytest
import soundfile

from seldcli.errors import SeldError
from seldcli.features import cues
from seldcli.features.extract import compute, extract
from seldcli.features.floor import floored
from seldcli.features.mel import filterbank
from seldcli.features.patterns import FeaturePattern, feature_patterns
from seldcli.features.sources import Source
from seldcli.geometry import XYZ, Transform, angle_between, to_vectors, unit
from seldcli.io import featurefile
from seldcli.io.audio import write_audio
from seldcli.microphones import CAPSULES
from seldcli.presets import PRESETS, feature_spec
from seldcli.spec.audio import PRESET_NAMES
from seldcli.sphere import surface_response

V1_BEARING = Path(__file__).parent / "released/v1/models/bearing.safetensors"
SPECS = [
    feature_spec(preset, array) for preset in PRESETS for array in PRESETS[preset].cues if array != "array"
]
SPECS.append(feature_spec("wang", "foa", "mic"))
EXACTLY_TURNING = [spec for spec in SPECS if spec.preset != "steered"]  # whose grid has no symmetry


def name_of(spec):
    return "-".join([spec.preset, *map(str, spec.arrays)])


each_spec = pytest.mark.parametrize("spec", SPECS, ids=name_of)


def noise(samples, channels=4, seed=0):
    """Channels that share a delayed source, and swell, so that no map is flat."""
    rng = np.random.default_rng(seed)
    source = rng.normal(size=samples)
    audio = np.stack([np.roll(source, 3 * n) / (1 + n) for n in range(channels)], axis=1)
    swell = np.linspace(0.01, 0.2, samples)[:, None]
    return (swell * (audio + 0.3 * rng.normal(size=audio.shape))).astype(np.float32)


def stft(audio, fft, hop, length, window="hann", padding="constant"):
    spectra = librosa.stft(
        audio.T.astype(float), n_fft=fft, hop_length=hop, win_length=length, window=window, pad_mode=padding
    )
    return spectra.transpose(0, 2, 1)


def gcc(spectra, lags):
    whitened = [np.exp(1j * np.angle(a.conj() * b)) for a, b in combinations(spectra, 2)]
    return np.fft.irfft(whitened)[..., np.arange(-lags // 2, lags // 2)]


def mel(spec):
    return librosa.filters.mel(sr=spec.rate, n_fft=spec.fft, n_mels=spec.bins, fmin=spec.lowest_hz).T


def test_the_command_offers_every_preset():
    assert set(PRESET_NAMES) == set(PRESETS)


@pytest.mark.parametrize("preset", ["dcase", "mazzon"])
def test_the_filterbank_is_librosas(preset):
    spec = feature_spec(preset, "foa")
    np.testing.assert_allclose(filterbank(spec), mel(spec), atol=1e-7)


@pytest.mark.parametrize(("preset", "window", "length"), [("dcase", "hann", 960), ("wang", "hamming", 1024)])
def test_official_maps_match_librosa(preset, window, length):
    audio, spec = noise(24_321), feature_spec(preset, "foa", "mic")
    spectra = stft(audio, 1024, 480, length, window)[:, :50]
    power = np.abs(spectra) ** 2
    levels = [librosa.power_to_db(each) for each in power @ mel(spec)]
    intensity = (spectra[0].conj() * spectra[1:]).real / (power[0] + power[1:].mean(axis=0)) @ mel(spec)
    expected = np.concatenate([levels, intensity, levels, gcc(spectra, 64)])
    np.testing.assert_allclose(compute(spec, audio, audio), expected, atol=1e-3)


def test_mazzon_matches_librosa():
    audio, spec = noise(16_100), feature_spec("mazzon", "mic")
    power = np.abs(stft(audio, 1024, 320, 1024, padding="reflect")) ** 2
    levels = librosa.power_to_db(power @ mel(spec), top_db=None)
    expected = np.concatenate([levels, gcc(stft(audio, 2048, 320, 2048, padding="reflect"), 96)])
    np.testing.assert_allclose(compute(spec, audio), expected[:, :50], atol=1e-3)


def test_stereo_has_the_official_shape_and_one_floor():
    audio, spec = noise(120_000, 2) * np.float32([1, 1e-4]), feature_spec("dcase", "stereo")
    expected = librosa.power_to_db(np.abs(stft(audio, 1024, 480, 960)) ** 2 @ mel(spec))
    assert expected.shape == (2, 251, 64)
    np.testing.assert_allclose(compute(spec, audio), expected, atol=1e-3)
    assert spec.label_frames(251) == 50


def test_salsa_lite_measures_path_differences():
    source = np.random.default_rng(0).normal(size=24_000).astype(np.float32)
    audio = np.stack([np.roll(source, delay) for delay in (0, 1, -2, 3)], axis=1)
    features = compute(feature_spec("salsa-lite", "mic"), audio)
    levels = 10 * np.log10(np.abs(stft(audio, 1024, 480, 960)[:, :50, 2:384]) ** 2)
    np.testing.assert_allclose(features[:4], levels, atol=1e-2)
    metres = np.median(features[4:, :, :85], axis=(1, 2))
    np.testing.assert_allclose(metres, -np.array([1, -2, 3]) * 343 / 24_000, rtol=0.02)
    assert not features[4:, :, 85:].any()


@pytest.mark.parametrize("array", ["foa", "mic"])
def test_dcase_equals_the_plain_reference_on_a_real_scene(shared, array):
    module = importlib.util.spec_from_file_location("plain", shared / "tools/plain_features.py")
    module.loader.exec_module(plain := importlib.util.module_from_spec(module))
    path = shared / "data/recordings/starss22_room4.flac"
    ours = compute(feature_spec("dcase", array), soundfile.read(path, dtype="float32")[0])
    np.testing.assert_allclose(ours, plain.features(path, array), atol=1e-3)


@pytest.mark.parametrize("angles", [(0, 0), (100, 30), (-135, -20), (180, 60)])
@pytest.mark.parametrize(("preset", "bands"), [("encoded", slice(3, 20)), ("steered", slice(3, 60))])
def test_mic_as_foa_points_at_a_plane_wave(angles, preset, bands):
    direction = to_vectors(*angles)
    source = np.fft.rfft(np.random.default_rng(0).normal(size=12_000))
    audio = np.fft.irfft(
        source * surface_response(np.fft.rfftfreq(12_000, 1 / 24_000), CAPSULES @ direction, 0.042)
    )
    features = compute(feature_spec(preset, "mic"), audio.T.astype(np.float32))
    pointing = features[3:][XYZ][:, :, bands].mean(axis=(1, 2))  # up to 1 kHz, or 10
    assert angle_between(unit(pointing), direction) < 5


@pytest.mark.parametrize("spec", EXACTLY_TURNING, ids=name_of)
def test_every_pattern_on_features_equals_the_features_of_the_turned_audio(spec):
    audio = [noise(spec.rate // 4, array.channels, seed) for seed, array in enumerate(spec.arrays)]
    features, patterns = compute(spec, *audio), feature_patterns(spec)
    assert len(patterns) == {"foa": 16, "mic": 8, "stereo": 2}[spec.arrays[-1].name]
    for pattern in patterns:
        mixings = [array.channel_matrix(pattern.transform).astype(np.float32) for array in spec.arrays]
        expected = compute(spec, *(each @ mixing.T for each, mixing in zip(audio, mixings, strict=True)))
        error = pattern(features) - expected
        for group in spec.groups:
            if group.cue == "gcc":
                error[group.cues, :, 0] = 0
            elif group.cue == "angle":  # -180 and 180 degrees are one phase
                error[group.cues] = np.angle(np.exp(1j * error[group.cues]))
        np.testing.assert_allclose(error, 0, atol=2e-3)


def test_a_free_rotation_is_refused_on_features():
    with pytest.raises(SeldError, match="rotate the audio"):
        FeaturePattern(SPECS[0], Transform.rotation(30))


@each_spec
@pytest.mark.parametrize("samples", [700, 30_011])
def test_how_the_audio_arrives_changes_nothing(spec, samples):
    samples = samples * spec.rate // 24_000
    audio = [noise(samples, array.channels) for array in spec.arrays]
    pieces = [np.split(each, [1, 300, 301, 5000]) for each in audio]
    whole = unfloored(spec, *audio)
    assert whole.shape == (spec.maps, samples // spec.hop + spec.closing_frame, spec.bins)
    np.testing.assert_allclose(np.concatenate(list(extract(pieces, spec)), axis=1), whole, atol=1e-4)


def quiet_then_loud(channels=4):
    audio = noise(24_000 * 6, channels)
    audio[: 24_000 * 5] *= 1e-4
    return audio


def unfloored(spec, *audio):
    return np.concatenate(list(extract([[each] for each in audio], spec)), axis=1)


def test_the_official_floor_follows_the_whole_files_peak():
    features = compute(SPECS[0], quiet_then_loud())
    assert features[0, 0].max() == features[0].max() - np.float32(80)


@pytest.mark.parametrize("array", ["foa", "stereo"])
def test_a_networks_floor_follows_the_peak_within_a_second(array):
    spec = feature_spec("dcase", array)
    features = unfloored(spec, quiet_then_loud(spec.arrays[0].channels))
    levels, expected = features[spec.level_maps], features.copy()
    for frame in range(features.shape[1]):
        peaks = levels[:, max(frame - 50, 0) : frame + 51].max(axis=(1, 2))
        floors = (peaks.max(keepdims=True) if array == "stereo" else peaks)[:, None] - 80
        expected[spec.level_maps, frame] = np.maximum(levels[:, frame], floors)
    np.testing.assert_array_equal(floored(features, spec), expected)
    assert not np.array_equal(features, expected)


@pytest.mark.parametrize("arrays", [["foa"], ["stereo"], ["foa", "mic"]])
def test_a_file_holds_the_official_maps_and_gives_back_what_their_floor_hides(seld, tmp_path, arrays):
    spec = feature_spec("dcase", *arrays)
    audio = [np.tile(quiet_then_loud(array.channels), (4, 1)) for array in spec.arrays]
    paths = [tmp_path / array / "x.wav" for array in arrays]
    for path, samples in zip(paths, audio, strict=True):
        path.parent.mkdir()
        with write_audio(path, 24_000, samples.shape[1], path.parent.name, "FLOAT") as writer:
            writer.write(samples)
    twin = ["--mic", paths[1]] if paths[1:] else []
    seld("features", paths[0], *twin, "-o", tmp_path, "-j", 1)
    official, true = np.load(tmp_path / "x.npy"), unfloored(spec, *audio)
    np.testing.assert_allclose(official, compute(spec, *audio), atol=1e-4)
    assert np.abs(official - true).max() > 20
    file = Source(tmp_path / "x.npy").stored(spec)
    np.testing.assert_allclose(np.concatenate(list(file.blocks()), axis=1), true, atol=1e-4)
    np.testing.assert_allclose(file.read(240, 1111), true[:, 240:1111], atol=1e-4)


def test_a_file_without_its_hidden_levels_warns_and_one_cut_short_is_refused(seld, tmp_path):
    soundfile.write(tmp_path / "x.wav", noise(48_000) * np.repeat([[1e-3], [1]], 24_000, 0), 24_000, "FLOAT")
    seld("features", tmp_path / "x.wav", "--format", "foa", "-o", tmp_path, "-j", 1)
    path = tmp_path / "x.npy"
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(SeldError, match="cut short"):
        Source(path).stored(SPECS[0])
    official = np.load(path)
    official[:4, :, 16:] = official[:4].min()  # only the lowest bands stand out
    np.save(path, official)
    assert "run `seld features` again" in seld("predict", V1_BEARING, path, "-o", "-", "-j", 1).stderr


@each_spec
def test_digital_silence_is_finite(spec):
    features = compute(spec, *(np.zeros((4000, array.channels), np.float32) for array in spec.arrays))
    assert np.isfinite(features).all()


def test_a_later_channel_has_a_positive_lag():
    spectra = stft(noise(4800), 1024, 480, 960).astype(np.complex64, order="C")
    assert list(cues.gcc_phat(spectra, 64).mean(axis=1).argmax(axis=1) - 32) == [3, 6, 9, 3, 6, 3]


@pytest.mark.parametrize(("rate", "subtype"), [(24_000, "PCM_16"), (44_100, "PCM_24"), (96_000, "FLOAT")])
def test_the_command_takes_any_rate(seld, tmp_path, rate, subtype):
    direction = to_vectors(60, 20)
    tone = 0.3 * np.sin(2 * np.pi * 1000 * np.arange(rate) / rate)
    (tmp_path / "in/a").mkdir(parents=True)
    soundfile.write(tmp_path / "in/a/x.wav", np.outer(tone, [1, *direction[[1, 2, 0]]]), rate, subtype)
    printed = seld("features", tmp_path / "in", "-o", tmp_path / "out").stdout
    assert printed == f"{tmp_path / 'out/a/x.npy'}\n"
    features = np.load(tmp_path / "out/a/x.npy")
    assert (features.shape, features.dtype) == ((7, 50, 64), np.float32)
    assert featurefile.stored_spec(tmp_path / "out/a/x.npy") == feature_spec("dcase", "foa")
    band = features[0, 25].argmax()
    assert band == filterbank(SPECS[0])[round(1000 / 24_000 * 1024)].argmax()
    assert angle_between(unit(features[3:, 25, band][XYZ]), direction) < 0.2


def test_a_preset_for_another_array_or_a_moment_of_audio_is_refused(seld, tmp_path):
    soundfile.write(tmp_path / "two.wav", noise(2400, 2), 24_000)
    soundfile.write(tmp_path / "blip.wav", noise(100), 24_000)
    out = tmp_path / "out"
    assert (
        "two.wav: preset mazzon"
        in seld("features", tmp_path / "two.wav", "--preset", "mazzon", "-o", out, status=1).stderr
    )
    assert "blip.wav: is shorter" in seld("features", tmp_path / "blip.wav", "-o", out, status=1).stderr
    assert not list(out.glob("*"))
