"""One score for each output, joined to the covariates by regression and to the levels by a link."""

from dataclasses import replace

import numpy as np

from smmk.calibration.base import Calibrated, Calibration, Predicted, spread_of
from smmk.calibration.held_out import smoothed
from smmk.calibration.ladder import Ladder, against_the_rest, levels_of, respond
from smmk.calibration.link import Link, fit_links
from smmk.calibration.regression import Regression, regress
from smmk.runtime.arrays import Array

_LEAST_SPREAD = 0.3  # of log odds; a bend within less would be noise, and is not extrapolated
_INTERCEPT_SD = 0.4  # of a class's intercept around its log frequency
_BLOCKS = 5  # in which covariates' effects are cross-fitted
_FINE_H = 100
_FLOOR_OF_A_SAMPLE = 0.1  # n samples cannot show a probability much below 1 / n


class LearntLink(Calibration):
    """The scores hold X's part alone. The covariates' effects are fitted here, beside them."""

    learns = True

    def sizes(self, final: bool) -> list[int]:
        if self.given_H:
            return sorted(self.given_H)
        # Refining this ladder costs nothing, so coarser ones are scored for the winner only.
        sizes = [20, 50, 100, 500] if self.rare else [20, 50, 100]
        return sizes if final else sizes[-1:]

    def predict(self, path: list[Array], sizes: list[int]) -> list[Predicted]:
        rows = self.held_out.rows
        information = [self.held_out.information(scores[:, :, 0]) for scores in path]
        if rows.n_outputs > 1:  # K links from one search's scores would be mostly noise
            pairs = zip(path, information, strict=True)
            return [self._predict_classes(self._log_odds(*pair), sizes) for pair in pairs]
        if rows.covariates.shape[1] > 1:
            path = [
                self._log_odds(*pair).T[:, :, None] for pair in zip(path, information, strict=True)
            ]
        sets = [(s[:, 0, 0], rows.response, w) for s, w in zip(path, information, strict=True)]
        return [
            Predicted(
                {H: respond([self.ladder(link, H)], [scores[:, 0]]) for H in sizes}, link.bent
            )
            for scores, link in zip(path, fit_links(sets, self.held_out.probe), strict=True)
        ]

    def _predict_classes(self, log_odds: Array, sizes: list[int]) -> Predicted:
        scores = against_the_rest(list(log_odds[:, :, None]))
        return Predicted({H: respond([self._logistic(H)] * len(scores), scores) for H in sizes})

    def ladder(self, link: Link, H: int) -> Ladder:
        training = self.held_out.training
        floor = _FLOOR_OF_A_SAMPLE / len(training)
        ladder = link.ladder(levels_of(training, H), self.rule, floor)
        if training.levels is None or self.rule != "interpolate":
            return ladder
        # The user's levels may be few, and the link knows what lies between them.
        fine = levels_of(replace(training, levels=None), _FINE_H)
        return replace(ladder, fine=link.ladder(fine, self.rule, floor))

    def _logistic(self, H: int) -> Ladder:
        levels, floor = np.arange(1, H) / H, _FLOOR_OF_A_SAMPLE / len(self.held_out.training)
        return Ladder(levels, np.ones((1, H - 1)), np.log(1 / levels - 1), self.rule, floor)

    def _log_odds(self, scores: Array, weights: Array) -> Array:
        """(outputs, n). Covariates can be many, so each block gets their effects from the rest."""
        held_out = self.held_out
        score, free = scores[None, :, :, 0].swapaxes(1, 2) / spread_of(scores), held_out.free
        targets = smoothed(held_out.rows.targets, weights).T
        if len(free) == 1:
            return regress(score, free, targets, weights, np.ones(1)).log_odds(score, free)
        log_odds, start = np.empty(targets.shape), np.ones(1)
        for first in range(min(_BLOCKS, len(held_out.folds))):
            block = np.zeros(len(weights), bool)
            for fold in held_out.folds[first::_BLOCKS]:
                block[fold] = True
            fit = regress(score, free, targets, weights * ~block, start)
            log_odds[:, block], start = fit.log_odds(score, free)[:, block], fit.weights
        return log_odds

    def finish(self, scores: list[Array], shares: Array, H: int, trust: float) -> Calibrated:
        weights = shares / [spread_of(part) for part in scores]
        total = np.tensordot(weights, [part[:, :, 0] for part in scores], 1)
        fit, links = self.fit(total, self.held_out.free, trust)
        ladders: list[Ladder | None] = [self.ladder(link, H) for link in links]
        free = fit.free @ self.held_out.scaling.T
        weights = np.outer(fit.weights * weights, np.ones(len(links)))
        return Calibrated(weights, ladders, free, joint=len(links) > 1)

    def fit(self, scores: Array, free: Array, trust: float) -> tuple[Regression, list[Link]]:
        """The log odds, with X's part (n, outputs) shrunk to `trust`, and each output's link."""
        rows, weights = self.held_out.rows, self.held_out.information(scores)
        score, targets = scores.T[None], smoothed(rows.targets, weights).T
        rates, precision = np.zeros((rows.n_outputs, 1)), 0.0
        if rows.n_outputs > 1 and len(free) == 1:
            # The scores have intercepts already, which a few held-out errors should not overturn.
            rates, precision = np.log(self.held_out.training.means)[:, None], 1 / _INTERCEPT_SD**2
        fit = regress(score, free, targets, weights, np.ones(1), 0, rates, precision)
        log_odds = list((fit.log_odds(score, free) + rates)[:, :, None])
        log_odds = against_the_rest(log_odds) if rows.n_outputs > 1 else log_odds
        sets = [(s[:, 0], y, weights) for s, y in zip(log_odds, rows.targets.T, strict=True)]
        links = fit_links(sets, self.held_out.probe, _LEAST_SPREAD)
        # The covariates are fitted again beside what is left of X, so they never shrink with it.
        kept = trust * fit.weights
        refit = regress(
            score[:0], free, targets, weights, np.ones(0), 0, rates + kept * score[0], precision
        )
        bends = 1.0 if len(free) > 1 else trust
        return Regression(kept, refit.free + rates, refit.loss), [
            k.around_identity(bends) for k in links
        ]
