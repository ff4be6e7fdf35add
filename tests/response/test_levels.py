"""Levels that the user sets, and the sign at each."""

import numpy as np
import pandas as pd
import pytest
from reference import PUBLISHED
from sklearn.model_selection import KFold, cross_val_predict

import smmk
from smmk import LevelSetClassifier, LevelSetRegressor, MatrixClassifier

SEPARATE = {"rank": 2, "lam": 0.02, "loss": "hinge", "directions": "separate"}
LEVELS = [8.1, 10.0, 10.7, 12.0]


@pytest.fixture(scope="module")
def y(data):
    return 10 + 2 * data.score / data.score.std() + 0.3 * np.sin(np.arange(150) ** 2)


def test_each_level_is_the_weighted_classifier_at_that_value(data, y):
    convex = {"rank": 4, "loss": "logistic", "tol": 1e-10}
    model = LevelSetRegressor(**convex, lam=0.02, directions="separate", levels=LEVELS)
    model.fit(data.X, y)
    assert model.levels_.tolist() == LEVELS and model.H_ == 5
    for level, coef, signs in zip(LEVELS, model.coef_, model.predict_signs(data.X).T, strict=True):
        weights = abs(y - level)
        single = MatrixClassifier(**convex, lam=0.02 / weights.mean())
        single.fit(data.X, np.sign(y - level), weights)
        np.testing.assert_allclose(coef, single.coef_, atol=1e-4)
        np.testing.assert_array_equal(signs, single.predict(data.X))


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
@pytest.mark.parametrize("beyond", [0, 5])
def test_even_levels_give_the_mean_of_the_signs(data, y, beyond, loss):
    low, high = y.min() - beyond, y.max() + beyond
    levels = np.linspace(low, high, 21)[1:-1]
    model = LevelSetRegressor(**SEPARATE | {"loss": loss}, levels=levels).fit(data.X, y)
    signs = model.predict_signs(data.X)
    assert (signs[:, levels < y.min()] == 1).all() and (signs[:, levels > y.max()] == -1).all()
    expected = low + (high - low) * (0.5 + signs.sum(axis=1) / 40)
    np.testing.assert_allclose(model.predict(data.X), expected)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"directions": "turning", "rank": 2},
        SEPARATE | {"lam": "auto"},
        {"kernel": "auto"},
    ],
    ids=["default", "turning", "separate", "kernels"],
)
def test_a_search_keeps_the_signs_at_lopsided_levels(data, y, options):
    levels = [11.0, 12.0, 16.0]
    model = LevelSetRegressor(**options, levels=levels, random_state=0).fit(data.X, y)
    assert model.levels_.tolist() == levels and set(model.cv_results_.H) == {4}
    agree = model.predict_signs(data.X) == np.sign(y[:, None] - levels)
    assert agree.mean(axis=0).min() > 0.9


def test_a_search_scores_the_weighted_errors_of_the_signs(data, y):
    options = SEPARATE | {"rank": 4, "loss": "logistic", "tol": 1e-10, "levels": [8.1, 12.0]}
    model = LevelSetRegressor(**options | {"lam": [0.02, 100]}, cv=KFold(3)).fit(data.X, y)
    errors = []
    for train, test in KFold(3).split(y):
        signs = (
            LevelSetRegressor(**options).fit(data.X[train], y[train]).predict_signs(data.X[test])
        )
        errors.append(np.maximum(-signs * (y[test, None] - model.levels_), 0).mean())
    assert model.cv_results_.cv_loss.min() == pytest.approx(np.mean(errors))
    assert "CV weighted sign error" in model.summary().as_text()


@pytest.mark.parametrize("form", [list, tuple, np.array, pd.Series, pd.Index, lambda own: own])
def test_levels_outlive_saving_and_reach_every_fold(data, y, tmp_path, form):
    levels = range(6, int(y.max()) + 1)
    model = LevelSetRegressor(**SEPARATE, levels=form(levels)).fit(data.X, y)
    model.save(tmp_path / "model")
    loaded = smmk.load(tmp_path / "model")
    assert loaded.levels_.tolist() == list(levels)
    assert f"{len(levels)}, separate, count" in loaded.summary().as_text()
    np.testing.assert_array_equal(loaded.predict_signs(data.X), model.predict_signs(data.X))
    np.testing.assert_allclose(
        loaded.cross_validate(data.X, y, cv=KFold(3)).predicted,
        cross_val_predict(model, data.X, y, cv=KFold(3)),
    )


def test_signs_allow_for_covariates(data, y):
    z = np.arange(150) % 2
    model = LevelSetRegressor(levels=[12], random_state=0).fit(data.X, y + 4 * z, covariates=z)
    for value in (0, 1):
        signs = model.predict_signs(data.X, np.full(150, value))
        assert np.mean(signs[:, 0] == np.sign(y + 4 * value - 12)) > 0.9


@pytest.mark.parametrize("directions", ["shared", "turning"])
def test_few_levels_do_not_coarsen_a_learnt_link(directions):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4, 3))
    mean, levels = np.exp(0.5 * X[:, 0, 0]), np.array([0.1, 4])
    model = LevelSetRegressor(levels=levels, directions=directions, random_state=0)
    assert abs(model.fit(X, rng.poisson(mean)).predict(X) - mean).mean() < 0.25
    levels += 5
    assert model.levels_.tolist() == [0.1, 4]


def test_an_empty_matrix_has_the_signs_of_its_prediction(data, y):
    empty = np.full((1, *data.X.shape[1:]), np.nan)
    model = LevelSetRegressor(**SEPARATE, levels=[1, 1.5, 2, 2.5, 3]).fit(data.X, np.exp(y / 2 - 5))
    expected = np.sign(model.predict(empty)[:, None] - model.levels_)
    np.testing.assert_array_equal(model.predict_signs(empty), expected)


def test_a_classifier_counts_its_signs(data):
    model = LevelSetClassifier(**PUBLISHED).fit(data.X, data.y)
    count = (model.predict_signs(data.X) == 1).sum(axis=1)
    np.testing.assert_allclose(model.predict_proba(data.X)[:, 1], (0.5 + count) / model.H_)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"levels": LEVELS, "H": 5}, "levels or H, but not both"),
        ({"levels": [11, 10]}, "must increase"),
        ({"levels": [10, 10]}, "must increase"),
        ({"levels": [10, np.nan]}, "finite numbers"),
        ({"levels": "auto"}, "finite numbers"),
        ({"levels": [[9, 10]]}, "finite numbers"),
        ({"levels": [[9, 10], [11]]}, "finite numbers"),
        ({"levels": 10}, "For their number, set H"),
        ({"levels": [10, 1e7]}, "far outside the range"),
        ({"levels": []}, "from 1 to 999"),
        ({"levels": [0.25, 0.5]}, "inside the range of y"),
    ],
)
def test_bad_levels_are_refused(data, y, options, message):
    with pytest.raises(ValueError, match=message):
        LevelSetRegressor(**options).fit(data.X, y)
