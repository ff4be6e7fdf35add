"""What the alternating loop asks of a design."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from smmk.fit.functions import Function
from smmk.runtime.arrays import Array
from smmk.solvers.derivatives import Warp
from smmk.solvers.losses import Loss
from smmk.solvers.problem import Features, Problem, Solution


@dataclass(frozen=True)
class Task:
    """Minimise Σ weights[i] · loss(labels[i] · score[i]) + lam · penalty."""

    labels: Array
    weights: Array
    lam: float
    loss: Loss
    warp: Warp | None = None

    def contrast(self, free: Array) -> Array:
        """Weighted labels, less what the intercept and covariates explain."""
        weighted = free * self.weights[:, None]
        explained = np.linalg.lstsq(weighted.T @ free, self.labels @ weighted, rcond=None)[0]
        return self.weights * (self.labels - np.dot(free, explained))


@dataclass
class Fit:
    """Where the alternating loop stands on one task. Only the design reads `state`."""

    task: Task
    state: Any
    free: Array
    duals: Array
    scores: Array | None = None
    objective: float = np.inf
    gap: float = np.inf
    converged: bool = False
    history: list[float] = field(default_factory=list)


@dataclass(slots=True)
class Subproblem:
    """One convex problem, and the way from its solution back to a state and its penalty.

    `weights` is the current fit in these features if `continues`, and else only a guess.
    """

    features: Features
    weights: Array
    finish: Callable[[Problem, Solution], tuple[Any, float]]
    offset: Array | None = None
    continues: bool = True


def keep_weights(_: Problem, solution: Solution) -> tuple[Array, float]:
    """Finish a step of a design whose state is just its weights."""
    return solution.point.weights, solution.point.penalty


class Design:
    """Turns fixed factors into convex problems, and their solutions back into factors."""

    n_blocks = 2  # convex steps in a sweep
    shares_passes = False  # whether several fits advance faster together than in turn
    size: float  # multiplications in a step, roughly
    free: Array  # the intercept's column and the covariates

    def start(self, task: Task, rng: np.random.Generator | None) -> Any:
        """The spectral start, or a random one."""
        raise NotImplementedError

    def resume(self, state: Any) -> Any:
        """A start from the state that a neighbouring task ended in."""
        return state

    def steps(self, block: int, fits: Sequence[Fit]) -> Iterable[Subproblem | None]:
        """The next problem of each fit, or None where the block has nothing to try."""
        raise NotImplementedError

    def function(self, states: Sequence[Any]) -> Function:
        """The fitted functions, without their free coefficients."""
        raise NotImplementedError

    def preferred_solver(self, n_tasks: int) -> str:
        return "coordinate"
