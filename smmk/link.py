"""The increasing map from one score to the response's mean, learnt from out-of-fold scores.

Thresholds that minimise each level's weighted error are an isotonic regression. Its steps are
noisy, so we smooth it: a posterior average of curves, from the logistic line through sigmoids
with a floor and ceiling to loose splines, made monotone.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit, softmax

from smmk.arrays import Array
from smmk.curves import deviance, extended, fit_sigmoids, fit_splines
from smmk.losses import Warp

_KNOT_QUANTILES = np.array([1, 4, 10, 18, 26, 34, 42, 50, 58, 66, 74, 82, 90, 96, 99]) / 100
_BINS = 96
_LOG_PRIOR = np.array([3.0, 0, 0, 0, 0, 1, 0.5, 0.5])  # the line, four splines, three sigmoids
_LEAST_SLOPE = 1e-3


@dataclass(frozen=True)
class Link:
    """A piecewise-linear, strictly increasing logit, and the scores that it was fitted on."""

    knots: Array
    logits: Array
    centres: Array
    mass: Array

    def thresholds(self, levels: Array) -> Array:
        """Where the link crosses each level.

        Levels that it does not reach on the data are placed so that interpolating towards them
        fits the link's plateau, instead of rounding it to the last level reached.
        """
        thresholds = extended(logit(levels), self.logits, self.knots)
        seen = self.centres[self.mass > 0]
        (reached,) = np.nonzero((thresholds > seen.min()) & (thresholds < seen.max()))
        fitted = expit(self._fitted())
        for sign, last in zip((-1, 1), reached[[0, -1]] if len(reached) else (), strict=False):
            beyond = sign * (levels - levels[last]) > 0
            run = self.centres - thresholds[last]
            slope = _slope(run, fitted - levels[last], self.mass * (sign * run > 0))
            thresholds[beyond] = thresholds[last] + (levels[beyond] - levels[last]) / slope
        return thresholds

    def tail_slopes(self, levels: Array, thresholds: Array) -> tuple[float, float]:
        """The slopes of the lines that best continue the logit past the first and last level."""
        fitted, slopes = self._fitted(), []
        information = np.append(self.mass * expit(fitted) * expit(-fitted), 1e-3)
        for sign, end in ((-1, 0), (1, -1)):
            # One point just beyond the threshold settles a tail that holds no data.
            nearby = sign * (self.knots[-1] - self.knots[0]) / 10
            ends = extended(thresholds[end] + np.array([0, nearby]), self.knots, self.logits)
            run = np.append(self.centres - thresholds[end], nearby)
            rise = np.append(fitted - logit(levels[end]), ends[1] - ends[0])
            slopes.append(_slope(run, rise, information * (sign * run > 0)))
        return slopes[0], slopes[1]

    def _fitted(self) -> Array:
        return extended(self.centres, self.knots, self.logits)


def _slope(run: Array, rise: Array, weight: Array) -> float:
    """Of the least-squares line through the origin, kept positive."""
    return max(float((weight * run) @ rise / ((weight * run) @ run)), 1e-9 / np.abs(run).max())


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
    mass: Array
    hits: Array
    mass, hits = (
        np.bincount(cells, w, size).reshape(-1, _BINS) for w in (weights, weights * response)
    )
    total = mass.sum(axis=0)
    centres = np.bincount(bins, weights * x, _BINS) / (total + 1e-300)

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

    grid = _distinct(np.concatenate([knots, edges[2::3], [x.min(), x.max()]]))
    curves, evidence = fit_splines(centres, train_mass, smoothed, knots, grid)
    at_zero, at_one = extended(np.array([0.0, 1.0]), grid, curves[0]).T
    line = np.column_stack([at_zero, at_one - at_zero])
    more = fit_sigmoids(centres, train_mass, smoothed, line, grid)
    curves, evidence = np.concatenate([curves, more[0]]), np.concatenate([evidence, more[1]])
    posterior = softmax(evidence + _LOG_PRIOR[:, None], axis=0)
    logits = (posterior[..., None] * curves).sum(axis=0)
    support = (
        np.bincount(np.searchsorted((grid[1:] + grid[:-1]) / 2, centres), total, len(grid)) + 1e-6
    )
    logits = np.stack([isotonic_regression(row, weights=support).x for row in logits])
    if doubt:
        fitted = extended(centres, grid, logits[:-1])
        gain = (deviance(flat[:-1], mass, hits) - deviance(fitted, mass, hits)).sum()
        logits = flat + expit(gain - doubt) * (logits - flat)
    logits = logits + _LEAST_SLOPE * grid
    return [Link(centre + spread * grid, row, centre + spread * centres, total) for row in logits]


def _distinct(points: Array) -> Array:
    points = np.unique(points.round(2))
    return points if len(points) > 1 else np.array([-1.0, 1.0])


def estimate_warp(scores: Array, response: Array, weights: Array) -> Warp:
    """The link of a fit's own training scores, with its corners rounded, to refit against."""
    link = fit_links(scores, response, weights, np.zeros(len(scores), int))[-1]
    low, high = np.quantile(link.centres[link.mass > 0], [0, 1])
    margin = (high - low) / 8 + 1e-9
    grid, step = np.linspace(low - margin, high + margin, 600, retstep=True)
    slopes = gaussian_filter1d(np.diff(extended(grid, link.knots, link.logits)), 15, mode="nearest")
    table = np.concatenate([[0], np.cumsum(slopes)])
    return Warp(grid[0], step, table + np.mean(extended(grid, link.knots, link.logits) - table))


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
    edges = (np.interp(np.arange(1, _BINS) / _BINS, position, scores[order]) - centre) / spread
    return centre, spread, _distinct((knots - centre) / spread), edges
