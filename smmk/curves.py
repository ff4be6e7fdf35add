"""Families of curves fitted to binned responses, many data sets at a time, with their evidence.

`mass` and `hits` are (sets, bins): each bin's weight, and its weight of ones. Each function
returns logits on a grid, (curves, sets, grid), and Laplace's log evidence, (curves, sets).
"""

import numpy as np
from scipy.special import expit, logit, ndtr

from smmk.arrays import Array

STIFFNESS = np.array([1e3, 3, 0.3, 0.03, 0.003])  # stiffer than the first, rounding would show
_LINE_PRECISION = 1 / 8**2  # of the prior on a curve's level and slope
_FLOOR_MEAN, _FLOOR_PRECISION = -3.0, 1 / 1.5**2  # of the prior on a floor's log odds


def extended(x: Array, xs: Array, ys: Array) -> Array:
    """Linear interpolation along the last axis of `ys` that carries the end segments on."""
    k = np.searchsorted(xs[1:-1], x)
    return ys[..., k] + (x - xs[k]) * ((ys[..., k + 1] - ys[..., k]) / (xs[k + 1] - xs[k]))


def deviance(logits: Array, mass: Array, hits: Array) -> Array:
    return (mass * np.logaddexp(0, logits) - hits * logits).sum(axis=-1)


def _bounded_step(hessian: Array, gradient: Array, bound: Array | float) -> tuple[Array, float]:
    step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
    largest = (np.abs(step) / bound).max(axis=-1, keepdims=True)
    return step / np.maximum(largest, 1), float(largest.max())


def _evidence(misfit: Array, deviation: Array, prior: Array, hessian: Array) -> Array:
    penalty = np.einsum("...i,...ij,...j->...", deviation, prior, deviation)
    return (np.linalg.slogdet(prior)[1] - np.linalg.slogdet(hessian)[1] - penalty) / 2 - misfit


def fit_splines(
    x: Array, mass: Array, hits: Array, knots: Array, grid: Array
) -> tuple[Array, Array]:
    """Piecewise-linear logits, from a straight line to a loose curve."""
    size, gaps = len(knots), np.diff(knots)
    identity = np.eye(size)
    basis = extended(x, knots, identity).T
    bends = np.diff(np.diff(identity, axis=0) / gaps[:, None], axis=0)
    bends /= np.sqrt((gaps[1:] + gaps[:-1]) / 2)[:, None]
    line = np.stack(
        [extended(np.zeros(1), knots, identity)[:, 0], (identity[-1] - identity[0]) / gaps.sum()]
    )
    prior = STIFFNESS[:, None, None, None] * (bends.T @ bends) + _LINE_PRECISION * line.T @ line
    products = (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)
    values = (
        np.zeros((len(STIFFNESS), 1, size))
        + logit((hits.sum(1) + 0.5) / (mass.sum(1) + 1))[:, None]
    )
    for _ in range(20):
        fitted = expit(values @ basis.T)
        gradient = (mass * fitted - hits) @ basis + (prior @ values[..., None])[..., 0]
        curvature = mass * np.maximum(fitted * (1 - fitted), 1e-5)
        hessian = (curvature @ products).reshape(*values.shape, size) + prior
        step, largest = _bounded_step(hessian, gradient, 3 + np.abs(values) / 2)
        values = values - step
        if largest < 0.02:
            break
    evidence = _evidence(deviance(values @ basis.T, mass, hits), values, prior, hessian)
    return extended(grid, knots, values), evidence


def _sigmoids(x: Array, parameters: Array) -> tuple[Array, Array]:
    """Probabilities, and their derivatives in (level, slope, floor, ceiling)."""
    level, slope, low, high = np.moveaxis(parameters, -1, 0)[..., None]
    t = level + slope * x
    rising, falling = np.exp(t[1].clip(-30, 4)), np.exp((-t[2]).clip(-30, 4))
    shape = np.stack([ndtr(t[0]), 1 - np.exp(-rising), np.exp(-falling)])
    normal = np.exp(-np.minimum(t[0] ** 2, 100) / 2) / np.sqrt(2 * np.pi)
    density = np.stack([normal, rising * (1 - shape[1]), falling * shape[2]])
    low, high = np.exp(low.clip(-15, 10)), np.exp(high.clip(-15, 10))
    span = 1 / (1 + low + high)
    p = span * (low + shape)
    return p, np.stack(
        [span * density, span * density * x, span * low * (1 - p), -span * high * p], -1
    )


def fit_sigmoids(
    x: Array, mass: Array, hits: Array, line: Array, grid: Array
) -> tuple[Array, Array]:
    """Symmetric, left- and right-skewed sigmoids between a floor and a ceiling.

    A threshold or a ramp looks like these through a noisy score. `line` (sets, 2) is the level
    and slope of a logistic fit, to start from.
    """
    prior = np.diag([_LINE_PRECISION, _LINE_PRECISION, _FLOOR_PRECISION, _FLOOR_PRECISION])
    mean = np.array([0, 0, _FLOOR_MEAN, _FLOOR_MEAN])
    parameters = np.zeros((3, len(line), 4)) + mean
    parameters[..., :2] = 0.8 * line
    parameters[..., 0] += np.array([0, -0.37, 0.37])[:, None]  # the shapes' medians
    for iteration in range(25):
        p, jacobian = _sigmoids(x, parameters)
        scaled = (jacobian / (p * (1 - p))[..., None]).swapaxes(2, 3)
        gradient = (scaled @ (mass * p - hits)[..., None])[..., 0] + (parameters - mean) @ prior
        hessian = (scaled * mass[:, None]) @ jacobian + prior
        step, largest = _bounded_step(hessian, gradient, 0.7 + np.abs(parameters - mean) / 4)
        if largest < 0.03:
            break
        parameters = parameters - step * (1 if iteration < 6 else 0.5)  # scoring steps can cycle
    misfit = deviance(logit(_sigmoids(x, parameters)[0]), mass, hits)
    return logit(_sigmoids(grid, parameters)[0]), _evidence(
        misfit, parameters - mean, prior, hessian
    )
