from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from reference import PUBLISHED, sample_of
from scipy.special import expit
from sklearn.metrics import log_loss, make_scorer, recall_score, roc_auc_score
from sklearn.model_selection import (
    KFold,
    LeaveOneOut,
    PredefinedSplit,
    RepeatedKFold,
    cross_val_score,
)

from smmk import LevelSetClassifier, MatrixClassifier, MatrixKernel
from smmk.datasets import make_low_rank, make_turning
from smmk.fit.engines import Alternating, Batched, LevelByLevel
from smmk.fit.matrix_space import MatrixSpace
from smmk.fit.setting import Setting
from smmk.fit.solving import SolverSettings
from smmk.fit.turning import Turning
from smmk.fit.workload import FoldCache, Workload
from smmk.solvers.losses import ADAPTIVE, HINGE, LOGISTIC, ROBUST


def error(data, n, **options):
    model = LevelSetClassifier(random_state=0, **options).fit(data.X[:n], data.y[:n])
    return abs(model.predict_proba(data.X[n:])[:, 1] - data.p[n:]).mean(), model


@pytest.mark.parametrize(("link", "bound"), [("logistic", 0.055), ("step", 0.07), ("skewed", 0.05)])
def test_default_is_close_to_the_truth(link, bound):
    assert error(make_low_rank(3000, (8, 8), link=link, random_state=0), 1500)[0] < bound


def test_turning_level_sets_are_followed():
    data = make_turning(4000, (8, 8), random_state=0)
    shared, model = error(data, 2000)
    assert model.directions_ == "shared"  # the default never turns, so it always has intervals
    assert error(data, 2000, directions="turning")[0] < 0.7 * shared


def test_noise_gives_the_base_rate():
    errors = [
        error(make_low_rank(600, (8, 8), link=lambda z: 0.3 + 0 * z, random_state=s), 300)[0]
        for s in range(3)
    ]
    assert np.mean(errors) < 0.04


def test_rare_class_reaches_the_tails():
    data = make_low_rank(8000, (4, 4), 1, link=lambda z: expit(2 * z - 6.3), random_state=0)
    p = error(data, 4000)[1].predict_proba(data.X[4000:])[:, 1]
    assert 0 < p.min() < 1e-3
    assert log_loss(data.y[4000:], p) < 1.15 * log_loss(data.y[4000:], data.p[4000:])


def test_separable_data_is_confident_but_never_certain():
    data = make_low_rank(1500, (3, 3), 1, link=lambda z: z > 0, random_state=0)
    mistake, model = error(data, 500)
    p = model.predict_proba(data.X * 1e6)
    assert mistake < 0.03 and p.min() > 0 and p.max() < 1


def test_average_is_described_by_its_coefficients(data):
    model = LevelSetClassifier(random_state=0).fit(data.X, data.y)
    assert (
        model.cv_results_.share > 0
    ).sum() > 1 and model.cv_results_.share.sum() == pytest.approx(1)
    count = (np.tensordot(data.X, model.coef_)[:, None] + model.intercept_ > 0).sum(axis=1)
    assert (np.floor(model.predict_proba(data.X)[:, 1] * model.H_) == count).all()
    assert np.linalg.matrix_rank(model.coef_) <= model.rank_


@pytest.mark.parametrize("rank", [1, [1, 2]])
def test_a_given_rank_holds_under_averaging(data, rank):
    model = LevelSetClassifier(rank=rank, random_state=0).fit(data.X, data.y)
    assert np.linalg.matrix_rank(model.coef_).max() <= model.rank_ and model.rank_ in np.ravel(rank)


@pytest.mark.parametrize(
    "scoring", [None, "roc_auc", "neg_brier_score", lambda m, X, y: roc_auc_score(y, m.predict(X))]
)
def test_table_matches_scikit_learn_cross_validation(data, scoring):
    options, cv = PUBLISHED | {"rank": 4, "loss": "logistic", "tol": 1e-9}, KFold(3)
    model = LevelSetClassifier(**options | {"lam": [0.01, 1], "H": [3, 6]}, cv=cv, scoring=scoring)
    table = model.fit(data.X, data.y).cv_results_
    assert len(table) == 4
    for row in table.itertuples():
        single = LevelSetClassifier(**options | {"lam": row.lam, "H": row.H})
        losses = -cross_val_score(single, data.X, data.y, cv=cv, scoring=scoring or "neg_log_loss")
        assert (row.cv_loss, row.cv_se) == pytest.approx(
            (losses.mean(), losses.std(ddof=1) / 3**0.5)
        )
    assert (model.lam_, model.H_) == tuple(table.loc[table.cv_loss.idxmin(), ["lam", "H"]])


def test_one_standard_error_rule_is_simpler(data):
    options = {
        "rank": 2,
        "lam": list(np.logspace(-3, 0, 13)),
        "loss": "logistic",
        "scoring": "accuracy",
        "random_state": 0,
    }
    best, simple = (
        MatrixClassifier(select=s, **options).fit(data.X, data.y) for s in ("best", "1se")
    )
    table = best.cv_results_
    winner = table.loc[table.share.idxmax()]
    assert (
        simple.lam_ == table.lam[table.cv_loss <= winner.cv_loss + winner.cv_se].max() > best.lam_
    )


def test_penalty_range_is_extended_past_its_edge():
    data = make_low_rank(400, (4, 4), 1, random_state=0)
    X = data.X + 5 * np.random.default_rng(0).normal(
        size=(400, 1, 1)
    )  # which misleads the first guess
    model = LevelSetClassifier(
        rank=4, loss="logistic", penalty="frobenius", directions="shared", random_state=0
    )
    tried = model.fit(X, data.y).cv_results_.lam
    assert tried.nunique() > 4 and tried.min() < model.lam_ < tried.max()


@pytest.mark.parametrize("units", [[[1e3], [1], [1e-3], [1]], np.diag([1e3, 0, 0, 0]) + 1])
def test_default_copes_with_mixed_units(units):
    data = make_low_rank(400, (4, 4), 1, random_state=0)
    model = LevelSetClassifier(random_state=0).fit(data.X * units + 7, data.y)
    assert abs(model.predict_proba(data.X * units + 7)[:, 1] - data.p).mean() < 0.08


def held_out_scores(engine, sample, tol):
    folds, space = [(np.arange(100), np.arange(100, 150))], MatrixSpace(150, (6, 4), False, True)
    work = Workload(space, sample, SolverSettings(tol=tol, max_iter=2000), folds)
    return engine.held_out([FoldCache(work, 0, np.array([0.3, 0.6]))], (0.1, 0.01))[0][:, :10]


@pytest.mark.parametrize(
    "engine",
    [
        LevelByLevel(Setting(2, HINGE), "separate"),
        Turning(Setting(1, LOGISTIC), "turning"),
        Alternating(Setting(1, ADAPTIVE), "shared"),
        Alternating(Setting(2, ROBUST), "shared"),
        Alternating(Setting(1, LOGISTIC, support=(2, 2)), "shared"),
        Alternating(Setting(1, HINGE, MatrixKernel(n_landmarks=9)), "shared"),
        Batched(Setting(1, LOGISTIC), "shared"),
        Batched(Setting(4, LOGISTIC), "shared"),
    ],
)
def test_held_out_samples_do_not_reach_the_fit(data, engine):
    sample = sample_of(data.X, data.y, covariates=data.X[:, 0, 1] ** 2)
    relabelled = replace(sample, targets=np.where(np.arange(150)[:, None] < 100, sample.targets, 1))
    moved = replace(relabelled, inputs=data.X.copy(), covariates=sample.covariates.copy())
    moved.inputs[110:] *= 5
    moved.covariates[110:, 1] += 9
    expected = held_out_scores(engine, sample, 1e-3)
    np.testing.assert_array_equal(held_out_scores(engine, relabelled, 1e-3), expected)
    # Batched fits take their coordinates from all of X, which moves scores by a constant.
    tol, close = (1e-13, 1e-4) if engine.batches_folds else (1e-3, 1e-12)
    first, second = (held_out_scores(engine, own, tol) for own in (sample, moved))
    np.testing.assert_allclose(np.diff(first, axis=1), np.diff(second, axis=1), atol=close)


@pytest.mark.parametrize("exact_copies", [False, True])
def test_repeated_subjects_do_not_leak(exact_copies):
    rng, groups = np.random.default_rng(0), np.arange(60).repeat(3)
    X, y = rng.normal(size=(60, 10, 10))[groups], rng.integers(2, size=60)[groups]
    X += rng.normal(0, 0.05 * (not exact_copies), X.shape)
    model = LevelSetClassifier(random_state=0).fit(X, y, groups=None if exact_copies else groups)
    assert model.cv_results_.cv_loss.min() > 0.55
    with pytest.raises(ValueError, match="splits a group"):
        LevelSetClassifier(cv=np.arange(180) % 3).fit(X, y, groups=groups)


def test_every_way_to_give_folds(data):
    labels, weights = np.arange(150) % 3, np.arange(150) > 4
    forms = [labels, list("abc") * 50, list(PredefinedSplit(labels).split())]
    forms += [pd.to_datetime(labels, unit="D"), labels[:, None]]
    forms += [PredefinedSplit(labels), [(labels != k, labels == k) for k in range(3)]]
    tables = [
        MatrixClassifier(lam=[0.1, 1], cv=cv).fit(data.X, data.y, weights).cv_results_
        for cv in forms
    ]
    for table in tables[1:]:
        np.testing.assert_allclose(table.cv_loss, tables[0].cv_loss)
    assert (
        LevelSetClassifier(cv=RepeatedKFold(n_splits=2, n_repeats=2, random_state=0))
        .fit(data.X, data.y)
        .score(data.X, data.y)
        > 0.7
    )


def test_tiny_samples_work_or_say_what_is_lacking(data):
    p = LevelSetClassifier(random_state=0).fit(data.X[:5], [0, 0, 0, 1, 1]).predict_proba(data.X)
    assert p.min() > 0.02 and p.max() < 0.98
    with pytest.raises(ValueError, match="at least 2 samples in each class"):
        LevelSetClassifier().fit(data.X[:5], [0, 0, 0, 0, 1])


def test_shared_coefficients_are_about_log_odds():
    data = make_low_rank(3000, (4, 4), 1, random_state=0)
    model = LevelSetClassifier(lam=0.3, random_state=0).fit(data.X, data.y)
    np.testing.assert_allclose(model.coef_, 3 * data.B, atol=0.25)


def test_a_single_validation_split(data):
    model = LevelSetClassifier(cv=[(np.arange(100), np.arange(100, 150))], random_state=0)
    assert abs(model.fit(data.X, data.y).predict_proba(data.X)[:, 1] - data.p).mean() < 0.15


@pytest.mark.parametrize("labels", [(1, 2), ("case", "control")])
def test_scorers_see_the_users_labels(data, labels):
    y, scorer = np.array(labels)[data.y], make_scorer(recall_score, pos_label=labels[0])
    options = {"rank": 4, "loss": "logistic", "tol": 1e-9, "class_weight": {labels[0]: 3}}
    model = MatrixClassifier(**options, lam=[1, 0.01], cv=KFold(3), scoring=scorer).fit(data.X, y)
    for row in model.cv_results_.itertuples():
        single = MatrixClassifier(**options, lam=row.lam)
        scores = cross_val_score(single, data.X, y, cv=KFold(3), scoring=scorer)
        assert row.cv_loss == pytest.approx(-scores.mean())


def test_a_scorer_may_predict_for_part_of_its_fold(data):
    def recall(model, X, y):
        return np.mean(model.predict(X[y == 1]) == 1)

    tables = [
        MatrixClassifier(lam=[1, 0.01], scoring=scoring, random_state=0)
        .fit(data.X, data.y)
        .cv_results_
        for scoring in (recall, "recall")
    ]
    np.testing.assert_allclose(tables[0].cv_loss, tables[1].cv_loss)


@pytest.mark.parametrize("scoring", ["average_precision", "roc_auc", "f1"])
def test_folds_of_one_sample_are_scored_together(data, scoring):
    model = MatrixClassifier(
        rank=2, lam=[1e3, 0.02], loss="logistic", cv=LeaveOneOut(), scoring=scoring
    )
    assert model.fit(data.X[:70], data.y[:70]).lam_ == 0.02


def test_every_listed_value_is_scored():
    data = make_low_rank(1500, (6, 6), 6, link=lambda z: z > 0, random_state=0)
    model = LevelSetClassifier(rank=[1, 2, 6], loss=["logistic", "hinge"], random_state=0)
    table = model.fit(data.X, data.y).cv_results_
    assert len(table[["rank", "loss"]].drop_duplicates()) == 6


def test_a_fit_keeps_its_own_parameters(data):
    model = LevelSetClassifier(**PUBLISHED, random_state=0).fit(data.X, data.y)
    expected = model.cross_validate(data.X, data.y, cv=np.arange(150) % 3).scores
    model.set_params(rank=3, lam=100)
    assert model.rank_ == 2
    assert model.cross_validate(data.X, data.y, cv=np.arange(150) % 3).scores.equals(expected)
