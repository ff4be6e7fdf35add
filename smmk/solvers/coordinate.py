"""Dual coordinate descent for the hinge loss, with shrinking and no Gram matrix.

The free coefficients (intercept and covariates) put equality constraints on the duals. They
are met by an augmented Lagrangian whose multipliers, the coefficients themselves, move after
every epoch.
"""

import numpy as np

from smmk.runtime.arrays import TINY, Array, compiled, inlined
from smmk.runtime.parallel import WORK_PER_CALL, stop_if_interrupted
from smmk.solvers.problem import Point, Problem, Solution

_RELAXATION = 1.3  # overshooting each coordinate speeds up ill-conditioned problems
_WINDOW = 512  # samples are shuffled within windows, which keeps memory access local


@inlined
def _dot(left: Array, i: int, right: Array, j: int) -> float:
    total = 0.0
    for k in range(left.shape[1]):
        total += left[i, k] * right[j, k]
    return total


@inlined
def _add(target: Array, i: int, scale: float, source: Array, j: int) -> None:
    for k in range(target.shape[1]):
        target[i, k] += scale * source[j, k]


@compiled
def _descend(
    table: Array, rows: Array, blocks: Array, free: Array, offset: Array, labels: Array,
    costs: Array, duals: Array, weights: Array, gamma: Array, scores: Array,
    first_scores: Array, tol: float, slack: float, negligible: float, max_work: float,
) -> tuple[float, float, bool]:  # fmt: skip
    """Improve `duals`, `weights`, `gamma` and `scores` in place; return loss, gap and success."""
    n, width, n_free = len(labels), table.shape[1], free.shape[1]
    rates, active = np.zeros(n), np.empty(n, np.uint32)
    w, g, imbalance = np.zeros(weights.shape), np.zeros(gamma.shape), np.zeros(gamma.shape)
    best_loss, total_cost, spread, count = 0.0, 0.0, 0.0, 0
    for i in range(n):
        scores[i] = offset[i] + _dot(table, rows[i], weights, blocks[i]) + _dot(free, i, gamma, 0)
        first_scores[i] = scores[i]
        if costs[i] == 0:
            duals[i] = 0.0
            continue
        best_loss += costs[i] * max(1 - labels[i] * scores[i], 0.0)
        duals[i] = labels[i] * min(max(labels[i] * duals[i], 0.0), costs[i])
        rates[i] = _dot(table, rows[i], table, rows[i])
        total_cost, spread, count = total_cost + costs[i], spread + rates[i], count + 1
        if duals[i] != 0:
            _add(w, blocks[i], duals[i], table, rows[i])
            _add(imbalance, 0, duals[i], free, i)
    start = best_loss
    for block in range(len(w)):
        start += _dot(weights, block, weights, block) / 2
    best = start
    # As stiff as an average feature, and stiff enough to move γ when all the costs are tiny.
    rho = max(spread / (max(count, 1) * min(w.size, max(count, 1))), 2 / (total_cost + TINY))
    for i in range(n):
        rates[i] = _RELAXATION / (rates[i] + rho * _dot(free, i, free, i) + TINY)
    _add(g, 0, 1.0, gamma, 0)
    trial, work, seed = np.empty(n), 0.0, 12345

    while True:
        loss, slackness, size = 0.0, 0.0, 0
        for i in range(n):
            trial[i] = offset[i] + _dot(table, rows[i], w, blocks[i]) + _dot(free, i, g, 0)
            shortfall, alpha = 1 - labels[i] * trial[i], labels[i] * duals[i]
            loss += costs[i] * max(shortfall, 0.0)
            slackness += alpha * shortfall
            settled = (alpha <= 0 and shortfall < -0.1) or (alpha >= costs[i] and shortfall > 0.1)
            if costs[i] > 0 and not settled:
                active[size] = i
                size += 1
        primal, unmet = loss, 0.0
        for block in range(len(w)):
            primal += _dot(w, block, w, block) / 2
        for k in range(n_free):
            unmet += abs(imbalance[0, k])
        if primal < best:
            best, best_loss = primal, loss
            for block in range(len(w)):
                for k in range(width):
                    weights[block, k] = w[block, k]
            for k in range(n_free):
                gamma[0, k] = g[0, k]
            for i in range(n):
                scores[i] = trial[i]
        own_gap = loss - slackness + unmet
        gap = max(own_gap - (primal - best), unmet)
        target = max(tol * (best + negligible), slack * (start - best))
        work += n * (width + 8.0)
        if gap <= target or work > max_work:
            return best_loss, max(gap, 0.0) / (best + negligible), gap <= target

        threshold = np.inf
        for epoch in range(200):
            for position in range(size if epoch % 3 == 0 else 0):
                seed = (seed * 1103515245 + 12345) & 0x7FFFFFFF
                other = position + ((seed * min(size - position, _WINDOW)) >> 31)
                active[other], active[position] = active[position], active[other]
            kept, remaining, largest = 0, 0.0, 0.0
            for position in range(size):
                i = active[position]
                score = offset[i] + _dot(table, rows[i], w, blocks[i]) + free[i, 0] * g[0, 0]
                for k in range(1, n_free):
                    score += free[i, k] * g[0, k]
                shortfall, alpha = 1 - labels[i] * score, labels[i] * duals[i]
                updated = min(max(alpha + shortfall * rates[i], 0.0), costs[i])
                if updated != alpha:
                    remaining += costs[i] * max(shortfall, 0.0) - alpha * shortfall
                    largest = max(largest, abs(shortfall))
                    change = labels[i] * (updated - alpha)
                    duals[i] = labels[i] * updated
                    _add(w, blocks[i], change, table, rows[i])
                    imbalance[0, 0] += change * free[i, 0]
                    g[0, 0] += rho * change * free[i, 0]
                    for k in range(1, n_free):
                        imbalance[0, k] += change * free[i, k]
                        g[0, k] += rho * change * free[i, k]
                elif abs(shortfall) > threshold:
                    continue
                active[kept] = i
                kept += 1
            work += 2 * size * (width + 8.0)
            size, threshold = kept, largest
            _add(g, 0, rho, imbalance, 0)
            for k in range(n_free):
                remaining += abs(imbalance[0, k])
            if remaining <= max(0.7 * target, 0.1 * own_gap) or work > max_work:
                break


@compiled
def _overshoot(
    labels: Array, costs: Array, old_weights: Array, old_free: Array, old_scores: Array,
    weights: Array, free: Array, scores: Array, loss: float, tol: float,
) -> float:  # fmt: skip
    """Go half a step further, in place, if that still beats the start; return the loss.

    Alternation zigzags along valleys and sticks at the hinge's kinks. This does less of both.
    """
    before, further_loss = 0.0, 0.0
    for i in range(len(scores)):
        before += costs[i] * max(1 - labels[i] * old_scores[i], 0.0)
        further_loss += costs[i] * max(1 - labels[i] * (1.5 * scores[i] - old_scores[i] / 2), 0.0)
    after, further = loss, further_loss
    for k in range(len(weights)):
        before += old_weights[k] ** 2 / 2
        after += weights[k] ** 2 / 2
        further += (1.5 * weights[k] - old_weights[k] / 2) ** 2 / 2
    if before - further <= max(0.1 * (before - after), tol * before):
        return loss
    for new, old in ((weights, old_weights), (free, old_free), (scores, old_scores)):
        for k in range(len(new)):
            new[k] += (new[k] - old[k]) / 2
    return further_loss


def solve_coordinate(
    problem: Problem, start: Point, tol: float, slack: float, max_passes: float
) -> Solution:
    """Descend from `start` for at most the work of `max_passes` passes over the features."""
    features = problem.features
    point = Point(start.weights.copy(), start.free.copy(), start.duals.copy())
    scores, first_scores = np.empty((2, len(problem.labels)))
    width = features.table.shape[1]
    one_pass = len(scores) * (width + 8.0)
    budget, per_call = max_passes * one_pass, max(WORK_PER_CALL, 30 * one_pass)
    while True:
        loss, gap, converged = _descend(
            features.table, features.rows, features.blocks, problem.free, problem.offset,
            problem.labels, problem.costs, point.duals, point.weights.reshape(-1, width),
            point.free.reshape(1, -1), scores, first_scores, tol, slack, problem.negligible,
            min(budget, per_call),
        )  # fmt: skip
        if converged and slack and budget == max_passes * one_pass:
            loss = _overshoot(
                problem.labels, problem.costs, start.weights, start.free, first_scores,
                point.weights, point.free, scores, loss, tol,
            )  # fmt: skip
        budget -= per_call
        if converged or budget <= 0:
            return Solution(point, scores, loss, gap, converged)
        stop_if_interrupted()
