"""The smooth losses with their derivatives in the scores, for one model or for a batch."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from smmk.runtime.arrays import Array, compiled, inlined

_LEAST_EXPONENT = -40

# These return the total loss, and write its first two derivatives into their last two arguments.
Derivatives = Callable[[Array, Array, Array, Array, Array], float]


def softmax_loss(scores: Array, targets: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted log loss of scores (..., outputs, n), and their probabilities.

    A single output is the log odds of two classes. `scores` may be overwritten.
    """
    losses = -np.einsum("...kn,kn->...n", scores, targets)
    # The floor keeps denormal numbers, which are very slow, out of later products.
    if len(targets) == 1:
        largest = np.maximum(scores, 0)
        rest = np.exp(np.maximum(-largest, _LEAST_EXPONENT))
    else:
        largest, rest = scores.max(axis=-2, keepdims=True), np.zeros((), scores.dtype)
    scores -= largest
    p = np.exp(np.maximum(scores, _LEAST_EXPONENT, out=scores), out=scores)
    total = p.sum(axis=-2, keepdims=True) + rest
    p /= total
    losses += (largest + np.log(total))[..., 0, :]
    return (losses * weights).sum(axis=-1, dtype=float), p


# Series coefficients, highest power first: exp(x), and atanh(x) / x in powers of x².
_EXP = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH = tuple(1 / np.arange(27.0, 0, -2))


@inlined
def _decay_and_softplus(size: float) -> tuple[float, float]:
    """exp(-size) and log(1 + exp(-size)) by series, which vectorise where libm calls do not."""
    small, decay = -min(size, 50.0) / 128, 0.0
    for k in range(13):
        decay = decay * small + _EXP[k]
    for _ in range(7):
        decay *= decay
    ratio, series = decay / (2 + decay), 0.0
    for k in range(14):
        series = series * (ratio * ratio) + _ATANH[k]
    return decay, 2 * ratio * series


@compiled
def logistic_derivatives(
    labels: Array, costs: Array, scores: Array, slope: Array, curvature: Array
) -> float:
    total = 0.0
    for i in range(len(scores)):
        size = abs(scores[i])
        decay, softplus = _decay_and_softplus(size)
        sign = 1.0 if scores[i] > 0 else -1.0
        # A label between -1 and 1 is a mixture of the two classes.
        wrong, tail = (1 - sign * labels[i]) / 2, decay / (1 + decay)
        total += costs[i] * (softplus + wrong * size)
        slope[i] = costs[i] * sign * (wrong - tail)
        curvature[i] = costs[i] * tail * (1 - tail)
    return total


@compiled
def squared_hinge_derivatives(
    labels: Array, costs: Array, scores: Array, slope: Array, curvature: Array
) -> float:
    total = 0.0
    for i in range(len(scores)):
        shortfall = max(1 - labels[i] * scores[i], 0.0)
        total += costs[i] * shortfall * shortfall
        slope[i] = -2 * costs[i] * labels[i] * shortfall
        curvature[i] = 2 * costs[i] * (shortfall > 0)
    return total


@compiled
def squared_derivatives(
    labels: Array, costs: Array, scores: Array, slope: Array, curvature: Array
) -> float:
    total = 0.0
    for i in range(len(scores)):
        error = scores[i] - labels[i]
        total += costs[i] * error * error
        slope[i], curvature[i] = 2 * costs[i] * error, 2 * costs[i]
    return total


@compiled
def _look_up(
    scores: Array, start: float, step: float, table: Array, values: Array, slopes: Array
) -> None:
    for i in range(len(scores)):
        position = (scores[i] - start) / step
        k = int(min(max(position, 0.0), len(table) - 2.0))
        rise = table[k + 1] - table[k]
        values[i], slopes[i] = table[k] + (position - k) * rise, rise / step


@dataclass(frozen=True)
class Warp:
    """The logistic loss of h(score), for an increasing h tabulated at start + k * step."""

    start: float
    step: float
    table: Array

    def look_up(self, scores: Array) -> tuple[Array, Array]:
        """h and its slope."""
        logits, rates = np.empty((2, len(scores)))
        _look_up(scores, self.start, self.step, self.table, logits, rates)
        return logits, rates

    def __call__(
        self, labels: Array, costs: Array, scores: Array, slope: Array, curvature: Array
    ) -> float:
        """The `Derivatives`, with the expected curvature (Fisher scoring)."""
        logits, rates = self.look_up(scores)
        total = logistic_derivatives(labels, costs, logits, slope, curvature)
        slope *= rates
        curvature *= rates * rates
        return total
