"""The optimiser that a recipe asks for."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from seldcli.nn.recipe import Recipe

_MUON_RATE = 10 / 3  # times the recipe's learning rate
_VECTOR_RATE = 3  # the same for biases and gains, which are few and must move far in a short run
_MOMENTUM = 0.9
# Each step maps a singular value s to a s + b s^3 + c s^5, with Muon's published a, b and c.
_LINEAR, _CUBIC, _QUINTIC = 3.4445, -4.775, 2.0315
_NEWTON_SCHULZ_STEPS = 4


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Nearly the matrix with every singular value set to one, by Newton-Schulz steps on its Gram matrix."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    gram = matrix @ matrix.T
    size = gram.norm() + 1e-20
    gram /= size
    total = identity = torch.eye(len(gram), device=gram.device)
    for remaining in reversed(range(_NEWTON_SCHULZ_STEPS)):
        factor = torch.addmm(gram, gram, gram, beta=_CUBIC, alpha=_QUINTIC).add_(identity, alpha=_LINEAR)
        total = factor @ total
        if remaining:
            gram = factor @ gram @ factor
    return total @ matrix / size.sqrt()


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised updates. Torch's own takes no convolutions, and needs bfloat16."""

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is not None:
                gradient = weight.grad.flatten(1)
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(gradient))
                momentum.lerp_(gradient, 1 - _MOMENTUM)
                update = _orthogonalised(gradient.lerp(momentum, _MOMENTUM)).reshape(weight.shape)
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])


def optimisers(network: nn.Module, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Optimisers that share out the parameters. The loop scales each group's starting `lr`."""
    rate, decay = recipe.learning_rate, recipe.weight_decay
    if recipe.optimiser != "muon":
        amsgrad = recipe.optimiser == "amsgrad"
        return [
            torch.optim.AdamW(network.parameters(), rate, weight_decay=decay, amsgrad=amsgrad, fused=True)
        ]
    hidden: list[Tensor] = []
    others: list[Tensor] = []
    vectors: list[Tensor] = []
    for name, parameter in network.named_parameters():
        if parameter.ndim < 2:
            vectors.append(parameter)
        elif name.startswith(("encoder.", "context.")) and parameter.shape[1] > 1:
            hidden.append(parameter)
        else:  # heads and depthwise kernels, whose rows need not differ from each other
            others.append(parameter)
    groups = [
        {"params": others, "weight_decay": decay},
        {"params": vectors, "weight_decay": 0, "lr": _VECTOR_RATE * rate},
    ]
    return [Muon(hidden, _MUON_RATE * rate, decay), torch.optim.AdamW(groups, rate, (0.9, 0.98), fused=True)]


def descend(
    parameters: Sequence[Tensor], steppers: Sequence[torch.optim.Optimizer], clip: float | None
) -> None:
    """Take one step along the gradients, cut to a norm of at most `clip`, and clear them."""
    if clip:
        # One call for all parameters is faster, but Apple's GPUs have none.
        nn.utils.clip_grad_norm_(parameters, clip, foreach=parameters[0].device.type != "mps")
    for optimiser in steppers:
        optimiser.step()
        optimiser.zero_grad()
