"""Families of curves fitted to binned responses, many data sets at a time, with their evidence.

`counts` and `hits` are (sets, points): the weight at each point of GRID, and its weight of ones.
Each family returns logits on GRID, (curves, sets, points), and Laplace's log evidence.
"""

import numpy as np
from scipy.special import expit, logit, ndtr

from smmk.runtime.arrays import Array

# Standardised scores: steps of 0.04 in the middle, and wide enough for heavy tails.
GRID = np.sinh(np.linspace(-4.5, 4.5, 101)) / 2
_KNOTS = np.array([-3, -2, -1.35, -0.9, -0.55, -0.25, 0, 0.25, 0.55, 0.9, 1.35, 2, 3])
# Precisions of the prior on a spline's bends. The first gives a line.
STIFFNESS = np.array([1e3, 1, 0.05, 0.003])
_LINE_PRECISION = 1 / 8**2  # of the prior on a curve's level and slope
_FLOOR_MEAN, _FLOOR_PRECISION = -3.0, 1 / 1.5**2  # a floor is near 5%, and seldom above 40%
_GUMBEL_MEDIAN = 0.37
_PROBIT_OVER_LOGIT = 0.8  # between the ratio of slopes with a floor (about 1) and without (0.6)
_MAX_STEPS = 25
_SETTLED = 0.05  # a step below this share of its bound changes the evidence by under 0.1
_FULL_STEPS = 6  # Fisher scoring can cycle, so later steps are halved


def extended(x: Array, xs: Array, ys: Array) -> Array:
    """Linear interpolation along the last axis of `ys` that carries the end segments on."""
    k = np.searchsorted(xs[1:-1], x)
    return ys[..., k] + (x - xs[k]) * ((ys[..., k + 1] - ys[..., k]) / (xs[k + 1] - xs[k]))


def _spline_priors() -> Array:
    gaps, identity = np.diff(_KNOTS), np.eye(len(_KNOTS))
    bends = np.diff(np.diff(identity, axis=0) / gaps[:, None], axis=0)
    bends /= np.sqrt((gaps[1:] + gaps[:-1]) / 2)[:, None]
    line = np.stack([identity[len(_KNOTS) // 2], (identity[-1] - identity[0]) / gaps.sum()])
    return STIFFNESS[:, None, None, None] * (bends.T @ bends) + _LINE_PRECISION * line.T @ line


_SPLINE_PRIORS = _spline_priors()
_BASIS = extended(GRID, _KNOTS, np.eye(len(_KNOTS))).T
_PRODUCTS = (_BASIS[:, :, None] * _BASIS[:, None]).reshape(len(GRID), -1)


def _bounded_step(hessian: Array, gradient: Array, bound: Array) -> tuple[Array, float]:
    """A Newton step within a trust region, and the largest share of it that any set wanted."""
    step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
    largest = (np.abs(step) / bound).max(axis=-1, keepdims=True)
    return step / np.maximum(largest, 1), float(largest.max())


def _evidence(
    logits: Array, counts: Array, hits: Array, deviation: Array, prior: Array, hessian: Array
) -> Array:
    misfit = (counts * np.logaddexp(0, logits) - hits * logits).sum(axis=-1)
    penalty = (deviation * (prior @ deviation[..., None])[..., 0]).sum(axis=-1)
    return (np.linalg.slogdet(prior)[1] - np.linalg.slogdet(hessian)[1] - penalty) / 2 - misfit


def fit_splines(counts: Array, hits: Array) -> tuple[Array, Array]:
    """Piecewise-linear logits, from a straight line to a loose curve."""
    prior = _SPLINE_PRIORS
    values = np.zeros((len(prior), 1, len(_KNOTS))) + logit(hits.sum(1) / counts.sum(1))[:, None]
    for _ in range(_MAX_STEPS):
        fitted = expit(values @ _BASIS.T)
        gradient = (counts * fitted - hits) @ _BASIS + (prior @ values[..., None])[..., 0]
        curvature = counts * np.maximum(fitted * (1 - fitted), 1e-5)
        hessian = (curvature @ _PRODUCTS).reshape(*values.shape, -1) + prior
        step, largest = _bounded_step(hessian, gradient, 3 + np.abs(values) / 2)
        values = values - step
        if largest < _SETTLED:
            break
    logits = values @ _BASIS.T
    return logits, _evidence(logits, counts, hits, values, prior, hessian)


def _sigmoids(parameters: Array) -> tuple[Array, Array]:
    """Probabilities, and their derivatives in (level, slope, floor, ceiling).

    The clips keep every exponential within the range of a double.
    """
    level, slope, low, high = parameters.transpose(2, 0, 1)[..., None]
    t = level + slope * GRID
    rising, falling = np.exp(t[1].clip(-30, 4)), np.exp((-t[2]).clip(-30, 4))
    shape = np.stack([ndtr(t[0]), 1 - np.exp(-rising), np.exp(-falling)])
    normal = np.exp(-np.minimum(t[0] ** 2, 100) / 2) / np.sqrt(2 * np.pi)
    density = np.stack([normal, rising * (1 - shape[1]), falling * shape[2]])
    low, high = np.exp(low.clip(-15, 10)), np.exp(high.clip(-15, 10))
    span = 1 / (1 + low + high)
    p, rate = span * (low + shape), span * density
    return p, np.stack([rate, rate * GRID, span * low * (1 - p), -span * high * p], 2)


def fit_sigmoids(counts: Array, hits: Array, line: Array) -> tuple[Array, Array]:
    """Symmetric, left- and right-skewed sigmoids between a floor and a ceiling.

    A threshold or a ramp looks like these through a noisy score. They start from `line`.
    """
    prior = np.diag([_LINE_PRECISION, _LINE_PRECISION, _FLOOR_PRECISION, _FLOOR_PRECISION])
    mean = np.array([0, 0, _FLOOR_MEAN, _FLOOR_MEAN])
    at_zero, at_one = _PROBIT_OVER_LOGIT * extended(np.array([0.0, 1.0]), GRID, line).T
    parameters = np.zeros((3, len(line), 4)) + mean
    parameters[..., 0] = at_zero + _GUMBEL_MEDIAN * np.array([[0], [-1], [1]])
    parameters[..., 1] = at_one - at_zero
    for iteration in range(_MAX_STEPS):
        p, jacobian = _sigmoids(parameters)
        scaled, deviation = jacobian / (p * (1 - p))[:, :, None], parameters - mean
        gradient = (scaled @ (counts * p - hits)[..., None])[..., 0] + deviation @ prior
        hessian = (scaled * counts[:, None]) @ jacobian.swapaxes(2, 3) + prior
        step, largest = _bounded_step(hessian, gradient, 0.7 + np.abs(deviation) / 4)
        if largest < _SETTLED:
            break
        parameters = parameters - (step if iteration < _FULL_STEPS else step / 2)
    return logit(p), _evidence(logit(p), counts, hits, deviation, prior, hessian)
