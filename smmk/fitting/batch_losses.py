"""The losses of many models at once. Each gives the totals, and the derivatives in the scores.

Scores are (models, outputs, n), and may be overwritten. Weights are (models, n), and are left out
of the derivatives. `models` says which of a batch's models these are.
"""

from collections.abc import Callable

import numpy as np

from smmk.runtime.arrays import Array
from smmk.solvers.losses import FLIP_RATE, Warp, softmax_loss

BatchLoss = Callable[[Array, Array, Array, Array], tuple[Array, Array]]


def logistic(scores: Array, targets: Array, weights: Array, models: Array) -> tuple[Array, Array]:
    """Multinomial, if there are several outputs."""
    loss, p = softmax_loss(scores, targets, weights)
    p -= targets
    return loss, p


def robust(scores: Array, targets: Array, weights: Array, models: Array) -> tuple[Array, Array]:
    """For two classes."""
    residuals = logistic(scores, targets, weights, models)[1]
    seen = (1 - FLIP_RATE) - (1 - 2 * FLIP_RATE) * np.abs(residuals)  # the chance of its label
    losses = -np.log(seen[:, 0] / (1 - FLIP_RATE))
    return (losses * weights).sum(axis=1, dtype=float), residuals * (1 - FLIP_RATE / seen)


def warped(
    warps: list[Warp], scores: Array, targets: Array, weights: Array, models: Array
) -> tuple[Array, Array]:
    """For one output, against each model's own link."""
    rates = np.empty_like(scores)
    for k, model in enumerate(models):
        scores[k, 0], rates[k, 0] = warps[model].look_up(scores[k, 0].astype(float))
    loss, residuals = logistic(scores, targets, weights, models)
    return loss, residuals * rates
