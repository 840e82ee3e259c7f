"""Between probabilities and logits."""

import numpy as np
from numpy.typing import ArrayLike


def logit(probability: ArrayLike) -> np.ndarray:
    clipped = np.clip(np.asarray(probability, np.float32), 1e-6, 1 - 1e-6)
    return np.log(clipped / (1 - clipped))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)
