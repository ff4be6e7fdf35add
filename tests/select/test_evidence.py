"""What the default fit makes of covariates, noise, weights and wild values."""

import gc
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from smmk import LevelSetClassifier, LevelSetRegressor, MatrixClassifier
from smmk.datasets import make_low_rank


@pytest.mark.parametrize("options", [{}, {"loss": "hinge"}, {"kernel": "rbf", "rank": 1}], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_a_covariate_is_not_shrunk_with_noise(seed, options):
    rng = np.random.default_rng(seed)
    X, z = rng.normal(size=(200, 6, 5)), 1e4 * rng.normal(size=(200, 1))
    y = rng.random(200) < expit(0.5e-4 * z[:, 0])
    model = LevelSetClassifier(random_state=0, **options).fit(X, y, covariates=z)
    peer = LogisticRegression(C=np.inf).fit(z / 1e4, y)
    assert model.covariate_coef_ == pytest.approx(peer.coef_[0] / 1e4, rel=0.08)
    assert abs(model.predict_proba(X, z) - peer.predict_proba(z / 1e4)).mean() < 0.05


def test_a_confounder_and_x_get_their_own_effects():
    rng = np.random.default_rng(0)
    age, X = rng.normal(size=3000), rng.normal(size=(3000, 3, 3))
    X[:, 1, 1] += age
    y = rng.logistic(size=3000) < 1.5 * X[:, 1, 1] - age
    model = LevelSetClassifier(random_state=0).fit(X, y, covariates=age)
    assert model.covariate_coef_ == pytest.approx([-1], abs=0.15)
    np.testing.assert_allclose(model.coef_, np.diag([0, 1.5, 0]), atol=0.2)


@pytest.mark.parametrize("rare", ["a", "z"], ids=["the reference", "another level"])
@pytest.mark.parametrize("options", [{}, {"directions": "turning"}, {"loss": "hinge"}], ids=str)
def test_a_category_seen_twice_is_not_certain(data, rare, options):
    site = np.array(["m", "n"] * 75)
    site[np.flatnonzero(data.y)[:2]] = rare
    model = LevelSetClassifier(random_state=0, **options).fit(data.X, data.y, covariates=site)
    assert np.median(model.predict_proba(data.X, [rare] * 150)[:, 1]) < 0.95


@pytest.mark.parametrize("grouped", [False, True], ids=["class weights", "groups"])
def test_noise_is_never_confident(grouped):
    for seed in range(15):
        rng, groups = np.random.default_rng(seed), np.arange(16).repeat(12)
        X, model = rng.normal(size=(192, 6, 5)), LevelSetClassifier(random_state=0)
        if grouped:
            model.fit(X[groups] + 0.3 * X[::-1], groups % 2, groups=groups)
        else:
            model.set_params(class_weight="balanced").fit(X, np.arange(192) < 10)
        assert -np.log(model.predict_proba(rng.normal(size=(500, 6, 5)))).mean() < 0.78


def test_signal_within_a_few_groups_counts_in_full():
    data = make_low_rank(600, (5, 4), 1, random_state=0)
    model = LevelSetClassifier(random_state=0).fit(data.X, data.y, groups=np.arange(600) // 100)
    assert abs(model.predict_proba(data.X)[:, 1] - data.p).mean() < 0.06


@pytest.mark.parametrize("estimator", [LevelSetClassifier, MatrixClassifier])
def test_the_summary_says_when_x_adds_nothing(data, estimator):
    real, noise = (
        estimator(random_state=0).fit(data.X, y).summary().as_text()
        for y in (data.y, np.arange(150) % 2)
    )
    assert "adds nothing" in noise and "Leading" not in noise
    assert "adds nothing" not in real and "Leading rows" in real


@pytest.mark.parametrize("estimator", [LevelSetClassifier, LevelSetRegressor, MatrixClassifier])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_integer_weights_equal_repeated_rows(data, estimator, kernel):
    counts, folds = np.random.default_rng(0).integers(0, 4, 150), np.arange(150) % 4
    y, z = data.score if estimator is LevelSetRegressor else data.y, data.X[:, 0, 0] ** 2
    rows = np.arange(150).repeat(counts)
    weighted = estimator(kernel=kernel, cv=folds, random_state=0).fit(data.X, y, counts, None, z)
    repeated = estimator(kernel=kernel, cv=folds[rows], random_state=0)
    repeated.fit(data.X[rows], y[rows], covariates=z[rows])
    pd.testing.assert_frame_equal(weighted.cv_results_, repeated.cv_results_)
    np.testing.assert_allclose(weighted.intercept_, repeated.intercept_)


def test_a_discrete_design_keeps_its_evidence():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(3000, 2, 1))
    p = expit(3 * X[:, 0, 0] - 2 * X[:, 1, 0])
    model = LevelSetClassifier(random_state=0).fit(X, rng.random(3000) < p)
    assert abs(model.predict_proba(X)[:, 1] - p).max() < 0.04


@pytest.mark.parametrize("position", [0, 9, 149])
@pytest.mark.parametrize(("where", "value"), [((), -9999), ((2, 1), 1e6), ((0,), 1e30)])
def test_one_wild_value_changes_little(data, position, where, value):
    X = data.X.copy()
    X[position, *where] = value
    with pytest.warns(UserWarning, match=f"in sample {position},"):
        p = LevelSetClassifier(random_state=0).fit(X, data.y).predict_proba(data.X)[:, 1]
    clean = LevelSetClassifier(random_state=0).fit(data.X, data.y).predict_proba(data.X)[:, 1]
    assert abs(p - clean).mean() < 0.04 and X[position, *where].max() == value


@pytest.mark.parametrize("options", [{}, {"loss": "hinge", "rank": 1}], ids=str)
def test_folds_are_freed_without_the_cycle_collector(options):
    data = make_low_rank(300, (100, 100), 1, support=(3, 3), random_state=0)
    model = LevelSetClassifier(n_jobs=2, random_state=0, **options).fit(data.X[:40], data.y[:40])
    gc.disable()
    tracemalloc.start()
    try:
        model.fit(data.X, data.y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        gc.enable()
    assert peak < 6 * data.X.nbytes


def with_covariate(n):
    rng = np.random.default_rng(0)
    return rng, rng.normal(size=(n, 6, 5)), rng.normal(size=n)


@pytest.mark.parametrize("cuts", [[0], [-0.5, 0.5]])
@pytest.mark.parametrize("options", [{}, {"loss": "hinge"}, {"directions": "turning"}], ids=str)
def test_a_separating_covariate_is_followed(cuts, options):
    _, X, z = with_covariate(1400)
    y = np.digitize(z, cuts)
    model = LevelSetClassifier(random_state=0, **options).fit(X[:400], y[:400], covariates=z[:400])
    assert model.score(X[400:], y[400:], covariates=z[400:]) > 0.95


@pytest.mark.parametrize(("effect", "bound"), [(1, 0.2), (10, 0.6), (100, 3)])
def test_the_regressor_hears_x_beside_a_strong_covariate(effect, bound):
    rng, X, z = with_covariate(1300)
    mean = effect * z + X[:, 0, 0] + X[:, 0, 1]
    y = mean + 0.5 * rng.normal(size=1300)
    model = LevelSetRegressor(random_state=0).fit(X[:300], y[:300], covariates=z[:300])
    assert abs(model.predict(X[300:], z[300:]) - mean[300:]).mean() < bound


def test_one_heavy_weight_does_not_erase_the_signal(data):
    model = LevelSetClassifier(random_state=0).fit(data.X, data.y, np.r_[50, np.ones(149)])
    assert abs(model.predict_proba(data.X)[:, 1] - data.p).mean() < 0.16
    assert "adds nothing" not in model.summary().as_text()


def test_one_wild_covariate_changes_little():
    rng, X, z = with_covariate(200)
    p = expit(2 * z + X[:, 0, 0] + X[:, 0, 1])
    with pytest.warns(UserWarning, match="999 in sample 2, covariate 'z0'"):
        model = LevelSetClassifier(random_state=0)
        model.fit(X, rng.random(200) < p, covariates=np.r_[z[:2], 999, z[3:]])
    assert abs(model.predict_proba(X, z)[:, 1] - p).mean() < 0.1


def test_a_tilt_is_shrunk_with_its_score():
    for seed in range(4):
        rng, groups = np.random.default_rng(seed), np.arange(16).repeat(25)
        X = rng.normal(size=(16, 6, 5))[groups] + rng.normal(0, 0.3, (400, 6, 5))
        model = LevelSetClassifier(directions="turning", rank=1, random_state=0)
        model.fit(X, groups % 2, groups=groups)
        assert -np.log(model.predict_proba(rng.normal(size=(500, 6, 5)))).mean() < 0.75
