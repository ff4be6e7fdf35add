"""Classes that share their row and column factors: B_k = U diag(φ_k) Vᵀ."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from smmk.candidates.likelihood import Likelihood
from smmk.candidates.results import Result
from smmk.candidates.workload import Workload
from smmk.fitting.parametrisations import OwnFactors, Parametrisation, product, unit
from smmk.fitting.spaces import Space
from smmk.runtime.arrays import Array

_POWER_STEPS = 4


class CommonFactors(Likelihood):
    name = "common factors"
    shown = True

    def is_valid(self, work: Workload) -> bool:
        several = work.sample.n_outputs > 1
        penalty = self.setting.penalty
        has_factors = not (penalty.on_factors or penalty.keeps_symmetry)
        return super().is_valid(work) and several and has_factors

    def first_ranks(self, work: Workload) -> list[int]:
        return work.grid.rank or [min(2, *work.space.shape)]

    def neighbours(self, work: Workload, bests: list[Result]) -> Iterator[Self]:
        yield from super().neighbours(work, bests)
        if work.grid.rank is None:
            yield self.varied(rank=1)

    def is_full_rank(self, work: Workload) -> bool:
        return False

    def is_safe(self, space: Space) -> bool:
        return False

    def parametrise(self, work: Workload, outputs: int, variances: Array) -> Parametrisation:
        return _Trilinear(outputs, variances, self.setting.rank)


@dataclass(frozen=True)
class _Trilinear(OwnFactors):
    def _split_three(self, points: Array) -> tuple[Array, Array, Array]:
        _, d1, d2 = self.shape
        stacked = points.reshape(len(points), 1, -1, self.rank)
        return stacked[:, :, :d1], stacked[:, :, d1 : d1 + d2], stacked[:, 0, d1 + d2 :, None]

    def along(self, contrasts: Array) -> Array:
        """Rank-one terms, taken off one after another."""
        rest, terms = contrasts.copy(), []
        models = np.arange(len(rest))
        for _ in range(self.rank):
            strongest = rest[models, (rest**2).sum(axis=(2, 3)).argmax(axis=1)]
            right = unit(strongest[models, (strongest**2).sum(axis=2).argmax(axis=1)])
            left = unit((strongest @ right[..., None])[..., 0])
            for _ in range(_POWER_STEPS):
                by_row = (rest @ right[:, None, :, None])[..., 0]
                loadings = (by_row @ left[..., None])[..., 0]
                left = unit((loadings[:, None] @ by_row)[:, 0])
                by_column = (left[:, None, None] @ rest)[:, :, 0]
                right = unit((loadings[:, None] @ by_column)[:, 0])
            loadings = (by_column @ right[..., None])[..., 0]
            rest -= loadings[:, :, None, None] * (left[:, :, None] * right[:, None])[:, None]
            size = np.linalg.norm(loadings, axis=1, keepdims=True)
            terms.append(np.hstack([left, right, unit(loadings)]) * np.cbrt(size))
        return np.stack(terms, axis=2).reshape(len(rest), -1)

    def scaled(self, points: Array, factors: Array) -> Array:
        return points * np.cbrt(factors)[:, None]

    def coefficients(self, points: Array) -> Array:
        left, right, loadings = self._split_three(points)
        return product(left * loadings, right)

    def pull_back(
        self, points: Array, gradient: Array, curvature: Array, ridge: Array
    ) -> tuple[Array, Array]:
        left, right, loadings = self._split_three(points)
        by_row, by_column = gradient @ right, gradient.swapaxes(2, 3) @ left
        slopes = [(by_row * loadings).sum(1), (by_column * loadings).sum(1), (by_row * left).sum(2)]
        sides = self._diagonal(left, right, curvature, ridge)[:, 0]
        on_loadings = (sides[:, : self.shape[1]] * left[:, 0] ** 2).sum(axis=1, keepdims=True)
        diagonal = [sides * (loadings**2).sum(axis=1), on_loadings.repeat(self.shape[0], axis=1)]
        return np.hstack(slopes).reshape(points.shape), np.hstack(diagonal).reshape(points.shape)
