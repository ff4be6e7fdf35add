"""The linear model on indicator matrices, which are never built: score = B[row, column]."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from smmk.fitting.designs.base import Design, Fit, Step, Task
from smmk.fitting.designs.factors import Factors, random_basis
from smmk.fitting.functions import EntryFunction
from smmk.runtime.arrays import Array
from smmk.solvers.block_features import BlockFeatures, Grouping, paired_dots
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

    def steps(self, block: int, fits: Sequence[Fit]) -> Iterator[Step]:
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
            yield Step(BlockFeatures(basis, group), current.ravel(), finish, offset)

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
