"""Fitting an ensemble's weights to stacked outputs and their targets."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from seldcli.combine import hearing, regressors
from seldcli.odds import logit, sigmoid
from seldcli.outputs import Outputs

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]  # the value and its gradient

# Pulls towards the plain mean. They keep what the data says little about, such as a rare class, near it.
_SHARE_RIDGE, _LOGIT_RIDGE, _MATRIX_RIDGE = 0.003, 1e-4, 0.05
_FEW_FRAMES = 2000  # a class that is active in this many has its matrix pulled twice as hard


def _minimum(loss: Loss, start: np.ndarray, ridge: float) -> np.ndarray:
    """The values of least loss, where each pays `ridge` times its squared distance from `start`."""

    def penalised(flat: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(flat.reshape(start.shape).astype(np.float32))
        moved = flat - start.ravel()
        return value + ridge * moved @ moved, gradient.ravel() + 2 * ridge * moved

    result = minimize(penalised, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 100})
    return result.x.reshape(start.shape).astype(np.float32)


def _shares(loss: Loss, members: int) -> np.ndarray:
    """The positive weights that sum to one and give the least loss."""
    scale = max(loss(np.full(members, 1 / members, np.float32))[0], 1e-9)

    def of_logits(logits: np.ndarray) -> tuple[float, np.ndarray]:
        shares = softmax(logits)
        value, gradient = loss(shares)
        return value / scale, shares * (gradient - shares @ gradient) / scale

    return softmax(_minimum(of_logits, np.zeros(members), _SHARE_RIDGE))


def fit_mean(members: Outputs, targets: Outputs, plain_directions: bool) -> dict[str, np.ndarray]:
    """Wang's weighted mean: a weight per member for activity, and one for direction."""
    activity, truth = members.activity.reshape(len(members), -1), targets.activity.ravel()
    active = targets.activity > 0
    pulls = members.vectors[:, active] * hearing(members.activity[:, active, None], plain_directions)

    def squared_error(shares: np.ndarray) -> tuple[float, np.ndarray]:
        error = shares @ activity - truth
        return float(error @ error), 2 * activity @ error

    def direction_error(shares: np.ndarray) -> tuple[float, np.ndarray]:
        summed = np.tensordot(shares, pulls, 1)
        length = np.linalg.norm(summed, axis=1, keepdims=True) + 1e-20
        vectors = summed / length
        miss = vectors - targets.vectors[active]
        chord = np.sqrt((miss**2).sum(1, keepdims=True) + 1e-6)
        gradient = (miss - vectors * (miss * vectors).sum(1, keepdims=True)) / chord / length
        return float(chord.sum()), np.tensordot(pulls, gradient, 2)

    return {
        "activity_weights": _shares(squared_error, len(members)),
        "direction_weights": _shares(direction_error, len(members)),
    }


def _angle_error(vectors: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
    """Equation 7, with azimuth taken the short way round, and its gradient for vectors of any length."""
    x, y, z = vectors.T
    flat_squared = x**2 + y**2 + 1e-9
    flat = np.sqrt(flat_squared)  # the length in the horizontal plane
    turn = np.arctan2(y, x) - np.arctan2(truth[:, 1], truth[:, 0])
    turn = (turn + np.pi) % (2 * np.pi) - np.pi
    rise = np.arctan2(z, flat) - np.arcsin(truth[:, 2].clip(-1, 1))
    turn_size, rise_size = np.hypot(turn, 1e-3), np.hypot(rise, 1e-3)  # absolute values, smooth at zero
    azimuth_slope = np.stack([-y, x, np.zeros_like(z)]) / flat_squared
    elevation_slope = np.stack([-x * z, -y * z, flat_squared]) / (flat * (flat_squared + z**2))
    gradient = azimuth_slope * turn / turn_size + elevation_slope * rise / rise_size
    return float((turn_size + rise_size).mean()), gradient.T / len(vectors)


def fit_regression(members: Outputs, targets: Outputs) -> dict[str, np.ndarray]:
    """Mazzon's equations 5 to 7. Directions are regressed as x, y, z, which have no seam at 180 degrees."""
    count, classes = len(members), targets.activity.shape[-1]
    logits, truth = logit(members.activity).reshape(count, -1, classes), targets.activity.reshape(-1, classes)

    def cross_entropy(weights: np.ndarray) -> tuple[float, np.ndarray]:
        mixed = np.einsum("mc,mnc->nc", weights, logits)
        value = (np.logaddexp(0, mixed) - truth * mixed).sum(dtype=float)
        return value / len(truth), np.einsum("nc,mnc->mc", sigmoid(mixed) - truth, logits) / len(truth)

    inputs = regressors(members.vectors)
    matrix = np.tile(np.eye(3 * classes, dtype=np.float32), (count, 1)) / count
    # Equation 7 is a sum over classes, each with its own three columns, so they are fitted one by one.
    for label in np.flatnonzero(truth.any(axis=0)):
        active, columns = targets.activity[..., label] > 0, slice(3 * label, 3 * label + 3)

        def masked_error(
            block: np.ndarray,
            rows: np.ndarray = inputs[active],
            wanted: np.ndarray = targets.vectors[active, label],
        ) -> tuple[float, np.ndarray]:
            value, gradient = _angle_error(rows @ block, wanted)
            return value, rows.T @ gradient

        ridge = _MATRIX_RIDGE * (1 + _FEW_FRAMES / active.sum())
        matrix[:, columns] = _minimum(masked_error, matrix[:, columns], ridge)
    start = np.full((count, classes), 1 / count)
    return {"logit_weights": _minimum(cross_entropy, start, _LOGIT_RIDGE), "direction_matrix": matrix}
