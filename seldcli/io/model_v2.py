"""Second opinions of format version 2, which stored no rules, in today's terms."""

import numpy as np

from seldcli.model import OPINION

_IMPLIED = {
    "grain": 0,
    "sharpness": 1,
    "rules.reach": 2,
    "rules.network_doubt": 0.03,
    "rules.say": 8,
    "rules.enough": 0.4,
    "rules.network_part": 0,
    "rules.distrust": 4,
    "rules.prior": -0.4,
}


def upgraded(tensors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """One model's own tensors. Any that are not of that version stay as they are."""
    tensors = dict(tensors)
    weights = tensors.pop(f"{OPINION}.weights", None)
    if weights is None:
        return tensors
    added = {"naming": weights, "accepting": weights}
    added |= {name: np.array(value, np.float32) for name, value in _IMPLIED.items()}
    return tensors | {f"{OPINION}.{name}": tensor for name, tensor in added.items()}
