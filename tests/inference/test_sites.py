"""What counts as one observation: counts, copies and sites."""

import numpy as np
import pandas as pd
import pytest
from reference import PUBLISHED
from scipy.special import expit
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneGroupOut, PredefinedSplit

import smmk
from smmk import LevelSetClassifier
from smmk.data.copies import copies_of


def table_of_counts(trials):
    rng = np.random.default_rng(0)
    cells = rng.normal(size=(12, 2, 2))
    p = expit(cells.sum(axis=(1, 2)))
    ones = rng.binomial(trials, p)
    return np.concatenate([cells, cells]), np.repeat([1, 0], 12), np.r_[ones, trials - ones], p


def test_a_table_of_counts_is_its_repeated_rows():
    X, y, counts, p = table_of_counts(60)
    weighted = LevelSetClassifier(random_state=0).fit(X, y, counts)
    rows = X.repeat(counts, axis=0), y.repeat(counts)
    repeated = LevelSetClassifier(random_state=0).fit(*rows)
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X))
    assert abs(weighted.predict_proba(X[:12])[:, 1] - p).mean() < 0.05
    pd.testing.assert_frame_equal(
        weighted.cross_validate(X, y, sample_weight=counts).scores,
        repeated.cross_validate(*rows).scores,
    )


def test_vast_counts_need_no_vast_memory():
    X, y, counts, p = table_of_counts(10**9)
    model = LevelSetClassifier(rank=2, lam=1e-6, loss="logistic", tol=1e-8, random_state=0).fit(
        X, y, counts
    )
    assert abs(model.predict_proba(X[:12])[:, 1] - p).max() < 0.01


@pytest.mark.parametrize("discrete", [False, True])
def test_survey_weights_have_no_scale(discrete):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(120, 2, 2)) if discrete else rng.normal(size=(120, 2, 2))
    y, weights = rng.integers(2, size=120), rng.integers(500, 3000, 120)
    whole, scaled = (
        LevelSetClassifier(random_state=0).fit(X, y, own).predict_proba(X)
        for own in (weights, weights / 1234.5)
    )
    np.testing.assert_allclose(whole, scaled, atol=1e-3)


@pytest.mark.parametrize("rounded", [np.float32, np.float16, lambda X: X.round(3)])
def test_copies_that_differ_by_rounding_do_not_leak(rounded):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 10, 10)), np.tile(rng.integers(2, size=60), 2)
    X = np.concatenate([X, rounded(X)])
    np.testing.assert_array_equal(copies_of(X), np.tile(np.arange(60), 2))
    for groups in (None, np.arange(120)):
        report = smmk.cross_validate(LevelSetClassifier(**PUBLISHED), X, y, groups=groups)
        assert (report.predictions.fold[:60] == report.predictions.fold[60:].to_numpy()).all()
    model = LevelSetClassifier(random_state=0).fit(X, y)
    new = rng.normal(size=(500, 10, 10))
    assert log_loss(np.arange(500) % 2, model.predict_proba(new)) < 0.74


@pytest.mark.parametrize("shape", [(1, 1), (2, 1), (3, 2), (20, 20)])
def test_different_samples_are_not_copies(shape):
    X = np.random.default_rng(0).lognormal(size=(1000, *shape))
    assert copies_of(X) is None


def sites(seed, signature):
    rng, site = np.random.default_rng(seed), np.repeat(list("hgfedcba"), 40)
    y = rng.random(320) < np.linspace(0.15, 0.85, 8).repeat(40)
    X = rng.normal(size=(320, 4, 4)) + signature * rng.normal(size=(8, 4, 4)).repeat(40, axis=0)
    return X, y, pd.DataFrame({"site": site})


def test_site_effects_alone_are_no_gain_at_a_new_site():
    model = LevelSetClassifier(rank=4, lam=0.01, loss="logistic", H=20, directions="shared")
    claims = []
    for seed in range(12):
        X, y, Z = sites(seed, signature=1)
        model.set_params(random_state=seed)
        scores = smmk.cross_validate(model, X, y, covariates=Z, cv=Z.site).scores
        assert scores["covariates alone"]["AUC"] == 0.5
        claims.append((scores["gain low"][["log loss", "AUC"]] > 0).any())
    assert sum(claims) <= 1


def test_the_error_of_a_site_study_is_that_of_its_sites():
    X, y, Z = sites(0, signature=1)
    report = smmk.cross_validate(LevelSetClassifier(**PUBLISHED), X, y, cv=Z.site)
    expected = report.by_fold["log loss"].sem()
    assert report.scores["std. error"]["log loss"] == pytest.approx(expected)


def test_folds_keep_their_names():
    X, y, Z = sites(0, signature=0)
    model = LevelSetClassifier(**PUBLISHED)
    for folds in ({"cv": Z.site}, {"cv": LeaveOneGroupOut(), "groups": Z.site}):
        report = smmk.cross_validate(model, X, y, **folds)
        assert report.by_fold.index.tolist() == list("abcdefgh")
        assert report.predictions.fold.tolist() == Z.site.tolist()
        own = report.predictions.query("fold == 'b'")
        assert report.by_fold["log loss"]["b"] == pytest.approx(
            log_loss(own.observed, own.predicted)
        )


@pytest.mark.parametrize("labels", [[-1, 3, 7], [-1, 0]], ids=str)
def test_minus_one_is_never_held_out(data, labels):
    cv, model = np.resize(labels, 150), LevelSetClassifier(**PUBLISHED)
    found = smmk.cross_validate(model, data.X, data.y, cv=cv)
    expected = model.fit(data.X[cv != labels[1]], data.y[cv != labels[1]])
    np.testing.assert_allclose(
        found.predicted[cv == labels[1]], expected.predict_proba(data.X[cv == labels[1]])[:, 1]
    )
    assert np.isnan(found.predicted[cv == -1]).all() and found.by_fold.index.tolist() == labels[1:]
    tuned = [
        LevelSetClassifier(cv=own, random_state=0).fit(data.X, data.y).cv_results_
        for own in (cv, PredefinedSplit(cv))
    ]
    pd.testing.assert_frame_equal(*tuned)


@pytest.mark.parametrize("continuous", ["y", "covariate"])
def test_a_survey_of_discrete_matrices_is_no_table_of_counts(continuous):
    rng, p_values = np.random.default_rng(0), []
    for _ in range(9):
        X, weights = rng.random((200, 2, 2)) < 0.4, rng.integers(20, 200, 200)
        noise = rng.normal(size=200)
        y, z = (noise, None) if continuous == "y" else (rng.integers(2, size=200), noise)
        model = smmk.LevelSetRegressor(**PUBLISHED, random_state=0).fit(X, y, weights, covariates=z)
        p_values.append(model.permutation_test(X, y, sample_weight=weights, covariates=z).p_value)
    assert np.median(p_values) > 0.1  # with the weights read as counts, noise is significant
