"""The increasing map from one score to the response's mean, learnt from out-of-fold scores.

Thresholds that minimise each level's weighted error are an isotonic regression. Its steps are
noisy, so we smooth it: a monotone spline in logit units, averaged over degrees of stiffness
(from a straight line, which is logistic calibration) by how well each predicts held-out folds.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit, softmax

from smmk.arrays import Array

_KNOT_QUANTILES = np.array([1, 4, 10, 18, 26, 34, 42, 50, 58, 66, 74, 82, 90, 96, 99]) / 100
_BINS = 128
_STIFFNESS = np.array([1e6, 10, 1, 0.1, 0.01, 0.001])
_LOG_PRIOR = np.array([2.0, 0, 0, 0, 0, -1])
_LEAST_SLOPE = 1e-3


@dataclass(frozen=True)
class Link:
    """A piecewise-linear, strictly increasing logit, and the scores that it was fitted on."""

    knots: Array
    logits: Array
    centres: Array
    mass: Array

    def thresholds(self, levels: Array) -> Array:
        return _extended(logit(levels), self.logits, self.knots)

    def tail_slopes(self, levels: Array) -> tuple[float, float]:
        """The slopes of the lines that best continue the link past the first and last level."""
        fitted = _extended(self.centres, self.knots, self.logits)
        information = self.mass * expit(fitted) * expit(-fitted)
        slopes = []
        for sign, level in ((-1, levels[:1]), (1, levels[-1:])):
            start = self.thresholds(level)
            # One point just beyond the threshold settles a tail that holds no data.
            nearby = start + sign * (self.knots[-1] - self.knots[0]) / 10
            run = np.append(self.centres, nearby) - start
            rise = np.append(fitted, _extended(nearby, self.knots, self.logits)) - logit(level)
            weight = np.append(information, 1e-3) * (sign * run > 0)
            slopes.append(float((weight * run) @ rise / ((weight * run) @ run)))
        return slopes[0], slopes[1]


def _extended(x: Array, xs: Array, ys: Array) -> Array:
    """Linear interpolation that carries the end segments on."""
    k = np.searchsorted(xs[1:-1], x)
    return ys[k] + (x - xs[k]) * ((ys[k + 1] - ys[k]) / (xs[k + 1] - xs[k]))


def fit_links(
    scores: Array, response: Array, weights: Array, fold: Array, doubt: float = 0.0
) -> list[Link]:
    """One link without each fold, then one from all the folds.

    `doubt` is the log odds, before seeing these scores, that they carry no information.
    """
    weights = weights / weights.mean()
    centre, spread, knots, edges = _grid(scores, response, weights)
    x = (scores - centre) / spread
    n_folds, bins = fold.max() + 1, np.searchsorted(edges, x)
    cells, size = fold * _BINS + bins, n_folds * _BINS
    mass, hits = (np.bincount(cells, w, size).reshape(-1, _BINS) for w in (weights, weights * response))
    total = mass.sum(axis=0)
    centres = np.bincount(bins, weights * x, _BINS) / (total + 1e-300)
    basis = np.stack([_extended(centres, knots, unit) for unit in np.eye(len(knots))], axis=1)

    # A continuous response is less noisy than a coin, so each sample says more.
    within = weights @ response**2 - (hits.sum(axis=0) ** 2 / (total + 1e-300)).sum()
    coin = (hits.sum(axis=0) * (1 - hits.sum(axis=0) / (total + 1e-300))).sum()
    occupied = np.count_nonzero(total) / len(scores)
    soft = ((response > 0) & (response < 1)).any() and occupied < 0.8
    dispersion = float(np.clip(within / (coin + 1e-300) / (1 - occupied), 1e-3, 1)) if soft else 1.0
    mass, hits = mass / dispersion, hits / dispersion

    train_mass, train_hits = (np.vstack([a.sum(0) - a, a.sum(0)]).clip(0) for a in (mass, hits))
    positives = train_hits.sum(axis=1, keepdims=True)
    negatives = (train_mass.sum(axis=1, keepdims=True) - positives).clip(0)
    flat = logit((positives + 0.5) / (positives + negatives + 1))
    # Half a label of each kind, spread over the other class, keeps separable data finite.
    smoothed = train_hits * (1 - 0.5 / (positives + 1))
    smoothed += (train_mass - train_hits) * 0.5 / (negatives + 1)

    def held_out_deviance(logits: Array) -> Array:
        fitted = logits[..., :-1, :] @ basis.T
        return (mass * np.logaddexp(0, fitted) - hits * fitted).sum(axis=(-2, -1))

    splines = _fit_splines(basis, knots, train_mass, smoothed, flat)
    logits = np.tensordot(softmax(_LOG_PRIOR - held_out_deviance(splines)), splines, 1)
    support = total @ np.abs(basis) + 1e-6
    logits = np.stack([isotonic_regression(row, weights=support).x for row in logits])
    if doubt:
        evidence = held_out_deviance(flat + 0 * logits) - held_out_deviance(logits)
        logits = flat + expit(evidence - doubt) * (logits - flat)
    logits = logits + _LEAST_SLOPE * knots
    return [Link(centre + spread * knots, row, centre + spread * centres, total) for row in logits]


def _grid(scores: Array, response: Array, weights: Array) -> tuple[float, float, Array, Array]:
    """A centre, a spread, and standardised knots and bin edges that cover both classes."""
    if len(scores) > 20_000:
        picked = np.random.default_rng(0).integers(len(scores), size=20_000)
        scores, response, weights = scores[picked], response[picked], weights[picked]
    mean = np.clip(weights @ response / weights.sum(), 1e-6, 1 - 1e-6)
    order = np.argsort(scores)
    balanced = (weights * (response / mean + (1 - response) / (1 - mean)))[order]
    position = (np.cumsum(balanced) - balanced / 2) / balanced.sum()
    knots = np.interp(_KNOT_QUANTILES, position, scores[order])
    centre = knots[len(knots) // 2]
    spread = (knots[-3] - knots[2]) / 2.56 or (knots[-1] - knots[0]) or 1.0
    spread = max(spread, 1e-9 * abs(centre), 1e-100)
    knots = (knots - centre) / spread
    knots = knots[np.diff(knots, prepend=-np.inf) > 0.01]
    edges = (np.interp(np.arange(1, _BINS) / _BINS, position, scores[order]) - centre) / spread
    return centre, spread, knots if len(knots) > 1 else np.array([-1.0, 1.0]), edges


def _fit_splines(basis: Array, knots: Array, mass: Array, hits: Array, start: Array) -> Array:
    """Penalised logistic fits for every stiffness and fold at once: (stiffness, fold, knot)."""
    size, gaps = len(knots), np.diff(knots)
    slopes = np.diff(np.eye(size), axis=0) / gaps[:, None]
    bends = np.diff(slopes, axis=0) / np.sqrt((gaps[1:] + gaps[:-1]) / 2)[:, None]
    penalty = _STIFFNESS[:, None, None, None] * (bends.T @ bends) + 1e-4 * slopes.T @ slopes
    products = (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)
    logits = start + np.zeros((len(_STIFFNESS), 1, size))
    for _ in range(20):
        fitted = expit(logits @ basis.T)
        gradient = (mass * fitted - hits) @ basis + (penalty @ logits[..., None])[..., 0]
        curvature = mass * np.maximum(fitted * (1 - fitted), 1e-5)
        hessian = (curvature @ products).reshape(*logits.shape, size) + penalty
        step = np.linalg.solve(hessian + 1e-3 * np.eye(size), gradient[..., None])[..., 0]
        largest = np.abs(step).max(axis=2, keepdims=True)
        logits = logits - step * (3 / np.maximum(largest, 3))
        if largest.max() < 0.03:
            break
    return logits
