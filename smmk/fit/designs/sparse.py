"""Low-rank linear models with few non-zero rows and columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from smmk.fit.designs.base import Design, Fit, Subproblem, Task
from smmk.fit.designs.dense import Assemble, factor_step
from smmk.fit.designs.factors import Factors
from smmk.fit.designs.working_copy import WorkingCopy
from smmk.fit.functions import Function
from smmk.runtime.arrays import Array
from smmk.solvers.problem import Problem, Solution

_SEEDS = 8  # large entries from which the first support is grown
_CURVATURE = 0.1  # a typical second derivative of the losses near a fit


@dataclass(frozen=True)
class Support:
    """A low-rank matrix on the given rows and columns, and the data restricted to them."""

    rows: Array
    columns: Array
    factors: Factors
    working: WorkingCopy

    def matrix(self, shape: tuple[int, int]) -> Array:
        full = np.zeros(shape)
        full[np.ix_(self.rows, self.columns)] = self.factors.matrix()
        return full


class SparseDesign(Design):
    """A sweep proposes another support, keeps it if the objective falls, then alternates."""

    n_blocks = 3

    def __init__(
        self,
        working: WorkingCopy,
        free: Array,
        rank: int,
        support: tuple[int, int],
        symmetric: bool,
        assemble: Assemble,
    ) -> None:
        self.working, self.free, self.assemble = working, free, assemble
        self.sizes = (min(support), min(support)) if symmetric else support
        self.rank, self.symmetric = min(rank, *self.sizes), symmetric
        self.variances, self.size = working.variances(), working.tiles.size

    def _stiffness(self, task: Task) -> Array:
        return 2 * task.lam + _CURVATURE * task.weights.sum() * self.variances

    def start(self, task: Task, rng: np.random.Generator | None) -> Support:
        contrast = task.contrast(self.free)
        if rng is not None:
            contrast = contrast * rng.exponential(size=len(contrast))
        pull = self.working.combine(contrast)
        promise = pull / np.sqrt(self._stiffness(task))
        # Dense singular vectors drown a small block in noise, so single columns are tried too.
        seeds = np.argsort(-np.abs(promise).max(axis=0))[:_SEEDS]
        starts = [Factors.leading(promise, self.rank, False).sides[1]]
        starts += [np.eye(promise.shape[1])[:, [column]] for column in seeds]
        _, rows, columns = max((self._truncate(promise, V, 4) for V in starts), key=lambda t: t[0])
        return self._support(rows, columns, pull)

    def _truncate(self, promise: Array, right: Array, rounds: int) -> tuple[float, Array, Array]:
        """Power iterations that keep only the strongest rows and columns."""
        for _ in range(rounds):
            rows = _largest(promise @ right, self.sizes[0])
            by_column = promise[rows].T @ np.linalg.qr(promise[rows] @ right)[0]
            if self.symmetric:  # a node counts both as a row and as a column
                rows = columns = _largest(np.hstack([promise @ right, by_column]), self.sizes[0])
            else:
                columns = _largest(by_column, self.sizes[1])
            _, values, turned = np.linalg.svd(promise[np.ix_(rows, columns)], full_matrices=False)
            right = np.zeros((promise.shape[1], self.rank))
            right[columns] = turned[: self.rank].T
        return values[: self.rank] @ values[: self.rank], rows, columns

    def _support(self, rows: Array, columns: Array, guess: Array) -> Support:
        factors = Factors.leading(guess[np.ix_(rows, columns)], self.rank, False)
        return Support(rows, columns, factors, self.working.restricted(rows, columns))

    def steps(self, block: int, fits: Sequence[Fit]) -> Iterator[Subproblem | None]:
        for fit in fits:
            support = self._proposal(fit) if block == 0 else fit.state
            if support is None:
                yield None
                continue
            step = factor_step([support.working], (support.factors,), max(block - 1, 0))
            yield replace(step, finish=partial(_finish, support, step), continues=block > 0)

    def _proposal(self, fit: Fit) -> Support | None:
        """The best support for a diagonal Newton step from the current fit, if it is new."""
        if fit.objective == np.inf:
            return None
        current, stiffness = fit.state.matrix(self.working.shape), self._stiffness(fit.task)
        descent = 2 * fit.task.lam * (self.working.combine(fit.duals) - current)
        target = current + descent / stiffness
        right = np.zeros((current.shape[1], self.rank))
        right[fit.state.columns] = fit.state.factors.sides[1]
        _, rows, columns = self._truncate(target * np.sqrt(stiffness), right, 1)
        if np.array_equal(rows, fit.state.rows) and np.array_equal(columns, fit.state.columns):
            return None
        support = self._support(rows, columns, target)
        left, right = support.factors.sides
        values = np.einsum("sk,st,tk->k", left, target[np.ix_(rows, columns)], right)
        return replace(support, factors=replace(support.factors, values=values))

    def function(self, states: Sequence[Support]) -> Function:
        return self.assemble([np.stack([state.matrix(self.working.shape) for state in states])])


def _largest(loadings: Array, count: int) -> Array:
    return np.sort(np.argsort(-(loadings**2).sum(axis=1), kind="stable")[:count])


def _finish(
    support: Support, step: Subproblem, problem: Problem, solution: Solution
) -> tuple[Support, float]:
    (factors,), penalty = step.finish(problem, solution)
    return replace(support, factors=factors), penalty
