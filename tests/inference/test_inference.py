import numpy as np
import pandas as pd
import pytest
from reference import FIXED, PUBLISHED
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, log_loss, recall_score, roc_auc_score
from sklearn.model_selection import KFold, LeaveOneGroupOut, StratifiedKFold, cross_val_predict

import smmk
from smmk import LevelSetClassifier, LevelSetRegressor, MatrixClassifier
from smmk.datasets import make_low_rank


def test_nested_report_matches_scikit_learn(data):
    model = LevelSetClassifier(**PUBLISHED | {"lam": [0.01, 0.1]}, cv=KFold(3)).fit(data.X, data.y)
    scores = model.cross_validate(data.X, data.y, cv=StratifiedKFold(4)).scores.estimate
    p = cross_val_predict(model, data.X, data.y, cv=StratifiedKFold(4), method="predict_proba")[
        :, 1
    ]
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
    assert model.bootstrap(data.X, y, n_resamples=4).row_frequency.shape[-1] == data.X.shape[1]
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
    X, y, rng = data.X, data.y, np.random.default_rng(0)
    given = {"groups": np.arange(150) // 2, "sample_weight": rng.uniform(1, 2, 150)}
    given["covariates"] = rng.normal(size=150)
    model = MatrixClassifier(**FIXED).fit(X, y, **given)
    for name, other in {
        "X": rng.normal(size=X.shape),
        "y": rng.permutation(y),
        "sample_weight": None,
        "groups": np.arange(150) % 75,
        "covariates": given["covariates"][::-1],
    }.items():
        with pytest.raises(ValueError, match=f"{name} did not match"):
            model.permutation_test(**{"X": X, "y": y} | given | {name: other})
    with pytest.raises(ValueError, match="pass groups"):
        model.cross_validate(X, y, **given | {"groups": None})
    order = rng.permutation(150)
    shuffled = {name: values[order] for name, values in given.items()}
    assert model.permutation_test(X[order].astype("f"), y[order], **shuffled).p_value < 0.01


def test_bootstrap_tells_signal_from_shuffled_labels():
    data = make_low_rank(400, (8, 6), 1, support=(3, 3), random_state=0)
    model = LevelSetClassifier(rank=1, support=(3, 3), loss="logistic", random_state=0)
    result = model.fit(data.X, data.y).bootstrap(data.X, data.y, n_resamples=40)
    np.testing.assert_allclose(result.row_frequency, data.B.any(axis=1), atol=0.1)
    for seed in range(4):
        y = np.random.default_rng(seed).permutation(data.y)
        result = (
            LevelSetClassifier(random_state=0).fit(data.X, y).bootstrap(data.X, y, n_resamples=30)
        )
        assert max(result.row_frequency.max(), result.column_frequency.max()) <= 0.2


def test_held_out_predictions_come_in_the_order_of_the_input(data):
    names = [f"s{k}" for k in range(150)]
    y, groups = pd.Series(np.where(data.y, "ill", "well"), names), np.arange(150) // 3 + 100
    weights = 1.0 * (np.arange(150) != 7)
    model = LevelSetClassifier(**PUBLISHED).fit(data.X, y, weights, groups)
    report = model.cross_validate(data.X, y, sample_weight=weights, groups=groups)
    frame, kept = report.predictions.set_index("sample"), weights > 0
    assert np.isnan(report.predicted[7]) and list(frame.index) == list(y.index[kept])
    np.testing.assert_array_equal(model.classes_[report.observed], y)
    np.testing.assert_array_equal(frame.group, groups[kept])
    np.testing.assert_array_equal(frame.predicted, report.predicted[kept])
    first = frame.fold.reindex(names).to_numpy() == 0
    again = clone(model).fit(data.X[~first], y[~first], weights[~first])
    np.testing.assert_allclose(again.predict_proba(data.X[first])[:, 1], report.predicted[first])
    observed, guess = y[first] == "well", report.predicted[first] > 0.5
    assert report.by_fold.sensitivity[0] == pytest.approx(recall_score(observed, guess))
    assert report.by_fold.specificity[0] == pytest.approx(recall_score(~observed, ~guess))


def subjects(count=24, scans=6):
    """Noise, in which only the subject can be recognised."""
    rng, subject = np.random.default_rng(0), np.arange(count).repeat(scans)
    X = rng.normal(size=(count, 6, 6))[subject] + rng.normal(0, 0.1, (len(subject), 6, 6))
    return X, subject % 2, subject


@pytest.mark.parametrize("kind", ["labels", "splitter", "pairs", "saved splitter"])
def test_the_folds_of_the_fit_carry_through(kind, tmp_path):
    X, y, subject = subjects()
    cv = {"labels": subject // 6, "pairs": list(KFold(4).split(X))}.get(kind, KFold(4))
    model = LevelSetClassifier(cv=cv, random_state=0).fit(X, y)
    if kind == "saved splitter":
        model.save(tmp_path / "model")
        model = smmk.load(tmp_path / "model")
    report = model.cross_validate(X, y)
    np.testing.assert_array_equal(report.predictions.fold, subject // 6)
    assert report.scores.estimate["AUC"] < 0.8
    for method in (model.permutation_test, model.intervals, model.bootstrap):
        with pytest.raises(ValueError, match="its own folds"):
            method(X, y)
    with pytest.raises(ValueError, match="its own folds"):
        model.cross_validate(X, y, cv=5)
    assert model.permutation_test(X, y, groups=subject).p_value > 0.05


@pytest.mark.parametrize("estimator", [LevelSetClassifier, MatrixClassifier])
def test_leaving_one_subject_out_of_an_empty_model_gives_chance(estimator):
    X, y, subject = subjects(12, 4)
    model = estimator(rank=1, lam=1, loss="logistic", random_state=0).fit(0 * X, y, groups=subject)
    scores = model.cross_validate(0 * X, y, groups=subject, cv=LeaveOneGroupOut()).scores.estimate
    np.testing.assert_allclose(scores["AUC"], 0.5, atol=0.05)


@pytest.mark.parametrize("effect", [0, 3])
def test_the_gain_over_the_covariates(effect):
    rng = np.random.default_rng(0)
    X, z = rng.normal(size=(300, 4, 3)), rng.normal(size=(300, 1))
    y, folds = rng.logistic(size=300) < 1.5 * z[:, 0] + effect * X[:, 0, 0], KFold(5)
    model = LevelSetClassifier(random_state=0).fit(X, y, covariates=z)
    row = model.cross_validate(X, y, covariates=z, cv=folds).scores.loc["log loss"]
    alone = cross_val_predict(LogisticRegression(), z, y, cv=folds, method="predict_proba")
    assert row["covariates alone"] == pytest.approx(log_loss(y, alone), abs=0.01)
    assert row.gain == pytest.approx(row["covariates alone"] - row.estimate)
    assert row["gain low"] < row.gain < row["gain high"] and (row["gain low"] > 0) == (effect > 0)


@pytest.mark.parametrize("count", [4, 10])
def test_bootstrap_with_few_groups(count):
    rng, groups = np.random.default_rng(0), np.arange(300) % count
    X, model = rng.normal(size=(300, 4, 4)), MatrixClassifier(rank=1, lam=0.01, loss="logistic")
    y = rng.logistic(size=300) < 4 * X[:, 0, 0]
    found = model.fit(X, y, groups=groups).bootstrap(X, y, groups=groups, n_resamples=40)
    assert found.row_frequency[0] > 0.6
    X, y = X[groups] + 0.1 * X, groups % 2
    found = model.fit(X, y, groups=groups).bootstrap(X, y, groups=groups, n_resamples=40)
    assert found.row_frequency.max() <= 0.15


def test_the_check_of_the_data_ignores_units_and_precision(data):
    X = data.X.copy()
    X[:, 3, 3] *= 1e8
    model = LevelSetRegressor(random_state=0).fit(X, data.score)
    assert model.permutation_test(X, data.score.astype("f")).p_value < 0.01
    X[:, :3] = X[::-1, :3]
    with pytest.raises(ValueError, match="X did not match"):
        model.permutation_test(X, data.score)
