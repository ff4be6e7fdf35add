"""The lasso as a run of ridge problems: |b| lies below b² / (2|b₀|) + |b₀| / 2, and touches it."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from smmk.fit.designs.base import Design, Fit, Subproblem, Task
from smmk.fit.designs.dense import Assemble
from smmk.fit.designs.working_copy import WorkingCopy
from smmk.fit.functions import Function
from smmk.runtime.arrays import TINY, Array
from smmk.solvers.dense_features import DenseFeatures
from smmk.solvers.problem import Problem, Solution

_REVIVED = 0.02  # of the largest entry, since one near zero would take many steps to grow back
_GONE = 1e-9  # of the largest entry; smaller ones leave the problem, which makes it cheaper


class LassoDesign(Design):
    """A state is B, flattened."""

    n_blocks = 4  # each step gains little, so a sweep has several

    def __init__(self, working: WorkingCopy, free: Array, assemble: Assemble) -> None:
        self.shape, self.free, self.assemble = working.shape, free, assemble
        self._flat = working.flat()
        self.size = self._flat.size

    def start(self, task: Task, rng: np.random.Generator | None) -> Array:
        return np.full(self._flat.shape[1], 1 / np.sqrt(self._flat.shape[1]))

    def resume(self, state: Array) -> Array:
        least = _REVIVED * np.abs(state).max(initial=0.1)
        return np.where(np.abs(state) > least, state, least)

    def steps(self, block: int, fits: Sequence[Fit]) -> Iterator[Subproblem]:
        for fit in fits:
            sizes = np.abs(fit.state)
            (kept,) = np.nonzero(sizes >= _GONE * sizes.max())
            stretch = np.sqrt(2 * sizes[kept] + TINY)
            features = DenseFeatures(np.multiply(self._flat[:, kept], stretch, order="C"))
            yield Subproblem(
                features, fit.state[kept] / stretch, partial(self._finish, kept, stretch)
            )

    def _finish(
        self, kept: Array, stretch: Array, _: Problem, solution: Solution
    ) -> tuple[Array, float]:
        state = np.zeros(self._flat.shape[1])
        state[kept] = solution.point.weights * stretch
        return state, float(np.abs(state).sum())

    def function(self, states: Sequence[Array]) -> Function:
        return self.assemble([np.reshape(states, (-1, *self.shape))])
