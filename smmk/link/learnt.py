"""One score for each output, joined to the covariates by regression and to the levels by a link."""

from dataclasses import replace

import numpy as np

from smmk.link.calibration import Calibrated, Calibration, Predicted, spread_of
from smmk.link.fitting import Link, fit_links
from smmk.link.ladder import Ladder, against_the_rest, respond
from smmk.runtime.arrays import Array
from smmk.solvers.regression import Regression, regress, smoothed

_LEAST_SPREAD = 0.3  # of log odds; a bend within less would be noise, and is not extrapolated
_FINE_H, _FINER_H = 100, 500  # levels cost nothing here; a rare class gets the second
_FLOOR_OF_A_SAMPLE = 0.1  # n samples cannot show a probability much below 1 / n


class LearntLink(Calibration):
    """The scores hold X's part alone. The covariates' effects are fitted here, beside them."""

    learns = True

    def sizes(self) -> list[int]:
        return sorted(self.given_H or [_FINER_H if self.rare else _FINE_H])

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
        sets = [(s[:, 0, 0], rows.y, w) for s, w in zip(path, information, strict=True)]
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
        ladder = link.ladder(training.response.levels(training, H), self.rule, floor)
        finer = training.response.finer()
        if finer is None or self.rule != "interpolate":
            return ladder
        # The user's levels may be few, and the link knows what lies between them.
        return replace(ladder, fine=link.ladder(finer.levels(training, _FINE_H), self.rule, floor))

    def _logistic(self, H: int) -> Ladder:
        levels, floor = np.arange(1, H) / H, _FLOOR_OF_A_SAMPLE / len(self.held_out.training)
        return Ladder(levels, np.ones((1, H - 1)), np.log(1 / levels - 1), self.rule, floor)

    def _log_odds(self, scores: Array, weights: Array) -> Array:
        """(outputs, n), from the scores and the covariates."""
        score, free = scores[None, :, :, 0].swapaxes(1, 2) / spread_of(scores), self.held_out.free
        targets = smoothed(self.held_out.rows.targets, weights).T
        return regress(score, free, targets, weights, np.ones(1)).log_odds(score, free)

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
        fit = regress(score, free, targets, weights, np.ones(1))
        log_odds = list(fit.log_odds(score, free)[:, :, None])
        log_odds = against_the_rest(log_odds) if rows.n_outputs > 1 else log_odds
        sets = [(s[:, 0], y, weights) for s, y in zip(log_odds, rows.targets.T, strict=True)]
        links = fit_links(sets, self.held_out.probe, _LEAST_SPREAD)
        # The covariates are fitted again beside what is left of X, so they never shrink with it.
        kept = trust * fit.weights
        refit = regress(score[:0], free, targets, weights, np.ones(0), offset=kept * score[0])
        bends = 1.0 if len(free) > 1 else trust
        links = [link.around_identity(bends) for link in links]
        return Regression(kept, refit.free, refit.loss), links
