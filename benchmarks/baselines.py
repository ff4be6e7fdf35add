"""What a user can assemble from libraries: Algorithm 1 in NumPy around a stock solver."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from rehline import ReHLine
from sklearn import config_context
from sklearn.svm import SVC, LinearSVC

TOL = 1e-3


def libsvm_step(Z, y, weights, lam):
    with config_context(assume_finite=True, skip_parameter_validation=True):
        svm = SVC(kernel="precomputed", C=1 / (2 * lam * len(y)))
        svm.fit(Z @ Z.T, y, sample_weight=weights)
    return svm.dual_coef_[0] @ Z[svm.support_], svm.intercept_[0]


def liblinear_step(Z, y, weights, lam, tol=1e-4):
    svm = LinearSVC(loss="hinge", C=1 / (2 * lam * len(y)), tol=tol, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        svm.fit(Z, y, sample_weight=weights)
    return svm.coef_[0], svm.intercept_[0]


class ReHLineStep:
    """Keeps its duals from one step to the next if `warm`, and stops at smmk's duality gap."""

    def __init__(self, warm):
        self.warm, self.solver = warm, None

    def __call__(self, Z, y, weights, lam):
        if self.solver is None:
            costs = weights[None] / (2 * lam * len(y))
            self.solver = ReHLine(U=-costs * y, V=costs, tol=TOL, warm_start=self.warm)
        with warnings.catch_warnings(action="ignore"):
            coef = self.solver.fit(np.column_stack([Z, np.ones(len(y))])).coef_
        return coef[:-1], coef[-1]


def hinge_objective(X, y, weights, lam, B, b):
    margins = y * (X.reshape(len(X), -1) @ B.ravel() + b)
    return np.mean(weights * np.maximum(1 - margins, 0)) + lam * np.sum(B**2)


class Alternating:
    """Centres X once, for any number of fits."""

    def __init__(self, X, step):
        self.mean, self.step = X.mean(axis=0), step
        self.X = X - self.mean

    def fit(self, y, weights, rank, lam, start=None):
        """From the column space of `start`, or else of the difference between the classes."""
        if start is None or not start.any():
            start = np.tensordot(weights * (y - np.average(y, weights=weights)), self.X, 1)
        fixed = np.linalg.svd(start, full_matrices=False)[2][:rank].T
        previous = np.inf
        for _ in range(200):
            for side in range(2):
                if side:
                    Z = (self.X.transpose(0, 2, 1) @ fixed).reshape(len(y), -1)
                else:
                    Z = (self.X.reshape(-1, len(fixed)) @ fixed).reshape(len(y), -1)
                w, b = self.step(Z, y, weights, lam)
                B = fixed @ w.reshape(-1, rank).T
                fixed = np.linalg.qr(w.reshape(-1, rank))[0]
            objective = np.mean(weights * np.maximum(1 - y * (Z @ w + b), 0)) + lam * w @ w
            if previous - objective <= TOL * objective:
                break
            previous = objective
        return B, b - np.sum(B * self.mean)

    def ladder(self, y, rank, lam, H, threads):
        """As smmk does: the balanced level, then outwards, each level from its neighbour."""
        middle = int(np.clip(round(H * np.mean(y > 0)), 1, H - 1))
        root = self.fit(y, level_weights(y, middle / H), rank, lam)

        def follow(levels):
            fits = [root]
            for h in levels:
                fits.append(self.fit(y, level_weights(y, h / H), rank, lam, fits[-1][0]))
            return fits[1:]

        with ThreadPoolExecutor(threads) as pool:
            below, above = pool.map(follow, [range(middle - 1, 0, -1), range(middle + 1, H)])
        return [*reversed(below), root, *above]


def level_weights(y, level):
    return np.where(y > 0, 1 - level, level)
