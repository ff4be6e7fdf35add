"""The penalised loss of many linear models, with each pass over X serving them all."""

from dataclasses import dataclass

import numpy as np

from smmk.fit.parametrisations import Parametrisation
from smmk.runtime.arrays import TINY, Array
from smmk.runtime.parallel import in_threads
from smmk.solvers.derivatives import Warp, softmax_loss

_BLOCK = 1024  # samples whose scores and residuals stay in the cache between two products
_WORK_A_THREAD = 2e7  # multiplications in a pass that are worth starting a thread
_MAX_PARTS = 4  # each has a gradient of its own
_CURVATURE_OVER_LOSS = 0.36  # as at p = 1/2; a guess that falls as the fit gets sharper
_LEAST_CURVATURE = 1e-4  # a loss near zero says nothing of the curvature a step away


@dataclass(frozen=True)
class BatchObjective:
    """Model j minimises shares[fold[j]] @ loss + lam[j] · penalty.

    Its point is the parameters of B, then (outputs, 1 + covariates) free coefficients.
    """

    table: Array  # (n, entries)
    free: Array  # (n, 1 + covariates)
    targets: Array  # (outputs, n)
    factors: Parametrisation
    on_factors: bool  # whether the penalty is half the squared norm of the parameters
    shares: Array  # (folds, n), each row summing to one
    fold: Array
    lam: Array
    warps: list[Warp] | None = None  # each model's own link, for one output

    def split(self, points: Array) -> tuple[Array, Array]:
        outputs, width = len(self.targets), self.free.shape[1]
        free = points[:, -outputs * width :].reshape(-1, outputs, width)
        return points[:, : -outputs * width], free

    def curvature(self, loss: Array) -> Array:
        return np.maximum(_CURVATURE_OVER_LOSS * loss / len(self.targets), _LEAST_CURVATURE)

    def scores(self, points: Array, rows: Array | slice, free: Array) -> Array:
        """(models, outputs, rows), with these values in the free columns."""
        own, effects = self.split(points)
        flat = (
            self.factors.coefficients(own).reshape(-1, self.table.shape[1]).astype(self.table.dtype)
        )
        return (flat @ self.table[rows].T).reshape(*effects.shape[:2], -1) + effects @ free.T

    def __call__(self, points: Array, models: Array) -> tuple[Array, Array, Array]:
        own, free = self.split(points)
        coef, lam = self.factors.coefficients(own), self.lam[models]
        loss, gradient, on_free = self._pass(coef, free, models)
        curvature = self.curvature(loss)
        if self.on_factors:  # ‖B‖_* is the least (‖U‖² + ‖V‖²) / 2 over B = UVᵀ
            penalty = np.einsum("ij,ij->i", own, own) / 2
            slopes, diagonal = self.factors.pull_back(own, gradient, curvature, np.zeros(len(lam)))
            slopes, diagonal = slopes + lam[:, None] * own, diagonal + lam[:, None]
        else:
            flat = coef.reshape(len(coef), -1)
            penalty = np.einsum("ij,ij->i", flat, flat)
            gradient = gradient + 2 * lam[:, None, None, None] * coef
            slopes, diagonal = self.factors.pull_back(own, gradient, curvature, 2 * lam)
        slopes = np.hstack([slopes, on_free.reshape(len(points), -1)])
        diagonal = np.hstack([diagonal, curvature[:, None].repeat(free[0].size, axis=1)])
        return loss + lam * penalty, slopes, diagonal + TINY

    def _loss(
        self, scores: Array, targets: Array, weights: Array, models: Array
    ) -> tuple[Array, Array]:
        """Each model's total, and its derivatives in the scores (models, outputs, n)."""
        if self.warps is None:
            loss, p = softmax_loss(scores, targets, weights)
            p -= targets
            return loss, p
        rates = np.empty_like(scores)
        for k, model in enumerate(models):
            scores[k, 0], rates[k, 0] = self.warps[model].look_up(scores[k, 0].astype(float))
        loss, p = softmax_loss(scores, targets, weights)
        return loss, (p - targets) * rates

    def _pass(self, coef: Array, free: Array, models: Array) -> tuple[Array, Array, Array]:
        """Each model's loss, and its gradients in B and in the free coefficients."""
        table, (m, outputs, _) = self.table, free.shape
        flat = coef.reshape(m * outputs, -1).astype(table.dtype)
        effects = free.reshape(m * outputs, -1).astype(table.dtype)

        def over(begins: range) -> list[Array]:
            totals = [np.zeros(m), np.zeros_like(flat), np.zeros_like(effects)]
            for begin in begins:
                block = slice(begin, begin + _BLOCK)
                scores = flat @ table[block].T
                scores += np.dot(effects, self.free[block].T)
                weights = self.shares[self.fold[models], block]
                loss, residuals = self._loss(
                    scores.reshape(m, outputs, -1), self.targets[:, block], weights, models
                )
                residuals *= weights[:, None]
                residuals = residuals.reshape(m * outputs, -1)
                totals[0] += loss
                totals[1] += residuals @ table[block]
                totals[2] += residuals @ self.free[block]
            return totals

        begins = range(0, len(table), _BLOCK)
        # The number of parts must not depend on the cores, or the rounding would.
        count = int(min(_MAX_PARTS, len(begins), 1 + table.size * len(flat) // _WORK_A_THREAD))
        parts = in_threads(over, [begins[k::count] for k in range(count)], worth_it=True)
        loss, gradient, on_free = (sum(terms[1:], terms[0]) for terms in zip(*parts, strict=True))
        return loss, gradient.reshape(coef.shape), on_free
