"""Sparsity, continuous responses, the ψ-loss and inference, on known truths."""

import warnings

import numpy as np
from common import main, timed
from core import published_ladder
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LassoCV
from tensorly.regression import CPRegressor

from smmk import LevelSetClassifier, LevelSetRegressor, MatrixClassifier
from smmk.datasets import make_low_rank


def sparse_design(n, seed):
    return make_low_rank(n, (40, 50), 1, support=(4, 5), random_state=seed)


def many(options, times):
    return range(options.seeds[0], options.seeds[0] + times * len(options.seeds))


def support(options):
    for name, model, times in [
        ("hinge, lam=0.01", MatrixClassifier(rank=1, lam=0.01, loss="hinge", support=(4, 5)), 20),
        (
            "logistic, lam=0.01",
            MatrixClassifier(rank=1, lam=0.01, loss="logistic", support=(4, 5)),
            20,
        ),
        ("default ladder", LevelSetClassifier(support=(4, 5), random_state=0), 6),
        ("support='auto'", LevelSetClassifier(support="auto", random_state=0), 4),
    ]:
        exact = []
        for seed in many(options, times):
            data = sparse_design(400, seed)
            model.fit(data.X, data.y)
            found = np.outer(model.row_importances_ > 1e-12, model.column_importances_ > 1e-12)
            exact.append(np.array_equal(found, data.B != 0))
        yield {"model": name, "seeds": len(exact), "exact support": np.mean(exact)}


def sparse_speed(options):
    data = make_low_rank(212, (68, 68), support=(10, 10), random_state=options.seeds[0])
    dense, _ = timed(published_ladder(2, 0.05).fit, data.X, data.y, repeats=5)
    for size in (5, 10, 40):
        ours, _ = timed(
            published_ladder(2, 0.05, support=(size, size)).fit, data.X, data.y, repeats=5
        )
        yield {"support": size, "dense, s": dense, "sparse, s": ours, "ratio": ours / dense}


def regression(options):
    """Mean absolute error on y = tanh(2z) + N(0, 0.1²). CP gets its best penalty."""
    errors = []
    for seed in options.seeds:
        data = sparse_design(1400, seed)
        y = np.tanh(2 * data.score) + np.random.default_rng(seed).normal(0, 0.1, 1400)

        def error(model, X=data.X, y=y):
            with warnings.catch_warnings(action="ignore"):
                return abs(model.fit(X[:400], y[:400]).predict(X[400:]) - y[400:]).mean()

        flat = data.X.reshape(1400, -1)
        errors.append(
            {
                "smmk, default": error(LevelSetRegressor(random_state=0)),
                "smmk, support='auto'": error(LevelSetRegressor(support="auto", random_state=0)),
                "lasso": error(LassoCV(), flat),
                "forest": error(
                    RandomForestRegressor(max_features=0.3, n_jobs=-1, random_state=0), flat
                ),
                "CP": min(
                    error(CPRegressor(1, reg_W=w, verbose=0, random_state=0))
                    for w in (1, 10, 30, 100)
                ),
            }
        )
    yield {name: np.mean([row[name] for row in errors]) for name in errors[0]}


def flipped_labels(options):
    """A tenth of the labels are flipped, among the third furthest from the boundary."""
    errors = []
    for seed in many(options, 2):
        data = make_low_rank(4400, (10, 10), 1, link=lambda z: z > 0, random_state=seed)
        y = data.y[:400].copy()
        y[np.argsort(-abs(data.score[:400]))[:120:3]] ^= 1
        fits = [
            MatrixClassifier(loss=loss, random_state=0).fit(data.X[:400], y)
            for loss in ("psi", "hinge")
        ]
        errors.append([1 - fit.score(data.X[400:], data.y[400:]) for fit in fits])
    yield dict(zip(["psi error", "hinge error"], np.mean(errors, axis=0), strict=True))


if __name__ == "__main__":
    main(support, sparse_speed, regression, flipped_labels)
