"""The alternating loop, and the warm and random starts around it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from smmk.fit.designs.base import Design, Fit, Subproblem, Task
from smmk.fit.solving import SolverSettings
from smmk.link.fitting import estimate_warps
from smmk.runtime.arrays import Array
from smmk.runtime.parallel import in_threads, stop_if_interrupted
from smmk.runtime.progress import count_fit
from smmk.solvers import Solver
from smmk.solvers.problem import Point, Problem

LINK_ROUNDS = 2  # of estimating the link and refitting against it


@dataclass(frozen=True)
class Outcome:
    """What is kept of a finished fit: nothing that grows with the number of samples."""

    state: Any
    free: Array
    mean_score: float
    objective: float
    gap: float
    converged: bool
    history: list[float]


def fit_path(
    design: Design, task: Callable[[int], Task], count: int, solving: SolverSettings, first: int = 0
) -> list[Outcome]:
    """Fit the tasks 0 to count - 1: `first`, then outwards, each from its neighbour's solution."""
    solving = replace(solving, solver=solving.solver_for(design, count))
    if design.shares_passes:
        fits = _best_of_starts(design, [task(k) for k in range(count)], None, solving)
        return [_outcome(fit) for fit in fits]

    (root,) = _best_of_starts(design, [task(first)], None, solving)

    def follow(indices: range) -> list[Outcome]:
        fit, results = root, []
        for index in indices:
            (fit,) = _best_of_starts(design, [task(index)], fit, solving)
            results.append(_outcome(fit))
        return results

    chains = [range(first - 1, -1, -1), range(first + 1, count)]
    below, above = in_threads(follow, chains, worth_it=design.size > 1e5 and all(chains))
    return [*reversed(below), _outcome(root), *above]


def _outcome(fit: Fit) -> Outcome:
    assert fit.scores is not None
    centre = fit.task.weights @ fit.scores / (fit.task.weights.sum() or 1.0)
    return Outcome(
        fit.state,
        fit.free,
        centre,
        fit.objective,
        fit.gap,
        fit.converged,
        fit.history,
    )


def _best_of_starts(
    design: Design, tasks: Sequence[Task], neighbour: Fit | None, solving: SolverSettings
) -> list[Fit]:
    if neighbour is None:
        best = _from_cold(design, tasks, None, solving)
    else:
        best = _from_warm(design, tasks, [neighbour], solving)
    for attempt in range(1, solving.n_init if design.n_blocks > 1 else 1):
        rivals = _from_cold(design, tasks, np.random.default_rng([solving.seed, attempt]), solving)
        best = [min(pair, key=lambda fit: fit.objective) for pair in zip(best, rivals, strict=True)]
    return best


def _from_cold(
    design: Design, tasks: Sequence[Task], rng: np.random.Generator | None, solving: SolverSettings
) -> list[Fit]:
    """A non-convex loss starts from the solution for its convex relative."""
    n, n_free = design.free.shape
    convex = [replace(task, loss=task.loss.convex) for task in tasks]
    fits = [Fit(task, design.start(task, rng), np.zeros(n_free), np.zeros(n)) for task in convex]
    alternate(design, fits, solving)
    if tasks[0].loss == convex[0].loss:
        return fits
    return _from_warm(design, tasks, fits, solving)


def _from_warm(
    design: Design, tasks: Sequence[Task], fits: list[Fit], solving: SolverSettings
) -> list[Fit]:
    """The adaptive loss takes turns between estimating the link and refitting against it."""
    adaptive = tasks[0].loss.learns_link
    for _ in range(LINK_ROUNDS if adaptive else 1):
        starts = [_warm(design, task, fit) for task, fit in zip(tasks, fits, strict=True)]
        for fit in starts if adaptive else ():
            assert fit.scores is not None
            (warp,) = estimate_warps([(fit.scores, (fit.task.labels + 1) / 2, fit.task.weights)])
            fit.task = replace(fit.task, warp=warp)
        fits = alternate(design, starts, solving)
    return fits


def _warm(design: Design, task: Task, neighbour: Fit) -> Fit:
    old, duals = neighbour.task, neighbour.duals
    if not task.loss.is_smooth:
        # Duals at their bound follow it; the others are set by the geometry and stay.
        at_bound = np.abs(duals) * (2.001 * old.lam) > old.weights
        duals = np.where(at_bound, old.labels * task.weights / (2 * task.lam), duals)
    return Fit(task, design.resume(neighbour.state), neighbour.free, duals, neighbour.scores)


def alternate(design: Design, fits: list[Fit], solving: SolverSettings) -> list[Fit]:
    """Sweep over the design's blocks until no fit's objective falls by more than `tol`."""
    active = [(fit, Solver(solving.solver)) for fit in fits]
    convex = design.n_blocks == 1 and fits[0].task.loss.weight is None
    # Nothing follows a lone convex solve that could make up for its inaccuracy.
    tol = max(solving.tol / (20 if design.n_blocks == 1 else 1), 1e-13)
    for _ in range(solving.max_iter):
        before = [fit.objective for fit, _ in active]
        for block in range(design.n_blocks):
            steps = design.steps(block, [fit for fit, _ in active])
            for (fit, solver), step in zip(active, steps, strict=True):
                stop_if_interrupted()
                if step is not None:
                    _take(design, fit, step, solver, tol, rough=step.continues and not convex)
        unsettled = []
        for (fit, solver), previous in zip(active, before, strict=True):
            fit.history.append(fit.objective)
            certified = fit.gap <= max(solving.tol, 1e-9)
            noise = 1e-14 * fit.history[0]
            falling = previous - fit.objective > solving.tol * fit.objective + noise
            # A rough solve may leave a gap that is worth another sweep; one at its cap is not.
            unfinished = fit.converged and not certified and fit.objective < previous
            fit.converged |= certified
            if not convex and (falling or unfinished):
                fit.converged = False
                unsettled.append((fit, solver))
            else:
                count_fit()
        active = unsettled
        if not active:
            break
    return fits


def _take(
    design: Design, fit: Fit, step: Subproblem, solver: Solver, tol: float, rough: bool
) -> None:
    """Solve one step, and keep its solution unless the objective would rise."""
    task, loss = fit.task, fit.task.loss
    costs = task.weights / (2 * task.lam)
    if loss.weight is not None and fit.scores is not None:
        reweighted = costs * loss.weight(task.labels * fit.scores)
        costs = reweighted if reweighted.any() else costs
    offset = np.zeros(len(costs)) if step.offset is None else step.offset
    problem = Problem(
        step.features, design.free, offset, task.labels, costs, loss.convex, task.warp
    )
    start = Point(step.weights, fit.free, fit.duals)
    solution = solver.solve(problem, start, tol if step.continues else tol / 4, rough)
    state, penalty = step.finish(problem, solution)
    if loss.weight is None:
        objective = task.lam * (2 * solution.loss + penalty)
    else:
        objective = task.weights @ loss.value(task.labels * solution.scores) + task.lam * penalty
    if objective <= fit.objective:
        fit.state, fit.free, fit.scores = state, solution.point.free, solution.scores
        fit.objective = objective
    elif not step.continues:
        return
    fit.duals, fit.gap, fit.converged = solution.point.duals, solution.gap, solution.converged
