"""Limited-memory BFGS on many problems in step, so that they can share each pass over the data."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from smmk.runtime.arrays import TINY, Array, compiled
from smmk.runtime.parallel import stop_if_interrupted

# From points (m, size) and which problems they belong to: the objectives, their gradients, and
# positive guesses at the diagonals of their Hessians.
Evaluate = Callable[[Array, Array], tuple[Array, Array, Array]]

MEMORY = 6  # pairs of steps and changes in the gradient; more saved few passes
_SUFFICIENT = 1e-4  # Armijo's constant
_LEAST_STEP = 1e-4  # backtracking this far means that rounding hides any descent


@dataclass(frozen=True)
class Minima:
    points: Array
    history: Array  # (passes, problems): the objectives, NaN once a problem has ended
    objective: Array
    gap: Array  # the decrease still expected, over the objective
    converged: Array


@compiled
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@compiled
def _direction(
    gradient: Array, diagonal: Array, steps: Array, changes: Array, count: int, out: Array
) -> None:
    """The two-loop recursion, from the diagonal scaled to fit the last pair."""
    size, used = len(out), min(count, MEMORY)
    shares, curvatures = np.empty(used), np.empty(used)
    for k in range(size):
        out[k] = -gradient[k]
    for age in range(used):
        step, change = steps[(count - 1 - age) % MEMORY], changes[(count - 1 - age) % MEMORY]
        curvatures[age] = _dot(step, change)
        share = shares[age] = _dot(step, out) / curvatures[age]
        for k in range(size):
            out[k] -= share * change[k]
    scale = 1.0
    if used:
        change, total = changes[(count - 1) % MEMORY], 0.0
        for k in range(size):
            total += change[k] * change[k] / diagonal[k]
        scale = curvatures[0] / total
    for k in range(size):
        out[k] *= scale / diagonal[k]
    for age in range(used - 1, -1, -1):
        step, change = steps[(count - 1 - age) % MEMORY], changes[(count - 1 - age) % MEMORY]
        share = shares[age] - _dot(change, out) / curvatures[age]
        for k in range(size):
            out[k] += share * step[k]


@compiled
def _advance(
    active: Array, trials: Array, values: Array, slopes: Array, diagonals: Array,
    points: Array, objectives: Array, gradients: Array, directions: Array, lengths: Array,
    steps: Array, changes: Array, counts: Array, expected: Array,
) -> None:  # fmt: skip
    """Accept each trial and aim anew, or backtrack. The next trials replace these."""
    for row in range(len(active)):
        j, trial, slope = active[row], trials[row], slopes[row]
        point, gradient, direction = points[j], gradients[j], directions[j]
        fall, promised = objectives[j] - values[row], -lengths[j] * _dot(gradient, direction)
        if fall >= _SUFFICIENT * promised:
            curvature = lengths[j] * _dot(slope, direction) + promised
            if curvature > _SUFFICIENT * promised:
                step, change = steps[j, counts[j] % MEMORY], changes[j, counts[j] % MEMORY]
                for k in range(len(point)):
                    step[k], change[k] = trial[k] - point[k], slope[k] - gradient[k]
                counts[j] += 1
            for k in range(len(point)):
                point[k], gradient[k] = trial[k], slope[k]
            _direction(gradient, diagonals[row], steps[j], changes[j], counts[j], direction)
            objectives[j], lengths[j] = values[row], 1.0
            expected[j] = max(-_dot(gradient, direction), fall) / 2
        else:  # to the minimum of the parabola through what is known
            shrink = promised / (2 * (promised - fall))
            lengths[j] *= min(shrink, 0.5) if shrink > 0.1 else 0.1
        for k in range(len(point)):
            trial[k] = point[k] + lengths[j] * direction[k]


def minimise_many(
    evaluate: Evaluate, start: Array, null: Array, tol: float, max_passes: int
) -> Minima:
    """Stop a problem when it expects less than `tol` of its objective, and of its gain on `null`.

    The second keeps a heavily penalised fit, which gains little, from stopping where it began.
    """
    m, size = start.shape
    active, trials, points = np.arange(m), start.copy(), start.copy()
    objectives, expected = np.full((2, m), np.inf)
    (gradients, directions), (steps, changes) = (
        np.zeros((2, m, size)),
        np.empty((2, m, MEMORY, size)),
    )
    lengths, counts, history = np.ones(m), np.zeros(m, np.intp), []
    for _ in range(max_passes):
        stop_if_interrupted()
        _advance(
            active, trials, *evaluate(trials, active), points, objectives, gradients, directions,
            lengths, steps, changes, counts, expected,
        )  # fmt: skip
        history.append(np.full(m, np.nan))
        history[-1][active] = objectives[active]
        gain = np.maximum(null - objectives, _SUFFICIENT * null)
        done = (expected <= tol * np.minimum(objectives, gain)) | (lengths < _LEAST_STEP)
        trials, active = trials[~done[active]], active[~done[active]]
        if not len(active):
            break
    return Minima(
        points, np.array(history), objectives, np.minimum(expected / (objectives + TINY), 1), done
    )
