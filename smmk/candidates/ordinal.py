"""Ordered classes along one direction: B_k = grade_k · B, as in adjacent-category regression."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from smmk.candidates.likelihood import Likelihood
from smmk.candidates.neighbours import first_ranks
from smmk.candidates.workload import Workload
from smmk.fitting.parametrisations import Parametrisation
from smmk.runtime.arrays import Array


class Ordinal(Likelihood):
    name = "ordinal"
    shown = True

    def is_valid(self, work: Workload) -> bool:
        return super().is_valid(work) and work.sample.grades is not None

    def first_ranks(self, work: Workload) -> list[int]:
        return first_ranks(self.setting, work)

    def parametrise(self, work: Workload, outputs: int, variances: Array) -> Parametrisation:
        assert work.sample.grades is not None
        spacing = _normal_scores(work.sample.means, work.sample.grades)
        return _Graded(outputs, variances, super().parametrise(work, 1, variances), spacing)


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
