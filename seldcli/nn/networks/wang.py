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
Context = Callable[[NetworkSpec, int], tuple[nn.Module, int]]


def gru(spec: NetworkSpec, inputs: int) -> tuple[nn.Module, int]:
    return BiGru(inputs, spec.scaled(128), layers=2), 2 * spec.scaled(128)


class Wang(Composed):
    def __init__(self, encoder: Encoder, context: Context, spec: NetworkSpec) -> None:
        (module, size), hidden = context(spec, encoded_size(spec)), spec.scaled(512)

        def branch(outputs: int) -> nn.Module:
            return nn.Sequential(nn.Linear(size, hidden), nn.Linear(hidden, outputs))

        super().__init__(
            spec, encoder(spec, spec.features.per_label), module, branch, spec.features.per_label
        )

    def constrain(self, step: int) -> None:
        for module in self.context.modules() if step % 4 == 0 else ():
            if isinstance(module, SemiOrthogonal):
                module.constrain()


WANG_PAPER = replace(
    PAPER, frames=600, hop=600, batch=4, doa_weight=10, schedule="plateau", epochs=500, patience=160
)


def _design(encoder: Encoder, context: Context, head: str = "cartesian") -> Design:
    # Softmax's loss is a sum over classes, where the sigmoid's is a mean.
    sed_weight = 0.2 if head == "softmax" else 1.0
    # Sources vary least in height, and such deep encoders can lose that axis for thousands of steps.
    ours = Recipe(head=head, sed_weight=sed_weight, height_weight=2.0)
    return Design(partial(Wang, encoder, context), "wang", ours, replace(WANG_PAPER, head=head))


DESIGNS = {
    "resnet-gru": _design(resnet, gru),
    "resnet-gru-softmax": _design(resnet, gru, "softmax"),
    "resnet-tdnnf": _design(resnet, tdnnf),
    "xception-gru": _design(xception, gru),
    "xception-tdnnf": _design(xception, tdnnf),
}
