import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from reference import FIXED, PUBLISHED
from sklearn import clone, config_context, get_config
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from smmk import (
    LevelSetClassifier,
    LevelSetRegressor,
    MatrixClassifier,
    MatrixScaler,
    cross_validate,
)

EXACT = {"rank": 1, "lam": 0.01, "loss": "logistic", "tol": 1e-13}
LADDER = EXACT | {"H": 10, "directions": "separate"}
TUNED = {"loss": "logistic", "directions": "shared", "cv": 3, "n_jobs": 1}


@parametrize_with_checks(
    [
        MatrixClassifier(**EXACT),
        LevelSetClassifier(**LADDER, rule="interpolate"),
        LevelSetRegressor(**LADDER),
        MatrixClassifier(),
        LevelSetClassifier(),
        LevelSetRegressor(),
        MatrixScaler(),
    ],
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipeline_in_a_grid_search(data):
    pipeline = make_pipeline(MatrixScaler("row"), LevelSetClassifier(**PUBLISHED))
    search = GridSearchCV(
        pipeline, {"levelsetclassifier__lam": [100, 0.02]}, scoring="neg_log_loss"
    )
    assert search.fit(data.X, data.y).best_params_ == {"levelsetclassifier__lam": 0.02}


@pytest.mark.parametrize("estimator", [MatrixClassifier(**FIXED), LevelSetClassifier(**PUBLISHED)])
def test_one_vs_rest(data, estimator):
    y = data.X[:, 0, :3].argmax(axis=1)
    assert cross_val_score(OneVsRestClassifier(estimator), data.X, y, cv=3).mean() > 0.7


def test_covariates_are_routed(data):
    z, model = data.score + np.random.default_rng(0).normal(size=150), MatrixClassifier(**FIXED)
    with config_context(enable_metadata_routing=True):
        routed = cross_val_score(model, data.X, data.y, cv=KFold(3), params={"covariates": z})
    by_hand = [
        model.fit(data.X[a], data.y[a], covariates=z[a]).score(
            data.X[b], data.y[b], covariates=z[b]
        )
        for a, b in KFold(3).split(z)
    ]
    np.testing.assert_array_equal(routed, by_hand)


@pytest.mark.parametrize("estimator", [MatrixClassifier(**EXACT), LevelSetClassifier(**TUNED)])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_feature_elimination_on_a_table(estimator, n_classes):
    X = np.random.default_rng(0).normal(size=(200, 6))
    y = np.digitize(X[:, 2] + X[:, 4], [0, 1][: n_classes - 1])
    assert list(RFE(estimator, n_features_to_select=2).fit(X, y).get_support(True)) == [2, 4]


def test_pipelines_can_set_their_output(data):
    pipeline = make_pipeline(MatrixScaler(), MatrixClassifier(**FIXED))
    expected = pipeline.fit(data.X, data.y).decision_function(data.X)
    for output in ("default", "pandas"):
        pipeline.set_output(transform=output).fit(data.X, data.y)
        np.testing.assert_allclose(pipeline.decision_function(data.X), expected)
    table = pd.DataFrame(data.X[:, 0], index=np.arange(150) * 2, columns=list("abcd"))
    scaled = clone(pipeline[0]).fit_transform(table)
    pd.testing.assert_frame_equal(scaled, (table - table.mean()) / table.std(ddof=0))


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_the_configuration_reaches_the_workers(data, backend):
    def needs_config(X):
        return X * {123: 1}[get_config()["working_memory"]]

    model = make_pipeline(FunctionTransformer(needs_config), MatrixClassifier(**FIXED, n_jobs=2))
    with config_context(working_memory=123), parallel_config(backend):
        assert cross_validate(model, data.X, data.y).scores.estimate["AUC"] > 0.7
