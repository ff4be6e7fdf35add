"""Linear models by maximum likelihood, for many folds and penalties at once.

A fold is a vector of weights that is zero on its held-out samples, so X is copied only once.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import logit, xlogy

from smmk.calibration.link import estimate_warps
from smmk.fitting import batch_losses
from smmk.fitting.alternating import SolverSettings
from smmk.fitting.base_model import BaseModel
from smmk.fitting.batch_objective import BatchObjective
from smmk.fitting.functions import linear_function
from smmk.fitting.parametrisations import Parametrisation
from smmk.fitting.rotated import RotatedCopy
from smmk.fitting.setting import Setting
from smmk.inputs.covariates import whitened
from smmk.inputs.sample import Sample
from smmk.runtime.arrays import TINY, Array
from smmk.solvers.quasi_newton import MEMORY, Minima, minimise_many

_PASSES_A_SWEEP = 10  # a sweep of the alternating loop does about this much for a fit
_SMALL = 20_000  # values of X, below which double precision costs no more than single
_LEAST_MEMORY = 2**25  # bytes that a batch may take even if X is smaller
_LEAST_SHARE = 1e-9  # stands for a class that a fold lacks
_ROUGH = 10  # times the tolerance, for a fit that is only the start of another


class LikelihoodFits:
    def __init__(
        self,
        sample: Sample,
        setting: Setting,
        full_rank: bool,
        parametrise: Callable[[Array], Parametrisation],
        solving: SolverSettings,
    ) -> None:
        self.sample, self.setting, self.solving = sample, setting, solving
        self._starts = 1 if full_rank else solving.n_init
        X, n = sample.inputs, len(sample)
        dtype = np.float64 if X.size <= _SMALL else solving.dtype
        self._coordinates = setting.penalty.coordinates(X, setting.rank)
        self.copy = RotatedCopy(X, self._coordinates, setting.penalty.rotates, dtype)
        entries = self.copy.table.shape[1]
        # The eigendecomposition takes n³ operations, and saves about 100 passes of n · entries.
        if full_rank and n < entries and n * n < 100 * entries:
            self.copy.to_components()
        self.form = parametrise(self.copy.variances())
        self._free, self._back = whitened(sample.covariates)

    def _weights(self, train: Array | slice) -> Array:
        """Each sample's weight in the objective of a fit on `train`."""
        sample, weights = self.sample, np.zeros(len(self.sample))
        weights[train] = sample.weights[train] * sample.span / sample.sample_weight[train].sum()
        if self.setting.loss == "robust_logistic":  # it learns the level at which classes balance
            weights *= np.abs(sample.response - np.average(sample.response, weights=weights))
        return weights

    def base_rates(self, train: Array | slice) -> Array:
        """(outputs,) scores of the model that ignores X and the covariates."""
        means = np.average(self.sample.targets, 0, self._weights(train))
        means = means.clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
        return logit(means) if len(means) == 1 else np.log(means)

    def held_out(
        self, folds: Sequence[tuple[Array | slice, Array, Array]], lams: Array
    ) -> Iterator[Array]:
        """For each (train, test, test's covariates), the scores (penalties, test, outputs)."""
        outputs, d1, d2 = self.form.shape
        width = self.form.along(np.ones((1, outputs, d1, d2))).size
        values = len(self.sample) + 3 * outputs * d1 * d2 + (2 * MEMORY + 8) * width
        room = max(self.copy.table.nbytes, _LEAST_MEMORY)
        together = max(1, room // (8 * values * len(lams) * self._starts))
        for first in range(0, len(folds), together):
            batch = folds[first : first + together]
            objective, minima, best = self._solve([train for train, _, _ in batch], lams)
            for (_, test, covariates), models in zip(batch, best, strict=True):
                scores = objective.scores(minima.points[models], test, covariates @ self._back)
                yield scores.swapaxes(1, 2)

    def base_models(self, kind: str, lam: float, symmetric: bool) -> list[BaseModel]:
        """The fit on all the data, as a model for each output."""
        objective, minima, (best,) = self._solve([slice(None)], np.array([lam]))
        own, free = objective.split(minima.points[best])
        coef = self.copy.original(self.form.coefficients(own)[0])
        coef = self.setting.penalty.cleaned(coef, self.solving.tol)
        history = minima.history[:, best[0]] * self._weights(slice(None)).sum()
        history = history[~np.isnan(history)][::-_PASSES_A_SWEEP][::-1]
        return [
            BaseModel(
                kind,
                self.setting,
                (lam,),
                linear_function(matrix[None], self.copy.mean, self._coordinates, symmetric),
                self._back @ effects[:, None],
                history[-1:],
                minima.gap[best],
                minima.converged[best],
                [history],
                "l-bfgs",
            )
            for matrix, effects in zip(coef, free[0], strict=True)
        ]

    def _solve(
        self, trains: list[Array | slice], lams: Array
    ) -> tuple[BatchObjective, Minima, Array]:
        """Fit every start, fold and penalty; and say which model won, for (folds, penalties).

        Inside, each objective is divided by its total weight, and X has unit scale.
        """
        weights, dtype = np.stack([self._weights(train) for train in trains]), self.copy.table.dtype
        totals, on_factors = weights.sum(axis=1, keepdims=True), self.setting.penalty.on_factors
        shares = weights / totals
        fold = np.tile(np.repeat(np.arange(len(trains)), len(lams)), self._starts)
        lam = np.tile((lams / totals).ravel(), self._starts) / self.copy.scale ** (
            1 if on_factors else 2
        )
        objective = BatchObjective(
            self.copy.table,
            self._free.astype(dtype),
            self.sample.targets.T.astype(dtype, order="C"),
            self.form,
            on_factors,
            batch_losses.logistic,
            shares.astype(dtype),
            fold,
            lam,
        )
        means = shares @ self.sample.targets
        means = np.hstack([means, 1 - means]) if means.shape[1] == 1 else means
        null = -xlogy(means, means).sum(axis=1)[fold]
        free = np.zeros((len(fold), self.sample.n_outputs, self._free.shape[1]))
        free[:, :, 0] = np.stack([self.base_rates(train) for train in trains])[fold]
        start = np.hstack([self._start(objective, shares, null), free.reshape(len(fold), -1)])
        minima = self._minimise(objective, start, null)
        models = np.arange(len(fold)).reshape(self._starts, len(trains), len(lams))
        return (
            objective,
            minima,
            np.take_along_axis(models, minima.objective[models].argmin(0)[None], 0)[0],
        )

    def _minimise(self, objective: BatchObjective, start: Array, null: Array) -> Minima:
        """A loss that is not convex starts from the logistic fit."""
        tol, passes = self.solving.tol, _PASSES_A_SWEEP * self.solving.max_iter
        if self.setting.loss == "logistic":
            return minimise_many(objective, start, null, tol, passes)
        minima = minimise_many(objective, start, null, _ROUGH * tol, passes)
        if self.setting.loss == "robust_logistic":
            robust = replace(objective, loss=batch_losses.robust)
            return minimise_many(robust, minima.points, null, tol, passes)
        sets, scores = [], objective.scores(minima.points, slice(None), self._free)[:, 0]
        for own, fold in zip(scores, objective.fold, strict=True):
            (train,) = np.nonzero(shares := objective.shares[fold].astype(float))
            sets.append((own[train], self.sample.response[train], shares[train]))
        warped = replace(objective, loss=partial(batch_losses.warped, estimate_warps(sets)))
        return minimise_many(warped, minima.points, null, tol, passes)

    def _start(self, objective: BatchObjective, shares: Array, null: Array) -> Array:
        """The contrast's leading part, at the size that a quadratic objective would give it.

        Further starts come from contrasts in which the samples have random weights.
        """
        rng, n = np.random.default_rng(self.solving.seed), len(self.sample)
        jitters = [np.ones(n), *rng.exponential(size=(self._starts - 1, n))]
        contrasts = np.concatenate([self._contrasts(shares * jitter) for jitter in jitters])
        source = np.repeat(np.arange(len(contrasts)), len(null) // len(contrasts))
        points = self.form.along(contrasts)
        coef = self.form.coefficients(points)
        gain, spread, size = (
            terms.sum(axis=(1, 2, 3))[source]
            for terms in (coef * contrasts, coef**2 * self.form.variances, coef**2)
        )
        ridge = 0 if objective.on_factors else 2 * objective.lam * size
        factors = gain.clip(0) / (objective.curvature(null) * spread + ridge + TINY)
        return self.form.scaled(points[source], factors)

    def _contrasts(self, shares: Array) -> Array:
        """The gradient at B = 0, less what the covariates explain of the targets."""
        residuals = []
        for row in shares:
            weighted = self._free.T * row
            effects = np.linalg.lstsq(weighted @ self._free, weighted @ self.sample.targets)[0]
            residuals.append((self.sample.targets - self._free @ effects).T * row)
        contrasts = np.vstack(residuals).astype(self.copy.table.dtype) @ self.copy.table
        return contrasts.reshape(-1, *self.form.shape).astype(float)
