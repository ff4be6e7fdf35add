"""The structured penalties, against a convex solver and known truths."""

import cvxpy as cp
import numpy as np
import pytest
from scipy.fft import dct
from scipy.special import expit

from smmk import LevelSetClassifier, MatrixClassifier

CONVEX = {
    "hinge": lambda margins: cp.pos(1 - margins),
    "logistic": lambda margins: cp.logistic(-margins),
    "squared": lambda margins: cp.square(1 - margins),
}


def labelled(X, B, seed=0):
    score = np.tensordot(X, B)
    p = expit(3 * score / score.std())
    return X, (np.random.default_rng(seed).random(len(X)) < p).astype(int), p


EDGES = ~np.eye(12, dtype=bool)


def networks(n, d=12):
    X = np.triu(np.random.default_rng(1).normal(size=(n, d, d)), 1)
    return X + X.swapaxes(1, 2)


def in_span_of_loadings(model):
    """Whether the edges' weights are those of U S Uᵀ. The constant diagonal has none."""
    B, U = model.coef_.reshape(-1, 12, 12)[0], model.row_loadings_
    products = np.einsum("sk,tl->stkl", U, U)[EDGES].reshape(EDGES.sum(), -1)
    closest = products @ np.linalg.lstsq(products, B[EDGES])[0]
    return np.allclose(closest, B[EDGES], atol=1e-7) and not B.diagonal().any()


def optimum(X, y, loss, B, penalty, lam):
    margins = cp.multiply(2 * y - 1, X.reshape(len(X), -1) @ cp.vec(B, order="C") + cp.Variable())
    problem = cp.Problem(cp.Minimize(cp.mean(CONVEX[loss](margins)) + lam * penalty))
    return problem.solve(solver="CLARABEL")


def fit(X, y, loss, **options):
    """The batched loss is the logistic, as a search fits it."""
    options = {"tol": 1e-8, "max_iter": 3000, "random_state": 0} | options
    if loss == "batched":
        return LevelSetClassifier(loss="logistic", directions="shared", H=4, **options).fit(X, y)
    return MatrixClassifier(loss=loss, **options).fit(X, y)


LOSSES = ["hinge", "logistic", "squared", "batched"]


@pytest.mark.parametrize("loss", LOSSES)
def test_lasso_agrees_with_a_convex_solver(loss):
    X = np.random.default_rng(1).normal(size=(80, 4, 5))
    X, y, _ = labelled(X / X.std(axis=0), np.eye(4, 5))
    B = cp.Variable((4, 5))
    lam = 0.2 if loss == "squared" else 0.05
    best = optimum(X, y, loss.replace("batched", "logistic"), B, cp.sum(cp.abs(B)), lam)
    model = fit(X, y, loss, penalty="lasso", rank=4, lam=lam)
    assert model.objective_ == pytest.approx(best, rel=2e-4)
    zeros = model.coef_.reshape(-1, 4, 5)[0] == 0
    assert zeros.sum() >= 5 and (zeros == (abs(B.value) < 1e-4)).mean() >= 0.95


@pytest.mark.parametrize("loss", LOSSES)
def test_smooth_agrees_with_a_convex_solver(loss):
    X = np.random.default_rng(1).normal(size=(80, 3, 16))
    X /= np.sqrt(X.var(axis=0).mean(axis=1, keepdims=True))
    X, y, _ = labelled(X, np.outer([1, -1, 0], np.sin(np.arange(16) / 4)))
    model = fit(X, y, loss, penalty="smooth", rank=3, lam=0.05)
    cutoff = model.state_.models[0].base_models[0].setting.penalty.cutoff
    stiffness, B = 1 + (np.arange(16) / cutoff) ** 4, cp.Variable((3, 16))
    roots = dct(np.eye(16), norm="ortho") * np.sqrt(stiffness * np.mean(1 / stiffness))
    best = optimum(X, y, loss.replace("batched", "logistic"), B, cp.sum_squares(B @ roots), 0.05)
    assert model.objective_ == pytest.approx(best, rel=2e-4)


@pytest.mark.parametrize("loss", LOSSES)
def test_node_effects_agree_with_a_convex_solver(loss):
    X, y, _ = labelled(networks(80), np.add.outer(*[np.arange(12) - 5.0] * 2))
    a, ones = cp.Variable((12, 1)), np.ones((12, 1))
    B, penalty = a @ ones.T + ones @ a.T, 2 * 12 * cp.sum_squares(a)
    model = fit(X, y, loss, penalty="nodes", rank=2, lam=0.05)
    best = optimum(X, y, loss.replace("batched", "logistic"), B, penalty, 0.05)
    assert model.objective_ == pytest.approx(best, rel=2e-4)
    assert np.corrcoef(model.coef_.reshape(-1, 12, 12)[0][EDGES], B.value[EDGES])[0, 1] > 0.999


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("rank", [1, 2])
def test_symmetric_fits_keep_the_rank_and_are_local_optima(loss, rank):
    u, v = np.random.default_rng(2).normal(size=(2, 12))
    X, y, _ = labelled(networks(200), np.outer(u, u) - 0.7 * np.outer(v, v))
    model = fit(X, y, loss, penalty="symmetric", rank=rank, lam=0.05)
    B = model.coef_.reshape(-1, 12, 12)[0]
    np.testing.assert_allclose(B, B.T)
    assert model.row_loadings_.shape == (12, rank) and in_span_of_loadings(model)
    # At a local optimum, no matrix of the tangent space does better.
    U, W = model.row_loadings_, cp.Variable((12, rank))
    tangent = U @ W.T + W @ U.T
    best = optimum(
        X, y, loss.replace("batched", "logistic"), tangent, cp.sum_squares(tangent), 0.05
    )
    assert model.objective_ == pytest.approx(best, rel=2e-3)


def test_a_stated_rank_holds_for_networks_by_default():
    u, v = np.random.default_rng(2).normal(size=(2, 12))
    X, y, _ = labelled(networks(200), np.outer(u, v))
    for estimator in (LevelSetClassifier, MatrixClassifier):
        model = estimator(rank=2, random_state=0).fit(X, y)
        assert model.row_loadings_.shape[1] <= 2 and in_span_of_loadings(model)


def error(X, y, p, n, **options):
    model = LevelSetClassifier(random_state=0, **options).fit(X[:n], y[:n])
    return abs(model.predict_proba(X[n:])[:, 1] - p[n:]).mean(), model


def test_the_default_finds_scattered_entries():
    rng, B = np.random.default_rng(3), np.zeros((25, 30))
    B[np.arange(6) * 4, np.arange(6) * 5] = 1
    found, model = error(*labelled(rng.normal(size=(1000, 25, 30)), B), 300)
    assert found < 0.12
    assert set(np.argsort(-abs(model.coef_).ravel())[:6]) == set(np.flatnonzero(B))


@pytest.mark.parametrize("transposed", [False, True])
def test_the_default_finds_a_smooth_truth_along_either_axis(transposed):
    rng = np.random.default_rng(3)
    B = np.outer(rng.normal(size=20), np.sin(np.arange(100) / 12))
    X, y, p = labelled(rng.normal(size=(700, 20, 100)), B)
    X = X.swapaxes(1, 2) if transposed else X
    found, model = error(X, y, p, 200)
    assert found < 0.6 * error(X, y, p, 200, penalty="frobenius")[0]
    leader = model.cv_results_.penalty[model.cv_results_.share.idxmax()]
    assert leader.startswith(f"smooth across {'rows' if transposed else 'columns'}")


def test_the_default_finds_node_effects():
    X, y, p = labelled(
        networks(800, 30), np.add.outer(*[np.random.default_rng(2).normal(size=30)] * 2)
    )
    found, model = error(X, y, p, 200)
    assert model.cv_results_.groupby("penalty").share.sum().idxmax() == "nodes"
    assert found < 0.17


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalty": "symmetric"}, "symmetric matrices"),
        ({"penalty": "lasso", "rank": 1}, "no limit on the rank"),
        ({"penalty": "nodes", "rank": 1}, "rank 2"),
        ({"penalty": "smooth", "kernel": "rbf"}, "linear kernel"),
    ],
)
def test_a_penalty_that_cannot_apply_says_why(options, message):
    X, y, _ = labelled(np.random.default_rng(1).normal(size=(40, 4, 4)), np.eye(4))
    with pytest.raises(ValueError, match=message):
        MatrixClassifier(**options).fit(X, y)
