"""Features held as an ordinary matrix."""

from functools import lru_cache

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from smmk.arrays import Array, compiled

_MAX_DIRECT_WIDTH = 3000


@compiled
def _conjugate_gradients(
    table: Array, free: Array, weights: Array, slope: Array, curvature: Array,
    accuracy: float, small: float, max_iterations: int,
) -> tuple[Array, Array, Array, bool]:  # fmt: skip
    """Solve the Newton system; return the gradient, the step, the scores' step, and success."""
    n, width = table.shape
    size = width + free.shape[1]
    gradient, scaling, step = np.zeros(size), np.zeros(size), np.zeros(size)
    residual, direction, product = np.zeros(size), np.zeros(size), np.zeros(size)
    shift, moved = np.zeros(n), np.zeros(n)
    for i in range(n):
        first, second = slope[i], curvature[i]
        for k in range(width):
            gradient[k] += first * table[i, k]
            scaling[k] += second * table[i, k] * table[i, k]
        for k in range(size - width):
            gradient[width + k] += first * free[i, k]
            scaling[width + k] += (second + 1e-9 * abs(first)) * free[i, k] * free[i, k]
    typical = 0.0
    for k in range(width):
        gradient[k] += weights[k]
        typical += 1 / (1 + scaling[k]) / width
    energy = 0.0
    for k in range(size):
        # With few samples, a pure Jacobi scaling would scatter the many unit eigenvalues.
        blended = 1 + (scaling[k] + 0.1 / typical) if k < width else scaling[k] + 1e-300
        scaling[k], residual[k] = 1 / blended, -gradient[k]
        direction[k] = scaling[k] * residual[k]
        energy += direction[k] * residual[k]
    goal, decrement, solved = accuracy * accuracy * energy, 0.0, energy == 0

    for _ in range(max_iterations):
        if solved:
            break
        for k in range(size):
            product[k] = direction[k] if k < width else 1e-12 * direction[k] / scaling[k]
        for i in range(n):
            along = 0.0
            for k in range(width):
                along += table[i, k] * direction[k]
            for k in range(size - width):
                along += free[i, k] * direction[width + k]
            moved[i] = along
            along *= curvature[i]
            for k in range(width):
                product[k] += along * table[i, k]
            for k in range(size - width):
                product[width + k] += along * free[i, k]
        bend, previous, energy = 0.0, energy, 0.0
        for k in range(size):
            bend += direction[k] * product[k]
        length = previous / bend
        decrement += length * previous
        for i in range(n):
            shift[i] += length * moved[i]
        for k in range(size):
            step[k] += length * direction[k]
            residual[k] -= length * product[k]
            energy += scaling[k] * residual[k] * residual[k]
        for k in range(size):
            direction[k] = scaling[k] * residual[k] + energy / previous * direction[k]
        unseen = 0.0
        for k in range(width):
            unseen += residual[k] * residual[k]
        # The penalty's unit curvature bounds what the residual can hide. That matters only
        # when the decrement is small enough to end the fit.
        solved = energy <= goal and (decrement > small or unseen <= small)
    return gradient, step, shift, solved


@lru_cache(maxsize=8)
def _one_block(n: int) -> tuple[Array, Array]:
    return np.arange(n, dtype=np.uint32), np.zeros(n, dtype=np.uint32)


class DenseFeatures:
    """A C-ordered float64 matrix with a row for each sample."""

    def __init__(self, table: Array) -> None:
        self.table = table
        self.rows, self.blocks = _one_block(len(table))

    def dot(self, weights: Array) -> Array:
        return self.table @ weights

    def matrix(self) -> Array:
        return self.table

    def newton_step(
        self,
        free: Array,
        weights: Array,
        slope: Array,
        curvature: Array,
        accuracy: float,
        small: float,
    ) -> tuple[Array, Array, float]:
        width = len(weights)
        # Conjugate gradients get about the time that a factorisation would take.
        iterations = 15 + max(width, width * width // len(slope)) // 5
        gradient, step, shift, solved = _conjugate_gradients(
            self.table, free, weights, slope, curvature, accuracy, small, min(iterations, 500)
        )
        if not solved and width <= _MAX_DIRECT_WIDTH:
            scaled = np.hstack([self.table, free])
            scaled *= np.sqrt(curvature + 1e-9 * np.abs(slope))[:, None]
            hessian = scaled.T @ scaled
            ridge = (np.arange(len(step)) < width) + 1e-12 * hessian.diagonal() + 1e-300
            hessian[np.diag_indices_from(hessian)] += ridge
            step = -cho_solve(cho_factor(hessian, check_finite=False), gradient, check_finite=False)
            shift = self.table @ step[:width] + free @ step[width:]
        return step, shift, -float(gradient @ step)
