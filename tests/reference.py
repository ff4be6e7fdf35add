"""Independent answers: the objective written out, and a general convex solver."""

import cvxpy as cp
import numpy as np

from smmk.fit.matrix_space import MatrixSpace
from smmk.fit.solving import SolverSettings
from smmk.fit.workload import FoldCache, Workload
from smmk.response.classes import Probabilities
from smmk.response.sample import Sample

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


def sample_of(X, y, weights=None, covariates=None, order=None):
    ones, response = np.ones(len(X)), Probabilities.of(y, order)
    free = np.column_stack([ones] + ([] if covariates is None else [covariates]))
    return Sample(
        X, response.targets(y), ones, ones if weights is None else weights, free, response
    )


def refit(engine, sample, lam):
    """An engine's own fit, before any calibration."""
    space = MatrixSpace(len(sample), sample.inputs.shape[1:], False, True)
    work = Workload(space, sample, SolverSettings(tol=1e-11), [])
    return engine.refit(FoldCache(work, None, np.empty(0)), (lam,))
