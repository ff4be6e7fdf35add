"""B = U S Uᵀ for networks. U enters twice, so its step is taken in the tangent space."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from smmk.fit.designs.base import Design, Fit, Subproblem, Task
from smmk.fit.designs.dense import Assemble
from smmk.fit.designs.factors import random_basis
from smmk.fit.designs.working_copy import WorkingCopy
from smmk.fit.functions import Function
from smmk.fit.parametrisations import leading_eigenpairs
from smmk.runtime.arrays import Array
from smmk.solvers.dense_features import DenseFeatures
from smmk.solvers.problem import Problem, Solution

_LENGTHS = (1, 0.4, 0.1, 0.02)  # of the step, tried until one lowers the objective


@dataclass
class Eigenspace:
    basis: Array  # U, orthonormal
    core: Array  # S
    target: Array | None = None  # the best matrix of the tangent space, until it has been used

    def matrix(self) -> Array:
        return self.basis @ self.core @ self.basis.T


class SymmetricDesign(Design):
    """A sweep fits S, finds the best matrix UWᵀ + WUᵀ, and moves U towards its eigenvectors."""

    n_blocks = 2 + len(_LENGTHS)

    def __init__(self, working: WorkingCopy, free: Array, rank: int, assemble: Assemble) -> None:
        self.working, self.free, self.rank, self.assemble = working, free, rank, assemble
        self.size = rank * working.tiles.size

    def start(self, task: Task, rng: np.random.Generator | None) -> Eigenspace:
        if rng is None:
            basis = leading_eigenpairs(self.working.combine(task.contrast(self.free)), self.rank)[1]
        else:
            basis = random_basis(rng, self.working.shape[0], self.rank)
        return Eigenspace(basis, np.zeros((self.rank, self.rank)))

    def resume(self, state: Eigenspace) -> Eigenspace:
        return replace(state, target=None)

    def _times(self, basis: Array) -> Array:
        """X_i U, of shape (n, d, rank)."""
        table = np.empty((self.working.n, basis.size))
        self.working.project(0, basis, table, 0)
        return table.reshape(-1, *basis.shape)

    def steps(self, block: int, fits: Sequence[Fit]) -> Iterator[Subproblem | None]:
        for fit in fits:
            state = fit.state
            if block == 0:
                yield self._core_step(state.basis, state.matrix(), continues=True)
            elif block == 1:
                yield self._tangent_step(state)
            elif state.target is None:
                yield None
            else:
                moved = state.matrix() + _LENGTHS[block - 2] * (state.target - state.matrix())
                yield self._core_step(leading_eigenpairs(moved, self.rank)[1], moved, False)

    def _core_step(self, basis: Array, guess: Array, continues: bool) -> Subproblem:
        table = (basis.T @ self._times(basis)).reshape(self.working.n, -1)
        weights = (basis.T @ guess @ basis).ravel()
        return Subproblem(
            DenseFeatures(table), weights, partial(_with_core, basis), None, continues
        )

    def _tangent_step(self, state: Eigenspace) -> Subproblem:
        """Weights UA + N, with N ⊥ U, stand for UAUᵀ + (NUᵀ + UNᵀ) / √2, of the same norm."""
        basis, times = state.basis, self._times(state.basis)
        inside = basis @ (basis.T @ times)
        table = (inside + np.sqrt(2) * (times - inside)).reshape(self.working.n, -1)
        weights = (basis @ state.core).ravel()
        return Subproblem(DenseFeatures(table), weights, partial(_with_target, state), None, False)

    def function(self, states: Sequence[Eigenspace]) -> Function:
        return self.assemble([np.stack([state.matrix() for state in states])])


def _with_core(basis: Array, _: Problem, solution: Solution) -> tuple[Eigenspace, float]:
    core = solution.point.weights.reshape(basis.shape[1], -1)
    return Eigenspace(basis, (core + core.T) / 2), solution.point.penalty


def _with_target(state: Eigenspace, _: Problem, solution: Solution) -> tuple[Eigenspace, float]:
    """The solution has twice the rank, so an infinite penalty keeps the loop from taking it."""
    basis, weights = state.basis, solution.point.weights.reshape(state.basis.shape)
    inside = basis @ (basis.T @ weights)
    half = (inside / 2 + (weights - inside) / np.sqrt(2)) @ basis.T
    state.target = half + half.T
    return state, np.inf
