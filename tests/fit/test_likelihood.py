"""The batched fits, against a convex solver, the alternating loop and finite differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import objective, optimum, refit, sample_of
from scipy.optimize import minimize
from scipy.special import log_softmax

from smmk.fit.engines import Alternating, Batched
from smmk.fit.forms import PLAIN, CommonFactors, Ordinal
from smmk.fit.penalties import PENALTIES
from smmk.fit.setting import Setting
from smmk.solvers.losses import LOGISTIC
from smmk.solvers.regression import COVARIATE_SD, regress


@pytest.mark.parametrize("penalty", ["frobenius", "nuclear"])
@pytest.mark.parametrize(("n", "shape"), [(80, (4, 3)), (25, (7, 6)), (1100, (3, 2))])
def test_convex_fits_reach_the_optimum(n, shape, penalty):
    rng = np.random.default_rng(0)
    X, z = 50 + 3 * rng.normal(size=(n, *shape)).cumsum(axis=1), rng.normal(size=n)
    y, weights = (X[:, 1, 0] - 50 + z + rng.logistic(size=n) > 0) * 1, rng.uniform(0.5, 2, n)
    engine = Batched(Setting(min(shape), LOGISTIC, penalty=PENALTIES[penalty]), "single")
    (model,) = refit(engine, sample_of(X, y, weights, z), 0.05)
    B, scores = model.function.coef[0], model.scores(X, np.column_stack([np.ones(n), z]))[:, 0]
    size = np.linalg.norm(B, "nuc") if penalty == "nuclear" else np.sum(B**2)
    reached = objective(scores, y, B, 0, "logistic", weights) + 0.05 * size
    best = optimum(X - 50, y, 0.05, "logistic", weights, z, nuclear=penalty == "nuclear")
    assert reached == pytest.approx(best, rel=1e-5) == model.objective[0]


@pytest.mark.parametrize("penalty", ["frobenius", "standardised"])
def test_low_rank_fits_agree_with_alternation(data, penalty):
    setting, X = Setting(2, LOGISTIC, penalty=PENALTIES[penalty]), data.X * np.arange(1, 5)
    batched, alternated = (
        refit(engine(setting, "shared"), sample_of(X, data.y), 0.02)[0]
        for engine in (Batched, Alternating)
    )
    ones = np.ones((150, 1))
    np.testing.assert_allclose(batched.scores(X, ones), alternated.scores(X, ones), atol=2e-3)


@pytest.mark.parametrize("form", [PLAIN, CommonFactors(), Ordinal()])
def test_no_change_within_a_structure_lowers_its_objective(data, form):
    y = np.digitize(data.score, [-0.5, 0.5])
    engine = Batched(Setting(1, LOGISTIC, form=form), "shared")
    models = refit(engine, sample_of(data.X, y, order=np.arange(3)), 0.02)
    B = np.concatenate([model.function.coef for model in models])
    assert np.linalg.matrix_rank(B.reshape(3, -1), 1e-9) == (3 if form is PLAIN else 1)

    def moved(x):
        """Mixing the rows, or the columns, keeps each of the structures."""
        coef = (np.eye(6) + x[:36].reshape(6, 6)) @ B @ (np.eye(4) + x[36:52].reshape(4, 4))
        log_p = log_softmax(np.einsum("nst,kst->nk", data.X, coef) + x[52:], axis=1)
        return -log_p[np.arange(150), y].mean() + 0.02 * np.sum(coef**2)

    assert minimize(moved, np.zeros(55)).fun == pytest.approx(models[0].objective[0], rel=1e-5)


@given(st.integers(0, 10**6), st.sampled_from([1, 3]), st.integers(1, 4))
def test_stacking_regression_finds_the_bounded_optimum(seed, outputs, m):
    rng = np.random.default_rng(seed)
    scores, weights = rng.normal(size=(m, outputs, 90)), rng.uniform(0.2, 1, 90)
    free = np.vstack([np.ones(90), rng.normal(size=90)])

    def log_p(x):
        log_odds = np.tensordot(x[:m], scores, 1) + x[m:].reshape(outputs, 2) @ free
        return log_softmax(np.vstack([log_odds, np.zeros(90)]) if outputs == 1 else log_odds, 0)

    y = (log_p(rng.normal(size=m + 2 * outputs)) + rng.gumbel(size=(max(outputs, 2), 90))).argmax(0)

    def loss(x):
        return (
            -weights @ log_p(x)[y, np.arange(90)] + np.sum(x[m + 1 :: 2] ** 2) / 2 / COVARIATE_SD**2
        )

    bounds = [(0, None)] * m + [(None, None)] * (2 * outputs)
    best = minimize(loss, np.zeros(m + 2 * outputs), bounds=bounds)
    fit = regress(scores, free, np.eye(3)[y].T[:outputs], weights, np.ones(m))
    assert fit.weights.min() >= 0
    assert loss(np.append(fit.weights, fit.free)) == pytest.approx(best.fun, abs=0.02)
