"""Linear models by maximum likelihood, for many folds and penalties at once.

A fold is a vector of weights that is zero on its held-out samples, so X is copied only once.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import xlogy

from smmk.data.covariates import whitened
from smmk.fit.base_model import BaseModel
from smmk.fit.batch_objective import BatchObjective
from smmk.fit.functions import linear_function
from smmk.fit.parametrisations import FullRank, Parametrisation
from smmk.fit.rotated import RotatedCopy
from smmk.fit.setting import Setting
from smmk.fit.solving import SolverSettings
from smmk.link.fitting import estimate_warps
from smmk.response.sample import Sample
from smmk.runtime.arrays import TINY, Array
from smmk.solvers.quasi_newton import MEMORY, Minima, minimise_many

_PASSES_A_SWEEP = 10  # a sweep of the alternating loop does about this much for a fit
_SMALL = 20_000  # values of X, below which double precision costs no more than single
_LEAST_MEMORY = 2**25  # bytes that a batch may take even if X is smaller
_ROUGH = 10  # times the tolerance, for a fit that is only the start of another


class BatchedFits:
    """Linear models of one setting on one sample."""

    def __init__(self, sample: Sample, setting: Setting) -> None:
        self.sample, self.setting = sample, setting
        self._free, self._back = whitened(sample.covariates)

    def _weights(self, train: Array | slice) -> Array:
        """Each sample's weight in the objective of a fit on `train`."""
        sample, weights = self.sample, np.zeros(len(self.sample))
        weights[train] = sample.shares[train] * sample.sample_weight.sum()
        return weights / sample.sample_weight[train].sum()

    def null_scores(self, train: Array | slice) -> Array:
        """(outputs,) scores of the model that ignores X and the covariates."""
        assert self.setting.loss.null_score is not None
        return self.setting.loss.null_score(
            np.average(self.sample.targets, 0, self._weights(train))
        )

    def held_out(
        self, folds: Sequence[tuple[Array | slice, Array, Array]], lams: Array
    ) -> Iterator[Array]:
        """For each (train, test, test's covariates), the scores (penalties, test, outputs)."""
        raise NotImplementedError

    def base_models(self, make: Callable[..., BaseModel], lam: float) -> list[BaseModel]:
        """The fit to all the data. `make` takes an output's fields from its function on."""
        raise NotImplementedError


class LikelihoodFits(BatchedFits):
    """By the logistic or multinomial likelihood. `is_ridge` says that B is not constrained."""

    def __init__(
        self, sample: Sample, setting: Setting, is_ridge: bool, symmetric: bool,
        solving: SolverSettings,
    ) -> None:  # fmt: skip
        super().__init__(sample, setting)
        self.solving, self._symmetric = solving, symmetric
        self._starts = 1 if is_ridge else solving.n_init
        X, n = sample.inputs, len(sample)
        dtype = np.float64 if X.size <= _SMALL else solving.dtype
        self._coordinates = setting.penalty.coordinates(X, setting.rank)
        self.copy = RotatedCopy(X, self._coordinates, setting.penalty.rotates, dtype)
        entries = self.copy.table.shape[1]
        # The eigendecomposition takes n³ operations, and saves about 100 passes of n · entries.
        if is_ridge and n < entries and n * n < 100 * entries:
            self.copy.to_components()
        variances = self.copy.variances()

        def own(outputs: int) -> Parametrisation:
            if is_ridge:
                return FullRank(outputs, variances)
            return setting.penalty.parametrise(outputs, variances, setting.rank)

        self.factors = setting.form.parametrise(sample, setting.rank, own)

    def held_out(
        self, folds: Sequence[tuple[Array | slice, Array, Array]], lams: Array
    ) -> Iterator[Array]:
        outputs, d1, d2 = self.factors.shape
        width = self.factors.along(np.ones((1, outputs, d1, d2))).size
        values = len(self.sample) + 3 * outputs * d1 * d2 + (2 * MEMORY + 8) * width
        room = max(self.copy.table.nbytes, _LEAST_MEMORY)
        together = max(1, room // (8 * values * len(lams) * self._starts))
        for first in range(0, len(folds), together):
            batch = folds[first : first + together]
            objective, minima, best = self._solve([train for train, _, _ in batch], lams)
            for (_, test, covariates), models in zip(batch, best, strict=True):
                scores = objective.scores(minima.points[models], test, covariates @ self._back)
                yield scores.swapaxes(1, 2)

    def base_models(self, make: Callable[..., BaseModel], lam: float) -> list[BaseModel]:
        objective, minima, (best,) = self._solve([slice(None)], np.array([lam]))
        own, free = objective.split(minima.points[best])
        coef = self.copy.original(self.factors.coefficients(own)[0])
        coef = self.setting.penalty.cleaned(coef, self.solving.tol)
        history = minima.history[:, best[0]] * self._weights(slice(None)).sum()
        history = history[~np.isnan(history)][::-_PASSES_A_SWEEP][::-1]
        return [
            make(
                linear_function(matrix[None], self.copy.mean, self._coordinates, self._symmetric),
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
            self.factors,
            on_factors,
            shares.astype(dtype),
            fold,
            lam,
        )
        means = shares @ self.sample.targets
        means = np.hstack([means, 1 - means]) if means.shape[1] == 1 else means
        null = -xlogy(means, means).sum(axis=1)[fold]
        free = np.zeros((len(fold), self.sample.n_outputs, self._free.shape[1]))
        free[:, :, 0] = np.stack([self.null_scores(train) for train in trains])[fold]
        start = np.hstack([self._start(objective, shares, null), free.reshape(len(fold), -1)])
        minima = self._minimise(objective, start, null)
        models = np.arange(len(fold)).reshape(self._starts, len(trains), len(lams))
        return (
            objective,
            minima,
            np.take_along_axis(models, minima.objective[models].argmin(0)[None], 0)[0],
        )

    def _minimise(self, objective: BatchObjective, start: Array, null: Array) -> Minima:
        """A fit that learns its link starts from the logistic one."""
        tol, passes = self.solving.tol, _PASSES_A_SWEEP * self.solving.max_iter
        if not self.setting.loss.learns_link:
            return minimise_many(objective, start, null, tol, passes)
        minima = minimise_many(objective, start, null, _ROUGH * tol, passes)
        sets, scores = [], objective.scores(minima.points, slice(None), self._free)[:, 0]
        for own, fold in zip(scores, objective.fold, strict=True):
            (train,) = np.nonzero(shares := objective.shares[fold].astype(float))
            sets.append((own[train], self.sample.y[train], shares[train]))
        warped = replace(objective, warps=estimate_warps(sets))
        return minimise_many(warped, minima.points, null, tol, passes)

    def _start(self, objective: BatchObjective, shares: Array, null: Array) -> Array:
        """The contrast's leading part, at the size that a quadratic objective would give it.

        Further starts come from contrasts in which the samples have random weights.
        """
        rng, n = np.random.default_rng(self.solving.seed), len(self.sample)
        jitters = [np.ones(n), *rng.exponential(size=(self._starts - 1, n))]
        contrasts = np.concatenate([self._contrasts(shares * jitter) for jitter in jitters])
        source = np.repeat(np.arange(len(contrasts)), len(null) // len(contrasts))
        points = self.factors.along(contrasts)
        coef = self.factors.coefficients(points)
        gain, spread, size = (
            terms.sum(axis=(1, 2, 3))[source]
            for terms in (coef * contrasts, coef**2 * self.factors.variances, coef**2)
        )
        ridge = 0 if objective.on_factors else 2 * objective.lam * size
        factors = gain.clip(0) / (objective.curvature(null) * spread + ridge + TINY)
        return self.factors.scaled(points[source], factors)

    def _contrasts(self, shares: Array) -> Array:
        """The gradient at B = 0, less what the covariates explain of the targets."""
        residuals = []
        for row in shares:
            weighted = self._free.T * row
            effects = np.linalg.lstsq(weighted @ self._free, weighted @ self.sample.targets)[0]
            residuals.append((self.sample.targets - self._free @ effects).T * row)
        contrasts = np.vstack(residuals).astype(self.copy.table.dtype) @ self.copy.table
        return contrasts.reshape(-1, *self.factors.shape).astype(float)
