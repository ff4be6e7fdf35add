"""Damped Newton steps for the smooth losses."""

import numpy as np

from smmk.runtime.arrays import Array
from smmk.runtime.parallel import in_slices, stop_if_interrupted
from smmk.solvers.problem import Point, Problem, Solution

MAX_ITERATIONS = 200
MAX_HALVINGS = 60


def solve_newton(problem: Problem, start: Point, tol: float, rough: bool) -> Solution:
    """Stop when the Newton decrement is below `tol`, or after one full step if `rough`."""
    width, negligible = len(start.weights), problem.negligible
    weights, free, scores = start.weights, start.free, problem.scores(start)
    derivatives = problem.warp or problem.loss.derivatives
    assert derivatives is not None
    slope, curvature = np.empty_like(scores), np.empty_like(scores)

    def total_loss(at: Array) -> float:
        arrays = problem.labels, problem.costs, at, slope, curvature

        def part(first: int, last: int) -> float:
            return derivatives(*(array[first:last] for array in arrays))

        return sum(in_slices(part, len(at), work=4 * len(at)))

    loss, converged = total_loss(scores), False
    for _ in range(MAX_ITERATIONS):
        objective = loss + weights @ weights / 2
        step, shift, decrement = problem.features.newton_step(
            problem.free,
            weights,
            slope,
            curvature,
            0.1 if rough else min(0.01, tol**0.5),
            2 * tol * objective,
        )
        gap = decrement / 2 / (objective + negligible)
        for halvings in range(MAX_HALVINGS):
            trial_weights, trial_scores = weights + step[:width], scores + shift
            trial_loss = total_loss(trial_scores)
            enough = objective * (1 + 1e-14) - 0.1 * decrement / 2**halvings
            if trial_loss + trial_weights @ trial_weights / 2 <= enough:
                break
            step, shift = step / 2, shift / 2
        else:
            loss, converged = total_loss(scores), gap <= tol
            break
        weights, free, scores, loss = trial_weights, free + step[width:], trial_scores, trial_loss
        converged = gap <= tol or (rough and halvings == 0 and gap < 0.05)
        if converged:
            break
        stop_if_interrupted()
    return Solution(
        Point(weights, free, np.negative(slope, out=slope)), scores, loss, gap, converged
    )
