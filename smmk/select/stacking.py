"""Each model's share of an average, and the evidence that any of them knows something."""

from dataclasses import replace

import numpy as np
from scipy.special import softmax

from smmk.link.calibration import spread_of
from smmk.link.held_out import HeldOut
from smmk.runtime.arrays import Array
from smmk.select.constants import CHANCE, FEW, FREE_AT, SHARE_SD, TEMPER
from smmk.solvers.regression import Regression, regress, smoothed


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
    """The shares of scores of unit spread, which sum to one.

    Their prior follows each model's own likelihood. They are then fitted together (Wolpert 1992).
    """
    regressions = _Regressions(held_out, scores)
    alone = [regressions.on(column[None], np.ones(1)).loss for column in regressions.columns]
    prior = softmax(-TEMPER * np.array(alone))
    slope = regressions.on(np.tensordot(prior, regressions.columns, 1)[None], np.ones(1)).weights[0]
    if slope <= 0:
        return prior
    # In these units the weights sum to about one, and their sum has no prior.
    spreads = SHARE_SD * np.sqrt(prior + min(regressions.weights.sum() / FREE_AT, 1))
    deviation = (np.eye(len(scores)) - prior[:, None]) / spreads[:, None]
    fit = regressions.on(slope * regressions.columns, prior, deviation.T @ deviation)
    return fit.weights / fit.weights.sum() if fit.weights.any() else prior


def evidence(held_out: HeldOut, scores: Array) -> tuple[float, float]:
    """The scores' gain in log likelihood over the covariates; and from 0 to 1, the trust in them.

    Whether X says anything of y is a question about the samples, so the gain ignores weights.
    """
    even = replace(held_out, rows=replace(held_out.rows, weights=np.ones(len(scores))))
    regressions, rows = _Regressions(even, [scores]), even.rows
    columns = regressions.columns
    null, fit = regressions.on(columns[:0], np.ones(0)), regressions.on(columns, np.ones(1))
    gain = max(null.loss - fit.loss, 0) * even.effective_size(columns[0].T)
    gain = rows.response.evidence(
        gain / regressions.weights.sum(),
        null.means(columns[:0], even.free),
        fit.means(columns, even.free),
        rows,
    )
    chance = CHANCE + (FEW / held_out.effective_size(columns[0].T)) ** 2
    return gain, float(np.tanh(gain / chance))
