"""Solvers for one weighted convex problem."""

from smmk.solvers.coordinate import solve_coordinate
from smmk.solvers.dense_features import DenseFeatures
from smmk.solvers.interior import solve_interior
from smmk.solvers.newton import solve_newton
from smmk.solvers.problem import Point, Problem, Solution
from smmk.solvers.screening import solve_screened

ROUGH_SLACK = 0.5  # a rough solve may leave a gap of this share of the decrease that it achieved
TALL = 50  # with this many samples a feature, solving well costs less than another sweep
VERY_TALL = 500  # and with this many, most samples are better screened out
MAX_SPARSE_PASSES = 3000


class Solver:
    """Picks the method for each problem of one fit, and keeps OSQP's workspace between them."""

    def __init__(self, name: str) -> None:
        self._osqp = None
        if name == "osqp":
            from smmk.solvers.osqp_dual import OsqpDual  # slow to import

            self._osqp = OsqpDual()

    def solve(self, problem: Problem, start: Point, tol: float, rough: bool) -> Solution:
        """Solve to the relative gap `tol`; if `rough`, only until most of the gain is had."""
        if problem.loss.is_smooth:
            return solve_newton(problem, start, tol, rough)
        if self._osqp is not None:
            return _finished(problem, self._osqp.solve(problem, start, tol), tol)
        if not isinstance(problem.features, DenseFeatures):
            return solve_coordinate(problem, start, tol, ROUGH_SLACK * rough, MAX_SPARSE_PASSES)
        n, width = problem.features.table.shape
        if n <= TALL * width:
            return _solve_dense(problem, start, tol, ROUGH_SLACK * rough)
        if n <= VERY_TALL * width or n < 10_000:
            return _solve_dense(problem, start, tol / 4)
        return solve_screened(problem, start, tol / 2, _solve_dense)


def _solve_dense(problem: Problem, start: Point, tol: float, slack: float = 0.0) -> Solution:
    """Coordinate descent gets about the time that the interior-point method would take."""
    n, width = problem.features.table.shape
    passes = 300 + 6 * min(n, width) + 2e7 / (n * (width + 8))
    return _finished(problem, solve_coordinate(problem, start, tol, slack, passes), tol)


def _finished(problem: Problem, found: Solution, tol: float) -> Solution:
    """First-order methods stall on ill-conditioned problems; the interior point takes those."""
    if found.converged or not isinstance(problem.features, DenseFeatures):
        return found
    return min(found, solve_interior(problem, tol), key=lambda solution: solution.gap)
