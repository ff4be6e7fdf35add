"""Low-rank and full-rank linear models on panels of matrices."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from smmk.arrays import Array
from smmk.designs.base import Design, Fit, Step, Task, keep_weights
from smmk.designs.factors import Factors, random_basis
from smmk.designs.gram import GramRoot
from smmk.designs.panel import Panel
from smmk.scorers import Scorer
from smmk.solvers.dense_features import DenseFeatures, inner_products
from smmk.solvers.problem import Problem, Solution

# Builds the fitted functions from one (K, d1, d2) array of coefficients for each panel.
Assemble = Callable[[list[Array]], Scorer]


class LowRankDesign(Design):
    """score = Σ_panels ⟨B, X⟩, each B of limited rank. A state holds one `Factors` a panel."""

    def __init__(
        self, panels: list[Panel], free: Array, rank: int, nuclear: bool, assemble: Assemble
    ) -> None:
        self.panels, self.free, self.rank, self.nuclear = panels, free, rank, nuclear
        self.assemble = assemble
        self.size = rank * sum(panel.tiles.size for panel in panels)

    def start(self, task: Task, rng: np.random.Generator | None) -> tuple[Factors, ...]:
        state = []
        for panel in self.panels:
            rank = min(self.rank, *panel.shape)
            if rng is None:
                difference = panel.combine(task.contrast(self.free))
                state.append(Factors.leading(difference, rank, self.nuclear))
            else:
                left, right = (random_basis(rng, length, rank) for length in panel.shape)
                state.append(Factors.along(left, right, self.nuclear))
        return self.resume(tuple(state))

    def resume(self, state: tuple[Factors, ...]) -> tuple[Factors, ...]:
        return tuple(f.sized(0.5 / p.scale) for f, p in zip(state, self.panels, strict=True))

    def steps(self, block: int, fits: Sequence[Fit]) -> Iterator[Step]:
        for fit in fits:
            yield factor_step(self.panels, fit.state, block)

    def scorer(self, states: Sequence[tuple[Factors, ...]]) -> Scorer:
        by_panel = zip(*states, strict=True)
        return self.assemble([np.stack([f.matrix() for f in panel]) for panel in by_panel])


def factor_step(panels: Sequence[Panel], state: tuple[Factors, ...], block: int) -> Step:
    """The problem in one factor of each panel, the other factor being fixed."""
    side = (block + state[0].first) % 2
    current, bases = zip(*(factors.split(side) for factors in state), strict=True)
    table, column = np.empty((panels[0].n, sum(part.size for part in current))), 0
    for panel, part, basis in zip(panels, current, bases, strict=True):
        panel.project(side, basis, table, column)
        column += part.size
    weights = np.concatenate([part.ravel() for part in current])
    return Step(DenseFeatures(table), weights, partial(_update_factors, state, side))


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

    def __init__(self, panels: list[Panel], free: Array, assemble: Assemble) -> None:
        self.panels, self.free, self.assemble = panels, free, assemble
        flat = [panel.flat() for panel in panels]
        self._flat = flat[0] if len(flat) == 1 else np.hstack(flat)
        self._root = None
        if self._flat.shape[1] > 1.5 * len(free):
            gram = inner_products(self._flat)
            self._root = GramRoot(gram, 1e-13 * gram.diagonal().max())
        self._features = DenseFeatures(self._root.table if self._root else self._flat)
        self.size = 20 * self._features.table.size

    def start(self, task: Task, rng: np.random.Generator | None) -> Array:
        return np.zeros(self._features.table.shape[1])

    def steps(self, block: int, fits: Sequence[Fit]) -> Iterator[Step]:
        for fit in fits:
            yield Step(self._features, fit.state, keep_weights)

    def scorer(self, states: Sequence[Array]) -> Scorer:
        weights = np.stack(states)
        if self._root:
            weights = np.stack([self._root.expand(row) for row in weights]) @ self._flat
        parts = np.split(weights, np.cumsum([panel.mean.size for panel in self.panels]), axis=1)
        return self.assemble(
            [part.reshape(-1, *p.shape) for part, p in zip(parts, self.panels, strict=False)]
        )
