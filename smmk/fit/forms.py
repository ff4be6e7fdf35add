"""Forms of linear model that a response may call for. Each is fitted by likelihood."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtri

from smmk.fit.parametrisations import OwnFactors, Parametrisation, product, unit
from smmk.fit.penalties import Penalty
from smmk.response.classes import Classes
from smmk.response.sample import Sample
from smmk.runtime.arrays import Array
from smmk.solvers.losses import Loss

_POWER_STEPS = 4  # enough for a start


@dataclass(frozen=True)
class Form:
    """Each output has a B of its own, which is fitted to the targets as they are."""

    name: ClassVar[str] = ""

    def allows(self, penalty: Penalty, loss: Loss) -> bool:
        return True

    def first_ranks(self, usual: list[int]) -> list[int]:
        return usual

    def is_ridge(self, penalty: Penalty, rank: int, shape: tuple[int, int]) -> bool:
        """Whether B is free, so that the fit can go on to the principal components of X."""
        return penalty.is_ridge(rank, shape)

    def fitted_to(self, sample: Sample) -> Sample:
        return sample

    def parametrise(
        self, sample: Sample, rank: int, own: Callable[[int], Parametrisation]
    ) -> Parametrisation:
        """`own` gives the penalty's parametrisation for a number of outputs."""
        return own(sample.n_outputs)


@dataclass(frozen=True)
class Ranked(Form):
    """A direction for a long-tailed response, from its ranks. The link still estimates the mean."""

    name = "ranked"

    def allows(self, penalty: Penalty, loss: Loss) -> bool:
        return not loss.learns_link

    def fitted_to(self, sample: Sample) -> Sample:
        ranks = pd.DataFrame(sample.targets).rank().to_numpy()
        return replace(sample, targets=(ranks - 0.5) / len(ranks))


@dataclass(frozen=True)
class CommonFactors(Form):
    """Classes that share their row and column factors: B_k = U diag(φ_k) Vᵀ."""

    name = "common factors"

    def allows(self, penalty: Penalty, loss: Loss) -> bool:
        return not (penalty.on_factors or penalty.keeps_symmetry)

    def first_ranks(self, usual: list[int]) -> list[int]:
        return [1, min(2, max(usual))]

    def is_ridge(self, penalty: Penalty, rank: int, shape: tuple[int, int]) -> bool:
        return False

    def parametrise(
        self, sample: Sample, rank: int, own: Callable[[int], Parametrisation]
    ) -> Parametrisation:
        return _Trilinear(sample.n_outputs, own(1).variances, rank)


@dataclass(frozen=True)
class Ordinal(Form):
    """Ordered classes along one direction: B_k = g_k B, as in adjacent-category regression."""

    name = "ordinal"

    def parametrise(
        self, sample: Sample, rank: int, own: Callable[[int], Parametrisation]
    ) -> Parametrisation:
        assert isinstance(sample.response, Classes) and sample.response.grades is not None
        direction, spacing = own(1), _normal_scores(sample.means, sample.response.grades)
        return _Graded(sample.n_outputs, direction.variances, direction, spacing)


PLAIN = Form()
FORMS = {form.name: form for form in (Ordinal(), CommonFactors(), PLAIN, Ranked())}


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


def _normal_scores(shares: Array, grades: Array) -> Array:
    """Each class's mean, if the classes are slices of a normal variable; centred, of length 1."""
    order = np.argsort(grades)
    cuts = ndtri(np.cumsum(shares[order])[:-1])
    density = np.concatenate([[0], np.exp(-(cuts**2) / 2), [0]])
    means = np.empty(len(shares))
    means[order] = -np.diff(density) / shares[order]
    means -= means.mean()
    return means / np.linalg.norm(means)


@dataclass(frozen=True)
class _Graded(Parametrisation):
    direction: Parametrisation
    spacing: Array

    def _pooled(self, by_class: Array) -> Array:
        return np.einsum("k,mkst->mst", self.spacing, by_class)[:, None]

    def along(self, contrasts: Array) -> Array:
        return self.direction.along(self._pooled(contrasts))

    def scaled(self, points: Array, factors: Array) -> Array:
        return self.direction.scaled(points, factors)

    def coefficients(self, points: Array) -> Array:
        return self.direction.coefficients(points) * self.spacing[:, None, None]

    def pull_back(
        self, points: Array, gradient: Array, curvature: Array, ridge: Array
    ) -> tuple[Array, Array]:
        return self.direction.pull_back(points, self._pooled(gradient), curvature, ridge)
