import numpy as np
import pytest
from reference import FIXED, SOLVERS, objective, optimum

from smmk import LevelSetClassifier, MatrixClassifier
from smmk.datasets import load_landsat, make_low_rank


@pytest.mark.parametrize(("loss", "solver"), [*SOLVERS, ("psi", "auto")])
@pytest.mark.parametrize("rank", [1, 3])
def test_objective_is_as_stated_and_never_rises(data, loss, solver, rank):
    model = MatrixClassifier(rank=rank, lam=0.01, loss=loss, solver=solver).fit(data.X, data.y)
    scores = np.tensordot(data.X, model.coef_) + model.intercept_
    assert model.objective_ == pytest.approx(
        objective(scores, data.y, model.coef_, 0.01, loss), rel=1e-5
    )
    assert (np.diff(model.objective_history_) <= 0).all()
    assert np.linalg.matrix_rank(model.coef_) == rank
    assert model.cv_results_.empty


@pytest.mark.parametrize("loss", ["hinge", "logistic", "squared_hinge"])
def test_neither_factor_can_be_improved(data, loss):
    model = MatrixClassifier(rank=2, lam=0.01, loss=loss, tol=1e-6).fit(data.X, data.y)
    for projected in (data.X @ model.column_loadings_, model.row_loadings_.T @ data.X):
        assert model.objective_ == pytest.approx(optimum(projected, data.y, 0.01, loss), rel=1e-4)


@pytest.mark.parametrize("rank", [2, 10])
def test_recovers_the_true_direction(rank):
    data = make_low_rank(5000, (12, 11), rank, random_state=0)
    B = MatrixClassifier(rank=rank, lam=1e-3, loss="hinge").fit(data.X, data.y).coef_
    assert np.sum(B * data.B) / np.linalg.norm(B) > 0.97


def test_integer_weights_equal_repeated_rows(data):
    counts = np.random.default_rng(0).integers(0, 4, len(data.y))
    model = MatrixClassifier(rank=2, lam=0.01, loss="logistic", tol=1e-12)
    weighted = model.fit(data.X, data.y, sample_weight=counts).coef_
    np.testing.assert_allclose(
        model.fit(data.X.repeat(counts, 0), data.y.repeat(counts)).coef_, weighted, atol=1e-5
    )


def test_restarts_never_hurt_and_sometimes_help():
    gains = []
    for seed in range(5):
        data = make_low_rank(60, (12, 12), random_state=seed)
        one, many = (
            MatrixClassifier(rank=1, lam=0.01, loss="hinge", n_init=k, random_state=0)
            .fit(data.X, data.y)
            .objective_
            for k in (1, 8)
        )
        gains.append(1 - many / one)
    assert min(gains) >= 0 and max(gains) > 0.01


def test_psi_loss_resists_labels_flipped_far_from_the_boundary():
    errors = []
    for seed in range(3):
        data = make_low_rank(3400, (8, 8), 1, link=lambda z: z > 0, random_state=seed)
        y = data.y[:400].copy()
        y[np.argsort(-abs(data.score[:400]))[:120:3]] ^= 1
        fits = [
            MatrixClassifier(rank=1, lam=0.003, loss=loss).fit(data.X[:400], y)
            for loss in ("psi", "hinge")
        ]
        errors.append([1 - fit.score(data.X[400:], data.y[400:]) for fit in fits])
    psi, hinge = np.mean(errors, axis=0)
    assert psi < 0.8 * hinge


@pytest.mark.parametrize("estimator", [MatrixClassifier, LevelSetClassifier])
def test_six_classes(estimator):
    data = load_landsat()
    X, y, new, truth = data.X[:4435:6], data.y[:4435:6], data.X[4435:], data.y[4435:]
    model = estimator(rank=2, loss="logistic", random_state=0).fit(X, y)
    assert model.score(new, truth) > 0.75
    assert model.coef_.shape[0] == len(model.lam_) == 6 and model.cv_results_.share.sum() == 1
    if estimator is LevelSetClassifier:
        p = model.predict_proba(new)
        np.testing.assert_allclose(p.sum(axis=1), 1)
        assert (model.classes_[p.argmax(axis=1)] == model.predict(new)).all()


def test_covariates_remove_confounding():
    rng = np.random.default_rng(0)
    age = rng.normal(size=2000)
    X = rng.normal(size=(2000, 3, 3))
    X[:, 0, 0] += age
    y = rng.logistic(size=2000) < 2 * age + X[:, 1, 1]
    model = MatrixClassifier(rank=1, lam=1e-4, loss="logistic").fit(X, y, covariates=age)
    assert model.covariate_coef_ == pytest.approx([2], abs=0.25)
    np.testing.assert_allclose(model.coef_, np.diag([0, 1, 0]), atol=0.2)


@pytest.mark.parametrize("loss", ["hinge", "logistic", "squared_hinge"])
def test_a_covariate_that_separates_the_classes(data, loss):
    z = np.column_stack([data.y, data.y, np.ones(150)])
    model = MatrixClassifier(**FIXED | {"loss": loss}).fit(data.X, data.y, covariates=z)
    assert model.score(data.X, data.y, covariates=z) == 1
