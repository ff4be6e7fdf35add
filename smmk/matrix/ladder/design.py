"""The linear model on indicator matrices, which are never built: score = B[row, column]."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from smmk.fit.designs.base import Design, Fit, Subproblem, Task
from smmk.fit.designs.factors import Factors, random_basis
from smmk.fit.setting import Setting
from smmk.fit.solving import SolverSettings
from smmk.fit.space import Designs, Space
from smmk.kernels.matrix_kernel import MatrixKernel
from smmk.matrix.function import EntryFunction
from smmk.matrix.ladder.block_features import BlockFeatures, Grouping, paired_dots
from smmk.runtime.arrays import Array
from smmk.runtime.limits import MAX_KERNEL_BYTES, check_bytes
from smmk.solvers.problem import Problem, Solution

EFFECT_SPREAD = 1.0  # the prior standard deviation that the effects' ridge penalty stands for


@dataclass(frozen=True)
class EntryState:
    """B; and each side's slopes on what is known of the other, penalised as (slope / unit)²."""

    factors: Factors
    slopes: tuple[Array, Array]
    unit: float = 0.0


class EntryDesign(Design):
    """`known` has each side's covariates, after a column of ones if there are effects."""

    def __init__(
        self, groupings: tuple[Grouping, Grouping], free: Array, rank: int, nuclear: bool,
        effects: bool, known: list[Array], symmetric: bool,
    ) -> None:  # fmt: skip
        self.groupings, self.free, self.rank, self.nuclear = groupings, free, rank, nuclear
        self.effects, self.known, self.symmetric = effects, known, symmetric
        self.shape = len(groupings[0].starts) - 1, len(groupings[1].starts) - 1
        self.size = 20 * len(free) * rank

    def start(self, task: Task, rng: np.random.Generator | None) -> EntryState:
        width = self.rank if rng else min(self.rank + 2, *self.shape)
        left, right = (random_basis(rng or np.random.default_rng(0), d, width) for d in self.shape)
        if rng is None:
            contrast = self._contrast_matrix(task)
            for _ in range(2):  # alternation carries these power iterations on
                left = np.linalg.qr(contrast @ right)[0]
                right, _, turn = np.linalg.svd(contrast.T @ left, full_matrices=False)
            left = left @ turn.T
        factors = Factors.along(left[:, : self.rank], right[:, : self.rank], self.nuclear)
        by_row = np.zeros((len(left), self.known[1].shape[1]))
        by_column = np.zeros((len(right), self.known[0].shape[1]))
        return self.resume(EntryState(factors, (by_row, by_column)))

    def _contrast_matrix(self, task: Task) -> sparse.csr_array:
        contrast = task.contrast(self.free)
        for group in self.groupings if self.effects else ():
            sums = np.bincount(group.blocks, contrast, len(group.starts) - 1)
            contrast -= (sums / (np.diff(group.starts) + 2))[group.blocks]
        by_row = self.groupings[0]
        parts = (
            contrast[by_row.order],
            by_row.ordered_rows.view(np.int32),
            by_row.starts.astype(np.int32),
        )
        return sparse.csr_array(parts, shape=self.shape)

    def resume(self, state: EntryState) -> EntryState:
        size = 0.5 * np.sqrt(self.shape[0] * self.shape[1] / self.rank)
        return EntryState(state.factors.sized(size), state.slopes)

    def steps(self, block: int, fits: Sequence[Fit]) -> Iterator[Subproblem]:
        side = 1 - block
        group = self.groupings[side]
        for fit in fits:
            state, unit, offset = fit.state, 0.0, None
            current, basis = state.factors.split(side)
            if self.known[0].size or self.known[1].size:
                mean_weight = fit.task.weights.mean() or 1.0
                unit = EFFECT_SPREAD * np.sqrt(2 * fit.task.lam / mean_weight)
                current = np.column_stack([current, state.slopes[side] / unit])
                basis = np.column_stack([basis, unit * self.known[1 - side]])
                offset = paired_dots(
                    self.known[side], group.blocks, state.slopes[1 - side], group.rows
                )
            finish = partial(_finish, state, side, unit)
            yield Subproblem(BlockFeatures(basis, group), current.ravel(), finish, offset)

    def function(self, states: Sequence[EntryState]) -> EntryFunction:
        lefts, rights = [], []
        for state in states:
            (left, right), (by_row, by_column) = state.factors.split(0), state.slopes
            lefts.append(np.column_stack([left, by_row, self.known[0]]))
            rights.append(np.column_stack([right, self.known[1], by_column]))
        return EntryFunction(
            np.stack(lefts), np.stack(rights), np.zeros(len(states)), self.symmetric
        )


def _finish(
    state: EntryState, side: int, unit: float, _: Problem, solution: Solution
) -> tuple[EntryState, float]:
    length, rank = state.factors.sides[side].shape
    weights = solution.point.weights.reshape(length, -1)
    factors = state.factors.updated(side, weights[:, :rank])
    if not unit:
        return EntryState(factors, state.slopes), factors.penalty
    moved, fixed = unit * weights[:, rank:], state.slopes[1 - side]
    penalty = factors.penalty + (np.sum(moved**2) + np.sum(fixed**2)) / unit**2
    return EntryState(factors, (fixed, moved) if side else (moved, fixed), unit), penalty


@dataclass(frozen=True)
class EntrySpace(Space):
    """The inputs are the observed entries of one matrix, each as a (row, column) pair."""

    covariates: list[Array]  # of the rows, then of the columns

    def check(self, setting: Setting) -> None:
        width = setting.rank + 2 + max(side.shape[1] for side in self.covariates)
        needed = 32.0 * max(self.shape) * width**2
        check_bytes(needed, MAX_KERNEL_BYTES, f"Rank {setting.rank}", "Use a lower rank.")

    def variance(self, X: Array, kernel: MatrixKernel | None) -> float:
        return 1.0

    def designs(
        self, X: Array, free: Array, kernel: MatrixKernel | None, solving: SolverSettings
    ) -> Designs:
        rows, columns = (np.ascontiguousarray(index, np.uint32) for index in X.T)
        groupings = (
            Grouping.of(rows, columns, self.shape[0]),
            Grouping.of(columns, rows, self.shape[1]),
        )

        def design(setting: Setting) -> Design:
            rank, nuclear, effects = setting.rank, setting.penalty.nuclear, setting.effects
            known = [
                np.column_stack([np.ones((len(side), int(effects))), side])
                for side in self.covariates
            ]
            return EntryDesign(groupings, free, rank, nuclear, effects, known, self.symmetric)

        return design
