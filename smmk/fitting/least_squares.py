"""Ridge regression on a table, for many folds and penalties, from one pass over the samples."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from smmk.fitting.base_model import BaseModel
from smmk.fitting.functions import LinearFunction
from smmk.fitting.setting import Setting
from smmk.inputs.covariates import whitened
from smmk.inputs.sample import Sample
from smmk.runtime.arrays import Array
from smmk.runtime.parallel import stop_if_interrupted

_ROUNDING = 1e-12  # of the largest diagonal entry; it keeps a covariate that a fold lacks at zero


class LeastSquaresFits:
    """Like `LikelihoodFits`, for the loss (label - score)² and (n, width, 1) inputs."""

    def __init__(self, sample: Sample, setting: Setting) -> None:
        self.sample, self.setting, self.labels = sample, setting, 2 * sample.targets - 1
        free, self._back = whitened(sample.covariates)
        table = sample.inputs[:, :, 0]
        self._mean, self._width = table.mean(axis=0), table.shape[1]
        self._design = np.hstack([table - self._mean, free])
        self._moments = self._weighted_products(slice(None), sample.weights)

    def _weighted_products(self, rows: Array | slice, weights: Array) -> Array:
        scaled = self._design[rows] * np.sqrt(weights)[:, None]
        return scaled.T @ scaled

    def _weights(self, train: Array | slice) -> Array:
        weights = np.zeros(len(self.sample))
        weights[train] = self.sample.weights[train]
        return weights

    def base_rates(self, train: Array | slice) -> Array:
        return np.average(self.labels, 0, self._weights(train))

    def _solve(self, train: Array | slice, lams: Array) -> Array:
        """(penalties, columns, outputs). The rows that are left out come off the moments."""
        sample, weights = self.sample, self._weights(train)
        (absent,) = np.nonzero(weights == 0)
        moments = self._moments - self._weighted_products(absent, sample.weights[absent])
        pulls = self._design.T @ (weights[:, None] * self.labels)
        diagonal, penalised = moments.diagonal(), np.arange(len(moments)) < self._width
        floors = _ROUNDING * np.where(penalised, diagonal[penalised].max(), weights.sum())
        solutions = []
        for lam in lams * sample.sample_weight[train].sum() / sample.span:
            stop_if_interrupted()
            ridged = moments.copy().T  # in LAPACK's order
            np.fill_diagonal(ridged, diagonal + np.maximum(lam * penalised, floors))
            factor = cho_factor(ridged, lower=True, overwrite_a=True, check_finite=False)
            solutions.append(cho_solve(factor, pulls, check_finite=False))
        return np.stack(solutions)

    def held_out(
        self, folds: Sequence[tuple[Array | slice, Array, Array]], lams: Array
    ) -> Iterator[Array]:
        for train, test, covariates in folds:
            design = np.hstack([self._design[test, : self._width], covariates @ self._back])
            yield design @ self._solve(train, lams)

    def base_models(self, kind: str, lam: float, symmetric: bool) -> list[BaseModel]:
        sample, (solution,) = self.sample, self._solve(slice(None), np.array([lam]))
        coef, free = solution[: self._width].T, self._back @ solution[self._width :]
        misfit = sample.weights @ (self.labels - self._design @ solution) ** 2
        objectives = misfit * sample.span / sample.sample_weight.sum() + lam * (coef**2).sum(axis=1)
        return [
            BaseModel(
                kind,
                self.setting,
                (lam,),
                LinearFunction(coef[k, None, :, None], -coef[k, None] @ self._mean),
                free[:, [k]],
                objectives[[k]],
                np.zeros(1),
                np.ones(1, bool),
                [objectives[[k]]],
                "cholesky",
            )
            for k in range(len(coef))
        ]
