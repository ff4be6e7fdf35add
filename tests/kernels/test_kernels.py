import numpy as np
import pytest
from reference import FIXED, LOSSES, PUBLISHED, SOLVERS
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels, rbf_kernel
from sklearn.svm import SVC

from smmk import LevelSetClassifier, MatrixClassifier, MatrixKernel
from smmk.datasets import make_nonlinear
from smmk.fit import matrix_space
from smmk.fit.designs import kernel_tiles

TIGHT = {"rank": 2, "lam": 0.01, "loss": "logistic", "tol": 1e-10, "max_iter": 2000}


@pytest.fixture(scope="module")
def curved():
    return make_nonlinear(80, (5, 3), random_state=0)


def decide(X, y, **options):
    model = MatrixClassifier(**TIGHT | options, random_state=0).fit(X, y)
    return model.decision_function(X + 0.1)


@pytest.mark.parametrize("name", ["linear", "poly", "rbf", "laplacian"])
def test_kernel_values_match_scikit_learn(curved, name):
    kernel, (A, B) = MatrixKernel(name, name, gamma=0.3, degree=2, coef0=0.5), curved.X[:2]
    constants = {"filter_params": True, "gamma": 0.3, "degree": 2, "coef0": 0.5}
    rows, columns = (
        pairwise_kernels(A, B, name, **constants),
        pairwise_kernels(A.T, B.T, name, **constants),
    )
    np.testing.assert_allclose(kernel(A, B), rows)
    np.testing.assert_allclose(kernel(A, B, "columns"), columns)
    P = curved.X[2, :, :2]
    assert kernel.gram(curved.X[:3], rows=P)[0, 1] == pytest.approx(
        np.trace(P.T @ rows @ P) + np.trace(columns)
    )


@pytest.mark.parametrize(
    "kernel", [MatrixKernel("linear", None), MatrixKernel(None, "linear")], ids=str
)
def test_one_linear_side_is_the_linear_model(data, kernel):
    np.testing.assert_allclose(
        decide(data.X, data.y, kernel=kernel), decide(data.X, data.y), atol=1e-3
    )


def test_full_rank_is_the_additive_kernel(curved):
    def additive(A, B):
        return sum(rbf_kernel(A[:, s], B[:, s], gamma=0.2) for s in range(5))

    X, y = curved.X, curved.y
    svm = SVC(kernel="precomputed", C=1 / (2 * 0.01 * 80), tol=1e-8).fit(additive(X, X), y)
    ours = decide(X, y, kernel=MatrixKernel("rbf", None, gamma=0.2), rank=5, loss="hinge")
    np.testing.assert_allclose(ours, svm.decision_function(additive(X + 0.1, X)), atol=1e-3)


def test_explicit_features_give_the_linear_model(curved):
    def features(x):
        return np.concatenate([x, x**2], axis=-1)

    kernel = MatrixKernel(lambda A, B: features(A) @ features(B).T, None)
    linear = MatrixClassifier(**TIGHT).fit(features(curved.X), curved.y)
    expected = linear.decision_function(features(curved.X + 0.1))
    np.testing.assert_allclose(decide(curved.X, curved.y, kernel=kernel), expected, atol=1e-3)


def test_landmarks_converge_to_the_exact_fit(curved):
    exact = decide(curved.X, curved.y, kernel=MatrixKernel(n_landmarks=None), rank=1)
    errors = [
        abs(decide(curved.X, curved.y, kernel=MatrixKernel(n_landmarks=m), rank=1) - exact).max()
        for m in (5, 40, 400)
    ]
    assert errors[0] > errors[1] > errors[2] and errors[2] < 2e-3


@pytest.mark.parametrize(("loss", "solver"), [*SOLVERS, ("psi", "auto")])
@pytest.mark.parametrize("rank", [1, 4, 5])
@pytest.mark.parametrize("landmarks", [None, 30])
def test_objective_is_as_stated_and_never_rises(curved, loss, solver, rank, landmarks):
    kernel = MatrixKernel(n_landmarks=landmarks)
    model = MatrixClassifier(rank=rank, lam=0.003, loss=loss, solver=solver, kernel=kernel).fit(
        curved.X, curved.y
    )
    penalty = sum(
        np.sum(side.factor**2) for side in model.state_.models[0].base_models[0].function.sides
    )
    margins = (2 * curved.y - 1) * model.decision_function(curved.X)
    assert model.objective_ == pytest.approx(
        LOSSES[loss](margins).mean() + 0.003 * penalty, rel=2e-3
    )
    assert (np.diff(model.objective_history_) <= 0).all()


def test_osqp_agrees_with_the_compiled_solver(curved):
    fits = [
        LevelSetClassifier(**PUBLISHED, kernel="rbf", solver=s, tol=1e-5).fit(curved.X, curved.y)
        for s in ("osqp", "coordinate")
    ]
    np.testing.assert_allclose(fits[0].objective_, fits[1].objective_, rtol=3e-3)
    assert "osqp" in fits[0].summary().as_text()


def test_permuting_rows_and_columns_changes_nothing(curved):
    shuffled = curved.X[:, [3, 0, 4, 1, 2]][:, :, [2, 0, 1]]
    np.testing.assert_allclose(
        decide(shuffled, curved.y, kernel="rbf"),
        decide(curved.X, curved.y, kernel="rbf"),
        atol=1e-4,
    )


def test_tiles_and_cache_do_not_change_the_fit(curved, monkeypatch):
    whole = decide(curved.X, curved.y, kernel="rbf")
    monkeypatch.setattr(kernel_tiles, "_TILE_VALUES", 5000)
    monkeypatch.setattr(matrix_space, "CACHE_BYTES", 200_000)
    np.testing.assert_allclose(decide(curved.X, curved.y, kernel="rbf"), whole, atol=1e-4)


@pytest.mark.parametrize("landmarks", [None, 20])
@pytest.mark.parametrize(("loss", "solver"), SOLVERS)
@pytest.mark.parametrize(
    "case", ["duplicate rows", "constant", "duplicate samples", "huge penalty"]
)
def test_singular_cases(curved, case, loss, solver, landmarks):
    X = {
        "duplicate rows": curved.X[:, [0] * 5],
        "constant": 0 * curved.X + 2,
        "duplicate samples": curved.X[[0, 1] * 40],
    }.get(case, curved.X)
    lam, kernel = 1e9 if case == "huge penalty" else 0.01, MatrixKernel(n_landmarks=landmarks)
    model = MatrixClassifier(rank=3, lam=lam, loss=loss, solver=solver, kernel=kernel).fit(
        X, curved.y
    )
    margins = (2 * curved.y - 1) * model.decision_function(X)
    assert LOSSES[loss](margins).mean() <= LOSSES[loss](0.0) + 1e-3


def test_a_distance_is_not_a_kernel(curved):
    with pytest.raises(ValueError, match="not positive semidefinite"):
        MatrixClassifier(**FIXED, kernel=MatrixKernel(cdist, None)).fit(curved.X, curved.y)


def test_kernel_model_finds_its_row_and_keeps_few_samples():
    data = make_nonlinear(1300, (6, 4), random_state=0)
    model = MatrixClassifier(
        rank=1, lam=1e-4, loss="hinge", kernel=MatrixKernel("rbf", None, bandwidth=2)
    )
    assert model.fit(data.X[:300], data.y[:300]).score(data.X[300:], data.y[300:]) > 0.93
    assert model.row_importances_[0] > 0.95 and model.row_loadings_.shape == (6, 1)
    assert len(model.state_.models[0].base_models[0].function.sides[0].samples) < 150
    with pytest.raises(AttributeError, match="row_loadings_"):
        model.coef_  # noqa: B018


def test_auto_kernel_picks_the_side():
    data = make_nonlinear(1200, (4, 5), "contrast", random_state=0)
    model = LevelSetClassifier(kernel="auto", cv=3, random_state=0).fit(data.X[:200], data.y[:200])
    assert model.kernel_.columns is not None
    assert model.score(data.X[200:], data.y[200:]) > 0.88
