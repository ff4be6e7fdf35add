"""Each model's share of an average, and the evidence that any of them knows something."""

from dataclasses import replace

import numpy as np
from scipy.special import expit, softmax

from smmk.calibration.base import spread_of
from smmk.calibration.held_out import HeldOut, smoothed
from smmk.calibration.regression import Regression, regress
from smmk.runtime.arrays import TINY, Array

# CV losses are noisy and their winner is flattered, so their likelihood counts only this much.
TEMPER = 0.2
_SHARE_SD = 0.35  # of a share around its prior mean, if that mean is 1
_FREE_AT = 5000  # samples from which any share may move as far as that
# The log odds for ridge regression against each other model, on noisy data with few samples.
_HEAD_START, _FEW = 7.0, 100
# On noise, ridge regression gains up to about the first in held-out log likelihood, and the best
# model of a search the second.
_CHANCE_GAINS = 1.5, 5.5
_CHANCE_OF_TINY, _TINY_STUDY = 8.0, 20  # so few samples often separate by chance
# Groups and weights can leave few effective samples, on which such a fluke would give confident
# errors. These, the second over the root of that number, keep the log loss on noise near 0.69.
_CHANCE_GAINS_OF_FEW = 10.0, 130.0


class _Regressions:
    """Of the targets on the covariates and any of the models' scores, (n, outputs, width)."""

    def __init__(self, held_out: HeldOut, scores: list[Array]) -> None:
        middle = [part[:, :, (part.shape[2] - 1) // 2] for part in scores]
        self.columns = np.array([part.T / spread_of(part[:, :, None]) for part in middle])
        self.free, self.weights = held_out.free, held_out.information(middle[0])
        self.targets = smoothed(held_out.rows.targets, self.weights).T

    def on(self, columns: Array, start: Array, precision: Array | float = 0.0) -> Regression:
        return regress(columns, self.free, self.targets, self.weights, start, precision)


def log_likelihoods(held_out: HeldOut, scores: list[Array]) -> tuple[Array, float]:
    """Of each model's calibrated scores, and of the covariates alone."""
    regressions = _Regressions(held_out, scores)
    losses = [regressions.on(column[None], np.ones(1)).loss for column in regressions.columns]
    return -np.array(losses), -regressions.on(regressions.columns[:0], np.ones(0)).loss


def prior_shares(held_out: HeldOut, scores: list[Array], safe: Array) -> Array:
    """Shares that follow the evidence, with a head start for the `safe` models.

    It fades as samples grow many or the classes separate, since choosing then costs little.
    """
    fits, null = log_likelihoods(held_out, scores)
    unexplained = fits.max() / null if held_out.rows.categorical and null else 1.0
    lead = _HEAD_START * unexplained * np.sqrt(min(_FEW / held_out.weights.sum(), 1))
    return softmax(TEMPER * fits + safe * (lead - np.log(max(safe.sum(), 1))))


def stack(held_out: HeldOut, scores: list[Array], prior: Array) -> Array:
    """The shares of scores of unit spread, which sum to one."""
    regressions = _Regressions(held_out, scores)
    slope = regressions.on(np.tensordot(prior, regressions.columns, 1)[None], np.ones(1)).weights[0]
    if slope <= 0:
        return prior
    # In these units the weights sum to about one, and their sum has no prior.
    spreads = _SHARE_SD * np.sqrt(prior + min(regressions.weights.sum() / _FREE_AT, 1))
    deviation = (np.eye(len(scores)) - prior[:, None]) / spreads[:, None]
    fit = regressions.on(slope * regressions.columns, prior, deviation.T @ deviation)
    return fit.weights / fit.weights.sum() if fit.weights.any() else prior


def evidence(held_out: HeldOut, scores: Array, safe: float) -> tuple[float, float]:
    """The scores' gain in log likelihood over the covariates; and from 0 to 1, the trust in them.

    Whether X says anything of y is a question about the samples, so the gain ignores weights.
    `safe` is the share of the scores that no search has picked.
    """
    even = replace(held_out, rows=replace(held_out.rows, weights=np.ones(len(scores))))
    regressions, rows = _Regressions(even, [scores]), even.rows
    columns, weights = regressions.columns, regressions.weights
    without, fit = regressions.on(columns[:0], np.ones(0)), regressions.on(columns, np.ones(1))
    gain = max(without.loss - fit.loss, 0)
    if rows.categorical:
        log_odds = without.log_odds(columns[:0], even.free)
        predicted = log_odds[0] > 0 if rows.n_outputs == 1 else log_odds.argmax(axis=0)
        if (predicted == rows.response).all():  # nothing is left for X, whose fit has no scale
            return 0.0, 0.0
    else:  # the line's misfit is noise too, though the link will remove it
        p = expit(fit.log_odds(columns, even.free)[0])
        pearson = np.sum((rows.response - p) ** 2) / (p @ (1 - p))
        gain *= even.effective_size(columns[0].T) / weights.sum() / max(pearson, TINY)
    effective = held_out.effective_size(columns[0].T)
    lost = max(1 - effective / np.count_nonzero(np.bincount(rows.inputs)), 0)
    chance = np.dot([safe, 1 - safe], _CHANCE_GAINS)
    chance = max(chance, _CHANCE_OF_TINY * min(_TINY_STUDY / len(scores), 1) ** 3)
    chance += lost * np.dot([1, 1 / np.sqrt(effective)], _CHANCE_GAINS_OF_FEW)
    return gain, float(np.tanh(gain / chance))
