"""Symmetries and sanity, over random shapes, scales, weights and labels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smmk import LevelSetClassifier, LevelSetRegressor, MatrixClassifier, ProbabilityMatrix

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
losses = st.sampled_from(["hinge", "logistic", "squared_hinge", "psi", "robust_logistic"])


@st.composite
def problems(draw, rough=True):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    n, d1, d2 = (
        draw(st.integers(6 if rough else 30, 70)),
        draw(st.integers(1, 6)),
        draw(st.integers(1, 6)),
    )
    X = rng.normal(size=(n, d1, d2))
    y = (
        X[:, 0, 0] + draw(st.floats(0 if rough else 0.5, 3)) * rng.normal(size=n)
        > draw(st.floats(-2, 2)) * rough
    ) * 1
    y[:6] = [0, 1] * 3
    weights = rng.uniform(0.1, 1, n)
    if rough:
        X = draw(st.sampled_from([X, X > 1, X**5, X[:, :1].repeat(d1, 1)])) * 10.0 ** draw(
            st.integers(-8, 8)
        )
        weights = weights ** draw(st.integers(0, 6)) * 10.0 ** draw(st.integers(-6, 6))
    return X, y, weights


@settings(max_examples=150)
@given(
    problems(),
    losses,
    st.sampled_from(["linear", "rbf", "poly"]),
    st.integers(-6, 3),
    st.integers(1, 6),
)
def test_fixed_fits_are_finite_and_no_worse_than_nothing(problem, loss, kernel, power, rank):
    X, y, weights = problem
    options = {"rank": min(rank, *X.shape[1:]), "lam": 10.0**power, "loss": loss, "kernel": kernel}
    model = MatrixClassifier(**options).fit(X, y, weights)
    assert np.isfinite(model.decision_function(X)).all() and 0 <= model.objective_ <= 2.001
    p = (
        LevelSetClassifier(**options, H=5, directions="separate", rule="interpolate")
        .fit(X, y, weights)
        .predict_proba(X)
    )
    assert ((p > 0) & (p < 1)).all()


@settings(max_examples=20)
@given(problems())
def test_default_fits_stay_in_range(problem):
    X, y, weights = problem
    p = LevelSetClassifier(random_state=0).fit(X, y, weights).predict_proba(X)
    assert ((p > 0) & (p < 1)).all()
    response = np.exp(np.sin(np.arange(len(y))) * 3) * y
    predicted = LevelSetRegressor(random_state=0).fit(X, response, weights).predict(X)
    assert ((predicted >= 0) & (predicted <= response.max())).all()
    assert set(MatrixClassifier(random_state=0).fit(X, y, weights).predict(X)) <= {0, 1}


@given(problems(rough=False), losses, st.sampled_from(["separate", "shared"]))
def test_swapping_the_labels_gives_one_minus_p(problem, loss, directions):
    X, y, weights = problem
    options = {
        "rank": 1,
        "lam": 0.03,
        "H": 6,
        "loss": loss,
        "directions": directions,
        "rule": "interpolate",
        "cv": np.arange(len(y)) % 3,
        "random_state": 0,
    }
    p, q = (
        LevelSetClassifier(**options).fit(X, labels, weights).predict_proba(X)
        for labels in (y, 1 - y)
    )
    np.testing.assert_allclose(p, q[:, ::-1], atol=0.02)
    up, down = (
        LevelSetRegressor(**options).fit(X, values, weights).predict(X) for values in (y, 1 - y)
    )
    np.testing.assert_allclose(up, 1 - down, atol=0.02)


# The psi loss has many local minima, and the side that is fitted first picks among them.
@given(problems(rough=False), losses.filter(lambda loss: loss != "psi"), st.integers(1, 3))
def test_transposing_the_matrices_transposes_b(problem, loss, rank):
    X, y, weights = problem
    model = MatrixClassifier(rank=min(rank, *X.shape[1:]), lam=0.03, loss=loss, tol=1e-6)
    B = model.fit(X, y, weights).coef_
    np.testing.assert_allclose(model.fit(X.swapaxes(1, 2), y, weights).coef_, B.T, atol=5e-3)


@given(
    st.integers(0, 10**6),
    st.integers(1, 15),
    st.integers(8, 15),
    st.floats(0.05, 0.95),
    st.floats(0, 0.9),
)
def test_probability_matrices_stay_in_range_and_mirror(seed, d1, d2, share, missing):
    rng = np.random.default_rng(seed)
    Y = np.where(rng.random((d1, d2)) < missing, np.nan, rng.random((d1, d2)) < share)
    Y[0, :8] = [0, 1] * 4
    P = ProbabilityMatrix(random_state=0).fit(Y).probability_
    assert ((P > 0) & (P < 1)).all()
    model = ProbabilityMatrix(
        rank=1, lam=0.01, H=4, loss="logistic", directions="separate", rule="interpolate"
    )
    np.testing.assert_allclose(
        model.fit(Y).probability_, 1 - model.fit(1 - Y).probability_, atol=1e-6
    )
