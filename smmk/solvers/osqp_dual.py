"""The hinge dual as a quadratic programme for OSQP."""

import ctypes
import signal
import threading
import time
from typing import Any

import numpy as np
import osqp
from osqp import ext_builtin
from scipy import sparse

from smmk.runtime.arrays import TINY, Array
from smmk.runtime.parallel import stop_if_interrupted
from smmk.solvers.dense_features import inner_products
from smmk.solvers.problem import Point, Problem, Solution

ITERATIONS_PER_CALL = 1000
MAX_CALLS = 40
REACTION_SECONDS = 0.1  # for the main thread to act on Ctrl-C before another long call starts

_Status = osqp.SolverStatus
_SOLVED = (_Status.OSQP_SOLVED, _Status.OSQP_SOLVED_INACCURATE)
_UNFINISHED = (_Status.OSQP_MAX_ITER_REACHED, _Status.OSQP_TIME_LIMIT_REACHED)

# During a solve OSQP takes over Ctrl-C, and keeps the process's handler in one global variable.
# Overlapping solves would lose that handler, so they take turns.
_turn = threading.Lock()
# OSQP's status misses a Ctrl-C after the last iteration. Its flag does not, where it is exported.
_caught_ctrl_c = getattr(ctypes.CDLL(ext_builtin.__file__), "osqp_is_interrupted", lambda: 0)


def _iterate(solver: Any) -> Any:
    """Call OSQP, and hand any Ctrl-C that it caught to the handler that it was meant for."""
    with _turn:
        stop_if_interrupted()
        result = solver.solve(raise_error=False)
        if result.info.status_val == _Status.OSQP_SIGINT or _caught_ctrl_c():
            main = threading.main_thread().ident
            if main and hasattr(signal, "pthread_kill"):  # which also wakes it from a wait
                signal.pthread_kill(main, signal.SIGINT)
            else:
                signal.raise_signal(signal.SIGINT)
            time.sleep(REACTION_SECONDS)
    return result


class OsqpDual:
    """Solves a run of problems on the same samples, setting up once for each sparsity pattern.

    The variables are the signed duals. Wide features enter through their Gram matrix; tall or
    sparse ones through the constraint w = Zᵀa, which avoids an n-by-n matrix.
    """

    def __init__(self) -> None:
        self._workspaces: dict[tuple[int, bytes, bytes], Any] = {}

    def solve(self, problem: Problem, start: Point, tol: float) -> Solution:
        matrix, labels, costs = problem.features.matrix(), problem.labels, problem.costs
        n, n_free = problem.free.shape
        # In these units the Gram diagonal and the duals are both of order one.
        unit = min(n / ((matrix * matrix).sum() + TINY), costs.max())
        quadratic, constraints = _matrices(matrix * np.sqrt(unit), problem.free)
        extra = quadratic.shape[0] - n
        linear = np.concatenate([problem.offset - labels, np.zeros(extra)])
        ends, zeros = labels * costs / unit, np.zeros(n_free + extra)
        lower = np.concatenate([zeros, np.minimum(ends, 0)])
        upper = np.concatenate([zeros, np.maximum(ends, 0)])

        # The two steps on a square matrix of entries have equal sizes, but not equal patterns.
        pattern = (extra, constraints.indptr.tobytes(), constraints.indices.tobytes())
        if pattern in self._workspaces:
            solver = self._workspaces[pattern]
            solver.update(q=linear, l=lower, u=upper)
            solver.update(Px=quadratic.data, Ax=constraints.data)
        else:
            solver = self._workspaces[pattern] = osqp.OSQP(algebra="builtin")
            solver.setup(
                quadratic, linear, constraints, lower, upper, verbose=False, polishing=False,
                scaling=0, max_iter=ITERATIONS_PER_CALL, adaptive_rho_interval=50,
            )  # fmt: skip
        lifted = start.weights[:extra] / np.sqrt(unit)
        solver.warm_start(
            x=np.concatenate([start.duals / unit, lifted]),
            y=np.concatenate([start.free, lifted, labels - problem.scores(start)]),
        )

        def clipped(duals: Array) -> Array:
            return labels * np.clip(labels * duals, 0, costs)

        best = problem.certify_hinge(Point(start.weights, start.free, clipped(start.duals)), tol)
        accuracy = tol
        for _ in range(MAX_CALLS):
            if best.converged:
                break
            solver.update_settings(eps_abs=accuracy, eps_rel=accuracy)
            result = _iterate(solver)
            status = result.info.status_val
            if status == _Status.OSQP_SIGINT:
                continue  # the process's handler chose to go on
            if status not in _SOLVED + _UNFINISHED:
                # The dual is feasible, bounded and convex, so any other verdict is rounding.
                del self._workspaces[pattern]
                break
            at_zero = labels * (result.x[:n] + result.y[-n:]) <= 0
            duals = np.where(at_zero, 0, clipped(result.x[:n] * unit))
            weights = result.x[n:] * np.sqrt(unit) if extra else duals @ matrix
            found = problem.certify_hinge(Point(weights, result.y[:n_free].copy(), duals), tol)
            best = min(best, found, key=lambda solution: solution.gap)
            if status in _SOLVED:
                accuracy = max(accuracy / 10, 1e-14)
        return best


def _matrices(matrix: Any, free: Array) -> tuple[sparse.csc_matrix, sparse.csc_matrix]:
    """OSQP's P and A. Zeros among the features stay stored, so the pattern does not change."""
    n, width = matrix.shape
    balance, box = sparse.coo_matrix(free.T), sparse.identity(n)
    if isinstance(matrix, np.ndarray):
        if 2 * width >= n:
            columns, rows = np.tril_indices(n)
            parts = inner_products(matrix)[rows, columns], rows, np.cumsum(np.arange(n + 1))
            return sparse.csc_matrix(parts, shape=(n, n)), sparse.vstack([balance, box], "csc")
        matrix = sparse.coo_matrix((matrix.ravel(), tuple(np.indices((n, width)).reshape(2, -1))))
    blocks = [[balance, None], [matrix.T, -sparse.identity(width)], [box, None]]
    quadratic = sparse.block_diag([sparse.coo_matrix((n, n)), sparse.identity(width)], "csc")
    return sparse.csc_matrix(quadratic), sparse.csc_matrix(sparse.bmat(blocks, "csc"))
