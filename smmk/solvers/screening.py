"""The hinge problem on many samples, reduced to the few near the margin.

Samples far on the right side cost nothing. Those far on the wrong side cost a linear function,
so each class's mean can stand in for them. The reduced objective is a lower bound, and a pass
over all the samples measures by how much it falls short.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from smmk.runtime.arrays import TINY, Array
from smmk.solvers.dense_features import DenseFeatures
from smmk.solvers.problem import Point, Problem, Solution

Solve = Callable[[Problem, Point, float], Solution]

_NEAR_SHARE = 0.1
_MAX_ROUNDS = 5


def _part(problem: Problem, index: Array, mixtures: Array) -> Problem:
    """The samples in `index`, then for each class the mean under its row of `mixtures`."""
    totals = mixtures.sum(axis=1)
    means = mixtures / (totals[:, None] + TINY)

    def rows(values: Array) -> Array:
        return np.concatenate(
            [
                values[index],
                np.array([mean @ values for mean in means]).reshape(-1, *values.shape[1:]),
            ]
        )

    labels = np.concatenate([problem.labels[index], [1.0, -1.0][: len(totals)]])
    costs = np.concatenate([problem.costs[index], totals])
    features = DenseFeatures(rows(problem.features.table))
    return Problem(features, rows(problem.free), rows(problem.offset), labels, costs, problem.loss)


def solve_screened(problem: Problem, start: Point, tol: float, solve: Solve) -> Solution:
    labels, costs, n = problem.labels, problem.costs, len(problem.labels)
    point, share = start, _NEAR_SHARE
    if not start.weights.any():  # a tenth of the samples shows roughly where the margin is
        picked = np.sort(np.random.default_rng(0).choice(n, n // 10, replace=False))
        pilot = _part(problem, picked, np.empty((0, n)))
        found = solve(
            replace(pilot, costs=10 * pilot.costs), replace(start, duals=start.duals[picked]), 0.01
        )
        point, share = replace(found.point, duals=start.duals), 2 * share
    shortfall, near = 1 - labels * problem.scores(point), np.zeros(n, bool)
    for _ in range(_MAX_ROUNDS):
        distance = np.abs(shortfall)
        near |= distance <= np.quantile(distance[:: n // 2000 + 1], share)
        if near.mean() > 0.6:
            break
        (index,), wrong = np.nonzero(near), costs * (~near & (shortfall > 0))
        mixtures = np.stack([wrong * (labels > 0), wrong * (labels < 0)])
        reduced = _part(problem, index, mixtures)
        guess = reduced.labels * reduced.costs * np.append(shortfall[index] > 0, [True, True])
        found = solve(reduced, replace(point, duals=guess), tol / 2)
        duals = (found.point.duals[-2:] / (reduced.costs[-2:] + TINY)) @ mixtures
        duals[index] = found.point.duals[:-2]
        point = replace(found.point, duals=duals)
        scores = problem.scores(point)
        crossed = (shortfall > 0) != (labels * scores < 1)
        shortfall, near = 1 - labels * scores, near | crossed
        loss = costs @ np.maximum(shortfall, 0)
        gap = found.gap + (loss - found.loss) / (found.objective + problem.negligible)
        if gap <= tol:
            return Solution(point, scores, loss, max(gap, 0.0), True)
    return solve(problem, point, tol)
