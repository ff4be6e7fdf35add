"""Logistic or multinomial regression on held-out scores, with weights that cannot be negative."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from smmk.runtime.arrays import Array
from smmk.solvers.derivatives import softmax_loss

# The prior on a covariate's log odds ratio. It barely moves what the data determine, but keeps
# a category of two samples far from certainty.
COVARIATE_SD = 2.0
_UNIT = 0.2  # standard deviations of a continuous covariate that get an indicator's prior
_MOVED = 0.2  # of one label; a whole one tripled the loss where the classes separate
_VAGUE = 1e-4  # the precision of a prior that only keeps the Hessian invertible
_SETTLED = 0.02  # a Newton decrement, in log likelihood, after which one more step is enough
_MAX_STEPS = 50


@dataclass(frozen=True)
class Regression:
    weights: Array  # (models,)
    free: Array  # (outputs, 1 + covariates)
    loss: float  # the negative log posterior

    def log_odds(self, scores: Array, free: Array) -> Array:
        """(outputs, n), from (models, outputs, n) scores and (1 + covariates, n) free columns."""
        return np.tensordot(self.weights, scores, 1) + self.free @ free

    def means(self, scores: Array, free: Array) -> Array:
        """The same as probabilities."""
        log_odds = self.log_odds(scores, free)
        return expit(log_odds) if len(log_odds) == 1 else softmax(log_odds, axis=0)


def smoothed(targets: Array, weights: Array) -> Array:
    """Targets (n, outputs) with part of a label moved to the others, so that a fit stays finite."""
    means = weights @ targets / weights.sum()
    impurity = 1 - means @ means if len(means) > 1 else 2 * means[0] * (1 - means[0])
    share = _MOVED / max(weights.sum() * impurity, 2)
    # Held-out rows may lack a class altogether.
    return targets + share * (means.clip(1e-6, 1 - 1e-6) - targets)


def prior_scaling(covariates: Array) -> Array:
    """The map from the covariates, ones first, to centred ones in the units of their prior."""
    varying = covariates[:, 1:]
    low, high = varying.min(axis=0), varying.max(axis=0)
    two_valued = ((varying == low) | (varying == high)).all(axis=0)
    spread = np.where(two_valued, high - low, _UNIT * varying.std(axis=0))
    spread[high == low] = np.inf
    scaling = np.diag(np.append(1, 1 / spread))
    scaling[0, 1:] = -varying.mean(axis=0) / spread
    return scaling


def regress(
    scores: Array,
    free: Array,
    targets: Array,
    weights: Array,
    start: Array,
    precision: Array | float = 0.0,
    offset: Array | float = 0.0,
) -> Regression:
    """Projected Newton steps from the model weights `start`, whose prior has this `precision`.

    `targets` and `offset` are (outputs, n); see `Regression.log_odds` for the other shapes.
    """
    m, outputs = len(scores), len(targets)
    on_free = np.full((outputs, len(free)), 1 / COVARIATE_SD**2)
    on_free[:, 0] = _VAGUE
    prior = np.diag(np.append(np.full(m, _VAGUE), on_free))
    prior[:m, :m] += precision

    def evaluate(point: Array) -> tuple[Regression, Array]:
        fit = Regression(point[:m], point[m:].reshape(outputs, -1), 0.0)
        loss, p = softmax_loss(fit.log_odds(scores, free) + offset, targets, weights)
        return Regression(fit.weights, fit.free, float(loss + point @ prior @ point / 2)), p

    point = np.append(start, np.zeros(on_free.size))
    fit, p = evaluate(point)
    for _ in range(_MAX_STEPS):
        residuals = (p - targets) * weights
        gradient = np.append(np.tensordot(scores, residuals), residuals @ free.T) + prior @ point
        moving = np.ones(len(point), bool)
        moving[:m] = (point[:m] > 0) | (gradient[:m] < 0)
        hessian = (_curvature(scores, free, p, weights) + prior)[moving][:, moving]
        step = np.zeros(len(point))
        step[moving] = -np.linalg.solve(hessian, gradient[moving])
        # Stop at the first weight that reaches zero, unless it is there already.
        falling = (step[:m] < 0) & (point[:m] > 0)
        length = np.min(-point[:m][falling] / step[:m][falling], initial=1.0)
        for _ in range(_MAX_STEPS):
            trial = point + length * step
            trial[:m] *= trial[:m] > 1e-12
            found, p = evaluate(trial)
            if found.loss <= fit.loss + _SETTLED**2:
                break
            length /= 2
        point, fit = trial, found
        if -gradient @ step < _SETTLED:
            break
    return fit


def _curvature(scores: Array, free: Array, p: Array, weights: Array) -> Array:
    """The covariance, under p, of the derivatives of a sample's log odds; summed over samples."""
    m, (outputs, n), width = len(scores), p.shape, len(free)
    by_class = p[:, None] * free
    expected = np.vstack([(scores * p).sum(axis=1), by_class.reshape(-1, n)])
    hessian = -(expected * weights) @ expected.T
    weighted = scores * (p * weights)
    mixed = (weighted @ free.T).reshape(m, outputs * width)
    hessian[:m, :m] += np.tensordot(weighted, scores, ([1, 2], [1, 2]))
    hessian[:m, m:] += mixed
    hessian[m:, :m] += mixed.T
    for k, block in enumerate(by_class @ (free * weights).T):
        own = slice(m + k * width, m + (k + 1) * width)
        hessian[own, own] += block
    return hessian
