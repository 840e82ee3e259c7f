"""The official baselines of 2019 and 2020: three convolutions and two GRUs, whose directions multiply."""

from dataclasses import replace
from functools import partial
from math import ceil, log

from torch import Tensor, nn

from seldcli.model import NetworkSpec
from seldcli.nn.blocks import flatten_frequency
from seldcli.nn.network import Composed, Design, Scaler
from seldcli.nn.recipe import PAPER, Recipe

# Label frames of a segment. 2019's 128 steps of 20 ms are rounded up to whole ones.
_FRAMES_2019, _FRAMES_2020 = 26, 60
_NEPERS = log(10) / 20  # of magnitude, in a decibel


class _BinNorm(nn.BatchNorm2d):
    """Normalises each frequency bin, not each channel, as Keras does by default with channels first."""

    def forward(self, maps: Tensor) -> Tensor:
        return super().forward(maps.transpose(1, 3)).transpose(1, 3)


class _MultipliedGru(nn.GRU):
    def __init__(self, inputs: int, size: int) -> None:
        super().__init__(inputs, size, batch_first=True, bidirectional=True)

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        forwards, backwards = super().forward(x)[0].chunk(2, -1)
        return forwards * backwards


class _MagnitudeScaler(Scaler):
    """Standardises linear magnitudes, where the features hold decibels."""

    def prepared(self, features: Tensor) -> Tensor:
        magnitudes = features.clone()
        for group in self.spec.groups:
            magnitudes[:, group.levels] = (features[:, group.levels] * _NEPERS).exp()
        return magnitudes


def _build(spec: NetworkSpec, time_pool: int, frequency_pools: tuple[int, int, int]) -> Composed:
    width, size = spec.scaled(64), spec.scaled(128)
    inputs, bins = spec.features.maps, spec.features.bins
    encoder = nn.Sequential()
    for pools in zip((time_pool, 1, 1), frequency_pools, strict=True):
        convolution = nn.Conv2d(inputs, width, 3, padding=1)
        # ReLU after the pool gives the same values for less work.
        encoder.append(
            nn.Sequential(convolution, _BinNorm(bins), nn.MaxPool2d(pools, ceil_mode=True), nn.ReLU())
        )
        inputs, bins = width, ceil(bins / pools[1])
    encoder.append(flatten_frequency())
    context = nn.Sequential(_MultipliedGru(width * bins, size), _MultipliedGru(size, size))

    def branch(outputs: int) -> nn.Module:
        return nn.Sequential(nn.Linear(size, size), nn.Linear(size, outputs))

    return Composed(spec, encoder, context, branch, stride=time_pool)


def build_2019(spec: NetworkSpec) -> Composed:
    network = _build(spec, time_pool=1, frequency_pools=(8, 8, 4))
    if "angle" in spec.features.cues:
        network.scaler = _MagnitudeScaler(spec.features)
    network.margin, network.longest = 3, _FRAMES_2019
    return network


def build_2020(spec: NetworkSpec) -> Composed:
    network = _build(spec, spec.features.per_label, frequency_pools=(4, 4, 2))
    network.margin, network.longest = 10, _FRAMES_2020
    return network


# The official code fits 50 times for five epochs each. 2019's stops after six fits without a better score.
_paper = partial(replace, PAPER, distance=False, augment=frozenset(), epochs=250)

DESIGNS = {
    "seldnet-2019": Design(
        build_2019,
        "dcase-2019",
        Recipe(frames=_FRAMES_2019),
        _paper(
            head="angles-2019",
            edition=2019,
            frames=_FRAMES_2019,
            hop=_FRAMES_2019,
            batch=16,
            doa_weight=50,
            patience=30,
        ),
    ),
    "seldnet-2020": Design(
        build_2020,
        "dcase-2020",
        Recipe(frames=_FRAMES_2020),
        _paper(
            head="cartesian-2020",
            edition=2020,
            frames=_FRAMES_2020,
            hop=_FRAMES_2020,
            batch=256,
            doa_weight=1000,
        ),
    ),
}
