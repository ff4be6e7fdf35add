"""Missing entries, in fitting and in predicting."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import FIXED, PUBLISHED
from scipy.linalg import toeplitz
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import smmk
from smmk import LevelSetClassifier, LevelSetRegressor, MatrixClassifier, MatrixScaler
from smmk.prepare.filling import Imputer
from smmk.prepare.steps import cross_applied

ROWS, COLUMNS = 0.4 * np.eye(4) + 0.6, toeplitz(0.8 ** np.arange(8))


def panel(n, seed=0):
    rng = np.random.default_rng(seed)
    X = np.linalg.cholesky(ROWS) @ rng.normal(size=(n, 4, 8)) @ np.linalg.cholesky(COLUMNS).T
    return X, rng.logistic(size=n) < 2 * (X[:, 0, 3] + X[:, 1, 4])


def holed(X, pattern="scattered", seed=0):
    rng, X = np.random.default_rng(seed), X.copy()
    if pattern == "scattered":
        X[rng.random(X.shape) < 0.3] = np.nan
    elif pattern == "drop-out":
        X = np.where(np.arange(X.shape[2]) > rng.integers(2, 9, (len(X), 1, 1)), np.nan, X)
    elif pattern == "dead channel":
        X[np.arange(len(X)), rng.integers(4, size=len(X))] = np.nan
    else:
        X[:, 0, 3] = np.nan
    return X


PATTERNS = ["scattered", "drop-out", "dead channel", "one entry"]


@pytest.mark.parametrize("pattern", PATTERNS[:3])
@pytest.mark.parametrize("trained_with_holes", [False, True])
def test_fills_are_near_the_true_conditional_means(pattern, trained_with_holes):
    X, units = panel(1600)[0], np.array([1e-3, 1, 10, 1e4])[:, None]
    training = holed(X[100:], pattern) if trained_with_holes else X[100:]
    given = holed(X[:100], pattern, 1)
    filled = Imputer.learn(training * units + 5, False).apply(given * units + 5)
    covariance, errors = np.kron(ROWS, COLUMNS), []
    for x, found in zip(
        given.reshape(100, -1), ((filled - 5) / units).reshape(100, -1), strict=True
    ):
        seen = ~np.isnan(x)
        weights = np.linalg.solve(covariance[seen][:, seen], x[seen])
        errors += list(found[~seen] - covariance[~seen][:, seen] @ weights)
        np.testing.assert_allclose(found[seen], x[seen], atol=1e-9)
    assert np.sqrt(np.mean(np.square(errors))) < 0.17


def test_a_fold_is_filled_from_its_training_part_alone():
    X = holed(panel(60)[0])
    folds = [(np.arange(30, 60), np.arange(30)), (np.arange(30), np.arange(30, 60))]
    found = cross_applied(Imputer.learn(X, False), X, folds)
    np.testing.assert_allclose(found[:30], Imputer.learn(X[30:], False).apply(X[:30]))


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("kernel", ["linear", "auto"])
def test_holes_cost_less_than_filling_them_with_means(pattern, kernel):
    X, y = panel(1300)
    X = holed(X, pattern)
    before = X.copy()
    model = LevelSetClassifier(kernel=kernel, random_state=0).fit(X[:300], y[:300])
    flat = np.nan_to_num(X).reshape(1300, -1)
    plain = LogisticRegression(C=0.3).fit(flat[:300], y[:300]).predict_proba(flat[300:])
    assert log_loss(y[300:], model.predict_proba(X[300:])) < log_loss(y[300:], plain) + 0.01
    assert f"{np.isnan(X[:300]).mean():.1%} of entries" in model.summary().as_text()
    np.testing.assert_array_equal(X, before)


MODELS = {
    "ladder": lambda: LevelSetClassifier(random_state=0),
    "published": lambda: LevelSetClassifier(**PUBLISHED, rule="interpolate"),
    "kernel": lambda: MatrixClassifier(**FIXED, kernel="rbf"),
    "windows": lambda: LevelSetClassifier(kernel="windows", loss="squared", random_state=0),
    "regressor": lambda: LevelSetRegressor(random_state=0),
}


def respond(model, X, *covariates):
    return getattr(model, "decision_function", model.predict)(X, *covariates)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("trained_with_holes", [False, True])
def test_a_prediction_depends_on_its_own_sample_alone(name, trained_with_holes, tmp_path):
    X, y = panel(120)
    model = MODELS[name]().fit(holed(X) if trained_with_holes else X, 1.0 * y)
    new = holed(panel(20, 1)[0])
    new[3] = np.nan
    together = respond(model, new)
    alone = np.concatenate([respond(model, new[[k]]) for k in range(20)])
    np.testing.assert_allclose(alone, together, atol=1e-4)
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(respond(smmk.load(tmp_path / "model"), new), together)


def test_an_entry_that_training_never_had_is_ignored():
    X, y = panel(120)
    model = LevelSetClassifier(random_state=0).fit(holed(X, "one entry"), y)
    X[:, 0, 3] = 1e6
    np.testing.assert_array_equal(
        model.predict_proba(X), model.predict_proba(holed(X, "one entry"))
    )


@pytest.mark.parametrize("kernel", ["linear", "windows"])
def test_an_empty_sample_gets_the_prediction_of_its_covariates(kernel):
    X, y = panel(400)
    z = y[:, None] + np.random.default_rng(1).normal(size=(400, 1))
    model = LevelSetClassifier(kernel=kernel, random_state=0).fit(X, y, covariates=z)
    expected = LogisticRegression(C=1e4).fit(z, y).predict_proba(z)
    np.testing.assert_allclose(model.predict_proba(X * np.nan, z), expected, atol=0.005)
    assert model.fit(X, y).predict_proba(X[:1] * np.nan)[0, 1] == pytest.approx(y.mean())


def test_na_and_masks_are_missing_too():
    X, y = panel(60)
    given = holed(X)
    expected = MatrixClassifier(**FIXED).fit(given, y).decision_function(given)
    frames = [pd.DataFrame(x).astype("Float64") for x in given]
    for form in (
        np.ma.masked_array(X, np.isnan(given)),
        frames,
        np.where(np.isnan(given), None, X),
    ):
        np.testing.assert_allclose(
            MatrixClassifier(**FIXED).fit(form, y).decision_function(form), expected
        )


def test_what_cannot_be_filled_is_refused():
    X, y = panel(60)
    with pytest.raises(ValueError, match="Every entry"):
        MatrixClassifier(**FIXED).fit(X * np.nan, y)
    with pytest.raises(ValueError, match="'age' is missing in every"):
        MatrixClassifier(**FIXED).fit(X, y, covariates=pd.DataFrame({"age": y * np.nan}))
    model, X = MatrixClassifier(**FIXED).fit(X, y), holed(X)
    X[7, 1, 2] = -np.inf
    for call in (model.predict, MatrixScaler().fit, lambda X: model.fit(X, y)):
        with pytest.raises(ValueError, match="infinity, first in sample 7 at row 1, column 2"):
            call(X)


def test_a_network_with_holes_is_still_a_network():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, 6, 6))
    X, y = X + X.swapaxes(1, 2), X[:, 0, 1] + X[:, 1, 0] > 0
    X[:, range(6), range(6)] = np.nan
    model = MatrixClassifier(**FIXED).fit(holed(X), y)
    one_sided = X.copy()
    one_sided[:, 0, 1] = np.nan
    assert "symmetric" in model.summary().as_text()
    np.testing.assert_array_equal(model.decision_function(one_sided), model.decision_function(X))


@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), n=st.integers(2, 12), length=st.sampled_from([1, 3, 300]))
def test_fills_are_finite_and_follow_the_units(seed, n, length):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 2, length)).cumsum(axis=2)
    X[rng.random(X.shape) < rng.random()] = np.nan
    X[0, 0, 0] = 1
    filled = Imputer.learn(X, False).apply(X)
    assert np.isfinite(filled).all()
    np.testing.assert_allclose(Imputer.learn(4 * X, False).apply(4 * X), 4 * filled)


@pytest.mark.parametrize("by", ["entry", "row"])
def test_the_scaler_passes_holes_through_and_is_saved(by, tmp_path):
    X = holed(5 + 3 * panel(80)[0])
    scaler = MatrixScaler(by).fit(X)
    scaled = scaler.transform(X)
    np.testing.assert_array_equal(np.isnan(scaled), np.isnan(X))
    np.testing.assert_allclose(np.nanmean(scaled, axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(np.nanstd(scaled, axis=0 if by == "entry" else (0, 2)), 1)
    scaler.save(tmp_path / "scaler")
    np.testing.assert_array_equal(smmk.load(tmp_path / "scaler").transform(X), scaled)


def test_tests_hold_their_size_when_cases_drop_out():
    found = []
    for seed in range(150):
        X, y = panel(100, seed)[0], np.arange(100) < 25
        X[y] = holed(X[y], "drop-out", seed)
        model = MatrixClassifier(rank=1, lam=1, loss="logistic", random_state=0).fit(X, y)
        test = model.permutation_test(X, y, n_permutations=39)
        found.append([test.p_value, test.entry_p_values.min()])
    assert (np.mean(np.array(found) <= 0.05, axis=0) <= 0.1).all()


def test_the_other_inference_methods_take_holes():
    X, y = panel(200)
    X = holed(X)
    model = LevelSetClassifier(random_state=0).fit(X, y)
    np.testing.assert_allclose(model.intervals(X, y).prediction, model.predict_proba(X)[:, 1])
    assert model.cross_validate(X, y).scores.estimate["AUC"] > 0.85
    assert model.bootstrap(X, y, n_resamples=10).row_frequency[:2].min() > 0.7


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_sample_that_lacks_what_matters_is_not_overconfident(kernel):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1400, 6, 3))
    y = 2 * X[:, 4, 0] - 2 * X[:, 5, 0] + rng.logistic(size=1400) > 3
    model = LevelSetClassifier(kernel=kernel, rank=1, loss="logistic", random_state=0)
    model.fit(X[:400], y[:400])
    early, half = X[400:].copy(), X[400:].copy()
    early[:, 1:] = half[:, 5] = np.nan
    assert model.predict_proba(early)[:, 1].mean() == pytest.approx(y.mean(), abs=0.09)
    if kernel == "linear":
        assert model.predict_proba(half)[:, 1].mean() == pytest.approx(y.mean(), abs=0.035)
        found = model.intervals(X[:400], y[:400], X_new=early[:20])
        assert np.mean((found.prediction_low < y.mean()) & (y.mean() < found.prediction_high)) > 0.8


def test_the_variance_of_the_missing_part_is_the_normal_one():
    X, coef = panel(3000)[0], np.random.default_rng(0).normal(size=(4, 8))
    given, covariance = holed(X[:10]), np.kron(ROWS, COLUMNS)
    expected = [
        coef.ravel()[m] @ np.linalg.solve(np.linalg.inv(covariance)[m][:, m], coef.ravel()[m])
        for m in np.isnan(given).reshape(10, -1)
    ]
    np.testing.assert_allclose(Imputer.learn(X, False).variances(given, coef), expected, 0.15)


def test_an_entry_that_two_samples_have_does_no_harm():
    X, y = panel(200)
    rare = X.copy()
    rare[2:, 3, 7], rare[1, 3, 7] = np.nan, rare[0, 3, 7] + 1e-3
    X[:, 2, 7] = np.nan
    assert LevelSetClassifier(random_state=0).fit(rare, y).score(X, y) > 0.8


def test_constant_entries_do_not_make_a_sample_observed():
    X, y = panel(200)
    X[:, 0, 0] = 1
    new = np.where(X[:1] == 1, 1, np.nan)
    model = LevelSetClassifier(random_state=0).fit(X, y)
    assert model.predict_proba(new)[0, 1] == pytest.approx(y.mean())
