"""A small `bearing`, trained on hisses and hums whose echo says how far away they are.

Its weights are stored, since each processor's rounding would send a training another way. Run this file to
train them anew. That networks learn is tested in test_networks.py.
"""

from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import soxr
import torch
from plane_waves import RATE, towards
from safetensors.torch import load_file, save_file
from scipy.signal import butter, sosfilt
from scipy.spatial.transform import Rotation

from seldcli.features.extract import compute
from seldcli.features.windows import SPAN, windows
from seldcli.model import NetworkSpec
from seldcli.nn.batch import Batch
from seldcli.nn.device import on_cores
from seldcli.nn.heads import Raw
from seldcli.nn.inference import infer, place
from seldcli.nn.networks import design
from seldcli.nn.recipe import Position, rate_factor
from seldcli.outputs import Outputs
from seldcli.presets import feature_spec
from seldcli.training.optimisers import descend, optimisers

FEATURES = feature_spec("dcase", "foa")
SPEC = NetworkSpec("bearing", "tracks", FEATURES, classes=2, width=0.33, tracks=2, distance=True)
WEIGHTS = Path(__file__).with_name("hisses_and_hums.safetensors")
HUM, HISS = 0, 1
BAND_EDGES = {HUM: (100, 500, 1000, 1500), HISS: (2500, 3800, 5800, 9000)}  # Hz
FRAME = RATE // 10
XYZ = [3, 1, 2]
DIFFUSE = np.array([1, *[3**-0.5] * 3])


class Source(NamedTuple):
    label: int
    start: int
    stop: int
    azimuth: float
    elevation: float = 0
    speed: float = 0  # degrees a second
    metres: float = 1
    gain: float = 1

    def direction(self, frames):
        azimuth = self.azimuth + self.speed * (frames - self.start) / 10
        return towards(azimuth, np.full_like(azimuth, self.elevation)).T


def flickering_noise(label, samples, rng):
    """Five channels whose three bands each change their level every 33 ms.

    So two sounds of a class each prevail somewhere in nearly every frame, as real ones do. With one level
    for all bands, one would often mask the other, and finding both would be luck.
    """
    white = rng.standard_normal((5, samples), "f4")
    total = np.zeros((5, samples))
    for band in pairwise(BAND_EDGES[label]):
        levels = 0.03 * np.exp(rng.normal(size=samples // 800)).repeat(800)
        total += levels * sosfilt(bandpass(band), white)
    return total.T


@cache
def bandpass(band):
    return butter(3, band, "bandpass", fs=RATE, output="sos")


def render(sources, frames, rng):
    audio = rng.standard_normal((frames * FRAME, 4), "f4") * DIFFUSE * 1e-3
    for source in sources:
        samples = np.arange(source.start * FRAME, source.stop * FRAME)
        noises = source.gain * flickering_noise(source.label, len(samples), rng)
        audio[samples] += noises[:, 1:] * DIFFUSE * 0.2 * source.metres
        audio[samples, 0] += noises[:, 0]
        audio[samples[:, None], XYZ] += noises[:, :1] * source.direction(samples / FRAME)
    return audio.astype("f4")


def random_segment(rng, frames=16):
    """One source, or two that are mostly of one class, since that is the hardest to learn."""
    label = rng.integers(2)
    sources, active = [], torch.zeros(frames, 2, 2)
    vectors, distance = torch.zeros(frames, 2, 2, 3), torch.zeros_like(active)
    for turn in (0, rng.uniform(60, 300))[: rng.choice([1, 2, 2])]:
        start, stop = rng.integers(6), rng.integers(10, frames + 1)
        label = label if rng.random() < 0.65 else 1 - label
        elevation, speed = rng.uniform(-40, 40), rng.choice([0, -30, 30])
        sources.append(
            Source(label, start, stop, turn, elevation, speed, rng.choice([1, 3]), rng.uniform(0.4, 1))
        )
        span = np.arange(start, stop)
        cells = span, active[span, :, label].sum(1).long(), label
        active[cells], distance[cells] = 1, float(sources[-1].metres)
        vectors[cells] = torch.from_numpy(sources[-1].direction(span + 0.5)).float()
    return torch.from_numpy(compute(FEATURES, render(sources, frames, rng))), active, vectors, distance


def trained_network(seed, steps=450):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    corpus = [torch.stack(each) for each in zip(*(random_segment(rng) for _ in range(96)), strict=True)]
    network, recipe = place(design("bearing").build(SPEC), torch.device("cpu")), design("bearing").ours
    steppers = optimisers(network, recipe)
    rates = [(group, group["lr"]) for each in steppers for group in each.param_groups]
    for step in range(steps):
        rows = rng.choice(len(corpus[0]), 6)
        batch = Batch(*(each[rows] for each in corpus))
        network.head.joint_loss(network(batch.features), batch, recipe).backward()
        for group, rate in rates:
            group["lr"] = rate * rate_factor(recipe, Position(step / steps, step))
        descend(list(network.parameters()), steppers, recipe.clip)
    return network.eval()


@pytest.fixture(scope="module")
def network():
    stored = design("bearing").build(SPEC)
    stored.load_state_dict(load_file(WEIGHTS))
    with on_cores(1):
        yield place(stored, torch.device("cpu")).eval()


def listen(network, audio, span=SPAN):
    spans = windows([compute(FEATURES, audio)], FEATURES, network.margin, span)
    return Outputs.concatenate([infer(network, window) for window in spans])


def degrees(first, second):
    return np.degrees(np.arccos((first * second).sum(-1).clip(-1, 1)))


def agreement(first, second):
    """The share of active cells that both have, and the mean angle between them there."""
    ours, theirs = first.activity > 0.5, second.activity > 0.5
    assert ours.sum() > 80
    both = ours & theirs
    return both.sum() / (ours | theirs).sum(), degrees(first.vectors[both], second.vectors[both]).mean()


SCENE = [
    Source(HUM, 5, 25, 40, 20),
    Source(HISS, 15, 40, -100, -30, metres=3),
    Source(HUM, 50, 80, 150, 10, speed=40),
    Source(HISS, 90, 115, 0, 0),
    Source(HISS, 90, 115, 120, 25, gain=0.5),
]


@pytest.fixture(scope="module")
def audio():
    return render(SCENE, 120, np.random.default_rng(1))


@pytest.fixture(scope="module")
def heard(network, audio):
    return listen(network, audio)


def test_overlapping_classes_have_their_own_directions(heard):
    for source in SCENE[:2]:
        assert (heard.activity[17:23, :, source.label] > 0.5).tolist() == [[True, False]] * 6
        errors = degrees(heard.vectors[17:23, 0, source.label], source.direction(np.zeros(1)))
        assert errors.max() < 2.5 * source.metres  # the echo, which scatters directions, grows with distance
    assert heard.activity[43:47].max() < 0.5


def test_a_moving_source_is_followed(heard):
    frames = np.arange(51, 79)
    assert (heard.activity[frames, 0, HUM] > 0.5).mean() > 0.9
    assert degrees(heard.vectors[frames, 0, HUM], SCENE[2].direction(frames + 0.5)).mean() < 2.5


def test_two_sources_of_a_class_get_a_track_each(network):
    """Over many renderings, since in any one a burst of either source can draw both tracks for a while."""
    pair = [source._replace(start=10, stop=40) for source in SCENE[3:]]
    rng = np.random.default_rng(2)
    heard = Outputs.concatenate([listen(network, render(pair, 50, rng))[12:38] for _ in range(16)])
    assert (heard.activity[:, :, HISS] > 0.5).mean() > 0.9
    for source in pair:
        nearest = degrees(heard.vectors[:, :, HISS], source.direction(np.zeros(1))).min(1)
        assert nearest.mean() < 10 and np.median(nearest) < 4


def test_distance_tells_near_from_far(heard):
    assert np.median(heard.distance[6:24, 0, HUM]) == pytest.approx(1, rel=0.3)
    assert np.median(heard.distance[16:39, 0, HISS]) == pytest.approx(3, rel=0.3)


@pytest.mark.parametrize("handedness", [1, -1])
@pytest.mark.parametrize("silent_gaps", [False, True])
def test_turning_the_recording_turns_the_answer(network, audio, handedness, silent_gaps):
    if silent_gaps:  # where each channel lies on its own floor
        audio = audio * (np.arange(len(audio)) // FRAME % 50 < 42)[:, None]
    matrix = handedness * Rotation.from_euler("zyx", [37, -52, 110], degrees=True).as_matrix()
    turned = audio.copy()
    turned[:, XYZ] = audio[:, XYZ] @ matrix.T
    before = listen(network, audio)
    share, angle = agreement(replace(before, vectors=before.vectors @ matrix.T), listen(network, turned))
    assert share >= 0.99 and angle < 0.1


@pytest.mark.parametrize("decibels", [-30, 30])
def test_level_changes_nothing(network, audio, heard, decibels):
    share, angle = agreement(heard, listen(network, audio * 10 ** (decibels / 20)))
    assert share >= 0.97 and angle < 0.5


@pytest.mark.parametrize("rate", [22_050, 44_100])
def test_sample_rate_changes_little(network, audio, heard, rate):
    resampled = soxr.resample(soxr.resample(audio, RATE, rate), rate, RATE)
    share, angle = agreement(heard, listen(network, resampled))
    assert share >= 0.9 and angle < 2


@pytest.mark.parametrize("span", [7, 33])
def test_cutting_into_chunks_changes_little(network, audio, heard, span):
    share, angle = agreement(heard, listen(network, audio, span))
    assert share > 0.98 and angle < 0.5


@pytest.mark.parametrize("frames", [1, 30])
def test_digital_silence_has_no_events(network, frames):
    silence = np.zeros((frames * FRAME, 4), "f4")
    outputs = listen(network, silence)
    assert outputs.activity.max() < 0.5
    assert np.isfinite(outputs.vectors).all() and np.isfinite(outputs.distance).all()


def test_training_on_silence_has_finite_gradients():
    network = design("bearing").build(SPEC)
    features = torch.from_numpy(compute(FEATURES, np.zeros((RATE, 4), "f4"))).expand(2, -1, -1, -1)
    active = torch.ones(2, 10, 2, 2)
    batch = Batch(features, active, torch.eye(3)[0].expand(*active.shape, 3), active)
    network.head.joint_loss(network(features), batch, design("bearing").ours).backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


def test_two_tracks_may_take_any_two_of_three_sources(network):
    sources = torch.eye(3).view(1, 1, 3, 1, 3)
    batch = Batch(torch.empty(0), torch.ones(1, 1, 3, 1), sources, torch.ones(1, 1, 3, 1))

    def loss(taken):
        raw = Raw(torch.full((1, 1, 2, 1), 20.0), sources[:, :, taken], None)
        return network.head.doa_loss(raw, batch, design("bearing").ours).item()

    assert loss([2, 0]) == pytest.approx(loss([0, 1]))
    assert loss([1, 1]) > 50 * loss([0, 1])


def wavering(apart, logit=2.0):
    """A steady class, and another that is likelier for two frames, from this many degrees away."""
    logits = torch.tensor([1.5, -4.0]).repeat(1, 30, 1, 1)
    logits[0, 14:16, 0] = torch.tensor([-1.0, logit])
    directions = torch.tensor(np.stack([towards(0, 0), towards(apart, 0)])).float()
    return Raw(logits, directions.expand(1, 30, 1, 2, 3), None)


@pytest.mark.parametrize(
    ("apart", "logit", "active"), [(3, 2, [True, False]), (60, 2, [False, True]), (3, 6, [True, True])]
)
def test_classes_from_one_direction_compete_unless_certain(network, apart, logit, active):
    activity = network.head.decode(wavering(apart, logit)).activity
    assert (activity[0, 14, 0] > 0.5).tolist() == active


def test_classes_do_not_compete_before_directions_are_trained():
    raw = wavering(3)
    assert design("bearing").build(SPEC).head.decode(raw).activity.equal(raw.activity.sigmoid())


if __name__ == "__main__":
    learned = trained_network(seed=0).state_dict()
    save_file({name: tensor.contiguous() for name, tensor in learned.items()}, WEIGHTS)
