"""An interior-point method for the hinge loss: slower, but indifferent to conditioning."""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from smmk.runtime.arrays import Array
from smmk.runtime.parallel import stop_if_interrupted
from smmk.solvers.dense_features import inner_products
from smmk.solvers.problem import Point, Problem, Solution

MAX_ITERATIONS = 80


def solve_interior(problem: Problem, tol: float) -> Solution:
    """Run Mehrotra's predictor-corrector steps, and return the best certified point."""
    used = problem.costs > 0
    labels, costs = problem.labels[used], problem.costs[used]
    table, basis = problem.features.matrix()[used], None
    if table.shape[1] > len(table):
        basis, triangle = np.linalg.qr(table.T)
        table = triangle.T
    width = table.shape[1]
    signed = labels[:, None] * np.hstack([table, problem.free[used]])
    path = _CentralPath(signed, width, 1 - labels * problem.offset[used], costs)

    def certified() -> Solution:
        duals = np.zeros(len(used))
        alpha = np.minimum(path.box[0], costs)
        duals[used] = labels * np.where(alpha > 1e-9 * alpha.max(), alpha, 0)
        weights = path.x[:width] if basis is None else basis @ path.x[:width]
        return problem.certify_hinge(Point(weights, path.x[width:], duals), tol)

    best = certified()
    for _ in range(MAX_ITERATIONS):
        stop_if_interrupted()
        try:
            path.advance()
        except LinAlgError:  # the limit of double precision
            break
        best = min(best, certified(), key=lambda solution: solution.gap)
        if best.gap <= tol / 10:
            break
    return best


class _CentralPath:
    """The primal x = (w, γ), the duals' distances to their two bounds, and those bounds' prices."""

    def __init__(self, signed: Array, width: int, targets: Array, costs: Array) -> None:
        self.signed, self.targets = signed, targets
        self.penalised = (np.arange(signed.shape[1]) < width).astype(float)
        self.x = np.zeros(signed.shape[1])
        self.box = np.stack([costs / 2, costs / 2])
        self.prices = np.ones_like(self.box)

    def advance(self) -> None:
        self.stiffness = (self.prices / self.box).sum(axis=0)
        scaled = self.signed / np.sqrt(self.stiffness)[:, None]
        normal = inner_products(scaled.T)
        normal[np.diag_indices_from(normal)] += self.penalised + 1e-14 * normal.diagonal()
        self.factor = cho_factor(normal, check_finite=False)

        _, box, prices, length = self._direction(np.zeros_like(self.box))
        now = (self.box * self.prices).mean()
        predicted = ((self.box + length * box) * (self.prices + length * prices)).mean()
        x, box, prices, length = self._direction(now * (predicted / now) ** 3 - box * prices)
        self.x = self.x + length * x
        self.box = self.box + length * box
        self.prices = self.prices + length * prices

    def _direction(self, products: Array) -> tuple[Array, Array, Array, float]:
        """The Newton step towards box · prices = products, and how far it can go."""
        barrier = products / self.box
        residual = self.targets - self.signed @ self.x + barrier[0] - barrier[1]
        right = (self.box[0] + residual / self.stiffness) @ self.signed - self.penalised * self.x
        x = cho_solve(self.factor, right, check_finite=False)
        alpha = (residual - self.signed @ x) / self.stiffness
        box = np.stack([alpha, -alpha])
        prices = barrier - self.prices * (1 + box / self.box)
        steepest = max((-box / self.box).max(), (-prices / self.prices).max())
        return x, box, prices, 0.995 / max(steepest, 0.995)
