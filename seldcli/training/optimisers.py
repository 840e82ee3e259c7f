"""The optimiser that a recipe asks for."""

from collections import defaultdict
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


def _inverse_roots(grams: Tensor) -> Tensor:
    """Nearly the inverse square roots of Gram matrices, (count, side, side), by Newton-Schulz steps."""
    sizes = grams.norm(dim=(1, 2), keepdim=True) + 1e-20
    grams = grams / sizes
    total = None
    for remaining in reversed(range(_NEWTON_SCHULZ_STEPS)):
        factor = torch.baddbmm(grams, grams, grams, beta=_CUBIC, alpha=_QUINTIC)
        factor.diagonal(dim1=1, dim2=2).add_(_LINEAR)
        total = factor if total is None else factor @ total
        if remaining:
            grams = factor @ grams @ factor
    assert total is not None
    return total / sizes.sqrt()


def orthogonalised(matrices: Sequence[Tensor]) -> list[Tensor]:
    """Nearly each matrix with every singular value set to one.

    The work is on the Gram matrix of the shorter side, so all that share that side's length go together.
    """
    by_side = defaultdict(list)
    for number, matrix in enumerate(matrices):
        by_side[min(matrix.shape)].append(number)
    is_tall = [matrix.shape[0] > matrix.shape[1] for matrix in matrices]
    wide = [matrix.T if tall else matrix for matrix, tall in zip(matrices, is_tall, strict=True)]
    results = list(matrices)
    for numbers in by_side.values():
        roots = _inverse_roots(torch.stack([wide[number] @ wide[number].T for number in numbers]))
        for number, root in zip(numbers, roots, strict=True):
            results[number] = matrices[number] @ root.T if is_tall[number] else root @ matrices[number]
    return results


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalised updates. Torch's own takes no convolutions, and needs bfloat16."""

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        weights = [weight for weight in group["params"] if weight.grad is not None]
        directions = []
        for weight in weights:
            gradient, state = weight.grad.flatten(1), self.state[weight]
            if not state:
                state["momentum"] = torch.zeros_like(gradient)
            state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
            directions.append(gradient.lerp(state["momentum"], _MOMENTUM))
        shrinkage = 1 - group["lr"] * group["weight_decay"]
        for weight, update in zip(weights, orthogonalised(directions), strict=True):
            weight.mul_(shrinkage).sub_(update.view(weight.shape), alpha=group["lr"])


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
    adam = torch.optim.AdamW(groups, rate, (0.9, 0.98), fused=True)
    if not hidden:  # a plug-in's network need have no encoder or context
        return [adam]
    return [Muon(hidden, _MUON_RATE * rate, decay), adam]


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
