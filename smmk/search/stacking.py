"""Each model's share of an average, and the evidence that any of them knows something."""

from dataclasses import replace

import numpy as np
from scipy.special import expit

from smmk.calibration.base import spread_of
from smmk.calibration.held_out import HeldOut, smoothed
from smmk.calibration.regression import Regression, regress
from smmk.runtime.arrays import TINY, Array

_SHARE_SD = 0.4  # of the prior around equal shares; 0.15 was slightly worse on clean data
# On noise, the best model of a search gains up to about this much held-out log likelihood.
_CHANCE_GAIN = 8.0
# Groups and weights can leave few effective samples, on which such a fluke would give confident
# errors. This keeps the log loss on noise below 0.78 in all but one fit in a few hundred.
_CHANCE_GAIN_OF_FEW = 110.0


class _Regressions:
    """Of the targets on the covariates and any of the models' scores, (n, outputs, width)."""

    def __init__(self, held_out: HeldOut, scores: list[Array]) -> None:
        middle = [part[:, :, (part.shape[2] - 1) // 2] for part in scores]
        self.columns = np.array([part.T / spread_of(part[:, :, None]) for part in middle])
        self.free, self.weights = held_out.free, held_out.information(middle[0])
        self.targets = smoothed(held_out.rows.targets, self.weights).T

    def on(self, columns: Array, start: Array, precision: Array | float = 0.0) -> Regression:
        return regress(columns, self.free, self.targets, self.weights, start, precision)


def stack(held_out: HeldOut, scores: list[Array]) -> Array:
    """The shares of scores of unit spread, which sum to one. The best model comes first."""
    regressions = _Regressions(held_out, scores)
    shares = equal = np.full(len(scores), 1 / len(scores))
    slope = regressions.on(regressions.columns[:1], np.ones(1)).weights[0]
    if slope > 0:  # in these units the weights sum to about one, and their sum has no prior
        deviation = (np.eye(len(scores)) - equal) / _SHARE_SD
        fit = regressions.on(slope * regressions.columns, equal, deviation.T @ deviation)
        shares = fit.weights / fit.weights.sum() if fit.weights.any() else equal
    return shares


def evidence(held_out: HeldOut, scores: Array) -> tuple[float, float]:
    """The scores' gain in log likelihood over the covariates; and from 0 to 1, the trust in them.

    Whether X says anything of y is a question about the samples, so the gain ignores weights.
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
    chance = _CHANCE_GAIN + _CHANCE_GAIN_OF_FEW * lost / np.sqrt(effective)
    return gain, float(np.tanh(gain / chance))
