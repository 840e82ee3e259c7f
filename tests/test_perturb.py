"""Changes to features, against the same changes made to audio."""

import numpy as np
import pytest
import torch
from plane_waves import noise, record, towards

from seldcli.features.extract import compute
from seldcli.nn.batch import Batch
from seldcli.presets import feature_spec
from seldcli.training.perturb import perturb, strength_at

FOA = feature_spec("dcase", "foa")
FRAMES = 20
LEFT, BEHIND = (80, 10), (-160, -30)


def burst(place, start, stop, seed, format="foa"):
    sound = noise(FRAMES / 10, seed)
    sound[: start * 2400] = sound[stop * 2400 :] = 0
    audio = record(sound, place, format)
    return audio + np.random.default_rng(seed).normal(0, 3e-4, audio.shape)


def batch_of(sources, tracks=1, spec=FOA):
    """A segment for each (class, place, first frame, end frame)."""
    active = torch.zeros(len(sources), FRAMES, tracks, 2)
    vectors, distance, features = torch.zeros(*active.shape, 3), torch.zeros_like(active), []
    for row, (label, place, start, stop) in enumerate(sources):
        cells = row, slice(start, stop), 0, label
        active[cells], vectors[cells], distance[cells] = 1, torch.tensor(towards(*place)).float(), row + 1
        audio = burst(place, start, stop, row, spec.arrays[0].name).astype("f4")
        features.append(compute(spec, audio)[:, : FRAMES * spec.per_label])
    return Batch(torch.from_numpy(np.stack(features)), active, vectors, distance)


def changed(batch, kinds, seed, spec=FOA):
    copy = Batch(*(each.clone() for each in batch))
    return perturb(copy, spec, frozenset(kinds.split()), np.random.default_rng(seed))


def first_blended(batch):
    results = (changed(batch, "blend", seed) for seed in range(20))
    return next(each for each in results if not each.features[0].equal(batch.features[0]))


def test_no_kinds_change_nothing():
    batch = batch_of([(0, LEFT, 5, 12), (1, BEHIND, 2, 9)])
    assert all(map(torch.equal, changed(batch, "spatial", 0), batch))


def test_spectral_changes_keep_the_labels_on_the_sound():
    batch, lengths = batch_of([(0, LEFT, 6, 14)]), set()
    for seed in range(12):
        result = changed(batch, "spectral", seed)
        middles, active = result.features[0, :, 2::5], result.active[0, :, 0, 0] > 0
        level = middles[0].mean(1)
        assert ((level > (level.max() + level.min()) / 2) != active).sum() <= 2
        heard = middles[4:, active].sum((1, 2)).roll(1)
        assert heard @ result.vectors[0, active, 0, 0].mean(0) / heard.norm() > 0.999
        lengths.add(int(active.sum()))
    assert min(lengths) < 8 < max(lengths)


def test_spectral_changes_keep_the_differences_between_channels():
    batch = batch_of([(0, LEFT, 0, FRAMES)])
    result = changed(batch, "spectral", 3)
    gains = 20 * np.log10(abs(towards(*LEFT)[[1, 2, 0]]))
    differences = (result.features[0, 1:4] - result.features[0, 0]).flatten(1)
    assert (differences - torch.tensor(gains)[:, None]).abs().mean() < 0.2
    assert (result.features - batch.features)[0, 0].abs().mean() > 2


def test_blend_is_like_adding_the_audio():
    batch = batch_of([(0, LEFT, 0, 12), (1, BEHIND, 6, FRAMES)])
    result = first_blended(batch)
    gain = 10 ** ((result.features[0, 0, 70:] - batch.features[1, 0, 70:]).median().item() / 20)
    audio = burst(LEFT, 0, 12, 0) + gain * burst(BEHIND, 6, FRAMES, 1)
    both = slice(32, 58)
    expected, blended = compute(FOA, audio.astype("f4"))[:, both], result.features[0, :, both].numpy()
    assert abs(blended - expected)[:4].mean((1, 2)).max() < 2
    assert blended[4:].mean((1, 2)) == pytest.approx(expected[4:].mean((1, 2)), abs=4e-3)
    assert all(labels[0].equal(before.sum(0)) for labels, before in zip(result[1:], batch[1:], strict=True))


def test_blend_gives_a_second_source_of_a_class_the_next_track():
    result = first_blended(batch_of([(0, LEFT, 0, 12), (0, BEHIND, 6, FRAMES)], tracks=2))
    assert result.active[0, [3, 8, 15], :, 0].tolist() == [[1, 0], [1, 1], [1, 0]]
    assert result.distance[0, [3, 8, 15], :, 0].tolist() == [[1, 0], [1, 2], [2, 0]]
    assert result.vectors[0, 8, 1, 0].numpy() == pytest.approx(towards(*BEHIND), abs=1e-6)


def test_blend_leaves_segments_whose_sources_would_not_fit():
    batch = batch_of([(0, LEFT, 0, 12), (0, BEHIND, 6, FRAMES)])
    for seed in range(8):
        assert all(map(torch.equal, changed(batch, "blend", seed), batch))


def test_mask_flattens_some_frames_and_leaves_the_labels():
    batch = batch_of([(0, LEFT, 0, FRAMES)] * 4)
    result = changed(batch, "mask", 0)
    masked = (result.features != batch.features).all(3).all(1)
    assert 0 < masked.float().mean() < 0.25
    assert result.active.equal(batch.active)


@pytest.mark.parametrize(
    ("preset", "array"),
    [("dcase", "mic"), ("mazzon", "foa"), ("salsa-lite", "mic"), ("encoded", "mic"), ("stereo", "stereo")],
)
def test_every_kind_of_features_can_be_changed(preset, array):
    spec = feature_spec(preset, array)
    batch = batch_of([(0, LEFT, 0, 12), (1, BEHIND, 6, FRAMES)] * 2, spec=spec)
    result = changed(batch, "spectral blend mask", 1, spec)
    assert result.features.shape == batch.features.shape and result.features.isfinite().all()
    assert not result.features.equal(batch.features)
    assert all(map(torch.equal, changed(batch, "spectral blend mask", 1, spec), result))


def test_spectral_changes_leave_the_lags_of_gcc_in_place():
    spec = feature_spec("dcase", "mic")
    batch = batch_of([(0, LEFT, 0, FRAMES)] * 3, spec=spec)
    peaks = [each.features[:, 4:].mean(2).argmax(2) for each in (batch, changed(batch, "spectral", 0, spec))]
    assert torch.equal(*peaks)


def test_changes_grow_as_a_run_lasts():
    batch = batch_of([(0, LEFT, 0, 12), (1, BEHIND, 6, FRAMES)] * 8)

    def changed_labels(step):
        copy, kinds = Batch(*(each.clone() for each in batch)), frozenset({"spectral", "blend"})
        result = perturb(copy, FOA, kinds, np.random.default_rng(0), strength_at(step))
        return (result.active != batch.active).sum()

    assert 0 == changed_labels(0) < changed_labels(300) < changed_labels(10**4) == changed_labels(10**6)
