"""Solvers for one weighted convex problem."""

from smmk.solvers.coordinate import solve_coordinate
from smmk.solvers.dense_features import DenseFeatures
from smmk.solvers.interior import solve_interior
from smmk.solvers.newton import solve_newton
from smmk.solvers.problem import Point, Problem, Solution

# A rough solve may leave a gap of this share of the decrease that it achieved.
ROUGH_SLACK = 0.5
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
        if problem.loss != "hinge":
            return solve_newton(problem, start, tol, rough)
        if self._osqp is not None:
            return self._osqp.solve(problem, start, tol)
        slack = ROUGH_SLACK if rough else 0.0
        if not isinstance(problem.features, DenseFeatures):
            return solve_coordinate(problem, start, tol, slack, MAX_SPARSE_PASSES)
        # Coordinate descent gets about the time that the interior-point method would take.
        n, width = problem.features.table.shape
        passes = 300 + 6 * min(n, width) + 2e7 / (n * (width + 8))
        descended = solve_coordinate(problem, start, tol, slack, passes)
        if descended.converged:
            return descended
        return min(descended, solve_interior(problem, tol), key=lambda solution: solution.gap)
