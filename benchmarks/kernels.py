"""Speed and accuracy of the matrix-input kernels."""

import numpy as np
import osqp
from baselines import TOL, level_weights
from common import main, timed, traced
from core import published_ladder
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

from smmk import MatrixClassifier, MatrixKernel
from smmk.datasets import make_nonlinear


def osqp_step(gram, y, costs):
    """Signed duals and the objective (in the dual's units), from a fresh OSQP."""
    solver, ends = osqp.OSQP(), y * costs
    constraints = sparse.vstack([np.ones((1, len(y))), sparse.identity(len(y))], "csc")
    lower, upper = np.r_[0, np.minimum(ends, 0)], np.r_[0, np.maximum(ends, 0)]
    solver.setup(
        sparse.csc_matrix(np.triu(gram)),
        -y,
        constraints,
        lower,
        upper,
        verbose=False,
        eps_abs=1e-4,
        eps_rel=1e-4,
    )
    result = solver.solve(raise_error=True)
    scores = gram @ result.x
    return result.x, costs @ np.maximum(1 - y * (scores + result.y[0]), 0) + result.x @ scores / 2


def plain_fits(X, y, weight_sets, rank, lam, gamma):
    """The objective for each set of weights, from the 4-D kernel arrays K[i, s, j, t]."""
    n, kernels = len(y), []
    for vectors in (X, X.transpose(0, 2, 1)):
        flat = vectors.reshape(-1, vectors.shape[2])
        kernels.append(rbf_kernel(flat, gamma=gamma).reshape(n, -1, n, vectors.shape[1]))
    a = y - y.mean()
    start = [
        np.linalg.eigh(np.einsum("i,isjt,j->st", a, K, a, optimize=True))[1][:, -rank:]
        for K in kernels
    ]
    objectives = []
    for weights in weight_sets:
        factors, previous, costs = start, np.inf, weights / (2 * lam * n)
        for _ in range(200):
            applied = [
                (K.reshape(-1, len(P)) @ P).reshape(*K.shape[:3], -1)
                for K, P in zip(kernels, factors, strict=True)
            ]
            grams = [
                np.einsum("isjk,sk->ij", KP, P, optimize=True)
                for KP, P in zip(applied, factors, strict=True)
            ]
            a, objective = osqp_step(sum(grams), y, costs)
            if previous - objective <= TOL * objective:
                break
            previous, features = objective, []
            for KP, P in zip(applied, factors, strict=True):
                Z = a @ KP
                values, vectors = np.linalg.eigh(P.T @ np.tensordot(a, Z, 1))
                features.append(Z @ (vectors / np.sqrt(values.clip(1e-12))))
            flat = np.hstack([Z.reshape(n, -1) for Z in features])
            a, _ = osqp_step(flat @ flat.T, y, costs)
            factors = [np.linalg.qr(np.tensordot(a, Z, 1))[0] for Z in features]
        objectives.append(2 * lam * objective)
    return objectives


def exact(options):
    for n, side, ladder in [(100, 10, False), (200, 64, True)]:
        data = make_nonlinear(n, (side, side), random_state=options.seeds[0])
        X, y, gamma, lam = data.X, 2.0 * data.y - 1, 1 / (2 * side), 0.003
        kernel = MatrixKernel(gamma=gamma, n_landmarks=None)
        model, weights = (
            MatrixClassifier(rank=2, lam=lam, loss="hinge", kernel=kernel),
            [np.ones(n)],
        )
        if ladder:
            model = published_ladder(2, lam, kernel=kernel)
            weights = [level_weights(y, h / 20) for h in range(1, 20)]
        theirs, objectives = timed(
            plain_fits, X, y, weights, 2, lam, gamma, repeats=1 if ladder else 3
        )
        ours, _ = timed(model.fit, X, y, repeats=2 if ladder else 5)
        _, peak = traced(model.fit, X, y)
        yield {
            "n": n,
            "side": side,
            "levels": len(weights),
            "plain, s": theirs,
            "smmk, s": ours,
            "speed-up": theirs / ours,
            "objective, smmk / plain": f"{np.sum(model.objective_) / sum(objectives):.3f}",
            "peak GB": peak / 2**30,
        }


def solvers(options):
    """Where OSQP makes the whole exact fit less than 1.5 times slower, solver="auto" uses it."""
    for n, side in [
        (30, 10),
        (30, 30),
        (30, 64),
        (100, 10),
        (100, 30),
        (100, 64),
        (200, 30),
        (200, 64),
        (400, 30),
        (60, 128),
    ]:
        data, row = make_nonlinear(n, (side, side), random_state=options.seeds[0]), {}
        kernel = MatrixKernel(n_landmarks=None)
        for name, model in {
            "one fit": MatrixClassifier(rank=2, lam=0.003, loss="hinge", kernel=kernel),
            "ladder": published_ladder(2, 0.003, kernel=kernel),
        }.items():
            osqp_time, compiled = (
                timed(model.set_params(solver=solver).fit, data.X, data.y, repeats=2)[0]
                for solver in ("osqp", "coordinate")
            )
            chosen = (
                model.set_params(solver="auto")
                .fit(data.X, data.y)
                .state_.models[0]
                .base_models[0]
                .solver
            )
            row |= {f"{name}: OSQP / compiled": osqp_time / compiled, f"{name}: auto": chosen}
        yield {"n": n, "side": side} | row


def landmarks(options):
    data = make_nonlinear(25_000, (16, 16), random_state=options.seeds[0])
    for name, model, X in [
        (
            "smmk",
            MatrixClassifier(rank=2, lam=1e-4, loss="hinge", kernel="rbf", random_state=0),
            data.X,
        ),
        ("SVC", SVC(cache_size=2000), data.X.reshape(25_000, -1)),
    ]:
        fit, _ = timed(model.fit, X[:20_000], data.y[:20_000])
        predict, labels = timed(model.predict, X[20_000:])
        yield {
            "model": name,
            "fit, s": fit,
            "predict, s": predict,
            "error": np.mean(labels != data.y[20_000:]),
        }


def nonlinear(options):
    for truth in ("energy", "contrast", "wave"):
        errors = []
        for seed in options.seeds:
            data = make_nonlinear(2400, truth=truth, random_state=seed)
            grid = {"C": np.logspace(-1, 3, 5), "gamma": np.logspace(-3.5, -1, 6)}
            errors.append(
                [
                    1 - model.fit(X[:400], data.y[:400]).score(X[400:], data.y[400:])
                    for model, X in [
                        (MatrixClassifier(kernel="auto", random_state=seed), data.X),
                        (GridSearchCV(SVC(), grid), data.X.reshape(2400, -1)),
                    ]
                ]
            )
        ours, theirs = np.mean(errors, axis=0)
        yield {
            "truth": truth,
            "smmk error": ours,
            "tuned SVC error": theirs,
            "ratio": ours / theirs,
        }


if __name__ == "__main__":
    main(exact, solvers, landmarks, nonlinear)
