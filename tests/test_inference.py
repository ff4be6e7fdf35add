import numpy as np
import pytest
from reference import FIXED, PUBLISHED
from sklearn.metrics import brier_score_loss, log_loss, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict

from smmk import LevelSetClassifier, LevelSetRegressor, MatrixClassifier
from smmk.datasets import make_low_rank, make_nonlinear


def test_bootstrap_covers_the_truth_and_selects_its_rows():
    data = make_low_rank(600, (8, 6), 1, support=(3, 3), random_state=0)
    model = LevelSetClassifier(
        rank=1, support=(3, 3), loss="logistic", directions="shared", random_state=0
    )
    result = model.fit(data.X, data.y).bootstrap(data.X, data.y, n_resamples=40)
    assert np.mean((result.prediction_low <= data.p) & (data.p <= result.prediction_high)) > 0.8
    assert np.mean(result.prediction_high - result.prediction_low) < 0.25
    assert np.mean((result.coef_low <= data.B) & (result.coef_high >= data.B)) > 0.9
    np.testing.assert_allclose(result.row_frequency, data.B.any(axis=1), atol=0.1)
    assert "not confidence intervals" in " ".join(model.summary().as_text().split())


def test_bootstrap_by_group_is_not_fooled_by_copies(data):
    groups = np.arange(150).repeat(9)
    X, y = data.X[groups], data.y[groups]
    model, widths = MatrixClassifier(**FIXED, random_state=0).fit(X, y), []
    for given in (groups, None):
        result = model.bootstrap(X, y, groups=given, n_resamples=30)
        widths.append(np.mean(result.coef_high - result.coef_low))
    assert widths[0] > 2 * widths[1]


@pytest.mark.parametrize("grouped", [False, True])
def test_permutation_test_holds_its_size_under_confounding(grouped):
    rng, p_values = np.random.default_rng(0), []
    groups = np.arange(120) // 3 if grouped else None
    for seed in range(200):
        units = np.arange(120) if groups is None else groups
        z = rng.normal(size=120)[units]
        X = rng.normal(size=(120, 5, 4))[units] + rng.normal(0, 0.3, (120, 5, 4)) + z[:, None, None]
        y = rng.logistic(size=120)[units] < z
        model = MatrixClassifier(rank=1, lam=1, loss="logistic", random_state=seed).fit(
            X, y, covariates=z
        )
        p_values.append(
            model.permutation_test(X, y, covariates=z, groups=groups, n_permutations=99).p_value
        )
    assert 0.015 <= np.mean(np.array(p_values) <= 0.05) <= 0.095


def test_permutation_test_has_power(data):
    assert (
        MatrixClassifier(**FIXED).fit(data.X, data.y).permutation_test(data.X, data.y).p_value
        == 0.001
    )
    curved = make_nonlinear(200, (3, 3), random_state=0)
    model = MatrixClassifier(**FIXED, kernel="rbf").fit(curved.X, curved.y)
    assert model.permutation_test(curved.X, curved.y).p_value < 0.01


def test_nested_report_matches_scikit_learn(data):
    model = LevelSetClassifier(**PUBLISHED | {"lam": [0.01, 0.1]}, cv=KFold(3)).fit(data.X, data.y)
    scores = model.cross_validate(data.X, data.y, cv=KFold(4)).scores.estimate
    p = cross_val_predict(model, data.X, data.y, cv=KFold(4), method="predict_proba")[:, 1]
    expected = [log_loss(data.y, p), brier_score_loss(data.y, p), roc_auc_score(data.y, p)]
    np.testing.assert_allclose(scores[["log loss", "Brier score", "AUC"]], expected)
    assert "Nested cross-validation" in model.summary().as_text()


@pytest.mark.parametrize("kind", ["continuous", "three classes", "kernel"])
def test_inference_on_other_models(data, kind):
    y = {"continuous": data.score, "three classes": np.digitize(data.score, [-0.5, 0.5])}.get(
        kind, data.y
    )
    estimator = LevelSetRegressor if kind == "continuous" else LevelSetClassifier
    model = estimator(
        **PUBLISHED | {"lam": 0.003}, kernel="rbf" if kind == "kernel" else "linear", random_state=0
    ).fit(data.X, y)
    result = model.bootstrap(data.X, y, n_resamples=4, X_new=data.X[:7])
    assert len(result.prediction) == 7 and (result.prediction_low <= result.prediction_high).all()
    assert model.permutation_test(data.X, y, n_permutations=99).p_value == 0.01
    assert (
        model.cross_validate(data.X, y, cv=3).scores.estimate[
            "R2" if kind == "continuous" else "AUC"
        ]
        > 0.6
    )
    assert "p-value" in model.summary().as_text()
    assert not model.fit(data.X, y).inference_


def test_inference_needs_the_training_data(data):
    model = MatrixClassifier(**FIXED).fit(data.X, data.y, groups=np.arange(150) // 2)
    with pytest.raises(ValueError, match="same X"):
        model.bootstrap(data.X[:99], data.y[:99])
    with pytest.raises(ValueError, match="pass groups"):
        model.cross_validate(data.X, data.y)
