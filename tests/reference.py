"""Independent answers: the objective written out, and a general convex solver."""

import cvxpy as cp
import numpy as np

from smmk.candidates.workload import FoldCache, Workload
from smmk.fitting.alternating import SolverSettings
from smmk.fitting.spaces import MatrixSpace
from smmk.inputs.sample import Sample

LOSSES = {
    "hinge": lambda t: np.maximum(1 - t, 0),
    "squared_hinge": lambda t: np.maximum(1 - t, 0) ** 2,
    "logistic": lambda t: np.logaddexp(0, -t),
    "psi": lambda t: 2 * np.minimum(1, np.maximum(1 - t, 0)),
}
CONVEX = {
    "hinge": lambda t: cp.pos(1 - t),
    "squared_hinge": lambda t: cp.square(cp.pos(1 - t)),
    "logistic": lambda t: cp.logistic(-t),
}
SOLVERS = [
    ("hinge", "coordinate"),
    ("hinge", "osqp"),
    ("logistic", "auto"),
    ("squared_hinge", "auto"),
]
PUBLISHED = {"rank": 2, "lam": 0.02, "H": 8, "loss": "hinge", "directions": "separate"}
FIXED = {"rank": 2, "lam": 0.02, "loss": "hinge"}


def objective(scores, y, B, lam, loss, weights=1.0):
    return np.mean(weights * LOSSES[loss]((2 * y - 1) * scores)) + lam * np.sum(B**2)


def optimum(X, y, lam, loss, weights=1.0, covariates=None, nuclear=False):
    """The least objective with no limit on the rank."""
    free = np.column_stack([np.ones(len(y))] + ([] if covariates is None else [covariates]))
    B, gamma = cp.Variable(X.shape[1:]), cp.Variable(free.shape[1])
    scores = X.reshape(len(y), -1) @ cp.vec(B, order="C") + free @ gamma
    losses = cp.multiply(weights, CONVEX[loss](cp.multiply(2 * y - 1, scores)))
    penalty = cp.normNuc(B) if nuclear else cp.sum_squares(B)
    return cp.Problem(cp.Minimize(cp.sum(losses) / len(y) + lam * penalty)).solve(cp.CLARABEL)


def refit(candidate, X, targets, lam, weights=None, covariates=None, grades=None):
    """A candidate's own fit, before any calibration."""
    ones = np.ones(len(X))
    free = np.column_stack([ones] + ([] if covariates is None else [covariates]))
    sample = Sample(X, targets, ones, ones if weights is None else weights, free, grades=grades)
    space, solving = MatrixSpace(len(X), X.shape[1:], False, True), SolverSettings(tol=1e-11)
    work = Workload(space, sample, None, solving, [])
    return candidate.refit(FoldCache(work, None, None, np.empty(0)), (lam,))
