"""The weighted convex problem that every solver takes, and the solution that it returns."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from smmk.runtime.arrays import TINY, Array
from smmk.solvers.derivatives import Warp
from smmk.solvers.losses import Loss


class Features(Protocol):
    """A matrix Z whose row i is `table[rows[i]]`, placed in block `blocks[i]` of the columns."""

    table: Array
    rows: Array
    blocks: Array

    def dot(self, weights: Array) -> Array:
        """Z @ weights."""

    def matrix(self) -> Any:
        """Z itself, as a NumPy or SciPy sparse array."""

    def newton_step(
        self,
        free: Array,
        weights: Array,
        slope: Array,
        curvature: Array,
        accuracy: float,
        small: float,
    ) -> tuple[Array, Array, float]:
        """The step in (w, γ) stacked, the step in the scores, and the Newton decrement.

        An iterative solve may stop at the relative residual `accuracy`, but must not understate
        a decrement that is below `small` by more than that.
        """


@dataclass(slots=True)
class Point:
    """Penalised weights w, free coefficients γ, and signed duals a (w = Zᵀa at the optimum)."""

    weights: Array
    free: Array
    duals: Array

    @property
    def penalty(self) -> float:
        return float(self.weights @ self.weights)


@dataclass(slots=True)
class Solution:
    point: Point
    scores: Array
    loss: float
    gap: float  # relative to the objective
    converged: bool

    @property
    def objective(self) -> float:
        return self.loss + self.point.penalty / 2


@dataclass(slots=True)
class Problem:
    """Minimise ‖w‖²/2 + Σ costs[i] · loss(labels[i] · score[i]), score = offset + Zw + Fγ."""

    features: Features
    free: Array
    offset: Array
    labels: Array
    costs: Array
    loss: Loss
    warp: Warp | None = None

    def scores(self, point: Point) -> Array:
        return self.features.dot(point.weights) + np.dot(self.free, point.free) + self.offset

    def certify_hinge(self, point: Point, tol: float) -> Solution:
        """Measure the duality gap of any point whose duals lie in their box."""
        scores = self.scores(point)
        shortfall = 1 - self.labels * scores
        loss = self.costs @ np.maximum(shortfall, 0)
        mismatch = point.weights - point.duals @ self.features.matrix()
        gap = loss - (self.labels * point.duals) @ shortfall + mismatch @ mismatch / 2
        # Unmet equality constraints are charged as if γ could still move by one margin.
        gap += np.abs(point.duals @ self.free).sum()
        gap /= loss + point.penalty / 2 + self.negligible
        return Solution(point, scores, loss, gap, gap <= tol)

    @property
    def negligible(self) -> float:
        """An objective this small is zero, as when a covariate separates the classes."""
        return 1e-12 * min(self.costs.sum(), 1.0) + TINY
