from functools import partial
from itertools import permutations

import numpy as np
import pytest
import torch
from torch import nn

from seldcli.decode import decode
from seldcli.events import Events
from seldcli.geometry import to_angles, to_vectors
from seldcli.model import NetworkSpec
from seldcli.nn.batch import Batch
from seldcli.nn.heads import HEADS, Raw
from seldcli.nn.networks import design
from seldcli.nn.recipe import PAPER, Recipe
from seldcli.outputs import Outputs
from seldcli.presets import feature_spec
from seldcli.targets import Targets


def head(name, classes=1, distance=False):
    spec = NetworkSpec("seldnet", name, feature_spec("dcase", "foa"), classes, distance=distance)
    return HEADS[name](spec, partial(nn.Linear, 4))


def batch(rows, frames=1, tracks=1, classes=1):
    """From rows of frame, class, azimuth, elevation and metres."""
    frame, label, azimuth, elevation, metres = np.reshape(rows, (-1, 5)).T
    events = Events(frame.astype(int), label.astype(int), frame * 0, to_vectors(azimuth, elevation), metres)
    dense = Targets.of(events).dense(0, frames, tracks, classes)
    return Batch(None, *(torch.from_numpy(each)[None] for each in vars(dense).values()))


@pytest.mark.parametrize(("name", "degrees"), [("angles", 2 + 5), ("angles-literal", 358 + 5)])
def test_angle_loss_across_180_degrees(name, degrees):
    raw = Raw(None, torch.tensor([[179.0, 15], [90, 90]]).deg2rad().view(1, 2, 1, 1, 2), None)
    loss = head(name).doa_loss(raw, batch([0, 0, -179, 10, 1], frames=2), PAPER)
    assert loss.rad2deg().item() == pytest.approx(degrees, abs=1e-3)


def test_wangs_networks_pay_double_for_an_error_in_height():
    silent, recipe = Raw(None, torch.zeros(1, 1, 1, 1, 3), None), design("resnet-gru").ours
    level, above = (head("cartesian").doa_loss(silent, batch([0, 0, 30, up, 1]), recipe) for up in (0, 90))
    assert [level.item(), above.item()] == pytest.approx([1, 2], abs=1e-3)


@pytest.mark.parametrize("name", ["cartesian", "angles", "softmax"])
@pytest.mark.parametrize("recipe", [Recipe(), PAPER])
def test_an_empty_mask_gives_no_loss_and_no_gradient(name, recipe):
    layer, context = head(name, distance=True), torch.randn(1, 1, 4, requires_grad=True)
    loss = layer.doa_loss(layer(context), batch([]), recipe)
    loss.backward()
    assert loss == 0 and not context.grad.any()


def test_wangs_loss_averages_the_squared_error_over_all_cells():
    raw = Raw(torch.zeros(1, 2, 1, 2), torch.zeros(1, 2, 1, 2, 3), None)
    loss = head("cartesian", 2).joint_loss(raw, batch([0, 1, 30, 0, 1], 2, 1, 2), design("resnet-gru").paper)
    assert loss.item() == pytest.approx(np.log(2) + 10 / 12)


def test_softmax_shares_its_target_between_classes_and_has_one_for_silence():
    chances = torch.tensor([[0.4, 0.2, 0.1, 0.3]] * 2).view(1, 2, 1, 4)
    raw, layer = Raw(chances.log(), torch.zeros(1, 2, 1, 3, 3), None), head("softmax", 3)
    labels = batch([[0, 0, 0, 0, 1], [0, 1, 0, 0, 1]], 2, 1, 3)
    loss = layer.sed_loss(raw, labels, Recipe())
    assert loss.item() == pytest.approx(-(np.log(0.4) / 2 + np.log(0.2) / 2 + np.log(0.3)) / 2)
    shares, said = np.array([[0.5, 0.5, 0, 0], [0, 0, 0, 1]]), chances[0, :, 0].numpy()
    binary = -(shares * np.log(said) + (1 - shares) * np.log(1 - said)).mean()
    assert layer.sed_loss(raw, labels, design("resnet-gru-softmax").paper).item() == pytest.approx(binary)
    assert torch.allclose(layer.decode(raw).activity, chances[..., :3])


@pytest.mark.parametrize("distance", [False, True])
def test_adpit_equals_brute_force(distance):
    rng, layer = np.random.default_rng(0), head("multi-accdoa", 2, distance)
    raw = layer(torch.randn(1, 10, 4))
    rows, least = [], []
    for frame, label in np.ndindex(10, 2):
        sources = rng.uniform([-180, -90, 1], [180, 90, 4], ((frame + label) % 5, 3))
        rows += [(frame, label, *source) for source in sources]
        a, b, c, *_ = (*([*to_vectors(az, el), metres] for az, el, metres in sources), *np.zeros((3, 4)))
        triples = {2: [(a, a, b), (a, b, b)], 3: [(a, b, c)], 4: [(a, b, c)]}.get(len(sources), [(a, a, a)])
        said = raw.direction[0, frame, :, label].detach().numpy()
        if distance:
            said = np.column_stack([said, raw.distance[0, frame, :, label].detach()])
        orders = np.array([order for triple in triples for order in permutations(triple)])
        least.append(((orders[..., : said.shape[1]] - said) ** 2).mean((1, 2)).min())
    assert layer.joint_loss(raw, batch(rows, 10, 3, 2), PAPER).item() == pytest.approx(np.mean(least), 1e-5)


@pytest.mark.parametrize(
    ("azimuths", "activity", "expected"),
    [
        ([0, 20, 90], [1, 1, 1], [(0, 1), (20, 2), (90, 6)]),
        ([0, 90, 10], [1, 1, 1], [(5, 3.5), (90, 2)]),
        ([0, 24, 12], [1, 1, 1], [(12, 3)]),  # two near pairs join all three
        ([0, 24, 12], [1, 1, 0.4], [(0, 1), (24, 2)]),  # but not through an idle track
        ([176, -172, 0], [1, 1, 0], [(-178, 1.5)]),
        ([0, 10, 0], [0.9, 0.6, 0], [(4, 1.5)]),  # the baselines average vectors as long as their activity
    ],
)
def test_tracks_merge_as_in_the_official_baselines(azimuths, activity, expected):
    cell = np.s_[None, :, None]
    outputs = Outputs(
        np.array(activity, float)[cell], to_vectors(azimuths, 0)[cell], np.array([1.0, 2, 6])[cell]
    )
    events = decode(outputs, 0.5)
    found = np.column_stack([to_angles(events.direction)[0], events.distance])
    assert found == pytest.approx(np.array(expected), abs=0.01)
