"""Features held as an ordinary matrix."""

from functools import lru_cache

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from smmk.runtime.arrays import TINY, Array, compiled
from smmk.runtime.parallel import WORK_PER_CALL, stop_if_interrupted

_MAX_DIRECT_WIDTH = 3000
_STRIP = 256  # rows: enough for BLAS to run at full speed


def inner_products(rows: Array) -> Array:
    """rows @ rows.T, in strips with a chance for Ctrl-C after each."""
    out = np.empty((len(rows), len(rows)), rows.dtype)
    for begin in range(0, len(rows), _STRIP):
        end = begin + _STRIP
        strip = rows[begin:end]
        out[begin:end, begin:end] = strip @ strip.T
        out[begin:end, :begin] = strip @ rows[:begin].T
        out[:begin, begin:end] = out[begin:end, :begin].T
        stop_if_interrupted()
    return out


@compiled
def _newton_system(
    table: Array, free: Array, weights: Array, slope: Array, curvature: Array
) -> tuple[Array, float]:
    """The vectors from which `_conjugate_gradients` starts, and the residual's energy."""
    n, width = table.shape
    size = width + free.shape[1]
    vectors = np.zeros((5, size))
    gradient, scaling, residual, direction = vectors[0], vectors[2], vectors[3], vectors[4]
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
        blended = 1 + (scaling[k] + 0.1 / typical) if k < width else scaling[k] + TINY
        scaling[k], residual[k] = 1 / blended, -gradient[k]
        direction[k] = scaling[k] * residual[k]
        energy += direction[k] * residual[k]
    return vectors, energy


@compiled
def _conjugate_gradients(
    table: Array, free: Array, curvature: Array, vectors: Array, shift: Array,
    energy: float, decrement: float, goal: float, small: float, iterations: int,
) -> tuple[float, float, bool]:  # fmt: skip
    """Advance `vectors` and the scores' `shift` in place; return energy, decrement and success."""
    n, width = table.shape
    size = width + free.shape[1]
    step, scaling, residual, direction = vectors[1], vectors[2], vectors[3], vectors[4]
    product, moved, solved = np.zeros(size), np.zeros(n), energy == 0
    for _ in range(iterations):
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
    return energy, decrement, solved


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
        iterations = min(15 + max(width, width * width // len(slope)) // 5, 500)
        per_call = 1 + int(WORK_PER_CALL / (2 * self.table.size + 1))
        vectors, energy = _newton_system(self.table, free, weights, slope, curvature)
        shift, decrement, goal = np.zeros(len(slope)), 0.0, accuracy * accuracy * energy
        for done in range(0, iterations, per_call):
            energy, decrement, solved = _conjugate_gradients(
                self.table, free, curvature, vectors, shift, energy, decrement, goal, small,
                min(per_call, iterations - done),
            )  # fmt: skip
            if solved:
                break
            stop_if_interrupted()
        gradient, step = vectors[0], vectors[1]
        if not solved and width <= _MAX_DIRECT_WIDTH:
            scaled = np.hstack([self.table, free])
            scaled *= np.sqrt(curvature + 1e-9 * np.abs(slope))[:, None]
            hessian = inner_products(scaled.T)
            ridge = (np.arange(len(step)) < width) + 1e-12 * hessian.diagonal() + TINY
            hessian[np.diag_indices_from(hessian)] += ridge
            step = -cho_solve(cho_factor(hessian, check_finite=False), gradient, check_finite=False)
            shift = self.table @ step[:width] + free @ step[width:]
        return step, shift, -float(gradient @ step)
