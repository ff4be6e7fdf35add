import numpy as np
import pytest
from reference import PUBLISHED, objective, optimum

from smmk import LevelSetClassifier, MatrixClassifier
from smmk.datasets import make_low_rank


def support(B):
    return np.flatnonzero(B.any(axis=1)).tolist(), np.flatnonzero(B.any(axis=0)).tolist()


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_recovers_the_support_and_is_optimal_on_it(loss):
    data = make_low_rank(500, (30, 20), 1, support=(3, 4), random_state=0)
    model = MatrixClassifier(rank=3, lam=0.01, loss=loss, support=(3, 4), tol=1e-6).fit(
        data.X, data.y
    )
    rows, columns = support(model.coef_)
    assert (rows, columns) == support(data.B)
    reached = objective(model.decision_function(data.X), data.y, model.coef_, 0.01, loss)
    assert reached == pytest.approx(
        optimum(data.X[:, rows][:, :, columns], data.y, 0.01, loss), rel=1e-4
    )
    assert (np.diff(model.objective_history_) <= 0).all()


def test_support_is_tuned():
    data = make_low_rank(800, (15, 12), 1, support=(3, 5), random_state=0)
    model = LevelSetClassifier(rank=1, support="auto", random_state=0).fit(data.X, data.y)
    assert support(model.coef_) == support(data.B)


def test_every_level_obeys_the_support(data):
    model = LevelSetClassifier(**PUBLISHED, support=(3, 2)).fit(data.X, data.y)
    assert max(len(support(B)[0]) for B in model.coef_) == 3
    assert max(len(support(B)[1]) for B in model.coef_) == 2


@pytest.mark.parametrize("limit", [None, (4, 4)])
def test_networks_get_symmetric_coefficients(limit):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 12, 12))
    X = (X + X.swapaxes(1, 2)) * (1 - np.eye(12))
    y = rng.logistic(size=400) < X[:, [2, 5]][:, :, [7, 9]].sum(axis=(1, 2))
    model = MatrixClassifier(rank=2, lam=0.01, loss="logistic", support=limit).fit(X, y)
    np.testing.assert_array_equal(model.coef_, model.coef_.T)
    assert sorted(np.argsort(-model.row_importances_)[:4]) == [2, 5, 7, 9]
    assert limit is None or support(model.coef_) == ([2, 5, 7, 9],) * 2
    assert "2 : 7" in model.summary().as_text() and "7 : 2" not in model.summary().as_text()


def test_support_needs_the_linear_kernel(data):
    with pytest.raises(ValueError, match="linear kernel"):
        MatrixClassifier(support=(2, 2), kernel="rbf").fit(data.X, data.y)
