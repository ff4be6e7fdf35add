"""Low-rank and full-rank linear models on working copies of matrices."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from smmk.fit.designs.base import Design, Fit, Subproblem, Task, keep_weights
from smmk.fit.designs.factors import Factors, random_basis
from smmk.fit.designs.working_copy import WorkingCopy
from smmk.fit.functions import Function
from smmk.kernels.gram import GramRoot
from smmk.runtime.arrays import Array
from smmk.solvers.dense_features import DenseFeatures, inner_products
from smmk.solvers.problem import Problem, Solution

# Builds the fitted functions from one (K, d1, d2) array of coefficients for each copy.
Assemble = Callable[[list[Array]], Function]


class LowRankDesign(Design):
    """score = Σ_copies ⟨B, X⟩, each B of limited rank. A state holds one `Factors` a copy."""

    def __init__(
        self, copies: list[WorkingCopy], free: Array, rank: int, nuclear: bool, assemble: Assemble
    ) -> None:
        self.copies, self.free, self.rank, self.nuclear = copies, free, rank, nuclear
        self.assemble = assemble
        self.size = rank * sum(working.tiles.size for working in copies)

    def start(self, task: Task, rng: np.random.Generator | None) -> tuple[Factors, ...]:
        state = []
        for working in self.copies:
            rank = min(self.rank, *working.shape)
            if rng is None:
                difference = working.combine(task.contrast(self.free))
                state.append(Factors.leading(difference, rank, self.nuclear))
            else:
                left, right = (random_basis(rng, length, rank) for length in working.shape)
                state.append(Factors.along(left, right, self.nuclear))
        return self.resume(tuple(state))

    def resume(self, state: tuple[Factors, ...]) -> tuple[Factors, ...]:
        return tuple(f.sized(0.5 / p.scale) for f, p in zip(state, self.copies, strict=True))

    def steps(self, block: int, fits: Sequence[Fit]) -> Iterator[Subproblem]:
        for fit in fits:
            yield factor_step(self.copies, fit.state, block)

    def function(self, states: Sequence[tuple[Factors, ...]]) -> Function:
        by_copy = zip(*states, strict=True)
        return self.assemble([np.stack([f.matrix() for f in working]) for working in by_copy])


def factor_step(
    copies: Sequence[WorkingCopy], state: tuple[Factors, ...], block: int
) -> Subproblem:
    """The problem in one factor of each copy, the other factor being fixed."""
    side = (block + state[0].first) % 2
    current, bases = zip(*(factors.split(side) for factors in state), strict=True)
    table, column = np.empty((copies[0].n, sum(part.size for part in current))), 0
    for working, part, basis in zip(copies, current, bases, strict=True):
        working.project(side, basis, table, column)
        column += part.size
    weights = np.concatenate([part.ravel() for part in current])
    return Subproblem(DenseFeatures(table), weights, partial(_update_factors, state, side))


def _update_factors(
    state: tuple[Factors, ...], side: int, _: Problem, solution: Solution
) -> tuple[tuple[Factors, ...], float]:
    updated, weights = [], solution.point.weights
    for factors in state:
        old = factors.sides[side]
        updated.append(factors.updated(side, weights[: old.size].reshape(old.shape)))
        weights = weights[old.size :]
    return tuple(updated), sum(factors.penalty for factors in updated)


class FullRankDesign(Design):
    """No rank limit, so one convex problem. A state is its vector of weights."""

    n_blocks = 1

    def __init__(self, copies: list[WorkingCopy], free: Array, assemble: Assemble) -> None:
        self.copies, self.free, self.assemble = copies, free, assemble
        flat = [working.flat() for working in copies]
        self._flat = flat[0] if len(flat) == 1 else np.hstack(flat)
        self._root = None
        if self._flat.shape[1] > 1.5 * len(free):
            gram = inner_products(self._flat)
            self._root = GramRoot(gram, 1e-13 * gram.diagonal().max())
        self._features = DenseFeatures(self._root.table if self._root else self._flat)
        self.size = 20 * self._features.table.size

    def start(self, task: Task, rng: np.random.Generator | None) -> Array:
        return np.zeros(self._features.table.shape[1])

    def steps(self, block: int, fits: Sequence[Fit]) -> Iterator[Subproblem]:
        for fit in fits:
            yield Subproblem(self._features, fit.state, keep_weights)

    def function(self, states: Sequence[Array]) -> Function:
        weights = np.stack(states)
        if self._root:
            weights = np.stack([self._root.expand(row) for row in weights]) @ self._flat
        parts = np.split(weights, np.cumsum([working.mean.size for working in self.copies]), axis=1)
        return self.assemble(
            [part.reshape(-1, *p.shape) for part, p in zip(parts, self.copies, strict=False)]
        )
