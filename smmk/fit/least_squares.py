"""Ridge regression on a table, for many folds and penalties, from one pass over the samples."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from smmk.fit.base_model import BaseModel
from smmk.fit.batched import BatchedFits
from smmk.fit.functions import LinearFunction
from smmk.fit.setting import Setting
from smmk.response.sample import Sample
from smmk.runtime.arrays import Array
from smmk.runtime.parallel import stop_if_interrupted

_ROUNDING = 1e-12  # of the largest diagonal entry; it keeps a covariate that a fold lacks at zero


class LeastSquaresFits(BatchedFits):
    """For the loss (label - score)² and (n, width, 1) inputs."""

    def __init__(self, sample: Sample, setting: Setting) -> None:
        super().__init__(sample, setting)
        table, self.labels = sample.inputs[:, :, 0], 2 * sample.targets - 1
        self._mean, self._width = table.mean(axis=0), table.shape[1]
        self._design = np.hstack([table - self._mean, self._free])
        self._moments = self._weighted_products(slice(None), sample.weights)

    def _weighted_products(self, rows: Array | slice, weights: Array) -> Array:
        scaled = self._design[rows] * np.sqrt(weights)[:, None]
        return scaled.T @ scaled

    def _solve(self, train: Array | slice, lams: Array) -> Array:
        """(penalties, columns, outputs). The rows that are left out come off the moments."""
        sample, weights = self.sample, np.zeros(len(self.sample))
        weights[train] = sample.weights[train]
        (absent,) = np.nonzero(weights == 0)
        moments = self._moments - self._weighted_products(absent, sample.weights[absent])
        pulls = self._design.T @ (weights[:, None] * self.labels)
        diagonal, penalised = moments.diagonal(), np.arange(len(moments)) < self._width
        floors = _ROUNDING * np.where(penalised, diagonal[penalised].max(), weights.sum())
        solutions = []
        for lam in lams * sample.sample_weight[train].sum() / sample.response.span:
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

    def base_models(self, make: Callable[..., BaseModel], lam: float) -> list[BaseModel]:
        sample, (solution,) = self.sample, self._solve(slice(None), np.array([lam]))
        coef, free = solution[: self._width].T, self._back @ solution[self._width :]
        misfit = sample.weights @ (self.labels - self._design @ solution) ** 2
        objectives = misfit * sample.response.span / sample.sample_weight.sum() + lam * (
            coef**2
        ).sum(axis=1)
        return [
            make(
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
