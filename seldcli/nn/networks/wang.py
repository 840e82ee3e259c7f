"""Wang's five networks: ResNet or Xception, then GRU or TDNN-F."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from torch import nn

from seldcli.model import NetworkSpec
from seldcli.nn.blocks import BiGru
from seldcli.nn.network import Composed, Design
from seldcli.nn.networks.resnet import encoded_size, resnet
from seldcli.nn.networks.tdnnf import SemiOrthogonal, tdnnf
from seldcli.nn.networks.xception import xception
from seldcli.nn.recipe import PAPER, Recipe

Encoder = Callable[[NetworkSpec, int], nn.Module]
Context = Callable[[NetworkSpec, int], tuple[nn.Module, int]]  # gives the layers and their size

_CONSTRAINT_PERIOD = 4  # steps, as in Kaldi


def gru(spec: NetworkSpec, inputs: int) -> tuple[nn.Module, int]:
    return BiGru(inputs, spec.scaled(128), layers=2), 2 * spec.scaled(128)


class Wang(Composed):
    def __init__(self, encoder: Encoder, context: Context, spec: NetworkSpec) -> None:
        context_layers, size = context(spec, encoded_size(spec))
        hidden = spec.scaled(512)

        def branch(outputs: int) -> nn.Module:
            return nn.Sequential(nn.Linear(size, hidden), nn.Linear(hidden, outputs))

        per_label = spec.features.per_label
        super().__init__(spec, encoder(spec, per_label), context_layers, branch, per_label)

    def constrain(self, step: int) -> None:
        if step % _CONSTRAINT_PERIOD:
            return
        for module in self.context.modules():
            if isinstance(module, SemiOrthogonal):
                module.constrain()


_PAPER = replace(
    PAPER,
    distance=False,
    edition=2020,
    frames=600,
    hop=600,
    doa_weight=10,
    binary_softmax=True,
    schedule="plateau",
    # The paper gives none of these.
    batch=4,
    epochs=500,
    patience=160,
)


def _design(encoder: Encoder, context: Context, head: str = "cartesian") -> Design:
    # Softmax's loss is a sum over classes, where the sigmoid's is a mean.
    sed_weight = 0.2 if head == "softmax" else 1.0
    # Sources vary least in height, and such deep encoders can lose that axis for thousands of steps.
    ours = Recipe(head=head, sed_weight=sed_weight, height_weight=2.0)
    return Design(partial(Wang, encoder, context), "wang", ours, replace(_PAPER, head=head))


DESIGNS = {
    "resnet-gru": _design(resnet, gru),
    "resnet-gru-softmax": _design(resnet, gru, "softmax"),
    "resnet-tdnnf": _design(resnet, tdnnf),
    "xception-gru": _design(xception, gru),
    "xception-tdnnf": _design(xception, tdnnf),
}
