"""The increasing map from one score to the response's mean.

Thresholds that minimise each level's weighted error are an isotonic regression. Its steps are
noisy, so we smooth it: a posterior average of curves, from the logistic line through sigmoids
with a floor and ceiling to loose splines, made monotone.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import isotonic_regression
from scipy.special import expit, logit, softmax

from smmk.link.curves import GRID, STIFFNESS, extended, fit_sigmoids, fit_splines
from smmk.link.ladder import Ladder
from smmk.response.numbers import dispersion_along
from smmk.runtime.arrays import Array
from smmk.solvers.derivatives import Warp
from smmk.solvers.regression import smoothed

_LINE_LOG_ODDS = 3.0  # against each other curve, which gives the line three quarters of the prior
_LEAST_SLOPE = 1e-3  # makes the link strictly increasing, so that it has an inverse
_FAINT = 1e-6  # the weight of a point that holds no data
_DECILES_APART = 2.56  # for a standard normal score
_WARP_POINTS, _WARP_SMOOTHING = 600, 15  # corners are rounded over a fortieth of the range


@dataclass(frozen=True)
class Link:
    """A piecewise-linear, strictly increasing logit, with the weight of data at each knot."""

    knots: Array
    logits: Array
    counts: Array
    bends: Array  # how the logits differ from those of the best logistic line
    bent: float  # the posterior probability that the link is not that line

    def around_identity(self, share: float) -> Link:
        """For scores that are log odds already: they stand, but for this share of the bends."""
        return replace(self, logits=_increasing(self.knots + share * self.bends, self.counts))

    def ladder(self, levels: Array, rule: str, floor: float) -> Ladder:
        thresholds = self._thresholds(levels)
        slopes = self._tail_slopes(levels, thresholds)
        return Ladder(levels, np.ones((1, len(levels))), -thresholds, rule, floor, slopes)

    def _thresholds(self, levels: Array) -> Array:
        """Where the link crosses each level.

        Levels that it does not reach on the data are placed so that interpolating towards them
        fits the link's plateau, instead of rounding it to the last level reached.
        """
        thresholds = extended(logit(levels), self.logits, self.knots)
        seen = self.knots[self.counts > 0]
        (reached,) = np.nonzero((thresholds > seen[0]) & (thresholds < seen[-1]))
        if not len(reached):
            return thresholds
        for sign, last in ((-1, reached[0]), (1, reached[-1])):
            beyond = sign * (levels - levels[last]) > 0
            run = self.knots - thresholds[last]
            slope = _slope(run, expit(self.logits) - levels[last], self.counts * (sign * run > 0))
            thresholds[beyond] = thresholds[last] + (levels[beyond] - levels[last]) / slope
        return thresholds

    def _tail_slopes(self, levels: Array, thresholds: Array) -> tuple[float, float]:
        """The slopes of the lines that best continue the logit past the first and last level."""
        information = np.append(self.counts * expit(self.logits) * expit(-self.logits), _FAINT)
        spread, slopes = (self.knots[-1] - self.knots[0]) / (GRID[-1] - GRID[0]), []
        for sign, end in ((-1, 0), (1, -1)):
            # One point just beyond the threshold settles a tail that holds no data.
            ends = extended(thresholds[end] + np.array([0, sign * spread]), self.knots, self.logits)
            run = np.append(self.knots - thresholds[end], sign * spread)
            rise = np.append(self.logits - logit(levels[end]), ends[1] - ends[0])
            slopes.append(_slope(run, rise, information * (sign * run > 0)))
        return slopes[0], slopes[1]


def _slope(run: Array, rise: Array, weight: Array) -> float:
    """Of the least-squares line through the origin, kept positive."""
    return max(float((weight * run) @ rise / ((weight * run) @ run)), 1e-9 / np.abs(run).max())


def _increasing(logits: Array, counts: Array) -> Array:
    return isotonic_regression(logits, weights=counts + _FAINT).x + _LEAST_SLOPE * GRID


def fit_links(
    sets: list[tuple[Array, Array, Array]],
    probe: Array | slice = slice(None),
    least_spread: float = 1e-100,
) -> list[Link]:
    """A link for each (scores, response, weights), whose weights count independent samples.

    The rows in `probe` are enough to place the grid.
    """
    knots = [_knots(s[probe], y[probe], w[probe], least_spread) for s, y, w in sets]
    binned = [_binned(own, *parts) for own, parts in zip(knots, sets, strict=True)]
    counts, hits = np.stack(binned, axis=1)
    splines, spline_evidence = fit_splines(counts, hits)
    sigmoids, sigmoid_evidence = fit_sigmoids(counts, hits, splines[0])
    evidence = np.concatenate([spline_evidence, sigmoid_evidence])
    evidence[STIFFNESS.argmax()] += _LINE_LOG_ODDS
    posterior = softmax(evidence, axis=0)
    logits = (posterior[..., None] * np.concatenate([splines, sigmoids])).sum(axis=0)
    bends = logits - _straightened(splines[0], counts)
    return [
        Link(own, _increasing(logits[k], counts[k]), counts[k], bends[k], 1 - posterior[0, k])
        for k, own in enumerate(knots)
    ]


def _straightened(logits: Array, counts: Array) -> Array:
    """The nearest lines to the stiffest splines, which much evidence can bend too."""
    weights = counts * expit(logits) * expit(-logits) + _FAINT
    weights /= weights.sum(axis=1, keepdims=True)
    level, run = (weights * logits).sum(axis=1, keepdims=True), GRID - (weights @ GRID)[:, None]
    slope = (weights * run * logits).sum(axis=1) / (weights * run**2).sum(axis=1)
    return level + slope[:, None] * run


def _knots(scores: Array, response: Array, weights: Array, least_spread: float) -> Array:
    """The grid in the units of the scores, placed to cover both classes however rare one is."""
    mean = np.clip(weights @ response / weights.sum(), _FAINT, 1 - _FAINT)
    order = np.argsort(scores)
    balanced = (weights * (response / mean + (1 - response) / (1 - mean)))[order]
    position = (np.cumsum(balanced) - balanced / 2) / balanced.sum()
    low, centre, high = np.interp([0.1, 0.5, 0.9], position, scores[order])
    spread = (high - low) / _DECILES_APART or scores.std() or 1.0
    return centre + max(spread, 1e-9 * abs(centre), least_spread) * GRID


def _binned(knots: Array, scores: Array, response: Array, weights: Array) -> Array:
    """Counts and hits, with each sample shared between the two knots around it."""
    position = np.interp(scores, knots, np.arange(len(knots)))
    below = np.minimum(position.astype(np.intp), len(knots) - 2)
    upper = weights * (position - below)
    lower, hits = weights - upper, smoothed(response[:, None], weights)[:, 0]
    totals = np.zeros((2, len(knots)))
    for knot, share in ((below, lower), (below + 1, upper)):
        totals += np.bincount(knot, share, len(knots)), np.bincount(knot, share * hits, len(knots))
    return totals


def estimate_warps(sets: list[tuple[Array, Array, Array]]) -> list[Warp]:
    """The links of fits' own training (scores, response, weights), to refit against."""
    counted = [(s, y, w * (w.sum() / (w @ w) / dispersion_along(s, y))) for s, y, w in sets]
    return [_rounded(link) for link in fit_links(counted)]


def _rounded(link: Link) -> Warp:
    seen = link.knots[link.counts > 0]
    margin = (seen[-1] - seen[0]) / 8 + 1e-9  # room for the scores to move
    grid, step = np.linspace(seen[0] - margin, seen[-1] + margin, _WARP_POINTS, retstep=True)
    logits = extended(grid, link.knots, link.logits)
    slopes = gaussian_filter1d(np.diff(logits), _WARP_SMOOTHING, mode="nearest")
    table = np.concatenate([[0], np.cumsum(slopes)])
    return Warp(grid[0], step, table + np.mean(logits - table))
