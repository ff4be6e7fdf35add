"""Three or more classes."""

import numpy as np
import pandas as pd
import pytest
from reference import refit, sample_of
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, cross_val_score

from smmk import LevelSetClassifier, MatrixClassifier
from smmk.datasets import make_low_rank
from smmk.fit.engines import Batched
from smmk.fit.setting import Setting
from smmk.solvers.losses import LOGISTIC


@pytest.fixture(scope="module")
def grades():
    data = make_low_rank(3400, (6, 5), 1, random_state=0)
    noisy = data.score + 0.3 * np.random.default_rng(0).normal(size=3400)
    return data.X, np.digitize(noisy, [-0.9, -0.3, 0.3, 0.9])


def test_full_rank_is_multinomial_ridge_regression(data):
    y = data.X[:, 0, :3].argmax(axis=1)
    peer = LogisticRegression(C=1 / (2 * 0.01 * 150), tol=1e-10).fit(data.X.reshape(150, -1), y)
    found = refit(Batched(Setting(4, LOGISTIC), "shared"), sample_of(data.X, y), 0.01)
    found = np.stack([model.function.coef.ravel() for model in found])
    np.testing.assert_allclose(found, peer.coef_, atol=1e-4)


def test_known_probabilities_are_recovered():
    rng = np.random.default_rng(0)
    X, B = rng.normal(size=(3000, 6, 6)), np.einsum("ks,kt->kst", *rng.normal(size=(2, 4, 6))) / 3
    log_odds = np.einsum("nst,kst->nk", X, B) + np.array([1, 0, 0, -1])
    y = (log_odds + rng.gumbel(size=(3000, 4))).argmax(axis=1)
    model = LevelSetClassifier(random_state=0).fit(X[:2000], y[:2000])
    p = model.predict_proba(X[2000:])
    assert abs(p - softmax(log_odds[2000:], axis=1)).mean() < 0.03
    count = (model.level_margins(X[2000:]) > 0).sum(axis=2)
    assert abs((count + 0.5) / model.H_ - p).max() < 0.03


@pytest.mark.parametrize("estimator", [LevelSetClassifier, MatrixClassifier])
def test_middle_grades_are_predicted(grades, estimator):
    X, y = grades
    model = estimator(random_state=0).fit(X[:400], y[:400])
    assert np.bincount(model.predict(X[400:])).min() > 0.6 * np.bincount(y[400:]).min()


def test_grades_share_their_factors(grades):
    X, y = grades
    flat = X.reshape(len(X), -1)
    peer = LogisticRegressionCV(scoring="neg_log_loss").fit(flat[:150], y[:150])
    model = LevelSetClassifier(random_state=0).fit(X[:150], y[:150])
    loss = log_loss(y[150:], model.predict_proba(X[150:]))
    assert loss < 0.9 * log_loss(y[150:], peer.predict_proba(flat[150:]))
    assert model.cv_results_.groupby("kind").share.sum().idxmax() == "common factors"


def test_a_declared_order_is_used():
    rng, names = np.random.default_rng(0), np.array(list("cadbe"))
    X, B = rng.normal(size=(2150, 6, 6)), np.linalg.qr(rng.normal(size=(6, 6)))[0] / 6**0.5
    y = names[np.digitize(np.tensordot(X, B) + 0.5 * rng.normal(size=2150), [-1, -0.3, 0.3, 1])]
    ordered, plain = (
        log_loss(
            y[150:], LevelSetClassifier(random_state=0).fit(X[:150], labels).predict_proba(X[150:])
        )
        for labels in (pd.Categorical(y[:150], names, ordered=True), y[:150])
    )
    assert ordered < 0.95 * plain


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf", "rank": 1}, {"loss": "hinge"}], ids=str)
def test_the_names_of_the_classes_do_not_matter(grades, options):
    X, y = grades[0][:120], grades[1][:120]
    names = np.array([3, 0, 4, 1, 2])
    one, other = (
        LevelSetClassifier(random_state=0, **options).fit(X, labels).predict_proba(X)
        for labels in (y, names[y])
    )
    np.testing.assert_allclose(other[:, names], one, atol=1e-12)


@pytest.mark.parametrize("scoring", [None, "f1_macro", "roc_auc_ovr"])
def test_one_search_scores_all_the_classes(data, scoring):
    y = np.array(["c", "a", "b"])[data.X[:, 0, :3].argmax(axis=1)]
    options = {"rank": 4, "H": 6, "loss": "logistic", "directions": "separate", "tol": 1e-9}
    options["rule"] = "interpolate"  # counting leaves ties, which rounding would break
    model = LevelSetClassifier(**options, lam=[0.1, 0.01], cv=KFold(3), scoring=scoring)
    table = model.fit(data.X, y).cv_results_
    assert len(table) == 2
    for row in table.itertuples():
        single = LevelSetClassifier(**options, lam=row.lam)
        scores = cross_val_score(single, data.X, y, cv=KFold(3), scoring=scoring or "neg_log_loss")
        assert row.cv_loss == pytest.approx(-scores.mean())


def test_too_many_effects_for_one_search_are_refused(grades):
    with pytest.raises(ValueError, match="2,495 effects"):
        LevelSetClassifier().fit(*grades, covariates=pd.Categorical(np.arange(3400) % 500))


def test_the_margins_of_several_classes_follow_from_the_public_attributes():
    X = np.random.default_rng(0).normal(size=(200, 4, 3))
    model = LevelSetClassifier(random_state=0).fit(X, X[:, 0].argmax(axis=1))
    parts = np.tensordot(X, model.coef_, ([1, 2], [1, 2]))
    others = np.log(np.exp(parts + model.score_intercept_) @ (1 - np.eye(3)))
    expected = (parts - others)[:, :, None] + model.intercept_
    np.testing.assert_allclose(model.level_margins(X), expected, atol=1e-8)
